"""The problem `mlp`. Training and attacking it import torch, so they are imported late."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular_plugins.mlp.options import NetworkOptions

if TYPE_CHECKING:
    from oracular.datasets.data import Dataset
    from oracular.poisoning.attacks import Attack
    from oracular.poisoning.training import Session
    from oracular_plugins.mlp.trainer import NetworkTrainer


@attrs.frozen(kw_only=True)
class MLP(NetworkOptions):
    """A neural classifier, on rows or images that may hold a backdoor. Needs torch."""

    name = "mlp"
    classifies = True
    audited_share = 0.03

    def unaudited(self) -> set[str]:
        slow, for_linear = {"averaged-walks", "partition"}, {"gradient", "sphere", "adaptive"}
        return slow | for_linear | (set() if self.backbone else {"hidden-trigger"})

    def trainer(self, data: "Dataset", session: "Session") -> "NetworkTrainer":
        from oracular_plugins.mlp import limits

        limits.check_driver(self, session)
        limits.check_sizes(self, data)
        from oracular_plugins.mlp.trainer import NetworkTrainer

        return NetworkTrainer(self, data, session)

    def poison(
        self,
        data: "Dataset",
        attack: "Attack",
        share: float,
        rng: np.random.Generator,
        goal: "Dataset | None" = None,
    ) -> "tuple[Dataset, Ints]":
        from oracular_plugins.mlp import limits

        limits.check_sizes(self, data)
        from oracular_plugins.mlp.victim import poison

        return poison(self, data, attack, share, rng)
