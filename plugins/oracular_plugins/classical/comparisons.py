"""Comparing a treated group with a control group."""

import math
import re
from typing import Any, ClassVar

import attrs

from oracular import InputError, Model, ModelProblem, option
from oracular.games.game import Game
from oracular.games.problem import Observations
from oracular.problems import number, one_of, whole_number
from oracular.sheets import Sheet

_MEASURES: dict[str, Any] = {
    "difference": lambda control, treated: treated - control,
    "ratio": lambda control, treated: treated / control,
    "odds-ratio": lambda control, treated: treated * (1 - control) / (control * (1 - treated)),
}


class TwoGroups(ModelProblem):
    """A problem whose observation is a control group's count and then a treated group's."""

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        return self.arranged(super().read(sheet, column))

    def arranged(self, found: Observations) -> Observations:
        """Controls come first, unless the header says otherwise."""
        first, second = (each.name for each in found.columns)
        if _is_control(second) > _is_control(first):
            first, second = second, first
            found = attrs.evolve(found, values=found.values[:, ::-1])
        reading = f"{found.reading}, with {first!r} as the control and {second!r} as the treated"
        return attrs.evolve(found, reading=reading)


@attrs.frozen(kw_only=True)
class TwoProportions(TwoGroups):
    """Compare the proportion of successes in a treated arm with that in a control arm."""

    name = "two-proportions"
    example: ClassVar = {"trials": 3}

    trials: int = option(help="Subjects in the control arm.", check=whole_number(1, 10**9))
    treated_trials: int | None = option(
        help="Subjects in the treated arm, if that differs.",
        default=None,
        check=whole_number(1, 10**9),
    )
    measure: str = option(
        help="difference, ratio or odds-ratio, of the treated to the control.",
        default="difference",
        check=one_of(*_MEASURES),
    )
    low: float = option(help="Least possible proportion.", default=0.0, check=number(0, 1))
    high: float = option(help="Greatest possible proportion.", default=1.0, check=number(0, 1))

    @property
    def target_name(self) -> str:
        """The target in words, for the heading of an interval."""
        return f"the {self.measure.replace('-', ' ')}, treated to control"

    def model(self) -> Model:
        from scipy import stats

        sizes = self.trials, self.treated_trials or self.trials
        return Model(
            lambda control, treated: [
                stats.binom(sizes[0], control),
                stats.binom(sizes[1], treated),
            ],
            [(self.low, self.high)] * 2,
            target=_MEASURES[self.measure],
        )

    def game(self) -> Game:
        if self.measure != "difference" and self.low == 0:
            raise InputError("a ratio has a finite worst-case risk only with --low above 0")
        if self.measure == "odds-ratio" and self.high == 1:
            raise InputError("an odds ratio has a finite worst-case risk only with --high below 1")
        return super().game()


@attrs.frozen(kw_only=True)
class TwoRates(TwoGroups):
    """Compare the Poisson rate of events in a treated group with that in a control group."""

    name = "two-rates"
    example: ClassVar = {"low": 0.5, "high": 2}

    exposure: float = option(
        help="The control group's time at risk.", default=1.0, check=number(1e-12, 1e12)
    )
    treated_exposure: float | None = option(
        help="The treated group's, if that differs.", default=None, check=number(1e-12, 1e12)
    )
    measure: str = option(
        help="ratio or difference, of the treated to the control.",
        default="ratio",
        check=one_of("ratio", "difference"),
    )
    low: float = option(help="Least possible rate.", default=0.0, check=number(0, 1e12))
    high: float | None = option(
        help="Greatest possible rate. `run` needs it.", default=None, check=number(0, 1e12)
    )

    @property
    def target_name(self) -> str:
        """The target in words, for the heading of an interval."""
        return f"the rate {self.measure}, treated to control"

    def model(self) -> Model:
        from scipy import stats

        times = self.exposure, self.treated_exposure or self.exposure
        return Model(
            lambda control, treated: [
                stats.poisson(times[0] * control),
                stats.poisson(times[1] * treated),
            ],
            [(self.low, math.inf if self.high is None else self.high)] * 2,
            target=_MEASURES[self.measure],
        )

    def game(self) -> Game:
        if self.high is None or (self.measure == "ratio" and self.low == 0):
            raise InputError("a finite worst-case risk needs --high, and for a ratio --low above 0")
        return super().game()


def _is_control(heading: str) -> int:
    """1 if the heading names the control arm, −1 if the treated one, and otherwise 0."""
    if re.search("control|ctrl|placebo|untreated", heading.lower()):
        return 1
    return -("treat" in heading.lower())
