"""Maximum likelihood within a model's parameter set, for many observations at once."""

import functools
import math

import numpy as np
import scipy

from oracular.arrays import Floats
from oracular.games.domains import Simplex
from oracular.models.grids.survey import Survey
from oracular.models.laws.adapters import DataType
from oracular.models.statement.losses import ActionLoss
from oracular.models.statement.parameter_sets import lattice_of, spread_over
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import in_blocks

NAME = "maximum-likelihood"
_MOST_STEPS = 200
_FINEST_STEP = 1e-8  # in the unit cube
_MOST_SINGLE_ROWS = 16  # more take too long to refine, if the user's function does not broadcast
_MOST_WORK = 400  # parameters times the numbers in an observation


class MaximumLikelihood:
    """A `RowEstimator`: the target, or the best action, at the likeliest parameter in the set.

    Each observation starts at the likeliest of some candidates, and climbs by a pattern search.
    That needs no derivatives, so it copes with kinks, moving supports and any parameter set.
    """

    def __init__(self, survey: Survey, payoff: Payoff) -> None:
        self._family, self._domain, self._payoff = survey.space.family, survey.domain, payoff
        density = 2 if self._family.batches else 12  # candidates for each standard deviation
        count = min((9 + density * survey.length) ** min(self._domain.dim, 2), 1000 + survey.length)
        spread = spread_over(self._domain, round(count))
        self._candidates = np.concatenate([spread, survey.pilots])
        self._first_step = len(spread) ** (-1 / self._domain.dim) / 2

    @staticmethod
    def is_affordable(survey: Survey) -> bool:
        """Return whether it can be computed for the many observations that a risk takes."""
        family, dim = survey.space.family, survey.domain.dim
        return dim * family.width <= _MOST_WORK and (family.batches or dim <= 2)

    def __call__(self, rows: Floats) -> Floats:
        """Return (observations, outputs) estimates. Actions that tie share their probability."""
        payoff = self._payoff
        targets = payoff.paired_targets(self.parameters(rows), rows)
        if not isinstance(payoff.loss, ActionLoss):
            return targets
        losses = payoff.loss.of_target(targets)
        best = losses <= losses.min(axis=1, keepdims=True) + self._tie
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    def parameters(self, rows: Floats) -> Floats:
        """Return the (observations, parameters) maximisers for (observations, width) data."""
        laws = self._family.at(self._candidates)
        size = len(self._candidates) * rows.shape[1] / (1 if laws.batched else 8)
        found = self._candidates[in_blocks(lambda x: laws.log_likelihood(x).argmax(0), rows, size)]
        if self._family.batches or len(rows) <= _MOST_SINGLE_ROWS:
            size = 8 * self._domain.dim * (self._domain.dim + rows.shape[1])
            found = in_blocks(self._climbed, np.hstack([found, rows]), size)
        return self._family.canonical(found)

    @functools.cached_property
    def _tie(self) -> float:
        targets = self._payoff.paired_targets(self._candidates, self._candidates[:0])
        return 1e-7 * float(np.ptp(self._payoff.loss.of_target(targets)))

    def _climbed(self, starts_and_rows: Floats) -> Floats:
        """Try a step each way along each axis, and all the steps that gained together."""
        domain, dim = self._domain, self._domain.dim
        points, rows = np.split(starts_and_rows.copy(), [dim], axis=1)
        heights, live = self._paired(points, rows), np.arange(len(rows))
        steps, drift = np.full(len(rows), self._first_step), np.zeros_like(points)
        axes = np.concatenate([np.eye(dim), -np.eye(dim)])
        shrink = 2 if lattice_of(domain) else 8  # or a step of one whole number could be skipped
        for _ in range(_MOST_STEPS):
            unit, step, data = domain.to_unit(points[live]), steps[live, None], rows[live]
            tried = self._from_unit((unit + step * axes[:, None]).reshape(-1, dim))
            values = self._paired(tried, np.tile(data, (2 * dim, 1))).reshape(2, dim, -1)
            # The top of the parabola along each axis, and the same with the last move repeated.
            slope, bend = (values[0] - values[1]) / 2, 2 * heights[live] - values.sum(axis=0)
            shift = step * (slope / np.maximum(bend, abs(slope) / 2 + 1e-300)).T  # up to 2 steps
            leaps = self._from_unit(np.vstack([unit + shift, unit + shift + drift[live]]))
            every = np.append(values, self._paired(leaps, np.tile(data, (2, 1)))).reshape(
                -1, len(live)
            )
            best = every.argmax(axis=0), np.arange(len(live))
            gained = every[best] > heights[live]
            chosen = np.vstack([tried, leaps]).reshape(-1, len(live), dim)[best]
            drift[live] = gained[:, None] * (domain.to_unit(chosen) - unit)
            points[live[gained]], heights[live[gained]] = chosen[gained], every[best][gained]
            steps[live] = abs(drift[live]).max(axis=1).clip(steps[live] / shrink, 2 * steps[live])
            if not len(live := live[steps[live] > _FINEST_STEP]):
                break
        return points

    def _from_unit(self, unit: Floats) -> Floats:
        """On a simplex a step is rescaled, since projecting it would leave its face."""
        if isinstance(getattr(self._domain, "whole", self._domain), Simplex):
            unit = unit.clip(0) / np.maximum(unit.clip(0).sum(axis=1, keepdims=True), 1e-300)
        return self._domain.from_unit(unit)

    def _paired(self, atoms: Floats, rows: Floats) -> Floats:
        """The log likelihood of each atom at its own row of data."""
        family = self._family
        if not family.batches or not (laws := family.at(atoms)).batched:
            pairs = zip(atoms[:, None], rows[:, None], strict=True)
            total = np.ravel([family.at(atom).log_likelihood(row) for atom, row in pairs])
            return np.asarray(np.maximum(total, -1e100))
        total, start, statistics = np.zeros(len(atoms)), 0, family.statistics_of(rows)
        for part, shape in enumerate(family.shapes):
            block = statistics[:, start : (start := start + math.prod(shape))]
            first = next(each for each in family.statistics if each.part == part)
            if first.kind is DataType.COUNTS:
                logs = block * np.log(np.maximum(laws.counts(first)[1], 1e-300))
                logs -= scipy.special.gammaln(block + 1)
                total += scipy.special.gammaln(block.sum(axis=1) + 1)
            else:
                logs = laws.of_part(part, block.reshape(len(block), 1, *shape))
            total += logs.reshape(len(atoms), -1).sum(axis=1)
        return np.nan_to_num(total, nan=-1e100).clip(-1e100, 1e100)
