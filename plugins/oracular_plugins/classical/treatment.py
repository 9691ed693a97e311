"""Choosing between a treatment and a control."""

from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from oracular import Model, ModelProblem, option
from oracular.problems import number, one_of, whole_number
from oracular_plugins.classical.comparisons import TwoGroups


@attrs.frozen(kw_only=True)
class _Choice(ModelProblem):
    criterion: str = option(
        help="regret, or squared-regret, under which the rule treats a share of the population.",
        default="regret",
        check=one_of("regret", "squared-regret"),
    )

    def _terms(self, effect: Callable[..., Any], sizes: tuple[int, ...] = (1,)) -> dict[str, Any]:
        """The loss and the usual rule. `effect` serves too for the data over their `sizes`."""

        def success(*data: Any) -> Any:
            return (1 + np.sign(effect(*(x / n for x, n in zip(data, sizes, strict=True))))) / 2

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
class TwoArms(_Choice, TwoGroups):
    """Decide whether to treat, from the successes in a control arm and a treated arm."""

    name = "two-arms"
    example: ClassVar = {"trials": 3}

    trials: int = option(help="Subjects in the control arm.", check=whole_number(1, 200))
    treated_trials: int | None = option(
        help="Subjects in the treated arm, if that differs.",
        default=None,
        check=whole_number(1, 200),
    )

    def model(self) -> Model:
        from scipy import stats

        return Model(
            lambda control, treated: [
                stats.binom(self.trials, control),
                stats.binom(self.treated_trials or self.trials, treated),
            ],
            [(0, 1), (0, 1)],
            **self._terms(
                lambda control, treated: treated - control,
                (self.trials, self.treated_trials or self.trials),
            ),
        )
