"""`oracular.sample_size`: the fewest observations that meet a goal for risk, width or power."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np

from oracular import records
from oracular.errors import InputError
from oracular.games.problem import GameProblem
from oracular.games.solving import solve
from oracular.inference import acceptance
from oracular.inference.inferring import check_level
from oracular.inference.intervals import Recomputation, rebuilt
from oracular.inference.procedures import Procedure
from oracular.models.statement.model import ModelProblem
from oracular.problems import number, whole_number
from oracular.results import Result

_FIRST_TRIED = 8
_SPOT_CHECKS = 6
_GIVE = "in Python, call verify({}=...)"
_LEEWAY = 1e-3  # relative: searches and interpolation depend on the sizes that were tried before


@attrs.frozen(repr=False)
class SampleSize(Result):
    """The least sample size that meets a goal.

    Attributes:
        goal: "risk", "width" or "power".
        wanted: The figure to reach.
        n: The least size that reaches it.
        holds_from: The least size from which it is reached up to twice that size. Power rises in
            saw teeth, so this can be above `n`.
        tried: Each size that was tried, in rising order.
        reached: The figure at each.
        problem: The name of the problem.
        options: Its options at each size that was tried.
        settings: `null`, `against`, `level`, `tails` and `ordering`. A function is not kept: its
            place holds None for a null, and "function" for an ordering.
    """

    kind = "size"

    goal: str
    wanted: float
    n: int
    holds_from: int
    tried: list[int]
    reached: list[float]
    problem: str
    options: list[dict[str, Any]]
    settings: dict[str, Any]

    @property
    def parameters(self) -> dict[str, Any]:
        """The problem's options at `n`."""
        return self.options[self.tried.index(self.n)]

    @property
    def value(self) -> float:
        """The figure at `n`."""
        return self.reached[self.tried.index(self.n)]

    def verify(
        self,
        seed: int = 1,
        build: Callable[[int], GameProblem] | None = None,
        null: Callable[..., Any] | None = None,
        ordering: Callable[..., Any] | None = None,
    ) -> list[Recomputation]:
        """Compute the figure afresh at `n` and `holds_from`, and at the size just below `n`.

        A file holds no code, so give `build` again for your own model, and `null` and `ordering` if
        they were functions. `seed` is for the solver of a risk.
        """
        given = {"null": null, "ordering": ordering}
        settings: dict[str, Any] = self.settings | {k: v for k, v in given.items() if v}
        if self.goal == "power" and settings["null"] is None:
            raise InputError(f"this result's null was a function: {_GIVE.format('null')}")
        if self.goal != "risk" and settings["ordering"] == "function":
            raise InputError(f"this result's ordering was a function: {_GIVE.format('ordering')}")
        checks = []
        for n, options, stored in zip(self.tried, self.options, self.reached, strict=True):
            if n in (self.n - 1, self.n, self.holds_from):
                problem = (
                    build(n) if build else rebuilt(self.problem, options, _GIVE.format("build"))
                )
                fresh, _ = _Measure(self.goal, **settings, seed=seed)(problem)
                excess = (fresh / self.wanted - 1) * (1 if self.goal == "power" else -1)
                holds = excess >= -_LEEWAY if n >= self.n else excess < _LEEWAY
                checks.append(Recomputation(f"{self.goal} at {n}", stored, fresh, bool(holds)))
        return checks

    def summary(self) -> dict[str, Any]:
        figures = ("goal", "wanted", "n", "holds_from", "tried", "reached", "value")
        return {name: getattr(self, name) for name in figures}

    def to_record(self) -> dict[str, Any]:
        return dict(records.unstructure(self))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Rebuild the result from the contents of its file."""
        opened: Self = records.structure(record, cls)
        return opened

    def __index__(self) -> int:
        return self.n

    def __repr__(self) -> str:
        later = f", and from {self.holds_from} on" * (self.holds_from != self.n)
        return f"<{self.goal} {self.wanted:g} is reached at n = {self.n}{later}>"


def sample_size(
    build: Callable[[int], GameProblem],
    *,
    risk: float | None = None,
    width: float | None = None,
    power: float | None = None,
    null: float | Callable[..., Any] | None = None,
    against: float | Sequence[float] | None = None,
    level: float = 0.95,
    tails: str = "central",
    ordering: str | Callable[..., Any] | None = None,
    least: int = 1,
    most: int = 10**7,
) -> SampleSize:
    """Find the least sample size that meets one of three goals.

    Args:
        build: Gives the model or problem for a sample size.
        risk: The most that the minimax risk or regret may be.
        width: The most that the expected width of `infer`'s interval may be, at any parameter.
        power: The least chance with which `infer`'s test must reject `null` at `against`.
        null: A value of the target. Or, for a one-sided test, a function of the parameters that is
            zero or more on the null.
        against: The parameter values at which the power is wanted.
        level: The interval's level. The test's size is one less this.
        tails: As for `infer`.
        ordering: As for `infer`. If `null` is a function, that function is the target.
        least: The least size to consider.
        most: The greatest.
    """
    goals = {
        k: v for k, v in {"risk": risk, "width": width, "power": power}.items() if v is not None
    }
    if len(goals) != 1:
        raise InputError("give exactly one of risk, width and power")
    ((goal, wanted),) = goals.items()
    wanted = number(1e-300, 0.9999 if goal == "power" else math.inf)(goal, wanted)
    if (null is not None, against is not None) != (goal == "power",) * 2:
        raise InputError("power needs both null and against, and the other goals take neither")
    check_level(level, tails)
    least = whole_number(1, whole_number(1, 10**12)("most", most))("least", least)

    measure = _Measure(goal, null, against, level, tails, ordering)
    figures: dict[int, float] = {}
    teeth: dict[int, float] = {}
    problems: dict[int, GameProblem] = {}

    def figure(n: int) -> float:
        if n not in figures:
            problems[n] = build(n)
            figures[n], teeth[n] = measure(problems[n])
        return figures[n]

    if goal == "power":
        from scipy.special import ndtri

        # The distance from the null in standard errors grows as the root of n.
        base = ndtri(
            (1 - level) / (2 if tails in ("central", "shortest") and not callable(null) else 1)
        )
        scale = max(ndtri(wanted) - base, 1e-3)

        def shortfall(n: int) -> float:
            distance = max(ndtri(np.clip(figure(n), 1e-9, 1 - 1e-9)) - base, scale / 3)
            return math.copysign(math.log(scale / distance), wanted - figure(n) - 1e-15)

        first = _crossing(shortfall, least, most)
        n, holds_from = _across_teeth(figure, teeth, wanted, first, least, most)
    else:
        n = holds_from = _crossing(lambda n: math.log(max(figure(n), 1e-300) / wanted), least, most)
    tried = sorted(figures)
    reached, options = [figures[m] for m in tried], [problems[m].parameters() for m in tried]
    settings = {"level": float(level), "tails": tails} | {
        "null": None if null is None or callable(null) else float(null),
        "against": None if against is None else np.ravel(against).tolist(),
        "ordering": "function" if callable(ordering) else ordering,
    }
    name = problems[n].name
    return SampleSize(goal, wanted, n, holds_from, tried, reached, name, options, settings)


@attrs.frozen
class _Measure:
    """Gives a problem's risk, width or power, and the depth of a power's saw tooth there."""

    goal: str
    null: float | Callable[..., Any] | None
    against: float | Sequence[float] | None
    level: float
    tails: str
    ordering: str | Callable[..., Any] | None
    seed: int = 0
    _widest: acceptance.Widest = attrs.field(factory=acceptance.Widest, init=False)

    def __call__(self, problem: GameProblem) -> tuple[float, float]:
        if self.goal == "risk":
            return solve(problem, slack=0, seed=self.seed).upper, 0
        if not isinstance(problem, ModelProblem):
            raise InputError(f"a sample size for {self.goal} needs a model with a likelihood")
        model, tails, null = problem.model(), self.tails, self.null or 0
        if callable(null):
            model, tails, null = attrs.evolve(model, target=null), "less", 0
        procedure = Procedure(model, self.level, tails, self.ordering)
        if self.goal == "width":
            return float(self._widest(procedure)), 0
        power, tooth = acceptance.power(procedure, float(null), self.against)
        return float(power), tooth


def _crossing(shortfall: Callable[[int], float], least: int, most: int) -> int:
    """A size at which `shortfall`, about linear in log n, first falls to zero or below."""
    failing, passing = least - 1, most + 1
    n, slope, before = int(np.clip(_FIRST_TRIED, least, most)), 1.0, None
    while passing - failing > 1:
        value = min(shortfall(n), 50)
        failing, passing = (n, passing) if value > 0 else (failing, n)
        if before is not None and abs(math.log(n / before[0])) > 0.1:
            slope = float(np.clip((before[1] - value) / math.log(n / before[0]), 0.3, 2))
        before = n, value
        aim = math.ceil(n * math.exp(np.clip(value / slope, -3, 2)))
        n = min(max(aim, failing + 1), passing - 1)
    if passing > most:
        raise InputError(f"no sample size up to {most:,} meets this goal")
    return passing


def _across_teeth(
    power: Callable[[int], float],
    teeth: dict[int, float],
    wanted: float,
    first: int,
    least: int,
    most: int,
) -> tuple[int, int]:
    """The least size with enough power, and the least from which it holds up to twice that.

    Every size is tried for as long as one tooth could change the answer. Beyond, a few are.
    """
    seen = 0.0  # the deepest fall in power from one size to the next
    lowest = n = first
    while n > least and (power(n) + max(teeth[n], 2 * seen) >= wanted or lowest - n < 3):
        n -= 1
        seen = max(seen, power(n) - power(n + 1))
        lowest = n if power(n) >= wanted else lowest
    holds_from = n = first
    while True:
        while n < min(2 * holds_from, most) and (
            power(n) - max(teeth[n], 2 * seen) < wanted or n - holds_from < 3
        ):
            n += 1
            seen = max(seen, power(n - 1) - power(n))
            holds_from = n + 1 if power(n) < wanted else holds_from
        spots = (
            np.geomspace(n, min(2 * holds_from, most), _SPOT_CHECKS).round().astype(int).tolist()
        )
        if not (failed := [each for each in spots if each >= holds_from and power(each) < wanted]):
            return lowest, holds_from
        n, holds_from = failed[-1], failed[-1] + 1
