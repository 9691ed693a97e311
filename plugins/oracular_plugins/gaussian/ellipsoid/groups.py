"""Groups of axes of like noise, each shrunk by a factor c of its own. The radius is 1 here.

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
from oracular.games.tables import MeanTable
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.gaussian.radial import risk as radial
from oracular_plugins.gaussian.radial.certificate import quadratures
from oracular_plugins.gaussian.radial.shrinkage import Shrinkage

GroupRisk: TypeAlias = Callable[[Floats], Floats]
"""Takes a group's parts of some atoms, and gives its risk at each."""

Factor: TypeAlias = Callable[[Floats, Ints | None], Floats]
"""Takes each row's r, and for a randomised rule each row's member, and gives its c."""

# A stored rule is read through these four, so they are part of the format of result files.
_MOST_CURVED = 4
_WIDEST_GROUP = 1.5
_LEAST_NOISE = 1 / 25
_LEAST_SHARE = 1 / 4

_DEGREE = 24
_CELLS = 4096
_TINY = 1e-30
_ROUNDING = 1e-13


@attrs.frozen(eq=False)
class Replies:
    """A group's part of a rule: the best replies to priors on `parts`, each a row of `weights`."""

    parts: Floats
    weights: Floats
    randomised: bool


class Group(ABC):
    """Its part of an atom is θ's length along each of the axes whose deviations are `extremes`."""

    extremes: Floats
    nodes: int

    def __init__(self, axes: slice, deviations: Floats) -> None:
        self.axes, self.deviations = axes, deviations[axes]
        self.total = float(self.deviations @ self.deviations)

    @abstractmethod
    def columns(self, parts: Floats) -> tuple[Floats, Floats, Floats]:
        """The group's share of a `MeanTable`: log masses, targets and residuals."""

    @abstractmethod
    def risk(self, actions: Floats) -> GroupRisk:
        """The risk of some actions on the group's nodes."""

    @abstractmethod
    def ceilings(self, replies: Replies, edges: Floats, effort: int) -> Floats:
        """A value that the risk never exceeds, for ρ between each pair of `edges`."""

    @abstractmethod
    def factor(self, replies: Replies) -> Factor:
        """The rule in the form that is applied."""


def split(deviations: Floats) -> list[Group]:
    """The noisiest axes go in curved groups. On the rest, little beats a constant factor."""
    groups: list[Group] = []
    start, least = 0, max(_LEAST_NOISE, _LEAST_SHARE * deviations[0])
    while start < len(deviations) and len(groups) < _MOST_CURVED and deviations[start] > least:
        stop = int((deviations > deviations[start] / _WIDEST_GROUP * (1 + 1e-7)).sum())
        groups.append(Curved(slice(start, stop), deviations))
        start = stop
    if start < len(deviations):
        groups.append(Straight(slice(start, len(deviations)), deviations))
    return groups


class Straight(Group):
    """A constant factor. The action is 1 − c, which keeps its digits when the noise is small."""

    nodes = 1

    def __init__(self, axes: slice, deviations: Floats) -> None:
        super().__init__(axes, deviations)
        self.extremes = self.deviations[:1]

    def columns(self, parts: Floats) -> tuple[Floats, Floats, Floats]:
        mass = self.total + parts**2
        return np.log(mass), self.total / mass, (self.total * parts**2 / mass)[:, 0]

    def risk(self, actions: Floats) -> GroupRisk:
        return lambda parts: self.total * (1 - actions) ** 2 + (actions * parts[:, 0]) ** 2

    def ceilings(self, replies: Replies, edges: Floats, effort: int) -> Floats:
        pulls = self._pulls(replies)
        if not replies.randomised:
            pulls = pulls.mean(keepdims=True)
        risks = self.total * np.mean((1 - pulls) ** 2) + np.mean(pulls**2) * edges[1:]
        return np.asarray(risks * (1 + _ROUNDING))

    def factor(self, replies: Replies) -> Factor:
        kept = 1 - self._pulls(replies)
        return lambda r, chosen: np.full(len(r), kept.mean()) if chosen is None else kept[chosen]

    def _pulls(self, replies: Replies) -> Floats:
        return np.asarray(self.total / (self.total + replies.weights @ replies.parts[:, 0] ** 2))


class Curved(Group):
    """A factor that depends on r."""

    def __init__(self, axes: slice, deviations: Floats) -> None:
        super().__init__(axes, deviations)
        self.extremes = self.deviations[[0, -1] if len(self.deviations) > 1 else [0]]
        self._dim = len(self.deviations) + 2
        farthest = 1 / self.deviations[-1]
        breaks = panels(*radial.range_of_norms(self._dim, 0, farthest), 2)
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

    def ceilings(self, replies: Replies, edges: Floats, effort: int) -> Floats:
        widest, narrowest = self.deviations[[0, -1]]
        b, level, slope = self._terms_on_cells(replies, math.sqrt(edges[-1]) / narrowest, effort)
        tops = np.full(len(edges) - 1, -np.inf)
        least, most = (b[:-1] * narrowest) ** 2, (b[1:] * widest) ** 2
        first = np.searchsorted(edges[1:-1], least * (1 - _ROUNDING))
        last = np.searchsorted(edges[1:-1], most * (1 + _ROUNDING), side="right") + 1
        for cell, (start, stop) in enumerate(zip(first, last, strict=True)):
            # The risk is straight in ρ, so it is highest at one end of the range of ρ.
            if slope[cell] > 0:
                rho = np.minimum(edges[start + 1 : stop + 1], most[cell])
            else:
                rho = np.maximum(edges[start:stop], least[cell])
            np.maximum(tops[start:stop], level[cell] + slope[cell] * rho, out=tops[start:stop])
        return tops

    def factor(self, replies: Replies) -> Factor:
        shrinkage = self._shrinkage(replies)

        def factors(r: Floats, chosen: Ints | None) -> Floats:
            r = np.maximum(r, _TINY)
            return (shrinkage(r) if chosen is None else shrinkage.of_members(r, chosen)) / r

        return factors

    def _lengths(self, parts: Floats) -> tuple[Floats, Floats]:
        return np.linalg.norm(parts / self.extremes, axis=1), (parts**2).sum(axis=1)

    def _shrinkage(self, replies: Replies) -> Shrinkage:
        b, rho = self._lengths(replies.parts)
        return _WeightedShrinkage(self._dim, b, replies.weights, rho, self.total)

    def _law(self, b: Floats, r: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The mass of each node for each b, and r A(br) / b."""
        b = np.maximum(b, _TINY)[:, None]
        logs, cosine = radial.log_density(self._dim, b, r)
        mass = np.exp(np.maximum(logs, -300)) * weights
        return mass / mass.sum(axis=1, keepdims=True), r * cosine / b

    def _terms(self, law: tuple[Floats, Floats], c: Floats, square: Floats) -> Floats:
        """The risk's intercept and slope in ρ, for each b."""
        mass, stretch = law
        return np.array(
            [self.total * mass @ square, (mass * stretch) @ square + mass @ (1 - 2 * c)]
        )

    def _terms_on_cells(
        self, replies: Replies, farthest: float, effort: int
    ) -> tuple[Floats, Floats, Floats]:
        """Narrow cells in b, with ceilings on the intercept and on the slope over each."""
        shrinkage, pieces = self._shrinkage(replies), panels(0, farthest, 2)
        curves = [
            self._curves(shrinkage, replies.randomised, pieces, *nodes)
            for nodes in quadratures(self._dim, shrinkage.breaks, 0, farthest, effort)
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
        self, shrinkage: Shrinkage, randomised: bool, pieces: Floats, r: Floats, weights: Floats
    ) -> list[Piecewise]:
        c = shrinkage(r) / r
        square = c**2 + (shrinkage.variance(r) / r**2 if randomised else 0)

        def term(index: int, b: Floats) -> Floats:
            return np.asarray(self._terms(self._law(b, r, weights), c, square)[index])

        return [Piecewise.through(functools.partial(term, k), pieces, _DEGREE) for k in (0, 1)]


class _WeightedShrinkage(Shrinkage):
    """The length c·r of least mean risk: each atom's own best, weighted by its loss's curvature."""

    def __init__(self, dim: int, b: Floats, weights: Floats, rho: Floats, total: float) -> None:
        super().__init__(dim, np.maximum(b, _TINY), weights)
        self._rho, self._total = rho[:, None], total

    def _table(self, r: Floats) -> MeanTable:
        log_likelihood, cosine = self._likelihood(r)
        spread = self._total + r * cosine * (self._rho / self._shells)
        return MeanTable(log_likelihood + np.log(spread), (r * self._rho / spread)[:, :, None])
