"""A prevalence, from an imperfect test."""

from typing import Any, ClassVar

import attrs

from oracular import InputError, Model, ModelProblem, option
from oracular.problems import number, whole_number


@attrs.frozen(kw_only=True)
class Prevalence(ModelProblem):
    """Estimate a prevalence from an imperfect test, of single specimens or of pools.

    An observation is the number of positive tests. The false positives among any known negatives
    come next, and then the true positives among any known positives.
    """

    name = "prevalence"
    example: ClassVar = {"trials": 20, "sensitivity": 0.9, "specificity": 0.95}
    target_name = "the prevalence"

    trials: int = option(help="Number of tests.", check=whole_number(1, 10**9))
    pool: int = option(help="Specimens in each test.", default=1, check=whole_number(1, 10**6))
    sensitivity: float | None = option(
        help="Its known value (default 1), or with --known-positives its least (default 0.5).",
        default=None,
        check=number(0, 1),
    )
    specificity: float | None = option(
        help="Its known value (default 1), or with --known-negatives its least (default 0.5).",
        default=None,
        check=number(0, 1),
    )
    known_negatives: int = option(
        help="Negatives tested to learn the specificity.", default=0, check=whole_number(0, 10**9)
    )
    known_positives: int = option(
        help="Positives tested to learn the sensitivity.", default=0, check=whole_number(0, 10**9)
    )
    high: float = option(help="Greatest possible prevalence.", default=1.0, check=number(1e-9, 1))

    def model(self) -> Model:
        from scipy import stats

        sizes = self.known_negatives, self.known_positives
        specificity, sensitivity = (
            (0.5 if size else 1.0) if given is None else given
            for given, size in zip((self.specificity, self.sensitivity), sizes, strict=True)
        )
        if specificity + sensitivity < 1 or (specificity + sensitivity == 1 and not any(sizes)):
            raise InputError("sensitivity and specificity must add up to more than 1")
        ranges = [(0.0, 1 - specificity), (sensitivity, 1.0)]

        def counts(prevalence: Any, false: Any = 1 - specificity, true: Any = sensitivity) -> Any:
            share = 1 - (1 - prevalence) ** self.pool
            checks = [stats.binom(n, p) for n, p in zip(sizes, (false, true), strict=True) if n]
            return [stats.binom(self.trials, false + share * (true - false)), *checks]

        by_unknown_rates: dict[tuple[bool, ...], Any] = {
            (False, False): counts,
            (True, False): lambda prevalence, false: counts(prevalence, false),
            (False, True): lambda prevalence, true: counts(prevalence, true=true),
            (True, True): lambda prevalence, false, true: counts(prevalence, false, true),
        }
        return Model(
            by_unknown_rates[tuple(map(bool, sizes))],
            [(0, self.high), *(each for each, n in zip(ranges, sizes, strict=True) if n)],
            target=(lambda parameters: parameters[0]) if any(sizes) else None,
        )
