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
class Change:
    name: str
    of: Entity
    tmux: list[str]
    address: str = ""  # which means `elsewhere` afterwards
    not_in: list[str] = field(default_factory=list)  # worlds


@functools.cache
def _tables() -> Json:
    return read_toml(_PATH)


@functools.cache
def changes() -> dict[str, Change]:
    return {name: Change(name, **entry) for name, entry in _tables()["changes"].items()}


def unusual_cases(operation: str) -> list[str]:
    return [name for name in _tables()["cases"].get(operation, {}) if name != USUAL]


def argument_of_case(operation: str, case: str) -> str:
    """The one that makes the case unusual. In a finding's key, the case's name is its value."""
    return next(iter(_tables()["cases"][operation][case].get("arguments", {})), "case")


@functools.cache
def in_case(operation: str, case: str = USUAL) -> Operation:
    cases = _tables()["cases"].get(operation, {})
    return amended(operation, [cases.get(USUAL, {}), cases.get(case, {})], _PATH)
