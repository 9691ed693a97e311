"""The exchange method: solve the game on a few atoms, add every peak of the risk, and repeat."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.checkpoints import once
from oracular.games import atoms as edit
from oracular.games.bounds import within
from oracular.games.domains import Domain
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
from oracular.games.oracles import BayesOracle, MaxOracle, Objective, Peaks, Response
from oracular.games.strategies import Prior

_ROUGH = 1e-4  # no game on atoms is solved less finely than this, unless the target is coarser
_REPEATED_SEARCHES = 2


@attrs.frozen(eq=False)
class _Iterate:
    """The game solved on some atoms, and where the risk of that solution peaks."""

    reply: Response
    risk: Objective
    peaks: Peaks
    noisy: bool  # then the reply's own risks are too rough to take the largest of

    @property
    def lower(self) -> float:
        return self.reply.value

    @property
    def upper(self) -> float:
        return float(max(self.peaks.values[0], -np.inf if self.noisy else self.reply.risks.max()))

    @property
    def gap(self) -> float:
        return (self.upper - self.lower) / (abs(self.lower) or abs(self.upper) or 1)


@attrs.frozen
class _Oracles:
    """The two oracles, called through the checkpoint."""

    domain: Domain
    bayes: BayesOracle
    search: MaxOracle
    rng: np.random.Generator

    def iterate(self, start: Prior, tolerance: float) -> _Iterate:
        reply = self.solve_on_atoms(start, tolerance)
        risk, noisy = self.bayes.risk(reply.rule), isinstance(self.bayes, TrainedOracle)
        return _Iterate(reply, risk, self._peaks(risk, start.atoms), noisy)

    def solve_on_atoms(self, start: Prior, tolerance: float) -> Response:
        bayes = self.bayes
        return checkpointed(
            lambda: bayes.solve_on_atoms(start, tolerance), Response, self.rng, bayes
        )

    def with_points(self, current: _Iterate, points: Floats) -> _Iterate:
        """Add the risks at some points to the peaks, in case the search missed them."""
        values = np.append(current.peaks.values, current.risk(points))
        points = np.concatenate([current.peaks.points, points])
        return attrs.evolve(current, peaks=Peaks.among(points, values, self.domain, 1e-12))

    def confirmed(self, current: _Iterate, target: float) -> _Iterate:
        """Search again for as long as the target seems to be met, up to a few times."""
        for _ in range(_REPEATED_SEARCHES):
            if current.gap > target:
                break
            hints = np.concatenate([current.peaks.points, current.reply.prior.atoms])
            current = self.with_points(current, self._peaks(current.risk, hints).points)
        return current

    def _peaks(self, risk: Objective, hints: Floats) -> Peaks:
        domain, rng = self.domain, self.rng
        return once(lambda: self.search.maximise(risk, domain, rng, hints), Peaks, rng)


@attrs.frozen
class Exchange(Driver):
    """The default driver. Once it meets the tolerance, it tidies the prior for a reader.

    A game may suggest a value for each setting after `patience`.

    Attributes:
        most_rounds: The limit on rounds.
        patience: It stops short after this many rounds that gain next to nothing.
        certificate_share: The part of the tolerance that is left for the error of the bounds.
        resolution: Atoms closer than this, in the domain's unit cube, count as one cluster.
        most_atoms: Past this many atoms, the least useful are dropped.
        adds_peaks: Whether peaks become atoms. If not, the Bayes oracle must add its own.
        drop_light_atoms: Whether to drop an atom that has a far heavier one in its cluster. A
            linear program in several parameters would cycle if they were dropped.
        tidying_rounds: How many extra rounds may be spent on a prior with its clusters merged and
            its unused atoms dropped. With 0, the prior is reported as it was found.
        most_tidied: A prior with more clusters than this is too long to read, and is not tidied.
    """

    most_rounds: int = 200
    patience: int = 8
    certificate_share: float = tunable(0.2)
    resolution: float = tunable(0.01)
    most_atoms: int = tunable(2000)
    adds_peaks: bool = tunable(True)
    drop_light_atoms: bool = tunable(True)
    tidying_rounds: int = tunable(1)
    most_tidied: float = tunable(math.inf)

    def rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        return tuned(self, game)._rounds(game, bayes, search, context)

    def _rounds(
        self, game: Game, bayes: BayesOracle, search: MaxOracle, context: Context
    ) -> Iterator[Round]:
        oracles = _Oracles(game.domain, bayes, search, context.rng)
        target = context.tolerance * (1 - self.certificate_share)
        current = oracles.iterate(Prior.uniform(game.start(context)), max(target / 4, _ROUGH))
        best_prior = best_rule = current
        was_refused = False
        # Unless the answer is the prior's own Bayes rule, any rule that meets the target will do.
        is_replaced = game.restricts_uncertified and context.slack != 0
        is_paired = game.unique_bayes_rule and not is_replaced
        least_width, idle, untidy, plateau = np.inf, 0, 0, Plateau(target, bayes)
        for _ in range(self.most_rounds):
            if game.domain.dim > FEW_PARAMETERS or current.noisy or was_refused:
                # A search can miss a peak here, and the round that missed one looks the best.
                if bayes.exact and game.domain.dim > FEW_PARAMETERS:
                    current = oracles.confirmed(current, target)
                if best_rule.reply is current.reply:
                    best_rule = current
                else:
                    best_rule = oracles.with_points(best_rule, current.peaks.points[:8])
            # An inexact oracle's mean risk is highest while it is still poorly trained.
            best_prior = (
                max(current, best_prior, key=lambda it: it.lower) if bayes.exact else current
            )
            best_rule = min(current, best_rule, key=lambda it: it.upper)
            if bayes.exact:
                width = best_rule.upper - best_prior.lower
                gained = width < least_width - 0.02 * abs(width)
                least_width, idle = (width, 0) if gained else (least_width, idle + 1)
            settled = not bayes.exact and plateau.is_reached(current.upper, current.lower)
            yield _round(best_prior, best_rule, bayes, settled)
            low, high = current, current
            if current.gap > target and not is_paired:
                low, high = best_prior, best_rule
            if bayes.exact and within(low.lower, high.upper, target):
                pairs = [(low, high)]
                if self._is_worth_tidying(low.reply.prior, game.domain):
                    tidy = self._tidied(oracles, low, high.upper, target, is_paired)
                    # Tidying loses a little, which another round will usually pay for. Failing
                    # that, the tidy prior's Bayes risk has moved far less than its rule's risk.
                    pairs = [(tidy, tidy), (tidy, high), *pairs]
                    untidy += is_paired
                    pairs = pairs[: 1 if 0 < untidy <= self.tidying_rounds else None]
                for low, high in pairs:
                    if within(low.lower, high.upper, target):
                        yield _round(low, high, bayes, converged=True)
                        # The certificate disagreed. With many parameters that is mostly for a peak
                        # that was missed, which a much finer target would not find.
                        was_refused = True
                        target /= 4 if game.domain.dim <= FEW_PARAMETERS else 1.5
                        break
            if settled or idle >= self.patience:
                return
            inner = max(target / 4 ** (1 + untidy), min(current.gap / 100, _ROUGH))
            current = oracles.iterate(self._exchanged(current, game.domain), inner)

    def _exchanged(self, current: _Iterate, domain: Domain) -> Prior:
        """Return the old atoms that still matter, with the peaks that rise above the mean risk."""
        reply, peaks = current.reply, current.peaks
        if not self.adds_peaks:
            return reply.prior
        kept, rising = edit.making_room(
            reply.prior, reply.risks, reply.value, peaks, self.most_atoms
        )
        if self.drop_light_atoms:
            kept = edit.without_light_atoms(kept, domain, self.resolution)
        # Weight shared between close atoms points to where one atom should be, better than a peak.
        centres = edit.isolated_centres(kept, domain, self.resolution)
        return edit.with_atoms(kept, np.concatenate([rising, centres]), domain)

    def _is_worth_tidying(self, prior: Prior, domain: Domain) -> bool:
        if not self.tidying_rounds or len(prior.atoms) <= self.most_tidied:
            return self.tidying_rounds > 0
        clusters = edit.merged(prior, domain, self.resolution).weights
        return bool((clusters > 1e-3 / len(clusters)).sum() <= self.most_tidied)

    def _tidied(
        self, oracles: _Oracles, current: _Iterate, upper: float, target: float, is_paired: bool
    ) -> _Iterate:
        """Merge the prior's clusters, and drop its unused atoms as far as the target allows."""
        reply = oracles.solve_on_atoms(current.reply.prior, target / 1000)
        # At the optimum, an atom has either no weight or no slack in its risk.
        needed = reply.prior.weights * abs(reply.value) >= reply.value - reply.risks
        for one_at_a_time in (True, True, False, False):
            prior = edit.merged(reply.prior.only(needed), oracles.domain, self.resolution)
            trial = oracles.iterate(prior, target / 10)
            if trial.gap <= target or (not is_paired and within(trial.lower, upper, target)):
                break
            # Some light atoms are all that holds the risk down around them, so they come back.
            excess = oracles.bayes.risk(trial.reply.rule)(reply.prior.atoms) - upper
            missed = ~needed & (excess > 0)
            if not missed.any():
                break
            if one_at_a_time:
                needed[np.where(missed, excess, 0).argmax()] = True
            else:
                needed |= missed
        return trial


def _round(low: _Iterate, high: _Iterate, bayes: BayesOracle, converged: bool) -> Round:
    """Report the prior of `low` with the rule of `high`."""
    prior, lower = low.reply.prior, low.lower if bayes.exact else None
    details = {"atoms": float(len(prior.atoms))} | ({} if bayes.exact else {"mean risk": low.lower})
    return Round(prior, high.reply.rule, lower, high.upper, converged, details=details)
