"""Bounds for a model whose risks are sums. Each error is the change on finer nodes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from oracular.arrays import Floats
from oracular.games.bounds import Bound, Maximum
from oracular.games.game import Context
from oracular.games.oracles import Objective
from oracular.games.strategies import Prior
from oracular.models.axes import Axis, Cells, Gauss, Listed
from oracular.models.game import Assessment
from oracular.models.spaces import Product, outer
from oracular.numerics.chebyshev import Piecewise

if TYPE_CHECKING:
    from oracular.models.summed import SummedGame

_ROUNDING = 1e-12
_DEGREE = 12
_MOST_KINKS = 400
_IF_SMOOTH = "by interpolation, so the risk must have no spike between its samples"
_NUMBERS_AT_ONCE = 2**21


def worst_case(
    game: "SummedGame",
    space: Product,
    fine: Product,
    values: Callable[[tuple[Axis, ...]], Floats],
    multipliers: Floats | None,
    hints: Floats,
    context: Context,
) -> Assessment:
    """`values` gives a rule's members on any axes. `fine` is `space` itself where that is exact."""
    members = values(fine.axes)
    risk = game.risk_on(fine, members, multipliers)
    peaks = game.final_search(context).maximise(risk, game.domain, context.rng, hints)

    checked = np.concatenate([peaks.points[:200], game.survey.pilots])
    risks = risk(checked)
    size = float(abs(risks).max())
    errors = _ROUNDING * size + 3 * _from_the_tails(game, fine, members, checked, size)
    errors += game.payoff.rounding(checked, fine.nodes)
    if fine is not space:
        errors += 2 * abs(risks - game.risk_on(space, values(space.axes), multipliers)(checked))
    top, error = float(max(peaks.values[0], risks.max())), float(errors.max())
    curve, seen = None, top
    if game.domain.dim == 1:
        places = game.survey.abrupt.get(0, np.zeros(0))
        if game.payoff.loss.kinked and game.model.target is None and members.size <= _MOST_KINKS:
            # The risk bends wherever the parameter meets an estimate.
            places = np.union1d(places, members.clip(game.domain.low, game.domain.high))
        curve, seen = _interpolated(game, risk, places, size, context)
    slack = size * context.tolerance * 1e-3  # for a top that is found only so nearly
    bound = Bound(max(top, seen) + error + slack, game.method, error + slack, Maximum.SEARCHED)
    if curve is not None:
        error += 2 * curve.tail
        top = max(top, curve.ceiling(slack))
        bound = Bound(top + error, game.method, error + slack, Maximum.BOUNDED, note=_IF_SMOOTH)
    return Assessment(risk, bound, peaks.points[0])


def _from_the_tails(
    game: "SummedGame", space: Product, members: Floats, atoms: Floats, size: float
) -> Floats:
    """The risk that the outermost nodes bring, which stands for what lies beyond them."""
    if not space.rim.any():
        return np.zeros(len(atoms))
    losses = game.mean_loss(space, members, space.rim.astype(float))(atoms)
    tails = np.multiply(game.payoff.weights(atoms), np.abs(losses))
    if tails.max() > 0.01 * size:
        what = "gave tails in which the estimator's risk is infinite, or too slow to settle,"
        raise game.family.function.fault(atoms[tails.argmax()], what)
    return tails


class _Rough(Exception):
    """The risk curve takes too many points to resolve."""


def _interpolated(
    game: "SummedGame", risk: Objective, places: Floats, size: float, context: Context
) -> tuple[Piecewise | None, float]:
    """The risk over the whole interval, unless it is too rough to follow; and the highest seen."""
    domain, allowed = game.domain, context.tolerance * 1e-2 / context.effort
    pieces = round(4 + game.survey.length / 1.5) * context.effort
    budget, highest = 20_000 + 100 * pieces + 30 * len(places), -np.inf

    def counted(points: Floats) -> Floats:
        nonlocal budget, highest
        if (budget := budget - len(points)) < 0:
            raise _Rough
        risks = risk(domain.project(points[:, None]))
        highest = max(highest, float(risks.max()))
        return risks

    breaks = np.union1d(domain.from_unit(np.linspace(0, 1, pieces + 1)[:, None]), places)
    try:
        curve = Piecewise.resolving(counted, breaks, _DEGREE, allowed, size)
    except _Rough:
        return None, highest
    resolved = curve.tail <= 2 * allowed * size and (np.diff(curve.breaks) > 0).all()
    return curve if resolved else None, highest


def bayes_risk(game: "SummedGame", space: Product, prior: Prior, context: Context) -> Bound | None:
    """The Bayes risk with the data as they are, and not cut into cells."""
    weights = game.payoff.constraints(prior.atoms).met_by(prior.weights)
    if weights is None:
        return None
    laws, statistics = game.family.at(prior.atoms), game.family.statistics
    cells = [len(axis.nodes) for axis in space.axes if isinstance(axis, Cells)]
    order = 2 if len(cells) > 1 or sum(cells) > 2000 else 3
    axes = list(space.axes)
    for index, axis in enumerate(axes):
        if isinstance(axis, Cells):
            ends = laws.support(statistics[index]).clip(axis.points[0], axis.points[-1])
            axes[index] = Gauss(np.union1d(axis.points, ends), axis.bulk, order)
    panels = [len(axis.points) - isinstance(axis, Gauss) for axis in axes]

    def by_panel(parts: int) -> Floats:
        finer = Product(game.family, [axis.refined(parts) for axis in axes])
        first, *others = (a.masses(laws, s) for a, s in zip(finer.axes, statistics, strict=True))
        across = finer.size // first.shape[1]
        step, least = max(_NUMBERS_AT_ONCE // (across * len(weights)), 1), []
        for start in range(0, first.shape[1], step):
            log_mass, unit = game.weighted(
                outer([first[:, start : start + step], *others]), prior.atoms
            )
            targets = game.payoff.targets(
                prior.atoms, finer.nodes[start * across : (start + step) * across]
            )
            least.append(unit * game.payoff.loss.least(log_mass, targets, weights))
        shape = [
            n
            for count, size in zip(panels, finer.sizes, strict=True)
            for n in (count, size // count)
        ]
        return np.asarray(
            np.concatenate(least).reshape(shape).sum(axis=tuple(range(1, len(shape), 2)))
        )

    coarse = by_panel(context.effort)
    fine = (
        coarse if all(isinstance(axis, Listed) for axis in axes) else by_panel(2 * context.effort)
    )
    # Sampling cannot see a kink that lies between a panel's edge and its first node.
    unseen = 1e-3 * context.tolerance if cells else 0
    rounded_nodes = max(
        [
            0,
            *(
                float((np.spacing(abs(a.points[1:])) / np.ptp(a.points)).max())
                for a in axes
                if isinstance(a, Gauss)
            ),
        ]
    )
    error = float(
        abs(fine - coarse).sum()
        + (100 * _ROUNDING + unseen + 100 * rounded_nodes) * abs(fine).sum()
        + weights @ game.payoff.rounding(prior.atoms, space.nodes)
    )
    return Bound(
        fine.sum() - weights @ game.payoff.offsets(prior.atoms) - error, game.method, error
    )
