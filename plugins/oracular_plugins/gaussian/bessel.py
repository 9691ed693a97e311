"""The Bessel functions that arise when a Gaussian mean is spread evenly over a sphere.

With u the first coordinate of a uniform unit vector in `dim` dimensions and ν = dim/2 − 1,
M(z) = E exp(zu) = Γ(ν + 1) (2/z)^ν I_ν(z). SciPy's `ive` underflows for large ν, so M comes from
its power series where s = √(ν² + z²) is small, and from Debye's expansion (DLMF 10.41) elsewhere.
"""

import functools
import math

import numpy as np
from numpy.polynomial import polynomial

from oracular.arrays import Floats
from oracular.numerics.blocks import IN_CACHE, blocks

_DEBYE_FROM = 30.0
_DEBYE_TERMS = 15
_STRIDE = 7
_POWERS = _STRIDE**2


def sphere_average(dim: int, z: Floats) -> tuple[Floats, Floats]:
    """Return log M(z) − z, and the mean of u under the tilted law, which is I_(ν+1)(z) / I_ν(z).

    `z` is an array of any shape with no negative entry, and both results have its shape.
    """
    order = dim / 2 - 1
    switch = math.sqrt(max(_DEBYE_FROM**2 - order**2, 0))
    flat = z.ravel()
    logs, means = np.empty(z.size), np.empty(z.size)
    for block in blocks(z.size, 2 * (_STRIDE + 1), IN_CACHE):
        near = flat[block] < switch
        for part, method in ((near, _by_series), (~near, _by_debye)):
            if part.any():
                logs[block][part], means[block][part] = method(order, flat[block][part])
    return logs.reshape(z.shape), means.reshape(z.shape)


def _by_series(order: float, z: Floats) -> tuple[Floats, Floats]:
    total, derivative = _evaluate(_series(order), (z / _DEBYE_FROM) ** 2)
    return np.log(total) - z, derivative / total * z * (2 / _DEBYE_FROM**2)


def _by_debye(order: float, z: Floats) -> tuple[Floats, Floats]:
    s = np.sqrt(order**2 + z**2)
    t = 1 / s
    total, derivative = _evaluate(_debye(order), _DEBYE_FROM * t)
    constant = math.lgamma(order + 1) + order * math.log(2) - math.log(2 * math.pi) / 2
    logs = constant + order**2 / (s + z) - order * np.log(order + s) + np.log(total * np.sqrt(t))
    means = z / (order + s) - z * t * t * (0.5 + _DEBYE_FROM * t * derivative / total)
    return logs, means


@functools.lru_cache(maxsize=16)
def _series(order: float) -> Floats:
    """Return M as a polynomial in (z/30)²."""
    k = np.arange(1, _POWERS)
    return _with_derivative(np.cumprod(np.append(1, _DEBYE_FROM**2 / 4 / (k * (k + order)))))


@functools.lru_cache(maxsize=16)
def _debye(order: float) -> Floats:
    """Return Σ uₖ(ν/s) / νᵏ as a polynomial in 30/s."""
    powers = np.arange(_POWERS)
    total = np.zeros(_POWERS)
    for k, u in enumerate(_debye_polynomials()):
        total[k : len(u)] += u[k:] * (order / _DEBYE_FROM) ** powers[: len(u) - k] / _DEBYE_FROM**k
    return _with_derivative(total)


@functools.cache
def _debye_polynomials() -> list[Floats]:
    found = [np.ones(1)]
    for _ in range(_DEBYE_TERMS - 1):
        u, k = found[-1], np.arange(len(found[-1]))
        following = np.zeros(len(u) + 3)
        following[1:-2] += u * (k / 2 + 1 / (8 * (k + 1)))
        following[3:] -= u * (k / 2 + 5 / (8 * (k + 3)))
        found.append(following)
    return found


def _with_derivative(coefficients: Floats) -> Floats:
    return np.array([coefficients, np.append(polynomial.polyder(coefficients), 0)])


def _evaluate(coefficients: Floats, x: Floats) -> Floats:
    """Use Horner's rule in x⁷, with one matrix product for the inner sums, to save passes."""
    powers = np.ones((_STRIDE + 1, len(x)))
    for k in range(_STRIDE):
        np.multiply(powers[k], x, out=powers[k + 1])
    inner = (coefficients.reshape(-1, _STRIDE) @ powers[:-1]).reshape(2, _STRIDE, -1)
    values: Floats = inner[:, -1].copy()
    for k in range(_STRIDE - 2, -1, -1):
        values *= powers[-1]
        values += inner[:, k]
    return values
