"""The drivers reach the optimum that other solvers find."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import oracular

seeds = st.integers(0, 2**32)
penalties = st.sampled_from([1e-3, 0.1])


def sample(seed, rows=60, columns=8, classes=2):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    return rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[labels], labels


def plain(name, **options):
    return oracular.problem(name, defence="none", **options)


@pytest.mark.parametrize("driver", ["direct", "walk"])
@settings(max_examples=8)
@given(seed=seeds, penalty=penalties, classes=st.integers(2, 3), weigh=st.booleans())
def test_logistic_reaches_scikit_learn(driver, seed, penalty, classes, weigh):
    features, labels = sample(seed, classes=classes)
    weights = np.where(labels == 0, 5.0 if weigh else 1.0, 1.0)
    peer = LogisticRegression(C=1 / penalty / weights.sum(), tol=1e-10, max_iter=5000)
    peer.fit(features, labels, weights)
    chances = peer.predict_proba(features)
    best = log_loss(labels, chances, sample_weight=weights) + penalty * np.sum(peer.coef_**2) / 2
    problem = plain("logistic", penalty=penalty, k=5, class_weight={0: 5} if weigh else None)
    fit = problem.fit(features, labels, driver=driver)
    assert fit.loss == pytest.approx(best, rel=1e-5)
    assert np.allclose(fit.predictions(features).probabilities, chances, atol=3e-3)
    assert (np.diff(fit.trace) <= 1e-12).all()


@pytest.mark.parametrize("how", [{}, {"driver": "walk"}, {"driver": "walk", "sampler": "affine"}])
@settings(max_examples=8)
@given(seed=seeds, penalty=st.sampled_from([0, 0.1]))
def test_least_squares_reaches_ridge(how, seed, penalty):
    features, labels = sample(seed)
    targets = features[:, 0] + labels + 100
    peer = Ridge(alpha=penalty * 60).fit(features, targets)
    errors = peer.predict(features) - targets
    fit = plain("least-squares", penalty=penalty, k=4).fit(features, targets, **how)
    best = np.mean(errors**2) / 2 + penalty * peer.coef_ @ peer.coef_ / 2
    assert fit.loss == pytest.approx(best, rel=1e-5)


@given(seed=seeds, penalty=penalties, columns=st.sampled_from([2, 8, 300]), walks=st.booleans())
def test_the_svm_has_the_true_hinge_loss(seed, penalty, columns, walks):
    features, labels = sample(seed, columns=columns)
    peer = SVC(kernel="linear", C=1 / penalty / 60, tol=1e-8).fit(features, labels)
    shortfalls = np.maximum(0, 1 - (2 * labels - 1) * peer.decision_function(features))
    best = shortfalls.mean() + penalty * np.sum(peer.coef_**2) / 2
    driver = "walk" if walks and columns < 10 else "direct"
    fit = plain("svm", penalty=penalty).fit(features, labels, driver=driver)
    assert best * (1 - 1e-2) <= fit.loss <= best * (1 + 1e-5)
    assert not fit.stopped_short


@settings(max_examples=8)
@given(seed=seeds)
def test_the_svm_with_no_penalty_is_a_linear_program(seed):
    features, _ = sample(seed, columns=3)
    signs = np.resize([1, 1, -1], 60)
    rows = np.c_[-signs[:, None] * np.c_[features, np.ones(60)], -np.eye(60)]
    bounds = [(None, None)] * 4 + [(0, None)] * 60
    best = scipy.optimize.linprog(
        np.r_[np.zeros(4), np.ones(60) / 60], rows, -np.ones(60), bounds=bounds
    )
    assert plain("svm", penalty=0).fit(features, signs).loss == pytest.approx(best.fun, rel=1e-5)


def test_a_multiclass_svm_is_each_class_against_the_rest():
    features, labels = sample(0, classes=3)
    problem = plain("svm", penalty=0.01)
    apart = sum(problem.fit(features, labels == label).loss for label in range(3))
    assert problem.fit(features, labels).loss == pytest.approx(apart, rel=1e-5)


@pytest.mark.parametrize("name", ["least-squares", "logistic", "svm"])
@pytest.mark.parametrize("defence", ["none", "walk", "partition", "trim"])
def test_sparse_and_dense_input_give_one_model(name, defence):
    rng = np.random.default_rng(0)
    sparse = scipy.sparse.random_array((120, 700), density=0.02, rng=rng, format="csr")
    targets = np.sign(sparse @ rng.normal(size=700) - 1e-9)
    problem = oracular.problem(name, defence=defence, partitions=3)
    one, other = (problem.fit(each, targets) for each in (sparse, sparse.toarray()))
    assert one.loss == pytest.approx(other.loss, rel=1e-3)


def test_a_stated_penalty_is_in_the_units_of_badly_scaled_columns():
    features, labels = sample(3)
    features = features * np.geomspace(1e-3, 1e4, 8) + 1e6
    peer = LogisticRegression(C=1 / 0.6, solver="newton-cholesky", tol=1e-12)
    centred = features - features.mean(axis=0)
    chances = peer.fit(centred, labels).predict_proba(centred)
    best = log_loss(labels, chances) + 0.01 * np.sum(peer.coef_**2) / 2
    assert plain("logistic", penalty=0.01).fit(features, labels).loss == pytest.approx(best)


@pytest.mark.parametrize("driver", ["direct", "grassmann"])
def test_tall_correlated_data_are_fitted_through_sampled_hessians(driver):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((3000, 250)).cumsum(axis=1) * np.geomspace(0.01, 1, 250)
    targets = features @ rng.standard_normal(250) + rng.standard_normal(3000)
    problem = oracular.problem("least-squares", defence="none", penalty=1e-3)
    found = problem.fit(features, targets, driver=driver).predictor.members[0].weights[:, 0]
    assert np.allclose(found, Ridge(3.0).fit(features, targets).coef_, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_an_svm_on_separable_rows_converges_only_at_the_widest_margin(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((60, 90))
    labels = (features @ rng.standard_normal(90)).argsort().argsort() // 20
    peers = [SVC(kernel="linear", C=1e6, tol=1e-8).fit(features, labels == c) for c in range(3)]
    fit = plain("svm", penalty=1e-9).fit(features, labels)
    assert not fit.stopped_short
    assert fit.loss / 1e-9 == pytest.approx(sum(np.sum(p.coef_**2) for p in peers) / 2, rel=1e-3)


@given(seed=seeds, rows=st.integers(3, 25), penalty=st.sampled_from([1e-12, 1e-6, 1e-3, 1]))
def test_wide_data_reach_ridges_closed_form(seed, rows, penalty):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(size=(rows, 30)), rng.normal(3, 1, rows)
    peer = Ridge(alpha=penalty * rows, solver="svd").fit(features, targets)
    fit = plain("least-squares", penalty=penalty, scale="none").fit(features, targets)
    fresh = rng.normal(size=(5, 30))
    assert fit.predict(features) == pytest.approx(peer.predict(features), abs=1e-5)
    assert penalty < 1e-6 or fit.predict(fresh) == pytest.approx(peer.predict(fresh), abs=1e-4)
