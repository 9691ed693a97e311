"""Figure 2.1: how far a short walk gets on least squares, beside ridge regression."""

import numpy as np

from oracular.arrays import Floats
from oracular.reproductions import Curve, Panel, Reproduction, Request, Table
from oracular_plugins.regression.problems import LeastSquares

_ROWS, _DIMENSION, _LARGEST_SINGULAR_VALUE = 1000, 100, 100.0
_RIDGES = (5, 15, 25)
_KS = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90)
_STEPS = 10
_NOISE = 1.0
_LEAST = LeastSquares(defence="none", penalty=0)
_NOTES = (
    "The thesis gives no number of steps, condition numbers or noise. Here a walk takes 10 steps, "
    "the targets have noise of standard deviation 1, and tuned L2 is chosen by cross-validation. "
    "The singular values and the weights are drawn as it describes.",
    "For some k the walk stops at the training loss of each ridge fit, as the thesis says. At "
    "that loss it is further from the true weights than ridge is: see the second table.",
)


def reproduce(request: Request) -> Reproduction:
    """Reproduce the thesis's Figure 2.1: the walk against ridge regression, on poisoned data."""
    runs, conditions = (2, (100,)) if request.quick else (10, (10, 100, 1000))
    ks = _KS[::3] if request.quick else _KS
    methods = {
        f"walk, k={k}": LeastSquares(defence="walk", penalty=0, k=k, steps=_STEPS) for k in ks
    }
    methods |= {f"ridge {r}": LeastSquares(defence="none", penalty=r / _ROWS) for r in _RIDGES}
    methods["tuned L2"] = LeastSquares(defence="tuned-l2", scale="none")
    found = np.empty((len(conditions), len(methods), 2, runs))
    for at, run in np.ndindex(len(conditions), runs):
        features, weights = _instance(conditions[at], request.rng)
        targets = features @ weights + request.rng.normal(0, _NOISE, _ROWS)
        least = _LEAST.fit(features, targets).loss * 2 * _ROWS
        for index, method in enumerate(methods.values()):
            fit = method.fit(features, targets, seed=request.rng)
            learnt = fit.predict(np.eye(_DIMENSION)) - fit.predict(np.zeros((1, _DIMENSION)))
            errors = fit.predict(features) - targets
            found[at, index, :, run] = errors @ errors - least, np.linalg.norm(learnt - weights)
        request.watch(at * runs + run + 1, {"condition": conditions[at]})
    means, spreads = found.mean(axis=-1), found.std(axis=-1)
    header = ["method", *(f"condition {condition}" for condition in conditions)]
    tables = [
        Table(title, header, [[n, *means[:, i, which].tolist()] for i, n in enumerate(methods)], 4)
        for which, title in enumerate(
            ["Sum of squared residuals, above the least possible", "Distance from the true weights"]
        )
    ]
    panels = []
    for condition, mean, spread in zip(conditions, means[..., 0], spreads[..., 0], strict=True):
        curves = [Curve("walk", ks, mean[: len(ks)], spread[: len(ks)])]
        for name, level in list(zip(methods, mean, strict=True))[len(ks) :]:
            curves.append(Curve(name, (ks[0], ks[-1]), (level, level), baseline=True))
        panels.append(Panel(f"condition number {condition}", "k", "excess loss", curves, True))
    return Reproduction(
        f"Figure 2.1: the walk on least squares ({runs} runs)", tables, panels, _NOTES
    )


def _instance(condition: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The weights are 1 along the five weakest singular directions, and random along the rest."""
    left = np.linalg.qr(rng.standard_normal((_ROWS, _DIMENSION))).Q
    right = np.linalg.qr(rng.standard_normal((_DIMENSION, _DIMENSION))).Q
    values = np.linspace(_LARGEST_SINGULAR_VALUE, _LARGEST_SINGULAR_VALUE / condition, _DIMENSION)
    return (left * values) @ right.T, right @ np.r_[rng.random(_DIMENSION - 5), np.ones(5)]
