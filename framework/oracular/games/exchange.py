"""The exchange method: solve the game on a few atoms, add every peak of the risk, and repeat."""

from collections.abc import Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.checkpoints import once
from oracular.games import atoms as edit
from oracular.games.bounds import within
from oracular.games.driver import FEW_PARAMETERS, Driver, Learner, Round, Settling, noted
from oracular.games.game import Context, Game
from oracular.games.oracles import BayesOracle, MaxOracle, Objective, Peaks, Response
from oracular.games.strategies import Prior

_ROUGH = 1e-4  # no game on atoms is solved less finely than this, unless the target is coarser
_SECOND_LOOKS = 2


@attrs.frozen(eq=False)
class _Position:
    """The game solved on some atoms, and where the risk of that solution peaks."""

    reply: Response
    risk: Objective
    peaks: Peaks
    noisy: bool  # then the reply's own risks are too rough to take the largest of

    @property
    def upper(self) -> float:
        return float(max(self.peaks.values[0], -np.inf if self.noisy else self.reply.risks.max()))

    @property
    def gap(self) -> float:
        return (self.upper - self.reply.value) / (abs(self.reply.value) or abs(self.upper) or 1)


@attrs.frozen
class _Board:
    game: Game
    bayes: BayesOracle
    search: MaxOracle
    rng: np.random.Generator

    def play(self, start: Prior, tolerance: float) -> _Position:
        reply = self.solved(start, tolerance)
        risk = self.bayes.risk(reply.rule)
        return _Position(
            reply, risk, self._peaks(risk, start.atoms), isinstance(self.bayes, Learner)
        )

    def solved(self, start: Prior, tolerance: float) -> Response:
        bayes = self.bayes
        return noted(lambda: bayes.solve_on_atoms(start, tolerance), Response, self.rng, bayes)

    def _peaks(self, risk: Objective, hints: Floats) -> Peaks:
        domain, rng = self.game.domain, self.rng
        return once(lambda: self.search.maximise(risk, domain, rng, hints), Peaks, rng)

    def with_points(self, position: _Position, points: Floats) -> _Position:
        """The same position, if its search missed nothing among those points."""
        values = np.append(position.peaks.values, position.risk(points))
        points = np.concatenate([position.peaks.points, points])
        return attrs.evolve(position, peaks=Peaks.among(points, values, self.game.domain, 1e-12))

    def confirmed(self, position: _Position, target: float) -> _Position:
        """Searches again for as long as the target seems to be met, up to a few times."""
        for _ in range(_SECOND_LOOKS):
            if position.gap > target:
                break
            hints = np.concatenate([position.peaks.points, position.reply.prior.atoms])
            again = self._peaks(position.risk, hints)
            position = self.with_points(position, again.points)
        return position


@attrs.frozen
class Exchange(Driver):
    """Stops short after `patience` rounds that gain next to nothing."""

    most_rounds: int = 200
    patience: int = 8

    def rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        board = _Board(game, bayes, search, context.rng)
        target = context.tolerance * (1 - game.certificate_share)
        atoms = game.start(context)
        start = Prior(atoms, np.full(len(atoms), 1 / len(atoms)))
        floor = ceiling = position = board.play(start, max(target / 4, _ROUGH))
        record, idle, untidy, settling = np.inf, 0, 0, Settling(game, target, bayes)
        for _ in range(self.most_rounds):
            if game.domain.dim > FEW_PARAMETERS or position.noisy:
                # A search can miss a peak here, and the round that missed one looks the best.
                if bayes.exact:
                    position = board.confirmed(position, target)
                if ceiling.reply is position.reply:
                    ceiling = position
                else:
                    ceiling = board.with_points(ceiling, position.peaks.points[:8])
            # An inexact oracle's mean risk is highest while it is still a poor player.
            floor = max(position, floor, key=_value) if bayes.exact else position
            ceiling = min(position, ceiling, key=lambda each: each.upper)
            if bayes.exact:
                standing = ceiling.upper - floor.reply.value
                gained = standing < record - 0.02 * abs(standing)
                record, idle = (standing, 0) if gained else (record, idle + 1)
            settled = not bayes.exact and settling.after(position.upper, position.reply.value)
            yield _round(floor, ceiling, bayes, settled)
            low, high = position, position
            if position.gap > target and not game.prior_settles_rule:
                low, high = floor, ceiling
            if bayes.exact and within(low.reply.value, high.upper, target):
                pairs = [(low, high)]
                if _is_worth_tidying(game, low.reply.prior):
                    tidy = _tidied(board, low, high.upper, target)
                    # Tidying loses a little, which another round will usually pay for. Failing
                    # that, the tidy prior's Bayes risk has moved far less than its rule's risk.
                    pairs = [(tidy, tidy), (tidy, high), *pairs]
                    untidy += game.prior_settles_rule
                    pairs = pairs[: 1 if 0 < untidy <= game.tidying_rounds else None]
                for low, high in pairs:
                    if within(low.reply.value, high.upper, target):
                        yield _round(low, high, bayes, converged=True)
                        # With many parameters, a refusal is mostly for a peak that was missed.
                        target /= 4 if game.domain.dim <= FEW_PARAMETERS else 1.5
                        break
            if settled or idle >= self.patience:
                return
            inner = max(target / 4 ** (1 + untidy), min(position.gap / 100, _ROUGH))
            position = board.play(_exchanged(game, position), inner)


def _value(position: _Position) -> float:
    return position.reply.value


def _round(floor: _Position, ceiling: _Position, bayes: BayesOracle, converged: bool) -> Round:
    prior, lower = floor.reply.prior, floor.reply.value if bayes.exact else None
    details = {"atoms": float(len(prior.atoms))}
    details |= {} if bayes.exact else {"mean risk": floor.reply.value}
    return Round(prior, ceiling.reply.rule, lower, ceiling.upper, converged, details=details)


def _exchanged(game: Game, position: _Position) -> Prior:
    """The next atoms: the old ones that still matter, and the peaks that rise above the mean."""
    reply, peaks = position.reply, position.peaks
    kept, rising = edit.making_room(reply.prior, reply.risks, reply.value, peaks, game.most_atoms)
    if game.sheds_atoms:
        kept = edit.without_shadowed(kept, game.domain, game.resolution)
    # Weight shared between close atoms points to where one atom should be, better than a peak.
    centres = edit.lone_centres(kept, game.domain, game.resolution)
    return edit.with_atoms(kept, np.concatenate([rising, centres]), game.domain)


def _is_worth_tidying(game: Game, prior: Prior) -> bool:
    if not game.tidying_rounds or len(prior.atoms) <= game.most_tidied:
        return game.tidying_rounds > 0
    clusters = edit.merged(prior, game.domain, game.resolution).weights
    return bool((clusters > 1e-3 / len(clusters)).sum() <= game.most_tidied)


def _tidied(board: _Board, position: _Position, upper: float, target: float) -> _Position:
    """The same prior with close atoms merged, and idle ones dropped if the target allows."""
    game = board.game
    reply = board.solved(position.reply.prior, target / 1000)
    # At the optimum, an atom has either no weight or no slack in its risk.
    needed = reply.prior.weights * abs(reply.value) >= reply.value - reply.risks
    for sparing in (True, True, False, False):
        prior = edit.merged(reply.prior.only(needed), game.domain, game.resolution)
        trial = board.play(prior, target / 10)
        if trial.gap <= target or (
            not game.prior_settles_rule and within(trial.reply.value, upper, target)
        ):
            break
        # Some light atoms are all that holds the risk down around them.
        excess = board.bayes.risk(trial.reply.rule)(reply.prior.atoms) - upper
        missed = ~needed & (excess > 0)
        if not missed.any():
            break
        if sparing:
            needed[np.where(missed, excess, 0).argmax()] = True
        else:
            needed |= missed
    return trial
