"""Drivers and the table oracle, on a game of this file's own with a known answer."""

import itertools
import math

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oracular
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.domains import Box
from oracular.games.exchange import Exchange
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import Response
from oracular.games.problem import GameProblem
from oracular.games.strategies import BayesRule, Prior, Rule
from oracular.games.tables import MeanTable
from oracular.games.tabulated import TableOracle, TabulatedGame

FINE = np.linspace(0, 1, 4001)[:, None]


@attrs.define
class Coin(TabulatedGame):
    flips: int
    domain = Box(0, 1)
    parameter_names = ("p",)

    def table(self, atoms):
        log_mass = stats.binom.logpmf(np.arange(self.flips + 1), self.flips, atoms)
        return MeanTable(log_mass, atoms[:, :, None])

    def start(self, context):
        return np.array([[0.1], [0.35], [0.8]])

    def max_oracle(self, context):
        return GridSearch(101)

    def lower_bound(self, prior, context):
        return Bound(self.bayes_oracle(context).respond(prior).value - 1e-15, Method.EXACT_SUM)

    def upper_bound(self, rule, prior, context):
        highest = self.bayes_oracle(context).risk(rule)(FINE).max()
        return Bound(highest, Method.EXACT_SUM, maximum=Maximum.SEARCHED)

    def estimator(self, rule, rng):
        actions = self.table(rule.shared["atoms"]).actions(rule.members["weights"])
        return lambda heads: actions.mean[heads, 0]


@attrs.frozen
class CoinProblem(GameProblem):
    name = "coin"
    flips: int

    def game(self):
        return Coin(self.flips)


def context(tolerance=1e-6):
    return Context(np.random.default_rng(0), tolerance)


def minimax_risk(flips):
    return 1 / (4 * (1 + math.sqrt(flips)) ** 2)


@pytest.mark.parametrize("max_oracle", ["grid", "multistart"])
@pytest.mark.parametrize(("driver", "tolerance"), [("exchange", 1e-7), ("ftpl", 1e-2)])
@pytest.mark.parametrize("flips", [1, 4, 9])
def test_each_pairing_brackets_the_closed_form(flips, driver, tolerance, max_oracle):
    solution = oracular.solve(
        CoinProblem(flips), driver=driver, tolerance=tolerance, max_oracle=max_oracle
    )
    assert solution.converged
    assert solution.lower <= minimax_risk(flips) <= solution.upper * (1 + 1e-12)


def test_an_oracle_that_can_only_respond_is_enough():
    class Plain(TableOracle):
        solve_on_atoms = oracular.BayesOracle.solve_on_atoms

    solution = oracular.solve(
        CoinProblem(4), tolerance=1e-3, bayes_oracle=Plain(Coin(4), context())
    )
    assert solution.converged
    assert solution.estimator(np.arange(5)) == pytest.approx((np.arange(5) + 1) / 6, abs=0.01)


@given(st.integers(0, 1000))
def test_the_table_agrees_with_sums_written_out(seed):
    rng = np.random.default_rng(seed)
    atoms, weights = rng.random((4, 1)), rng.dirichlet(np.ones(4), size=3)
    mass = stats.binom.pmf(np.arange(6), 5, atoms)
    rules = (weights * atoms.T) @ mass / (weights @ mass)
    risks = (mass * (rules[:, None] - atoms) ** 2).sum(axis=2)
    oracle = TableOracle(Coin(5), context())
    replies = [oracle.respond(Prior(atoms, row)) for row in weights]
    averaged = BayesRule.pooled([reply.rule for reply in replies])
    assert replies[0].risks == pytest.approx(risks[0])
    assert oracle.risk(averaged)(atoms) == pytest.approx(
        (mass * (rules.mean(0) - atoms) ** 2).sum(1)
    )
    assert oracle.risk(attrs.evolve(averaged, randomised=True))(atoms) == pytest.approx(
        risks.mean(0)
    )


@given(st.integers(0, 1000))
def test_the_curvature_is_the_derivative_of_the_risks(seed):
    rng = np.random.default_rng(seed)
    table, weights = Coin(5).table(rng.random((4, 1))), rng.dirichlet(np.full(4, 5))
    ahead, behind = (
        np.array([table.risks(table.actions(row[None])) for row in weights + step * np.eye(4)])
        for step in (1e-6, -1e-6)
    )
    curvature = table.curvature(weights, table.actions(weights[None]))
    assert curvature == pytest.approx((behind - ahead) / 2e-6, abs=1e-7)


def test_a_program_can_step_a_driver_itself():
    game, terms = Coin(9), context(1e-9)
    rounds = Exchange().rounds(game, game.bayes_oracle(terms), GridSearch(), terms)
    first, *_, fourth = itertools.islice(rounds, 4)
    assert first.lower < fourth.lower <= minimax_risk(9) <= fourth.upper < first.upper


@pytest.mark.parametrize("driver", ["exchange", "ftpl"])
def test_stopping_early_leaves_true_bounds(driver):
    def interrupt(step, figures):
        raise KeyboardInterrupt

    for status, how in (("interrupted", {"watch": interrupt}), ("out of time", {"seconds": 1e-9})):
        solution = oracular.solve(CoinProblem(9), driver=driver, tolerance=1e-9, **how)
        assert (solution.outcome.status, solution.converged) == (status, False)
        assert solution.lower < minimax_risk(9) < solution.upper


def test_one_seed_gives_one_result():
    first, again, other = (
        oracular.solve(CoinProblem(4), driver="ftpl", tolerance=0.05, seed=seed).upper
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_bounds_that_cross_are_an_error(monkeypatch):
    monkeypatch.setattr(Coin, "lower_bound", lambda *_: Bound(1, Method.CLOSED_FORM))
    with pytest.raises(oracular.OracularError, match="cannot both hold"):
        oracular.solve(CoinProblem(4))


def test_a_value_of_zero_counts_as_converged():
    model = oracular.Model(
        lambda p: stats.binom(5, p),
        [(0, 1)],
        criterion="regret",
        oracle_risk=lambda p: (p - p * p) / 5,
    )
    solution = oracular.solve(model)
    assert solution.converged
    assert -1e-9 < solution.lower <= 0 <= solution.upper < 1e-9


class ArrayOracle(oracular.BayesOracle):
    """Replies with `Rule(family, shared, members)`, as an oracle that was written for 0.2 does."""

    def respond(self, prior):
        joint = prior.weights[:, None] * stats.binom.pmf(np.arange(5), 4, prior.atoms) + 1e-300
        means = (joint * prior.atoms).sum(axis=0) / joint.sum(axis=0)
        rule = Rule("means", {}, {"means": means[None]})
        return Response(prior, rule, self.risk(rule)(prior.atoms))

    def risk(self, rule):
        means = rule.members["means"].mean(axis=0)
        return lambda p: (stats.binom.pmf(np.arange(5), 4, p) * (means - p) ** 2).sum(axis=1)


class ArrayCoin(Coin):
    def bayes_oracle(self, context):
        return ArrayOracle()


@attrs.frozen
class ArrayCoinProblem(CoinProblem):
    def game(self):
        return ArrayCoin(self.flips)


@pytest.mark.parametrize("driver", ["exchange", "ftpl"])
def test_an_oracle_may_reply_with_arrays_by_name(driver):
    found = oracular.solve(ArrayCoinProblem(4), driver=driver, tolerance=0.05)
    assert found.lower <= 1 / 36 <= found.upper <= 1.05 * found.lower
    rule = found.outcome.best.rule
    assert np.array_equal(
        Rule.from_record(rule.to_record()).members["means"], rule.members["means"]
    )
