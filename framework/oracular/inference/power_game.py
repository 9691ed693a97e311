"""The most powerful test of a composite null against one alternative, as a game.

The criterion has two terms: the chance of a miss under the alternative, and a ceiling on the chance
of rejection over the null. The multipliers of that ceiling are the least favourable prior.
"""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from oracular.arrays import Floats, cartesian_product
from oracular.errors import InputError
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.branch_and_bound import MOST_REAL_PARAMETERS
from oracular.games.domains import Box, Domain
from oracular.games.exchange import Exchange
from oracular.games.game import Context, Game
from oracular.games.oracles import BayesOracle, MaxOracle, Objective, Peaks, Response
from oracular.games.strategies import ArrayRule, Prior, Rule
from oracular.games.tables import ActionTable, FiniteProblem, Term
from oracular.inference import lattices
from oracular.inference.best_tests import BestTest
from oracular.inference.climbing import climb, pulled_inside
from oracular.inference.likelihood import RIGHT_ANGLE, Likelihood
from oracular.inference.outcomes import Outcomes, outcomes_of
from oracular.models.compile.likelihood_game import LikelihoodGame
from oracular.models.statement.model import Model, ModelProblem
from oracular.problems import number

_MOST_OUTCOMES = 300_000
_MOST_MISSED = 4  # peaks of the size that only its bound finds, each of which takes a new solve
_NULL_POINTS = 10  # for `verify`: so many heavy atoms, and as many other points
_CELL_ERROR = {1: 1e-5, 2: 1e-3}  # the power that cells could lose, by the number of statistics


def best_test(
    problem: ModelProblem,
    null: Callable[..., Any],
    against: float | Sequence[float],
    size: float = 0.05,
    tolerance: float = 1e-4,
) -> BestTest:
    """Find the most powerful test of a composite null against one alternative.

    Args:
        problem: A `Model` with finite bounds, or a problem that builds one. Its target is not used.
        null: A function of the parameters that is zero or more on the null.
        against: The parameter values of the alternative.
        size: The most that the test may reject with, anywhere in the null.
        tolerance: The relative width of the bracket on the power at which to stop.
    """
    size, tolerance = number(1e-6, 0.999)("size", size), number(1e-8, 1)("tolerance", tolerance)
    if not callable(null):
        raise InputError("null must be a function of the parameters that is ≥ 0 on the null")
    context, missed = Context(np.random.default_rng(0), tolerance), list[Floats]()
    driver = Exchange(most_rounds=40, tidying_rounds=0, drop_light_atoms=False, resolution=1e-3)
    for _ in range(1 + _MOST_MISSED):
        game = _PowerGame(problem, null, against, size, missed)
        for last in driver.rounds(game, game.tests, game.search, context):
            if last.converged:
                break
        searched = game.result(last.prior, last.rule, context)
        test, peak = game.with_bounded_size(searched, context)
        if peak is None or test.lower >= (1 - tolerance) * searched.lower:
            break
        missed.append(peak)
    return test


class _PowerGame(Game):
    """The game whose atoms are points of the null, in the coordinates of `Likelihood`.

    The risk at a point of the null is minus the power that is left once the test is scaled to have
    the right size there, to first order. So the game's value is minus the greatest power.
    The search also starts from `missed`, which are parameter values in the null.
    """

    unique_bayes_rule = False
    exact = True

    def __init__(
        self,
        problem: ModelProblem,
        null: Callable[..., Any],
        against: Any,
        size: float,
        missed: Sequence[Floats],
    ) -> None:
        self._problem, whole = problem, problem.model()
        stated = [whole.constraints] if callable(whole.constraints) else whole.constraints
        # The size of a test is its worst case on the null, where a rejection costs 1.
        self._null = Model(
            whole.distribution,
            whole.bounds,
            samples=whole.samples,
            constraints=[*stated, null],
            actions=[0, 1],
            loss=lambda rejects, *_: rejects,
        )
        self._model = model = Likelihood(self._null)
        if not model.is_compact:
            raise InputError("a best test needs finite bounds")
        self._against, self._size = model.checked(against, "against"), size
        margins = model.function("constraint", null, model.centre[None])
        if (margins(self._against[None]) >= 0).all():
            raise InputError("against lies in the null, where the null function is ≥ 0")
        self.domain = _NullSet(model)
        nodes, _ = lattices.resolved(model, lattices.even_nodes(self.domain.low, self.domain.high))
        steps = np.array([np.diff(each).mean() for each in nodes])
        # The points outside the null land on its boundary, where the prior mostly lies.
        points = self.domain.project(cartesian_product(nodes))
        points = points[model.allows(points)]
        self._points = points[np.unique((3 * points / steps).round(), axis=0, return_index=True)[1]]
        self._points = np.vstack([self._points, *(model.angles(each[None]) for each in missed)])
        values = np.vstack(
            [self._against, model.parameters(self._points[:: len(self._points) // 200 + 1])]
        )
        typical = model.family.draws(self._against, 1, np.random.default_rng(0))[0]
        outcomes = outcomes_of(model, model.at_values(values), 1e-12, typical)
        if outcomes is None or outcomes.size > _MOST_OUTCOMES:
            raise InputError(
                f"a best test needs counts with at most {_MOST_OUTCOMES:,} outcomes, "
                "or one or two measurements"
            )
        self._outcomes = outcomes
        self.tests = _NeymanPearson(model, outcomes, self._against, size, self._points)
        self.search = _NullSearch(model, self._points, steps)

    def start(self, context: Context) -> Floats:
        """The points of the null that the alternative's data would most favour."""
        fit = [np.log(each + 1e-300) for each in self.tests.grid]
        shape = self._outcomes.shape
        alternative = np.exp(self.tests.alternative).reshape(shape)
        axes = set(range(len(shape)))
        score = sum(logs @ alternative.sum(axis=tuple(axes - {at})) for at, logs in enumerate(fit))
        return self._points[np.argsort(-score)[: 6 * self._model.dim]]

    def max_oracle(self, context: Context) -> MaxOracle:
        return self.search

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        """Minus the power of the best test that has the right size on average over the prior."""
        outcomes = self._outcomes
        error = _CELL_ERROR[len(outcomes.axes)] if outcomes.continuous else 1e-10
        method = Method.QUADRATURE if outcomes.continuous else Method.EXACT_SUM
        power = self.tests.power(self.tests.respond(prior).rule)
        return Bound(-min(power + error, 1), method, error)

    def upper_bound(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        """Minus the power of a test, once it is scaled down to the right size."""
        risk, power = self.tests.risk(rule), self.tests.power(rule)
        peaks = self.search.maximise(risk, self.domain, context.rng)
        excess = max(max(peaks.values[0], risk(prior.atoms).max()) / power + 2, 1) * (1 + 1e-7)
        method = self.lower_bound(prior, context).method
        return Bound(-power / excess, method, maximum=Maximum.SEARCHED)

    def result(self, prior: Prior, rule: Rule, context: Context) -> BestTest:
        reached, model = self.upper_bound(rule, prior, context), self._model
        prior = prior.only(prior.weights > 1e-7)
        rejection = self.tests.rejection(rule) * -reached.value / self.tests.power(rule)
        heaviest = prior.atoms[np.argsort(-prior.weights)[:_NULL_POINTS]]
        others = context.rng.permutation(self._points)[:_NULL_POINTS]
        return BestTest(
            self._size,
            self._against,
            -reached.value,
            -self.lower_bound(prior, context).value,
            Prior(model.parameters(prior.atoms, on_bounds=True), prior.weights),
            tuple(model.names),
            {"method": str(reached.method), "maximum": str(reached.maximum)},
            [axis.values for axis in self._outcomes.axes],
            rejection.reshape(self._outcomes.shape),
            model.parameters(np.vstack([heaviest, others])),
            self._problem.name,
            self._problem.parameters(),
            self._problem,
        )

    def with_bounded_size(self, test: BestTest, context: Context) -> tuple[BestTest, Floats | None]:
        """Scale a test down to a bound on its size, if one can be had, and say where that peaks."""
        # No product of grids can follow a slanted edge between two measurements.
        if len(self._outcomes.continuous) > 1 or self._model.dim > MOST_REAL_PARAMETERS:
            return test, None

        def chances(rows: Floats) -> Floats:
            rejection = np.ravel(test.rejects(rows))
            return np.column_stack([1 - rejection, rejection])

        try:
            game = self._null.game()
            if not (isinstance(game, LikelihoodGame) and game.grids):
                return test, None
            size = game.assess(chances, context)
        except InputError:  # inference takes some models that a game does not
            return test, None
        share = min(test.size / size.bound.value, 1)
        evidence = test.evidence | {"maximum": str(size.bound.maximum)}
        lower, rejection = share * test.lower, share * test.rejection
        return attrs.evolve(test, lower=lower, rejection=rejection, evidence=evidence), size.worst


class _NeymanPearson(BayesOracle):
    """The best tests against priors on the null. Chances at `points` are computed only once."""

    def __init__(
        self, model: Likelihood, outcomes: Outcomes, against: Floats, size: float, points: Floats
    ) -> None:
        self._model, self._outcomes, self._size, self._points = model, outcomes, size, points
        self._every = np.arange(outcomes.size)
        logs = outcomes.log_masses(model.at_values(against[None]))
        self.alternative = outcomes.summed(logs, self._every).T.clip(-700)
        self.grid = self._masses(points)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        atoms, count = start.atoms, len(start.atoms)
        losses = np.array([[0.0, 1]] * count + [[1, 0]])  # of accepting, and of rejecting
        table = ActionTable(np.vstack([self._logs(atoms), self.alternative]), losses)
        terms = [Term(slice(count), ceiling=self._size), Term(slice(count, None), offsets=1.0)]
        found = FiniteProblem(table, count + 1, terms).solve(
            start.weights + 1e-3 / count, tolerance
        )
        multipliers = found.weights[:count] + 1e-300
        prior = Prior(atoms, multipliers / multipliers.sum())
        rule = ArrayRule("test", {"rejection": found.actions.mean[:, 1]})
        return Response(prior, rule, self.risk(rule)(atoms))

    def respond(self, prior: Prior) -> Response:
        """Neyman and Pearson's test of the prior's mixture against the alternative."""
        mixture = prior.weights @ np.exp(self._logs(prior.atoms))
        order = np.argsort(np.log(mixture) - self.alternative[0])
        rejection = np.empty(len(order))
        spent = np.cumsum(mixture[order]) - mixture[order]
        rejection[order] = np.clip((self._size - spent) / mixture[order], 0, 1)
        rule = ArrayRule("test", {"rejection": rejection})
        return Response(prior, rule, self.risk(rule)(prior.atoms))

    def risk(self, rule: Rule) -> Objective:
        rejection, power = self.rejection(rule), self.power(rule)

        def risks(points: Floats) -> Floats:
            masses = self.grid if points is self._points else self._masses(points)
            return power * (self._outcomes.chance(masses, rejection) / self._size - 2)

        return risks

    def rejection(self, rule: Rule) -> Floats:
        """The chance that a test rejects at each outcome, (outcomes,)."""
        assert isinstance(rule, ArrayRule)
        return np.asarray(rule.shared["rejection"])

    def power(self, rule: Rule) -> float:
        """The chance that a test rejects under the alternative."""
        return float(np.exp(self.alternative[0]) @ self.rejection(rule))

    def _masses(self, points: Floats) -> list[Floats]:
        return [np.exp(each) for each in self._outcomes.log_masses(self._model.at(points))]

    def _logs(self, atoms: Floats) -> Floats:
        logs = self._outcomes.log_masses(self._model.at(atoms))
        return self._outcomes.summed(logs, self._every).T.clip(-700)


@attrs.frozen(eq=False)
class _NullSearch(MaxOracle):
    """Climbs from the peaks among `_points`, a lattice on the null with the spacing `_steps`."""

    _model: Likelihood
    _points: Floats
    _steps: Floats

    def maximise(
        self,
        objective: Objective,
        domain: Domain,
        rng: np.random.Generator,
        hints: Floats | None = None,
    ) -> Peaks:
        values = objective(self._points)
        starts = self._points[lattices.peaks_among(self._points / self._steps, values, 40)]
        scales = np.broadcast_to(self._steps / 2, starts.shape)
        found = climb(
            self._model, lambda points, _: objective(points), starts, scales, precision=0.02
        )
        return Peaks.among(*found, domain, 1e-4)


class _NullSet(Box):
    def __init__(self, model: Likelihood) -> None:
        super().__init__(np.zeros(model.dim), np.full(model.dim, RIGHT_ANGLE))
        self._model = model

    def project(self, points: Floats) -> Floats:
        return pulled_inside(self._model, points)
