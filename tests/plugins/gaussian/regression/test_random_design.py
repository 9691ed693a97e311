import functools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular_plugins.gaussian.regression import spectrum
from oracular_plugins.gaussian.regression.pooling import Mixture
from oracular_plugins.gaussian.spheres import CONTOUR, SpherePriors


@functools.cache
def solve(dim, samples, radius, noise=1.0, driver="exchange", tolerance=0.03):
    problem = oracular.problem("regression", dim=dim, samples=samples, radius=radius, noise=noise)
    return oracular.solve(problem, driver=driver, tolerance=tolerance)


def data_sets(theta, samples, count, noise=1.0):
    rng = np.random.default_rng(7)
    x = rng.standard_normal((count, samples, len(theta)))
    return np.dstack([x, x @ theta + noise * rng.standard_normal((count, samples))])


def simulated_risk(estimator, theta, samples, noise=1.0):
    losses = ((estimator(data_sets(theta, samples, 12_000, noise)) - theta) ** 2).sum(axis=1)
    return losses.mean(), losses.std() / math.sqrt(len(losses))


@given(st.integers(1, 40), st.integers(1, 90))
def test_the_spectrum_has_the_moments_of_a_wishart_matrix(dim, samples):
    moments = [dim, dim * samples, dim * samples * (dim + samples + 1)]
    values, counts = spectrum.density(dim, samples)
    assert [counts @ values**k for k in range(3)] == pytest.approx(moments, rel=1e-10)
    drawn = spectrum.draw(dim, samples, 400, np.random.default_rng(0))
    traces = (1 / (1 + drawn)).sum(axis=1)
    assert counts @ (1 / (1 + values)) == pytest.approx(traces.mean(), abs=5 * traces.std() / 20)


@pytest.mark.parametrize(
    ("dim", "samples", "factor", "least", "most", "ridge"),
    [(5, 7, 0.5, 0.5963, 0.5963, 0.616), (10, 15, 1, 1.367, 1.374, 1.468)],
)
def test_the_bracket_overlaps_the_known_value(dim, samples, factor, least, most, ridge):
    solution = solve(dim, samples, factor * math.sqrt(dim), tolerance=None)
    assert solution.gap <= 0.01
    # The known values were simulated, with standard errors of up to 0.002.
    assert solution.lower <= most + 0.001 and least - 0.001 <= solution.upper
    assert solution.baselines["ridge"] == pytest.approx(ridge, abs=0.002)
    assert solution.baselines["ols"] == pytest.approx(dim / (samples - dim - 1))


@pytest.mark.parametrize(
    ("dim", "samples", "radius", "noise", "driver"),
    [
        (3, 5, 4.0, 2.0, "exchange"),
        (4, 2, 2.0, 1.0, "exchange"),
        (1, 1, 3.0, 1.0, "exchange"),
        (3, 4, 1.2, 1.0, "ftpl"),
        (2, 40, 30.0, 0.5, "exchange"),
        (2, 40, 30.0, 0.5, "ftpl"),
    ],
)
def test_the_saved_estimator_keeps_under_its_bound(tmp_path, dim, samples, radius, noise, driver):
    solve(dim, samples, radius, noise, driver).save(tmp_path / "r.json")
    saved, direction = oracular.load(tmp_path / "r.json"), np.full(dim, dim**-0.5)
    assert saved.converged
    for share in (0, 0.4, 0.7, 1):
        risk, error = simulated_risk(saved.estimator, share * radius * direction, samples, noise)
        assert risk <= saved.upper + 4 * error
    assert risk >= saved.lower * 0.98 - 4 * error  # the boundary is always least favourable


@pytest.mark.parametrize("size", [(1, 1, 3.0), (4, 2, 2.0), (3, 5, 2.0), (12, 30, 3.0)])
def test_every_control_has_a_mean_of_zero(size):
    problem = oracular.problem("regression", dim=size[0], samples=size[1], radius=size[2])
    mixture = Mixture.leaning_outwards(problem.game().ridge, np.linspace(0, size[2], 4))
    controls = mixture.pool(30_000, np.random.default_rng(0)).controls
    assert (abs(controls.mean(axis=1)) <= 4.5 * stats.sem(controls, axis=1)).all()


@pytest.mark.parametrize("size", [(1, 1, 3.0), (4, 2, 2.0)])
def test_pooled_risks_are_those_of_the_estimator_on_raw_rows(size):
    solution, rng = solve(*size), np.random.default_rng(0)
    rule, lengths = solution.outcome.best.rule.priors, np.array([0, 0.9, 2, 4])
    pooled = Mixture.leaning_outwards(solution.game.ridge, lengths).sampler(rule, rng)(8000, rng)
    for length, terms in zip(lengths, pooled, strict=True):
        risk, error = simulated_risk(solution.estimator, length * np.eye(size[0])[0], size[1])
        assert terms.mean() == pytest.approx(risk, abs=4 * math.hypot(error, stats.sem(terms)))


def test_rounding_in_the_priors_weights_does_not_move_its_bayes_risk():
    ridge = solve(1, 1, 3.0).game.ridge
    radii, weights = np.array([0.5, 1.5, 3]), np.array([0.2, 0.3, 0.5])

    def bayes_risk(shares):
        rule, rng = SpherePriors(radii, weights[None], False, CONTOUR), np.random.default_rng(0)
        return Mixture(ridge, radii, shares).sampler(rule, rng, averaged=True)(2000, rng).mean()

    assert bayes_risk(weights * (1 + 1e-15)) == pytest.approx(bayes_risk(weights), rel=1e-9)


def test_least_squares_with_too_few_rows_has_its_stated_risk():
    def shortest_fit(data):
        return (np.linalg.pinv(data[:, :, :-1]) @ data[:, :, -1:])[:, :, 0]

    risk, error = simulated_risk(shortest_fit, np.eye(9)[0] * 0.5, 2)
    assert solve(9, 2, 0.5).baselines["ols"] == pytest.approx(risk, abs=4 * error)
    assert "ols" not in solve(1, 1, 3.0).baselines


@given(st.integers(0, 1000), st.sampled_from([1e-9, 1.0, 1e9]))
def test_it_turns_with_the_design_and_stays_in_the_ball(seed, size):
    estimator, rotation = solve(4, 2, 2.0).estimator, stats.ortho_group.rvs(4, random_state=seed)
    data = np.random.default_rng(seed).standard_normal((2, 5)) * [1, 1, 1, 1, size]
    turned = np.column_stack([data[:, :4] @ rotation, data[:, 4]])
    assert estimator(turned) == pytest.approx(estimator(data) @ rotation, abs=1e-4)
    assert np.linalg.norm(estimator(data)) <= 2.001


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data, None),
        (lambda data: data * [9, 1, 1], "plainly not one"),
        (lambda data: data[:, [0, 0, 2]], "plainly not one"),
        (lambda data: data - data.mean(axis=0), "plainly not one"),
        (lambda data: data[1:], "has 39 rows"),
        (lambda data: data * [1, 1, 30], "contradicts noise"),
    ],
)
def test_its_bound_is_not_lent_to_another_design(cli, change, cause):
    solve(2, 40, 30.0, 0.5).save("r.json")
    data = change(data_sets(np.array([3.0, -1]), 40, 1, 0.5)[0])
    np.savetxt(Path("x.csv"), data, delimiter=",", header="a,b,y", comments="")
    outcome = cli("apply", "r.json", "x.csv", "--json")
    if cause is None:
        assert outcome.json["estimate"][0] == pytest.approx([3, -1], abs=0.3)
        assert "no bound for this X" in outcome.json["reading"]
    else:
        assert outcome.status == 2
        assert cause in outcome.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dim": 301}, "at most 300"),
        ({"samples": 0}, "samples must be"),
        ({"radius": np.nan}, "radius must be"),
        ({"radius": 1e9}, "radius / noise"),
        ({"target": "y"}, "needs --data"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(oracular.InputError, match=cause):
        oracular.problem("regression", **{"dim": 3, "samples": 5, "radius": 2} | options)


def test_the_reproduction_sets_our_bracket_beside_the_printed_value(cli):
    table = cli("reproduce", "table-5.4", "--quick", "--json").json["tables"][0]
    first = dict(zip(table["header"], table["rows"][0], strict=True))
    assert first["printed"] < first["lower"] < first["upper"] < first["ridge"] < first["ols"]
