"""Results of every kind, and their files."""

import os
import pkgutil
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from oracular import checkpoints, records
from oracular.errors import ResultFileError

if TYPE_CHECKING:
    from oracular.pages.report import Report

# Each takes what `to_record` gave, in this format or an earlier one, and returns the result.
_READERS = {
    "game": "oracular.saved_solutions:solution_from",
    "interval": "oracular.inference.inferring:interval_from",
    "test": "oracular.inference.best_tests:BestTest.from_record",
    "size": "oracular.inference.sample_sizes:SampleSize.from_record",
    "fit": "oracular.poisoning.fit:Fit.from_record",
    "audit": "oracular.poisoning.audit:Audit.from_record",
}


class Result(ABC):
    """What solving a problem gives."""

    kind: ClassVar[str]

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The findings as plain JSON values."""

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """Everything needed to rebuild this result, as JSON values and numeric arrays."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the result for `oracular.load`."""
        records.write(path, self.kind, self.to_record())

    def report(self) -> "Report":
        """The result in words, tables and pictures, to save as a page or a figure."""
        found: Report = pkgutil.resolve_name(f"oracular.reports.{self.kind}s:report")(self)
        return found

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def load(path: str | os.PathLike[str]) -> Any:
    """Open a result that `save` or `--out` wrote, in this release or any earlier one.

    Args:
        path: The result's JSON file. Opening it runs no code from it.

    Returns:
        A `Solution`, an `Interval`, a `Fit` or an `Audit`, whichever was saved.

    Raises:
        ResultFileError: If the file is unreadable, damaged, or from a newer release.

    Example:
        >>> import oracular
        >>> oracular.solve(oracular.problem("binomial", trials=16)).save("rule.json")
        >>> oracular.load("rule.json").estimator([0, 16]).round(2).tolist()
        [0.1, 0.9]
    """
    kind, record = records.read(path)
    if kind == checkpoints.KIND:
        raise ResultFileError(f"{path} is a checkpoint: finish its run with --resume and --out")
    try:
        return pkgutil.resolve_name(_READERS[kind])(record)
    except records.MALFORMED as error:
        raise ResultFileError(f"{path} holds no usable result: {error}") from error
