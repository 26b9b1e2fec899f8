"""A run, for a person at a terminal."""

import re
from collections import defaultdict
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from harness.model.results import Cell, Evidence, Outcome, Run, Stale, Subject, exit_status, worst
from harness.report.quoting import command_line, one_line
from harness.report.summary import (
    Fault,
    coverage_lines,
    exploration_lines,
    findings_of,
    headline,
    origin_of,
    release_of,
    rerun_note,
    rerun_of,
    served_before,
    tally,
    untriaged_in_words,
    verdict_of,
    why_incomplete,
    word_for,
)
from harness.report.values import shorten, shortened
from harness.support.paths import DEFAULT_OUT
from harness.support.text import brief, count, printable

STYLES: dict[Outcome, str] = {
    "pass": "green",
    "fail": "bold red",
    "warn": "yellow",
    "known": "cyan",
    "unsupported": "dim",
    "blocked": "magenta",
    "error": "bold magenta",
}
_MOST_SCENARIO_ROWS = 30
_MOST_COLUMNS = 4
_MOST_FAULTS = 40
_MOST_KNOWN_IN_FULL = 3
_MOST_FOUND = 11
_MOST_COMMANDS = 12
# These are for copying, or are a program's own words. No line break may get into them.
_VERBATIM = {"rerun", "in tmux", "it ran", "request", "reply", "expected", "actual", "stderr"}
# A word, with the space before it. What stands in backticks or double quotes is one word.
_WORD = re.compile(r' *(?:`[^`]*`|"[^"]*"|[^ ])+')
_LONG_FORMAT = re.compile(r'-F "[^"]{80,}("|$)')
_CELL = "A cell is one scenario, played on one server, tmux and protocol revision."


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1 here, which is our status for a failure."""
        raise BrokenPipeError


def console() -> Console:
    """rich honours NO_COLOR and pipes. Nothing is read as markup, and no command is wrapped."""
    return _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class _Screen:
    def __init__(self, out: Console | None) -> None:
        self.out = out or console()
        self.width = self.out.width if self.out.is_terminal else None  # a pipe has none to fit

    def say(self, text: str = "", style: str = "", margin: str = "", wraps: bool = True) -> None:
        """`margin` starts the first line, and as many spaces start the others."""
        lines = []
        for line in printable(text).split("\n"):
            # An indented line is code.
            fits_in = self.width if wraps and not line.startswith("    ") else None
            lines += _wrapped(line, fits_in - len(margin)) if fits_in else [line]
        self.out.print(Text(margin + f"\n{' ' * len(margin)}".join(lines), style))

    def detail(self, label: str, text: str) -> None:
        self.say(text, margin=f"  {label:<9}", wraps=label not in _VERBATIM)


def _wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for word in _WORD.findall(text):
        if lines[-1] and cell_len(lines[-1] + word) > width:
            lines.append(word.lstrip(" "))
        else:
            lines[-1] += word
    return lines


def show_findings(run: Run, out: Console | None = None, folder: Path | None = None) -> None:
    """`folder` holds the run, if it was saved."""
    screen = _Screen(out)
    for subject in run["subjects"]:
        isolation = subject["isolation"].replace("none", "NOT ISOLATED")
        name = f"{subject['port']} {subject['version']} ({origin_of(subject)})"
        screen.say(", ".join(filter(None, [name, f"tmux {subject['tmux']}", isolation])), "bold")
        for note in subject.get("notes", []):
            screen.say(note, margin="  ")
    _show_tables(screen, run)
    # What needs attention comes last, where it stays in view.
    findings = findings_of(run)
    known = {name: fault for name, fault in findings.items() if fault.outcome == "known"}
    _show_known(screen, run, known)
    _show_fixed(screen, run.get("fixed", []))
    faults = [name for name in findings if name not in known]
    for name in faults[:_MOST_FAULTS]:
        _show_fault(screen, run, name, findings[name])
    if len(faults) > _MOST_FAULTS:
        screen.say(f"\n... and {len(faults) - _MOST_FAULTS} more, which the report has.")
    for stale in run["stale"]:
        screen.say(f"\nSTALE {stale['port']} {stale['scenario']} {stale['clause']}", STYLES["fail"])
        screen.say(f"{stale['file']}: {stale['why']}", margin="  ")
        screen.say("Remove or narrow the entry: `conform baseline` does.", margin="  ")
    for cell_id in run["flaky"]:
        screen.say(f"\nFLAKY {cell_id}: its repeats disagree", STYLES["warn"])
    if findings and folder:
        words = ["conform", "explain", [*faults, *known][0]]
        if folder != DEFAULT_OUT:
            words += ["--run", str(folder)]
        screen.say(f"\n`{command_line(words)}` says more, for any finding's id.")
    if lines := [*exploration_lines(run), *coverage_lines(run)]:
        screen.say("\n" + "\n".join(lines))
    screen.say(f"\n{headline(run)}")
    screen.say(_CELL, "dim")
    if folder:
        for name in run.get("drafts", []):
            screen.say(f"A draft of a baseline: {folder / name}", STYLES["warn"], wraps=False)
    screen.out.file.flush()


def show_verdict(run: Run, out: Console | None = None) -> None:
    """The last line: the exit status, and all that it rests on."""
    status = exit_status(run)
    words, mood = verdict_of(run), STYLES["fail"]
    if status == 3:
        words = f"INCOMPLETE: {why_incomplete(run)} {untriaged_in_words(run)}".strip()
        mood = STYLES["error"]
    elif status == 0:
        mood = STYLES["warn" if untriaged_in_words(run) else "pass"]
    _Screen(out).say(f"Exit status {status}. {words}", mood)


def _show_tables(screen: _Screen, run: Run) -> None:
    """As many subjects side by side as fit. rich's tables would fold or cut a word to fit more."""
    by_area = len({cell["scenario"] for cell in run["cells"]}) > _MOST_SCENARIO_ROWS
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run["cells"]:
        row = cell["scenario"].partition("/")[0] + "/*" if by_area else cell["scenario"]
        grid[row][cell["subject"]].append(cell)
    rows = sorted(grid)
    names = [Text(""), Text("scenario", "bold"), *(Text(one_line(row)) for row in rows)]
    tables: list[list[list[Text]]] = []
    for subject in run["subjects"]:
        if subject.get("left_out"):
            continue
        column = [*_heading(subject), *(_entry(grid[row][subject["id"]]) for row in rows)]
        has_room = tables and len(tables[-1]) <= _MOST_COLUMNS
        if has_room and screen.width:
            has_room = sum(map(_width_of, [*tables[-1], column])) <= screen.width
        if has_room:
            tables[-1].append(column)
        else:
            tables.append([names, column])
    for columns in tables:
        screen.say()
        widths = [_width_of(column) for column in columns]
        for entries in zip(*columns, strict=True):
            line = Text()
            for entry, width in zip(entries, widths, strict=True):
                line += entry + " " * (width - entry.cell_len)
            line.rstrip()
            screen.out.print(line)


def _width_of(column: list[Text]) -> int:
    return max(entry.cell_len for entry in column) + 2


def _heading(subject: Subject) -> list[Text]:
    lines = (subject["port"], f"{subject['version']}, tmux {subject['tmux']}")
    return [Text(one_line(line), "bold") for line in lines]


def _entry(cells: list[Cell]) -> Text:
    if not cells:
        return Text("")
    outcome = worst(cell["outcome"] for cell in cells)
    if len(cells) > 1:
        return Text(tally(cells), STYLES[outcome])
    gaps = cells[0]["gaps"] if outcome == "pass" else 0
    return Text(word_for(cells[0]) + (f", {gaps} unsupported" if gaps else ""), STYLES[outcome])


def _show_known(screen: _Screen, run: Run, faults: dict[str, Fault]) -> None:
    """A few are shown in full, for whoever is mending one. Many get two lines for each cause."""
    if len(faults) <= _MOST_KNOWN_IN_FULL:
        for name, fault in faults.items():
            _show_fault(screen, run, name, fault)
        return
    screen.say()
    for name, fault in faults.items():
        scenarios = list(dict.fromkeys(cell["scenario"] for cell in fault.cells))
        title = f"KNOWN {release_of(fault.result)} in {_and_others(scenarios)} ({name})"
        screen.say(title, STYLES["known"])
        screen.say(fault.result.get("reason", fault.summary), margin="  ")


def _show_fixed(screen: _Screen, fixed: list[Stale]) -> None:
    causes: dict[tuple[str, str, str], list[Stale]] = defaultdict(list)
    for entry in fixed:
        causes[entry["port"], entry["clause"], entry["failure"]].append(entry)
    for (port, clause, failure), entries in causes.items():
        screen.say(f"\nFIXED {port} {clause}", STYLES["pass"])
        scenarios = [entry["scenario"] for entry in entries]
        screen.detail("in", "every scenario" if "*" in scenarios else _and_others(scenarios))
        screen.detail("was", failure)
    if fixed:
        screen.say("\n`conform baseline` records what is fixed, so that its return fails the run.")


def _and_others(scenarios: list[str]) -> str:
    others = len(scenarios) - 1
    return f"{scenarios[0]}, and {count(others, 'other scenario')}" if others else scenarios[0]


def _show_fault(screen: _Screen, run: Run, name: str, fault: Fault) -> None:
    title = f"\n{fault.outcome.upper()} {release_of(fault.result)} {fault.clause} ({name})"
    screen.say(title, STYLES[fault.outcome])
    for label, text in _details(run, fault):
        screen.detail(label, text)


def _details(run: Run, fault: Fault) -> list[tuple[str, str]]:
    cell, evidence = fault.cells[0], fault.evidence
    others = f", and {count(len(fault.cells) - 1, 'other cell')}" if len(fault.cells) > 1 else ""
    details = [("in", f"{cell['scenario']} (tmux {cell['tmux']}, {cell['protocol']}){others}")]
    if served := served_before(fault.result):
        details.append(("after", f"only on a server that had served {brief(served, 200)}"))
    if not evidence:
        details.append(("cause", fault.summary))
    else:
        clause = run["clauses"][fault.clause]
        details.append(("clause", f"{clause['text']} ({clause['level']}; {clause['authority']})"))
        if clause.get("reason"):
            details.append(("why", clause["reason"]))
        found = [fault.summary, *fault.also]
        details += [("found", summary) for summary in found[:_MOST_FOUND]]
        if len(found) > _MOST_FOUND:
            details.append(("found", f"{len(found) - _MOST_FOUND} more, which the report has"))
        details += _evidence(evidence)
        if reason := fault.result.get("reason"):
            details.append(("next" if fault.clause == "adapter.tools" else "cause", reason))
    if fault.outcome != "known" and (stderr := cell.get("stderr", "").strip()):
        details.append(
            ("stderr", "\n".join(shorten(line, 200) for line in stderr.splitlines()[-5:]))
        )
    # A known failure is run again with its baseline, which is what tells that it is fixed.
    rerun = cell["rerun"] if fault.outcome == "known" else rerun_of(cell, fault.result)
    details.append(("rerun", command_line(rerun)))
    if note := rerun_note(cell, fault.result):
        details.append(("note", note))
    return details


def _evidence(evidence: Evidence) -> list[tuple[str, str]]:
    details = []
    if "expected" in evidence:
        details.append(("expected", brief(shortened(evidence["expected"], 200), 1000)))
        details.append(("actual", brief(shortened(evidence["actual"], 200), 1000)))
    if "plain" in evidence:
        details.append(("in tmux", shorten(command_line(["tmux", *evidence["plain"]]), 400)))
    if trace := evidence.get("trace"):
        commands = []
        for command in trace["commands"]:  # a listing's format is long, and seldom the fault
            commands.append(shorten(_LONG_FORMAT.sub('-F "..."', one_line(command)), 200))
        if len(commands) > _MOST_COMMANDS:
            half = _MOST_COMMANDS // 2
            commands[half:-half] = [f"... {len(commands) - 2 * half} more, which the report has"]
        none = f"not known: {trace['incomplete']}" if "incomplete" in trace else "no tmux command"
        details.append(("it ran", "\n".join(commands) or none))
        if commands and "incomplete" in trace:
            details.append(("", f"Perhaps more: {trace['incomplete']}"))
    if "request" in evidence:
        details.append(("request", shorten(evidence["request"], 400)))
    if "reply" in evidence:
        details.append(("reply", shorten(evidence["reply"], 600)))
    return details
