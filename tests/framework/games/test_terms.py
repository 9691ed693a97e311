"""The solver on fixed atoms, under criteria of several terms, against general solvers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from oracular.games.tables import ActionTable, FiniteProblem, MeanTable, Term

NO_START = np.zeros(0)


def proportion(trials):
    """Returns the table of a binomial proportion on a grid, and its risks written out plainly."""
    p = np.linspace(0.02, 0.98, 25)[:, None]
    mass = stats.binom.pmf(np.arange(trials + 1), trials, p)
    return MeanTable(np.log(mass), p[:, :, None]), lambda rule: (mass * (rule - p) ** 2).sum(axis=1)


def least(objective, margins, start):
    found = optimize.minimize(
        objective, start, constraints={"type": "ineq", "fun": margins}, tol=1e-13, method="SLSQP"
    )
    return found.fun


@given(st.integers(2, 8), st.floats(1.001, 1.3), st.floats(0, 4))
def test_restricted_bayes_has_the_least_mean_risk_under_its_ceiling(trials, slack, tilt):
    table, risks = proportion(trials)
    ceiling = slack / (4 * (1 + np.sqrt(trials)) ** 2)
    prior = np.exp(-tilt * np.linspace(0, 1, 25))
    prior /= prior.sum()
    terms = [Term(ceiling=ceiling), Term(prior=prior)]
    found = FiniteProblem(table, 25, terms).solve(NO_START, 1e-8)
    ours = risks(found.actions.mean[:, 0])
    start = np.linspace(0.2, 0.8, trials + 1)
    expected = least(lambda rule: prior @ risks(rule), lambda rule: ceiling - risks(rule), start)
    assert ours.max() <= ceiling * (1 + 1e-7)
    assert (prior @ ours, found.weights @ found.risks) == pytest.approx([expected] * 2, rel=1e-5)


@given(st.integers(2, 8), st.floats(1.05, 3))
def test_the_least_worst_case_among_rules_never_much_worse_than_another(trials, factor):
    table, risks = proportion(trials)
    usual = np.arange(trials + 1) / trials
    ceiling = factor * risks(usual)
    found = FiniteProblem(table, 25, [Term(), Term(ceiling=ceiling)]).solve(NO_START, 1e-8)
    ours = risks(found.actions.mean[:, 0])
    expected = least(
        lambda x: x[0],
        lambda x: np.append(x[0] - risks(x[1:]), ceiling - risks(x[1:])),
        np.append(1, usual),
    )
    assert (ours <= ceiling * (1 + 1e-6)).all()
    assert ours.max() == pytest.approx(expected, rel=1e-5)


@given(st.integers(5, 40), st.floats(0.01, 0.2), st.floats(0.6, 0.9))
def test_the_most_powerful_test_of_a_composite_null_is_the_one_sided_one(trials, size, against):
    p, counts = np.append(np.linspace(0.1, 0.5, 9), against)[:, None], np.arange(trials + 1)
    losses = np.array([[0.0, 1]] * 9 + [[1, 0]])  # of accepting, and of rejecting
    table = ActionTable(stats.binom.logpmf(counts, trials, p), losses)
    terms = [Term(slice(9), ceiling=size), Term(slice(9, None))]
    rejects = FiniteProblem(table, 10, terms).solve(NO_START, 1e-8).actions.mean[:, 1]
    null = stats.binom(trials, 0.5)
    neyman_pearson = np.clip((size - null.sf(counts)) / null.pmf(counts), 0, 1)
    chances = stats.binom.pmf(counts, trials, p)
    assert (chances[:9] @ rejects).max() <= size + 1e-8
    assert chances[9] @ rejects == pytest.approx(chances[9] @ neyman_pearson, abs=1e-6)
