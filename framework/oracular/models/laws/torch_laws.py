"""The adapter for torch's distributions. It imports torch only if the user's model has."""

import sys
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.models.laws.adapters import Adapter, DataType, same_value
from oracular.models.statement.precision import double_precision


def is_torch(candidate: Any) -> bool:
    """Return whether the object is a torch distribution."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.distributions.Distribution)


class TorchLaw(Adapter):
    """Any torch distribution, evaluated in double precision and drawn from with NumPy's seed."""

    has_cdf = False  # its cdfs are few, and lose the upper tail

    def __init__(self, inner: Any) -> None:
        self._torch = torch = sys.modules["torch"]
        known = torch.distributions
        super().__init__(inner.base_dist if isinstance(inner, known.Independent) else inner)
        # A transformed distribution states the whole range of its last transform as its support.
        self._base, self._transforms = self._inner, list[Any]()
        while type(self._base).support is known.TransformedDistribution.support:
            self._base, self._transforms = (
                self._base.base_dist,
                self._base.transforms + self._transforms,
            )
        self.is_angle = isinstance(self._inner, known.VonMises)
        if isinstance(self._inner, known.Multinomial | known.OneHotCategorical):
            self.kind = DataType.COUNTS
        elif self._inner.event_shape:
            self.kind = DataType.JOINT
        else:
            self.kind = DataType.DISCRETE if self._base.support.is_discrete else DataType.CONTINUOUS

    def log_density(self, x: Floats) -> Floats:
        torch, law = self._torch, self._inner
        with double_precision():
            values = original = torch.tensor(x)
            for transform in reversed(self._transforms):
                original = transform.inv(original)
            if self.kind is DataType.DISCRETE and self._transforms:  # a probability has no Jacobian
                law, values = self._base, original.round()
                met = torch.tensor(same_value(self._transformed(values), x))
                inside = met & law.support.check(values)
            else:
                inside = law.support.check(values)
                if self._transforms:
                    in_base = self._base.support.check(original)
                    inside = inside & in_base.reshape(*in_base.shape[: inside.dim()], -1).all(-1)
            # torch raises outside the support, so a value from inside stands in there.
            mask = inside.reshape(inside.shape + (1,) * len(law.event_shape))
            stand_in = self._sample(law, 1, np.random.default_rng(0))[0]
            logs = law.log_prob(torch.where(mask, values, stand_in))
        return np.where(inside.numpy(), logs.detach().numpy(), -np.inf)

    def support(self) -> tuple[Floats, Floats]:
        zeros = np.zeros(self._inner.batch_shape)
        ends = (-np.pi, np.pi) if self.is_angle else self._base_support()
        low, high = (self._transformed(self._torch.tensor(zeros + end)) for end in ends)
        return np.minimum(low, high), np.maximum(low, high)

    def moments(self) -> tuple[Floats, Floats]:
        try:
            return self._inner.mean.detach().numpy(), self._inner.variance.detach().numpy()
        except NotImplementedError:  # as for a transformed distribution
            return super().moments()

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        with double_precision():
            return np.asarray(self._sample(self._inner, count, rng).numpy(), float)

    def counts(self) -> tuple[Floats, Floats]:
        trials = getattr(self._inner, "total_count", 1)
        return np.asarray(trials, float), self._inner.probs.detach().numpy()

    def listed_values(self) -> Floats | None:
        low, high = self._base_support()
        if not self._transforms or np.isinf(high).any():
            return None
        values = np.arange(low.min(), high.max() + 1).reshape(-1, *[1] * len(self.shape()))
        return self._transformed(self._torch.tensor(values)).ravel()

    def _base_support(self) -> tuple[Floats, Floats]:
        support = self._base.support
        if support is self._torch.distributions.constraints.boolean:
            return np.zeros(()), np.ones(())
        low, high = (
            getattr(support, "lower_bound", -np.inf),
            getattr(support, "upper_bound", np.inf),
        )
        return np.asarray(low, float), np.asarray(high, float)

    def _transformed(self, values: Any) -> Floats:
        with double_precision():
            for transform in self._transforms:
                values = transform(values)
        return np.asarray(values.detach().numpy())

    def _sample(self, law: Any, count: int, rng: np.random.Generator) -> Any:
        # torch.distributions draws only from the global generator, which belongs to the user.
        with self._torch.random.fork_rng(devices=[]):
            self._torch.default_generator.manual_seed(int(rng.integers(2**63)))
            return law.sample((count,))
