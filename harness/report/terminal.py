"""A run, for a person at a terminal."""

import re
from collections import defaultdict
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from harness.model.exit_status import exit_status
from harness.model.results import Cell, Outcome, worst
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.faults import Fault, faults_by_word, release_of, summary_of
from harness.report.quoting import command_line, one_line
from harness.report.summary import (
    coverage_lines,
    exploration_lines,
    headline,
    origin_of,
    tally,
    untriaged_in_words,
    verdict_of,
    why_incomplete,
    without_baseline,
    word_for,
)
from harness.report.values import shorten
from harness.report.worklist import doubt_of, item_of, progress_in_words, sections_of
from harness.support.paths import DEFAULT_OUT
from harness.support.text import count, printable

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
_MOST_FAULTS = 60  # in one section
_MOST_ERRORS = 10
_LONGEST_KNOWN_LINE = 150
_MOST_FOUND = 11
# These are for copying, or are a program's own words. No line break may get into them.
_VERBATIM = {"rerun", "reply", "stderr"}
# A word, with the space before it. What stands in backticks or double quotes is one word.
_WORD = re.compile(r' *(?:`[^`]*`|"[^"]*"|[^ ])+')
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
    for subject in run.subjects:
        isolation = subject.isolation.replace("none", "NOT ISOLATED")
        name = f"{subject.port} {subject.version} ({origin_of(subject)})"
        screen.say(", ".join(filter(None, [name, f"tmux {subject.tmux}", isolation])), "bold")
        for note in subject.notes:
            screen.say(note, margin="  ")
    _show_tables(screen, run)
    faults = faults_by_word(run)
    _show_faults(screen, faults)
    _show_progress(screen, run)
    for cell_id in run.flaky:
        screen.say(f"\nFLAKY {cell_id}: its repeats disagree", STYLES["warn"])
    if faults and folder:
        words = _in_folder(["conform", "explain", next(iter(faults))], folder)
        screen.say(f"\n`{command_line(words)}` has the evidence, for any fault's name.")
    if lines := [*exploration_lines(run), *coverage_lines(run)]:
        screen.say("\n" + "\n".join(lines))
    screen.say(f"\n{headline(run)}")
    screen.say(_CELL, "dim")
    if folder:
        _show_how_to_accept(screen, run, folder)
    screen.out.file.flush()


def _in_folder(command: list[str], folder: Path) -> list[str]:
    return command if folder == DEFAULT_OUT else [*command, "--run", str(folder)]


def _show_how_to_accept(screen: _Screen, run: Run, folder: Path) -> None:
    if run.drafts:
        screen.say()
    for name in run.drafts:
        screen.say(f"A draft of a baseline: {folder / name}", STYLES["warn"], wraps=False)
    for subject in without_baseline(run):
        screen.say(
            f"{release_of(subject)} has no baseline. To accept these faults as known, "
            "so that only a new one fails a run:",
            STYLES["warn"],
        )
        screen.say(f"    {command_line(_in_folder(subject.accept_with, folder))}")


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
    by_area = len({cell.scenario for cell in run.cells}) > _MOST_SCENARIO_ROWS
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run.cells:
        row = cell.scenario.partition("/")[0] + "/*" if by_area else cell.scenario
        grid[row][cell.subject].append(cell)
    rows = sorted(grid)
    names = [Text(""), Text("scenario", "bold"), *(Text(one_line(row)) for row in rows)]
    tables: list[list[list[Text]]] = []
    for subject in run.subjects:
        if subject.left_out:
            continue
        column = [*_heading(subject), *(_entry(grid[row][subject.id]) for row in rows)]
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
    lines = (subject.port, f"{subject.version}, tmux {subject.tmux}")
    return [Text(one_line(line), "bold") for line in lines]


def _entry(cells: list[Cell]) -> Text:
    if not cells:
        return Text("")
    outcome = worst(cell.outcome for cell in cells)
    if len(cells) > 1:
        return Text(tally(cells), STYLES[outcome])
    gaps = cells[0].gaps if outcome == "pass" else 0
    return Text(word_for(cells[0]) + (f", {gaps} unsupported" if gaps else ""), STYLES[outcome])


def _show_faults(screen: _Screen, faults: dict[str, Fault]) -> None:
    words = {fault: word for word, fault in faults.items()}
    by_release: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults.values():
        by_release[release_of(fault.result)].append(fault)
    for release, of_release in by_release.items():
        errors = [fault for fault in of_release if fault.outcome == "error"]
        for error in errors[:_MOST_ERRORS]:
            _show_error(screen, words[error], error)
        if others := len(errors[_MOST_ERRORS:]):
            screen.say(f"\n... and {count(others, 'more error')}, which the report has.")
        number = 0
        for section in sections_of(of_release):
            screen.say(f"\n{release}: {section.heading}", "bold")
            if section.note:
                screen.say(section.note)
            width = max(len(words[fault]) for fault in section.faults)
            for fault in section.faults[:_MOST_FAULTS]:
                if section.is_known:
                    _show_known(screen, words[fault].ljust(width), fault)
                else:
                    number += 1
                    _show_new(screen, number, words[fault], fault)
            if others := len(section.faults[_MOST_FAULTS:]):
                screen.say(f"... and {others} more, which the report has.")


def _show_new(screen: _Screen, number: int, word: str, fault: Fault) -> None:
    item = item_of(fault)
    margin = f"{number:>3}  {item.harm.capitalize():<10}"
    screen.say(f"{item.title} ({item.scope})  [{word}]", STYLES[fault.outcome], margin)
    for line in item.lines:
        screen.say(one_line(line), margin=" " * len(margin))
    if fault.clause == "server.answers":  # then its last words are all that there is to go on
        for line in fault.cells[0].stderr.strip().splitlines()[-5:]:
            screen.say(shorten(line, 200), "dim", " " * len(margin), wraps=False)


def _show_known(screen: _Screen, word: str, fault: Fault) -> None:
    start = f"     {item_of(fault).harm.capitalize():<10}{word}  "
    room = (screen.width or _LONGEST_KNOWN_LINE) - cell_len(start) - len(" …")
    first, *rest = _wrapped(one_line(fault.title), room)
    ending = " …" if rest else ""
    screen.out.print(Text(one_line(start) + first + ending, STYLES["known"]))


def _show_progress(screen: _Screen, run: Run) -> None:
    fixed = {(entry.port, entry.fault): entry for entry in run.fixed}
    stale = {(entry.port, entry.fault) for entry in run.stale}
    for entry in fixed.values():
        screen.say(f"\nFIXED {entry.port} {entry.fault}", STYLES["pass"])
        screen.detail("was", entry.failure)
    is_unrecorded = bool(fixed)
    for progress in run.progress:
        name = progress.port, progress.fault
        if name not in fixed:
            screen.say(f"\n{' '.join(name)}: {progress_in_words(progress)}.", STYLES["known"])
            is_unrecorded |= progress.unrecorded and name not in stale
    if is_unrecorded:
        screen.say("\n`conform baseline` records what is mended, so that its return fails a run.")
    for entry in run.stale:
        screen.say(f"\nSTALE {entry.port} {entry.fault}", STYLES["fail"])
        screen.detail("in", _and_others(entry.scenarios))
        screen.say(f"{entry.file}: {entry.why}", margin="  ")
        screen.say("Remove or narrow the entry: `conform baseline` does.", margin="  ")


def _and_others(scenarios: list[str]) -> str:
    first, *others = scenarios or ["*"]
    return f"{first}, and {count(len(others), 'other scenario')}" if others else first


def _show_error(screen: _Screen, word: str, error: Fault) -> None:
    """It says nothing of the port, and has to be cleared first, so all of it is shown."""
    cell, result = error.cells[0], error.result
    screen.say(f"\nERROR {release_of(result)} {error.clause}  [{word}]", STYLES["error"])
    where = f"{cell.scenario} (tmux {cell.tmux}, {cell.protocol})"
    if len(error.cells) > 1:
        where += f", and {count(len(error.cells) - 1, 'other cell')}"
    screen.detail("in", where)
    if doubt := doubt_of(error):
        screen.detail("note", doubt)
    if error.evidence is None:
        screen.detail("cause", error.summary)
    else:
        found = list(dict.fromkeys(summary_of(example) for example in error.examples))
        for summary in found[:_MOST_FOUND]:
            screen.detail("found", summary)
        if others := len(found[_MOST_FOUND:]):
            screen.detail("found", f"{others} more, which the report has")
        if error.evidence.reply:
            screen.detail("reply", shorten(error.evidence.reply, 600))
        if result.reason:
            screen.detail("next", result.reason)
    if stderr := cell.stderr.strip():
        screen.detail("stderr", "\n".join(shorten(line, 200) for line in stderr.splitlines()[-5:]))
    screen.detail("rerun", command_line(cell.rerun))
