"""Arrays on the device where torch computes."""

from typing import Any

import numpy as np

from oracular.devices import device_named, torch

__all__ = ["Device", "torch"]


class Device:
    """Moves arrays to where torch computes, and back."""

    def __init__(self, name: str) -> None:
        self._device = device_named(name)

    def double(self, array: Any) -> torch.Tensor:
        """Return an array as a float64 tensor on the device."""
        return torch.tensor(np.asarray(array), dtype=torch.float64, device=self._device)

    def single(self, array: Any) -> torch.Tensor:
        """Return an array as a float32 tensor on the device, which is what networks train in."""
        return (array if torch.is_tensor(array) else self.double(array)).float()

    @staticmethod
    def fetch(tensor: torch.Tensor) -> Any:
        """Return a tensor as a float64 NumPy array, without its gradient."""
        return tensor.detach().cpu().numpy().astype(float)
