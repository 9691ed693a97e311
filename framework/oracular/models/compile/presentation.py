"""What is shown beside a model's bounds: its baselines, its risk curves and its rule."""

import contextlib
import functools
from typing import TypeAlias

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound
from oracular.games.context import Context
from oracular.games.domains import Domain
from oracular.games.driver import FEW_PARAMETERS
from oracular.games.listings import RISK, SIMULATED, Listing, MeanRisks, Presentation
from oracular.games.oracles import Objective
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Estimator, Prior, Rule
from oracular.models.certificates.bayes_risk import bayes_risk
from oracular.models.certificates.simulation import Assessment
from oracular.models.compile.likelihood_game import REFERENCE, LikelihoodGame
from oracular.models.compile.simulator_game import SimulatorGame
from oracular.models.grids.posterior import PosteriorRule
from oracular.models.reductions.symmetry import folded, in_every_order
from oracular.models.statement.parameter_sets import spread_over
from oracular.models.statement.rules import ModelRule, on_observations
from oracular.models.typical.known import BaselineRule
from oracular.models.typical.likelihood import NAME as LIKELIHOOD

ModelGame: TypeAlias = LikelihoodGame | SimulatorGame

_PATH = (
    "The path runs straight from the middle of the set, at 0, to the riskiest of a sample of "
    "parameters for this estimator, at 1, and to the one farthest from that, at −1."
)
_MOMENTS = (
    "The bounds are on the mean risk under priors that meet the moments, so the risk at one "
    "parameter can be above them."
)
_SORTED = "Each atom stands for all its orderings, which share its weight equally."

_MEAN_TOLERANCE = 1e-2
_MOST_ENTRIES_FOR_MEAN = 3e7  # about a second


class ModelPresentation(Presentation):
    """The presentation of either kind of game that a model compiles to."""

    def __init__(self, game: ModelGame) -> None:
        self._game, self._problem = game, game.problem
        self._assessed: dict[str, Assessment] | None = None

    def baselines(self, context: Context) -> dict[str, Bound]:
        return {name: each.bound for name, each in self._assessments(context).items()}

    def mean_risks(self, rule: Rule, upper: Bound, context: Context) -> MeanRisks | None:
        if not isinstance(game := self._game, LikelihoodGame):
            return None
        criteria, risk = game.criteria(context), self._risk(rule, context)
        weight = criteria.weight(2)

        def mean(risk: Objective) -> float:
            values = risk.roughly if isinstance(risk, SimulatedRisk) else risk
            return float(weight.weights @ values(weight.atoms))

        def least_risk(prior: Prior) -> Bound | None:
            """This prior has far more atoms than a least favourable one, so its sum is rougher."""
            if game.grids is None:
                return game.lower_bound(prior, attrs.evolve(context, tolerance=4 * game.tolerance))
            rough = attrs.evolve(context, tolerance=max(context.tolerance, _MEAN_TOLERANCE))
            return bayes_risk(game.grids, prior, rough, _MOST_ENTRIES_FOR_MEAN)

        lower = None
        if game.fits_in_one_table(context):
            lower = criteria.mean_lower_bound(risk, upper, least_risk)
        theirs = {name: mean(each.risk) for name, each in self._assessments(context).items()}
        return MeanRisks(mean(risk), lower, theirs, context.typical is None)

    def trade_off(self, prior: Prior, lower: float, context: Context) -> Listing | None:
        game = self._game
        if not isinstance(game, LikelihoodGame) or self._problem.payoff.constrained:
            return None
        if not game.fits_in_one_table(context):
            return None
        prior = folded(prior) if self._problem.model.symmetric else prior
        return Listing(("worst case", "mean risk"), game.criteria(context).trade_off(prior, lower))

    def baseline_estimators(self) -> dict[str, Estimator]:
        game, problem = self._game, self._problem
        if not isinstance(game, LikelihoodGame):
            return {}
        estimate = game.baselines.estimator(LIKELIHOOD)
        outputs = len(problem.payoff.headings)
        return {LIKELIHOOD: on_observations(estimate, problem.width, outputs, game.excludes)}

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        """Return the risks on a grid or, with more than two parameters, along a path."""
        game, usual = self._game, self._assessments(context)
        constrained = self._problem.payoff.constrained
        risks = [self._risk(rule, context), *(each.risk for each in usual.values())]
        simulated, is_path = isinstance(risks[0], SimulatedRisk), game.domain.dim > FEW_PARAMETERS
        names, inputs = game.parameter_names, curve_points(game.domain, risks[0])
        atoms = inputs
        if is_path:
            places = np.linspace(-1, 1, 31 if simulated else 201)
            atoms = _path(game.domain, places, atoms, risks[0](atoms))
            names, inputs = ("place on the path", *names), np.column_stack([places, atoms])
        on_draws = isinstance(rule, PosteriorRule | BaselineRule)
        notes = {_PATH: is_path, SIMULATED: simulated or on_draws, _MOMENTS: constrained}
        return Listing(
            (*names, RISK, *usual),
            np.column_stack([inputs, *(each(atoms) for each in risks)]),
            len(names),
            len(usual),
            quantity="risk at one parameter (the bounds are on its mean)" * constrained,
            note=" ".join(note for note, applies in notes.items() if applies),
            is_path=is_path,
        )

    def rule_table(self, rule: Rule) -> Listing | None:
        return rule.listing() if isinstance(rule, ModelRule) else None

    def note_on(self, prior: Prior) -> str:
        is_sorted = self._problem.model.symmetric and (np.diff(prior.atoms) <= 1e-12).all()
        return _SORTED if is_sorted and in_every_order(prior) is None else ""

    def _risk(self, rule: Rule, context: Context) -> Objective:
        """A posterior's risk is taken on weighted draws, since it is needed at many points."""
        if isinstance(rule, PosteriorRule) and isinstance(self._game, LikelihoodGame):
            return rule.risk_on(
                self._game.draws(context.tolerance), self._problem.payoff, context.rng
            )
        if isinstance(rule, BaselineRule):
            return self._game.baselines.assessment(rule.name, context).risk
        return self._game.risk_of(rule, context)

    def _assessments(self, context: Context) -> dict[str, Assessment]:
        game, problem = self._game, self._problem
        if problem.payoff.constrained:
            if problem.model.baselines:
                raise InputError("a model with moments cannot have baselines")
            return {}
        if self._assessed is None:
            assess = functools.partial(game.baselines.assessment, context=context)
            found = {name: assess(name) for name in problem.model.baselines}
            if callable(context.never_worse_than):
                reference = problem.users_estimator(context.never_worse_than)
                found[REFERENCE] = game.assess(reference, context)
            if isinstance(game, LikelihoodGame):
                with contextlib.suppress(InputError):  # its risk is infinite, or too costly
                    found[LIKELIHOOD] = assess(LIKELIHOOD)
            self._assessed = found
        return self._assessed


def curve_points(domain: Domain, risk: Objective) -> Floats:
    """Return the (points, parameters) at which to draw a risk: fewer if it is simulated."""
    count = 49 if isinstance(risk, SimulatedRisk) else 401 if domain.dim == 1 else 961
    return spread_over(domain, count)


def _path(domain: Domain, places: Floats, atoms: Floats, risks: Floats) -> Floats:
    middle, worst = atoms.mean(axis=0), atoms[risks.argmax()]
    farthest = atoms[np.linalg.norm((atoms - worst) / domain.width, axis=1).argmax()]
    ends = np.where(places[:, None] < 0, farthest, worst)
    return domain.project(middle + abs(places)[:, None] * (ends - middle))
