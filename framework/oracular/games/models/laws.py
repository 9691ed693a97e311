"""The law of the data at many parameter values at once."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.models.adapters import Adapter, Kind, adapted, is_torch
from oracular.games.models.functions import UserFunction, check_width

_CENTRAL = (0.018, 0.242, 0.758, 0.982)  # 1.4 standard deviations apart, for a normal law
_MOST_NUMBERS = 1000
_STRIDE = 24
_NO_MASS = 1e-50

Rounding: TypeAlias = Callable[[Floats], Floats]


@attrs.frozen
class Statistic:
    """One independent piece of the data: a column of a distribution, or all of a joint one."""

    part: int
    kind: Kind
    has_cdf: bool
    column: int | None = None  # None if the distribution is of one number, or is joint
    width: int = 1


class Family:
    """A user's function from parameters to one distribution, or to several independent ones."""

    def __init__(self, function: UserFunction, probes: Floats) -> None:
        self.function = function
        if any(map(is_torch, _listed(function.at(probes[0])))):
            function.uses_torch = True  # or it would work in single precision
        self._first: bool | None = None
        parts = self._parts(probes[0])
        self.statistics: list[Statistic] = []
        with self.blaming(probes[:1]):
            self.shapes = [part.shape() for part in parts]
        check_width(sum(map(math.prod, self.shapes)), _MOST_NUMBERS)
        for index, (part, shape) in enumerate(zip(parts, self.shapes, strict=True)):
            if len(shape) > 1:
                raise function.fault(probes[0], f"gave draws of shape {shape}, which is no vector,")
            if part.kind in (Kind.COUNTS, Kind.JOINT):
                self.statistics.append(Statistic(index, part.kind, False, width=math.prod(shape)))
            else:
                columns = range(shape[0]) if shape else [None]
                self.statistics += [
                    Statistic(index, part.kind, part.has_cdf, column) for column in columns
                ]
        self.width = sum(each.width for each in self.statistics)
        self._choose_layout(probes)
        self.roundings: dict[int, Rounding] = {}  # by parameter, where the law takes it as whole

    @property
    def batches(self) -> bool:
        return self._first is not None

    def find_roundings(self, probes: Floats, low: Floats, high: Floats) -> None:
        """Notes the parameters that the function rounds, as seen at every one of the probes."""

        def is_idle(rounding: Rounding, axis: int, points: Floats) -> bool:
            moved = points.copy()
            moved[:, axis] = rounding(points[:, axis])
            kept = (moved[:, axis] >= low[axis]) & (moved[:, axis] <= high[axis])
            if not (moved != points)[kept].any():
                return False
            before, after = (self.fingerprint(each[kept]) for each in (points, moved))
            return np.array_equal(before, after, equal_nan=True)

        for axis in np.flatnonzero((high - low >= 1) & (high - low < 1e9)).tolist():
            for rounding in (np.round, np.floor, np.ceil, np.trunc):
                if all(
                    is_idle(rounding, axis, some) for some in (probes[:3], probes[3:12], probes)
                ):
                    self.roundings[axis] = rounding
                    self._limits = low, high
                    break

    def canonical(self, atoms: Floats) -> Floats:
        """Atoms with the same laws, and fewer different values."""
        atoms = atoms.copy()
        for axis, rounding in self.roundings.items():
            whole, (low, high) = rounding(atoms[:, axis]), self._limits
            inside = (whole >= low[axis]) & (whole <= high[axis])
            atoms[inside, axis] = whole[inside]
        return atoms

    def fingerprint(self, atoms: Floats) -> Floats:
        """A row for each atom that changes if its law does: log densities at some typical data."""
        laws = self.at(atoms)
        if self._typical is None:
            return laws.log_likelihood(self._sample)
        return np.hstack(
            [
                laws.counts(each)[1] if each.kind is Kind.COUNTS else laws.log_density(each, at)
                for each, at in zip(self.statistics, self._typical, strict=True)
            ]
        )

    def at(self, atoms: Floats) -> "Laws":
        if self._first is not None and len(atoms) > 1:
            with contextlib.suppress(Exception):  # single calls will then name the point at fault
                return Laws(
                    self,
                    atoms,
                    [
                        self._adapted(
                            self.function.across(atoms[:, None], None, self._first), atoms[0]
                        )
                    ],
                )
        return Laws(self, atoms, [self._parts(atom) for atom in atoms])

    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        """A row of data for each draw."""
        with self.blaming(atom[None]):
            return np.column_stack(
                [p.draws(count, rng).reshape(count, -1) for p in self._parts(atom)]
            )

    @contextlib.contextmanager
    def blaming(self, atoms: Floats) -> Iterator[None]:
        """A distribution may run the user's code, or check its arguments, only when used."""
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                yield
        except InputError:
            raise
        except Exception as error:
            what = f"gave a distribution that raised {type(error).__name__} ({error})"
            raise self.function.fault(atoms[0], what) from error

    def _parts(self, atom: Floats) -> list[Adapter]:
        return self._adapted(self.function.at(atom), atom)

    def _adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        parts = [part for each in _listed(result) if (part := adapted(each))]
        if not parts or len(parts) < len(_listed(result)):
            what = f"gave a {type(result).__name__}, and no SciPy or torch distribution,"
            raise self.function.fault(atom, what)
        return parts

    def _choose_layout(self, probes: Floats) -> None:
        """Calls are batched only if that gives the densities that single calls give."""
        self._typical: list[Floats] | None = None
        is_joint = any(each.kind is Kind.JOINT for each in self.statistics)
        if is_joint or len(self.statistics) > 8:
            rng = np.random.default_rng(0)
            self._sample = np.concatenate([self.draws(atom, 2, rng) for atom in probes])
        else:
            singly = self.at(probes)
            self._typical = [
                singly.landmarks(each).ravel() if each.kind is not Kind.COUNTS else probes
                for each in self.statistics
            ]
        if is_joint:
            return
        expected = self.fingerprint(probes)
        for self._first in (True, False):
            with contextlib.suppress(Exception):
                if self.at(probes).batched and np.allclose(
                    self.fingerprint(probes), expected, 1e-9, 1e-9
                ):
                    return
        self._first = None


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


@attrs.frozen(eq=False)
class Laws:
    """Every result has a row for each atom. Places `x` are the same for all, or a row for each."""

    family: Family
    atoms: Floats
    _groups: list[list[Adapter]]  # one for all the atoms, or one for each

    @property
    def batched(self) -> bool:
        return len(self._groups) < len(self.atoms)

    def listed_values(self, statistic: Statistic) -> Floats | None:
        lists = [group[statistic.part].listed_values() for group in self._groups]
        return None if lists[0] is None else np.unique(np.concatenate(lists))  # type: ignore[arg-type]

    def log_density(self, statistic: Statistic, x: Floats) -> Floats:
        return self._each(statistic, lambda part, at: part.log_density(at), x)

    def cell_masses(self, statistic: Statistic, edges: Floats) -> Floats:
        """The chance of each stretch between edges, from the nearer tail so that none is lost."""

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
        """Each atom's lowest and highest value."""
        lowest = self._each(statistic, lambda part, _: part.support()[0])
        return np.hstack([lowest, self._each(statistic, lambda part, _: part.support()[1])])

    def landmarks(self, statistic: Statistic) -> Floats:
        """Four central quantiles for each atom."""
        if statistic.has_cdf or self.family.function.uses_torch:
            marks = np.hstack([self._quantile(statistic, level) for level in _CENTRAL])
        else:
            marks = self._landmarks_by_density(statistic)
        if not (finite := np.isfinite(marks).all(axis=1)).all():
            raise self.family.function.fault(
                self.atoms[finite.argmin()], "gave a distribution of NaN"
            )
        return marks

    def counts(self, statistic: Statistic) -> tuple[Floats, Floats]:
        """A multinomial's trials and probabilities."""
        trials, chances = zip(
            *(group[statistic.part].counts() for group in self._groups), strict=True
        )
        shape = (len(self.atoms), statistic.width)
        return np.ravel(trials), np.broadcast_to(np.reshape(chances, (-1, shape[1])), shape)

    def log_likelihood(self, data: Floats) -> Floats:
        """Of whole rows of data."""
        total, start = np.zeros((len(self.atoms), len(data))), 0
        for index, shape in enumerate(self.family.shapes):
            block = data[:, start : (start := start + math.prod(shape))].reshape(-1, *shape)
            with self.family.blaming(self.atoms):
                logs = np.array([group[index].log_density(block) for group in self._groups])
            columns = sum(each.part == index for each in self.family.statistics)
            total += logs.reshape(-1, len(data), columns).sum(axis=2)
        if (faulty := np.isnan(total).any(axis=1)).any():
            raise self.family.function.fault(self.atoms[faulty.argmax()], "gave a density of NaN")
        return total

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
        rows = len(self.atoms) // len(self._groups)
        shape = (rows, x.shape[-1], *self.family.shapes[statistic.part])
        results = []
        for index, group in enumerate(self._groups):
            at = x if self.batched or x.ndim == 1 else x[index]
            with self.family.blaming(self.atoms[index:]):
                found = get(
                    group[statistic.part], at if statistic.column is None else at[..., None]
                )
                found = np.broadcast_to(found, shape)
            results.append(found if statistic.column is None else found[..., statistic.column])
        return np.concatenate(results)
