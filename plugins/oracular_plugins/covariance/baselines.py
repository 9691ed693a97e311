"""The usual estimators of a covariance matrix, and their risks."""

import math

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound
from oracular.games.game import Context
from oracular.games.neural.ascent import GradientAscent
from oracular.games.simulation import SimulatedRisk, simulated_maximum
from oracular.numerics.blocks import blocks
from oracular_plugins.covariance.rules import constant_risk
from oracular_plugins.covariance.statement import Sampling, Statement

_SIMULATED_NUMBERS = 10**8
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


def ledoit_wolf_risk(
    statement: Statement, context: Context, most_draws: float = math.inf
) -> SimulatedRisk | None:
    """Return its risk function, or None where its worst case is infinite or too costly to find."""
    sampling, condition = statement.sampling, statement.condition
    size = max(sampling.samples, sampling.dim) * sampling.dim
    covered = condition is not None and math.log(condition) <= statement.span
    if not (covered and sampling.dim > 1 and sampling.freedom > 2 and size <= _LARGEST_SIMULATED):
        return None

    def sample(logs: Floats, count: int, rng: np.random.Generator) -> Floats:
        roots, losses = np.exp((logs - logs.max()) / 2)[None, None], np.empty(count)
        for block in blocks(count, 4 * size):
            noise = rng.standard_normal((len(losses[block]), sampling.samples, sampling.dim))
            losses[block] = stein_loss(ledoit_wolf(sampling.rows(noise * roots)), roots)
        return losses

    draws = int(np.clip(_SIMULATED_NUMBERS / (size + 200) / 100, 16, most_draws))
    return SimulatedRisk(sample, statement.spectra, context, draws=draws)


def worst_case(risk: SimulatedRisk, statement: Statement, context: Context) -> Bound:
    """Search a baseline's risk, and score its peaks on fresh draws."""
    search, spectra = GradientAscent(4, steps=4 if risk.draws > 100 else 0), statement.spectra
    peaks = search.maximise(risk, spectra, context.rng, spectra.corners())
    return simulated_maximum(
        risk.sample,
        peaks.points,
        context,
        precision=0.01,
        most_draws=50 * risk.draws,
        first_draws=int(np.clip(6 * risk.draws, 64, 2048)),
    )
