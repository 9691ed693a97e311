"""Calls of a user's function: counted, limited, shared among workers and noted in a checkpoint."""

import contextlib
import functools
import math
import operator
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.checkpoints import once
from oracular.deadlines import OutOfTime, now
from oracular.errors import InputError
from oracular.problems import whole_number

Mapper: TypeAlias = Callable[[Callable[[Floats], Any], list[Floats]], Iterable[Any]]
"""Applies a function to each of some points and gives the results in order, as `map` does."""


class OutOfEvaluations(BaseException):
    """Ends a run from inside a solver. It is no `Exception`, so that a solver does not catch it."""


@attrs.define
class Evaluator:
    """Makes at most `budget` calls, and none after `deadline` on the clock of `deadlines.now`."""

    mapper: Mapper = map
    budget: float = math.inf
    deadline: float = math.inf
    count: int = attrs.field(default=0, init=False)
    best_value: float = attrs.field(default=math.inf, init=False)
    best_point: Floats = attrs.field(factory=lambda: np.empty(0), init=False)
    _rng: np.random.Generator = attrs.field(factory=np.random.default_rng, init=False)  # not drawn

    def answers(
        self, function: Callable[[Floats], Any], points: Floats, read: Callable[[Any], Floats]
    ) -> list[Floats]:
        """Calls `function` on a copy of each row of `points`, (n, d).

        `read` turns what it returns into a vector, whose first entry is the function's value.
        """
        allowed = points[: int(min(len(points), self.budget - self.count))]
        pending: Iterator[Any] | None = None

        def call(at: int, checksum: int) -> tuple[int, Floats]:
            nonlocal pending
            if pending is None:  # the points before this one were in the checkpoint
                pending = iter(self.mapper(function, [point.copy() for point in allowed[at:]]))
            return checksum, read(next(pending))

        found = []
        for at, point in enumerate(allowed):
            # Values that are already in hand are worth noting first.
            if self.count and now() >= self.deadline and not operator.length_hint(pending):
                raise OutOfTime
            checksum = zlib.crc32(point.tobytes())
            noted, answer = once(functools.partial(call, at, checksum), _NOTE, self._rng)
            if noted != checksum:
                raise InputError(
                    "the checkpoint holds values at other points than this run asks for: resume "
                    "on the same kind of machine, with the same NumPy and SciPy"
                )
            self.count += 1
            found.append(answer)
            if -math.inf < answer[0] < self.best_value:
                self.best_value, self.best_point = float(answer[0]), point.copy()
        if len(allowed) < len(points):
            raise OutOfEvaluations
        return found


_NOTE = tuple[int, Floats]  # a checksum of the point, and the answer there


@contextlib.contextmanager
def mapper_for(workers: int | Mapper) -> Iterator[Mapper]:
    """`workers` is a number of processes, -1 for one on each core, or a function like `map`."""
    if callable(workers):
        yield workers
    elif workers == 1:
        yield map
    else:
        import joblib

        count = -1 if workers == -1 else whole_number(1, 4096)("workers", workers)
        with joblib.Parallel(count, max_nbytes=None) as parallel:

            def share(function: Callable[[Floats], Any], points: list[Floats]) -> Iterator[Any]:
                # A few points for each worker at a time, so that a crash loses little.
                size = 8 * joblib.effective_n_jobs(count)
                if len(points) == 1:
                    yield function(points[0])
                    return
                for first in range(0, len(points), size):
                    yield from parallel(map(joblib.delayed(function), points[first : first + size]))

            yield share
