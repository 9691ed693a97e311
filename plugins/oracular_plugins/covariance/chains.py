"""A lower bound in any dimension, from Markov chains that keep the exact posterior.

With Ω = Σ⁻¹, let aᵢ = uᵢᵀΩuᵢ along the sample's eigenvectors. The Bayes risk is the mean of
Σ log E[aᵢ | data] − log det Ω. It is the sum of two parts: the risk of the best such rule that
knows Σ, which is the mean of Σ log aᵢ − log det Ω, and a Jensen gap, which is never negative.

The first part is simulated directly. For the second, draw Ω from the prior and data from Ω: then Ω
is an exact draw from its posterior, and so is every later state of a Gibbs sampler that starts
there. The chain's mean is thus unbiased for E[aᵢ | data], and the logarithm is concave. So a chain
that mixes badly makes the bound loose, and never false. The gap is a share of about 1/d of the
risk, so for many variables it is left out.

With a free scale, its prior is flat in the logarithm. That bounds the risk of rules which scale
with the data, and by the Hunt–Stein theorem no other rule has a lower worst case.
"""

from abc import ABC, abstractmethod

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.deadlines import check_time
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.simulation import simulated_mean
from oracular.games.strategies import Prior
from oracular.numerics.blocks import IN_CACHE, blocks
from oracular_plugins.covariance.statement import Statement
from oracular_plugins.covariance.wishart import (
    draws_for,
    reduced,
    resampled,
    scatter_roots,
    simulated_losses,
)

_MOST_SWEEPS = 128
_SWEEP_WORK = 24_000  # sweeps × dim²
_LARGEST_CHAIN = 64


class SpectrumPrior(ABC):
    """A prior on the eigenvalues of Ω. Arrays are (dim, chains)."""

    note: str

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw the starting eigenvalues of `count` chains."""

    @abstractmethod
    def update(
        self, now: Floats, squares: Floats, freedom: int, rng: np.random.Generator
    ) -> Floats:
        """Take a step that keeps the posterior, given the data's sum of squares on each axis."""


@attrs.frozen(eq=False)
class Atoms(SpectrumPrior):
    """A prior on finitely many spectra: (atoms, dim) precisions, with (atoms,) weights."""

    precisions: Floats
    weights: Floats
    note: str = "Markov chains on the exact posterior"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.precisions[rng.choice(len(self.weights), count, p=self.weights)].T

    def update(
        self, now: Floats, squares: Floats, freedom: int, rng: np.random.Generator
    ) -> Floats:
        base = np.log(self.weights) + freedom / 2 * np.log(self.precisions).sum(axis=1)
        logs = base - squares.T @ self.precisions.T / 2
        totals = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100)).cumsum(axis=1)
        chosen = (totals < totals[:, -1:] * rng.random((len(totals), 1))).sum(axis=1)
        return np.asarray(self.precisions[chosen].T)


@attrs.frozen
class Smooth(SpectrumPrior):
    """Independent log eigenvalues, of density ∝ 1 − (2x / span)². It suits large samples."""

    dim: int
    span: float
    note = "Markov chains on the exact posterior of a smooth prior, and not of the one shown"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return np.exp(self.span * (rng.beta(2, 2, (self.dim, count)) - 0.5))

    def update(
        self, now: Floats, squares: Floats, freedom: int, rng: np.random.Generator
    ) -> Floats:
        proposed = rng.gamma(freedom / 2, 2 / squares)
        new, old = (1 - (2 * np.log(each) / self.span) ** 2 for each in (proposed, now))
        return np.where(rng.random(now.shape) * old < new, proposed, now)


def lower_bound(statement: Statement, found: Prior | None, context: Context) -> Bound:
    """Return a value below the Bayes risk of whichever prior a short trial finds the hardest.

    The priors tried are a smooth one, `found`, and the hardest single atom of `found`.
    """
    dim, middle = statement.sampling.dim, statement.spectra.middle
    priors: list[SpectrumPrior] = [Smooth(dim, statement.span)]
    if found is not None:
        heavy = found.only(found.weights >= 1e-3 * found.weights.max())
        hardest = np.exp(middle - _hardest(statement, found))[None]
        priors.append(Atoms(np.exp(middle - heavy.atoms), heavy.weights))
        priors.append(Atoms(hardest, np.ones(1), "the exact posterior for the hardest atom alone"))
    sweeps = min(_MOST_SWEEPS, _SWEEP_WORK // dim**2) if dim <= _LARGEST_CHAIN else 0
    repeats, draws = min(sweeps, 4) or 1, min(draws_for(dim, 4), 1600)

    def trial(prior: SpectrumPrior) -> float:
        rng = np.random.default_rng(0)  # so that `verify` makes the same choice
        known = known_spectrum_risks(statement, prior, draws, rng).mean()
        return float(known + gains(statement, prior, draws // 8 + 1, sweeps // 2, rng).mean())

    def sample(_: Floats, count: int, rng: np.random.Generator) -> Floats:
        known = known_spectrum_risks(statement, prior, repeats * count, rng).reshape(count, -1)
        return np.asarray(
            known.mean(axis=1) + gains(statement, prior, count, sweeps * context.effort, rng)
        )

    prior = max(priors, key=trial)
    bound = simulated_mean(
        sample,
        Prior(np.zeros((1, 1)), np.ones(1)),
        attrs.evolve(context, effort=1),
        precision=float(np.clip(context.tolerance / 20, 0.003, 0.015)),
        most_draws=2 * draws_for(dim, 4),
        first_draws=draws // 4 + 1,
    )
    return attrs.evolve(bound, value=max(bound.value, 0), note=prior.note)


def known_spectrum_risks(
    statement: Statement, prior: SpectrumPrior, count: int, rng: np.random.Generator
) -> Floats:
    """Draw the least loss of a rule that keeps the sample's eigenvectors and knows Σ, (count,)."""
    return _known(-np.sort(np.log(prior.draw(count, rng).T)), statement.sampling.freedom, rng)


def gains(
    statement: Statement, prior: SpectrumPrior, count: int, sweeps: int, rng: np.random.Generator
) -> Floats:
    """Run `count` chains, whose mean is at most what the Bayes risk adds to the risk knowing Σ."""
    if not sweeps:
        return np.zeros(count)
    sizes = [at.stop - at.start for at in blocks(count, statement.sampling.dim**2, IN_CACHE)]
    return np.concatenate([_chains(statement, prior, size, sweeps, rng) for size in sizes])


def _hardest(statement: Statement, prior: Prior) -> Floats:
    """Return the atom at which the risk knowing Σ is highest, judged on a smaller problem."""
    small = reduced(statement.sampling)

    def risk(atom: Floats) -> float:
        logs = np.tile(resampled(atom, small.dim), (24 + draws_for(small.dim, 0.3), 1))
        return float(_known(logs, small.freedom, np.random.default_rng(0)).mean())

    return np.asarray(max(prior.atoms, key=risk))


def _known(logs: Floats, freedom: int, rng: np.random.Generator) -> Floats:
    return simulated_losses(lambda _, precisions: 1 / precisions, logs, freedom, rng)


def _chains(
    statement: Statement, prior: SpectrumPrior, count: int, sweeps: int, rng: np.random.Generator
) -> Floats:
    dim, freedom = statement.sampling.dim, statement.sampling.freedom
    shape, scale = prior.draw(count, rng), np.ones(count)
    roots = scatter_roots(dim, freedom, count, rng) / np.sqrt(shape.T[:, None])
    _, singular, frames = np.linalg.svd(roots)
    rank = singular.shape[1]
    scatter = np.pad(singular.T**2, [(0, dim - rank), (0, 0)])
    axes = frames.T.copy()  # Ω's eigenvectors, by the scatter matrix's, by chains
    means, logs = np.zeros((dim, count)), np.zeros(count)
    turns = max(dim // 2, 1)
    for _ in range(2 * sweeps):
        for _ in range(turns):
            check_time()
            _turn(axes, shape * scale, scatter, rng)
        overlaps = axes**2
        squares = np.einsum("jic,ic->jc", overlaps, scatter)
        shape = prior.update(shape, squares * scale, freedom, rng)
        if statement.scale_free:
            scale = rng.gamma(freedom * dim / 2, 2 / (shape * squares).sum(axis=0))
        diagonal = np.einsum("jic,jc->ic", overlaps, shape * scale)
        # By symmetry the posterior mean is diagonal in these axes, and constant where no data lie.
        if rank < dim:
            diagonal[rank:] = diagonal[rank:].mean(axis=0)
        means += diagonal / (2 * sweeps)
        logs += np.log(diagonal).sum(axis=0) / (2 * sweeps)
    return np.asarray(np.log(means).sum(axis=0) - logs)


def _turn(axes: Floats, precisions: Floats, scatter: Floats, rng: np.random.Generator) -> None:
    """Turns disjoint pairs of eigenvectors in their planes. Twice the angle is von Mises."""
    ones, others = rng.permutation(len(axes))[: len(axes) // 2 * 2].reshape(2, -1)
    u, v = axes[ones], axes[others]
    pull = (precisions[others] - precisions[ones]) / 2
    along = pull * np.einsum("pic,pic,ic->pc", u - v, u + v, scatter) / 2
    across = pull * np.einsum("pic,pic,ic->pc", u, v, scatter)
    angle = rng.vonmises(np.arctan2(across, along), np.hypot(across, along))[:, None] / 2
    cosine, sine = np.cos(angle), np.sin(angle)
    axes[ones], axes[others] = cosine * u + sine * v, cosine * v - sine * u
