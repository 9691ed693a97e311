"""The leave-one-out penalty and Huber's regression, each against refitting by scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import huber
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss

import oracular
from oracular import InputError

seeds = st.integers(0, 2**32)


@settings(max_examples=6)
@given(seed=seeds, noise=st.floats(0.5, 5))
def test_the_ridge_penalty_has_nearly_the_least_leave_one_out_error(seed, noise):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(60, 25))
    targets = features @ rng.normal(size=25) + noise * rng.normal(size=60)
    fit = oracular.problem("least-squares", defence="tuned-l2", scale="none").fit(features, targets)
    best = RidgeCV(np.logspace(-3, 4, 200)).fit(features, targets).best_score_
    assert RidgeCV([60 * fit.penalty]).fit(features, targets).best_score_ > 1.02 * best


@pytest.mark.parametrize(("columns", "classes"), [(20, 2), (20, 4), (400, 2)])
def test_the_logistic_penalty_is_nearly_the_best_on_fresh_rows(columns, classes):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, columns)) * np.arange(1, columns + 1) ** -0.4
    scores = features @ rng.normal(size=(columns, classes)) + rng.gumbel(size=(3000, classes))
    training, (fresh, truth) = (
        (features[:300], scores[:300].argmax(1)),
        (features[300:], scores[300:].argmax(1)),
    )
    fit = oracular.problem("logistic", defence="tuned-l2", scale="none").fit(*training)
    peers = (LogisticRegression(C=C, max_iter=500).fit(*training) for C in np.logspace(-2, 2, 9))
    best = min(log_loss(truth, peer.predict_proba(fresh)) for peer in peers)
    assert log_loss(truth, fit.predictions(fresh).probabilities) < 1.04 * best


@settings(max_examples=6)
@given(seed=seeds)
def test_huber_minimises_hubers_loss_at_the_scale_of_its_own_errors(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(200, 3))
    targets = features @ [1, 2, 3] + rng.normal(size=200) + 50 * (np.arange(200) < 20)
    fit = oracular.problem("least-squares", defence="huber", penalty=0.01).fit(features, targets)
    errors = np.sort(np.abs(fit.predict(features) - targets))
    threshold = 1.345 * 1.4826 * errors[99:101].mean()

    def loss(point):
        residuals = features @ point[:3] + point[3] - targets
        return huber(threshold, residuals).mean() + 0.01 * point[:3] @ point[:3] / 2

    best = minimize(loss, np.zeros(4)).x
    assert fit.predict(features) == pytest.approx(features @ best[:3] + best[3], abs=0.02)
    assert best[:3] == pytest.approx([1, 2, 3], abs=0.4)


def test_huber_is_refused_for_classes():
    with pytest.raises(InputError, match="is for a regression"):
        oracular.problem("logistic", defence="huber").fit(np.eye(4), [0, 1, 0, 1])
