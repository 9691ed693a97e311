"""A lower bound at any size, from an easier game whose posteriors are exact.

Nature gives one symbol a mass q, shares the rest evenly among k others, and says which symbol is
the odd one. Only two numbers then matter: how many draws missed it, and how many symbols those
showed. Small games' least favourable priors have this shape, so there little is lost.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy import special

from oracular.arrays import Bools, Floats, Ints
from oracular.games.tables import FiniteProblem, MeanTable
from oracular.numerics.blocks import blocks

TOLERANCE = 1e-4
JOINT_SAMPLES = 300
_OCCUPANCY_SAMPLES = 10_000
_ATOMS = 120


def bayes_risk(symbols: int, samples: int) -> float:
    """Return the highest Bayes risk among those of these games that are affordable, in nats²."""
    values = [_unknown_mass(symbols - 1, samples)]
    if samples <= JOINT_SAMPLES:
        values.append(_both_unknown(symbols - 1, samples))
    if samples <= min(_OCCUPANCY_SAMPLES, 2 * symbols):
        values.append(_unknown_size(symbols, samples))
    return max(values)


def _unknown_mass(size: int, samples: int) -> float:
    """k is known. The masses lie about the one at which the entropy is hardest to estimate."""
    angles = np.linspace(0, np.pi / 2, 1001)[1:-1]
    hardest = angles[(np.sin(2 * angles) * np.log(size * np.tan(angles) ** 2)).argmax()]
    reach = _ATOMS / 4 / math.sqrt(samples)  # an estimated angle has deviation 1 / (2√n)
    angles = np.linspace(max(hardest - reach, 1e-4), min(hardest + reach, np.pi / 2 - 1e-4), _ATOMS)
    masses = np.sin(angles)[:, None] ** 2
    margin = 4 * math.sqrt(samples) + 10
    low, high = samples * (1 - masses[[-1, 0], 0]) + [-margin, margin]
    missed = np.arange(max(int(low), 0), min(int(high), samples) + 1)
    logs = _log_binomial(missed, samples, masses)
    rough = logs[:, missed % _stride(samples) == 0] + math.log(_stride(samples))
    return _solved(rough, _entropy(masses, size), lambda kept: [logs[kept]])


def _unknown_size(symbols: int, samples: int) -> float:
    """There is no odd symbol. Sizes are evenly spaced in the root of the number of repeats."""
    sizes = np.geomspace(1, symbols, 20_000)
    repeats = samples + sizes * np.expm1(-samples / sizes)
    roots = np.sqrt(repeats[-1]) + np.linspace(0, 1, _ATOMS) ** 2 * min(samples**0.5 / 2, 25)
    sizes = np.unique(np.rint(np.interp(-roots, -np.sqrt(repeats), sizes)))[:, None]
    stirling = _log_stirling(samples, min(samples, symbols), keep_from=samples)[0]
    seen = np.flatnonzero(np.isfinite(stirling))
    logs = stirling[seen] + _log_falling(sizes, seen) - samples * np.log(sizes)
    return _solved(logs[:, logs.max(axis=0) > -30], np.log(sizes), lambda kept: [logs[kept]])


def _both_unknown(most: int, samples: int) -> float:
    near, far = most * np.geomspace(1, 1 / 4, 12), np.geomspace(1, most, 10)
    sizes = np.unique(np.maximum(np.rint(np.concatenate([near, far])), 1))
    masses = np.sin(np.linspace(0.2, 1.5, 26)) ** 2
    size, mass = (each.reshape(-1, 1) for each in np.meshgrid(sizes, masses))
    stirling = _log_stirling(samples, min(samples, most), keep_from=0)
    missed, seen = np.nonzero(np.isfinite(stirling))
    everything = np.arange(samples + 1)
    by_missed = _log_binomial(everything, samples, mass) - everything * np.log(size)
    by_seen, stride = _log_falling(size, everything), _stride(samples)

    def logs(atoms: Bools | slice, nodes: Bools | slice) -> Floats:
        some, shown = missed[nodes], seen[nodes]
        return np.asarray(
            by_missed[atoms][:, some] + by_seen[atoms][:, shown] + stirling[some, shown]
        )

    rough = logs(slice(None), missed % stride == 0)
    rough = rough[:, rough.max(axis=0) > -14] + math.log(stride)
    parts = list(blocks(len(missed), len(mass)))
    return _solved(rough, _entropy(mass, size), lambda kept: (logs(kept, each) for each in parts))


def _solved(rough: Floats, truths: Floats, whole: Callable[[Bools], Iterable[Floats]]) -> float:
    """Fit a prior on the `rough` log masses of some nodes, and sum its Bayes risk over them all."""
    start = np.full(len(rough), 1 / len(rough))
    table = MeanTable(rough, truths[:, :, None])
    weights = FiniteProblem(table, len(start)).solve(start, TOLERANCE).weights
    kept = weights > 1e-7
    weights = weights[kept] / weights[kept].sum()
    tables = (MeanTable(block, truths[kept, :, None]) for block in whole(kept))
    return float(sum(weights @ table.risks(table.actions(weights[None])) for table in tables))


def _stride(samples: int) -> int:
    return max(int(math.sqrt(samples) / 4), 1)


def _entropy(mass: Floats, size: Floats | int) -> Floats:
    return np.asarray(special.entr(mass) + special.entr(1 - mass) + (1 - mass) * np.log(size))


def _log_binomial(missed: Ints, samples: int, mass: Floats) -> Floats:
    ways = -special.betaln(missed + 1, samples - missed + 1) - math.log(samples + 1)
    return np.asarray(ways + missed * np.log1p(-mass) + (samples - missed) * np.log(mass))


def _log_falling(size: Floats, seen: Ints) -> Floats:
    """The log of size (size − 1) ... with `seen` factors, which is −∞ past the size."""
    return np.asarray(special.gammaln(size + 1) - special.gammaln(np.maximum(size - seen + 1, 0)))


def _log_stirling(draws: int, most: int, keep_from: int) -> Floats:
    """Rows of the number of ways to split some draws into up to `most` groups, in logs."""
    row, logs = np.append(0.0, np.full(most, -np.inf)), np.log(np.arange(1, most + 1))
    rows = []
    for count in range(draws + 1):
        if count >= keep_from:
            rows.append(row)
        row = np.append(-np.inf, np.logaddexp(row[:-1], row[1:] + logs))
    return np.array(rows)
