"""A saved rule gives the same estimates, and has the same bound, whatever is retuned later."""

import json
from pathlib import Path

import attrs
import numpy as np
import pytest

import oracular
from oracular.games.strategies import Prior, Rule, StandaloneRule
from oracular_plugins.gaussian import spheres
from oracular_plugins.gaussian.ellipsoid import game, linear
from oracular_plugins.gaussian.regression import games

STORED = Path(__file__).parents[2] / "stored"
CASES = {
    name: case
    for path in sorted(STORED.glob("estimates/*.json"))
    for name, case in json.loads(path.read_text()).items()
    if json.loads((STORED / f"{name}.json").read_text())["result"].get("problem")
    in ("gaussian-sequence", "regression")
}
RETUNINGS = {
    "groups": [(game, "_MOST_CURVED", 1), (game, "_WIDEST_GROUP", 1.1), (linear, "_MOST_STEPS", 3)],
    "other games": [(game, "_NEARLY_EQUAL", 0), (games, "_MOST_SPHERES", 0)],
    "equal noise and spheres": [
        (game, "_NEARLY_EQUAL", 1e9),
        (games, "_TOLERANCE", 1e-9),
        (spheres, "CONTOUR", attrs.evolve(spheres.CONTOUR, nodes=4)),
    ],
}


@pytest.mark.parametrize("retuning", RETUNINGS)
@pytest.mark.parametrize("name", CASES)
def test_retuning_moves_no_stored_estimate_or_bound(monkeypatch, name, retuning):
    for change in RETUNINGS[retuning]:
        monkeypatch.setattr(*change)
    loaded = oracular.load(STORED / f"{name}.json")
    rule, stored = loaded.outcome.best.rule, loaded.outcome.best.bound
    assert isinstance(rule, StandaloneRule)
    expected = np.array(CASES[name]["estimates"])
    assert loaded.estimator(CASES[name]["data"]) == pytest.approx(expected, rel=1e-6, abs=1e-9)
    if stored.confidence is None or retuning == "other games":
        bound = loaded.game.upper_bound(rule, loaded.prior, loaded.context())
        assert bound.value == pytest.approx(stored.value, rel=0.03 if stored.confidence else 1e-9)


def test_retuning_changes_a_new_rule_but_not_one_just_saved(monkeypatch, tmp_path):
    problem, data = oracular.problem("gaussian-sequence", se=[1, 2, 0.2], radius=4), [2, 1, -1]
    saved = oracular.solve(problem)
    saved.save(tmp_path / "r.json")
    monkeypatch.setattr(game, "_MOST_CURVED", 1)
    assert np.array_equal(oracular.load(tmp_path / "r.json").estimator(data), saved.estimator(data))
    assert oracular.solve(problem).estimator(data) != pytest.approx(saved.estimator(data), rel=0.01)


@pytest.mark.parametrize("name", CASES)
def test_a_raw_reply_is_certified_and_another_problems_rule_is_refused(name):
    loaded = oracular.load(STORED / f"{name}.json")
    other = oracular.load(STORED / "game-v1-first-coordinates.json").outcome.best.rule
    prior = Prior.uniform(loaded.game.start(loaded.context()))
    context = attrs.evolve(loaded.context(), tolerance=0.5)
    assert loaded.game.upper_bound(Rule.bayes(prior), prior, context).value >= loaded.lower
    if "first-coordinates" not in name:
        with pytest.raises(oracular.InputError, match="another problem"):
            loaded.game.upper_bound(other, prior, context)
