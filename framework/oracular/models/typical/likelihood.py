"""Maximum likelihood within a model's parameter set, for many observations at once."""

import functools

import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Simplex
from oracular.models.grids.draws import DataSource
from oracular.models.grids.survey import Survey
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

    Args:
        survey: The model's laws and parameter set.
        payoff: Its target and loss.
        source: If the rows are only simulated, what draws them. They are then climbed only to a
            hundredth of a standard deviation, if the likelihood is smooth.
    """

    def __init__(self, survey: Survey, payoff: Payoff, source: DataSource | None = None) -> None:
        self._source = source or DataSource(survey.space.family)
        self._finest_step = _FINEST_STEP if source is None else 0.01 / max(survey.length, 4)
        self._family, self._domain, self._payoff = survey.space.family, survey.domain, payoff
        density = 2 if self._family.batches else 12  # candidates for each standard deviation
        count = min((9 + density * survey.length) ** min(self._domain.dim, 2), 1000 + survey.length)
        spread = spread_over(self._domain, round(count))
        self._candidates = np.concatenate([spread, survey.pilots])
        self._first_step = len(spread) ** (-1 / self._domain.dim) / 2

    @property
    def is_affordable(self) -> bool:
        """Whether it can be computed for the many observations that a risk takes."""
        dim = self._domain.dim
        return dim * self._source.width <= _MOST_WORK and (self._family.batches or dim <= 2)

    def __call__(self, rows: Floats) -> Floats:
        """Return (observations, outputs) estimates. Actions that tie share their probability."""
        return self.estimates(self.parameters(rows), rows)

    def estimates(self, parameters: Floats, rows: Floats) -> Floats:
        """Return the estimates for some rows of data, given the maximiser for each."""
        payoff = self._payoff
        targets = payoff.paired_targets(parameters, rows)
        if not isinstance(payoff.loss, ActionLoss):
            return targets
        losses = payoff.loss.of_target(targets)
        best = losses <= losses.min(axis=1, keepdims=True) + self._tie
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    def parameters(self, rows: Floats) -> Floats:
        """Return the (observations, parameters) maximisers for (observations, width) data."""
        logs = self._source.log_likelihood(self._candidates)
        size = len(self._candidates) * self._source.cost / (1 if self._family.batches else 8)
        found = self._candidates[in_blocks(lambda x: logs(slice(None), x).argmax(0), rows, size)]
        if self._family.batches or len(rows) <= _MOST_SINGLE_ROWS:
            size = 8 * self._domain.dim * (self._domain.dim + rows.shape[1])
            found = in_blocks(self._climbed, np.hstack([found, rows]), size)
        return self._family.canonical(found)

    def log_likelihoods(self, atoms: Floats, rows: Floats) -> Floats:
        """Return the log-likelihood of each atom at its own row of data, as a finite number."""
        return np.nan_to_num(self._source.paired(atoms, rows), nan=-1e100).clip(-1e100, 1e100)

    @functools.cached_property
    def _tie(self) -> float:
        targets = self._payoff.paired_targets(self._candidates, self._candidates[:0])
        return 1e-7 * float(np.ptp(self._payoff.loss.of_target(targets)))

    def _climbed(self, starts_and_rows: Floats) -> Floats:
        """Try a step each way along each axis, and all the steps that gained together."""
        domain, dim = self._domain, self._domain.dim
        points, rows = np.split(starts_and_rows.copy(), [dim], axis=1)
        heights, live = self.log_likelihoods(points, rows), np.arange(len(rows))
        steps, drift = np.full(len(rows), self._first_step), np.zeros_like(points)
        axes = np.concatenate([np.eye(dim), -np.eye(dim)])
        shrink = 2 if lattice_of(domain) else 8  # or a step of one whole number could be skipped
        for _ in range(_MOST_STEPS):
            unit, step, data = domain.to_unit(points[live]), steps[live, None], rows[live]
            tried = self._from_unit((unit + step * axes[:, None]).reshape(-1, dim))
            values = self.log_likelihoods(tried, np.tile(data, (2 * dim, 1))).reshape(2, dim, -1)
            # The top of the parabola along each axis, and the same with the last move repeated.
            slope, bend = (values[0] - values[1]) / 2, 2 * heights[live] - values.sum(axis=0)
            shift = step * (slope / np.maximum(bend, abs(slope) / 2 + 1e-300)).T  # up to 2 steps
            leaps = self._from_unit(np.vstack([unit + shift, unit + shift + drift[live]]))
            every = np.append(values, self.log_likelihoods(leaps, np.tile(data, (2, 1)))).reshape(
                -1, len(live)
            )
            best = every.argmax(axis=0), np.arange(len(live))
            gained = every[best] > heights[live]
            chosen = np.vstack([tried, leaps]).reshape(-1, len(live), dim)[best]
            drift[live] = gained[:, None] * (domain.to_unit(chosen) - unit)
            points[live[gained]], heights[live[gained]] = chosen[gained], every[best][gained]
            steps[live] = abs(drift[live]).max(axis=1).clip(steps[live] / shrink, 2 * steps[live])
            if not len(live := live[steps[live] > self._finest_step]):
                break
        return points

    def _from_unit(self, unit: Floats) -> Floats:
        """On a simplex a step is rescaled, since projecting it would leave its face."""
        if isinstance(getattr(self._domain, "whole", self._domain), Simplex):
            unit = unit.clip(0) / np.maximum(unit.clip(0).sum(axis=1, keepdims=True), 1e-300)
        return self._domain.from_unit(unit)
