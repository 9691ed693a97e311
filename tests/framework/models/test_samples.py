"""Independent draws, against SciPy's own sums and against models reduced by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import Model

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
    assert (
        family.skeleton is None if most_rank is None else len(family.skeleton.points) <= most_rank
    )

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
    assert found.game.family.skeleton is not None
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
