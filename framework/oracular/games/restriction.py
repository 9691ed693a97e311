"""A limit on a rule's risk at every parameter, which narrows the class that a bracket is for."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.strategies import Prior


@attrs.frozen(eq=False)
class RiskLimit:
    """Only rules whose risk is nowhere above `by` times that of a reference estimator count.

    Attributes:
        reference: That estimator's name.
        by: The factor on its risk.
        multipliers: Some parameter values, with the limit's Lagrange multipliers as their weights.
        ceilings: The most that the risk may be at each of those, (atoms,).
    """

    reference: str
    by: float
    multipliers: Prior
    ceilings: Floats

    def describe(self) -> str:
        """Return the class of rules in words, to follow the word "estimators"."""
        return f"whose risk is nowhere above {self.by:g} times that of {self.reference}"

    def mixture(self, prior: Prior) -> Prior:
        """Return the prior plus the multipliers, scaled to sum to one."""
        weights = np.append(prior.weights, self.multipliers.weights)
        return Prior(np.vstack([prior.atoms, self.multipliers.atoms]), weights / weights.sum())

    def lower_bound(self, bayes_risk: Bound | None) -> Bound | None:
        """Bound a prior's mean risk in the class from below, given the Bayes risk of `mixture`.

        This is weak duality, so it holds for any multipliers that are not negative.
        """
        if bayes_risk is None or (self.multipliers.weights < 0).any():
            return None
        total = 1 + self.multipliers.weights.sum()
        value = total * bayes_risk.value - self.multipliers.weights @ self.ceilings
        return attrs.evolve(bayes_risk, value=value, error=total * bayes_risk.error)
