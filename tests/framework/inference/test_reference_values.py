"""Published intervals and p-values, and closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import Model

FREE, POSITIVE = (-np.inf, np.inf), (0, np.inf)


def arms(first, second, target=lambda p, q: q - p):
    return Model(
        lambda p, q: [stats.binom(first, p), stats.binom(second, q)], [(0, 1)] * 2, target=target
    )


def ends(found):
    return [found.low, found.high]


@pytest.mark.parametrize("ordering", ["score", "written out"])
@pytest.mark.parametrize(
    ("trials", "data", "tails", "expected"),
    [
        ((35, 61), (10, 24), "greater", 0.2142),  # SAS
        ((35, 61), (10, 24), "shortest", 0.4063),
        ((12, 11), (4, 9), "greater", 0.0120),
        ((12, 11), (4, 9), "shortest", 0.0215),
        ((200, 50), (62, 23), "shortest", 0.0920),  # its maximum is at a nuisance of 0.994
    ],
)
def test_barnards_test(trials, data, tails, expected, ordering):
    def pooled_z(data, null):
        (x, y), (m, n) = data, trials
        pooled = (x + y) / (m + n)
        return (y / n - x / m - null) / np.sqrt(pooled * (1 - pooled) * (1 / m + 1 / n))

    chosen = "score" if ordering == "score" else pooled_z
    found = oracular.infer(arms(*trials), data, tails=tails, ordering=chosen)
    assert found.pvalue(0) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("model", "data", "tails", "expected"),
    [
        (arms(35, 61), (10, 24), "central", [-0.0992, 0.2949]),  # SAS and StatXact
        (arms(35, 61, lambda p, q: q / p), (10, 24), "central", [0.7663, 3.0005]),
        (arms(7, 13), (2, 6), "central", [-0.3108, 0.5787]),
        (arms(7, 13), (2, 6), "shortest", [-0.3079, 0.5542]),
    ],
)
def test_score_intervals_of_two_proportions(model, data, tails, expected):
    found = oracular.infer(model, data, tails=tails, ordering="score")
    assert ends(found) == pytest.approx(expected, abs=1e-4)


@settings(max_examples=12)
@given(
    st.integers(1, 3000),
    st.floats(0, 1),
    st.sampled_from([0.8, 0.95, 0.9999]),
    st.sampled_from(["central", "less", "greater"]),
)
def test_one_proportion_gives_clopper_and_pearson(trials, share, level, tails):
    count = round(share * trials)
    found = oracular.infer(Model(lambda p: stats.binom(trials, p), [(0, 1)]), count, level, tails)
    alternative = "two-sided" if tails == "central" else tails
    expected = stats.binomtest(count, trials, alternative=alternative).proportion_ci(level)
    assert ends(found) == pytest.approx(expected, rel=1e-6)
    assert found.low <= expected.low + 1e-11 and found.high >= expected.high - 1e-11
    assert found.estimate == pytest.approx(count / trials, rel=1e-6)


def test_a_poisson_mean_without_an_upper_bound_gives_garwood():
    counts = np.array([1, 10, 10, 4_000_000])
    found = oracular.infer(Model(lambda mean: stats.poisson(mean), [POSITIVE]), counts)
    assert found.low == pytest.approx(stats.gamma.ppf(0.025, counts), rel=1e-6)
    assert found.high == pytest.approx(stats.gamma.ppf(0.975, counts + 1), rel=1e-6)


@pytest.mark.parametrize(
    ("count", "background", "expected"),
    [(0, 0, [0, 2.44]), (1, 0, [0.11, 4.36]), (6, 3, [0.15, 8.47]), (10, 0.5, [5, 16])],
)
def test_feldman_and_cousins(count, background, expected):
    model = Model(lambda signal: stats.poisson(signal + background), [POSITIVE])
    found = oracular.infer(model, count, 0.9, "shortest")
    assert ends(found) == pytest.approx(expected, abs=0.005)


def test_a_normal_mean_gives_the_z_interval():
    found = oracular.infer(Model(lambda mean: stats.norm(mean, 0.01), [FREE]), 1234.5)
    assert ends(found) == pytest.approx(stats.norm(1234.5, 0.01).interval(0.95), abs=1e-6)
    assert found.evidence["method"] == "quadrature"


def test_data_that_contradict_the_model_leave_no_interval():
    found = oracular.infer(Model(lambda p: stats.binom(100, p), [(0, 0.1)]), 60)
    assert np.isnan(ends(found)).all()
    assert "contradict" in found.summary()["remarks"][0]


def test_a_ratio_with_no_events_below_has_no_upper_end():
    found = oracular.infer(arms(12, 10, lambda p, q: q / p), [[0, 4], [4, 0], [0, 0]])
    assert found.high[[0, 2]].tolist() == [np.inf] * 2 and found.low[1:].tolist() == [0, 0]
    assert 1 < found.low[0] < 3 and found.high[1] < 1.5
    assert found.estimate[:2].tolist() == [np.inf, 0]


def test_the_santa_clara_survey():
    problem = oracular.problem(
        "prevalence",
        trials=3330,
        known_negatives=401,
        known_positives=122,
        specificity=0.97,
        sensitivity=0.6,
        high=0.05,
    )
    found = oracular.infer(problem, [50, 2, 103], tails="shortest", ordering="likelihood-ratio")
    assert found.pvalue(0) == pytest.approx(0.09, abs=0.005)
    assert found.pvalue(0.021) < 0.05 < found.pvalue(0.020)


def test_a_raw_sample_gets_a_monte_carlo_test_near_the_exact_one():
    waits = np.random.default_rng(0).exponential(2, 12)
    model = Model(lambda mean: stats.expon(scale=mean), [POSITIVE], samples=12)
    found = oracular.infer(model, waits)
    assert ends(found) == pytest.approx(waits.sum() / stats.gamma.ppf([0.975, 0.025], 12), rel=0.03)
    assert found.evidence["method"] == "simulation"
