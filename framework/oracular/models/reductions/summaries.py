"""Sufficient statistics as stored data, and the rule that applies a table to them."""

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools, Floats
from oracular.games.listings import Listing
from oracular.models.statement.rules import ModelRule
from oracular.numerics.chebyshev import Piecewise

_HEADINGS = {
    "data": ("data",),
    "sum": ("sum",),
    "transformed": ("sum of t(x)",),
    "largest": ("largest",),
    "smallest": ("smallest",),
    "extremes": ("smallest", "largest"),
    "exponential": ("smallest", "sum of distances from it"),
    "reflected exponential": ("largest", "sum of distances from it"),
    "normal": ("mean", "sum of squares"),
    "gamma": ("mean", "n log(mean / geometric mean)"),
    "inverse gamma": ("mean of 1/x", "n log(geometric / harmonic mean)"),
    "inverse Gaussian": ("mean", "sum of 1/x − 1/mean"),
}


@attrs.frozen
class Support:
    """The range of one draw, and a coordinate u that stretches it over the whole line.

    That is log(x − `low`) − log(`high` − x), less any term with an infinite end, or else x itself.
    """

    low: float
    high: float

    def stretched(self, x: Floats) -> Floats:
        """Return u at each `x`. Values at or beyond an end count as lying just inside it."""
        x = self._inside(x)
        terms = [np.log(x - self.low)] if np.isfinite(self.low) else []
        terms += [-np.log(self.high - x)] if np.isfinite(self.high) else []
        return np.asarray(sum(terms)) if terms else x

    def restored(self, u: Floats) -> Floats:
        """Return x at each `u`."""
        if np.isfinite(width := self.high - self.low):
            return self._inside(self.low + width * scipy.special.expit(u))
        if np.isfinite(self.low):
            return self._inside(self.low + np.exp(u))
        return self._inside(self.high - np.exp(-u)) if np.isfinite(self.high) else u

    def log_slope(self, u: Floats) -> Floats:
        """Return log(dx/du) at each `u`."""
        if np.isfinite(width := self.high - self.low):
            return np.asarray(np.log(width) - np.logaddexp(0, u) - np.logaddexp(0, -u))
        return u * (float(np.isfinite(self.low)) - float(np.isfinite(self.high)))

    def _inside(self, x: Floats) -> Floats:
        return x.clip(np.nextafter(self.low, self.high), np.nextafter(self.high, self.low))


@attrs.frozen(eq=False)
class Summary:
    """One or two statistics of the columns of the data that are draws from one law.

    Attributes:
        form: Which statistics they are: a key of `_HEADINGS`. "data" is one draw as it is.
        columns: The indices of those columns.
        support: The range of one draw. The forms with two statistics are of its coordinate u, or
            of exp(u), so that lognormal draws have the form "normal", and Pareto draws the form
            "exponential".
        reach: The lowest and highest draw that has a chance of about 1e-17 at some parameter.
        is_whole: Whether every draw is a whole number.
        transform: For the form "transformed", t as a function of u.
    """

    form: str = attrs.field(validator=attrs.validators.in_(_HEADINGS))
    columns: tuple[int, ...]
    support: Support = Support(-np.inf, np.inf)
    reach: tuple[float, float] = (-np.inf, np.inf)
    is_whole: bool = False
    transform: Piecewise | None = None

    def of(self, rows: Floats) -> Floats:
        """Return the (observations, statistics) values for (observations, width) data."""
        x = rows[:, self.columns]
        if self.form in ("largest", "smallest"):
            return np.asarray((np.max if self.form == "largest" else np.min)(x, 1, keepdims=True))
        if self.form in ("data", "sum", "transformed"):
            return x if self.form == "data" else self.terms(x).sum(axis=1, keepdims=True)
        if self.form == "extremes":
            return np.column_stack([x.min(axis=1), x.max(axis=1)])
        u = self.support.stretched(x.clip(*self.reach))
        if self.form.endswith("exponential"):
            end = (np.min if self.form == "exponential" else np.max)(u, 1, keepdims=True)
            return np.column_stack([end, abs(u - end).sum(axis=1)])
        if self.form == "normal":
            return np.column_stack([u.mean(axis=1), x.shape[1] * u.var(axis=1)])
        u *= -1 if self.form == "inverse gamma" else 1
        mean = np.exp(u).mean(axis=1, keepdims=True)
        gaps = u - np.log(mean)  # each term below is written so that it cannot be negative
        if self.form == "inverse Gaussian":
            return np.column_stack([mean, (4 * np.sinh(gaps / 2) ** 2 / mean).sum(axis=1)])
        return np.column_stack([mean, (np.expm1(gaps) - gaps).sum(axis=1)])

    def terms(self, x: Floats) -> Floats:
        """Return t at each draw in `x`, for a statistic that is the sum of t(x)."""
        if self.transform is None:
            return x
        return self.transform(self.support.stretched(x).clip(*self.transform.breaks[[0, -1]]))

    def excludes(self, rows: Floats) -> Bools:
        """Return which rows hold a draw that is all but impossible at every parameter."""
        x = rows[:, self.columns]
        allowed = (x.round() if self.is_whole else x).clip(*self.reach)
        return np.asarray((x != allowed).any(axis=1))


def summarised(summaries: tuple[Summary, ...], rows: Floats) -> Floats:
    """Return all the statistics of (observations, width) data, side by side."""
    return np.hstack([each.of(rows) for each in summaries])


@attrs.frozen(eq=False)
class SummaryRule(ModelRule):
    """Applies the rule `inner` to the statistics that `summaries` give, in their order."""

    family = "summary"

    inner: ModelRule
    summaries: tuple[Summary, ...]

    @property
    def headings(self) -> tuple[str, ...]:  # type: ignore[override]
        """The column names of the inner rule's table."""
        return self.inner.headings

    @property
    def width(self) -> int:
        return sum(len(each.columns) for each in self.summaries)

    def estimates(self, rows: Floats, rng: np.random.Generator) -> Floats:
        return self.inner.estimates(summarised(self.summaries, rows), rng)

    def excludes(self, rows: Floats) -> Bools:
        draws = np.any([each.excludes(rows) for each in self.summaries], axis=0)
        return np.asarray(draws | self.inner.excludes(summarised(self.summaries, rows)))

    def listing(self) -> Listing | None:
        names = [
            f"{name} ({index + 1})" if len(self.summaries) > 1 else name
            for index, each in enumerate(self.summaries)
            for name in _HEADINGS[each.form]
        ]
        plain = self.inner.listing()
        return plain and attrs.evolve(plain, header=(*names, *self.headings))
