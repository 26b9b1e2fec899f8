"""The sizes that hosts cut off, from contracts/host-limits.toml."""

import functools
from dataclasses import dataclass

from harness.support.files import read_toml
from harness.support.paths import CONTRACTS


@dataclass(frozen=True)
class HostLimit:
    """The most of one thing that one host passes on to its model."""

    host: str
    most: int
    past_it: str  # what the host does with more, as the end of "HOST takes 100, and ..."
    source: str
    is_former: bool = False  # only older releases of the host have it
    raised_by: str = ""  # the key of a tool's `_meta` that gives the tool a limit of its own
    ceiling: int = 0  # the most that this key can ask for


@functools.cache
def host_limits() -> dict[str, list[HostLimit]]:
    """By what they limit: "instructions", "description", "tools" or "reply"."""
    limits = {}
    for measure, tables in read_toml(CONTRACTS / "host-limits.toml").items():
        limits[measure] = [HostLimit(**table) for table in tables]
    return limits
