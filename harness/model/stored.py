"""Our own data as classes, and the way to and from the JSON in which it is stored and sent."""

import copy
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from harness.support.errors import InvalidFile

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A value that does not change. `msgspec.structs.replace` makes a changed copy.

    Its fields have the names of its keys in JSON. One that has its default is not written.
    """


class Log(msgspec.Struct, omit_defaults=True):
    """Like a Record, but it is filled in while a scenario is played."""


def always_written(default: T) -> T:
    """The default of a field that older files lack, and that readers of newer ones rely on."""
    # msgspec leaves out only a default that it can see, and it cannot see into a factory.
    value: T = msgspec.field(default_factory=lambda: copy.copy(default))
    return value


def to_json(value: object) -> Any:
    """Plain dicts and lists, from anything that holds Records or Logs."""
    return msgspec.to_builtins(value)


def from_json(data: object, kind: type[T]) -> T:
    """For JSON that we made, or that a schema has accepted. Unknown keys are left behind."""
    return msgspec.convert(data, kind)


def wrong_shape(path: Path, error: msgspec.ValidationError, next_step: str) -> InvalidFile:
    """The error for a file that its schema accepts, but that does not fit our classes."""
    return InvalidFile(f"{path}: {error}.", next_step)
