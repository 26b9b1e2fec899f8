"""What every report says of a run, whatever its medium."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

from harness.model.recording import MODERN_REVISION, REVISIONS, CellKey
from harness.model.results import (
    WORST_FIRST,
    Cell,
    Evidence,
    Outcome,
    Result,
    Run,
    Subject,
    counts_apart,
    exit_status,
    is_intermittent,
    subjects_with_no_tool_judged,
    unexamined_subjects,
    unjudged_behind_known,
    untriaged_cells,
    worst,
)
from harness.model.wire import dig
from harness.report.causes import finding_id as finding_id
from harness.report.causes import first_finding, group_by_cause, split_by_cause
from harness.report.causes import summary_of as summary_of
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import Json
from harness.support.text import count

BROKEN: frozenset[Outcome] = frozenset({"fail", "warn", "known"})
WRONG: frozenset[Outcome] = BROKEN | {"error"}
SIGNS: dict[Outcome, str] = {
    "pass": "✓",
    "fail": "✗",
    "warn": "▲",
    "known": "◆",
    "unsupported": "–",
    "blocked": "⊘",
    "error": "?",
}
PARTIAL_SIGN = "◐"
LEGEND = [
    *(f"{sign} {outcome}" for outcome, sign in SIGNS.items()),
    f"{PARTIAL_SIGN} judged only in part",
]
MEANINGS: dict[Outcome, str] = {
    "pass": "nothing wrong was found",
    "fail": "it breaks a rule that must hold, and is not a known fault",
    "warn": "it breaks a rule that should hold, and is not a known fault",
    "known": "a fault that the port's baseline lists",
    "unsupported": "the port lacks it, or may refuse it",
    "blocked": "an earlier step failed",
    "error": "no verdict",
}
AUTHORITIES = {
    "mcp": "the MCP specification",
    "tmux": "tmux itself",
    "declaration": "the port's own declaration",
    "convention": "convention among the ports",
    "harness": "the harness's own conditions",
}
# For each count of `Apart`: the word for a cell that has it, and for one such call.
_APART = {
    "refusals": ("refused", "allowed refusal"),
    "limits": ("limited", "declared limit"),
    "choices": ("declared", "declared choice"),
}
UNTRIAGED = "not yet triaged"
_TMUX_MANUAL = "https://man.openbsd.org/tmux.1"
_ORIGINS = {
    "commit": "unreleased {source}",
    "checkout": "local checkout {source}",
    "package": "local package {source}",
    "server": "local server {source}",
    "recording": "judged from a recording, not run",
    "bundled": "not a port",
}


def origin_of(subject: Subject) -> str:
    """Where the server came from, in words that cannot be taken for a release if it was not one."""
    is_judged_again = "recorded_origin" in subject and "error" not in subject
    return server_of(subject) + ", judged again from a recording" * is_judged_again


def server_of(subject: Subject) -> str:
    """Its origin, whenever it was judged."""
    if "error" in subject:
        return "did not run"
    origin = subject.get("recorded_origin", subject.get("origin", ""))
    words = _ORIGINS.get(origin, "release {source}")
    words = words.format(source=subject.get("source", ""))
    if origin != "recording" and (commit := subject.get("commit")):
        words += f" at {commit[:10]}"
    if subject.get("dirty"):
        words += ", with uncommitted changes"
    for library in subject.get("libraries", ()):
        words += f"; with the library {library['source']}"
        if library["commit"]:
            words += f" at {library['commit'][:10]}"
        if library["dirty"]:
            words += ", with uncommitted changes"
    return words


@dataclass
class Fault:
    """One thing that is wrong with one port's release, and every cell that shows it."""

    outcome: Outcome
    clause: str
    summary: str
    result: Result  # the smallest example, with only this fault's findings
    evidence: Evidence | None
    cells: list[Cell] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # a cell has one for each clause broken
    also: dict[str, None] = field(default_factory=dict)  # its other summaries

    @property
    def is_listed(self) -> bool:
        """Whether the port's baseline has it, in use or not."""
        return self.outcome == "known" or bool(self.evidence and "reason" in self.evidence)

    @property
    def ids(self) -> list[str]:
        """Another run may have another example first, so the id of each one leads here."""
        return list(dict.fromkeys(map(finding_id, self.results)))


def faults_of(run: Run, *outcomes: Outcome) -> list[Fault]:
    # A failure may have known findings beside its new ones.
    wanted = {*outcomes, "fail", "warn"} if "known" in outcomes else set(outcomes)
    parts = []
    for result in run["results"]:
        if result["outcome"] in wanted:
            parts += [part for part in split_by_cause(result) if part["outcome"] in outcomes]
    cells = {cell["id"]: cell for cell in run["cells"]}
    faults = []
    for results in group_by_cause(parts):
        first = results[0]
        summary = summary_of(first)
        fault = Fault(first["outcome"], first["clause"], summary, first, first_finding(first))
        fault.results = results
        fault.cells = [cells[name] for name in dict.fromkeys(each["cell"] for each in results)]
        for result in results:
            for finding in result.get("findings", []):
                if finding["summary"] != summary:
                    fault.also[finding["summary"]] = None
        faults.append(fault)
    return sorted(faults, key=lambda fault: WORST_FIRST.index(fault.outcome))


def findings_of(run: Run) -> dict[str, Fault]:
    """Everything that is wrong, worst first, by the id that is also its link in the report."""
    findings: dict[str, Fault] = {}
    taken: Counter[str] = Counter()
    for fault in faults_of(run, *WRONG):
        name = finding_id(fault.result)
        # The same words may have two causes, or be excused in some cells and not in others.
        taken[name] += 1
        findings[f"{name}-{taken[name]}" if taken[name] > 1 else name] = fault
    return findings


def find_finding(run: Run, name: str) -> Fault:
    findings = findings_of(run)
    if name in findings:
        return findings[name]
    for fault in findings.values():
        if name in fault.ids:
            return fault
    raise UsageError(f"This run has no finding {name!r}.", did_you_mean(name, findings))


def clause_of(run: Run, result: Result) -> Json:
    """The result's clause, with its authority in words and its link for the cell's revision."""
    clause = run["clauses"][result["clause"]]
    modern = result["protocol"] == MODERN_REVISION and clause.get("modern_link")
    first = result["protocol"] == REVISIONS[0] and clause.get("first_link")
    link = (modern or first or clause.get("link", "")).replace("{revision}", result["protocol"])
    link = link or _TMUX_MANUAL * (clause["authority"] == "tmux")
    authority = AUTHORITIES.get(clause["authority"], clause["authority"])
    return {**clause, "link": web_link(link), "authority": authority}


def served_before(result: Result) -> list[str]:
    """For a fault that shows only on a server in use, the scenarios that it had served."""
    if "served_before" in result:
        return result["served_before"]
    # Format 1 runs may instead have it in the evidence of reuse.independent.
    served = dig(next(iter(result.get("findings", [])), None), "actual", "served_before")
    if result["clause"] != "reuse.independent" or not isinstance(served, list):
        return []
    return [str(name) for name in served if not str(name).startswith("...")]


def rerun_of(cell: Cell, result: Result) -> list[str]:
    """The command that shows this result again, in full."""
    words = list(cell["rerun"])
    if words[1:2] != ["run"]:
        return words
    if "--after" not in words:
        for name in served_before(result):
            words += ["--after", name]
    return words + ["--no-baseline"] * (result["outcome"] == "known")


def rerun_note(cell: Cell, result: Result | None = None) -> str:
    """What must be said beside a rerun command that has not shown the result, or the cell."""
    # An exploration marks only the cell, which it makes for one failure.
    goes_by_cell = result is None or cell["scenario"].startswith("explore/")
    if (goes_by_cell and cell.get("intermittent")) or (result and is_intermittent(result)):
        return (
            "Intermittent: a finding was seen once, and this command did not show it again. "
            "It still counts, and the cell's recording has it."
        )
    if result and result.get("rerun_untried") and cell["rerun"][1:2] == ["run"]:
        return "It was seen on a server that had served other scenarios. This command is untried."
    return ""


def web_link(link: str) -> str:
    """`link` if it leads to a web page. A run from elsewhere could hold any scheme."""
    return link if link.startswith(("https://", "http://")) else ""


def repository_link(subject: Subject) -> str:
    """A port.toml names its repository as GitHub's `owner/name`."""
    name = subject["repository"]
    return f"https://github.com/{name}" if re.fullmatch(r"[\w-]+/[\w.-]+", name) else web_link(name)


def release_of(item: Subject | CellKey) -> str:
    return f"{item['port']}@{item['version']}"


def area_of(scenario: str) -> str:
    return scenario.partition("/")[0]


def by_area(run: Run) -> dict[str, dict[str, list[Cell]]]:
    """Cells by area, then by subject."""
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run["cells"]:
        grid[area_of(cell["scenario"])][cell["subject"]].append(cell)
    return dict(sorted(grid.items()))


def is_partial(cell: Cell) -> bool:
    """Whether it passed, but some of its checks could not be made."""
    return cell["outcome"] == "pass" and bool(cell["gaps"] or cell.get("in_part"))


def score(cells: list[Cell]) -> tuple[Outcome, str]:
    """The worst outcome of some cells, and how many have it: `✗ 2/14`, or `✓ 14`."""
    outcome = worst(cell["outcome"] for cell in cells)
    having = sum(cell["outcome"] == outcome for cell in cells)
    sign = SIGNS[outcome]
    if outcome == "pass" and (partial := sum(map(is_partial, cells))):
        sign, having = PARTIAL_SIGN, partial
    return outcome, f"{sign} {having}" + (f"/{len(cells)}" if having < len(cells) else "")


def standing_of(subject: Subject) -> str:
    """A short warning for a row that is not a triaged release, installed and run; or nothing."""
    untriaged = UNTRIAGED if subject.get("untriaged") else ""
    return ", ".join(filter(None, [_what_ran(subject), untriaged]))


def _what_ran(subject: Subject) -> str:
    if "error" in subject:
        return "did not run"
    if subject.get("origin") == "recording":
        return "from a recording"
    if not subject["is_port"]:
        return "not a port"
    if subject.get("origin") == "commit":
        return "unreleased"
    is_release = subject.get("origin") in ("registry", "repository")
    return "" if is_release and not subject.get("libraries") else "local build"


def cautions_of(subject: Subject) -> str:
    """All that a row of the matrix must say of itself."""
    exposed = "not isolated" * (subject["isolation"] == "none" and "error" not in subject)
    return ", ".join(filter(None, [standing_of(subject), exposed]))


def only(run: Run, names: Iterable[str]) -> Run:
    """The part of a run that is about these ports, each given as PORT or PORT@VERSION."""
    names = set(names)
    known = {name for each in run["subjects"] for name in (each["port"], release_of(each))}
    for name in sorted(names - known):
        raise UsageError(f"The run has no port {name!r}.", did_you_mean(name, known))
    subjects = [each for each in run["subjects"] if names & {each["port"], release_of(each)}]
    releases = set(map(release_of, subjects))
    ports = {subject["port"] for subject in subjects}
    ids = {subject["id"] for subject in subjects}
    return {
        **run,
        "coverage": {name: each for name, each in run.get("coverage", {}).items() if name in ids},
        "fixed": [entry for entry in run.get("fixed", []) if entry["port"] in ports],
        "subjects": subjects,
        "cells": [cell for cell in run["cells"] if release_of(cell) in releases],
        "results": [result for result in run["results"] if release_of(result) in releases],
        "stale": [entry for entry in run["stale"] if entry["port"] in ports],
        "flaky": [cell for cell in run["flaky"] if cell.partition("/")[0] in releases],
    }


def why_incomplete(run: Run) -> str:
    if run["interrupted"]:
        return "the run was interrupted."
    if any(result["outcome"] == "error" for result in run["results"]):
        return "some cells have no verdict."
    unexamined = unexamined_subjects(run)
    if not run["cells"] or not unexamined:
        return "nothing was examined: there were no cells."
    cells = {cell["id"] for cell in run["cells"] if cell["subject"] == unexamined[0]}
    its_own: Run = {**run, "results": [each for each in run["results"] if each["cell"] in cells]}
    faults = faults_of(its_own, "known", "blocked", "unsupported")
    whose = f" on {', '.join(unexamined)}" if len(unexamined) < len(run["subjects"]) else ""
    why = faults[0].summary if faults else "no clause applied"
    if unexamined[0] not in subjects_with_no_tool_judged(run):
        return f"nothing was examined{whose}: {why}."
    if unsupported := faults_of(its_own, "unsupported"):
        why = unsupported[0].summary
    words = f"no tool was judged{whose}: {why}."
    if not any(result["outcome"] in BROKEN for result in run["results"]):
        # This is how the rerun of a fault ends, if it is gone and the port lacks the rest.
        words += " No fault showed, but that is not a pass."
    return words


def verdict_of(run: Run, as_faults: bool = False) -> str:
    """The exit status, in words. The page calls failures and warnings alike faults."""
    parts = [untriaged_in_words(run, as_faults)]
    if exit_status(run) == 3:
        parts.insert(0, f"Incomplete: {why_incomplete(run)}")
    elif exit_status(run) == 1:
        parts.insert(0, _verdict_on_triaged(run, as_faults))
    elif not parts[0]:
        parts.append(_verdict_on_triaged(run, as_faults))
    elif len(untriaged_cells(run)) < len(run["cells"]):
        rest = _verdict_on_triaged(run, as_faults)
        parts.append(f"Of the others, {rest[0].lower()}{rest[1:]}")
    return " ".join(filter(None, [*parts, baseline_in_words(run)]))


def baseline_in_words(run: Run) -> str:
    """A sentence for a run with --no-baseline, whose failures need not be new."""
    if not any("--no-baseline" in cell["rerun"] for cell in run["cells"]):
        return ""
    listed = sum(fault.is_listed for fault in faults_of(run, "fail", "warn"))
    if not listed:
        return "The baseline was switched off."
    return f"The baseline was switched off, so {count(listed, 'known fault')} counted too."


def untriaged_in_words(run: Run, as_faults: bool = False) -> str:
    releases = [release_of(subject) for subject in run["subjects"] if subject.get("untriaged")]
    told = []
    for release in dict.fromkeys(releases):
        its_own = only(run, [release])
        faults = faults_of(its_own, "fail", "warn") if as_faults else faults_of(its_own, "fail")
        told.append(f"{release} ({count(len(faults), 'fault' if as_faults else 'failure')})")
    return f"{UNTRIAGED.capitalize()}: {', '.join(told)}." if told else ""


def _verdict_on_triaged(run: Run, as_faults: bool) -> str:
    status, untriaged = exit_status(run), untriaged_cells(run)
    faults: Counter[Outcome] = Counter()
    for fault in faults_of(run, *BROKEN):
        if fault.result["cell"] not in untriaged:
            faults["known" if fault.is_listed else fault.outcome] += 1
    fixed = {(entry["port"], entry["clause"], entry["failure"]) for entry in run.get("fixed", [])}
    word = "fault" if as_faults else "failure"
    warning = ("warning", "warnings")
    if as_faults:
        warning = ("new fault that is only a warning", "new faults that are only warnings")
    counts = [
        count(number, *noun)
        for number, *noun in (
            (faults["fail"], f"new {word}"),
            (len(run["stale"]), "stale baseline entry", "stale baseline entries"),
            (faults["warn"], *warning),
            (faults["known"], f"known {word}"),
            (len(fixed), "fixed", "fixed"),
        )
        if number
    ]
    if status == 1:
        gaps = any(result["outcome"] == "error" for result in run["results"])
        return f"Failed: {', '.join(counts)}." + " Some cells have no verdict." * gaps
    return f"Nothing new failed: {', '.join(counts)}." if counts else "Nothing failed."


def word_for(cell: Cell) -> str:
    """Its outcome; or, for a cell that was played and let off, the way in which it was."""
    if cell["outcome"] == "unsupported":
        for key, (word, _) in _APART.items():
            if key in cell:
                return word
    return cell["outcome"]


def tally(cells: list[Cell]) -> str:
    counts = Counter(map(word_for, cells))
    words = [*WORST_FIRST[:-1], *(word for word, _ in _APART.values()), "unsupported"]
    told = {word: f"{counts[word]} {word}" for word in words if counts[word]}
    if partial := sum(map(is_partial, cells)):
        told["pass"] += f" ({partial} in part)"
    return ", ".join(told.values())


def set_apart(cells: list[Cell]) -> str:
    """The calls that were neither passed nor failed, such as `3 allowed refusals`."""
    counts = cast(Json, counts_apart(cells))
    return ", ".join(count(counts[key], noun) for key, (_, noun) in _APART.items() if key in counts)


def headline(run: Run) -> str:
    passed = sum(result["outcome"] == "pass" for result in run["results"])
    sentences = [f"{count(len(run['cells']), 'cell')}: {tally(run['cells'])}."]
    sentences.append(f"{count(passed, 'check')} passed.")
    if apart := set_apart(run["cells"]):
        sentences.append(f"Not counted as passes: {apart}.")
    if unjudged := unjudged_behind_known(run):
        sentences.append(f"{count(unjudged, 'clause')} went unjudged behind known failures.")
    return " ".join(sentences)


def coverage_lines(run: Run) -> list[str]:
    """For each subject, how many of its tools were judged. A whole run names the rest."""
    lines = []
    transcribed = {subject["id"] for subject in run["subjects"] if not subject["isolation"]}
    for subject, coverage in run.get("coverage", {}).items():
        tools = coverage["tools"]
        rest = {name: tool for name, tool in tools.items() if tool["status"] != "judged"}
        arguments = [reach for tool in tools.values() for reach in tool["arguments"].values()]
        line = (
            f"{subject}: judged {len(tools) - len(rest)} of {count(len(tools), 'tool')}, "
            f"and {arguments.count('judged')} of their {count(len(arguments), 'argument')}."
        )
        if subject in transcribed:
            line += " Its transcript names only those tools."
        if rest and subject in run.get("whole", []):
            named = [f"{name} ({tool['reason']})" for name, tool in rest.items()]
            line += f" Not judged: {', '.join(named)}."
        lines.append(line)
    return lines


def exploration_lines(run: Run) -> list[str]:
    if "exploration" not in run:
        return []
    explored = run["exploration"]
    lines = [f"Seed {explored['seed']}: {count(explored['steps'], 'step')} played."]
    for noun, calls in (("operation", explored["operations"]), ("world", explored["worlds"])):
        missed = [name for name in calls if not calls[name]]
        line = f"Reached {len(calls) - len(missed)} of {count(len(calls), noun)}"
        lines.append(f"{line}, and not: {', '.join(missed)}." if missed else f"{line}.")
    return lines
