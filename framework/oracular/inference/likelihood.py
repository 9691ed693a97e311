"""A `Model` as inference sees it: a likelihood and a scalar target, on coordinates without edges.

Each parameter is a function of an angle from 0 to π/2, such as low + (high − low) sin²(angle). That
function is even about both ends, so a maximum on the boundary becomes a smooth one, which Newton's
method finds, and an infinite bound lies at a finite angle. Points are rows of angles.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from oracular.arrays import Bools, Floats, finite_numbers
from oracular.errors import InputError
from oracular.games.domains import Ball, Domain, Simplex
from oracular.models.laws.adapters import DataType
from oracular.models.laws.family import Family
from oracular.models.laws.laws import Laws, Statistic
from oracular.models.statement.functions import ExtendedFunction, UserFunction
from oracular.models.statement.model import Model
from oracular.models.statement.parameter_sets import as_margin

RIGHT_ANGLE = np.pi / 2
_MOST_PARAMETERS, _MOST_CENTRES = 6, 8
_REACH = 36.0  # an infinite bound stands for about exp(36), or 4e15


class Likelihood:
    """The law of the data, the target and the constraints of a model, at (points, `dim`) angles.

    Attributes:
        dim: The number of angles. A simplex has one fewer than it has cells.
        width: How many numbers make one observation.
        names: The names of the parameters.
        is_compact: Whether every bound is finite.
    """

    def __init__(self, model: Model) -> None:
        if model.distribution is None:
            raise InputError("inference needs a likelihood: give the model a distribution")
        self._is_simplex = isinstance(model.bounds, Simplex)
        self._low, self._high, self._whole = _bounds_of(model.bounds)
        count = len(self._low)
        self.dim = count - self._is_simplex
        if self.dim > _MOST_PARAMETERS:
            raise InputError(f"inference allows {_MOST_PARAMETERS} parameters, not {self.dim}")
        self._open = np.flatnonzero(np.isinf(self._high - self._low))
        self.is_compact = not len(self._open)
        self._from = np.where(np.isinf(self._low), 0, self._low)
        self._span = np.where(np.isinf(self._high - self._low), 0, self._high - self._low)
        # Parameters stay just inside their bounds, where logarithms and ratios are finite.
        ends = np.nan_to_num([self._low, self._high], posinf=1e300, neginf=-1e300)
        gaps = np.maximum(4e-16 * abs(ends), 1e-18 * np.where(self._span > 0, self._span, 1))
        self._inside = ends + gaps * [[1], [-1]]

        scattered = self._scattered(16, 0)
        constraints: list[Any] = (
            [model.constraints] if callable(model.constraints) else [*model.constraints]
        )
        if isinstance(ball := model.bounds, Ball):
            constraints.append(
                lambda *x: ball.radius - np.linalg.norm(np.transpose(x) - ball.center, axis=-1).T
            )
        self._constraints = [self.function("constraint", each, scattered) for each in constraints]
        probes = scattered[:4]
        if self._constraints:
            many = self._scattered(20_000, 1)
            self._some_inside = many[self.allows(many)][:256]
            if not len(probes := self._some_inside[:16]):
                raise InputError("the constraints leave no room: each must be ≥ 0 somewhere")
            scattered, probes = probes, probes[:4]
            self.centre = scattered[self.margin(scattered).argmax()]
        function = UserFunction("distribution", model.distribution, count)
        values = self._rounded(self.parameters(probes[:3]))
        self.family = Family(function, values, values[:0], model.samples or 1)
        self.width, self.statistics = self.family.width, self.family.statistics
        self.names = function.names or tuple(f"parameter {each + 1}" for each in range(count))
        self._stated_target, self._probes = model.target, scattered

    @property
    def is_constrained(self) -> bool:
        """Whether the parameters have constraints besides their bounds."""
        return bool(self._constraints)

    @functools.cached_property
    def centres(self) -> Floats:
        """`centre`, and a point deep inside each part of the set that is cut off from it."""
        found, left = [self.centre], self._some_inside
        shares = np.linspace(0, 1, 33)[1:-1, None, None]
        while len(found) < _MOST_CENTRES:
            ways = (left + shares * (found[-1] - left)).reshape(-1, self.dim)
            if not len(left := left[~self.allows(ways).reshape(len(shares), -1).all(axis=0)]):
                break
            found.append(left[self.margin(left).argmax()])
        return np.array(found)

    @property
    def is_discrete(self) -> bool:
        """Whether every statistic is discrete, so that a tail's probability is a sum."""
        return all(
            each.kind not in (DataType.CONTINUOUS, DataType.JOINT) for each in self.statistics
        )

    def parameters(self, angles: Floats, on_bounds: bool = False) -> Floats:
        """Return the (points, parameters) values. Only with `on_bounds` can they touch a bound."""
        shares = np.sin(angles) ** 2
        if on_bounds:
            shares = np.where(shares < 1e-12, 0, np.where(shares > 1 - 1e-12, 1, shares))
        if self._is_simplex:
            rest = np.cumprod(np.column_stack([np.ones(len(shares)), 1 - shares]), axis=1)
            shares = rest * np.column_stack([shares, np.ones(len(shares))])
        values = self._from + self._span * shares
        for axis in self._open:
            low, high, share = self._low[axis], self._high[axis], shares[:, axis]
            if np.isfinite(low):
                values[:, axis] = low + np.sinh(_REACH / 2 * np.sqrt(share)) ** 2
            elif np.isfinite(high):
                values[:, axis] = high - np.sinh(_REACH / 2 * np.sqrt(1 - share)) ** 2
            else:
                values[:, axis] = np.sinh(-_REACH * np.cos(2 * angles[:, axis]))
        if on_bounds:
            return np.where(shares == 0, self._low, np.where(shares == 1, self._high, values))
        return np.asarray(np.minimum(np.maximum(values, self._inside[0]), self._inside[1]))

    def angles(self, values: Floats) -> Floats:
        """Return the (points, dim) angles of parameter values, if the bounds are finite."""
        shares = (values - self._from) / self._span
        if self._is_simplex:
            shares = (shares / np.cumsum(shares[:, ::-1], axis=1)[:, ::-1].clip(1e-300))[:, :-1]
        return np.asarray(np.arcsin(np.sqrt(shares.clip(0, 1))))

    def checked(self, given: Any, name: str) -> Floats:
        """Return a user's (parameters,) values, or raise an error if they are out of bounds."""
        values = finite_numbers(given).ravel()
        if len(values) != len(self._low) or ((values < self._low) | (values > self._high)).any():
            raise InputError(f"{name} must give {', '.join(self.names)}, within their bounds")
        return values

    def function(
        self, role: str, given: Callable[..., Any], probes: Floats
    ) -> Callable[[Floats], Floats]:
        """Return a user's function of the parameters as one from (points, parameters) values."""
        function = ExtendedFunction(role, given, len(self._low))
        if function.takes_data:
            raise InputError(f"inference needs a {role} that does not depend on the data")
        if role == "constraint":
            function.convert = as_margin
        width = function(self.parameters(probes)).shape[1]
        return lambda values: function.unchecked(values, width)

    @functools.cached_property
    def _target(self) -> Callable[[Floats], Floats]:
        target = self._stated_target
        found = np.asarray if target is None else self.function("target", target, self._probes)
        if (width := found(self.parameters(self._probes)).shape[1]) != 1:
            raise InputError(
                f"an interval is for one number, and this model's target has {width}: "
                "give it a target such as `lambda p, q: p - q`"
            )
        return found

    def target(self, angles: Floats) -> Floats:
        """Return the (points,) target. It treats a whole-number parameter as continuous."""
        return self._target(self.parameters(angles))[:, 0] if len(angles) else np.zeros(0)

    def stated_target(self, point: Floats) -> float:
        """Return the target at one point, on the bounds if it lies there. It may be NaN."""
        values = self.parameters(point[None], on_bounds=True)
        with contextlib.suppress(InputError):
            return float(self._target(self._rounded(values))[0, 0])
        return np.nan

    @functools.cached_property
    def _is_target(self) -> Bools:
        values = self.parameters(self._probes)
        return np.asarray((values == self._target(values)).all(axis=0))

    @functools.cached_property
    def target_axis(self) -> int | None:
        """The angle that alone sets the target, if the target is one of the parameters."""
        return (
            int(self._is_target.argmax())
            if self._is_target.any() and not self._is_simplex
            else None
        )

    def target_angle(self, level: float) -> float:
        """Return the angle along `target_axis` at which the target is `level`."""
        low, high = self._low[self.target_axis], self._high[self.target_axis]
        if np.isinf(low) and np.isinf(high):
            return float(np.arccos(np.clip(-np.arcsinh(level) / _REACH, -1, 1)) / 2)
        above, below = np.sqrt(np.maximum([level - low, high - level], 0))
        if np.isinf(high):
            return float(np.arcsin(min(np.arcsinh(above) * 2 / _REACH, 1)))
        if np.isinf(low):
            return float(np.arccos(min(np.arcsinh(below) * 2 / _REACH, 1)))
        return float(np.arctan2(above, below))

    @property
    def target_is_whole(self) -> bool:
        """Whether the target is one of the whole-number parameters."""
        return bool((self._is_target & self._whole).any())

    @property
    def target_name(self) -> str:
        """The name of the parameter that the target is, if it is one."""
        return self.names[self._is_target.argmax()] if self._is_target.any() else "the target"

    def margin(self, angles: Floats) -> Floats:
        """Return the (points,) least value of the constraints. It is negative outside the set."""
        values = self.parameters(angles)
        least = np.hstack([each(values) for each in self._constraints]).min(axis=1)
        return np.asarray(np.nan_to_num(least, nan=-1) + 1e-13)

    def allows(self, angles: Floats) -> Bools:
        """Return which points meet the constraints."""
        allowed = np.isfinite(angles[:, 0])
        if self._constraints and allowed.any():
            allowed[allowed] = self.margin(angles[allowed]) >= 0
        return allowed

    def at(self, angles: Floats) -> "Distributions":
        """Return the law of the data at each point."""
        return self.at_values(self.parameters(angles))

    def at_values(self, values: Floats) -> "Distributions":
        """Return the law of the data at each row of (points, parameters) values."""
        return Distributions(self.family.at(self._rounded(values)))

    def _rounded(self, values: Floats) -> Floats:
        return np.where(self._whole, values.round(), values) if self._whole.any() else values

    def _scattered(self, count: int, seed: int) -> Floats:
        """Points at which the parameters are moderate, even those without bounds."""
        angles = np.random.default_rng(seed).uniform(0.02, RIGHT_ANGLE - 0.02, (count, self.dim))
        for axis in self._open:
            anchor = RIGHT_ANGLE * (1 + np.isinf(self._low[axis]) - np.isinf(self._high[axis])) / 2
            reach = 0.04 if anchor == RIGHT_ANGLE / 2 else 0.08
            angles[:, axis] = anchor + reach * (angles[:, axis] - anchor) * (1 if count < 99 else 4)
        return angles


class Distributions:
    """The law of the data at some points. Every result has a row for each point."""

    def __init__(self, laws: Laws) -> None:
        self._laws, self._family = laws, laws.family
        self.parameters = laws.atoms
        self._columns = columns_of(laws.family.statistics)

    def log_likelihood(self, data: Floats) -> Floats:
        """Return the (points,) log likelihoods of one observation, or of one for each point."""
        laws, total = self._laws, np.zeros(len(self._laws.atoms))
        data = np.broadcast_to(data, (len(total), self._columns[-1].stop))
        start = 0
        for index, shape in enumerate(self._family.shapes):
            block = data[:, start : (start := start + int(np.prod(shape)))]
            first = next(each for each in self._family.statistics if each.part == index)
            if first.kind is DataType.COUNTS:
                trials, chances = laws.counts(first)
                logs = scipy.special.xlogy(block, chances) - scipy.special.gammaln(block + 1)
                logs = logs.sum(axis=1) + scipy.special.gammaln(trials + 1)
                fits = (block.sum(axis=1) == trials) & (block == block.round()).all(axis=1)
                total += np.where(fits, logs, -np.inf)
                continue
            total += laws.of_part_paired(index, block)
        return np.where(np.isnan(total) | np.isposinf(total), -np.inf, total)

    def log_densities(self, statistic: Statistic, values: Floats) -> Floats:
        """Return the (points, values) log densities of one statistic at (values, width) values."""
        if statistic.kind is DataType.COUNTS:
            trials, chances = self._laws.counts(statistic)
            ways = scipy.special.gammaln(trials[0] + 1) - scipy.special.gammaln(values + 1).sum(1)
            return np.asarray(np.log(np.maximum(chances, 1e-300)) @ values.T + ways)
        if statistic.kind.is_vector:
            return self._laws.of_part(statistic.part, values)
        return np.nan_to_num(
            self._laws.log_density(statistic, values[:, 0]), nan=-1e300, neginf=-1e300
        )

    def cell_masses(self, statistic: Statistic, edges: Floats) -> Floats:
        """Return the (points, edges − 1) chances that a continuous statistic is between edges."""
        return self._laws.cell_masses(statistic, edges)

    def support(self, statistic: Statistic) -> Floats:
        """Return the (points, 2) lowest and highest values of a scalar statistic."""
        return self._laws.support(statistic)

    def listed_values(self, statistic: Statistic) -> Floats | None:
        """Return the values of a discrete statistic, if they are not evenly spaced."""
        return self._laws.listed_values(statistic)

    def quantiles(self, statistic: Statistic, levels: Floats) -> Floats:
        """Return the (points, levels) quantiles of a scalar statistic."""
        return self._laws.quantiles(statistic, levels)

    def inverted(self, levels: Floats) -> Floats:
        """Return (draws, width) data from the first point's law, at (statistics, draws) levels."""
        pairs = zip(self._family.statistics, levels, strict=True)
        return np.column_stack([self.quantiles(each, at)[0] for each, at in pairs])

    def moments(self) -> tuple[Floats, Floats]:
        """Return the (points, width) means and variances of the data, or NaN where unknown.

        A multinomial count has its mean for a variance, which gives the same information matrix.
        """
        means, variances = np.full((2, len(self._laws.atoms), self._columns[-1].stop), np.nan)
        for each, columns in zip(self._family.statistics, self._columns, strict=True):
            if each.kind is DataType.COUNTS:
                trials, chances = self._laws.counts(each)
                means[:, columns] = variances[:, columns] = trials[:, None] * chances
            elif not each.kind.is_vector:
                means[:, columns], variances[:, columns] = self._laws.moments(each)
        return means, variances


def columns_of(statistics: list[Statistic]) -> list[slice]:
    """Return where each statistic stands in an observation."""
    ends = np.cumsum([each.width for each in statistics]).tolist()
    return [slice(end - each.width, end) for each, end in zip(statistics, ends, strict=True)]


def _bounds_of(bounds: Any) -> tuple[Floats, Floats, Bools]:
    """The lower and upper bounds, and which parameters are whole numbers."""
    if isinstance(bounds, Domain):
        return bounds.low, bounds.high, np.zeros(bounds.dim, bool)
    try:
        listed = [bounds] if isinstance(bounds, range) or np.isscalar(bounds[0]) else bounds
        pairs = [(each[0], each[-1]) if isinstance(each, range) else each for each in listed]
        low, high = np.array(pairs, float).T
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"bounds must be a (low, high) pair for each parameter, not {bounds!r}"
        ) from None
    if not (low < high).all():
        raise InputError(f"each lower limit {low} must be below its upper {high}")
    return low, high, np.array([isinstance(each, range) for each in listed])
