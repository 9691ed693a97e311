"""The base of a linear model's problem. A plugin gives it a name and a loss."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.linear.losses import Loss
from oracular.poisoning.problems import TrainingProblem
from oracular.problems import one_of, option

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset
    from oracular.linear.trainer import LinearTrainer
    from oracular.poisoning.attacks import Attack
    from oracular.poisoning.training import Session


@attrs.frozen(kw_only=True)
class LinearProblem(TrainingProblem):
    weighs_rows = True

    scale: str = option(
        default="auto",
        check=one_of("auto", "each", "none"),
        help="Scale each column, or none. auto scales unlike columns, unless a penalty is given.",
    )

    @abstractmethod
    def loss(self) -> Loss: ...

    def keeps_units(self) -> bool:
        """A stated penalty is on the weights in the user's own units, unless told otherwise."""
        return self.scale == "none" or (self.scale == "auto" and self.penalty is not None)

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
