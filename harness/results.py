"""Verdicts, and run.json: the one source of every report. Its schema is in contracts/schemas/."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

from harness.errors import InvalidFile
from harness.files import Json, read_json, write_atomic
from harness.recording import CellKey
from harness.schemas import validate_file

Outcome = Literal["pass", "fail", "warn", "known", "unsupported", "blocked", "error"]
WORST_FIRST: tuple[Outcome, ...] = (
    *("fail", "error", "warn", "known", "blocked", "pass", "unsupported"),
)
EXAMINED: frozenset[Outcome] = frozenset({"pass", "fail", "warn", "known"})


class Evidence(TypedDict):
    """One way in which a clause was broken. Long values are folded; the recording has all."""

    summary: str  # one line with nothing volatile in it: baselines match it exactly
    step: NotRequired[int]  # an index into the recording's steps
    expected: NotRequired[Any]
    actual: NotRequired[Any]
    request: NotRequired[str]  # raw lines
    reply: NotRequired[str]


class Result(CellKey):
    """The verdict on one clause in one cell."""

    cell: str
    clause: str
    outcome: Outcome
    findings: NotRequired[list[Evidence]]
    reason: NotRequired[str]  # for unsupported, blocked, error and known; or a note on a pass
    link: NotRequired[str]  # the baseline's, for known


class Cell(CellKey):
    id: str
    subject: str  # the id of its Subject
    title: str
    outcome: Outcome
    gaps: int  # clauses that are unsupported
    rerun: list[str]  # the command that runs this cell alone, as words
    seconds: NotRequired[float]
    recording: NotRequired[str]  # relative to the run's folder
    stderr: NotRequired[str]  # its end, where something went wrong


class Subject(TypedDict):
    """A port at one version on one tmux: a row of the matrix."""

    id: str
    port: str
    language: str
    repository: str
    is_port: bool
    version: str
    tmux: str
    isolation: str  # empty if it was judged from a recording
    origin: NotRequired[str]  # a harness.subject.Origin; absent if it was never installed
    source: NotRequired[str]
    commit: NotRequired[str | None]
    dirty: NotRequired[bool]
    toolchain: NotRequired[str]
    dependencies: NotRequired[dict[str, str]]
    notes: NotRequired[list[str]]
    surface: NotRequired[Json]
    error: NotRequired[str]  # why it did not run


class Stale(TypedDict):
    port: str
    file: str
    scenario: str
    clause: str
    failure: str
    why: str


class Run(TypedDict):
    format: int
    harness: str
    contracts: str  # their SHA-256
    started: str
    seconds: float
    interrupted: bool
    subjects: list[Subject]
    clauses: dict[str, Json]  # those that the results name
    cells: list[Cell]
    results: list[Result]
    stale: list[Stale]
    flaky: list[str]  # cells whose verdicts differed between repeats
    whole: NotRequired[list[str]]  # subjects that were given every cell of the contract
    shard: NotRequired[Json]


def subject_id(port: str, version: str, tmux: str) -> str:
    return f"{port}@{version}/tmux-{tmux}"


def cell_id(key: CellKey, repeat: int = 1) -> str:
    subject = subject_id(key["port"], key["version"], key["tmux"])
    return f"{subject}/{key['protocol']}/{key['scenario']}" + (f"#{repeat}" if repeat > 1 else "")


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    present = set(outcomes)
    return next((outcome for outcome in WORST_FIRST if outcome in present), "unsupported")


def exit_status(run: Run) -> int:
    """1 for a definite fault, even in an incomplete run; 3 if a clean result is not whole."""
    outcomes = {result["outcome"] for result in run["results"]}
    if run["interrupted"]:
        return 3
    if "fail" in outcomes or run["stale"]:
        return 1
    # A shard may hold only unsupported cells; the merged run decides whether anything was examined.
    examined = "shard" in run or any(cell["outcome"] in EXAMINED for cell in run["cells"])
    return 0 if examined and "error" not in outcomes else 3


def save_run(run: Run, folder: Path) -> None:
    """A line for each cell and result: small, and friendly to grep and diff."""

    def spell(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    members = ",\n".join(f" {json.dumps(key)}: {spell(value)}" for key, value in run.items())
    write_atomic(folder / "run.json", f"{{\n{members}\n}}\n")


def load_run(folder: Path) -> Run:
    """The run in `folder`, which may also be the path of a run.json."""
    path = folder if folder.is_file() else folder / "run.json"
    if not path.is_file():
        raise InvalidFile(f"{path}: no such file.", "Name a folder that `conform run` wrote.")
    data = read_json(path)
    validate_file(_one_of_each_shape(data), "run", path)
    return cast(Run, data)


def _one_of_each_shape(data: Any) -> Any:
    """A matrix has 200,000 results of a few shapes, and jsonschema would take a minute on them."""
    results = data.get("results") if isinstance(data, dict) else None
    if not isinstance(results, list):
        return data

    def shape(result: Any) -> object:
        if not isinstance(result, dict) or "findings" in result:
            return id(result)
        return str(result.get("outcome")), *result, *map(type, result.values())

    return {**data, "results": list({shape(result): result for result in results}.values())}
