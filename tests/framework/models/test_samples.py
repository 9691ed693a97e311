"""Independent draws, against SciPy's own sums and against models reduced by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import oracular
from oracular import Model
from oracular.deadlines import OutOfTime
from oracular.models.compile.likelihood_game import LikelihoodGame
from oracular.models.grids.samples import NodeSource, SufficientSource
from oracular.models.laws.scipy_laws import from_scipy

LAWS = {
    "gamma": (lambda a: stats.gamma(a, scale=3), 3),
    "negative binomial": (lambda a: stats.nbinom(4, 1 / (1 + a)), 3),
    "Weibull": (lambda a: stats.weibull_min(a), 24),
    "a moving support": (lambda a: stats.uniform(0, a), None),
}


def seeing_the_data(parameter, data):
    """The parameter, as a target that keeps the draws from being summarised."""
    return parameter


@pytest.mark.parametrize("name", LAWS)
def test_likelihoods_from_sufficient_statistics_are_the_sums_of_log_densities(name):
    law, most_rank = LAWS[name]
    family = Model(law, [(1, 2)], samples=12, target=seeing_the_data).game().family
    ranks = [len(each.points) for each in family.skeletons]
    assert ranks == [] if most_rank is None else 0 < sum(ranks) <= most_rank

    @settings(max_examples=8)
    @given(st.integers(0, 1000), st.sampled_from([1, 1, 50]))
    def check(seed, stretch):
        rng = np.random.default_rng(seed)
        atoms, data = rng.uniform(1, 2, (5, 1)), stretch * law(1.5).rvs((7, 12), random_state=rng)
        each = [(getattr(law(a), "logpdf", None) or law(a).logpmf)(data) for a in atoms[:, 0]]
        found = family.at(atoms).log_likelihood(data.astype(float))
        assert found == pytest.approx(np.sum(each, axis=2), rel=1e-8, abs=1e-4)

    check()


@pytest.mark.parametrize("stated", ["samples", "a list"])
def test_a_sample_has_the_minimax_risk_of_its_sufficient_statistic(stated):
    exact = oracular.solve(Model(lambda mean: stats.gamma(15, scale=mean / 15), [(1, 2)]))
    model = Model(
        lambda mean: stats.expon(scale=mean), [(1, 2)], samples=15, target=seeing_the_data
    )
    if stated == "a list":
        model = Model(lambda mean: [stats.expon(scale=mean)] * 15, [(1, 2)], target=seeing_the_data)
    found, rng = oracular.solve(model), np.random.default_rng(0)
    assert found.converged
    assert found.game.family.skeletons
    assert found.lower <= exact.upper <= 1.001 * found.upper
    for mean in (1, 1.4, 2):
        losses = (found.estimator(rng.exponential(mean, (20_000, 15))) - mean) ** 2
        assert losses.mean() - 4 * stats.sem(losses) <= found.upper


def test_a_few_discrete_draws_are_summed_exactly():
    found = oracular.solve(Model(lambda p: stats.bernoulli(p), [(0, 1)], samples=4))
    assert found.evidence["upper"]["method"] == "exact sum"
    assert found.lower <= 1 / 36 <= found.upper
    assert found.estimator([1, 0, 1, 1]) == pytest.approx(2 / 3, abs=0.01)


def test_each_draw_may_be_several_statistics():
    model = Model(lambda p: [stats.bernoulli(p), stats.binom(2, p)], [(0, 1)], samples=3)
    found = oracular.solve(model)
    assert found.lower <= 1 / 64 <= found.upper
    assert found.estimator([1, 2, 0, 2, 1, 1]) == pytest.approx(8.5 / 12, abs=0.01)


def test_unequal_distributions_are_not_taken_for_a_sample():
    model = Model(lambda u: [stats.norm(u, s) for s in (1, 1, 2, 3)], [(-1, 1)])
    assert model.game().reductions == []


@pytest.mark.parametrize("samples", [0, 2.5, 100_001])
def test_a_bad_number_of_samples_is_refused(samples):
    with pytest.raises(oracular.InputError, match="samples must be a whole number"):
        Model(lambda u: stats.norm(u), [(0, 1)], samples=samples)


def assert_bounds_hold(found, arms, points, loss, answers):
    """Simulate both bounds with SciPy alone.

    `arms` lists (law, draws) for a model of one parameter, `loss(estimates, parameter)` scores the
    estimator, and `answers(parameters)` gives the (answers, parameters) losses of fixed answers.
    """
    rng, atoms, weights = np.random.default_rng(0), found.prior.atoms[:, 0], found.prior.weights
    for point in points:
        data = np.hstack([law(point).rvs((4000, n), random_state=rng) for law, n in arms])
        losses = loss(found.estimator(data), point)
        assert losses.mean() - 4 * stats.sem(losses) <= found.upper
    truths, logs = rng.choice(atoms, (3000, 1), p=weights), np.log(weights)[:, None]
    for law, n in arms:
        data, each = law(truths).rvs((len(truths), n), random_state=rng), law(atoms[:, None, None])
        logs = logs + (getattr(each, "logpdf", None) or each.logpmf)(data).sum(axis=2)
    least = (answers(atoms) @ special.softmax(logs, axis=0)).min(axis=0)
    assert found.lower <= least.mean() + 4 * stats.sem(least)


def weibull(shape):
    return stats.weibull_min(shape)


def negative_binomial(size):
    return stats.nbinom(size, 0.3)


ESTIMATES = {
    "two arms": ([(weibull, 7), (negative_binomial, 5)], "squared", SufficientSource),
    "a kink that moves": ([(lambda m: stats.laplace(m), 9)], "squared", NodeSource),
    "absolute loss": ([(weibull, 12)], "absolute", SufficientSource),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_both_bounds_of_an_estimate_hold_on_raw_draws(name):
    arms, loss, source = ESTIMATES[name]
    power = 2 if loss == "squared" else 1
    model = Model(lambda a: [it for law, n in arms for it in [law(a)] * n], [(1, 3)], loss=loss)
    found, estimates = oracular.solve(model, tolerance=0.1), np.linspace(1, 3, 500)[:, None]
    assert found.converged
    assert type(found.game.survey.space.source) is source
    assert_bounds_hold(
        found,
        arms,
        np.linspace(1, 3, 5),
        lambda values, a: abs(values - a) ** power,
        lambda atoms: abs(estimates - atoms) ** power,
    )


def test_both_bounds_of_a_choice_hold_on_raw_draws():
    def regret(action, shape):
        return np.maximum(0, action * (2 - shape))

    def regrets(shapes):
        return np.array([regret(-1, shapes), regret(1, shapes)])

    found = oracular.solve(Model(weibull, [(1, 3)], samples=12, actions=[-1, 1], loss=regret))
    assert found.converged
    assert_bounds_hold(
        found, [(weibull, 12)], np.linspace(1, 3, 9), lambda it, a: it @ regrets(a), regrets
    )


def test_draws_that_round_onto_an_infinite_density_keep_their_probability():
    game = Model(lambda b: stats.beta(2, b), [(0.2, 1)], samples=8, target=seeing_the_data).game()
    shapes, gap = np.array([0.2, 0.5, 0.9]), 2.0**-53
    at_one = game.family.at(shapes[:, None]).log_likelihood(np.ones((1, 8)))[:, 0] / 8
    assert np.exp(at_one) * gap / 2 == pytest.approx(stats.beta(shapes, 2).cdf(gap / 2), rel=1e-6)


def test_maximum_likelihood_is_the_answer_if_time_runs_out_before_the_first_draws(monkeypatch):
    def too_slow(self, tolerance):
        raise OutOfTime

    monkeypatch.setattr(LikelihoodGame, "_weighted_draws", too_slow)
    found = oracular.solve(Model(weibull, [(1, 3)], samples=12), seconds=100)
    assert "maximum-likelihood" in found.evidence["upper"]["note"]
    assert_bounds_hold(
        found,
        [(weibull, 12)],
        [1, 2, 3],
        lambda values, a: (values - a) ** 2,
        lambda atoms: (np.linspace(1, 3, 500)[:, None] - atoms) ** 2,
    )


class BareGamma(stats.rv_continuous):
    def _pdf(self, x, shape):
        return stats.gamma.pdf(x, shape)


class BareNormal(stats.rv_continuous):
    def _pdf(self, x, mean, deviation):
        return stats.norm.pdf(x, mean, deviation)


class BarePoisson(stats.rv_discrete):
    def _pmf(self, k, mean):
        return stats.poisson.pmf(k, mean)


@pytest.mark.parametrize(
    ("bare", "known"),
    [
        (BareGamma(a=0)(0.6), stats.gamma(0.6)),
        (BareGamma(a=0)(7, loc=-2, scale=1e3), stats.gamma(7, -2, 1e3)),
        (BareNormal()(5e3, 0.01), stats.norm(5e3, 0.01)),
        (BarePoisson()(700), stats.poisson(700)),
        (BarePoisson()(3, loc=0.5), stats.poisson(3, 0.5)),
    ],
)
def test_a_subclass_that_states_only_its_density_is_drawn_from_a_table(bare, known, monkeypatch):
    monkeypatch.setattr(type(bare.dist), "rvs", None)
    draws = from_scipy(bare).draws(200_000, np.random.default_rng(0))
    points = known.ppf([0.001, 0.02, 0.3, 0.5, 0.8, 0.99, 0.9995])
    chances, shares = known.cdf(points), (draws[:, None] <= points).mean(axis=0)
    assert (abs(shares - chances) < 4 * np.sqrt(chances * (1 - chances) / len(draws))).all()


def test_a_law_whose_mass_the_table_misses_is_left_to_scipy(monkeypatch):
    monkeypatch.setattr(BareNormal, "_argcheck", lambda self, mean, deviation: True, raising=False)
    monkeypatch.setattr(BareNormal, "rvs", lambda *_, size, **__: np.zeros(size))
    assert not from_scipy(BareNormal()(0, 1e12)).draws(3, np.random.default_rng(0)).any()
