"""Additive rules, Σ a(count) + k Σ b(count) over the symbols seen, and the best for a prior.

k is the number of symbols seen, as a share of the most that could be. Without b, the best worst
case is about 6% higher. a is the Miller–Madow term plus a correction, and both that and b are
linear between knots. A rule's risk is a quadratic in their values there, and exact.
"""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats, Ints
from oracular.games.oracles import Objective
from oracular.games.strategies import Ensemble, Estimator, Prior, Rule, StandaloneRule
from oracular.games.tables import Actions, Table, Tabulation
from oracular.numerics.cache import RowCache
from oracular_plugins.entropy.approximate_risk import RiskWithApproximation
from oracular_plugins.entropy.moments import CountMoments
from oracular_plugins.entropy.profiles import Profiles, Statistic, SymbolDraws

_RIDGE = 1e-8
MOST_SAMPLES_WITH_B = 300  # with more, b gives the risk peaks so narrow that searches miss them


@attrs.frozen(eq=False)
class AdditiveRule(Ensemble, StandaloneRule):
    """An additive estimator of entropy. Its members are always averaged.

    Attributes:
        sampling: The problem.
        knots: The counts between which the corrections are linear, (knots,).
        corrections: The correction to a, and then b, at each knot, (members, 2, knots). They are in
            nats, and divided by the observed frequency.
    """

    family = "entropy-additive"

    sampling: SymbolDraws
    knots: Floats
    corrections: Floats

    @classmethod
    def pooled(cls, rules: Sequence[Self]) -> Self:
        return attrs.evolve(rules[0], corrections=np.vstack([each.corrections for each in rules]))

    def terms(self) -> Floats:
        """Return a and b at each count from zero to the sample size, (2, counts), in nats."""
        counts = np.arange((samples := self.sampling.samples) + 1)
        terms = np.array([np.interp(counts, self.knots, each) for each in self.corrections.mean(0)])
        return np.asarray(terms * counts / samples + np.outer([1, 0], _base(counts, samples)))

    def statistic(self, rng: np.random.Generator) -> Statistic:
        """Return the rule as a function of profiles."""
        terms = self.sampling.per_nat * self.terms()
        return lambda profiles: estimates(terms, profiles, self.sampling.symbols)

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return self.sampling.estimator(self.statistic(rng))


def estimates(terms: Floats, profiles: Profiles, symbols: int) -> Floats:
    """Apply the rule whose a and b at each count are the rows of `terms`."""
    plain, scaled = (profiles.total(each[profiles.counts]) for each in terms)
    return np.asarray(
        plain + scaled * profiles.repeats.sum(axis=1) / min(symbols, len(terms[0]) - 1)
    )


def risk_of(terms: Floats, moments: CountMoments, scale: float) -> Objective:
    """Return the exact risk of the rule with those terms, times `scale`. b may be left out."""
    terms = terms if terms[1:].any() else terms[:1]
    rows = np.arange(len(terms))

    def at(counts: Ints) -> Floats:
        return np.stack([row[counts] for row in terms], axis=-2)

    def risks(atoms: Floats) -> Floats:
        found = moments.of(atoms, at, len(terms), with_seen=len(terms) > 1)
        return np.asarray(scale * found[:, rows[:, None] + rows, rows[:, None], rows].sum((1, 2)))

    return risks if len(terms) > 1 else RiskWithApproximation(risks, terms[0], scale)


class AdditiveTabulation(Tabulation):
    """The game among additive rules. The best of those is not Bayes, so it gives no lower bound.

    Args:
        sampling: The problem.
        moments: The moments for that problem.
        background: Points of `Levels`, of which each prior gets a little. Without them the
            corrections would be erratic at counts that the prior does not give.
    """

    exact = False
    coarsest_tolerance = 1e-3

    def __init__(self, sampling: SymbolDraws, moments: CountMoments, background: Floats) -> None:
        self._sampling, self._moments, samples = sampling, moments, sampling.samples
        self._samples, self._scale = samples, sampling.per_nat**2
        even = np.sin(np.linspace(0, np.pi / 2, 25)) ** 2 * samples
        spaced = np.concatenate([np.arange(1, 13), np.geomspace(12, 12 + samples / 8, 20), even])
        self._knots = np.unique(np.clip(np.rint(spaced), 1, samples))
        # b has fewer knots, and none close together among high counts, or the risk would have
        # narrow peaks where one symbol takes nearly every draw.
        wanted = np.append(np.geomspace(1, samples / 4, 10), np.linspace(samples / 4, samples, 8))
        few = np.unique(self._knots[abs(wanted[:, None] - self._knots).argmin(axis=1)])
        self._spread = np.array([np.interp(self._knots, few, each) for each in np.eye(len(few))])
        self._spread = self._spread[: None if samples <= MOST_SAMPLES_WITH_B else 0]
        self._grams = RowCache(self._grams_of)
        weight = 0.02 if len(self._spread) else 0.03
        self._background = weight * self._grams_of(background).mean(axis=0)
        # Keeps a term at zero where nothing at all has counts.
        self._background += _RIDGE * self._background[0, 0] * np.eye(len(self._background))

    def table(self, atoms: Floats) -> Table:
        return _Quadratics(self._grams(atoms), self._background)

    def bayes_rule(self, prior: Prior) -> Rule:
        actions = self.cached_problem(prior.atoms).bayes_actions(prior.weights[None])
        a, b = np.split(actions.mean[1:], [len(self._knots)])
        return AdditiveRule(self._sampling, self._knots, np.array([[a, b @ self._spread]]))

    def reply_risk(self, rule: Rule) -> Objective:
        assert isinstance(rule, AdditiveRule)
        return risk_of(rule.terms(), self._moments, self._scale)

    def _grams_of(self, atoms: Floats) -> Floats:
        """Return the matrix G of `_Quadratics` at each atom."""
        spread, width = self._spread, len(self._knots) + 1
        found = self._scale * self._moments.of(
            atoms, self._columns, width, with_seen=len(spread) > 0
        )
        if not len(spread):
            return found[:, 0]
        mixed, scaled = found[:, 1, :, 1:] @ spread.T, spread @ found[:, 2, 1:, 1:] @ spread.T
        return np.block([[found[:, 0], mixed], [mixed.mT, scaled]])

    def _columns(self, counts: Ints) -> Floats:
        """The Miller–Madow term, and then what each knot adds."""
        knots = np.arange(len(self._knots) + 1)
        place = np.interp(counts, self._knots, knots[1:])
        columns = np.maximum(1 - abs(place[..., None, :] - knots[:, None]), 0)
        columns *= (counts / self._samples)[..., None, :]
        columns[..., 0, :] = _base(counts, self._samples)
        return np.asarray(columns)


class _Quadratics(Table):
    """The risk at an atom is vᵀ G v, where v is 1 followed by the values at the knots."""

    def __init__(self, grams: Floats, background: Floats) -> None:
        self._grams, self._background = grams, background
        # Reading the matrices is what takes the time, and half of each will do.
        self._rows, self._columns = np.triu_indices(len(background))
        self._halves = grams[:, self._rows, self._columns].copy()
        self._twice = 2.0 - (self._rows == self._columns)

    def actions(self, weights: Floats, randomised: bool = False) -> Actions:
        grams = self._means(weights)
        best = np.linalg.solve(grams[:, 1:, 1:], -grams[:, 1:, :1])
        return Actions(np.append(1, best.mean(axis=0)))

    def risks(self, actions: Actions) -> Floats:
        products = actions.mean[self._rows] * actions.mean[self._columns]
        return np.asarray(self._halves @ (self._twice * products))

    def curvature(self, weights: Floats, actions: Actions) -> Floats:
        stiffness = self._means(weights[None])[0, 1:, 1:]
        slopes = np.tensordot(self._grams, actions.mean, 1)[:, 1:]
        root = np.linalg.solve(np.linalg.cholesky(stiffness), slopes.T)
        return np.asarray(2 * (root.T @ root))

    def _means(self, weights: Floats) -> Floats:
        means = np.empty((len(weights), *self._background.shape))
        halves = weights @ self._halves
        means[:, self._rows, self._columns] = means[:, self._columns, self._rows] = halves
        return means + self._background


def _base(counts: Ints, samples: int) -> Floats:
    """Return the Miller–Madow term of each count, in nats."""
    return np.asarray(special.entr(counts / samples) + (counts > 0) / (2 * samples))
