"""The groups that a user could name: the rows with one value in a column, or past a threshold."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets import dates
from oracular.datasets.encoding import Source
from oracular.poisoning.auto.table import Table

FEWEST = 8  # rows
LARGEST = 0.35  # of the rows
_TAILS = np.array([0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3])


class Condition(NamedTuple):
    """A test of one column of a `Table`."""

    column: int
    relation: str  # "=", "<=" or ">="
    value: float

    def holds(self, values: Floats) -> Bools:
        """Return the rows of a (rows, columns) array that pass."""
        compare = {"=": np.equal, "<=": np.less_equal, ">=": np.greater_equal}[self.relation]
        return np.asarray(compare(values[:, self.column], self.value))

    def words(self, source: Source) -> str:
        """Return the test in the user's terms, such as "Home = rent" or "age >= 60"."""
        if self.relation == "=":
            return source.describe(self.value)
        value = dates.as_text(self.value) if source.kind == "date" else f"{self.value:.10g}"
        return f"{source.column} {self.relation} {value}"


class Groups:
    """Every condition on a table's columns, and a fast way to sum over the rows that pass each.

    Each column is cut into bins at its marked values, so that a condition is a run of bins.
    """

    def __init__(self, table: Table, rows: Ints) -> None:
        self.conditions: list[Condition] = []
        self._bins = np.empty((len(rows), len(table.sources)), np.int32)
        runs, first = [], 0
        for column, source in enumerate(table.sources):
            values = table.values[:, column][rows]
            if source.kind in ("category", "missing"):
                tests = [("=", 1.0)]
                self._bins[:, column], marks = first + (values == 1), [1.0]
            else:
                tests = _tests(np.sort(values))
                marks = sorted({value for _, value in tests})
                # A marked value has an odd bin to itself, and the values between have even ones.
                at = np.searchsorted(marks, values)
                self._bins[:, column] = first + 2 * at + (np.array([*marks, np.nan])[at] == values)
            end, place = first + 2 * len(marks) + 1, dict(zip(marks, itertools.count(first + 1, 2)))
            for relation, value in tests:
                self.conditions.append(Condition(column, relation, value))
                own = place[value]
                runs.append(
                    (first if relation == "<=" else own, end if relation == ">=" else own + 1)
                )
            first = end
        self._runs, self._count = np.array(runs, np.intp).reshape(-1, 2).T, first

    def sums(self, terms: Floats, within: Ints | slice) -> Floats:
        """Return the (kinds, conditions) sums of (rows, kinds) terms, over the rows `within`."""
        bins = self._bins[within]
        starts = np.arange(0, bins.size + 1, bins.shape[1], dtype=np.int32)
        members = scipy.sparse.csc_array(
            (np.ones(bins.size), bins.ravel(), starts), (self._count, len(bins))
        )
        totals = np.cumsum(np.r_[0 * terms[:1], members @ terms[within]], axis=0)
        return np.asarray((totals[self._runs[1]] - totals[self._runs[0]]).T)


def _tests(ordered: Floats) -> list[tuple[str, float]]:
    """The common values and the tails of a column of numbers in rising order."""
    starts = np.flatnonzero(np.r_[True, ordered[1:] > ordered[:-1]])
    common = ordered[
        starts[np.diff(starts, append=len(ordered)) >= max(FEWEST, len(ordered) / 1000)]
    ]
    tests = [("=", value) for value in common.tolist()]
    places = (_TAILS * len(ordered)).astype(int)
    for relation, ends in ("<=", ordered[places]), (">=", ordered[-1 - places]):
        tests += [(relation, v) for v in sorted(set(ends.tolist())) if ordered[0] < v < ordered[-1]]
    return tests
