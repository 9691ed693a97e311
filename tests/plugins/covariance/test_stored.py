"""A saved rule's estimates depend on nothing that a release may retune."""

import numpy as np
import pytest

import oracular
from oracular_plugins.covariance import network, problem, statement, stein, tuned

NAMES = [
    "v1-covariance",
    "v1-covariance-network",
    "v2-covariance-free-scale",
    "v2-covariance-network",
    "v3-covariance-stein",
    "v3-covariance-tuned",
]


@pytest.mark.parametrize("name", NAMES)
def test_retuning_moves_neither_a_stored_nor_a_newly_saved_estimate(
    name, request, monkeypatch, tmp_path
):
    old = request.config.rootpath / "tests" / "stored" / f"game-{name}.json"
    loaded = oracular.load(old)
    loaded.save(tmp_path / "new.json")
    rows = np.random.default_rng(0).normal(size=(loaded.problem.samples, loaded.problem.dim))
    expected = loaded.estimator(rows)
    monkeypatch.setattr(network, "_LEAST_SHARE", 0.5)
    monkeypatch.setattr(statement, "LARGEST_SOLVED_CONDITION", 2)
    monkeypatch.setattr(problem, "_WIDEST_SOLVED", {2: 0, 3: 0})
    monkeypatch.setattr(stein, "SLACK", 0.5)
    monkeypatch.setattr(stein.Smoothing.__init__, "__defaults__", (1.0, 1.0, 1.0))
    monkeypatch.setattr(tuned, "_KNOTS", 3)
    for path in (old, tmp_path / "new.json"):
        assert np.array_equal(oracular.load(path).estimator(rows), expected)
