"""The maximum over the nuisance, against brute force and one that branch and bound proves."""

import numpy as np
import pytest
from scipy import optimize, stats

import oracular
from oracular.inference import power_game
from oracular.inference.likelihood import Likelihood
from oracular.inference.unconditional_tests import UnconditionalTest
from oracular.numerics.branch_and_bound import maximum
from oracular.numerics.enclosures import Enclosure


def two_arms(p, q):
    return [stats.binom(30, p), stats.binom(20, q)]


def three_arms(p, q, r):
    return [stats.binom(5, each) for each in (p, q, r)]


@pytest.mark.parametrize(
    ("arms", "target", "null", "weights", "observed"),
    [
        (two_arms, lambda p, q: q - p, 0.05, [-2, 3], [9, 12]),
        (two_arms, lambda p, q: q * (1 - p) / (p * (1 - q)), 1.5, [-2, 3], [9, 12]),
        (three_arms, lambda p, q, r: p - (q + r) / 2, 0.1, [2, -1, -1], [4, 2, 1]),
    ],
)
def test_no_nuisance_gives_the_tail_more_than_the_pvalue(arms, target, null, weights, observed):
    dim = len(observed)
    model = oracular.Model(arms, [(0, 1)] * dim, target=target)
    found = oracular.infer(
        model, observed, tails="greater", ordering=lambda x, _: np.dot(weights, x)
    )
    trials = [each.args[0] for each in arms(*[0.5] * dim)]
    outcomes = np.indices(np.add(trials, 1)).reshape(dim, -1).T
    tail = outcomes[outcomes @ weights >= np.dot(weights, observed)]

    def chance(points):
        return stats.binom.pmf(tail, trials, points[:, None]).prod(axis=2).sum(axis=1)

    def on_null(points):  # the arctangent keeps a ratio smooth where it is infinite
        gap = np.arctan(target(*points.clip(1e-15, 1 - 1e-15).T)) - np.arctan(null)
        return np.column_stack([gap, -gap])

    pvalue = found.pvalue(null)
    enclosure = Enclosure.of_polynomial(chance, np.zeros(dim), np.ones(dim), trials)
    ceiling = maximum(enclosure, 1e-5 * pvalue, margins=on_null, floor=0.999 * pvalue).ceiling
    assert pvalue == pytest.approx(ceiling, rel=1e-4)


def inferred(target):
    model = oracular.Model(two_arms, [(0, 1)] * 2, target=target)
    return oracular.infer(
        model, [9, 12], tails="greater", ordering=lambda x, _: 3 * x[1] - 2 * x[0]
    )


def highest_chance(q_of_p):
    p, x, y = np.linspace(0, 1, 20_001)[:, None], np.arange(31), np.arange(21)
    p = p[(q_of_p(p) <= 1).ravel()]
    tail = 3 * y - 2 * x[:, None] >= 18
    return ((stats.binom.pmf(x, 30, p) @ tail) * stats.binom.pmf(y, 20, q_of_p(p))).sum(1).max()


@pytest.mark.parametrize(
    ("target", "null", "q_of_p"),
    [
        (lambda p, q: q - p, 0.05, lambda p: p + 0.05),
        (lambda p, q: np.log(q / p), np.log(1.2), lambda p: 1.2 * p),
        (lambda p, q: q * (1 - p) / (p * (1 - q)), 1.5, lambda p: 1.5 * p / (1 + p / 2)),
    ],
)
def test_a_pvalue_of_two_parameters_is_a_bound(target, null, q_of_p):
    found, highest = inferred(target), highest_chance(q_of_p)
    assert "bounded for a p-value" in found.evidence["note"]
    assert highest <= found.pvalue(null) <= highest * (1 + 1e-5)


def test_the_bound_makes_up_for_a_search_that_falls_short(monkeypatch):
    largest = UnconditionalTest.largest
    monkeypatch.setattr(UnconditionalTest, "largest", lambda *given: 0.9 * largest(*given))
    highest = highest_chance(lambda p: p)
    assert highest <= inferred(lambda p, q: q - p).pvalue(0) <= highest * (1 + 1e-3)


def test_a_null_set_that_cannot_be_followed_is_said_to_be_searched():
    with pytest.warns(UserWarning, match="rests on a search"):
        pvalue = inferred(
            lambda p, q: (q - p) / np.where(p < 0.3, 1, 0.5) * (q < 0.95) + (q >= 0.95)
        ).pvalue(0)
    assert pvalue == pytest.approx(highest_chance(lambda p: p), rel=1e-4)


def test_three_parameters_claim_no_bound():
    model = oracular.Model(three_arms, [(0, 1)] * 3, target=lambda p, q, r: p - q - r)
    assert "bounded" not in str(oracular.infer(model, [4, 2, 1]).evidence)


def test_the_best_test_of_equivalence_keeps_its_size_on_both_parts_of_the_null():
    model = oracular.Model(lambda p: stats.binom(25, p), [(0, 1)] * 2)
    test = oracular.best_test(model, null=lambda p, q: abs(p - q) - 0.3, against=(0.5, 0.5))
    chances = np.linspace(0, 1, 1001)
    masses = stats.binom.pmf(np.arange(26), 25, chances[:, None])
    sizes = (masses @ test.rejection @ masses.T)[abs(chances[:, None] - chances) > 0.2999]
    assert test.evidence["maximum"] == "bounded"
    assert 0.04999 < sizes.max() <= 0.05
    assert test.upper - test.lower < 1e-4


def test_a_best_test_is_scaled_down_to_its_size_where_the_search_falls_short(monkeypatch):
    monkeypatch.setattr(
        power_game, "climb", lambda _, f, starts, *a, **k: (starts, f(starts, None))
    )
    model = oracular.Model(two_arms, [(0, 1)] * 2)
    test = oracular.best_test(model, null=lambda p, q: p - q, against=(0.3, 0.7))
    p = np.linspace(0, 1, 5001)[:, None]
    x, y = (each.pmf(np.arange(each.args[0] + 1)) for each in two_arms(p, p))
    assert 0.04999 < ((x @ test.rejection) * y).sum(axis=1).max() <= 0.05


def test_a_best_test_is_solved_again_with_a_part_of_the_null_that_only_its_bound_finds():
    model = oracular.Model(lambda p, q: [stats.binom(11, p), stats.binom(7, q)], [(0, 1)] * 2)
    test = oracular.best_test(
        model,
        null=lambda p, q: (p >= q) | ((p - 0.4) ** 2 + (q - 0.9) ** 2 < 0.002**2),
        against=(0.2, 0.8),
    )
    line, turn = np.linspace(0, 1, 401), np.linspace(0, 2 * np.pi, 100)
    p = np.r_[0.2, line, 0.4 + 0.002 * np.cos(turn)][:, None]
    q = np.r_[0.8, line, 0.9 + 0.002 * np.sin(turn)][:, None]
    x, y = np.indices((12, 8)).reshape(2, -1)
    against, *null = stats.binom.pmf(x, 11, p) * stats.binom.pmf(y, 7, q)
    best = -optimize.linprog(-against, null, [0.05] * len(null), bounds=(0, 1)).fun
    assert (null @ test.rejection.ravel()).max() <= 0.05
    assert test.lower == pytest.approx(best, rel=2e-4)


@pytest.mark.parametrize("bounds", [[(-1, 2), (3, 4), (0, 1)], oracular.Simplex(3)])
def test_angles_give_back_their_parameters(bounds):
    model = Likelihood(oracular.Model(lambda x: stats.norm(x[0] + x[1] * x[2]), bounds))
    angles = np.random.default_rng(0).uniform(0.01, 1.56, (20, model.dim))
    assert model.angles(model.parameters(angles)) == pytest.approx(angles)
