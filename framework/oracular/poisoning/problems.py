"""The base of every training problem. Training is imported late, so that listing stays quick."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.poisoning.options import TrainingOptions

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset
    from oracular.poisoning.attacks import Attack
    from oracular.poisoning.fit import Fit
    from oracular.poisoning.training import Session, Trainer


@attrs.frozen(kw_only=True)
class TrainingProblem(TrainingOptions):
    """A model to be trained on rows that may be poisoned."""

    def fit(
        self,
        data: Any,
        targets: Any = None,
        *,
        sample_weight: Any = None,
        test: Any = None,
        trusted: Any = None,
        seed: Any = 0,
        **running: Any,
    ) -> "Fit":
        """Trains the model under its defence.

        Args:
            data: A (rows, columns) array, sparse matrix, data frame or sheet, or images.
            targets: (rows,) labels or values, unless the option `target` names their column.
            sample_weight: (rows,) weights of the rows' losses, for a linear model.
            test: Rows to score the model on: a table, or (data, targets).
            trusted: Rows known to be clean, given as `test` is. They confirm or clear the doubts
                of `auto`, and are not trained on.
            seed: A seed or a NumPy generator.
            running: `driver`, `tolerance`, `seconds`, `watch`, `keep_on_interrupt`, `checkpoint`
                and `resume`, and for the walk `sampler`, `solver`, `tries` and `theta0`.
        """
        from oracular.poisoning.training import train

        training = self.dataset(data, targets, sample_weight)
        return train(
            self,
            self.trainer,
            training,
            test,
            np.random.default_rng(seed),
            trusted=trusted,
            **running,
        )

    def unaudited(self) -> set[str]:
        """The defences and attacks that an audit leaves out, unless they are asked for by name."""
        for_networks = {"spectral-signatures", "activation-clustering"}
        for_values = {"huber"} if self.classifies else set()
        return for_networks | for_values | {"patch", "blend", "clean-label", "hidden-trigger"}

    @abstractmethod
    def trainer(self, data: "Dataset", session: "Session") -> "Trainer[Any]":
        """The learner that the defences work on."""

    @abstractmethod
    def poison(
        self,
        data: "Dataset",
        attack: "Attack",
        share: float,
        rng: np.random.Generator,
        goal: "Dataset | None" = None,
    ) -> "tuple[Dataset, Ints]":
        """The data after an attack on this model, and the rows that were replaced."""
