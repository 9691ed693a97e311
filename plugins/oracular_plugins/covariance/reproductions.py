"""Table 5.5 and Figure 5.2 of the thesis."""

import numpy as np

from oracular.games.exchange import Exchange
from oracular.games.solution import Solution
from oracular.games.solving import solve
from oracular.reproductions import Cell, Curve, Panel, Reproduction, Request, Table
from oracular_plugins.covariance import baselines
from oracular_plugins.covariance.problem import Covariance
from oracular_plugins.covariance.statement import Sampling

CONDITION = 10
# By dim and samples: the empirical matrix, James–Stein, and the averaged estimator at each B.
_PRINTED = {
    (5, 8): (2.5245, 2.1637, 1.8686, 1.9371, 2.0827, 2.1416),
    (5, 10): (1.8714, 1.6686, 1.2330, 1.5237, 1.6050, 1.6500),
    (5, 15): (1.1425, 1.0487, 0.8579, 0.9557, 1.0879, 1.2266),
    (10, 15): (5.1095, 4.1704, 3.1910, 3.7019, 4.2454, 3.9864),
    (10, 20): (3.4550, 2.9433, 2.1944, 2.6471, 3.0834, 2.9907),
    (10, 30): (2.1224, 1.9068, 1.3731, 1.7151, 1.9174, 2.0017),
}
_SHAPES = np.geomspace(0.1, 10, 9)
_WHY_A_FLOOR = (
    f"The eigenvalues lie from B/{CONDITION} to B. The thesis asks only for ‖Σ‖ ≤ B, but Stein's "
    "loss has no scale: there the minimax risk is James–Stein's for every B, and a printed value "
    "below that comes from a search that missed the nearly singular matrices. A gain needs a "
    f"floor; a ratio of {CONDITION} is a round one that leaves the game hard. B then has no effect."
)


def table(request: Request) -> Reproduction:
    """Solve each size of Table 5.5, and set the bounds beside the printed values."""
    ours: list[list[Cell]] = []
    rivals: list[list[Cell]] = []
    for size in [(5, 10)] if request.quick else _PRINTED:
        found, (empirical, james_stein, *averaged) = _solved(*size, request), _PRINTED[size]
        risks = found.baselines
        ours.append([*size, found.lower, found.upper, *averaged])
        constant = [risks["empirical"], empirical, risks["james-stein"], james_stein]
        rivals.append([*size, *constant, risks["ledoit-wolf"]])
    printed = [f"printed, B={radius}" for radius in (1, 2, 4, 8)]
    header = ["d", "n", "empirical", "printed", "James–Stein", "printed", "Ledoit–Wolf"]
    return Reproduction(
        "Table 5.5: worst-case risk of estimators of a covariance matrix",
        [
            Table("Minimax risk, in Stein's loss", ["d", "n", "lower", "upper", *printed], ours),
            Table("The usual estimators", header, rivals),
        ],
        notes=[_WHY_A_FLOOR],
    )


def figure(request: Request) -> Reproduction:
    """Simulate the mean risks of Figure 5.2, at random spectra within the limits."""
    panels = [_panel(dim, request) for dim in ([5] if request.quick else [5, 10])]
    return Reproduction(
        "Figure 5.2: mean risk of covariance estimators at random matrices",
        [_as_table(panel) for panel in panels],
        panels,
        [
            "Eigenvalues are independent Beta(α, 1) draws, stretched between the limits: the "
            "thesis does not give its parameters. Bands are two standard errors.",
            _WHY_A_FLOOR,
        ],
    )


def _panel(dim: int, request: Request) -> Panel:
    found, draws = _solved(dim, 2 * dim, request), 300 if request.quick else 4000
    shares = request.rng.beta(_SHAPES.repeat(draws)[:, None], 1, (draws * len(_SHAPES), dim))
    roots = np.sqrt(shares + (1 - shares) / CONDITION)[:, None]
    rows = request.rng.standard_normal((len(roots), 2 * dim, dim)) * roots
    x, curves = np.log10(_SHAPES), []
    for name, estimator in (("minimax", found.estimator), ("ledoit-wolf", baselines.ledoit_wolf)):
        losses = baselines.stein_loss(estimator(rows), roots).reshape(-1, draws)
        spread = 2 * losses.std(axis=1) / np.sqrt(draws)
        curves.append(Curve(name, x, losses.mean(axis=1), spread, baseline=name != "minimax"))
    for name, risk in baselines.constant_risks(Sampling(dim, 2 * dim, False)).items():
        curves.append(Curve(name, x, [risk.value] * len(x), baseline=True))
    return Panel(f"d = {dim}, n = {2 * dim}", "log₁₀ α", "Stein's loss", curves)


def _as_table(panel: Panel) -> Table:
    columns = {"α": _SHAPES.tolist()} | {curve.label: curve.y for curve in panel.curves}
    return Table(panel.title, list(columns), list(zip(*columns.values(), strict=True)), 4)


def _solved(dim: int, samples: int, request: Request) -> Solution:
    return solve(
        Covariance(dim=dim, samples=samples, condition=CONDITION),
        driver=Exchange(most_rounds=1) if request.quick else "exchange",
        tolerance=0.3 if request.quick else None,
        seed=int(request.rng.integers(2**32)),
        watch=request.watch,
    )
