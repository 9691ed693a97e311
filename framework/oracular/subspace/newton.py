"""Damped Newton steps, taken in many subspaces at once."""

import itertools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy.linalg import lapack

from oracular.arrays import Floats
from oracular.subspace.kinks import Reached, through_stand_ins
from oracular.subspace.objectives import Objective, Restriction
from oracular.subspace.solvers import BlackBoxSolver, Minimum
from oracular.subspace.spaces import Subspace

_SUFFICIENT_DECREASE = 1e-4
_MOST_BACKTRACKS = _MOST_STAND_INS = 40
_ROUNDING = 1e-11  # of a value: a step that fails to gain so little is lost in noise


@attrs.frozen
class NewtonSolver(BlackBoxSolver):
    """Stops when the gain still to be had is under `tolerance` times the value."""

    tolerance: float = 1e-10
    iterations: int = 50

    def solve(
        self, objective: Objective, subspaces: Sequence[Subspace[Any]], starts: Sequence[Floats]
    ) -> list[Minimum]:
        small = objective.restrict(subspaces)
        first = np.array(starts).reshape(len(starts), -1)
        if small.smoothed() is small:
            z, values = self._descend(small, first)
        else:
            z = self._past_kinks(small, first)
            before, after = small.values(first), small.values(z)
            z, values = np.where((after < before)[:, None], z, first), np.fmin(before, after)
        shape = starts[0].shape
        return [Minimum(row.reshape(shape), v) for row, v in zip(z, values.tolist(), strict=True)]

    def _past_kinks(self, small: Restriction, z: Floats) -> Floats:
        gap = self.tolerance**0.75
        if (found := small.shortcut(z, gap)) is not None:
            return found

        def step(smooth: Restriction) -> Reached:
            nonlocal z
            z, values = self._descend(smooth, z)
            return Reached(z, np.maximum(np.abs(values), 1e-300), 0.0)

        any(itertools.islice(through_stand_ins(small, step, gap), _MOST_STAND_INS))
        return z

    def _descend(self, small: Restriction, z: Floats) -> tuple[Floats, Floats]:
        values, gradients, hessians = small.derivatives(z)
        for _ in range(self.iterations):
            steps = np.array([newton_step(*each) for each in zip(hessians, gradients, strict=True)])
            gains, enough = -np.vecdot(steps, gradients), self.tolerance * np.abs(values)
            if (gains <= enough).all():
                break
            tried = small.values(z + steps)
            # Where a step gains just what its parabola promised, next to nothing is left.
            misfits = values - tried - gains / 2
            if (np.abs(misfits) <= np.minimum(np.sqrt(np.abs(enough * gains)), gains) / 10).all():
                return z + steps, tried
            if not (misfits >= (_SUFFICIENT_DECREASE - 0.5) * gains).all():
                moving = gains > np.maximum(enough, _ROUNDING * np.abs(values))
                steps, gains = np.where(moving[:, None], steps, 0), np.where(moving, gains, 0)
                tried = np.where(moving, tried, values)
                steps *= _backtrack(small, z, steps, values, gains, tried)[:, None]
                if not steps.any():
                    break
            z = z + steps
            values, gradients, hessians = small.derivatives(z)
        return z, values


def newton_step(hessian: Floats, gradient: Floats) -> Floats:
    """Newton's step, (k,), for a Hessian (k, k). It descends even if that is indefinite."""
    _, step, failed = lapack.dposv(hessian, gradient)
    if not failed:
        return -np.asarray(step, float)
    if not np.isfinite(hessian).all():
        return -gradient
    # Where the function is flat or concave, the size of its curvature still gives a way down.
    curvatures, axes = np.linalg.eigh(hessian)
    sizes = np.abs(curvatures)
    damped: Floats = -axes @ (gradient @ axes / np.maximum(sizes, 1e-10 * sizes.max() or 1.0))
    return damped


def _backtrack(
    small: Restriction, z: Floats, steps: Floats, values: Floats, gains: Floats, tried: Floats
) -> Floats:
    """For each step, a fraction of it that gains enough, or else zero."""
    lengths = np.ones(len(z))
    for failures in range(_MOST_BACKTRACKS):
        short = ~(tried <= values - _SUFFICIENT_DECREASE * lengths * gains)
        if not short.any():
            return lengths
        # The minimum of the parabola through what is known, kept within bounds. Where
        # there is next to no curvature, a step may be too long by many powers of ten.
        linear = lengths[short] * gains[short]
        excess = np.fmax(tried[short] - values[short] + linear, 1e-300)
        lengths[short] *= np.clip(linear / (2 * excess), 0.1, 0.5 if failures < 4 else 0.1)
        tried = small.values(z + lengths[:, None] * steps)
    return np.where(tried < values, lengths, 0)
