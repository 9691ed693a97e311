"""A model's parameter set."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.domains import Box, Domain, Simplex
from oracular.games.grid_search import mesh
from oracular.models.statement.constraints import ConstrainedSet
from oracular.models.statement.functions import NumericFunction
from oracular.models.statement.lattice import MixedBox
from oracular.models.statement.model import Model

MOST_PARAMETERS = 64
_LARGEST_WHOLE = 10**12


def domain_of(model: Model) -> Domain:
    """Return the set that the model's bounds and constraints state."""
    bounds = model.bounds
    domain = bounds if isinstance(bounds, Domain) else _box(bounds, model.whole_parameters)
    if domain.dim > MOST_PARAMETERS:
        raise InputError(f"a model may have {MOST_PARAMETERS} parameters, not {domain.dim}")
    constraints = [model.constraints] if callable(model.constraints) else model.constraints
    if not constraints:
        return domain
    margins = [
        NumericFunction("constraint", each, domain.dim, model.whole_parameters)
        for each in constraints
    ]
    for each in margins:
        each.convert = as_margin
    return ConstrainedSet(domain, margins)


def lattice_of(domain: Domain) -> MixedBox | None:
    """Return the set before its constraints, if some of its parameters are whole numbers."""
    whole = domain.whole if isinstance(domain, ConstrainedSet) else domain
    return whole if isinstance(whole, MixedBox) and whole.strides.any() else None


def is_small_simplex(domain: Domain) -> bool:
    """Return whether the set is a segment or a triangle, which a grid can cover."""
    return isinstance(domain, Simplex) and domain.dim <= 3


def compositions(total: int, cells: int) -> Floats:
    """Return every row of `cells` whole numbers with that sum, in sorted order."""
    bars = np.array(list(itertools.combinations(range(total + cells - 1), cells - 1)), float)
    return np.asarray(np.diff(bars, prepend=-1, append=total + cells - 1) - 1)


def simplex_lattice(cells: int, steps: float, most: int) -> Floats:
    """Return at most `most` points of a simplex, `steps` along an edge, about even in √p."""
    total = round(steps)
    while math.comb(total + cells - 1, cells - 1) > most and total > 1:
        total -= 1
    roots = np.sin(np.pi / 2 * compositions(total, cells) / total)
    return np.asarray(roots**2 / (roots**2).sum(axis=1, keepdims=True))


def as_margin(result: Any) -> Any:
    """Turn false into −1, since as the number 0 it would count as a constraint that is met."""
    if isinstance(result, list | tuple):
        return [as_margin(each) for each in result]
    return np.where(result, 1.0, -1.0) if np.asarray(result).dtype == bool else result


def _box(bounds: Any, whole: list[int]) -> Box:
    pairs = bounds
    if whole:
        pairs = [bounds] if isinstance(bounds, range) else list(bounds)
        strides = [abs(each.step) if isinstance(each, range) else 0 for each in pairs]
        for index in whole:
            values = pairs[index]
            if not values[1:] or max(abs(values[0]), abs(values[-1])) > _LARGEST_WHOLE:
                raise InputError(
                    f"a range in bounds needs two or more values within ±{_LARGEST_WHOLE:.0e}, "
                    f"not {values!r}"
                )
            pairs[index] = sorted([values[0], values[-1]])
    try:
        low, high = np.array(pairs, float, ndmin=2).T
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be a (low, high) pair or a range for each parameter, not {bounds!r}"
        ) from None
    return MixedBox(low, high, strides) if whole else Box(low, high)


class WarpedBox(MixedBox):
    """A box whose unit coordinates grow in step with how well the data tell parameters apart.

    Along each axis, `places` are values of the parameter and `shares` their unit coordinates.
    """

    def __init__(self, places: Sequence[Floats], shares: Sequence[Floats], strides: Floats) -> None:
        super().__init__([each[0] for each in places], [each[-1] for each in places], strides)
        self._places, self._shares = places, shares

    def to_unit(self, points: Floats) -> Floats:
        return np.column_stack(list(map(np.interp, points.T, self._places, self._shares)))

    def from_unit(self, unit: Floats) -> Floats:
        return self.project(
            np.column_stack(list(map(np.interp, unit.T, self._shares, self._places)))
        )

    def parted(self, axis: int, jumps: Floats, gap: float) -> "WarpedBox":
        """Return the box with the two sides of each of (jumps, 2) set `gap` further apart."""
        places, shares = list(self._places), list(self._shares)
        places[axis] = np.union1d(places[axis], jumps)
        wider = np.interp(places[axis], self._places[axis], shares[axis])
        wider += gap * np.searchsorted(np.sort(jumps[:, 1]), places[axis], side="right")
        shares[axis] = wider / wider[-1]
        return WarpedBox(places, shares, self.strides)


def spread_over(domain: Domain, count: int) -> Floats:
    """Return about `count` points: a grid for one or two parameters, and otherwise a sample."""
    if domain.dim > 2:
        return domain.sample(count, np.random.default_rng(0))
    return np.unique(domain.from_unit(mesh(round(count ** (1 / domain.dim)), domain.dim)), axis=0)
