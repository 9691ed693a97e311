"""`minimize` turned inside out, for a function that runs elsewhere."""

import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.subspace.minimizing import minimize


class Minimizer:
    """Asks for the values at some points, is told them, and so on until it is `done`.

    It asks for just the points that `minimize` would evaluate, and gives the same result.

    Args:
        x0: the start, (d,).
        **options: those of `minimize`, other than `workers`, `args` and any function for a
            derivative. With `jac=True`, each value is told as a pair with its gradient.

    Example:
        >>> search = Minimizer(np.zeros(50), maxfev=5000)
        >>> while not search.done:
        ...     search.tell([np.sum((x - 2) ** 2) for x in search.ask()])
        >>> search.result.success
        True
    """

    def __init__(self, x0: ArrayLike, **options: Any) -> None:
        if callable(options.get("jac")) or options.keys() & {"workers", "args", "hess", "hessp"}:
            raise InputError("a Minimizer calls nothing: it takes no workers, args or derivatives")
        self._has_jac = options.get("jac") is True
        # Drivers and solvers call their function, so the run waits for its values in a thread.
        self._requests, self._replies = queue.SimpleQueue[Any](), queue.SimpleQueue[Any]()
        thread = threading.Thread(
            target=_run, args=(x0, options, self._requests, self._replies), daemon=True
        )
        thread.start()
        self._stop = weakref.finalize(self, _stop, thread, self._replies)
        self._request: Any = None
        self._pending()

    @property
    def done(self) -> bool:
        """Whether the run has ended, so that there is a `result`."""
        return isinstance(self._pending(), OptimizeResult)

    @property
    def result(self) -> OptimizeResult:
        """What `minimize` would return."""
        if not isinstance(request := self._pending(), OptimizeResult):
            raise InputError("the run has not ended: go on asking and telling, or call close()")
        return request

    def ask(self) -> Floats:
        """The points to evaluate next, in any order or all at once, (n, d).

        Until it is told their values, it gives the same points again. Once `done`, n is 0.
        """
        return np.empty((0, len(self.result.x))) if self.done else np.array(self._pending())

    def tell(self, values: Sequence[Any] | Floats) -> None:
        """Takes the value at each point asked for, in order, (n,). Give NaN for a failure."""
        if self.done:
            raise InputError("the run has ended, and asks for no values")
        count, size = np.shape(self._pending())
        try:
            told = [
                (float(each[0]), np.array(each[1], float).reshape(size))
                if self._has_jac
                else float(each)
                for each in values
            ]
        except (TypeError, ValueError, IndexError):
            wanted = f"a (value, gradient of {size}) pair" if self._has_jac else "a number"
            raise InputError(f"tell takes a list with {wanted} for each point asked for") from None
        if len(told) != count:
            raise InputError(f"{count} points were asked for, but {len(told)} values were told")
        self._request = None
        self._replies.put(told)
        self._pending()

    def close(self) -> None:
        """Ends the run now, with the best point so far as its result, and writes any checkpoint."""
        self._stop()
        while not self._requests.empty():
            self._request = self._requests.get()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _pending(self) -> Any:
        if self._request is None:
            self._request = self._requests.get()
        if isinstance(self._request, BaseException):
            raise self._request
        return self._request


def _run(
    x0: ArrayLike,
    options: dict[str, Any],
    requests: queue.SimpleQueue[Any],
    replies: queue.SimpleQueue[Any],
) -> None:
    def ask(_: Callable[[Floats], Any], points: list[Floats]) -> Any:
        requests.put(points)
        if (values := replies.get()) is None:
            raise KeyboardInterrupt
        return values

    try:
        requests.put(minimize(float, x0, workers=ask, **options))  # `ask` never calls the function
    except KeyboardInterrupt:
        requests.put(InputError("the run was closed before any value was told"))
    except BaseException as error:
        requests.put(error)


def _stop(thread: threading.Thread, replies: queue.SimpleQueue[Any]) -> None:
    replies.put(None)
    if thread is not threading.current_thread():  # the garbage collector may run in any thread
        thread.join()
