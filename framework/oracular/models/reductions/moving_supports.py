"""The sufficient statistics of draws whose support moves with the parameters."""

from collections.abc import Iterator

import attrs
import numpy as np
import scipy

from oracular.arrays import Bools
from oracular.models.laws.adapters import Adapter
from oracular.models.laws.statistic_laws import (
    EndLaw,
    ExtremeLaw,
    GammaLaw,
)
from oracular.models.reductions.arms import CHECKED, NEGLIGIBLE, Arm, agree
from oracular.models.reductions.summaries import Summary, Support


def moving_support_arms(widest: Adapter, summary: Summary, moves: Bools) -> Iterator[Arm]:
    """Yield the forms to try if the lower end of the support, the upper or both of them move."""
    if not moves.all():
        yield _extreme(widest, attrs.evolve(summary, form="largest" if moves[1] else "smallest"))
    if summary.is_whole:
        return
    if moves.all():
        yield _uniform(attrs.evolve(summary, form="extremes"))
        return
    form = "reflected exponential" if moves[1] else "exponential"
    for low in (-np.inf, 0.0):
        yield _exponential(attrs.evolve(summary, form=form, support=Support(low, np.inf)))


def _uniform(summary: Summary) -> Arm:
    """The smallest and the largest draw suffice. These are their marginal laws."""
    shares, count = np.linspace(1e-6, 1 - 1e-6, CHECKED), len(summary.columns)

    def laws_of(one: Adapter) -> list[Adapter] | None:
        low, high = map(np.atleast_1d, one.support())
        logs, step = one.log_density(low + (high - low) * shares), (high - low) / count
        fits = agree(logs, -np.log(high - low), (abs(low) + abs(high)) / (high - low))
        return [EndLaw(low, step, count), EndLaw(high, -step, count)] if fits else None

    return Arm(summary, laws_of)


def _exponential(summary: Summary) -> Arm:
    """If u is exponential from an unknown end, the nearest draw and a sum suffice."""
    support, count, side = summary.support, len(summary.columns), summary.form != "exponential"
    distances = np.geomspace(1e-4, -NEGLIGIBLE, CHECKED)

    def laws_of(one: Adapter) -> list[Adapter] | None:
        end = support.stretched(np.atleast_1d(one.support()[side]))
        scale = (support.stretched(one.quantile(0.5)) - end) / np.log(2)
        u = support.stretched(x := support.restored(end + scale * distances))
        fitted = (end - u) / scale - np.log(abs(scale))
        sizes = 100 * (1 + abs(end)) / abs(scale)
        fits = agree(one.log_density(x) + support.log_slope(u), fitted, sizes)
        return [EndLaw(end, scale / count), GammaLaw(count - 1, abs(scale))] if fits else None

    return Arm(summary, laws_of)


def _extreme(widest: Adapter, summary: Summary) -> Arm:
    """Where a parameter only cuts off the law `widest`, the draw nearest to the cut suffices."""
    levels, is_largest = (
        scipy.special.expit(np.linspace(-20, 20, CHECKED)),
        summary.form == "largest",
    )

    def laws_of(one: Adapter) -> list[Adapter] | None:
        (low, high), x = one.support(), one.quantile(levels)
        kept = widest.below(high) if is_largest else widest.above(low - summary.is_whole)
        x = np.where(np.isfinite(one.log_density(x)), x, one.quantile(0.5))
        fits = agree(
            one.log_density(x), (fixed := widest.log_density(x)) - np.log(kept), abs(fixed)
        )
        return [ExtremeLaw(one, len(summary.columns), is_largest)] if fits else None

    return Arm(summary, laws_of)
