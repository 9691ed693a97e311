import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

import oracular
from oracular import InputError
from oracular_plugins.regression.estimators import LeastSquaresRegressor, LogisticClassifier
from oracular_plugins.svm.estimators import SVMClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*with no label")

ROWS = 200
MODELS = {
    "logistic": LogisticClassifier,
    "svm": SVMClassifier,
    "least-squares": LeastSquaresRegressor,
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)

    def gappy(values, dtype=None):
        return pd.Series(values, dtype=dtype).mask(rng.random(ROWS) < 0.1)

    age, home = rng.integers(20, 80, ROWS), rng.choice(["Own", "Rent", "none"], ROWS)
    level = (age - 50) / 10 + 2 * (home == "Own") + rng.normal(size=ROWS)
    return pd.DataFrame(
        {
            "rownames": np.arange(1, ROWS + 1),
            "age": gappy(age, "Int64"),
            "rate": rng.normal(size=ROWS).round(3),
            "home": gappy(home, "string"),
            "job": gappy(rng.choice(["a", "b"], ROWS), "category"),
            "member": rng.random(ROWS) < 0.5,
            "insured": gappy(rng.random(ROWS) < 0.5, "boolean"),
            "since": gappy(pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")),
            "fee": [f"${fee:,}" for fee in rng.integers(900, 5000, ROWS)],
            "empty": np.nan,
            "level": gappy(level.round(3)),
            "paid": gappy(np.where(level > 0, "yes", "none"), object),
        }
    )


def encoded(column, **options):
    frame = pd.DataFrame({"c": column})
    return oracular.problem("least-squares", **options).dataset(frame, np.arange(len(frame)))


@pytest.mark.parametrize("name", MODELS)
def test_a_table_gives_one_model_by_either_route(cli, table, name):
    target, other = ("level", "paid") if name == "least-squares" else ("paid", "level")
    table = table.drop(columns=other)
    table.to_csv("t.csv", index=False, na_rep="NA")
    done = cli("run", name, "--data", "t.csv", "--target", target, "--out", "cli.json")
    assert f"{table[target].isna().sum()} rows with no label are left out" in done.out
    frame = table.drop(columns=target)
    model = MODELS[name]().fit(frame, table[target])
    assert model.n_unlabelled_ == table[target].isna().sum()
    assert model.score(frame, table[target]) > 0.6
    model.result_.save("python.json")
    fits = [oracular.load(path).predictor.members[0] for path in ("cli.json", "python.json")]
    assert fits[0].weights == pytest.approx(fits[1].weights, rel=1e-9)

    new = table.assign(rate=table.rate.mask(table.index < 9))  # complete in training
    expected = model.predict(new[frame.columns]).tolist()
    new[new.columns[::-1]].to_csv("new.csv", index=False)
    for path in ("cli.json", "python.json"):
        applied = json.loads(cli("apply", path, "new.csv", "--json").out)
        assert applied["estimate"] == pytest.approx(expected)
        assert any("9 in 'rate'" in note for note in applied["notes"])
        for each in (new[new.columns[::-1]], pd.read_csv("new.csv")):
            assert oracular.load(path).predict(each).tolist() == pytest.approx(expected)


def test_each_encoded_column_is_described_in_the_users_terms(table):
    data = oracular.problem("logistic").dataset(table.drop(columns=["paid", "level"]), table.paid)
    sources, rows = data.encoding.sources(), table.iloc[data.given_rows()]
    columns = dict(zip((source.name for source in sources), data.features.T, strict=True))
    assert list(columns) == [
        *("age", "rate", "home missing", "home=none", "home=Own", "home=Rent"),
        *("job missing", "job=a", "job=b", "member", "insured", "since", "fee", "empty missing"),
        *("age missing", "insured missing", "since missing"),
    ]
    assert columns["age"].tolist() == rows.age.fillna(rows.age.median()).tolist()
    assert columns["age missing"].tolist() == rows.age.isna().tolist()
    assert columns["home=Own"].tolist() == (rows.home == "Own").fillna(False).tolist()
    described = {sources[at].describe(value) for at, value in [(4, 1), (9, 0), (11, 365), (14, 1)]}
    assert described == {"home = Own", "member = False", "since = 1971-01-01", "age is missing"}


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_estimator_finds_reordered_columns(cli, name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("abc"))
    model = MODELS[name]().fit(frame, 1 * (frame.a > 0))
    model.result_.save("m.json")
    frame[list("cba")].to_csv("new.csv", index=False)
    expected = pytest.approx(model.predict(frame).tolist())
    assert oracular.load("m.json").predict(frame[list("cba")]).tolist() == expected
    assert json.loads(cli("apply", "m.json", "new.csv", "--json").out)["estimate"] == expected
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict(frame.to_numpy()).tolist() == expected


def test_coefficients_stay_in_line_with_the_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=90), "id": rng.permutation(90), "b": rng.random(90)})
    targets = 2 * frame.a + 3 * frame.b
    frame.loc[0, "a"] = np.nan
    model = LeastSquaresRegressor(penalty=1e-9, defence="none").fit(frame, targets)
    assert model.coef_names_.tolist() == ["a", "id", "b", "a missing"]
    assert model.coef_[:3] == pytest.approx([2, 0, 3], abs=1e-4)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 2**32), st.floats(0, 0.5))
def test_gaps_in_an_array_are_medians_with_indicators(seed, share):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(5, 1, (60, 3)), rng.normal(size=60)
    gaps = rng.random(features.shape) < [share, share, 0]
    gaps[-1] = True  # in the last column, only this new row has one
    features[gaps] = np.nan
    before = features.copy()
    model = LeastSquaresRegressor(penalty=0.1, defence="none").fit(features[:50], targets[:50])
    medians = np.nanmedian(features[:50], axis=0)
    by_hand = np.c_[np.where(gaps, medians, features), gaps[:, gaps[:50].any(axis=0)]]
    ridge = Ridge(alpha=5).fit(by_hand[:50], targets[:50])
    assert model.predict(features) == pytest.approx(ridge.predict(by_hand), abs=1e-4)
    assert np.array_equal(features, before, equal_nan=True)


def test_gaps_beside_many_categories():
    data = oracular.problem("least-squares").dataset(
        pd.DataFrame(
            {"town": [f"t{n % 150}" for n in range(300)], "x": [None, *[2, 7, 7] * 99, 0, 7]}
        ),
        np.arange(300),
    )
    assert data.features[:3].toarray()[:, -2:].tolist() == [[7, 1], [2, 0], [7, 0]]


@pytest.mark.parametrize(
    "written", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b %d, %Y"]
)
def test_dates_are_days_however_they_are_written(written):
    days = np.random.default_rng(0).permutation(400)[:60] + 18_000
    assert encoded(pd.to_datetime(days, unit="D").strftime(written)).features[
        :, 0
    ].tolist() == list(days)


def test_times_in_a_zone_and_durations():
    noon = pd.to_datetime(["1970-01-02 13:00", "1970-01-01 01:00"]).tz_localize("Etc/GMT-1")
    assert encoded(noon).features.tolist() == [[1.5], [0]]
    assert encoded(pd.to_timedelta([36, 0], "h")).features.tolist() == [[1.5], [0]]


def test_dates_that_could_be_read_two_ways_are_not_guessed():
    days = [f"{d}/{m}/2020" for d, m in itertools.product(range(1, 7), repeat=2)]
    with pytest.raises(InputError, match="day or the month first"):
        encoded(days)
    assert "read as categories" in encoded(days * 2).notes[0]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([*(f"2020-01-{day:02}" for day in range(1, 30)), "2020-13-45"], "row 30.*not a date"),
        ([*(f"{n}.5" for n in range(29)), "3.5kg"], "row 30.*'3.5kg' is not a finite number"),
        ([1, np.inf, 2], "row 2, column 'c'"),
        ([1j, 2], "complex"),
    ],
)
def test_a_slip_is_not_taken_for_a_missing_value(column, cause):
    with pytest.raises(InputError, match=cause):
        encoded(column)


def test_a_word_among_a_few_codes_is_a_category():
    data = encoded(["4", "6", "8"] * 9 + ["rotary"])
    assert data.encoding.features[0].levels == ("4", "6", "8", "rotary")


def test_rows_keep_their_numbers_when_some_have_no_label(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rownames": [f"r{n}" for n in range(1, 101)], "x": rng.normal(size=100)})
    table["y"] = 50 + table.x + rng.normal(0, 0.1, 100)
    table.loc[[0, 1, 50], "y"], table.loc[60, "y"] = np.nan, 5000
    model = LeastSquaresRegressor().fit(table[["x"]], table.y)
    assert (model.flagged_[0], model.suspicion_.argmax(), len(model.suspicion_)) == (60, 60, 100)
    table.to_csv("t.csv", index=False)
    files = "--data t.csv --test t.csv --flags f.csv --cleaned c.csv"
    done = cli("run", "least-squares", "--target", "y", *files.split())
    assert "3 test rows with no label" in done.out
    flags = pd.read_csv("f.csv")
    assert (len(flags), *flags.loc[0, ["row", "id", "given"]]) == (97, 61, "r61", 5000)
    assert set(table.rownames) - set(pd.read_csv("c.csv").rownames) == {"r61"}


@pytest.mark.parametrize(
    "labels",
    [["a", None, "b"], ["a", np.nan, "b"], pd.array([True, None, False]), pd.array([3, None, 5])],
)
def test_each_way_to_have_no_label(labels):
    with pytest.warns(UserWarning, match="1 row with no label"):
        model = LogisticClassifier(penalty=0.01).fit([[-1], [0], [1]], labels)
    assert model.predict([[-1], [1]]).tolist() == [labels[0], labels[2]]


def test_sample_weights_give_scikit_learns_model():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(90, 3)), rng.uniform(0, 4, 90) * (rng.random(90) < 0.9)
    labels = features[:, 0] + rng.normal(size=90) > 0
    ours = LogisticClassifier(penalty=0.05, defence="none", class_weight={True: 3})
    ours.fit(features, labels, weights)
    weights = weights * np.where(labels, 3, 1)
    theirs = LogisticRegression(C=1 / (0.05 * weights.sum()), tol=1e-9).fit(
        features, labels, weights
    )
    assert ours.predict_log_proba(features) == pytest.approx(
        theirs.predict_log_proba(features), abs=1e-4
    )
    assert np.isfinite(ours.predict_log_proba(1e6 * features)).all()
    with pytest.raises(InputError, match="not negative"):
        ours.fit(features, labels, -weights)


def test_under_partition_a_row_with_gaps_changes_one_model():
    rng = np.random.default_rng(0)
    features = rng.normal(2000, 1, (300, 2))
    labels = features[:, 1] > 2000
    features[:40, 1] = np.nan
    model = LogisticClassifier(defence="partition", partitions=5)
    before = model.fit(features, labels).predict_proba(features)
    assert model.score(features[40:], labels[40:]) > 0.9
    members = model.result_.predictor.members
    with pytest.raises(InputError, match="no value to fill it with"):
        model.predict([[np.nan, 2000]])
    model.fit(np.r_[features, [[np.nan, 1e6]]], np.r_[labels, False])
    pairs = zip(members, model.result_.predictor.members, strict=True)
    assert sum(not np.allclose(a.weights, b.weights[[0, 1, 3]]) for a, b in pairs) == 1
    assert np.abs(model.predict_proba(features) - before).max() <= 0.2 + 1e-9


def test_the_text_shows_that_a_rare_class_is_never_predicted(cli):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300)})
    for period, is_shown in ((10, True), (2, False)):
        table.assign(y=np.where(table.index % period, "ok", "ill")).to_csv("t.csv", index=False)
        out = cli("run", "svm", "--data", "t.csv", "--target", "y", "--test", "t.csv").out
        assert ("Recall by class" in out) == is_shown
        if is_shown:
            assert "ill 30 0.0% 0.0% ok 270 100.0% 100.0%" in " ".join(out.split())
            assert "predicts ok for every training row: try --class-weight balanced" in out


def test_a_first_column_that_counts_up_is_left_out_by_either_route(cli):
    frame = pd.DataFrame({"n": range(1, 61), "x": np.random.default_rng(0).normal(size=60)})
    labels = frame.n > 30
    frame.assign(y=labels).to_csv("t.csv", index=False)
    cli("run", "logistic", "--data", "t.csv", "--target", "y", "--out", "m.json")
    with pytest.warns(UserWarning, match="left out 'n'"):
        model = LogisticClassifier().fit(frame, labels)
    assert model.predict_proba(frame) == pytest.approx(
        oracular.load("m.json").predictions(frame).probabilities
    )
    assert LogisticClassifier(features=["n", "x"]).fit(frame, labels).score(frame, labels) > 0.9
