"""The default tolerance, the starting atoms and the suggested settings, given a likelihood."""

import math
from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.domains import Simplex
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.draws import WeightedDraws
from oracular.models.grids.filling import MOST_FILLING
from oracular.models.grids.placement import MOST_ENTRIES, MOST_NODES
from oracular.models.grids.samples import SufficientSource
from oracular.models.grids.survey import Survey
from oracular.models.reductions.symmetry import sorted_point
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.parameter_sets import is_small_simplex, simplex_lattice, spread_over
from oracular.models.statement.payoff import Payoff

# The longest intervals, in standard deviations, on which the default is 1e-4 and 1e-3.
_LONGEST = {"moving": (12, 120), "kinked": (7, 70), "kinked on counts": (12, 20)}
_MOST_OUTCOMES = (400, 1400)  # with so few, any interval has those defaults
_LONGEST_KINKED, _LARGEST_MOVING = 450, 25
_MOST_ON_AN_INTERVAL = 2000  # atoms

FOR_NETWORKS = {"idle_rounds": 4, "min_weight": 0.5}
"""The settings suggested to the neural oracle, for any model."""


def default_tolerance(grids: Discretisation | None) -> float:
    """Return the gap that the table oracle can reach quickly, on `grids` or else on draws.

    A moving support or a kinked loss has a least favourable prior with no gaps between its atoms.
    The atoms needed then grow as length / √tolerance, and the work as their square or cube.
    """
    if grids is None:
        return 0.1
    domain, length, kinked = grids.survey.domain, grids.survey.length, grids.payoff.loss.kinked
    if kinked and length > _LONGEST_KINKED:
        raise InputError(
            f"the data tell apart {length:,.0f} standard deviations across the bounds, "
            f"and under a loss with a kink the limit is {_LONGEST_KINKED}: narrow the bounds"
        )
    parameters, gapless = domain.dim - isinstance(domain, Simplex), grids.support_moves or kinked
    if grids.support_moves and max(parameters, sum(grids.stepped)) > 1 and length > _LARGEST_MOVING:
        return 0.05
    if (
        parameters > 2
        or grids.coarse.size > MOST_NODES
        or sum(grids.stepped) > 1
        or (parameters > 1 and gapless)
    ):
        return 1e-2
    if not gapless:
        return 1e-4
    if any(grids.stepped):
        coarser = np.searchsorted(_LONGEST["kinked" if kinked else "moving"], length)
    else:
        coarser = min(
            np.searchsorted(_LONGEST["kinked on counts"], length),
            np.searchsorted(_MOST_OUTCOMES, grids.coarse.size),
        )
    return (1e-4, 1e-3, 1e-2)[coarser]


def tolerance_on_draws(survey: Survey, payoff: Payoff) -> float:
    """Return the default gap on weighted draws, which is finer where they cost little."""
    space, is_smooth = survey.space, not (payoff.loss.kinked or payoff.loss.jumps)
    is_summarised = isinstance(space, WeightedDraws) and isinstance(space.source, SufficientSource)
    is_small = survey.domain.dim == 1 or (survey.domain.dim == 2 and survey.length <= 60)
    return 0.05 if is_summarised and is_smooth and is_small else default_tolerance(None)


def suggestions(survey: Survey, payoff: Payoff, grids: Discretisation | None) -> dict[str, Any]:
    """Return values for the settings of the drivers and oracles, by name."""
    loss, is_interval = payoff.loss, survey.domain.dim == 1
    fills = bool(grids and grids.prior_fills)
    is_untidy = fills or grids is None or grids.support_moves or grids.has_dense_prior
    is_untidy |= bool(grids and loss.kinked and any(grids.stepped))
    return FOR_NETWORKS | {
        "certificate_share": 0.4,
        "resolution": survey.resolution,
        "most_atoms": _most_atoms(survey, payoff, grids),
        "adds_peaks": not fills,
        "drop_light_atoms": is_interval or grids is None or not loss.jumps,
        "tidying_rounds": 0 if is_untidy else 1,
        "most_tidied": 100,
        "linear_perturbation": False,
    }


def _most_atoms(survey: Survey, payoff: Payoff, grids: Discretisation | None) -> int:
    loss, dim, nodes = payoff.loss, survey.domain.dim, survey.space.size
    if grids and survey.is_factored:
        return MOST_FILLING if grids.prior_fills else 1600 if grids.support_moves else 800
    most = min(400 if loss.jumps and not loss.kinked else 800, MOST_ENTRIES // nodes)
    most = _MOST_ON_AN_INTERVAL if dim == 1 else most
    return most if grids or not survey.steps else 4000


def starting_atoms(problem: DecisionProblem, survey: Survey, most_atoms: int) -> Floats:
    """Return (atoms, parameters) about a standard deviation apart, and at most half the limit."""
    domain, length = survey.domain, survey.length
    if problem.model.symmetric:
        return sorted_point(simplex_lattice(domain.dim, 3 + length / 2.5, 250))
    if is_small_simplex(domain):
        atoms = simplex_lattice(domain.dim, 3 + length / 1.3, most_atoms // 2)
    elif domain.dim == 1:
        atoms = spread_over(domain, 9 + math.ceil(1.2 * length))
    elif domain.dim == 2:
        atoms = spread_over(domain, round(min((4 + length / 1.5) ** 2, most_atoms / 2)))
    else:
        atoms = survey.pilots
    if not problem.payoff.constrained:
        return atoms
    pool = np.concatenate([atoms, spread_over(domain, 2000)])
    feasible = pool[problem.payoff.constraints(pool).support()]
    return np.unique(np.concatenate([atoms, feasible]), axis=0)


def dense_atoms(grids: Discretisation, tolerance: float) -> Floats:
    """Return (atoms, 1) between which the risk rises by about half of `tolerance`.

    Under a kinked loss it rises by h² / 8 of itself between atoms h standard deviations apart.
    A short interval has a smaller risk, and so needs them closer. On discrete data the risk has
    only one peak for each outcome.
    """
    nodes, count = grids.space(tolerance).size, (grids.survey.length + 2) / math.sqrt(4 * tolerance)
    count = min(count, 2 * nodes, MOST_ENTRIES / nodes, 0.95 * _MOST_ON_AN_INTERVAL)
    return spread_over(grids.survey.domain, 9 + math.ceil(max(count, 1.2 * grids.survey.length)))
