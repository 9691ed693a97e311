"""The risk of maximum likelihood, which is too costly to scan as a user's estimator is."""

import functools

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.context import Context
from oracular.games.oracles import Objective
from oracular.games.simulation import simulated_maximum
from oracular.models.certificates import sampling
from oracular.models.certificates.search import Searches
from oracular.models.certificates.simulation import Assessment
from oracular.models.grids.axes import GaussGrid, ValueGrid
from oracular.models.grids.cover import Cover
from oracular.models.grids.discretisation import Discretisation
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.tables import risk_on
from oracular.models.typical.likelihood import MaximumLikelihood
from oracular.models.typical.likelihood_on_grids import MOST_CLIMBS, by_statistic, interpolated

_INTERPOLATED = "its peaks and its curve are for estimates interpolated from a subgrid of the data"
_NOTE = "the likelihood was maximised over a grid, since the distribution does not broadcast"


class LikelihoodBaseline:
    """Maximum likelihood for one model, computed once at the nodes of its sample space.

    Attributes:
        estimator: The estimator itself, for rows of data.
    """

    def __init__(self, searches: Searches, nodes: Discretisation | Cover, tolerance: float) -> None:
        self._searches, self._nodes, self._tolerance = searches, nodes, tolerance
        self._problem, self._survey = searches.problem, searches.survey
        self.estimator = MaximumLikelihood(self._survey, self._problem.payoff)
        self._on_nodes = self.estimator
        if isinstance(nodes, Cover):
            self._on_nodes = MaximumLikelihood(self._survey, self._problem.payoff, nodes.source)

    @property
    def risk(self) -> Objective:
        """Its risk function, on grids. Raises `InputError` if that is infinite or too costly."""
        return self._risks[0]

    def assess(self, context: Context) -> Assessment:
        """Return its worst case. The error allowed for is the change on coarser nodes."""
        problem, space = self._problem, self._survey.space
        note = "" if space.family.batches else _NOTE
        self._check_cost()
        if isinstance(self._nodes, Cover):
            found = sampling.assess(self._searches, self._nodes, self._at, context)
            return attrs.evolve(
                found, bound=attrs.evolve(found.bound, note=note or found.bound.note)
            )
        grid, maximisers = self._by_statistic[0]
        if self._survey.is_factored and maximisers is None and grid.size > 2 * MOST_CLIMBS:
            return self._by_interpolation(grid, context)
        peaks = self._searches.for_driver(context).maximise(self.risk, problem.domain, context.rng)
        top, near = peaks.values[0], peaks.points[:8]
        error = 2 * abs(self.risk(near) - self._risks[-1](near)).max()
        error += abs(top) * (1e-6 if grid.method is Method.EXACT_SUM else 1e-4)
        bound = Bound(top + error, grid.method, error, Maximum.SEARCHED, note=note)
        return Assessment(self.risk, bound, peaks.points[0])

    def _by_interpolation(self, space: ProductGrid, context: Context) -> Assessment:
        """Sum the risk of interpolated estimates, and simulate what true ones add at its peaks."""
        payoff, domain = self._problem.payoff, self._problem.domain
        rough = self._at(space.nodes, interpolated(self.estimator, space, self._survey))
        risk = risk_on(payoff, space, rough[None])
        peaks = self._searches.for_driver(context).maximise(risk, domain, context.rng)

        def sample(atom: Floats, count: int, rng: np.random.Generator) -> Floats:
            drawn = rng.choice(space.size, count, p=space.masses(atom[None])[0])
            nodes, index = np.unique(drawn, return_inverse=True)
            targets = payoff.targets(atom[None], space.nodes)
            true, approximate = (
                payoff.loss.each(values, targets)[0]
                for values in (self._at(space.nodes[nodes]), rough[nodes])
            )
            added = payoff.weights(atom[None]) * (true - approximate)
            return np.asarray(risk(atom[None]) + added[index])

        bound = simulated_maximum(
            sample, peaks.points[:3], context, precision=0.01, most_draws=2**14
        )
        return Assessment(risk, attrs.evolve(bound, note=_INTERPOLATED), peaks.points[0])

    def _check_cost(self) -> None:
        if not self._on_nodes.is_affordable:
            raise InputError("this model is too large for the risk of maximum likelihood")

    @functools.cached_property
    def _risks(self) -> list[Objective]:
        self._check_cost()
        return [
            risk_on(self._problem.payoff, space, self._at(space.nodes, maximisers)[None])
            for space, maximisers in self._by_statistic
        ]

    @functools.cached_property
    def _by_statistic(self) -> list[tuple[ProductGrid, Floats | None]]:
        """The grids, each with the maximisers at its nodes if those can be had line by line."""
        method, domain = self.estimator, self._problem.domain
        tries = self._survey.is_factored and self._survey.space.family.batches
        return [(it, by_statistic(method, it, domain) if tries else None) for it in self._spaces()]

    def _at(self, nodes: Floats, maximisers: Floats | None = None) -> Floats:
        if maximisers is None:
            maximisers = self._on_nodes.parameters(nodes)
        values = self.estimator.estimates(maximisers, nodes)
        if self._problem.model.loss == "log" and np.isin(values, [0, 1]).any():
            raise InputError("maximum likelihood rules out what can happen: its risk is infinite")
        return values

    def _spaces(self) -> list[ProductGrid]:
        """Fine nodes and then, unless those are exact, coarser ones."""
        grids = self._nodes
        assert isinstance(grids, Discretisation)
        space = grids.space(self._tolerance)
        continuous = sum(not isinstance(axis, ValueGrid) for axis in space.axes)
        if not continuous:
            return [space]
        if any(grids.stepped) or space.size <= 2000:
            parts = (2, 1) if any(grids.stepped) else (8, 4)
            return [space.with_axes([axis.refined(n) for axis in space.axes]) for n in parts]
        lower = [attrs.evolve(a, order=5) if isinstance(a, GaussGrid) else a for a in space.axes]
        return [space, space.with_axes(lower)]
