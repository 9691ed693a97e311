"""Risks that peak on a vertex, on an edge or very near a bound, against independent searches."""

import runpy
from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular import Ball, Model, Simplex
from oracular.games.combinators import Mapped
from oracular.games.context import Context
from oracular.games.domains import Box
from oracular.games.exchange import Exchange
from oracular.games.grid_search import GridSearch
from oracular.games.verification import verify
from oracular.models.certificates import search
from oracular.models.certificates.enclosure import Enclosures
from oracular.models.certificates.search import Searches
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.parameter_sets import domain_of

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/bench_upper_bounds.py"))
ORDERED = [lambda a, b, c: b - a, lambda a, b, c: c - b, lambda a, b, c: 0.3 - (c - a)]
SHARE = Model(lambda p: stats.binom(30, p), [(1e-6, 1)] * 2, target=lambda p, q: p / (p + q))


def binomial_risk(solution, trials, point, target):
    counts = np.indices([trials + 1] * len(point)).reshape(len(point), -1).T
    chances = stats.binom.pmf(counts, trials, point).prod(axis=1)
    return chances @ (solution.estimator(counts) - target) ** 2


def feasible_set(bounds, *constraints):
    return domain_of(Model(stats.norm, bounds, constraints=constraints))


@pytest.mark.parametrize("seed", [6, 7, 14, 19, 24, 37, 41])
def test_an_independent_search_does_not_beat_the_worst_case_of_a_random_model(seed):
    _, solution, highest, _ = BENCHMARK["attempt"](seed)
    assert highest <= solution.upper <= highest * 1.001


def test_a_run_that_stops_early_has_seen_the_vertices_of_an_ordered_set():
    model = Model(
        lambda p: stats.binom(8, p), [(0, 1)] * 3, target=lambda a, b, c: b, constraints=ORDERED
    )
    solution = oracular.solve(model, driver=Exchange(most_rounds=1))
    for vertex in [(0, 0, 0), (0, 0, 0.3), (0, 0.3, 0.3), (0.7, 0.7, 1), (0.7, 1, 1), (1, 1, 1)]:
        assert binomial_risk(solution, 8, vertex, vertex[1]) <= solution.upper


def test_a_ratio_is_searched_near_the_corner():
    solution = oracular.solve(SHARE)
    risks = [
        binomial_risk(solution, 30, (p, 1e-6), p / (p + 1e-6)) for p in np.geomspace(1e-6, 0.1, 60)
    ]
    assert solution.converged
    assert max(risks) <= solution.upper


def test_verify_finds_a_peak_that_the_games_own_search_misses(monkeypatch):
    model = attrs.evolve(SHARE)
    game = model.game()
    # An even grid that is not refined, as the game's only search.
    monkeypatch.setattr(game.problem, "log_scale", LogScale(game.domain, np.full((2, 2), 0.01)))
    monkeypatch.setattr(Searches, "covering", lambda self, context: [GridSearch(20, 0)])
    monkeypatch.setattr(Searches, "thorough", Searches.final)
    monkeypatch.setattr(search, "kinks_of", lambda _, domain: np.zeros((0, domain.dim)))
    monkeypatch.setattr(Enclosures, "cover", lambda *_: None)
    solution = oracular.solve(model, driver=Exchange(most_rounds=3))
    assert binomial_risk(solution, 30, (3.7e-4, 1e-6), 3.7 / 3.71) > solution.upper
    assert [check.name for check in verify(solution) if not check.holds] == ["upper"]


@pytest.mark.parametrize("width", [0.02, 1e-6])
def test_a_thin_band_is_solved(width):
    model = Model(
        lambda p: stats.binom(20, p),
        [(0, 1)] * 2,
        target=lambda p, q: (p + q) / 2,
        constraints=[lambda p, q: width - abs(p - q)],
    )
    solution = oracular.solve(model, tolerance=0.01)
    pooled = 1 / (4 * (1 + 40**0.5) ** 2)  # the minimax risk where p = q
    assert pooled <= solution.upper <= pooled * 1.02


def test_a_simulated_risk_is_searched_near_the_corner():
    def bump(p, q):
        return np.exp(-(np.log(p / 1e-4) ** 2) / 8 - np.log(q / 1e-5) ** 2 / 8)

    def simulator(p, q, rng):
        return rng.normal(p, 0.1)

    game = Model(simulator=simulator, bounds=[(1e-8, 1)] * 2, target=bump, batched=True).game()
    context = Context(np.random.default_rng(0), 0.05)
    assert game.assess(game.problem.users_estimator(lambda x: 0 * x), context).bound.value > 0.98


@pytest.mark.parametrize(
    "constraints", [ORDERED, [lambda a, b, c: (a <= b) & (b <= c) & (c <= a + 0.3)]]
)
def test_far_points_project_onto_every_vertex(constraints):
    far = 30 * np.random.default_rng(0).standard_normal((2000, 3))
    found = feasible_set([(0, 1)] * 3, *constraints).project(far)
    assert (np.diff(found) >= 0).all()
    for vertex in [(0, 0, 0), (0, 0, 0.3), (0, 0.3, 0.3), (0.7, 0.7, 1), (0.7, 1, 1), (1, 1, 1)]:
        assert abs(found - vertex).max(axis=1).min() < 1e-9


@pytest.mark.parametrize("bounds", [[(0, 1)] * 3, Ball([0.4] * 3, 0.4), Simplex(3)])
@pytest.mark.parametrize(
    "constraint",
    [
        lambda a, b, c: 0.05 - abs(a - b),
        lambda a, b, c: abs(a - b) - 0.2,
        lambda a, b, c: a * b <= 0.1,
        lambda a, b, c: np.sqrt(a + 1e-12) - c,
    ],
)
def test_a_projection_is_feasible_and_leaves_feasible_points_alone(bounds, constraint):
    domain = feasible_set(bounds, constraint)
    found = domain.project(np.random.default_rng(0).normal(0.4, 1, (300, 3)))
    margins = constraint(*found.T)
    assert margins.all() if margins.dtype == bool else margins.min() >= 0
    assert domain.whole.project(found) == pytest.approx(found, abs=1e-12)
    assert domain.project(found) == pytest.approx(found, abs=1e-9)


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_logarithmic_scale_reaches_the_bounds_and_can_be_inverted(u, v):
    scale = LogScale.deepest(Box([1e-20, -3], [1, 5]))
    assert scale(np.eye(2)) == pytest.approx(np.array([[1, -3], [1e-20, 5]]), rel=1e-12, abs=0)
    assert scale.inverse(scale(np.array([[u, v]])))[0] == pytest.approx([u, v], abs=1e-4)


def test_a_mapped_search_gives_points_of_the_domain():
    search = Mapped(GridSearch(), lambda t: np.hstack([np.cos(t), np.sin(t)]), Box(0, 6))
    peaks = search.maximise(lambda x: x @ [3.0, 4], Ball([0, 0], 1), np.random.default_rng(0))
    assert peaks.points[0] == pytest.approx([0.6, 0.8], abs=1e-5)


def test_a_constrained_ball_allows_only_points_of_the_ball():
    half = feasible_set(Ball([0, 0], 1), lambda x, y: x - y)
    points = np.array([[0.5, 0], [0.9, 0.8], [0, 0.5], [0.8, -0.6]])
    assert half.allows(points).tolist() == [True, False, False, True]
