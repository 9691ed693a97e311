import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import InputError, Model

NORMAL = Model(lambda theta: stats.norm(theta), [(-3, 3)])
LOG = Model(lambda p: stats.binom(5, p), [(0, 1)], loss="log")


def rate_from(waits):
    return Model(lambda rate: stats.gamma(waits, scale=1 / rate), [(1, 2)])


def threshold_risk(cut):
    """The highest risk of hard thresholding, for a normal mean from 0 to 3."""
    theta = np.linspace(0, 3, 30_001)
    low, high = -cut - theta, cut - theta
    inside = stats.norm.cdf(high) - stats.norm.cdf(low)
    risk = 1 + (theta**2 - 1) * inside + high * stats.norm.pdf(high) - low * stats.norm.pdf(low)
    return risk.max()


def test_the_sample_proportion():
    found = oracular.worst_case(Model(lambda p: stats.binom(20, p), [(0, 1)]), lambda x: x / 20)
    p = found.parameters[:, 0]
    assert found.risks == pytest.approx(p * (1 - p) / 20)
    assert 1 / 80 <= found.upper <= 1.00001 / 80
    assert found.at == pytest.approx([0.5], abs=1e-4)
    assert found.ratio == pytest.approx((1 + 20**-0.5) ** 2, rel=1e-4)
    assert found.evidence["maximum"] == "bounded"


@given(st.floats(0.1, 2.9))
def test_a_hard_threshold_against_its_closed_form(cut):
    found = oracular.worst_case(NORMAL, lambda x: x * (abs(x) > cut))
    assert threshold_risk(cut) <= found.upper <= threshold_risk(cut) * (1 + 1e-5)


def test_a_rule_may_name_its_action():
    model = Model(
        stats.norm,
        [(-5, 5)],
        actions=["old", "new"],
        loss=lambda a, t: -t * (a == "new"),
        criterion="regret",
    )
    found = oracular.worst_case(model, lambda x: "new" if x > 1.645 else "old")
    effect = np.linspace(0, 5, 50_001)
    assert found.upper == pytest.approx((effect * stats.norm.cdf(1.645 - effect)).max(), rel=1e-5)


def test_the_mean_absolute_error_of_the_observation():
    found = oracular.worst_case(Model(stats.norm, [(0, 1)], loss="absolute"), lambda x: x)
    assert (2 / np.pi) ** 0.5 <= found.upper <= (2 / np.pi) ** 0.5 * 1.002


def test_a_support_that_moves():
    found = oracular.worst_case(Model(lambda t: stats.uniform(0, t), [(1, 2)]), lambda x: 2 * x)
    assert 4 / 3 <= found.upper <= 4 / 3 * (1 + 1e-3)


def test_many_statistics_are_simulated():
    found = oracular.worst_case(
        Model(lambda t: [stats.norm(t, 2)] * 4, [(-1, 1)]), lambda x: np.mean(x, 0) / 2
    )
    assert 0.5 <= found.upper <= 0.53
    assert found.evidence["method"] == "simulation"


def test_a_norm_is_not_taken_across_observations():
    model = Model(stats.norm, [(0, 6)])
    found = oracular.worst_case(model, lambda x: 0 * x if np.linalg.norm(x) < 1.5 else x)
    assert threshold_risk(1.5) <= found.upper <= threshold_risk(1.5) * (1 + 1e-5)


@pytest.mark.parametrize("cut", [0.7, 1.4, 1.96])
def test_a_jump_is_resolved_beside_a_second_statistic(cut):
    model = Model(lambda t: [stats.norm(), stats.norm(t)], [(0, 3)])
    found = oracular.worst_case(model, lambda _, x: x * (abs(x) > cut))
    assert threshold_risk(cut) <= found.upper <= threshold_risk(cut) * (1 + 1e-5)


def test_a_jump_across_two_statistics_is_simulated():
    model = Model(lambda t: [stats.norm(t, 2**0.5)] * 2, [(0, 3)])
    found = oracular.worst_case(model, lambda x, y: (x + y) / 2 * (abs(x + y) > 3))
    assert threshold_risk(1.5) <= found.upper <= threshold_risk(1.5) * 1.03
    assert found.evidence["method"] == "simulation"


def test_a_pole_where_the_density_vanishes_has_a_finite_risk():
    found = oracular.worst_case(rate_from(3), lambda total: 2 / total)
    assert 4 <= found.upper <= 4.0001  # rate² / (n − 2)


@pytest.mark.parametrize("share", [1e-3, 1e-6])
def test_rare_far_outliers_count(share):
    def law(theta):
        parts = [stats.Normal(mu=theta), stats.Normal(mu=2000, sigma=0.5)]
        return stats.Mixture(parts, weights=[1 - share, share])

    risk = 1 - share + share * (2000**2 + 0.25)
    found = oracular.worst_case(Model(law, [(0, 1)]), lambda x: x)
    assert risk <= found.upper <= risk * 1.001


def test_an_action_may_be_a_pair():
    low, high = (0, 1), (1, 0)
    model = Model(
        lambda p: stats.binom(1, p), [(0, 0.3)], actions=[low, high], loss=lambda a, p: a[0] + p
    )
    assert oracular.worst_case(model, lambda x: low).upper == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("model", "estimator", "cause"),
    [
        (Model(stats.norm, [(6, 9)]), lambda x: 1 / (x - 0.1), "nears 0.1, so its risk is inf"),
        (
            Model(lambda b: [stats.norm(5 * b), stats.norm(5.1)], [(-1, 1)]),
            lambda y, x: y / x,
            "statistic 2 nears 0,",
        ),
        (rate_from(2), lambda total: 1 / total, "risk is infinite"),
        (LOG, lambda x: x / 5, "log loss is infinite, at x=0"),
        (LOG, lambda x: x + 0.5, "no probability, which log loss needs, at x=1"),
        (NORMAL, 0.5, "must be a function"),
        (Model(stats.cauchy, [(-1, 1)]), lambda x: x, "risk is infinite"),
        (NORMAL, np.log, "estimator function 'log' is NaN at (x=)?-"),
        (NORMAL, lambda x: [x, x], "gave 2 numbers in place of 1"),
    ],
)
def test_what_has_no_finite_risk_is_an_error(model, estimator, cause):
    with pytest.raises(InputError, match=cause):
        oracular.worst_case(model, estimator)


def spiked_risk(place, reach, height):
    """The highest risk of x + height · (|x − place| < reach), for a normal mean within ±3."""
    theta = np.linspace(-3, 3, 60_001)
    low, high = place - reach - theta, place + reach - theta
    chance = stats.norm.cdf(high) - stats.norm.cdf(low)
    return (
        1 + height**2 * chance + 2 * height * (stats.norm.pdf(low) - stats.norm.pdf(high))
    ).max()


@given(st.floats(-4, 4), st.floats(-4.5, -2), st.sampled_from([-300, 30]))
def test_a_narrow_spike_against_its_closed_form(place, decades, height):
    reach = 10**decades
    found = oracular.worst_case(NORMAL, lambda x: x + height * (abs(x - place) < reach))
    risk = spiked_risk(place, reach, height)
    assert risk <= found.upper <= risk * 1.0001
    assert found.evidence["maximum"] == "bounded"
    assert "no narrower spike" in found.evidence["note"]


def test_a_narrow_spike_is_found_in_a_baseline_that_does_not_broadcast():
    def spiked(x):
        return x + 30 if abs(x - 0.7123) < 0.0005 else x

    solution = oracular.solve(Model(stats.norm, [(-3, 3)], baselines={"spiked": spiked}))
    assert solution.baselines["spiked"] == pytest.approx(spiked_risk(0.7123, 0.0005, 30), rel=1e-4)


def test_a_narrow_spike_is_found_at_one_value_of_a_count():
    model = Model(lambda t: [stats.binom(20, 0.5), stats.norm(t)], [(-3, 3)])
    found = oracular.worst_case(model, lambda k, x: x + 30 * (k == 11) * (abs(x - 0.7) < 0.005))
    risk = 1 + stats.binom.pmf(11, 20, 0.5) * (spiked_risk(0.7, 0.005, 30) - 1)
    assert risk <= found.upper <= risk * 1.0001


def test_a_smooth_narrow_bump_is_no_pole():
    found = oracular.worst_case(NORMAL, lambda x: x + 100 * np.exp(-(((x - 0.7) / 1e-4) ** 2)))
    assert found.upper == pytest.approx(1 + 1e4 * 1e-4 / 2, rel=1e-3)


def test_a_scan_along_some_lines_of_a_plane_bounds_nothing():
    model = Model(lambda t: [stats.norm(t), stats.norm(t)], [(-1, 1)])
    assert oracular.worst_case(model, lambda x, y: (x + y) / 2).evidence["maximum"] == "searched"


def test_an_estimator_may_be_undefined_or_overflow_far_from_the_data():
    model = Model(stats.norm, [(50, 51)], target=np.log)
    assert oracular.worst_case(model, np.log).upper == pytest.approx(1 / 50**2, rel=0.01)
    risk = np.exp(2) * (np.exp(2) - 2 * np.exp(0.5) + 1)
    found = oracular.worst_case(Model(stats.norm, [(0, 1)], target=np.exp), np.exp)
    assert risk <= found.upper <= risk * 1.001


@pytest.mark.parametrize(
    ("model", "estimator", "cause"),
    [
        (Model(stats.norm, [(10, 12)], target=lambda u: 1 / u), lambda x: 1 / x, "nears 0,"),
        (Model(stats.norm, [(1000, 1001)]), lambda x: x + 1 / (x - 3) ** 2, "nears 3,"),
        (NORMAL, lambda x: x + 1e-7 / (x - 0.7123), "nears 0.7123,"),
        (NORMAL, lambda x: abs(x - 0.7123) ** -0.5, "nears 0.7123,"),
        (Model(stats.norm, [(10, 12)]), lambda x: x + 1e20 * (x < 0), "too slow to settle"),
        (Model(stats.poisson, [(100, 120)]), lambda x: 1 / x, "infinite at x=0"),
    ],
)
def test_a_pole_is_an_error_however_weak_or_far_from_the_data(model, estimator, cause):
    with pytest.raises(InputError, match=cause):
        oracular.worst_case(model, estimator)
