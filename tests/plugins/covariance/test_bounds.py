"""The covariance game's bounds, against reference values and simulation on raw rows."""

import functools
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.covariance import ledoit_wolf

import oracular
from oracular.games.exchange import Exchange
from oracular.games.ftpl import PerturbedLeader
from oracular.games.game import Context
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.oracles import Response
from oracular.games.strategies import Prior
from oracular.games.tables import Actions
from oracular_plugins.covariance import baselines, chains, wishart
from oracular_plugins.covariance.fixed_scale import FixedScaleTabulation
from oracular_plugins.covariance.free_scale import FreeScaleTabulation
from oracular_plugins.covariance.quadrature_game import QuadratureGame
from oracular_plugins.covariance.simulation_game import SimulationGame
from oracular_plugins.covariance.tuned import Coefficients
from oracular_plugins.covariance.tuning import TuningOracle


@functools.cache
def solved(dim, samples, condition=None, driver="exchange", **options):
    problem = oracular.problem(
        "covariance", dim=dim, samples=samples, condition=condition, **options
    )
    return oracular.solve(problem, driver=driver)


@functools.cache
def tuned(dim, samples, condition, driver="exchange", **options):
    """A short run."""
    problem = oracular.problem(
        "covariance", dim=dim, samples=samples, condition=condition, **options
    )
    short = {"exchange": Exchange(most_rounds=2), "ftpl": PerturbedLeader(most_rounds=8)}
    return oracular.solve(problem, driver=short[driver], tolerance=0.2)


def known_risk(problem, name):
    return baselines.constant_risks(problem.statement.sampling)[name].value


def chain_risks(statement, prior, count, sweeps, rng):
    known = chains.known_spectrum_risks(statement, prior, count, rng)
    return known + chains.gains(statement, prior, count, sweeps, rng)


def losses(estimator, problem, eigenvalues, draws=8000):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((problem.dim, problem.dim)))[0]
    sigma = axes * eigenvalues @ axes.T
    mean = np.full(problem.dim, 50.0 * (problem.center == "mean"))
    estimates = estimator(rng.multivariate_normal(mean, sigma, (draws, problem.samples)))
    assert (estimates == estimates.mT).all()
    assert np.linalg.eigvalsh(estimates).min() > 0
    ratio = np.linalg.solve(sigma, estimates)
    return np.trace(ratio, axis1=1, axis2=2) - np.linalg.slogdet(ratio)[1] - problem.dim


def assert_simulation_agrees(solution, scale=1.0):
    """No spectrum's risk is above the bound, and some spectrum's is near it."""
    problem, prior = solution.problem, solution.prior
    shares = [*np.tri(problem.dim + 1, problem.dim, -1), np.linspace(0, 1, problem.dim)]
    spectra = [problem.statement.top * problem.condition ** (each - 1) for each in shares]
    spectra += list(np.exp(prior.atoms[np.argsort(-prior.weights)[:2]]))
    each = np.array([losses(solution.estimator, problem, scale * s) for s in spectra])
    assert (each.mean(axis=1) - 4 * stats.sem(each, axis=1)).max() <= solution.upper
    assert each.mean(axis=1).max() > 0.9 * solution.upper


@pytest.mark.parametrize(
    ("samples", "condition", "low", "high", "james_stein"),
    [(5, 4, 0.2578105, 0.2578115, 0.66582), (8, 16, 0.27246, 0.27258, 0.39757)],
)
def test_reference_values(samples, condition, low, high, james_stein):
    solution = solved(2, samples, condition)
    assert solution.gap <= 1e-3
    assert solution.lower <= high
    assert low <= solution.upper
    assert solution.baselines["james-stein"] == pytest.approx(james_stein, abs=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: solved(1, 3, 30),
        lambda: solved(2, 1, 10, radius=1e-8),
        lambda: solved(2, 3, 6, radius=500.0, center="mean"),
        lambda: solved(2, 5, 4, "ftpl"),
        lambda: solved(2, 60, 8),
    ],
)
def test_exact_bounds_hold_in_simulation(make):
    assert make().converged
    assert_simulation_agrees(make())


@pytest.mark.parametrize(
    ("make", "scale"),
    [
        (lambda: tuned(4, 3, 10, radius=40.0, center="mean"), 1),
        (lambda: tuned(3, 6, 10, "ftpl", radius="any"), 1e-9),
    ],
)
def test_a_tuned_rules_bound_holds_in_simulation(make, scale):
    assert make().summary()["estimator"] == "tuned-stein"
    assert make().gap < (0.1 if scale == 1 else 0.35)  # eight rounds of ftpl are very few
    assert make().upper < min(make().baselines.values(), default=math.inf)
    assert_simulation_agrees(make(), scale)


def test_a_rule_tuned_on_a_smaller_problem_serves_a_large_one():
    solution = tuned(120, 30, 10)
    assert solution.gap < 0.05
    for spectrum in np.exp(solution.prior.atoms[np.argsort(-solution.prior.weights)[:2]]):
        risk = losses(solution.estimator, solution.problem, spectrum, draws=40).mean()
        assert 0.97 * solution.lower < risk < solution.upper


def test_the_simulated_game_brackets_an_exact_minimax_risk():
    exact, context = solved(2, 8, 16), Context(np.random.default_rng(0), 0.2)
    game = SimulationGame(exact.problem.statement)
    reply = game.bayes_oracle(context).solve_on_atoms(Prior.uniform(game.start(context)), 1e-3)
    lower = game.lower_bound(reply.prior, context).value
    upper = game.upper_bound(reply.rule, reply.prior, context).value
    assert 0.9 * exact.upper < lower < exact.upper < upper < 1.1 * exact.upper


def test_the_neural_oracle_serves_by_name():
    problem = solved(2, 5, 4).problem
    oracle = NeuralOracle(problem.game(), Context(np.random.default_rng(0), 0.2), steps=200)
    found = oracular.solve(problem, driver=Exchange(1), bayes_oracle=oracle, tolerance=0.2)
    assert found.summary()["estimator"] == "equivariant network"
    assert found.gap < 0.35
    assert_simulation_agrees(found)


@pytest.mark.parametrize("size", [(2, 2, 50), (2, 9, 10), (2, 6, 8, "ftpl")])
def test_two_variables_with_a_free_scale_are_solved_exactly(size):
    solution = solved(*size, radius="any")
    assert solution.converged
    assert solution.gap <= 3e-3
    assert solved(*size[:3]).lower < solution.lower < solution.baselines["james-stein"]
    assert_simulation_agrees(solution, scale=1e7)


@pytest.mark.parametrize("size", [(2, 1e6), (6, 1e6), (60, 79), (10**7, 1.0107), (4, 1.01)])
def test_with_a_free_scale_quadrature_gives_a_known_risk(size):
    samples, condition = size
    problem = oracular.problem(
        "covariance", dim=2, samples=samples, condition=condition, radius="any"
    )
    table = FreeScaleTabulation(problem.statement, 0)
    atoms = problem.statement.spectra.sample(20, np.random.default_rng(0))
    empirical = table.risk(Actions(samples / table.nodes))(atoms)
    assert empirical == pytest.approx(known_risk(problem, "empirical"), rel=1e-6)


@pytest.mark.parametrize("fineness", [1, 3])
@pytest.mark.parametrize(
    "size",
    [(2, 2, 1e6), (2, 6, 1e6), (2, 60, 79), (2, 10**7, 1.0107), (1, 1600, 1e6), (2, 4, 1.01)],
)
def test_quadrature_gives_a_known_risk_at_the_widest_limits(size, fineness):
    dim, samples, condition = size
    problem = oracular.problem("covariance", dim=dim, samples=samples, condition=condition)
    game, table = problem.game(), FixedScaleTabulation(problem.statement, fineness)
    assert isinstance(game, QuadratureGame)
    atoms = np.vstack([game.domain.corners(), game.domain.sample(20, np.random.default_rng(0))])
    empirical = table.risk(Actions(samples / table.nodes))(atoms)
    assert empirical == pytest.approx(known_risk(problem, "empirical"), rel=2e-7)


@pytest.mark.parametrize("size", [(1, 3, 30), (2, 1, 10), (2, 8, 16)])
def test_chains_approach_an_exact_bayes_risk_from_below(size):
    exact, rng = solved(*size), np.random.default_rng(0)
    prior = chains.Atoms(np.exp(exact.game.domain.middle - exact.prior.atoms), exact.prior.weights)
    short, long = (
        chain_risks(exact.problem.statement, prior, 3000, sweeps, rng) for sweeps in (1, 60)
    )
    assert short.mean() < 0.8 * exact.lower
    assert 0.92 * exact.lower < long.mean() < exact.lower + 4 * stats.sem(long)


def test_chains_on_the_smooth_prior_match_its_exact_bayes_risk():
    exact, rng = solved(2, 8, 16), np.random.default_rng(0)
    steps = (np.indices((24, 24)).reshape(2, -1).T + 0.5) / 24
    density = (steps * (1 - steps)).prod(axis=1)
    grid = Prior(exact.game.domain.from_unit(steps), density / density.sum())
    bayes = exact.game.bayes_oracle(exact.context()).respond(grid).value
    found = chain_risks(exact.problem.statement, chains.Smooth(2, math.log(16)), 4000, 60, rng)
    assert 0.96 * bayes < found.mean() < bayes + 4 * stats.sem(found)


def test_limits_too_wide_to_use_give_steins_rule_and_an_honest_status():
    for solution, status in (solved(3, 6, 1e12), "settled"), (solved(2, 10**5, 10), "converged"):
        assert solution.summary()["estimator"] == "smoothed-stein"
        assert (
            0
            < solution.lower
            < solution.upper
            <= 1.01 * known_risk(solution.problem, "james-stein")
        )
        assert (solution.outcome.status, solution.outcome.tolerance) == (status, 0.1)


@given(st.integers(0, 1000), st.booleans())
def test_the_estimate_turns_with_the_data(seed, exact):
    solution = solved(2, 8, 16) if exact else tuned(4, 3, 10, radius=40.0, center="mean")
    rng, problem = np.random.default_rng(seed), solution.problem
    rows = rng.standard_normal((problem.samples, problem.dim)) * 10.0 ** rng.integers(-3, 4)
    turn = np.linalg.qr(rng.standard_normal((problem.dim, problem.dim)))[0]
    expected = turn.T @ solution.estimator(rows) @ turn
    assert solution.estimator(rng.permutation(rows) @ turn) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 1000))
def test_ledoit_wolf_is_scikit_learns(seed):
    rows = np.random.default_rng(seed).standard_normal((7, 4)) * [1, 2, 3, 9]
    expected = ledoit_wolf(rows, assume_centered=True)[0]
    assert baselines.ledoit_wolf(rows[None])[0] == pytest.approx(expected)


def test_a_tuned_rule_stays_moderate_at_clustered_spectra_that_it_was_not_tuned_on():
    problem = oracular.problem("covariance", dim=24, samples=2400, condition=10)
    game, context = problem.game(), Context(np.random.default_rng(0), 0.08)
    reply = game.bayes_oracle(context).solve_on_atoms(Prior.uniform(game.start(context)), 1e-3)
    rules = game.standalone(reply.rule), baselines.LinearInverseRule(problem.statement.sampling)
    for levels in itertools.combinations(np.linspace(0, -math.log(10), 7), 3):
        ours, theirs = (
            wishart.loss_sampler(rule)(np.repeat(levels, 8), 8, np.random.default_rng(1)).mean()
            for rule in rules
        )
        assert ours < 1.5 * theirs  # fitted to the atoms alone, it reaches twice


def test_nonlinear_shrinkage_is_returned_in_place_of_a_worse_rule(monkeypatch, tmp_path):
    def poor(self, prior, tolerance):
        size = len(self._background.information)
        return Response(prior, Coefficients(np.full((1, size), 0.3)), np.ones(len(prior.atoms)))

    monkeypatch.setattr(TuningOracle, "_scored", poor)
    problem = oracular.problem("covariance", dim=16, samples=64, condition=4)
    oracular.solve(problem, driver=Exchange(1), tolerance=1).save(tmp_path / "rule.json")
    found = oracular.load(tmp_path / "rule.json")
    assert found.summary()["estimator"] == "ledoit-wolf-nonlinear"
    assert found.upper == min(found.baselines.values()) == found.baselines["ledoit-wolf-nonlinear"]
    risks = [
        losses(found.estimator, problem, 4.0 ** -np.linspace(-a, 1 + a, 16).clip(0, 1), 300).mean()
        for a in (0, 0.5, 2)
    ]
    assert 0.9 * found.upper < max(risks) < found.upper
