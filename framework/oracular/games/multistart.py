"""A max oracle for any number of parameters: projected ascent from many starts at once."""

from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.oracles import Differentiable, MaxOracle, Objective, Peaks, distances

_DIFFERENCE = 1e-6
_SMALLEST_MOVE = 1e-8
_SPACING = 0.05  # between the starts that are picked to climb, in the unit cube
_MOST_COMPARED = 1000


@attrs.frozen
class MultiStart(MaxOracle):
    """Climbs from the hints and from random starts, by differences if there is no gradient.

    Args:
        starts: How many random points to draw.
        steps: The most steps of each climb.
        apart: Peaks closer than this in the domain's unit cube count as one.
        climbers: If given, only this many of the points climb: the highest that lie apart.
            Points between the hints then compete too, and the climbs are quasi-Newton.
        sample: Takes the domain, a count and a generator, and draws the random points. By
            default they are the domain's own sample.
    """

    starts: int = 64
    steps: int = 100
    apart: float = 1e-4
    climbers: int | None = None
    sample: Callable[[Domain, int, np.random.Generator], Floats] | None = None

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        points = (self.sample or type(domain).sample)(domain, self.starts, rng)
        if hints is not None:
            points = np.concatenate([hints, points])
        if self.climbers is not None:
            if hints is not None and len(hints) > 1:
                points = np.concatenate([points, _between(hints, domain, self.starts, rng)])
            best = _highest_apart(points, objective(points), domain, max(self.apart, _SPACING))
            points, values = best.points[: self.climbers], best.values[: self.climbers]
            if not self.steps:
                return Peaks(points, values)
        ascend = climb if self.climbers is None else _climb_by_bfgs
        return Peaks.among(*ascend(objective, domain, points, self.steps), domain, self.apart)


def _between(hints: Floats, domain: Domain, count: int, rng: np.random.Generator) -> Floats:
    """Points between neighbouring hints, and hints with one coordinate taken from another.

    A nearly minimax rule has the same risk at all the prior's atoms, and peaks between them.
    """
    count, unit = min(count, 8 * len(hints)), domain.to_unit(hints)
    some, others = rng.integers(len(hints), size=(2, count))
    neighbours = distances(unit, unit).argsort(axis=1)[:, 1 : 1 + 3 * domain.dim]
    beside = neighbours[some, rng.integers(neighbours.shape[1], size=count)]
    points = hints[some] + rng.random((count, 1)) * (hints[beside] - hints[some])
    crossed = np.arange(domain.dim) == rng.integers(2 * domain.dim, size=(count, 1))
    return domain.project(np.where(crossed, hints[others], points))


def _highest_apart(points: Floats, values: Floats, domain: Domain, apart: float) -> Peaks:
    """`Peaks.among` for thousands of points: only the best in each small cell is compared."""
    order = np.argsort(-values, kind="stable")
    cells = np.floor(domain.to_unit(points[order]) / apart)
    kept = order[np.sort(np.unique(cells, return_index=True, axis=0)[1])[:_MOST_COMPARED]]
    return Peaks.among(points[kept], values[kept], domain, apart)


def climb(
    objective: Objective, domain: Domain, starts: Floats, steps: int
) -> tuple[Floats, Floats]:
    """Where projected gradient ascent with Barzilai–Borwein steps ends, and the values there."""
    points = starts.copy()
    values, slopes = with_slopes(objective, domain, points)
    rates = 0.02 / np.maximum(abs(slopes).max(axis=1), 1e-300)
    live = np.arange(len(points))
    for _ in range(steps):
        trial = domain.project(points[live] + domain.width * rates[live, None] * slopes[live])
        move = (trial - points[live]) / domain.width
        moving = abs(move).max(axis=1) > _SMALLEST_MOVE
        live, trial, move = live[moving], trial[moving], move[moving]
        if not len(live):
            break
        trial_values, trial_slopes = with_slopes(objective, domain, trial)
        rose = trial_values > values[live]
        squared = (move**2).sum(axis=1)
        bend = np.maximum(((slopes[live] - trial_slopes) * move).sum(axis=1), 0)
        secant = squared / (bend + squared / (20 * rates[live]))
        rates[live] = np.where(rose, secant, np.minimum(secant, rates[live] / 3))
        risen = live[rose]
        points[risen], values[risen], slopes[risen] = (
            trial[rose],
            trial_values[rose],
            trial_slopes[rose],
        )
    return points, values


def _climb_by_bfgs(
    objective: Objective, domain: Domain, starts: Floats, steps: int
) -> tuple[Floats, Floats]:
    """Like `climb`, by BFGS on the projected gradient, which can follow a narrow ridge."""

    def with_free_slopes(points: Floats) -> tuple[Floats, Floats]:
        """Values, and the part of each gradient that the boundary lets it follow."""
        values, slopes = with_slopes(objective, domain, points)
        nudge = _DIFFERENCE / np.maximum(abs(slopes).max(axis=1, keepdims=True), 1e-300)
        moved = domain.project(points + domain.width * nudge * slopes)
        return values, (moved - points) / domain.width / nudge

    points, eye = starts.copy(), np.eye(domain.dim)
    values, free = with_free_slopes(points)
    inverses = np.zeros((len(points), *eye.shape))  # of minus the Hessian; zero until one is known
    reach, live = np.full(len(points), 0.03), np.arange(len(points))
    for _ in range(steps):
        known = np.asarray(inverses[live].any(axis=(1, 2)))
        heading = np.where(
            known[:, None], (inverses[live] @ free[live, :, None])[..., 0], free[live]
        )
        length = np.maximum(abs(heading).max(axis=1), 1e-300)
        wanted = np.where(known, np.minimum(length, reach[live]), reach[live])
        trial = domain.project(
            points[live] + domain.width * heading / length[:, None] * wanted[:, None]
        )
        gain = (free[live] * heading).sum(axis=1) / length * wanted
        going = (wanted > _SMALLEST_MOVE) & (gain > 1e-11 * abs(values).max())
        live, trial, known, wanted = live[going], trial[going], known[going], wanted[going]
        if not len(live):
            break
        trial_values, trial_free = with_free_slopes(trial)
        move, change = (trial - points[live]) / domain.width, free[live] - trial_free
        rose, bend = trial_values > values[live], (move * change).sum(axis=1)
        curved = bend > 1e-8 * np.linalg.norm(move, axis=1) * np.linalg.norm(change, axis=1)
        s, y, sy = move[curved, :, None], change[curved, :, None], bend[curved, None, None]
        before = np.where(known[curved, None, None], inverses[live[curved]], eye * sy / (y.mT @ y))
        turn = eye - s @ y.mT / sy
        inverses[live[curved]] = turn @ before @ turn.mT + s @ s.mT / sy
        inverses[live[~curved]] *= np.where(rose[~curved], 3, 0)[:, None, None]
        reach[live] = np.where(rose, np.maximum(reach[live], 3 * wanted).clip(max=0.5), wanted / 3)
        risen = live[rose]
        points[risen], values[risen], free[risen] = (
            trial[rose],
            trial_values[rose],
            trial_free[rose],
        )
    return points, values


def with_slopes(objective: Objective, domain: Domain, points: Floats) -> tuple[Floats, Floats]:
    """Values, and gradients in the unit cube."""
    if isinstance(objective, Differentiable):
        values, gradients = objective.with_gradient(points)
        return values, gradients * domain.width
    shifts = np.diag(_DIFFERENCE * domain.width)
    offsets = np.concatenate([np.zeros((1, domain.dim)), shifts, -shifts])
    # The objective may be undefined outside the set, so the probes are projected too.
    probes = domain.project((points[:, None] + offsets).reshape(-1, domain.dim))
    probed = objective(probes).reshape(len(points), -1)
    ahead, behind = np.split(probed[:, 1:], 2, axis=1)
    return probed[:, 0].copy(), (ahead - behind) / (2 * _DIFFERENCE)
