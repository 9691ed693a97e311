"""The groups that a user could name: the rows with one value in a column, or past a threshold."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse

from oracular.arrays import Bools, Floats, Ints
from oracular.datasets import dates
from oracular.datasets.encoding import Source
from oracular.poisoning.auto.table import TrainingTable

FEWEST = 8  # rows
LARGEST = 0.35  # of the rows
_TAILS = np.array([0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3])


class Condition(NamedTuple):
    """A test of one column of a `TrainingTable`."""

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

    def __init__(self, table: TrainingTable, rows: Ints) -> None:
        is_flag = np.array([each.kind in ("category", "missing") for each in table.sources])
        self.conditions = [Condition(at, "=", 1.0) for at in np.flatnonzero(is_flag).tolist()]
        self._flags = (table.values[:, is_flag] == 1)[rows].astype(float)
        bins = np.empty((np.sum(~is_flag), len(rows)), np.int32)
        runs, first = [], 0
        for own_bins, column in zip(bins, np.flatnonzero(~is_flag).tolist(), strict=True):
            values = table.values[:, column][rows]
            ordered = np.sort(values)
            tests = _tests(ordered)
            marks = np.array(sorted({value for _, value in tests}))
            # A marked value has an odd bin to itself, and the values between have even ones.
            edges = np.array([marks, np.nextafter(marks, np.inf)]).T.ravel()
            own_bins[:] = first + np.searchsorted(edges, values, "right")
            end, place = (
                first + len(edges) + 1,
                dict(zip(marks.tolist(), itertools.count(first + 1, 2))),
            )
            for relation, value in tests:
                self.conditions.append(Condition(column, relation, value))
                at = place[value]
                runs.append(
                    (first if relation == "<=" else at, end if relation == ">=" else at + 1)
                )
            first = end
        self._bins, self._count = np.ascontiguousarray(bins.T), first
        self._runs = np.array(runs, np.intp).reshape(-1, 2).T

    def sums(self, terms: Floats, within: Ints | slice) -> Floats:
        """Return the (kinds, conditions) sums of (rows, kinds) terms, over the rows `within`."""
        bins, terms = self._bins[within], terms[within]
        starts = bins.shape[1] * np.arange(len(bins) + 1, dtype=np.int32)
        members = scipy.sparse.csc_array(
            (np.ones(bins.size), bins.ravel(), starts), (self._count, len(bins))
        )
        totals = np.cumsum(
            np.vstack([np.zeros(terms.shape[1]), np.asarray(members @ terms)]), axis=0
        )
        of_runs = totals[self._runs[1]] - totals[self._runs[0]]
        return np.hstack([terms.T @ self._flags[within], of_runs.T])


def _tests(ordered: Floats) -> list[tuple[str, float]]:
    """The common values and the tails of a column of numbers in rising order."""
    least = max(FEWEST, len(ordered) // 1000)
    common = ordered[least - 1 :][
        ordered[least - 1 :] == ordered[: max(len(ordered) - least + 1, 0)]
    ]
    tests = [("=", value) for value in np.unique(common).tolist()]
    places = (_TAILS * len(ordered)).astype(int)
    low, high = ordered[[0, -1]].tolist()
    for relation, ends in ("<=", ordered[places]), (">=", ordered[-1 - places]):
        tests += [(relation, v) for v in sorted(set(ends.tolist())) if low < v < high]
    return tests
