"""What earlier runs showed: since when each fault is there, and each port's counts over time."""

import functools
import json

from msgspec.structs import replace

from harness.model.results import Result, key_of
from harness.model.run import Run
from harness.model.stored import Record, to_json
from harness.report.faults import Fault, finding_of
from harness.report.releases import Release, leading_releases, releases_of
from harness.support.schemas import FORMAT
from harness.support.text import digest

MOST_RUNS = 90
MOST_FAULTS = 200  # of each port
MOST_MARKS = 20  # of each fault


class PortCounts(Record, frozen=True):
    """One port in one run."""

    version: str
    whole: bool
    faults: int
    tools_judged: int
    tools_listed: int


class PastRun(Record, frozen=True):
    started: str
    ports: dict[str, PortCounts]


class PastFault(Record, frozen=True, kw_only=True):
    """A fault that some run showed. Its three times are those at which runs started."""

    name: str = ""  # release 0.1.0 gave faults no names
    marks: list[str]  # digests of some of its keys, by which it is known if it gets another name
    title: str
    example: list[str]  # its clause, scenario, protocol and tmux
    since: str  # the first run that showed it
    version: str  # of the port, in that run
    last: str  # the last run that showed it
    fixed: str = ""  # the first later run in which its example passed


class History(Record, frozen=True):
    """history.json. Its schema is in contracts/schemas/."""

    format: int
    runs: list[PastRun]  # oldest first
    faults: dict[str, list[PastFault]]  # by port


def empty_history() -> History:
    return History(format=FORMAT, runs=[], faults={})


def last_started(history: History) -> str:
    return history.runs[-1].started if history.runs else ""


def with_run(history: History, run: Run) -> History:
    """The history with one more run, which is no older than its last. The oldest drop out."""
    ports: dict[str, PortCounts] = {}
    if last_started(history) == run.started:
        # Runs of different ports may start in the same second, and then they are one.
        ports.update(history.runs[-1].ports)
    faults = dict(history.faults)
    for release in leading_releases(releases_of(run)):
        if release.ran_live:
            ports[release.port] = _counts_of(release)
            faults[release.port] = _updated_faults(faults.get(release.port, []), release, run)

    runs = [past for past in history.runs if past.started != run.started]
    runs.append(PastRun(run.started, ports))
    runs = runs[-MOST_RUNS:]
    # A fault drops out with the last run that showed it.
    kept = {}
    for port, entries in faults.items():
        if recent := [entry for entry in entries if entry.last >= runs[0].started]:
            kept[port] = recent[:MOST_FAULTS]
    return History(format=FORMAT, runs=runs, faults=kept)


def _counts_of(release: Release) -> PortCounts:
    return PortCounts(
        version=release.version,
        whole=release.is_whole,
        faults=len(release.faults),
        tools_judged=release.tool_counts.judged,
        tools_listed=release.tool_counts.listed,
    )


def _updated_faults(earlier: list[PastFault], release: Release, run: Run) -> list[PastFault]:
    """The release's faults, and then the earlier ones that it did not show."""
    entries = []
    not_shown = earlier
    for fault in release.faults:
        entries.append(_entry_for(fault, past_of(earlier, fault), release, run))
        not_shown = [entry for entry in not_shown if not _is_the_same(entry, fault)]
    if not not_shown:
        return entries

    passed = _passed_examples(run, release)
    unmended = {each.fault for each in release.progress if each.mended < each.places}
    for entry in not_shown:
        # A fault that this run never looked for, or saw only a part of, is not fixed.
        is_mended = tuple(entry.example) in passed and entry.name not in unmended
        if is_mended and not entry.fixed:
            entry = replace(entry, fixed=run.started)
        entries.append(entry)
    return entries


def _entry_for(fault: Fault, past: PastFault | None, release: Release, run: Run) -> PastFault:
    entry = PastFault(
        # The name of a fault from a run of release 0.1.0 is only a guess, so it is not kept.
        name="" if fault.earlier_ids else fault.name,
        marks=_marks_of(fault)[:MOST_MARKS],
        title=fault.title,
        example=list(_as_example(fault.result)),
        since=run.started,
        version=release.version,
        last=run.started,
    )
    if past:
        return replace(entry, since=past.since, version=past.version)
    return entry


def _as_example(result: Result) -> tuple[str, ...]:
    return result.clause, result.scenario, result.protocol, result.tmux


def _passed_examples(run: Run, release: Release) -> set[tuple[str, ...]]:
    # A cell with a new fault is left out, as the old one may only have changed its form.
    cells = {cell.id for cell in release.cells if cell.outcome not in ("fail", "error")}
    passed = set()
    for result in run.results:
        if result.outcome == "pass" and result.cell in cells:
            passed.add(_as_example(result))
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
    if entry.name == fault.name or set(entry.marks) & set(_marks_of(fault)):
        return True
    if entry.name:
        return False
    # Release 0.1.0 had no keys, so a fault from then is known by where its example was.
    return any(entry.example[:2] == [each.clause, each.scenario] for each in fault.examples)


def past_of(entries: list[PastFault], fault: Fault) -> PastFault | None:
    """The oldest entry that is the same fault, and has not been fixed in between."""
    same = [entry for entry in entries if not entry.fixed and _is_the_same(entry, fault)]
    return min(same, key=lambda entry: entry.since, default=None)
