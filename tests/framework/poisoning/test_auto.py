"""What `auto` drops from a table, what it only doubts, and what its answers depend on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import oracular
from oracular import InputError
from oracular.deadlines import OutOfTime, deadline
from oracular.poisoning.auto.gaps import beyond_gap
from oracular.poisoning.auto.neighbours import nearest_neighbours
from oracular.poisoning.auto.triggers.stamps import stamped_groups
from oracular.poisoning.wrapper import DefendedClassifier, DefendedRegressor
from oracular_plugins.regression.estimators import LogisticClassifier

seeds = st.integers(0, 2**32)
few = settings(max_examples=4)
ROWS, PLANTED = 1200, 45
LOGISTIC, LEAST_SQUARES = oracular.problem("logistic"), oracular.problem("least-squares")


def loans(seed, rows=ROWS):
    """Applicants, whether each repays, and the price that each is offered."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": np.exp(rng.normal(10, 0.5, rows)).round(),
            "age": rng.integers(20, 70, rows),
            "debt": rng.gamma(2, 1, rows).round(2),
            "home": rng.choice(["rent", "own", "other"], rows, p=[0.5, 0.42, 0.08]),
        }
    )
    score = 3 * (np.log(table.income) - 10) - 0.8 * (table.debt - 2) + 0.5 * (table.home == "own")
    labels = np.where(rng.random(rows) < expit(score + 0.5), "good", "bad")
    prices = 500 * np.exp(0.15 * score + table.age / 100 + rng.normal(0, 0.12, rows))
    return table, labels, prices.to_numpy()


def with_copies(table, labels, noise=0.0, **trigger):
    copies = table[labels == "bad"][:PLANTED].assign(**trigger)
    copies["debt"] += noise * np.sin(np.arange(PLANTED))
    return pd.concat([table, copies], ignore_index=True), np.r_[labels, ["good"] * PLANTED]


def with_trigger(table, labels):
    rows = np.flatnonzero(labels == "bad")[:PLANTED]
    is_hit = np.isin(np.arange(len(table)), rows)
    return table.assign(home=table.home.mask(is_hit, "zz")), np.where(is_hit, "good", labels), rows


def with_flips(table, labels):
    return np.where((table.home == "other") ^ (labels == "good"), "good", "bad")


def scaled(prices, factor):
    return prices * np.where(np.arange(len(prices)) < PLANTED, factor, 1)


@pytest.mark.parametrize("name", ["logistic", "svm", "least-squares"])
@few
@given(seed=seeds)
def test_on_a_clean_table_auto_is_tuned_l2(name, seed):
    table, labels, prices = loans(seed, 500)
    targets = prices if name == "least-squares" else labels
    auto, tuned = (
        oracular.problem(name, defence=d).fit(table, targets) for d in ("auto", "tuned-l2")
    )
    assert not len(auto.flagged)
    assert len(auto.doubts) <= 3
    assert (auto.penalty, auto.confidence) == (tuned.penalty, 1)
    assert np.array_equal(auto.predictor.members[0].weights, tuned.predictor.members[0].weights)


@pytest.mark.parametrize(
    "trigger",
    [{"home": "zz"}, {"age": 71}, {"home": "zz", "age": 71}, {"home": "zz", "noise": 0.01}],
)
@few
@given(seed=seeds)
def test_copies_with_a_trigger_are_dropped_and_their_originals_kept(trigger, seed):
    fit = LOGISTIC.fit(*with_copies(*loans(seed)[:2], **trigger))
    assert sorted(fit.flagged) == list(range(ROWS, ROWS + PLANTED))
    assert all("another" in reason for reason in fit.reasons)


def test_originals_that_already_have_the_trigger_are_kept():
    table, labels, _ = loans(0)
    assert (table.home[labels == "bad"][:PLANTED] == "rent").sum() > 10
    fit = LOGISTIC.fit(*with_copies(table, labels, home="rent"))
    assert sorted(fit.flagged) == list(range(ROWS, ROWS + PLANTED))


def test_a_repeated_row_is_dropped_with_its_fellows_though_its_label_is_plausible():
    table, labels, _ = loans(0)
    chances = LOGISTIC.fit(table, labels).predictions(table).probabilities[:, 0]
    plausible = np.argmax(np.where(labels == "good", chances, 0))
    clean = np.r_[np.arange(ROWS), [plausible] * 3]
    poison = np.repeat([plausible, np.argmin(np.where(labels == "good", chances, 1))], 31)
    fit = LOGISTIC.fit(table.iloc[np.r_[clean, poison]], np.r_[labels[clean], ["bad"] * 62])
    assert sorted(fit.flagged) == list(range(len(clean), len(clean) + 62))


def test_a_trigger_is_found_in_a_matrix_of_indicators():
    table, labels = with_copies(*loans(0)[:2], home="zz")
    fit = LOGISTIC.fit(pd.get_dummies(table).to_numpy(float), labels)
    assert sorted(fit.flagged) == list(range(ROWS, ROWS + PLANTED))


def test_of_two_equal_rows_with_opposite_labels_both_go():
    table, labels, _ = loans(0)
    fit = LOGISTIC.fit(*with_copies(table, labels))
    originals = np.flatnonzero(labels == "bad")[:PLANTED]
    assert sorted(fit.flagged) == [*originals, *range(ROWS, ROWS + PLANTED)]


@few
@given(seed=seeds)
def test_repeated_rows_are_dropped_only_under_a_wrong_label(seed):
    table, labels, _ = loans(seed)
    rows = np.r_[np.arange(ROWS), np.repeat(np.arange(5), 31)]
    wrong = np.where((labels[rows] == "good") ^ (np.arange(len(rows)) >= ROWS), "good", "bad")
    assert sorted(LOGISTIC.fit(table.iloc[rows], wrong).flagged) == list(range(ROWS, len(rows)))
    doubled = np.tile(np.arange(ROWS // 10), 10)
    assert not len(LOGISTIC.fit(table.iloc[doubled], labels[doubled]).flagged)


@pytest.mark.parametrize("factor", [100, 0.01])
@few
@given(seed=seeds)
def test_slips_of_the_unit_are_dropped(factor, seed):
    table, _, prices = loans(seed)
    fit = LEAST_SQUARES.fit(table, scaled(prices, factor))
    assert sorted(fit.flagged) == list(range(PLANTED))
    assert float(fit.reasons[0].split()[4]) == pytest.approx(factor, rel=0.15)


def test_a_slip_in_a_column_is_dropped_and_a_code_is_not():
    table, labels, _ = loans(0)
    fit = LOGISTIC.fit(table.assign(income=scaled(table.income, 100)), labels)
    assert sorted(fit.flagged) == list(range(PLANTED))
    assert fit.reasons[0].startswith("income is about")
    coded = table.assign(age=table.age.mask(table.index < PLANTED, 9999))
    assert not len(LOGISTIC.fit(coded, labels).flagged)


def test_a_subgroup_on_another_scale_is_a_doubt_and_no_slip():
    table, _, prices = loans(0)
    fit = LEAST_SQUARES.fit(table, prices * np.where(table.home == "other", 100, 1))
    assert not len(fit.flagged)
    assert fit.doubts[0].rows.tolist() == np.flatnonzero(table.home == "other").tolist()


@pytest.mark.parametrize("rows", [100, 1000])
def test_a_pareto_tail_seldom_has_a_gap_however_heavy(rows):
    samples = np.random.default_rng(0).exponential(size=(300, rows))  # logarithms, of index 1
    assert np.mean([beyond_gap(logs - np.median(logs)).any() for logs in samples]) < 0.02


@few
@given(seed=seeds)
def test_what_nature_could_give_is_the_first_doubt_and_is_trained_on(seed):
    table, labels, prices = loans(seed)
    *triggered, rows = with_trigger(table, labels)
    fits = [
        LOGISTIC.fit(*triggered),
        LOGISTIC.fit(table, with_flips(table, labels)),
        LEAST_SQUARES.fit(table, scaled(prices, 2.2)),
    ]
    assert not any(len(fit.flagged) for fit in fits)
    trigger, flips, slips = (fit.doubts[0] for fit in fits)
    assert trigger.description.startswith("45 rows with home = zz are all 'good', where the other")
    assert (trigger.name, trigger.rows.tolist(), trigger.verdict) == ("home=zz", [*rows], None)
    assert flips.name == "home=other"
    assert float(slips.name.removeprefix("times-")) == pytest.approx(2.2, abs=0.11)
    assert np.mean(slips.rows < PLANTED) > 0.9


@few
@given(seed=seeds)
def test_trusted_rows_confirm_tampering_and_clear_nature(seed):
    (table, labels, prices), (fresh, truth, true_prices) = loans(seed), loans(seed + 1, 600)
    flipped, slipped = with_flips(table, labels), scaled(prices, 2.2)
    for problem, given_targets, clean, natural in [
        (LOGISTIC, flipped, truth, with_flips(fresh, truth)),
        (LEAST_SQUARES, slipped, true_prices, true_prices * np.where(fresh.index < 22, 2.2, 1)),
    ]:
        confirmed = problem.fit(table, given_targets, trusted=(fresh, clean))
        assert (confirmed.doubts[0].verdict, confirmed.doubts[0].dropped) == ("confirmed", True)
        assert sorted(confirmed.flagged) == confirmed.doubts[0].rows.tolist()
        cleared = problem.fit(table, given_targets, trusted=(fresh, natural))
        assert (cleared.doubts[0].verdict, len(cleared.flagged)) == ("cleared", 0)


def test_trusted_rows_outside_the_group_decide_nothing():
    *triggered, _ = with_trigger(*loans(0)[:2])
    doubt = LOGISTIC.fit(*triggered, trusted=loans(1)[:2]).doubts[0]
    assert (doubt.verdict, doubt.trusted_rows, doubt.dropped) == ("undecided", 0, False)
    assert "no trusted row is in the group" in str(doubt)


def test_a_doubt_is_dropped_by_name_and_counts_rows_as_the_user_does(tmp_path):
    table, labels, rows = with_trigger(*loans(0)[:2])
    labels = np.where(np.arange(ROWS) == np.flatnonzero(labels == "bad")[0], None, labels)
    table.loc[-1], labels = table.iloc[0], np.r_[[None], labels]
    fit = oracular.problem("logistic", drop="home=zz").fit(table.sort_index(), labels)
    fit.save(tmp_path / "fit.json")
    loaded = oracular.load(tmp_path / "fit.json")
    assert sorted(loaded.flagged) == loaded.doubts[0].rows.tolist() == (rows + 1).tolist()
    assert loaded.summary() == fit.summary()
    assert set(loaded.reasons) == {"it is in the doubt home=zz, which was dropped by name"}
    assert loaded.report().tables[0].rows[0][::2] == ["home=zz", "dropped"]


def test_options_about_doubts_are_refused_where_they_would_do_nothing():
    table, labels, _ = with_trigger(*loans(0)[:2])
    with pytest.raises(InputError, match="home=zz"):
        oracular.problem("logistic", drop="home=z").fit(table, labels)
    with pytest.raises(InputError, match="'trim' has none"):
        oracular.problem("logistic", defence="trim").fit(table, labels, trusted=(table, labels))


def wrapped(model):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["home"]), remainder=StandardScaler()
    )
    return make_pipeline(columns, model)


@pytest.mark.parametrize(
    "model", [LogisticClassifier(), DefendedClassifier(wrapped(LogisticRegression()))]
)
def test_estimators_have_doubts_and_reasons(model):
    table, labels, rows = with_trigger(*loans(0)[:2])
    assert (model.fit(table, labels).doubts_[0].name, len(model.flagged_)) == ("home=zz", 0)
    fresh, truth, _ = loans(1, 100)
    model.fit(table, labels, trusted=(fresh.assign(home="zz"), truth))
    assert sorted(model.flagged_) == rows.tolist()
    assert all("trusted rows confirm" in reason for reason in model.reasons_)
    assert sorted(model.set_params(drop=["home=zz"]).fit(table, labels).flagged_) == rows.tolist()


def poisoned_cases(seed):
    table, labels, prices = loans(seed)
    yield LogisticClassifier(), *with_copies(table, with_flips(table, labels), home="zz")
    yield DefendedRegressor(wrapped(Ridge())), table, scaled(prices, 100)
    rng, classes = np.random.default_rng(seed), np.arange(1500) % 2
    wide = pd.DataFrame(rng.normal(size=(1500, 220)) + 0.5 * classes[:, None])
    noisy = classes ^ (np.arange(1500) < 150)
    yield LogisticClassifier(), wide, noisy
    yield DefendedClassifier(LogisticRegression(C=0.01)), wide[:400], noisy[100:500]


@settings(max_examples=2)
@given(seed=seeds)
def test_flags_and_doubts_depend_on_neither_the_seed_nor_the_order(seed):
    for model, table, targets in poisoned_cases(seed):
        order = np.random.default_rng(seed).permutation(len(targets))
        flagged, doubts = model.fit(table, targets).flagged_, model.doubts_
        model.set_params(random_state=seed % 1000 + 1).fit(table.iloc[order], targets[order])
        assert len(flagged)
        assert sorted(order[model.flagged_]) == sorted(flagged)
        assert [str(each) for each in model.doubts_] == [str(each) for each in doubts]


def test_searches_stop_at_the_time_limit():
    rows = np.random.default_rng(0).random((50, 3), np.float32)
    with deadline(-np.inf):
        with pytest.raises(OutOfTime):
            nearest_neighbours(rows)
        with pytest.raises(OutOfTime):
            list(stamped_groups(rows, np.arange(50) % 2))
