"""Unequal standard errors. Risks are recomputed from the estimator alone, in the user's units."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import oracular

SCHOOLS = Path(__file__).parents[4] / "docs" / "examples" / "schools.csv"
RUN = ("run", "gaussian-sequence", "--radius", 20, "--center", "mean", "--data")


@functools.cache
def solve(se, radius, center=0, driver="exchange", **options):
    problem = oracular.problem("gaussian-sequence", se=se, radius=radius, center=center, **options)
    return oracular.solve(problem, driver=driver)


def exact_risks(estimator, se, thetas, free=False):
    """By the trapezoid rule. A free level moves with the data, so its axis needs two nodes."""
    se, line = np.array(se, float), np.linspace(-6, 6, 41)
    axes = [line] * (len(se) - free) + [np.array([-1.0, 1.0])] * free
    z = np.array(list(itertools.product(*axes)))
    weights = special.softmax(-(z**2).sum(axis=1) / 2)
    turn = np.linalg.qr(1 / se[:, None], mode="complete").Q[:, ::-1] if free else np.eye(len(se))
    errors = z @ turn.T * se
    return np.array([weights @ ((estimator(t + errors) - t) ** 2).sum(axis=1) for t in thetas])


def quarter_disc(radius, turns=np.pi / 2):
    angles, lengths = np.meshgrid(np.linspace(0, turns, 19), np.linspace(0, radius, 13))
    return (np.stack([np.cos(angles), np.sin(angles)]) * lengths).reshape(2, -1).T


@pytest.mark.parametrize(
    ("se", "radius"), [((1, 2), 3), ((1.4, 1), 4), ((1, 0.1), 2), ((3, 3.01), 5)]
)
def test_the_upper_bound_is_the_top_of_the_risk_over_the_disc(se, radius):
    solution = solve(se, radius)
    highest = exact_risks(solution.estimator, se, quarter_disc(radius)).max()
    assert highest <= solution.upper <= 1.01 * highest
    assert solution.upper < solution.baselines["best-linear"]
    assert solution.converged


def test_other_radii_report_the_true_worst_case():
    solution = solve((1, 2), 3)
    for name, radius in (("half", 1.5), ("twice", 6)):
        highest = exact_risks(solution.estimator, (1, 2), quarter_disc(radius)).max()
        assert highest <= solution.summary()["if_radius_were"][name] <= 1.01 * highest


@pytest.mark.parametrize(
    ("se", "radius"), [((1, 2, 4), 7), ((1, 2, 4), 0.8), ((1, 1.2, 1.3), 3), ((1, 9, 10), 6)]
)
def test_about_the_mean_the_bound_covers_the_plain_squared_error(se, radius):
    solution = solve(se, radius, "mean")
    contrasts = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
    thetas = 100 + quarter_disc(radius, np.pi) @ contrasts
    highest = exact_risks(solution.estimator, se, thetas, free=True).max()
    assert solution.lower < highest <= solution.upper * (1 + 1e-7) <= 1.04 * highest


def test_two_sites_about_their_mean_are_solved_exactly():
    solution = solve((1, 3), 4, "mean")
    thetas = np.linspace(0, 4, 41)[:, None] * [1, -1] / np.sqrt(2)
    highest = exact_risks(solution.estimator, (1, 3), thetas, free=True).max()
    assert (solution.lower, solution.upper) == pytest.approx((highest, highest), rel=1e-4)


def test_the_bracket_holds_the_value_of_the_game_on_a_grid():
    se, grid = np.array([1, 2.0]), quarter_disc(3)[19::2]
    x = np.array(list(itertools.product(np.arange(0.15, 9, 0.3), np.arange(0.25, 15, 0.5))))
    near, far = (np.exp(-(((x + s * grid[:, None]) / se) ** 2) / 2) for s in (-1, 1))
    mass = (near + far).prod(axis=2)
    mass /= mass.sum(axis=1, keepdims=True)
    moment = mass[:, :, None] * grid[:, None] * (near - far) / (near + far)
    prior = np.full(len(grid), 1 / len(grid))
    for _ in range(300):
        rule = np.tensordot(prior, moment, 1) / (prior @ mass)[:, None]
        risks = (
            mass @ (rule**2).sum(axis=1) - 2 * np.tensordot(moment, rule) + (grid**2).sum(axis=1)
        )
        value, prior = prior @ risks, special.softmax(np.log(prior) + risks / 2)
    solution = solve((1, 2), 3)
    assert 0.95 * value < solution.lower < risks.max() < 1.01 * value < 1.01 * solution.upper


@pytest.mark.parametrize("center", [0, "mean"])
@pytest.mark.parametrize("excess", [0, 0.001, 0.02])
def test_nearly_equal_errors_come_between_two_games_of_equal_noise(center, excess):
    solution = solve((1, 1, 1 + excess, 1), 3, center)
    easier, harder = (solve(None, 3, center, dim=4, noise=noise) for noise in (1, 1 + excess))
    assert solution.converged
    assert solution.lower <= harder.upper and easier.lower <= solution.upper
    assert solution.gap <= 1e-6 + 3 * excess


@pytest.mark.parametrize(("se", "radius"), [((1, 2, 4), 0.5), ((1, 2, 4), 4), ((1, 1, 30), 10)])
def test_best_linear_about_the_mean_is_the_best_that_a_search_finds(se, radius):
    spread = np.eye(3) - 1 / 3

    def worst_case(entries):
        matrix = entries.reshape(3, 3) @ spread + 1 / 3  # any rule that moves with the level
        bias = np.linalg.norm((matrix - np.eye(3)) @ spread, 2)
        return (matrix**2 @ np.square(se)).sum() + (bias * radius) ** 2

    found = optimize.minimize(worst_case, np.linspace(0, 0.3, 9), method="BFGS").fun
    assert solve(se, radius, "mean").baselines["best-linear"] == pytest.approx(found, 2e-3)


@settings(max_examples=6)
@given(st.integers(0, 999), st.sampled_from([2.5, "mean"]), st.sampled_from([1e-40, 1.0, 1e40]))
def test_the_saved_estimator_keeps_under_its_bound(tmp_path_factory, seed, center, unit):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("saved") / "result.json"
    se = unit * np.exp(rng.normal(size=rng.integers(3, 9)))
    radius = np.linalg.norm(se) * rng.uniform(0.5, 3)
    solve(tuple(se), radius, center if center == "mean" else center * unit).save(path)
    saved, errors = oracular.load(path), se * rng.standard_normal((20_000, len(se)))
    assert saved.converged
    assert saved.upper <= 1.01 * saved.baselines["best-linear"]
    for direction in [*np.eye(len(se)), se]:
        direction = direction - (center == "mean") * direction.mean()
        theta = 2.5 * unit + radius * direction / np.linalg.norm(direction)
        losses = (((saved.estimator(theta + errors) - theta) / unit) ** 2).sum(axis=1)
        assert losses.mean() <= saved.upper / unit**2 + 4 * losses.std() / len(losses) ** 0.5


def test_every_output_of_ftpl_has_its_own_true_bound():
    solution = solve((1, 2), 3, driver="ftpl")
    assert solution.converged
    for name, bound in solution.summary()["alternatives"].items():
        highest = exact_risks(solution.alternative(name), (1, 2), quarter_disc(3)[::3]).max()
        assert highest == pytest.approx(bound, rel=0.03)


@given(st.permutations(range(3)), st.lists(st.sampled_from([-1, 1]), min_size=3, max_size=3))
def test_it_follows_the_order_and_the_signs_of_the_data(order, signs):
    se, data = np.array([1, 1.3, 3]), np.array([0.4, -2, 5])
    moved = solve(tuple(se[order]), 4).estimator(data[order] * signs)
    assert moved == pytest.approx(solve(tuple(se), 4).estimator(data)[order] * signs)


def test_far_data_give_finite_estimates():
    assert np.isfinite(solve((1, 2), 3).estimator([[0, 0], [1e119, -40], [1e-300, 0]])).all()


def test_only_the_scored_errors_matter():
    assert solve((1, 2, 9), 3, coordinates=2).upper == solve((1, 2), 3).upper


def test_the_eight_schools_run_apply_and_verify(cli):
    ran = cli(*RUN, SCHOOLS, "--se", "SE", "--out", "r.json", "--json")
    assert (ran.status, ran.json["parameters"]["noise"]) == (0, None)
    assert ran.json["gap"] < 0.02
    assert ran.json["baselines"]["standard"] == pytest.approx(1328)
    assert cli("apply", "r.json", SCHOOLS, "--json").json["estimate"] == ran.json["estimate"]
    assert cli("verify", "r.json").status == 0
    Path("other.csv").write_text(SCHOOLS.read_text().replace(",15", ",25"))
    assert "its bound would not hold" in cli("apply", "r.json", "other.csv").err


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("x,se\n1,2\n3,0\n", [], "line 3, column 'se': a standard error must be above zero"),
        ("x,se\n1,2\n3,\n", [], "the value is missing"),
        ("x,sd\n1,2\n3,1\n", [], "no column"),
        ("x,n,se\n1,5,2\n3,7,1\n", [], "name one with --column"),
        ("x,se\n1,2\n3,1\n", ["--noise", 1], "one of the two"),
        ("x,se\n1,2\n3,1\n", ["--level", 0.9], "level needs equal noise"),
        ("x,se\n0,1\n70,1\n5,90\n", [], "contradicts radius 20"),
        ("x,se\n1,1e-5\n3,1e5\n", [], "times the smallest"),
        ("x,se\n" + "1.5,2\n" * 3001, [], "the limit is 3,000"),
    ],
    ids=range(9),
)
def test_what_does_not_fit_is_refused(cli, text, more, cause):
    Path("x.csv").write_text(text)
    outcome = cli(*RUN, "x.csv", "--se", "se", *more)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"se": [1, np.nan]}, "number 2 is nan"),
        ({"se": "se"}, "with --data"),
        ({"se": [1, 2], "dim": 3}, "se has 2 numbers"),
        ({"se": [1, 2], "noise": 3}, "not both"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(oracular.InputError, match=cause):
        oracular.problem("gaussian-sequence", radius=2, **options)
