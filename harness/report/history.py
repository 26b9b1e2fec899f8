"""What earlier runs showed: since when each fault is there, and each port's counts over time."""

from typing import NotRequired, TypedDict

from harness.model.results import Run
from harness.report.causes import marks_of
from harness.report.releases import Release, leading_releases, releases_of
from harness.report.titles import title_of
from harness.support.schemas import FORMAT

MOST_RUNS = 90
MOST_FAULTS = 200  # of each port
MOST_MARKS = 20  # of each fault


class Counts(TypedDict):
    """One port in one run."""

    version: str
    whole: bool
    faults: int
    tools_judged: int
    tools_listed: int


class PastRun(TypedDict):
    started: str
    ports: dict[str, Counts]


class PastFault(TypedDict):
    marks: list[str]
    title: str
    example: list[str]  # its clause, scenario, protocol and tmux
    since: str  # when the first run that showed it started
    version: str  # of the port, in that run
    last: str
    fixed: NotRequired[str]  # when the first run started in which its example passed


class History(TypedDict):
    """history.json. Its schema is in contracts/schemas/."""

    format: int
    runs: list[PastRun]  # oldest first
    faults: dict[str, list[PastFault]]  # by port


def empty_history() -> History:
    return History(format=FORMAT, runs=[], faults={})


def last_started(history: History) -> str:
    return history["runs"][-1]["started"] if history["runs"] else ""


def with_run(history: History, run: Run) -> History:
    """The history with one more run, which is no older than its last. The oldest drop out."""
    started = run["started"]
    # Runs of different ports may start in the same second.
    ports = dict(history["runs"][-1]["ports"]) if last_started(history) == started else {}
    faults = dict(history["faults"])
    for release in leading_releases(releases_of(run)):
        if not release.ran_live:
            continue
        judged, listed = release.tool_counts
        ports[release.port] = Counts(
            version=release.version,
            whole=release.is_whole,
            faults=len(release.faults),
            tools_judged=judged,
            tools_listed=listed,
        )
        faults[release.port] = _carried(faults.get(release.port, []), release, run)
    runs = [each for each in history["runs"] if each["started"] != started]
    runs = [*runs, PastRun(started=started, ports=ports)][-MOST_RUNS:]
    kept = {}
    for port, entries in faults.items():
        if recent := [each for each in entries if each["last"] >= runs[0]["started"]]:
            kept[port] = recent[:MOST_FAULTS]
    return History(format=FORMAT, runs=runs, faults=kept)


def _carried(earlier: list[PastFault], release: Release, run: Run) -> list[PastFault]:
    """The release's faults, and then the earlier ones that it did not show."""
    entries = []
    seen: set[str] = set()
    for fault in release.faults.values():
        marks, result = marks_of(fault.results), fault.result
        seen.update(marks)
        first = past_of(earlier, marks)
        entries.append(
            PastFault(
                marks=marks[:MOST_MARKS],
                title=title_of(result),
                example=[fault.clause, result["scenario"], result["protocol"], result["tmux"]],
                since=first["since"] if first else run["started"],
                version=first["version"] if first else release.version,
                last=run["started"],
            )
        )
    passed = _passed(run, release) if earlier else set()
    for entry in earlier:
        if seen.intersection(entry["marks"]):
            continue
        # A fault that this run never looked for is not fixed.
        if "fixed" not in entry and tuple(entry["example"]) in passed:
            entry = {**entry, "fixed": run["started"]}
        entries.append(entry)
    return entries


def _passed(run: Run, release: Release) -> set[tuple[str, ...]]:
    cells = {cell["id"] for cell in release.cells}
    passed: set[tuple[str, ...]] = set()
    for result in run["results"]:
        if result["outcome"] == "pass" and result["cell"] in cells:
            passed.add((result["clause"], result["scenario"], result["protocol"], result["tmux"]))
    return passed


def past_of(entries: list[PastFault], marks: list[str]) -> PastFault | None:
    """The oldest entry that is the same fault, and has not been fixed in between."""
    wanted = set(marks)
    same = [each for each in entries if "fixed" not in each and wanted.intersection(each["marks"])]
    return min(same, key=lambda each: each["since"], default=None)
