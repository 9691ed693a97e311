"""Exact posteriors for a parameter that is spread over a sphere, under unequal precisions.

With θ uniform on the sphere of radius b, the mean of exp(z·θ − Σ λᵢθᵢ²/2) is Γ(d/2) x^(1−d/2)
times the inverse Laplace transform at x = b²/2 of ∏ (λᵢ+s)^(−1/2) exp(zᵢ² / 2(λᵢ+s)). The mean of
θᵢ under that tilt has the ridge estimate zᵢ / (λᵢ+s) in the integrand. The contour is a hyperbola
through the saddle point, steeper than 45° so that it keeps clear of the poles.
"""

import math

import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time

_NODES = 14  # above the real axis; those below are their conjugates
_ENTRIES_AT_ONCE = 2**15
_NEGLIGIBLE = 25.0  # in log evidence
# The hyperbola, in widths of the saddle. These keep errors under 1e-4 from 1 to 100 dimensions.
_RISE, _LEAN, _REACH = 2.0, 1.3, 2.1


def posteriors(precisions: Floats, scores: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Log evidence (shells by rows) and means (shells by rows by axes), for rows of λ and of z.

    A shell that is far less likely than the row's likeliest gets the saddle-point values.
    """
    precisions = np.broadcast_to(precisions, scores.shape)
    logs, means = np.zeros((len(radii), len(scores))), np.zeros((len(radii), *scores.shape))
    step = max(8 * _ENTRIES_AT_ONCE // max(len(radii) * scores.shape[1], 1), 1)
    for start in range(0, len(scores), step):
        check_time()
        rows = slice(start, start + step)
        logs[:, rows], means[:, rows] = _block(precisions[rows], scores[rows], radii)
    return logs, means


def draw(precisions: Floats, radius: float, count: int, rng: np.random.Generator) -> Floats:
    """Points of a sphere with density ∝ exp(−Σ λᵢθᵢ²/2), by rejection from normal directions.

    The envelope is that of Kent, Ganeiber and Mardia (2018).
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


def _block(precisions: Floats, scores: Floats, radii: Floats) -> tuple[Floats, Floats]:
    logs, means = np.zeros((len(radii), len(scores))), np.zeros((len(radii), *scores.shape))
    dim, live = scores.shape[1], radii > 0
    if not live.any():
        return logs, means
    # Each shell is rescaled to radius 1. Axes come first, so that sums over them are fast.
    b = radii[live, None]
    least = precisions.min(axis=1)
    gaps = ((precisions.T - least)[:, None] * b**2).reshape(dim, -1)
    pulls = (scores.T[:, None] * b).reshape(dim, -1)
    shift, width = _saddle(gaps, pulls**2)
    inverse = 1 / (gaps + shift)
    centres = pulls * inverse
    heights = (shift - (least * b**2).ravel() + (np.log(inverse) + pulls * centres).sum(axis=0)) / 2
    heights += math.lgamma(dim / 2) + (dim / 2 - 1) * math.log(2)
    rough = heights + np.log(width / math.sqrt(2 * math.pi))
    by_shell = rough.reshape(len(b), -1)
    likely = np.flatnonzero(by_shell > by_shell.max(axis=0) - _NEGLIGIBLE)
    step = max(_ENTRIES_AT_ONCE // dim, 1)
    for start in range(0, len(likely), step):
        some = likely[start : start + step]
        area, factors = _integrals(
            inverse.take(some, axis=1), centres.take(some, axis=1), width[some], shift[some]
        )
        rough[some] = heights[some] + np.log(area)
        centres[:, some] *= factors
    logs[live] = rough.reshape(len(b), -1)
    means[live] = centres.T.reshape(len(b), -1, dim) * b[:, :, None]
    return logs, means


def _saddle(gaps: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """The shift u at which Σ 1/(g+u) + z²/(g+u)² is 1, and the width of the saddle there."""
    shift = (0.5 + np.sqrt(0.25 + squares) - gaps).max(axis=0)
    for _ in range(60):
        inverse = 1 / (gaps + shift)
        pulled = squares * inverse
        total = np.einsum("ij,ij->j", inverse, 1 + pulled)
        bend = np.einsum("ij,ij,ij->j", inverse, inverse, 0.5 + pulled)
        if (abs(total - 1) < 0.1 * np.sqrt(bend) + 1e-14).all():
            break
        # Newton's step on 1/√total, which is nearly straight.
        shift = shift + total * (np.sqrt(total) - 1) / bend
    return shift, 1 / np.sqrt(bend)


def _integrals(
    inverse: Floats, centres: Floats, width: Floats, shift: Floats
) -> tuple[Floats, Floats]:
    """The integral relative to the height at the saddle, and each mean relative to its centre."""
    # Near a pole the integrand falls exponentially, not like a normal curve, so it reaches further.
    t = (np.arange(_NODES)[:, None] + 0.5) * (_REACH + width / shift) / _NODES
    cosh, sinh = np.cosh(t), np.sinh(t)
    steps = (_LEAN * (1 - cosh) + 1j * _RISE * sinh).astype(np.complex64)
    tangents = _RISE * cosh + 1j * _LEAN * sinh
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
