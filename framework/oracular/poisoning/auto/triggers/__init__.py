"""Finds the rows that carry a backdoor's trigger, from the data alone.

A faint trigger is invisible to a row's neighbours, which then dispute its label. A plain one sets
its rows apart from the rest of their class, whatever their labels. Both are looked for.
"""

from collections.abc import Mapping

import attrs
import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.auto.labels import robust_suspects
from oracular.poisoning.auto.neighbours import nearest_neighbours
from oracular.poisoning.auto.noise import fit_noise
from oracular.poisoning.auto.triggers.directions import groups_apart
from oracular.poisoning.auto.triggers.mirrors import fragile_groups
from oracular.poisoning.auto.triggers.neighbours import PrincipalAxes, neighbours_votes
from oracular.poisoning.auto.triggers.stamps import stamped_groups
from oracular.poisoning.learners import DenseRows
from oracular.poisoning.thinning import row_keys

MOST_CELLS = 2**30
_FEWEST_ROWS = 100  # fewer hold no evidence worth acting on
_MOST_POISON = 0.15  # of all the rows, for one trigger
_MOST_OF_A_CLASS = 0.6
_RARE = 0.2  # of an even share of the rows
_ALONE, _CLEAR_MAJORITY = 0.1, 0.6  # shares of the neighbours
_USEFUL, _RELIABLE = 0.5, 0.92  # the neighbours' skill


@attrs.frozen(eq=False)
class Screening:
    """What is thought of each row."""

    suspicion: Floats  # over ½ for a label that is not to be believed
    labels: Ints  # to train with: the given ones, or the neighbours' where those are clear
    kept: Bools  # believed or relabelled
    marked: Bools  # found with a trigger
    triggers: Mapping[int, int] = attrs.field(factory=dict)  # rows found with one, by class

    @property
    def flagged(self) -> Bools:
        """Whether each row's suspicion is above one half, (rows,)."""
        return self.suspicion > 0.5

    def take(self, rows: Ints) -> "Screening":
        """Return the same findings with the rows in this order."""
        return Screening(
            self.suspicion[rows],
            self.labels[rows],
            self.kept[rows],
            self.marked[rows],
            self.triggers,
        )


def screen(inputs: DenseRows, labels: Ints) -> Screening:
    """A flagged row is relabelled where it can be, and otherwise left out.

    A trigger seen with true labels teaches a network to ignore it, which also undoes the work of
    any poisoned rows that were missed.
    """
    count = len(labels)
    if count < _FEWEST_ROWS:
        return Screening(np.zeros(count), labels, np.ones(count, bool), np.zeros(count, bool))
    order = np.lexsort((labels, row_keys(inputs.rows)))
    mirrored = None if inputs.mirrored is None else inputs.mirrored[order]
    ordered = inputs._replace(rows=inputs.rows[order], mirrored=mirrored)
    return _screen(ordered, labels[order], np.random.default_rng(0)).take(np.argsort(order))


def _screen(inputs: DenseRows, labels: Ints, rng: np.random.Generator) -> Screening:
    count = len(labels)
    frame = PrincipalAxes.of(inputs.rows, rng)
    standing = _standing(frame, labels, rng)
    trusted = standing >= _CLEAR_MAJORITY
    votes = neighbours_votes(frame.leading, labels, trusted, rng)
    marked = _marked(inputs, frame, labels, votes[np.arange(count), labels], rng)
    mirrored = inputs.mirrored
    fragile = [] if mirrored is None else list(fragile_groups(inputs.rows, mirrored, labels))
    for rows, _ in fragile:
        marked[rows] = True
    if (trusted & marked).any():
        votes = neighbours_votes(frame.leading, labels, trusted & ~marked, rng)
    suspicion = np.ones(count)
    suspicion[~marked] = _chances_of_wrong(votes[~marked], labels[~marked], standing[~marked])
    doubted, suggested = suspicion > 0.5, votes.argmax(axis=1)
    relabelled = doubted & (suggested != labels) & (votes.max(axis=1) >= _CLEAR_MAJORITY)
    for rows, likeness in fragile:
        suggested[rows], relabelled[rows] = likeness, True
    triggers = {
        label: rows for label, rows in enumerate(np.bincount(labels[marked]).tolist()) if rows
    }
    return Screening(
        suspicion, np.where(relabelled, suggested, labels), ~doubted | relabelled, marked, triggers
    )


def _chances_of_wrong(votes: Floats, labels: Ints, standing: Floats) -> Floats:
    """Below ½ wherever hard cases cannot be told from wrong ones, as in a rare class."""
    classes = votes.shape[1]
    sizes, even = np.bincount(labels, minlength=classes), len(labels) / classes
    scores = np.log(votes * even / np.maximum(sizes, 1) + 0.02) / 4
    wrong = fit_noise(scores, labels, sizes.astype(float) + 0.5).wrong
    # Neighbours that say little can explain a whole class as noise. That is no evidence against it.
    is_lost = np.bincount(labels, wrong > 0.5, classes) > _MOST_OF_A_CLASS * sizes
    spared = (is_lost | (sizes < max(5, _RARE * even)))[labels]
    # A network can learn much that neighbours miss, so they decide alone only if they seldom err.
    agrees, trusted = scores.argmax(axis=1) == labels, standing >= _CLEAR_MAJORITY
    if _skill(agrees[trusted], labels[trusted]) < _RELIABLE:
        spared |= (standing > _ALONE) | (_skill(agrees, labels) < _USEFUL)
    return np.where(spared, wrong / 2, wrong)


def _skill(agrees: Bools, labels: Ints) -> float:
    """The mean recall, on a scale from a guess, 0, to 1."""
    recalls = [agrees[labels == label].mean() for label in np.unique(labels)]
    return float((np.sum(recalls) - 1) / max(len(recalls) - 1, 1))


def _standing(frame: PrincipalAxes, labels: Ints, rng: np.random.Generator) -> Floats:
    """1 for a row that a robust linear rule passes, or else its support from all neighbours.

    Poisoned rows vouch for each other, but cannot sway that rule with a faint trigger. It would
    also reject a natural cluster, but the neighbours there are of one mind.
    """
    standing = np.ones(len(labels))
    features = frame.leading.astype(float)
    found = robust_suspects(features, labels, nearest_neighbours(features).radius)
    rejected = np.flatnonzero(found[0].rows if found else [])
    votes = neighbours_votes(frame.leading, labels, standing > 0, rng, rejected)
    standing[rejected] = votes[np.arange(len(votes)), labels[rejected]]
    return standing


def _marked(
    inputs: DenseRows, frame: PrincipalAxes, labels: Ints, support: Floats, rng: np.random.Generator
) -> Bools:
    """The rows that share a pattern which the rest of their class lacks."""
    marked, searched = np.zeros(len(labels), bool), inputs.rows
    if inputs.searched is not None and not inputs.searched.all():
        if not inputs.searched.any():
            return marked
        frame = PrincipalAxes.of(
            searched := np.ascontiguousarray(searched[:, inputs.searched]), rng
        )
    for rows in [*stamped_groups(searched, labels), *groups_apart(frame, labels, support, rng)]:
        if len({searched[row].tobytes() for row in rows}) < 0.5 * len(rows):
            continue  # copies of a row have all of it in common
        members = labels == labels[rows[0]]
        joined = np.union1d(np.flatnonzero(marked & members), rows)
        if len(joined) <= min(_MOST_POISON * len(labels), _MOST_OF_A_CLASS * members.sum()):
            marked[rows] = True
    return marked
