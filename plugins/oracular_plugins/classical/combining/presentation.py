"""The baselines, findings and curves of `combining`."""

from collections.abc import Callable

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum, Method
from oracular.games.game import Context
from oracular.games.listings import ESTIMATE, RISK, Finding, Listing, Presentation
from oracular.games.strategies import Rule
from oracular_plugins.classical.combining.game import REACH_OF_FORMATS_1_AND_2, CombiningGame
from oracular_plugins.classical.combining.rule import CombiningRule

_REACH = 25.0  # of the curves, in standard errors of the difference
_BASELINES: dict[str, Callable[[Floats], Floats]] = {
    "unbiased": lambda t: t[:, None],
    "pre-test": lambda t: (t * (abs(t) > 1.96))[:, None],
}


class CombiningPresentation(Presentation):
    """The biased estimate alone is no baseline, since its worst case is infinite.

    Args:
        game: The game.
        estimates: The user's unbiased and biased estimates, if they were given as options.
    """

    def __init__(self, game: CombiningGame, estimates: tuple[float, float] | None) -> None:
        self._game, self._estimates = game, estimates

    def baselines(self, context: Context) -> dict[str, Bound]:
        unbiased = Bound(1 / (1 - self._game.share), Method.CLOSED_FORM, maximum=Maximum.BOUNDED)
        pre_test = self._game.worst_case(_BASELINES["pre-test"], 0, _REACH, context)
        return {"unbiased": unbiased, "pre-test": pre_test}

    def findings(self, rule: Rule, upper: Bound, context: Context) -> list[Finding]:
        if self._estimates is None:
            return []
        unbiased, biased = self._estimates
        combined = float(self._game.estimator(rule, context.rng)(self._estimates))
        text = (
            f"The combined estimate is {combined:.6g}, from the unbiased {unbiased:.6g} and the "
            f"possibly biased {biased:.6g}."
        )
        return [Finding("combined", combined, text)]

    def risk_curve(self, rule: Rule, context: Context) -> Listing:
        reach = _REACH if isinstance(rule, CombiningRule) else REACH_OF_FORMATS_1_AND_2
        game, biases = self._game, np.linspace(0, reach**0.5, 301)[:, None] ** 2
        return Listing.of(
            {"bias, in standard errors of the difference": biases[:, 0]},
            {RISK: game.ratios(game.estimates(rule), _REACH)(biases)},
            {name: game.ratios(each, _REACH)(biases) for name, each in _BASELINES.items()},
            note="The curves are the same for a bias of either sign.",
        )

    def rule_table(self, rule: Rule) -> Listing:
        t = np.linspace(-_REACH, _REACH, 1001)
        return Listing.of(
            {"biased − unbiased, in its standard errors": t},
            {ESTIMATE: self._game.estimates(rule)(t).mean(axis=1)},
            {name: each(t)[:, 0] for name, each in _BASELINES.items()},
            quantity="estimate of the bias, in the same units",
        )
