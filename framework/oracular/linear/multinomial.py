"""The `multinomial` drivers: they learn a few mixed rows on which training fits all the data."""

import itertools
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.linear.design import Design
from oracular.linear.direct import optimum
from oracular.linear.first_mixtures import by_rivals, by_slopes, near_means
from oracular.linear.losses import RowMixture
from oracular.linear.mixtures import MixtureCost, check_sizes, trained_on
from oracular.linear.objective import LinearObjective
from oracular.subspace.descent import descend, recent_gain
from oracular.subspace.drivers import Settings
from oracular.subspace.kinks import Reached, through_stand_ins
from oracular.subspace.newton import NewtonSolver
from oracular.subspace.objectives import Objective
from oracular.subspace.walk import Iterate

_DEFAULT_ROWS, _DEFAULT_STEPS, _DEFAULT_TOLERANCE = 20, 2000, 1e-4
_MOST_ROWS = 2000
_PATIENCE = 50  # steps
# How widely a kink is rounded, on all the rows and on the mixed ones. Descent needs it wide.
_WIDE = 0.05, 1.0
_NARROWEST, _WIDEST_FOR_EXACTNESS = 1e-7, 2e-4
_MOST_TRIES, _STAND_INS_A_TRY = 4, 15


@attrs.frozen(eq=False, kw_only=True)
class Mixed(Iterate[Floats]):
    """A model, and the problem on the mixed rows whose minimiser it is."""

    small: LinearObjective


def multinomial(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator
) -> Iterator[Mixed]:
    """Descends until the mixed rows' model matches the full fit.

    It starts from mixtures that this fit gives. With one output, or the hinge, they are exact.
    """
    whole = _checked(objective, settings)
    best = optimum(whole, start)
    least = whole.value(best)
    if whole.targets.shape[1] == 1:
        # Rounding a kink over some width moves the loss by at most half of that.
        width = min(max(_tolerance(settings) * least, _NARROWEST), _WIDEST_FOR_EXACTNESS)
        cost = _cost(whole, settings, (width, width))
        cost.guess = optimum(cost.whole, best, 1e-14)
        return _iterates(whole, cost, by_slopes(cost, cost.guess), settings, least)
    if whole.loss.knows_mixtures:
        return _as_the_loss_mixes(whole, best, settings, least)
    cost = _cost(whole, settings, _WIDE)
    cost.guess = optimum(cost.whole, best)
    return _iterates(whole, cost, by_rivals(cost, cost.guess), settings, least)


def multinomial_plain(
    objective: Objective, start: Floats, settings: Settings, rng: np.random.Generator
) -> Iterator[Mixed]:
    """Descends from random mixtures. The full fit only tells it when it has arrived."""
    whole = _checked(objective, settings)
    cost = _cost(whole, settings, _WIDE)
    least = whole.value(optimum(whole, start))
    return _iterates(whole, cost, near_means(cost, rng), settings, least)


def _checked(objective: Objective, settings: Settings) -> LinearObjective:
    if not isinstance(objective, LinearObjective):
        raise InputError("the multinomial driver mixes the rows of a linear model: choose another")
    check_sizes(objective, _count(objective, settings))
    return objective


def _count(whole: LinearObjective, settings: Settings) -> int:
    return settings.rows or max(_DEFAULT_ROWS, 2 * whole.targets.shape[1])


def _tolerance(settings: Settings) -> float:
    return _DEFAULT_TOLERANCE if settings.tolerance is None else settings.tolerance


def _allowed(whole: LinearObjective, settings: Settings, least: float) -> float:
    return _tolerance(settings) * least + 1e-15 * whole.value(whole.zero())


def _cost(whole: LinearObjective, settings: Settings, widths: tuple[float, float]) -> MixtureCost:
    of_all, of_mixed = map(whole.loss.smoothed, widths)
    count, solver = _count(whole, settings), settings.exact_solver_for(whole)
    return MixtureCost(attrs.evolve(whole, loss=of_all), count, solver, of_mixed)


def _iterates(
    whole: LinearObjective,
    cost: MixtureCost,
    start: Sequence[Floats],
    settings: Settings,
    least: float,
) -> Iterator[Mixed]:
    """A descent that stalls above the `least` loss ends unconverged."""
    allowed, values = _allowed(whole, settings, least), []
    steps = (settings.steps or _DEFAULT_STEPS) - 1
    for reached in descend(cost.manifold, cost, start, steps=steps, tolerance=0):
        _, small, _, model = cost.train(reached.point)
        value = reached.value if cost.whole.loss is whole.loss else whole.value(model)
        yield Mixed(model, value, value - least <= allowed, small=small)
        values.append(reached.value)
        if recent_gain(values, _PATIENCE) <= max(allowed, value - least) / 100:
            return


def _as_the_loss_mixes(
    whole: LinearObjective, best: Floats, settings: Settings, least: float
) -> Iterator[Mixed]:
    """The mixtures are as exact as the stand-in that gives them. Each step tightens it."""
    # Only the penalty may hold the weights in some directions, so the solve must be very close.
    solver = NewtonSolver(1e-19) if settings.solver is None else settings.solver_for(whole)
    loss, allowed = whole.loss, _allowed(whole, settings, least)

    def solve(smooth: LinearObjective) -> Reached:
        nonlocal best, loss
        best, loss = optimum(smooth, best, 1e-14), smooth.loss
        return Reached(best, least or 1.0, 0.0)

    stand_ins = through_stand_ins(whole, solve, _tolerance(settings) / 100)
    for _ in range(min(settings.steps or _MOST_TRIES, _MOST_TRIES)):
        any(itertools.islice(stand_ins, _STAND_INS_A_TRY))
        mixtures = loss.mixtures(whole.scores(best), whole.targets, whole.weights)
        small = _of_mixtures(whole, mixtures, settings.rows)
        _, model = trained_on(small, solver, best)
        value = whole.value(model)
        yield Mixed(model, value, value - least <= allowed, small=small)


def _of_mixtures(
    whole: LinearObjective, mixtures: Sequence[RowMixture], count: int | None
) -> LinearObjective:
    """The problem on these mixtures. The heaviest are repeated if `count` asks for more."""
    if (needed := len(mixtures)) > (count or _MOST_ROWS):
        advice = f"the limit is {_MOST_ROWS:,}" if needed > _MOST_ROWS else "raise rows to that"
        raise InputError(f"these classes need {needed:,} mixed rows under this loss: {advice}")
    totals = np.array([mixture.amounts.sum() for mixture in mixtures])
    spare = count - needed if count else 0
    copies = 1 + np.diff(np.rint(np.cumsum(totals) / totals.sum() * spare), prepend=0).astype(int)
    sums = [
        whole.design.take(rows).transposed_times(amounts[:, None]) for rows, amounts in mixtures
    ]
    return attrs.evolve(
        whole,
        design=Design(np.repeat((np.hstack(sums) / totals).T, copies, axis=0)),
        targets=whole.targets[np.repeat([mixture.rows[0] for mixture in mixtures], copies)],
        weights=np.repeat(totals / copies, copies),
    )
