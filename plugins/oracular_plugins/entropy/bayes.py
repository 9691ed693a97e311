"""Bayes rules, where every partition of the sample size can be listed.

The Bayes rule of a few atoms is erratic on samples that none of them explains, so its risk has
narrow peaks which a search can miss. So a light, diffuse background prior is added to every prior.
The cost to both bounds is of second order in its weight, and the lower bound leaves it out.
"""

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats, Ints
from oracular.games.oracles import Objective
from oracular.games.strategies import BayesRule, Estimator, Prior, Rule, StandaloneRule
from oracular.games.tables import Actions, FiniteProblem, MeanTable, Tabulation, Term
from oracular.numerics.blocks import in_blocks
from oracular_plugins.entropy import levels
from oracular_plugins.entropy.partitions import Partitions
from oracular_plugins.entropy.profiles import Profiles, Statistic, SymbolDraws


@attrs.frozen(eq=False)
class Background:
    """An equal mixture of symmetric Dirichlet priors, each on a random subset of the symbols.

    Attributes:
        components: The size of the subset and the concentration, (components, 2).
        weight: Its weight beside a prior of total weight one.
    """

    components: Floats
    weight: float

    @classmethod
    def spread_over(cls, symbols: int, weight: float) -> "Background":
        """Return a background that covers all sizes of support, from sparse to nearly uniform."""
        sizes, totals = np.unique(np.rint(np.geomspace(2, symbols, 8))), np.geomspace(1, 64, 7)
        return cls(np.array([(size, total / size) for size in sizes for total in totals]), weight)


@attrs.frozen(eq=False)
class PartitionRule(BayesRule, StandaloneRule):
    """The posterior mean of the entropy, under a prior on `Levels` atoms plus a background."""

    family = "entropy-bayes"

    sampling: SymbolDraws
    background: Background

    def statistic(self, rng: np.random.Generator) -> Statistic:
        """Return the rule as a function of profiles."""
        nodes = Partitions(self.sampling.symbols, self.sampling.samples)
        tabulation = PartitionTabulation(self.sampling, nodes, self.background)
        problem = tabulation.finite_problem(self.atoms)
        if not self.randomised:
            estimates = problem.bayes_actions(self.weights).mean[:, 0]
            return lambda profiles: estimates[nodes.index(profiles)]
        members = problem.row_weights(self.weights)

        def of_one_member(profiles: Profiles) -> Floats:
            seen = nodes.index(profiles)
            chosen = members[rng.integers(len(members), size=len(seen))]
            return tabulation.table(self.atoms, seen).paired_means(chosen)[:, 0]

        return of_one_member

    def estimator(self, rng: np.random.Generator) -> Estimator:
        return self.sampling.estimator(self.statistic(rng))


class PartitionTabulation(Tabulation):
    """Tables whose nodes are the partitions, and whose last row is the background prior."""

    def __init__(self, sampling: SymbolDraws, nodes: Partitions, background: Background) -> None:
        self._sampling, self._nodes, self._background = sampling, nodes, background
        self._background_row = law_and_mean(background.components, nodes.profiles, sampling.samples)

    def table(self, atoms: Floats, nodes: slice | Ints = slice(None)) -> MeanTable:
        log_law, mean = (each[nodes] for each in self._background_row)
        logs = np.vstack([self._nodes.log_law(atoms)[:, nodes], log_law])
        targets = np.empty_like(logs)
        targets[:-1], targets[-1] = levels.entropy(atoms)[:, None], mean
        return MeanTable(logs, self._sampling.per_nat * targets[:, :, None])

    def finite_problem(self, atoms: Floats) -> FiniteProblem:
        background = Term(slice(-1, None), prior=np.ones(1), weight=self._background.weight)
        return FiniteProblem(self.table(atoms), len(atoms) + 1, [Term(slice(-1)), background])

    def risk(self, actions: Actions) -> Objective:
        return summed_risk(actions, self._nodes, self._sampling.per_nat)

    def bayes_rule(self, prior: Prior) -> Rule:
        return PartitionRule(prior.atoms, prior.weights[None], self._sampling, self._background)


def summed_risk(actions: Actions, nodes: Partitions, per_nat: float) -> Objective:
    """Return the exact risk function of an estimate at each partition."""
    estimates = actions.mean[:, 0]
    squares = estimates**2 - (0 if actions.randomisation is None else actions.randomisation[:, 0])
    moments = np.column_stack([squares, -2 * estimates, np.ones_like(estimates)])

    def risks(atoms: Floats) -> Floats:
        # The law is computed fastest for a few hundred distributions together.
        means = in_blocks(lambda block: nodes.law(block) @ moments, atoms, limit=256)
        truths = per_nat * levels.entropy(atoms)
        return np.asarray((means * truths[:, None] ** np.arange(3)).sum(axis=1))

    return risks


def law_and_mean(mixture: Floats, profiles: Profiles, samples: int) -> tuple[Floats, Floats]:
    """Return each profile's log probability under a background, and its mean entropy in nats."""
    counts, seen = np.arange(samples + 1), profiles.repeats.sum(axis=1)
    orderings = special.gammaln(profiles.repeats + 1).sum(axis=1)
    logs, means = [], []
    for size, alpha in mixture:
        whole = size * alpha + samples
        rising = (
            special.gammaln(counts + alpha) - special.gammaln(alpha) - special.gammaln(counts + 1)
        )
        places = special.gammaln(size + 1) - special.gammaln(np.maximum(size - counts + 1, 0))
        scale = special.betaln(size * alpha, samples) + np.log(samples)
        logs.append(profiles.total(rising[profiles.counts]) + places[seen] + scale - orderings)
        each = (counts + alpha) / whole * special.digamma(counts + alpha + 1)
        unseen = (size - seen) * each[0]
        means.append(special.digamma(whole + 1) - profiles.total(each[profiles.counts]) - unseen)
    posterior = special.softmax(logs, axis=0)
    return special.logsumexp(logs, axis=0) - np.log(len(logs)), (posterior * means).sum(axis=0)
