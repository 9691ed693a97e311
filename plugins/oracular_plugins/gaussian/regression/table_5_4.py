"""Table 5.4 of the thesis, beside its printed values."""

import math

from oracular.games.solving import solve
from oracular.reproductions import Cell, Reproduction, Request, Table
from oracular_plugins.gaussian.regression.problem import Regression

DIMS = (5, 10, 15, 20)
# By n/d and B/√d, for each dimension: the averaged estimator, its duality gap, and ridge.
PRINTED = {
    (1.5, 0.5): [
        (0.5827, 0.0003, 0.6637),
        (0.8275, 0.0052, 0.9048),
        (0.9839, 0.0187, 1.1288),
        (1.0946, 0.0404, 1.1926),
    ],
    (1.5, 1): [
        (1.2030, 0.0981, 1.3021),
        (1.4615, 0.1145, 1.4837),
        (1.6178, 0.1768, 1.6912),
        (1.6593, 0.1863, 1.6704),
    ],
    (2, 0.5): [
        (0.4920, 0.0038, 0.5225),
        (0.5991, 0.0309, 0.6683),
        (0.6873, 0.0485, 0.7594),
        (0.7339, 0.0428, 0.8080),
    ],
    (2, 1): [
        (0.8044, 0.0647, 0.8166),
        (0.8615, 0.0854, 0.8917),
        (0.9388, 0.0996, 0.9305),
        (0.9621, 0.1224, 0.9608),
    ],
}


def reproduce(request: Request) -> Reproduction:
    """Solve the table's 16 cells, or the first two if the request is quick."""
    rows: list[list[Cell]] = []
    for (rows_each, factor), cells in list(PRINTED.items())[: 1 if request.quick else None]:
        for dim, (averaged, gap, ridge) in zip(
            DIMS[: 2 if request.quick else None], cells, strict=False
        ):
            samples = math.floor(rows_each * dim)
            problem = Regression(dim=dim, samples=samples, radius=factor * math.sqrt(dim))
            found = solve(problem, seed=int(request.rng.integers(2**32)), watch=request.watch)
            rivals = {
                name: each.value
                for name, each in found.presentation.baselines(found.context()).items()
            }
            ours = [averaged, gap, found.lower, found.upper]
            rows.append(
                [dim, samples, f"{factor:g}√d", *ours, ridge, rivals["ridge"], rivals["ols"]]
            )
    header = ["d", "n", "B", "printed", "printed gap", "lower", "upper", "printed ridge", "ridge"]
    return Reproduction(
        "Table 5.4: worst-case risks in linear regression with a random design",
        [Table("Worst-case risk", [*header, "ols"], rows)],
        notes=[
            "The printed values are for the thesis's averaged estimator. Each of our bounds is "
            "simulated on fresh draws, at 99.9% confidence. The worst cases of least squares and "
            "of ridge at its best penalty, d/B², are exact.",
            "The thesis's n = 1.5d is rounded down here, which gives its row for least squares.",
        ],
    )
