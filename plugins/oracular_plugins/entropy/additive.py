"""Additive rules, Σ a(count) + k Σ b(count) over the symbols seen, and the best for a prior.

k is the number of symbols seen, as a share of the most that could be. Without b, the best worst
case is about 6% higher. a is the Miller–Madow term plus a correction, and both that and b are
linear between knots. A rule's risk is a quadratic in their values there, and exact.
"""

import numpy as np
from scipy import special

from oracular.arrays import Floats, Ints
from oracular.games.oracles import BayesOracle, Objective, Response
from oracular.games.strategies import ArrayRule, Prior, Rule
from oracular.games.tables import Actions, FiniteProblem, Table
from oracular_plugins.entropy.moments import Moments
from oracular_plugins.entropy.sketch import SketchedRisk
from oracular_plugins.entropy.tallies import Tallies

FAMILY = "additive"
_RIDGE = 1e-8
MOST_SAMPLES_WITH_B = 300  # with more, b gives the risk peaks so narrow that searches miss them


def terms_of(rule: Rule, samples: int) -> Floats:
    """Rows of a and b at each count, in nats. Both are stored per draw, times the sample size."""
    if "corrections" in rule.members:  # in older results, which have no b
        stored = np.outer([1, 0], rule.members["corrections"].mean(axis=0))
    else:
        stored = rule.members["terms"].mean(axis=0)
    counts = np.arange(samples + 1)
    terms = np.array([np.interp(counts, rule.shared["knots"], each) for each in stored])
    return np.asarray(terms * counts / samples + np.outer([1, 0], _base(counts, samples)))


def estimates(terms: Floats, tallies: Tallies, symbols: int) -> Floats:
    """The rule with those terms, in nats."""
    plain, scaled = (tallies.total(each[tallies.counts]) for each in terms)
    return np.asarray(
        plain + scaled * tallies.repeats.sum(axis=1) / min(symbols, len(terms[0]) - 1)
    )


def risk_of(terms: Floats, moments: Moments, scale: float) -> Objective:
    """The exact risk of the rule with those terms, times `scale`. The row of b may be left out."""
    terms = terms if terms[1:].any() else terms[:1]
    rows = np.arange(len(terms))

    def at(counts: Ints) -> Floats:
        return np.stack([row[counts] for row in terms], axis=-2)

    def risks(atoms: Floats) -> Floats:
        found = moments.of(atoms, at, len(terms), with_seen=len(terms) > 1)
        return np.asarray(scale * found[:, rows[:, None] + rows, rows[:, None], rows].sum((1, 2)))

    return risks if len(terms) > 1 else SketchedRisk(risks, terms[0], scale)


class AdditiveOracle(BayesOracle):
    """The best additive rule is not the Bayes rule, so its mean risk bounds nothing.

    Each prior gets a little of some `background` atoms, or corrections at counts that it leaves
    unseen would be erratic.
    """

    exact = False
    finest_default = 0.0

    def __init__(self, moments: Moments, samples: int, scale: float, background: Floats) -> None:
        self._samples, self._scale, self._moments = samples, scale, moments
        even = np.sin(np.linspace(0, np.pi / 2, 25)) ** 2 * samples
        spaced = np.concatenate([np.arange(1, 13), np.geomspace(12, 12 + samples / 8, 20), even])
        self._knots = np.unique(np.clip(np.rint(spaced), 1, samples))
        # b has fewer knots, and none close together among high counts, or the risk would have
        # narrow peaks where one symbol takes nearly every draw.
        wanted = np.append(np.geomspace(1, samples / 4, 10), np.linspace(samples / 4, samples, 8))
        few = np.unique(self._knots[abs(wanted[:, None] - self._knots).argmin(axis=1)])
        self._spread = np.array([np.interp(self._knots, few, each) for each in np.eye(len(few))])
        self._spread = self._spread[: None if samples <= MOST_SAMPLES_WITH_B else 0]
        self._grams: dict[bytes, Floats] = {}
        self._latest: tuple[Floats, _Quadratics] | None = None
        weight = 0.02 if len(self._spread) else 0.03
        self._background = weight * self._grams_of(background).mean(axis=0)
        # Keeps a term at zero where nothing at all has counts.
        self._background += _RIDGE * self._background[0, 0] * np.eye(len(self._background))

    def respond(self, prior: Prior) -> Response:
        table = self._table(prior.atoms)
        actions = table.actions(prior.weights[None])
        a, b = np.split(actions.mean[1:], [len(self._knots)])
        rule = ArrayRule(
            FAMILY, {"knots": self._knots}, {"terms": np.array([[a, b @ self._spread]])}
        )
        return Response(prior, rule, table.risks(actions))

    def risk(self, rule: Rule) -> Objective:
        return risk_of(terms_of(rule, self._samples), self._moments, self._scale)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        problem = FiniteProblem(self._table(start.atoms), len(start.atoms))
        weights = problem.solve(start.weights, min(tolerance, 1e-3)).weights
        return self.respond(Prior(start.atoms, weights))

    def _table(self, atoms: Floats) -> "_Quadratics":
        if self._latest is None or not np.array_equal(self._latest[0], atoms):
            keys = [atom.tobytes() for atom in atoms]
            new = [index for index, key in enumerate(keys) if key not in self._grams]
            found = self._grams_of(atoms[new])
            known = self._grams | dict(zip([keys[index] for index in new], found, strict=True))
            grams = np.array([known[key] for key in keys])
            self._grams = dict(zip(keys, grams, strict=True))
            self._latest = (atoms.copy(), _Quadratics(grams, self._background))
        return self._latest[1]

    def _grams_of(self, atoms: Floats) -> Floats:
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
    return np.asarray(special.entr(counts / samples) + (counts > 0) / (2 * samples))
