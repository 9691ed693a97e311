"""Models with known answers, and bounds checked by simulating the estimator with SciPy alone."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import oracular
from oracular import Ball, Model, Simplex
from oracular.games.exchange import Exchange
from oracular.games.verification import verify

NORMAL_2, NORMAL_3 = 0.644800873, 0.750625440
T = torch.distributions


def assert_brackets(solution, value, digits=1e-8):
    assert solution.converged
    assert solution.lower * (1 - digits) <= value <= solution.upper * (1 + digits)


def normal(theta):
    return stats.norm(theta, 1)


@given(st.floats(-1e6, 1e6), st.sampled_from([1e-20, 1e-3, 1.0, 37.0, 1e20]))
def test_the_bounded_normal_mean_anywhere_and_at_any_scale(place, scale):
    bounds = [((place - 3) * scale, (place + 3) * scale)]
    solution = oracular.solve(Model(lambda theta: stats.norm(theta, scale), bounds))
    assert_brackets(solution, NORMAL_3 * scale**2)
    assert solution.gap <= 1e-4
    assert solution.evidence["upper"]["maximum"] == "bounded"


@given(st.integers(1, 300))
def test_the_binomial_has_the_value_and_rule_of_hodges_and_lehmann(n):
    model = Model(lambda p: stats.binom(n, p), bounds=[(0, 1)], target=lambda p: p)
    solution = oracular.solve(model, tolerance=1e-7)
    assert_brackets(solution, 1 / (4 * (1 + math.sqrt(n)) ** 2))
    assert solution.estimator(n // 2) == pytest.approx(
        (n // 2 + n**0.5 / 2) / (n + n**0.5), abs=1e-3
    )
    assert solution.evidence["lower"]["method"] == "exact sum"


class Bell(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


SAME_GAME = {
    "new SciPy": {"distribution": lambda t: stats.Normal(mu=t, sigma=1)},
    "torch": {"distribution": lambda t: T.Normal(t, 1.0), "target": torch.clone},
    "no broadcasting": {
        "distribution": lambda t: normal(float(t)),
        "target": lambda t: math.fsum([t]),
    },
    "broadcasting wrongly": {"distribution": lambda t: normal(np.max(t)), "target": np.mean},
    "own density": {"distribution": lambda t: Bell()(loc=t)},
    "transformed data": {"distribution": lambda t: stats.lognorm(1, scale=np.exp(t))},
    "two statistics": {"distribution": lambda t: [stats.norm(t, 2**0.5)] * 2},
    "an idle statistic": {"distribution": lambda t: [stats.poisson(3), normal(t)]},
    "convex loss": {"distribution": normal, "loss": lambda estimate, t: (estimate - t) ** 2},
    "four draws": {"distribution": lambda t: stats.norm([t, t, t, t], 2)},
    "a normal pair": {
        "distribution": lambda t: stats.multivariate_normal([t, t], [[1.5, 0.5], [0.5, 1.5]])
    },
    "a joint law": {
        "distribution": lambda t: stats.multivariate_normal([t] * 3, np.eye(3) + 2 / 3)
    },
}


@pytest.mark.parametrize("name", SAME_GAME)
def test_every_way_to_state_one_game_gives_its_value(name):
    solution = oracular.solve(Model(bounds=[(-2, 2)], **SAME_GAME[name]))
    assert_brackets(solution, NORMAL_2)
    assert all(check.holds for check in verify(solution))
    simulated = name in ("four draws", "a joint law")
    assert solution.evidence["upper"]["method"] == ("simulation" if simulated else "quadrature")


def coin(p):
    return stats.binom(1, p)


KNOWN = {
    "log loss": (Model(coin, [(0, 1)], loss="log"), math.log(1.25)),
    "vector log loss": (
        Model(lambda p: stats.multinomial(1, p), Simplex(2), loss="log"),
        math.log(1.25),
    ),
    "absolute loss": (Model(coin, [(0, 1)], loss="absolute"), 0.25),
    "weighted loss": (
        Model(lambda p: stats.binom(8, p), [(1e-9, 1 - 1e-9)], weight=lambda p: 1 / (p - p * p)),
        1 / 8,
    ),
    "ratio": (
        Model(
            lambda p: stats.binom(8, p),
            [(1e-9, 1 - 1e-9)],
            criterion="ratio",
            oracle_risk=lambda p: p - p * p,
        ),
        1 / 8,
    ),
    "regret": (
        Model(coin, [(0, 1)], criterion="regret", oracle_risk=lambda p: 0.01),
        1 / 16 - 0.01,
    ),
    "values off a lattice": (
        Model(lambda p: stats.rv_discrete(values=([0.5, 2.25], [p, 1 - p])), [(0, 1)]),
        1 / 16,
    ),
    "moving support": (Model(lambda t: stats.uniform(0, t), [(1, 2)]), 3 - 2 * 2**0.5),
    "moving support in torch": (Model(lambda t: T.Uniform(0.0, t), [(1, 2)]), 3 - 2 * 2**0.5),
    "counts in torch": (Model(lambda p: T.Multinomial(4, p), Simplex(3)), 2 / 27),
    "a test of hypotheses": (
        Model(
            normal,
            [(-3, 3)],
            actions=["low", "high"],
            loss=lambda a, t: t >= 1 if a == "low" else t <= -1,
        ),
        stats.norm.cdf(-1),
    ),
    "a second moment": (Model(normal, [(-8, 8)], moments=[(lambda t: t * t, None, 1)]), 0.5),
    # The beta prior with these two moments is least favourable.
    "two moments": (
        Model(
            lambda p: stats.binom(10, p),
            [(0, 1)],
            moments=[(lambda p: p, 0.3, 0.3), (lambda p: p * p, None, 0.1)],
        ),
        1 / 150,
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_closed_forms(name):
    model, value = KNOWN[name]
    solution = oracular.solve(model)
    assert_brackets(solution, value, digits=1e-6)
    assert all(check.holds for check in verify(solution))


def test_a_disc_gives_what_the_gaussian_sequence_gives():
    reference = oracular.solve(oracular.problem("gaussian-sequence", dim=2, radius=2)).upper
    assert_brackets(oracular.solve(Model(normal, Ball([5, -5], 2))), reference, digits=1e-6)


def test_absolute_loss_agrees_with_a_direct_minimisation():
    n, p = 4, np.linspace(0, 1, 401)[:, None]
    chances = stats.binom.pmf(np.arange(n + 1), n, p)
    direct = optimize.minimize(
        lambda x: x[-1],
        np.append(np.linspace(0.2, 0.8, n + 1), 1),
        constraints={"type": "ineq", "fun": lambda x: x[-1] - (chances * abs(x[:-1] - p)).sum(1)},
    )
    solution = oracular.solve(Model(lambda p: stats.binom(n, p), [(0, 1)], loss="absolute"))
    assert_brackets(solution, direct.fun, digits=1e-4)


def test_three_actions_with_a_limit_on_the_prior_agree_with_one_large_program():
    p, losses = np.linspace(0, 1, 201), lambda a, p: abs(p - a)
    chances = stats.binom.pmf(np.arange(4), 3, p[:, None])
    risks = (chances[:, :, None] * losses(np.array([0, 0.5, 1]), p[:, None])[:, None]).reshape(
        201, 12
    )
    direct = optimize.linprog(
        np.eye(14)[-1],
        np.column_stack([risks, 0.2 - p, -np.ones(201)]),
        np.zeros(201),
        np.column_stack([np.kron(np.eye(4), np.ones(3)), np.zeros((4, 2))]),
        np.ones(4),
    )
    model = Model(
        lambda p: stats.binom(3, p),
        [(0, 1)],
        actions=[0, 0.5, 1],
        loss=losses,
        moments=[(lambda p: p, None, 0.2)],
    )
    assert_brackets(oracular.solve(model), direct.fun, digits=1e-4)


def pinball(estimate, target):
    return np.maximum(4 * (target - estimate), estimate - target)


def squared(estimate, target):
    return (estimate - target) ** 2


SIMULATED = {
    "heavy tails": (stats.cauchy, (-3, 3), squared),
    "a moving kink": (stats.laplace, (-2, 2), squared),
    "a moving edge": (stats.expon, (0, 2), squared),
    "a singular density": (
        lambda t: stats.gamma(0.5, scale=t),
        (0.1, 10),
        lambda a, t: a / t - np.log(a / t) - 1,
    ),
    "stock for a demand": (stats.poisson, (1, 12), pinball),
    "absolute error": (normal, (-1, 1), lambda a, t: abs(a - t)),
    "pooled tests": (lambda p: stats.binom(30, 1 - (1 - p) ** 10), (0, 0.2), squared),
    "too many values to list": (stats.zipf, (1.5, 4), squared),
}


@pytest.mark.parametrize("name", SIMULATED)
def test_the_simulated_worst_case_lies_in_the_bracket(name):
    law, bounds, loss = SIMULATED[name]
    solution = oracular.solve(Model(law, [bounds], loss="squared" if loss is squared else loss))
    rng, heaviest = np.random.default_rng(0), solution.prior.atoms[solution.prior.weights.argmax()]
    risks = []
    for theta in np.append(np.linspace(*bounds, 11), heaviest):
        losses = loss(solution.estimator(law(theta).rvs(20_000, random_state=rng)), theta)
        risks.append((losses.mean(), 4 * losses.std() / math.sqrt(len(losses))))
    assert solution.converged
    assert all(mean - margin <= solution.upper for mean, margin in risks)
    assert any(mean + margin >= solution.lower for mean, margin in risks)


@pytest.mark.parametrize(
    ("law", "bounds", "target"),
    [
        (stats.poisson, (0, 20), np.exp),
        (lambda p: stats.binom(50, p), (1e-7, 0.5), lambda p: p),
    ],
)
def test_relative_error_over_many_decades_against_brute_force(law, bounds, target):
    model = Model(law, [bounds], target=target, weight=lambda t: target(t) ** -2)
    solution, x = oracular.solve(model), np.arange(90)
    x = x[law(bounds[1]).pmf(x) > 0]
    atoms, grid = solution.prior.atoms, np.geomspace(1e-7, bounds[1], 2000)[:, None]
    joint = solution.prior.weights[:, None] * law(atoms).pmf(x)
    bayes = (joint / target(atoms)).sum(axis=0) / (joint / target(atoms) ** 2).sum(axis=0)
    risks = (law(grid).pmf(x) * (solution.estimator(x) / target(grid) - 1) ** 2).sum(axis=1)
    assert solution.converged
    assert solution.lower <= (joint * (bayes / target(atoms) - 1) ** 2).sum()
    assert risks.max() <= solution.upper


@pytest.mark.parametrize("constraint", [lambda p: p <= 0.1, lambda p: [p < 0.1, p + 1]])
def test_a_constraint_may_be_true_or_false(constraint):
    model = Model(lambda p: stats.binom(1, p), [(0, 1)], constraints=[constraint])
    solution = oracular.solve(model)
    # The least favourable prior is on the two ends.
    assert solution.lower <= 0.009 / (1 + 0.9**0.5) ** 2 <= solution.upper


def test_a_relative_convex_loss_converges_over_many_decades():
    def stein(estimate, p):
        return estimate / p - np.log(estimate / p) - 1

    solution = oracular.solve(Model(lambda p: stats.binom(8, p), [(1e-4, 0.95)], loss=stein))
    x, p = np.arange(9), np.geomspace(1e-4, 0.95, 5000)[:, None]
    highest = (stats.binom.pmf(x, 8, p) * stein(solution.estimator(x), p)).sum(axis=1).max()
    assert solution.lower <= highest <= solution.upper <= solution.lower * 1.0001


def test_a_limit_on_the_chance_of_a_region_converges():
    moments = [(lambda p: p > 0.5, None, 0.1)]
    assert oracular.solve(Model(lambda p: stats.binom(5, p), [(0, 1)], moments=moments)).converged


def test_one_parameter_may_be_taken_as_a_vector():
    solution = oracular.solve(Model(lambda theta: stats.binom(9, theta[0]), [(0, 1)]))
    assert solution.lower <= 1 / 64 <= solution.upper


def test_a_constrained_box_is_searched_to_its_edge():
    model = Model(
        lambda a, b: [stats.binom(6, a), stats.binom(4, b)],
        [(0, 1), (0, 1)],
        constraints=[lambda a, b: b - a],
        target=lambda a, b: b - a,
    )
    solution = oracular.solve(model)
    data = np.indices((7, 5)).reshape(2, -1).T
    a, b = np.array([(a, b) for a in np.linspace(0, 1, 201) for b in np.linspace(a, 1, 101)]).T[
        :, :, None
    ]
    chances = stats.binom.pmf(data[:, 0], 6, a) * stats.binom.pmf(data[:, 1], 4, b)
    highest = (chances * (solution.estimator(data) - (b - a)) ** 2).sum(axis=1).max()
    assert solution.lower <= highest <= solution.upper
    assert (np.diff(solution.prior.atoms) >= 0).all()


@pytest.mark.parametrize("name", ["moving support", "log loss", "a test of hypotheses"])
def test_ftpl_solves_models_too(name, tmp_path):
    model, value = KNOWN[name]
    solution = oracular.solve(model, driver="ftpl", tolerance=0.1)
    assert_brackets(solution, value)
    solution.save(tmp_path / "result.json")
    assert all(
        check.holds for check in verify(oracular.load(tmp_path / "result.json").with_model(model))
    )


def test_a_simulator_alone_beats_the_plain_estimate(tmp_path):
    model = Model(simulator=lambda theta, rng: rng.normal(theta), bounds=[(-2, 2)], batched=True)
    oracular.solve(model, tolerance=0.1, driver=Exchange(most_rounds=2)).save(
        tmp_path / "result.json"
    )
    saved, rng = oracular.load(tmp_path / "result.json"), np.random.default_rng(0)
    highest = max(
        np.mean((saved.estimator(rng.normal(t, 1, 50_000)) - t) ** 2) for t in np.linspace(-2, 2, 9)
    )
    assert (saved.lower, saved.evidence["upper"]["method"]) == (None, "simulation")
    assert NORMAL_2 * 0.98 < highest < saved.upper * 1.02 < 0.8


@pytest.mark.parametrize(
    ("law", "bounds", "tolerance"),
    [(stats.norm, (0, 60), 1e-3), (lambda p: stats.binom(3000, p), (0.47, 0.53), 1e-4)],
)
def test_a_kinked_loss_keeps_a_fine_default_while_that_is_in_reach(law, bounds, tolerance):
    assert Model(law, [bounds], loss="absolute").game().tolerance == tolerance


@pytest.mark.parametrize(("low", "tolerance"), [(0.1, 1e-4), (0.001, 1e-3)])
def test_a_moving_support_has_the_finest_default_only_where_that_is_quick(low, tolerance):
    assert Model(lambda t: stats.uniform(0, t), [(low, 1)]).game().tolerance == tolerance


def test_absolute_loss_on_few_outcomes_reaches_a_fine_tolerance():
    model = Model(lambda p: stats.binom(30, p), [(0, 1)], loss="absolute")
    assert oracular.solve(model, tolerance=1e-7).converged
