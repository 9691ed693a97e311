"""Recognises the models under which every rule's risk is a polynomial, and finds its degrees.

Binomial and multinomial probabilities are polynomials in the chances. So the risk is one if the
chances are polynomials, and so are the factors that the loss takes from the parameters.
"""

import numpy as np
import scipy

from oracular.arrays import Floats, Ints
from oracular.models.certificates.charts import Chart
from oracular.models.grids.axes import ValueGrid
from oracular.models.grids.spaces import ProductGrid
from oracular.models.laws.adapters import DataType
from oracular.models.statement.payoff import Payoff
from oracular.numerics.enclosures import fitted, nodes_in

_PROBED = 8  # so a user's function may be of degree 6 in each parameter
_MOST_PROBES = 20_000
_NOISE = 2e-13


def risk_degrees(space: ProductGrid, payoff: Payoff, chart: Chart) -> list[int] | None:
    """Return for each coordinate a degree that gives any risk to within rounding, or None."""
    low, high = chart.boxes(chart.edges)
    probed = [_PROBED * each for each in chart.is_real]
    parts = None if payoff.uses_data else payoff.loss.separated(np.ones((1, len(payoff.headings))))
    # With several parameters, a kinked loss is enclosed by parts that are linear in the target.
    if (
        (parts is None and not (payoff.loss.kinked and len(probed) > 1))
        or not all(isinstance(axis, ValueGrid) for axis in space.axes)
        or len(low) * np.prod(np.add(probed, 1)) > _MOST_PROBES
    ):
        return None
    nodes = nodes_in(low, high, probed)
    atoms = chart.onto(nodes.reshape(-1, len(probed)))

    def degrees_of(columns: Floats) -> Ints:
        values = columns.reshape(*nodes.shape[:-1], -1)
        noise = _NOISE * np.ptp(columns, axis=0) + 1e-14 * abs(columns).max(axis=0)
        present = np.argwhere(abs(fitted(values, len(probed))) > noise)
        return np.asarray(present[:, : len(probed)].max(axis=0, initial=0))

    targets = payoff.targets(atoms, atoms[:0])
    terms = parts[1](targets)[:, 0] if parts else targets[:, 0] ** [0, 1]
    factors = payoff.weights(atoms)[:, None] * terms
    others = [payoff.constraints(atoms).values]
    # The regret of a choice is enclosed against each action in turn, whose loss is a factor.
    if not (payoff.offset_is_least_loss and atoms.shape[1] > 1):
        others.append(payoff.offsets(atoms))
    of_loss = degrees_of(np.column_stack([factors, *others]))
    if of_loss.max() > _PROBED - 2 or (counts := _trials_and_chances(space, atoms)) is None:
        return None
    of_law, highest = np.zeros_like(of_loss), np.zeros_like(of_loss)
    for trials, chances in counts:
        degrees = degrees_of(chances)
        if degrees.max() > _PROBED - 2 or degrees_of(trials[:, None]).any():
            return None
        of_law, highest = of_law + round(trials.max()) * degrees, np.maximum(highest, degrees)
    # Where n trials have linear chances, the probabilities' absolute values sum to at most
    # coshⁿ t on the Bernstein ellipse of radius eᵗ. So the coefficients fall as exp(−k² / 2n).
    enough = np.ceil(np.sqrt(80 * of_law)).astype(int)
    return list((np.where(highest > 1, of_law, np.minimum(of_law, enough)) + of_loss).tolist())


def _trials_and_chances(space: ProductGrid, atoms: Floats) -> list[tuple[Floats, Floats]] | None:
    """Return them for each statistic, or None if one is neither binomial nor multinomial."""
    laws, found = space.family.at(atoms), []
    for axis, statistic, masses in zip(
        space.axes, space.family.statistics, space.factors(atoms), strict=True
    ):
        if statistic.kind is DataType.COUNTS:
            trials, chances = laws.counts(statistic)
            if (chances < -1e-15).any():
                return None
            found.append((np.broadcast_to(trials, len(atoms)), chances))
            continue
        if statistic.kind is not DataType.DISCRETE:
            return None
        trials, values = laws.support(statistic)[:, 1:], axis.nodes[:, 0]
        if not np.isfinite(trials).all():
            return None
        chances = (masses @ values[:, None] / np.maximum(trials, 1)).clip(0, 1)
        binomial = scipy.stats.binom.pmf(values, trials, chances)
        if not abs(masses - binomial).sum(axis=1).max() < 1e-10:
            return None
        found.append((trials[:, 0], chances))
    return found
