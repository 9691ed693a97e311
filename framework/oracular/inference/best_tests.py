"""The result of `oracular.best_test`."""

import math
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from oracular import records
from oracular.arrays import Floats, finite_numbers
from oracular.errors import InputError
from oracular.games.strategies import Prior
from oracular.inference.intervals import Recomputation, rebuilt
from oracular.inference.likelihood import Likelihood
from oracular.models.statement.model import ModelProblem
from oracular.results import Result

_DRAWS = 50_000


@attrs.frozen(eq=False, repr=False)
class BestTest(Result):
    """A test of the given size, and a bracket on the power of the best one.

    Attributes:
        size: The most that this test rejects with, anywhere in the null.
        against: The alternative, (parameters,).
        lower: This test's power there.
        upper: No test of that size has more.
        prior: The least favourable prior on the null, with (atoms, parameters) atoms.
        names: The names of the parameters.
        evidence: How chances were computed, and how the largest over the null was found.
        values: For each statistic, its (values, width) values, or the centres of its cells.
        rejection: The chance of rejecting at each combination of those values.
        null_points: Points of the null, (points, parameters), at which `verify` simulates.
        problem: The name of the problem.
        parameters: Its options.
    """

    kind = "test"

    size: float
    against: Floats
    lower: float
    upper: float
    prior: Prior
    names: tuple[str, ...]
    evidence: dict[str, Any]
    values: list[Floats]
    rejection: Floats
    null_points: Floats
    problem: str
    parameters: dict[str, Any]
    _model: ModelProblem | None = None

    @property
    def power(self) -> float:
        """The power of the returned test against the alternative."""
        return self.lower

    def rejects(self, data: ArrayLike) -> Any:
        """Return the chance of rejecting for each observation. Near a tie it is not 0 or 1."""
        widths = [each.shape[1] for each in self.values]
        numbers = finite_numbers(data, sum(widths))
        blocks = np.split(numbers.reshape(-1, sum(widths)), np.cumsum(widths)[:-1], axis=1)
        places = [
            KDTree(values).query(block, p=np.inf)[1]
            for values, block in zip(self.values, blocks, strict=True)
        ]
        shape = numbers.shape[:-1] if sum(widths) > 1 else numbers.shape
        return self.rejection[tuple(places)].reshape(shape)[()]

    def with_model(self, problem: ModelProblem) -> Self:
        """Return a loaded result joined again with its model."""
        return attrs.evolve(self, model=problem)

    def verify(self, seed: int = 1) -> list[Recomputation]:
        """Apply the test to simulated data, under the alternative and at points of the null."""
        problem = self._model or rebuilt(self.problem, self.parameters)
        model, rng = Likelihood(problem.model()), np.random.default_rng(seed)
        if model.width != sum(each.shape[1] for each in self.values):
            raise InputError("this result is not of that model: their data differ in size")

        def simulated(point: Floats) -> float:
            draws = model.family.draws(model.checked(point, "the result"), _DRAWS, rng)
            return float(np.mean(self.rejects(draws)))

        def margin(chance: float) -> float:
            return (5 * math.sqrt(_DRAWS * chance * (1 - chance)) + 5) / _DRAWS

        power, size = simulated(self.against), max(map(simulated, self.null_points))
        return [
            Recomputation("power", self.lower, power, power >= self.lower - margin(self.lower)),
            Recomputation("size", self.size, size, size <= self.size + margin(self.size)),
        ]

    def summary(self) -> dict[str, Any]:
        prior = {
            "parameters": list(self.names),
            "atoms": self.prior.atoms.tolist(),
            "weights": self.prior.weights.tolist(),
        }
        figures = {name: getattr(self, name) for name in ("size", "lower", "upper", "evidence")}
        return figures | {"against": self.against.tolist(), "prior": prior}

    def to_record(self) -> dict[str, Any]:
        return records.unstructure_public(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Rebuild the result from the contents of its file."""
        opened: Self = records.structure(record, cls)
        return opened

    def __repr__(self) -> str:
        return f"<Best test of size {self.size:g}: power in [{self.lower:.6g}, {self.upper:.6g}]>"
