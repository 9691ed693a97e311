"""Rules that are good at typical values: the least mean risk, and limits beside an estimator."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import oracular
from oracular import InputError, Model, Simplex
from oracular.games.solution import Solution
from oracular.games.verification import verify

LIKELIHOOD = "maximum-likelihood"


def pools(count, size, high):
    return Model(lambda p: stats.binom(count, 1 - (1 - p) ** size), [(0, high)])


def coin(trials, low=0, high=1, **more):
    return Model(lambda p: stats.binom(trials, p), [(low, high)], **more)


def risks(rule, p, power=2):
    """Of a binomial's rule, given as its estimate for each count."""
    p = np.reshape(p, (-1, 1))
    return (stats.binom.pmf(np.arange(len(rule)), len(rule) - 1, p) * abs(rule - p) ** power).sum(1)


def least(objective, margins, start):
    constraints = {"type": "ineq", "fun": margins}
    return optimize.minimize(
        objective, start, constraints=constraints, tol=1e-11, method="SLSQP"
    ).fun


@pytest.mark.parametrize(
    ("model", "data", "expected"),
    [
        (oracular.problem("poisson", high=1000), [10, 15, 20, 30], [11, 16, 21, 31]),
        (pools(50, 300, 0.05), [6, 24, 36], [0.0005, 0.00227, 0.00439]),
        (pools(30, 10, 0.2), [1], [0.0067]),
    ],
)
def test_the_default_spends_the_tolerance_on_sensible_estimates(model, data, expected):
    solution = oracular.solve(model)
    assert solution.converged
    assert solution.gap <= 1e-4
    assert solution.estimator(data) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("slack", "share"), [(0, 0.939), (0.001, 0.8349), (0.01, 0.779)])
def test_slack_buys_the_known_mean_risk(slack, share):
    solution = oracular.solve(pools(30, 10, 0.2), slack=slack)
    assert solution.converged
    assert solution.upper <= (1 + slack) * 1.0001 * solution.lower
    assert solution.mean_risk / 5.78756e-4 == pytest.approx(share, rel=0.004)


@settings(max_examples=6)
@given(st.integers(3, 12), st.floats(0.15, 0.7), st.sampled_from([None, 0.02]), st.floats(1, 6))
def test_the_mean_risk_is_the_least_for_its_worst_case(trials, high, slack, shape):
    typical = stats.beta(1, shape)
    solution = oracular.solve(coin(trials, 0, high), slack=slack, typical=typical)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    p, grid = high * (nodes + 1) / 2, np.linspace(0, high, 400)
    weights = weights * typical.pdf(p) / (weights @ typical.pdf(p)) / solution.upper
    rule = solution.estimator(np.arange(trials + 1))
    best = least(
        lambda x: weights @ risks(x, p), lambda x: 1 - risks(x, grid) / solution.upper, rule
    )
    assert risks(rule, grid).max() <= solution.upper
    assert solution.mean_risk / solution.upper == pytest.approx(weights @ risks(rule, p), rel=1e-6)
    assert solution.summary()["mean_lower"] <= best * solution.upper
    assert solution.mean_risk <= 1.01 * best * solution.upper


@settings(max_examples=6)
@given(st.integers(20, 400), st.floats(0.05, 0.6), st.sampled_from(["exchange", "ftpl"]))
def test_the_default_rule_rises_with_no_plateau(trials, high, driver):
    rule = oracular.solve(coin(trials, 0, high), driver=driver).estimator(np.arange(trials + 1))
    inner = np.arange(trials) < trials * high - 3 * np.sqrt(trials * high)
    assert (np.diff(rule) >= -1e-12).all()
    assert (np.diff(rule)[inner] > 0.25 / trials).all()


@pytest.mark.parametrize(
    "model",
    [
        coin(12, 0, 0.4, loss="absolute"),
        coin(12, 0, 0.4, loss="log"),
        coin(12, 0.01, 0.4, weight=lambda p: p**-0.5),
        coin(8, actions=[0, 1], loss=lambda a, p: a * (0.07 - p), criterion="regret"),
        Model(lambda p: stats.multinomial(4, p), Simplex(3), target=lambda p: p[0] - p[1] / 2),
        Model(lambda n: stats.binom(n, 0.3), [range(1, 25)]),
        oracular.problem("missing-mass", cells=3, trials=4),
    ],
)
def test_every_loss_gains_from_slack(model):
    plain, eased = (oracular.solve(model, slack=slack) for slack in (0, 0.1))
    assert eased.converged
    assert eased.mean_risk < 0.99 * plain.mean_risk
    assert eased.mean_risk / 1.03 < eased.summary()["mean_lower"] <= eased.mean_risk


@settings(max_examples=4)
@given(st.integers(2, 8), st.floats(1.02, 1.5))
def test_the_least_worst_case_beside_maximum_likelihood(trials, by):
    solution = oracular.solve(coin(trials), never_worse_than=LIKELIHOOD, by=by)
    usual, rule = np.arange(trials + 1) / trials, solution.estimator(np.arange(trials + 1))
    ends = np.geomspace(1e-9, 0.01, 60)
    p = np.r_[ends, np.linspace(0, 1, 301), 1 - ends]
    assert (risks(rule, p) <= by * risks(usual, p) + 1e-9).all()

    def margins(x):
        ours = risks(np.r_[0, x[1:], 1], p)
        return np.r_[x[0] - ours, by - (ours + 1e-13) / (risks(usual, p) + 1e-13)]

    best = least(lambda x: x[0], margins, np.append(1, usual[1:-1]))
    assert solution.converged
    assert solution.lower <= best * (1 + 1e-6)
    assert solution.upper == pytest.approx(best, rel=3e-4)


def test_a_restricted_bracket_says_so_and_verifies(tmp_path):
    problem = oracular.problem("binomial", trials=9)
    oracular.solve(problem, never_worse_than=lambda x: x / 9).save(tmp_path / "r.json")
    saved = oracular.load(tmp_path / "r.json")
    assert saved.lower > 1.3 / 64  # the minimax risk over all rules
    assert saved.summary()["never_worse_than"] == {"estimator": "the reference", "by": 1.05}
    assert "nowhere above 1.05 times" in str(saved.report())
    assert all(check.holds for check in verify(saved))
    bold = attrs.evolve(saved.outcome.lower, value=saved.lower * 1.001)
    assert not verify(Solution(problem, attrs.evolve(saved.outcome, lower=bold)))[0].holds


@pytest.mark.parametrize(
    ("model", "data", "expected"),
    [
        (coin(10, 0.2, 0.9), [0, 3, 10], [0.2, 0.3, 0.9]),
        (Model(lambda n: stats.hypergeom(n, 30, 20), [range(50, 701)]), [7, 11], [85, 54]),
        (Model(lambda t: stats.uniform(0, t), [(0.5, 1)]), [0.2, 0.77], [0.5, 0.77]),
        (Model(lambda t: stats.laplace(float(t)), [(-2, 2)]), [0.123, 5], [0.123, 2]),
        (Model(lambda p: stats.multinomial(7, p), Simplex(3)), [[0, 2, 5]], [[0, 2 / 7, 5 / 7]]),
        (
            Model(
                lambda p, q: [stats.binom(6, p), stats.binom(4, q)],
                [(0, 1)] * 2,
                constraints=[lambda p, q: q - p],
            ),
            [[1, 3], [5, 2]],
            [[1 / 6, 3 / 4], [0.7, 0.7]],
        ),
        (
            Model(
                lambda a, b: [stats.norm(a + b, 0.5), stats.norm(a + 1.3 * b, 0.5)], [(-1, 1)] * 2
            ),
            [[0.5, 0.56]],
            [[0.3, 0.2]],
        ),
    ],
)
def test_maximum_likelihood_within_the_bounds(model, data, expected):
    estimator = model.presentation(model.game()).baseline_estimators()[LIKELIHOOD]
    assert estimator(data) == pytest.approx(np.array(expected), abs=2e-6)


def test_the_risks_of_maximum_likelihood():
    solution = oracular.solve(coin(20))
    assert solution.baselines == pytest.approx({LIKELIHOOD: 1 / 80}, rel=1e-5)
    assert solution.summary()["baseline_mean_risks"] == pytest.approx({LIKELIHOOD: 1 / 120})
    assert LIKELIHOOD not in oracular.solve(coin(5, loss="log")).baselines  # its risk is infinite


def test_the_report_draws_both_risks_and_the_trade_off():
    panels = oracular.solve(pools(30, 10, 0.2)).report().panels
    line = panels["trade-off"].curves[0]
    assert [curve.label for curve in panels["risk"].curves] == ["this estimator", LIKELIHOOD]
    assert (np.diff(line.y) < 0).all()
    assert np.interp(1.01 * 5.78756e-4, line.x, line.y) == pytest.approx(0.779 * 5.78756e-4, 0.01)


def test_the_command_gives_both_estimates(cli, tmp_path):
    (tmp_path / "x.csv").write_text("count\n0\n7\n")
    words = ["run", "poisson", "--high", 30, "--data", "x.csv", "--never-worse-than", LIKELIHOOD]
    text, found = cli(*words).out, cli(*words, "--by", 1.2, "--json").json
    assert "only for estimators whose risk is nowhere above 1.05" in text
    assert "mean risk" in text
    assert found["never_worse_than"]["by"] == 1.2
    assert found["baseline_estimates"][LIKELIHOOD] == pytest.approx([0, 7], abs=1e-5)
    assert found["estimate"][0] < 1e-3


@pytest.mark.parametrize(
    ("problem", "settings", "cause"),
    [
        (coin(5), {"typical": 3}, "typical must be"),
        (coin(5), {"typical": lambda p: p - 0.5}, "is negative"),
        (coin(5), {"typical": stats.uniform(2, 1)}, "no weight"),
        (coin(5), {"never_worse_than": "mle"}, LIKELIHOOD),
        (coin(5), {"never_worse_than": LIKELIHOOD, "by": 0.9}, "by"),
        (coin(5), {"by": 1.2}, "name that estimator"),
        (coin(5, loss="log"), {"never_worse_than": LIKELIHOOD}, "infinite"),
        (oracular.problem("gaussian-sequence", dim=2, radius=1), {"typical": np.cos}, "a Model"),
    ],
)
def test_wishes_that_cannot_be_met_are_refused(problem, settings, cause):
    with pytest.raises(InputError, match=cause):
        oracular.solve(problem, **settings)
