"""Estimation from counts."""

import math
from typing import ClassVar

import attrs
import numpy as np

from oracular import InputError, Model, ModelProblem, Simplex, option
from oracular.arrays import Floats
from oracular.games.game import Game
from oracular.problems import number, one_of, whole_number

_MOST_OUTCOMES = 20_000


@attrs.frozen(kw_only=True)
class Binomial(ModelProblem):
    """Estimate a proportion from a count of successes."""

    name = "binomial"
    example: ClassVar = {"trials": 20}

    trials: int = option(help="Number of trials.", check=whole_number(1, 10**9))
    low: float = option(help="Least possible p.", default=0.0, check=number(0, 1))
    high: float = option(help="Greatest possible p.", default=1.0, check=number(0, 1))
    loss: str = option(
        help="squared, absolute or log.",
        default="squared",
        check=one_of("squared", "absolute", "log"),
    )

    def game(self) -> Game:
        whole_number(1, _MOST_OUTCOMES)("trials", self.trials)  # an interval allows more
        return super().game()

    def model(self) -> Model:
        from scipy import stats

        return Model(
            lambda p: stats.binom(self.trials, p),
            [(self.low, self.high)],
            loss=self.loss,
            # Under log loss the plain proportion has infinite risk.
            baselines={"add-half": lambda x: (x + 0.5) / (self.trials + 1)}
            | (
                {}
                if self.loss == "log"
                else {"proportion": lambda x: np.clip(x / self.trials, self.low, self.high)}
            ),
        )


@attrs.frozen(kw_only=True)
class Poisson(ModelProblem):
    """Estimate a Poisson mean that lies between limits, perhaps above a known background."""

    name = "poisson"
    example: ClassVar = {"high": 10}

    low: float = option(help="Least possible mean.", default=0.0, check=number(0, 1e4))
    high: float | None = option(
        help="Greatest possible mean. `run` needs it.", default=None, check=number(1e-6, 1e4)
    )
    background: float = option(
        help="Known mean of further events in the count.", default=0.0, check=number(0, 1e9)
    )

    def game(self) -> Game:
        if self.high is None:
            raise InputError("poisson needs --high")
        return super().game()

    def model(self) -> Model:
        from scipy import stats

        return Model(
            lambda mean: stats.poisson(mean + self.background),
            [(self.low, math.inf if self.high is None else self.high)],
            baselines={
                "count": lambda x: x - self.background,
                "clipped-count": lambda x: np.clip(x - self.background, self.low, self.high),
            },
        )


@attrs.frozen(kw_only=True)
class _Cells(ModelProblem):
    cells: int = option(help="Number of categories.", check=whole_number(2, 12))
    trials: int = option(help="Number of draws.", check=whole_number(1, 1000))

    def __attrs_post_init__(self) -> None:
        if (outcomes := math.comb(self.trials + self.cells - 1, self.trials)) > _MOST_OUTCOMES:
            raise InputError(
                f"these sizes give {outcomes:,} possible rows of counts, "
                f"and the limit is {_MOST_OUTCOMES:,}"
            )


@attrs.frozen(kw_only=True)
class MultinomialProblem(_Cells):
    """Estimate the probabilities of categories from their counts."""

    name = "multinomial"
    example: ClassVar = {"cells": 3, "trials": 4}

    def model(self) -> Model:
        from scipy import stats

        return Model(
            lambda p: stats.multinomial(self.trials, p),
            Simplex(self.cells),
            symmetric=True,
            baselines={"proportions": lambda x: x / self.trials},
        )


@attrs.frozen(kw_only=True)
class MissingMass(_Cells):
    """Estimate the total probability of the categories that were not seen."""

    name = "missing-mass"
    example: ClassVar = {"cells": 3, "trials": 4}

    def model(self) -> Model:
        from scipy import stats

        def unseen(p: Floats, data: Floats) -> Floats:
            return np.asarray(np.einsum("k...,k...->...", p, 1.0 * (data == 0)))

        return Model(
            lambda p: stats.multinomial(self.trials, p),
            Simplex(self.cells),
            target=unseen,
            symmetric=True,
            baselines={"good-turing": lambda x: (x == 1).sum(axis=0) / self.trials},
        )
