"""Distributions with few distinct probabilities, which is what worst cases turn out to be.

A point is (size, mass, size, mass, ...): `size` symbols share `mass` equally. The likeliest come
first, and unused levels are zeros at the end.
"""

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats, Ints
from oracular.games.domains import Domain
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular_plugins.entropy.profiles import Profiles, runs

_LEAST_MASS = 1e-7


class Levels(Domain):
    """Distributions on at most `symbols` symbols, with at most `levels` positive probabilities."""

    def __init__(self, symbols: int, levels: int) -> None:
        self.symbols, self.levels = symbols, min(levels, symbols)
        super().__init__(np.zeros(2 * self.levels), np.tile([symbols, 1], self.levels))

    def project(self, points: Floats) -> Floats:
        sizes, masses = split(points)
        sizes = np.where(masses > _LEAST_MASS, np.clip(np.rint(sizes), 0, self.symbols), 0)
        empty = ~sizes.any(axis=1)
        masses = np.where(sizes > 0, masses, 0)
        sizes[empty, 0] = masses[empty, 0] = 1
        while (excess := np.maximum(sizes.sum(axis=1) - self.symbols, 0)).any():
            largest = np.arange(len(sizes)), sizes.argmax(axis=1)
            sizes[largest] = np.maximum(sizes[largest] - excess, 1)
        masses /= masses.sum(axis=1, keepdims=True)
        # Rounded, so that levels of one probability keep their order.
        order = np.argsort(-np.round(masses / np.maximum(sizes, 1), 14), axis=1, kind="stable")
        return join(np.take_along_axis(sizes, order, 1), np.take_along_axis(masses, order, 1))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        shape = (count, self.levels)
        few = np.exp(rng.random(shape) * np.log(min(self.symbols, 8) + 1))
        many = np.exp(rng.random(shape) * np.log(self.symbols + 1))
        sizes = np.floor(np.choose(rng.integers(3, size=shape), [np.ones(shape), few, many]))
        bulk = [many[:, 0], rng.uniform(1, self.symbols, count), np.full(count, self.symbols)]
        sizes[:, 0] = np.choose(rng.integers(3, size=count), bulk)
        used = np.minimum(rng.geometric(0.5, count) + (rng.random(count) < 0.8), self.levels)
        masses = rng.exponential(size=shape) * (np.arange(self.levels) < used[:, None])
        return self.project(join(sizes, masses))

    def spikes(self, sizes: ArrayLike, masses: ArrayLike, heavy: ArrayLike = 1) -> Floats:
        """Return each combination in which `heavy` symbols share a mass, and others the rest."""
        count, mass, size = (each.ravel() for each in np.meshgrid(heavy, masses, sizes))
        points = np.column_stack([count, mass, size, 1 - mass])
        return self.embed(points)

    def embed(self, points: Floats) -> Floats:
        """Return points that have fewer levels as points of this domain."""
        return self.project(np.pad(points, [(0, 0), (0, self.dim - points.shape[1])]))

    def to_unit(self, points: Floats) -> Floats:
        sizes, masses = split(points)
        return join(np.log1p(sizes) / np.log1p(self.symbols), masses)

    def from_unit(self, unit: Floats) -> Floats:
        sizes, masses = split(unit)
        return self.project(join(np.expm1(sizes * np.log1p(self.symbols)), masses))


def split(points: Floats) -> tuple[Floats, Floats]:
    """Return the sizes and the masses, each (points, levels)."""
    return points[:, 0::2], points[:, 1::2]


def join(sizes: Floats, masses: Floats) -> Floats:
    """The inverse of `split`."""
    return np.stack([sizes, masses], axis=2).reshape(len(sizes), 2 * sizes.shape[1])


def probabilities(points: Floats) -> Floats:
    """Return the probability of one symbol at each level, (points, levels): 0 if it is unused."""
    sizes, masses = split(points)
    return np.asarray(masses / np.maximum(sizes, 1))


def entropy(points: Floats) -> Floats:
    """Return the entropy of each distribution, in nats."""
    logs = np.log(np.maximum(probabilities(points), 1e-300))
    return np.asarray(-(split(points)[1] * logs).sum(axis=1))


def draw(points: Floats, samples: int, rng: np.random.Generator) -> Profiles:
    """Draw one sample of that size from each distribution."""
    size = 2 * min(split(points)[0].sum(axis=1).max(), samples)
    parts = [
        (rows, Profiles.of(_counts(points[rows], samples, rng)))
        for rows in blocks(len(points), size, IN_CACHE)
    ]
    counts = np.ones((len(points), max(each.counts.shape[1] for _, each in parts)), np.intp)
    repeats = np.zeros_like(counts)
    for rows, each in parts:
        place = np.s_[rows, : each.counts.shape[1]]
        counts[place], repeats[place] = each.counts, each.repeats
    return Profiles(counts, repeats)


def _counts(points: Floats, samples: int, rng: np.random.Generator) -> Ints:
    """Draw counts. The time grows with the number of symbols or of draws, whichever is less."""
    sizes, masses = split(points)[0].astype(np.intp), split(points)[1]
    support = sizes.sum(axis=1)
    if 5 * support.max() < samples:
        # Unused cells go first, since the last cell collects any rounding error.
        each = np.zeros((len(points), support.max()))
        used = np.arange(support.max())[::-1] < support[:, None]
        each[used] = np.repeat(probabilities(points).ravel(), sizes.ravel())
        return rng.multinomial(samples, each * (1 - 1e-12))
    totals = rng.multinomial(samples, masses[:, ::-1])[:, ::-1].ravel()
    firsts = np.repeat((np.cumsum(sizes, axis=1) - sizes).ravel(), totals)
    places = firsts + rng.random(len(firsts)) * np.repeat(sizes.ravel(), totals)
    drawn, width = places.astype(np.int32).reshape(-1, samples), support.max()
    if width > 4 * samples:
        return runs(np.sort(drawn, axis=1))[1]
    cells = drawn + width * np.arange(len(points))[:, None]
    return np.bincount(cells.ravel(), minlength=width * len(points)).reshape(-1, width)
