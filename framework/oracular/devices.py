"""Imports torch, which is optional, and finds the device to compute on."""

from oracular.errors import InputError

try:
    import torch
except ModuleNotFoundError as error:
    raise InputError(
        "this needs torch: in Oracular's folder, run pip install '.[torch]'"
    ) from error

__all__ = ["device_named", "torch"]


def device_named(name: str) -> torch.device:
    """Return torch's device "cpu" or "cuda". A missing GPU is an `InputError`."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("the device is cuda, but torch finds no CUDA GPU: use --device cpu")
    return torch.device(name)
