"""Mixtures of rows that train the same machine as all of them, for more than two classes.

At the optimum a row pulls on each output with a share: 1 if it is short of that margin, 0 if it is
past it, and anything between if it is on it. Rows of one class that pull on the same outputs mix to
a row which does so too, since margins are linear. So one mixed row serves for each such pattern.
"""

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.linear.losses import RowMixture


def exact_mixtures(
    shortfalls: Floats, shares: Floats, labels: Ints, weights: Floats
) -> list[RowMixture]:
    """Return mixtures of rows on which the hinge loss has the same minimiser as on all rows.

    Args:
        shortfalls: 1 − margin at that minimiser, (rows, outputs).
        shares: The dual variables there, from 0 to 1, (rows, outputs).
        labels: The class numbers, (rows,).
        weights: The rows' weights, (rows,).
    """
    # Only a row that is on an output's margin settles its intercept, so one stays as it is.
    slack = weights[:, None] * np.minimum(shares, 1 - shares)
    unmixed = np.unique(slack.argmax(axis=0)[slack.any(axis=0)])
    mixtures, left = [RowMixture(row, weights[row]) for row in unmixed[:, None]], weights.copy()
    left[unmixed] = 0
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        at, amounts, pulls = _pieces(shares[members], left[members])
        patterns, kinds = np.unique(pulls, axis=0, return_inverse=True)
        rows, kinds = members[at], kinds.ravel()
        totals = np.zeros(patterns.shape)
        np.add.at(totals, kinds, amounts[:, None] * shortfalls[rows])
        for merged in _merged(patterns, totals):
            chosen = np.isin(kinds, merged)
            # A row on its margin pulls as hard as is needed, and with weight to spare it stays put.
            spare = 2 if (shares[rows[chosen]] < 1).all() else 1
            mixtures.append(RowMixture(rows[chosen], spare * amounts[chosen]))
    return mixtures


def _pieces(shares: Floats, weights: Floats) -> tuple[Ints, Floats, Bools]:
    """Splits the rows into amounts that pull on each output wholly or not at all.

    A row that is short of no margin has a piece for each that it is on. In any other, each piece
    must pull wherever the row is short, so the pieces are the layers of its shares.
    """
    ascending = np.sort(shares, axis=1)
    is_short = ascending[:, -1:] == 1
    amounts = weights[:, None] * np.where(is_short, np.diff(ascending, axis=1, prepend=0), shares)
    rows, at = np.nonzero(amounts)
    layers = shares[rows] >= ascending[rows, at, None]
    singles = at[:, None] == np.arange(shares.shape[1])
    return rows, amounts[rows, at], np.where(is_short[rows], layers, singles)


def _merged(patterns: Bools, shortfalls: Floats) -> list[list[int]]:
    """For each mixed row that is needed, the patterns whose pieces go into it.

    A pattern's pieces can instead go into several others that make it up, if each of those still
    has no total shortfall on the outputs that it lacks.
    """
    sizes, holds = patterns.sum(axis=1), {at: [at] for at in range(len(patterns))}
    for guest in np.lexsort((np.abs(shortfalls).sum(axis=1), -sizes)):
        pattern = patterns[guest]
        would_pull = pattern & ~patterns & (shortfalls + shortfalls[guest] > 0)
        able = np.flatnonzero((sizes < sizes[guest]) & ~would_pull.any(axis=1))
        hosts, uncovered = [], pattern.copy()
        able = able[(patterns[able] <= pattern).all(axis=1)]
        for host in able[np.argsort(-sizes[able], kind="stable")]:
            if (patterns[host] <= uncovered).all():
                hosts.append(host)
                uncovered ^= patterns[host]
        if not uncovered.any():
            moved = holds.pop(guest)
            shortfalls[hosts] += shortfalls[guest]
            for host in hosts:
                holds[host] += moved
    return list(holds.values())
