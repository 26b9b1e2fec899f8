"""The traps, from contracts/traps.toml."""

import functools
from dataclasses import dataclass, field

from harness.support.files import read_toml
from harness.support.paths import CONTRACTS


@dataclass(frozen=True)
class Proof:
    """Shell commands that fall into a trap, and that avoid it."""

    naive: str
    right: str
    look: str  # prints what came of either
    naive_gives: str
    right_gives: str
    before: str = ""


@dataclass(frozen=True)
class Trap:
    """A way in which tmux or a shell catches out whoever drives it."""

    name: str
    title: str
    why: str
    remedy: str
    source: str
    proof: Proof
    value: str = ""  # the plainest value that falls into it
    for_kind: str = ""  # the only kind of operation that can, if there is such a limit
    clauses: list[str] = field(default_factory=list)  # that only this trap breaks
    aspects: list[str] = field(default_factory=list)  # of findings that only this trap explains
    # An adapter that declares this choice of this convention says that its port falls in.
    declared_by: dict[str, str] = field(default_factory=dict)


@functools.cache
def traps() -> dict[str, Trap]:
    found = {}
    for name, entry in read_toml(CONTRACTS / "traps.toml")["traps"].items():
        proof = Proof(**entry.pop("proof"))
        found[name] = Trap(name=name, proof=proof, **entry)
    return found
