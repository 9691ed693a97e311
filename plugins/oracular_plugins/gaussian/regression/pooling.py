"""Scores a rule at many lengths of θ on one pool of simulated data sets, at noise 1.

Each data set comes from one of the spheres, and counts at all of them by its likelihood ratio.
What is scored is the posterior mean of the loss less ridge's, since ridge's risk is known. Control
variates, whose means are zero, then take out most of the variance that is left.
"""

import math
from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.simulation import JointSampler
from oracular_plugins.gaussian import shells
from oracular_plugins.gaussian.regression import spectrum
from oracular_plugins.gaussian.regression.ridge_game import RidgeGame
from oracular_plugins.gaussian.regression.sphere_rule import SphereRule

_ENTRIES_AT_ONCE = 2**19
_PILOT_DRAWS, _LEARNING_DRAWS, _LEARNING_BLOCKS = 2048, 1024, 4
_POWERS = (1, 2, 3)


@attrs.frozen(eq=False)
class Pool:
    """Data sets as seen from some spheres. Each array is spheres by data sets, by more."""

    log_ratios: Floats  # of the sphere's law to the pool's
    offsets: Floats  # the sphere's posterior mean, less ridge's estimate
    controls: Floats

    def excess(self, actions: Floats) -> Floats:
        """Terms whose mean is the risk of ridge's estimate plus `actions`, less that of ridge."""
        gains = 2 * np.einsum("knd,nd->kn", self.offsets, actions)
        return np.asarray(np.exp(self.log_ratios) * ((actions**2).sum(axis=1) - gains))


@attrs.frozen(eq=False)
class Mixture:
    """θ lies on each of some spheres with the chance in `shares`."""

    game: RidgeGame
    lengths: Floats
    shares: Floats

    @classmethod
    def leaning_outwards(cls, game: RidgeGame, lengths: Floats) -> Self:
        """The last sphere has neighbours on one side only, and is where the risk is highest."""
        shares = 1 + 2 * (lengths / lengths[-1]) ** 2
        shares[-1] *= 3
        return cls(game, lengths, shares / shares.sum())

    def pool(self, count: int, rng: np.random.Generator) -> Pool:
        values, scores = self._data(count, rng)
        return self._seen(values, scores, *shells.posteriors(values, scores, self.lengths))

    def estimates(self, rule: SphereRule, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The risk at each length and its standard error, roughly: they serve no bound."""
        block = self._whole(rule, max(_PILOT_DRAWS, 40 * len(self.lengths)), rng)
        terms = Controls(*block).reduced(*block)
        risks = self.game.ridge_risks(self.lengths) + terms.mean(axis=1)
        return risks, terms.std(axis=1) / math.sqrt(terms.shape[1])

    def sampler(
        self, rule: SphereRule, rng: np.random.Generator, *, averaged: bool = False
    ) -> JointSampler:
        """Unbiased terms for the risk at each length or, if `averaged`, under the mixture."""

        def rows(each: Floats) -> Floats:
            return np.tensordot(self.shares, each, 1)[None] if averaged else each

        def scored(terms: Floats, controls: Floats) -> tuple[Floats, Floats]:
            # The likelihood ratios average to 1, so the first control would be only rounding
            # error. Its mean is not zero, and least squares would scale it up into a bias.
            return rows(terms), rows(controls[:, :, 1:] if averaged else controls)

        ridge = rows(self.game.ridge_risks(self.lengths))[:, None]
        fit = Controls(*scored(*self._whole(rule, _LEARNING_DRAWS, rng)))

        def sample(count: int, rng: np.random.Generator) -> Floats:
            found = []
            for index, block in enumerate(self._blocks(rule, count, rng)):
                terms, controls = scored(*block)
                found.append(fit.reduced(terms, controls))
                if index < _LEARNING_BLOCKS:
                    fit.learn(terms, controls)
            return ridge + np.hstack(found)

        return sample

    def _whole(self, rule: SphereRule, count: int, rng: np.random.Generator) -> list[Floats]:
        return [np.hstack(each) for each in zip(*self._blocks(rule, count, rng), strict=True)]

    def _blocks(
        self, rule: SphereRule, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Floats]]:
        """A rule's `Pool.excess` with the controls, in blocks of `count` data sets in all."""
        # The rule's spheres have a call of their own, so that it is scored just as it is applied.
        others = np.setdiff1d(self.lengths, rule.radii)
        known = np.concatenate([rule.radii, others])
        places = abs(self.lengths[:, None] - known).argmin(axis=1)
        step = max(_ENTRIES_AT_ONCE // (len(known) * (self.game.problem.dim + 10)), 1)
        for done in range(0, count, step):
            values, scores = self._data(min(step, count - done), rng)
            own, more = (shells.posteriors(values, scores, each) for each in (rule.radii, others))
            logs, means = (np.concatenate(each)[places] for each in zip(own, more, strict=True))
            pool = self._seen(values, scores, logs, means)
            ridge = scores / (values + self.game.penalty)
            yield pool.excess(rule.given(*own) - ridge), pool.controls

    def _data(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The eigenvalues λ of XᵀX, and z = Xᵀy in their basis."""
        values = spectrum.draw(self.game.problem.dim, self.game.problem.samples, count, rng)
        theta, errors = rng.standard_normal((2, *values.shape))
        lengths = rng.choice(self.lengths, (count, 1), p=self.shares)
        theta *= lengths / np.linalg.norm(theta, axis=1, keepdims=True)
        return values, values * theta + np.sqrt(values) * errors

    def _seen(self, values: Floats, scores: Floats, logs: Floats, means: Floats) -> Pool:
        logs -= logs.max(axis=0)
        logs -= np.log(self.shares @ np.exp(np.maximum(logs, -300)))
        np.maximum(logs, -100, out=logs)
        controls = self._controls(values, scores, means) * np.exp(logs)[:, :, None]
        controls[:, :, 0] -= 1
        means -= scores / (values + self.game.penalty)
        return Pool(logs, means, controls)

    def _controls(self, values: Floats, scores: Floats, means: Floats) -> Floats:
        """First 1, and then statistics whose mean on each sphere is zero.

        For any f(λ), the mean of Σ f is known. Given λ, z² has the mean λ + λ²b²/d and z·θ the
        mean λb²/d. Stein's lemma, applied to h(z) f λ z, gives the rest: with m the posterior
        mean, the score of z is m − z/λ.
        """
        game, dim = self.game, self.game.problem.dim
        inverse = 1 / (values + game.penalty)
        f = np.cumprod(np.repeat(game.penalty * inverse[:, :, None], len(_POWERS), axis=2), axis=2)

        def total(terms: Floats) -> Floats:
            return np.asarray((terms[:, None] @ f)[:, 0])

        traces = [game.penalty**power * game.mean_trace(game.penalty, power) for power in _POWERS]
        spreads = (self.lengths**2 / dim)[:, None, None]
        linear, squares = total(values), total(scores**2)
        factors = np.concatenate([f, f[:, :, :2] * values[:, :, None]], axis=2) * scores[:, :, None]
        aligned = (means.swapaxes(0, 1) @ factors).swapaxes(0, 1)

        fits = (scores * inverse) ** 2 / (game.ratio**2 + self.lengths[-1] ** 2) * 2
        h = 1 / (1 + fits.sum(axis=1, keepdims=True))
        plain = aligned[:, :, 3:] + (linear - squares)[:, :2]
        bend = 2 * h * total(values * fits)[:, :2]
        controls = np.ones((*means.shape[:2], 14))
        controls[:, :, 1:4] = total(np.ones_like(values)) - traces
        controls[:, :, 4:7] = squares - linear - spreads * total(values**2)
        controls[:, :, 7:10] = aligned[:, :, :3] - spreads * linear
        controls[:, :, 10:12] = h * (plain - bend)
        controls[:, :, 12:14] = h**2 * (plain - 2 * bend)
        return controls


class Controls:
    """Takes off each row of terms what its controls explain, by damped least squares."""

    def __init__(self, terms: Floats, controls: Floats) -> None:
        self._products: Floats | float = 0.0
        self.learn(terms, controls)

    def learn(self, terms: Floats, controls: Floats) -> None:
        both = np.dstack([controls, terms])
        both -= both.mean(axis=1, keepdims=True)
        products = self._products = self._products + both.mT @ both
        gram, pulls = products[:, :-1, :-1], products[:, :-1, -1:]
        scales = 1 / np.sqrt(np.diagonal(gram, axis1=1, axis2=2) + 1e-200)[:, :, None]
        system = gram * scales * scales.mT + 1e-5 * np.eye(gram.shape[1])
        self._amounts = scales * np.linalg.solve(system, scales * pulls)

    def reduced(self, terms: Floats, controls: Floats) -> Floats:
        """Terms with the same mean, if they are not among those that were learnt from."""
        return np.asarray(terms - (controls @ self._amounts)[:, :, 0])
