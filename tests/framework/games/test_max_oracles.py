import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracular import InputError
from oracular.games.branch_and_bound import BranchAndBound
from oracular.games.combinators import Refined
from oracular.games.domains import Ball, Box, Simplex
from oracular.games.global_search import Direct
from oracular.games.grid_search import GridSearch
from oracular.games.multistart import MultiStart

oracles = pytest.mark.parametrize(
    "oracle",
    [GridSearch(), MultiStart(), MultiStart(256, climbers=16), Direct(), BranchAndBound()],
    ids=["grid", "multistart", "screened", "direct", "bounded"],
)


def maximise(oracle, objective, domain):
    def inside_only(points):
        assert domain.project(points) == pytest.approx(points)
        return objective(points)

    peaks = oracle.maximise(inside_only, domain, np.random.default_rng(0))
    assert peaks.values == pytest.approx(objective(peaks.points))
    assert (np.diff(peaks.values) <= 0).all()
    return peaks


@oracles
@given(st.floats(0.05, 0.95))
def test_every_peak_of_a_wave_is_found(oracle, phase):
    peaks = maximise(oracle, lambda x: np.cos(2 * np.pi * (x[:, 0] - phase)), Box(0, 4))
    tops = np.sort(peaks.points[peaks.values > 1 - 1e-9, 0])
    assert tops == pytest.approx(phase + np.arange(4), abs=1e-5)


@oracles
@given(st.floats(-2, 2), st.floats(-0.9, 0.9))
def test_the_top_of_a_slanted_ridge_is_found_inside_or_on_the_edge(oracle, a, b):
    def ridge(points):
        x, y = (points - [a, b]).T
        return -(x**2) - 10 * (y - 0.05 * x) ** 2

    edge = np.clip(a, -1, 1)
    peaks = maximise(oracle, ridge, Box([-1, -1], [1, 1]))
    assert peaks.points[0] == pytest.approx([edge, b + 0.05 * (edge - a)], abs=1e-4)


@oracles
def test_a_maximum_on_a_curved_boundary_is_found(oracle):
    peaks = maximise(oracle, lambda x: x @ [3.0, -4.0], Ball([0, 0], 2))
    assert peaks.values[0] == pytest.approx(10, rel=1e-5)


@oracles
def test_a_constant_has_a_peak(oracle):
    assert maximise(oracle, lambda x: np.ones(len(x)), Box(0, 1)).values[0] == 1


def test_only_the_local_search_takes_many_parameters():
    def spread(p):
        return 1 - (p**2).sum(axis=1)

    assert maximise(MultiStart(), spread, Simplex(8)).points[0] == pytest.approx(1 / 8, abs=1e-5)
    with pytest.raises(InputError, match="up to 3 parameters"):
        maximise(GridSearch(), spread, Simplex(8))


@given(st.floats(0.1, 0.9), st.floats(-0.8, 0.8))
def test_refinement_follows_a_kinked_ridge_to_its_top(top, slope):
    def ridge(points):
        x, y = points.T
        return 1 - (x - top) ** 2 - 3 * abs(y - slope * x)

    peaks = maximise(Refined([GridSearch(9, 0)], reach=0.1), ridge, Box([0, -1], [1, 1]))
    assert peaks.values[0] == pytest.approx(1, abs=1e-4)


def test_branch_and_bound_finds_a_peak_that_its_grid_misses():
    def hills(x):
        return np.exp(-(((x - 0.3) / 0.05) ** 2).sum(axis=1)) + 0.5 * x[:, 0]

    coarse, square = GridSearch(3), Box([0, 0], [1, 1])
    assert maximise(coarse, hills, square).values[0] < 0.6
    assert maximise(BranchAndBound(coarse), hills, square).values[0] == pytest.approx(1.150156)
