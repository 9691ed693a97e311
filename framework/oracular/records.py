"""Stored files: one JSON document with a version and a checksum, and never any code."""

import base64
import functools
import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import attrs
import numpy as np

from oracular.errors import ResultFileError
from oracular.files import write_atomically

T = TypeVar("T")

FORMAT = "oracular-result"
VERSION = 3  # `oracular.games.migration` upgrades the rules of versions 1 and 2
LARGEST_FILE = 2**30
_LARGEST_LISTED_ARRAY = 4096

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, ExceptionGroup)
"""What reading a record of the wrong shape can raise."""


class SelfRecording(ABC):
    """A base class whose records say which subclass they are, wherever they occur in a result."""

    @abstractmethod
    def to_record(self) -> dict[str, Any]:
        """Return JSON values and numeric arrays."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: dict[str, Any]) -> Any:
        """Return the object that `to_record` described."""


def write(path: str | os.PathLike[str], kind: str, record: dict[str, Any]) -> None:
    """Write a record of JSON values and numeric arrays to `path`, as a result of that `kind`."""
    try:
        text = _document(kind, record)
    except ValueError:  # JSON has no infinity or NaN
        text = _document(
            kind, spell_non_finite(record, lambda word: {"$float": word}, _encode_array)
        )
    if len(text) > LARGEST_FILE:
        raise ResultFileError("this result is past the limit of 1 GiB for a result file")
    write_atomically(path, text.encode())


def _document(kind: str, record: dict[str, Any]) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "sha256": checksum(record),
        "result": record,
    }
    return json.dumps(document, default=_encode_array, allow_nan=False) + "\n"


def spell_non_finite(value: Any, spell: Callable[[str], Any], default: Callable[[Any], Any]) -> Any:
    """A copy of `value` that is valid JSON.

    Args:
        value: JSON values, whose floats need not be finite, and other objects such as arrays.
        spell: Takes "inf", "-inf" or "nan", and gives what stands for that number in the copy.
        default: Turns one of the other objects into JSON values, as for `json.dumps`.
    """
    text = json.dumps(value, default=default)
    return json.loads(text, parse_constant=lambda word: spell(str(float(word))))


def can_hold(value: Any) -> bool:
    """Whether a record can hold this value."""
    try:
        checksum(value)
    except TypeError:
        return False
    return True


def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Return the kind and the record in a result file, after checking its version and checksum."""
    document = _read_document(Path(path))
    try:
        if document["version"] > VERSION:
            cause = f"has the newer format version {document['version']}: upgrade Oracular"
        elif document["sha256"] != checksum(document["result"]):
            cause = "has changed since it was saved: its checksum differs"
        else:
            return document["kind"], _decode_arrays(document["result"])
    except MALFORMED as error:
        cause = f"holds no usable result: {error}"
    raise ResultFileError(f"{path} {cause}")


def unstructure(value: Any, kind: Any = None) -> Any:
    """An attrs object, or a container of them, as a record."""
    return _converter().unstructure(value, kind)


def structure(record: Any, kind: Any) -> Any:
    """The inverse of `unstructure`."""
    return _converter().structure(record, kind)


def unstructure_fields(value: SelfRecording) -> dict[str, Any]:
    """Return the fields of an attrs object as a record, for use in its own `to_record`."""
    return dict(_converter().unstructure_attrs_asdict(value))


def unstructure_public(value: Any) -> dict[str, Any]:
    """Return the fields of an attrs object as a record, without those that have private names."""
    names = [each.name for each in attrs.fields(type(value)) if not each.name.startswith("_")]
    return {name: unstructure(getattr(value, name)) for name in names}


def structure_fields(record: dict[str, Any], kind: type[T]) -> T:
    """The inverse of `unstructure_fields`."""
    value: T = _converter().structure_attrs_fromdict(record, kind)
    return value


@functools.cache
def _converter() -> Any:
    import cattrs

    def is_array(kind: Any) -> bool:
        return getattr(kind, "__origin__", kind) is np.ndarray

    def records_itself(kind: Any) -> bool:
        return SelfRecording in getattr(kind, "__mro__", ())

    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook_func(is_array, lambda value, _: np.asarray(value))
    converter.register_unstructure_hook_func(records_itself, lambda value: value.to_record())
    converter.register_structure_hook_func(records_itself, lambda it, kind: kind.from_record(it))
    return converter


def _read_document(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ResultFileError(f"{path} is past the limit of 1 GiB for a result file")
        with path.open("rb") as stream:  # a large table, named by mistake, is not read through
            content = stream.read() if b"{" in stream.peek() else b""
    except OSError as error:
        raise ResultFileError(f"cannot read {path}: {error.strerror}") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ResultFileError(f"{path} is not a result file, or is cut short") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ResultFileError(f"{path} is not a result file: `oracular run --out` writes one")
    return document


def checksum(record: Any) -> str:
    """Return the SHA-256, in hexadecimal, of a record as JSON with sorted keys and no spaces."""
    canonical = json.dumps(record, default=_encode_array, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _encode_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise TypeError(f"a result cannot hold a {type(value).__name__}")
    dtype = value.dtype.newbyteorder("<")
    header = {"$array": dtype.str, "shape": list(value.shape)}
    # Small arrays stay readable; large ones would be slow and three times the size as digits.
    if value.size <= _LARGEST_LISTED_ARRAY and np.isfinite(value).all():
        return header | {"values": value.ravel().tolist()}
    return header | {"base64": base64.b64encode(value.astype(dtype).tobytes()).decode()}


def _decode_arrays(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode_arrays(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$float"}:
        return float(value["$float"])
    if "$array" not in value:
        return {key: _decode_arrays(item) for key, item in value.items()}
    dtype = np.dtype(value["$array"])
    if dtype.kind not in "biuf":
        raise ValueError(f"an array of {dtype} is not numeric")
    if "values" in value:
        return np.array(value["values"], dtype).reshape(value["shape"])
    return np.frombuffer(base64.b64decode(value["base64"]), dtype).reshape(value["shape"]).copy()
