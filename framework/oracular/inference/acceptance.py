"""The p-values of all outcomes at once, from which coverage, power and expected width follow."""

import math
from typing import Any

import numpy as np
import scipy.special

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.inference.exact_tests import NullSet
from oracular.inference.inversion import pvalue_of
from oracular.inference.lattices import allowed_points
from oracular.inference.likelihood import Likelihood
from oracular.inference.orderings import TIE
from oracular.inference.procedures import Analysis, Procedure
from oracular.inference.unconditional_tests import UnconditionalTail, UnconditionalTest
from oracular.numerics.blocks import blocks

_MOST_WORK_DRAWN = 3e7


def all_pvalues(
    test: UnconditionalTest, null_set: NullSet, tails: str, fall: float | None = None
) -> Floats:
    """Return the (size,) p-values of every outcome, maximised over the points of a null set only.

    With `fall`, an outcome's maximum is over the points where its log likelihood is within that
    much of its own greatest, as when each observation gets a `Region`.
    """
    outcomes = test.outcomes
    values = test.statistics(null_set, tails != "shortest").values
    if tails == "central":
        sides = [values, -values]
    else:
        sides = [{"greater": values, "less": -values, "shortest": abs(values)}[tails]]
    least = None if fall is None else outcomes.interpolate(test.at_knots.logs.clip(-700)) - fall
    found = np.zeros((len(sides), outcomes.size))
    for top, side in zip(found, sides, strict=True):
        order = np.argsort(-side)
        falling = side[order]
        last_tie = (
            np.searchsorted(-falling, TIE * np.maximum(abs(falling), 0.1) - falling, "right") - 1
        )
        places = np.unravel_index(order, outcomes.shape)
        for block in blocks(len(null_set.points), outcomes.size):
            masses = np.prod(
                [
                    each[block].take(at, axis=1)
                    for each, at in zip(null_set.masses, places, strict=True)
                ],
                axis=0,
            )
            chances = masses.cumsum(axis=1)
            if least is not None:
                chances = np.where(masses >= np.exp(least[order]), chances[:, last_tie], 0)
                top[order] = np.maximum(top[order], chances.max(axis=0))
            else:
                top[order] = np.maximum(top[order], chances.max(axis=0)[last_tie])
    return np.asarray(np.minimum(len(sides) * found.min(axis=0), 1))


def coverage(analysis: Analysis) -> tuple[Floats, Floats] | None:
    """Return values of the target, and the least chance over the nuisance that each is accepted.

    The values span the whole range if one test serves all data, and otherwise the likely ones.
    It is None for a Monte Carlo test, and where the sums would take too long.
    """
    test, procedure = analysis.test, analysis.procedure
    if not isinstance(test, UnconditionalTest) or test.outcomes.continuous:
        return None
    lattice, region = test.lattice, test.region
    work = test.outcomes.size * len(lattice.points) ** (1 - 1 / test.model.dim)
    if work > _MOST_WORK_DRAWN / 10:
        return None
    count = int(np.clip(_MOST_WORK_DRAWN / work / 2, 12, 200 if test.model.dim == 1 else 60))
    values = np.quantile(lattice.targets, np.sin(np.linspace(0.03, 1.54, count)) ** 2)
    if region is not None or np.isinf(lattice.limits).any():
        values = np.linspace(*analysis.likely_range(2), count)
    rows = []
    for null_set in filter(None, map(test.null_set, values)):
        fall = None if region is None or test.model.dim == 1 else analysis.top - region.least
        rejected = all_pvalues(test, null_set, procedure.tails, fall) <= procedure.size
        chances = test.outcomes.expect(null_set.masses, rejected.astype(float))
        if fall is not None:  # the grid of outcomes suits only the parameters near the fit
            logs = test.model.at(null_set.points).log_likelihood(analysis.observed)
            chances = chances[logs >= logs.max() - 1]
        rows.append([null_set.value, 1 - chances.max()])
    return (np.array(rows)[:, 0], np.array(rows)[:, 1]) if rows else None


def power(procedure: Procedure, null: float, against: Any) -> tuple[float, float]:
    """Return the chance of rejecting `null` at some parameters, and the depth of a saw tooth."""
    model, size = procedure.model, procedure.size
    values = model.checked(against, "against")
    test, fall = _test_near(procedure, values)
    low, high = test.lattice.limits
    if not low <= null <= high:
        raise InputError(f"null must be a value of the target, from {low:g} to {high:g}")
    null_set = test.null_set(float(np.clip(null, *test.lattice.reach)))
    if null_set is None:  # it is many standard errors from the alternative
        return 1.0, 0.0
    pvalues = all_pvalues(test, null_set, procedure.tails, fall)
    if fall is None and model.dim > 1:
        # Between the null set's points the p-value can be a little higher, as `infer` would find.
        statistics = test.statistics(null_set, procedure.tails != "shortest")
        for side in (statistics.values > 0, statistics.values <= 0):
            close = np.flatnonzero(side & (pvalues <= size) & (pvalues > 0.85 * size))
            for outcome in close[np.argsort(-pvalues[close])].tolist():
                tail = UnconditionalTail(test, null_set, statistics, outcome)
                pvalues[outcome] = pvalue_of(tail, procedure.tails)
                if pvalues[outcome] <= size:
                    break
    masses = [np.exp(each) for each in test.outcomes.log_masses(model.at_values(values[None]))]
    largest = math.prod(each.max() for each in masses)
    chance = test.outcomes.expect(masses, (pvalues <= size).astype(float))[0]
    return float(chance), float(largest * len(masses))


class Widest:
    """Finds the greatest expected width of a procedure's intervals, for one size after another.

    A model that is too large for one test of all its outcomes is judged at the parameter that was
    worst for the last smaller one.
    """

    def __init__(self) -> None:
        self._worst: Floats | None = None

    def __call__(self, procedure: Procedure) -> float:
        model = procedure.model
        if procedure.tails in ("less", "greater") or not model.is_compact:
            raise InputError("a goal for the width needs a two-sided interval, and finite bounds")
        if procedure.everywhere is not None:
            test, fall, points = procedure.everywhere, None, procedure.everywhere.lattice.points
        else:
            if self._worst is None:
                self._worst = _widest_plug_in(procedure)
            points = self._worst[None]
            test, fall = _test_near(procedure, model.parameters(points)[0])
        if np.isinf(test.lattice.limits).any():
            raise InputError("the target is unbounded, so the expected width can be infinite")
        masses = [np.exp(each) for each in test.outcomes.log_masses(model.at(points))]
        widths = test.outcomes.expect(masses, _widths(test, procedure, fall))
        self._worst = points[widths.argmax()]
        return float(widths.max())


def _widest_plug_in(procedure: Procedure) -> Floats:
    """The point, among a few, at which typical data give the widest interval."""
    model = procedure.model
    points = allowed_points(model, [np.array([0.3, np.pi / 4, np.pi / 2 - 0.3])] * model.dim)
    ends = [procedure.analyse(_typical(model, each)).ends for each in model.parameters(points)]
    return np.asarray(points[np.nan_to_num(np.diff(ends)).argmax()])


def _widths(test: UnconditionalTest, procedure: Procedure, fall: float | None) -> Floats:
    """The width of every outcome's interval, with its ends interpolated between null values."""
    lattice = test.lattice
    count = 4 * len(lattice.nodes[0]) if test.model.dim == 1 else sum(map(len, lattice.nodes)) // 2
    values = np.quantile(lattice.targets, np.sin(np.linspace(0, np.pi / 2, count)) ** 2)
    if test.model.dim == 1 or test.region is not None:
        values = np.quantile(lattice.targets, np.linspace(0, 1, count))
    low, high = np.full((2, test.outcomes.size), np.nan)
    before, previous = None, 0.0
    for null_set in filter(None, map(test.null_set, np.unique(values.clip(*lattice.inner_reach)))):
        pvalues = all_pvalues(test, null_set, procedure.tails, fall).clip(1e-30, 1)
        excess = scipy.special.ndtri(pvalues / 2) - scipy.special.ndtri(procedure.size / 2)
        crossing = np.full(len(excess), null_set.value)
        if before is not None:
            share = (before / np.where(before == excess, 1, before - excess)).clip(0, 1)
            crossing = previous + share * (null_set.value - previous)
            high = np.where(before > 0, crossing, high)
        low = np.where(np.isnan(low) & (excess > 0), crossing, low)
        high = np.where(excess > 0, null_set.value, high)
        before, previous = excess, null_set.value
    return np.asarray(np.nan_to_num(high - low))


def _typical(model: Likelihood, values: Floats) -> Floats:
    """An observation near the middle of the law at some (parameters,) values."""
    draws = model.family.draws(values, 256, np.random.default_rng(0))
    distances = ((draws - np.median(draws, axis=0)) / (draws.std(axis=0) + 1e-300)) ** 2
    return np.asarray(draws[distances.sum(axis=1).argmin()])


def _test_near(procedure: Procedure, values: Floats) -> tuple[UnconditionalTest, float | None]:
    """A test whose outcomes cover the data at some parameter values, and `all_pvalues`' `fall`."""
    if procedure.everywhere is not None:
        return procedure.everywhere, None
    analysis = procedure.analyse(_typical(procedure.model, values))
    test = analysis.test
    if not isinstance(test, UnconditionalTest) or test.region is None:
        raise InputError("this model has too many outcomes to sum its power or width over")
    return test, analysis.top - test.region.least if test.model.dim > 1 else None
