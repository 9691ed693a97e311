"""Exact posteriors for a parameter that is spread over a sphere, under unequal precisions.

With θ uniform on the sphere of radius b, the mean of exp(z·θ − Σ λᵢθᵢ²/2) is Γ(d/2) x^(1−d/2)
times the inverse Laplace transform at x = b²/2 of ∏ (λᵢ+s)^(−1/2) exp(zᵢ² / 2(λᵢ+s)). The mean of
θᵢ under that tilt has the ridge estimate zᵢ / (λᵢ+s) in the integrand. The contour is a hyperbola
through the saddle point, steeper than 45° so that it keeps clear of the poles.
"""

import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.games.tables import LEAST_WEIGHT, MeanTable
from oracular.numerics.blocks import IN_CACHE, blocks


@attrs.frozen
class Contour:
    """The quadrature rule for the inverse transform. A saved rule keeps its own.

    Attributes:
        nodes: The number of nodes above the real axis. Those below are their conjugates.
        rise: The hyperbola's scale along the imaginary axis, in widths of the saddle.
        lean: Its scale along the real axis, in the same units.
        reach: The least range of its parameter.
        negligible: A sphere whose log evidence is this far below the best gets the saddle-point
            approximation in place of the integral.
    """

    nodes: int
    rise: float
    lean: float
    reach: float
    negligible: float


CONTOUR = Contour(14, 2.0, 1.3, 2.1, 25.0)
"""The default, whose errors are under 1e-4 from 1 to 100 dimensions."""


@attrs.frozen(eq=False)
class SpherePriors:
    """Priors that are mixtures of uniform laws on the same concentric spheres.

    Attributes:
        radii: The radii, (spheres,).
        weights: The priors, (members, spheres).
        randomised: Whether each observation draws one member. If not, their means are averaged.
        contour: How the posteriors are computed.
    """

    radii: Floats
    weights: Floats
    randomised: bool
    contour: Contour

    def means(self, precisions: Floats, scores: Floats, rng: np.random.Generator) -> Floats:
        """Return the posterior means from λ and z. All three are (rows, axes)."""
        found = np.empty_like(scores)
        for rows in blocks(len(scores), len(self.radii) * scores.shape[1]):
            each = posteriors(precisions[rows], scores[rows], self.radii, self.contour)
            found[rows] = self.mixed(*each, rng)
        return found

    def mixed(self, logs: Floats, means: Floats, rng: np.random.Generator) -> Floats:
        """Return the same, from what `posteriors` gives for each sphere."""
        if self.randomised:
            return MeanTable(logs, means).paired_means(rng.choice(self.weights, logs.shape[1]))
        # Posterior weights are averaged first, so that more members cost next to nothing.
        weights = np.maximum(self.weights, LEAST_WEIGHT)
        mass = np.exp(np.maximum(logs - logs.max(axis=0), -300))
        shares = mass * (weights.T @ (1 / (weights @ mass))) / len(weights)
        return np.asarray(np.einsum("ij,ijk->jk", shares, means))


def posteriors(
    precisions: Floats, scores: Floats, radii: Floats, contour: Contour = CONTOUR
) -> tuple[Floats, Floats]:
    """Return the log evidence, (spheres, rows), and the posterior means, (spheres, rows, axes).

    `scores` holds z as (rows, axes), `precisions` holds λ and broadcasts to that shape, and `radii`
    is (spheres,).
    """
    precisions, live = np.broadcast_to(precisions, scores.shape), radii > 0
    logs, means = np.zeros((len(radii), len(scores))), np.zeros((len(radii), *scores.shape))
    for rows in (
        blocks(len(scores), len(radii) * scores.shape[1], 4 * IN_CACHE) if live.any() else ()
    ):
        found = _block(precisions[rows], scores[rows], radii[live, None], contour)
        logs[live, rows], means[live, rows] = found
    return logs, means


def draw(precisions: Floats, radius: float, count: int, rng: np.random.Generator) -> Floats:
    """Return (count, axes) points of a sphere, drawn with density ∝ exp(−Σ λᵢθᵢ²/2).

    It rejects from normal directions, with the envelope of Kent, Ganeiber and Mardia (2018).
    """
    dim = len(precisions)
    gaps = (precisions - precisions.min()) * radius**2
    shift = 1.0
    for _ in range(20):  # any shift is valid, and this one wastes least
        total = (1 / (shift + gaps)).sum()
        shift += total * (total - 1) / (1 / (shift + gaps) ** 2).sum()
    kept = np.empty((0, dim))
    while len(kept) < count:
        check_time()
        points = rng.standard_normal((count + 16, dim)) / np.sqrt(shift + gaps)
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        share = (shift + points**2 @ gaps) / dim
        chance = np.exp(dim / 2 * (1 - share + np.log(share)))
        kept = np.concatenate([kept, points[rng.random(len(points)) < chance]])
    return radius * kept[:count]


def _block(
    precisions: Floats, scores: Floats, b: Floats, contour: Contour
) -> tuple[Floats, Floats]:
    # Each sphere is rescaled to radius 1. Axes come first, so that sums over them are fast.
    dim = scores.shape[1]
    least = precisions.min(axis=1)
    gaps = ((precisions.T - least)[:, None] * b**2).reshape(dim, -1)
    pulls = (scores.T[:, None] * b).reshape(dim, -1)
    shift, width = _saddle(gaps, pulls**2)
    inverse = 1 / (gaps + shift)
    centres = pulls * inverse
    heights = (shift - (least * b**2).ravel() + (np.log(inverse) + pulls * centres).sum(axis=0)) / 2
    heights += math.lgamma(dim / 2) + (dim / 2 - 1) * math.log(2)
    rough = heights + np.log(width / math.sqrt(2 * math.pi))
    by_sphere = rough.reshape(len(b), -1)
    likely = np.flatnonzero(by_sphere > by_sphere.max(axis=0) - contour.negligible)
    for block in blocks(len(likely), 2 * dim, IN_CACHE):
        some = likely[block]
        area, factors = _integrals(
            inverse.take(some, axis=1),
            centres.take(some, axis=1),
            width[some],
            shift[some],
            contour,
        )
        rough[some] = heights[some] + np.log(area)
        centres[:, some] *= factors
    return rough.reshape(len(b), -1), centres.T.reshape(len(b), -1, dim) * b[:, :, None]


def _saddle(gaps: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Return the shift u at which Σ 1/(g+u) + z²/(g+u)² is 1, and the width of the saddle there."""
    shift = (0.5 + np.sqrt(0.25 + squares) - gaps).max(axis=0)
    for _ in range(60):
        inverse = 1 / (gaps + shift)
        pulled = squares * inverse
        total = np.einsum("ij,ij->j", inverse, 1 + pulled)
        bend = np.einsum("ij,ij,ij->j", inverse, inverse, 0.5 + pulled)
        if (abs(total - 1) < 0.1 * np.sqrt(bend) + 1e-14).all():
            break
        # Newton's step on 1/√total, which is nearly linear.
        shift = shift + total * (np.sqrt(total) - 1) / bend
    return shift, 1 / np.sqrt(bend)


def _integrals(
    inverse: Floats, centres: Floats, width: Floats, shift: Floats, contour: Contour
) -> tuple[Floats, Floats]:
    """Return the integral over the height at the saddle, and each mean over its saddle value."""
    # Near a pole the integrand falls exponentially, not like a normal curve, so it reaches further.
    t = (np.arange(contour.nodes)[:, None] + 0.5) * (contour.reach + width / shift) / contour.nodes
    cosh, sinh = np.cosh(t), np.sinh(t)
    steps = (contour.lean * (1 - cosh) + 1j * contour.rise * sinh).astype(np.complex64)
    tangents = contour.rise * cosh + 1j * contour.lean * sinh
    # In widths of the saddle every term is of modest size, so single precision is enough.
    slope = (width * (1 - (centres**2).sum(axis=0)) / 2).astype(np.float32)
    weighted = (centres**2 * inverse * width**2).astype(np.float32)
    inverse = (inverse * width).astype(np.float32)
    area, factors = np.zeros(len(width)), np.zeros(inverse.shape, np.float32)
    for step, tangent in zip(steps, tangents.astype(np.complex64), strict=True):
        # 1 + step / (g + u) and its reciprocal, in real arithmetic, which is far faster.
        x, y = inverse * step.real.copy(), inverse * step.imag.copy()
        x += 1
        angle = np.arctan2(y, x).sum(axis=0)
        norm = x * x
        norm += y * y
        x /= norm
        y /= norm
        logs = np.log(norm, out=norm).sum(axis=0) / 2 + 1j * angle
        bent = np.einsum("ij,ij->j", weighted, x) - 1j * np.einsum("ij,ij->j", weighted, y)
        exponent = step * slope + (step * step * bent - logs) / 2
        size, phase = np.exp(np.maximum(exponent.real, -40)), exponent.imag.copy()
        term = (np.cos(phase) + 1j * np.sin(phase)) * size * tangent
        area += term.real
        x *= term.real.copy()
        y *= term.imag.copy()
        factors += x
        factors += y
    return area * width * 2 * t[0] / math.pi, factors / area
