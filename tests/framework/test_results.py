import json
import os
from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular.games.solution import Solution
from oracular.games.verification import verify
from oracular.records import VERSION

FOLDER = Path(__file__).parents[1] / "stored"
STORED = sorted(FOLDER.glob("game-*.json"))
# What each stored result gave for some data, in the release that wrote it.
ESTIMATES = {
    name: case
    for path in sorted(FOLDER.glob("estimates/*.json"))
    for name, case in json.loads(path.read_text()).items()
}


@pytest.fixture(scope="module")
def solution():
    return oracular.solve(oracular.problem("gaussian-sequence", dim=3, radius=4, level=0.9))


@given(st.integers(1, 6), st.floats(0.1, 6), st.sampled_from(["exchange", "ftpl"]))
def test_a_loaded_result_is_the_saved_one(tmp_path_factory, dim, radius, driver):
    path = tmp_path_factory.mktemp("saved") / "result.json"
    problem = oracular.problem("gaussian-sequence", dim=dim, radius=radius, center=range(dim))
    saved = oracular.solve(problem, driver=driver, tolerance=0.02)
    saved.save(path)
    loaded, data = oracular.load(path), np.random.default_rng(0).normal(size=(5, dim))
    assert loaded.summary() == saved.summary()
    assert np.array_equal(loaded.estimator(data), saved.estimator(data))
    assert all(check.holds for check in verify(loaded))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_results_of_released_formats_still_open_and_verify(path):
    loaded = oracular.load(path)
    assert (
        loaded.upper == json.loads(path.read_text())["result"]["outcome"]["best"]["bound"]["value"]
    )
    assert all(check.holds for check in verify(loaded))


@pytest.mark.parametrize("name", ESTIMATES)
def test_results_of_released_formats_give_the_same_estimates(name):
    loaded, data = oracular.load(FOLDER / f"{name}.json"), np.array(ESTIMATES[name]["data"])
    if loaded.kind == "fit":
        found = loaded.predictions(data)
        estimates = found.answers if found.scores is None else found.scores
    else:
        estimates = loaded.estimator(data)
    # Networks work in single precision.
    assert estimates == pytest.approx(np.array(ESTIMATES[name]["estimates"]), rel=1e-4, abs=1e-6)


def test_a_stored_model_still_verifies_with_its_code():
    model = oracular.Model(lambda location: stats.cauchy(location), [(-2, 2)])
    loaded = oracular.load(FOLDER / "model-v1-cauchy.json").with_model(model)
    assert [check.holds for check in verify(loaded)] == [True, True]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: "", "not a result file"),
        (lambda text: "[" * 100_000, "not a result file"),
        (lambda text: '{"upper": 1}', "not a result file"),
        (lambda text: text.replace(f'"version": {VERSION}', '"version": 99'), "upgrade Oracular"),
        (lambda text: text.replace('"radius": 4.0', '"radius": 5.0'), "has changed"),
        (lambda text: text.replace('"kind": "game"', '"kind": "os:system"'), "no usable result"),
    ],
)
def test_a_damaged_file_is_refused(solution, tmp_path, damage, cause):
    path = tmp_path / "result.json"
    solution.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(oracular.ResultFileError, match=cause):
        oracular.load(path)


def test_verify_catches_bounds_that_claim_too_much(solution):
    outcome = solution.outcome
    best = attrs.evolve(outcome.best.bound, value=solution.upper * (1 - 1e-9))
    lower = attrs.evolve(outcome.lower, value=solution.lower * (1 + 1e-9))
    outside = attrs.evolve(outcome.prior, atoms=outcome.prior.atoms * 1.1)
    for failing, change in (
        ("upper", {"best": attrs.evolve(outcome.best, bound=best)}),
        ("lower", {"lower": lower}),
        ("lower", {"prior": outside}),
    ):
        checks = verify(Solution(solution.problem, attrs.evolve(outcome, **change)))
        assert [check.name for check in checks if not check.holds] == [failing]


def test_a_failed_write_leaves_the_earlier_file_whole(solution, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "result.json"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(oracular.InputError, match="No space left"):
        solution.save(path)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]
