"""The options of the four problems, and the arrays that each takes from a table."""

from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

from oracular import InputError, option
from oracular.arrays import Floats
from oracular.problems import number, one_of
from oracular.sheets import Column, Sheet, listed
from oracular_plugins.effects import reading
from oracular_plugins.effects.base import EffectProblem, Variables, a_norm, one_or_more

if TYPE_CHECKING:
    from oracular_plugins.effects.studies import Study

_ANY, _POSITIVE = number(-1e100, 1e100), number(1e-100, 1e100)
_SEVERAL = " `infer` takes several, with commas."
_TARGET = "The column of outcomes."
_CLUSTER = "A column whose equal values mark rows with correlated errors."
_X = [-3, -2.5, -2, -1, -0.5, 0.2, 1, 1.5, 2, 3]
_Y = [0.1, 0.9, 0.3, 1.2, 0.8, 3.1, 2.7, 3.9, 3.4, 4.4]


@attrs.frozen(kw_only=True)
class LinearEffect(EffectProblem):
    """Estimate one effect in a normal linear model whose nuisance is limited in size.

    y ~ N(effect θ + free γ + bounded u, covariance), with θ and γ free and ‖u‖ ≤ bound. The four
    terms name columns of a table. In Python they may be arrays: effect (n,), free (n, z), bounded
    (n, k), and covariance (n, n), or (n,) variances, or one variance.
    """

    name = "linear-effect"
    array_options = ("effect", "covariance", "free", "bounded")
    example: ClassVar = {"effect": [1, 1], "covariance": [4, 1], "bounded": [0, 1], "bound": 1}

    target: str = option(help="The column of observations.", default="y")
    effect: str | None = option(help="The column that the effect multiplies.", default=None)
    covariance: str | tuple[str, ...] | None = option(
        help="A column of variances, or one for each row.", default=None
    )
    free: str | tuple[str, ...] | None = option(
        help="The columns whose coefficients are not limited.", default=None
    )
    bounded: str | tuple[str, ...] | None = option(
        help="The columns whose coefficients are limited.", default=None
    )
    bound: float | tuple[float, ...] = option(
        help="Largest norm of those coefficients." + _SEVERAL, check=one_or_more
    )
    norm: float = option(help="1, 2 or inf.", default=2.0, check=a_norm)

    def table(self, sheet: Sheet) -> Variables:
        terms = {name: reading.named(sheet, getattr(self, name)) for name in self.array_options}
        arrays = {name: sheet.numbers(each) for name, each in terms.items() if each}
        y = sheet.column(self.target)
        used = [y, *(column for each in terms.values() for column in each)]
        arrays = (self.arrays or {}) | arrays | {"y": sheet.numbers([y])[:, 0]}
        return Variables(arrays, used, f"{y.name!r} over {sheet.rows:,} rows")

    def study(self, arrays: dict[str, Floats], y: Floats) -> "Study":
        from oracular_plugins.effects.designs import MatrixDesign
        from oracular_plugins.effects.studies import Study

        if missing := [name for name in ("effect", "covariance") if name not in arrays]:
            raise InputError(f"{self.name} needs --{missing[0]}")
        if arrays["effect"].size != len(y):
            raise InputError(f"effect must be one column, not of shape {arrays['effect'].shape}")
        free, bounded = (_columns(arrays, name, len(y)) for name in ("free", "bounded"))
        terms = arrays["effect"].ravel(), _covariance(arrays, len(y)), free, bounded
        return Study(MatrixDesign(*terms, self.norm), y, np.arange(1, len(y) + 1, dtype=float))

    def labels(self) -> tuple[str, str]:
        return "the effect", "row"


@attrs.frozen(kw_only=True)
class Coefficient(EffectProblem):
    """Estimate one regression coefficient, with a limit on the controls' coefficients.

    The bound is on the norm of the coefficients of the controls, each scaled to a standard
    deviation of 1, so it is in the target's units. With no bound this is least squares.
    """

    name = "coefficient"
    example: ClassVar = {
        "data": {"y": _Y, "d": [0, 0, 1, 0, 0, 1, 0, 1, 1, 1], "x": _X},
        "target": "y",
        "of": "d",
        "bound": 0.3,
    }

    target: str = option(help=_TARGET)
    of: str = option(help="The column whose coefficient is wanted.")
    bound: float | tuple[float, ...] | None = option(
        help="Largest norm of the standardised controls' coefficients." + _SEVERAL,
        default=None,
        check=one_or_more,
    )
    norm: float = option(help="1, 2 or inf.", default=2.0, check=a_norm)
    controls: str | tuple[str, ...] | None = option(
        help="The limited controls. By default, all the rest.", default=None
    )
    free: str | tuple[str, ...] | None = option(
        help="Controls that are not limited, with commas.", default=None
    )
    cluster: str | None = option(help=_CLUSTER, default=None)
    noise: float | None = option(
        help="The errors' standard deviation, if it is known.", default=None, check=_POSITIVE
    )

    def table(self, sheet: Sheet) -> Variables:
        y, effect = sheet.column(self.target), sheet.column(self.of)
        free, clusters = reading.named(sheet, self.free), _clusters(sheet, self.cluster, self.noise)
        if self.controls is None:
            taken = {y, effect, *free, *clusters}
            controls = [each for each in reading.regressors(sheet) if each not in taken]
        else:
            controls = [each for each in reading.named(sheet, self.controls) if each not in free]
        used = _with_clusters([y, effect, *free, *controls], clusters)
        rows = reading.Rows(sheet, used)
        if self.bound is None:
            free, controls = free + controls, []
        arrays = {"y": rows.numbers(y), "effect": rows.numbers(effect)}
        arrays |= {"free": rows.matrix(free), "bounded": rows.matrix(controls)}
        arrays |= {"clusters": rows.codes(*clusters)} if clusters else {}
        parts = [f"{rows.name(y)!r} on {rows.name(effect)!r} {rows.reading}"]
        for kind, own in (("free", free), ("limited", controls)):
            if own:
                parts.append(f"{len(own):,} {kind}: {listed([each.name for each in own])}")
        return Variables(arrays, used, "; ".join(parts))

    def study(self, arrays: dict[str, Floats], y: Floats) -> "Study":
        from oracular_plugins.effects import studies

        return studies.regression(arrays, y, self.norm, self.noise)

    def labels(self) -> tuple[str, str]:
        return f"the coefficient of {self.of}", self.of


@attrs.frozen(kw_only=True)
class Discontinuity(EffectProblem):
    """Estimate the jump at the cutoff of a sharp regression discontinuity.

    The jump is the mean outcome at or just above the cutoff, less that just below it.
    """

    name = "discontinuity"
    bound_name = "curvature"
    example: ClassVar = {"data": {"y": _Y, "x": _X}, "target": "y", "running": "x", "curvature": 1}

    target: str = option(help=_TARGET)
    running: str = option(help="The column that decides who is treated.")
    cutoff: float = option(help="Rows at or above this are treated.", default=0.0, check=_ANY)
    curvature: float | tuple[float, ...] = option(
        help="Largest second derivative of the mean outcome." + _SEVERAL, check=one_or_more
    )
    smoothness: str = option(
        help="holder limits it everywhere, and taylor only the remainder at the cutoff.",
        default="holder",
        check=one_of("holder", "taylor"),
    )
    cluster: str | None = option(help=_CLUSTER, default=None)
    noise: float | tuple[float, ...] | None = option(
        help="The errors' standard deviation, if it is known, or two: below,above.",
        default=None,
        check=one_or_more,
    )

    def __attrs_post_init__(self) -> None:
        if self.noise is not None and (np.size(self.noise) > 2 or np.min(self.noise) < 1e-100):
            raise InputError(f"noise must be one or two positive numbers, not {self.noise}")

    def table(self, sheet: Sheet) -> Variables:
        y, x = sheet.column(self.target), sheet.column(self.running)
        clusters = _clusters(sheet, self.cluster, self.noise)
        used = _with_clusters([y, x], clusters)
        rows = reading.Rows(sheet, used)
        arrays = {"y": rows.numbers(y), "running": rows.numbers(x) - self.cutoff}
        arrays |= {"clusters": rows.codes(*clusters)} if clusters else {}
        return Variables(arrays, used, f"{rows.name(y)!r} against {x.name!r} {rows.reading}")

    def study(self, arrays: dict[str, Floats], y: Floats) -> "Study":
        from oracular_plugins.effects import studies

        x = arrays["running"]
        for where, side in (("below", x[x < 0]), ("at or above", x[x >= 0])):
            place = f"{where} the cutoff of {self.cutoff:g}"
            if not len(side):
                ends = f"{x.min() + self.cutoff:g} to {x.max() + self.cutoff:g}"
                raise InputError(f"there are no rows {place}: {self.running!r} runs from {ends}")
            if not np.ptp(side):
                raise InputError(f"the jump cannot be identified from one {self.running!r} {place}")
        return studies.discontinuity(arrays, y, self.smoothness, self.noise)

    def labels(self) -> tuple[str, str]:
        return f"the jump in {self.target}", f"{self.running} less the cutoff"


def _a_period(name: str, value: Any) -> float | str:
    try:
        return value if value == "mean" else _ANY(name, float(value))  # type: ignore[no-any-return]
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a time or mean, not {value!r}") from None


@attrs.frozen(kw_only=True)
class EventStudy(EffectProblem):
    """Estimate an effect from an event study, if trends are only roughly parallel.

    The table has a row for each period: its time, its coefficient, and its row of the covariance.
    In Python, `times` (n,) and `covariance` (n, n) may be given instead. The difference in trends
    is 0 at the base, and its slope changes by at most the bound from one period to the next.
    """

    name = "event-study"
    array_options = ("times", "covariance")
    example: ClassVar = {"times": [-3, -2, 0, 1], "covariance": 1, "bound": 0.5}

    bound: float | tuple[float, ...] = option(
        help="Largest change of slope in a period." + _SEVERAL, check=one_or_more
    )
    period: float | str | None = option(
        help="A later time, or mean for them all. By default, the first.",
        default=None,
        check=_a_period,
    )
    base: float | None = option(
        help="The time of reference. By default, the one left out.", default=None, check=_ANY
    )
    start: float | None = option(
        help="The first treated time. By default 0, or the next after a base of 0 or more.",
        default=None,
        check=_ANY,
    )
    times: str | None = option(help="The column of times, if not the first.", default=None)
    target: str | None = option(help="The column of coefficients, if not the next.", default=None)

    def table(self, sheet: Sheet) -> Variables:
        used = reading.coefficients(sheet, self.times, self.target)
        values = sheet.numbers(used)
        arrays = {"times": values[:, 0], "y": values[:, 1], "covariance": values[:, 2:]}
        text = f"{used[1].name!r} at {sheet.rows} values of {used[0].name!r}, with their covariance"
        return Variables(arrays, used, text)

    def study(self, arrays: dict[str, Floats], y: Floats) -> "Study":
        from oracular_plugins.effects import studies

        base, start, period = self._periods()
        covariance = _covariance(arrays, len(y))
        return studies.event_study(arrays["times"], covariance, y, base, start, period)

    def labels(self) -> tuple[str, str]:
        base, start, period = self._periods()
        asked = (
            f"mean effect from time {start:g}" if period is None else f"effect at time {period:g}"
        )
        return f"the {asked} (base {base:g})", "time"

    def _periods(self) -> tuple[float, float, float | None]:
        """Return the base, the first treated time, and the time asked for or None for the mean."""
        arrays = self.arrays or {}
        if not {"times", "covariance"} <= arrays.keys():
            raise InputError("event-study needs a table, or both times and covariance")
        times = arrays["times"]
        if times.ndim != 1 or not 2 <= len(times) <= 2000 or len(np.unique(times)) < len(times):
            raise InputError("the times must be a list of 2 to 2,000 different numbers")
        is_zero = ~_covariance(arrays, len(times)).reshape(len(times), -1).any(axis=1)
        base = self.base if self.base is not None else _base(times, is_zero)
        if (times[~is_zero] == base).any():
            raise InputError(f"the base, time {base:g}, must be left out or have no variance")
        first = max(base, 0) if self.start is None and times.max() >= 0 else self.start
        later = np.sort(times[(times > base) & (times >= (base if first is None else first))])
        if not len(later) or (self.start is not None and self.start <= base):
            raise InputError(f"there must be treated periods, all after the base of {base:g}")
        if not ((times < later[0]) & (times != base)).any():
            raise InputError(
                "the effect cannot be identified with no untreated period but the base"
            )
        if self.period not in (None, "mean", *later):
            raise InputError(f"period must be mean or a time from {later[0]:g} to {later[-1]:g}")
        period = later[0] if self.period is None else self.period
        return base, later[0], None if period == "mean" else float(period)


def _base(times: Floats, is_zero: Any) -> float:
    """Return the time with no variance, or else the only gap among the times, or else −1."""
    ordered = np.sort(times)
    steps = np.diff(ordered) / np.diff(ordered).min()
    if is_zero.any():
        return float(times[is_zero][0])
    if len(wide := np.flatnonzero(steps > 1.5)) == 1 and np.isclose(steps[wide[0]], 2):
        return float(ordered[wide[0]] + ordered[wide[0] + 1]) / 2
    if -1 not in times and 0 in times:
        return -1.0
    raise InputError("the times do not show which period is the reference: give --base")


def _columns(arrays: dict[str, Floats], name: str, rows: int) -> Floats:
    if (matrix := arrays.get(name, np.zeros((rows, 0)))).ndim not in (1, 2):
        raise InputError(f"{name} must have the shape ({rows}, columns), not {matrix.shape}")
    return matrix if matrix.ndim == 2 else matrix[:, None]


def _covariance(arrays: dict[str, Floats], rows: int) -> Floats:
    """Return the covariance as (rows, rows), or as (rows,) variances."""
    if (given := arrays["covariance"]).shape in ((), (rows,), (rows, 1)):
        return np.broadcast_to(given.ravel(), rows)
    if given.shape != (rows, rows):
        raise InputError(f"the covariance must be {rows} by {rows}, not of shape {given.shape}")
    return given


def _clusters(sheet: Sheet, name: str | None, noise: Any) -> list[Column]:
    if name is not None and noise is not None:
        raise InputError("--noise states that the errors are independent: leave out --cluster")
    return [] if name is None else [sheet.column(name)]


def _with_clusters(columns: list[Column], clusters: list[Column]) -> list[Column]:
    """Add the column of clusters, which alone may have a second role."""
    return columns + [each for each in clusters if each not in columns]
