"""Minimising a few variables from values alone, by a quadratic model in a trust region."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from oracular.arrays import Floats

# Prior sizes of the terms that the model lacks, beside the change in its quadratic terms.
_CUBIC, _QUARTIC, _HIGHER = 0.1, 0.01, 1e-5
_MOST_POINTS = 130  # a fit costs the cube of this
_MOST_ELONGATION = 1e3
_CLIFF = 1e4  # times the model's range: a value that would spoil the fit for long afterwards


class TrustRegion:
    """Fits a quadratic to the values found so far, and tries its minimiser within an ellipsoid.

    The fit is a Gaussian-process regression with a polynomial kernel, so it needs no particular
    number or pattern of points, reuses earlier evaluations and averages out noise. Its prior mean
    is the last model's Hessian, as in the least-change update of Powell's NEWUOA.

    The region is `center + axes @ u` for ‖u‖ ≤ 1, and the model is held in terms of u. It starts
    with no variables.

    Attributes:
        center, value: the best point, (k,), and its value.
        expected: the gain that the last model promised within the region.
        height: how much the last model varies over the region.
        is_settled: whether the region is as small as is useful, and no gain is left in it.
    """

    def __init__(self, value: float) -> None:
        self.center, self.value = np.zeros(0), value
        self.expected, self.height, self.is_settled = math.inf, 0.0, False
        self._axes, self._shape, self._hessian = np.zeros((3, 0, 0))
        self._points, self._values = np.zeros((1, 0)), np.array([value])
        self._failures, self._is_in_doubt = 0, False

    def add_variable(self, ahead: float, behind: float) -> None:
        """Adds a coordinate, given the values at +1 and -1 along it from the center."""
        self.center = np.append(self.center, 0)
        self._points = np.pad(self._points, [(0, 0), (0, 1)])
        self._axes, self._shape, self._hessian = (
            np.pad(matrix, (0, 1)) for matrix in (self._axes, self._shape, self._hessian)
        )
        self._axes[-1, -1] = self._shape[-1, -1] = 1
        for sign, value in ((1, ahead), (-1, behind)):
            if value < math.inf:
                self._remember(sign * np.eye(len(self.center))[-1], value)
        if max(ahead, behind) < math.inf:
            self._hessian[-1, -1] = ahead + behind - 2 * self.value
        self.unsettle()

    def unsettle(self) -> None:
        """Forgets past failures, since there is something new to gain."""
        self.is_settled, self._failures = False, 0

    def rescale(self, factor: float) -> None:
        """Widens the region by this factor."""
        self._transform(np.eye(len(self.center)), np.full(len(self.center), factor))

    def step(self, fun: Callable[[Floats], float], noise: float, negligible: float) -> None:
        """Evaluates `fun` at the model's minimiser, or else where the model lacks points.

        Args:
            fun: the function of k coordinates. It is infinite where it is not defined.
            noise: the standard deviation of a value.
            negligible: a gain that is too small to pursue.
        """
        gradient = self._fit(noise)
        curvatures, frame = np.linalg.eigh(self._hessian)
        move = frame @ _within_ball(gradient @ frame, curvatures)
        self.expected = -float(move @ (gradient + self._hessian @ move / 2))
        self.height = float(np.linalg.norm(gradient) + np.abs(curvatures).max() / 2)
        length, before = float(np.linalg.norm(move)), self.value
        # The region stays wide enough for the model to stand well clear of the noise.
        least = min(math.sqrt(100 * negligible / self.height), 2) if self.height else 2.0
        is_worthwhile = self.expected > negligible / 10
        is_short = not is_worthwhile or length < 0.02
        gap = self._gap() if self._is_in_doubt or is_short else None
        self._is_in_doubt = False
        if gap is not None:
            gap = -gap if gap @ gradient > 0 else gap
            if self._try(fun, gap) == math.inf and self._try(fun, -gap) == math.inf:
                self._resize(0.3, least)
            return
        ratio = (before - self._try(fun, move)) / self.expected if is_worthwhile else 0.0
        if before - self.value > negligible:
            self._failures = 0
        if is_short:
            self._resize(0.1, least)
        elif ratio < 0.1:
            self._is_in_doubt = True
            self._resize(max(0.3, 0.65 * length), least)
        else:
            self._reshape(curvatures, frame)
            self._resize(max(0.5, length * (3 if ratio > 0.7 else 1)), least)

    def _resize(self, factor: float, least: float) -> None:
        self._failures += least > 0.5
        self.is_settled = self._failures > 2 + len(self.center) // 2
        self.rescale(max(least, factor))

    def _try(self, fun: Callable[[Floats], float], move: Floats) -> float:
        value = fun(self.center + self._axes @ move)
        if value - self.value > _CLIFF * self.height > 0:
            return math.inf
        if value < math.inf:
            self._remember(move, value)
        if value < self.value:
            self.center, self.value = self.center + self._axes @ move, value
            self._points -= move
        return value

    def _remember(self, move: Floats, value: float) -> None:
        """Keeps 1.5 points for each term of a quadratic: the nearest, and then the newest."""
        most = min(3 * (len(move) + 1) * (len(move) + 2) // 4 + 2, _MOST_POINTS)
        squares = np.vecdot(self._points, self._points)
        order = np.lexsort([-np.arange(len(squares)), np.maximum(squares, 2) * (squares > 0)])
        kept = np.sort(order[: min(most - 1, np.sum(squares < 1e16))])
        self._points = np.vstack([self._points[kept], move])
        self._values = np.append(self._values[kept], value)

    def _fit(self, noise: float) -> Floats:
        """Updates the Hessian, and returns the gradient at the center."""
        points, (count, size) = self._points, self._points.shape
        rises, squares = self._values - self.value, np.vecdot(points, points)
        scale = float(np.median(np.abs(rises) / np.maximum(squares, 1))) + noise
        residuals = (rises - np.vecdot(points @ self._hessian, points) / 2) / scale
        inner = points @ points.T
        kernel = inner * inner * (1 + inner * (_CUBIC**2 + _QUARTIC**2 * inner))
        # A value far beyond the others, as on a cliff, is given an error to match.
        outlying = np.clip(np.abs(residuals) / 300 - 0.1, 0, 1e100)
        errors = (noise / scale) ** 2 + 1e-13 + _HIGHER**2 * squares**5 + outlying**2
        kernel[np.diag_indices(count)] += errors
        weights = 1 / np.sqrt(1 + kernel.diagonal())
        # The constant and the gradient have flat priors, so they border the kernel.
        system, known = np.zeros((count + size + 1,) * 2), np.zeros(count + size + 1)
        system[:count, :count] = weights[:, None] * kernel * weights
        system[:count, count:] = weights[:, None] * np.column_stack([np.ones(count), points])
        system[count:, :count] = system[:count, count:].T
        system[count:, count:] = -1e-10 * np.eye(size + 1)
        known[:count] = weights * residuals
        solution = scale * lapack.dgesv(system, known)[2]
        self._hessian = self._hessian + 2 * (points.T * (weights * solution[:count])) @ points
        return np.asarray(solution[count + 1 :])

    def _gap(self) -> Floats | None:
        """A unit direction in which no nearby point lies, if there is one."""
        squares = np.vecdot(self._points, self._points)
        near = self._points / np.maximum(squares / 2, 1)[:, None] ** 1.5
        spreads, frame = np.linalg.eigh(near.T @ near)
        return frame[:, 0] if spreads[0] < 0.01 else None

    def _reshape(self, curvatures: Floats, frame: Floats) -> None:
        """Stretches the region a little towards the shape of the model's contours."""
        if not (largest := np.abs(curvatures).max()):
            return
        stretches = np.maximum(np.abs(curvatures) / largest, 0.03) ** -0.1
        stretches /= np.exp(np.log(stretches).mean())
        if np.linalg.cond(shape := self._shape @ frame * stretches) < _MOST_ELONGATION:
            self._shape = shape
            self._transform(frame, stretches)

    def _transform(self, frame: Floats, stretches: Floats) -> None:
        change = frame * stretches
        self._axes, self._hessian = self._axes @ change, change.T @ self._hessian @ change
        self._points = self._points @ frame / stretches


def _within_ball(slopes: Floats, curvatures: Floats) -> Floats:
    """Minimises a diagonal quadratic in the unit ball, by Newton's method on the multiplier."""
    size = float(np.abs(slopes).max() + np.abs(curvatures).max())
    if not size:
        return slopes
    slopes, curvatures = slopes / size, curvatures / size
    shift = max(0, float((np.abs(slopes) - curvatures).max())) + 1e-12
    for _ in range(20):
        move = -slopes / (curvatures + shift)
        if (length := math.sqrt(move @ move)) < 1.01:
            break
        shift += (length - 1) * length**2 / float(move @ (move / (curvatures + shift)))
    if curvatures[0] < -1e-6 and length < 0.99:  # at a saddle, the gradient points nowhere
        move[0] = math.copysign(math.sqrt(1 - length**2 + move[0] ** 2), move[0])
    return move
