"""`oracular.minimize`, which is also a `method` for `scipy.optimize.minimize`."""

import functools
import inspect
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from oracular import checkpoints
from oracular.arrays import Floats
from oracular.deadlines import OutOfTime, after, now
from oracular.errors import InputError, unknown
from oracular.problems import whole_number
from oracular.running import Status, run_steps
from oracular.subspace import adaptive
from oracular.subspace.box import BoundConstraints
from oracular.subspace.drivers import Settings, find_driver
from oracular.subspace.endings import Ending, judge
from oracular.subspace.evaluations import (
    Evaluator,
    Mapper,
    OutOfEvaluations,
    mapper_for,
)
from oracular.subspace.objectives import FunctionObjective
from oracular.subspace.walk import Iterate

_WALK_OPTIONS = ("sampler", "solver", "theta0", "tries")


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    jac: Callable[..., Any] | bool | None = None,
    driver: str | None = None,
    k: int | None = None,
    steps: int | None = None,
    seed: int | np.random.Generator | None = 0,
    *,
    args: Any = (),
    hess: Callable[..., Any] | None = None,
    hessp: Callable[..., Any] | None = None,
    bounds: Any = None,
    tol: float | None = None,
    maxiter: int | None = None,
    maxfev: int | None = None,
    seconds: float | None = None,
    workers: int | Mapper = 1,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    callback: Callable[..., Any] | None = None,
    constraints: Any = (),
    disp: bool = False,
    **settings: Any,
) -> OptimizeResult:
    """Finds a local minimum of `fun(x, *args)`, which may be noisy, costly or undefined in places.

    Args:
        fun: takes its own copy of a point, (d,), and returns a number. Where it is undefined it may
            return NaN or infinity.
        x0: the start, (d,). It is moved into the bounds.
        jac: a function for the gradient, (d,), or True if `fun` returns (value, gradient).
        driver: "adaptive", "walk", "grassmann" or another training driver. The default is
            "adaptive", or "walk" if any of `settings` is given.
        k: the most variables that a solver sees: 20 for "adaptive", and otherwise 10.
        steps: the most steps: 10,000 for "adaptive", and otherwise 100.
        seed: decides every random choice.
        args: passed on to `fun`, `jac`, `hess` and `hessp`.
        hess, hessp: the Hessian or its product with a vector, for a solver that uses it.
        bounds: a (low, high) pair for each variable, with None for no bound, or SciPy's `Bounds`.
            Nothing is evaluated outside them.
        tol: the gain, relative to the value, that is too small to pursue.
        maxiter: SciPy's word for `steps`.
        maxfev: the most calls of `fun`.
        seconds: no call of `fun` is begun after this long.
        workers: the number of processes that share a batch of calls, -1 for one on each core, or a
            function like `map`. The result does not depend on it.
        checkpoint: a file that keeps every value found.
        resume: whether to go on from `checkpoint`. `maxfev`, `steps` and `seconds` may be raised.
        callback: called after each step, in either of SciPy's styles. It may raise StopIteration.
        constraints, disp: SciPy passes these. Constraints are refused, and nothing is printed.
        **settings: `sampler`, `solver`, and `tries` or `theta0`.

    Returns:
        SciPy's `OptimizeResult`, with `x`, `fun`, `nit`, `nfev`, `success`, `status`, `message`
        and `trace`, the value after each step.

    Example:
        >>> found = minimize(lambda x: np.sum((x - 2) ** 2), np.zeros(50), bounds=[(0, 1)] * 50)
        >>> found.success, found.fun
        (True, 50.0)
    """
    if constraints:
        raise InputError("oracular.minimize takes bounds, but no other constraints")
    if strange := sorted(settings.keys() - set(_WALK_OPTIONS)):
        named = [name for name in inspect.signature(minimize).parameters if name != "settings"]
        raise unknown("option", strange[0], [*_WALK_OPTIONS, *named])
    settings = {name: value for name, value in settings.items() if value is not None}
    driver = driver or ("walk" if settings else "adaptive")
    is_adaptive, steps = driver == "adaptive", _whole(steps if maxiter is None else maxiter)
    chosen = Settings(
        k=(adaptive.DEFAULT_DIMENSION if is_adaptive else 10) if k is None else _whole(k),
        steps=(adaptive.DEFAULT_STEPS if is_adaptive else 100) if steps is None else steps,
        tolerance=tol,
        sampler=settings.pop("sampler", "affine"),
        **settings,
    )
    start = np.array(x0, float, ndmin=1)
    if start.ndim != 1 or not start.size or not np.isfinite(start).all():
        raise InputError("x0 must be a vector of finite numbers")
    box = None if bounds is None else BoundConstraints.from_bounds(bounds, len(start))
    evaluator = Evaluator(deadline=after(seconds))
    if maxfev is not None and maxfev != math.inf:
        evaluator.budget = whole_number(1, 10**18)("maxfev", _whole(maxfev))
    objective = _objective(fun, jac, hess, hessp, args if isinstance(args, tuple) else (args,))
    objective = attrs.evolve(objective, box=box, evaluator=evaluator)
    start, rng = objective.inside(start), np.random.default_rng(seed)
    run = _Run(objective, find_driver(driver), chosen, rng, callback)
    identity = [
        driver,
        start,
        box and [box.low, box.high],
        objective.order,
        _described(chosen, rng),
    ]
    with (
        mapper_for(workers) as evaluator.mapper,
        checkpoints.recording(checkpoint, identity, resume=resume),
    ):
        return run.finish(start)


@attrs.define
class _Run:
    """Runs a driver to its end, or until a limit ends it in the middle of a step."""

    objective: FunctionObjective
    driver: Callable[..., Iterator[Iterate[Floats]]]
    settings: Settings
    rng: np.random.Generator
    callback: Callable[..., Any] | None
    ending: Ending = Ending.INTERRUPTED

    def finish(self, start: Floats) -> OptimizeResult:
        objective = self.objective
        if not np.isfinite(value := objective.first_value(start)):
            raise InputError(f"the function is {value} at x0: start where it is finite")
        iterates = self._iterates(start, value)
        run = run_steps(_reporting(iterates, self.callback) if self.callback else iterates)
        ending = Ending.INTERRUPTED if run.status is Status.INTERRUPTED else self.ending
        return _result(
            x=run.last.point.copy(),
            fun=run.last.value,
            nit=len(run.trace),
            nfev=objective.evaluator.count,
            success=ending is Ending.CONVERGED,
            status=ending.status,
            message=ending.message,
            trace=np.array([figures["loss"] for figures in run.trace]),
        )

    def _iterates(self, start: Floats, value: float) -> Iterator[Iterate[Floats]]:
        objective, evaluator = self.objective, self.objective.evaluator
        last, count = Iterate(start, value), 0
        is_checked = self.driver is adaptive.adaptive
        try:
            for iterate in self.driver(objective, start.copy(), self.settings, self.rng):
                last = attrs.evolve(iterate, point=objective.inside(iterate.point))
                count += 1
                yield attrs.evolve(last, converged=False)
                if last.converged:
                    break
                if now() >= evaluator.deadline:
                    raise OutOfTime
            if not last.converged and count == self.settings.steps:
                self.ending = Ending.OUT_OF_STEPS
            else:
                self.ending = judge(objective, last, self.settings.tolerance, is_checked)
            if count and self.ending is not Ending.STALLED:
                return
        except OutOfEvaluations:
            self.ending = Ending.OUT_OF_EVALUATIONS
        except OutOfTime:
            self.ending = Ending.OUT_OF_TIME
        except KeyboardInterrupt:
            self.ending = Ending.INTERRUPTED
        if evaluator.best_value < last.value or not count:
            yield Iterate(evaluator.best_point, evaluator.best_value)


def _whole(count: Any) -> Any:
    """SciPy's users write counts such as 1e3."""
    return int(count) if isinstance(count, float | np.floating) and count.is_integer() else count


def _described(settings: Settings, rng: np.random.Generator) -> list[Any]:
    """What decides the points of a run. A user's own sampler or solver is known by its type."""
    told = attrs.asdict(settings, recurse=False) | {"steps": settings.theta0 and settings.steps}
    plain = [v if isinstance(v, str | float | int) else type(v).__name__ for v in told.values()]
    return [*plain, rng.bit_generator.state]


def _result(**fields: Any) -> OptimizeResult:
    result = OptimizeResult()
    result.update(fields)
    return result


def _objective(
    fun: Callable[..., Any], jac: Any, hess: Any, hessp: Any, args: tuple[Any, ...]
) -> FunctionObjective:
    def hessian_times(x: Floats, basis: Floats) -> Any:
        if callable(hess):
            return hess(x.copy(), *args) @ basis
        return np.array([np.array(hessp(x.copy(), each.copy(), *args)) for each in basis.T]).T

    return FunctionObjective(
        functools.partial(_called, fun, args),
        functools.partial(_called, jac, args) if callable(jac) else jac is True,
        hessian_times if callable(hess) or callable(hessp) else None,
    )


def _called(function: Callable[..., Any], args: tuple[Any, ...], x: Floats) -> Any:
    """Unlike a lambda, this can be pickled for a pool of workers."""
    return function(x, *args)


def _reporting(
    iterates: Iterator[Iterate[Floats]], callback: Callable[..., Any]
) -> Iterator[Iterate[Floats]]:
    """Calls back in either of SciPy's two styles. StopIteration ends the run after this step."""
    try:
        wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}
    except ValueError:  # some built-ins have no signature
        wants_result = False
    for iterate in iterates:
        x = iterate.point.copy()
        try:
            if wants_result:
                callback(intermediate_result=_result(x=x, fun=iterate.value))
            else:
                callback(x)
        except StopIteration:
            yield iterate
            raise KeyboardInterrupt from None
        yield iterate
