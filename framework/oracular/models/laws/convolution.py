"""The law of a sum of n draws from a natural exponential family, by Fourier inversion.

Convolution commutes with tilting, so one measure serves all the family. A Fourier transform gives
a density to rounding only near its mode, so each stretch of the measure comes from its own tilt.
"""

import attrs
import numpy as np
import scipy

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.models.laws.adapters import DataType
from oracular.models.laws.statistic_laws import BaseMeasure
from oracular.numerics.quadrature import gauss_legendre

_NOISE = 1e-13  # of the highest density under one tilt
_MOST_WAVES = 768
_MOST_TERMS = 3e7  # of all the Fourier sums together: about a second


@attrs.frozen(eq=False)
class NaturalFamily:
    """The laws with masses in proportion to exp(`log_masses` + η `values`), both (nodes,)."""

    values: Floats
    log_masses: Floats

    def tilted(self, slope: float) -> tuple[Floats, float, float, float]:
        """Return the (nodes,) masses at η = `slope`, their mean, their spread, and log(total)."""
        logs = self.log_masses + slope * self.values
        masses = np.exp(logs - (total := float(scipy.special.logsumexp(logs))))
        mean = masses @ self.values / masses.sum()
        return masses, mean, float(np.sqrt(masses @ (self.values - mean) ** 2)), total


def convolved(
    family: NaturalFamily, count: int, slopes: Floats, lattice: tuple[float, float] | None
) -> BaseMeasure | None:
    """Return the measure of the sum of `count` draws, or None if it fails its checks.

    It serves each η between the two `slopes`, and leaves out a mass of about 1e-13 there.
    `lattice` gives the lowest and highest draw if they are whole numbers, and is otherwise None.
    """
    is_lattice, terms = lattice is not None, 0
    slopes = _spaced(family, count, slopes)
    _, means, spreads, _ = zip(*map(family.tilted, slopes), strict=True)
    shares = np.divide(spreads[:-1], np.add(spreads[:-1], spreads[1:]) + 1e-300)
    borders = count * np.r_[-np.inf, means[:-1] + shares * np.diff(means), np.inf]
    pieces = []
    for slope, start, stop in zip(slopes, borders, borders[1:], strict=False):
        check_time()
        masses, mean, spread, total = family.tilted(slope)
        values, masses = family.values[masses > 1e-19], masses[masses > 1e-19]
        reach = np.array([-9, 9]) * spread * np.sqrt(count) + (count - 1) * mean
        ends = np.array([values.min(), values.max()])
        low, high = (reach + ends).clip(*count * ends)
        if is_lattice:
            sums = np.arange(np.floor(low), high + 1)
            size = scipy.fft.next_fast_len(len(sums), True)
            waves = np.fft.rfft(np.bincount((values % size).astype(int), masses, size))
            density, terms = np.fft.irfft(waves**count, size)[sums.astype(int) % size], terms + size
        else:
            waves, step = np.zeros(0, complex), 2 * np.pi / (high - low)
            while not len(waves) or not abs(waves[-16:]).max() < 1e-12:
                if len(waves) >= _MOST_WAVES:
                    return None  # the density is too rough, as that of a few bounded draws is
                more = step * np.arange(len(waves), len(waves) + 32)
                one = np.exp(-1j * np.outer(more, values - low / count)) @ masses
                waves, terms = np.append(waves, one**count), terms + 32 * len(values)
            sums = np.linspace(low, high, max(8 * len(waves), 8), endpoint=False)
            density = np.fft.irfft(np.append(waves, 0), len(sums)) * len(sums) / (high - low)
        if terms >= _MOST_TERMS:
            return None
        faint = np.flatnonzero(density <= max(_NOISE * density.max(), -10 * density.min()))
        side, index = np.searchsorted(faint, density.argmax()), np.arange(len(sums))
        first, last = np.r_[-1, faint, len(sums)][side : side + 2]
        kept = (index > first) & (index < last) & (sums >= start) & (sums < stop)
        pieces.append([sums[kept], np.log(density[kept]) - slope * sums[kept] + count * total])
    sums, logs = np.hstack(pieces)
    places = sums[:: len(sums) // 4000 + 1]
    if lattice:
        nodes, weights, support = sums, np.ones(len(sums)), (count * lattice[0], count * lattice[1])

        def log_density(x: Floats) -> Floats:
            index = np.searchsorted(sums, x).clip(0, len(sums) - 1)
            return np.where(sums[index] == x, logs[index], -np.inf)

        found = BaseMeasure(log_density, support, places, DataType.DISCRETE)
    else:
        nodes, weights = gauss_legendre(sums, 3)
        spline = scipy.interpolate.make_interp_spline(sums, logs, 5)
        found = BaseMeasure(spline, (sums[0], sums[-1]), places)
    with np.errstate(divide="ignore"):
        summed = NaturalFamily(nodes, found.log_density(nodes) + np.log(weights))
    for slope in np.append(slopes, (slopes[1:] + slopes[:-1]) / 2):
        (_, mean, spread, total), whole = family.tilted(slope), summed.tilted(slope)
        misses = np.subtract(whole[1:], [count * mean, np.sqrt(count) * spread, count * total])
        if not (abs(misses) <= 1e-8 * np.array([whole[2] + is_lattice] * 2 + [1])).all():
            return None
    return found


def _spaced(family: NaturalFamily, count: int, slopes: Floats) -> Floats:
    """Halve the steps between `slopes` until the sum moves by 4 standard deviations at most."""
    while len(slopes) < 1000:
        means = [family.tilted(each)[1] for each in slopes]
        if not (wide := count * np.diff(slopes) * np.diff(means) > 16).any():
            break
        slopes = np.union1d(slopes, ((slopes[1:] + slopes[:-1]) / 2)[wide])
    return slopes
