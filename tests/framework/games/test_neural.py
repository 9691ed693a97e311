"""The neural oracle and gradient ascent, on games of this file's own with known answers."""

import subprocess
import sys

import attrs
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular.games.domains import Ball, Box, Simplex
from oracular.games.exchange import Exchange
from oracular.games.ftpl import PerturbedLeader
from oracular.games.game import Context
from oracular.games.neural import networks
from oracular.games.neural.ascent import GradientAscent
from oracular.games.neural.interface import (
    ABSOLUTE,
    SQUARED,
    Draws,
    Inputs,
    Kind,
    Loss,
    SimulatedGame,
    SmoothGame,
    outputs_of,
)
from oracular.games.neural.oracle import NeuralOracle
from oracular.games.problem import GameProblem
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Prior

FLIPS = 9


class Coin(SimulatedGame):
    domain = Box(0, 1)
    parameter_names = ("p",)

    def __init__(self, loss=SQUARED):
        self.loss = loss

    def simulate(self, atoms, rng):
        heads = (rng.random((len(atoms), FLIPS)) < atoms).sum(axis=1, keepdims=True)
        return Draws(Inputs(1e6 + heads), atoms)  # far from zero, as a user's units may be

    def estimator(self, rule, rng):
        return lambda heads: outputs_of(rule, Inputs(1e6 + heads[:, None]), rng)[:, 0]


@attrs.frozen
class CoinProblem(GameProblem):
    name = "coin"

    def game(self):
        return Coin()


def context(seed=0, device="cpu"):
    return Context(np.random.default_rng(seed), 0.12, device)


@pytest.mark.parametrize("driver", [Exchange(most_rounds=2), PerturbedLeader(most_rounds=64)])
def test_a_simulator_alone_gets_near_the_minimax_rule_and_a_true_bound(driver):
    oracle = NeuralOracle(Coin(), context(), steps=300)
    solution = oracular.solve(CoinProblem(), driver=driver, bayes_oracle=oracle, tolerance=0.12)
    heads, p = np.arange(FLIPS + 1), np.linspace(0, 1, 201)[:, None]
    risks = (stats.binom.pmf(heads, FLIPS, p) * (solution.estimator(heads) - p) ** 2).sum(axis=1)
    assert solution.lower is None
    assert risks.max() <= solution.upper <= 1.15 / 64


def pinball(outputs, targets, atoms, xp):
    assert isinstance(outputs, np.ndarray)
    return np.maximum(0.8 * (targets - outputs), 0.2 * (outputs - targets))


@pytest.mark.parametrize(("loss", "level"), [(ABSOLUTE, 0.5), (Loss(pinball, portable=False), 0.8)])
def test_other_losses_lead_to_their_own_bayes_rules(loss, level):
    game, heads = Coin(loss), np.arange(FLIPS + 1)
    even = Prior(np.linspace(0.005, 0.995, 100)[:, None], np.full(100, 0.01))
    oracle = NeuralOracle(game, context(), steps=200)
    replies = [oracle.respond(even).rule for _ in range(16)]
    rule = oracle.condensed(type(replies[0]).pooled(replies))
    quantiles = stats.beta.ppf(level, heads + 1, FLIPS - heads + 1)
    assert game.estimator(rule, None)(heads) == pytest.approx(quantiles, abs=0.025)


def random_network(kind, rng):
    features = rng.standard_normal((40, 3) if kind is Kind.PLAIN else (40, 5, 3))
    targets = rng.standard_normal((40, 5, 2) if kind is Kind.EQUIVARIANT else (40, 2))
    rule = networks.untrained(kind, Draws(Inputs(features), targets), 8, (-np.inf, np.inf), rng)
    members = {name: rng.standard_normal(each.shape) for name, each in rule.layers.items()}
    return attrs.evolve(rule, layers=members), features


@given(st.integers(0, 1000))
def test_networks_have_their_symmetries(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(5)
    for kind in (Kind.INVARIANT, Kind.EQUIVARIANT):
        rule, features = random_network(kind, rng)
        before, after = (outputs_of(rule, Inputs(x), rng) for x in (features, features[:, order]))
        assert after == pytest.approx(before if kind is Kind.INVARIANT else before[:, order])
        assert before.std(axis=0).min() > 0


def test_a_repeated_item_counts_as_often_as_it_is_repeated():
    rng = np.random.default_rng(0)
    rule, features = random_network(Kind.INVARIANT, rng)
    short = Inputs(features, repeats=np.tile([2.0, 0, 1, 0, 0], (40, 1)))
    written_out = Inputs(features[:, [0, 0, 2]])
    assert outputs_of(rule, short, rng) == pytest.approx(outputs_of(rule, written_out, rng))


@pytest.mark.parametrize("kind", Kind)
def test_torch_and_numpy_agree(kind):
    rng = np.random.default_rng(0)
    rule, features = random_network(kind, rng)
    tensors = {name: torch.tensor(each) for name, each in rule.networks()[0].items()}
    outputs = networks.forward(kind, tensors, Inputs(torch.tensor(features)), torch)
    assert outputs.numpy() == pytest.approx(outputs_of(rule, Inputs(features), rng))


@pytest.mark.parametrize(
    ("domain", "top"),
    [
        (Box([0] * 6, [1, 2, 3, 1, 2, 3]), [0, 2, 1.5, 0.3, 1, 3]),
        (Ball([0] * 3, 1), [0.6, 0, -0.8]),
        (Simplex(4), [0.5, 0.3, 0.2, 0]),
    ],
    ids=["box", "ball", "simplex"],
)
@pytest.mark.parametrize("simulated", [True, False])
def test_gradient_ascent_finds_the_top_of_a_hill(domain, top, simulated):
    def hill(points):
        assert domain.project(points) == pytest.approx(points)
        return 2 - (((points - top) / domain.width) ** 2).sum(axis=1)

    def sample(atom, count, rng):
        return hill(atom[None]) * rng.exponential(size=count)

    objective = SimulatedRisk(sample, domain, context(), draws=256) if simulated else hill
    peaks = GradientAscent(climbers=4).maximise(objective, domain, np.random.default_rng(0))
    assert hill(peaks.points[:1]) > 1.99


def test_the_gradient_through_a_smooth_simulator_is_the_risks():
    class Normal(SmoothGame):
        domain, parameter_names, estimator = Box([-3, 1], [3, 2]), ("mean", "deviation"), None

        def noise(self, count, rng):
            return rng.standard_normal((count, 1))

        def transform(self, atoms, noise, xp):
            data = atoms[:, :1] + atoms[:, 1:] * noise
            return Draws(Inputs(data, guess=data / 2), atoms[:, :1])

    game, terms = Normal(), context()
    pilot = game.simulate(np.tile([0.0, 1], (10**5, 1)), terms.rng)
    halving = networks.untrained(Kind.PLAIN, pilot, 4, game.output_limits, terms.rng)
    risk, point = game.network_risk(halving, terms), np.array([[2.0, 1.5]])
    risk.draws = 10**6 // 4
    assert risk(point) == pytest.approx((point**2).sum() / 4, rel=0.02)
    assert risk.slopes(point, terms.rng) == pytest.approx(point / 2, rel=0.08)


def test_what_cannot_work_says_why(monkeypatch):
    with pytest.raises(oracular.InputError, match="needs a game with a simulator"):
        oracular.solve(
            oracular.problem("gaussian-sequence", dim=1, radius=1), bayes_oracle="neural"
        )
    broken = Coin(Loss(lambda outputs, targets, atoms, xp: xp.log(atoms - 0.5) * outputs))
    with pytest.raises(oracular.OracularError, match=r"loss at \[0\.\d+\] is not finite"):
        NeuralOracle(broken, context(), steps=8).respond(Prior(np.array([[0.2]]), np.ones(1)))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(oracular.InputError, match="no CUDA GPU"):
        oracular.solve(CoinProblem(), device="cuda")


def test_without_torch_a_saved_network_applies_and_training_says_what_to_install(request):
    stored = request.config.rootpath / "tests" / "stored" / "game-v1-covariance-network.json"
    script = f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import numpy as np, oracular
saved = oracular.load({str(stored)!r})
print(saved.estimator(np.eye(saved.problem.samples, saved.problem.dim)).shape)
print(oracular.solve(oracular.problem("entropy", symbols=3, samples=3)).converged)
oracular.solve(saved.problem, bayes_oracle="neural")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "(3, 3)\nTrue\n"
    assert "pip install '.[torch]'" in done.stderr.splitlines()[-1]
