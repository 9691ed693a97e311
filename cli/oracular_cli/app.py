"""Puts the commands together, and turns errors into a line and an exit status."""

import importlib.metadata
import io
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer

from oracular import NoResultInTime, OracularError
from oracular_cli.clock import timing_the_command
from oracular_cli.commands import (
    apply,
    audit,
    check,
    export,
    infer,
    new_plugin,
    report,
    reproduce,
    run,
    sample_size,
    sweep,
    verify,
)
from oracular_cli.commands import list as list_
from oracular_cli.output import BAD_INPUT, STOPPED_SHORT, printable

app = typer.Typer(
    help="Minimax estimators with certified bounds, and optimisation through subspaces.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    # An unset --help makes typer import pydantic to check it, which is a quarter of `list`'s time.
    context_settings={"default_map": {"help": False, "list": {"help": False}}},
)
app.command("list")(list_.command)
app.add_typer(run.command, name="run", help="Solve a problem.")
app.add_typer(infer.command, name="infer", help="Estimate, with a confidence interval and a test.")
app.add_typer(
    sample_size.command, name="sample-size", help="Find the fewest observations for a goal."
)
app.command("apply")(apply.command)
app.command("verify")(verify.command)
app.command("report")(report.command)
app.command("export")(export.command)
app.add_typer(
    audit.command,
    name="audit",
    help="Try every defence against every attack on your data, or those that you list.",
)
app.add_typer(sweep.command, name="sweep", help="Solve a problem for many options and seeds.")
app.command("reproduce")(reproduce.command)
app.command("new-plugin")(new_plugin.command)
app.add_typer(check.command, name="check", help="Run the conformance checks on a problem.")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"oracular {importlib.metadata.version('oracular')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Runs one command, by default that of `sys.argv`, and exits with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cp1252, for one, has no Greek
    try:
        with warnings.catch_warnings(), timing_the_command():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="oracular")
    except NoResultInTime as error:
        _fail(str(error), STOPPED_SHORT)
    except OracularError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory: use a smaller size or fewer rows, or allow more memory")
    except OSError as error:  # such as a full disk behind `> FILE`
        _fail(str(error))


def _show_warning(message: Warning | str, category: type[Warning], *source: Any, **_: Any) -> None:
    """A warning meant for users is one line. Any other says which line of code it came from."""
    if issubclass(category, UserWarning):
        typer.echo(f"Warning: {printable(str(message))}", err=True)
    else:
        typer.echo(warnings.formatwarning(message, category, *source[:2]), nl=False, err=True)


def _fail(cause: str, status: int = BAD_INPUT) -> NoReturn:
    typer.echo(f"Error: {printable(cause)}", err=True)
    sys.exit(status)
