"""Turns a driver's working figures into bounds that hold, and picks the rule to return."""

import functools
from collections.abc import Iterator

import attrs
import numpy as np

from oracular.deadlines import OutOfTime, within
from oracular.errors import OracularError
from oracular.games.bounds import Bound, Method, is_tight
from oracular.games.bounds import within as is_within
from oracular.games.driver import Round
from oracular.games.game import Context, Game
from oracular.games.restriction import RiskLimit
from oracular.games.solution import Certified
from oracular.games.strategies import Prior, Rule

_MOST_CERTIFICATES = 3


class Certifier:
    """Certifies the rounds of one run, and keeps the latest that has bounds.

    Attributes:
        slack: The share of the worst case that may be spent on typical values.
        lacks_lower: Whether time ran out for the latest lower bound.
    """

    def __init__(self, game: Game, context: Context) -> None:
        self._game, self._context = game, context
        self.slack = game.slack if context.slack is None else context.slack
        self._latest: tuple[Round, Bound | None, Certified] | None = None
        self._lower: tuple[Prior, Bound | None] | None = None
        self._binding: Prior | None = None  # where the risk is at a ceiling, under a restriction
        self._restricted_from: Rule | None = None
        self._known = functools.cache(game.known_rules)
        self._certified: dict[int, Certified] = {}  # by the index of a known rule
        self.lacks_lower = False

    def checked(self, rounds: Iterator[Round]) -> Iterator[Round]:
        """The same rounds, of which one counts as converged only if its certificate agrees."""
        refused = 0
        for current in rounds:
            if current.converged and current.lower is not None and not self._skips(current):
                _, lower, best = self._bracket(current)
                if lower and not is_tight(lower, best.bound, self._context.tolerance):
                    refused += 1
                    current = attrs.evolve(current, converged=False)
            yield current
            if refused == _MOST_CERTIFICATES:
                return

    def conclude(self, last: Round) -> tuple[Round, Bound | None, Certified, dict[str, Certified]]:
        """The certified round, its bounds, and those of its other rules that there is time for."""
        last, lower, best = self._bracket(last)
        others = {name: self._certify(rule, last, 0.5) for name, rule in last.alternatives.items()}
        return last, lower, best, {name: each for name, each in others.items() if each}

    def never_worse(self) -> tuple[tuple[Round, Bound | None, Certified], RiskLimit]:
        """Replace the latest round and its bounds by those among the rules that the user allows."""
        assert self._latest is not None
        game, context, last = self._game, self._context, self._latest[0]
        rule, prior, restriction = game.never_worse(last.prior.support(), context)
        last = attrs.evolve(last, rule=rule, prior=prior)
        if (best := self._certify(rule, last, 1)) is None:
            raise OutOfTime
        lower = restriction.lower_bound(game.lower_bound(restriction.mixture(prior), context))
        self._latest, self._binding = (last, lower, best), restriction.mixture(prior)
        return self._latest, restriction

    def restricted(self) -> Certified:
        """Return the game's rule for typical values if it keeps to the slack, or else the best."""
        assert self._latest is not None
        last, lower, best = self._latest
        if last.rule is self._restricted_from:
            return best
        return self._restricted(last, best.rule, lower, best.bound.value) or best

    def _skips(self, current: Round) -> bool:
        """Certify the rule for typical values in place of the driver's, and say if it passed."""
        game, context = self._game, self._context
        if not game.restricts_uncertified or context.slack == 0 or context.never_worse_than:
            return False
        lower = within(0.3, lambda: self._lower_bound(current))
        if lower is None or not is_within(lower.value, current.upper, context.tolerance):
            return False
        if found := self._restricted(current, game.standalone(current.rule), lower, current.upper):
            self._latest = current, lower, found
        return found is not None

    def _restricted(
        self, current: Round, minimax: Rule, lower: Bound | None, upper: float
    ) -> Certified | None:
        context, self._restricted_from = attrs.evolve(self._context, slack=self.slack), current.rule
        floor = None if lower is None else lower.value
        prior, highest = self._binding or current.prior.support(), np.inf
        if lower is not None and lower.method is Method.SIMULATION:
            # A simulation's tolerance is wide, so the rule spends only what keeps it below a rival.
            rivals = self._rivals(current, lower.value + context.tolerance * abs(lower.value))
            highest = min((each.bound.value for each in rivals), default=np.inf)
            floor = min(lower.value, highest / (1 + context.tolerance))
        rule = within(
            0.6, lambda: self._game.restricted_rule(minimax, prior, floor, upper, context)
        )
        if rule is None or (found := self._certify(rule, current, 0.6)) is None:
            return None
        ceiling = upper if floor is None else max(upper, floor + context.tolerance * abs(floor))
        ceiling = min(ceiling, highest)
        return found if found.bound.value <= ceiling + self.slack * abs(ceiling) else None

    def _rivals(self, current: Round, value: float) -> list[Certified]:
        """The known rules whose worst case may be below `value`. Each is certified only once."""
        game, prior = self._game, current.prior.support()
        for index, rule in enumerate(self._known()):
            is_worse = functools.partial(game.is_worse_than, rule, value, prior, self._context)
            if index in self._certified or (value < np.inf and within(0.3, is_worse)):
                continue
            is_last_hope = value == np.inf and index == len(self._known()) - 1
            if found := self._certify(rule, current, 1 if is_last_hope else 0.6):
                self._certified[index] = found
        return [each for each in self._certified.values() if each.bound.value < np.inf]

    def _lower_bound(self, current: Round) -> Bound | None:
        if self._lower is None or self._lower[0] is not current.prior:
            bound = self._game.lower_bound(current.prior.support(), self._context)
            self._lower = current.prior, bound
        return self._lower[1]

    def _bracket(self, current: Round) -> tuple[Round, Bound | None, Certified]:
        """The round with its bounds or, if time runs out, the latest round that has some."""
        known = self._latest
        if known and known[0].rule is current.rule and known[0].prior is current.prior:
            return current, *known[1:]
        # Without an upper bound there is no result at all, so it has the first call on the time.
        own = self._certify(current.rule, current, 0.6 if self._known() else 1)
        candidates = [own, *self._rivals(current, own.bound.value if own else np.inf)]
        in_time = within(1, lambda: [self._lower_bound(current)])
        lower = in_time[0] if in_time else None
        if known and not (in_time and candidates[0]):
            return known
        best = min(filter(None, candidates), key=lambda each: each.bound.value, default=None)
        if best is None:
            raise OutOfTime
        if not np.isfinite(best.bound.value) or (lower and not lower.value <= best.bound.value):
            both = f"{lower and lower.value} and {best.bound.value}"
            raise OracularError(f"the game's lower and upper bounds cannot both hold: {both}")
        self._latest, self.lacks_lower = (current, lower, best), not in_time
        return self._latest

    def _certify(self, rule: Rule, current: Round, share: float) -> Certified | None:
        """None if that share of the time left is too short: half a search bounds nothing."""
        prior = current.prior.support()

        def certified() -> Certified:
            saved = self._game.standalone(rule)
            return Certified(saved, self._game.upper_bound(saved, prior, self._context))

        return within(share, certified)
