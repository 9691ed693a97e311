"""Checks for a manifold whose points are arrays, or tuples of them."""

from typing import Any

import numpy as np

from oracular.arrays import Floats
from oracular.subspace.manifolds import Manifold
from oracular.testing.checking import GENERATORS, Check, Suite, require

_manifold = Suite()
_NUDGE = 1e-6


def manifold_checks(manifold: Manifold[Any]) -> list[Check]:
    """Return the checks of a manifold's metric, retraction, gradient and transport."""
    return _manifold.on(manifold)


def _flat(point: Any) -> Floats:
    return np.concatenate(list(map(_flat, point))) if isinstance(point, tuple) else np.ravel(point)


def _random_like(point: Any, rng: np.random.Generator) -> Any:
    if isinstance(point, tuple):
        return tuple(_random_like(part, rng) for part in point)
    return rng.standard_normal(np.shape(point))


def _point_and_tangents(manifold: Manifold[Any], rng: np.random.Generator) -> tuple[Any, Any, Any]:
    point = manifold.random_point(rng)
    return point, manifold.random_tangent(point, rng), manifold.random_tangent(point, rng)


@_manifold.holds(rng=GENERATORS)
def metric_is_an_inner_product(manifold: Manifold[Any], rng: np.random.Generator) -> None:
    """The metric is symmetric, linear in each tangent, and positive."""
    point, u, v = _point_and_tangents(manifold, rng)
    uu, uv, vu, mixed = (
        manifold.inner(point, *pair) for pair in ((u, u), (u, v), (v, u), (2.0 * u + v, u))
    )
    require(uu > 0, f"a squared length of {uu}")
    require(
        np.allclose([vu, mixed], [uv, 2 * uu + uv], atol=1e-9 * uu),
        f"{uu=}, {uv=}, {vu=}, {mixed=}",
    )


@_manifold.holds(rng=GENERATORS)
def zero_move_stays_put(manifold: Manifold[Any], rng: np.random.Generator) -> None:
    """Retracting along a zero tangent gives the same point."""
    point, u, _ = _point_and_tangents(manifold, rng)
    moved = abs(_flat(manifold.retract(point, 0.0 * u)) - _flat(point)).max()
    require(moved < 1e-9 * (1 + abs(_flat(point)).max()), f"a move of {moved:.2g}")


@_manifold.holds(rng=GENERATORS)
def gradient_gives_the_slope(manifold: Manifold[Any], rng: np.random.Generator) -> None:
    """A cost's slope along a retraction is the inner product of its gradient with the tangent."""
    point, u, _ = _point_and_tangents(manifold, rng)
    euclidean = _random_like(point, rng)
    ahead, behind = (_flat(manifold.retract(point, step * u)) for step in (_NUDGE, -_NUDGE))
    slope = _flat(euclidean) @ (ahead - behind) / (2 * _NUDGE)
    gradient = manifold.gradient(point, euclidean)
    claimed = manifold.inner(point, gradient, u)
    size = manifold.norm(point, gradient) * manifold.norm(point, u)
    require(abs(claimed - slope) <= 1e-5 * size, f"{claimed} against {slope} by differences")


@_manifold.holds(rng=GENERATORS)
def transport_is_linear(manifold: Manifold[Any], rng: np.random.Generator) -> None:
    """Transport is linear, and leaves a tangent as it is between a point and itself."""
    start, u, v = _point_and_tangents(manifold, rng)
    end, size = manifold.retract(start, 0.3 * u), manifold.norm(start, u) + manifold.norm(start, v)
    whole, first, second = (manifold.transport(start, end, w) for w in (2.0 * u + v, u, v))
    require(manifold.norm(end, whole + -2.0 * first + -1.0 * second) <= 1e-6 * size, "not linear")
    kept = manifold.transport(start, start, v)
    require(manifold.norm(start, kept + -1.0 * v) <= 1e-6 * size, "a change without a move")
