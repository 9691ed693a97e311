"""Choosing between a treatment and a control."""

import re
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from oracular import Model, ModelProblem, option
from oracular.games.problem import Observations
from oracular.problems import number, one_of, whole_number
from oracular.sheets import Sheet


@attrs.frozen(kw_only=True)
class _Choice(ModelProblem):
    criterion: str = option(
        help="regret, or squared-regret, under which the rule treats a share of the population.",
        default="regret",
        check=one_of("regret", "squared-regret"),
    )

    def _terms(self, effect: Callable[..., Any]) -> dict[str, Any]:
        """The loss and the usual rule. `effect` serves for parameters and for data alike."""

        def success(*data: Any) -> Any:
            return (1 + np.sign(effect(*data))) / 2

        if self.criterion == "regret":
            return {
                "target": effect,
                "actions": ["control", "treatment"],
                "loss": lambda action, gain: -gain * (action == "treatment"),
                "criterion": "regret",
                "baselines": {"empirical-success": lambda *x: [1 - success(*x), success(*x)]},
            }
        # Treating a share δ has regret |effect| · |δ − 1{effect > 0}|.
        return {
            "target": lambda *theta: effect(*theta) > 0,
            "weight": lambda *theta: effect(*theta) ** 2,
            "baselines": {"empirical-success": success},
        }


@attrs.frozen(kw_only=True)
class TreatmentChoice(_Choice):
    """Decide whether to treat, from a normal estimate of the effect."""

    name = "treatment-choice"

    noise: float = option(
        help="Standard error of the estimate.", default=1.0, check=number(1e-30, 1e30)
    )
    reach: float = option(
        help="Largest possible effect, in standard errors.", default=12.0, check=number(0.01, 100)
    )

    def model(self) -> Model:
        from scipy import stats

        largest = self.reach * self.noise
        terms = self._terms(lambda effect: effect)
        return Model(lambda effect: stats.norm(effect, self.noise), [(-largest, largest)], **terms)


@attrs.frozen(kw_only=True)
class TwoArms(_Choice):
    """Decide whether to treat, from the successes in a control arm and a treated arm."""

    name = "two-arms"
    example: ClassVar = {"trials": 3}

    trials: int = option(help="Number of subjects in each arm.", check=whole_number(1, 200))

    def model(self) -> Model:
        from scipy import stats

        return Model(
            lambda control, treated: [
                stats.binom(self.trials, control),
                stats.binom(self.trials, treated),
            ],
            [(0, 1), (0, 1)],
            **self._terms(lambda control, treated: treated - control),
        )

    def read(self, sheet: Sheet, column: str | None) -> Observations:
        """Controls come first, unless the header says otherwise."""
        found = super().read(sheet, column)
        first, second = (each.name for each in found.columns)
        if _is_control(second) > _is_control(first):
            first, second = second, first
            found = attrs.evolve(found, values=found.values[:, ::-1])
        reading = f"{found.reading}, with {first!r} as the control and {second!r} as the treated"
        return attrs.evolve(found, reading=reading)


def _is_control(heading: str) -> int:
    """1 if the heading names the control arm, −1 if the treated one, and otherwise 0."""
    if re.search("control|ctrl|placebo|untreated", heading.lower()):
        return 1
    return -("treat" in heading.lower())
