"""The options of `mlp`."""

import os
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from oracular import InputError, option
from oracular.poisoning.problems import TrainingProblem
from oracular.problems import number, one_of, whole_number

USUAL_RATE, USUAL_STEPS = 0.002, 10
_USUAL_WIDTHS = (100, 100, 100)
_MOST_LAYERS, _WIDEST = 100, 999_999


def _widths(name: str, value: Any) -> str:
    words = value.split(",") if isinstance(value, str) else map(str, np.ravel(value))
    if (widths := [word.strip().lower() for word in words]) in ([], ["none"], ["0"], [""]):
        return "none"
    if len(widths) > _MOST_LAYERS:
        raise InputError(f"{len(widths):,} {name} layers are past the limit of {_MOST_LAYERS}")
    if not all(each.isdecimal() and 1 <= float(each) <= _WIDEST for each in widths):
        raise InputError(
            f"{name} must be 'none' or widths from 1 to {_WIDEST:,}, such as 100,100, not {value!r}"
        )
    return ",".join(widths)


@attrs.frozen(kw_only=True)
class NetworkOptions(TrainingProblem):
    """What a user may set about the network and its training."""

    penalty: float | None = option(
        default=None, check=number(0, 1e12), help="Weight decay: λ in mean loss + λ‖w‖²/2."
    )
    steps: int | None = option(
        default=None, check=whole_number(1, 10**7), help="Steps of --epochs each.  [default: 10]"
    )
    hidden: str | Sequence[int] | None = option(
        default=None,
        check=_widths,
        help="Hidden widths, or none. By default 100,100,100, and none on a backbone.",
    )
    epochs: int | None = option(
        default=None,
        check=whole_number(1, 10**6),
        help="Epochs in a step. By default 1, or more if that is under 60 batches.",
    )
    batch: int = option(default=128, check=whole_number(1, 10**9), help="Rows in a batch.")
    learning_rate: float = option(
        default=USUAL_RATE, check=number(1e-12, 1e12), help="Adam's rate."
    )
    backbone: str | None = option(
        default=None,
        check=lambda name, value: os.fspath(value),
        help="A ResNet-18 or -34 as a .safetensors file. It is frozen, and its features are used.",
    )
    resolution: int = option(
        default=128, check=whole_number(32, 1024), help="The side of an image, for a backbone."
    )
    device: str = option(default="cpu", check=one_of("cpu", "cuda"), help="cpu or cuda.")

    def widths(self) -> tuple[int, ...]:
        """Return the number of units in each hidden layer."""
        if self.hidden is None:
            return () if self.backbone else _USUAL_WIDTHS
        return () if self.hidden == "none" else tuple(map(int, str(self.hidden).split(",")))
