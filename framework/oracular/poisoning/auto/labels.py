"""Finds a classifier's wrong labels, whether scattered or optimised to bend the fit.

A linear rule is fitted robustly, and the rows well on its wrong side are the suspects. Leaving out
a rule's errors always makes the rest look easy, so that alone shows nothing. Natural errors are
near misses, or exceptions to a rule of a few columns, or a subgroup of one class. The suspects are
dropped only if they are none of those.
"""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
import scipy.sparse

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.auto.neighbours import Neighbours, nearest_neighbours
from oracular.poisoning.auto.noise import fit_noise
from oracular.poisoning.auto.ridge import RidgeClassifier, in_rare_classes, margins
from oracular.poisoning.thinning import some_of

_STRENGTHS = np.array([0.0003, 0.003, 0.01, 0.03])
_CORE = 0.75  # the share of the rows that a robust fit rests on
_WELL_EXPLAINED = 0.93  # an accuracy on all the rows, that leaves no other start to be tried
_FEWEST, _MOST = 6, 0.35  # suspects, and their share of the rows
_DEEP, _REMOTE = 0.75, 1.2  # depths
_DEEPEST = 6.5  # a greater depth may only show that the rule can barely tell two classes apart
_CLEAR, _GAP = 3.2, 4.8  # separations
_MANY_COLUMNS = 7
_MOST_LEVELS = 8  # of a column of numbers that stands for a category
_LEAST_CHANCE = 0.02  # a black box's probability of zero is no certainty


@attrs.frozen(eq=False)
class Suspects:
    """The rows that a robust rule rejects, and every row's held-out margin under that rule."""

    rows: Bools
    margins: Floats

    @property
    def depth(self) -> float:
        """How far they lie on the wrong side, over how far the others lie on the right one."""
        usual = np.median(self.margins[~self.rows])
        return float(-np.median(self.margins[self.rows]) / usual) if usual > 0 else 0.0

    @property
    def separation(self) -> float:
        """The distance from their margins to the others', in the others' standard deviations."""
        others = self.margins[~self.rows]
        return float(
            (np.median(others) - np.median(self.margins[self.rows])) / (others.std() + 1e-12)
        )

    @property
    def is_sharp(self) -> bool:
        """Whether errors are hardly commoner near the boundary, where natural ones gather."""
        near = np.abs(self.margins) < np.quantile(np.abs(self.margins), 1 / 3)
        errors = self.margins < 0
        return bool(near.any() and errors[near].mean() < min(errors[~near].mean() + 0.1, 0.3))

    def could_be_noise(self, neighbours: Neighbours) -> bool:
        """Whether they look like ordinary rows of another class, as noisy labels do by nature."""
        return self.depth < 1.3 and bool(np.median(neighbours.radius[self.rows]) > 0.9)


def wrong_labels(
    features: Floats, labels: Ints, neighbours: Neighbours, columns: Callable[[Ints], Any]
) -> Suspects | None:
    """Return the suspects of the first robust fit that nature does not explain, if there is one.

    `features` is a (rows, axes) sketch, and `columns(rows)` gives some rows with all their columns.
    """
    for suspects in robust_suspects(features, labels, neighbours.radius):
        if _are_unnatural(suspects, labels, neighbours, columns):
            # Further trimming sheds poison that still bends the rule, but can drift to another.
            refined = suspects
            for _ in range(2):
                core = _core(refined.margins, labels) & ~refined.rows
                refined = _settled(features, labels, core, 1) or refined
            return refined if refined.rows.sum() < 1.25 * suspects.rows.sum() else suspects
    return None


def robust_suspects(features: Floats, labels: Ints, radius: Floats) -> list[Suspects]:
    """Return the suspects of robust fits from several starts, the clearest and tightest first.

    Each fit is trimmed in turn to the rows that it suits best, as in least trimmed squares.
    """
    rare, found = in_rare_classes(labels), []
    cores: list[Bools] = []
    for kept in _starts(features, labels, radius):
        for _ in range(2):
            kept = _core(
                RidgeClassifier(features, labels, kept | rare, _STRENGTHS).margins(), labels
            )
        if any(np.mean(kept != core) < 0.05 for core in cores):
            continue  # it would end where an earlier start did
        cores.append(kept)
        if suspects := _settled(features, labels, kept, 2):
            found.append(suspects)
        if suspects and np.mean(suspects.margins > 0) > _WELL_EXPLAINED:
            break
    return sorted(found, key=lambda each: 4 * np.median(radius[each.rows]) - each.separation)


def noisy_labels(chances: Floats, labels: Ints, columns: Floats | None) -> Bools:
    """Return the scattered wrong labels, by a black box's (rows, classes) held-out probabilities.

    `columns` holds the rows themselves, if they are a table.
    """
    counts = np.bincount(labels, minlength=chances.shape[1]).astype(float) + 0.5
    scores = np.log(chances * counts.mean() / counts + _LEAST_CHANCE) / 4
    noise = fit_noise(scores, labels, counts)
    wrong = (noise.wrong > 0.5) & ~in_rare_classes(labels)
    if not _FEWEST <= wrong.sum() <= _MOST * len(wrong):
        return np.zeros(len(wrong), bool)
    # Where classes overlap, a gentle slope and a steep one with noise are hard to tell apart.
    overlap = max(0.9 - np.average(noise.support, weights=1 - noise.wrong), 0)
    is_shown = noise.evidence > 2.5 + 20 * overlap and _are_in_most_classes(wrong, labels)
    is_shown = is_shown and Suspects(wrong, margins(scores, labels)).depth > _DEEP
    if is_shown and columns is not None:
        others = np.flatnonzero(~wrong)[some_of(int(np.sum(~wrong)))]
        rests_on_category = _telling_columns(columns[others], labels[others])[1]
        is_shown = not rests_on_category and _neighbours_reject(
            wrong, labels, nearest_neighbours(columns)
        )
    return wrong & is_shown


def _neighbours_reject(wrong: Bools, labels: Ints, neighbours: Neighbours) -> bool:
    """Whether the suspects' neighbours share their labels hardly more often than by chance."""
    return bool(
        np.mean(labels[neighbours.rows[wrong]] == labels[wrong, None]) < wrong.mean() + 0.12
    )


def _are_unnatural(
    suspects: Suspects, labels: Ints, neighbours: Neighbours, columns: Callable[[Ints], Any]
) -> bool:
    """Whether the suspects are deep errors of a good rule, and one of three grounds holds."""
    wrong, depth, separation = suspects.rows, suspects.depth, suspects.separation
    count, share, chance = int(wrong.sum()), wrong.mean(), 1 / np.sqrt(len(wrong))
    accuracy = np.mean(suspects.margins[~wrong] > 0)
    if count < _FEWEST or share > _MOST or accuracy < 0.77 or depth < _DEEP:
        return False
    others = np.flatnonzero(~wrong)[some_of(len(wrong) - count)]
    telling, rests_on_category = _telling_columns(columns(others), labels[others])
    in_most_classes = _are_in_most_classes(wrong, labels)
    radius = np.median(neighbours.radius[wrong])
    are_scattered = _neighbours_reject(wrong, labels, neighbours) and radius < 1.05 + 0.7 / np.sqrt(
        count
    )
    # A rule that merely fits badly errs in clusters on the outskirts, and not by much.
    if not (are_scattered or radius < 1.1 or depth > 1.8):
        return False

    # 1. They lie beyond a gap, and beyond the ordinary rows of the other class.
    is_remote = depth > _REMOTE and separation > _GAP and count >= 2 * _FEWEST
    # On a few columns, a line may have to give up a whole stretch of a class between two others.
    is_fair = not rests_on_category and (labels.max() == 1 or telling >= 4)
    if in_most_classes and is_remote and is_fair:
        return True
    # 2. Many columns speak against them, each by itself. Nature too makes loose clusters of errors
    # that lie no deeper than ordinary rows, so against those it takes more columns.
    enough = _MANY_COLUMNS * (1 if are_scattered or depth > _REMOTE or radius < 0.6 else 3)
    if in_most_classes and telling >= enough and separation > _CLEAR and accuracy > 0.82:
        return True
    # 3. Their neighbours reject them too, where the classes are otherwise clearly apart.
    if not are_scattered or share > 0.3 - 1.6 * chance or accuracy < 0.9 or depth > _DEEPEST:
        return False
    if not in_most_classes:
        return bool(separation > _GAP + 25 * chance and not rests_on_category)
    if suspects.is_sharp and separation > 2.8:
        # A rule on one category has no rows near its boundary, and so always looks sharp.
        return not rests_on_category or (depth > 1.3 and separation < _CLEAR)
    return bool(separation > _CLEAR + 7 * chance and telling >= 3 and not rests_on_category)


def _are_in_most_classes(wrong: Bools, labels: Ints) -> bool:
    """Whether several classes lose rows, at rates as even as if 60% of them lost at one rate."""
    sizes = np.bincount(labels[~in_rare_classes(labels)])
    rates = np.bincount(labels, wrong)[np.flatnonzero(sizes)] / sizes[sizes > 0]
    return bool(np.count_nonzero(rates) > 1 and rates.mean() ** 2 > 0.6 * np.mean(rates**2))


def _settled(features: Floats, labels: Ints, kept: Bools, rounds: int) -> Suspects | None:
    """Refits, and readmits the rows whose margins are more like the kept rows' than the others'."""
    rare = in_rare_classes(labels)
    lead = RidgeClassifier(features, labels, kept | rare, _STRENGTHS).margins()
    for _ in range(rounds):
        kept = ~_lower_group(lead, (lead < 0) & ~rare)
        lead = RidgeClassifier(features, labels, kept, _STRENGTHS).margins()
    return Suspects(~kept, lead) if len(kept) / 2 < kept.sum() < len(kept) else None


def _starts(features: Floats, labels: Ints, radius: Floats) -> Iterator[Bools]:
    """Subsets likely to be clean: near their class's mean, not crowded, not far along one axis."""
    members = np.eye(labels.max() + 1)[labels]
    means = members.T @ features / (members.sum(axis=0)[:, None] + 1e-9)
    yield _core(margins(features @ means.T - np.vecdot(means, means) / 2, labels), labels)
    yield _lowest_of_each_class(-radius, labels, 0.65)
    distances = np.zeros(len(labels))
    for label in np.unique(labels):
        block = features[labels == label] - means[label]
        along = block[:, np.vecdot(block.T, block.T).argmax()]
        for _ in range(8):  # the power method, for the class's first principal axis
            along = block @ (along @ block)
            along /= np.abs(along).max() or 1
        distances[labels == label] = np.abs(along - np.median(along))
    yield _lowest_of_each_class(distances, labels, 0.7)


def _core(lead: Floats, labels: Ints) -> Bools:
    """The rows of highest margin, and at least a quarter of each class."""
    cut = int((1 - _CORE) * len(lead))
    core: Bools = lead >= np.partition(lead, cut)[cut]
    return core | _lowest_of_each_class(-lead, labels, 0.25)


def _lowest_of_each_class(values: Floats, labels: Ints, share: float) -> Bools:
    order, sizes = np.lexsort((values, labels)), np.bincount(labels)
    cuts = values[order[np.cumsum(sizes) - sizes + (share * sizes).astype(int) - (sizes == 0)]]
    return np.asarray(values <= cuts[labels])


def _lower_group(values: Floats, lower: Bools) -> Bools:
    """Those of `lower` that stay there when EM fits two Gaussians of one variance to the values."""
    shares, count = lower.astype(float), len(values)
    total, squares = values.sum(), values @ values
    for _ in range(8):
        size, part = shares.sum() + 1e-9, shares @ values
        rest = count - size + 2e-9
        low, high = part / size, (total - part) / rest
        variance = max(squares - size * low**2 - rest * high**2, 1e-12) / count
        odds = (low - high) * (values - (low + high) / 2) / variance + np.log(size / rest)
        shares = (1 + np.tanh(odds / 2)) / 2
    return lower & (shares > 0.5)


def _telling_columns(matrix: Any, labels: Ints) -> tuple[float, bool]:
    """How many columns each tell the classes apart, and whether a category leads only a few.

    The number is (ΣF)² / ΣF², where F is a column's variance between the classes, beyond chance,
    over its variance within them.
    """
    count, sizes = len(labels), np.bincount(labels)
    members = scipy.sparse.csr_array((sizes[labels] ** -0.5, (labels, np.arange(count))))
    matrix = matrix.astype(float)
    if not scipy.sparse.issparse(matrix):
        matrix -= matrix[0].copy()  # a large offset would swamp the sums of squares
    level = matrix.sum(axis=0) ** 2 / count
    between = ((members @ matrix) ** 2).sum(axis=0) - level
    whole = (matrix**2).sum(axis=0) - level
    explained = np.minimum(between / np.where(whole > 0, whole, np.inf), 0.999)
    ratios = np.maximum(explained - len(sizes) / count, 0) / (1 - explained)
    distinct = np.unique(ratios.round(9))  # a column and its copies count once
    telling = float(distinct.sum() ** 2 / (distinct @ distinct + 1e-300))
    # The indicators of one category explain at most all of the classes' variance between them.
    if explained.sum() < 1.1 * (np.count_nonzero(sizes) - 1):
        telling = 1.0
    best = matrix[:, [ratios.argmax()]]
    values = np.unique(best if isinstance(best, np.ndarray) else best.toarray())
    return telling, telling < _MANY_COLUMNS and len(values) <= _MOST_LEVELS
