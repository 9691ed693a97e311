"""The search over the nuisance, against a maximum that branch and bound proves."""

import numpy as np
import pytest
from scipy import stats

import oracular
from oracular.numerics.branch_and_bound import maximum
from oracular.numerics.enclosures import Enclosure


def two_arms(p, q):
    return [stats.binom(30, p), stats.binom(20, q)]


def three_arms(p, q, r):
    return [stats.binom(5, each) for each in (p, q, r)]


@pytest.mark.parametrize(
    ("arms", "target", "null", "weights", "observed"),
    [
        (two_arms, lambda p, q: q - p, 0.05, [-2, 3], [9, 12]),
        (two_arms, lambda p, q: q * (1 - p) / (p * (1 - q)), 1.5, [-2, 3], [9, 12]),
        (three_arms, lambda p, q, r: p - (q + r) / 2, 0.1, [2, -1, -1], [4, 2, 1]),
    ],
)
def test_no_nuisance_gives_the_tail_more_than_the_pvalue(arms, target, null, weights, observed):
    dim = len(observed)
    model = oracular.Model(arms, [(0, 1)] * dim, target=target)
    found = oracular.infer(
        model, observed, tails="greater", ordering=lambda x, _: np.dot(weights, x)
    )
    trials = [each.args[0] for each in arms(*[0.5] * dim)]
    outcomes = np.indices(np.add(trials, 1)).reshape(dim, -1).T
    tail = outcomes[outcomes @ weights >= np.dot(weights, observed)]

    def chance(points):
        return stats.binom.pmf(tail, trials, points[:, None]).prod(axis=2).sum(axis=1)

    def on_null(points):  # the arctangent keeps a ratio smooth where it is infinite
        gap = np.arctan(target(*points.clip(1e-15, 1 - 1e-15).T)) - np.arctan(null)
        return np.column_stack([gap, -gap])

    pvalue = found.pvalue(null)
    enclosure = Enclosure.of_polynomial(chance, np.zeros(dim), np.ones(dim), trials)
    ceiling = maximum(enclosure, 1e-5 * pvalue, margins=on_null, floor=0.999 * pvalue).ceiling
    assert pvalue == pytest.approx(ceiling, rel=1e-4)
