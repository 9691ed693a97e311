"""`oracular.solve`: runs a driver on a game, and certifies what it finds."""

import os
import time
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from oracular import registry
from oracular.checkpoints import recording
from oracular.errors import OracularError
from oracular.games import components
from oracular.games.bounds import Bound, is_tight
from oracular.games.driver import Driver, Round
from oracular.games.game import Context, Game
from oracular.games.oracles import BayesOracle, MaxOracle
from oracular.games.problem import GameProblem
from oracular.games.solution import Certified, Outcome, Solution
from oracular.games.strategies import Rule
from oracular.problems import number, one_of, whole_number
from oracular.running import Status, Watcher, despite_interrupt, run_steps

_MOST_CERTIFICATES = 3


def solve(
    problem: GameProblem,
    *,
    driver: str | Driver = "exchange",
    tolerance: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    device: str = "cpu",
    bayes_oracle: str | BayesOracle | None = None,
    max_oracle: str | MaxOracle | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    watch: Watcher | None = None,
) -> Solution:
    """The minimax estimator, the least favourable prior, and bounds on the minimax risk.

    `tolerance` bounds upper / lower − 1. After `seconds`, or at Ctrl-C, the best result so far is
    certified and returned. Drivers and oracles are objects, or names from `oracular list`.
    Progress is kept in the file `checkpoint`, and with `resume`, goes on from there.
    """
    game = problem.game()
    method: Driver = _built(components.DRIVER, driver)
    default = max(game.tolerance, method.finest_default(game))
    context = Context(
        np.random.default_rng(whole_number(0, 2**64)("seed", seed)),
        number(1e-12, 100)("tolerance", default if tolerance is None else tolerance),
        one_of("cpu", "cuda")("device", device),
    )
    bayes = _built(components.BAYES_ORACLE, bayes_oracle, game, context) or game.bayes_oracle(
        context
    )
    if tolerance is None and not bayes.exact:
        context = attrs.evolve(context, tolerance=max(default, game.inexact_tolerance))
    search = _built(components.MAX_ORACLE, max_oracle) or game.max_oracle(context)

    started = time.perf_counter()
    notary = _Notary(game, context)
    rounds = notary.checked(method.rounds(game, bayes, search, context))
    parts = [type(each).__qualname__ for each in (method, bayes, search)]
    this_game = [problem.name, problem.to_record(), checkpoint is None or game.fingerprint()]
    this_run = [*this_game, parts, context.tolerance, seed, device]
    with recording(checkpoint, this_run, resume=resume):
        run = run_steps(rounds, seconds=seconds, watch=watch)
    lower, best, alternatives = despite_interrupt(lambda: notary.conclude(run.last), run.status)
    status = run.status
    if lower is not None and is_tight(lower, best.bound, context.tolerance):
        status = Status.CONVERGED
    elif lower is not None and status is Status.CONVERGED:
        status = Status.EXHAUSTED  # an inexact oracle has settled, but the bracket is still wide
    outcome = Outcome(
        driver=driver if isinstance(driver, str) else type(driver).__name__,
        tolerance=context.tolerance,
        seed=int(seed),
        status=status,
        seconds=time.perf_counter() - started,
        prior=game.reported(run.last.prior.support()),
        lower=lower,
        best=best,
        alternatives=alternatives,
        trace={key: np.array([row.get(key, np.nan) for row in run.trace]) for key in run.trace[-1]},
    )
    return Solution(problem, outcome, game)


def _built(role: str, choice: Any, *arguments: Any) -> Any:
    return (
        registry.installed().find(role, choice)(*arguments) if isinstance(choice, str) else choice
    )


class _Notary:
    """Turns a driver's working figures into bounds that hold."""

    def __init__(self, game: Game, context: Context) -> None:
        self._game, self._context = game, context
        self._latest: tuple[Round, Bound | None, Certified] | None = None

    def checked(self, rounds: Iterator[Round]) -> Iterator[Round]:
        """The same rounds, of which one counts as converged only if its certificate agrees."""
        refused = 0
        for current in rounds:
            if current.converged and current.lower is not None:
                lower, best = self._bracket(current)
                if lower and not is_tight(lower, best.bound, self._context.tolerance):
                    refused += 1
                    current = attrs.evolve(current, converged=False)
            yield current
            if refused == _MOST_CERTIFICATES:
                return

    def conclude(self, last: Round) -> tuple[Bound | None, Certified, dict[str, Certified]]:
        others = {name: self._certify(rule, last) for name, rule in last.alternatives.items()}
        return *self._bracket(last), others

    def _bracket(self, current: Round) -> tuple[Bound | None, Certified]:
        known = self._latest
        if (
            known is None
            or known[0].rule is not current.rule
            or known[0].prior is not current.prior
        ):
            lower = self._game.lower_bound(current.prior.support(), self._context)
            candidates = [
                self._certify(r, current) for r in [current.rule, *self._game.known_rules()]
            ]
            best = min(candidates, key=lambda each: each.bound.value)
            if not np.isfinite(best.bound.value) or (lower and not lower.value <= best.bound.value):
                both = f"{lower and lower.value} and {best.bound.value}"
                raise OracularError(f"the game's lower and upper bounds cannot both hold: {both}")
            known = self._latest = (current, lower, best)
        return known[1:]

    def _certify(self, rule: Rule, current: Round) -> Certified:
        return Certified(rule, self._game.upper_bound(rule, current.prior.support(), self._context))
