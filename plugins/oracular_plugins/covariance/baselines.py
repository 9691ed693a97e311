"""The usual estimators of a covariance matrix, and their risks."""

import functools
import math

import attrs
import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.neural.ascent import GradientAscent
from oracular.games.simulation import SimulatedRisk, simulated_maximum
from oracular.numerics.blocks import blocks
from oracular_plugins.covariance.profiles import profile_spectra, with_allowance
from oracular_plugins.covariance.rules import FullRankRule, constant_risk
from oracular_plugins.covariance.statement import Sampling, Statement
from oracular_plugins.covariance.wishart import draws_for, loss_sampler

NONLINEAR = "ledoit-wolf-nonlinear"
_MOST_VARIABLES = 128
_PRECISION = 0.01
_LARGEST_SIMULATED = 10**5  # numbers in a data set


def constant_risks(sampling: Sampling) -> dict[str, Bound]:
    """Return the risks of the empirical matrix and of James–Stein, if they are finite."""
    divisors = {"empirical": np.array(sampling.freedom), "james-stein": sampling.divisors}
    return {
        name: constant_risk(sampling, by) for name, by in divisors.items() if sampling.full_rank
    }


def ledoit_wolf(rows: Floats) -> Floats:
    """Shrink the empirical matrix of (data sets, samples, dim) rows linearly, towards c I."""
    count, dim = rows.shape[1:]
    empirical = rows.mT @ rows / count
    level = np.trace(empirical, axis1=1, axis2=2)[:, None, None] / dim * np.eye(dim)
    distance = ((empirical - level) ** 2).sum(axis=(1, 2))
    noise = (((rows**2).sum(axis=2) ** 2).mean(axis=1) - (empirical**2).sum(axis=(1, 2))) / count
    shrinkage = np.minimum(noise, distance) / np.maximum(distance, 1e-300)
    return np.asarray(empirical + shrinkage[:, None, None] * (level - empirical))


def stein_loss(estimates: Floats, roots: Floats) -> Floats:
    """Return the losses at diagonal matrices, of (data sets, 1, dim) standard deviations."""
    ratio = estimates / roots / roots.mT
    return np.asarray(ratio.trace(axis1=1, axis2=2) - np.linalg.slogdet(ratio)[1] - ratio.shape[1])


@attrs.frozen(eq=False)
class LinearInverseRule(FullRankRule):
    """Ledoit and Wolf's nonlinear shrinkage for Stein's loss. It needs more rows than variables."""

    family = "covariance-linear-inverse"

    def eigenvalues(self, scatter: Floats, rng: np.random.Generator) -> Floats:
        dim, freedom = self.sampling.dim, self.sampling.freedom
        ratio, inverses = dim / freedom, freedom / scatter
        gaps = 1 - inverses[:, :, None] / inverses[:, None]
        shrinker = (gaps / (gaps**2 + self._bandwidth**2)).mean(axis=2)
        shrunk = (1 - ratio + 2 * ratio * shrinker) * inverses
        return np.asarray(1 / np.maximum(shrunk, inverses[:, :1]))

    def risk_apart(self) -> float:
        """Return the limit of the risk as the ratios of the true eigenvalues grow."""
        dim, best = self.sampling.dim, self.sampling.divisors
        own = self.sampling.freedom - dim + 2 * np.arange(dim)[::-1] / (1 + self._bandwidth**2)
        return constant_risk(self.sampling, own).value + float((best / own - 1).sum())

    @property
    def _bandwidth(self) -> float:
        return float((self.sampling.dim / self.sampling.freedom**2) ** 0.35)


def lists_nonlinear(sampling: Sampling) -> bool:
    """Return whether nonlinear shrinkage exists for such data, and is quick to simulate."""
    return 1 < sampling.dim <= min(sampling.freedom - 1, _MOST_VARIABLES)


def simulated_risks(statement: Statement, context: Context) -> dict[str, SimulatedRisk]:
    """Return the risk functions of Ledoit and Wolf's two rules, where they are quick to simulate.

    The linear rule's worst case is infinite without limits, and it is then left out.
    """
    sampling, condition, spectra = statement.sampling, statement.condition, statement.spectra
    size, found = max(sampling.samples, sampling.dim) * sampling.dim, {}

    def linear(logs: Floats, count: int, rng: np.random.Generator) -> Floats:
        roots, losses = np.exp((logs - logs.max()) / 2)[None, None], np.empty(count)
        for block in blocks(count, 4 * size):
            noise = rng.standard_normal((len(losses[block]), sampling.samples, sampling.dim))
            losses[block] = stein_loss(ledoit_wolf(sampling.rows(noise * roots)), roots)
        return losses

    covered = condition is not None and math.log(condition) <= statement.span
    if covered and sampling.dim > 1 and sampling.freedom > 2 and size <= _LARGEST_SIMULATED:
        draws = 8 + 300_000 // (size + 200)
        found["ledoit-wolf"] = SimulatedRisk(linear, spectra, context, draws=draws)
    if lists_nonlinear(sampling):
        sample, draws = loss_sampler(LinearInverseRule(sampling)), draws_for(sampling.dim, 0.5)
        found[NONLINEAR] = SimulatedRisk(sample, spectra, context, draws=8 + draws)
    return found


def worst_cases(statement: Statement, context: Context) -> dict[str, Bound]:
    """Return the worst case of each baseline that has one, by name."""
    names = simulated_risks(statement, context)
    found = {name: simulated_worst_case(name, statement, context.effort) for name in names}
    if NONLINEAR in found and math.log(statement.condition or math.inf) > statement.span:
        apart = 0 if statement.condition else LinearInverseRule(statement.sampling).risk_apart()
        note = "the highest risk found, which may be far below the worst case"
        value = max(found[NONLINEAR].value, apart)
        found[NONLINEAR] = attrs.evolve(found[NONLINEAR], value=value, note=note)
    return constant_risks(statement.sampling) | found


@functools.lru_cache(8)
def simulated_worst_case(name: str, statement: Statement, effort: int) -> Bound:
    """Return a bound on the risk of one of `simulated_risks`, within the limits.

    The draws depend only on `effort`, so the figure that a rule had to beat is the one that is
    listed beside it. `verify` raises the effort, and so has other draws.
    """
    context = Context(np.random.default_rng(effort), _PRECISION, effort=effort)
    risk = simulated_risks(statement, context)[name]
    search, spectra = GradientAscent(4, steps=4 if risk.draws > 100 else 0), statement.spectra
    corners = spectra.corners()[np.unique(np.geomspace(1, spectra.dim + 1, 8).astype(int)) - 1]
    ramps = profile_spectra(spectra, np.array([[0.5, root, 0.5, 1] for root in (0.6, 0.8, 1)]))
    peaks = search.maximise(risk, spectra, context.rng, np.vstack([corners, ramps]))
    found = simulated_maximum(
        risk.sample,
        peaks.points[:3],
        context,
        precision=_PRECISION,
        most_draws=40 * risk.draws,
        first_draws=4 * risk.draws,
    )
    return with_allowance(found)
