"""Exact posteriors for two variables, when only the ratio of the eigenvalues is limited.

A rule that scales with the data sees the ratio of the sample's eigenvalues, and its risk depends
on that of the true ones. By the Hunt–Stein theorem no other rule has a lower worst case.
"""

import math

import attrs
import numpy as np
from scipy import special

from oracular.arrays import Floats
from oracular.games.combinators import Mapped
from oracular.games.domains import Box
from oracular.games.grid_search import GridSearch
from oracular.games.oracles import MaxOracle
from oracular.games.strategies import BayesRule
from oracular.games.tables import MeanTable
from oracular.numerics.blocks import IN_CACHE, in_blocks
from oracular.numerics.quadrature import gauss_legendre, panels
from oracular_plugins.covariance.posterior import STEIN, PosteriorPrecisionRule, ScatterTabulation
from oracular_plugins.covariance.rules import with_scale
from oracular_plugins.covariance.statement import Statement


@attrs.frozen(eq=False)
class FreeScaleRule(PosteriorPrecisionRule):
    """A Bayes rule with a flat prior on the log of the scale, by quadrature on `angles` nodes."""

    family = "covariance-ratio-bayes"

    angles: int

    def level(self, scatter: Floats) -> Floats:
        return with_scale(scatter.sum(axis=1, keepdims=True))

    def terms(self, scatter: Floats) -> tuple[Floats, Floats]:
        return _terms(self.priors.atoms, scatter, self.sampling.freedom, self.angles)


class FreeScaleTabulation(ScatterTabulation):
    """Nodes are the eigenvalues over their sum. Each step of `fineness` adds two to each panel."""

    def __init__(self, statement: Statement, fineness: int) -> None:
        self._statement, width = statement, statement.width
        freedom, tail = statement.sampling.freedom, 10.0 ** -(10 + 2 * fineness)
        stray = special.chdtri(freedom, tail) / (2 * special.gammaincinv((freedom - 1) / 2, tail))
        breaks = panels(0, statement.span + math.log(stray), min(2.4 * (2 / freedom) ** 0.5, 1.2))
        gaps, weights = gauss_legendre(breaks, 6 + 2 * fineness)
        self.nodes = special.expit(gaps[:, None] * [1, -1])
        # The weights include the part of the density that no atom changes.
        self._logs = np.log(weights * np.tanh(gaps / 2)) - (freedom - 1) * np.log(np.cosh(gaps / 2))
        self._angles = math.ceil(2.7 * math.sqrt(min(freedom, width * (width + 20)))) + 4

    def start(self) -> Floats:
        return self._spectra(np.linspace(0, 1, math.ceil(self._statement.width) + 2)[:, None])

    def search(self, effort: int) -> MaxOracle:
        grid = GridSearch(effort * (9 + math.ceil(3 * self._statement.width)), 6)
        return Mapped(grid, self._spectra, Box(0, 1))

    def standalone(self, bayes: BayesRule) -> PosteriorPrecisionRule:
        return FreeScaleRule(self._statement.sampling, bayes, self._angles)

    def table(self, atoms: Floats) -> MeanTable:
        freedom = self._statement.sampling.freedom
        logs, targets = _terms(atoms, self.nodes, freedom, self._angles)
        logs = special.log_softmax(logs + self._logs, axis=1)
        # The mean log determinant of the whitened scatter matrix is known.
        whitened = special.digamma((freedom - np.arange(2)) / 2).sum() + math.log(4)
        residual = (np.exp(logs) * np.log(targets * self.nodes).sum(axis=2)).sum(axis=1) - whitened
        return MeanTable(logs, targets, residual, divergence=STEIN)

    def _spectra(self, depths: Floats) -> Floats:
        """Put one eigenvalue at the top, and the other each share of the span below it."""
        return self._statement.spectra.from_unit(np.hstack([np.ones_like(depths), 1 - depths]))


def _terms(atoms: Floats, shares: Floats, n: int, angles: int) -> tuple[Floats, Floats]:
    """With the scale integrated out, the likelihood is the mean over axes of tr(Σ⁻¹S)⁻ⁿ.

    That trace runs from `least` to `most`. In the angle φ for which it is least × most / D,
    with D = most cos²φ + least sin²φ, the integrand is the polynomial Dⁿ⁻¹.
    """
    ratios = np.exp(atoms[:, :1] - atoms[:, 1:])
    least, most = (shares[:, i] + ratios * shares[:, 1 - i] for i in (0, 1))
    sines = np.sin((np.arange(angles) + 0.5) * np.pi / (2 * angles)) ** 2

    def moments(drops: Floats) -> Floats:
        powers = np.exp(np.maximum((n - 1) * np.log1p(-drops[:, None] * sines), -300))
        return np.column_stack([powers.mean(axis=1), powers @ sines / powers.sum(axis=1)])

    found = in_blocks(moments, (1 - least / most).ravel(), angles, IN_CACHE)
    mean, sine = found.T.reshape(2, *least.shape)
    logs = n * np.log(np.sqrt(ratios) / least) + np.log(mean * np.sqrt(least / most))
    first, second = (1 - sine) / least, sine / most
    return logs, 2 * n * np.dstack([first + ratios * second, ratios * first + second])
