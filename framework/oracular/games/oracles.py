"""The two easy problems that a driver solves a game with."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol, Self, TypeAlias, runtime_checkable

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.domains import Domain
from oracular.games.strategies import Prior, Rule

Objective: TypeAlias = Callable[[Floats], Floats]
"""Takes points, one a row, and gives a value for each."""


@runtime_checkable
class Differentiable(Protocol):
    """An objective that can also give its gradients, one a row."""

    def __call__(self, points: Floats, /) -> Floats: ...

    def with_gradient(self, points: Floats, /) -> tuple[Floats, Floats]:
        """Return the values, (points,), and the gradients, (points, parameters)."""


@attrs.frozen(eq=False)
class Response:
    """A Bayes oracle's reply to a prior.

    Attributes:
        prior: The prior.
        rule: The rule of least mean risk that the oracle found.
        risks: That rule's risk at each of the prior's atoms, (atoms,).
    """

    prior: Prior
    rule: Rule
    risks: Floats

    @property
    def value(self) -> float:
        """The rule's mean risk under the prior."""
        return float(self.prior.weights @ self.risks)


class BayesOracle(ABC):
    """Answers a prior with the rule of least mean risk.

    A registered oracle is built as `Oracle(game, context)`, and raises `InputError` if it cannot
    serve that game.

    Attributes:
        exact: Whether replies are Bayes rules. Only then is a reply's mean risk a lower bound.
        finest_default: If they are not, the game's default tolerance is no finer than this.
        idle_rounds: If they are not, a driver stops after this many rounds without progress.
        reweighting_rounds: The most steps that the default `solve_on_atoms` takes.
    """

    exact: bool = True
    finest_default: float = 0.05
    idle_rounds: int = 8
    reweighting_rounds: int = 200

    @abstractmethod
    def respond(self, prior: Prior) -> Response:
        """Return the best reply to a prior, in which some weights may be zero."""

    @abstractmethod
    def risk(self, rule: Rule) -> Objective:
        """Return the risk function of a reply, or of pooled replies to priors on the same atoms."""

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        """Return the reply to the least favourable prior on the atoms of `start`.

        No risk at an atom should exceed the mean risk by more than the relative `tolerance`. This
        default needs only `respond`: it moves weight towards the atoms of higher risk.
        """
        reply = best = self.respond(start)
        rate = 1.0
        for _ in range(self.reweighting_rounds):
            if best.risks.max() - best.value <= tolerance * abs(best.value):
                break
            excess = (reply.risks - reply.value) / (abs(reply.value) or 1)
            weights = reply.prior.weights * np.exp(np.clip(rate * excess, -1, 1))
            trial = self.respond(Prior(start.atoms, weights / weights.sum()))
            overshot = (trial.prior.weights - reply.prior.weights) @ trial.risks < 0
            reply, rate = trial, rate * (0.5 if overshot else 1.2)
            best = min(best, reply, key=lambda each: each.risks.max())
        return best


@attrs.frozen(eq=False)
class Peaks:
    """Local maxima of an objective, the highest first.

    Attributes:
        points: Where they are, (peaks, parameters).
        values: The objective there, (peaks,).
    """

    points: Floats
    values: Floats

    @classmethod
    def among(cls, points: Floats, values: Floats, domain: Domain, apart: float) -> Self:
        """Return the peaks among some candidates, by dropping each that is near a higher one.

        Args:
            points: The candidates, (points, parameters).
            values: The objective at each, (points,).
            domain: The parameter set.
            apart: The distance within which two points are one peak, as a share of the domain's
                width in every coordinate.
        """
        order = np.argsort(-values, kind="stable")
        unit = domain.to_unit(points[order])
        repeated = np.tril(distances(unit, unit) <= apart, -1).any(axis=1)
        return cls(points[order[~repeated]], values[order[~repeated]])


class MaxOracle(ABC):
    """Finds where an objective is highest. A registered oracle is built with no arguments."""

    @abstractmethod
    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        """Return every local maximum that the search finds, and at least one.

        Args:
            objective: Maps (points, parameters) to (points,). Call it only inside the domain.
            domain: The set to search.
            rng: The source of all random numbers.
            hints: Points near which peaks are likely, (points, parameters).
        """


def distances(some: Floats, others: Floats) -> Floats:
    """Return the maximum-norm distances between two sets of rows, (len(some), len(others))."""
    largest = np.zeros((len(some), len(others)))
    for mine, theirs in zip(some.T, others.T, strict=True):
        np.maximum(largest, abs(mine[:, None] - theirs), out=largest)
    return largest
