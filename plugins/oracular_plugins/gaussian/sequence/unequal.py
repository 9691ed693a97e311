"""Means with a standard error each, as a model for the framework's game of unequal noise."""

import math

import numpy as np
from numpy.typing import ArrayLike

from oracular.arrays import Floats
from oracular.games.strategies import Estimator
from oracular_plugins.gaussian.ellipsoid.model import Model, Shrink, moderate_numbers
from oracular_plugins.gaussian.sequence.frame import Frame
from oracular_plugins.gaussian.sequence.problem import GaussianSequence


class _Means(Model):
    def baselines(self, pinsker: float) -> dict[str, float]:
        return {"standard": self.unbiased_risk, "best-linear": pinsker}

    def baseline_risks(self, thetas: Floats, pinsker: Floats) -> dict[str, ArrayLike]:
        return {"standard": self.unbiased_risk, "best-linear": pinsker}


class AboutCenter(_Means):
    """The first `count` coordinates about a stated centre. The axes are these, sorted."""

    def __init__(self, problem: GaussianSequence, count: int) -> None:
        errors = np.array(problem.se)[:count]
        self._order = np.argsort(-errors, kind="stable")
        self._center = np.broadcast_to(problem.center, problem.dim)[:count]
        self._frame = Frame(problem, count)
        super().__init__(errors[self._order], problem.radius)
        self.risk_name, self.coordinates = problem.risk_name, count

    def on_axes(self, rows: Floats) -> Floats:
        return np.asarray((moderate_numbers(rows) - self._center)[:, self._order])

    def estimator(self, shrink: Shrink) -> Estimator:
        back = np.argsort(self._order)

        def estimate(data: ArrayLike) -> Floats:
            shrunk, _ = shrink(self.on_axes(self._frame.vectors(data)))
            return self._frame.shaped_like(data, self._center + shrunk[:, back])

        return estimate


class AboutMean(_Means):
    """θ is a free level, its plain mean, plus a spread that lies in the ball.

    The axes are the contrasts of the data whose errors are independent. The precision-weighted
    mean is independent of them all, but it measures the level plus a weighted mean of the spread.
    That part has to be estimated and taken off, and its error is the model's tilt.
    """

    def __init__(self, problem: GaussianSequence) -> None:
        errors, dim = np.array(problem.se), problem.dim
        precisions = (errors.min() / errors) ** 2
        self._weights = precisions / precisions.sum()
        contrasts = np.linalg.qr(np.ones((dim, 1)), mode="complete").Q[:, 1:]
        _, deviations, turn = np.linalg.svd(errors[:, None] * contrasts, full_matrices=False)
        self._axes = contrasts @ turn.T
        self._frame = Frame(problem, dim)
        tilt = math.sqrt(dim) * (self._weights - self._weights[0]) @ self._axes
        super().__init__(deviations, problem.radius, tilt, dim * self._weights**2 @ errors**2)
        self.risk_name, self.coordinates = problem.risk_name, dim

    def on_axes(self, rows: Floats) -> Floats:
        return np.asarray((moderate_numbers(rows) - rows[:, :1]) @ self._axes)

    def estimator(self, shrink: Shrink) -> Estimator:
        def estimate(data: ArrayLike) -> Floats:
            rows = self._frame.vectors(data)
            spread, tilted = shrink(self.on_axes(rows))
            levels = rows @ self._weights - tilted / math.sqrt(self.coordinates)
            return self._frame.shaped_like(data, levels[:, None] + spread @ self._axes.T)

        return estimate
