"""Picks the method for a model."""

import numpy as np

from oracular.games.domains import Box
from oracular.games.driver import FEW_PARAMETERS
from oracular.models.drawn import DrawnGame
from oracular.models.family import Family
from oracular.models.functions import Simulator, UserFunction
from oracular.models.game import ModelGame
from oracular.models.model import Model
from oracular.models.payoff import Payoff
from oracular.models.sets import domain_of
from oracular.models.sheared import ShearedGame
from oracular.models.simulated import SimulatorGame
from oracular.models.spaces import Product
from oracular.models.summed import SummedGame
from oracular.models.survey import spread_over, survey, with_abrupt_places
from oracular.models.symmetric import SymmetricGame


def game_for(model: Model) -> ModelGame:
    """Sums where the data allow them, else draws with their likelihoods, else a network."""
    domain = domain_of(model)
    if model.distribution is None:
        assert model.simulator is not None
        return SimulatorGame(model, Simulator(model.simulator, domain.dim, model.batched), domain)
    probes = np.concatenate(
        [
            domain.sample(5, np.random.default_rng(0)),
            domain.project(np.array([domain.low, domain.high])),
        ]
    )
    sides = np.random.default_rng(0).integers(2, size=(12, domain.dim))
    corners = np.unique(domain.project(np.where(sides, domain.high, domain.low)), axis=0)
    function = UserFunction("distribution", model.distribution, domain.dim)
    family = Family(function, probes, corners)
    if domain.dim <= FEW_PARAMETERS and type(domain) is Box:
        scattered = domain.sample(128, np.random.default_rng(1))
        family.find_roundings(scattered, domain.low, domain.high)
    found = survey(family, domain)
    payoff = Payoff(
        model, np.concatenate([found.pilots, spread_over(found.domain, 129)]), found.space.nodes
    )
    found = with_abrupt_places(found, payoff)
    if model.symmetric:
        return SymmetricGame(model, found, payoff)
    if not isinstance(found.space, Product):
        return DrawnGame(model, found, payoff)
    return (SummedGame if family.slope is None else ShearedGame)(model, found, payoff)
