"""Forty standard unconstrained problems, from their published formulas and starting points.

Names in capitals are CUTEst's; many of those come from Moré, Garbow and Hillstrom (1981). The
rotated functions are of the kind in the BBOB suite. Every second problem, in alphabetical order, is
held out: the split was fixed before the optimiser was written.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    name: str
    fun: Callable
    start: np.ndarray
    least: float | None  # None where the minimum has no closed form


def squares(*residuals):
    return sum(np.sum(r * r) for r in residuals)


def index(x):
    return np.arange(1.0, len(x) + 1)


def padded(x):
    return np.concatenate([[0.0], x, [0.0]])


def rotation(size):
    return np.linalg.qr(np.random.default_rng(size).standard_normal((size, size))).Q


ROTATION = rotation(60)


def arglina(x):
    shared = x.sum() / len(x) + 1
    return squares(x - shared) + len(x) * shared**2


def arwhead(x):
    return squares(x[:-1] ** 2 + x[-1] ** 2) + np.sum(3 - 4 * x[:-1])


def bdqrtic(x):
    s = x * x
    return squares(3 - 4 * x[:-4], s[:-4] + 2 * s[1:-3] + 3 * s[2:-2] + 4 * s[3:-1] + 5 * s[-1])


def beale(x):
    a, b = x[::2], x[1::2]
    return squares(1.5 - a * (1 - b), 2.25 - a * (1 - b * b), 2.625 - a * (1 - b * b * b))


def brownal(x):
    return squares(x[:-1] + x.sum() - len(x) - 1, np.prod(x) - 1)


def broydn3d(x):
    p = padded(x)
    return squares((3 - 2 * x) * x - p[:-2] - 2 * p[2:] + 1)


def brybnd(x):
    band = np.convolve(x * (1 + x), [1, 0, 1, 1, 1, 1, 1])[1 : len(x) + 1]
    return squares(x * (2 + 5 * x * x) + 1 - band)


def chained_rosenbrock(x):
    return squares(10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1])


def cosine(x):
    return np.sum(np.cos(x[:-1] ** 2 - x[1:] / 2))


def cragglvy(x):
    a, b, c, d = x[:-2:2], x[1:-2:2], x[2::2], x[3::2]
    return squares(
        (np.exp(a) - b) ** 2, 10 * (b - c) ** 3, (np.tan(c - d) + c - d) ** 2, a**4, d - 1
    )


def cube(x):
    return squares(x[0] - 1, 10 * (x[1:] - x[:-1] ** 2 * x[:-1]))


def different_powers(x):
    return np.sum(np.abs(ROTATION @ x) ** np.linspace(2, 6, len(x)))


def dixmaan(x, power):
    m, weights, s = len(x) // 3, (index(x) / len(x)) ** power, x * x
    return 1 + weights @ s + (s[: 2 * m] @ s[m:] ** 2 + weights[:m] @ (x[:m] * x[2 * m :])) / 8


def dixon3dq(x):
    return squares(x[0] - 1, np.diff(x[1:]), x[-1] - 1)


def dixon_price(x):
    return (x[0] - 1) ** 2 + index(x)[1:] @ (2 * x[1:] ** 2 - x[:-1]) ** 2


def dqrtic(x):
    return squares((x - index(x)) ** 2)


def edensch(x):
    return 16 + squares((x[:-1] - 2) ** 2, (x[:-1] - 2) * x[1:], x[1:] + 1)


def ellipsoid(x):
    return np.geomspace(1, 1e4, len(x)) @ (ROTATION @ x) ** 2


def engval1(x):
    return squares(x[:-1] ** 2 + x[1:] ** 2) + np.sum(3 - 4 * x[:-1])


def freuroth(x):
    a, b = x[:-1], x[1:]
    return squares(a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b)


def genrose(x):
    return 1 + squares(10 * (x[1:] - x[:-1] ** 2), x[1:] - 1)


def integreq(x):
    t = index(x) / (len(x) + 1)
    cubes = (x + t + 1) ** 3
    below, above = np.cumsum(t * cubes), np.cumsum((1 - t) * cubes)
    return squares(x + ((1 - t) * below + t * (above[-1] - above)) * t[0] / 2)


def liarwhd(x):
    return squares(2 * (x * x - x[0]), x - 1)


def morebv(x):
    t, p = index(x) / (len(x) + 1), padded(x)
    return squares(2 * x - p[:-2] - p[2:] + t[0] ** 2 * (x + t + 1) ** 3 / 2)


def nondia(x):
    return squares(x[0] - 1, 10 * (x[0] - x[:-1] ** 2))


def nondquar(x):
    return squares(x[0] - x[1], x[-2] - x[-1], (x[:-2] + x[1:-1] + x[-1]) ** 2)


def penalty1(x):
    return 1e-5 * squares(x - 1) + (x @ x - 0.25) ** 2


def penalty2(x):
    grown, aim = np.exp(x / 10), np.exp(index(x) / 10)
    small = squares(grown[1:] + grown[:-1] - aim[1:] - aim[:-1], grown[1:] - np.exp(-0.1))
    return 1e-5 * small + squares(x[0] - 0.2, index(x)[::-1] @ x**2 - 1)


def powellsg(x):
    a, b, c, d = x.reshape(-1, 4).T
    return squares(a + 10 * b, (b - 2 * c) ** 2) + 5 * squares(c - d) + 10 * squares((a - d) ** 2)


def power(x):
    return (index(x) @ x**2) ** 2


def schmvett(x):
    a, b, c = x[:-2], x[1:-1], x[2:]
    bump = np.exp(-(((a + c) / b - 2) ** 2))
    return -np.sum(1 / (1 + (a - b) ** 2) + np.sin((np.pi * b + c) / 2) + bump)


def srosenbr(x):
    return squares(10 * (x[1::2] - x[::2] ** 2), 1 - x[::2])


def tquartic(x):
    return squares(x[0] - 1, x[0] ** 2 - x[1:] ** 2)


def tridia(x):
    return (x[0] - 1) ** 2 + index(x)[1:] @ (2 * x[1:] - x[:-1]) ** 2


def trigonometric(x):
    cosines = np.cos(x)
    return squares(len(x) - cosines.sum() + index(x) * (1 - cosines) - np.sin(x))


def vardim(x):
    total = index(x) @ (x - 1)
    return squares(x - 1, total, total**2)


def woods(x):
    a, b, c, d = x.reshape(-1, 4).T
    valleys = 100 * squares(b - a * a) + 90 * squares(d - c * c) + squares(1 - a, 1 - c)
    return valleys + 10 * squares(b + d - 2) + squares(b - d) / 10


def zakharov(x):
    total = index(x) @ x / 2
    return squares(x, total, total**2)


def tiled(size, *pattern):
    return np.resize(np.array(pattern, float), size)


def grid(size):
    return np.arange(1, size + 1) / (size + 1)


PROBLEMS = [
    Problem("ARGLINA", arglina, tiled(100, 1), 100),
    Problem("ARWHEAD", arwhead, tiled(1000, 1), 0),
    Problem("BDQRTIC", bdqrtic, tiled(100, 1), None),
    Problem("Beale, extended", beale, tiled(80, 1, 0.8), 0),
    Problem("BROWNAL", brownal, tiled(50, 0.5), 0),
    Problem("BROYDN3D", broydn3d, tiled(100, -1), 0),
    Problem("BRYBND", brybnd, tiled(1000, -1), 0),
    Problem("Chained Rosenbrock", chained_rosenbrock, tiled(50, -1.2, 1), 0),
    Problem("COSINE", cosine, tiled(100, 1), -99),
    Problem("CRAGGLVY", cragglvy, np.r_[1, tiled(49, 2)], None),
    Problem("CUBE", cube, tiled(50, -1.2, 1), 0),
    Problem("Different powers, rotated", different_powers, tiled(60, 1), 0),
    Problem("DIXMAANE", lambda x: dixmaan(x, 1), tiled(90, 2), 1),
    Problem("DIXMAANI", lambda x: dixmaan(x, 2), tiled(90, 2), 1),
    Problem("DIXON3DQ", dixon3dq, tiled(50, -1), 0),
    Problem("Dixon-Price", dixon_price, tiled(70, 2), 0),
    Problem("DQRTIC", dqrtic, tiled(100, 2), 0),
    Problem("EDENSCH", edensch, tiled(1000, 8), None),
    Problem("Ellipsoid, rotated", ellipsoid, tiled(60, 1), 0),
    Problem("ENGVAL1", engval1, tiled(100, 2), None),
    Problem("FREUROTH", freuroth, np.r_[0.5, -2, np.zeros(48)], None),
    Problem("GENROSE", genrose, grid(50), 1),
    Problem("INTEGREQ", integreq, grid(100) * (grid(100) - 1), 0),
    Problem("LIARWHD", liarwhd, tiled(100, 4), 0),
    Problem("MOREBV", morebv, grid(50) * (grid(50) - 1), 0),
    Problem("NONDIA", nondia, tiled(90, -1), 0),
    Problem("NONDQUAR", nondquar, tiled(100, 1, -1), 0),
    Problem("PENALTY1", penalty1, np.arange(1.0, 101), None),
    Problem("PENALTY2", penalty2, tiled(50, 0.5), None),
    Problem("POWELLSG", powellsg, tiled(1000, 3, -1, 0, 1), 0),
    Problem("POWER", power, tiled(75, 1), 0),
    Problem("SCHMVETT", schmvett, tiled(100, 0.5), -294),
    Problem("Schwefel 1.2", lambda x: squares(np.cumsum(x)), tiled(60, 1), 0),
    Problem("SROSENBR", srosenbr, tiled(100, -1.2, 1), 0),
    Problem("TQUARTIC", tquartic, tiled(50, 0.1), 0),
    Problem("TRIDIA", tridia, tiled(100, 1), 0),
    Problem("Trigonometric", trigonometric, tiled(50, 1 / 50), None),
    Problem("VARDIM", vardim, 1 - np.arange(1, 51) / 50, 0),
    Problem("WOODS", woods, tiled(1000, -3, -1), 0),
    Problem("Zakharov", zakharov, tiled(50, 1), 0),
]
HELD_OUT = PROBLEMS[1::2]


def embedded(name, fun, start, size, aligned=False):
    """`fun` of a few random directions, or of a few coordinates, among `size` variables."""
    rng = np.random.default_rng([size, len(start)])
    directions = np.linalg.qr(rng.standard_normal((size, len(start)))).Q.T.copy()
    if aligned:
        directions = np.eye(size)[rng.choice(size, len(start), replace=False)]
    label = f"{name}, {len(start)} {'coordinates' if aligned else 'directions'} of {size:,}"
    return Problem(label, lambda x: fun(start + directions @ x), np.zeros(size), 0)


def bowl(z):
    return np.geomspace(1, 30, len(z)) @ z**2


def log_cosh(z):
    return np.sum(np.logaddexp(z, -z) - np.log(2))


FEW_DIRECTIONS = [  # the first eight were used in design, and the rest were not
    embedded("Bowl", bowl, tiled(4, 1), 60),
    embedded("Bowl", bowl, tiled(10, 1), 1000),
    embedded("Bowl", bowl, tiled(5, 1), 300, aligned=True),
    embedded("Log cosh", log_cosh, tiled(6, 2, -1), 200),
    embedded("Rosenbrock", chained_rosenbrock, tiled(5, 0), 1000),
    embedded("Rosenbrock", chained_rosenbrock, tiled(2, -1.2, 1), 100),
    embedded("POWELLSG", powellsg, tiled(4, 3, -1, 0, 1), 500),
    embedded("BROYDN3D", broydn3d, tiled(8, -1), 1000),
    embedded("TRIDIA", tridia, tiled(5, 1), 1000),
    embedded("LIARWHD", liarwhd, tiled(6, 4), 400),
    embedded("Beale", beale, tiled(2, 1, 0.8), 200),
    embedded("Zakharov", zakharov, tiled(3, 1), 500, aligned=True),
]
