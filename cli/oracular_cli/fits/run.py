"""`oracular run` for a training problem."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oracular import InputError
from oracular.poisoning.problems import TrainingProblem
from oracular_cli.options import Checkpoint, Ignore, Json, Out, Resume, Seconds, Seed, Transpose
from oracular_cli.output import STOPPED_SHORT, check_outputs, print_json, progress

Data = Annotated[
    Path | None,
    typer.Option(help="The training rows: a table, - for stdin, .npz, .svmlight or IDX."),
]
Test = Annotated[Path | None, typer.Option(help="Trusted rows to score the model on.")]


def run(
    problem_type: type[TrainingProblem],
    options: dict[str, Any],
    data: Data = None,
    test: Test = None,
    trusted: Annotated[
        Path | None, typer.Option(help="Rows known to be clean, to confirm or clear the doubts.")
    ] = None,
    ignore: Ignore = None,
    transpose: Transpose = False,
    flags: Annotated[
        Path | None,
        typer.Option(help="Write each row's suspicion, and why it was flagged, to this CSV file."),
    ] = None,
    cleaned: Annotated[
        Path | None, typer.Option(help="Write the data without the flagged rows to this file.")
    ] = None,
    condensed: Annotated[
        Path | None, typer.Option(help="Write the mixed rows, and their weights, as CSV.")
    ] = None,
    driver: Annotated[
        str | None,
        typer.Option(
            help="direct, walk, grassmann, multinomial, or another from `oracular list --all`."
        ),
    ] = None,
    sampler: Annotated[str | None, typer.Option(help="The walk's subspaces. [default: qr]")] = None,
    solver: Annotated[str | None, typer.Option(help="Its black box. [default: newton]")] = None,
    tries: Annotated[int | None, typer.Option(help="Subspaces tried at each step.")] = None,
    theta0: Annotated[float | None, typer.Option(help="Sets --tries, as in Algorithm 2.2.")] = None,
    tolerance: Annotated[float | None, typer.Option(help="Relative accuracy of the loss.")] = None,
    seconds: Seconds = None,
    seed: Seed = 0,
    checkpoint: Checkpoint = None,
    resume: Resume = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Do `oracular run` for a training problem: fit, write the outputs, and print the result."""
    from oracular_cli.fits import flags as flag_files
    from oracular_cli.fits import inputs, text
    from oracular_cli.tables import write_table

    problem = problem_type.from_options(options)
    if condensed and not (problem.rows or str(driver).startswith("multinomial")):
        raise InputError("--condensed needs --rows, the number of mixed rows to write")
    check_outputs(
        [out, flags, cleaned, condensed, checkpoint], inputs.files_of(problem, data, test, trusted)
    )
    training, source = inputs.training_data(problem, data, ignore, transpose)
    test_rows = inputs.test_data(training, test, transpose)
    trusted_rows = inputs.test_data(training, trusted, transpose, "trusted")
    with progress(problem.name) as watch:
        fit = problem.fit(
            training,
            test=test_rows,
            trusted=trusted_rows,
            seed=seed,
            driver=driver,
            sampler=sampler,
            solver=solver,
            tries=tries,
            theta0=theta0,
            tolerance=tolerance,
            seconds=seconds,
            watch=watch,
            keep_on_interrupt=True,
            checkpoint=checkpoint,
            resume=resume,
        )
    try:
        if as_json:
            print_json(fit.summary())
        else:
            typer.echo(text.describe(fit, training))
    finally:  # a closed pipe, as after `| head`, must not cost the files
        if out:
            fit.save(out)
        if flags:
            flag_files.write_flags(flags, fit, training)
        if cleaned:
            flag_files.write_cleaned(cleaned, fit, source)
        if condensed and fit.condensed:
            write_table(condensed, *fit.condensed.table(fit.encoding, fit.classes))
    if condensed and not fit.condensed:
        raise InputError(f"this defence trains on no mixed rows, so {condensed} was not written")
    if fit.stopped_short:
        raise typer.Exit(STOPPED_SHORT)
