"""Algorithm 5.1 of the thesis: nature follows the perturbed leader, and is met by Bayes rules.

Nature's leader is sought among candidates, on which the running sum of risks is kept, so that a
late round costs no more than an early one. Play is in matches. After each, the max oracle's peaks
join the candidates if they were missed, and the next match is played at a better scale, or longer.
"""

import copy
from collections.abc import Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.checkpoints import once
from oracular.games.atoms import making_room, with_atoms
from oracular.games.bounds import within
from oracular.games.driver import FEW_PARAMETERS, Driver, Learner, Round, Settling, noted
from oracular.games.game import Context, Game
from oracular.games.grid_search import mesh
from oracular.games.oracles import BayesOracle, MaxOracle, Peaks, Response
from oracular.games.strategies import Prior, Rule

_FIRST_ROUNDS = 32
_MOST_STORED_WEIGHTS = 2**22
_ROUNDS_BETWEEN_STEPS = 128
_MOST_MATCHES = 40


class _Match:
    """Repeated play on fixed candidates, with exponential perturbations of mean `scale`."""

    def __init__(
        self, game: Game, candidates: Floats, scale: float, opening: int = _FIRST_ROUNDS
    ) -> None:
        self.candidates, self.scale = candidates, scale
        self.opening = opening  # rounds before the first review; later ones come at each doubling
        self.gap = np.inf  # when it was last reviewed
        self.replies: list[Rule] = []
        self.total_risk = np.zeros(len(candidates))
        self._total_weight = np.zeros(len(candidates))
        self._game, self._unit = game, game.domain.to_unit(candidates)

    def play(self, rounds: int, draws: int, bayes: BayesOracle, rng: np.random.Generator) -> None:
        def rehearse() -> tuple[Floats, Floats, Rule]:
            """On a copy, so that the rounds can come from a checkpoint as well."""
            match, replies = copy.copy(self), []
            for _ in range(rounds):
                replies.append(
                    bayes.respond(Prior(self.candidates, match._law_of_leader(draws, rng)))
                )
                match._record(replies[-1].prior.weights, replies[-1].risks)
            weights, risks = np.swapaxes([(r.prior.weights, r.risks) for r in replies], 0, 1)
            return weights, risks, Rule.mean_of([reply.rule for reply in replies])

        weights, risks, rules = noted(rehearse, tuple[Floats, Floats, Rule], rng, bayes)
        for index in range(rounds):
            self._record(weights[index], risks[index])
            members = {name: array[index : index + 1] for name, array in rules.members.items()}
            self.replies.append(Rule(rules.family, rules.shared, members))

    @property
    def prior(self) -> Prior:
        return Prior(self.candidates, self._total_weight / len(self.replies))

    def following(self, current: Round, peaks: Peaks, risks: Floats, retune: bool) -> "_Match":
        """The same match while it gains; otherwise one with what it lacked."""
        game, gap = self._game, current.details["duality gap"]
        stalled, self.gap = gap > 0.8 * self.gap, gap
        if current.upper - risks.max() > gap / 2:
            missed = with_atoms(self.prior, peaks.points[peaks.values > risks.max()], game.domain)
            return _Match(game, missed.atoms, self.scale, self.opening)
        if stalled and retune:
            return _Match(game, self.candidates, 3 * self.scale, len(self.replies))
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


class _GumbelMatch(_Match):
    """Each candidate has a Gumbel perturbation of its own, so the leader's law is a softmax.

    It serves many parameters, where a linear perturbation favours the candidates on the outside
    and leaves the rest unplayed. A match goes on from where the one before ended.
    """

    def __init__(self, game: Game, start: Prior, scale: float, opening: int, noisy: bool) -> None:
        super().__init__(game, start.atoms, scale, opening)
        self._noisy = noisy  # then longer matches are too costly, and overshooting cannot be told
        self._previous: Floats | None = None
        self._reversals = 0  # rounds in which the weights overshot
        self.total_risk += scale * np.log(np.maximum(start.weights, 1e-300))

    def following(self, current: Round, peaks: Peaks, risks: Floats, retune: bool) -> "_Match":
        game, gap = self._game, current.details["duality gap"]
        value, scale, length = current.upper - gap, self.scale, len(self.replies)
        if current.upper - risks.max() < gap / 2 and not self._noisy:
            length *= 2
            if retune and self._reversals > len(self.replies) / 4:
                # Replies that flip at a tie overshoot at any scale. The best then grows as √rounds.
                scale *= 2 if game.prior_settles_rule else 2**0.5
        kept, rising = making_room(self.prior, risks, value, peaks, game.most_atoms)
        start = with_atoms(kept, rising, game.domain)
        # No candidate starts so light that it would take the whole match to come back.
        weights = start.weights + gap / abs(current.upper or 1) / (30 * len(start.weights))
        return _GumbelMatch(game, Prior(start.atoms, weights), scale, length, self._noisy)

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
    """Returns the averaged estimator and prior. With an exact oracle, its alternatives are the
    thesis's other outputs.

    `scale` is the perturbation's mean, in units of risk across the whole parameter set. Left as
    None, it is raised whenever a match stalls, since a small scale leaves a gap that never closes
    and a large one only takes longer. `draws` perturbations make up each round's prior.
    """

    scale: float | None = None
    draws: int = 256
    most_rounds: int = 50_000

    def finest_default(self, game: Game) -> float:
        if game.domain.dim > FEW_PARAMETERS:
            return 2e-2
        return 3e-3 if game.domain.dim == 1 or game.prior_settles_rule else 1e-2

    def rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        target = context.tolerance * (1 - game.certificate_share)
        match, left = self._first_match(game, bayes, context), self.most_rounds
        stride = 4 if isinstance(bayes, Learner) else _ROUNDS_BETWEEN_STEPS
        settling = Settling(game, target, bayes)
        best: Round | None = None
        for _ in range(_MOST_MATCHES if isinstance(match, _GumbelMatch) else left):
            due = min(max(len(match.replies), match.opening), left)
            if (
                not due
                or max(len(match.replies), due) * len(match.candidates) >= _MOST_STORED_WEIGHTS
            ):
                break
            left -= due
            for played in range(0, due, stride):
                if best is not None:
                    yield best
                match.play(min(stride, due - played), self.draws, bayes, context.rng)
            current, peaks, risks = _review(match, game, bayes, search, context)
            if best is not None and isinstance(match, _GumbelMatch):
                # A search can miss a peak here, and the match that missed one looks the best.
                missed = bayes.risk(best.rule)(peaks.points[:8]).max()
                best = attrs.evolve(best, upper=max(best.upper, float(missed)))
            best = current if best is None or _width(current) < _width(best) else best
            if best.lower is not None and within(best.lower, best.upper, target):
                yield attrs.evolve(best, converged=True)
                target /= 2
            value = current.upper - current.details["duality gap"]
            if not bayes.exact and settling.after(current.upper, value):
                break
            match = match.following(current, peaks, risks, retune=self.scale is None)
        if best is not None:
            yield attrs.evolve(best, converged=not bayes.exact)

    def _first_match(self, game: Game, bayes: BayesOracle, context: Context) -> _Match:
        atoms, dim = game.start(context), game.domain.dim
        noisy = isinstance(bayes, Learner)
        on_grid = dim <= FEW_PARAMETERS and not noisy and game.perturbs_linearly
        if on_grid:
            count = max(41, round(0.5 / game.resolution)) if dim == 1 else 15
            atoms = np.unique(
                np.concatenate([game.domain.from_unit(mesh(count, dim)), atoms]), axis=0
            )
        even = Prior(atoms, np.full(len(atoms), 1 / len(atoms)))
        risks = abs(_reply(even, bayes, context).risks)
        # A choice is plain at most parameter values, so its mean risk says little of its scale.
        mostly_plain = not game.prior_settles_rule and np.median(risks) < risks.max() / 4
        size = float(risks.max() if mostly_plain else risks.mean()) or 1.0
        if on_grid:
            return _Match(game, atoms, self.scale or 10 * size)
        return _GumbelMatch(game, even, self.scale or size, _FIRST_ROUNDS, noisy)


def _reply(prior: Prior, bayes: BayesOracle, context: Context) -> Response:
    return noted(lambda: bayes.respond(prior), Response, context.rng, bayes)


def _review(
    match: _Match, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
) -> tuple[Round, Peaks, Floats]:
    """The match's result, and the averaged estimator's risk: its peaks, and at each candidate."""
    reply = _reply(match.prior, bayes, context)
    averaged = (bayes.condensed if isinstance(bayes, Learner) else Rule.mean_of)(match.replies)
    risk = bayes.risk(averaged)
    hints, rng = match.prior.support().atoms, context.rng
    peaks = once(lambda: search.maximise(risk, game.domain, rng, hints), Peaks, rng)
    risks = reply.risks if isinstance(bayes, Learner) else risk(match.candidates)
    upper = float(peaks.values[0])
    others = {
        "randomised": attrs.evolve(averaged, randomised=True),
        "bayes-for-averaged-prior": reply.rule,
    }
    details = {
        "duality gap": upper - reply.value,
        "scale": match.scale,
        "rounds": len(match.replies),
    }
    lower, others = (reply.value, others) if bayes.exact else (None, {})
    return Round(match.prior, averaged, lower, upper, False, others, details), peaks, risks


def _width(reviewed: Round) -> float:
    return reviewed.upper - (reviewed.lower or 0)
