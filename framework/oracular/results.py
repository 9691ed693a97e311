"""Results of every kind, and their files."""

import os
import pkgutil
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

from oracular import checkpoints, records
from oracular.errors import ResultFileError

if TYPE_CHECKING:
    from oracular.pages.report import Report

_CLASSES = {
    "game": "oracular.games.solution:Solution",
    "interval": "oracular.inference.intervals:Interval",
    "fit": "oracular.poisoning.fit:Fit",
    "audit": "oracular.poisoning.audit:Audit",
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

    @classmethod
    @abstractmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_record`."""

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
    """Opens a saved result of any kind."""
    kind, record = records.read(path)
    if kind == checkpoints.KIND:
        raise ResultFileError(f"{path} is a checkpoint: finish its run with --resume and --out")
    try:
        return pkgutil.resolve_name(_CLASSES[kind]).from_record(record)
    except records.MALFORMED as error:
        raise ResultFileError(f"{path} holds no usable result: {error}") from error
