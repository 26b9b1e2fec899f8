"""The user's changes and the operations' cases, from contracts/exploring.toml."""

import functools
from dataclasses import dataclass, field

from harness.contract.operations import Operation, amended
from harness.model.tmux import Entity
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

USUAL = "usual"
_PATH = CONTRACTS / "exploring.toml"


@dataclass(frozen=True)
class UserChange:
    """A change that a user makes in plain tmux, and that no operation makes."""

    name: str
    of: Entity
    tmux: list[str]
    address: str = ""  # the kind of address that it hands from `target` to `elsewhere`
    not_in: list[str] = field(default_factory=list)  # worlds in which it is not made


@functools.cache
def _tables() -> Json:
    return read_toml(_PATH)


@functools.cache
def changes() -> dict[str, UserChange]:
    return {name: UserChange(name, **entry) for name, entry in _tables()["changes"].items()}


def unusual_cases(operation: str) -> list[str]:
    """The names of the other ways to call the operation, such as one that times out."""
    return [name for name in _tables()["cases"].get(operation, {}) if name != USUAL]


def argument_of_case(operation: str, case: str) -> str:
    """The argument that makes the case unusual. A finding's key gives it the case's name."""
    arguments: list[str] = list(_tables()["cases"][operation][case].get("arguments", {}))
    return arguments[0] if arguments else "case"


@functools.cache
def in_case(operation: str, case: str = USUAL) -> Operation:
    """The operation's definition, with the usual case and then this one laid over it."""
    cases = _tables()["cases"].get(operation, {})
    return amended(operation, [cases.get(USUAL, {}), cases.get(case, {})], _PATH)
