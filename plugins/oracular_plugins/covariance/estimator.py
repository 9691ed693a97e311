"""The minimax estimator of a covariance matrix, for scikit-learn."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import validate_data

import oracular
from oracular_plugins.covariance.contradictions import refuse_contradiction
from oracular_plugins.covariance.problem import ANY, MEAN, ZERO, Covariance


class MinimaxCovariance(EmpiricalCovariance):  # type: ignore[misc]
    """A covariance estimator whose worst Stein loss, on normal data, is nearly the least possible.

    Args:
        condition: The largest ratio of two true eigenvalues. It is needed if there are no more rows
            than columns, and must not be chosen from the same data.
        radius: The largest true eigenvalue, in the data's units squared, or "any".
        slack: The share by which the worst case may rise, for a lower loss at typical matrices.
            With no `condition`, the default is 0.01, and 0 gives a rule that is proved minimax.
        assume_centered: Whether the mean is known to be zero.
        store_precision: Whether to keep the inverse of the estimate.
        seed: Seeds the simulations. With no `condition`, the estimate does not depend on it.

    Attributes:
        covariance_: The estimate, (features, features).
        precision_: Its inverse.
        location_: The mean, (features,).
        worst_risk_: A bound on the estimator's expected Stein loss, at every allowed matrix.
        minimax_lower_bound_: No estimator's worst case is below this.
    """

    def __init__(
        self,
        *,
        condition: float | None = None,
        radius: float | str = ANY,
        slack: float | None = None,
        assume_centered: bool = False,
        store_precision: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(store_precision=store_precision, assume_centered=assume_centered)
        self.condition, self.radius, self.slack, self.seed = condition, radius, slack, seed

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Estimate the covariance of (samples, features) rows. `y` is ignored."""
        rows = validate_data(self, X, dtype=float, ensure_min_samples=2 - self.assume_centered)
        problem = Covariance(
            dim=rows.shape[1],
            samples=len(rows),
            condition=self.condition,
            radius=self.radius,
            center=ZERO if self.assume_centered else MEAN,
        )
        if self.condition is not None:
            names = getattr(self, "feature_names_in_", range(rows.shape[1]))
            refuse_contradiction(problem.statement, rows, [str(name) for name in names])
        solution = oracular.solve(problem, slack=self.slack, seed=self.seed)
        self.covariance_ = solution.estimator(rows)
        # The parent's pseudo-inverse would drop the variables that are on a far smaller scale.
        self.precision_ = np.linalg.inv(self.covariance_) if self.store_precision else None
        self.location_ = np.zeros(rows.shape[1]) if self.assume_centered else rows.mean(axis=0)
        self.worst_risk_, self.minimax_lower_bound_ = solution.upper, solution.lower
        return self
