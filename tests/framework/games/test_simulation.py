import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oracular.games.game import Context
from oracular.games.simulation import joint_maximum, simulated_maximum, simulated_mean
from oracular.games.strategies import Prior

EFFORT = {"precision": 0.02, "most_draws": 10**7}


def exponential_losses(atom, count, rng):
    return rng.exponential(atom[0], count)


@given(st.integers(0, 10_000))
def test_simulated_bounds_hold_and_meet_their_precision(seed):
    context = Context(np.random.default_rng(seed), 0.1)
    atoms = np.append(np.linspace(0.5, 1, 20), np.ones(5))[:, None]
    upper = simulated_maximum(exponential_losses, atoms, context, **EFFORT)
    lower = simulated_mean(exponential_losses, Prior(atoms, np.full(25, 0.04)), context, **EFFORT)
    assert 1 <= upper.value <= 1.04
    assert 0.8 * 0.96 <= lower.value <= 0.8


def test_a_small_budget_widens_the_margin():
    context = Context(np.random.default_rng(0), 0.1)
    upper = simulated_maximum(
        exponential_losses, np.ones((3, 1)), context, precision=1e-6, most_draws=10**4
    )
    assert upper.error > 0.05
    assert upper.value >= 1


def test_a_joint_maximum_holds_for_terms_with_a_long_tail():
    def sample(count, rng):
        return np.array([[0.9], [1.0]]) * rng.gamma(0.005, 200, count)

    contexts = (Context(np.random.default_rng(seed), 0.1) for seed in range(300))
    found = [joint_maximum(sample, each, precision=1, most_draws=2048) for each in contexts]
    assert sum(bound.value < 1 for bound in found) <= 3


@given(st.integers(0, 10_000))
def test_a_joint_maximum_meets_its_precision(seed):
    def sample(count, rng):
        return 1e6 + np.array([[0.0], [5e3], [1e4]]) * rng.exponential(size=count)

    context = Context(np.random.default_rng(seed), 0.1)
    found = joint_maximum(sample, context, precision=2e-4, most_draws=10**7)
    assert 1.01e6 <= found.value <= 1.0104e6
