"""The branches of a user's function: a formula for each way that its comparisons can come out.

max(p, q) is p where p − q ≥ 0, and q where q − p ≥ 0. Each branch is smooth although the function
is not, so branch and bound can follow a kink or a jump as it does a constraint. The branches are
found by calling the function on symbols, which record the arithmetic that is done with them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import attrs
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from oracular.arrays import Floats
from oracular.models.statement.functions import NumericFunction

Symbols: TypeAlias = NDArray[np.object_]
"""A vector whose entries are symbols or plain numbers."""

_MOST_STEPS, _MOST_COMPARISONS = 2000, 12  # the latter on one branch
# For each comparison of a with b, the signs of a − b under which it is true.
_TRUE_SIGNS = {
    np.less: {-1},
    np.less_equal: {-1, 0},
    np.equal: {0},
    np.not_equal: {-1, 1},
    np.greater_equal: {0, 1},
    np.greater: {1},
}
_BY_COMPARISON: dict[np.ufunc, Callable[..., Any]] = {
    np.absolute: lambda a: a if a >= 0 else -a,
    np.fabs: abs,
    np.maximum: max,
    np.minimum: min,
    np.sign: lambda a: 1.0 if a > 0 else -1.0 if a < 0 else 0.0,
}


@attrs.frozen(eq=False)
class Formula:
    """Maps (points, parameters) to a column for each of its `outputs`, which may hold NaN.

    Attributes:
        steps: Each is ("parameter", its index), ("constant", its value), or a ufunc followed by
            the indices of the earlier steps to which it is applied.
        outputs: Indices of steps.
    """

    steps: Sequence[tuple[Any, ...]]
    outputs: Sequence[int]

    def __call__(self, points: Floats) -> Floats:
        @functools.cache
        def value(index: int) -> Any:
            operation, *operands = self.steps[index]
            if operation == "parameter":
                return points[:, operands[0]]
            return operands[0] if operation == "constant" else operation(*map(value, operands))

        columns = np.empty((len(self.outputs), len(points)))
        with np.errstate(all="ignore"):
            for column, index in zip(columns, self.outputs, strict=True):
                column[:] = value(index)
        value.cache_clear()  # it refers to itself, and would otherwise hold its arrays for long
        return columns.T

    @property
    def constants(self) -> list[float]:
        """The values of the outputs that do not depend on the parameters."""
        return [self.steps[each][1] for each in self.outputs if self.steps[each][0] == "constant"]


@attrs.frozen(eq=False)
class Branch:
    """Some functions equal `formulas` on a region, within which no column of `margins` is < 0."""

    formulas: list[Formula]
    margins: Formula


class BranchFunction(NumericFunction):
    """One branch of a user's function, which goes on smoothly beyond its own region."""

    def __init__(self, role: str, formula: Formula, width: int) -> None:
        super().__init__(role, formula, width)
        self._formula = formula

    def __call__(self, points: Floats, data: Floats | None = None) -> Floats:
        return self._finite(points, self._formula(points))


def on_symbols(function: NumericFunction, symbols: Symbols) -> Symbols:
    """Return a user's function of some symbols."""
    result: Any = function.convert(function.across(cast("Floats", symbols), None, True))
    entries = np.array(result, np.object_).ravel()
    return np.array([np.asarray(each, np.object_).item() for each in entries], np.object_)


def branches_of(
    functions: Callable[[Symbols], Sequence[Symbols]], dim: int, most: int
) -> list[Branch] | None:
    """Return branches whose regions cover all of space. Some regions may be empty.

    Args:
        functions: Maps `dim` symbols to the result of each function, by `on_symbols`.
        dim: The number of parameters.
        most: The most branches to follow.

    Returns:
        None if there are more, or if a function needs true numbers, as `math.exp` does.
    """
    found: list[Branch] = []
    untried: list[list[bool]] = [[]]
    while untried:
        given = untried.pop()
        tape = _Tape(given)
        try:
            results = functions(np.array([tape.symbol("parameter", i) for i in range(dim)], object))
            found.append(Branch([tape.formula(each) for each in results], tape.margins()))
            for formula in (*found[-1].formulas, found[-1].margins):
                formula(np.zeros((1, dim)))  # it may be nested too deeply
        except Exception:
            return None
        untried += [[*tape.answers[:i], False] for i in range(len(given), len(tape.answers))]
        if len(found) + len(untried) > most:
            return None
    return found


class _Tape:
    """Records one call. Comparisons that could go either way get the answers `given`, then True."""

    def __init__(self, given: list[bool]) -> None:
        self._given = given
        self.answers: list[bool] = []
        self._steps: list[tuple[Any, ...]] = []
        self._indices: dict[tuple[Any, ...], int] = {}
        self._signs: dict[tuple[int, int], set[int]] = {}  # that a difference may still have

    def symbol(self, *step: Any) -> "_Symbol":
        """Return the result of a step. The same step always gives the same index."""
        if step not in self._indices:
            if len(self._steps) > _MOST_STEPS:
                raise OverflowError
            self._indices[step] = len(self._steps)
            self._steps.append(step)
        return _Symbol(self, self._indices[step])

    def applied(self, ufunc: np.ufunc, *operands: Any) -> Any:
        """Return a ufunc of symbols and numbers."""
        if not any(isinstance(each, _Symbol) for each in operands):
            return ufunc(*operands)
        if ufunc in _BY_COMPARISON:
            return _BY_COMPARISON[ufunc](*operands)
        indices = list(map(self._index, operands))
        if ufunc in _TRUE_SIGNS:
            return np.bool_(self._compared(_TRUE_SIGNS[ufunc], *indices))
        return self.symbol(ufunc, *indices)

    def formula(self, values: Sequence[Any] | Symbols) -> Formula:
        """Return the formula for some symbols and numbers."""
        return Formula(self._steps, list(map(self._index, values)))

    def margins(self) -> Formula:
        """Return differences that are all ≥ 0 where the comparisons come out as they did."""
        pairs = [pair for pair, signs in self._signs.items() if -1 not in signs]
        pairs += [(b, a) for (a, b), signs in self._signs.items() if 1 not in signs]
        return self.formula([self.symbol(np.subtract, *each) for each in pairs] or [1])

    def _index(self, value: Any) -> int:
        return (value if isinstance(value, _Symbol) else self.symbol("constant", float(value))).at

    def _compared(self, true_signs: set[int], a: int, b: int) -> bool:
        """An answer must agree with earlier ones, or a choice could lose under both its actions."""
        if self._steps[b] == ("constant", 0) and self._steps[a][0] is np.subtract:
            a, b = self._steps[a][1:]
        if a == b:
            return 0 in true_signs
        if a > b:
            a, b, true_signs = b, a, {-each for each in true_signs}
        signs = self._signs.setdefault((a, b), {-1, 0, 1})
        if signs <= true_signs or not signs & true_signs:
            return signs <= true_signs
        if (count := len(self.answers)) == _MOST_COMPARISONS:
            raise OverflowError
        self.answers.append(answer := count >= len(self._given) or self._given[count])
        self._signs[a, b] = signs & true_signs if answer else signs - true_signs
        return answer


class _Symbol(NDArrayOperatorsMixin):
    """The result of the step `at` of a tape. It takes part in arithmetic as a number would."""

    def __init__(self, tape: _Tape, at: int) -> None:
        self._tape, self.at = tape, at

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # In `x += 1`, the result replaces the symbol. An array could not take it in that way.
        if isinstance(options.get("out", [None])[0], _Symbol):
            del options["out"]
        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1:
            return NotImplemented
        each = np.frompyfunc(functools.partial(self._tape.applied, ufunc), len(inputs), 1)
        result = each(*(np.asarray(operand, object) for operand in inputs))
        return np.asarray(result, bool)[()] if ufunc in _TRUE_SIGNS else result

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, `np.log` calls the method `log` of each."""
        if not isinstance(ufunc := vars(np).get(name), np.ufunc):
            raise AttributeError(name)
        return functools.partial(ufunc, self)

    def __bool__(self) -> bool:
        return bool(self != 0)
