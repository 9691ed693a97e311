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
from oracular.numerics.blocks import blocks
from oracular_plugins.gaussian.regression import spectrum
from oracular_plugins.gaussian.regression.ridge import BestRidge
from oracular_plugins.gaussian.spheres import SpherePriors, posteriors

_PILOT_DRAWS, _LEARNING_DRAWS, _LEARNING_BLOCKS = 2048, 1024, 4
_POWERS = (1, 2, 3)


@attrs.frozen(eq=False)
class Pool:
    """Simulated data sets, with what each contributes to the risk on each of some spheres.

    Attributes:
        log_ratios: The log ratio of the sphere's law to the pool's, (spheres, data sets).
        offsets: The sphere's posterior mean less ridge's estimate, (spheres, data sets, dim).
        controls: Control variates, with mean zero on each sphere, (spheres, data sets, controls).
    """

    log_ratios: Floats
    offsets: Floats
    controls: Floats

    def excess(self, actions: Floats) -> Floats:
        """Return (spheres, data sets) terms whose mean is a rule's risk less that of ridge.

        The rule's estimates are ridge's plus the (data sets, dim) `actions`.
        """
        gains = 2 * np.einsum("knd,nd->kn", self.offsets, actions)
        return np.asarray(np.exp(self.log_ratios) * ((actions**2).sum(axis=1) - gains))


@attrs.frozen(eq=False)
class Mixture:
    """The law from which a pool is drawn.

    Attributes:
        ridge: The model, and the pilot rule.
        lengths: The radii of the spheres on which θ lies, in units of the noise, (spheres,).
        shares: Their probabilities, (spheres,).
    """

    ridge: BestRidge
    lengths: Floats
    shares: Floats

    @classmethod
    def leaning_outwards(cls, ridge: BestRidge, lengths: Floats) -> Self:
        """Return a mixture that favours the last sphere, where the risk is highest."""
        shares = 1 + 2 * (lengths / lengths[-1]) ** 2
        shares[-1] *= 3
        return cls(ridge, lengths, shares / shares.sum())

    def pool(self, count: int, rng: np.random.Generator) -> Pool:
        """Draw `count` data sets."""
        values, scores = self._data(count, rng)
        return self._pooled(values, scores, *posteriors(values, scores, self.lengths))

    def estimates(self, rule: SpherePriors, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a rough risk at each length, and its standard error. They serve no bound."""
        block = self._whole(rule, max(_PILOT_DRAWS, 40 * len(self.lengths)), rng)
        terms = Controls(*block).reduced(*block)
        risks = self.ridge.rule.reduced_risks(self.lengths) + terms.mean(axis=1)
        return risks, terms.std(axis=1) / math.sqrt(terms.shape[1])

    def sampler(
        self, rule: SpherePriors, rng: np.random.Generator, *, averaged: bool = False
    ) -> JointSampler:
        """Return a sampler of the risk at each length or, if `averaged`, of their mean."""

        def rows(each: Floats) -> Floats:
            return np.tensordot(self.shares, each, 1)[None] if averaged else each

        def scored(terms: Floats, controls: Floats) -> tuple[Floats, Floats]:
            # The likelihood ratios average to 1, so the first control would be only rounding
            # error. Its mean is not zero, and least squares would scale it up into a bias.
            return rows(terms), rows(controls[:, :, 1:] if averaged else controls)

        ridge = rows(self.ridge.rule.reduced_risks(self.lengths))[:, None]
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

    def _whole(self, rule: SpherePriors, count: int, rng: np.random.Generator) -> list[Floats]:
        return [np.hstack(each) for each in zip(*self._blocks(rule, count, rng), strict=True)]

    def _blocks(
        self, rule: SpherePriors, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield a rule's `Pool.excess` and the controls, in blocks that total `count` data sets."""
        # The rule's spheres have a call of their own, so that it is scored just as it is applied.
        others = np.setdiff1d(self.lengths, rule.radii)
        known = np.concatenate([rule.radii, others])
        places = abs(self.lengths[:, None] - known).argmin(axis=1)
        for block in blocks(count, 2 * len(known) * (self.ridge.model.dim + 10)):
            values, scores = self._data(block.stop - block.start, rng)
            own, more = (
                posteriors(values, scores, each, rule.contour) for each in (rule.radii, others)
            )
            logs, means = (np.concatenate(each)[places] for each in zip(own, more, strict=True))
            pool = self._pooled(values, scores, logs, means)
            ridge = scores / (values + self.ridge.penalty)
            yield pool.excess(rule.mixed(*own, rng) - ridge), pool.controls

    def _data(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw the eigenvalues λ of XᵀX, and z = Xᵀy in their basis."""
        values = spectrum.draw(self.ridge.model.dim, self.ridge.model.samples, count, rng)
        theta, errors = rng.standard_normal((2, *values.shape))
        lengths = rng.choice(self.lengths, (count, 1), p=self.shares)
        theta *= lengths / np.linalg.norm(theta, axis=1, keepdims=True)
        return values, values * theta + np.sqrt(values) * errors

    def _pooled(self, values: Floats, scores: Floats, logs: Floats, means: Floats) -> Pool:
        logs -= logs.max(axis=0)
        logs -= np.log(self.shares @ np.exp(np.maximum(logs, -300)))
        np.maximum(logs, -100, out=logs)
        controls = self._controls(values, scores, means) * np.exp(logs)[:, :, None]
        controls[:, :, 0] -= 1
        means -= scores / (values + self.ridge.penalty)
        return Pool(logs, means, controls)

    def _controls(self, values: Floats, scores: Floats, means: Floats) -> Floats:
        """Return 1, and then statistics whose mean on each sphere is zero.

        For any f(λ), the mean of Σ f is known. Given λ, z² has the mean λ + λ²b²/d and z·θ the
        mean λb²/d. Stein's lemma, applied to h(z) f λ z, gives the rest: with m the posterior
        mean, the score of z is m − z/λ.
        """
        ridge, dim = self.ridge, self.ridge.model.dim
        inverse = 1 / (values + ridge.penalty)
        f = np.cumprod(np.repeat(ridge.penalty * inverse[:, :, None], len(_POWERS), axis=2), axis=2)

        def total(terms: Floats) -> Floats:
            return np.asarray((terms[:, None] @ f)[:, 0])

        traces = [
            ridge.penalty**power * ridge.model.mean_trace(ridge.penalty, power) for power in _POWERS
        ]
        spreads = (self.lengths**2 / dim)[:, None, None]
        linear, squares = total(values), total(scores**2)
        factors = np.concatenate([f, f[:, :, :2] * values[:, :, None]], axis=2) * scores[:, :, None]
        aligned = (means.swapaxes(0, 1) @ factors).swapaxes(0, 1)

        fits = (scores * inverse) ** 2 / (ridge.ratio**2 + self.lengths[-1] ** 2) * 2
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
    """Subtracts from each row of terms what its control variates explain, by damped least squares.

    Terms are (rows, data sets), and controls are (rows, data sets, controls).
    """

    def __init__(self, terms: Floats, controls: Floats) -> None:
        self._products: Floats | float = 0.0
        self.learn(terms, controls)

    def learn(self, terms: Floats, controls: Floats) -> None:
        """Add some data sets to those that the coefficients are fitted on."""
        both = np.dstack([controls, terms])
        both -= both.mean(axis=1, keepdims=True)
        products = self._products = self._products + both.mT @ both
        gram, pulls = products[:, :-1, :-1], products[:, :-1, -1:]
        scales = 1 / np.sqrt(np.diagonal(gram, axis1=1, axis2=2) + 1e-200)[:, :, None]
        system = gram * scales * scales.mT + 1e-5 * np.eye(gram.shape[1])
        self._coefficients = scales * np.linalg.solve(system, scales * pulls)

    def reduced(self, terms: Floats, controls: Floats) -> Floats:
        """Return terms with less variance, and the same mean unless they were fitted on."""
        return np.asarray(terms - (controls @ self._coefficients)[:, :, 0])
