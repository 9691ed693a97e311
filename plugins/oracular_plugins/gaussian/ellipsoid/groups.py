"""Groups of axes with similar noise, each shrunk by its own factor c. The radius is 1 here.

Let a group have m axes, total variance S, whitened data of length r, a whitened mean of length b,
and ρ = ‖θ‖². If c depends on r alone, then however unequal the noise within the group, its risk is

    S·E[c²] + ρ·E[c² r A(br) / b − 2c + 1],

where r is drawn as in m + 2 dimensions, and A is the mean cosine there. So the risk depends on θ
only through b and ρ, and its maximum over the ball can be bounded.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np
from numpy.polynomial import chebyshev
from scipy.interpolate import CubicSpline

from oracular.arrays import Floats, Ints
from oracular.games.strategies import BayesRule
from oracular.games.tables import MeanTable
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.gaussian.radial.certificate import RadialProfile, quadratures
from oracular_plugins.gaussian.radial.risk import log_density, range_of_norms
from oracular_plugins.gaussian.radial.shrinkage import RadialShrinkage

GroupRisk: TypeAlias = Callable[[Floats], Floats]
"""Maps a group's (atoms, parameters) part of some atoms to its (atoms,) risks."""

Factor: TypeAlias = Callable[[Floats, Ints | None], Floats]
"""Maps each row's r, and for a randomised rule each row's member, to its c. All are (rows,)."""

_DEGREE = 24
_CELLS = 4096
_TINY = 1e-30
_ROUNDING = 1e-13


class Group(ABC):
    """The `axes` among some decreasing `deviations`.

    A `reply` below is an oracle's reply with its atoms cut down to this group's parameters.

    Attributes:
        extremes: The deviations of the group's first and last axes, or of the first alone. The
            group's parameters are the lengths of θ along those axes.
        nodes: The number of its columns in the game's table.
        total: The sum of its variances.
    """

    extremes: Floats
    nodes: int

    def __init__(self, axes: slice, deviations: Floats) -> None:
        self.axes, self.deviations = axes, deviations[axes]
        self.total = float(self.deviations @ self.deviations)

    @abstractmethod
    def columns(self, parts: Floats) -> tuple[Floats, Floats, Floats]:
        """Return its (atoms, nodes) log masses and targets, and its (atoms,) residuals."""

    @abstractmethod
    def risk(self, actions: Floats) -> GroupRisk:
        """Return the risk function of (nodes,) actions."""

    @abstractmethod
    def ceilings(self, reply: BayesRule, edges: Floats, effort: int) -> Floats:
        """Return an upper bound on the risk for ρ between each pair of increasing `edges`."""

    @abstractmethod
    def factor(self, reply: BayesRule) -> Factor:
        """Return the factor by which the reply shrinks the group's data."""


def nonlinear_sizes(
    deviations: Floats, most_groups: int, widest: float, least_noise: float, least_share: float
) -> tuple[int, ...]:
    """Return the sizes of the groups whose factor depends on r. They hold the noisiest axes.

    The remaining axes share a constant factor, since little can be gained on them.

    Args:
        deviations: Decreasing standard deviations, as shares of the radius, (axes,).
        most_groups: The limit on the number of such groups.
        widest: The limit on the ratio of two deviations within one.
        least_noise: A group starts only at a deviation above this.
        least_share: It must also start above this share of the largest deviation.
    """
    stops, least = [0], max(least_noise, least_share * deviations[0])
    while len(stops) <= most_groups and (deviations[stops[-1] :] > least).any():
        stops.append(int((deviations > deviations[stops[-1]] / widest * (1 + 1e-7)).sum()))
    return tuple(np.diff(stops).tolist())


class LinearGroup(Group):
    """A group with a constant factor. The action is 1 − c, which is accurate for small noise."""

    nodes = 1

    def __init__(self, axes: slice, deviations: Floats) -> None:
        super().__init__(axes, deviations)
        self.extremes = self.deviations[:1]

    def columns(self, parts: Floats) -> tuple[Floats, Floats, Floats]:
        mass = self.total + parts**2
        return np.log(mass), self.total / mass, (self.total * parts**2 / mass)[:, 0]

    def risk(self, actions: Floats) -> GroupRisk:
        return lambda parts: self.total * (1 - actions) ** 2 + (actions * parts[:, 0]) ** 2

    def ceilings(self, reply: BayesRule, edges: Floats, effort: int) -> Floats:
        pulls = self._pulls(reply)
        if not reply.randomised:
            pulls = pulls.mean(keepdims=True)
        risks = self.total * np.mean((1 - pulls) ** 2) + np.mean(pulls**2) * edges[1:]
        return np.asarray(risks * (1 + _ROUNDING))

    def factor(self, reply: BayesRule) -> Factor:
        kept = 1 - self._pulls(reply)
        return lambda r, chosen: np.full(len(r), kept.mean()) if chosen is None else kept[chosen]

    def _pulls(self, reply: BayesRule) -> Floats:
        return np.asarray(self.total / (self.total + reply.weights @ reply.atoms[:, 0] ** 2))


class NonlinearGroup(Group):
    """A group whose factor depends on r."""

    def __init__(self, axes: slice, deviations: Floats) -> None:
        super().__init__(axes, deviations)
        self.extremes = self.deviations[[0, -1] if len(self.deviations) > 1 else [0]]
        self._dim = len(self.deviations) + 2
        farthest = 1 / self.deviations[-1]
        breaks = panels(*range_of_norms(self._dim, 0, farthest), 2)
        self._r, self._weights = gauss_legendre(breaks, 9)
        self.nodes = len(self._r)
        self._grid = np.linspace(0, farthest, 8 + math.ceil(6 * farthest))
        self._grid_law = self._law(self._grid, self._r, self._weights)

    def columns(self, parts: Floats) -> tuple[Floats, Floats, Floats]:
        b, rho = self._lengths(parts)
        mass, stretch = self._law(b, self._r, self._weights)
        spread = self.total + stretch * rho[:, None]
        target = rho[:, None] / spread
        logs = np.log(np.maximum(mass, 1e-250)) + np.log(spread)
        return logs, target, rho * (mass * (1 - target)).sum(axis=1)

    def risk(self, actions: Floats) -> GroupRisk:
        curves = CubicSpline(self._grid, self._terms(self._grid_law, actions, actions**2), axis=1)

        def risks(parts: Floats) -> Floats:
            b, rho = self._lengths(parts)
            level, slope = curves(b)
            return np.asarray(level + rho * slope)

        return risks

    def ceilings(self, reply: BayesRule, edges: Floats, effort: int) -> Floats:
        widest, narrowest = self.deviations[[0, -1]]
        b, level, slope = self._terms_on_cells(reply, math.sqrt(edges[-1]) / narrowest, effort)
        tops = np.full(len(edges) - 1, -np.inf)
        least, most = (b[:-1] * narrowest) ** 2, (b[1:] * widest) ** 2
        first = np.searchsorted(edges[1:-1], least * (1 - _ROUNDING))
        last = np.searchsorted(edges[1:-1], most * (1 + _ROUNDING), side="right") + 1
        for cell, (start, stop) in enumerate(zip(first, last, strict=True)):
            # The risk is linear in ρ, so it is highest at one end of the range of ρ.
            if slope[cell] > 0:
                rho = np.minimum(edges[start + 1 : stop + 1], most[cell])
            else:
                rho = np.maximum(edges[start:stop], least[cell])
            np.maximum(tops[start:stop], level[cell] + slope[cell] * rho, out=tops[start:stop])
        return tops

    def factor(self, reply: BayesRule) -> Factor:
        shrinkage = self._shrinkage(reply)

        def factors(r: Floats, chosen: Ints | None) -> Floats:
            r = np.maximum(r, _TINY)
            return shrinkage.lengths(r, chosen) / r

        return factors

    def _lengths(self, parts: Floats) -> tuple[Floats, Floats]:
        return np.linalg.norm(parts / self.extremes, axis=1), (parts**2).sum(axis=1)

    def _shrinkage(self, reply: BayesRule) -> RadialShrinkage:
        b, rho = self._lengths(reply.atoms)
        b = np.maximum(b, _TINY)
        return _WeightedShrinkage(self._dim, b, reply.weights, reply.randomised, rho, self.total)

    def _law(self, b: Floats, r: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return the mass of each node for each b, and r A(br) / b, both as (b, nodes)."""
        b = np.maximum(b, _TINY)[:, None]
        logs, cosine = log_density(self._dim, b, r)
        mass = np.exp(np.maximum(logs, -300)) * weights
        return mass / mass.sum(axis=1, keepdims=True), r * cosine / b

    def _terms(self, law: tuple[Floats, Floats], c: Floats, square: Floats) -> Floats:
        """Return the risk's intercept and slope in ρ, for each b."""
        mass, stretch = law
        return np.array(
            [self.total * mass @ square, (mass * stretch) @ square + mass @ (1 - 2 * c)]
        )

    def _terms_on_cells(
        self, reply: BayesRule, farthest: float, effort: int
    ) -> tuple[Floats, Floats, Floats]:
        """Return the edges of cells in b, and upper bounds on the intercept and slope in each."""
        profile, pieces = self._shrinkage(reply).profile, panels(0, farthest, 2)
        curves = [
            self._curves(profile, pieces, *nodes)
            for nodes in quadratures(self._dim, profile.breaks, 0, farthest, effort)
        ]
        parts = math.ceil(_CELLS * effort / (len(pieces) - 1))
        b = np.linspace(0, farthest, parts * (len(pieces) - 1) + 1)
        ceilings = []
        for coarse, fine in zip(*curves, strict=True):
            series = fine.coefficients
            bend = abs(chebyshev.chebder(series, 2, axis=1)).sum(axis=1)
            error = abs(series - coarse.coefficients).sum(axis=1) + abs(series[:, -3:]).sum(axis=1)
            values = fine(b)
            margin = error + bend / parts**2 / 2 + _ROUNDING * abs(series).sum(axis=1)
            ceilings.append(np.maximum(values[:-1], values[1:]) + np.repeat(margin, parts))
        return b, ceilings[0], ceilings[1]

    def _curves(
        self, rule: RadialProfile, pieces: Floats, r: Floats, weights: Floats
    ) -> list[Piecewise]:
        c = rule.length(r) / r
        square = c**2 + (rule.variance(r) / r**2 if rule.variance else 0)

        def term(index: int, b: Floats) -> Floats:
            return np.asarray(self._terms(self._law(b, r, weights), c, square)[index])

        return [Piecewise.through(functools.partial(term, k), pieces, _DEGREE) for k in (0, 1)]


@attrs.frozen(eq=False, slots=False)
class _WeightedShrinkage(RadialShrinkage):
    """The length c·r of least mean risk: each atom's own best, weighted by its loss's curvature."""

    rho: Floats
    total: float

    def _table(self, r: Floats) -> MeanTable:
        log_likelihood, cosine = self._likelihood(r)
        spread = self.total + r * cosine * (self.rho / self.radii)[:, None]
        lengths = r * self.rho[:, None] / spread
        return MeanTable(log_likelihood + np.log(spread), lengths[:, :, None])
