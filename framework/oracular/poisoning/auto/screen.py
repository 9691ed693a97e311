"""The steps of the default defence, in order. Each looks at the rows that the last one kept."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from oracular.arrays import Bools, Floats, Ints
from oracular.poisoning.auto import copies, gaps
from oracular.poisoning.auto.doubts import doubted_groups, doubted_ratios, ranked
from oracular.poisoning.auto.explanations import Explanations, OfLabels, OfValues
from oracular.poisoning.auto.labels import noisy_labels, wrong_labels
from oracular.poisoning.auto.neighbours import clumps, nearest_neighbours
from oracular.poisoning.auto.ridge import robust_sd, unexpected
from oracular.poisoning.auto.table import RobustFit, TrainingTable
from oracular.poisoning.auto.triggers import Screening
from oracular.poisoning.auto.values import wrong_values
from oracular.poisoning.doubts import Doubt
from oracular.poisoning.learners import Plan, Sketch
from oracular.poisoning.thinning import some_of

_FIRST_LOOK = 800  # rows
_TRIED_AS_COPIES = 3  # groups


class Screen:
    """What has been found out about some rows.

    Args:
        targets: (rows,) class numbers or real values.
        classes: The number of classes, or 0 for a regression.
        keys: (rows,) numbers that only rows with equal features share.

    Attributes:
        kept: The rows that no step has dropped.
        reasons: Why each of the others was dropped.
        rejected: The rows dropped because a model rejects their labels.
        scattered: Those of them that could yet be natural noise.
    """

    def __init__(self, targets: NDArray[Any], classes: int, keys: NDArray[Any]) -> None:
        self.targets, self.classes, self.keys = targets, classes, keys
        self.kept, self.reasons = np.ones(len(keys), bool), np.full(len(keys), "", object)
        self.rejected, self.scattered = ~self.kept, ~self.kept
        self._fitted: tuple[int, RobustFit] | None = None

    def with_sketch(self, sketch: Sketch, table: TrainingTable | None) -> None:
        """Screen the rows of a linear model."""
        self._drop_slips(table)
        self._drop(
            gaps.remote_rows(sketch.remoteness, table), "its values are far beyond the others'"
        )
        self._drop_copies(table, sketch.features)
        rows = np.flatnonzero(self.kept)
        sample = rows[some_of(len(rows), max(_FIRST_LOOK, 60 * self.classes))]
        # Poison that bends a fit shows in a sample too, and most tables have none.
        trial = Screen(self.targets, self.classes, self.keys)
        if len(rows) < 1.3 * len(sample) or trial._drop_contradicted(sketch, sample):
            self._drop_contradicted(sketch, rows)
        if table:
            self._drop_targets(table, gaps.gross_errors)

    def with_black_box(self, held_out: Floats, table: TrainingTable | None) -> None:
        """Screen the rows of a model by its held-out probabilities or values."""
        if table:
            self._drop_slips(table)
            self._drop_copies(table, table.ranks[: table.count])
            self._drop_targets(table, gaps.gross_errors)
        elif not self.classes:
            for find in (gaps.gross_ratios, gaps.gross_errors):
                self._drop_each(find(self.targets, self.kept, held_out, None))
        if self.classes:
            rows = np.flatnonzero(self.kept)
            columns = table.ranks[rows] if table else None
            wrong = noisy_labels(held_out[rows], self.targets[rows], columns)
            self._reject(rows[wrong], is_scattered=True)

    def with_network(self, backdoors: Screening, table: TrainingTable | None) -> None:
        """Screen the rows of a network, given what the search for backdoors found."""
        self._drop(backdoors.marked, "it shares a pattern with others of its class, like a trigger")
        self._drop(backdoors.flagged, "its nearest neighbours contradict its label")
        if table:
            self._drop_slips(table)
            self._drop_copies(table, table.ranks[: table.count])

    def settle_doubts(self, table: TrainingTable | None, plan: Plan) -> list[Doubt]:
        """Return the doubts, and drop those that the trusted rows confirm or the plan names."""
        doubts = self._doubts(table) if table else []
        named = plan.doubts_to_drop([each.name for each in doubts])
        for at, doubt in enumerate(doubts):
            if is_dropped := doubt.name in named or doubt.verdict == "confirmed":
                why = "was dropped by name" if doubt.name in named else "the trusted rows confirm"
                self._drop(doubt.rows, f"it is in the doubt {doubt.name}, which {why}")
            verdict = doubt.verdict if plan.trusted else None
            doubts[at] = attrs.evolve(doubt, verdict=verdict, dropped=is_dropped)
        return doubts

    def _drop_contradicted(self, sketch: Sketch, rows: Ints) -> bool:
        """Drop the clumps among these rows, and what a robust fit rejects. Say if there are any."""
        features, targets = sketch.features[rows], self.targets[rows]
        neighbours = nearest_neighbours(features)
        clumped = rows[clumps(features, targets, neighbours, self._tolerance)]
        self._drop(clumped, "it is in a tight clump whose targets the other rows contradict")
        if not self.classes:
            wrong = rows[wrong_values(features, targets, neighbours)]
            self._drop(wrong, "its target runs against a robust fit to the other rows")
        elif found := wrong_labels(
            features, targets, neighbours, lambda some: sketch.columns(rows[some])
        ):
            self._reject(rows[found.rows], is_scattered=found.could_be_noise(neighbours))
        return not self.kept[rows].all()

    def _drop_slips(self, table: TrainingTable | None) -> None:
        if table:
            self._drop_each(gaps.gross_values(table))
            self._drop_targets(table, gaps.gross_ratios)

    def _drop_targets(
        self, table: TrainingTable, find: Callable[..., Iterable[tuple[Bools, str]]]
    ) -> None:
        if not self.classes:
            predictions = self._regression(table).predictions[: table.count]
            self._drop_each(find(self.targets, self.kept, predictions, table.ranks[: table.count]))

    def _regression(self, table: TrainingTable) -> RobustFit:
        """The flexible model of the kept rows, which is fitted again only if they have changed."""
        if self._fitted is None or self._fitted[0] != self.kept.sum():
            self._fitted = int(self.kept.sum()), table.regression(self.kept)
        return self._fitted[1]

    def _drop_copies(self, table: TrainingTable | None, features: Floats) -> None:
        rows = np.flatnonzero(self.kept)
        targets, tolerance = self.targets[rows], self._tolerance
        repeated = copies.repeated_rows(
            self.keys[rows],
            targets,
            tolerance,
            lambda kept: unexpected(features[rows], targets, kept),
        )
        self._drop(rows[repeated], "it is one of many copies of a row, under a contradicted target")
        if table:
            self._drop_each(copies.contradicting_twins(table, self.kept, tolerance))

    def _doubts(self, table: TrainingTable) -> list[Doubt]:
        """A group that proves to be near copies of other rows is dropped, and is no doubt."""
        rivals: Explanations
        if self.classes:
            ratios, rivals = [], OfLabels(table, self.kept)
        else:
            model = self._regression(table)
            ratios = list(doubted_ratios(table, self.kept, model))
            rivals = OfValues(table, self.kept, model)
        groups = list(doubted_groups(table, self.kept, rivals))
        groups.sort(key=lambda each: -each.evidence / len(each.doubt.rows))
        for doubt in (each.doubt for each in groups[:_TRIED_AS_COPIES] if each.evidence > 1):
            if len(rows := copies.near_copies(table, doubt.rows, self.kept, self._tolerance)):
                reason = f"it has {doubt.name}, and nearly copies a row that has another target"
                self._drop(rows, reason)
                return self._doubts(table)
        return ranked(ratios + groups)

    @property
    def _tolerance(self) -> float:
        """The most by which two targets differ and still agree."""
        targets = self.targets[self.kept]
        return 0.0 if self.classes else 0.5 * robust_sd(targets - np.median(targets))

    def _reject(self, rows: Ints, *, is_scattered: bool) -> None:
        self.rejected[rows], self.scattered[rows] = True, is_scattered & self.kept[rows]
        self._drop(rows, "a fit to the other rows firmly rejects its label")

    def _drop_each(self, findings: Iterable[tuple[Bools, str]]) -> None:
        for rows, reason in findings:
            self._drop(rows, reason)

    def _drop(self, rows: Bools | Ints, reason: str) -> None:
        """A row keeps its first reason."""
        self.reasons[rows] = np.where(self.kept[rows], reason, self.reasons[rows])
        self.kept[rows] = False
