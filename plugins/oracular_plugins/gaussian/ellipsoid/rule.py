"""What the rules for unequal noise share, and the rule for noise that is nearly equal."""

from abc import abstractmethod

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.strategies import Estimator
from oracular_plugins.gaussian.ellipsoid.design import GivenDesign
from oracular_plugins.gaussian.ellipsoid.means import AboutCenter, AboutMean
from oracular_plugins.gaussian.ellipsoid.model import AxisModel, Shrink
from oracular_plugins.gaussian.radial.certificate import RadialUnits
from oracular_plugins.gaussian.radial.shrinkage import RadialShrinkage
from oracular_plugins.gaussian.rules import FARTHEST, BallRule

AnyModel = AboutCenter | AboutMean | GivenDesign
"""Every kind of `AxisModel`. A saved one is recognised by the names of its fields."""


class AxisRule(BallRule):
    """A rule that shrinks the data on the axes of its `model`."""

    model: AnyModel

    @property
    def nonlinear_axes(self) -> int:
        """A count k such that only the estimates on the first k axes can be nonlinear in X."""
        return len(self.model.deviations)

    @abstractmethod
    def shrink(self, rng: np.random.Generator) -> Shrink:
        """Return the rule as a function of data on the axes."""

    @abstractmethod
    def along_ray(self, distances: Floats) -> tuple[Floats, Floats, str]:
        """Return an (axes,) direction, the risks at (n,) distances along it, and a note on it."""

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return self.model.estimator(self.shrink(rng))


@attrs.frozen(eq=False)
class WhitenedRule(AxisRule):
    """A rule for equal noise, applied to the whitened data. `shrinkage` is in deviations."""

    family = "gaussian-whitened"

    model: AnyModel
    shrinkage: RadialShrinkage

    def shrink(self, rng: np.random.Generator) -> Shrink:
        def shrunk(rows: Floats) -> tuple[Floats, Floats]:
            r = np.maximum(whitened_lengths(rows, self.model.deviations), 1e-30)
            lengths = self.shrinkage.lengths(r, self.shrinkage.draw(len(r), rng))
            estimates = rows * (lengths / r)[:, None]
            return estimates, estimates @ self.model.tilt

        return shrunk

    def worst_case(self, radius: float, context: Context) -> Bound:
        return as_equal_noise(self.model).worst_case(self.shrinkage.profile, radius, context.effort)

    def along_ray(self, distances: Floats) -> tuple[Floats, Floats, str]:
        units = as_equal_noise(self.model)
        note = "θ moves out from the centre along the axis with the least standard error."
        if units.stretch > 1 + 1e-4:
            note += " The errors are taken as equal, so this estimator's curve is up to 1% low."
        risks = units.risk(self.shrinkage.profile.risks(distances / units.noise))
        return np.eye(1, units.dim, units.dim - 1)[0], risks, note


def as_equal_noise(model: AxisModel) -> RadialUnits:
    """Return the problem in which every axis has the least deviation, which can only be easier.

    Its rule, applied to the whitened data, has a risk that is at most `stretch` times as high.
    """
    dim, noise = len(model.deviations), float(model.deviations[-1])
    tilted = 1 + float(model.tilt @ model.tilt)
    if dim == 1:
        return RadialUnits(dim, noise, noise**2 * tilted, model.constant)
    return RadialUnits(dim, noise, noise**2, model.constant, model.variances[0] / noise**2 * tilted)


def whitened_lengths(rows: Floats, deviations: Floats) -> Floats:
    """Return the length of each of (rows, axes) data, in standard deviations."""
    return np.asarray(np.linalg.norm((rows / deviations).clip(-FARTHEST, FARTHEST), axis=1))
