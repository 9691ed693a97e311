"""`oracular.solve`: runs a driver on a game, and certifies what it finds."""

import contextlib
import functools
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from oracular import registry
from oracular.checkpoints import recording, stop_recording
from oracular.deadlines import OutOfTime, deadline, now, time_left, time_limit, within
from oracular.errors import InputError, OracularError
from oracular.games import components
from oracular.games.bounds import is_tight
from oracular.games.certifier import Certifier
from oracular.games.context import DEFAULT_FACTOR
from oracular.games.driver import Driver, Round, TrainedOracle
from oracular.games.game import Context, Game
from oracular.games.oracles import BayesOracle, MaxOracle
from oracular.games.problem import GameProblem
from oracular.games.solution import Certified, Outcome, Solution
from oracular.games.strategies import Prior
from oracular.problems import number, one_of, whole_number
from oracular.running import Status, Watcher, acknowledge_interrupt, despite_interrupt, run_steps

_ROUNDS_IN_A_CERTIFICATE = 5  # about the most that one costs, since it searches harder


def solve(
    problem: GameProblem,
    *,
    driver: str | Driver = "exchange",
    tolerance: float | None = None,
    slack: float | None = None,
    typical: Any = None,
    never_worse_than: str | Callable[..., Any] | None = None,
    by: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    device: str = "cpu",
    bayes_oracle: str | BayesOracle | None = None,
    max_oracle: str | MaxOracle | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    watch: Watcher | None = None,
) -> Solution:
    """Find an estimator with the least worst-case risk, and bounds that show how near it is.

    Args:
        problem: A `Model`, or a problem from `oracular.problem`.
        driver: "exchange", "ftpl", or a `Driver`. `oracular list --all` has all the names.
        tolerance: The most that upper / lower − 1 may be. Each problem has its own default.
        slack: The share by which the worst case may rise, beyond the tolerance, for a lower risk
            at typical values. By default a `Model` spends only the tolerance on that. With 0, the
            answer is the Bayes rule of the least favourable prior.
        typical: For a `Model`, the weight of the mean risk: a density of the parameters, a SciPy
            distribution, or a list of one for each parameter. By default it is uniform on the set.
        never_worse_than: For a `Model`, "maximum-likelihood", the name of a baseline, or a function
            of one observation. Only rules whose risk is nowhere above `by` times that estimator's
            then count, for the answer and for both bounds.
        by: That factor, at least 1. By default the risk may be 5% above that estimator's.
        seconds: After this time, or at Ctrl-C, the best result so far is certified and returned.
            With set-up and certificate, the call takes at most 1.5 `seconds` + 5.
        seed: The seed of all random numbers.
        device: "cpu" or "cuda", for an oracle that uses torch.
        bayes_oracle: A `BayesOracle` or its name, in place of the problem's own. If it trains a
            network that does not beat every baseline, the problem's own gives the answer after all.
        max_oracle: A `MaxOracle` or its name, in place of the problem's own.
        checkpoint: A file in which to keep the driver's progress.
        resume: Whether to go on from that file.
        watch: A function that is shown each round.

    Raises:
        NoResultInTime: No estimator could be certified within the time limit.

    Example:
        >>> import oracular
        >>> solution = oracular.solve(oracular.problem("poisson", high=1000))
        >>> solution.estimator([10, 20]).round().tolist()
        [11.0, 21.0]
    """
    with time_limit(seconds) as due:
        game = problem.game()
        method: Driver = _built(components.DRIVER, driver)
        default = max(game.tolerance, method.finest_default(game))
        context = Context(
            np.random.default_rng(whole_number(0, 2**64)("seed", seed)),
            number(1e-12, 100)("tolerance", default if tolerance is None else tolerance),
            one_of("cpu", "cuda")("device", device),
            slack=None if slack is None else number(0, 100)("slack", slack),
            typical=typical,
            never_worse_than=never_worse_than,
            by=DEFAULT_FACTOR if by is None else number(1, 1e12)("by", by),
        )
        if never_worse_than is None and by is not None:
            raise InputError("by is the factor of never_worse_than: name that estimator too")
        game.check_wishes(context)
        bayes = _built(components.BAYES_ORACLE, bayes_oracle, game, context)
        bayes = bayes or game.bayes_oracle(context)
        if tolerance is None and not bayes.exact:
            context = attrs.evolve(context, tolerance=max(default, bayes.finest_default))
        search = _built(components.MAX_ORACLE, max_oracle) or game.max_oracle(context)

        started = time.perf_counter()
        certifier, pace = Certifier(game, context), _Pace(due)
        rounds = method.rounds(game, bayes, search, context)
        rounds = certifier.checked(pace.timed(rounds, lambda: _rough_round(game, bayes, context)))
        parts = [type(each).__qualname__ for each in (method, bayes, search)]
        this_game = [problem.name, problem.to_record(), checkpoint is None or game.fingerprint()]
        this_run = [*this_game, parts, context.tolerance, slack, seed, device]
        with recording(checkpoint, this_run, resume=resume):
            run = run_steps(rounds, watch=watch)
        status = run.status
        if status is Status.INTERRUPTED:
            acknowledge_interrupt()
        last, lower, best, others = despite_interrupt(lambda: certifier.conclude(run.last), status)
        restriction = None
        if never_worse_than is not None:
            (last, lower, best), restriction = certifier.never_worse()
            others = {}
        if context.slack != 0:
            best = despite_interrupt(certifier.restricted, status)
        end = now() + time_left()
    widest = (1 + certifier.slack) * (1 + context.tolerance) - 1
    if lower is not None and is_tight(lower, best.bound, widest):
        status = Status.CONVERGED
    elif status is not Status.INTERRUPTED and (pace.stopped_early or certifier.lacks_lower):
        status = Status.OUT_OF_TIME
    elif lower is not None and status is Status.CONVERGED:
        status = Status.SETTLED if not bayes.exact else Status.EXHAUSTED
    outcome = Outcome(
        driver=driver if isinstance(driver, str) else type(driver).__name__,
        tolerance=context.tolerance,
        slack=certifier.slack,
        seed=int(seed),
        status=status,
        seconds=time.perf_counter() - started,
        prior=game.reported(last.prior.support()),
        lower=lower,
        best=best,
        alternatives=others,
        restriction=restriction,
        trace={key: np.array([row.get(key, np.nan) for row in run.trace]) for key in run.trace[-1]},
    )
    solution = Solution(problem, outcome, game)
    solution.wishes = {"typical": typical, "never_worse_than": never_worse_than}
    if not (bayes_oracle and isinstance(bayes, TrainedOracle)) or run.status is Status.INTERRUPTED:
        return solution
    settings = {"tolerance": tolerance, "slack": slack, "by": by, "seed": seed, **solution.wishes}
    again = functools.partial(solve, problem, **settings)
    with deadline(end):
        return despite_interrupt(lambda: _unless_beaten(solution, bayes, again), status)


def _unless_beaten(trained: Solution, bayes: object, again: Callable[..., Solution]) -> Solution:
    """Return a network's solution or, if a baseline is as good, that of the game's own oracle."""
    with contextlib.suppress(OracularError, OutOfTime):  # there may be no time, or no other oracle
        if trained.upper < min(trained.baselines.values(), default=math.inf):
            return trained
        if isinstance(trained.game.bayes_oracle(trained.context()), type(bayes)):
            return trained
        own = again(seconds=None if math.isinf(left := time_left()) else left / 2)
        if own.upper < trained.upper:
            note = "from the problem's own oracle, since the network did not beat every baseline"
            best = Certified(own.outcome.best.rule, attrs.evolve(own.outcome.best.bound, note=note))
            seconds = own.seconds + trained.seconds
            own.outcome = attrs.evolve(own.outcome, best=best, seconds=seconds)
            return own
    return trained


def _built(role: str, choice: Any, *arguments: Any) -> Any:
    return (
        registry.installed().find(role, choice)(*arguments) if isinstance(choice, str) else choice
    )


@attrs.define
class _Pace:
    """Ends a driver's play at the time `due`, or sooner if the certificate will need longer."""

    due: float
    stopped_early: bool = False

    def timed(self, rounds: Iterator[Round], rough: Callable[[], Round]) -> Iterator[Round]:
        """The rounds that finish in time or, if not even the first does, a rough one."""
        halfway = (now() + self.due) / 2
        end, current = max(self.due, now() + time_left() / 5), None
        try:
            while current is None or now() < end:
                started = now()
                with deadline(end):
                    if (current := next(rounds, None)) is None:
                        return
                needed = _ROUNDS_IN_A_CERTIFICATE * (now() - started)
                end = min(self.due, max(halfway, now() + time_left() - needed))
                yield current
        except OutOfTime:
            pass
        self.stopped_early = True
        stop_recording()
        if current is None:
            yield rough()


def _rough_round(game: Game, bayes: BayesOracle, context: Context) -> Round:
    """A rule found without any search: a reply on the starting atoms, or else a known rule."""
    atoms = game.start(context)
    even = Prior.uniform(atoms)
    reply = within(
        0.4, lambda: bayes.solve_on_atoms(even, 0.1) if bayes.exact else bayes.respond(even)
    )
    if reply is not None:
        return Round(reply.prior, reply.rule, None, float(reply.risks.max()))
    if not (known := game.known_rules()):
        raise OutOfTime
    return Round(even, known[0], None, np.nan)
