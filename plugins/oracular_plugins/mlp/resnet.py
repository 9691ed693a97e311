"""A frozen ResNet-18 or ResNet-34, whose features a last layer is trained on."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracular import InputError
from oracular.datasets.images import channels_first
from oracular.devices import torch
from oracular.numerics.blocks import in_blocks
from oracular.numerics.cache import RowCache

_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # each channel's mean and deviation
_NORM_EPSILON = 1e-5
_SMALLEST_SIDE = 32

functional = torch.nn.functional


class ResNet:
    """`arrays` hold each convolution's weight and bias, with its batch norm folded in."""

    def __init__(
        self, arrays: Mapping[str, NDArray[np.float32]], resolution: int, device: str = "cpu"
    ) -> None:
        self.arrays, self.resolution, self._device = arrays, resolution, torch.device(device)
        self._tensors = {name: torch.tensor(each, device=device) for name, each in arrays.items()}
        self._blocks = sorted(
            (name.removesuffix(".conv1.weight") for name in arrays if ".conv1.weight" in name),
            key=lambda block: [int(n) for n in block.removeprefix("layer").split(".")],
        )
        self._caches: dict[Any, RowCache] = {}

    @staticmethod
    def read(path: str, resolution: int, device: str = "cpu") -> "ResNet":
        """From a safetensors file, with the names that timm and torchvision use."""
        try:
            status = Path(path).stat()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        return _read(path, status.st_mtime_ns, resolution, device)

    def features(self, rows: NDArray[Any], shape: tuple[int, ...], peak: float) -> Any:
        """Return the features of images with values from 0 to `peak`, cached for an audit."""

        def compute(images: NDArray[Any]) -> Any:
            return self._forward(self._tensor(images), shape, peak).cpu().numpy()

        cache = RowCache(lambda new: in_blocks(compute, new, 4 * self.resolution**2), 2**26)
        return self._caches.setdefault((shape, peak, rows.dtype), cache)(rows)

    def with_gradient(
        self, rows: NDArray[Any], shape: tuple[int, ...], peak: float
    ) -> tuple[Any, Callable[[Any], Any]]:
        """The features, and what turns a gradient in them into one in the pixels."""
        pixels = self._tensor(rows).requires_grad_()
        found = self._forward(pixels, shape, peak)

        def pull_back(slopes: Any) -> Any:
            return torch.autograd.grad(found, pixels, self._tensor(slopes))[0].cpu().numpy()

        return found.detach().cpu().numpy(), pull_back

    def _tensor(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self._device)

    def _forward(self, rows: torch.Tensor, shape: tuple[int, ...], peak: float) -> torch.Tensor:
        mean, deviation = (rows.new_tensor(each).view(3, 1, 1) for each in _IMAGENET)
        images = (channels_first(rows, shape)[:, :3] / peak - mean) / deviation
        images = functional.interpolate(images, (self.resolution,) * 2, mode="bilinear")
        signal = self._convolve("conv1", images.contiguous(memory_format=torch.channels_last), 2)
        signal = functional.max_pool2d(signal.relu(), 3, 2, 1)
        for block in self._blocks:
            halves = f"{block}.downsample.0.weight" in self._tensors
            inner = self._convolve(f"{block}.conv1", signal, 1 + halves).relu()
            direct = self._convolve(f"{block}.downsample.0", signal, 2) if halves else signal
            signal = (self._convolve(f"{block}.conv2", inner, 1) + direct).relu()
        return signal.mean(dim=(2, 3))

    def _convolve(self, name: str, signal: torch.Tensor, stride: int) -> torch.Tensor:
        weight, bias = self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
        return functional.conv2d(signal, weight, bias, stride, weight.shape[-1] // 2)


@functools.lru_cache(maxsize=1)
def _read(path: str, modified: int, resolution: int, device: str) -> ResNet:
    try:
        import safetensors.torch
    except ModuleNotFoundError as error:
        raise InputError("a backbone needs safetensors: pip install '.[torch]'") from error

    try:
        stored = {name: each.float() for name, each in safetensors.torch.load_file(path).items()}
        if "layer1.0.conv2.weight" not in stored or "layer1.0.conv3.weight" in stored:
            raise ValueError("its layers are those of another network")
        folded = {}
        for name in [n.removesuffix(".weight") for n, each in stored.items() if each.ndim == 4]:
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            gain = stored[f"{norm}.weight"] / (stored[f"{norm}.running_var"] + _NORM_EPSILON).sqrt()
            folded[f"{name}.weight"] = stored[f"{name}.weight"] * gain.view(-1, 1, 1, 1)
            folded[f"{name}.bias"] = stored[f"{norm}.bias"] - gain * stored[f"{norm}.running_mean"]
        arrays = {name: each.numpy() for name, each in folded.items()}
        # On the CPU, so that a GPU's own errors are not blamed on the file.
        if not np.isfinite(
            ResNet(arrays, _SMALLEST_SIDE).features(np.ones((1, 4)), (2, 2), 1)
        ).all():
            raise ValueError("its weights are not all finite")
    except (OSError, ValueError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{path} is not a ResNet-18 or ResNet-34 in the safetensors format: {error}"
        ) from error
    return ResNet(arrays, resolution, device)
