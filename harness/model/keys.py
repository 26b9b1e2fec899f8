"""What tells one finding from another. A key holds names, and never a sentence or a version."""

from dataclasses import dataclass
from typing import Literal, get_args

from harness.model.stored import Record

Kind = Literal[
    "refused",  # valid work was refused
    "not-refused",  # what had to be refused was reported as done
    "not-done",  # success was reported, and nothing happened
    "altered",  # it was done, but not as it was asked
    "wrong-target",  # it was done to something else, or is about something else
    "side-effect",  # something that was there before has changed or gone
    "left-behind",  # something new is still there: a process, a client, a file, a session
    "wrong-answer",  # what the reply says is not true
    "early",
    "late",
    "no-reply",
    "malformed",  # a message does not have the form that its protocol or schema requires
    "unfit",  # the adapter or the scenario is wrong, and not the server
]
KINDS: tuple[Kind, ...] = get_args(Kind)

ORDINARY = "ordinary"  # the name of a value that has nothing awkward about it


class StoredCase(Record, frozen=True):
    """A Case, as scenarios, recordings and run.json hold it. Case is the form that can be a key."""

    worlds: list[str] | None = None
    values: dict[str, str] | None = None
    scenario: str | None = None
    call: int | None = None


@dataclass(frozen=True)
class Case:
    """The conditions under which a call was made.

    A generated call has `worlds` and `values`. A call of a written scenario has the other two.
    """

    worlds: tuple[str, ...] = ()  # one, except in an exploration
    values: tuple[tuple[str, str], ...] = ()  # each argument that was varied, and its value's name
    scenario: str = ""
    call: int = 0  # counts the scenario's calls of one operation from 1; 0 if it is about no call

    @property
    def is_generated(self) -> bool:
        return bool(self.worlds)

    @classmethod
    def from_stored(cls, stored: StoredCase) -> "Case":
        return cls(
            worlds=tuple(stored.worlds or []),
            values=tuple((stored.values or {}).items()),
            scenario=stored.scenario or "",
            call=stored.call or 0,
        )

    def stored(self) -> StoredCase:
        if self.is_generated:
            return StoredCase(worlds=list(self.worlds), values=dict(self.values))
        return StoredCase(scenario=self.scenario, call=self.call)


@dataclass(frozen=True)
class Key:
    """Two findings with one key are the same finding, in any run and whatever their words."""

    clause: str
    kind: str  # a Kind; empty in a run of release 0.1.0, which did not record it
    operation: str  # for a finding about a message, its tool or its method
    aspect: str  # what differs: a reply's field, or a part of tmux
    case: Case
