"""`oracular audit` for a training problem."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from oracular.deadlines import time_limit
from oracular.poisoning.problems import TrainingProblem
from oracular.running import Watcher, run_steps
from oracular_cli.clock import start_up_seconds
from oracular_cli.fits.run import Data, Test
from oracular_cli.options import Ignore, Json, Out, Seconds, Seed, Transpose
from oracular_cli.output import STOPPED_SHORT, check_outputs, print_json, printable, progress, table

if TYPE_CHECKING:
    from oracular.poisoning.audit import Audit

_MOST_CLASSES_SHOWN = 12
_LISTS = (
    "Only these attacks, as a comma list such as flips,patch. In an audit --defence takes such a "
    "list too, as in none,auto. By default, each is all that suit the model."
)


def audit(
    problem_type: type[TrainingProblem],
    options: dict[str, Any],
    data: Data = None,
    test: Test = None,
    ignore: Ignore = None,
    transpose: Transpose = False,
    share: Annotated[
        float | None,
        typer.Option(help="The share of rows that an attack replaces: 0.2, or for mlp 0.03."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="Runs to average over.")] = 3,
    sample: Annotated[int, typer.Option(min=20, help="Most training rows in a run.")] = 2000,
    attack: Annotated[str | None, typer.Option(help=_LISTS)] = None,
    seconds: Seconds = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Do `oracular audit`: train under each defence and attack, and print the scores."""
    from oracular.poisoning import audit as auditing
    from oracular_cli.fits import inputs

    defences = _names(options.pop("defence", None))
    problem = problem_type.from_options(options)
    check_outputs([out], inputs.files_of(problem, data, test))
    training, _ = inputs.training_data(problem, data, ignore, transpose)
    with (
        time_limit(seconds, start_up=start_up_seconds()),
        progress(f"audit of {problem.name}") as show,
    ):
        tally = _Tally(show, runs)
        steps = auditing.audit(
            problem,
            training,
            np.random.default_rng(seed),
            test=inputs.test_data(training, test, transpose),
            share=share,
            runs=runs,
            most_rows=sample,
            defences=defences,
            attacks=_names(attack),
            watch=tally.after_step,
        )
        found = run_steps(steps, seconds=seconds, watch=tally.after_run).last
    try:
        if as_json:
            print_json(found.summary())
        else:
            typer.echo(_describe(found))
    finally:  # a closed pipe must not cost the file
        if out:
            found.save(out)
    if not found.converged:
        raise typer.Exit(STOPPED_SHORT)


class _Tally:
    """Shows how far the whole audit has come, where each fit knows only its own steps."""

    def __init__(self, show: Watcher, runs: int) -> None:
        self._show, self._runs, self._started = show, runs, time.monotonic()
        self._runs_done = self._fits = self._fits_a_run = 0

    def after_step(self, step: int, figures: Mapping[str, float]) -> None:
        self._fits += step == 1
        shown = {"run": self._runs_done + 1, "of": self._runs}
        if self._fits_a_run:
            left = max(self._fits_a_run * self._runs / self._fits - 1, 0)
            shown["seconds left"] = round(left * (time.monotonic() - self._started))
        self._show(self._fits, shown)

    def after_run(self, run: int, figures: Mapping[str, float]) -> None:
        self._runs_done, self._fits_a_run = run, self._fits // run


def _names(listed: str | None) -> list[str]:
    return [name.strip() for name in listed.split(",")] if listed else []


def _describe(found: "Audit") -> str:
    attacks = list(found.scores[found.best])

    def shown(value: float | None) -> str:
        return "-" if value is None else f"{100 * value:.1f}" if found.classes else f"{value:.4g}"

    measure = "Accuracy in per cent" if found.classes else "RMS error"
    scores = [
        [name, *(shown(found.mean(name, attack)) for attack in attacks), shown(found.worst(name))]
        for name in found.scores
    ]
    parts = [
        f"{measure}, with {found.share:.0%} of rows poisoned (mean of {found.runs} runs)",
        table([["defence", *attacks, "worst"], *scores]),
    ]
    if backdoors := list(found.breaches[found.best]):
        breaches = [
            [name, *(" / ".join(map(shown, found.breach(name, each))) for each in backdoors)]
            for name in found.breaches
        ]
        parts += [
            "\nOn rows with the trigger: accuracy / success of the attack",
            table([["defence", *backdoors], *breaches]),
        ]
    if found.classes:
        recalls = {d: np.array([found.recalls(d, a) for a in attacks], float) for d in found.scores}
        known = np.flatnonzero(np.isfinite(recalls[found.best][0]))
        weakest = np.sort(known[np.argsort(recalls[found.best][0, known])[:_MOST_CLASSES_SHOWN]])
        cells = [
            [name, *(f"{shown(rows[0, at])} / {shown(rows[:, at].min())}" for at in weakest)]
            for name, rows in recalls.items()
        ]
        which = "by class" if len(weakest) == len(known) else "of the weakest classes"
        header = ["defence", *(str(found.classes[at]) for at in weakest)]
        parts += [f"\nRecall {which}: clean / under the worst attack", table([header, *cells])]
    parts.append(f"\nBest worst case: {found.best}")
    return "\n".join([*parts, *(f"Note: {printable(note)}" for note in found.notes)])
