"""The interface of a reduction."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from oracular.games.domains import Domain
from oracular.models.laws.family import Family
from oracular.models.statement.model import Model
from oracular.models.statement.rules import ModelRule

Stated = TypeVar("Stated")
Solved = TypeVar("Solved")


class Reduction(ABC, Generic[Stated, Solved]):
    """Maps a model to a smaller one with the same minimax risk, and lifts its rule back.

    `Stated` is the form of the model that it rewrites, and `Solved` the form of the rule.
    """

    @staticmethod
    @abstractmethod
    def accepts(model: Model, family: Family) -> bool:
        """Return whether this reduction is meant for the model, whose laws are `family`."""

    @abstractmethod
    def apply(self, whole: Stated) -> Stated:
        """Return the smaller model."""

    @abstractmethod
    def invert(self, rule: Solved) -> Solved:
        """Return the rule for the whole model that has the risk of this rule for the smaller."""


class DataReduction(Reduction[Family, ModelRule]):
    """Replaces the data by statistics that keep all their information, before any grid is placed.

    The compiler builds one from a family that it accepts.
    `apply` returns a family whose `statistics_of` and `data_of` translate between the two forms.
    """

    @abstractmethod
    def __init__(self, family: Family, domain: Domain) -> None: ...

    @abstractmethod
    def reduced(self, rule: ModelRule) -> ModelRule | None:
        """Undo `invert`. Return None for a rule that this kind of reduction did not lift."""
