"""Bounds on the risk of a rotation-equivariant rule that hold over a whole interval of b = ‖θ‖."""

import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.numerics.chebyshev import Piecewise
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.gaussian.radial.risk import (
    SQUARED_ERROR,
    LengthFunction,
    RadialRisk,
    range_of_norms,
)

_ROUNDING = 16 * np.finfo(float).eps
_WIDEST_PIECE = 8.0


def quadratures(
    dim: int, kinks: Floats, least: float, most: float, effort: int
) -> list[tuple[Floats, Floats]]:
    """Return a coarse and a fine quadrature rule in r, each as nodes and weights.

    The fine one is used, and the difference between the two estimates its error.

    Args:
        dim: The number of coordinates.
        kinks: Increasing values of r at which the integrand may not be smooth.
        least: The smallest b to serve.
        most: The largest.
        effort: A multiplier on the number of nodes.
    """
    low, high = range_of_norms(dim, least, most)
    edges = np.concatenate([[low], kinks[(kinks > low) & (kinks < high)], [high]])
    wide = np.flatnonzero(np.diff(edges) > 2 / effort)
    breaks = np.unique(
        np.concatenate([edges, *(panels(edges[i], edges[i + 1], 2 / effort) for i in wide)])
    )
    return [gauss_legendre(breaks, order) for order in (13, 18)]


@attrs.frozen
class RadialProfile:
    """A rule's length function, with what its bounds need to know about it. The noise is 1.

    Attributes:
        dim: The number of coordinates.
        length: The function g.
        longest: A number such that g(r) ≤ max(r, longest).
        breaks: Increasing values of r between which g is smooth.
        variance: The variance of g(r), if the rule is randomised.
        loss_weights: As for `RadialRisk`.
    """

    dim: int
    length: LengthFunction
    longest: float
    breaks: Floats
    variance: LengthFunction | None = None
    loss_weights: tuple[float, float] = SQUARED_ERROR

    def worst_case(self, radius: float, effort: int) -> tuple[float, float]:
        """Return an upper bound on the risk for b ≤ `radius`, and the error that it allows for."""
        pieces = panels(0, radius, _WIDEST_PIECE / effort)
        degree = 20 + math.ceil(4.5 * pieces[1] * effort)
        coarse, fine = (
            Piecewise.through(risk, pieces, degree) for risk in self._risks(0, radius, effort)
        )
        size = float(fine.coefficients[:, 0].max())
        quadrature = abs(fine.coefficients - coarse.coefficients).sum(axis=1).max()
        # Interpolation magnifies errors in its samples by the Lebesgue constant, which is under 4.
        rounding = 4 * self._rounding(radius, size)
        margin = 1e-12 * size
        error = quadrature + rounding + self._interpolation_error(radius, pieces[1] / 2, degree)
        return fine.ceiling(margin) + error, error + margin

    def mean_risk(self, radii: Floats, weights: Floats, effort: int) -> tuple[float, float]:
        """Return a lower bound on the mean risk over some spheres, and the error it allows for."""
        coarse, fine = (risk(radii) for risk in self._risks(radii.min(), radii.max(), effort))
        mean = float(weights @ fine)
        error = float(weights @ abs(fine - coarse)) + self._rounding(radii.max(), mean)
        return mean - error, error

    def risks(self, norms: Floats) -> Floats:
        """Return the risk at (n,) values of b, with no allowance for error."""
        return self._risks(norms.min(), norms.max(), 1)[-1](norms)

    def _risks(self, least: float, most: float, effort: int) -> list[RadialRisk]:
        length, variance = self.length, self.variance
        return [
            RadialRisk(self.dim, r, weights, length(r), variance and variance(r), self.loss_weights)
            for r, weights in quadratures(self.dim, self.breaks, least, most, effort)
        ]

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


@attrs.frozen
class RadialUnits:
    """Converts between a user's problem and the one with X ~ N(θ, I) that it reduces to.

    Attributes:
        dim: The number of coordinates after the reduction.
        noise: The standard deviation of each, in the user's units.
        scale: The user's risk is this times the reduced risk, plus `constant`.
        constant: The risk that no rule can change, such as that of a free common level.
        stretch: If the reduction is only approximate, the user's risk is up to this factor higher.
    """

    dim: int
    noise: float
    scale: float
    constant: float
    stretch: float = 1.0

    def risk(self, reduced: Floats | float) -> Floats:
        """Return a risk of the reduced problem in the user's units."""
        return np.asarray(self.scale * reduced + self.constant)

    def worst_case(self, profile: RadialProfile, radius: float, effort: int) -> Bound:
        """Return an upper bound on a rule's risk within `radius`. Both are in the user's units."""
        value, error = profile.worst_case(radius / self.noise, effort)
        value = float(self.risk(value)) * self.stretch
        return Bound(value, Method.QUADRATURE, error * self.scale, Maximum.BOUNDED)
