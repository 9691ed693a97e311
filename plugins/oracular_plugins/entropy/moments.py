"""Exact second moments of Σ a(count) over the symbols seen, jointly with how many those are.

Multinomial counts are independent Poisson counts, given that their total is n. That condition is
one Fourier coefficient, so a pair of symbols costs a sum over about √n frequencies. At each
frequency the other symbols are independent, so the number of them seen has a mean and a variance.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from oracular.arrays import Bools, Floats, Ints
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular_plugins.entropy.levels import entropy, probabilities, split

Complexes: TypeAlias = NDArray[np.complex128]
Terms: TypeAlias = Callable[[Ints], Floats]
"""Takes counts, and adds an axis of statistics before their last. A count of 0 must give 0."""

_SURELY_SEEN = 40.0  # expected draws


class CountMoments:
    """Second moments of additive statistics, for `samples` draws on `symbols` symbols."""

    def __init__(self, symbols: int, samples: int) -> None:
        self._samples, self._most_seen = samples, min(symbols, samples)
        # Eight standard deviations of the total, so that nothing wraps round.
        self._size = size = fft.next_fast_len(math.ceil(8 * math.sqrt(samples)) + 14, real=True)
        self._frequencies = np.arange(size // 2 + 1)
        self._roots = np.exp(-2j * np.pi * np.arange(size) / size)
        self._exponent = np.expm1(-2j * np.pi * self._frequencies / size)
        self._mirrored = np.where((self._frequencies == 0) | (2 * self._frequencies == size), 1, 2)
        picker = self._roots[-samples * self._frequencies % size]
        self._picker = picker / (self._mirrored * picker @ np.exp(samples * self._exponent)).real

    def of(self, points: Floats, terms: Terms, width: int, *, with_seen: bool) -> Floats:
        """Return E[kʲ S Sᵀ] as (points, powers, width, width): j is 0, or if `with_seen` 0 to 2.

        S sums the `width` terms over the symbols, and the entropy is taken off its first entry. k
        is the number of symbols seen, as a share of the most that could be.
        """
        moments = np.empty((len(points), 3 if with_seen else 1, width, width))
        used = (split(points)[0] > 0).sum(axis=1)
        for count in np.unique(used):
            rows = np.flatnonzero(used == count)
            for part in blocks(len(rows), 2 * self._size * width * count, IN_CACHE):
                block = rows[part]
                moments[block] = self._of(points[block, : 2 * count], terms, with_seen)
        return moments

    def _of(self, points: Floats, terms: Terms, with_seen: bool) -> Floats:
        """Arrays are by distribution first, and by count or frequency last."""
        samples, size = self._samples, self._size
        sizes, rates = split(points)[0], samples * probabilities(points)[..., None]
        first, counts, poisson = self._poisson(rates)
        values = terms(counts)
        values[:, :, 0] -= counts * (entropy(points) / samples)[:, None, None]
        weighted = poisson[:, :, None] * values
        shifts = self._roots[first * self._frequencies % size][:, :, None] if first.any() else 1

        levels = np.eye(sizes.shape[1])
        one, other = np.nonzero(np.tri(len(levels)))
        pairs = sizes[:, one] * np.where(one == other, (sizes[:, one] - 1) / 2, sizes[:, other])
        exist = pairs.any(axis=0)
        one, other, pairs = one[exist], other[exist], pairs[:, exist]
        taken = np.vstack([levels, levels[one] + levels[other]])
        left, ways = np.maximum(sizes[:, None] - taken, 0), np.hstack([sizes, pairs])[..., None]
        # For each way to take out one symbol or two, the transform of the others' total.
        rest = (_exp(left @ rates, self._exponent, ways) * self._picker)[:, :, None]
        if with_seen:
            rest = self._times_powers(rest[:, :, 0], taken.sum(axis=1), left, rates)

        # For each count of one symbol, the chance that the others make up the total.
        alone = size * fft.irfft((rest[:, : len(levels)] * shifts).conj(), size)
        alone = alone[:, :, :, None, : counts.shape[2]] * weighted[:, :, None]
        moments = _contracted(alone, values)
        if len(one):
            spectra = fft.rfft(weighted, size) * shifts
            first_of_pair = (
                rest[:, len(levels) :, :, None] * (spectra * self._mirrored)[:, one, None]
            )
            second = spectra.conj().take(other, axis=1)
            cross = _contracted(first_of_pair.view(float), second.view(float))
            moments += cross + cross.mT
        return moments

    def _poisson(self, rates: Floats) -> tuple[Ints, Ints, Floats]:
        """A window of counts about each rate: its first, all of them, and their chances."""
        length = min(self._size, self._samples + 1)
        first = np.maximum(rates - self._size // 2, 0).astype(np.intp)
        counts = first + np.arange(length)
        logs = np.cumsum(np.log(rates / np.maximum(counts, 1)), axis=2)
        poisson = np.exp(np.maximum(logs - logs.max(axis=2, keepdims=True), -200))
        below = (first > 0) * special.pdtr(np.maximum(first - 1, 0), rates)
        whole = special.pdtr(first + length - 1, rates) - below
        poisson *= whole / poisson.sum(axis=2, keepdims=True)
        return first, np.minimum(counts, self._samples), poisson

    def _times_powers(self, rest: Complexes, out: Floats, left: Floats, rates: Floats) -> Complexes:
        """Times 1, k and k², where `out` symbols were seen, and those `left` may have been."""
        unseen = _exp(-np.minimum(rates, _SURELY_SEEN), self._exponent + 1, rates < _SURELY_SEEN)
        each = np.concatenate([1 - unseen, unseen * (1 - unseen) / self._most_seen], axis=2)
        sums = (left / self._most_seen @ each.view(float)).view(complex)
        mean, variance = np.split(sums, 2, axis=2)
        mean = mean + out[:, None] / self._most_seen
        return np.stack([rest, rest * mean, rest * (mean * mean + variance)], axis=2)


def _contracted(left: Floats, right: Floats) -> Floats:
    """Sums products over the second axis and the last."""
    count, parts, powers, width, length = left.shape
    products = left.reshape(count, parts, powers * width, length) @ right.mT
    return np.asarray(products.sum(axis=1).reshape(count, powers, width, width))


def _exp(factors: Floats, exponents: Complexes, scale: Floats | Bools) -> Complexes:
    """scale × exp(factors × exponents), by a tangent: five times as fast as a complex exp."""
    tangent = np.tan(factors * (exponents.imag / 2))
    square = tangent * tangent
    size = scale * np.exp(np.maximum(factors * exponents.real, -300)) / (1 + square)
    found = np.empty(size.shape, complex)
    found.real, found.imag = size * (1 - square), 2 * size * tangent
    return found
