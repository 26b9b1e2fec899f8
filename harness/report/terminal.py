"""A run, for a person at a terminal."""

from collections import defaultdict

from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.model.results import Cell, Outcome, Run, exit_status, worst
from harness.report.quoting import command_line
from harness.report.summary import (
    Fault,
    coverage_lines,
    exploration_lines,
    faults_of,
    headline,
    origin_of,
    rerun_of,
    served_before,
    tally,
    untriaged_in_words,
    why_incomplete,
    word_for,
)
from harness.support.text import brief, count, fold, printable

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
_MOST_FOUND = 11


def console() -> Console:
    """rich honours NO_COLOR and pipes. Nothing is read as markup, and no command is wrapped."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_run(run: Run, out: Console | None = None) -> None:
    out = out or console()

    def say(text: str, style: str = "") -> None:
        out.print(Text(printable(text), style))

    for subject in run["subjects"]:
        isolation = subject["isolation"].replace("none", "NOT ISOLATED")
        name = f"{subject['port']} {subject['version']} ({origin_of(subject)})"
        say(", ".join(filter(None, [name, f"tmux {subject['tmux']}", isolation])), "bold")
        for note in subject.get("notes", []):
            say(f"  {note}")
    for table in _tables(run):
        if not out.is_terminal:  # a pipe has no width to fit
            out.width = max(
                out.width, out.measure(table, options=out.options.update_width(400)).maximum
            )
        out.print(table)
    faults = faults_of(run, "fail", "error", "warn")
    for fault in faults[:_MOST_FAULTS]:
        cell = fault.cells[0]
        say(
            f"\n{fault.outcome.upper()} {cell['port']}@{cell['version']} {fault.clause}",
            STYLES[fault.outcome],
        )
        for label, text in _details(run, fault):
            say(f"  {label:<9}" + text.replace("\n", "\n" + " " * 11))
    if len(faults) > _MOST_FAULTS:
        say(f"\n... and {len(faults) - _MOST_FAULTS} more, which the report has.")
    for stale in run["stale"]:
        say(f"\nSTALE {stale['port']} {stale['scenario']} {stale['clause']}", STYLES["fail"])
        say(f"  {stale['file']}: {stale['why']}")
        say("  Remove or narrow the entry: `conform baseline` does.")
    for cell_id in run["flaky"]:
        say(f"\nFLAKY {cell_id}: its repeats disagree", STYLES["warn"])
    if lines := [*exploration_lines(run), *coverage_lines(run)]:
        say("\n" + "\n".join(lines))
    status = exit_status(run)
    known = len(faults_of(run, "known"))
    excused = f" {count(known, 'known failure')}." * bool(known)
    untriaged = untriaged_in_words(run)
    mood: Outcome = "warn" if untriaged else "pass"
    say(f"\n{headline(run)}{excused}", STYLES[mood if status == 0 else "fail"])
    if untriaged:
        say(f"{untriaged} The report's folder has drafts of baselines.", STYLES["warn"])
    if status == 3:
        say(f"INCOMPLETE: {why_incomplete(run)}", STYLES["error"])


def _tables(run: Run) -> list[Table]:
    by_area = len({cell["scenario"] for cell in run["cells"]}) > _MOST_SCENARIO_ROWS
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run["cells"]:
        row = cell["scenario"].partition("/")[0] + "/*" if by_area else cell["scenario"]
        grid[row][cell["subject"]].append(cell)
    tables = []
    planned = [subject for subject in run["subjects"] if not subject.get("left_out")]
    for start in range(0, len(planned), _MOST_COLUMNS):
        subjects = planned[start : start + _MOST_COLUMNS]
        table = Table("\nscenario", box=None, pad_edge=False)
        for subject in subjects:
            table.add_column(
                Text(printable(f"{subject['port']}\n{subject['version']}, tmux {subject['tmux']}"))
            )
        for row, columns in sorted(grid.items()):
            table.add_row(
                Text(printable(row)), *(_entry(columns[subject["id"]]) for subject in subjects)
            )
        tables.append(table)
    return tables


def _entry(cells: list[Cell]) -> Text:
    if not cells:
        return Text("")
    outcome = worst(cell["outcome"] for cell in cells)
    if len(cells) > 1:
        return Text(tally(cells), STYLES[outcome])
    gaps = cells[0]["gaps"] if outcome == "pass" else 0
    return Text(word_for(cells[0]) + (f", {gaps} unsupported" if gaps else ""), STYLES[outcome])


def _details(run: Run, fault: Fault) -> list[tuple[str, str]]:
    cell, evidence = fault.cells[0], fault.evidence
    others = f", and {count(len(fault.cells) - 1, 'other cell')}" if len(fault.cells) > 1 else ""
    details = [("in", f"{cell['scenario']} (tmux {cell['tmux']}, {cell['protocol']}){others}")]
    if cell.get("intermittent"):
        details.append(("note", f"intermittent: it did not come back; see {cell.get('recording')}"))
    if not evidence:
        details.append(("cause", fault.summary))
    else:
        clause = run["clauses"][fault.clause]
        details.append(("clause", f"{clause['text']} ({clause['level']}; {clause['authority']})"))
        if clause.get("reason"):
            details.append(("why", clause["reason"]))
        if served := served_before(fault.result):
            details.append(("after", f"only on a server that had served {brief(served, 200)}"))
        found = [fault.summary, *fault.also]
        details += [("found", summary) for summary in found[:_MOST_FOUND]]
        if len(found) > _MOST_FOUND:
            details.append(("found", f"{len(found) - _MOST_FOUND} more, which the report has"))
        if "expected" in evidence:
            details += [
                ("expected", brief(evidence["expected"], 300)),
                ("actual", brief(evidence["actual"], 300)),
            ]
        if "plain" in evidence:
            details.append(("in tmux", fold(command_line(["tmux", *evidence["plain"]]), 400)))
        if "request" in evidence:
            details.append(("request", fold(evidence["request"], 400)))
        if "reply" in evidence:
            details.append(("reply", fold(evidence["reply"], 600)))
    if stderr := cell.get("stderr", "").strip():
        details.append(("stderr", "\n".join(fold(line, 200) for line in stderr.splitlines()[-5:])))
    return [*details, ("rerun", command_line(rerun_of(cell, fault.result)))]
