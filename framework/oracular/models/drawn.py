"""Models with a likelihood, but too much data to sum over: importance-weighted draws."""

from typing import TypedDict

import attrs
import numpy as np

from oracular.arrays import Bools, Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.listings import Listing
from oracular.games.oracles import Objective
from oracular.games.simulation import simulated_maximum, simulated_mean
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.games.tables import Equilibrium
from oracular.models.data_range import LikelihoodRange
from oracular.models.game import Rows
from oracular.models.likelihood import TOLERANCE, LikelihoodGame
from oracular.models.spaces import Drawn, Space
from oracular.models.survey import DRAWS
from oracular.models.table_rule import MULTIPLIERS, on_observations

_NOTE = "the rule was found on importance-weighted draws, and scored on fresh ones"
_MOST_DRAWS = 2_000_000
_CANDIDATES = 24


class DrawnGame(LikelihoodGame):
    """Its rules are exact posteriors, so applying one needs the model's code."""

    tolerance = 0.1
    certificate_share = 0.8
    tidying_rounds = 0
    climbing = (6, 6)
    refining = (2, 5)
    final_efforts = (1, 1)  # a risk costs much here, and the draws limit its precision
    _space: tuple[float, Space] | None = None

    def space(self, tolerance: float) -> Space:
        if self._space is None or self._space[0] != tolerance:
            count = int(np.clip(100 / tolerance**2, DRAWS, 2**17))
            self._space = (
                tolerance,
                Drawn(self.family, self.survey.pilots, count, np.random.default_rng(1)),
            )
        return self._space[1]

    def rule_of(self, prior: Prior, found: Equilibrium, tolerance: float) -> Rule:
        return self.bayes_rule(prior, tolerance, **{MULTIPLIERS: found.multipliers})

    def working_risk(self, rule: Rule) -> Objective:
        space = self.space(float(rule.shared[TOLERANCE][0]))
        values = self._rows(rule, np.random.default_rng(0))(space.nodes)
        return self.risk_on(space, values[None], rule.shared.get(MULTIPLIERS))

    def lower_bound(self, prior: Prior, context: Context) -> Bound | None:
        weights = self.payoff.constraints(prior.atoms).met_by(prior.weights)
        if weights is None:
            return None
        laws, offset = self.family.at(prior.atoms), weights @ self.payoff.offsets(prior.atoms)

        def least_posterior_loss(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            data = self.draws(atom, count, rng)
            likelihoods = _relative(laws.log_likelihood(data))
            log_mass, unit = self.weighted(likelihoods / (weights @ likelihoods), prior.atoms)
            return (
                unit
                * self.payoff.loss.least(log_mass, self.payoff.targets(prior.atoms, data), weights)
                - offset
            )

        return simulated_mean(
            least_posterior_loss, Prior(prior.atoms, weights), context, **_effort(context)
        )

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        peaks = self.max_oracle(context).maximise(
            self.working_risk(rule), self.domain, context.rng, prior.atoms
        )
        heaviest = prior.atoms[np.argsort(-prior.weights)[:_CANDIDATES]]
        hints = np.unique(np.concatenate([peaks.points[:_CANDIDATES], heaviest]), axis=0)
        rows, multipliers = self._rows(rule, context.rng), rule.shared.get(MULTIPLIERS)
        # The draws that the rule was fitted on can hide a peak, so fresh ones are searched too.
        fresh = Drawn(self.family, self.survey.pilots, 2 * DRAWS * context.effort, context.rng)
        unseen = self.risk_on(fresh, rows(fresh.nodes)[None], multipliers)
        more = self.final_search(context).maximise(unseen, self.domain, context.rng, hints)
        bound = simulated_maximum(
            self.sampler(rows, multipliers),
            np.concatenate([hints, more.points[:_CANDIDATES]]),
            context,
            **_effort(context),
        )
        return attrs.evolve(bound, note=_NOTE)

    def estimator(self, rule: Rule, rng: np.random.Generator) -> Estimator:
        outputs, excludes = len(self.payoff.headings), LikelihoodRange(self.survey).excludes
        return on_observations(self._rows(rule, rng), self.width, outputs, excludes)

    def excludes(self, rows: Floats) -> Bools:
        """Marks a row of data that is all but impossible at every parameter value, if any is."""
        return LikelihoodRange(self.survey).excludes(rows)

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        return self.curves(self.risk_of(self._rows(rule, context.rng), context), context)

    def _rows(self, rule: Rule, rng: np.random.Generator) -> Rows:
        laws, weights = self.family.at(rule.shared["atoms"]), rule.members["weights"]

        def block(data: Floats) -> Floats:
            likelihoods = _relative(laws.log_likelihood(data))
            if not rule.randomised:
                return self.bayes_values(rule, likelihoods, data, weights)
            # A prior of its own for each row is the same as flat weights on a tilted likelihood.
            tilted = likelihoods * np.maximum(
                weights[rng.integers(len(weights), size=len(data))].T, 1e-100
            )
            return self.bayes_values(rule, tilted, data, np.ones((1, len(tilted))))

        return lambda data: np.concatenate(
            list(map(block, Space.blocks(data, weights.shape[1] * self.width)))
        )


def _relative(logs: Floats) -> Floats:
    logs = np.maximum(logs, -1e300)
    return np.asarray(np.exp(logs - logs.max(axis=0)))


class _Effort(TypedDict):
    precision: float
    most_draws: int


def _effort(context: Context) -> _Effort:
    return {"precision": context.tolerance / 8, "most_draws": _MOST_DRAWS}
