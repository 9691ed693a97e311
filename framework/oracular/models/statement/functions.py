"""Calls a user's functions: on many points at once if that gives the same, or else one by one."""

import contextlib
import inspect
import itertools
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.errors import InputError
from oracular.models.statement.precision import double_precision

# A norm or a maximum taken across the points may change the result at only a few of them.
_FIRST_CHECKS = 512


class VectorLayout(NamedTuple):
    """Whether a vector's components lie along the first axis or the last, going in and out."""

    first_in: bool
    first_out: bool


class UserFunction:
    """A user's function of some numbers, which it takes one by one or as a vector.

    Args:
        role: What errors call it, such as "target".
        function: The user's code. It may also have an argument named `data`.
        width: How many numbers it takes.
        whole: The indices of those that it gets as integers, unless in a tensor or a mixed vector.
        last_is_given: Whether its last argument is not one of those, as a simulator's `rng` is not.

    Attributes:
        names: The names of its arguments, if it takes the numbers one by one.
        takes_data: Whether it has the argument `data`.
        uses_torch: Whether it is given tensors.
    """

    def __init__(
        self,
        role: str,
        function: Callable[..., Any],
        width: int,
        whole: Sequence[int] = (),
        last_is_given: bool = False,
    ) -> None:
        if not callable(function):
            raise InputError(f"the {role} must be a function, not {function!r}")
        self.role, self._function, self._whole, self._width = role, function, whole, width
        required, self.takes_data = _signature(function)
        if required and last_is_given:
            del required[-1]
        self._spread = width == 1 or required is None or len(required) == width
        if required is not None and len(required) > 1 and len(required) != width:
            raise InputError(f"{self} takes {len(required)} arguments, but is given {width}")
        self.names = tuple(required) if required and len(required) == width else None
        self.uses_torch = False

    def __str__(self) -> str:
        name = getattr(self._function, "__name__", "<lambda>")
        return f"the {self.role} function" + ("" if name == "<lambda>" else f" {name!r}")

    def fault(self, point: Floats, what: str) -> InputError:
        """Return an error that names this function, says `what` is wrong, and gives the point."""
        numbers = [f"{x:.10g}" for x in point]
        if self.names:
            numbers = [f"{name}={x}" for name, x in zip(self.names, numbers, strict=True)]
        return InputError(f"{self} {what} at {', '.join(numbers)}")

    def at(self, point: Floats, data: Floats | None = None) -> Any:
        """Return the raw result at one (width,) point, with one observation if it takes data."""
        try:
            return self._call(point, data, True)
        except Exception as error:
            if isinstance(error, IndexError) and self._spread and len(point) == 1:
                self._spread = False  # perhaps it wants its one number as a vector
                with contextlib.suppress(Exception):
                    return self._call(point, data, True)
                self._spread = True
            if not self.uses_torch and "torch" in sys.modules:
                self.uses_torch = True  # perhaps it wants tensors
                try:
                    return self._call(point, data, True)
                except Exception:
                    self.uses_torch = False
            raise self.fault(point, f"raised {type(error).__name__} ({error})") from error

    def across(self, points: Floats, data: Floats | None, first: bool) -> Any:
        """Return the raw result of one call on (..., width) points.

        With `first`, the function gets their components along the first axis.
        """
        if first or self._spread:
            points = np.moveaxis(points, -1, 0)
        return self._call(points, data, first)

    def _call(self, points: Floats, data: Floats | None, first: bool) -> Any:
        check_time()
        named = {}
        if data is not None and self.takes_data:
            shown = (
                data[..., 0] if data.shape[-1] == 1 else np.moveaxis(data, -1, 0 if first else -1)
            )
            named["data"] = self._own(shown)
        given = self._with_integers(self._own(points))
        # Results are checked afterwards, and the error then names the point.
        precision = double_precision() if self.uses_torch else contextlib.nullcontext()
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), precision:
            return (
                self._function(*given, **named) if self._spread else self._function(given, **named)
            )

    def _finite(self, points: Floats, values: Floats) -> Floats:
        if not (finite := np.isfinite(values)).all():
            row, column = np.argwhere(~finite)[0]
            what = "is NaN" if np.isnan(values[row, column]) else "is infinite"
            raise self.fault(points[row], what)
        return values

    def _with_integers(self, given: Any) -> Any:
        """Convert the whole numbers among some components, which lie along the first axis."""
        if not self._whole or self.uses_torch:
            return given
        if not self._spread:
            return np.rint(given).astype(int) if len(self._whole) == self._width else given
        # A single value is Python's own integer, which cannot overflow.
        convert = round if np.ndim(given) == 1 else lambda each: np.rint(each).astype(int)
        return [convert(each) if i in self._whole else each for i, each in enumerate(given)]

    def _own(self, values: Floats) -> Any:
        """Return a copy, since the function may change what it is given."""
        copy = np.array(values, order="C")
        return sys.modules["torch"].from_numpy(copy) if self.uses_torch else copy[()]


class NumericFunction(UserFunction):
    """A function whose value is a finite number or vector.

    Attributes:
        convert: Maps the function's raw result to numbers.
    """

    def __init__(
        self, role: str, function: Callable[..., Any], width: int, whole: Sequence[int] = ()
    ) -> None:
        super().__init__(role, function, width, whole)
        self.convert: Callable[[Any], Any] = lambda result: result
        self._layouts = list(
            itertools.starmap(VectorLayout, itertools.product([True, False], repeat=2))
        )
        self._checks_left, self._pairs_broadcast = _FIRST_CHECKS, True

    def __call__(self, points: Floats, data: Floats | None = None) -> Floats:
        """Return (points, outputs) values for (points, width) points, each with its row of data."""

        def one(index: int) -> Floats:
            result = self.at(points[index], None if data is None else data[index])
            try:
                return np.asarray(self.convert(result), float).flatten()
            except (TypeError, ValueError):
                raise self.fault(points[index], f"gave {result!r}, which is no number,") from None

        values, layouts = None, self._layouts
        if len(points) > 3:
            checked = [0, len(points) // 2, len(points) - 1]
            if self._layouts and (more := min(self._checks_left, len(points))):
                checked += np.random.default_rng(0).choice(len(points), more, False).tolist()
                self._checks_left -= more
            checks = {index: one(index) for index in checked}
            while (
                layouts
                and (values := self._at_once(layouts[0], points, data, len(checks[0]), checks))
                is None
            ):
                layouts = layouts[1:]
        if values is None:
            rows = [one(index) for index in range(len(points))]
            for point, row in zip(points, rows, strict=True):
                if len(row) != len(rows[0]):
                    raise self.fault(point, f"gave {len(row)} numbers in place of {len(rows[0])}")
            values = np.array(rows)
        values = self._finite(points, values)
        self._layouts = layouts  # a call that is at fault says nothing of how to batch the next
        return values

    @property
    def broadcasts(self) -> bool:
        """Whether many points go in one call, as far as the calls so far have shown."""
        return bool(self._layouts)

    def unchecked(self, points: Floats, width: int) -> Floats:
        """Return the same (points, `width`) values as a call, trusting the checks made so far."""
        values = self._at_once(self._layouts[0], points, None, width, {}) if self._layouts else None
        return self(points) if values is None else self._finite(points, values)

    def on_pairs(self, points: Floats, data: Floats) -> Floats:
        """Return the (points, observations, outputs) values at every pair of a point and a row."""
        shape = (len(points), len(data))
        if self._pairs_broadcast and math.prod(shape) > 4 * _FIRST_CHECKS:
            point, row = np.random.default_rng(0).integers(shape, size=(_FIRST_CHECKS, 2)).T
            expected = self(points[point], data[row])
            with contextlib.suppress(Exception):
                found = np.asarray(self.convert(self.across(points[:, None], data[None], True)))
                values = np.moveaxis(found.reshape(expected.shape[1], *shape), 0, -1)
                agrees = np.allclose(values[point, row], expected, 1e-9, 0)
                if agrees and np.isfinite(values).all():
                    return np.asarray(values, float)
            self._pairs_broadcast = False
        pairs = np.repeat(points, len(data), axis=0), np.tile(data, (len(points), 1))
        return self(*pairs).reshape(*shape, -1)

    def scalars(self, points: Floats) -> Floats:
        """Return (points,) values, or raise `InputError` if the function gives vectors."""
        values = self(points)
        if values.shape[1] != 1:
            raise self.fault(points[0], f"gave {values.shape[1]} numbers in place of one")
        return values[:, 0]

    def _at_once(
        self,
        layout: VectorLayout,
        points: Floats,
        data: Floats | None,
        width: int,
        checks: dict[int, Floats],
    ) -> Floats | None:
        """Return values from one call, or None if they differ from the single calls `checks`."""
        shape = (len(points), width)
        try:
            result = self.convert(self.across(points, data, layout.first_in))
            if isinstance(result, Sequence):
                result = np.broadcast_arrays(*(np.asarray(each, float) for each in result))
            values = np.asarray(result, float)
            values = (
                values[:, None]
                if values.ndim == shape[1] == 1
                else values.T
                if layout.first_out
                else values
            )
            values = np.broadcast_to(values, shape)
            if not checks:
                return values
            rows = np.array(list(checks.values()))
            noise = 1e-15 * abs(np.nan_to_num(rows)).max(axis=1, keepdims=True)
            agrees = np.allclose(values[list(checks)], rows, 1e-9, noise, equal_nan=True)
        except Exception:
            return None
        return values if agrees else None


class ExtendedFunction(NumericFunction):
    """A function whose value may be infinite or NaN at some points, as that of a ratio is."""

    def _finite(self, points: Floats, values: Floats) -> Floats:
        return values


class UserSimulator(UserFunction):
    """A function of the parameters and a generator, which gives one data set.

    It gets many points at once only if the user says that it may: draws that shared some of their
    noise could pass unnoticed, and would make a simulated bound false.
    """

    def __init__(
        self, function: Callable[..., Any], width: int, whole: Sequence[int], batched: bool
    ) -> None:
        required = _signature(function)[0]
        if required is not None and len(required) not in (2, width + 1):
            raise InputError("a simulator takes the parameters and then a numpy.random.Generator")
        super().__init__("simulator", function, width, whole, last_is_given=True)
        self._batched = batched

    def __call__(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Return (points, numbers) data, with one independent draw for each parameter value."""
        if self._batched:
            (drawn,) = self._each([points.T.copy()], points, rng)
            rows = (
                np.column_stack(drawn) if isinstance(drawn, Sequence) else np.asarray(drawn, float)
            )
            if rows.shape[:1] != (len(points),):
                raise self.fault(
                    points[0], f"gave shape {rows.shape} for {len(points)} points, the first"
                )
            return self._finite(points, rows.reshape(len(points), -1).astype(float))
        results = self._each(points.tolist() if self._spread else points.copy(), points, rng)
        try:
            rows = np.array(results, float).reshape(len(points), -1)
        except (TypeError, ValueError) as error:
            raise self.fault(points[0], "gave no equal rows of numbers, starting") from error
        return self._finite(points, rows)

    def _each(self, arguments: Any, points: Floats, rng: np.random.Generator) -> list[Any]:
        function, results = self._function, []
        try:
            for each in arguments:
                check_time()
                given = self._with_integers(each)
                results.append(function(*given, rng) if self._spread else function(given, rng))
        except Exception as error:
            raise self.fault(
                points[len(results)], f"raised {type(error).__name__} ({error})"
            ) from error
        return results


def check_width(width: int, most: int) -> None:
    """Raise `InputError` if an observation of `width` numbers is past the limit `most`."""
    if width > most:
        raise InputError(
            f"an observation may be {most:,} numbers, not {width:,}: "
            "reduce the data to summary statistics"
        )


def _signature(function: Callable[..., Any]) -> tuple[list[str] | None, bool]:
    """The names of the arguments without defaults, or None for *args; and whether `data` is one."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a NumPy ufunc, say
        return [], False
    positional = [p for p in parameters.values() if p.kind <= p.VAR_POSITIONAL]
    takes_data = "data" in parameters and len(positional) > 0 and positional[0].name != "data"
    if any(p.kind is p.VAR_POSITIONAL for p in positional):
        return None, takes_data
    required = [p.name for p in positional if p.default is p.empty]
    return [name for name in required if not (takes_data and name == "data")], takes_data
