"""Intervals for likelihoods that jump or have heavy tails, and for targets that are not smooth."""

import itertools

import numpy as np
import pytest
from scipy import stats

import oracular
from oracular.inference.procedures import Procedure


@pytest.mark.parametrize(
    ("law", "bound"), [(stats.cauchy, np.inf), (stats.expon, np.inf), (stats.uniform, 9)]
)
def test_one_measurement_of_a_location_gives_the_closed_form(law, bound):
    found = oracular.infer(oracular.Model(lambda m: law(m), bounds=[(-bound, bound)]), 3.0)
    low, high = 3 - law.ppf([0.975, 0.025])
    assert low - 1e-3 < found.low <= low
    assert high <= found.high < high + 1e-3


def test_limits_for_a_scale():
    waiting = oracular.Model(lambda s: stats.expon(scale=s), bounds=[(0, np.inf)])
    assert oracular.infer(waiting, 2.0).low == pytest.approx(-2 / np.log(0.025), rel=1e-4)
    flat = oracular.Model(lambda s: stats.uniform(0, s), bounds=[(0.1, 100)])
    assert 40 <= oracular.infer(flat, 2.0, tails="less").high < 40.01


def test_a_shortest_interval_under_heavy_tails_has_its_level():
    model = oracular.Model(lambda m: stats.cauchy(m), bounds=[(-np.inf, np.inf)])
    found = oracular.infer(model, 1.0, tails="shortest")
    assert [found.low, found.high] == pytest.approx([1 - 12.9, 1 + 12.9], abs=12.9 - 12.7062)


def test_the_ratio_of_two_uniform_limits_is_simulated():
    model = oracular.Model(
        lambda a, b: [stats.uniform(0, a), stats.uniform(0, b)],
        bounds=[(0.1, 200)] * 2,
        target=lambda a, b: a / b,
    )
    analysis = Procedure(model, 0.8, "central").analyse(np.array([3.0, 2.0]))
    assert analysis.test.evidence["method"] == "simulation"
    assert analysis.pvalue(1.5 * 5) == pytest.approx(0.2, rel=0.25)


def arms(p, q):
    return [stats.binom(4, p), stats.binom(3, q)]


def test_an_efficacy_that_cannot_be_negative_reaches_zero():
    model = oracular.Model(
        arms, bounds=[(0, 1)] * 2, target=lambda p, q: 1 - q / p, constraints=lambda p, q: p - q
    )
    found = oracular.infer(model, [[4, 3], [2, 2]], level=0.8, tails="shortest")
    assert found.low == pytest.approx(0, abs=1e-5)
    assert (found.high > 0.4).all()


def test_the_larger_of_two_proportions_is_covered_where_they_are_equal():
    model = oracular.Model(arms, bounds=[(0, 1)] * 2, target=lambda p, q: np.maximum(p, q))
    counts = np.array(list(itertools.product(range(3), range(2))))
    low = oracular.infer(model, counts, level=0.9, tails="greater").low
    p = np.linspace(0, 0.1, 2001)[:, None]  # the other outcomes all exclude these values
    chances = stats.binom.pmf(counts[:, 0], 4, p) * stats.binom.pmf(counts[:, 1], 3, p)
    assert (chances * (low <= p)).sum(axis=1).min() >= 0.9 - 1e-6
