"""Upgrades a model's rules from result formats 1 and 2. What it reads there must never change."""

import numpy as np

from oracular.games.neural.networks import NetworkRule
from oracular.games.strategies import ArrayRule, Rule
from oracular.models.compile.networks import ModelNetwork
from oracular.models.grids.axes import CellGrid, GaussGrid, Grid, ValueGrid
from oracular.models.grids.posterior import PosteriorRule
from oracular.models.grids.table_rule import DataRange, TableRule
from oracular.models.reductions.decorrelation import DecorrelatedRule


def migrated(rule: Rule, headings: tuple[str, ...]) -> Rule:
    """Return the typed rule with the same estimates. Those formats kept `headings` beside it."""
    if isinstance(rule, NetworkRule):
        return ModelNetwork(rule, headings)
    if not isinstance(rule, ArrayRule):
        return rule
    shared, members = rule.shared, rule.members
    if rule.family == "bayes":
        atoms, multipliers = shared["atoms"], shared.get("multipliers")
        return PosteriorRule(atoms, members["weights"], multipliers, randomised=rule.randomised)
    axes: list[Grid] = []
    while (points := shared.get(f"points {len(axes)}")) is not None:
        # The order of a panel's polynomial comes first: 1 for cells, and 0 for a list of values.
        (order,), bulk = np.split(shared[f"axis {len(axes)}"], [1])
        plain = CellGrid if order else ValueGrid
        axes.append(GaussGrid(points, bulk, int(order)) if order > 1 else plain(points, bulk))
    grids = tuple(axes)
    table = TableRule(grids, members["values"], shared["multipliers"], headings, DataRange(grids))
    return DecorrelatedRule(table, float(shared["slope"][0])) if "slope" in shared else table
