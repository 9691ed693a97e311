"""Checks a stored result by computing its bounds again, with more effort and another search."""

from typing import Any

import attrs
import numpy as np
import scipy.optimize

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.domains import Domain
from oracular.games.game import Context
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular.games.solution import Solution

_EFFORT = 2


class _Evolution(MaxOracle):
    """SciPy's differential evolution, which shares no grid, sample or climb with any `solve`.

    It runs a little past the unit cube, so that the projection puts some points on the boundary.
    """

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        def costs(columns: Floats, /) -> Any:
            return -objective(domain.from_unit(columns.T))

        found = scipy.optimize.differential_evolution(
            costs,
            scipy.optimize.Bounds(np.full(domain.dim, -0.15), np.full(domain.dim, 1.15)),
            strategy="randtobest1bin",
            maxiter=40,
            init=rng.uniform(-0.15, 1.15, (min(20 * domain.dim, 80), domain.dim)),
            tol=1e-7,
            recombination=0.9,
            rng=rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        points = domain.from_unit(found.population)
        return Peaks.among(points, -found.population_energies, domain, 0.01)


@attrs.frozen
class BoundCheck:
    """A stored bound beside its recomputation.

    Attributes:
        name: "lower", "upper", or the name of an alternative rule.
        stored: The value in the result.
        recomputed: The new bound, or None if the stored prior does not give one.
        holds: Whether the stored value is still a bound.
    """

    name: str
    stored: float
    recomputed: Bound | None
    holds: bool

    def summary(self) -> dict[str, Any]:
        """Return the check as plain JSON values."""
        fresh = self.recomputed
        return {
            "stored": self.stored,
            "recomputed": fresh and fresh.value,
            "holds": self.holds,
            "evidence": fresh and fresh.evidence(),
        }


def verify(solution: Solution, seed: int = 1) -> list[BoundCheck]:
    """Compute a solution's bounds again, with more effort and a different search.

    A stored bound fails if the new figure passes it by more than the new figure's own error.

    Args:
        solution: A result of `solve` or `load`. One of your own `Model` needs `with_model` first,
            if it was loaded.
        seed: The seed of the new draws and searches.

    Returns:
        A check for the lower bound, if there is one, for the upper bound, and for each alternative
            rule.
    """
    game, outcome = solution.game, solution.outcome
    rng = np.random.default_rng([outcome.seed, 2, seed])
    context = Context(rng, outcome.tolerance, effort=_EFFORT, second_search=_Evolution())
    checks = []
    if outcome.lower is not None:
        restriction = outcome.restriction
        prior = restriction.mixture(outcome.prior) if restriction else outcome.prior
        is_prior = (
            (prior.weights >= 0).all()
            and abs(prior.weights.sum() - 1) < 1e-9
            and (
                abs(game.domain.project(prior.atoms) - prior.atoms) <= 1e-9 * game.domain.width
            ).all()
        )
        fresh = game.lower_bound(prior, context) if is_prior else None
        fresh = restriction.lower_bound(fresh) if restriction else fresh
        holds = fresh is not None and outcome.lower.value <= fresh.value + _leeway(fresh)
        checks.append(BoundCheck("lower", outcome.lower.value, fresh, holds))
    for name, each in ({"upper": outcome.best} | outcome.alternatives).items():
        fresh = game.upper_bound(each.rule, outcome.prior, context)
        checks.append(
            BoundCheck(
                name, each.bound.value, fresh, each.bound.value >= fresh.value - _leeway(fresh)
            )
        )
    return checks


def _leeway(bound: Bound) -> float:
    """From one end of the new figure's error interval to the other."""
    return 2 * bound.error + 1e-13 * abs(bound.value)
