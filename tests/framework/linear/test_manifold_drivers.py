from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

import oracular
from oracular.linear.design import Design
from oracular.linear.direct import optimum
from oracular.linear.losses import signs
from oracular.linear.mixtures import MixtureCost
from oracular.linear.multinomial import multinomial
from oracular.linear.objective import LinearObjective
from oracular.running import run_steps
from oracular.subspace.descent import check_gradient, descend
from oracular.subspace.drivers import Settings
from oracular.subspace.newton import NewtonSolver

seeds = st.integers(0, 10**6)
MODELS = [("least-squares", 0), ("logistic", 2), ("svm", 2), ("logistic", 3), ("svm", 3)]


def sample(seed, classes, rows=60, columns=7):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((rows, columns))
    values = features @ rng.standard_normal(columns) + 2 * rng.standard_normal(rows)
    return features, values.argsort().argsort() * classes // rows if classes else values


def fit(name, data, driver=None, **options):
    options = {"defence": "none", "penalty": 0.01} | options
    return oracular.problem(name, **options).fit(*data, driver=driver)


def mixture_cost(name, classes, seed, count):
    features, targets = sample(seed, classes)
    coded = signs(targets, classes) if classes else targets[:, None]
    loss = oracular.problem(name).loss().smoothed()
    whole = LinearObjective(Design(features), coded, loss, 0.3, np.full(60, 1 / 60))
    cost = MixtureCost(whole, count, NewtonSolver(1e-16), loss)
    mixtures = cost.manifold.random_point(np.random.default_rng(seed))[:-1]
    return cost, (*mixtures, np.full(count, -np.log(count)))


@pytest.mark.parametrize(("name", "classes"), MODELS)
@settings(max_examples=6)
@given(seeds, st.sampled_from([2, 4, 10]), st.booleans())
def test_grassmann_reaches_the_direct_fit(name, classes, seed, k, sparse):
    features, targets = sample(seed, classes, columns=14)
    features = features * np.geomspace(0.3, 3, 14) + 1
    data = scipy.sparse.csr_array(features) if sparse else features, targets
    found = fit(name, data, "grassmann", k=max(k, 4) if name == "svm" else k, penalty=0.1)
    assert found.status == "converged"
    assert found.loss == pytest.approx(fit(name, data, penalty=0.1).loss, rel=1e-5)


def test_the_plain_step_fits_a_linear_model():
    data = sample(0, 2, columns=14)
    found = fit("logistic", data, "grassmann-plain", k=4)
    assert found.loss == pytest.approx(fit("logistic", data).loss, rel=1e-7)


@pytest.mark.parametrize(("name", "classes"), MODELS)
@settings(max_examples=6)
@given(seeds, st.sampled_from([3, 6, 12]))
def test_the_gradient_of_the_mixtures(name, classes, seed, count):
    cost, point = mixture_cost(name, classes, seed, count)
    assert check_gradient(cost.manifold, cost, point, np.random.default_rng(seed + 1)).passed


@pytest.mark.parametrize(("name", "classes"), MODELS[:4])
@settings(max_examples=4)
@given(seeds)
def test_descent_reaches_a_stationary_point_which_is_the_optimum(name, classes, seed):
    cost, point = mixture_cost(name, classes, seed, 6)
    *_, last = descend(cost.manifold, cost, point, tolerance=1e-6)
    assert last.converged
    assert last.value == pytest.approx(cost.whole.value(optimum(cost.whole, cost.whole.zero())))


@pytest.mark.parametrize(("name", "classes"), MODELS[:3])
@given(seeds, st.integers(4, 30), st.sampled_from([1e-4, 1e-2, 1.0]), st.sampled_from([3, 90]))
def test_the_first_mixtures_are_exact_for_one_output(name, classes, seed, rows, penalty, columns):
    data = sample(seed, classes, columns=columns)
    found = fit(name, data, rows=rows, penalty=penalty, steps=1)
    slack = 2e-4 if name == "svm" else 1e-9  # the width over which the hinge is rounded
    assert found.loss == pytest.approx(fit(name, data, penalty=penalty).loss, abs=slack)
    assert len(found.condensed.weights) == rows


@pytest.mark.parametrize("driver", ["multinomial", "multinomial-plain"])
def test_ten_rows_stand_for_digit_parity(driver):
    images, digits = load_digits(return_X_y=True)
    data = images / 16, digits % 2
    assert fit("logistic", data, driver, rows=10).loss < 1.001 * fit("logistic", data).loss


def test_a_descent_that_stalls_says_so():
    found = fit("logistic", load_breast_cancer(return_X_y=True), "multinomial-plain", rows=10)
    assert found.stopped_short


def test_dropped_rows_go_into_no_mixture():
    features, targets = sample(0, 0, rows=200)
    targets[:10] = 1e6
    found = fit("least-squares", (features, targets), rows=6, defence="auto")
    assert set(range(10)) <= set(found.flagged)
    assert np.abs(found.condensed.targets).max() < 100


@pytest.mark.parametrize(
    ("name", "load", "peer", "options"),
    [
        ("logistic", load_breast_cancer, LogisticRegression, ["--penalty", 0.01]),
        ("logistic", load_breast_cancer, LogisticRegression, []),
        ("least-squares", load_diabetes, Ridge, ["--penalty", 0.01]),
        ("svm", load_breast_cancer, SVC, ["--penalty", 0.01, "--scale", "each"]),
    ],
)
def test_scikit_learn_finds_the_same_model_in_the_table(cli, name, load, peer, options):
    frame = load(as_frame=True).frame
    frame.to_csv("all.csv", index=False)
    words = ["run", name, "--data", "all.csv", "--target", "target", "--defence", "none", *options]
    full = cli(*words, "--json").json
    run = cli(*words, "--rows", 12, "--condensed", "few.csv", "--out", "fit.json", "--json")
    assert (run.status, run.json["driver"], run.json["condensed_rows"]) == (0, "multinomial", 12)
    assert run.json["loss"] < 1.001 * full["loss"]
    few, saved, penalty = pd.read_csv("few.csv"), oracular.load("fit.json"), run.json["penalty"]
    model = {
        Ridge: Ridge(penalty),
        SVC: SVC(kernel="linear", C=1 / penalty, tol=1e-9),
        LogisticRegression: LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-12),
    }[peer].fit(few.to_numpy()[:, :-2], few["target"], few["weight"])
    scale = [float(title.partition(" / ")[2] or 1) for title in few.columns[:-2]]
    assert np.array_equal(scale, saved.condensed.scale)
    features = frame.to_numpy()[:, :-1]
    theirs = features / scale @ model.coef_.ravel() + model.intercept_
    ours = saved.predictor.members[0].scores(features)[:, 0]
    assert np.abs(theirs - ours).max() < (1e-2 if peer is SVC else 1e-6) * np.ptp(ours)


def test_the_table_names_categories_and_labels(cli):
    features, labels = sample(0, 2, columns=2)
    columns = {"weight": features[:, 0], "kind": np.where(features[:, 1] > 0, "tall", "short")}
    pd.DataFrame(columns | {"y": np.where(labels, "yes", "no")}).to_csv("all.csv", index=False)
    words = ["run", "logistic", "--data", "all.csv", "--target", "y", "--penalty", 0.1]
    assert "4 mixed rows" in cli(*words, "--rows", 4, "--condensed", "few.csv").out
    few = pd.read_csv("few.csv")
    assert list(few) == ["weight", "kind=short", "kind=tall", "y", "row_weight"]
    assert list(few["y"]) == ["no", "no", "yes", "yes"]
    assert np.allclose(few["kind=short"] + few["kind=tall"], 1)
    assert "--rows" in cli(*words, "--condensed", "few.csv").err
    assert cli(*words, "--driver", "grassmann").status == 0


@pytest.mark.parametrize(
    ("classes", "driver", "options", "words"),
    [
        (3, None, {"rows": 2}, "each class"),
        (2, None, {"rows": 4, "penalty": 0}, "penalty above 0"),
        (2, "direct", {"rows": 4}, "for the multinomial driver"),
        (2, None, {"rows": 4, "defence": "partition"}, "for the multinomial driver"),
    ],
)
def test_faults_are_named(classes, driver, options, words):
    with pytest.raises(oracular.InputError, match=words):
        fit("logistic", sample(0, classes), driver, **options)


def test_more_rows_than_columns_need_no_penalty():
    data = sample(0, 0)
    found = fit("least-squares", data, rows=12, penalty=0)
    assert found.loss == pytest.approx(fit("least-squares", data, penalty=0).loss)


def test_a_stored_fit_keeps_mixed_rows_that_train_to_its_model():
    fit = oracular.load(Path(__file__).parents[2] / "stored" / "fit-v1-multinomial.json")
    header, rows = fit.condensed.table(fit.encoding, fit.classes)
    few = pd.DataFrame(rows, columns=header)
    features = few.iloc[:, :-2].to_numpy()
    peer = LogisticRegression(C=1 / fit.penalty, tol=1e-10, max_iter=1000)
    peer.fit(features, few["y"], sample_weight=few["weight"])
    ours = fit.predictions(features).probabilities
    assert np.allclose(ours, peer.predict_proba(features), atol=1e-4)


def test_three_classes_on_unlike_scales_condense_to_the_full_fit():
    features, labels = load_wine(return_X_y=True)
    full, few = (
        oracular.problem("logistic", defence="none", penalty=0.01, rows=rows).fit(features, labels)
        for rows in (None, 20)
    )
    assert not few.stopped_short
    assert few.loss <= 1.001 * full.loss


@given(seeds, st.integers(3, 5), st.sampled_from([1e-3, 0.1]), st.sampled_from([3, 90]))
def test_a_multiclass_svm_condenses_to_the_full_fit(seed, classes, penalty, columns):
    data = sample(seed, classes, columns=columns)
    found = fit("svm", data, "multinomial", penalty=penalty)
    assert found.status == "converged"
    assert found.loss == pytest.approx(fit("svm", data, penalty=penalty).loss, rel=1.1e-4)


def test_scikit_learn_finds_each_class_of_an_svm_in_the_mixed_rows():
    features, labels = load_wine(return_X_y=True)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    found = fit("svm", (features, labels), rows=20)
    few, ours = found.condensed, found.predictor.members[0].scores(features)
    assert (len(few.weights), found.stopped_short) == (20, False)
    for label in range(3):
        peer = SVC(kernel="linear", C=100, tol=1e-9)
        peer.fit(few.features, few.targets == label, few.weights)
        assert np.allclose(peer.decision_function(features), ours[:, label], atol=1e-2)


def test_mixed_rows_are_written_or_their_absence_is_an_error(cli):
    features, labels = sample(0, 2)
    np.savez("rows.npz", X=features, y=labels)
    words = ("run", "logistic", "--data", "rows.npz", "--driver", "multinomial", "--condensed")
    assert cli(*words, "few.csv").status == 0
    assert len(Path("few.csv").read_text().splitlines()) > 2
    assert "was not written" in cli(*words, "none.csv", "--defence", "partition").err


def test_too_few_rows_for_an_svms_classes_are_refused_with_the_number_needed():
    data = sample(0, 4)
    needed = len(fit("svm", data, "multinomial").condensed.weights)
    with pytest.raises(oracular.InputError, match=f"need {needed} mixed rows"):
        fit("svm", data, rows=needed - 1)
    assert not fit("svm", data, rows=needed).stopped_short


@pytest.mark.parametrize(
    ("driver", "options", "classes", "limit"),
    [
        ("walk", {"k": 6000}, 2, "4 GiB"),
        ("walk", {"k": 3000}, 10, "23,170"),
        ("grassmann", {"k": 6000}, 2, "4 GiB"),
        ("multinomial", {"rows": 2000}, 2, "100,000,000"),
    ],
)
def test_a_size_past_its_limit_is_refused_before_any_work(driver, options, classes, limit):
    data = scipy.sparse.eye_array(100_000, 7000, format="csr"), np.arange(100_000) % classes
    with pytest.raises(oracular.InputError, match=limit), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Design, "times", None)
        fit("logistic", data, driver, defence="auto", **options)


def test_a_class_with_no_weight_goes_into_no_mixture_of_an_svm():
    features, labels = sample(0, 4)
    loss, weights = oracular.problem("svm").loss(), (labels > 0) / 45
    whole = LinearObjective(Design(features), signs(labels, 4), loss, 0.1, weights)
    last = run_steps(multinomial(whole, whole.zero(), Settings(), None)).last
    assert last.converged
    assert (last.small.targets[:, 0] == -1).all()
