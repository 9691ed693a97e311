"""Compiles a `Model` to a game. `ModelProblem` calls the functions here by this module's path."""

import contextlib
import functools

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.domains import Box, Domain
from oracular.games.driver import FEW_PARAMETERS
from oracular.games.game import Game
from oracular.games.problem import Experiment, Observations
from oracular.games.strategies import Estimator
from oracular.models.compile.likelihood_game import LikelihoodGame
from oracular.models.compile.presentation import ModelGame, ModelPresentation
from oracular.models.compile.simulator_game import SimulatorGame
from oracular.models.compile.summarised_game import SummarisedGame
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.factored import factored_survey
from oracular.models.grids.samples import survey_of_sample
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey, law_is_steep, survey, with_discontinuities
from oracular.models.laws.family import Family
from oracular.models.reductions.decorrelation import Decorrelation
from oracular.models.reductions.reduction import DataReduction
from oracular.models.reductions.sufficiency import Sufficiency
from oracular.models.reductions.summarising import Summarising
from oracular.models.reductions.symmetry import Symmetry
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.functions import UserFunction, UserSimulator
from oracular.models.statement.log_scale import LogScale
from oracular.models.statement.model import Model
from oracular.models.statement.parameter_sets import domain_of, spread_over
from oracular.models.statement.payoff import Payoff
from oracular.models.statement.reading import read_rows
from oracular.sheets import Sheet

DATA_REDUCTIONS: tuple[type[DataReduction], ...] = (Decorrelation, Sufficiency)
"""Each that accepts a model is applied in turn, before its grids are placed."""


def compiled(model: Model) -> ModelGame:
    """Return the game: by sums if the data allow, else by weighted draws, else by a network."""
    domain = domain_of(model)
    if model.distribution is None:
        assert model.simulator is not None
        source = UserSimulator(model.simulator, domain.dim, model.whole_parameters, model.batched)
        return SimulatorGame(model, source, domain)
    family = _family_of(model, domain)
    whole = functools.partial(_likelihood_game, model, domain, family)
    # Draws of no known form are simulated. A fault in the model shows again on that route.
    with contextlib.suppress(InputError):
        if Summarising.accepts(model, family):
            reduction = Summarising(family, domain)
            problem, _, grids = _surveyed(model, domain, reduction.apply(family), family)
            if grids:
                return SummarisedGame(problem, grids, reduction, whole)
    return whole()


def _likelihood_game(model: Model, domain: Domain, family: Family) -> LikelihoodGame:
    reductions = []
    for kind in DATA_REDUCTIONS:
        if kind.accepts(model, family):
            reductions.append(kind(family, domain))
            family = reductions[-1].apply(family)
    return LikelihoodGame(*_surveyed(model, domain, family, family), reductions)


def _surveyed(
    model: Model, domain: Domain, family: Family, observed: Family
) -> tuple[DecisionProblem, Survey, Discretisation | None]:
    """Survey the laws `family`, and place any grids. The user's rows are draws of `observed`."""
    if domain.dim <= FEW_PARAMETERS and type(domain) is Box:
        family.find_roundings(domain.sample(128, np.random.default_rng(1)), domain.low, domain.high)
    reads_data = (
        model.target is not None and UserFunction("target", model.target, domain.dim).takes_data
    )
    is_choice, surveyed = model.actions is not None, survey
    if (is_choice or model.loss in ("squared", "log")) and not reads_data:
        surveyed = functools.partial(factored_survey, is_choice=is_choice)
    found = (not reads_data and survey_of_sample(family, domain)) or surveyed(family, domain)
    pilots, nodes = np.vstack([found.pilots, spread_over(found.domain, 129)]), found.space.nodes
    payoff = Payoff(model, pilots, nodes)
    found = with_discontinuities(found, payoff)
    is_summed, symmetry = isinstance(found.space, ProductGrid), None
    if Symmetry.accepts(model, family):
        symmetry = Symmetry(model, family, payoff, domain, nodes if is_summed else None)
    problem = DecisionProblem(
        model, family.function, found.domain, payoff, observed.width, observed.draws
    )
    if law_is_steep(found):
        problem.log_scale = LogScale.deepest(found.domain)
    return problem, found, Discretisation(found, payoff, symmetry) if is_summed else None


def presentation_of(game: Game) -> ModelPresentation | None:
    """Return what to show for a compiled model, or None for any other game."""
    return ModelPresentation(game) if isinstance(game, ModelGame) else None


def experiment_of(game: Game) -> Experiment | None:
    """Return how to simulate a compiled model, or None for any other game."""
    if not isinstance(game, ModelGame):
        return None
    problem = game.problem

    def losses(rule: Estimator, atom: Floats, count: int, rng: np.random.Generator) -> Floats:
        return problem.sampler(lambda rows: rule(rows).reshape(len(rows), -1))(atom, count, rng)

    return Experiment(losses, problem.width, averaged=problem.payoff.constrained)


def observations_in(sheet: Sheet, column: str | None, game: ModelGame) -> Observations:
    """Read one observation from each row, and refuse any that the model cannot give."""
    problem = game.problem
    return read_rows(sheet, column, problem.width, problem.payoff.headings, game.excludes)


def _family_of(model: Model, domain: Domain) -> Family:
    assert model.distribution is not None
    function = UserFunction("distribution", model.distribution, domain.dim, model.whole_parameters)
    ends = domain.project(np.array([domain.low, domain.high]))
    probes = np.concatenate([domain.sample(5, np.random.default_rng(0)), ends])
    sides = np.random.default_rng(0).integers(2, size=(12, domain.dim))
    corners = np.unique(domain.project(np.where(sides, domain.high, domain.low)), axis=0)
    return Family(function, probes, corners, model.samples or 1)
