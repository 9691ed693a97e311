import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from oracular import InputError
from oracular.poisoning.wrapper import DefendedClassifier, DefendedRegressor
from oracular_plugins.regression.estimators import LeastSquaresRegressor, LogisticClassifier
from oracular_plugins.svm.estimators import SVMClassifier


@parametrize_with_checks(
    [
        LeastSquaresRegressor(),
        LogisticClassifier(),
        SVMClassifier(),
        DefendedClassifier(DecisionTreeClassifier(max_depth=3)),
        DefendedClassifier(DecisionTreeClassifier(max_depth=3), defence="trim"),
        DefendedClassifier(DecisionTreeClassifier(), defence="partition", partitions=3),
        DefendedRegressor(DecisionTreeRegressor(max_depth=5)),
    ],
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [LogisticClassifier, SVMClassifier])
def test_a_grid_search_over_a_pipeline(kind):
    features, labels = load_iris(return_X_y=True)
    grid = {f"{kind.__name__.lower()}__penalty": [1e-3, 1e3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), kind()), grid, cv=3)
    assert search.fit(features, np.array(["a", "b", "c"])[labels]).best_score_ > 0.88
    assert search.best_estimator_[-1].coef_.shape == (3, 4)


@pytest.mark.parametrize("kind", [LogisticClassifier, SVMClassifier])
@pytest.mark.parametrize("weights", ["balanced", {1.0: 20}])
def test_class_weights_raise_the_rare_recall(kind, weights):
    rng = np.random.default_rng(0)
    labels = 1.0 * (np.arange(600) < 30)
    features = rng.normal(size=(600, 3)) + labels[:, None]
    plain, weighed = (kind(class_weight=w).fit(features, labels) for w in (None, weights))
    assert weighed.predict(features[:30]).mean() > plain.predict(features[:30]).mean() + 0.3


@pytest.mark.parametrize("defence", ["auto", "trim"])
def test_the_wrapper_saves_a_tree_from_wrong_labels(defence):
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (1500, 2))
    truth = np.where(np.hypot(*features.T) < 0.8, "in", "out")
    given = np.where(np.arange(1500) < 150, np.where(truth == "in", "out", "in"), truth)
    bare = DecisionTreeClassifier(random_state=0).fit(features[:1000], given[:1000])
    wrapped = DefendedClassifier(DecisionTreeClassifier(), defence=defence)
    wrapped.fit(features[:1000], given[:1000])
    fresh = features[1000:], truth[1000:]
    assert wrapped.score(*fresh) > bare.score(*fresh) + 0.05
    assert np.mean(wrapped.flagged_ < 150) > 0.7


def test_the_wrapper_says_which_defence_it_cannot_use():
    with pytest.raises(InputError, match="'walk' does not work"):
        DefendedClassifier(LogisticRegression(), defence="walk").fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("defence", ["auto", "trim", "partition"])
def test_a_wrapped_pipeline_can_pick_columns_by_name(defence):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.normal(size=600), "town": rng.choice(["a", "b"], 600), "unused": np.nan},
        index=rng.permutation(600),
    )
    labels = (frame.age > 0) & (frame.town == "a")
    columns = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["town"]))
    inner = make_pipeline(columns, DecisionTreeClassifier())
    model = DefendedClassifier(inner, defence=defence, partitions=5).fit(frame, labels)
    assert model.score(frame, labels) > 0.95
    assert model.predict_proba(frame).shape == (600, 2)


def test_a_frame_and_its_array_are_partitioned_alike():
    frame, labels = load_iris(return_X_y=True, as_frame=True)
    model = DefendedClassifier(DecisionTreeClassifier(), defence="partition", partitions=5)
    votes = [model.fit(X, labels).predict_proba(X) for X in (frame, frame.to_numpy())]
    assert np.array_equal(*votes)


@pytest.mark.parametrize("kind", [LogisticClassifier, SVMClassifier])
@pytest.mark.parametrize("defence", ["auto", "none", "partition"])
def test_a_class_of_no_weight_is_never_predicted(kind, defence):
    features, labels = load_iris(return_X_y=True)
    model = kind(class_weight={2: 0}, defence=defence, partitions=5).fit(features, labels)
    assert np.array_equal(model.predict(features), np.minimum(labels, 1))
    with pytest.raises(InputError, match="every class the weight 0"):
        kind(class_weight={0: 0, 1: 0, 2: 0}).fit(features, labels)
