"""`oracular.Model`, and the base class of problems that build one from their options."""

import importlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from oracular.errors import InputError
from oracular.games.domains import Domain
from oracular.games.game import Game
from oracular.games.listings import Presentation
from oracular.games.problem import Experiment, GameProblem, Observations
from oracular.problems import one_of, whole_number
from oracular.sheets import Sheet

Function: TypeAlias = Callable[..., Any]
Moment: TypeAlias = tuple[Function, float | None, float | None]

NAME = "model"
LOSSES = ("squared", "absolute", "log")
_COMPILER = "oracular.models.compile.compiler"


def _compiler() -> Any:
    """The compiler is named by its path, as components are, so that a statement stays a leaf."""
    return importlib.import_module(_COMPILER)


class ModelProblem(GameProblem):
    """A problem that builds a `Model` from its options."""

    @abstractmethod
    def model(self) -> "Model":
        """Return the model that these options state."""

    def game(self) -> Game:
        return self.model().game()

    def presentation(self, game: Game) -> Presentation:
        found: Presentation | None = _compiler().presentation_of(game)
        return found or super().presentation(game)

    def experiment(self) -> Experiment | None:
        found: Experiment | None = _compiler().experiment_of(self.game())
        return found

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        found: Observations = _compiler().observations_in(sheet, column, self.game())
        return found


@attrs.frozen(eq=False)
class Model(ModelProblem):
    """A statistical decision problem: the law of the data, a parameter set, a target and a loss.

    A function of the parameters takes them one by one, or as one vector. It need not broadcast.

    Args:
        distribution: Maps the parameters to a SciPy or torch distribution, or to a list of
            independent ones.
        bounds: A (low, high) pair for each parameter, a `Ball` or a `Simplex`.
        samples: The number of independent draws from `distribution` in one observation.
        target: What to estimate, a number or a vector. By default it is the parameters. With an
            argument named `data`, it may depend on the observation too.
        loss: "squared", "absolute", "log", or a function of (estimate or action, target).
        weight: A function of the parameters that multiplies the loss.
        actions: The possible actions, for a choice in place of an estimate.
        criterion: "risk", "regret" (less the oracle's risk) or "ratio" (over the oracle's risk).
        oracle_risk: That risk, as a function of the parameters. For regret, the default is the
            loss of the best action at the true parameter.
        constraints: Functions of the parameters that must be at least zero, or true.
        moments: Limits on the prior, each (function, lowest mean or None, highest mean or None).
        simulator: In place of `distribution`, a function (parameters, rng) that draws one data set.
        batched: Whether the simulator takes an array for each parameter, and returns an
            independent row for each entry.
        symmetric: Whether the cells of a multinomial over a `Simplex` may be relabelled.
        baselines: Estimators by name, whose worst cases are reported beside the answer.

    Example:
        >>> import oracular, scipy.stats
        >>> model = oracular.Model(lambda p: scipy.stats.binom(16, p), bounds=[(0, 1)])
        >>> round(oracular.solve(model).upper, 4)
        0.01
    """

    name = NAME

    distribution: Function | None = None
    bounds: Sequence[tuple[float, float] | range] | range | Domain | None = None
    samples: int | None = attrs.field(default=None, kw_only=True)
    target: Function | None = attrs.field(default=None, kw_only=True)
    loss: str | Function = attrs.field(default="squared", kw_only=True)
    weight: Function | None = attrs.field(default=None, kw_only=True)
    actions: Sequence[Any] | None = attrs.field(default=None, kw_only=True)
    criterion: str = attrs.field(default="risk", kw_only=True)
    oracle_risk: Function | None = attrs.field(default=None, kw_only=True)
    constraints: Sequence[Function] = attrs.field(default=(), kw_only=True)
    moments: Sequence[Moment] = attrs.field(default=(), kw_only=True)
    simulator: Function | None = attrs.field(default=None, kw_only=True)
    batched: bool = attrs.field(default=False, kw_only=True)
    symmetric: bool = attrs.field(default=False, kw_only=True)
    baselines: Mapping[str, Function] = attrs.field(factory=dict, kw_only=True)
    _built: list[Game] = attrs.field(factory=list, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if (self.distribution is None) == (self.simulator is None):
            raise InputError("a model needs a distribution or a simulator, and not both")
        if self.bounds is None:
            raise InputError("a model needs bounds: without them the worst case may not exist")
        for role in ("distribution", "simulator", "target", "weight", "oracle_risk"):
            if not (getattr(self, role) is None or callable(getattr(self, role))):
                raise InputError(f"{role} must be a function of the parameters")
        if self.samples is not None:
            whole_number(1, 100_000)("samples", self.samples)
            if self.distribution is None:
                raise InputError("samples needs a distribution: a simulator gives all the draws")
        if self.symmetric and self.distribution is None:
            raise InputError("symmetric needs a distribution, not a simulator")
        if not callable(self.loss):
            one_of(*LOSSES)("loss", self.loss)
        if self.actions is not None and not (callable(self.loss) and len(self.actions) >= 2):
            raise InputError(
                "actions needs two or more of them, and a function loss(action, target)"
            )
        if not isinstance(self.baselines, Mapping):
            raise InputError("baselines must be a dict from names to estimators")
        one_of("risk", "regret", "ratio")("criterion", self.criterion)
        if self.criterion == "ratio" and self.oracle_risk is None:
            raise InputError("criterion 'ratio' needs oracle_risk, a function of the parameters")
        if self.criterion == "risk" and self.oracle_risk is not None:
            raise InputError("oracle_risk needs the criterion 'regret' or 'ratio'")

    @property
    def whole_parameters(self) -> list[int]:
        """The indices of the parameters whose bounds are a `range`."""
        listed = self.bounds if isinstance(self.bounds, list | tuple) else [self.bounds]
        return [index for index, each in enumerate(listed) if isinstance(each, range)]

    def model(self) -> "Model":
        return self

    def game(self) -> Game:
        if not self._built:
            self._built.append(_compiler().compiled(self))
        return self._built[0]

    @classmethod
    def options(cls) -> list["attrs.Attribute[Any]"]:
        return []

    def to_record(self) -> dict[str, Any]:
        return {}
