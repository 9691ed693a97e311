"""Bounds that hold over the whole interval of b = ‖θ‖, in the standard game."""

import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.gaussian.radial.risk import WHOLE, Profile, Risk, range_of_norms

_ROUNDING = 16 * np.finfo(float).eps
_WIDEST_PIECE = 8.0


def quadratures(
    dim: int, kinks: Floats, least: float, most: float, effort: int
) -> list[tuple[Floats, Floats]]:
    """Two sets of nodes in r with weights. The finer is used, and their difference is its error."""
    low, high = range_of_norms(dim, least, most)
    edges = np.concatenate([[low], kinks[(kinks > low) & (kinks < high)], [high]])
    wide = np.flatnonzero(np.diff(edges) > 2 / effort)
    breaks = np.unique(
        np.concatenate([edges, *(panels(edges[i], edges[i + 1], 2 / effort) for i in wide)])
    )
    return [gauss_legendre(breaks, order) for order in (13, 18)]


@attrs.frozen
class RadialRule:
    """A rule with g(r) ≤ max(r, `longest`), which is smooth between `breaks`."""

    dim: int
    length: Profile
    longest: float
    breaks: Floats
    variance: Profile | None = None
    mix: tuple[float, float] = WHOLE

    def worst_case(self, radius: float, effort: int) -> tuple[float, float]:
        """A ceiling on the risk for b from 0 to `radius`, and the part of it that is error."""
        pieces = panels(0, radius, _WIDEST_PIECE / effort)
        degree = 20 + math.ceil(4.5 * pieces[1] * effort)
        coarse, fine = (
            Piecewise.through(risk, pieces, degree) for risk in self._risks(0, radius, effort)
        )
        size = float(fine.coefficients[:, 0].max())
        quadrature = abs(fine.coefficients - coarse.coefficients).sum(axis=1).max()
        # Interpolation magnifies errors in its samples by the Lebesgue constant, which is under 4.
        rounding = 4 * self._rounding(radius, size)
        slack = 1e-12 * size
        error = quadrature + rounding + self._interpolation_error(radius, pieces[1] / 2, degree)
        return fine.ceiling(slack) + error, error + slack

    def mean_risk(self, shells: Floats, weights: Floats, effort: int) -> tuple[float, float]:
        """A floor on the mean risk under a prior, and the part of it that is error."""
        coarse, fine = (risk(shells) for risk in self._risks(shells.min(), shells.max(), effort))
        mean = float(weights @ fine)
        error = float(weights @ abs(fine - coarse)) + self._rounding(shells.max(), mean)
        return mean - error, error

    def risks(self, norms: Floats) -> Floats:
        """The risk at each b, with no allowance for error."""
        return self._risks(norms.min(), norms.max(), 1)[-1](norms)

    def _risks(self, least: float, most: float, effort: int) -> list[Risk]:
        risks = []
        for nodes, weights in quadratures(self.dim, self.breaks, least, most, effort):
            variance = self.variance and self.variance(nodes)
            risks.append(Risk(self.dim, nodes, weights, self.length(nodes), variance, self.mix))
        return risks

    def _rounding(self, radius: float, risk: float) -> float:
        """The loss is a difference of terms near b², and log densities of terms near d·log r."""
        logs = self.dim * math.log(3 + self.dim + radius) + 20 * radius
        return float(_ROUNDING * (radius**2 + risk * (1 + logs / 16)))

    def _interpolation_error(self, radius: float, half_width: float, degree: int) -> float:
        """The risk is entire in b, and |R(x + iy)| ≤ exp(y²/2) (‖estimate‖ + |b|)² in the mean.

        A function under M on the Bernstein ellipse ρ is interpolated to 4M ρ⁻ⁿ / (ρ − 1).
        """
        rho = max(2 * math.sqrt(degree) / half_width, 2)
        far = radius + half_width * rho
        estimate = self.longest + math.sqrt(self.dim + far**2)
        log_size = (half_width * (rho - 1 / rho) / 2) ** 2 / 2 + 2 * math.log(estimate + far)
        return 4 * math.exp(log_size - degree * math.log(rho)) / (rho - 1)
