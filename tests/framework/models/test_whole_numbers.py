"""Parameters whose bounds are a `range`, checked by summing the risk at every value."""

import math

import numpy as np
import pytest
from scipy import stats

import oracular
from oracular import InputError, Model
from oracular.games.verification import verify


def assert_tight(solution, highest):
    assert solution.converged
    assert solution.evidence["upper"]["maximum"] == "bounded"
    assert solution.lower * (1 - 1e-6) <= highest <= solution.upper


def test_capture_and_recapture(tmp_path):
    model = Model(lambda n: stats.hypergeom(n, 40, 30), [range(70, 601)], target=np.log)
    solution, x, n = oracular.solve(model), np.arange(31), np.arange(70, 601)[:, None]
    ways = [
        [math.comb(40, k) * math.comb(m - 40, 30 - k) for k in range(31)] for m in range(70, 601)
    ]
    chances = np.array(ways, float) / np.array(ways, float).sum(axis=1, keepdims=True)
    assert_tight(solution, (chances * (solution.estimator(x) - np.log(n)) ** 2).sum(axis=1).max())
    assert "every parameter value" in solution.evidence["upper"]["note"]
    assert np.isin(solution.prior.atoms, n).all()
    solution.save(tmp_path / "saved.json")
    assert all(
        each.holds for each in verify(oracular.load(tmp_path / "saved.json").with_model(model))
    )


@pytest.mark.parametrize("values", [range(3, 30, 4), range(12, 2, -1), range(4, 6)])
def test_every_function_gets_integers_of_the_range(values):
    sizes = {n: n for n in values}

    def size(n):
        assert isinstance(n, int)
        return sizes[n]

    model = Model(
        lambda n: stats.binom(size(n), 0.4), values, target=size, weight=lambda n: 1 + size(n) % 3
    )
    solution, x, n = oracular.solve(model), np.arange(max(values) + 1), np.array(values)[:, None]
    risks = stats.binom.pmf(x, n, 0.4) * (1 + n % 3) * (solution.estimator(x) - n) ** 2
    assert_tight(solution, risks.sum(axis=1).max())


@pytest.mark.parametrize("limit", [None, 6.3])
def test_a_whole_number_beside_a_real_one(limit):
    def law(n, p):
        assert np.issubdtype(np.asarray(n).dtype, np.integer)
        return stats.binom(n, p)

    constraints = [lambda n, p: limit - n * p] if limit else []
    model = Model(law, [range(4, 16), (0.4, 0.7)], target=lambda n, p: n, constraints=constraints)
    solution, x, n = oracular.solve(model), np.arange(16), np.arange(4, 16)[:, None, None]
    p = np.minimum(np.linspace(0.4, 0.7, 301)[:, None], (limit or 99) / n)
    assert_tight(
        solution, (stats.binom.pmf(x, n, p) * (solution.estimator(x) - n) ** 2).sum(2).max()
    )
    assert np.isin(solution.prior.atoms[:, 0], n).all()


def test_two_whole_numbers_under_a_constraint():
    model = Model(
        lambda good, total: stats.hypergeom(total, good, 6),
        [range(31), range(10, 31)],
        target=lambda good, total: good / total,
        constraints=[lambda good, total: good <= total],
    )
    solution, x = oracular.solve(model), np.arange(7)
    estimates = solution.estimator(x)
    risks = [
        stats.hypergeom.pmf(x, total, good, 6) @ (estimates - good / total) ** 2
        for total in range(10, 31)
        for good in range(total + 1)
    ]
    assert_tight(solution, max(risks))


def test_the_share_of_a_finite_population_against_its_closed_form():
    # Hodges and Lehmann (1950): the binomial's risk, with n raised by the finite population factor.
    total, drawn = 50, 10
    model = Model(
        lambda good: stats.hypergeom(total, good, drawn),
        [range(total + 1)],
        target=lambda g: g / total,
    )
    solution = oracular.solve(model)
    value = 0.25 / (1 + math.sqrt(drawn * (total - 1) / (total - drawn))) ** 2
    assert solution.lower <= value <= solution.upper <= value * (1 + 1e-4)


def test_too_many_values_to_try_are_searched():
    model = Model(lambda n: stats.poisson(n / 1e6), [range(10**6, 10**7)], target=np.log)
    solution = oracular.solve(model)
    assert solution.converged
    assert solution.evidence["upper"]["maximum"] == "searched"
    assert (solution.prior.atoms % 1 == 0).all()


@pytest.mark.parametrize("values", [range(0), range(5, 6), range(10**30)])
def test_a_range_that_is_too_short_or_too_long(values):
    with pytest.raises(InputError, match="two or more values"):
        oracular.solve(Model(stats.poisson, [values]))
