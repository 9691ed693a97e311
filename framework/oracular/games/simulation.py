"""Bounds from simulation. Draws must be fresh: none that the rule was fitted or searched on.

Draws double until the margin is small enough, or time runs short. The chance of a miss is shared
out over the doublings, and over the candidates of a maximum, so the confidence allows for both.
Margins use the normal approximation to a mean.
"""

import math
import statistics
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time, while_time_allows
from oracular.errors import OracularError
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.domains import Domain
from oracular.games.game import Context
from oracular.games.oracles import Peaks
from oracular.games.strategies import Prior
from oracular.numerics.blocks import IN_CACHE, blocks

CONFIDENCE = 0.999

Sampler: TypeAlias = Callable[[Floats, int, np.random.Generator], Floats]
"""Takes one atom and a count, and gives that many independent draws whose mean is its risk."""

JointSampler: TypeAlias = Callable[[int, np.random.Generator], Floats]
"""Takes a count, and gives that many independent columns. Each row has a mean of its own."""

FIRST_DRAWS = 2048
_PILOT_DRAWS = 128
_DIFFERENCE = 0.04
_MOST_DIRECTIONS = 4


class SimulatedRisk:
    """A risk function to search. Every atom gets the same random numbers, so it is repeatable.

    Each value is a mean of `draws` draws: by default, for an error of a quarter of the tolerance.
    """

    def __init__(
        self, sample: Sampler, domain: Domain, context: Context, *, draws: int | None = None
    ) -> None:
        self.sample, self._domain = sample, domain
        self._seed = int(context.rng.integers(2**62))
        self.draws = draws or self._enough_draws(context)

    def _enough_draws(self, context: Context) -> int:
        pilots = self._domain.sample(8, context.rng)
        losses = np.array([_checked(self.sample, at, _PILOT_DRAWS, context.rng) for at in pilots])
        error = np.clip(context.tolerance / 4, 0.01, 0.03) * abs(losses.mean(axis=1)).max()
        needed = losses.var(axis=1).max() / error**2 if error > 0 else 0
        return int(min(max(needed, 128) * context.effort**2, 2**14))

    def __call__(self, points: Floats) -> Floats:
        return self._means(points, self.draws, self._seed)

    def roughly(self, points: Floats) -> Floats:
        """Values with three times the error, on other draws."""
        return self._means(points, max(self.draws // 8, 8), self._seed + 1)

    def slopes(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Noisy gradients on fresh draws, by wide differences along a few directions."""
        domain, count = self._domain, min(self._domain.dim, _MOST_DIRECTIONS)
        gradients = np.empty_like(points)
        for index, point in enumerate(points):
            directions = np.linalg.qr(rng.standard_normal((domain.dim, count)))[0].T
            shifts = _DIFFERENCE * domain.width * directions
            probes = domain.project(np.concatenate([point + shifts, point - shifts]))
            values = self._means(probes, max(self.draws // 32, 16), int(rng.integers(2**63)))
            moves = (probes[:count] - probes[count:]) / domain.width
            rises = values[:count] - values[count:]
            gradients[index] = np.linalg.lstsq(moves, rises, rcond=0.2)[0] / domain.width
        return gradients

    def _means(self, points: Floats, count: int, seed: int) -> Floats:
        return np.array(
            [_checked(self.sample, p, count, np.random.default_rng(seed)).mean() for p in points]
        )


def _checked(sample: Sampler, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
    check_time()
    losses = sample(atom, count, rng)
    if not np.isfinite(losses).all():
        raise OracularError(f"a simulated loss at {atom} is not finite")
    return losses


class _RunningMeans:
    """Running means and standard errors of the draws at some atoms."""

    def __init__(self, sample: Sampler, atoms: Floats, rng: np.random.Generator) -> None:
        self._sample, self._atoms, self._rng = sample, atoms, rng
        self.counts = np.zeros(len(atoms), int)
        self.means, self._squares = np.zeros(len(atoms)), np.zeros(len(atoms))

    def fill(self, index: int, count: int) -> None:
        """Draw at one atom until it has `count` draws in all."""
        if count <= self.counts[index]:
            return
        for block in blocks(count - int(self.counts[index]), 8, IN_CACHE):
            more = block.stop - block.start
            losses = _checked(self._sample, self._atoms[index], more, self._rng)
            before = losses - self.means[index]
            self.counts[index] += more
            self.means[index] += before.sum() / self.counts[index]
            self._squares[index] += before @ (losses - self.means[index])

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.maximum(self._squares, 0) / (self.counts * (self.counts - 1.0)))


def simulated_maximum(
    sample: Sampler,
    candidates: Floats,
    context: Context,
    *,
    precision: float,
    most_draws: int,
    first_draws: int = FIRST_DRAWS,
) -> Bound:
    """A value above the risk at every candidate, with a margin of `precision` relative to it.

    Candidates that are clearly below the top get no more draws. `most_draws` limits the total.
    """
    running, most_draws = (
        _RunningMeans(sample, candidates, context.rng),
        most_draws * context.effort,
    )
    looks = _doublings(most_draws, first_draws)
    z = _quantile(looks * len(candidates))
    for index in range(len(candidates)):
        running.fill(index, first_draws)
    for _ in while_time_allows(range(looks)):
        tops = running.means + z * running.errors
        value = running.means[tops.argmax()]
        unsure = np.flatnonzero(tops > running.means.max() + precision * abs(value))
        unsure = unsure[running.counts[unsure] < first_draws * 2 ** (looks - 1)]
        if not len(unsure) or running.counts.sum() + running.counts[unsure].sum() > most_draws:
            break
        for index in unsure:
            running.fill(index, 2 * running.counts[index])
    margins = z * running.errors
    top = (running.means + margins).argmax()
    return Bound(
        running.means[top] + margins[top],
        Method.SIMULATION,
        margins[top],
        Maximum.SEARCHED,
        CONFIDENCE,
    )


def searched_maximum(
    sample: Sampler,
    search: Callable[[Context], Peaks],
    context: Context,
    *,
    suspects: Floats | None = None,
    first_draws: int = FIRST_DRAWS,
) -> Bound:
    """Return a simulated upper bound, from a search with twice a driver's effort.

    The peaks that `search` finds, and the (points, parameters) in `suspects`, are scored on fresh
    draws from `sample`.
    """
    peaks = search(attrs.evolve(context, effort=2 * context.effort))
    points = peaks.points if suspects is None else np.concatenate([peaks.points, suspects])
    precision = float(np.clip(context.tolerance / 8, 0.002, 0.015))
    return simulated_maximum(
        sample,
        points,
        context,
        precision=precision,
        most_draws=1024 * first_draws,
        first_draws=first_draws,
    )


def simulated_mean(
    sample: Sampler,
    prior: Prior,
    context: Context,
    *,
    precision: float,
    most_draws: int,
    first_draws: int = FIRST_DRAWS,
) -> Bound:
    """A value below the mean risk under a prior. It is a lower bound only for exact posteriors."""
    running, most_draws = (
        _RunningMeans(sample, prior.atoms, context.rng),
        most_draws * context.effort,
    )
    looks = _doublings(most_draws, first_draws)
    z = _quantile(looks)
    for look in while_time_allows(range(looks)):
        for index, weight in enumerate(prior.weights):
            running.fill(index, 64 + round(weight * first_draws * 2**look))
        mean, margin = (
            prior.weights @ running.means,
            z * np.linalg.norm(prior.weights * running.errors),
        )
        if margin <= precision * abs(mean):
            break
    return Bound(mean - margin, Method.SIMULATION, margin, confidence=CONFIDENCE)


def joint_maximum(
    sample: JointSampler,
    context: Context,
    *,
    precision: float,
    most_draws: int,
    first_draws: int = FIRST_DRAWS,
) -> Bound:
    """A value above each of some means, where one draw gives a term for all of them.

    Terms that are reweighted have long tails, for which the normal margin is too small. So it
    gains the second term of Bernstein's inequality, at the largest deviation that was seen.
    """
    looks = _doublings(most_draws * context.effort, first_draws)
    terms = sample(first_draws, context.rng)
    z, origin = _quantile(looks * len(terms)), terms.mean(axis=1)
    count, sums, squares, reach = 0, *np.zeros((3, len(terms)))
    for look in while_time_allows(range(looks)):
        terms = (sample(count, context.rng) if look else terms) - origin[:, None]
        if not np.isfinite(terms).all():
            raise OracularError("a simulated loss is not finite")
        count, sums = count + terms.shape[1], sums + terms.sum(axis=1)
        squares, reach = squares + (terms**2).sum(axis=1), np.maximum(reach, abs(terms).max(axis=1))
        # Squares about the first mean are never less than those about the latest.
        means, margins = origin + sums / count, z * (np.sqrt(squares) + z / 3 * reach) / count
        top = (means + margins).argmax()
        if means[top] + margins[top] <= means.max() + precision * abs(means.max()):
            break
    value = means[top] + margins[top]
    return Bound(value, Method.SIMULATION, margins[top], Maximum.SEARCHED, CONFIDENCE)


def _doublings(most_draws: int, first_draws: int) -> int:
    return 1 + max(math.floor(math.log2(most_draws / first_draws)), 0)


def _quantile(chances: int) -> float:
    return -statistics.NormalDist().inv_cdf((1 - CONFIDENCE) / chances)
