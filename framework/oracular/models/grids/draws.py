"""A sample space that is too large to sum over, represented by weighted draws."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import scipy

from oracular.arrays import Floats, Ints
from oracular.errors import InputError
from oracular.games.tables.table import RowIndex
from oracular.models.grids import extremes
from oracular.models.grids.spaces import SampleSpace
from oracular.models.laws.adapters import DataType
from oracular.models.laws.family import Family
from oracular.models.laws.laws import relative
from oracular.models.reductions.sufficiency import Sample
from oracular.numerics.blocks import blocks

LogLikelihood: TypeAlias = Callable[[RowIndex, Floats], Floats]
"""Maps an index into some atoms, and rows of data, to their (atoms, rows) log-likelihoods."""

_NEGLIGIBLE = -13.0  # the log of a likelihood ratio, which is 5 standard deviations away
_MOST_NUMBERS = 1000
_PROBES = 48
_RIDGE = 1e-4


class DataSource:
    """Draws a model's data as rows, and computes the likelihoods of such rows.

    Here a row is an observation as the user has it. A subclass may use a shorter summary.

    Attributes:
        family: The laws of the user's observations.
        width: How many numbers make a row.
        cost: The entries of temporary arrays that one likelihood takes.
        note: What the evidence for a bound should say about these draws.
    """

    note = ""

    def __init__(self, family: Family) -> None:
        self.family, self.width, self.cost = family, family.width, family.likelihood_size

    def draws(self, atoms: Floats, counts: Ints, rng: np.random.Generator) -> Floats:
        """Return independent rows: `counts[0]` at the first of the atoms, and so on in order."""
        pairs = zip(atoms[counts > 0], counts[counts > 0], strict=True)
        return np.concatenate([self.family.draws(atom, count, rng) for atom, count in pairs])

    def log_likelihood(self, atoms: Floats) -> LogLikelihood:
        """Return the log-likelihood function of some (atoms, parameters)."""
        laws = self.family.at(atoms)

        def logs(which: RowIndex, rows: Floats) -> Floats:
            some = laws if len(chosen := atoms[which]) == len(atoms) else self.family.at(chosen)
            if count := self.family.extremes_of:
                return extremes.log_likelihood(some, count, *self.family.statistics_of(rows).T)
            return some.log_likelihood(rows)

        return logs

    def paired(self, atoms: Floats, rows: Floats) -> Floats:
        """Return the (atoms,) log-likelihood of each atom at its own row."""
        family, samples = self.family, self.family.samples
        if isinstance(family, Sample):
            return family.paired(atoms, rows)
        if count := family.extremes_of:
            ends = np.hsplit(family.statistics_of(rows), 2)
            return extremes.log_likelihood(family.at(atoms), count, *ends)[:, 0]
        if not family.batches or not (laws := family.at(atoms)).batched:
            pairs = zip(atoms[:, None], rows[:, None], strict=True)
            return np.ravel([family.at(atom).log_likelihood(row) for atom, row in pairs])
        total, start = np.zeros(len(atoms)), 0
        statistics = family.statistics_of(rows).reshape(len(rows), samples, -1)
        for part, shape in enumerate(family.shapes[: len(family.shapes) // samples]):
            block = statistics[:, :, start : (start := start + math.prod(shape))]
            first = next(each for each in family.statistics if each.part == part)
            if first.kind is DataType.COUNTS:
                logs = block * np.log(np.maximum(laws.counts(first)[1], 1e-300))[:, None]
                logs -= scipy.special.gammaln(block + 1)
                total += scipy.special.gammaln(block.sum(axis=2) + 1).sum(axis=1)
            else:
                logs = laws.of_part(part, block.reshape(len(block), samples, *shape))
            total += logs.reshape(len(atoms), -1).sum(axis=1)
        return total

    def refined(self, parts: int) -> "DataSource":
        """Return the source with any quadrature rule that it uses made `parts` times finer."""
        return self


def whole_rows(family: Family) -> DataSource:
    """Return the source of whole observations, or raise `InputError` if they are too long."""
    if family.width > _MOST_NUMBERS:
        raise InputError(
            f"samples may be {_MOST_NUMBERS:,} here, not {family.width:,}: more need sufficient "
            "statistics, and this model has none that could be found"
        )
    return DataSource(family)


class WeightedDraws(SampleSpace):
    """Draws from the mixture of the laws at some pilots, with importance weights.

    The weights are calibrated so that each pilot's law sums to one (Owen and Zhou, 2000). If the
    pilots are close together, the laws between them then do so too, and so the moments of the score
    are nearly exact. That removes most of the sampling error of a risk.

    Args:
        source: What draws the data.
        pilots: The parameter values to draw at, (pilots, parameters).
        counts: The number of draws at each: one number, or (pilots,).
        rng: The source of random numbers.
        regions: A label for each pilot, (pilots,). The draws of one region make a tile, which is
            skipped for the atoms that are far from it. By default there is one tile.
    """

    def __init__(
        self,
        source: DataSource,
        pilots: Floats,
        counts: Ints | int,
        rng: np.random.Generator,
        regions: Ints | None = None,
    ) -> None:
        regions = np.zeros(len(pilots), np.intp) if regions is None else regions
        order, counts = np.argsort(regions, kind="stable"), np.broadcast_to(counts, len(pilots))
        self.source, self._pilots, self._counts = source, pilots[order], counts[order]
        self._draws = source.draws(self._pilots, self._counts, rng)
        super().__init__(source.family, [len(self._draws)])
        ends = np.bincount(regions, counts).cumsum().astype(int)
        self.tiles = list(map(slice, np.append(0, ends[:-1]), ends))
        self._log_weights = self._calibrated()

    @property
    def nodes(self) -> Floats:
        """The draws, as rows of `source`."""
        return self._draws

    def tiled_masses(self, atoms: Floats) -> Iterator[tuple[Ints, slice, Floats]]:
        """Yield for each tile the atoms near it, its nodes, and their unnormalised masses."""
        for near, tile, logs in self._tiled_logs(atoms, self._log_weights):
            yield near, tile, np.exp(logs.clip(-300, 300, out=logs), out=logs)

    def expect(self, atoms: Floats, features: Floats) -> Floats:
        if len(self.tiles) == 1:
            return super().expect(atoms, features)
        sums = self._sums(atoms, np.column_stack([features, np.ones(len(features))]))
        return sums[:, :-1] / sums[:, -1:]

    def totals(self, atoms: Floats) -> Floats:
        """Return the (atoms,) sums of the `tiled_masses`, which are close to one."""
        return self._sums(atoms, np.ones((self.size, 1)))[:, 0]

    def _sums(self, atoms: Floats, features: Floats) -> Floats:
        sums = np.full((len(atoms), features.shape[1]), 1e-300)
        for block in blocks(len(atoms), _PROBES):
            for near, tile, masses in self.tiled_masses(atoms[block]):
                sums[block][near] += masses @ features[tile]
        return sums

    def _computed(self, atoms: Floats) -> Floats:
        logs = np.full((len(atoms), self.size), -np.inf)
        for near, tile, part in self._tiled_logs(atoms, self._log_weights):
            logs[near, tile] = part
        weights = relative(logs, axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def _tiled_logs(
        self, atoms: Floats, log_weights: Floats | None
    ) -> Iterator[tuple[Ints, slice, Floats]]:
        """An atom is near a tile if it is not far below the likeliest pilot at some probe."""
        likelihood, near = self.source.log_likelihood(atoms), np.arange(len(atoms))
        for index, tile in enumerate(self.tiles):
            rows = self._draws[tile]
            if len(self.tiles) > 1:
                probes = rows[:: max(len(rows) // _PROBES, 1)]
                logs = likelihood(slice(None), probes)
                if log_weights is None:
                    self._highest.append(logs.max(axis=0))
                near = np.flatnonzero((logs > self._highest[index] + _NEGLIGIBLE).any(axis=1))
            if len(near):
                logs = likelihood(near, rows)
                if log_weights is not None:
                    logs += log_weights[tile]
                yield near, tile, logs

    def _calibrated(self) -> Floats:
        """The log of each node's weight, changed by the least squares that meet the constraints."""
        counts, self._highest = self._counts, list[Floats]()
        log_weights, shortfall = np.empty(self.size), counts.astype(float)
        gram, parts = np.zeros((len(counts), len(counts))), []
        for near, tile, logs in self._tiled_logs(self._pilots, None):
            if (highest := logs.max(axis=0)).max() == np.inf:
                raise InputError(
                    "some of the model's draws round to a value at which its density is infinite, "
                    "as those of a beta with a shape near 0.2 do: narrow the bounds"
                )
            shares = relative(logs, axis=0)
            shares *= counts[near, None]
            shares /= (total := shares.sum(axis=0))
            log_weights[tile] = -highest - np.log(total)
            gram[np.ix_(near, near)] += shares @ shares.T
            shortfall[near] -= shares.sum(axis=1)
            parts.append((near, tile, shares.astype(np.float32)))
        gram.flat[:: len(gram) + 1] *= 1 + _RIDGE
        factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True)
        multipliers = scipy.linalg.cho_solve(factor, shortfall)
        for near, tile, stored in parts:
            log_weights[tile] += np.log((1 + multipliers[near] @ stored).clip(0.05))
        return log_weights
