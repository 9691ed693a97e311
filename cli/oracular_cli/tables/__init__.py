"""The one table reader and writer that all commands use."""

from oracular_cli.tables.reading import read_sheet
from oracular_cli.tables.writing import write_table

__all__ = ["read_sheet", "write_table"]
