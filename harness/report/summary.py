"""What every report says of a run, whatever its medium."""

from collections import Counter
from dataclasses import dataclass, field

from harness.results import WORST_FIRST, Cell, Evidence, Outcome, Result, Run, Subject
from harness.text import count

_ORIGINS = {
    "checkout": "local checkout {source}",
    "package": "local package {source}",
    "server": "local server {source}",
    "recording": "judged from a recording, not run",
    "bundled": "not a port",
}


def origin_of(subject: Subject) -> str:
    """Where the server came from, in words that cannot be taken for a release if it was not one."""
    if "error" in subject:
        return "did not run"
    words = _ORIGINS.get(subject.get("origin", ""), "release {source}")
    words = words.format(source=subject.get("source", ""))
    if commit := subject.get("commit"):
        words += f" at {commit[:10]}"
    return words + (", with uncommitted changes" if subject.get("dirty") else "")


@dataclass
class Fault:
    """One thing that is wrong with one port's release, and every cell that shows it."""

    outcome: Outcome
    clause: str
    summary: str
    result: Result  # the first that shows it
    evidence: Evidence | None
    cells: list[Cell] = field(default_factory=list)


def faults_of(run: Run, *outcomes: Outcome) -> list[Fault]:
    cells = {cell["id"]: cell for cell in run["cells"]}
    faults: dict[tuple[str, ...], Fault] = {}
    for result in run["results"]:
        if result["outcome"] not in outcomes:
            continue
        evidence = next(iter(result.get("findings", [])), None)
        summary = evidence["summary"] if evidence else result.get("reason", "")
        key = (result["port"], result["version"], result["outcome"], result["clause"], summary)
        fault = Fault(result["outcome"], result["clause"], summary, result, evidence)
        faults.setdefault(key, fault).cells.append(cells[result["cell"]])
    return sorted(faults.values(), key=lambda fault: WORST_FIRST.index(fault.outcome))


def tally(cells: list[Cell]) -> str:
    counts = Counter(cell["outcome"] for cell in cells)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in WORST_FIRST if counts[outcome])


def headline(run: Run) -> str:
    checks = Counter(result["outcome"] for result in run["results"])
    line = f"{count(len(run['cells']), 'cell')}: {tally(run['cells'])}."
    line += f" {count(checks['pass'], 'check')} passed"
    return line + (f", {count(checks['known'], 'known failure')}." if checks["known"] else ".")
