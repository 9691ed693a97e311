"""The covariance game in two dimensions with a free scale, where only two ratios matter.

A rule that scales with the data sees the ratio of the sample's eigenvalues, and its risk depends
on that of the true ones. By the Hunt–Stein theorem no other rule has a lower worst case.
"""

import functools
import math

import numpy as np
from scipy import special

from oracular import InputError
from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.combinators import Mapped
from oracular.games.domains import Box, Domain
from oracular.games.game import Context
from oracular.games.grid_search import GridSearch
from oracular.games.neural.interface import NetworkRule
from oracular.games.oracles import MaxOracle, Objective
from oracular.games.strategies import Prior, Rule
from oracular.games.tables import Actions, MeanTable
from oracular.games.tabulated import TabulatedGame
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.covariance.exact_game import STEIN, ExactGame
from oracular_plugins.covariance.game import NetworkGame
from oracular_plugins.covariance.problem import Covariance

_NUMBERS_AT_ONCE = 2**16


class RatioGame(ExactGame):
    """Nodes are the scatter matrix's eigenvalues over their sum. The scale's prior is flat in its
    logarithm, and nature's atoms have their larger eigenvalue at the top.
    """

    def __init__(self, problem: Covariance, fineness: int = 0) -> None:
        super().__init__(problem, fineness)
        self.tolerance, self.tidying_rounds = 1e-3, 1

    def start(self, context: Context) -> Floats:
        count = math.ceil(self.problem.resolvable) + 2
        return _spectra(self.domain, np.linspace(0, 1, count)[:, None])

    def table(self, atoms: Floats) -> MeanTable:
        shares, log_weights = self._nodes
        logs, targets = self._posterior_terms(atoms, shares)
        logs = special.log_softmax(logs + log_weights, axis=1)
        # The mean log determinant of the whitened scatter matrix is known.
        whitened = special.digamma((self.freedom - np.arange(2)) / 2).sum() + math.log(4)
        volumes = np.log(targets * shares).sum(axis=2)
        residual = (np.exp(logs) * volumes).sum(axis=1) - whitened
        return MeanTable(logs, targets, residual, divergence=STEIN)

    def risk(self, actions: Actions) -> Objective:
        return TabulatedGame.risk(self, actions)

    def rule_risk(self, rule: Rule, context: Context) -> Objective:
        if isinstance(rule, NetworkRule):
            return self.network_risk(rule, context)
        table = self.table(rule.shared["atoms"])
        return self.risk(table.actions(rule.members["weights"], rule.randomised))

    def network_risk(self, rule: Rule, context: Context) -> Objective:
        return self.risk(Actions(1 / self.eigenvalues(rule, self._nodes[0], context.rng)))

    def max_oracle(self, context: Context) -> MaxOracle:
        grid = GridSearch(context.effort * (9 + math.ceil(3 * self.problem.resolvable)), 6)
        return Mapped(grid, functools.partial(_spectra, self.domain), Box(0, 1))

    def lower_bound(self, prior: Prior, context: Context) -> Bound:
        bounds = [super().lower_bound(prior, context)]
        if (prior.atoms[:, 0] < self.domain.high[0] - 1e-9).any():
            # Not this game's own prior, so a smooth one may be harder.
            bounds.append(NetworkGame.lower_bound(self, prior, context))
        return max(bounds, key=lambda bound: bound.value)

    def eigenvalues(self, rule: Rule, scatter: Floats, rng: np.random.Generator) -> Floats:
        if isinstance(rule, NetworkRule):
            return super().eigenvalues(rule, scatter, rng)
        totals = scatter.sum(axis=1, keepdims=True)
        if not np.all(totals > 0):
            raise InputError("the data have no spread, so they give no scale")
        return np.asarray(totals / self._precisions(rule, scatter / totals, rng))

    @functools.cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        """With the log of each one's weight, and of the density's part that no atom changes."""
        freedom, tail = self.freedom, 10.0 ** -(10 + 2 * self._fineness)
        stray = special.chdtri(freedom, tail) / (2 * special.gammaincinv((freedom - 1) / 2, tail))
        breaks = panels(
            0, self.problem.span + math.log(stray), min(2.4 * (2 / freedom) ** 0.5, 1.2)
        )
        gaps, weights = gauss_legendre(breaks, 6 + 2 * self._fineness)
        logs = np.log(weights * np.tanh(gaps / 2)) - (freedom - 1) * np.log(np.cosh(gaps / 2))
        return special.expit(gaps[:, None] * [1, -1]), logs

    def _posterior_terms(self, atoms: Floats, scatter: Floats) -> tuple[Floats, Floats]:
        """With the scale integrated out, the likelihood is the mean over axes of tr(Σ⁻¹S)⁻ⁿ.

        That trace runs from `least` to `most`. In the angle φ for which it is least × most / D,
        with D = most cos²φ + least sin²φ, the integrand is the polynomial Dⁿ⁻¹.
        """
        n, ratios = self.freedom, np.exp(atoms[:, :1] - atoms[:, 1:])
        least, most = (scatter[:, i] + ratios * scatter[:, 1 - i] for i in (0, 1))
        wide = self.problem.resolvable
        count = math.ceil(2.7 * math.sqrt(min(n, wide * (wide + 20)))) + 4
        sines = np.sin((np.arange(count) + 0.5) * np.pi / (2 * count)) ** 2
        drops, means, turned = (1 - least / most).ravel(), [], []
        for block in np.array_split(drops, drops.size * count // _NUMBERS_AT_ONCE + 1):
            powers = np.exp(np.maximum((n - 1) * np.log1p(-block[:, None] * sines), -300))
            means.append(powers.mean(axis=1))
            turned.append(powers @ sines / powers.sum(axis=1))
        mean, sine = (np.concatenate(each).reshape(least.shape) for each in (means, turned))
        logs = n * np.log(np.sqrt(ratios) / least) + np.log(mean * np.sqrt(least / most))
        first, second = (1 - sine) / least, sine / most
        return logs, 2 * n * np.dstack([first + ratios * second, ratios * first + second])


def _spectra(domain: Domain, depths: Floats) -> Floats:
    return domain.from_unit(np.hstack([np.ones_like(depths), 1 - depths]))
