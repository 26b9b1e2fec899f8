"""What earlier runs showed: since when each fault is there, and each port's counts over time."""

import functools
import json
from typing import NotRequired, TypedDict

from harness.model.results import key_of
from harness.model.run import Run
from harness.model.stored import to_json
from harness.report.faults import Fault, finding_of
from harness.report.releases import Release, leading_releases, releases_of
from harness.support.schemas import FORMAT
from harness.support.text import digest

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
    name: NotRequired[str]  # release 0.1.0 had none
    marks: list[str]  # digests of some of its keys, by which it is known if it gets another name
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
    started = run.started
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
    carried_on: list[PastFault] = []
    for fault in release.faults:
        result = fault.result
        first = past_of(earlier, fault)
        carried_on += [entry for entry in earlier if _is_the_same(entry, fault)]
        entries.append(
            PastFault(
                name=fault.name,
                marks=_marks_of(fault)[:MOST_MARKS],
                title=fault.title,
                example=[fault.clause, result.scenario, result.protocol, result.tmux],
                since=first["since"] if first else run.started,
                version=first["version"] if first else release.version,
                last=run.started,
            )
        )
        if fault.earlier_ids:  # it is from a run of release 0.1.0, so its name is only a guess
            del entries[-1]["name"]
    gone = [entry for entry in earlier if entry not in carried_on]
    passed = _passed(run, release) if gone else set()
    unmended = {each.fault for each in release.progress if each.mended < each.places}
    for entry in gone:
        # A fault that this run never looked for, or saw only a part of, is not fixed.
        is_mended = tuple(entry["example"]) in passed and entry.get("name") not in unmended
        if is_mended and "fixed" not in entry:
            entry = {**entry, "fixed": run.started}
        entries.append(entry)
    return entries


def _passed(run: Run, release: Release) -> set[tuple[str, ...]]:
    """A cell with a new fault is left out, as the old one may only have changed its form."""
    cells = {cell.id for cell in release.cells if cell.outcome not in ("fail", "error")}
    passed: set[tuple[str, ...]] = set()
    for result in run.results:
        if result.outcome == "pass" and result.cell in cells:
            passed.add((result.clause, result.scenario, result.protocol, result.tmux))
    return passed


@functools.lru_cache(maxsize=1)  # it is asked for each earlier entry in turn
def _marks_of(fault: Fault) -> list[str]:
    marks = set()
    for example in fault.examples:
        if finding := finding_of(example):
            key = key_of(example, finding)
            case = json.dumps(to_json(key.case.stored()), sort_keys=True)
            marks.add(digest(key.clause, key.kind, key.operation, key.aspect, case))
    return sorted(marks)


def _is_the_same(entry: PastFault, fault: Fault) -> bool:
    if entry.get("name") == fault.name or set(entry["marks"]) & set(_marks_of(fault)):
        return True
    # Release 0.1.0 had no keys, so a fault from then is known by where its example was.
    places = [[example.clause, example.scenario] for example in fault.examples]
    return "name" not in entry and entry["example"][:2] in places


def past_of(entries: list[PastFault], fault: Fault) -> PastFault | None:
    """The oldest entry that is the same fault, and has not been fixed in between."""
    same = [each for each in entries if "fixed" not in each and _is_the_same(each, fault)]
    return min(same, key=lambda each: each["since"], default=None)
