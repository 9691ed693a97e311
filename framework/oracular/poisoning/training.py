"""Runs a defence on a problem's learner, and makes a `Fit` of the outcome."""

import math
import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from oracular import registry
from oracular.arrays import Floats, Ints
from oracular.checkpoints import recording
from oracular.datasets.data import Dataset, like
from oracular.deadlines import after, now, time_limit
from oracular.errors import InputError, unknown
from oracular.poisoning.components import DEFENCE
from oracular.poisoning.condensed import Condensed
from oracular.poisoning.confidence import fit_confidence
from oracular.poisoning.fit import Fit, Predictor
from oracular.poisoning.learners import Defence, Defended, Learner, ModelT, Plan
from oracular.poisoning.options import TrainingOptions
from oracular.poisoning.resuming import NotedSettings, identity
from oracular.running import Run, Status, Watcher, acknowledge_interrupt, run_steps
from oracular.subspace.drivers import Settings, find_driver
from oracular.subspace.walk import Iterate

_WEIGHTLESS = 1e-12


@attrs.define
class Session:
    """One clock and one watcher for all the fits that a defence makes."""

    driver: str
    settings: Settings
    deadline: float = math.inf
    watch: Watcher | None = None
    keep_on_interrupt: bool = False
    last: Run[Iterate[Any]] | None = None
    cut_short: Status | None = None

    def run(self, steps: Iterable[Iterate[Any]]) -> Any:
        """The last point. Once time is up, each further fit takes a single step."""
        left = 1e-9 if self.cut_short else max(self.deadline - now(), 1e-9)
        self.last = run_steps(steps, seconds=left, watch=self.watch)
        if self.last.status is Status.INTERRUPTED:
            if not self.keep_on_interrupt:
                raise KeyboardInterrupt
            acknowledge_interrupt()
        if self.last.status in (Status.OUT_OF_TIME, Status.INTERRUPTED):
            self.cut_short = self.cut_short or self.last.status
        return self.last.last.point


class Finished(NamedTuple):
    """The final model of a training run, with its penalty and its mean loss."""

    predictor: Predictor
    penalty: float
    mean_loss: float
    condensed: Condensed | None = None


class Trainer(Learner[ModelT]):
    """A learner whose models can be saved."""

    @abstractmethod
    def finish(self, defended: Defended[ModelT]) -> Finished:
        """Turn what the defence returned into a model that can be saved."""


def train(
    problem: TrainingOptions,
    trainer_for: Callable[[Dataset, Session], Trainer[Any]],
    data: Dataset,
    test: Any,
    rng: np.random.Generator,
    *,
    trusted: Any = None,
    driver: str | None = None,
    seconds: float | None = None,
    watch: Watcher | None = None,
    keep_on_interrupt: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **settings: Any,
) -> Fit:
    """Train on `data` under the problem's defence, and score the model on `test` if given."""
    due, called = after(seconds), now()
    test, trusted = encoded_like(data, test), encoded_like(data, trusted, "trusted")
    plan = Plan.checked(
        problem.defence,
        trim=problem.trim,
        walks=problem.walks,
        partitions=problem.partitions,
        drop=problem.drop,
        trusted=trusted,
    )
    defend: Defence = registry.installed().find(DEFENCE, problem.defence)
    find_driver(driver := driver or ("multinomial" if problem.rows else problem.default_driver))
    given = {name: value for name, value in settings.items() if value is not None}
    started = time.monotonic()
    session = Session(
        driver,
        (NotedSettings if checkpoint else Settings)(
            k=problem.k, steps=problem.steps, rows=problem.rows, **given
        ),
        due,
        watch,
        keep_on_interrupt,
    )
    trainer = trainer_for(data, session)
    this_run = checkpoint and identity(problem, data, trusted, rng, {"driver": driver, **given})
    limit = time_limit(seconds, start_up=1 + now() - called)
    with limit, recording(checkpoint, this_run, resume=resume):
        defended = defend(trainer, plan, rng)
    finished = trainer.finish(defended)
    if problem.rows and finished.condensed is None:
        raise InputError(
            f"rows is for the multinomial driver, but this fit, with the defence "
            f"{problem.defence!r}, was made by {session.driver!r}"
        )
    flagged = np.flatnonzero(defended.flagged)
    flagged = flagged[np.argsort(-defended.suspicion[flagged], kind="stable")]
    last = session.last
    status = session.cut_short or (last.status if last else Status.CONVERGED)
    had_set_length = session.settings.steps and session.settings.tolerance is None
    paid = finished.predictor.penalty_paid()
    kept = _mean_of_kept(problem, data, trainer, defended) if flagged.size else finished.mean_loss
    fit = Fit(
        problem=problem.name,
        parameters=problem.parameters(),
        driver=session.driver,
        predictor=finished.predictor,
        encoding=data.encoding,
        classes=data.classes,
        penalty=finished.penalty,
        mean_loss=finished.mean_loss,
        loss=finished.mean_loss + paid,
        kept_loss=kept + paid,
        confidence=_confidence(problem, data, finished.predictor, defended),
        flagged=data.given_rows(flagged),
        flagged_ids=None if data.ids is None else [data.ids[row] for row in flagged.tolist()],
        flagged_targets=data.targets[flagged],
        reasons=defended.reasons_for(flagged, problem.defence),
        doubts=[attrs.evolve(each, rows=data.given_rows(each.rows)) for each in defended.doubts],
        suspicion=data.for_given_rows(defended.suspicion),
        suggested=data.for_given_rows(defended.suggested),
        unused_rows=len(data.left_out),
        status=status,
        stopped_short=not had_set_length if status is Status.EXHAUSTED else bool(session.cut_short),
        trace=np.array([figures["loss"] for figures in last.trace] if last else []),
        seconds=time.monotonic() - started,
        condensed=finished.condensed,
        notes=[
            *_findings(defended, data),
            *data.notes,
            *(note for each in (test, trusted) if each for note in each.notes),
        ],
    )
    return attrs.evolve(fit, test=fit.score_on(test)) if test else fit


def encoded_like(data: Dataset, rows: Any, role: str = "test") -> Dataset | None:
    """Return further rows, a table or (features, targets), encoded as the training rows were."""
    if rows is None or isinstance(rows, Dataset):
        return rows
    features, targets = rows if isinstance(rows, tuple) else (rows, None)
    return like(data.encoding, data.classes, features, targets, role)


def _mean_of_kept(
    problem: TrainingOptions, data: Dataset, trainer: Trainer[ModelT], defended: Defended[ModelT]
) -> float:
    kept = ~defended.flagged
    losses = np.mean([trainer.losses(model)[kept] for model in defended.models], axis=0)
    return float(row_weights(problem, data, data.targets[kept], data.weights_of(kept)) @ losses)


def _confidence(
    problem: TrainingOptions, data: Dataset, predictor: Predictor, defended: Defended[Any]
) -> float:
    if defended.in_doubt is None:
        return 1.0
    found = predictor.predict(data.features)
    if found.probabilities is None or found.scores is None:
        return 1.0
    rows = ~defended.flagged | defended.in_doubt
    labels = data.targets[rows]
    weights = row_weights(problem, data, labels, data.weights_of(rows))
    return fit_confidence(found.scores[rows], labels, weights)


def _findings(defended: Defended[Any], data: Dataset) -> Iterator[str]:
    for label, count in defended.triggers.items():
        yield (
            f"{count:,} rows of class {data.classes[label]!r} share a pattern that sets them "
            "apart, as a backdoor's trigger would: look at the most suspect rows"
        )


def row_weights(
    problem: TrainingOptions, data: Dataset, targets: Ints, sample_weight: Floats | None = None
) -> Floats:
    """Weights that add up to 1, for rows with these targets and sample weights.

    The problem's class weights multiply the sample weights.
    """
    chosen = problem.class_weight
    weights = np.ones(len(targets)) if sample_weight is None else sample_weight
    if chosen is not None and not data.classes:
        raise InputError(f"{problem.name} has no classes to weigh")
    if isinstance(chosen, dict):
        names = [str(label) for label in data.classes]
        if strange := [name for name in chosen if name not in names]:
            raise unknown("class", strange[0], names)
        by_class = np.array([chosen.get(name, 1.0) for name in names])
        if not by_class.any():
            raise InputError("class_weight gives every class the weight 0")
        # A part or a batch may hold only weightless rows, and still needs a mean loss.
        weights = weights * np.where(by_class, by_class, _WEIGHTLESS * by_class.max())[targets]
    elif chosen is not None:
        weights = weights / np.bincount(targets, weights)[targets]
    return np.asarray(weights / weights.sum())
