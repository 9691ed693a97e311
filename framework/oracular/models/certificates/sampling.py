"""Simulated bounds that use the likelihood, for a model with too many outcomes to sum over."""

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.simulation import JointSampler, joint_maximum, simulated_mean
from oracular.games.strategies import Prior
from oracular.models.certificates.search import Searches
from oracular.models.grids.draws import WeightedDraws
from oracular.models.grids.posterior import PosteriorRule
from oracular.models.grids.spaces import SampleSpace
from oracular.models.grids.survey import DRAWS
from oracular.models.laws.family import Family
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.payoff import Payoff
from oracular.numerics.blocks import blocks

_NOTE = "the rule was found on importance-weighted draws, and scored on fresh ones"
_MOST_DRAWS, _MOST_SHARED = 2_000_000, 2**19
_CANDIDATES = 24


def bayes_risk(
    problem: DecisionProblem, family: Family, prior: Prior, context: Context
) -> Bound | None:
    """Bound the prior's Bayes risk from below. Return None if it breaks the limits on moments."""
    payoff, atoms = problem.payoff, prior.atoms
    if (weights := payoff.constraints(atoms).met_by(prior.weights)) is None:
        return None
    laws, offset = family.at(atoms), weights @ payoff.offsets(atoms)

    def least_posterior_loss(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        data = family.draws(atom, count, rng)
        likelihoods = laws.relative_likelihood(data)
        log_mass, unit = payoff.weighted(likelihoods / (weights @ likelihoods), atoms)
        return unit * payoff.loss.least(log_mass, payoff.targets(atoms, data), weights) - offset

    met, precision = Prior(atoms, weights), context.tolerance / 8
    return simulated_mean(
        least_posterior_loss, met, context, precision=precision, most_draws=_MOST_DRAWS
    )


def worst_case(
    searches: Searches, fitted: SampleSpace, rule: PosteriorRule, prior: Prior, context: Context
) -> Bound:
    """Bound the risk of a rule that was found on the draws `fitted`, for the given prior."""
    problem, family, rng = searches.problem, fitted.family, context.rng
    seen = rule.risk_on(fitted, problem.payoff, np.random.default_rng(0))
    peaks = searches.for_driver(context).maximise(seen, problem.domain, rng, prior.atoms)
    heaviest = prior.atoms[np.argsort(-prior.weights)[:_CANDIDATES]]
    hints = np.unique(np.concatenate([peaks.points[:_CANDIDATES], heaviest]), axis=0)
    # The draws that the rule was fitted on can hide a peak, so fresh ones are searched too.
    fresh = WeightedDraws(family, searches.survey.pilots, 2 * DRAWS * context.effort, rng)
    unseen = rule.risk_on(fresh, problem.payoff, rng)
    more = searches.final(context).maximise(unseen, problem.domain, rng, hints)
    candidates = np.unique(np.concatenate([hints, more.points[:_CANDIDATES]]), axis=0)
    level = float(abs(more.values[0]))
    sample = _shared_draws(problem.payoff, family, rule, candidates, level)
    bound = joint_maximum(
        sample, context, precision=context.tolerance / 6, most_draws=_MOST_SHARED, first_draws=2**14
    )
    return attrs.evolve(bound, note=_NOTE)


def _shared_draws(
    payoff: Payoff, family: Family, rule: PosteriorRule, atoms: Floats, level: float
) -> JointSampler:
    """Score every atom on the draws from them all, by importance weights.

    Those weights have mean one, so centring the losses at any `level` keeps the terms unbiased.
    """
    laws, factors = family.at(atoms), payoff.weights(atoms)[:, None]
    offsets = payoff.net(atoms, np.zeros(len(atoms)), rule.multipliers)[:, None]

    def sample(count: int, rng: np.random.Generator) -> Floats:
        estimator, parts = rule.on_rows(family, payoff, rng), []
        for block in blocks(
            -(-count // len(atoms)), len(atoms) * max(family.width, len(atoms)) / 4
        ):
            data = np.vstack([family.draws(atom, block.stop - block.start, rng) for atom in atoms])
            losses = payoff.loss.each(estimator(data), payoff.targets(atoms, data))
            likelihoods = laws.relative_likelihood(data)
            ratios = likelihoods / likelihoods.mean(axis=0)
            parts.append(level + ratios * (factors * losses + offsets - level))
        return np.hstack(parts)

    return sample
