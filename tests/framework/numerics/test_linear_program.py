import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from oracular.numerics.linear_program import BlockEffects, LinearProgram
from oracular.numerics.simplices import Simplices


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 9), st.integers(0, 2))
def test_it_agrees_with_highs(seed, options, groups, limits):
    rng, atoms = np.random.default_rng(seed), 7
    effects, base = rng.normal(size=(options, groups, atoms)), 30 + rng.normal(size=atoms)
    values, equal = rng.normal(size=(atoms, limits)), np.arange(limits) == 1
    values -= values.mean(axis=0)  # so that the even prior is allowed
    found = LinearProgram(
        BlockEffects(np.array_split(effects, 2, axis=1), atoms),
        base,
        Simplices(atoms),
        values,
        equal,
    ).solve(np.full(atoms, 1 / atoms), 1e-9)
    flat = effects.reshape(-1, atoms).T
    sums = np.pad(np.tile(np.eye(groups), options), [(0, 0), (0, limits + 1)])
    expected = optimize.linprog(
        np.eye(sums.shape[1])[-1],
        np.vstack([np.column_stack([flat, -values, -np.ones(atoms)]), sums]),
        np.append(-base, np.ones(groups)),
        bounds=[(0, 1)] * flat.shape[1] + [(None if e else 0, None) for e in [*equal, True]],
    ).fun
    risks = base + flat @ found.shares[1:].ravel() - values @ found.multipliers
    bayes = base @ found.weights + (effects @ found.weights).min(axis=0, initial=0).sum()
    assert (risks.max(), bayes) == pytest.approx((expected, expected), rel=1e-7)
    assert found.shares.sum(axis=0) == pytest.approx(np.ones(groups))
