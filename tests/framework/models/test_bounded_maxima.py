"""Maxima that are called bounded, against exact fractions, closed forms and brute force."""

import itertools
import math
import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import Ball, Model, Simplex
from oracular.games.context import Context

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/bench_bounded_maxima.py"))
SQUARE = [(0, 1), (0, 1)]


def assessed(model, estimator):
    """The bound on an estimator's worst case, and where that is, without solving the game."""
    game = model.game()
    context = Context(np.random.default_rng(0), game.tolerance)
    found = game.assess(game.problem.users_estimator(estimator), context)
    return found.bound, found.worst


def assert_bounded(bound, highest, note, within=1e-5):
    assert bound.maximum == "bounded"
    assert note in bound.note
    assert highest <= bound.value <= highest * (1 + within)


def arms(p, q):
    return [stats.binom(6, p), stats.binom(4, q)]


def difference(x, y):
    return x / 6 - y / 4


def test_a_solved_risk_stays_below_its_proved_bound_in_exact_fractions():
    solution = oracular.solve(Model(arms, SQUARE, target=lambda p, q: p - q))
    outcomes = list(itertools.product(range(7), range(5)))
    estimates = list(map(Fraction, solution.estimator(np.array(outcomes))))

    def risk(p, q):
        chances = (
            math.comb(6, x)
            * math.comb(4, y)
            * p**x
            * (1 - p) ** (6 - x)
            * q**y
            * (1 - q) ** (4 - y)
            for x, y in outcomes
        )
        return sum(c * (e - p + q) ** 2 for c, e in zip(chances, estimates, strict=True))

    grid = itertools.product([Fraction(k, 16) for k in range(17)], repeat=2)
    points = [*grid, *(map(Fraction, atom) for atom in solution.prior.atoms)]
    assert "Bernstein" in solution.evidence["upper"]["note"]
    assert solution.lower <= max(risk(*each) for each in points) <= Fraction(solution.upper)


@pytest.mark.parametrize(
    ("constraint", "highest"),
    [
        (lambda p, q: 0.2 - p, 0.16 / 6 + 0.25 / 4),
        (lambda p, q: (p <= 0.2) & (q >= 0.9), 0.16 / 6 + 0.09 / 4),
        (lambda p, q: min(0.2 - p, q - 0.9), 0.16 / 6 + 0.09 / 4),
        (lambda p, q: (p - 0.5) ** 2 + (q - 0.5) ** 2 - 0.09, 0.16 / 6 + 0.25 / 4),
        (
            lambda p, q: np.maximum(0.1 - p, 4e-4 - (p - 0.6) ** 2 - (q - 0.5) ** 2),
            0.2436 / 6 + 0.25 / 4,
        ),
        (lambda p, q: (p - 0.5) ** 2 + (q - 0.5) ** 2 >= 0.09, 0.16 / 6 + 0.25 / 4),
        (
            lambda p, q: p**2 + (q - 0.5) ** 2 <= 0.01 or np.hypot(p - 0.6, q - 0.5) / 1e-4 <= 1,
            0.5999 * 0.4001 / 6 + 0.25 / 4,
        ),
    ],
    ids=["flat", "vertex", "vertex, by min", "hole", "island", "hole, if true", "speck, by or"],
)
def test_a_difference_of_proportions_under_a_constraint(constraint, highest):
    model = Model(arms, SQUARE, target=lambda p, q: p - q, constraints=[constraint])
    assert_bounded(assessed(model, difference)[0], highest, "Bernstein")


def test_a_curved_constraint_that_is_true_or_false_and_needs_numbers_is_only_searched():
    def hole(p, q):
        return np.hypot(np.asarray(p, float) - 0.5, q - 0.5) >= 0.3

    bound, _ = assessed(
        Model(arms, SQUARE, target=lambda p, q: p - q, constraints=[hole]), difference
    )
    assert bound.maximum == "searched"
    assert bound.value == pytest.approx(0.16 / 6 + 0.25 / 4, rel=1e-4)


def test_a_law_that_is_undefined_outside_its_constraint():
    def law(p, q):
        assert np.all(p <= q)
        return [stats.binom(6, p), stats.binom(4, q - p)]

    model = Model(law, SQUARE, target=lambda p, q: q, constraints=[lambda p, q: q - p])
    assert_bounded(assessed(model, lambda x, y: x / 6 + y / 4)[0], 0.25 / 6 + 0.25 / 4, "Bernstein")


@pytest.mark.parametrize("cells", [2, 3, 4])
def test_the_proportions_of_a_multinomial(cells):
    model = Model(lambda p: stats.multinomial(5, p), Simplex(cells))
    assert_bounded(assessed(model, lambda x: x / 5)[0], (1 - 1 / cells) / 5, "Bernstein", 1e-4)


@pytest.mark.parametrize("power", [1, 1.5])
def test_the_regret_of_choosing_the_better_looking_arm(power):
    model = Model(
        arms, [(0.1, 1)] * 2, actions=[0, 1], loss=lambda a, p: -(p[a] ** power), criterion="regret"
    )
    p, x, y = np.linspace(0.1, 1, 1801)[:, None], np.arange(7), np.arange(5)
    second = stats.binom.pmf(x, 6, p) @ (difference(x[:, None], y) < 0) @ stats.binom.pmf(y, 4, p).T
    gain = p.T**power - p**power
    highest = np.where(gain > 0, gain * (1 - second), -gain * second).max()
    bound, _ = assessed(model, lambda x, y: int(difference(x, y) < 0))
    assert_bounded(bound, highest, "Bernstein" if power == 1 else "interpolation")


def test_three_poisson_means_peak_at_a_vertex():
    model = Model(lambda m: stats.poisson(m), [(0.5, 2), (1, 3), (0.1, 1)], target=lambda m: sum(m))
    bound, worst = assessed(model, lambda x, y, z: x + y + z)
    assert_bounded(bound, 6, "interpolation", 3e-4)
    assert worst == pytest.approx([2, 3, 1], abs=1e-3)


def test_a_shrunken_mean_peaks_on_the_edge_of_a_ball():
    model = Model(lambda m: stats.poisson(m), Ball([3, 3], 2), target=lambda a, b: a + b)
    total = 6 + 2 * math.sqrt(2)
    assert_bounded(assessed(model, lambda x, y: (x + y) / 2)[0], (total + total**2) / 4, "interp")


def test_a_ratio_peaks_within_a_billionth_of_a_corner():
    model = Model(arms, [(1e-9, 1), (1e-8, 1)], target=lambda p, q: p * q / (p**2 + q**2))
    bound, _ = assessed(model, lambda x, y: 0.25 * (x + y > 0))
    assert_bounded(bound, 0.25 * (1 - 1e-8) ** 10, "interpolation")


@settings(max_examples=8)
@given(st.floats(0.1, 0.9), st.floats(0.1, 0.9))
def test_a_small_patch_of_higher_weight_anywhere_is_not_proved_away(a, b):
    def weight(p, q):
        return 1 + 9 * (np.hypot(p - a, q - b) < 0.02)

    bound, _ = assessed(Model(arms, SQUARE, target=lambda p, q: p - q, weight=weight), difference)
    assert bound.value >= 10 * (a * (1 - a) / 6 + b * (1 - b) / 4)


def test_one_odd_estimate_among_thousands_makes_a_narrow_peak():
    def estimator(x, y):
        return 1.0 + 30 * ((x == 41) & (y == 17))

    model = Model(lambda m: stats.poisson(m), [(1, 90), (1, 60)], target=lambda a, b: 0 * a)
    highest = 1 + (31**2 - 1) * stats.poisson.pmf([41, 17], [41, 17]).prod()
    assert_bounded(assessed(model, estimator)[0], highest, "interpolation")


@pytest.mark.parametrize(
    "spike",
    [
        lambda p, q: np.exp(-(((p - 0.3137) / 0.003) ** 2)),
        lambda p, q: 1.0 * (p == 0.3),
        lambda p, q: 1.0 * (p == q),
        lambda p, q: 1.0 * (abs(p - 0.3) + abs(q - 0.5) < 0.004),
    ],
    ids=["ridge", "line", "diagonal", "dot"],
)
def test_a_spike_in_the_weight_is_bounded_or_left_to_the_search(spike):
    model = Model(arms, SQUARE, target=lambda p, q: p - q, weight=lambda p, q: 1 + spike(p, q))
    bound, _ = assessed(model, difference)
    assert bound.maximum == "searched" or bound.value >= 2 * (0.21 / 6 + 0.25 / 4)


@pytest.mark.parametrize(
    ("sizes", "is_poisson", "is_ordered", "loss", "target"),
    [
        ((7, 5), False, False, "absolute", "contrast"),
        ((3, 2), True, False, "absolute", "ratio"),
        ((16, 14), False, True, "pinball", "largest"),
        ((3, 2, 3), False, False, "absolute", "gain, if any"),
        ((9, 6), False, False, "squared", "distance"),
        ((4, 3, 5), False, False, "squared", "range"),
        ((2, 1, 2), True, True, "squared", "largest, by NumPy"),
        ((8, 6), False, False, "wrong arm", None),
    ],
)
def test_a_kink_or_a_jump_across_the_set_against_brute_force(
    sizes, is_poisson, is_ordered, loss, target
):
    case = BENCHMARK["Case"](is_poisson, sizes, 0.05, is_ordered, loss, target)

    def estimator(x):
        rates = (np.asarray(x) + 0.4) / np.add(sizes, 1) + 0.03 * np.sin(7 * np.sum(x))
        return BENCHMARK["TARGETS"][target](rates) if target else int(rates[1] > rates[0])

    def on_rows(rows):
        found = np.array([estimator(each) for each in rows], float)
        return found if target else np.column_stack([1 - found, found])

    highest = case.highest_risk(on_rows, np.random.default_rng(0))
    note = "interpolation" if is_poisson else "Bernstein"
    assert_bounded(assessed(case.model(), estimator)[0], highest, note, 1e-3)


def test_absolute_loss_peaks_between_two_estimates():
    model = Model(arms, SQUARE, target=lambda p, q: p, loss="absolute")
    p, x = np.linspace(0, 1, 200_001)[:, None], np.arange(7)
    highest = (stats.binom.pmf(x, 6, p) * abs(x / 6 - p)).sum(axis=1).max()
    assert_bounded(assessed(model, lambda x, y: x / 6)[0], highest, "Bernstein", 1e-4)


def test_a_kinked_loss_that_is_curved_is_not_taken_for_absolute_loss():
    model = Model(
        arms, SQUARE, target=lambda p, q: p - q, loss=lambda e, t: abs(e - t) + (e - t) ** 4
    )
    assert_bounded(assessed(model, lambda x, y: 0.5)[0], 1.5 + 1.5**4, "interpolation", 1e-3)


def test_a_function_that_treats_symbols_in_its_own_way_is_not_believed():
    def target(p, q):
        return max(p, q) * (3 if isinstance(p, float | np.ndarray) else 1)

    assert assessed(Model(arms, SQUARE, target=target), lambda x, y: 0)[0].value >= 9


def test_a_share_of_three_chances_peaks_within_a_millionth_of_a_corner():
    model = Model(
        lambda p: stats.binom(2, p),
        [(1e-7, 1)] * 3,
        target=lambda p, q, r: p * q / (p + q + r) ** 2,
    )
    # With no successes the estimate is −1, and the target is highest at p = q ≫ r.
    share = np.geomspace(1e-7, 1, 100_001)
    target, none = (share / (2 * share + 1e-7)) ** 2, (1 - share) ** 4 * (1 - 1e-7) ** 2
    highest = (none * (1 + target) ** 2 + (1 - none) * target**2).max()
    bound, _ = assessed(model, lambda x: -1.0 * (sum(x) == 0))
    assert_bounded(bound, highest, "interpolation", 5e-4)
