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
from harness.report.counts import meanings_of_words, tally
from harness.report.faults import Fault, faults_by_word, release_of, summary_of
from harness.report.origins import origin_of
from harness.report.outcomes import area_of, word_for
from harness.report.phrases import join_present
from harness.report.quoting import command_line, one_line
from harness.report.shortening import shorten
from harness.report.summary import (
    coverage_lines,
    exploration_lines,
    headline,
    untriaged_in_words,
    verdict_of,
    why_incomplete,
    without_baseline,
)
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
_MOST_SUBJECTS_ACROSS = 4
_MOST_FAULTS = 60  # in one section
_MOST_ERRORS = 10
_LONGEST_KNOWN_LINE = 150
_MOST_FINDINGS_OF_ERROR = 11
# These are for copying, or are a program's own words. No line break may get into them.
_VERBATIM = {"rerun", "reply", "stderr"}
# A word, with the space before it. What stands in backticks or double quotes is one word.
_WORD = re.compile(r' *(?:`[^`]*`|"[^"]*"|[^ ])+')
_WHAT_A_CELL_IS = "A cell is one scenario, played on one server, tmux and protocol revision."

_Column = list[Text]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1 here, which is our status for a failure."""
        raise BrokenPipeError


def console() -> Console:
    """rich honours NO_COLOR and pipes. Nothing is read as markup, and no command is wrapped."""
    return _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class _TerminalWriter:
    """Prints harmless text, wrapped to the terminal's width if there is a terminal."""

    def __init__(self, out: Console | None) -> None:
        self.out = out or console()
        self.width = self.out.width if self.out.is_terminal else None  # a pipe has none to fit

    def say(self, text: str = "", style: str = "", margin: str = "", wraps: bool = True) -> None:
        """Print the text. `margin` starts its first line, and as many spaces start the others."""
        lines = []
        for line in printable(text).split("\n"):
            is_code = line.startswith("    ")
            if self.width and wraps and not is_code:
                lines += _wrapped(line, self.width - len(margin))
            else:
                lines.append(line)
        line_break = "\n" + " " * len(margin)
        self.out.print(Text(margin + line_break.join(lines), style))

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
    """Print all of a run but its verdict. `folder` holds the run, if it was saved."""
    terminal = _TerminalWriter(out)
    for subject in run.subjects:
        isolation = subject.isolation.replace("none", "NOT ISOLATED")
        name = f"{subject.port} {subject.version} ({origin_of(subject)})"
        terminal.say(join_present(", ", name, f"tmux {subject.tmux}", isolation), "bold")
        for note in subject.notes:
            terminal.say(note, margin="  ")
    _show_tables(terminal, run)
    faults = faults_by_word(run)
    _show_faults(terminal, faults)
    _show_progress(terminal, run)
    for cell_id in run.flaky:
        terminal.say(f"\nFLAKY {cell_id}: its repeats disagree", STYLES["warn"])
    if faults and folder:
        words = _in_folder(["conform", "explain", next(iter(faults))], folder)
        terminal.say(f"\n`{command_line(words)}` has the evidence, for any fault's name.")
    if lines := [*exploration_lines(run), *coverage_lines(run)]:
        terminal.say("\n" + "\n".join(lines))
    terminal.say(f"\n{headline(run)}")
    terminal.say(_WHAT_A_CELL_IS, "dim")
    if meanings := meanings_of_words(run.cells):
        terminal.say(meanings, "dim")
    if folder:
        _show_how_to_accept(terminal, run, folder)
    terminal.out.file.flush()


def _in_folder(command: list[str], folder: Path) -> list[str]:
    """The command, with --run if the run is not where a command looks by default."""
    return command if folder == DEFAULT_OUT else [*command, "--run", str(folder)]


def _show_how_to_accept(terminal: _TerminalWriter, run: Run, folder: Path) -> None:
    if run.drafts:
        terminal.say()
    for name in run.drafts:
        terminal.say(f"A draft of a baseline: {folder / name}", STYLES["warn"], wraps=False)
    for subject in without_baseline(run):
        terminal.say(
            f"{release_of(subject)} has no baseline. To accept these faults as known, "
            "so that only a new one fails a run:",
            STYLES["warn"],
        )
        terminal.say(f"    {command_line(_in_folder(subject.accept_with, folder))}")


def show_verdict(run: Run, out: Console | None = None) -> None:
    """The last line: the exit status, and all that it rests on."""
    status = exit_status(run)
    words = verdict_of(run)
    if status == 3:
        words = f"INCOMPLETE: {why_incomplete(run)} {untriaged_in_words(run)}".strip()
        style = STYLES["error"]
    elif status == 1:
        style = STYLES["fail"]
    elif untriaged_in_words(run):
        style = STYLES["warn"]
    else:
        style = STYLES["pass"]
    _TerminalWriter(out).say(f"Exit status {status}. {words}", style)


def _show_tables(terminal: _TerminalWriter, run: Run) -> None:
    """Print the matrix, with as many subjects side by side as fit."""
    # rich's own tables would fold or cut a word to fit more.
    grid = _cells_by_row(run)
    names = [Text(""), Text("scenario", "bold")]
    names += [Text(one_line(row)) for row in grid]
    tables: list[list[_Column]] = []
    for subject in run.subjects:
        if subject.left_out:
            continue
        column = _heading(subject) + [_entry(row[subject.id]) for row in grid.values()]
        if tables and _fits([*tables[-1], column], terminal.width):
            tables[-1].append(column)
        else:
            tables.append([names, column])
    for columns in tables:
        terminal.say()
        _show_columns(terminal, columns)


def _cells_by_row(run: Run) -> dict[str, dict[str, list[Cell]]]:
    """The cells by their row and subject. A row is a scenario or, if there are many, an area."""
    has_many = len({cell.scenario for cell in run.cells}) > _MOST_SCENARIO_ROWS
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run.cells:
        row = f"{area_of(cell.scenario)}/*" if has_many else cell.scenario
        grid[row][cell.subject].append(cell)
    return dict(sorted(grid.items()))


def _fits(columns: list[_Column], width: int | None) -> bool:
    if len(columns) - 1 > _MOST_SUBJECTS_ACROSS:  # the first column holds the rows' names
        return False
    return not width or sum(map(_width_of, columns)) <= width


def _show_columns(terminal: _TerminalWriter, columns: list[_Column]) -> None:
    widths = list(map(_width_of, columns))
    for entries in zip(*columns, strict=True):
        line = Text()
        for entry, width in zip(entries, widths, strict=True):
            line += entry + " " * (width - entry.cell_len)
        line.rstrip()
        terminal.out.print(line)


def _width_of(column: _Column) -> int:
    return max(entry.cell_len for entry in column) + 2


def _heading(subject: Subject) -> _Column:
    versions = f"{subject.version}, tmux {subject.tmux}"
    return [Text(one_line(subject.port), "bold"), Text(one_line(versions), "bold")]


def _entry(cells: list[Cell]) -> Text:
    if not cells:
        return Text("")
    style = STYLES[worst(cell.outcome for cell in cells)]
    if len(cells) > 1:
        return Text(tally(cells), style)
    cell = cells[0]
    if cell.outcome == "pass" and cell.gaps:
        return Text(f"pass, {cell.gaps} unsupported", style)
    return Text(word_for(cell), style)


def _show_faults(terminal: _TerminalWriter, faults: dict[str, Fault]) -> None:
    """`faults` are by the word that picks each for `conform explain`."""
    words = {fault: word for word, fault in faults.items()}
    by_release: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults.values():
        by_release[release_of(fault.result)].append(fault)
    for release, of_release in by_release.items():
        errors = [fault for fault in of_release if fault.outcome == "error"]
        for error in errors[:_MOST_ERRORS]:
            _show_error(terminal, words[error], error)
        if others := len(errors[_MOST_ERRORS:]):
            terminal.say(f"\n... and {count(others, 'more error')}, which the report has.")
        _show_worklist(terminal, release, of_release, words)


def _show_worklist(
    terminal: _TerminalWriter, release: str, faults: list[Fault], words: dict[Fault, str]
) -> None:
    number = 0  # new faults are numbered through all the sections
    for section in sections_of(faults):
        terminal.say(f"\n{release}: {section.heading}", "bold")
        if section.note:
            terminal.say(section.note)
        width = max(len(words[fault]) for fault in section.faults)
        for fault in section.faults[:_MOST_FAULTS]:
            if section.is_known:
                _show_known(terminal, words[fault].ljust(width), fault)
            else:
                number += 1
                _show_new(terminal, number, words[fault], fault)
        if others := len(section.faults[_MOST_FAULTS:]):
            terminal.say(f"... and {others} more, which the report has.")


def _show_new(terminal: _TerminalWriter, number: int, word: str, fault: Fault) -> None:
    item = item_of(fault)
    margin = f"{number:>3}  {item.harm.capitalize():<10}"
    terminal.say(f"{item.title} ({item.scope})  [{word}]", STYLES[fault.outcome], margin)
    for line in item.lines:
        terminal.say(one_line(line), margin=" " * len(margin))
    if fault.clause == "server.answers":  # then its last words are all that there is to go on
        for line in _end_of_stderr(fault.cells[0]):
            terminal.say(line, "dim", " " * len(margin), wraps=False)


def _end_of_stderr(cell: Cell) -> list[str]:
    return [shorten(line, 200) for line in cell.stderr.strip().splitlines()[-5:]]


def _show_known(terminal: _TerminalWriter, word: str, fault: Fault) -> None:
    """A known fault gets one line, which is cut to fit."""
    start = f"     {item_of(fault).harm.capitalize():<10}{word}  "
    room = (terminal.width or _LONGEST_KNOWN_LINE) - cell_len(start) - len(" …")
    first, *rest = _wrapped(one_line(fault.title), room)
    ending = " …" if rest else ""
    terminal.out.print(Text(one_line(start) + first + ending, STYLES["known"]))


def _show_progress(terminal: _TerminalWriter, run: Run) -> None:
    """Print the baseline's faults that are fixed, mended in part, or stale."""
    fixed = {(entry.port, entry.fault): entry for entry in run.fixed}
    stale = {(entry.port, entry.fault) for entry in run.stale}
    for entry in fixed.values():
        terminal.say(f"\nFIXED {entry.port} {entry.fault}", STYLES["pass"])
        terminal.detail("was", entry.failure)
    is_unrecorded = bool(fixed)
    for progress in run.progress:
        if (progress.port, progress.fault) in fixed:
            continue
        words = progress_in_words(progress)
        terminal.say(f"\n{progress.port} {progress.fault}: {words}.", STYLES["known"])
        # A stale entry gets its own advice below.
        if progress.unrecorded and (progress.port, progress.fault) not in stale:
            is_unrecorded = True
    if is_unrecorded:
        terminal.say("\n`conform baseline` records what is mended, so that its return fails a run.")
    for entry in run.stale:
        terminal.say(f"\nSTALE {entry.port} {entry.fault}", STYLES["fail"])
        terminal.detail("in", _and_others(entry.scenarios))
        terminal.say(f"{entry.file}: {entry.why}", margin="  ")
        terminal.say("Remove or narrow the entry: `conform baseline` does.", margin="  ")


def _and_others(scenarios: list[str]) -> str:
    first, *others = scenarios or ["*"]
    return f"{first}, and {count(len(others), 'other scenario')}" if others else first


def _show_error(terminal: _TerminalWriter, word: str, error: Fault) -> None:
    """An error says nothing of the port, and has to be cleared first, so all of it is shown."""
    cell = error.cells[0]
    result = error.result
    terminal.say(f"\nERROR {release_of(result)} {error.clause}  [{word}]", STYLES["error"])
    where = f"{cell.scenario} (tmux {cell.tmux}, {cell.protocol})"
    if len(error.cells) > 1:
        where += f", and {count(len(error.cells) - 1, 'other cell')}"
    terminal.detail("in", where)
    if doubt := doubt_of(error):
        terminal.detail("note", doubt)
    if error.evidence is None:
        terminal.detail("cause", error.summary)
    else:
        found = list(dict.fromkeys(summary_of(example) for example in error.examples))
        for summary in found[:_MOST_FINDINGS_OF_ERROR]:
            terminal.detail("found", summary)
        if others := len(found[_MOST_FINDINGS_OF_ERROR:]):
            terminal.detail("found", f"{others} more, which the report has")
        if error.evidence.reply:
            terminal.detail("reply", shorten(error.evidence.reply, 600))
        if result.reason:
            terminal.detail("next", result.reason)
    if stderr := _end_of_stderr(cell):
        terminal.detail("stderr", "\n".join(stderr))
    terminal.detail("rerun", command_line(cell.rerun))
