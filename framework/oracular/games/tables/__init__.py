"""Games on finitely many parameter values (atoms), with the data on finitely many nodes.

A `Table` holds the laws and the loss. A `FiniteProblem` solves a criterion on it. A game offers
its tables as a `Tabulation`, which is all that the `TableOracle` needs.
"""

from oracular.games.tables.action_table import ActionTable
from oracular.games.tables.convex_table import ConvexTable
from oracular.games.tables.finite import Equilibrium, FiniteProblem, Term
from oracular.games.tables.kinked_table import KinkedTable
from oracular.games.tables.mean_table import MeanTable
from oracular.games.tables.moments import MomentLimits
from oracular.games.tables.oracle import TableOracle, Tabulation
from oracular.games.tables.table import LEAST_WEIGHT, Actions, DenseTable, Table

__all__ = [
    "LEAST_WEIGHT",
    "ActionTable",
    "Actions",
    "ConvexTable",
    "DenseTable",
    "Equilibrium",
    "FiniteProblem",
    "KinkedTable",
    "MeanTable",
    "MomentLimits",
    "Table",
    "TableOracle",
    "Tabulation",
    "Term",
]
