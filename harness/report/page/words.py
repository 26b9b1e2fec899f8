"""The page's own words, for a reader who is new to the harness. Every count has its unit."""

import re
from typing import NamedTuple

from markupsafe import Markup

from harness.model.exit_status import unjudged_behind_known
from harness.model.results import EXAMINED, Cell, worst
from harness.model.run import Run
from harness.report.counts import count_cells, count_passed_checks, unjudged_calls_in_words
from harness.report.outcomes import PARTIAL_SIGN, SIGNS, is_partial
from harness.report.releases import Release
from harness.support.text import count, printable

AREAS = {
    "apps": "views for hosts of MCP Apps",
    "capability": "which tools and which tmux it offers",
    "company": "several calls at once",
    "disturbed": "calls during which something goes wrong",
    "echo": "a wait, and the echo of what was typed",
    "effect": "a call does what it says",
    "example": "the worked examples",
    "explore": "random calls",
    "lifecycle": "cancelling, stopping and cleaning up",
    "listing": "lists agree with tmux",
    "literal": "awkward text arrives as given",
    "ordinary": "everyday names and text",
    "protocol": "the rules of MCP",
    "readonly": "a read changes nothing",
    "reply": "empty and large replies",
    "restart": "after tmux ends or restarts",
    "run": "commands, output and exit status",
    "screen": "reading a pane's text",
    "startup": "starting, with various settings",
    "target": "a call reaches the right pane",
    "thorough": "every value, in every state of tmux",
    "value": "each argument, with many values",
    "versions": "old and mixed versions of tmux",
    "wait": "waiting for text or a signal",
    "world": "each operation, in many states of tmux",
}
CONVENTIONS = {
    "addresses": "Other ways to name a target than by its id.",
    "cut_notice": "The pattern of the line that says text was left out.",
    "dead_pane_wait": "Whether a wait ends when its pane dies, or times out.",
    "default_split": "Where a new pane goes if the call does not say.",
    "discounts_echo": "Whether a wait passes over the echo of what the server typed.",
    "drains_at_exit": "Whether it answers the requests that came before its stdin closed.",
    "inherits_traps": "Whether a command has the traps of the user's shell.",
    "missing_buffer": "Whether deleting a buffer that is not there is refused.",
    "partial_names": "Whether the start of a session's name is refused, or finds that session.",
    "promises": "What it undertakes to do, beyond what every port owes.",
    "awaits_shell": "Whether a run waits for a pane whose program is about to become a shell.",
    "awaits_tmux_exit": "Whether a session can be made straight after it has ended tmux.",
    "keeps_late_signal": "Whether a signal that comes after a timeout ends the next wait.",
    "stays_with_its_tmux": "Whether a call keeps out of a tmux that replaces the one it began in.",
    "dotted_name": "What becomes of a session name with a dot or a colon.",
    "no_target": "Whether a call that names no target is refused, or acts on the current thing.",
    "empty_id": "Whether an empty id is refused, or means the current target.",
    "empty_listing": "Whether a listing is empty or refused when no tmux is running.",
    "existing_text": "Whether a wait matches text that is already shown.",
    "guards_caller": "Whether it refuses to end the pane that it runs in.",
    "keeps_files": "The files that it leaves behind on purpose.",
    "keeps_observer": "The tools that keep a tmux client attached on purpose.",
    "keys_in_mode": "Whether text for a pane in copy mode arrives, or is taken by the mode.",
    "lists_capabilities": "Whether it has the resource tmux://capabilities.",
    "missing_directory": "Whether a missing start directory is refused, or another is used.",
    "move_focus": "Whether the focus stays, or moves to a window that is moved.",
    "listing_order": "Whether listings come in the order that tmux gives.",
    "paste_brackets": "Whether a paste is bracketed for a program that asks for it.",
    "run_output": "Whether a command's output is exact, or the screen, with prompt and echo.",
    "session_names": "For each argument that takes a session's id, the one that takes its name.",
    "split_focus": "Whether the focus stays, or moves to a new pane.",
    "swap_focus": "The focus after a swap: as swap-pane leaves it (follows), as with -d (stays), "
    "or as with its panes the other way round (to-source).",
    "synchronized_keys": "Whether keys spread to synchronized panes, or stay in one.",
    "trailing_rows": "What becomes of blank rows at the end of a capture.",
    "wait_reads": "Whether a wait matches the screen, or the bytes with their escape sequences.",
    "window_focus": "Whether the focus stays, or moves to a new window.",
    "wrapped_lines": "Whether a wrapped line is captured as rows, or joined.",
}
_CELLS = {
    "fail": "failed",
    "error": "had no verdict",
    "warn": "gave a warning",
    "known": "showed a known fault",
    "blocked": "stopped at an earlier step",
    "pass": "passed",
    "refused": "had an allowed refusal",
    "limited": "met a declared limit",
    "declared": "met a declared choice",
    "unsupported": "needed what the port lacks",
}


class AreaSign(NamedTuple):
    """An area's entry in the page's matrix."""

    css_class: str
    sign: str  # that of the worst outcome
    passed: int  # scenarios
    judged: int


def cells_in_words(cells: list[Cell]) -> str:
    if not cells:
        return "None."
    parts = []
    for counted in count_cells(cells):
        part = f"{counted.cells:,} {_CELLS[counted.word]}"
        if counted.in_part:
            part += f" ({counted.in_part:,} in part)"
        parts.append(part)
    return f"Of {count(len(cells), 'cell')}, {', '.join(parts)}."


def totals_of(run: Run) -> list[tuple[str, str]]:
    """Each unit, and what the run has of it."""
    checks = f"{count(count_passed_checks(run), 'check')} passed."
    if unjudged := unjudged_behind_known(run):
        checks += f" Known faults kept {count(unjudged, 'check')} from being made."
    totals = [("Cells", cells_in_words(run.cells)), ("Checks", checks)]
    if calls := unjudged_calls_in_words(run.cells):
        totals.append(("Calls", f"Single calls that are neither a pass nor a fault: {calls}."))
    return totals


def area_score(cells: list[Cell]) -> AreaSign:
    """Sum up an area, given the worst cell of each of its scenarios."""
    outcome = worst(cell.outcome for cell in cells)
    passed = sum(cell.outcome == "pass" for cell in cells)
    judged = sum(cell.outcome in EXAMINED for cell in cells)
    if outcome == "pass" and any(map(is_partial, cells)):
        return AreaSign("partial", PARTIAL_SIGN, passed, judged)
    return AreaSign(outcome, SIGNS[outcome], passed, judged)


def cell_label(release: Release, cell: Cell) -> str:
    """The words behind a scenario's sign in the matrix."""
    if is_partial(cell):
        return "in part"
    if cell.outcome == "unsupported" and (gap := release.gap_in(cell.scenario)):
        return gap.value
    return cell.outcome


def with_code(text: str) -> Markup:
    """Text in which backticks mark code, as they do in rules and in baselines."""
    return _wrapped(text, r"`([^`]+)`", Markup("<code>{}</code>"))


def with_whole_options(command: str) -> Markup:
    """A browser would break a line after an option's first dash."""
    return _wrapped(command, r"(?<!\S)(--?[a-zA-Z][\w-]{0,20})", Markup("<kbd>{}</kbd>"))


def _wrapped(text: str, pattern: str, element: Markup) -> Markup:
    """The text as HTML, with the pattern's one group put in `element` wherever it matches."""
    html = Markup()
    # `split` puts what its group matched at the odd indexes. Markup escapes what is added to it.
    for index, part in enumerate(re.split(pattern, printable(text))):
        html += element.format(part) if index % 2 else part
    return html
