"""What the two players choose: nature a prior, and the statistician a decision rule.

Both are plain data, so that a result or a checkpoint can be saved without pickle.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeAlias, cast

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular import records, registry
from oracular.arrays import Bools, Floats
from oracular.games.components import RULE

Estimator: TypeAlias = Callable[[ArrayLike], Floats]
"""Takes one observation, or many along the first axis, and returns an estimate for each."""

_FAMILIES: dict[str, type["Rule"]] = {}


@attrs.frozen(eq=False)
class Prior:
    """A distribution on finitely many parameter values.

    Attributes:
        atoms: The values, (atoms, parameters).
        weights: Their probabilities, (atoms,).
    """

    atoms: Floats
    weights: Floats

    @classmethod
    def uniform(cls, atoms: Floats) -> Self:
        """Return the prior that gives each row of `atoms` the same weight."""
        return cls(atoms, np.full(len(atoms), 1 / len(atoms)))

    def only(self, kept: Bools) -> "Prior":
        """Return the prior conditioned on the atoms in the (atoms,) mask `kept`."""
        return Prior(self.atoms[kept], self.weights[kept] / self.weights[kept].sum())

    def support(self) -> "Prior":
        """Return the same prior without its atoms of zero weight."""
        return self.only(self.weights > 0)


class Rule(records.SelfRecording):
    """A decision rule. Each family of rules is a frozen attrs subclass with its own `family` name.

    Fields may be numbers, text, arrays, containers, attrs classes and other rules. Once a release
    has saved a family, its name and fields are part of the file format. A plugin registers each as
    `Component("rule", family, "module:Class", summary)`, so that a saved one can be opened.

    A small Bayes oracle needs no class: `Rule(family, shared, members)` makes an `ArrayRule`.
    """

    family: ClassVar[str]

    def __new__(cls, *_: Any, **__: Any) -> Self:
        return super().__new__(cast(type[Self], ArrayRule) if cls is Rule else cls)

    def __init_subclass__(cls) -> None:
        if isinstance(family := cls.__dict__.get("family"), str):
            _FAMILIES[family] = cls

    @staticmethod
    def bayes(prior: Prior) -> "BayesRule":
        """Return the Bayes rule of a prior."""
        return BayesRule(prior.atoms, prior.weights[None])

    def to_record(self) -> dict[str, Any]:
        return {"family": self.family, "fields": records.unstructure_fields(self)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Rule":
        family = record["family"]
        if "fields" not in record:
            return records.structure_fields(record, ArrayRule)
        if family not in _FAMILIES and family in registry.installed().names(RULE):
            registry.installed().find(RULE, family)  # importing the class adds it
        if family not in _FAMILIES:
            return UnknownRule(record)
        return records.structure_fields(record["fields"], _FAMILIES[family])


class StandaloneRule(Rule):
    """A rule that stores all that its estimates depend on, and so needs no game to be applied.

    Its estimates must not depend on any constant or choice in the code that a release may change.
    """

    @abstractmethod
    def estimator(self, rng: np.random.Generator) -> Estimator:
        """Return the rule as a function of data. Only a randomised rule draws from `rng`."""


@attrs.frozen(eq=False)
class Ensemble(Rule):
    """The mean of some rules, its members, or if `randomised`, one drawn for each observation.

    The `ftpl` driver averages an oracle's replies, so it needs them to be ensembles.
    """

    randomised: bool = attrs.field(default=False, kw_only=True)

    @classmethod
    @abstractmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        """Return the ensemble of all the members of `rules`, which differ in nothing else."""


@attrs.frozen(eq=False)
class BayesRule(Ensemble):
    """The Bayes rules of some priors on the same atoms. Only a game knows the likelihood and loss.

    Attributes:
        atoms: The parameter values, (atoms, parameters).
        weights: One prior for each member, (members, atoms).
    """

    family = "bayes"

    atoms: Floats
    weights: Floats

    @property
    def members(self) -> dict[str, Floats]:
        """The fields that have an entry for each member, by name."""
        return {"weights": self.weights}

    @property
    def shared(self) -> dict[str, Any]:
        """The fields that all the members have in common, by name."""
        return attrs.asdict(self, recurse=False, filter=attrs.filters.exclude(*self.members))

    @classmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        fields: dict[str, Any] = rules[0].shared | stacked([each.members for each in rules])
        return cls(**fields)


@attrs.frozen(eq=False)
class ArrayRule(Ensemble):
    """A rule as arrays by name, which only its game can read. Formats 1 and 2 hold only these.

    Attributes:
        family: Tells the game how to read the arrays.
        shared: The arrays that all the members have in common.
        members: The arrays that have one entry for each member along their first axis.
    """

    family: str  # type: ignore[misc]
    shared: dict[str, Floats] = attrs.Factory(dict)
    members: dict[str, Floats] = attrs.Factory(dict)

    @classmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        return attrs.evolve(rules[0], members=stacked([each.members for each in rules]))

    def to_record(self) -> dict[str, Any]:
        return records.unstructure_fields(self)


@attrs.frozen(eq=False)
class UnknownRule(Rule):
    """A saved rule whose plugin is not installed. It keeps the record, so that nothing is lost."""

    record: dict[str, Any]

    def to_record(self) -> dict[str, Any]:
        return self.record


def stacked(members: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
    """Join the arrays of each name along their first axis, which counts an ensemble's members."""
    return {name: np.concatenate([each[name] for each in members]) for name in members[0]}
