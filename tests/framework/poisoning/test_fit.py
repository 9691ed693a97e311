import gzip
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracular
from oracular import InputError
from oracular.datasets.idx import read_images

MODELS = ["least-squares", "logistic", "svm"]
DEFENCES = ["auto", "none", "tuned-l2", "walk", "averaged-walks", "trim", "partition"]
RNG = np.random.default_rng(0)
LABELS = np.arange(60) % 2
FEATURES = RNG.normal(size=(60, 3)) + 4 * LABELS[:, None]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("defence", DEFENCES)
def test_a_saved_fit_predicts_the_same_and_a_seed_repeats(name, defence, tmp_path):
    problem = oracular.problem(name, defence=defence, k=2, walks=2, partitions=3)
    fit = problem.fit(FEATURES, LABELS, test=(FEATURES, LABELS), seed=3)
    fit.save(tmp_path / "fit.json")
    loaded = oracular.load(tmp_path / "fit.json")
    assert loaded.summary() == fit.summary()
    assert np.array_equal(loaded.predict(FEATURES), fit.predict(FEATURES))
    assert np.mean(np.round(loaded.predict(FEATURES)) == LABELS) > 0.95
    assert problem.fit(FEATURES, LABELS, seed=3).loss == fit.loss


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    defence=st.sampled_from(DEFENCES),
    rows=st.sampled_from([2, 3, 21, 40]),
    columns=st.sampled_from([1, 2, 60]),
    levels=st.sampled_from([1, 2, 1000]),
    lone=st.booleans(),
    penalty=st.sampled_from([None, None, 0, 1e6]),
)
def test_degenerate_data_give_a_finite_model(
    name, seed, defence, rows, columns, levels, lone, penalty
):
    rng = np.random.default_rng(seed)
    features = rng.integers(0, levels, (rows, columns))
    labels = np.arange(rows) == 0 if lone else np.arange(rows) % 3
    problem = oracular.problem(
        name, defence=defence, walks=2, steps=3, penalty=penalty, partitions=3
    )
    fit = problem.fit(features, labels)
    assert np.isfinite([fit.loss, *fit.suspicion, *fit.predict(features)]).all()
    assert len(fit.flagged) < rows


@pytest.mark.parametrize("name", MODELS)
def test_constant_columns_change_nothing(name):
    wider = np.c_[FEATURES, np.full(60, 7e5), np.zeros(60)]
    problem = oracular.problem(name, defence="none")
    assert problem.fit(wider, LABELS).loss == pytest.approx(problem.fit(FEATURES, LABELS).loss)


@pytest.mark.parametrize("name", MODELS)
def test_k_past_the_dimension_gives_the_direct_fit(name):
    problem = oracular.problem(name, defence="none", k=50)
    walked = problem.fit(FEATURES, LABELS, driver="walk")
    assert walked.loss == pytest.approx(problem.fit(FEATURES, LABELS).loss, rel=1e-5)
    assert len(walked.trace) == 2


@pytest.mark.parametrize("name", ["logistic", "svm"])
def test_a_class_of_one_row_is_kept_and_learnt(name):
    features, labels = np.r_[FEATURES, [[9, -9, 9]]], [*"ab" * 30, "lone"]
    assert oracular.problem(name).fit(features, labels).predict(features[-1:]) == ["lone"]


def test_ctrl_c_gives_a_half_trained_model_only_to_a_caller_who_asks():
    def interrupt(step, figures):
        raise KeyboardInterrupt

    problem = oracular.problem("logistic")
    assert problem.fit(FEATURES, LABELS, watch=interrupt, keep_on_interrupt=True).stopped_short
    with pytest.raises(KeyboardInterrupt):
        problem.fit(FEATURES, LABELS, watch=interrupt)


def test_time_runs_out_with_a_model_in_hand():
    def dawdle(step, figures):
        time.sleep(0.02)

    problem = oracular.problem("logistic", k=2)
    fit = problem.fit(FEATURES, LABELS, driver="walk", seconds=0.01, watch=dawdle)
    assert (fit.status, fit.stopped_short, len(fit.trace)) == ("out of time", True, 1)


@pytest.mark.parametrize(
    ("features", "labels", "options", "cause"),
    [
        (FEATURES, np.ones(60), {}, "only one class"),
        (
            np.where(np.arange(60)[:, None] == 4, np.inf, FEATURES),
            LABELS,
            {},
            "row 5, column 1.*inf",
        ),
        (FEATURES, np.where(LABELS, np.inf, 1), {}, "row 2 is inf"),
        (FEATURES, FEATURES[:, 0], {}, "use least-squares"),
        (FEATURES, LABELS[1:], {}, "60 rows"),
        (FEATURES[:, 0], LABELS, {}, "rows and columns"),
        (FEATURES.astype(str) + "x", LABELS, {}, "real numbers"),
        (FEATURES, LABELS, {"defence": "atuo"}, "did you mean 'auto'"),
        (FEATURES, LABELS, {"class_weight": "7=2"}, "no class named '7'"),
        (FEATURES, LABELS, {"class_weight": "heavy"}, "balanced"),
        (FEATURES, LABELS, {"penalty": -1}, "penalty must"),
    ],
)
def test_bad_input_names_its_cause(features, labels, options, cause):
    with pytest.raises(InputError, match=cause):
        oracular.problem("logistic", **options).fit(features, labels)


def test_idx_files_are_read_and_checked(tmp_path):
    def idx(array):
        return (
            bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
        )

    images = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    with pytest.raises(InputError, match="train-images"):
        read_images(tmp_path)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx(images[:, 0, 0]))
    pixels, labels = read_images(tmp_path)
    assert (pixels.tolist(), labels.tolist()) == (images.reshape(3, 4).tolist(), [0, 4, 8])
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx(images[:, 0, 0])[:-1])
    with pytest.raises(InputError, match="cannot read"):
        read_images(tmp_path)


def test_the_kept_loss_is_that_of_a_fit_to_the_kept_rows():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    features = rng.normal(size=(300, 3)) + 3 * labels[:, None]
    labels[:30] ^= 1
    fit = oracular.problem("logistic", penalty=0.01).fit(features, labels)
    kept = np.delete(np.arange(300), fit.flagged)
    plain = oracular.problem("logistic", penalty=0.01, defence="none")
    assert fit.kept_loss == pytest.approx(plain.fit(features[kept], labels[kept]).loss)
    assert fit.loss > 2 * fit.kept_loss


def test_a_flagged_row_with_a_likely_label_is_explained():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    features = rng.normal(size=(200, 3)) + 3 * labels[:, None]
    features[1] = 1e6
    fit = oracular.problem("logistic").fit(features, labels)
    assert fit.flagged.tolist() == [1]
    assert "times its usual size" in fit.reasons[0]
