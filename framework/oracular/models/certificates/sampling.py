"""Simulated bounds that use the likelihood, for a model with too many outcomes to sum over."""

from collections.abc import Iterator

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.oracles import Peaks
from oracular.games.simulation import JointSampler, joint_maximum, simulated_mean
from oracular.games.strategies import Prior
from oracular.models.certificates.search import Searches
from oracular.models.certificates.simulation import Assessment
from oracular.models.grids.cover import Cover
from oracular.models.grids.draws import DataSource
from oracular.models.grids.posterior import PosteriorRule, posteriors, risk_on_draws
from oracular.models.statement.payoff import Payoff
from oracular.models.statement.rules import RowEstimator
from oracular.numerics.blocks import blocks, in_blocks

_NOTE = "the rule was found on importance-weighted draws, and scored on fresh ones"
_MOST_DRAWS, _MOST_SHARED = 2_000_000, 2**19
_CANDIDATES = 24
_NEIGHBOURS, _SHARE_OF_A_NEIGHBOUR = 12, 0.15


def bayes_risk(payoff: Payoff, source: DataSource, prior: Prior, context: Context) -> Bound | None:
    """Bound the prior's Bayes risk from below. Return None if it breaks the limits on moments."""
    atoms, source = prior.atoms, source.refined(context.effort)
    if (weights := payoff.constraints(atoms).met_by(prior.weights)) is None:
        return None
    likelihood, offset = source.log_likelihood(atoms), weights @ payoff.offsets(atoms)
    log_weights = np.log(np.maximum(weights, 1e-300))[:, None]

    def least_posterior_loss(data: Floats) -> Floats:
        near, posterior = posteriors(likelihood(slice(None), data) + log_weights)
        log_mass, unit = payoff.weighted(posterior, atoms[near])
        targets = payoff.targets(atoms[near], data)
        return unit * payoff.loss.least(log_mass, targets, np.ones(len(targets))) - offset

    def sample(_: Floats, count: int, rng: np.random.Generator) -> Floats:
        data = source.draws(atoms, rng.multinomial(count, weights / weights.sum()), rng)
        return in_blocks(least_posterior_loss, data, len(atoms) * source.cost)

    # The whole prior counts as one stratum, since it may have more atoms than draws are needed.
    whole, precision = Prior(atoms[:1], np.ones(1)), context.tolerance / 10
    bound = simulated_mean(
        sample, whole, context, precision=precision, most_draws=_MOST_DRAWS, first_draws=2**13
    )
    return attrs.evolve(bound, note=source.note)


def worst_case(
    searches: Searches, cover: Cover, rule: PosteriorRule, prior: Prior, context: Context
) -> Bound:
    """Bound the risk of a rule that was found on weighted draws, for the given prior."""
    problem, rng = searches.problem, context.rng
    # The draws that the rule was fitted on can hide a peak, so fresh ones are searched.
    risk = rule.risk_on(cover.draws(context.tolerance / context.effort, rng), problem.payoff, rng)
    heaviest = prior.atoms[np.argsort(-prior.weights)[: 2 * _CANDIDATES]]
    peaks = searches.final(context).maximise(risk, problem.domain, rng, heaviest[:_CANDIDATES])
    points, values = np.vstack([peaks.points, heaviest]), np.append(peaks.values, risk(heaviest))
    highest = Peaks.among(points, values, problem.domain, searches.survey.resolution).points
    candidates = highest[: _CANDIDATES * context.effort]
    source = cover.source.refined(context.effort)
    estimator = rule.on_rows(source, problem.payoff, rng)
    sample = _shared_draws(
        problem.payoff, cover, source, estimator, candidates, rng, rule.multipliers
    )
    bound = joint_maximum(
        sample, context, precision=context.tolerance / 5, most_draws=_MOST_SHARED, first_draws=2**15
    )
    return attrs.evolve(bound, note="; ".join(filter(None, [_NOTE, source.note])))


def assess(
    searches: Searches,
    cover: Cover,
    estimator: RowEstimator,
    context: Context,
    most_draws: int = 2**15,
) -> Assessment:
    """Return the risks of an estimator that reads rows of the cover's source, such as a baseline.

    It was not fitted to any draws, so its risk has few peaks, and fewer draws find them. At most
    `most_draws` then score those peaks.
    """
    payoff, rng = searches.problem.payoff, context.rng
    space = cover.draws(0.3 / context.effort**2, rng)
    risk = risk_on_draws(payoff, space, estimator(space.nodes))
    peaks = searches.final(context).maximise(risk, searches.problem.domain, rng)
    sample = _shared_draws(
        payoff, cover, cover.source, estimator, peaks.points[: 6 * context.effort], rng
    )
    precision = min(context.tolerance / 5, 0.02)
    bound = joint_maximum(
        sample, context, precision=precision, most_draws=most_draws, first_draws=2**13
    )
    return Assessment(risk, attrs.evolve(bound, note=cover.source.note), peaks.points[0])


def _shared_draws(
    payoff: Payoff,
    cover: Cover,
    source: DataSource,
    estimator: RowEstimator,
    candidates: Floats,
    rng: np.random.Generator,
    multipliers: Floats | None = None,
) -> JointSampler:
    """Return unbiased terms for an estimator's payoff at each of (candidates, parameters).

    The data come from a mixture of the candidates and the pilots around them, and are weighted for
    each candidate. Every component's likelihood ratio has mean one, so it is a control variate. The
    coefficients of the controls are fitted on draws that are used for nothing else.
    """
    count, atoms = (
        len(candidates),
        np.vstack([candidates, cover.pilots_near(candidates, _NEIGHBOURS)]),
    )
    chances = np.where(np.arange(len(atoms)) < count, 1, _SHARE_OF_A_NEIGHBOUR)
    chances /= chances.sum()
    likelihood, factors = source.log_likelihood(atoms), payoff.weights(candidates)[:, None]
    offsets = payoff.net(candidates, np.zeros(count), multipliers)[:, None]

    def weighted(size: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Bools, Floats]]:
        """Blocks of weighted losses, with the components near them and their likelihood ratios."""
        for batch in blocks(size, source.width, 2**22):
            drawn = source.draws(atoms, rng.multinomial(batch.stop - batch.start, chances), rng)
            for block in blocks(len(drawn), len(atoms) * source.cost, 2**18):
                data = drawn[block]
                near, ratios = posteriors(likelihood(slice(None), data) + np.log(chances)[:, None])
                ratios /= chances[near, None]
                losses = payoff.loss.each(estimator(data), payoff.targets(candidates, data))
                terms = np.zeros((count, len(data)))
                terms[near[:count]] = ratios[: near[:count].sum()]
                yield terms * factors * losses, near, ratios

    gram, products = np.zeros((len(atoms), len(atoms))), np.zeros((len(atoms), count))
    for terms, near, ratios in weighted(max(40 * len(atoms), 2**13), rng):
        gram[np.ix_(near, near)] += ratios @ ratios.T
        products[near] += ratios @ terms.T
    slopes = np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal() + 1e-9), products)

    def sample(size: int, rng: np.random.Generator) -> Floats:
        parts = [terms - slopes[near].T @ ratios for terms, near, ratios in weighted(size, rng)]
        return np.asarray(np.hstack(parts) + slopes.sum(axis=0)[:, None] + offsets)

    return sample
