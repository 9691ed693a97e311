"""A problem is a frozen attrs class, whose fields are its options everywhere."""

import numbers
from abc import ABC
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self, TypeAlias

import attrs

from oracular import records
from oracular.errors import InputError, unknown

Check: TypeAlias = Callable[[str, Any], Any]
"""Takes an option's name and value, and returns the value in its plain type or raises."""


class Problem(ABC):
    """Something that `oracular run` can solve. The first line of a docstring is its summary."""

    name: ClassVar[str]
    kind: ClassVar[str]

    job: ClassVar[str] = "Other problems"
    """The heading under which `oracular list` shows the problem."""

    example: ClassVar[Mapping[str, Any]] = {}
    """Options for a small instance, which `oracular check` uses."""

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Builds the problem, with a plain error for an option that is missing or unknown."""
        fields = attrs.fields_dict(cls)  # type: ignore[arg-type]
        if strange := [key for key in options if key not in fields]:
            raise unknown(f"option of {cls.name}", strange[0], fields)
        for field in fields.values():
            if field.default is attrs.NOTHING and field.name not in options:
                raise InputError(f"{cls.name} needs --{field.name.replace('_', '-')}")
        return cls(**options)

    @classmethod
    def options(cls) -> list["attrs.Attribute[Any]"]:
        """The fields that a user sets by name."""
        fields = attrs.fields(attrs.resolve_types(cls))  # type: ignore[arg-type, type-var]
        return [field for field in fields if not field.metadata.get("from_data")]

    def parameters(self) -> dict[str, Any]:
        """The options by name, as they appear in JSON."""
        return self._values(self.options())

    def to_record(self) -> dict[str, Any]:
        """Every field by name: what `from_options` needs to build the same problem."""
        return self._values(attrs.fields(type(self)))  # type: ignore[arg-type]

    def _values(self, fields: Iterable["attrs.Attribute[Any]"]) -> dict[str, Any]:
        """A default that no file can hold, such as a function, is left for the class to supply."""
        values = ((field, getattr(self, field.name)) for field in fields)
        return {
            field.name: value
            for field, value in values
            if value is not field.default or records.can_hold(value)
        }


def option(*, help: str, default: Any = attrs.NOTHING, check: Check | None = None) -> Any:
    """Declare a field of a problem, which becomes a command-line option and a key in its JSON.

    Args:
        help: One line for `--help`.
        default: Without one, the option is required. If it is None, None passes any check.
        check: Validates and converts the value, as `number(0, 1)` does.
    """

    def convert(value: Any, field: "attrs.Attribute[Any]") -> Any:
        if check is None or (value is None and default is None):
            return value
        return check(field.name, value)

    return attrs.field(
        default=default,
        converter=attrs.Converter(convert, takes_field=True),
        metadata={"help": help},
    )


def from_data() -> Any:
    """Declare a field that holds an array from the user's table, and is not an option."""
    return attrs.field(default=None, eq=False, repr=False, metadata={"from_data": True})


def number(least: float, most: float) -> Check:
    """Return an option's check that accepts a real number from `least` to `most`."""

    def check(name: str, value: Any) -> float:
        if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
            raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
        return float(value)

    return check


def whole_number(least: int, most: int) -> Check:
    """Return an option's check that accepts an integer from `least` to `most`."""

    def check(name: str, value: Any) -> int:
        if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
            raise InputError(
                f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}"
            )
        return int(value)

    return check


def one_of(*choices: str) -> Check:
    """Return an option's check that accepts one of the words in `choices`."""

    def check(name: str, value: Any) -> str:
        if value not in choices:
            raise unknown(name, str(value), choices)
        return str(value)

    return check
