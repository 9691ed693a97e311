"""How the worst case of a model with a likelihood is searched for."""

import functools
import math
from collections.abc import Callable

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.combinators import Mapped, Refined
from oracular.games.context import Context
from oracular.games.domains import Box
from oracular.games.grid_search import GridSearch
from oracular.games.multistart import MultiStart
from oracular.games.oracles import MaxOracle
from oracular.models.certificates import search_parts as parts
from oracular.models.certificates.kinks import kinks_of
from oracular.models.certificates.lattice_search import LatticeSearch
from oracular.models.grids.draws import WeightedDraws
from oracular.models.grids.spaces import ProductGrid
from oracular.models.grids.survey import Survey
from oracular.models.reductions.symmetry import shares_of, sorted_point
from oracular.models.statement.decision import DecisionProblem
from oracular.models.statement.parameter_sets import is_small_simplex, lattice_of


@attrs.frozen(eq=False)
class Searches:
    """Composes max oracles that suit a model's parameter set.

    Attributes:
        problem: The model.
        survey: How fast its laws change, and where its functions jump.
        climbing: The number of climbers and of their steps, where no grid can cover the set.
        refining: The number of peaks that the final search refines, and of steps from each.
        support_moves: Whether the support of the data depends on the parameter.
        has_dense_prior: Whether the risk has a peak between each pair of atoms on an interval.
        only_sorted: Whether the risk is symmetric, so that sorted probabilities are enough.
        kinks: Gives (points, parameters) on the kinks and jumps of the target and the weights.
    """

    problem: DecisionProblem
    survey: Survey
    climbing: tuple[int, int] = (48, 25)
    refining: tuple[int, int] = (8, 60)
    support_moves: bool = False
    has_dense_prior: bool = False
    only_sorted: bool = False
    kinks: Callable[[], Floats] = attrs.field()

    @kinks.default
    def _kinks_when_needed(self) -> Callable[[], Floats]:
        def found() -> Floats:
            data = self.survey.space.nodes[:: max(self.survey.space.size // 4, 1)]
            payoff = self.problem.payoff
            # The regret of a choice has a valley where the best action changes, and never a peak.
            terms = functools.partial(payoff.terms, with_offsets=not payoff.offset_is_least_loss)
            return kinks_of(lambda at: terms(at, data), self.problem.domain)

        return functools.cache(found)

    def for_driver(self, context: Context) -> MaxOracle:
        """Return the search that a driver runs in each round."""
        found, scale = self.covering(context), self.problem.log_scale
        if scale.is_steep:
            found.append(parts.on_log_scale(self._near_the_bounds(context), scale))
        is_summed = isinstance(self.survey.space, ProductGrid) and not self.only_sorted
        if is_summed and scale.domain.dim > 1 and not self.problem.payoff.loss.kinked:
            reach = self.survey.resolution / 2
            found.append(Refined([parts.Among(context.peaks, reach)], 16, reach, 15))
            found.append(Refined([parts.Among([self.kinks()], 2 * reach)], 16, reach / 4, 8))
        apart = 1e-9 if scale.domain.dim == 1 else self._apart
        return self._on_whole_numbers(
            found[0] if len(found) == 1 else Refined(found, 0, apart=apart)
        )

    def final(self, context: Context) -> MaxOracle:
        """Return the search behind an upper bound: harder than a driver's, and then refined."""
        # One symmetric risk costs much, and the climbs there follow the edges already.
        peaks, steps = (2, 12) if self.only_sorted else self.refining
        domain, scale = self.problem.domain, self.problem.log_scale
        harder = attrs.evolve(context, effort=(2 if domain.dim <= 2 else 3) * context.effort)
        found, peaks = self.covering(harder), peaks * context.effort
        if scale.is_steep:
            ends = Refined([self._near_the_bounds(harder)], peaks, 0.01, steps, 1e-3)
            found.append(parts.on_log_scale(ends, scale))
        if context.second_search is not None:
            found += parts.on_both_scales(context.second_search, domain)
        is_grid = (domain.dim == 2 and isinstance(domain, Box)) or is_small_simplex(domain)
        if domain.dim == 1 or (is_grid and len(found) == 1):
            return self._on_whole_numbers(Refined(found, peaks=0))  # a grid refines its own peaks
        reach = self.survey.resolution / 2
        return self._on_whole_numbers(Refined(found, peaks, reach, steps, self._apart))

    def thorough(self, context: Context) -> MaxOracle:
        """Return the search behind the upper bound of a sum that could not be enclosed.

        Many peaks of a nearly minimax rule are almost as high, so more of them are refined.
        """
        domain, found = self.problem.domain, [self.final(context)]
        if domain.dim == 1 or self.only_sorted or lattice_of(domain):
            return found[0]
        peaks, reach = 32 * context.effort, self.survey.resolution / 2
        if self.survey.is_factored and isinstance(domain, Box):
            counts = self.survey.counts(8 / math.sqrt(domain.dim), 2**19)
            found.append(GridSearch(counts, most_peaks=8 * peaks))
        found.append(Refined([parts.Among([self.kinks()], 2 * reach)], peaks, reach / 4))
        return Refined(found, peaks, reach, self.refining[1], self._apart)

    def covering(self, context: Context) -> list[MaxOracle]:
        """Return searches that together cover the parameter set, on its ordinary scale."""
        domain, length, jumps = self.problem.domain, self.survey.length, self.survey.discontinuities
        if self.only_sorted:
            return [Mapped(self._over_shares(context), sorted_point, back=shares_of)]
        if is_small_simplex(domain):
            points = 41 + 5 * length if domain.dim == 2 else min(17 + 2.5 * length, 100)
            return [parts.simplex_grid(round(points * context.effort), domain.dim)]
        if domain.dim == 1:
            search = self._along_interval(context)
            return [search, parts.at_places(jumps[0], domain)] if jumps else [search]
        if self.survey.is_factored and isinstance(domain, Box) and not jumps:
            # Peaks that only a fine tolerance cares about lie closer together.
            effort = context.effort * (1 if context.tolerance >= 1e-4 else 4)
            density = (2.5 if domain.dim == 2 else 1.1) * math.sqrt(effort)
            counts = self.survey.counts(density, 2**16 * context.effort)
            # A choice's risk has long, narrow ridges, which take more steps to climb.
            steps = 12 if self.problem.payoff.loss.jumps else min(2 + effort**2, 12)
            return [GridSearch(counts, steps, 100 * effort)]
        climbers, steps = self.climbing[0] * context.effort, self.climbing[1]
        climbs = MultiStart(max(16 * climbers, 256), steps, 1e-3, climbers, parts.all_over)
        if domain.dim > 2:
            return [climbs]
        grid = GridSearch(round(min(17 + 2.5 * length, 100) * context.effort))
        if isinstance(self.survey.space, WeightedDraws):  # each value is costly, and has an error
            grid = GridSearch(round(min(5 + length, 100) * math.sqrt(context.effort)), 2)
        if isinstance(domain, Box):
            return [grid, parts.at_steps(grid, jumps)] if jumps else [grid]
        # A grid's own refinement would not follow a slanted or curved edge.
        grid = attrs.evolve(grid, refinements=3)
        return [Refined([grid, climbs], self.refining[0], self.survey.resolution / 2, 12, 1e-3)]

    def _on_whole_numbers(self, search: MaxOracle) -> MaxOracle:
        if (lattice := lattice_of(self.problem.domain)) is None:
            return search
        return LatticeSearch(lattice, search, min(10_000, 2e6 / sum(self.survey.space.sizes)))

    @property
    def _apart(self) -> float:
        """Peaks of different searches that are closer than this count as one."""
        return float(self.problem.log_scale.depths.min().clip(1e-7, 1e-4))

    def _near_the_bounds(self, context: Context) -> MaxOracle:
        """A search of the unit cube, to be run on the logarithmic scale."""
        if self.problem.domain.dim <= 2:
            decades = -np.log10(self.problem.log_scale.depths.prod(axis=0).min())
            return GridSearch(min(round((9 + 2.5 * decades) * context.effort), 100))
        climbers, steps = self.climbing[0] * context.effort, self.climbing[1]
        return MultiStart(max(32 * climbers, 512), steps, 1e-3, climbers, parts.with_faces)

    def _along_interval(self, context: Context) -> MaxOracle:
        if self.support_moves:
            # The risk has a ripple between each pair of atoms, and they must be this close.
            ripples = 41 + self.survey.length * 0.6 / math.sqrt(context.tolerance)
            return GridSearch(round(min(ripples * context.effort, 10_000)), refinements=3)
        points = round((41 + 5 * self.survey.length) * context.effort)
        if self.has_dense_prior:
            searches = [GridSearch(points, refinements=2), parts.BetweenAtoms()]
            return Refined(
                searches, reach=1 / (5 * points), apart=math.sqrt(context.tolerance) / points
            )
        if self.problem.payoff.loss.jumps:
            return Refined([GridSearch(5 * points)], reach=1 / (5 * points))
        return GridSearch(points)

    def _over_shares(self, context: Context) -> MaxOracle:
        """A search of the simplex that `sorted_point` maps onto the sorted probabilities."""
        domain, climbers = self.problem.domain, 16 * context.effort
        if not is_small_simplex(domain):
            return MultiStart(16 * climbers, 20, 1e-3, climbers, parts.with_corners_and_edges)
        points = (17 + 1.25 * self.survey.length) * (4 - domain.dim) ** 2
        return parts.simplex_grid(round(points * context.effort), domain.dim)
