"""Turns a problem's fields into command-line options, and holds the options that commands share."""

import contextlib
import inspect
import sys
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import attrs
import typer
import typer.core
import typer.main

from oracular import InputError, Problem, load, registry
from oracular.models.files import file_and_name, is_model_file, problem_in_file
from oracular_cli.output import only_json_on


def _reserve_stdout(context: typer.Context, as_json: bool) -> bool:
    if as_json:
        context.with_resource(only_json_on(sys.stdout))
    return as_json


Json = Annotated[
    bool,
    typer.Option(
        "--json", help="Print one JSON object and nothing else.", callback=_reserve_stdout
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
Seconds = Annotated[
    float | None, typer.Option(help="Stop after this long, with the best result so far.")
]
Checkpoint = Annotated[Path | None, typer.Option(help="Keep the run's progress in this file.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from --checkpoint, if it exists.")]
Out = Annotated[Path | None, typer.Option(help="Save the result to this file.")]
Ignore = Annotated[
    str | None, typer.Option(metavar="COLS", help="Columns of the table to leave out, with commas.")
]
Transpose = Annotated[
    bool, typer.Option("--transpose", help="Read the table's rows as its columns.")
]
ResultFile = Annotated[Path, typer.Argument(help="A file saved by `oracular run --out`.")]
ModelFile = Annotated[
    str | None,
    typer.Option(metavar="FILE.py:NAME", help="Your own model, if the result is of one."),
]

Handler: TypeAlias = Callable[..., None]
"""Takes the problem's class, the problem's options that were given, and then its own options."""


def find_problem(name: str) -> type[Problem]:
    """A registered problem, or the model that `FILE.py:NAME` names."""
    if is_model_file(name):
        return problem_in_file(name)
    found: type[Problem] = registry.installed().find(registry.PROBLEM, name)
    return found


def files_of_result(path: Path, model: str | None) -> list[Path]:
    """What `open_result` reads."""
    return [path, *([file_and_name(model)[0]] if model else [])]


def open_result(path: Path, model: str | None) -> Any:
    """A saved result, joined with the user's model if one is named."""
    saved = load(path)
    if model is None:
        return saved
    if not hasattr(saved, "with_model") or not is_model_file(model):
        raise InputError("--model takes FILE.py:NAME, and is for the result of a model")
    options = saved.problem.parameters() if saved.kind == "game" else saved.parameters
    return saved.with_model(problem_in_file(model).from_options(options))


def for_each_problem(
    handler_for: Callable[[type[Problem]], Handler | None],
    build: Callable[[str, type[Problem], Handler], Any] | None = None,
) -> typer.Typer:
    """A command whose first word names a problem. None from `handler_for` leaves a problem out.

    `build` makes the command for that word, where it is to do more than call the handler.
    """

    class ProblemGroup(typer.core.TyperGroup):
        def list_commands(self, ctx: Any) -> list[str]:
            found, names = registry.installed(), []
            for name in found.names(registry.PROBLEM):
                with contextlib.suppress(InputError, AttributeError):  # its kind is none of ours
                    if handler_for(found.find(registry.PROBLEM, name)):
                        names.append(name)
            return names

        def format_commands(self, ctx: Any, formatter: Any) -> None:
            """Builds no problem's command, so that one with faulty options spoils no other."""
            entries = registry.installed().entries
            with formatter.section("Problems"):
                names = self.list_commands(ctx)
                formatter.write_dl([(n, entries[registry.PROBLEM, n].summary) for n in names])

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            problem_type = find_problem(cmd_name)
            handler = handler_for(problem_type)
            return handler and (build or _command)(cmd_name, problem_type, handler)

    return typer.Typer(
        cls=ProblemGroup, no_args_is_help=True, subcommand_metavar="PROBLEM [OPTIONS]"
    )


# A problem with an option of one of these names keeps it, and the command does without its own.
_YIELDING = {
    "by",
    "ignore",
    "level",
    "never_worse_than",
    "slack",
    "transpose",
    "trusted",
    "typical",
}


def _command(reference: str, problem_type: type[Problem], handler: Handler) -> Any:
    def callback(**values: Any) -> None:
        stated = {field.name: values.pop(field.name) for field in problem_type.options()}
        handler(problem_type, {k: v for k, v in stated.items() if v is not None}, **values)

    return command_with(problem_type, parameters_of(problem_type, handler), callback)


def parameters_of(problem_type: type[Problem], handler: Handler) -> list[inspect.Parameter]:
    """The problem's options, and then the handler's own."""
    stated = [_parameter(field) for field in problem_type.options()]
    taken = _YIELDING.intersection(each.name for each in stated)
    own = list(inspect.signature(handler).parameters.values())[2:]
    return [*stated, *(each for each in own if each.name not in taken)]


def command_with(
    problem_type: type[Problem], parameters: list[inspect.Parameter], callback: Callable[..., None]
) -> Any:
    """A problem's command, which passes these parameters to `callback` by name."""
    _refuse_clashes(["--" + each.name.replace("_", "-") for each in parameters])
    by_name = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    callback.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    callback.__annotations__ = {each.name: each.annotation for each in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(problem_type.name, help=inspect.getdoc(problem_type))(callback)
    command = typer.main.get_command(app)
    # A flag need not be spelled as its parameter is: `as_json` is --json.
    flags = [flag for each in command.params for flag in (*each.opts, *each.secondary_opts)]
    _refuse_clashes([*flags, "--help"])
    return command


def _refuse_clashes(flags: list[str]) -> None:
    if clashes := [flag for flag in flags if flags.count(flag) > 1]:
        raise InputError(
            f"{clashes[0]} is already an option of this command, so the problem must rename its own"
        )


def _parameter(field: "attrs.Attribute[Any]") -> inspect.Parameter:
    """Every option defaults to None here, since the data may supply it, or forbid its default."""
    is_union = typing.get_origin(field.type) in (types.UnionType, typing.Union)
    choices = set(typing.get_args(field.type)) - {type(None)} if is_union else {field.type}
    plain = choices.pop() if len(choices) == 1 and choices <= {int, float, bool} else str
    has_default = field.default is not attrs.NOTHING and field.default is not None
    described = typer.Option(
        help=field.metadata.get("help", "")
        + (f"  [default: {field.default}]" if has_default else "")
    )
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[plain | None, described],  # type: ignore[operator]
    )
