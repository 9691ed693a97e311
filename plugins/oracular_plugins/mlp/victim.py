"""A perceptron as an attacker sees it."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Ints
from oracular.datasets.data import Dataset
from oracular.poisoning.attacks import Attack, Planted, Sample, Threat, Victim
from oracular_plugins.mlp.models import Backbone
from oracular_plugins.mlp.options import NetworkOptions
from oracular_plugins.mlp.trainer import backbone_for


@attrs.frozen(eq=False)
class _NetworkVictim(Victim):
    classes: int
    backbone: Backbone | None

    def embed(self, rows: Any) -> tuple[Any, Callable[[Any], Any]]:
        if (backbone := self.backbone) is None:
            return super().embed(rows)
        found, pull_back = backbone.network.with_gradient(rows, backbone.shape, backbone.peak)
        return found, pull_back


def poison(
    problem: NetworkOptions, data: Dataset, attack: Attack, share: float, rng: np.random.Generator
) -> tuple[Dataset, Ints]:
    """Return the data with about `share` of its rows poisoned by `attack`, and their indices."""
    victim = _NetworkVictim(len(data.classes), backbone_for(problem, data))
    threat = Threat(Sample(data.features, data.targets), victim, share, shape=data.encoding.shape)
    (features, targets), rows = poisoned = attack(threat, rng)
    backdoor = poisoned.backdoor if isinstance(poisoned, Planted) else None
    return attrs.evolve(data, features=features, targets=targets, backdoor=backdoor), rows
