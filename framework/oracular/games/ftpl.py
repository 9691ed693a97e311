"""Algorithm 5.1 of the thesis: nature follows the perturbed leader, and is met by Bayes rules.

Nature's leader is sought among candidates, on which the running sum of risks is kept, so that a
late round costs no more than an early one. Play is in stages. After each, the max oracle's peaks
join the candidates if they were missed, and the next stage is played at a better scale, or longer.
"""

import copy
from collections.abc import Iterator
from typing import cast

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.checkpoints import once
from oracular.errors import InputError
from oracular.games.atoms import making_room, with_atoms
from oracular.games.bounds import within
from oracular.games.driver import (
    FEW_PARAMETERS,
    Driver,
    Plateau,
    Round,
    TrainedOracle,
    checkpointed,
    tunable,
    tuned,
)
from oracular.games.game import Context, Game
from oracular.games.grid_search import mesh
from oracular.games.oracles import BayesOracle, MaxOracle, Peaks, Response
from oracular.games.strategies import Ensemble, Prior, Rule

_FIRST_ROUNDS = 32
_MOST_STORED_WEIGHTS = 2**22
_ROUNDS_BETWEEN_STEPS = 128
_MOST_STAGES = 40


class _Stage:
    """Repeated play on fixed candidates, with exponential perturbations of mean `scale`."""

    def __init__(
        self, game: Game, candidates: Floats, scale: float, opening: int = _FIRST_ROUNDS
    ) -> None:
        self.candidates, self.scale = candidates, scale
        self.opening = opening  # rounds before the first review; later ones come at each doubling
        self.gap = np.inf  # when it was last reviewed
        self.replies: list[Rule] = []  # pooled, one entry for each call of `play`
        self.rounds = 0
        self.total_risk = np.zeros(len(candidates))
        self._total_weight = np.zeros(len(candidates))
        self._game, self._unit = game, game.domain.to_unit(candidates)

    def play(self, rounds: int, draws: int, bayes: BayesOracle, rng: np.random.Generator) -> None:
        def on_a_copy() -> tuple[Floats, Floats, Rule]:
            """Leave this stage unchanged, so that the rounds can come from a checkpoint instead."""
            stage, replies = copy.copy(self), []
            for _ in range(rounds):
                replies.append(
                    bayes.respond(Prior(self.candidates, stage._law_of_leader(draws, rng)))
                )
                stage._record(replies[-1].prior.weights, replies[-1].risks)
            weights, risks = np.swapaxes([(r.prior.weights, r.risks) for r in replies], 0, 1)
            return weights, risks, _pooled([reply.rule for reply in replies])

        weights, risks, rules = checkpointed(on_a_copy, tuple[Floats, Floats, Rule], rng, bayes)
        for index in range(rounds):
            self._record(weights[index], risks[index])
        self.replies.append(rules)
        self.rounds += rounds

    @property
    def prior(self) -> Prior:
        return Prior(self.candidates, self._total_weight / self.rounds)

    def following(self, current: Round, peaks: Peaks, risks: Floats, retune: bool) -> "_Stage":
        """The same stage while it gains; otherwise one with what it lacked."""
        game, gap = self._game, current.details["duality gap"]
        stalled, self.gap = gap > 0.8 * self.gap, gap
        if current.upper - risks.max() > gap / 2:
            missed = with_atoms(self.prior, peaks.points[peaks.values > risks.max()], game.domain)
            return _Stage(game, missed.atoms, self.scale, self.opening)
        if stalled and retune:
            return _Stage(game, self.candidates, 3 * self.scale, self.rounds)
        return self

    def _law_of_leader(self, draws: int, rng: np.random.Generator) -> Floats:
        # A Latin hypercube gives the law of the leader with far less noise than plain draws.
        strata = np.tile(np.arange(draws)[:, None], self._unit.shape[1])
        uniform = (rng.permuted(strata, axis=0) + rng.random(strata.shape)) / draws
        perturbations = -self.scale * np.log1p(-np.minimum(uniform, 1 - 1e-16))
        leaders = (perturbations @ self._unit.T + self.total_risk).argmax(axis=1)
        return np.bincount(leaders, minlength=len(self._unit)) / draws

    def _record(self, weights: Floats, risks: Floats) -> None:
        self.total_risk = self.total_risk + risks  # a new array, since a copy may share the old
        self._total_weight = self._total_weight + weights


class _GumbelStage(_Stage):
    """Each candidate has a Gumbel perturbation of its own, so the leader's law is a softmax.

    It serves many parameters, where a linear perturbation favours the candidates on the outside
    and leaves the rest unplayed. A stage goes on from where the one before ended.
    """

    def __init__(
        self, game: Game, start: Prior, scale: float, opening: int, noisy: bool, most_atoms: int
    ) -> None:
        super().__init__(game, start.atoms, scale, opening)
        self._noisy = noisy  # then longer stages are too costly, and overshooting cannot be told
        self._most_atoms = most_atoms
        self._previous: Floats | None = None
        self._reversals = 0  # rounds in which the weights overshot
        self.total_risk += scale * np.log(np.maximum(start.weights, 1e-300))

    def following(self, current: Round, peaks: Peaks, risks: Floats, retune: bool) -> "_Stage":
        game, gap = self._game, current.details["duality gap"]
        value, scale, length = current.upper - gap, self.scale, self.rounds
        if current.upper - risks.max() < gap / 2 and not self._noisy:
            length *= 2
            if retune and self._reversals > self.rounds / 4:
                # Replies that flip at a tie overshoot at any scale. The best then grows as √rounds.
                scale *= 2 if game.unique_bayes_rule else 2**0.5
        kept, rising = making_room(self.prior, risks, value, peaks, self._most_atoms)
        start = with_atoms(kept, rising, game.domain)
        # No candidate starts so light that it would take the whole stage to come back.
        weights = start.weights + gap / abs(current.upper or 1) / (30 * len(start.weights))
        return _GumbelStage(
            game, Prior(start.atoms, weights), scale, length, self._noisy, self._most_atoms
        )

    def _law_of_leader(self, draws: int, rng: np.random.Generator) -> Floats:
        weights = np.exp(np.maximum((self.total_risk - self.total_risk.max()) / self.scale, -200))
        return np.asarray(weights / weights.sum())

    def _record(self, weights: Floats, risks: Floats) -> None:
        # One round of a huge risk at a neglected candidate must not hand it all the weight.
        excess = np.clip(risks - weights @ risks, -2 * self.scale, 2 * self.scale)
        if self._previous is not None:
            self._reversals += bool((weights - self._previous) @ excess < 0)
        self._previous = weights
        super()._record(weights, excess)


@attrs.frozen
class PerturbedLeader(Driver):
    """Returns the averaged estimator and the averaged prior.

    With an exact oracle, its alternatives are the thesis's other two estimators. A game may suggest
    a value for each setting after `most_rounds`.

    Attributes:
        scale: The perturbation's mean, in units of risk across the whole parameter set. If None,
            it is raised whenever a stage stalls, since a small scale leaves a gap that never
            closes and a large one only takes longer.
        draws: How many perturbations make up each round's prior.
        most_rounds: The limit on rounds, over all stages.
        certificate_share: The part of the tolerance that is left for the error of the bounds.
        resolution: Twice the spacing of the candidates on an interval, as a share of its length.
        most_atoms: The limit on candidates under Gumbel perturbations.
        linear_perturbation: Whether to use the thesis's perturbation, which is linear in the
            parameter, where a grid covers the domain. It stalls if the least favourable prior has
            many atoms, as for a binomial of 100. The alternative is a Gumbel perturbation.
    """

    scale: float | None = None
    draws: int = 256
    most_rounds: int = 50_000
    certificate_share: float = tunable(0.2)
    resolution: float = tunable(0.01)
    most_atoms: int = tunable(2000)
    linear_perturbation: bool = tunable(True)

    def finest_default(self, game: Game) -> float:
        if game.domain.dim > FEW_PARAMETERS:
            return 2e-2
        return 3e-3 if game.domain.dim == 1 or game.unique_bayes_rule else 1e-2

    def rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        return tuned(self, game)._rounds(game, bayes, search, context)

    def _rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        target = context.tolerance * (1 - self.certificate_share)
        stage, left = self._first_stage(game, bayes, context), self.most_rounds
        stride = 4 if isinstance(bayes, TrainedOracle) else _ROUNDS_BETWEEN_STEPS
        plateau = Plateau(target, bayes)
        best: Round | None = None
        for _ in range(_MOST_STAGES if isinstance(stage, _GumbelStage) else left):
            due = min(max(stage.rounds, stage.opening), left)
            if not due or max(stage.rounds, due) * len(stage.candidates) >= _MOST_STORED_WEIGHTS:
                break
            left -= due
            for played in range(0, due, stride):
                if best is not None:
                    yield best
                stage.play(min(stride, due - played), self.draws, bayes, context.rng)
            current, peaks, risks = _review(stage, game, bayes, search, context)
            if best is not None and isinstance(stage, _GumbelStage):
                # A search can miss a peak here, and the stage that missed one looks the best.
                missed = bayes.risk(best.rule)(peaks.points[:8]).max()
                best = attrs.evolve(best, upper=max(best.upper, float(missed)))
            best = current if best is None or _width(current) < _width(best) else best
            if best.lower is not None and within(best.lower, best.upper, target):
                yield attrs.evolve(best, converged=True)
                target /= 2
            value = current.upper - current.details["duality gap"]
            if not bayes.exact and plateau.is_reached(current.upper, value):
                break
            stage = stage.following(current, peaks, risks, retune=self.scale is None)
        if best is not None:
            yield attrs.evolve(best, converged=not bayes.exact)

    def _first_stage(self, game: Game, bayes: BayesOracle, context: Context) -> _Stage:
        atoms, dim = game.start(context), game.domain.dim
        noisy = isinstance(bayes, TrainedOracle)
        on_grid = dim <= FEW_PARAMETERS and not noisy and self.linear_perturbation
        if on_grid:
            count = max(41, round(0.5 / self.resolution)) if dim == 1 else 15
            atoms = np.unique(
                np.concatenate([game.domain.from_unit(mesh(count, dim)), atoms]), axis=0
            )
        even = Prior.uniform(atoms)
        risks = abs(_reply(even, bayes, context).risks)
        # A choice is easy at most parameter values, so its mean risk says little of its scale.
        mostly_easy = not game.unique_bayes_rule and np.median(risks) < risks.max() / 4
        size = float(risks.max() if mostly_easy else risks.mean()) or 1.0
        if on_grid:
            return _Stage(game, atoms, self.scale or 10 * size)
        return _GumbelStage(game, even, self.scale or size, _FIRST_ROUNDS, noisy, self.most_atoms)


def _pooled(rules: list[Rule]) -> Ensemble:
    if not isinstance(first := rules[0], Ensemble):
        raise InputError("ftpl cannot average this Bayes oracle's rules: use the exchange driver")
    return first.pooled(cast(list[Ensemble], rules))


def _reply(prior: Prior, bayes: BayesOracle, context: Context) -> Response:
    return checkpointed(lambda: bayes.respond(prior), Response, context.rng, bayes)


def _review(
    stage: _Stage, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
) -> tuple[Round, Peaks, Floats]:
    """The stage's result, and the averaged estimator's risk: its peaks, and at each candidate."""
    reply = _reply(stage.prior, bayes, context)
    pooled = _pooled(stage.replies)
    averaged = bayes.condensed(pooled) if isinstance(bayes, TrainedOracle) else pooled
    risk = bayes.risk(averaged)
    hints, rng = stage.prior.support().atoms, context.rng
    peaks = once(lambda: search.maximise(risk, game.domain, rng, hints), Peaks, rng)
    risks = reply.risks if isinstance(bayes, TrainedOracle) else risk(stage.candidates)
    upper = float(peaks.values[0])
    others = {
        "randomised": attrs.evolve(pooled, randomised=True),
        "bayes-for-averaged-prior": reply.rule,
    }
    details = {
        "duality gap": upper - reply.value,
        "scale": stage.scale,
        "rounds": stage.rounds,
    }
    lower, others = (reply.value, others) if bayes.exact else (None, {})
    return Round(stage.prior, averaged, lower, upper, False, others, details), peaks, risks


def _width(reviewed: Round) -> float:
    return reviewed.upper - (reviewed.lower or 0)
