"""Dragonfly's Bayesian optimisation as a max oracle, with the repairs that it needs on NumPy 2."""

import argparse
import contextlib
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.global_search import GlobalSearch

with warnings.catch_warnings(action="ignore"):  # about its optional Fortran part
    import dragonfly


@attrs.frozen
class Dragonfly(GlobalSearch):
    """Bayesian optimisation by Dragonfly, which takes a second or more for each evaluation."""

    evaluations: int = 12

    def explore(self, value: Callable[[Floats], float], dim: int, rng: np.random.Generator) -> None:
        with _seeded(rng), warnings.catch_warnings(action="ignore"):
            dragonfly.maximise_function(
                value,
                [[0, 1]] * dim,
                self.evaluations - 1,  # it makes one more than it is told
                options=argparse.Namespace(gpb_hp_tune_criterion="ml"),
                reporter="silent",
            )


@contextlib.contextmanager
def _seeded(rng: np.random.Generator) -> Iterator[None]:
    """Dragonfly draws only from NumPy's global state, which belongs to the user."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(rng.integers(2**32))  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def _scalar(value: Any) -> float:
    return float(np.asarray(value).item())


class _OldNumpy:
    """NumPy with the names that it has dropped. Only Dragonfly's own modules see it."""

    math, int, float, object = math, int, float, object
    asscalar = staticmethod(_scalar)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


def _repair() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("dragonfly.") and getattr(module, "np", None) is np:
            vars(module)["np"] = _OldNumpy()
    for name in ("dragonfly.utils.doo", "dragonfly.opt.gpb_acquisitions"):
        vars(sys.modules[name])["float"] = _scalar


_repair()
