"""A lower bound in any dimension, from Markov chains that keep the exact posterior.

With Ω = Σ⁻¹, the Bayes risk is E log det E[Ω | data] − E log det Ω. Draw Ω from the prior and data
from Ω: then Ω is an exact draw from its posterior, and so is every later state of a Gibbs sampler
that starts there. The chain's mean is thus unbiased for E[Ω | data], and log det is concave. So a
chain that mixes badly makes the bound loose, and never false.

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
from oracular_plugins.covariance.wishart import scatter_roots

_MOST_SWEEPS = 160
_WORK = 3e9  # sweeps × draws × dim³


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
    note = "Markov chains on the exact posterior"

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
    """Return a value below the Bayes risk of a smooth prior, or of `found` if that is harder."""
    priors: list[SpectrumPrior] = [Smooth(statement.sampling.dim, statement.span)]
    if found is not None:
        heavy = found.only(found.weights >= 1e-3 * found.weights.max())
        priors.insert(0, Atoms(np.exp(statement.spectra.middle - heavy.atoms), heavy.weights))
    cube = (statement.sampling.dim + 3) ** 3
    draws = int(np.clip(2e7 / cube, 64, 2048))
    sweeps = int(np.clip(_WORK / (2 * draws * cube), 4, _MOST_SWEEPS))

    def trial(prior: SpectrumPrior) -> float:
        rng = np.random.default_rng(0)  # so that `verify` makes the same choice
        return float(risks(statement, prior, max(draws // 4, 8), sweeps // 4, rng).mean())

    prior = max(priors, key=trial) if len(priors) > 1 else priors[0]
    bound = simulated_mean(
        lambda _, count, rng: risks(statement, prior, count, sweeps * context.effort, rng),
        Prior(np.zeros((1, 1)), np.ones(1)),
        attrs.evolve(context, effort=1),
        precision=float(np.clip(context.tolerance / 12, 0.003, 0.015)),
        most_draws=max(int(_WORK / (sweeps * cube)), draws),
        first_draws=draws,
    )
    return attrs.evolve(bound, value=max(bound.value, 0), note=prior.note)


def risks(
    statement: Statement, prior: SpectrumPrior, count: int, sweeps: int, rng: np.random.Generator
) -> Floats:
    """Run `count` chains, and return a number from each, of mean at most the Bayes risk."""
    sizes = [
        each.stop - each.start
        for each in blocks(count, min(statement.sampling.dim, 64) ** 2, IN_CACHE)
    ]
    return np.concatenate([_chains(statement, prior, size, sweeps, rng) for size in sizes])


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
    diagonal, log_det = np.zeros((dim, count)), np.zeros(count)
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
        diagonal += np.einsum("jic,jc->ic", overlaps, shape * scale)
        log_det += np.log(shape * scale).sum(axis=0)
    # By symmetry the posterior mean is diagonal in these axes, and constant where no data lie.
    if rank < dim:
        diagonal[rank:] = diagonal[rank:].mean(axis=0)
    return np.asarray(np.log(diagonal / (2 * sweeps)).sum(axis=0) - log_det / (2 * sweeps))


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
