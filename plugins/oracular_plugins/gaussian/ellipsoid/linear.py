"""Linear rules for unequal noise, whose worst cases are known exactly."""

import functools
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.context import Context
from oracular_plugins.gaussian.ellipsoid.model import AxisModel, Shrink
from oracular_plugins.gaussian.ellipsoid.rule import AnyModel, AxisRule

_MOST_STEPS = 1000
_MOST_WORK = 2e9


@attrs.frozen(eq=False, slots=False)
class PinskerRule(AxisRule):
    """The minimax linear rule, X − KX: the Bayes rule of the least favourable normal prior.

    Without a tilt that prior's variances are in proportion to the noise's, and K is one number.
    With one, K is a matrix. It would make a file too large, so it is computed from these fields.

    Attributes:
        radius: The radius of the ball for which it is minimax, in the user's units.
        steps: How many steps of ADMM give K, where it has no closed form.
        penalty: ADMM's penalty parameter, in units in which the variances sum to 1.
    """

    family = "gaussian-pinsker"
    nonlinear_axes = 0

    model: AnyModel
    radius: float
    steps: int
    penalty: float

    @classmethod
    def of(cls, model: AnyModel, radius: float) -> Self:
        """Return the rule for that radius, with as many steps of ADMM as its size allows."""
        steps = min(_MOST_STEPS, 1 + int(_MOST_WORK / len(model.tilt) ** 3))
        return cls(
            model, radius, steps, radius * np.median(model.variances) ** 0.5 / model.variances.sum()
        )

    def shrink(self, rng: np.random.Generator) -> Shrink:
        def shrunk(rows: Floats) -> tuple[Floats, Floats]:
            estimates = np.dot(rows, self._matrices[0].T)
            return estimates, estimates @ self.model.tilt

        return shrunk

    def worst_case(self, radius: float, context: Context) -> Bound:
        risk = self._variance + self._largest_bias * radius**2
        error = 1e-10 * risk * self.model.tilt.any()  # rounding in the products of matrices
        return Bound(
            risk + error, Method.CLOSED_FORM, error, Maximum.BOUNDED, note="Pinsker's rule"
        )

    def along_ray(self, distances: Floats) -> tuple[Floats, Floats, str]:
        direction = np.eye(1, len(self.model.tilt))[0]
        note = "θ moves out from the centre along the axis with the largest standard error."
        return direction, self.risks(distances[:, None] * direction), note

    def risks(self, thetas: Floats) -> Floats:
        """Return the risk at each of (n, axes) values of θ."""
        bias = self._scored(np.dot(self._matrices[1], thetas.T))
        return np.asarray(self._variance + (bias**2).sum(axis=0))

    @functools.cached_property
    def tilted_solution(self) -> tuple[Floats, Floats]:
        """K and the least favourable covariance T, both (axes, axes), for a model with a tilt.

        The units make the trace of the noise's covariance C equal to 1. With the loss matrix
        Q = I + tilt tiltᵀ, T + C is a multiple of √(CQC), if that leaves T positive (Läuter).
        """
        total = self.model.variances.sum()
        noise, budget = self.model.variances / total, self.radius**2 / total
        _, roots, axes = np.linalg.svd(self._scored(np.diag(noise)), full_matrices=False)
        if roots.sum() > 1 + budget:
            return self._by_admm(noise, budget)
        roots *= (1 + budget) / roots.sum()
        return noise[:, None] * (axes.T / roots) @ axes, axes.T * roots @ axes - np.diag(noise)

    def _by_admm(self, noise: Floats, budget: float) -> tuple[Floats, Floats]:
        """Minimise ‖(√Q − Y)√C‖² + budget·(Y's top singular value)² over Y = √Q K.

        Saved rules are computed again by this method, so another method needs another `family`.
        """
        tilt, penalty = self.model.tilt, self.penalty
        root = np.eye(len(tilt)) + np.outer(tilt, tilt) / (1 + np.sqrt(1 + tilt @ tilt))
        counts = np.arange(1, len(tilt) + 1)
        clipped, excess = root, np.zeros_like(root)
        for _ in range(self.steps):
            fitted = (root * noise + penalty * (clipped - excess)) / (noise + penalty)
            left, values, right = np.linalg.svd(fitted + excess)
            top = (values.cumsum() / (counts + budget / penalty)).max()
            clipped = left * np.minimum(values, top) @ right
            excess += fitted - clipped
        prior = right.T * (penalty * np.maximum(values / top - 1, 0)) @ right
        return np.linalg.solve(root, clipped), prior

    @functools.cached_property
    def _matrices(self) -> tuple[Floats, Floats]:
        """I − K and K. Without a tilt they are numbers."""
        if self.model.tilt.any():
            return np.eye(len(self.model.tilt)) - self.tilted_solution[0], self.tilted_solution[0]
        total, square = self.model.variances.sum(), self.radius**2
        return square / (total + square), total / (total + square)

    @functools.cached_property
    def _variance(self) -> float:
        kept = self._matrices[0]
        squares = (self._scored(kept) ** 2).sum(axis=0) if kept.ndim else kept**2
        return float((squares * self.model.variances).sum()) + self.model.constant

    @functools.cached_property
    def _largest_bias(self) -> float:
        """The largest squared bias on the unit sphere."""
        if not (pull := self._matrices[1]).ndim:
            return float(pull**2)
        scored = self._scored(pull)
        return float(np.linalg.eigvalsh(scored.T @ scored)[-1])

    def _scored(self, columns: Floats) -> Floats:
        return np.vstack([columns, self.model.tilt @ columns])


class LevelRule:
    """The minimax linear rule for the one number tilt·θ, when ‖θ‖ ≤ `radius`. It is a ridge rule.

    Attributes:
        weights: Its estimate is X·weights, (axes,).
    """

    def __init__(self, model: AxisModel, radius: float) -> None:
        total = model.variances + radius**2
        self.weights = model.tilt * (radius**2 / total)
        self._variance = self.weights**2 @ model.variances + model.constant
        self._missed = model.tilt * (model.variances / total)

    def worst_case(self, radius: float) -> float:
        """Return the largest risk for ‖θ‖ ≤ `radius`, with the model's constant added."""
        return float(self._variance + (self._missed**2).sum() * radius**2)

    def risks(self, thetas: Floats) -> Floats:
        """Return the risk at each of (n, axes) values of θ, with the model's constant added."""
        return np.asarray(self._variance + (thetas @ self._missed) ** 2)


def ridge_risks(model: AxisModel, radius: float, thetas: Floats) -> Floats:
    """Return the risks at (n, axes) values of θ of the best rule of the form Xᵢ / (1 + α σᵢ²).

    That is the one with the least worst case for ‖θ‖ ≤ `radius`, which lies on the first axis. The
    model must have no tilt.
    """
    ratios = model.variances / radius**2
    # The best α B² lies between 1 and the number of axes. Each pass narrows the range.
    low, high = 1.0, float(len(ratios))
    for _ in range(6):
        penalties = np.geomspace(low, high, 33)
        kept = 1 / (1 + penalties[:, None] * ratios)
        best = int((kept**2 @ ratios + (penalties * ratios[0] * kept[:, 0]) ** 2).argmin())
        low, high = penalties[max(best - 1, 0)], penalties[min(best + 1, 32)]
    pulls = penalties[best] * ratios * kept[best]
    return np.asarray(model.variances @ kept[best] ** 2 + thetas**2 @ pulls**2)
