import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracular.games.tables import KinkedTable

LOSSES = {
    "absolute": lambda a, t: abs(a - t),
    "quantile": lambda a, t: np.maximum(0.9 * (t - a), 0.1 * (a - t)),
    "curved": lambda a, t: abs(a - t) + (a - t) ** 2,
}


@given(st.integers(0, 10**6), st.sampled_from(sorted(LOSSES)))
def test_the_bands_agree_with_sums_over_every_node_and_atom(seed, name):
    rng, loss, nodes = np.random.default_rng(seed), LOSSES[name], np.linspace(-2, 45, 250)
    targets = rng.uniform(0, 30, 12).round()  # unsorted, and some are equal
    log_mass = np.where(nodes < 33, -((nodes - targets[:, None]) ** 2) / 2 - 3, -np.inf)
    table, mass = KinkedTable(log_mass, targets, loss), np.exp(log_mass)
    weights = rng.dirichlet(np.ones(len(targets)))
    rule = table.bayes_variables(weights)
    estimates = table.actions_of(rule).mean[:, 0]
    risks = (mass * loss(estimates, targets[:, None])).sum(axis=1)
    assert table.linear_risks(rule) == pytest.approx(risks, abs=1e-9)
    least = ((weights[:, None] * mass).T @ loss(targets, targets[:, None])).min(axis=1).sum()
    assert weights @ risks <= least + 1e-9

    free = table.free_variables(weights, rule, np.zeros(rule.shape, bool), 0)
    node, interval = np.nonzero(free)
    in_full = 2 * mass.T[node] * table.extra[np.argsort(np.argsort(targets))].T[interval]
    effects, values = table.effects(free, 2), rng.uniform(0.1, 1, (2, len(node)))
    assert effects.values(values) == pytest.approx(values[1] @ in_full, abs=1e-9)
    assert np.allclose(effects.prices(weights)[1], in_full @ weights, atol=1e-9)
    ease = values.prod(axis=0) / values.sum(axis=0)
    assert np.allclose(effects.curvature(values), in_full.T * ease @ in_full, atol=1e-9)
