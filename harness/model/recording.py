"""What happened in one cell. Plain JSON, and all that judging needs: see docs/formats.md."""

import gzip
import json
from pathlib import Path
from typing import Any, Literal

import msgspec

from harness.model.adapter import Surface
from harness.model.scenario import ScenarioSettings, ScenarioStep, step_from_json
from harness.model.state import State
from harness.model.stored import Log, Record, from_json, to_json, wrong_shape
from harness.support.files import Json, read_json
from harness.support.schemas import validate_file

LEGACY_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_REVISION = "2026-07-28"
REVISIONS = (*LEGACY_REVISIONS, MODERN_REVISION)
DEFAULT_REVISION = "2025-11-25"


class CellKey(Record, frozen=True):
    """What names a cell: one scenario, on one release of a port, one tmux and one revision."""

    port: str
    version: str
    tmux: str
    protocol: str
    scenario: str


class Line(Log):
    """One line on the server's stdin or stdout, without its LF."""

    speaker: Literal["client", "server"]
    text: str  # bytes that are not UTF-8 are kept as lone surrogates
    at: float | None = None  # seconds since the process started
    event: Literal["eof", "unterminated"] | None = None
    # The rest are the conductor's notes on its own lines.
    step: int | None = None
    part: int | None = None  # which of the operation's mapped calls this is
    label: str = ""  # what the line is for, so that a check can find it
    optional: bool = False  # no reply is owed, or a clause of its own says whether one is


class ServerLog(Log):
    """One server process."""

    command: list[str]
    env: dict[str, str | None]  # on top of the sandbox's own; None removes a variable
    client: str  # a key of harness.conductor.connection.CLIENTS
    wire: list[Line]
    stderr: str  # its end
    exit_status: int | None  # None while it lives; negative for a signal
    killed: bool = False  # the harness ended it
    closed_stdout: bool = False  # it did so unasked, and ran on until it was killed
    terminated: bool = False  # it was sent SIGTERM
    may_refuse: bool = False  # it was started or greeted in a way that it need not answer
    overflow: str = ""  # the limit that its output went past
    reused_after: list[str] | None = None  # the scenarios that it had served before


StepStatus = Literal["done", "unsupported", "blocked", "drifted"]


class Trace(Record, frozen=True):
    """The commands that the server gave to tmux during one step."""

    commands: list[str]  # in order, as tmux prints them
    incomplete: str = ""  # why there may have been more


class StepLog(Log):
    """What happened in one step, or why it was not played."""

    spec: ScenarioStep  # the scenario's step, with its {{variables}} filled in
    status: StepStatus
    reason: str = ""  # why it was not done
    lookup: bool = False  # a listing that the engine added to learn an id or a handle
    args: Json = {}  # an operation's arguments, with references turned into ids
    values: Json = {}  # what the adapter's placeholders stood for
    commands: list[list[str]] = []  # what the harness ran itself, as shell words
    observed: Json = {}
    before: int | None = None  # indexes into Recording.states
    after: int | None = None
    plain: list[str] = []  # an operation as the arguments of a tmux command
    trace: Trace | None = None
    twin_before: int | None = None  # indexes into Recording.twin
    twin_after: int | None = None
    twin_refused: str | None = None  # what the twin said to `plain`, if it failed


class EarlierScenario(Record, frozen=True):
    """A scenario that the same server process had served before this cell."""

    scenario: str
    requests: list[str]  # the raw lines


class Recording(Log):
    """One play of one cell. The conductor fills it in, and the judge reads nothing else."""

    format: int
    cell: CellKey
    source: Literal["live", "docs"]  # a docs transcript has no raw bytes, only decoded calls
    scenario: ScenarioSettings
    surface: Surface
    places: dict[str, str]  # the sandbox's home, project, socket and so on
    servers: list[ServerLog]
    states: list[State]
    steps: list[StepLog]
    step_count: int | None = None  # how many steps it had at its end, so that a lost one shows
    twin: list[State] | None = None  # under the ids that its things have in the server's tmux
    trouble: str = ""  # why the harness could not finish
    earlier: list[EarlierScenario] = []  # what its server had served; kept only if the cell failed
    other_plays: list["Recording"] = []  # of the same cell: replays, and any that lost time
    rerun_after: list[str] | None = None  # the history of the one that the rerun command plays
    leaks: list[str] = []  # of a transcript: what it holds and must not publish
    rewrites: list[Json] | None = None  # of the docs site's transcripts: what was changed in it


def history_of(recording: Recording) -> list[str]:
    """The scenarios that its server had served before."""
    return [each.scenario for each in recording.earlier]


def lost_time(recording: Recording) -> dict[int, float]:
    """The steps during which the harness itself stood still, each with the seconds that it lost."""
    lost = {}
    for index, step in enumerate(recording.steps):
        if seconds := step.observed.get("lost_seconds"):
            lost[index] = seconds
    return lost


def pack(recording: Recording) -> bytes:
    """The bytes of its file. It is gzipped, since it has a tools/list reply of some 100 kB."""
    return gzip.compress(json.dumps(to_json(recording)).encode(), compresslevel=1, mtime=0)


def recording_from_json(data: Json) -> Recording:
    recording = from_json(data, Recording)
    # A step has no tag in JSON, so msgspec cannot tell its kind.
    for step, stored in zip(recording.steps, data["steps"], strict=True):
        step.spec = step_from_json(stored["spec"])
    recording.other_plays = [recording_from_json(play) for play in data.get("other_plays", [])]
    return recording


def as_recording(data: Any, path: Path) -> Recording:
    """The recording in a file's JSON. Raises InvalidFile if that is none."""
    validate_file(data, "recording", path)
    try:
        return recording_from_json(data)
    except msgspec.ValidationError as error:
        raise wrong_shape(path, error, "Record it again.") from None


def load_recording(path: Path) -> Recording:
    return as_recording(read_json(path), path)
