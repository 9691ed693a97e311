import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import InputError, checkpoints, problem
from oracular.games.neural.oracle import NeuralOracle

BALL = problem("gaussian-sequence", dim=3, radius=5)
ENTROPY = problem("entropy", symbols=4, samples=6)
RUNS = {
    "exchange": (BALL, {}),
    "ftpl": (BALL, {"driver": "ftpl", "tolerance": 0.01}),
    "a random search": (BALL, {"max_oracle": "multistart"}),
    "many parameters": (ENTROPY, {}),
    "ftpl on many parameters": (ENTROPY, {"driver": "ftpl", "tolerance": 0.003}),
    "draws": (problem("regression", dim=4, samples=12, radius=2), {"tolerance": 0.05}),
    "a linear program": (
        oracular.Model(lambda p: stats.binom(6, p), [(0, 1)], loss="absolute"),
        {},
    ),
    "a network": (ENTROPY, {"bayes_oracle": "neural", "tolerance": 2}),
    "ftpl with a network": (ENTROPY, {"bayes_oracle": "neural", "driver": "ftpl", "tolerance": 2}),
}


def interrupt_at(last):
    def watch(step, figures):
        if step == last:
            raise KeyboardInterrupt

    return watch


@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_equals_an_unbroken_one(name, tmp_path, monkeypatch):
    monkeypatch.setitem(NeuralOracle.__init__.__kwdefaults__, "steps", 16)
    game, settings = RUNS[name]
    ending = interrupt_at(20 if "ftpl" in name else 4) if "network" in name else None  # for speed
    unbroken, path = oracular.solve(game, **settings, watch=ending), tmp_path / "checkpoint.json"
    oracular.solve(game, **settings, checkpoint=path, watch=interrupt_at(1))

    replays, replayed = [], checkpoints._Journal._replayed
    monkeypatch.setattr(
        checkpoints._Journal, "_replayed", lambda *given: replays.append(1) or replayed(*given)
    )
    resumed = oracular.solve(game, **settings, checkpoint=path, resume=True, watch=ending)
    assert len(replays) >= 2
    assert len(unbroken.outcome.trace["upper"]) > 1
    assert (resumed.lower, resumed.upper) == (unbroken.lower, unbroken.upper)
    assert np.array_equal(resumed.prior.weights, unbroken.prior.weights)


def test_the_command_resumes_only_its_own_run(cli):
    words = ("run", "gaussian-sequence", "--dim", 3, "--radius", 5, "--json")
    assert cli(*words, "--checkpoint", "c.json", "--seconds", 1e-9).status == 3
    assert (
        cli(*words, "--checkpoint", "c.json", "--resume").json["upper"] == cli(*words).json["upper"]
    )
    with pytest.raises(InputError, match="no checkpoint of this run"):
        oracular.solve(BALL, seed=1, checkpoint="c.json", resume=True)
    with pytest.raises(InputError, match="is a checkpoint"):
        oracular.load("c.json")


COIN = {"distribution": lambda p: stats.binom(6, p), "bounds": [(0, 1)]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"distribution": lambda p: stats.binom(6, 0.9 * p)}),
        ({}, {"bounds": [(0, 0.9)]}),
        ({}, {"target": lambda p: p * p}),
        ({}, {"weight": lambda p: 1 + p}),
        ({}, {"loss": "absolute"}),
        ({"loss": lambda a, p: (a - p) ** 4}, {"loss": lambda a, p: (a - p) ** 6}),
        ({"moments": [(lambda p: p, None, 0.3)]}, {"moments": [(lambda p: p, None, 0.2)]}),
    ],
)
def test_an_edited_model_does_not_resume(before, after, tmp_path):
    kept = {"checkpoint": tmp_path / "checkpoint.json", "resume": True, "seconds": 1e-9}
    first = oracular.solve(oracular.Model(**COIN | before), **kept)
    assert oracular.solve(oracular.Model(**COIN | before), **kept).upper == first.upper
    with pytest.raises(InputError, match="no checkpoint of this run"):
        oracular.solve(oracular.Model(**COIN | after), **kept)
