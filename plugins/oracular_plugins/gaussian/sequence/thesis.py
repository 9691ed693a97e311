"""Tables 5.1 to 5.3 and Figure 5.1 of the thesis, beside their printed values."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from oracular.games.solution import Solution
from oracular.games.solving import solve
from oracular.reproductions import Cell, Curve, Panel, Reproduction, Request, Table
from oracular_plugins.gaussian.sequence.problem import GaussianSequence

_DIMS = (10, 20, 30)
_OURS = ("printed averaged", "printed Bayes", "lower", "upper")
_NAMES_NOTE = (
    "The printed values are the simulated worst cases of the thesis's averaged estimator, and of "
    "the Bayes estimator for its averaged prior. The minimax risk lies between lower and upper, "
    "and upper bounds our estimator's risk over the whole ball."
)
_JAMES_STEIN_NOTE = "James–Stein is the positive-part rule with d − 2. The thesis has d − 3."

# Each row runs through the radii, and within each radius through the dimensions.
_TABLE_5_1 = {
    "averaged": (4.7510, 9.7299, 14.8790, 6.7990, 13.8084, 20.5704, 7.8504, 15.6686, 23.8758),
    "bayes": (4.9763, 10.1273, 14.8128, 6.7866, 13.8200, 20.3043, 7.8772, 15.6333, 23.5954),
    "james-stein": (6.0954, 11.2427, 16.073, 7.9255, 15.0530, 21.3410, 8.7317, 16.6971, 24.7261),
    "projection": (8.3076, 17.4788, 26.7873, 10.3308, 20.3784, 30.2464, 10.1656, 20.2360, 30.3805),
    "boundary-bayes": (
        *(4.8559, 9.9909, 14.8690, 11.7509, 23.4726, 35.2481, 24.5361, 49.0651, 73.3158),
    ),
}
_TABLE_5_2 = {1: (0.456, 0.449), 2: (0.688, 0.644), 3: (0.799, 0.750), 4: (0.869, 0.814)}
_FIRST_COORDINATE = {
    "averaged": (0.7939, 0.8579, 0.8955, 0.9104, 0.9497, 0.9724, 0.9640, 1.0003, 1.0101),
    "bayes": (0.7955, 0.8565, 0.8996, 0.9160, 0.9496, 0.9726, 0.9611, 1.0007, 1.0172),
    "james-stein": (2.3796, 4.9005, 7.3489, 2.5087, 4.9375, 7.3760, 2.4288, 4.8951, 7.3847),
    "projection": (1.0055, 1.4430, 2.0424, 1.0263, 1.1051, 1.5077, 1.0288, 1.0310, 1.0202),
    "best-linear": (0.9091, 0.9524, 0.9677, 0.9756, 0.9877, 0.9917, 0.9890, 0.9945, 0.9963),
}
_FIRST_HALF = {
    "averaged": (3.2008, 6.4763, 9.7763, 4.2260, 8.6421, 13.0353, 4.6413, 9.2760, 13.9446),
    "bayes": (3.2611, 6.5834, 9.8189, 4.2477, 8.6564, 13.0606, 4.6359, 9.2773, 13.9678),
    "james-stein": (4.1167, 7.9200, 11.6892, 5.0109, 9.7551, 14.6568, 5.0281, 10.0155, 14.9390),
    "projection": (
        *(7.1096, 15.8166, 24.8158, 30.3166, 66.1806, 103.0456, 73.4834, 156.5076, 241.1031),
    ),
}


def table_5_1(request: Request) -> Reproduction:
    """Solve the nine cells of Table 5.1, in 10 to 30 dimensions."""
    return Reproduction(
        "Table 5.1: worst-case risks in the Gaussian sequence model",
        _tables("all coordinates", _TABLE_5_1, (1, 1.5, 2), _DIMS, request),
        notes=[
            _NAMES_NOTE,
            "A printed value below our lower bound is one that no estimator can have: it is "
            "simulation noise, or a missed maximum.",
            _JAMES_STEIN_NOTE,
        ],
    )


def table_5_2(request: Request) -> Reproduction:
    """Solve the four cells of Table 5.2, in one dimension."""
    rivals, rows = ["standard", "best-linear", "projection", "boundary-bayes"], []
    for radius, printed in _TABLE_5_2.items():
        found = _solved(1, radius, None, request)
        worst = [found.baselines[name] for name in rivals]
        rows.append([radius, *printed, found.lower, found.upper, *worst])
    header = ["B", "printed averaged", "printed lower bound", "lower", "upper", *rivals]
    return Reproduction(
        "Table 5.2: a bounded normal mean in one dimension",
        [Table("Worst-case risk", header, rows, digits=7)],
        notes=["The thesis quotes its lower bounds from Donoho and others."],
    )


def table_5_3(request: Request) -> Reproduction:
    """Solve the 18 cells of Table 5.3, with the loss on the first k coordinates."""
    return Reproduction(
        "Table 5.3: worst-case risks with the loss on the first k coordinates",
        [
            *_tables("k = 1", _FIRST_COORDINATE, (1, 2, 3), (1, 1, 1), request),
            *_tables("k = d/2", _FIRST_HALF, (1, 2, 3), [d // 2 for d in _DIMS], request),
        ],
        notes=[
            _NAMES_NOTE,
            "The minimax risk is that of the plain game in k dimensions with the same radius.",
            "The printed risks of projection for k = d/2 cannot be right: projecting onto the ball "
            "never costs more than d.",
            _JAMES_STEIN_NOTE,
        ],
    )


def figure_5_1(request: Request) -> Reproduction:
    """Draw the estimate of the first coordinate beside that of James–Stein."""
    dim, panels, rows = 10, [], []
    for factor in (1, 2, 3):
        radius = factor * math.sqrt(dim)
        found = _solved(dim, radius, 1, request)
        first = np.linspace(0, radius + 3, 61)
        data = np.column_stack([first, np.zeros((len(first), dim - 1))])
        curves = [Curve("minimax, for every ‖rest‖", first, found.estimator(data)[:, 0])]
        for rest in (1, 3, 6):
            kept = np.maximum(1 - (dim - 2) / (first**2 + rest**2), 0)
            curves.append(
                Curve(f"James–Stein, ‖rest‖ = {rest}", first, kept * first, baseline=True)
            )
        panels.append(Panel(f"B = {factor}√d", "X₁", "estimate of θ₁", curves))
        rows.append([radius, found.lower, found.upper, found.baselines["james-stein"]])
    return Reproduction(
        f"Figure 5.1: the estimate of the first coordinate, at d = {dim}",
        [Table("Worst-case risk", ["B", "lower", "upper", "james-stein"], rows, digits=7)],
        panels,
        notes=[
            "The thesis draws contours over X₁ and the length of the other coordinates, and finds "
            "more shrinkage as that length grows. Here each length is a curve. The exact minimax "
            "estimator ignores the other coordinates, so its curves coincide and its contours are "
            "vertical lines. The printed dependence is that of a run that had not converged."
        ],
    )


def _solved(dim: int, radius: float, scored: int | None, request: Request) -> Solution:
    problem = GaussianSequence(dim=dim, radius=radius, coordinates=scored)
    return solve(problem, watch=request.watch)


def _tables(
    title: str,
    printed: Mapping[str, tuple[float, ...]],
    factors: Sequence[float],
    scored: Sequence[int],
    request: Request,
) -> list[Table]:
    rivals = [name for name in printed if name not in ("averaged", "bayes")]
    ours: list[list[Cell]] = []
    theirs: list[list[Cell]] = []
    cells = itertools.product(factors, zip(_DIMS, scored, strict=True))
    for index, (factor, (dim, count)) in enumerate(cells):
        if request.quick and dim > _DIMS[0]:
            continue
        found = _solved(dim, factor * math.sqrt(dim), count, request)
        cell: list[Cell] = [f"{factor:g}√d", dim]
        claims = printed["averaged"][index], printed["bayes"][index]
        ours.append([*cell, *claims, found.lower, found.upper])
        pairs = [(printed[name][index], found.baselines[name]) for name in rivals]
        theirs.append([*cell, count, *itertools.chain(*pairs)])
    headings = [heading for name in rivals for heading in (f"printed {name}", "true")]
    return [
        Table(f"Minimax estimators, {title}", ["B", "d", *_OURS], ours, digits=7),
        Table(f"Baselines, {title}", ["B", "d", "standard", *headings], theirs),
    ]
