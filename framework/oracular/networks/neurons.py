"""A random subspace for each neuron of a layer, in memory that does not grow with neurons × k.

The neurons share k − 1 orthonormal directions, and each flips their entries by signs of its own.
A sign flip is a rotation, so each neuron's directions are still uniformly random.
"""

from typing import TypeAlias

import attrs
import numpy as np

from oracular.devices import torch
from oracular.subspace.samplers import AffineSampler, SubspaceSampler
from oracular.subspace.spaces import Subspace

Coordinates: TypeAlias = tuple[torch.Tensor, ...]


@attrs.frozen(eq=False)
class Whole(Subspace[torch.Tensor]):
    """No restriction: a tensor is its own coordinates."""

    def lift(self, coordinates: Coordinates) -> torch.Tensor:
        return coordinates[0]

    def project(self, point: torch.Tensor) -> Coordinates:
        return (point,)


@attrs.frozen(eq=False)
class Neurons(Subspace[torch.Tensor]):
    """Neuron i's orthonormal basis is `anchors[i]` and the rows of `shared`, times `signs[i]`.

    Coordinates are a column along the anchors, and a (k − 1, neurons) matrix across them.
    """

    shared: torch.Tensor  # (k − 1, inputs)
    signs: torch.Tensor  # (neurons, inputs)
    anchors: torch.Tensor  # the same; zero for a neuron whose weights are
    shape: torch.Size  # of the layer's weight

    def lift(self, coordinates: Coordinates) -> torch.Tensor:
        return self._lifted(coordinates, torch.empty_like(self.signs)).view(self.shape)

    def lift_into(self, weight: torch.Tensor, coordinates: Coordinates) -> None:
        """Write `lift(coordinates)` into a layer's `weight`, with no copy if it is contiguous."""
        if weight.is_contiguous():
            self._lifted(coordinates, weight.view(self.signs.shape))
        else:
            weight.copy_(self.lift(coordinates))

    def project(self, point: torch.Tensor) -> Coordinates:
        return self.project_spent(point.clone())

    def project_spent(self, gradient: torch.Tensor) -> Coordinates:
        """Return `project(gradient)`, overwriting `gradient` to save a copy at each batch."""
        flat = gradient.reshape(self.signs.shape).mul_(self.signs)
        across = self.shared @ flat.T
        return flat.mul_(self.anchors).sum(dim=1, keepdim=True), across

    def _lifted(self, coordinates: Coordinates, flat: torch.Tensor) -> torch.Tensor:
        along, across = coordinates
        torch.mm(across.T, self.shared, out=flat)
        return flat.addcmul_(along, self.anchors).mul_(self.signs)


@attrs.frozen
class NeuronSampler(SubspaceSampler[torch.Tensor]):
    """For each neuron, the span of its weights and k − 1 random directions (Algorithm 2.3).

    A k of None, or one that is no less than a neuron's inputs, leaves the tensor free.
    """

    k: int | None

    def sample(self, point: torch.Tensor, rng: np.random.Generator) -> Whole | Neurons:
        if self.k is None or self.k >= point[0].numel():
            return Whole()
        flat = point.flatten(1)
        basis = AffineSampler(self.k - 1).sample(np.zeros(flat.shape[1]), rng).basis
        shared = torch.from_numpy(np.ascontiguousarray(basis.T)).to(flat)
        signs = torch.from_numpy(rng.integers(2, size=flat.shape, dtype=np.int8)).to(flat)
        signs.mul_(2).sub_(1)
        anchors = flat * signs
        anchors.addmm_((shared @ anchors.T).T, shared, alpha=-1)
        # Weight decay can leave a neuron so small that its length rounds to zero.
        least = max(1e-12, torch.finfo(flat.dtype).tiny)
        anchors /= anchors.norm(dim=1, keepdim=True).clamp_min(least)
        return Neurons(shared, signs, anchors, point.shape)
