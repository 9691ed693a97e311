"""Linear rules, whose worst cases are known exactly."""

import numpy as np

from oracular.arrays import Floats
from oracular_plugins.gaussian.ellipsoid.model import Model

_MOST_STEPS = 1000
_MOST_WORK = 2e9


class Pinsker:
    """The minimax linear rule, X − KX: the Bayes rule of the least favourable normal prior.

    Without a tilt that prior's variances are in proportion to the noise's, and K is one number.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        total = model.variances.sum()
        self._pull = total / (total + model.radius**2)
        self._keep = model.radius**2 / (total + model.radius**2)
        self._variance, self._bias = self._keep**2 * total, self._pull**2
        self._matrix = None
        self.rounding = 1e-10 if model.tilt.any() else 0.0  # relative, and allowed for
        if model.tilt.any():
            pull, _ = tilted_solution(model.variances / total, model.tilt, model.radius**2 / total)
            self._matrix = np.eye(len(pull)) - pull
            self._variance = (self._scored(self._matrix) ** 2).sum(axis=0) @ model.variances
            scored = self._scored(pull)
            self._bias = np.linalg.eigvalsh(scored.T @ scored)[-1]

    def worst_case(self, radius: float) -> float:
        risk = self._variance + self._bias * radius**2 + self._model.constant
        return float(risk * (1 + self.rounding))

    def risks(self, thetas: Floats) -> Floats:
        bias = self._bias * (thetas**2).sum(axis=1)
        if self._matrix is not None:
            bias = (self._scored((self(thetas)[0] - thetas).T) ** 2).sum(axis=0)
        return np.asarray(self._variance + bias + self._model.constant)

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        estimates = rows * self._keep if self._matrix is None else rows @ self._matrix.T
        return estimates, estimates @ self._model.tilt

    def _scored(self, matrix: Floats) -> Floats:
        return np.vstack([matrix, self._model.tilt @ matrix])


def tilted_solution(noise: Floats, tilt: Floats, budget: float) -> tuple[Floats, Floats]:
    """K, and the least favourable covariance T, for noise C and the loss Q = I + tilt tiltᵀ.

    C has trace 1, and T has trace `budget`. T + C is a multiple of √(CQC), provided that this
    leaves T positive (Läuter's solution).
    """
    scored = np.vstack([np.diag(noise), noise * tilt])
    _, roots, axes = np.linalg.svd(scored, full_matrices=False)
    if roots.sum() > 1 + budget:
        return _by_splitting(noise, tilt, budget)
    roots *= (1 + budget) / roots.sum()
    return noise[:, None] * (axes.T / roots) @ axes, axes.T * roots @ axes - np.diag(noise)


def _by_splitting(noise: Floats, tilt: Floats, budget: float) -> tuple[Floats, Floats]:
    """Minimises ‖(√Q − Y)√C‖² + budget·(Y's top singular value)² over Y = √Q K, by ADMM."""
    root = np.eye(len(tilt)) + np.outer(tilt, tilt) / (1 + np.sqrt(1 + tilt @ tilt))
    counts = np.arange(1, len(tilt) + 1)
    stiffness = np.sqrt(budget * np.median(noise))
    clipped, excess = root, np.zeros_like(root)
    for _ in range(min(_MOST_STEPS, 1 + int(_MOST_WORK / len(tilt) ** 3))):
        fitted = (root * noise + stiffness * (clipped - excess)) / (noise + stiffness)
        left, values, right = np.linalg.svd(fitted + excess)
        top = (values.cumsum() / (counts + budget / stiffness)).max()
        clipped = left * np.minimum(values, top) @ right
        excess += fitted - clipped
    prior = right.T * (stiffness * np.maximum(values / top - 1, 0)) @ right
    return np.linalg.solve(root, clipped), prior


class Level:
    """The minimax linear rule for the one number tilt·θ, which is a ridge rule."""

    def __init__(self, model: Model) -> None:
        total = model.variances + model.radius**2
        self.weights = model.tilt * (model.radius**2 / total)
        self._variance = self.weights**2 @ model.variances
        self._missed = model.tilt * (model.variances / total)

    def worst_case(self, radius: float) -> float:
        return float(self._variance + (self._missed**2).sum() * radius**2)

    def risks(self, thetas: Floats) -> Floats:
        return np.asarray(self._variance + (thetas @ self._missed) ** 2)


def best_ridge(model: Model) -> float:
    """The least worst case of the rules Xᵢ / (1 + α σᵢ²), for a model without a tilt."""
    return _best_ridge(model)[0]


def best_ridge_risks(model: Model, thetas: Floats) -> Floats:
    """The risk of the rule that has that worst case."""
    pulls = _best_ridge(model)[1] * model.variances / model.radius**2
    variance = model.variances @ (1 + pulls) ** -2
    return np.asarray(variance + thetas**2 @ (pulls / (1 + pulls)) ** 2 + model.constant)


def _best_ridge(model: Model) -> tuple[float, float]:
    """Its worst case, and its α B²."""
    ratios = model.variances / model.radius**2
    # The best α B² lies between 1 and the number of axes. Each pass narrows the range.
    low, high = 1.0, float(len(ratios))
    for _ in range(6):
        penalties = np.geomspace(low, high, 33)
        kept = 1 / (1 + penalties[:, None] * ratios)
        risks = kept**2 @ ratios + (penalties * ratios[0] * kept[:, 0]) ** 2
        best = int(risks.argmin())
        low, high = penalties[max(best - 1, 0)], penalties[min(best + 1, 32)]
    return float(risks.min() * model.radius**2 + model.constant), float(penalties[best])
