"""A user's function from parameters to distributions, and what calling it shows of its form."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.deadlines import check_time
from oracular.errors import InputError
from oracular.models.laws.adapters import Adapter, DataType
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.laws.scipy_laws import from_scipy
from oracular.models.laws.torch_laws import TorchLaw, is_torch
from oracular.models.statement.functions import UserFunction, check_width

_MOST_NUMBERS, _MOST_DRAWS = 1000, 100_000
_INWARDS = 1e-13  # of the way from the boundary to a point inside

Rounding: TypeAlias = Callable[[Floats], Floats]


class Family:
    """A user's function from parameters to one distribution, or to several independent ones.

    Args:
        function: The user's code.
        probes: Parameter values to learn its form from. The first must lie inside the set.
        corners: Parameter values on the boundary, where a law may be undefined.
        samples: An observation is this many independent draws, one after another in a row.

    Attributes:
        statistics: The independent pieces of one observation, in order.
        shapes: The shape of one draw from each distribution.
        width: How many numbers make one observation.
        roundings: By a parameter's index, how the function rounds it to a whole number.
        extremes_of: If the statistics are the smallest and the largest of some uniform draws, and
            so not independent after all, the number of those draws.
    """

    extremes_of = 0

    def __init__(
        self, function: UserFunction, probes: Floats, corners: Floats, samples: int = 1
    ) -> None:
        self.samples = 1  # until the form of one draw is known
        self.function, self.probes, self.corners = function, probes, corners
        self._inside: Floats | None = None  # set if the law is undefined on the set's boundary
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
            if part.kind.is_vector:
                self.statistics.append(Statistic(index, part.kind, False, width=math.prod(shape)))
            else:
                columns = range(shape[0]) if shape else [None]
                traits = {"has_quantiles": part.has_quantiles, "is_angle": part.is_angle}
                self.statistics += [
                    Statistic(index, part.kind, part.has_cdf, column, 1, **traits)
                    for column in columns
                ]
        self.width = sum(each.width for each in self.statistics)
        is_discrete = all(each.kind is DataType.DISCRETE for each in self.statistics)
        if is_discrete and self._undefined(np.concatenate([probes, corners])).any():
            self._inside = probes[0]
        self._choose_layout(probes)
        self._repeat(samples)
        self._limits = (np.zeros(0), np.zeros(0))
        self.roundings: dict[int, Rounding] = {}  # by parameter, where the law takes it as whole

    def _repeat(self, samples: int) -> None:
        check_width(samples * self.width, _MOST_NUMBERS if self.width > 1 else _MOST_DRAWS)
        self.statistics = [
            attrs.evolve(each, part=each.part + draw * len(self.shapes))
            for draw in range(samples)
            for each in self.statistics
        ]
        self.samples, self.shapes, self.width = samples, self.shapes * samples, self.width * samples
        self.likelihood_size = self.width  # entries of temporary arrays for one likelihood

    @property
    def batches(self) -> bool:
        """Whether one call of the function can give the laws of many parameter values."""
        return self._first is not None

    def find_roundings(self, probes: Floats, low: Floats, high: Floats) -> None:
        """Fill in `roundings`, by trying `probes` in the box from `low` to `high`."""

        def is_idle(rounding: Rounding, axis: int, points: Floats) -> bool:
            moved = points.copy()
            moved[:, axis] = rounding(points[:, axis])
            kept = (moved[:, axis] >= low[axis]) & (moved[:, axis] <= high[axis])
            if not (moved != points)[kept].any():
                return False
            before, after = (self.fingerprint(each[kept]) for each in (points, moved))
            return np.array_equal(before, after, equal_nan=True)

        def has_steps(axis: int, points: Floats) -> bool:
            """Where nothing is seen to change at all, that rounding is idle shows nothing."""
            lower, upper = points.copy(), points.copy()
            lower[:, axis] = np.minimum(points[:, axis], high[axis] - 1)
            upper[:, axis] = np.minimum(points[:, axis] + 1, high[axis])
            return bool((self.fingerprint(lower) != self.fingerprint(upper)).any(1).mean() > 0.25)

        # A function may treat the ends as cases of their own.
        steps = np.minimum(np.linspace(0.07, 1.93, 8)[:, None], high - low)
        probes = np.concatenate([probes, low + steps, high - steps]).clip(low, high)
        for axis in np.flatnonzero((high - low >= 1) & (high - low < 1e9)).tolist():
            for rounding in (np.round, np.floor, np.ceil, np.trunc):
                if all(
                    is_idle(rounding, axis, some) for some in (probes[:3], probes[3:12], probes)
                ) and has_steps(axis, probes[:24]):
                    self.roundings[axis] = rounding
                    self._limits = low, high
                    break

    def canonical(self, atoms: Floats) -> Floats:
        """Return atoms with the same laws, in which each rounded parameter is a whole number."""
        atoms = atoms.copy()
        for axis, rounding in self.roundings.items():
            whole, (low, high) = rounding(atoms[:, axis]), self._limits
            inside = (whole >= low[axis]) & (whole <= high[axis])
            atoms[inside, axis] = whole[inside]
        return atoms

    def fingerprint(self, atoms: Floats) -> Floats:
        """Return log densities at typical data: a row for each atom that changes with its law."""
        laws = self.at(atoms)
        if self._typical is None:
            return laws.of_draws(self.statistics_of(self._sample))
        return np.hstack(
            [
                laws.counts(each)[1] if each.kind is DataType.COUNTS else laws.log_density(each, at)
                for each, at in zip(self.statistics, self._typical, strict=False)
            ]
        )

    def at(self, atoms: Floats) -> Laws:
        """Return the laws at some (atoms, parameters)."""
        groups = self._groups(self._where_defined(atoms))
        return Laws(self, atoms, [group * self.samples for group in groups])

    def draws(self, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Return (count, width) independent observations at one parameter value."""
        parts = self._parts(self._where_defined(atom[None])[0])
        with self.blaming(atom[None]):
            columns = [
                p.draws(count * self.samples, rng).reshape(count * self.samples, -1) for p in parts
            ]
        return self.data_of(np.column_stack(columns)).reshape(count, -1)

    def draw_at_each(self, atoms: Floats, rng: np.random.Generator) -> Floats:
        """Return (atoms, width) data, with one independent draw for each row of `atoms`."""
        if self.batches and not any(each.kind.is_vector for each in self.statistics):
            first, *others = self._groups(self._where_defined(atoms))
            if not others:
                with self.blaming(atoms):
                    columns = [part.draws(1, rng).reshape(-1) for part in first * self.samples]
                # A distribution that no parameter changes gives one draw for all the atoms.
                if sum(map(len, columns)) == len(atoms) * self.width:
                    return self.data_of(np.hstack([x.reshape(len(atoms), -1) for x in columns]))
        distinct, index = np.unique(atoms, return_inverse=True, axis=0)
        data, index = np.empty((len(atoms), self.width)), index.ravel()
        drawn = [self.draws(*each, rng) for each in zip(distinct, np.bincount(index), strict=True)]
        data[np.argsort(index)] = np.concatenate(drawn)
        return data

    def statistics_of(self, data: Floats) -> Floats:
        """Return rows of `statistics` for rows of the user's data. A reduction may change them."""
        return data

    def data_of(self, statistics: Floats) -> Floats:
        """Return rows of the user's data that have these rows of `statistics`."""
        return statistics

    @contextlib.contextmanager
    def blaming(self, atoms: Floats) -> Iterator[None]:
        """Turn any exception into one that names the user's function and the first atom.

        A distribution may run the user's code, or check its arguments, only when it is used.
        """
        check_time()
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                yield
        except InputError:
            raise
        except Exception as error:
            what = f"gave a distribution that raised {type(error).__name__} ({error})"
            raise self.function.fault(atoms[0], what) from error

    def _where_defined(self, atoms: Floats) -> Floats:
        """Where SciPy leaves out an end, as p = 0 of `Binomial`, the law takes its limit."""
        if self._inside is None:
            return atoms
        return atoms + _INWARDS * self._undefined(atoms)[:, None] * (self._inside - atoms)

    def _undefined(self, atoms: Floats) -> Bools:
        laws = Laws(self, atoms, self._groups(atoms))
        one_draw = self.statistics[: len(self.statistics) // self.samples]
        return np.asarray(np.isnan([laws.support(each) for each in one_draw]).any((0, 2)))

    def _groups(self, atoms: Floats) -> list[list[Adapter]]:
        if self._first is not None and len(atoms) > 1:
            with contextlib.suppress(Exception):  # single calls will then name the point at fault
                result = self.function.across(atoms[:, None], None, self._first)
                return [self.adapted(result, atoms[0])]
        return [self._parts(atom) for atom in atoms]

    def _parts(self, atom: Floats) -> list[Adapter]:
        return self.adapted(self.function.at(atom), atom)

    def adapted(self, result: Any, atom: Floats) -> list[Adapter]:
        """Return an adapter for each distribution in what the function gave at `atom`."""
        distinct = {id(each): each for each in _listed(result)}
        adapters = {key: _adapter(each) for key, each in distinct.items()}
        parts = [part for each in _listed(result) if (part := adapters[id(each)])]
        if not parts or len(parts) < len(_listed(result)):
            what = f"gave a {type(result).__name__}, and no SciPy or torch distribution,"
            raise self.function.fault(atom, what)
        return parts

    def _choose_layout(self, probes: Floats) -> None:
        """Batch the calls only if that gives the densities that single calls give."""
        self._typical: list[Floats] | None = None
        is_joint = any(
            each.kind in (DataType.JOINT, DataType.OTHER_COUNTS) for each in self.statistics
        )
        if is_joint or len(self.statistics) > 8:
            rng = np.random.default_rng(0)
            self._sample = np.concatenate([self.draws(atom, 2, rng) for atom in probes])
        else:
            singly = self.at(probes)
            self._typical = [
                singly.landmarks(each).ravel() if each.kind is not DataType.COUNTS else probes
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


def _adapter(candidate: Any) -> Adapter | None:
    return TorchLaw(candidate) if is_torch(candidate) else from_scipy(candidate)


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]
