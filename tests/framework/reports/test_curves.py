"""What is drawn is checked against the estimator itself, simulated on raw data."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oracular

STORED = Path(__file__).parents[2] / "stored"
DRAWS = 20_000


def columns(listing):
    return dict(zip(listing.header, listing.rows.T, strict=True))


def assert_is_mean_of(losses, risk, slack=0.0):
    assert risk == pytest.approx(losses.mean(), abs=4.5 * stats.sem(losses) + slack * risk)


def solve(name, tolerance=None, **options):
    return oracular.solve(oracular.problem(name, **options), tolerance=tolerance)


@settings(max_examples=8)
@given(st.integers(1, 12), st.floats(0.2, 8), st.floats(0.5, 3))
def test_each_sequence_curve_rises_to_its_stated_worst_case(dim, ratio, noise):
    solution = solve("gaussian-sequence", 1e-3, dim=dim, radius=ratio * noise, noise=noise)
    curves = columns(solution.curve)
    for name, bound in ({"risk": solution.upper} | solution.baselines).items():
        assert bound * 0.999 <= curves[name].max() <= bound * (1 + 1e-12)


@pytest.mark.parametrize("options", [{}, {"center": "mean"}, {"coordinates": 2}])
def test_sequence_curves_are_the_risks_of_the_estimators(options):
    solution = solve("gaussian-sequence", dim=5, radius=5, noise=2, **options)
    curves, scored = columns(solution.curve), options.get("coordinates", 5)
    theta = solution.curve.rows[240, 0] * np.array([1, -1, 0, 0, 0]) / np.sqrt(2)
    data = theta + 2 * np.random.default_rng(0).normal(size=(DRAWS, 5))
    level = data.mean(axis=1, keepdims=True) * ("center" in options)
    squares = ((data - level) ** 2).sum(axis=1, keepdims=True)
    stein = level + (data - level) * np.maximum(1 - 4 * (3 - ("center" in options)) / squares, 0)
    for name, estimates in ("risk", solution.estimator(data)), ("james-stein", stein):
        losses = ((estimates[:, :scored] - theta[:scored]) ** 2).sum(axis=1)
        assert_is_mean_of(losses, curves[name][240])


def test_the_sequence_rule_is_what_the_estimator_does():
    solution = solve("gaussian-sequence", dim=3, radius=5, noise=2, center=7)
    distances, lengths = solution.listing("rule").rows[:, :2].T
    estimates = solution.estimator(7 + distances[:, None] * [0.6, 0, 0.8])
    assert np.linalg.norm(estimates - 7, axis=1) == pytest.approx(lengths)


@pytest.mark.parametrize(
    ("errors", "radius", "center"),
    [((1, 2, 2.4, 0.2), 4, 0), ((1, 2, 4), 1, "mean"), ((1, 1.3, 2), 5, "mean"), ((2, 2), 3, 0)],
)
def test_unequal_curves_are_the_risks_along_their_ray(errors, radius, center):
    solution = solve("gaussian-sequence", se=errors, radius=radius, center=center)
    rule = solution.outcome.best.rule
    on_axes, direction = rule.model.on_axes(np.eye(len(errors))), rule.along_ray(np.ones(1))[0]
    noise = np.random.default_rng(0).normal(size=(5 * DRAWS, len(errors))) * errors
    for distance, risk in solution.curve.rows[[0, 120, 200], :2]:
        theta = distance * on_axes @ direction
        assert_is_mean_of(((solution.estimator(theta + noise) - theta) ** 2).sum(axis=1), risk)
    assert solution.curve.is_path
    assert solution.curve.values[:, 0].max() <= solution.upper


def test_on_an_orthogonal_design_the_best_ridge_is_pinskers_rule():
    solution = solve("regression", design=[[1, 1], [1, -1], [-1, 1], [-1, -1]], radius=2)
    lengths, curves = solution.curve.rows[:, 0], columns(solution.curve)
    kept = 4 / (4 + 2 / 4)
    for name in "ridge", "pinsker":
        assert curves[name] == pytest.approx(kept**2 / 2 + ((1 - kept) * lengths) ** 2, rel=1e-5)
    assert curves["ols"] == pytest.approx(0.5)


@pytest.mark.parametrize(("dim", "samples", "radius"), [(2, 8, 2), (2, 40, 60), (8, 2, 1)])
def test_random_design_curves_are_the_risks_of_the_estimators(dim, samples, radius):
    solution = solve("regression", 0.1, dim=dim, samples=samples, radius=radius, noise=2)
    rng, curves = np.random.default_rng(0), columns(solution.curve)
    theta, x = solution.curve.rows[-8, 0] * np.eye(dim)[0], rng.normal(size=(6000, samples, dim))
    y = (x @ theta + 2 * rng.normal(size=x.shape[:2]))[:, :, None]
    estimates = {
        "risk": solution.estimator(np.concatenate([x, y], axis=2)),
        "ols": (np.linalg.pinv(x) @ y)[:, :, 0],
        "ridge": np.linalg.solve(x.mT @ x + 4 * dim / radius**2 * np.eye(dim), x.mT @ y)[:, :, 0],
    }
    for name, found in estimates.items():
        assert_is_mean_of(((found - theta) ** 2).sum(axis=1), curves[name][-8], slack=0.01)


@pytest.mark.parametrize("name", ["entropy", "entropy-additive", "entropy-network"])
def test_entropy_curves_and_rule_are_those_of_the_estimator(name):
    solution = oracular.load(STORED / f"game-v1-{name}.json")
    symbols, samples = solution.problem.symbols, solution.problem.samples
    base = 2 if solution.problem.units == "bits" else None
    curves, at = columns(solution.curve), len(solution.curve.rows) // 2
    chance = solution.curve.rows[at, 0]
    chances = np.append(chance, np.full(symbols - 1, (1 - chance) / (symbols - 1)))
    counts = np.random.default_rng(0).multinomial(samples, chances, DRAWS)
    plain = stats.entropy(counts, base=base, axis=1)
    for column, estimates in ("risk", solution.estimator(counts)), ("plug-in", plain):
        assert_is_mean_of((estimates - stats.entropy(chances, base=base)) ** 2, curves[column][at])
    for count, estimate in solution.listing("rule").rows[:, :2]:
        others = np.bincount(np.arange(samples - int(count)) % (symbols - 1), minlength=symbols - 1)
        assert solution.estimator([count, *others]) == pytest.approx(estimate, abs=1e-5)


@pytest.mark.parametrize("name", ["covariance", "covariance-network"])
def test_the_covariance_curve_is_the_risk_of_the_estimator(name):
    solution = oracular.load(STORED / f"game-v1-{name}.json")
    problem, (raised, risk) = solution.problem, solution.curve.rows[12, :2]
    values = problem.condition ** (np.clip(raised - np.arange(problem.dim), 0, 1) - 1)
    noise = np.random.default_rng(0).normal(size=(6000, problem.samples, problem.dim))
    ratios = solution.estimator(noise * np.sqrt(values)) / values
    losses = ratios.trace(axis1=1, axis2=2) - np.linalg.slogdet(ratios)[1] - problem.dim
    assert_is_mean_of(losses, risk, slack=0.02)


def test_a_models_curves_are_stored_with_its_baselines(tmp_path):
    usual = {"proportion": lambda heads: heads / 9}
    model = oracular.Model(lambda p: stats.binom(9, p), bounds=[(0, 1)], baselines=usual)
    oracular.solve(model, tolerance=1e-7).save(tmp_path / "r.json")
    curves = columns(oracular.load(tmp_path / "r.json").listing("risk"))
    assert curves["risk"] == pytest.approx(1 / 64, rel=1e-3)
    assert curves["proportion"] == pytest.approx(curves["p"] * (1 - curves["p"]) / 9)


def test_many_parameters_get_a_path_inside_the_set():
    curve = solve("multinomial", 0.05, cells=3, trials=4).curve
    chances = curve.rows[:, 1:4]
    assert curve.is_path
    assert chances.sum(axis=1) == pytest.approx(1)
    assert columns(curve)["proportions"] == pytest.approx((1 - (chances**2).sum(axis=1)) / 4)


def test_an_installed_problem_works_out_no_curve_until_asked(tmp_path):
    solution = solve("binomial", trials=4)
    solution.summary()
    solution.save(tmp_path / "r.json")
    assert "curve" not in vars(solution)
    assert oracular.load(tmp_path / "r.json").curve.rows == pytest.approx(solution.curve.rows)
