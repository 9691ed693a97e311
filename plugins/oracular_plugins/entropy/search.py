"""A max oracle for `Levels`, where sizes are whole numbers and so have no gradient."""

from collections.abc import Sequence

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.oracles import MaxOracle, Objective, Peaks, distances
from oracular.games.simulation import SimulatedRisk
from oracular_plugins.entropy.approximate_risk import RiskWithApproximation
from oracular_plugins.entropy.levels import Levels, join, split

_MASS, _SIZE, _FILL, _SPLIT, _MERGE = range(5)
_CHANCES = (0.52, 0.28, 0.04, 0.1, 0.06)
_ROUGH_STEPS = (12, 30, 60)  # steps, after each run of which a third of the points go on


@attrs.frozen
class LevelSearch(MaxOracle):
    """Random local search, from the best of the hints and of several pools of starting points.

    Attributes:
        climbers: The number of points that are improved.
        steps: The number of changes tried on each, and then as many again on the best quarter.
        pairs: Whether to add a pool with spikes of two heights, which few climbers would reach.
        suspects: More hints, of any number of levels.
        corner: Whether to add a pool in which one symbol has most of the mass.
        rough_starts: For each climber, how many starts first climb an approximate risk, if any.
    """

    climbers: int
    steps: int
    pairs: bool = False
    suspects: Sequence[Floats] = ()
    corner: bool = False
    rough_starts: int = 0

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        assert isinstance(domain, Levels)
        climbers, steps, rough = self.climbers, self.steps, objective
        if isinstance(objective, SimulatedRisk):  # each value then costs thousands of draws
            climbers, steps, rough = min(climbers, 18), min(steps, 12), objective.roughly
        pools = [
            domain.sample((4 if self.pairs else 8) * climbers, rng),
            spike_grid(domain, 4 * climbers, rng),
        ]
        if self.pairs:
            pools.append(two_spikes(domain, 12 * climbers, rng))
        if self.corner:
            pools.append(dominated(domain, 6 * climbers, rng))
        if self.rough_starts and isinstance(objective, RiskWithApproximation):
            pools.append(
                _rough_peaks(objective.approximate, domain, self.rough_starts * climbers, rng)
            )
        if hints is not None:
            suspects = [each[:, : domain.dim] for each in self.suspects]
            pools.append(np.concatenate([domain.embed(each) for each in (hints, *suspects)]))
        share = climbers // len(pools)
        points = np.concatenate([_spread(pool, rough(pool), domain, share) for pool in pools])
        values, strides = objective(points), np.full(len(points), 0.25)
        for step in range(2 * steps):
            # The second half polishes the leaders.
            live = np.argsort(-values)[: len(points) if step < steps else len(points) // 4 + 1]
            points[live], values[live], strides[live] = _climbed(
                objective, points[live], values[live], strides[live], domain, rng
            )
        return Peaks.among(points, values, domain, 1e-3)


def spike_grid(domain: Levels, count: int, rng: np.random.Generator) -> Floats:
    """About `count` distributions of the least favourable shape: spikes, and the rest even."""
    rest, rungs = domain.symbols - 1, max(round(count**0.5 / 2), 1)
    shares = (np.arange(rungs) + rng.random()) / rungs
    sizes = np.unique(np.rint([rest, *np.maximum(rest * shares, 1), *rest**shares]))
    steps = max(count // len(sizes), 2)
    masses = np.sin(np.pi / 2 * (np.arange(steps) + rng.random()) / steps) ** 1.5
    several = domain.spikes(rest, masses[rng.integers(2) :: 2], [2, 3, 4, 6, 9])
    return np.concatenate([domain.spikes(sizes, np.append(masses, 0)), several])


def two_spikes(domain: Levels, count: int, rng: np.random.Generator) -> Floats:
    """Distributions with a few spikes of one height, a few of another, and the rest even."""
    sizes = rng.geometric([0.7, 0.35], (count, 2))
    rest = np.maximum(domain.symbols - sizes.sum(axis=1, keepdims=True), 0)
    points = join(np.hstack([sizes, rest]), rng.dirichlet([2.5, 1.7, 1.7], count))
    return domain.embed(points[:, : domain.dim])


def dominated(domain: Levels, count: int, rng: np.random.Generator) -> Floats:
    """Distributions of any shape, squeezed in beside one symbol that has most of the mass."""
    sizes, masses = (each[:, : domain.levels - 1] for each in split(domain.sample(count, rng)))
    left = rng.uniform(0.05, 0.7, (count, 1)) ** 2
    masses = np.hstack([1 - left, left * masses / masses.sum(axis=1, keepdims=True)])
    return domain.project(join(np.hstack([np.ones((count, 1)), sizes]), masses))


def _shoulders(domain: Levels, count: int, rng: np.random.Generator) -> Floats:
    """Distributions with up to three spikes, a level of any size, and the rest even."""
    spikes = rng.binomial([1, 2], [0.85, 0.25], (count, 2))
    level = np.rint((domain.symbols / 2) ** np.sqrt(rng.random((count, 1))))
    rest = np.maximum(domain.symbols - level - spikes.sum(axis=1, keepdims=True), 0)
    points = join(np.hstack([level, rest, spikes]), rng.dirichlet([1.5, 1.5, 2.5, 1], count))
    return domain.embed(points[:, : domain.dim])


def _rough_peaks(rough: Objective, domain: Levels, count: int, rng: np.random.Generator) -> Floats:
    """Climb from many starts before ranking them, since the foot of a narrow peak is not high."""
    few = Levels(domain.symbols, min(domain.levels, 5))
    kinds = (_shoulders, _shoulders, _shoulders, two_spikes, dominated, Levels.sample)
    points = np.concatenate([kind(few, count // len(kinds), rng) for kind in kinds])
    values, strides = rough(points), np.full(len(points), 0.25)
    for steps in _ROUGH_STEPS:
        for _ in range(steps):
            points, values, strides = _climbed(rough, points, values, strides, few, rng)
        kept = np.argsort(-values)[: len(points) // 3 + 1]
        points, values, strides = points[kept], values[kept], strides[kept]
    return domain.embed(points)


def _climbed(
    objective: Objective,
    points: Floats,
    values: Floats,
    strides: Floats,
    domain: Levels,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """Try one random change on each point. Return the new points, values and step sizes."""
    moves = rng.choice(len(_CHANCES), len(points), p=_CHANCES)
    trials = _changed(points, moves, strides, domain, rng)
    tried = objective(trials)
    rose = tried > values
    strides = np.clip(strides * np.where(rose, 1.6, np.where(moves == _MASS, 0.8, 1)), 1e-3, 1)
    return np.where(rose[:, None], trials, points), np.where(rose, tried, values), strides


def _spread(points: Floats, values: Floats, domain: Levels, count: int) -> Floats:
    """The highest points, with those that stand beside a higher one put last."""
    order = np.argsort(-values)[: 6 * count]
    unit = domain.to_unit(points[order])
    crowded = np.tril(distances(unit, unit) < 0.03, -1).any(axis=1)
    return points[order[np.argsort(crowded, kind="stable")[:count]]]


def _changed(
    points: Floats, moves: np.ndarray, strides: Floats, domain: Levels, rng: np.random.Generator
) -> Floats:
    sizes, masses = (each.copy() for each in split(points))
    rows, used = np.arange(len(points)), (sizes > 0).sum(axis=1)
    level = rng.integers(used)
    size, mass = sizes[rows, level], masses[rows, level]

    shaken = strides[:, None] * rng.standard_normal(masses.shape)
    masses *= np.exp(shaken * (moves == _MASS)[:, None])

    change = size * strides * rng.standard_normal(len(rows))
    resized = np.maximum(size + np.copysign(np.ceil(abs(change)), change), 1)
    resized = np.where(moves == _FILL, size + domain.symbols - sizes.sum(axis=1), resized)
    at = (moves == _SIZE) | (moves == _FILL)
    sizes[at, level[at]] = resized[at]
    # Half the time it is each symbol's probability that stays, and not the level's mass.
    at &= rng.random(len(rows)) < 0.5
    masses[at, level[at]] *= (resized / size)[at]

    # A new level is cut from an old one or, from a lone symbol, made of unused ones.
    at = (moves == _SPLIT) & (used < domain.levels)
    cut = np.floor(np.where(size > 1, size / 2 + 1, domain.symbols) ** rng.random(len(rows)) ** 2)
    share = np.where(size > 1, cut / size, 0.1) * np.exp(rng.standard_normal(len(rows)))
    sizes[at, used[at]], masses[at, used[at]] = cut[at], (mass * share)[at]
    sizes[at, level[at]] -= np.where(size > 1, cut, 0)[at]
    masses[at, level[at]] *= np.where(size > 1, 1 - cut / size, 1)[at]

    at = (moves == _MERGE) & (level > 0)
    for each in (sizes, masses):
        each[at, level[at] - 1] += each[at, level[at]]
        each[at, level[at]] = 0
    return domain.project(join(sizes, masses))
