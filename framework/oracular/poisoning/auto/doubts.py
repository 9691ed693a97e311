"""Finds the groups whose targets look tampered with, and puts each to the trusted rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from oracular.arrays import Bools, Floats, Ints
from oracular.deadlines import check_time
from oracular.poisoning.auto.explanations import Explanations
from oracular.poisoning.auto.gaps import about
from oracular.poisoning.auto.groups import FEWEST, LARGEST, Condition, Groups
from oracular.poisoning.auto.ridge import robust_sd
from oracular.poisoning.auto.table import RobustFit, TrainingTable, has_ratios, log_ratios
from oracular.poisoning.doubts import Doubt, Verdict
from oracular.poisoning.thinning import some_of

_PRIOR_ROWS = 40  # with no evidence, added to a group before its evidence is taken by the row
_LEAST_EVIDENCE = 7.5  # a log-likelihood ratio
_MOST_DOUBTS = 5
_SHORTLIST, _REFINED = 6, 3
_MOST_CELLS = 2**21  # that are searched
_STIFF = 0.05  # a penalty, for each row, under which no small group can fit itself
_DECISIVE = 3.0  # the log-likelihood ratio by which trusted rows clear a doubt
_CHANCE = 0.01  # that they confirm a doubt about a natural group, at most


class Candidate(NamedTuple):
    """A possible doubt, with its evidence and the columns that define it."""

    evidence: float  # a log-likelihood ratio
    doubt: Doubt
    fields: frozenset[int] = frozenset()

    def overlaps(self, other: "Candidate") -> bool:
        """Whether the two share a column, or over 30% of the smaller one's rows."""
        rows, others = self.doubt.rows, other.doubt.rows
        shared = len(np.intersect1d(rows, others, assume_unique=True))
        return bool(self.fields & other.fields) or shared > 0.3 * min(len(rows), len(others))


def ranked(candidates: list[Candidate]) -> list[Doubt]:
    """Return the best supported account of each set of rows, the most evidence by the row first."""
    chosen: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: -each.evidence / len(each.doubt.rows) ** 0.5):
        is_shown = each.evidence >= _LEAST_EVIDENCE + 0.02 * len(each.doubt.rows)
        if is_shown and not any(map(each.overlaps, chosen)):
            chosen.append(each)
    chosen.sort(key=lambda each: -each.evidence / (len(each.doubt.rows) + _PRIOR_ROWS))
    return [each.doubt for each in chosen[:_MOST_DOUBTS]]


def doubted_groups(table: TrainingTable, kept: Bools, rivals: Explanations) -> Iterator[Candidate]:
    """Yield the groups, named by one or two conditions, that tampering explains best."""
    padded = table.padded(kept)
    for rule in _shortlist(table, kept, rivals):
        check_time()
        members = np.logical_and.reduce([each.holds(table.values) for each in rule])
        members[: table.count] &= kept
        rows = np.flatnonzero(members)
        predictions, is_training = rivals.ridge.without(rows), padded[rows]
        terms = rivals.log_likelihoods(rows, predictions)
        sums = terms @ is_training
        # Natural trends bend at the ends of a column, and natural interactions are commoner still.
        discount = 3 if len(rule) > 1 else 1 if rule[0].relation == "=" else 2
        # Nature seldom gives a whole group one target.
        is_pure = not np.ptp(table.targets[rows[is_training]])
        evidence = float(rivals.evidence(sums)) / discount * (1.4 if is_pure else 1)
        if evidence <= 0:
            continue
        words = [each.words(table.sources[each.column]) for each in rule]
        own = rows[is_training]
        claim = rivals.describe(own, predictions[is_training])
        support = terms[rivals.natural + sums[rivals.natural :].argmax()] - terms[0]
        odd = support > 0
        doubt = Doubt(
            "+".join(_name(each) for each in words),
            f"{len(own):,} rows with {' and '.join(words)} {claim}",
            own,
            _verdict(odd[is_training], odd[~is_training], support[~is_training].sum()),
            int(np.sum(~is_training)),
        )
        fields = frozenset(table.fields[each.column] for each in rule)
        yield Candidate(evidence, doubt, fields)


def doubted_ratios(table: TrainingTable, kept: Bools, model: RobustFit) -> Iterator[Candidate]:
    """Yield the targets that form a second, smaller peak in the ratio of target to prediction."""
    usable = (table.targets > 0) & (model.is_log | (table.targets - model.errors > 3 * model.sd))
    training = table.padded(kept) & usable
    if training.sum() < 50 or not has_ratios(table.targets[: table.count]):
        return
    ratios = log_ratios(table.targets, model.predictions, training)
    ratios = ratios - np.median(ratios[training])
    sd = max(robust_sd(ratios[training], 0.5), 0.01)
    bins, counts = np.unique(np.round(ratios[training] / sd * 5), return_counts=True)
    z = bins / 5
    shifts = np.geomspace(max(2.5, np.log(1.4) / sd), max(np.abs(z).max(), 3, np.log(1.5) / sd), 30)
    shifts = np.r_[shifts, -shifts]
    shares = np.array([0.005, 0.015, 0.03, 0.06, 0.12])[:, None, None]
    natural = max(
        float(np.log(_skewed_t(z, degrees, left, right)) @ counts)
        for degrees in (2, 4, 10)
        for left in (0.9, 1.1, 1.4)
        for right in (0.9, 1.1, 1.4)
    )
    best = -np.inf, 0.0, 0.0
    for degrees in (4, 15):
        scale = 0.92 if degrees == 4 else 0.95
        peaks = _skewed_t(z - shifts[:, None], degrees, scale, scale)
        totals = (
            np.log((1 - shares) * _skewed_t(z, degrees, scale, scale) + shares * peaks) @ counts
        )
        share, at = np.unravel_index(totals.argmax(), totals.shape)
        best = max(best, (float(totals.max()), float(shifts[at]), float(shares[share, 0, 0])))
    total, shift, share = best
    along = ratios / sd * np.sign(shift)
    size = abs(shift)
    odd = (along > min(size / 2 + np.log(1 / share) / size, size - 0.5)) & (
        along < max(size + 3, 1.3 * size)
    )
    rows, trusted = np.flatnonzero(odd & training), odd[table.count :][usable[table.count :]]
    if total > natural and len(rows) >= FEWEST:
        factor = about(np.exp(np.median(ratios[rows])))
        rate = len(rows) / training.sum()
        by_nature = max(rate - 0.8 * share, rate / 10)
        support = np.where(trusted, np.log(rate / by_nature), np.log((1 - rate) / (1 - by_nature)))
        doubt = Doubt(
            f"times-{factor}",
            f"{len(rows):,} targets are about {factor} times their prediction",
            rows,
            _verdict(odd[training], trusted, support.sum()),
            len(trusted),
        )
        # A second peak is rare above the predictions, but small targets often make one below.
        yield Candidate((total - natural) * (3 if shift > 0 else 0.5), doubt)


def _shortlist(
    table: TrainingTable, kept: Bools, rivals: Explanations
) -> list[tuple[Condition, ...]]:
    """The likeliest conditions and pairs of them, under a fit too stiff to absorb a group."""
    rows = np.flatnonzero(kept)[some_of(int(kept.sum()), _MOST_CELLS // len(table.sources))]
    groups = Groups(table, rows)
    tests = groups.conditions
    terms = rivals.log_likelihoods(rows, rivals.ridge.under(_STIFF * rivals.ridge.total)[rows])
    terms = np.r_[terms - terms[0], [terms[0] - terms[0].mean(), np.ones(len(rows))]].T.copy()

    def scored(within: Ints | slice) -> tuple[Floats, Floats]:
        """Each condition's evidence among these rows, and how ill its rows are predicted."""
        *sums, likelihoods, sizes = groups.sums(terms, within)
        evidence = rivals.evidence(np.array(sums))
        evidence[(sizes < FEWEST) | (sizes > LARGEST * len(rows))] = -np.inf
        return evidence / (sizes + _PRIOR_ROWS) ** 0.5, -likelihoods / np.sqrt(sizes + _PRIOR_ROWS)

    evidence, misfit = scored(slice(None))
    found: list[tuple[Condition, ...]] = [(tests[at],) for at in _best(evidence, tests, _SHORTLIST)]
    for first in _best(misfit, tests, _REFINED):
        check_time()
        jointly = scored(np.flatnonzero(tests[first].holds(table.values)[rows]))[0]
        second = int(jointly.argmax())
        if jointly[second] > max(1.3 * evidence[first], 1.3 * evidence[second], 1):
            found.append(tuple(sorted([tests[first], tests[second]])))
    return list(dict.fromkeys(found))


def _best(scores: Floats, tests: list[Condition], count: int) -> list[int]:
    """The places of the highest positive scores, with one for each column and relation."""
    chosen: dict[tuple[int, str], int] = {}
    for at in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0.05)].tolist():
        chosen.setdefault(tests[at][:2], at)
    return list(chosen.values())[:count]


def _verdict(odd: Bools, trusted_odd: Bools, support: float) -> Verdict:
    """What the trusted rows make of a doubt.

    `odd` marks the training rows that look tampered with, and `trusted_odd` the trusted ones.
    `support` is the log-likelihood ratio, on the trusted rows, of what the training rows show
    against what was predicted for them. To confirm a doubt drops rows, so that also needs the
    trusted rows to be odd significantly less often than the training rows (Fisher's exact test).
    """
    hits, count = int(trusted_odd.sum()), len(trusted_odd)
    if not count:
        return "undecided"
    from scipy.stats import hypergeom  # slow to import, and needed only with trusted rows

    differ = hypergeom.cdf(hits, count + len(odd), hits + int(odd.sum()), count) < _CHANCE
    if differ and support < 0:
        return "confirmed"
    return "cleared" if support > _DECISIVE and not differ else "undecided"


def _skewed_t(z: Floats, degrees: float, left: float, right: float) -> Floats:
    """The density of Student's t, with a scale for each side."""
    peak = np.exp(gammaln((degrees + 1) / 2) - gammaln(degrees / 2)) / np.sqrt(degrees * np.pi)
    scaled = z / np.where(z < 0, left, right)
    return np.asarray(2 * peak / (left + right) * (1 + scaled**2 / degrees) ** -((degrees + 1) / 2))


def _name(words: str) -> str:
    for relation in ("=", "<=", ">="):
        words = words.replace(f" {relation} ", relation)
    return words.replace(" is missing", "=missing")
