"""The branches of a user's function, against the function itself."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

from oracular.models.statement.branches import branches_of, on_symbols
from oracular.models.statement.functions import NumericFunction

# Round values give ties, on which strict and weak comparisons differ.
POINTS = np.vstack(
    [list(itertools.product([0.25, 0.5, 1], repeat=3)), np.random.default_rng(0).random((200, 3))]
)


def traced(*functions, most=32):
    wrapped = [NumericFunction("target", each, 3) for each in functions]
    return branches_of(lambda at: [on_symbols(each, at) for each in wrapped], 3, most)


def in_place(p, q, r):
    total = p
    total += 2 * q
    if total > 1 and not r:
        return 0
    return total if p != q else -r


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda x: np.array([1, -2, 3]) @ np.log(x) + special.expit(x[0]), 1),
        (lambda p, q, r: abs(p - q) ** 1.5 / r, 2),
        (lambda p, q, r: max(p, q) - np.minimum(p, q), 3),
        (lambda x: np.max(x, axis=0), 4),
        (lambda x: np.abs(x - 0.5).sum(axis=0), 8),
        (lambda x: sorted(x)[1], 6),
        (lambda p, q, r: np.where(p > q, p, np.clip(r, 0.3, 0.6)), 6),
        (lambda p, q, r: [np.sign(p - q), 1.0 * ~(q >= p), r], 3),
        (lambda p, q, r: 1.0 * (p > np.array([0.25, 0.5])), 4),
        (in_place, 5),
    ],
)
def test_each_point_lies_on_a_branch_that_gives_its_value(function, count):
    branches = traced(function)
    truths = np.array(
        [np.ravel(function(*x) if _is_spread(function) else function(x)) for x in POINTS]
    )
    margins = np.array([each.margins(POINTS).min(axis=1, initial=1) for each in branches])
    agrees = np.array([np.isclose(it.formulas[0](POINTS), truths).all(axis=1) for it in branches])
    assert len(branches) <= count
    assert (agrees & (margins >= 0)).any(axis=0).all()
    assert agrees[:, 27:][margins[:, 27:] > 0].all()


def _is_spread(function):
    return function.__code__.co_argcount == 3


def test_two_functions_answer_one_comparison_alike():
    branches = traced(lambda p, q, r: 1.0 * (p > q), lambda p, q, r: 1.0 * (q - p >= 0))
    assert sorted([it.constants[0] for it in each.formulas] for each in branches) == [
        [0, 1],
        [1, 0],
    ]


def endless(p, q, r):
    while p > q:
        p = p / 2
    return p


@pytest.mark.parametrize(
    "function", [lambda p, q, r: math.exp(p), lambda p, q, r: [1, 2][int(p)], endless]
)
def test_a_function_that_needs_numbers_has_no_branches(function):
    assert traced(function) is None


def test_too_many_branches_are_not_followed():
    assert traced(lambda x: np.abs(x - 0.5).sum(axis=0), most=7) is None
