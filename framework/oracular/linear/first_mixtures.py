"""The mixtures that a multinomial descent starts from."""

from collections.abc import Sequence

import numpy as np

from oracular.arrays import Floats
from oracular.linear.mixtures import MixtureCost
from oracular.subspace.manifolds import Multinomial

_FLATTEST, _FLATTEST_INEXACT = 1e-20, 1e-3  # slopes


def near_means(cost: MixtureCost, rng: np.random.Generator) -> tuple[Floats, ...]:
    """Random mixtures, which share each class's weight equally."""
    mixtures = cost.manifold.random_point(rng)[:-1]
    totals = [cost.whole.weights[group.rows].sum() / group.size for group in cost.groups]
    return *mixtures, np.log(np.repeat(totals, [group.size for group in cost.groups]))


def by_slopes(cost: MixtureCost, best: Floats) -> tuple[Floats, ...]:
    """Return mixtures in which each row's share follows its loss's slope at the full fit `best`.

    The gradient is a sum of rows times slopes, so such mixtures keep it at zero.
    """
    whole, parts = cost.whole, []
    local = whole.loss.local(whole.scores(best), whole.targets)
    slopes = _steepness(local.slopes)
    # Slopes of opposite sign would cancel, and only rows on a rounded kink fix the intercept.
    kinds = local.slopes[:, 0] > 0 if cost.mixes_targets else local.curvatures[:, 0] > 0
    for group in cost.groups:
        pulls, own = (whole.weights * slopes)[group.rows], kinds[group.rows]
        apart = group.size > 1 and all(
            (slopes[group.rows] > _FLATTEST)[own == kind].any() for kind in (False, True)
        )
        pools = [pulls * own, pulls * ~own] if apart else [pulls]
        counts = [group.size // 2, group.size - group.size // 2] if apart else [group.size]
        order = np.argsort(slopes[group.rows])
        amounts = np.empty((len(order), group.size))
        amounts[order] = np.hstack(
            [_equal_parts(pool[order], count) for pool, count in zip(pools, counts, strict=True)]
        )
        parts.append(amounts)
    return _weighted(cost, best, parts, _FLATTEST)


def by_rivals(cost: MixtureCost, best: Floats) -> tuple[Floats, ...]:
    """Return mixtures as `by_slopes` does, for more than two classes.

    Rows are mixed with those whose highest-scoring wrong class is the same.
    """
    whole, parts = cost.whole, []
    scores = whole.scores(best)
    slopes = _steepness(whole.loss.local(scores, whole.targets).slopes)
    rivals = np.where(whole.targets > 0, -np.inf, scores).argmax(axis=1)
    for group in cost.groups:
        order = np.lexsort((slopes[group.rows], rivals[group.rows]))
        amounts = np.empty((len(order), group.size))
        amounts[order] = _equal_parts((whole.weights * slopes)[group.rows[order]], group.size)
        parts.append(amounts + 1e-3 * amounts.mean())  # a share of zero could never grow
    return _weighted(cost, best, parts, _FLATTEST_INEXACT)


def _weighted(
    cost: MixtureCost, best: Floats, parts: Sequence[Floats], flattest: float
) -> tuple[Floats, ...]:
    """Mixtures of these amounts, each weighted to pull as hard as its members do together."""
    mixtures = [Multinomial.normalised(amounts) for amounts in parts]
    totals = np.concatenate([amounts.sum(axis=0) for amounts in parts])
    small = cost.condensed([*mixtures, np.zeros(len(totals))])
    own_slopes = _steepness(small.loss.local(small.scores(best), small.targets).slopes)
    return *mixtures, np.log(totals / np.maximum(own_slopes, flattest))


def _steepness(slopes: Floats) -> Floats:
    return np.asarray(np.maximum(np.abs(slopes).sum(axis=1), _FLATTEST))


def _equal_parts(amounts: Floats, count: int) -> Floats:
    """Cuts the amounts, laid end to end, into equal parts: a column for each."""
    ends = np.concatenate([[0], np.cumsum(amounts)])
    cuts = np.linspace(0, ends[-1], count + 1)
    return np.asarray(np.diff(np.clip(ends[:, None], cuts[:-1], cuts[1:]), axis=0))
