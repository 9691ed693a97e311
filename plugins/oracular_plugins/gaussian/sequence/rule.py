"""The saved rule for normal means with equal noise."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.strategies import Estimator
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular_plugins.gaussian.radial.certificate import RadialUnits
from oracular_plugins.gaussian.radial.shrinkage import RadialShrinkage
from oracular_plugins.gaussian.rules import FARTHEST, BallRule, vector_estimator


@attrs.frozen
class EqualNoise:
    """X ~ N(θ, noise² I). Both variants reduce exactly to the plain problem.

    With a free level, the data's mean is minimax for the level, at a constant risk of noise², and
    the spread about it is the same problem in one dimension fewer.

    With the loss on the first k coordinates, nature can put θ at the centre on the others, and the
    statistician can ignore them. So both players' optima are those of the game in k dimensions.

    Attributes:
        dim: The number of coordinates in the data.
        scored: How many of them are estimated: the first ones.
        center: The centre of the ball, (1,) or (dim,), or None if the common level is free.
        noise: The standard deviation of each coordinate.
    """

    dim: int
    scored: int
    center: Floats | None = attrs.field(eq=attrs.cmp_using(np.array_equal))
    noise: float

    @property
    def units(self) -> RadialUnits:
        """The reduction to centre 0 and noise 1."""
        free, variance = self.center is None, self.noise**2
        return RadialUnits(self.scored - free, self.noise, variance, variance * free)

    def polar(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the centres, distances and directions of (rows, k) data, for any k up to `dim`.

        The (rows,) distances are in standard deviations, and each direction has length 1.
        """
        centers = np.zeros(1) if self.center is None else self.center[: rows.shape[1]]
        # Dividing each row by a power of two near its size is exact, and keeps squares in range.
        sizes = np.maximum(abs(rows).max(axis=1, keepdims=True), abs(centers).max())
        units = np.ldexp(1.0, np.frexp(sizes)[1] - 1)
        offsets = rows / units
        if self.center is None:
            centers = (
                offsets.mean(axis=1, keepdims=True).clip(-sizes / units, sizes / units) * units
            )
        offsets -= centers / units
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        offsets /= np.where(lengths > 0, lengths, 1)[:, None]
        with np.errstate(over="ignore"):
            return centers, np.minimum(lengths * units[:, 0] / self.noise, FARTHEST), offsets


@attrs.frozen(eq=False)
class RadialRule(BallRule):
    """Moves the data straight towards the centre, to a distance that depends only on their own.

    Attributes:
        model: The law of the data.
        shrinkage: Maps the data's distance to the estimate's, both in standard deviations.
    """

    family = "gaussian-radial"

    model: EqualNoise
    shrinkage: RadialShrinkage

    def estimator(self, rng: np.random.Generator) -> Estimator:
        model, shrinkage = self.model, self.shrinkage

        def shrink(rows: Floats) -> Floats:
            estimates = np.empty(rows.shape)
            for block in blocks(len(rows), model.scored, 2 * IN_CACHE):
                centers, r, directions = model.polar(rows[block])
                lengths = model.noise * shrinkage.lengths(r, shrinkage.draw(len(r), rng))
                estimates[block] = centers + directions * lengths[:, None]
            return estimates

        return vector_estimator(shrink, model.dim, model.scored)

    def worst_case(self, radius: float, context: Context) -> Bound:
        return self.model.units.worst_case(self.shrinkage.profile, radius, context.effort)
