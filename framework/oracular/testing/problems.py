"""Checks for problems: of any kind, for games, and for training problems."""

import functools
import inspect
import json
import math
import tempfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from scipy import special

import oracular
from oracular.arrays import Floats
from oracular.errors import InputError
from oracular.games.bounds import Bound, Method
from oracular.games.game import Context
from oracular.games.problem import GameProblem
from oracular.games.solution import Solution
from oracular.games.verification import verify
from oracular.poisoning.problems import TrainingProblem
from oracular.problems import Problem
from oracular.testing.checking import GENERATORS, Check, Suite, require, skip

_any, _game, _training = Suite(), Suite(), Suite()

_FEWEST_DRAWS, _MOST_DRAWS = 16, 4000  # data sets at each parameter
_USUAL_NUMBERS, _MOST_NUMBERS = 10**6, 2 * 10**7  # in those data sets together
_FALSE_ALARM = 1e-7  # the chance, at each parameter, that a true bound is called false


def problem_checks(problem: Problem | type[Problem]) -> list[Check]:
    """Return the checks of a problem, a `Model`, or a problem's class with an `example`."""
    subject = problem if isinstance(problem, Problem) else problem.from_options(problem.example)
    checks = _any.on(subject)
    if isinstance(subject, GameProblem):
        checks += _game.on(_Solved(subject))
    if isinstance(subject, TrainingProblem):
        checks += _training.on(subject)
    return checks


@_any.holds()
def is_documented(problem: Problem) -> None:
    """The class has a docstring of its own, and each option has help."""
    require(inspect.cleandoc(type(problem).__doc__ or ""), "no docstring")
    bare = [field.name for field in problem.options() if not field.metadata.get("help")]
    require(not bare, f"no help for {', '.join(bare)}")


@_any.holds()
def refuses_nan(problem: Problem) -> None:
    """An option that is a number refuses NaN with an `InputError`."""
    for name, value in problem.parameters().items():
        if isinstance(value, int | float) and not isinstance(value, bool):
            try:
                attrs.evolve(problem, **{name: math.nan})  # type: ignore[misc]
            except InputError:
                continue
            require(False, f"{name} takes NaN")


class _Solved:
    """One solution, shared by the checks."""

    def __init__(self, problem: GameProblem) -> None:
        self.problem = problem

    @functools.cached_property
    def solution(self) -> Solution:
        return oracular.solve(self.problem)


def _allowance(bound: Bound) -> float:
    """The oracle's own figures are rougher than the bound's."""
    return abs(bound.value) * (0.15 if bound.method is Method.SIMULATION else 1e-4)


def _reloaded(result: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder) / "result.json")
        loaded = oracular.load(Path(folder) / "result.json")
    saved, again = (
        json.dumps(each.summary(), default=np.ndarray.tolist) for each in (result, loaded)
    )
    require(saved == again, "another summary after loading")
    return loaded


@_game.holds()
def reaches_its_default_tolerance(solved: _Solved) -> None:
    """With the defaults, the run converges."""
    require(solved.solution.converged, f"a gap of {solved.solution.gap}")


@_game.holds()
def no_baseline_is_below_the_lower_bound(solved: _Solved) -> None:
    """No estimator's worst case can be under the minimax risk."""
    solution = solved.solution
    if solution.lower is None:
        skip("the game has no lower bound")
    if not solution.baselines:
        skip("the game has no baselines")
    for name, value in solution.baselines.items():
        require(solution.lower <= value, f"{name} at {value} under {solution.lower}")


@_game.holds(3, rng=GENERATORS)
def bounds_agree_with_the_oracle(solved: _Solved, rng: np.random.Generator) -> None:
    """An upper bound is above the rule's risk everywhere, and a lower one below its mean."""
    game, context = solved.solution.game, Context(rng, solved.solution.outcome.tolerance)
    if not len(solved.solution.prior.weights):
        skip("the answer is known in closed form, so there is no prior to ask the oracle about")
    oracle = game.bayes_oracle(context)
    reply = oracle.solve_on_atoms(solved.solution.prior, 0.1)
    upper, lower = (
        game.upper_bound(reply.rule, reply.prior, context),
        game.lower_bound(reply.prior, context),
    )
    highest = oracle.risk(reply.rule)(game.domain.sample(40, rng)).max()
    require(highest <= upper.value + _allowance(upper), f"a risk of {highest} above {upper.value}")
    if lower is not None:
        require(
            lower.value <= reply.value + _allowance(lower),
            f"{lower.value} above a mean of {reply.value}",
        )


@_game.holds()
def simulated_estimator_keeps_its_bound(solved: _Solved) -> None:
    """The final estimator's mean loss on simulated data is within the upper bound."""
    if (experiment := solved.problem.experiment()) is None:
        skip("the problem has no `experiment` method, so its estimator was not tried on data")
    if _FEWEST_DRAWS * experiment.size > _MOST_NUMBERS:
        skip(f"data sets of {experiment.size:,} numbers are too large to simulate")
    count = int(np.clip(_USUAL_NUMBERS // experiment.size, _FEWEST_DRAWS, _MOST_DRAWS))
    solution, rng = solved.solution, np.random.default_rng(0)
    prior = solution.prior

    def losses_at(atom: Floats, draws: int) -> Floats:
        losses = np.asarray(experiment.losses(solution.estimator, atom, draws, rng))
        require(losses.shape == (draws,), f"losses of shape {losses.shape} for {draws} data sets")
        require(np.isfinite(losses).all(), f"a loss that is not finite at {atom}")
        return losses

    if experiment.averaged:
        shares = zip(prior.atoms, rng.multinomial(count, prior.weights), strict=True)
        losses = np.concatenate([losses_at(atom, draws) for atom, draws in shares if draws])
        _require_mean_below(solution.upper, losses, "under the least favourable prior")
        return
    # The risk is highest at the prior's atoms, so a bound that is slightly false shows there.
    heaviest = prior.atoms[np.argsort(-prior.weights)[:4]]
    for atom in [*heaviest, *solution.game.domain.sample(6, rng)]:
        _require_mean_below(solution.upper, losses_at(atom, count), f"at {atom}")


def _require_mean_below(upper: float, losses: Floats, where: str) -> None:
    """A one-sided t test of the mean loss against the bound."""
    count, mean = len(losses), losses.mean()
    margin = -special.stdtrit(count - 1, _FALSE_ALARM) * losses.std(ddof=1) / math.sqrt(count)
    if losses.min() >= 0:
        # A few wild estimates widen the margin as fast as they raise the mean. By Markov's
        # inequality, chance seldom makes a mean of losses a hundred times its expectation.
        margin = min(margin, 100 * upper)
    rounding = 1e-9 * abs(upper)
    require(mean - margin <= upper + rounding, f"a risk of {mean} {where}, above {upper}")


@_game.holds()
def saved_solution_opens_and_verifies(solved: _Solved) -> None:
    """A saved solution opens as it was, and its bounds survive `verify`."""
    loaded = _reloaded(solved.solution).with_model(solved.problem)
    failed = [check.name for check in verify(loaded) if not check.holds]
    require(not failed, f"{', '.join(failed)} failed")


@_game.holds()
def solving_repeats_with_its_seed(solved: _Solved) -> None:
    """All randomness comes from the context's generator."""
    again = oracular.solve(solved.problem)
    require(again.upper == solved.solution.upper, f"{solved.solution.upper}, then {again.upper}")


def _easy_rows(problem: TrainingProblem, rng: np.random.Generator) -> tuple[Floats, Floats]:
    rows = rng.standard_normal((300, 4))
    rows[:, 0] += 2 * np.sign(rows[:, 0])
    targets = rows[:, 0] > 0 if problem.classifies else rows[:, 0] - rows[:, 1]
    return rows, targets.astype(float)


@_training.holds(2, rng=GENERATORS)
def learns_an_easy_task(problem: TrainingProblem, rng: np.random.Generator) -> None:
    """On clean rows with a linear rule, new rows are predicted far better than by a constant."""
    rows, targets = _easy_rows(problem, rng)
    predicted = np.asarray(problem.fit(rows[:200], targets[:200]).predict(rows[200:]), float)
    share = np.mean((predicted - targets[200:]) ** 2) / targets.var()
    require(share < 0.3, f"{share:.2g} of the variance left")


@_training.holds(1, rng=GENERATORS)
def saved_fit_predicts_the_same(problem: TrainingProblem, rng: np.random.Generator) -> None:
    """One seed gives one model, and saving it changes nothing."""
    rows, targets = _easy_rows(problem, rng)
    first, again = (problem.fit(rows, targets, seed=3) for _ in range(2))
    require(first.loss == again.loss, f"a loss of {first.loss}, then {again.loss}")
    require(
        np.array_equal(_reloaded(first).predict(rows), first.predict(rows)), "other predictions"
    )
