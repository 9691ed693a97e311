"""The exact law of the sorted counts, which are a partition of the sample size.

Symbols join one level at a time, the rarest first. A state is the partition that those so far have
drawn, and it carries its chance divided by pᵗ, for t draws and the latest probability p. One sparse
matrix N then adds a symbol that was seen, whatever its probability, and (I + N)ᵐ adds a level.
"""

import itertools
import math

import numpy as np
from scipy import sparse, special

from oracular.arrays import Floats, Ints
from oracular.numerics.blocks import blocks
from oracular.numerics.cache import RowCache
from oracular_plugins.entropy.levels import probabilities, split
from oracular_plugins.entropy.profiles import Profiles

_MOST_SAMPLES = 400  # past this, multinomial coefficients overflow


def count(symbols: int, samples: int) -> float:
    """Count the partitions of `samples` into at most `symbols` parts: ∞ if far too many."""
    if samples > _MOST_SAMPLES:
        return math.inf
    ways = [1] + [0] * samples
    for part in range(1, min(symbols, samples) + 1):
        for total in range(part, samples + 1):
            ways[total] += ways[total - part]
    return ways[samples]


class Partitions:
    """The nodes of a game: every partition of `samples` into at most `symbols` parts.

    Attributes:
        profiles: The profile of each node.
        log_law: The logarithm of `law`, cached, since most atoms stay from one round to the next.
    """

    def __init__(self, symbols: int, samples: int) -> None:
        self._samples = samples
        self.log_law = RowCache(lambda points: np.log(np.maximum(self.law(points), 1e-300)))
        states = _states(symbols, samples)
        # A sum of random numbers, one for each part, tells partitions apart in any order.
        self._codes = np.random.default_rng(0).integers(2**56, size=samples + 1)
        self._codes[0] = 0
        keys = self._codes[states].sum(axis=1)
        order = np.lexsort([keys, states.sum(axis=1)])
        states, keys = states[order], keys[order]
        totals, lengths = states.sum(axis=1), (states > 0).sum(axis=1)
        self._whole = slice(int(np.searchsorted(totals, samples)), None)
        self._keys, self._totals = keys[self._whole], totals
        self._shapes = totals * (states.shape[1] + 1) + lengths
        self._longest = states.shape[1]

        # Scaled so that the weights of a whole partition multiply to about its coefficient.
        parts = np.arange(samples + 1)
        log_weights = parts * math.log(samples / math.e) - special.gammaln(parts + 1)
        self._log_unit = -log_weights[samples]
        profiles = Profiles.of(states)
        orderings = special.gammaln(parts + 1)[profiles.repeats].sum(axis=1)
        self._even = np.exp(profiles.total(log_weights[profiles.counts]) - orderings)[:, None]
        self.profiles = Profiles(profiles.counts[self._whole], profiles.repeats[self._whole])

        rows, columns = np.nonzero(profiles.repeats)
        added, by_key = profiles.counts[rows, columns], np.argsort(keys)
        before = by_key[np.searchsorted(keys[by_key], keys[rows] - self._codes[added])]
        entries = np.exp(log_weights)[added], (rows.astype(np.int32), before.astype(np.int32))
        add = sparse.csr_array(entries, shape=(len(keys), len(keys)))
        self._complete = add[self._whole, : self._whole.start]
        # With k symbols still to be seen, only states that leave k draws matter: ever fewer.
        self._ends = np.searchsorted(totals, samples - np.arange(self._longest + 1), "right")
        self._adds = [add[:after, :before] for after, before in itertools.pairwise(self._ends)]

    def index(self, profiles: Profiles) -> Ints:
        """Return the index of each sample's node."""
        keys = (profiles.repeats * self._codes[profiles.counts]).sum(axis=1)
        return np.asarray(np.searchsorted(self._keys, keys))

    def law(self, points: Floats) -> Floats:
        """Return the (points, nodes) probabilities, for some points of `Levels`."""
        sizes, chances = _rising(points)
        laws = np.empty((len(points), len(self._keys)))
        if not len(points):
            return laws
        # Distributions of like shape share their steps.
        order = np.lexsort(np.digitize(sizes[:, :0:-1], [1, 2, 4, 9]).T)
        for rows in blocks(len(order), max(len(self._totals), 2**21 / 48), 2**21):
            block = order[rows]
            laws[block] = self._law(sizes[block].T, chances[block].T).T
        return laws

    def _law(self, sizes: Floats, chances: Floats) -> Floats:
        """Return (nodes, points) probabilities, from (levels, points) sizes and probabilities."""
        falling = np.cumprod(np.maximum(sizes[0] - np.arange(self._longest)[:, None], 0), axis=0)
        ways = np.concatenate([np.ones((1, sizes.shape[1])), falling])
        later = [level for level in range(1, len(sizes)) if sizes[level].any()]
        first = self._powers(chances[0] / chances[later[0]])[:, None] * ways
        state = first.reshape(-1, sizes.shape[1]).take(self._shapes, axis=0)
        state *= self._even
        for previous, level in zip([None, *later], later, strict=False):
            if previous is not None:
                state *= self._powers(chances[previous] / chances[level]).take(self._totals, axis=0)
            # Horner's rule for the binomial expansion, which ends since N is nilpotent.
            size = sizes[level]
            most = int(min(size.max(), self._longest))
            inner = state[: self._ends[most]]
            for seen in range(most, 0, -1):
                last = seen == 1 and level == later[-1]
                inner = (self._complete if last else self._adds[seen - 1]) @ inner
                if (size != 1).any():
                    inner *= np.maximum(size - seen + 1, 0) / seen
                inner += state[self._whole] if last else state[: len(inner)]
            state = inner
        return np.asarray(state * np.exp(self._log_unit + self._samples * np.log(chances[-1])))

    def _powers(self, ratios: Floats) -> Floats:
        logs = np.arange(self._samples + 1)[:, None] * np.log(ratios)
        return np.where(logs > -650, np.exp(np.maximum(logs, -650)), 0)


def _rising(points: Floats) -> tuple[Floats, Floats]:
    """Sizes and probabilities: the rarest level first, then the unused, and the likeliest last."""
    sizes, chances = split(points)[0][:, ::-1].copy(), probabilities(points)[:, ::-1].copy()
    rows, rarest = np.arange(len(sizes)), (sizes > 0).argmax(axis=1)
    size, chance = sizes[rows, rarest], chances[rows, rarest]
    alone = rarest == sizes.shape[1] - 1
    sizes[rows, rarest] = alone
    sizes[:, 0] = size - alone
    return sizes, np.maximum(chances, chance[:, None])


def _states(symbols: int, samples: int) -> Ints:
    """Each whole partition, and each of fewer draws that leaves a symbol free to finish it."""
    longest = min(symbols, samples)
    layer = np.zeros((1, longest), np.int16)
    layers = [layer]
    for place in range(longest):
        left = samples - layer.sum(axis=1)
        largest = np.minimum(left, layer[:, place - 1] if place else samples)
        if place == symbols - 1:
            layer = layer[ends := (left > 0) & (left == largest)]
            layer[:, place] = left[ends]
        else:
            layer = np.repeat(layer, largest, axis=0)
            layer[:, place] = np.repeat(np.cumsum(largest), largest) - np.arange(len(layer))
        layers.append(layer)
    return np.concatenate(layers).astype(np.intp)
