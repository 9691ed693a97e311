"""The worst case of any estimator by simulation, which needs only draws of the data."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.combinators import Refined
from oracular.games.context import Context
from oracular.games.multistart import MultiStart
from oracular.games.neural.ascent import GradientAscent
from oracular.games.oracles import MaxOracle, Objective, Peaks
from oracular.games.simulation import SimulatedRisk, searched_maximum
from oracular.games.strategies import Prior
from oracular.models.certificates import search_parts as parts
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.rules import RowEstimator


@attrs.frozen(eq=False)
class Assessment:
    """One estimator's risk function, an upper bound on it, and the parameter where it peaks."""

    risk: Objective
    bound: Bound
    worst: Floats


def risk_of(problem: DecisionProblem, estimator: RowEstimator, context: Context) -> Objective:
    """Return the estimator's risk function, simulated on a few common draws."""
    return SimulatedRisk(problem.sampler(estimator), problem.domain, context)


def assess(
    problem: DecisionProblem, estimator: RowEstimator, context: Context, prior: Prior | None = None
) -> Assessment:
    """Search a simulated risk, and score its peaks and a prior's heaviest atoms on fresh draws."""
    domain, sample, found = problem.domain, problem.sampler(estimator), []

    def search(harder: Context) -> Peaks:
        risk, rng, count = SimulatedRisk(sample, domain, harder), harder.rng, 96 * harder.effort
        # Noisy gradients miss narrow peaks at the boundary, so it is searched on a few draws.
        edges = MultiStart(count, 0, climbers=6, sample=parts.near_the_boundary)
        rough: list[MaxOracle] = [Refined([edges], 2, 0.05, 6)]
        if problem.log_scale.is_steep:
            ends = MultiStart(2 * count, 0, climbers=6, sample=parts.with_faces)
            rough.append(parts.on_log_scale(Refined([ends], 4, 0.05, 8), problem.log_scale))
        if harder.second_search is not None:
            rough += parts.on_both_scales(harder.second_search, domain)
        points = [each.maximise(risk.roughly, domain, rng).points[:6] for each in rough]
        ascent = GradientAscent(climbers=min(4 * domain.dim, 16) * harder.effort)
        known = np.concatenate(points if prior is None else [*points, prior.atoms])
        climbed = ascent.maximise(risk, domain, rng, known)
        values = np.concatenate([*map(risk, points), climbed.values])
        found.append(Peaks.among(np.vstack([*points, climbed.points]), values, domain, 1e-9))
        return found[-1]

    suspects = None if prior is None else prior.atoms[np.argsort(-prior.weights)[:128]]
    bound = searched_maximum(sample, search, context, suspects=suspects)
    return Assessment(SimulatedRisk(sample, domain, context), bound, found[-1].points[0])
