"""Samples reduced to their profiles: how many symbols were seen once, twice, and so on.

That is all that an estimator can use if it ignores the names of the symbols.
"""

import math
from collections.abc import Callable
from typing import Self, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from oracular import InputError
from oracular.arrays import Floats, Ints
from oracular.games.strategies import Estimator


@attrs.frozen(eq=False)
class Profiles:
    """The profiles of some samples. Rows are padded with entries that have no repeats.

    Attributes:
        counts: The distinct positive counts in each sample, (samples, entries).
        repeats: How many symbols had each of those counts, (samples, entries).
    """

    counts: Ints
    repeats: Ints

    @classmethod
    def of(cls, counts: Ints) -> Self:
        """Return the profiles of (samples, symbols) counts."""
        values, repeats = runs(np.sort(counts, axis=1))
        return cls(np.maximum(values, 1), np.where(values > 0, repeats, 0))

    def total(self, terms: Floats) -> Floats:
        """Sum (samples, entries) terms, one for each count, over the symbols that were seen."""
        return np.asarray((self.repeats * terms).sum(axis=1))


Statistic: TypeAlias = Callable[[Profiles], Floats]
"""Returns an estimate of the entropy for each sample, in the problem's units."""


@attrs.frozen
class SymbolDraws:
    """The statement of an entropy problem.

    Attributes:
        symbols: The number of possible symbols.
        samples: The number of independent draws.
        units: "nats" or "bits".
    """

    symbols: int
    samples: int
    units: str

    @property
    def per_nat(self) -> float:
        """The size of one nat in the problem's units."""
        return 1 / math.log(2) if self.units == "bits" else 1.0

    @property
    def most_entropy(self) -> float:
        """The entropy of the uniform distribution, in the problem's units."""
        return self.per_nat * math.log(self.symbols)

    def estimator(self, statistic: Statistic) -> Estimator:
        """Return the statistic as a function of a row of counts, or of a table of rows."""

        def estimate(data: ArrayLike) -> Floats:
            profiles = Profiles.of(checked_counts(data, self.symbols, self.samples))
            # No entropy lies outside these limits, so clipping can only lower the risk.
            return np.clip(statistic(profiles), 0, self.most_entropy).reshape(np.shape(data)[:-1])

        return estimate


def runs(rows: Ints) -> tuple[Ints, Ints]:
    """Return the value and length of each run of equal numbers in each row, padded with zeros."""
    begins = np.ones(rows.shape, bool)
    begins[:, 1:] = rows[:, 1:] != rows[:, :-1]
    starts, found = np.flatnonzero(begins), begins.sum(axis=1)
    filled = np.arange(found.max(initial=1)) < found[:, None]
    values, lengths = np.zeros((2, *filled.shape), np.intp)
    values[filled], lengths[filled] = rows.ravel()[starts], np.diff(starts, append=rows.size)
    return values, lengths


def checked_counts(data: ArrayLike, symbols: int, samples: int) -> Ints:
    """Return the data as (samples, symbols) counts. Symbols never seen may be left out."""
    try:
        counts = np.asarray(data, float)
    except (TypeError, ValueError):
        raise InputError("counts must be numbers, in rows of one length") from None
    if counts.ndim not in (1, 2):
        raise InputError(f"counts must be a row or a table of rows, not of shape {counts.shape}")
    rows = np.atleast_2d(counts)
    if rows.shape[1] > symbols:
        raise InputError(f"there are {rows.shape[1]:,} symbols, but symbols is {symbols:,}")
    faults = {
        "is not finite": ~np.isfinite(rows),
        "is negative": rows < 0,
        "is not a whole number": rows != np.floor(rows),
    }
    for fault, bad in faults.items():
        if bad.any():
            raise InputError(f"the count {rows[bad][0]:g} {fault}")
    if (wrong := rows.sum(axis=1) != samples).any():
        where = f" of row {wrong.argmax() + 1:,}" if len(rows) > 1 else ""
        raise InputError(
            f"the counts{where} sum to {rows[wrong.argmax()].sum():,.0f}, but this estimator is "
            f"for {samples:,} samples"
        )
    return rows.astype(np.intp)
