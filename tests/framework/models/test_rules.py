"""Either Bayes oracle serves a model with a distribution, and its saved rules stand alone."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import InputError, Model
from oracular.games.context import Context
from oracular.games.exchange import Exchange
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.verification import verify
from oracular.models.grids import discretisation, placement

STORED = Path(__file__).parents[2] / "stored"
COUNTS, P = np.arange(7), np.linspace(0, 1, 2001)[:, None]


def coin(**more):
    return Model(lambda p: stats.binom(6, p), [(0, 1)], **more)


def three_draws():
    return Model(lambda t: [stats.norm(t)] * 3, [(-1, 1)])


def briefly_trained(model):
    context = Context(np.random.default_rng(0), 0.2)
    oracle = NeuralOracle(model.game(), context, steps=160)
    driver = Exchange(most_rounds=2)
    return oracular.solve(model, bayes_oracle=oracle, driver=driver, tolerance=0.2)


@pytest.mark.parametrize(
    ("more", "losses"),
    [
        ({}, lambda rule: (rule - P) ** 2),
        ({"loss": "log"}, lambda rule: stats.entropy([P, 1 - P], [rule[None], 1 - rule[None]])),
        (
            {"actions": [0, 1], "loss": lambda a, p: a * (0.4 - p), "criterion": "regret"},
            lambda rule: rule[:, 1] * (0.4 - P) - np.minimum(0.4 - P, 0),
        ),
    ],
    ids=["squared", "log", "choice"],
)
def test_a_network_has_true_bounds(more, losses, tmp_path):
    solution = briefly_trained(coin(**more))
    solution.save(tmp_path / "r.json")
    rule = oracular.load(tmp_path / "r.json").estimator(COUNTS)
    worst = (stats.binom.pmf(COUNTS, 6, P) * losses(rule)).sum(axis=1).max()
    minimax = oracular.solve(coin(**more), bayes_oracle="table")
    assert worst <= solution.upper <= worst * 1.01
    assert solution.lower <= minimax.upper
    assert solution.upper <= 1.5 * minimax.upper


def test_a_network_cannot_meet_limits_on_moments():
    with pytest.raises(InputError, match="need the table oracle"):
        oracular.solve(coin(moments=[(lambda p: p, None, 0.2)]), bayes_oracle="neural")


@pytest.mark.parametrize(
    "law",
    [
        lambda a, b: [stats.norm(a), stats.poisson(b)],
        lambda a, b: [stats.norm(float(a)), stats.poisson(float(b))],
    ],
)
def test_training_data_are_drawn_at_their_own_atoms(law):
    atoms = np.tile([[-1.0, 2], [1, 1]], (2000, 1))
    data = Model(law, [(-1, 1), (1, 2)]).game().family.draw_at_each(atoms, np.random.default_rng(0))
    assert data.reshape(-1, 2, 2).mean(axis=0) == pytest.approx(atoms[:2], abs=0.12)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_posterior_needs_its_model_and_then_gives_its_old_estimates(version):
    saved = oracular.load(STORED / f"model-v{version}-posterior.json")
    with pytest.raises(InputError, match="needs the model's code"):
        saved.estimator([0, 0, 0])
    atoms, weights = saved.prior.atoms[:, 0], saved.prior.weights
    posterior = weights * stats.norm.pdf(0.4, atoms, 3**-0.5)
    estimate = saved.with_model(three_draws()).estimator([0.1, 0.9, 0.2])
    assert estimate == pytest.approx(posterior @ atoms / posterior.sum())


def test_other_tuning_moves_no_saved_estimate(monkeypatch, tmp_path):
    def model():
        return Model(stats.expon, [(0, 1)])

    solution, data = oracular.solve(model(), tolerance=0.01), np.linspace(0, 3, 50)
    solution.save(tmp_path / "r.json")
    monkeypatch.setattr(placement, "ORDER", 5)
    monkeypatch.setattr(discretisation, "_MOST_CELLS", {1: 30})
    saved = oracular.load(tmp_path / "r.json").with_model(model())
    assert np.array_equal(saved.estimator(data), solution.estimator(data))
    assert all(check.holds for check in verify(saved))


def test_stating_a_model_imports_nothing_that_solves_it():
    code = "import oracular, sys; oracular.Model(print, [(0, 1)]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[2] for name in loaded if "oracular.models." in name} == {"statement"}
