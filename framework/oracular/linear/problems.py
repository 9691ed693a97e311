"""The base of a linear model's problem. A plugin gives it a name and a loss."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.linear.options import LinearOptions

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset
    from oracular.linear.trainer import LinearTrainer
    from oracular.poisoning.attacks import Attack
    from oracular.poisoning.training import Session


@attrs.frozen(kw_only=True)
class LinearProblem(LinearOptions):
    """A linear model to be trained on rows that may be poisoned."""

    def trainer(self, data: "Dataset", session: "Session") -> "LinearTrainer":
        from oracular.linear.trainer import LinearTrainer

        return LinearTrainer(self, data, session)

    def poison(
        self,
        data: "Dataset",
        attack: "Attack",
        share: float,
        rng: np.random.Generator,
        goal: "Dataset | None" = None,
    ) -> "tuple[Dataset, Ints]":
        from oracular.linear.victim import poison

        return poison(self, data, attack, share, rng, goal or data)
