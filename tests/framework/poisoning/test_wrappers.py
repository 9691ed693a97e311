import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from oracular import InputError
from oracular.poisoning.wrapper import DefendedClassifier, DefendedRegressor

DEFENCES = ["auto", "trim", "partition"]
FLOWERS, SPECIES = load_iris(return_X_y=True)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
@pytest.mark.parametrize("defence", DEFENCES)
def test_a_text_pipeline(defence, container):
    labels = np.arange(120) % 2
    texts = container([f"{['poor', 'fine'][label]} film {n}" for n, label in enumerate(labels)])
    inner = make_pipeline(CountVectorizer(), MultinomialNB())
    model = DefendedClassifier(inner, defence=defence, partitions=3).fit(texts, labels)
    assert model.predict(["so poor", "a fine one"]).tolist() == [0, 1]


@pytest.mark.parametrize("defence", DEFENCES)
def test_gaps_reach_an_imputer(defence):
    gappy = np.where(np.random.default_rng(0).random(FLOWERS.shape) < 0.05, np.nan, FLOWERS)
    inner = make_pipeline(SimpleImputer(), LogisticRegression(tol=1e-2))
    model = DefendedClassifier(inner, defence=defence, partitions=3).fit(gappy, SPECIES)
    assert model.score(gappy, SPECIES) > 0.8
    with pytest.raises(ValueError, match="NaN"):
        DefendedClassifier(LogisticRegression(), defence=defence).fit(gappy, SPECIES)


@pytest.mark.parametrize("defence", ["auto", "trim"])
def test_a_precomputed_kernel_gives_the_model_that_its_features_do(defence):
    labels = np.where(np.arange(150) % 12 == 0, (SPECIES + 1.0) % 3, SPECIES)
    labels[[3, 77]] = np.nan
    kernel = FLOWERS @ FLOWERS.T
    with pytest.warns(UserWarning, match="2 rows with no label"):
        by_kernel, by_features = (
            DefendedClassifier(SVC(kernel=name), defence=defence).fit(X, labels)
            for name, X in (("precomputed", kernel), ("linear", FLOWERS))
        )
    assert by_kernel.flagged_.tolist() == by_features.flagged_.tolist()
    if defence == "trim":  # which is sure to drop rows, and so to cut the kernel
        assert np.isin(np.arange(0, 150, 12), by_kernel.flagged_).mean() > 0.7
    assert by_kernel.decision_function(kernel[:40]) == pytest.approx(
        by_features.decision_function(FLOWERS[:40]), abs=0.01
    )
    assert cross_val_score(by_kernel, kernel, SPECIES, cv=2).mean() > 0.9


def test_partition_certifies_no_kernel():
    model = DefendedClassifier(SVC(kernel="precomputed"), defence="partition")
    with pytest.raises(InputError, match="cannot certify a precomputed kernel"):
        model.fit(FLOWERS @ FLOWERS.T, SPECIES)


def test_weights_and_scores_are_the_pipelines_own():
    inner = make_pipeline(StandardScaler(), LogisticRegression())
    weights = np.random.default_rng(0).uniform(0.1, 9, 150)
    model = DefendedClassifier(inner).fit(FLOWERS, SPECIES, sample_weight=weights)
    inner.fit(FLOWERS, SPECIES, logisticregression__sample_weight=weights)
    assert not len(model.flagged_)
    for method in ("decision_function", "predict_log_proba"):
        assert getattr(model, method)(FLOWERS) == pytest.approx(getattr(inner, method)(FLOWERS))


@pytest.mark.parametrize("inner", [Ridge(), RandomForestRegressor(5)], ids=["ridge", "forest"])
@pytest.mark.parametrize("factor", [100, 0.01])
def test_the_regressor_drops_slips_of_a_unit(inner, factor):
    features, truth = make_friedman1(600, 5, noise=1, random_state=0)
    truth += 5
    slipped = np.where(np.arange(600) < 30, factor * truth, truth)
    model = DefendedRegressor(inner).fit(features, slipped)
    assert model.flagged_.tolist() == list(range(30))
    assert model.score(features, truth) > 0.7


@pytest.mark.parametrize("kind", ["skewed", "zeros", "group", "coarse"])
def test_the_regressor_keeps_what_is_natural(kind):
    rng = np.random.default_rng(0)
    features = np.c_[rng.normal(size=(600, 2)), np.arange(600) < 30]
    targets = {
        "skewed": np.exp(features[:, 0] + rng.normal(size=600)),
        "zeros": (rng.random(600) < 0.1) * rng.normal(1000, 50, 600),
        "coarse": rng.choice([0.0, 1, 2, 3, 7, 12], 600, p=[0.76, 0.05, 0.03, 0.03, 0.07, 0.06]),
        "group": rng.normal(10, 1, 600) * np.where(features[:, 2], 100, 1),
    }[kind]
    model = DefendedRegressor(DecisionTreeRegressor(min_samples_leaf=5)).fit(features, targets)
    assert not len(model.flagged_)


@pytest.mark.parametrize("defence", ["trim", "partition"])
def test_the_regressors_other_defences_withstand_a_few_wild_rows(defence):
    features = np.random.default_rng(0).normal(size=(600, 2))
    truth = features @ [1, 2]
    model = DefendedRegressor(Ridge(), defence=defence)
    assert model.fit(features, truth + 1e4 * (np.arange(600) < 4)).score(features, truth) > 0.99


def test_reordered_columns_are_refused_though_the_model_would_misread_them():
    frame = pd.DataFrame(FLOWERS, columns=list("abcd"))
    inner = make_pipeline(FunctionTransformer(np.asarray), Ridge())
    model = DefendedRegressor(inner).fit(frame, SPECIES)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])
