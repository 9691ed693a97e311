"""Coefficients, discontinuities and event studies, from Python and the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import oracular

ROOT = Path(__file__).parents[3]
MEDICAID = ROOT / "docs" / "examples" / "medicaid.csv"
# For changes of slope of at most 0, 0.01, 0.02 and 0.03. HonestDiD's README agrees to 1e-4.
LOWS, HIGHS = [0.025971, 0.013175, 0.002834, -0.007165], [0.060715, 0.078684, 0.090739, 0.100738]
SEEDS = st.integers(0, 10**6)


def infer(name, data, **options):
    return oracular.infer(oracular.problem(name, **options), data)


def ends(found):
    return np.ravel([found.low, found.high])


def regression(seed, rows=60, columns=4):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    table["d"] = table.x0 + rng.normal(size=rows)
    return table.assign(y=table.d + 0.3 * table.x0 + rng.normal(size=rows) * (1 + abs(table.d)))


def cutoff(seed, rows=60):
    rng = np.random.default_rng(seed)
    x = np.round(rng.uniform(-1, 1, rows), 1 + seed % 3)
    return pd.DataFrame({"x": x, "y": (x >= 0) + x**2 + 0.3 * rng.normal(size=rows)})


def test_the_event_studys_reference_values(cli):
    words = ["--data", MEDICAID, "--bound", "0,0.01,0.02,0.03", "--null", 0, "--out", "found.json"]
    found = cli("infer", "event-study", *words, "--json").json
    assert found["low"] + found["high"] == pytest.approx(LOWS + HIGHS, abs=1e-6)
    assert [each < 0.05 for each in found["pvalue"]] == [True, True, True, False]
    assert found["breakdown"] == pytest.approx(0.022835, abs=1e-5)
    opened = oracular.load("found.json")
    assert opened.to_frame()["low"].tolist() == found["low"]
    assert list(opened.report().panels) == ["bound", "data", "weights"]
    assert cli("report", "found.json", "--out", "found.html").status == 0
    assert "first reaches zero at a bound of 0.0228" in Path("found.html").read_text("utf-8")


def test_an_event_study_is_read_however_it_is_laid_out():
    table = pd.read_csv(MEDICAID)
    base = pd.DataFrame([{"time": -1}])
    with_base = pd.concat([table, base]).assign(**{"cov-1": 0.0}).fillna(0)
    in_years = table.assign(time=table.time + 2014).set_axis(["year", "b", *"pqrstuv"], axis=1)
    for each in table[::-1].assign(se=1.0), with_base, in_years:
        found = infer("event-study", each, bound=0.01)
        assert ends(found) == pytest.approx([LOWS[1], HIGHS[1]], abs=1e-6)
    arrays = {"times": table.time, "covariance": table.iloc[:, 2:]}
    assert infer("event-study", table.estimate, bound=0.01, **arrays).low == pytest.approx(
        found.low
    )


@pytest.mark.parametrize(("period", "shares"), [(0, [1, 0]), (1, [0, 1]), ("mean", [0.5, 0.5])])
def test_an_event_studys_bias_is_that_of_the_worst_trend(period, shares):
    found = infer("event-study", pd.read_csv(MEDICAID), bound=0.005, period=period)
    signs = np.array(np.meshgrid(*[[-0.005, 0.005]] * 6)).reshape(6, -1).T
    trends = np.pad(signs, ((0, 0), (2, 0))).cumsum(axis=1).cumsum(axis=1) + 7 * np.arange(8)
    trends = np.delete(trends - trends[:, [5]], 5, axis=1)
    assert found.weights[-2:] == pytest.approx(shares)
    assert (trends @ found.weights).max() == pytest.approx(found.bias)


@given(SEEDS)
def test_with_no_bound_a_coefficient_is_least_squares_with_hc2_errors(seed):
    table = regression(seed)
    x = table.drop(columns="y").assign(one=1).to_numpy()
    inverse, hat = np.linalg.pinv(x), x @ np.linalg.pinv(x)
    residuals = table.y - hat @ table.y
    se = np.sqrt(inverse[4] ** 2 @ (residuals**2 / (1 - np.diag(hat))))
    for more in {}, {"bound": 1e6}, {"bound": 0, "free": "x0,x1,x2,x3"}:
        found = infer("coefficient", table, target="y", of="d", **more)
        assert [found.estimate, found.se] == pytest.approx([inverse[4] @ table.y, se])
    assert found.evidence["coverage"] == "approximate"
    assert found.high - found.estimate == pytest.approx(
        se * stats.t.ppf(0.975, found.degrees_of_freedom)
    )


@settings(max_examples=10)
@given(SEEDS, st.sampled_from([1, 2, np.inf]), st.sampled_from([4, 80]))
def test_a_coefficient_follows_its_units_and_ignores_the_order(seed, norm, columns):
    table, terms = regression(seed, 40, columns), {"target": "y", "of": "d", "norm": norm}
    other = table.assign(y=1e6 * table.y + 5, d=table.d / 1e3 - 2, x0=1e9 * table.x0 + 1e10)
    expected = 1e9 * ends(infer("coefficient", table, bound=0.4, **terms))
    found = infer("coefficient", other.iloc[::-1, ::-1], bound=4e5, **terms)
    assert ends(found) == pytest.approx(expected, abs=1e4)


@pytest.mark.parametrize(
    ("columns", "cluster", "draws"),
    [(5, None, 600), (5, "g", 600), (40, "g", 600), (90, None, 200), (90, "g", 40)],
)
def test_coverage_with_estimated_noise_at_the_worst_controls(columns, cluster, draws):
    rng, groups = np.random.default_rng(0), np.arange(60) // 5
    table = regression(1, 60, columns).assign(g=groups)
    table["d"] += 2 * rng.normal(size=12)[groups]
    controls = stats.zscore(table.filter(like="x").to_numpy())
    options = {"target": "y", "of": "d", "bound": 0.5, "cluster": cluster}
    problem = oracular.problem(
        "coefficient", data=table if cluster else table.drop(columns="g"), **options
    )
    slopes = oracular.infer(problem, table.y).weights @ controls
    mean, hits = table.d + controls @ slopes * 0.5 / np.linalg.norm(slopes), 0
    for _ in range(draws):
        noise = rng.normal(size=60) * (0.5 + abs(table.x1)) + rng.normal(size=12)[groups] * bool(
            cluster
        )
        found = oracular.infer(problem, mean + noise)
        hits += found.low <= 1 <= found.high
    assert hits >= stats.binom.ppf(0.001, draws, 0.95)


def test_gaps_and_words_are_read_alike_by_both_routes(cli):
    table = regression(0)
    table = table.assign(d=table.d > 0, site=[*"abc"] * 20)
    table.loc[3, "x1"] = np.nan
    table.to_csv("table.csv", index=False, sep=";")
    clean = pd.get_dummies(table.dropna(), dtype=float).astype(float)
    expected = ends(infer("coefficient", clean, target="y", of="d", bound=1))
    assert ends(infer("coefficient", table, target="y", of="d", bound=1)) == pytest.approx(expected)
    words = ["--data", "table.csv", "--target", "y", "--of", "d", "--bound", 1, "--json"]
    found = cli("infer", "coefficient", *words).json
    assert [found["low"], found["high"]] == pytest.approx(expected)
    assert "leaving out 1 with a gap in 'x1'" in found["reading"]


@settings(max_examples=8)
@given(SEEDS, st.sampled_from([0.3, 3, 30]), st.sampled_from(["taylor", "holder"]))
def test_a_discontinuity_agrees_with_the_general_form(seed, curvature, smoothness):
    table = cutoff(seed, 30)
    x, above = table.x.to_numpy(), table.x.to_numpy() >= 0
    if smoothness == "taylor":
        bounded = (x[:, None] == np.unique(x)) * x[:, None] ** 2 / 2
    else:  # second derivatives that are constant on cells, which are a little less than the class
        ramps = np.maximum(abs(x)[:, None] - np.linspace(0, 1, 501), 0) ** 2 / 2
        bounded = np.hstack([np.diff(ramps) * side[:, None] for side in (above, ~above)])
    terms = {"target": "y", "running": "x", "smoothness": smoothness, "noise": [0.2, 0.4]}
    found = infer("discontinuity", table, curvature=curvature, **terms)
    free = np.column_stack([np.ones(30), x, x * above])
    general = {"effect": above, "covariance": np.where(above, 0.16, 0.04), "free": free}
    other = infer("linear-effect", table.y, bounded=bounded, bound=curvature, norm="inf", **general)
    slack = 1e-8 if smoothness == "taylor" else 1e-4
    assert 1 - 1e-8 <= (found.high - found.low) / (other.high - other.low) <= 1 + slack
    assert found.weights @ np.column_stack([above, free]) == pytest.approx([1, 0, 0, 0], abs=1e-12)
    reached = curvature * abs(found.weights @ bounded).sum()
    assert reached * (1 - 1e-9) <= found.bias <= reached * (1 + 10 * slack)


@settings(max_examples=8)
@given(SEEDS, st.sampled_from(["taylor", "holder"]))
def test_a_discontinuity_follows_its_units_and_ignores_the_order_and_a_line(seed, smoothness):
    table, terms = cutoff(seed, 200), {"target": "y", "running": "x", "smoothness": smoothness}
    other = table.assign(x=1e4 * table.x + 1024, y=1e-6 * (table.y + 30 * table.x + 7))[::-1]
    found = infer("discontinuity", other, cutoff=1024, curvature=4e-14, **terms)
    expected = ends(infer("discontinuity", table, curvature=4, **terms))
    assert 1e6 * ends(found) == pytest.approx(expected, abs=1e-6)


def test_a_saved_estimator_verifies_and_serves_only_its_own_design(cli):
    cutoff(1).to_csv("first.csv", index=False)
    cutoff(1).assign(y=lambda it: 2.0 * (it.x >= 0) + it.x).to_csv("again.csv", index=False)
    cutoff(2).to_csv("other.csv", index=False)
    words = ["--target", "y", "--running", "x", "--curvature", 2, "--out", "saved.json"]
    assert cli("run", "discontinuity", "--data", "first.csv", *words).status == 0
    assert cli("verify", "saved.json").status == 0
    assert cli("report", "saved.json", "--out", "saved.html").status == 0
    applied = cli("apply", "saved.json", "again.csv", "--json")
    assert applied.json["estimate"] == pytest.approx([2])
    assert "another design" in cli("apply", "saved.json", "other.csv").err


def test_a_stored_interval_opens_whole():
    opened = oracular.load(ROOT / "tests" / "stored" / "interval-v3-event-study.json")
    assert ends(opened) == pytest.approx(LOWS + HIGHS, abs=1e-6)
    assert (opened.weights.shape, round(opened.breakdown, 4)) == ((4, 7), 0.0228)


JUMP, SLOPE = {"target": "y", "running": "x", "curvature": 1}, {"target": "y", "of": "d"}
EVENTS = pd.read_csv(MEDICAID)


@pytest.mark.parametrize(
    ("name", "table", "options", "message"),
    [
        ("discontinuity", cutoff(0), JUMP | {"cutoff": 5}, "no rows at or above the cutoff of 5"),
        ("discontinuity", cutoff(0), JUMP | {"cutoff": -5}, "no rows below the cutoff of -5"),
        ("discontinuity", cutoff(0).clip(upper=0), JUMP, "cannot be identified"),
        ("discontinuity", cutoff(0).assign(y=1.5), JUMP, "noise cannot be estimated"),
        ("discontinuity", cutoff(0).assign(y=[np.inf, *range(59)]), JUMP, "not a finite number"),
        ("discontinuity", cutoff(0), JUMP | {"running": "y"}, "two roles"),
        ("coefficient", regression(0).assign(d=0.1), SLOPE, "cannot be identified"),
        ("coefficient", regression(0, 9, 20), SLOPE, "cannot be identified"),
        (
            "coefficient",
            regression(0).assign(g=1),
            SLOPE | {"cluster": "g"},
            "clusters are too few",
        ),
        ("coefficient", regression(0), SLOPE | {"free": "x9"}, "no column"),
        ("event-study", EVENTS, {"bound": 1, "period": -2}, "time from 0 to 1"),
        ("event-study", EVENTS, {"bound": 1, "base": -2}, "must be left out"),
        ("event-study", EVENTS.iloc[:, :-1], {"bound": 1}, "needs 7 columns"),
        ("event-study", EVENTS.assign(cov0=1.0), {"bound": 1}, "not a covariance"),
        ("event-study", EVENTS.iloc[5:, [0, 1, 7, 8]], {"bound": 1}, "cannot be identified"),
    ],
)
def test_bad_tables_are_refused(name, table, options, message):
    with pytest.raises(oracular.InputError, match=message):
        infer(name, table, **options)
