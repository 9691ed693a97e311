"""The covariance game in any dimension, with an equivariant network for a rule."""

import math
from typing import Any

import numpy as np

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.listings import ESTIMATE, Listing
from oracular.games.neural.interface import Array, Draws, Inputs, Kind, Loss, SmoothGame, outputs_of
from oracular.games.neural.risks import network_sampler
from oracular.games.oracles import Objective
from oracular.games.simulation import SimulatedRisk
from oracular.games.strategies import Prior, Rule
from oracular_plugins.covariance import chains, usual
from oracular_plugins.covariance.base import JAMES_STEIN, CovarianceGame
from oracular_plugins.covariance.problem import Covariance
from oracular_plugins.covariance.wishart import scatter_roots


def _stein(outputs: Array, targets: Array, atoms: Array, xp: Any) -> Array:
    return xp.expm1(outputs - targets) - (outputs - targets)


class NetworkGame(CovarianceGame, SmoothGame):
    """The items are the scatter matrix's eigenvalues, and the outputs the estimate's, in logs.

    Both are measured from a level: the middle of the limits or, with a free scale, the data's own.
    """

    network = Kind.EQUIVARIANT
    loss = Loss(_stein)
    resolution = 0.05
    most_atoms = 72

    def __init__(self, problem: Covariance) -> None:
        super().__init__(problem)
        self._reach = problem.span / (1 if problem.scale_free else 2)
        if not problem.scale_free:
            self.output_limits = (-self._reach, self._reach)
        self.most_atoms += self.dim
        self.first_draws = int(np.clip(2e5 / self.dim**2, 128, 2048))
        # With wide limits, neither a few atoms nor the chains come close to the minimax risk.
        self.tolerance = 0.08 if problem.resolvable <= 1.5 * self.dim else 1.0

    def start(self, context: Context) -> Floats:
        corners = self.domain.corners()
        return np.unique(np.concatenate([corners, self.domain.sample(40, context.rng)]), axis=0)

    def noise(self, count: int, rng: np.random.Generator) -> Floats:
        return scatter_roots(self.dim, self.freedom, count, rng)

    def transform(self, atoms: Array, noise: Array, xp: Any) -> Draws:
        logs, unseen = atoms - self.domain.middle, self.dim - noise.shape[1]
        roots = noise * xp.exp(logs / 2)[:, None]
        # Taken on the side that has no zero eigenvalues, whose eigenvectors have no derivative.
        values, vectors = xp.linalg.eigh(-roots @ roots.mT)
        scatter = xp.clip(-values, 1e-300, None)
        precisions = ((vectors.mT @ noise) ** 2).sum(2) / scatter
        # Rounding could take a tiny eigenvalue's ratio past what is possible.
        precisions = xp.clip(precisions, *np.exp([-self.problem.span, self.problem.span]).tolist())
        if unseen:
            rest = ((xp.exp(-logs).sum(1) - precisions.sum(1)) / unseen)[:, None]
            precisions = xp.concatenate([precisions, rest + 0 * logs[:, :unseen]], 1)
            scatter = xp.concatenate([scatter, 0 * logs[:, :unseen]], 1)
        level = self._level(scatter)
        targets = -xp.log(precisions * level)[:, :, None]
        residual = (xp.log(precisions) + logs).sum(1)
        return Draws(self.inputs(scatter / level, xp), targets, residual)

    def inputs(self, scatter: Array, xp: Any) -> Inputs:
        """What a network is shown of eigenvalues that are measured from the level."""
        divisors = usual.divisors(self.dim, self.freedom)
        divisors = np.pad(divisors, (0, self.dim - len(divisors)), constant_values=1)
        ranks = np.minimum(np.arange(self.dim), self.freedom)
        divisors, ranks = (xp.asarray(each, device=scatter.device) for each in (divisors, ranks))
        least, noise = math.exp(-self._reach) / 20, math.sqrt(2 / self.freedom)
        plain, ranked = xp.log(scatter / self.freedom + least), xp.log(scatter / divisors + least)

        def beyond(limit: float) -> Array:
            return xp.sqrt((ranked - limit) ** 2 + noise**2) / 2

        guess = beyond(-self._reach) - beyond(self._reach)
        # How hard its neighbours push each eigenvalue, which is what a good rule undoes.
        gaps = plain[:, :, None] - plain[:, None]
        nearness = 1 / (gaps**2 + noise**2)
        push, crowd = (gaps * nearness).mean(2), nearness.mean(2)
        features = [plain, guess, ranks + 0 * plain, push, xp.log(crowd)]
        return Inputs(xp.stack(features, 2), guess[:, :, None])

    def eigenvalues(self, rule: Rule, scatter: Floats, rng: np.random.Generator) -> Floats:
        level = math.exp(self.domain.middle) * self._level(scatter / math.exp(self.domain.middle))
        if not np.all(level > 0):
            raise InputError("the data have no spread, so they give no scale")
        outputs = outputs_of(rule, self.inputs(scatter / level, np), rng)
        return np.asarray(level * np.exp(outputs[:, :, 0]))

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        heavy = prior.only(prior.weights >= 1e-3 * prior.weights.max())
        atoms = chains.Atoms(np.exp(self.domain.middle - heavy.atoms), heavy.weights)
        smooth = chains.Smooth(self.dim, self.problem.span)
        return chains.lower_bound(self.problem, [atoms, smooth], context)

    def worst_case(self, rule: Rule, prior: Prior, context: Context) -> Bound:
        return SmoothGame.upper_bound(self, rule, prior, context)

    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        """Without the gradients of `network_risk`, so that it needs no torch."""
        sample = network_sampler(self, rule)
        return SimulatedRisk(sample, self.domain, context, draws=4 * self.first_draws)

    def rule_table(self, rule: Rule) -> Listing | None:
        if rule.family == JAMES_STEIN.family:
            return None  # it is no function of the eigenvalues
        rng = np.random.default_rng(0)
        truth = np.exp(np.linspace(self.domain.high[0], self.domain.low[0], self.dim))
        roots = self.noise(256, rng) * np.sqrt(truth)
        scatter = np.linalg.svd(roots, compute_uv=False) ** 2
        scatter = np.pad(scatter, [(0, 0), (0, self.dim - scatter.shape[1])])
        return Listing.of(
            {"rank of the eigenvalue": np.arange(1, self.dim + 1)},
            {ESTIMATE: self.eigenvalues(rule, scatter, rng).mean(axis=0)},
            {"empirical": scatter.mean(axis=0) / self.freedom, "the true matrix": truth},
            quantity="eigenvalue",
            note="Means over 256 data sets, from a matrix whose eigenvalues span the limits.",
        )

    def _level(self, scatter: Array) -> Array:
        return scatter.mean(1)[:, None] / self.freedom if self.problem.scale_free else 1.0
