"""Models that jump or spike, against the risk of the final estimator, summed with SciPy alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import Model

COUNTS = np.arange(31)


def flips(p):
    return stats.binom(30, p)


def highest_risk(solution, law, places, loss):
    values = solution.estimator(COUNTS)
    return max(law(at).pmf(COUNTS) @ loss(values, at) for at in places)


def assert_bounded(solution, highest):
    assert solution.converged
    assert solution.evidence["upper"]["maximum"] == "bounded"
    assert solution.lower * (1 - 1e-5) <= highest <= solution.upper


@pytest.mark.parametrize("null", [0.3, 0.275, 1 / 6, 18 / 37])
def test_a_point_hypothesis(null):
    def loss(action, p):
        return p == null if action == "reject" else p >= null + 0.25

    def expected(chances, p):
        return chances @ [loss("keep", p), loss("reject", p)]

    solution = oracular.solve(Model(flips, [(0.01, 0.97)], actions=["keep", "reject"], loss=loss))
    assert_bounded(solution, highest_risk(solution, flips, [null, null + 0.25], expected))


@given(st.floats(0.02, 0.98), st.sampled_from(["bell", "box", "tent"]))
def test_a_narrow_weight(centre, shape):
    def weight(p):
        away = abs(p - centre) / 1e-3
        shapes = {"bell": np.exp(-(away**2)), "box": away < 1, "tent": np.maximum(1 - away, 0)}
        return 1 + 4 * shapes[shape]

    solution = oracular.solve(Model(flips, [(0, 1)], weight=weight))
    p = np.append(np.linspace(0, 1, 2001), centre + 1e-3 * np.linspace(-1, 1, 801) * (1 - 1e-9))
    errors = (solution.estimator(COUNTS) - p[:, None]) ** 2
    assert_bounded(solution, (weight(p) * (flips(p[:, None]).pmf(COUNTS) * errors).sum(1)).max())


def test_a_narrow_dip_in_the_law():
    def law(t):
        return flips(0.1 + 0.15 * t * (1 - np.exp(-(((t - 4.21) / 0.004) ** 2))))

    solution = oracular.solve(Model(law, [(0, 5)]))
    places = np.append(solution.prior.atoms, np.linspace(4.2, 4.22, 101))
    assert_bounded(solution, highest_risk(solution, law, places, lambda v, t: (v - t) ** 2))


@pytest.mark.parametrize("whole", [int, round, np.ceil])
def test_a_parameter_that_is_rounded(whole):
    def law(n):
        return stats.binom(whole(n), 0.4)

    solution = oracular.solve(Model(law, [(5, 30)]))
    places = (np.arange(5, 30.1, 0.5) + np.array([[-1e-9], [1e-9]])).ravel().clip(5, 30)
    assert_bounded(solution, highest_risk(solution, law, places, lambda v, n: (v - n) ** 2))


def test_a_rounded_parameter_beside_another():
    model = Model(
        lambda n, p: stats.binom(np.round(n), p), [(4, 12), (0.4, 0.7)], target=lambda n, p: n
    )
    solution, x = oracular.solve(model), np.arange(13)
    n = (np.arange(4, 12.1, 0.25) + np.array([[-1e-9], [1e-9]])).reshape(-1, 1, 1).clip(4, 12)
    chances = stats.binom.pmf(x, n.round(), np.linspace(0.4, 0.7, 301)[:, None])
    highest = (chances * (solution.estimator(x) - n) ** 2).sum(axis=2).max()
    assert solution.converged
    assert solution.lower * (1 - 1e-5) <= highest <= solution.upper


@pytest.mark.parametrize("start", [15.2, 40.1, 52.1])
def test_a_narrow_dip_anywhere_in_a_long_interval(start):
    def mean(t):
        return np.where((t > start) & (t < start + 0.06), start - 1.8, t)

    solution = oracular.solve(Model(lambda t: stats.norm(mean(t)), [(0, 100)]))
    noise = np.linspace(-7, 7, 281)
    places = np.linspace(start + 1e-9, start + 0.06 - 1e-9, 61)[:, None]
    errors = solution.estimator(mean(places) + noise) - places
    highest = np.average(errors**2, axis=1, weights=stats.norm.pdf(noise)).max()
    assert solution.converged
    assert solution.lower * 0.999 <= highest <= solution.upper


def test_a_law_that_soon_saturates_is_not_taken_to_round_its_parameter():
    def chance(dose):
        return np.minimum(0.1 + dose, 0.9)

    solution = oracular.solve(Model(lambda dose: flips(chance(dose)), [(0, 400)], target=chance))
    places = np.linspace(0.1, 0.9, 2001)
    assert_bounded(solution, highest_risk(solution, flips, places, lambda v, p: (v - p) ** 2))


def test_a_narrow_dip_in_a_flat_density_is_found():
    model = Model(lambda t: stats.uniform(t - 0.5 * (abs(t - 15.23) < 0.02), 1), [(0, 30)])
    assert abs(model.game().survey.discontinuities[0] - 15.21).min() < 1e-9
