"""What happened in one cell. Plain JSON, and all that judging needs: see docs/formats.md."""

import gzip
import json
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

from harness.model.adapter import Surface
from harness.model.scenario import ScenarioSettings, ScenarioStep
from harness.model.tmux import State
from harness.support.files import Json, read_json
from harness.support.schemas import validate_file

LEGACY_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_REVISION = "2026-07-28"
REVISIONS = (*LEGACY_REVISIONS, MODERN_REVISION)
DEFAULT_REVISION = "2025-11-25"


class CellKey(TypedDict):
    port: str
    version: str
    tmux: str
    protocol: str
    scenario: str


class Line(TypedDict):
    """One line on the server's stdin or stdout, without its LF."""

    speaker: Literal["client", "server"]
    text: str  # bytes that are not UTF-8 are kept as lone surrogates
    at: NotRequired[float]  # seconds since the process started
    event: NotRequired[Literal["eof", "unterminated"]]
    # The rest are the conductor's notes on its own lines.
    step: NotRequired[int]
    part: NotRequired[int]  # which of the operation's mapped calls this is
    label: NotRequired[str]  # what the line is for, so that a check can find it
    optional: NotRequired[bool]  # no reply is owed, or a clause of its own says whether one is


class ServerLog(TypedDict):
    """One server process."""

    command: list[str]
    env: dict[str, str | None]  # on top of the sandbox's own; None removes a variable
    client: str  # a key of harness.conductor.connection.CLIENTS
    wire: list[Line]
    stderr: str  # its end
    exit_status: int | None  # None while it lives; negative for a signal
    killed: NotRequired[bool]  # the harness ended it
    closed_stdout: NotRequired[bool]  # it did so unasked, and ran on until it was killed
    terminated: NotRequired[bool]  # it was sent SIGTERM
    may_refuse: NotRequired[bool]  # it was started or greeted in a way that it need not answer
    overflow: NotRequired[str]  # the limit that its output went past
    reused_after: NotRequired[list[str]]  # the scenarios that it had served before


StepStatus = Literal["done", "unsupported", "blocked", "drifted"]


class Trace(TypedDict):
    """The commands that the server gave to tmux during one step."""

    commands: list[str]  # in order, as tmux prints them
    incomplete: NotRequired[str]  # why there may have been more


class StepLog(TypedDict):
    spec: ScenarioStep  # the scenario's step, with its {{variables}} filled in
    status: StepStatus
    reason: NotRequired[str]  # why it was not done
    lookup: NotRequired[bool]  # a listing that the engine added to learn an id or a handle
    args: NotRequired[Json]  # an operation's arguments, with references turned into ids
    values: NotRequired[Json]  # what the adapter's placeholders stood for
    commands: NotRequired[list[list[str]]]  # what the harness ran itself, as shell words
    observed: NotRequired[Json]
    before: NotRequired[int]  # indexes into Recording.states
    after: NotRequired[int]
    plain: NotRequired[list[str]]  # an operation as the arguments of a tmux command
    trace: NotRequired[Trace]
    twin_before: NotRequired[int]  # indexes into Recording.twin
    twin_after: NotRequired[int]
    twin_refused: NotRequired[str]  # what the twin said to `plain`, if it failed


class EarlierScenario(TypedDict):
    scenario: str
    requests: list[str]  # the raw lines


class Recording(TypedDict):
    format: int
    cell: CellKey
    source: Literal["live", "docs"]  # a docs transcript has no raw bytes, only decoded calls
    scenario: ScenarioSettings
    surface: Surface
    places: dict[str, str]  # the sandbox's home, project, socket and so on
    servers: list[ServerLog]
    states: list[State]
    steps: list[StepLog]
    step_count: NotRequired[int]  # how many steps it had at its end, so that a lost one shows
    twin: NotRequired[list[State]]  # under the ids that its things have in the server's tmux
    trouble: NotRequired[str]  # why the harness could not finish
    earlier: NotRequired[list[EarlierScenario]]  # what its server had served, if it failed
    other_plays: NotRequired[list["Recording"]]  # of the same cell: replays, and any that lost time
    rerun_after: NotRequired[list[str]]  # the history of the one that the rerun command plays
    leaks: NotRequired[list[str]]  # of a transcript: what it holds and must not publish


def history_of(recording: Recording) -> list[str]:
    return [each["scenario"] for each in recording.get("earlier", [])]


def lost_time(recording: Recording) -> dict[int, float]:
    """The steps during which the harness itself stood still, each with the seconds that it lost."""
    lost = {}
    for index, step in enumerate(recording["steps"]):
        if seconds := step.get("observed", {}).get("lost_seconds"):
            lost[index] = seconds
    return lost


def pack(recording: Recording) -> bytes:
    """Gzipped, because every recording repeats a tools/list reply of some 100 kB."""
    return gzip.compress(json.dumps(recording).encode(), compresslevel=1, mtime=0)


def as_recording(data: Any, path: Path) -> Recording:
    validate_file(data, "recording", path)
    return cast(Recording, data)


def load_recording(path: Path) -> Recording:
    return as_recording(read_json(path), path)
