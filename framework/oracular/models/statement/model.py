"""`oracular.Model`, and problems that are a few lines over it."""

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
from oracular.problems import one_of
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
        """The model that these options state."""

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
    """A statistical decision problem. `docs/models.md` describes every argument.

    A function of the parameters takes them one by one, or as one vector. It need not broadcast.
    """

    name = NAME

    distribution: Function | None = None
    bounds: Sequence[tuple[float, float]] | Domain | None = None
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
