import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracular

TABLE_5_3 = {
    (False, 1): (0.76304, 0.83717, 0.87248),
    (False, 2): (0.89400, 0.93453, 0.95169),
    (False, 3): (0.93998, 0.96486, 0.97477),
    (True, 1): (3.12600, 6.43781, 9.76522),
    (True, 2): (4.15213, 8.52554, 12.92678),
    (True, 3): (4.51644, 9.19774, 13.89810),
}


def solve(dim, radius, coordinates, driver="exchange", **options):
    options |= {"dim": dim, "radius": radius, "coordinates": coordinates}
    return oracular.solve(oracular.problem("gaussian-sequence", **options), driver=driver)


def simulated_risk(estimator, theta, count):
    data = theta + np.random.default_rng(2).standard_normal((60_000, len(theta)))
    losses = ((estimator(data)[:, :count] - theta[:count]) ** 2).sum(axis=1)
    return losses.mean(), losses.std() / math.sqrt(len(data))


@pytest.mark.parametrize(("half", "factor"), TABLE_5_3)
def test_values_from_a_solver_in_two_radii_are_matched(half, factor):
    for dim, value in zip((10, 20, 30), TABLE_5_3[half, factor], strict=True):
        solution = solve(dim, factor * math.sqrt(dim), dim // 2 if half else 1)
        assert solution.gap <= 1e-6
        assert solution.upper == pytest.approx(value, rel=1e-4)


def test_ftpl_solves_it():
    solution = solve(10, math.sqrt(10), 5, "ftpl")
    assert solution.converged
    assert solution.lower <= 3.126005 and solution.upper >= 3.126003


def test_all_the_coordinates_make_the_plain_game():
    scored, plain = solve(4, 3, 4), solve(4, 3, None)
    assert (scored.upper, scored.baselines) == (plain.upper, plain.baselines)


@given(st.integers(1, 4), st.floats(0.5, 6), st.floats(0, math.pi / 2))
def test_the_saved_estimator_keeps_under_its_bound(tmp_path_factory, count, radius, angle):
    path = tmp_path_factory.mktemp("saved") / "result.json"
    solve(5, radius, count).save(path)
    saved = oracular.load(path)
    theta = radius * np.array([math.cos(angle), 0, 0, 0, math.sin(angle)])
    risk, error = simulated_risk(saved.estimator, theta, count)
    assert risk <= saved.upper + 4 * error


@pytest.mark.parametrize("count", [1, 4])
def test_baselines_are_the_worst_cases_over_both_radii(count):
    rules = {
        "james-stein": lambda x: x * np.maximum(1 - 4 / (x**2).sum(axis=1, keepdims=True), 0),
        "projection": lambda x: x * np.minimum(2.5 / np.linalg.norm(x, axis=1, keepdims=True), 1),
    }
    baselines = solve(6, 2.5, count).baselines
    thetas = [
        length * np.array([math.cos(angle), 0, 0, 0, 0, math.sin(angle)])
        for length in (0, 1.25, 2.5)
        for angle in (0, math.pi / 4, math.pi / 2)
    ]
    for name, rule in rules.items():
        highest, error = max(simulated_risk(rule, theta, count) for theta in thetas)
        assert baselines[name] == pytest.approx(highest, abs=4 * error)


@pytest.mark.parametrize(
    ("text", "more"), [("a,b,c\n1.5,2.5,-1\n", []), ("name,x\nA,1.5\nB,2.5\nC,-1\n", [])]
)
def test_a_table_gets_estimates_of_its_first_coordinates(cli, tmp_path, text, more):
    (tmp_path / "x.csv").write_text(text)
    words = "run gaussian-sequence --radius 3 --noise 1 --center 1,2,0 --coordinates 2 --data x.csv"
    expected = solve(2, 3, None, center=(1, 2)).estimator([[1.5, 2.5]])
    assert np.array(cli(*words.split(), "--json").json["estimate"]) == pytest.approx(expected)
    assert f"{expected[0, 1]:.6g}" in cli(*words.split()).out


@pytest.mark.parametrize(
    ("count", "center", "cause"),
    [(0, 0, "coordinates must be"), (4, 0, "dim is only 3"), (2, "mean", "stated center")],
)
def test_bad_options_are_named(count, center, cause):
    with pytest.raises(oracular.InputError, match=cause):
        solve(3, 2, count, center=center)


@pytest.mark.parametrize("name", ["table-5.1", "table-5.2", "table-5.3", "figure-5.1"])
def test_each_reproduction_sets_our_bracket_beside_its_rivals(cli, name):
    table = cli("reproduce", name, "--quick", "--json").json["tables"][0]
    first = dict(zip(table["header"], table["rows"][0], strict=True))
    known = {"table-5.1": 4.9191969, "table-5.2": 0.44959951}.get(name, 0.76304)
    assert first["lower"] <= first["upper"] == pytest.approx(known, rel=1e-5)
