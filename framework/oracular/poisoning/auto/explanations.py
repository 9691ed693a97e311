"""Rival explanations of a group's targets, given what the other rows predict for them.

Nature shifts a group's odds or mean by a moderate amount. Tampering sets, flips or scales its
targets. Each explanation gives every row a log-likelihood, so a group's is a sum over its rows.
"""

from abc import ABC, abstractmethod

import numpy as np

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.auto.gaps import about
from oracular.poisoning.auto.ridge import LeaveOneOutRidge
from oracular.poisoning.auto.table import RobustFit, TrainingTable

_SHARES = np.array([0.5, 0.9, 0.999])  # of a group's labels, that were tampered with
_NATURAL_ODDS = 2.5  # the factor by which nature may shift a class's odds
_AGAINST_A_SHIFT = 3.0  # prior log-odds: most groups are as the other rows predict
_MOST_CLASSES = 10  # that labels may have been set to
# Shifts and scales of a group's residuals, in standard deviations:
_NATURAL = np.array([(shift, scale) for shift in (0, -1.5, 1.5) for scale in (1, 2)])
_TAMPERED = np.array(
    [(0, 5), *((sign * k, 0.8 + k / 8) for k in (2.5, 4, 7, 12) for sign in (1, -1))]
)


class Explanations(ABC):
    """The likelihoods of some rows' targets, given a ridge fit's (rows, outputs) predictions."""

    ridge: LeaveOneOutRidge
    natural: int  # how many of the explanations, which come first, are natural

    @abstractmethod
    def log_likelihoods(self, rows: Ints, predictions: Floats) -> Floats:
        """Return (explanations, rows). The first is that the predictions are right."""

    @abstractmethod
    def describe(self, rows: Ints, predictions: Floats) -> str:
        """Return the end of a sentence whose subject is the rows."""

    def evidence(self, sums: Floats) -> Floats:
        """Return the log-likelihood ratio for tampering, from (explanations, ...) sums of rows."""
        natural = np.maximum(sums[0], sums[1 : self.natural].max(axis=0) - _AGAINST_A_SHIFT)
        return np.asarray(sums[self.natural :].max(axis=0) - natural)


class OfLabels(Explanations):
    """Labels that were set to one class, or flipped, in all or some of a group."""

    def __init__(self, table: TrainingTable, kept: Bools) -> None:
        self.table, self.model = table, table.classifier(kept)
        self.ridge = self.model.ridge
        self.common = np.argsort(-self.model.counts, kind="stable")[:_MOST_CLASSES]
        self.natural = 2 + 2 * len(self.common)

    def log_likelihoods(self, rows: Ints, predictions: Floats) -> Floats:
        labels, classes = self.table.targets[rows], len(self.model.counts)
        chances = (0.98 * self.model.probabilities(predictions) + 0.02 / classes).T
        own, is_class = chances[labels, np.arange(len(rows))], labels == self.common[:, None]
        natural = [own, np.sqrt(own) / np.sqrt(chances).sum(axis=0)]
        for factor in (_NATURAL_ODDS, 1 / _NATURAL_ODDS):
            natural += [
                own * (1 + (factor - 1) * is_class) / (1 + (factor - 1) * chances[self.common])
            ]
        changed = np.vstack([is_class, (1 - own) / (classes - 1)])
        tampered = [(1 - share) * own + share * changed for share in _SHARES]
        return np.asarray(np.log(np.vstack(natural + tampered)))

    def describe(self, rows: Ints, predictions: Floats) -> str:
        labels, chances = self.table.targets[rows], self.model.probabilities(predictions)
        shares, expected = (
            np.bincount(labels, minlength=chances.shape[1]) / len(rows),
            chances.mean(axis=0),
        )
        label = int(np.argmax(shares - expected))
        errors, usual = np.mean(chances.argmax(axis=1) != labels), 1 - chances.max(axis=1).mean()
        if shares[label] < 0.9 and errors - usual > 1.2 * (shares[label] - expected[label]):
            rate = f"{errors:.0%} of the time, where {usual:.0%} is expected"
            return f"go against the other rows' prediction {rate}"
        amount = "all" if shares[label] == 1 else f"{min(shares[label], 0.99):.0%}"
        name = self.table.classes[label]
        return f"are {amount} {name!r}, where the other rows predict {expected[label]:.0%}"


class OfValues(Explanations):
    """Targets that were set to one value, or moved or spread by many standard deviations."""

    natural = len(_NATURAL)

    def __init__(self, table: TrainingTable, kept: Bools, model: RobustFit) -> None:
        self.table, self.model, self.ridge = table, model, model.ridge
        values, counts = np.unique(table.targets[: table.count][kept], return_counts=True)
        # A value that targets were set to is commoner than those beside it.
        excess = counts - np.convolve(np.pad(counts, 1, "edge"), [0.5, 0, 0.5], "valid")
        self.common = values[
            np.argsort(-excess / np.sqrt(counts) * (counts < kept.sum() / 4), kind="stable")[:4]
        ]
        errors = model.errors[: table.count][
            kept & ((table.targets[: table.count] > 0) | (not model.is_log))
        ]
        self.sd = max(
            model.sd, 0.6 * float(np.clip(errors, *np.quantile(errors, [0.05, 0.95])).std())
        )

    def log_likelihoods(self, rows: Ints, predictions: Floats) -> Floats:
        z = (self.ridge.targets[rows] - predictions)[:, 0] / self.sd
        if self.model.is_log:
            z = np.where(self.table.targets[rows] > 0, z, 0)
        shifts, scales = np.r_[_NATURAL, _TAMPERED].T[:, :, None]
        spread = -2.5 * np.log1p(((z - shifts) / scales) ** 2 / 4) - np.log(scales)  # Student's t
        is_set = self.table.targets[rows] == self.common[:, None]
        best = spread[: self.natural].max(axis=0)
        return np.vstack([spread, best + np.where(is_set, 0.3 + 1.2 * (np.abs(z) > 1), -4)])

    def describe(self, rows: Ints, predictions: Floats) -> str:
        targets, errors = self.table.targets[rows], (self.ridge.targets[rows] - predictions)[:, 0]
        usual = np.median(predictions)
        if (share := np.mean(targets == (value := np.median(targets)))) >= 0.8:
            amount = "all" if share == 1 else "nearly all"
            expected = about(np.exp(usual) if self.model.is_log else usual)
            found = f"{amount} have the target {value:.10g}"
            return f"{found}, where the other rows predict about {expected}"
        if abs(np.sign(errors).mean()) < 0.6:
            factor = about(np.sqrt(np.mean(errors**2)) / self.sd)
            return f"miss the other rows' prediction by {factor} times the usual error"
        if self.model.is_log:
            factor = np.exp(np.median(errors))
        elif targets.min() > 0 and predictions.min() > 0:
            factor = np.median(targets / predictions[:, 0])
        else:
            side = "above" if np.median(errors) > 0 else "below"
            amount = about(abs(np.median(errors)))
            return f"have targets about {amount} {side} the other rows' prediction"
        return f"have targets about {about(factor)} times the other rows' prediction"
