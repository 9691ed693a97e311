"""Γ-minimax: limits on some moments of the prior.

For any multipliers λ, no allowed prior gives a rule more than the maximum of risk(θ) − λ·c(θ).
So drivers and certificates need no special case: they work on that function in place of the risk.
"""

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.errors import InputError


@attrs.frozen(eq=False)
class MomentLimits:
    """Functions c(θ) whose means under the prior must be at most zero, or exactly zero.

    Attributes:
        values: Each function at each atom, (atoms, limits).
        equal: Which means must be exactly zero, (limits,).
        spreads: How much each function varies over the whole parameter set, (limits,).
    """

    values: Floats
    equal: Bools
    spreads: Floats

    def allowed(self, multipliers: Floats) -> Floats:
        """Return the nearest multipliers that are valid: those of inequalities are not negative."""
        return np.where(self.equal, multipliers, np.maximum(multipliers, 0))

    def support(self) -> Bools:
        """Return a mask of a few atoms that carry an allowed prior, with the most slack."""
        from scipy import optimize

        values, count = (self.values / self.spreads).T, len(self.values)
        room = np.append(np.zeros(count), -1)
        equalities = np.vstack([np.ones(count), values[self.equal]])
        found = optimize.linprog(
            room,
            np.column_stack([values[~self.equal], np.ones((~self.equal).sum())]),
            np.zeros((~self.equal).sum()),
            np.column_stack([equalities, np.zeros(len(equalities))]),
            np.eye(len(equalities))[0],
            bounds=(0, 1),
        )
        if not found.success or found.x is None:
            raise InputError("no prior on the parameter set meets the limits on its moments")
        return np.asarray(found.x[:-1] > 0)

    def met_by(self, weights: Floats) -> Floats | None:
        """Return weights near these that meet the limits to rounding, or None if none are found."""
        values = self.values / self.spreads
        active = self.equal.copy()
        for _ in range(2 * len(active) + 2):
            means = weights @ values
            if (np.where(self.equal, abs(means), means) <= 1e-14).all():
                return weights
            active |= means > 1e-14
            centred = values[:, active] - means[active]
            tilt = np.linalg.lstsq((centred.T * weights) @ centred, -means[active], rcond=1e-13)[0]
            weights = np.maximum(weights * (1 + centred @ tilt), 0)
            weights /= weights.sum()
        return None
