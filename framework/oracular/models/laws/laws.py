"""The law of the data at many parameter values at once."""

import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

import attrs
import numpy as np

from oracular.arrays import Floats, Ints
from oracular.models.laws.adapters import Adapter, DataType, same_value
from oracular.models.statement.functions import UserFunction
from oracular.numerics.blocks import in_blocks

_CENTRAL = (0.018, 0.242, 0.758, 0.982)  # 1.4 standard deviations apart, for a normal law
_STRIDE = 24
_NO_MASS = 1e-50


@attrs.frozen
class Statistic:
    """One independent piece of the data: a column of a distribution, or all of a joint one.

    Attributes:
        part: The index of its distribution, among those that the user's function returns.
        kind: What that distribution draws.
        column: Its column there, or None if the distribution is of one number or is joint.
        width: How many numbers it holds.
        has_cdf: As for `Adapter`, and so are `has_quantiles` and `is_angle`.
    """

    part: int
    kind: DataType
    has_cdf: bool
    column: int | None = None  # None if the distribution is of one number, or is joint
    width: int = 1
    has_quantiles: bool = False
    is_angle: bool = False  # then it lies from −π to π


class _Source(Protocol):
    """The members of `Family` that its laws use."""

    function: UserFunction
    samples: int
    shapes: list[tuple[int, ...]]
    statistics: list[Statistic]

    def statistics_of(self, data: Floats) -> Floats: ...

    def blaming(self, atoms: Floats) -> AbstractContextManager[None]: ...


@attrs.frozen(eq=False)
class Laws:
    """A `Family` at some (atoms, parameters). Every result has a row for each atom.

    Values `x` of a statistic are (points,), the same for all atoms, or (atoms, points).
    """

    family: _Source
    atoms: Floats
    groups: list[list[Adapter]]  # one for all the atoms, or one for each

    @property
    def batched(self) -> bool:
        """Whether one call of the user's function gave the laws of all the atoms."""
        return len(self.groups) < len(self.atoms)

    def listed_values(self, statistic: Statistic) -> Floats | None:
        """Return the sorted values of a discrete statistic that is not on a lattice, or None."""
        lists = [group[statistic.part].listed_values() for group in self.groups]
        if lists[0] is None:
            return None
        values = np.unique(np.concatenate([each for each in lists if each is not None]))
        return np.asarray(values[np.append(True, ~same_value(values[1:], values[:-1]))])

    def distinct(self, statistic: Statistic) -> tuple["Laws", Ints] | None:
        """Return one of each distinct law of a statistic, and which of those each atom has.

        Only that statistic may be asked of those laws. The result is None if it cannot be told
        from the arguments of the user's distribution which laws are the same.
        """
        parts = list(self.groups[0])
        shape = (len(self.atoms), 1, *self.family.shapes[statistic.part])
        found = self.batched and parts[statistic.part].distinct(shape, statistic.column or 0)
        if not found:
            return None
        parts[statistic.part], first, index = found
        return attrs.evolve(self, atoms=self.atoms[first], groups=[parts]), index

    def log_density(self, statistic: Statistic, x: Floats) -> Floats:
        """Return the (atoms, points) log densities or log probabilities of a scalar statistic."""
        return self._each(statistic, lambda part, at: part.log_density(at), x)

    def cell_masses(self, statistic: Statistic, edges: Floats) -> Floats:
        """Return the (atoms, edges − 1) probabilities, each from the nearer tail for accuracy."""

        def below(at: Floats) -> Floats:
            return self._each(statistic, lambda part, x: part.below(x), at)

        def above(at: Floats) -> Floats:
            return self._each(statistic, lambda part, x: part.above(x), at)

        if len(edges) < 16 * _STRIDE:
            lower = below(edges)
            tails = np.where(lower < 0.5, lower, -above(edges))
            return np.asarray(np.diff(tails) + np.diff(np.signbit(tails))).clip(0)
        # A sample of many edges shows where each law's middle is, and how far its tails reach.
        sample = np.append(edges[::_STRIDE], edges[-1])
        lower, upper = below(sample), above(sample)
        middle = abs(lower - upper).argmin(axis=1)[:, None]
        left = (middle - (lower < _NO_MASS).sum(axis=1, keepdims=True)).max() + 1
        right = (len(sample) - (upper < _NO_MASS).sum(axis=1, keepdims=True) - middle).max()
        left, right = (max(each, 1) * _STRIDE for each in (left, right))
        window = middle * _STRIDE + np.arange(-left, right + 1)
        at = edges[window.clip(0, len(edges) - 1)]
        inside = np.hstack([np.diff(below(at[:, : left + 1])), -np.diff(above(at[:, left:]))])
        masses = np.zeros((len(at), len(edges) + 1))  # what is beyond the edges goes to the margins
        np.put_along_axis(masses, window[:, 1:].clip(0, len(edges)), np.maximum(inside, 0), 1)
        return np.asarray(masses[:, 1:-1])

    def support(self, statistic: Statistic) -> Floats:
        """Return the lowest and highest value of a statistic, (atoms, 2)."""
        lowest = self._each(statistic, lambda part, _: part.support()[0])
        return np.hstack([lowest, self._each(statistic, lambda part, _: part.support()[1])])

    def moments(self, statistic: Statistic) -> tuple[Floats, Floats]:
        """Return the (atoms, 1) means and variances of a scalar statistic, or NaN if unknown."""
        once = functools.cache(lambda part: part.moments())
        means = self._each(statistic, lambda part, _: once(part)[0])
        return means, self._each(statistic, lambda part, _: once(part)[1])

    def quantiles(self, statistic: Statistic, levels: Floats) -> Floats:
        """Return the (atoms, levels) quantiles of a statistic that `has_quantiles`."""
        return self._each(statistic, lambda part, at: part.quantile(at), levels)

    def landmarks(self, statistic: Statistic) -> Floats:
        """Return four central quantiles of a statistic, (atoms, 4)."""
        if statistic.has_quantiles:
            marks = np.hstack([self._quantile(statistic, level) for level in _CENTRAL])
        else:
            marks = self._landmarks_by_density(statistic)
        if not (finite := np.isfinite(marks).all(axis=1)).all():
            raise self.family.function.fault(
                self.atoms[finite.argmin()], "gave a distribution of NaN"
            )
        return marks

    def counts(self, statistic: Statistic) -> tuple[Floats, Floats]:
        """Return a multinomial's numbers of trials, and its (atoms, cells) probabilities."""
        trials, chances = zip(
            *(group[statistic.part].counts() for group in self.groups), strict=True
        )
        shape = (len(self.atoms), statistic.width)
        return np.ravel(trials), np.broadcast_to(np.reshape(chances, (-1, shape[1])), shape)

    def total(self, statistic: Statistic) -> int:
        """Return the sum of a vector of counts, which no parameter may change."""
        if statistic.kind is DataType.COUNTS:
            return int(self.counts(statistic)[0][0])
        with self.family.blaming(self.atoms):
            return int(self.groups[0][statistic.part].draws(1, np.random.default_rng(0)).sum())

    def log_likelihood(self, data: Floats) -> Floats:
        """Return (atoms, observations) log-likelihoods of whole rows of data."""
        samples = self.family.samples

        def of_block(rows: Floats) -> Floats:
            draws = self.family.statistics_of(rows.reshape(-1, rows.shape[1] // samples))
            return np.asarray(
                self.of_draws(draws).reshape(len(self.atoms), -1, samples).sum(axis=2).T
            )

        return in_blocks(of_block, data, len(self.atoms) * data.shape[1]).T

    def of_draws(self, draws: Floats) -> Floats:
        """Return (atoms, draws) log densities of single draws, given as rows of statistics."""
        family, total, start = self.family, np.zeros((len(self.atoms), len(draws))), 0
        one_draw = family.statistics[: len(family.statistics) // family.samples]
        for index, shape in enumerate(family.shapes[: len(family.shapes) // family.samples]):
            block = draws[:, start : (start := start + math.prod(shape))].reshape(-1, *shape)
            logs = self.of_part(index, block)
            columns = sum(each.part == index for each in one_draw)
            total += logs.reshape(len(self.atoms), len(draws), columns).sum(axis=2)
        if (faulty := np.isnan(total).any(axis=1)).any():
            raise family.function.fault(self.atoms[faulty.argmax()], "gave a density of NaN")
        return total

    def relative_likelihood(self, data: Floats) -> Floats:
        """Return (atoms, observations) likelihoods, each as a share of its column's highest."""
        return relative(self.log_likelihood(data), axis=0)

    def of_part(self, part: int, rows: Floats) -> Floats:
        """Return the log densities of one of the user's distributions, at rows of its numbers."""
        with self.family.blaming(self.atoms):
            return np.array([group[part].log_density(rows) for group in self.groups])

    def of_part_paired(self, part: int, rows: Floats) -> Floats:
        """Return the (atoms,) log densities of one of the user's distributions, each at its row."""
        shaped = rows.reshape(len(rows), 1, *self.family.shapes[part])
        pairs = zip(self.groups, [shaped] if self.batched else shaped, strict=True)
        with self.family.blaming(self.atoms):
            logs = np.array([group[part].log_density(x) for group, x in pairs])
            return np.asarray(logs.reshape(len(rows), -1).sum(axis=1))

    def _quantile(self, statistic: Statistic, level: float) -> Floats:
        return self._each(statistic, lambda part, _: part.quantile(level))

    def _landmarks_by_density(self, statistic: Statistic) -> Floats:
        """Sums the density on ever wider steps from zero, the support's ends and the parameters."""
        centres = np.hstack([0 * self.atoms[:, :1], self.atoms, self.support(statistic)])
        steps = np.geomspace(1e-9, 1e9, 400)
        x = np.nan_to_num(centres, posinf=0, neginf=0)[:, :, None] + np.append(steps, -steps)
        x = np.sort(x.reshape(len(x), -1))
        density = np.exp(self.log_density(statistic, (x[:, 1:] + x[:, :-1]) / 2))
        below = np.cumsum(np.nan_to_num(density, posinf=0) * np.diff(x), axis=1)
        marks = [
            np.interp(np.multiply(_CENTRAL, c[-1]), c, at[1:])
            for c, at in zip(below, x, strict=True)
        ]
        return np.where(below[:, -1:] > 0, marks, np.nan)

    def _each(
        self,
        statistic: Statistic,
        get: Callable[[Adapter, Floats], Floats],
        x: Floats | None = None,
    ) -> Floats:
        x = np.zeros(1) if x is None else x
        rows = len(self.atoms) // len(self.groups)
        shape = (rows, x.shape[-1], *self.family.shapes[statistic.part])
        results = []
        for index, group in enumerate(self.groups):
            at = x if self.batched or x.ndim == 1 else x[index]
            with self.family.blaming(self.atoms[index:]):
                found = get(
                    group[statistic.part], at if statistic.column is None else at[..., None]
                )
                found = np.broadcast_to(found, shape)
            results.append(found if statistic.column is None else found[..., statistic.column])
        return np.concatenate(results)


def relative(logs: Floats, axis: int) -> Floats:
    """Return exp(`logs`) as shares of the largest along an axis, in the same array."""
    logs -= np.maximum(logs, -1e300, out=logs).max(axis=axis, keepdims=True)
    # Products of smaller numbers would be subnormal, which processors handle very slowly.
    return np.asarray(np.exp(np.maximum(logs, -300, out=logs), out=logs))
