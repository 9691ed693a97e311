import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import InputError, Model


class Unscaled(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-x * x / 2)


def fragile(p):
    if p > 0.7:
        raise RuntimeError("too large")
    return stats.binom(5, p)


def coin(p):
    return stats.binom(5, p)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            {"distribution": lambda t: Unscaled()(loc=t)},
            "integrates to 2.50663, not to one, at t=0",
        ),
        ({"distribution": lambda s: stats.norm(0, s)}, "distribution of NaN at s=0"),
        ({"distribution": fragile}, r"'fragile' raised RuntimeError \(too large\) at p=0.8"),
        ({"distribution": lambda p: p}, "no SciPy or torch distribution"),
        ({"distribution": lambda a, b: coin(a)}, "takes 2 arguments, but is given 1"),
        ({"bounds": [(0, 1.2)]}, "'coin' gave a distribution of NaN at p=1"),
        ({"bounds": [(0, np.inf)]}, "must be bounded"),
        ({"bounds": [(0, None)]}, "must be bounded"),
        ({"bounds": [(1, 0)]}, "must be below"),
        ({"bounds": [0, 1, 2]}, "a .low, high. pair"),
        ({"bounds": None}, "needs bounds"),
        ({"distribution": stats.norm, "bounds": [(0, 1e6)]}, "narrow the bounds"),
        ({"distribution": stats.poisson, "bounds": [(0, 1e9)]}, "narrow the bounds"),
        ({"distribution": lambda t: stats.norm(t), "bounds": [(0, 500)] * 2}, "narrow the bounds"),
        ({"distribution": lambda t: stats.norm(t), "bounds": [(0, 1e4)] * 3}, "narrow the bounds"),
        ({"distribution": lambda t: stats.norm(t * np.ones(5000))}, "1,000 numbers, not 5,000"),
        ({"symmetric": True}, "needs a multinomial over a Simplex"),
        ({"target": lambda p: np.log(p)}, "target function is infinite at p=0"),
        ({"target": lambda p: np.sqrt(p - 0.5)}, "target function is NaN at p=0"),
        ({"weight": lambda p: 1 / (1 - p)}, "weight function is infinite at p=1"),
        ({"criterion": "ratio", "oracle_risk": lambda p: p}, "ratio is infinite, at p=0"),
        ({"loss": lambda a, t: np.sqrt(abs(a - t))}, "not convex"),
        ({"loss": lambda a, t: (a - t - 0.1) ** 2}, "least at the target"),
        ({"loss": "log", "target": lambda p: 2 * p}, "needs a target that is a probability"),
        ({"loss": "square"}, "did you mean 'squared'"),
        ({"moments": [(lambda p: p, 2, None)]}, "no prior"),
        ({"moments": [(lambda p: p, np.nan, 1)]}, "each moment must be"),
        ({"constraints": [{"type": "ineq"}]}, "constraint must be a function"),
        ({"baselines": [lambda x: x]}, "must be a dict"),
        ({"constraints": [lambda p: -1]}, "leave no room"),
        (
            {"distribution": None, "simulator": lambda p, rng: 1 / 0},
            "simulator function raised Zero",
        ),
    ],
)
def test_each_fault_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        oracular.solve(Model(**{"distribution": coin, "bounds": [(0, 1)]} | arguments))


def test_ftpl_says_that_it_cannot_limit_the_prior():
    with pytest.raises(InputError, match="need the exchange driver"):
        oracular.solve(Model(coin, [(0, 1)], moments=[(lambda p: p, None, 0.2)]), driver="ftpl")


@pytest.mark.parametrize("data", [6, -1, 2.5, np.nan])
def test_data_that_the_model_cannot_give_are_refused(data):
    with pytest.raises(InputError, match=r"cannot give|NaN"):
        oracular.solve(Model(coin, [(0, 1)])).estimator(data)
