"""What all the rules of a model have in common, and how they take a user's data."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Bools, Floats, finite_numbers
from oracular.games.listings import Listing
from oracular.games.strategies import Estimator, StandaloneRule
from oracular.numerics.blocks import in_blocks

CANNOT_GIVE = "the model cannot give {}, or only with a chance under about 1e-12"

RowEstimator: TypeAlias = Callable[[Floats], Floats]
"""Maps finite (observations, width) data to (observations, outputs) estimates."""


class ModelRule(StandaloneRule):
    """A rule for a `Model` that can be applied without the model's code.

    Attributes:
        headings: A name for each output, such as "estimate" or "chance of treatment".
    """

    headings: tuple[str, ...]

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers make one observation."""

    @abstractmethod
    def estimates(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Return (observations, outputs) estimates for finite (observations, width) data."""

    @abstractmethod
    def excludes(self, rows: Floats) -> Bools:
        """Return which rows of data are known to be all but impossible at every parameter."""

    def listing(self) -> Listing | None:
        """Return data beside their estimates, if the rule is a finite table."""
        return None

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return on_observations(
            lambda rows: self.estimates(rows, rng), self.width, len(self.headings), self.excludes
        )


def on_observations(
    estimate: RowEstimator, width: int, outputs: int, excludes: Callable[[Floats], Bools]
) -> Estimator:
    """Return an estimator for data of any shape, in which a single number needs no axis.

    It warns of an observation of several numbers that `excludes` marks. It does not refuse one,
    because users tabulate an estimator over all outcomes.
    """

    def estimator(data: ArrayLike) -> Floats:
        values = finite_numbers(data, width)
        rows = values.reshape(-1, width)
        found = in_blocks(estimate, rows, 64) if len(rows) else np.empty((0, outputs))
        if width > 1 and (excluded := excludes(rows)).any():
            shown = ", ".join(f"{x:g}" for x in rows[excluded.argmax()])
            warnings.warn(f"{CANNOT_GIVE.format(shown)}: do not trust that estimate", stacklevel=2)
        leading = values.shape[:-1] if width > 1 else values.shape
        return found.reshape(leading + ((outputs,) if outputs > 1 else ()))[()]

    return estimator
