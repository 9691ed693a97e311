"""Intervals that allow for a bounded bias, and the choice of weights that makes them shortest."""

import functools
import math
from collections.abc import Callable

import attrs
from scipy import optimize, special

from oracular_plugins.effects.designs import EffectDesign, Optimum

_USUAL_RATIO = 0.55  # of bias to standard deviation, where the search for weights starts
_POWER = 0.8  # one-sided weights minimise this quantile of the distance from limit to effect


@attrs.frozen
class Criterion:
    """A kind of interval.

    Attributes:
        level: The coverage.
        tails: "less" for an upper limit, "greater" for a lower one, and otherwise both.
    """

    level: float
    tails: str

    @property
    def is_one_sided(self) -> bool:
        """Whether the interval has only an upper or only a lower limit."""
        return self.tails in ("less", "greater")

    def pvalue(self, excess: float, se: float, bias: float, freedom: float) -> float:
        """Return the largest chance, over the biases allowed, of so extreme an estimate.

        Args:
            excess: The estimate less the null value.
            se: Its standard error.
            bias: Its worst bias.
            freedom: The degrees of freedom of `se`, which are infinite if it is known.
        """
        signed = {"less": [-excess], "greater": [excess]}.get(self.tails)
        gaps = [bias - signed[0]] if signed else [bias - abs(excess), -bias - abs(excess)]
        return min(float(sum(special.stdtr(freedom, gap / se) for gap in gaps)), 1.0)

    def margin(self, ratio: float, freedom: float = math.inf) -> float:
        """Return how many standard errors to add to a bias of `ratio` standard errors."""
        one, two = (float(-special.stdtrit(freedom, (1 - self.level) / k)) for k in (1, 2))

        def excess(margin: float) -> float:
            missed = special.stdtr(freedom, -margin) + special.stdtr(freedom, -margin - 2 * ratio)
            return float(missed) - (1 - self.level)

        return one if self.is_one_sided else optimize.brentq(excess, one - 1, two + 1, xtol=1e-14)

    def limits(
        self, estimate: float, se: float, bias: float, freedom: float
    ) -> tuple[float, float]:
        """Return the ends of the interval. The arguments are as for `pvalue`."""
        half = bias + se * self.margin(bias / se, freedom)
        low = -math.inf if self.tails == "less" else estimate - half
        return low, math.inf if self.tails == "greater" else estimate + half

    def relative_penalty(self, ratio: float) -> float:
        """Return λ / bound² at the best weights, if their bias is `ratio` standard deviations.

        There the length, as a function of sd and bias, has the same contour as sd² + λ bias².
        """
        # At a level of a half or less, more noise can shorten an interval, and no weights are best.
        margin, ratio = Criterion(max(self.level, 0.6), self.tails).margin(ratio), max(ratio, 1e-12)
        if self.is_one_sided:
            return 2 / (margin + float(special.ndtri(_POWER))) / ratio
        slope = math.tanh(ratio * (ratio + margin))
        return slope / (margin + ratio * (1 - slope)) / ratio

    def best(self, design: EffectDesign, bound: float) -> Optimum:
        """Return the weights whose interval is shortest under this bound."""
        if bound == 0:
            return design.optimum(0)
        usual = self.relative_penalty(_USUAL_RATIO)
        optimum = functools.cache(lambda log: design.optimum(bound**2 * usual * math.exp(log)))

        def mismatch(log: float) -> float:
            ratio = bound * optimum(log).bias / optimum(log).sd
            found = log - math.log(self.relative_penalty(ratio) / usual)
            return 0 if abs(found) < design.precision or (found < 0 and ratio < 1e-7) else found

        return optimum(_root(mismatch, design.precision))

    def bound_served(self, penalty: float, optimum: Optimum) -> float:
        """Return the bound for which the weights of this λ are the best: the inverse of `best`."""
        if penalty == 0:
            return 0.0
        ratio = math.sqrt(penalty) * optimum.bias / optimum.sd

        def mismatch(log: float) -> float:
            return log + math.log(self.relative_penalty(ratio * math.exp(log))) / 2

        return math.sqrt(penalty) * math.exp(_root(mismatch, 1e-12))


def _root(rising: Callable[[float], float], precision: float) -> float:
    """Return the root of a rising function whose slope is at most about 1, searching from 0."""
    start, step = 0.0, -rising(0)
    for _ in range(12):
        end = start + max(min(step, 8), -8)
        if rising(start) * rising(end) <= 0:
            return start if start == end else optimize.brentq(rising, start, end, xtol=precision)
        start, step = end, 3 * step
    return start
