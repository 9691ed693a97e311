"""Where labels are noisy by nature, or a linear rule fits badly, `auto` must do no harm."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import oracular
from oracular.poisoning import attacks
from oracular.poisoning.confidence import fit_confidence
from oracular.poisoning.wrapper import DefendedClassifier
from oracular_plugins.regression.estimators import LeastSquaresRegressor, LogisticClassifier
from oracular_plugins.svm.estimators import SVMClassifier

TRAINING, ROWS = 1000, 4000


def few_kinds_of_row(rng):
    kinds = rng.choice(6, ROWS, p=[0.4, 0.25, 0.1, 0.1, 0.1, 0.05])
    features = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [0, 1, 0], [2, 1, 0], [1, 1, 1]])
    return features[kinds], rng.random(ROWS) < np.array([0.22, 0.16, 0.3, 0.5, 0.97, 0.9])[kinds]


def one_class_around_the_other(rng):
    labels = rng.random(ROWS) < 0.5
    features = rng.normal(size=(ROWS, 12))
    return np.where(labels[:, None], 2 * features, features + 0.5), labels


def an_island_among_the_other_class(rng):
    clusters = rng.choice(3, ROWS, p=[0.45, 0.45, 0.1])
    return rng.normal(size=(ROWS, 3)) + np.outer(clusters, [5, 0, 0]), clusters == 1


def odds_that_level_off(rng):
    features = rng.normal(size=(ROWS, 4))
    return features, rng.random(ROWS) < expit(2 * np.tanh(3 * features[:, 0]))


def costs(make, plain, auto):
    """The mean change in accuracy and in log loss, and the mean share of rows flagged."""
    found = []
    for seed in range(3):
        features, labels = make(np.random.default_rng(seed))
        fresh, truth = features[TRAINING:], labels[TRAINING:]
        figures = [
            [
                model.fit(features[:TRAINING], labels[:TRAINING]).score(fresh, truth),
                log_loss(truth, model.predict_proba(fresh))
                if hasattr(model, "predict_proba")
                else 0,
            ]
            for model in (auto, plain)
        ]
        found.append([*np.subtract(*figures), len(auto.flagged_) / TRAINING])
    return np.mean(found, axis=0)


@pytest.mark.parametrize("kind", [LogisticClassifier, SVMClassifier])
@pytest.mark.parametrize(
    "make", [few_kinds_of_row, one_class_around_the_other, an_island_among_the_other_class]
)
def test_the_errors_of_a_poor_rule_are_not_taken_for_poison(make, kind):
    accuracy, loss, flagged = costs(make, kind(defence="none"), kind())
    assert accuracy > -0.01
    assert loss < 0.03
    assert flagged < 0.02


@pytest.mark.parametrize("inner", [LogisticRegression(), RandomForestClassifier(5, random_state=0)])
@pytest.mark.parametrize("make", [few_kinds_of_row, odds_that_level_off])
def test_the_wrapper_does_no_harm_by_default(make, inner):
    accuracy, loss, _ = costs(make, inner, DefendedClassifier(inner))
    assert accuracy > -0.01
    assert loss < 0.03


def test_noise_that_cannot_be_told_from_flips_still_limits_the_confidence(tmp_path):
    rng = np.random.default_rng(0)
    truth = np.arange(ROWS) % 2
    features, labels = (
        rng.normal(size=(ROWS, 4)) + 2 * truth[:, None],
        truth ^ (rng.random(ROWS) < 0.12),
    )
    auto, plain = (
        LogisticClassifier(defence=name).fit(features[:TRAINING], labels[:TRAINING])
        for name in ("auto", "none")
    )
    assert len(auto.flagged_) > 0.05 * TRAINING
    losses = [
        log_loss(labels[TRAINING:], m.predict_proba(features[TRAINING:])) for m in (auto, plain)
    ]
    assert losses[0] < losses[1] + 0.01
    rows = np.random.default_rng(0).normal(size=(20, 4))
    chances = auto.predict_proba(rows)
    assert np.allclose(chances[:, 1], expit(rows @ auto.coef_[0] + auto.intercept_))
    assert np.allclose(chances[:, 1], expit(auto.decision_function(rows)))
    auto.result_.save(tmp_path / "fit.json")
    assert np.allclose(
        oracular.load(tmp_path / "fit.json").predictions(rows).probabilities, chances
    )


def test_rows_shown_to_be_planted_do_not_limit_the_confidence():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    problem = oracular.problem("logistic")
    clean = problem.dataset(rng.normal(size=(400, 16)) + labels[:, None], labels)
    fit = problem.fit(problem.poison(clean, attacks.gradient, 0.2, rng)[0])
    assert len(fit.flagged) >= 75
    assert fit.confidence == 1


@pytest.mark.parametrize("copies", [1, 4])
def test_flips_from_one_class_alone_are_still_found(copies):
    images, digits = load_digits(return_X_y=True)
    images, labels = images[digits < 2], digits[digits < 2]
    flipped = np.flatnonzero(labels == 1)[::6]
    labels[flipped] = 0
    fit = oracular.problem("logistic").fit(np.tile(images, (copies, 1)), np.tile(labels, copies))
    assert np.isin(flipped, fit.flagged).mean() > 0.9


@given(seed=st.integers(0, 2**32), slope=st.floats(0.1, 3), classes=st.integers(2, 4))
def test_the_confidence_is_the_likeliest_factor_up_to_one(seed, slope, classes):
    rng = np.random.default_rng(seed)
    scores, weights = 3 * rng.normal(size=(200, classes)), rng.random(200)
    labels = (slope * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    best = minimize_scalar(
        lambda factor: -weights @ log_softmax(factor * scores, axis=1)[np.arange(200), labels],
        bounds=(0.02, 1),
    )
    assert fit_confidence(scores, labels, weights) == pytest.approx(best.x, rel=0.01)


@pytest.mark.parametrize("kind", ["skewed", "curved", "heavy columns"])
def test_a_regression_keeps_its_natural_tail(kind):
    rng = np.random.default_rng(0)
    features, noise = rng.normal(size=(ROWS, 4)), rng.normal(size=ROWS)
    bend = np.exp(noise) if kind == "skewed" else features[:, 0] ** 2 + 0.3 * noise
    targets = features.sum(axis=1) + bend / 2
    if kind == "heavy columns":
        features, targets = np.exp(1.3 * features), features[:, 0] + 0.1 * noise
    plain, auto = (
        LeastSquaresRegressor(defence=name).fit(features[:TRAINING], targets[:TRAINING])
        for name in ("none", "auto")
    )
    errors = [np.mean((m.predict(features) - targets)[TRAINING:] ** 2) for m in (plain, auto)]
    assert len(auto.flagged_) < 0.02 * TRAINING
    assert errors[1] < 1.05 * errors[0]


@pytest.mark.parametrize("shift", [0, 1])
def test_a_regression_still_drops_outliers_to_one_side(shift):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 6))
    targets = features.sum(axis=1) + rng.normal(size=400)
    features[:50] += shift
    targets[:50] = rng.uniform(-25, -12, 50)
    assert np.isin(np.arange(50), LeastSquaresRegressor().fit(features, targets).flagged_).all()
