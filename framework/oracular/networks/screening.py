"""The default defence, for a torch `Dataset` and whatever loop trains on it."""

from typing import Any

import numpy as np

from oracular.arrays import Ints
from oracular.datasets.targets import MOST_CLASSES
from oracular.devices import torch
from oracular.errors import InputError
from oracular.poisoning.auto.triggers import MOST_CELLS, Screening, screen
from oracular.poisoning.learners import DenseRows


class Screened(torch.utils.data.Dataset[tuple[Any, Any]]):
    """The same items, with each suspect one relabelled or left out."""

    def __init__(self, dataset: Any, screening: Screening, classes: Ints, given: Ints) -> None:
        self.dataset, self.screening = dataset, screening
        self.flagged = np.flatnonzero(screening.flagged)  # indices into `dataset`
        self._rows, self._labels = np.flatnonzero(screening.kept), classes[screening.labels]
        self._given = given

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        row = int(self._rows[index])
        inputs, given = self.dataset[row]
        if (stated := _class_number(given)) != self._given[row]:
            raise InputError(
                f"item {row} has the class {stated}, but had {self._given[row]} when it was "
                "screened: look_at must hold the same items, in the same order"
            )
        label = int(self._labels[row])
        if torch.is_tensor(given):
            return inputs, torch.full_like(given, label)
        is_array = isinstance(given, np.ndarray)
        return inputs, np.full_like(given, label) if is_array else type(given)(label)


def screened(dataset: Any, *, look_at: Any = None, seed: Any = 0) -> Screened:
    """Screen a torch data set for backdoors and wrong labels.

    Args:
        dataset: Items of `(inputs, class number)`, with a length and indices.
        look_at: The same items without random crops and flips, which would hide a trigger. They may
            also be smaller copies of large images. By default, `dataset`.
        seed: Has no effect on the flags. Nor has the order of the items.

    Returns:
        A data set in which each suspect item is relabelled or left out. Its `flagged` holds their
            indices in `dataset`.
    """
    plain = dataset if look_at is None else look_at
    if not all(hasattr(each, "__len__") for each in (plain, dataset)):
        raise InputError("screening needs a data set with a length, whose items have indices")
    if len(plain) != len(dataset) or not len(plain):
        raise InputError(f"there are {len(dataset)} items to train on and {len(plain)} to look at")
    width = len(_item(plain, 0)[0])
    if len(plain) * width > MOST_CELLS:
        raise InputError(
            f"{len(plain):,} items of {width:,} numbers are past the limit of {MOST_CELLS:,} in "
            "all: pass smaller copies as look_at"
        )
    inputs, labels = np.empty((len(plain), width), np.float32), np.empty(len(plain), np.intp)
    for row in range(len(plain)):
        values, labels[row] = _item(plain, row)
        if len(values) != width or not np.isfinite(values).all():
            raise InputError(f"item {row} must have {width:,} finite numbers, as item 0 has")
        inputs[row] = values
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"the items have only one class, {classes[0]}: two are needed")
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{len(classes):,} classes are past the limit of {MOST_CLASSES:,}")
    found = screen(DenseRows(inputs), numbers)
    return Screened(dataset, found, classes, labels)


def _item(dataset: Any, row: int) -> tuple[Any, int]:
    item = dataset[row]
    try:
        inputs, label = item
        values = inputs.detach().float().cpu() if torch.is_tensor(inputs) else inputs
        return np.asarray(values).astype(np.float32, copy=False).ravel(), _class_number(label)
    except (TypeError, ValueError) as error:
        raise InputError(f"item {row} is not a pair of inputs and a class: {error}") from error


def _class_number(label: Any) -> int:
    """Of a number, or of an array or tensor that holds one."""
    if np.prod(getattr(label, "shape", ())) != 1:
        raise ValueError(f"its label has the shape {tuple(label.shape)}, and is not one number")
    value = label.item() if hasattr(label, "item") else label
    if not isinstance(value, int | float) or not float(value).is_integer():
        raise ValueError(f"the label {value!r} is not a whole number")
    return int(value)
