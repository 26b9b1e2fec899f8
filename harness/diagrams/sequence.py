"""A recording as a sequence diagram, in Pikchr: client, server, tmux and pane."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET

from harness.diagrams.pikchr import has_few_enough_tokens
from harness.diagrams.sheet import LINE, PAD, Sheet, TextRow, rows_of, width_of
from harness.evidence.view import View
from harness.model.recording import Recording
from harness.model.results import Evidence
from harness.report.account import Message, StepAccount, account_of_finding, accounts_of
from harness.report.effects import PaneEffect
from harness.report.faults import compared_values, title_of_finding
from harness.report.messages import RequestText
from harness.report.phrases import join_present
from harness.report.replay import disclosure
from harness.report.shortening import both_ends
from harness.report.tmux_commands import most_relevant, without_long_formats
from harness.support.text import brief, count

MOST_STEPS = 24
_MOST_MESSAGES = 8
_MOST_COMMANDS = 6
_MOST_CHANGES = 5
_MOST_PANES = 2
_MOST_PANE_LINES = 5
# Where the lifelines are, in pixels.
_CLIENT = 36
_SERVER = 336
_TMUX = 656
_PANE = 812
_WIDTH = 936
_PANE_LEFT = _TMUX + 32  # the left edge of a pane's box
_GAP = 8


class _DrawnStep(NamedTuple):
    account: StepAccount
    findings: list[Evidence]


def source_of_finding(recording: Recording, finding: Evidence) -> str | None:
    """Pikchr for the one step that shows a finding. None if it is about no step or request."""
    account = account_of_finding(View(recording), finding)
    if account is None or not account.is_eventful:
        return None
    return _source(recording, [_DrawnStep(account, [finding])])


def source_of_cell(recording: Recording, findings: Sequence[Evidence] = ()) -> str:
    """Pikchr for every step, with each finding under its own."""
    steps = []
    for index, account in enumerate(accounts_of(View(recording))):
        steps.append(_DrawnStep(account, [each for each in findings if each.step == index]))
    stepless = [each for each in findings if each.step is None]
    # Leave out steps until fossil can draw the rest. Those with findings are the last to go.
    faulty_first = sorted(range(len(steps)), key=lambda index: not steps[index].findings)
    for most in range(MOST_STEPS, 0, -1):
        kept = [steps[index] for index in sorted(faulty_first[:most])]
        source = _source(recording, kept, stepless, left_out=len(steps) - len(kept))
        if has_few_enough_tokens(source):
            break
    return source


def _source(
    recording: Recording,
    steps: list[_DrawnStep],
    stepless: Sequence[Evidence] = (),
    left_out: int = 0,
) -> str:
    sheet = Sheet()
    _heading(sheet, recording, steps)
    cell = recording.cell
    lanes = {
        _CLIENT: "client",
        _SERVER: f"server {cell.port} {cell.version}",
        _TMUX: f"tmux {cell.tmux}",
        _PANE: "pane",
    }
    top_of_names = sheet.y
    for x, name in lanes.items():
        sheet.y = top_of_names
        rows = rows_of(name, 340, 1, is_bold=True)
        width = width_of(rows) + 2 * PAD
        sheet.box(x - width / 2, width, rows, "paper", "ink")

    top_of_lifelines = sheet.y
    for step in steps:
        _step(sheet, step.account, step.findings)
    if stepless:
        _faults(sheet, None, stepless)
    sheet.y += _GAP
    for x in lanes:  # only now is it known how long they are
        sheet.lifeline(x, top_of_lifelines)
    if left_out:
        sheet.y += _GAP
        sheet.write(0, [TextRow(f"Not drawn: {count(left_out, 'other step')}.", "dim")])
    return sheet.source()


def _heading(sheet: Sheet, recording: Recording, steps: list[_DrawnStep]) -> None:
    title = join_present(": ", recording.cell.scenario, recording.scenario.title)
    sheet.write(0, rows_of(title, _WIDTH, 2, is_bold=True))
    sheet.write(0, rows_of(disclosure(recording), _WIDTH, 4, "dim"))
    commands = [step.account.commands for step in steps]
    if any(each.plain and each.ran is None for each in commands):
        sheet.write(0, [TextRow("This recording does not list the server's tmux commands.", "dim")])
    sheet.y += _GAP


def _step(sheet: Sheet, account: StepAccount, findings: list[Evidence]) -> None:
    sheet.comment(account.heading)
    room = _WIDTH - 2 * PAD
    rows = rows_of(account.heading, room, 2, is_bold=True)
    for note in both_ends(account.harness_notes, 3, "more"):
        rows += rows_of(f"harness: {note}", room, 1, "dim")
    sheet.y += 1.5 * _GAP
    sheet.box(0, _WIDTH, rows, "band", "band")

    # Commands are recorded by step, so they go after all its requests and before its last answers.
    messages = account.messages[:_MOST_MESSAGES]
    requests = [index for index, each in enumerate(messages) if isinstance(each, RequestText)]
    middle = requests[-1] + 1 if requests else 0
    for message in messages[:middle]:
        _message(sheet, message, sheet.y)
    free_from = sheet.y
    _commands(sheet, account, is_shared=len(requests) > 1)
    _effects(sheet, account)
    for message in messages[middle:]:
        _message(sheet, message, free_from)
        free_from = sheet.y
    if more := len(account.messages) - len(messages):
        sheet.y += _GAP
        sheet.write(_CLIENT + PAD, [TextRow(f"and {count(more, 'more message')}", "dim")])
    if findings:
        _faults(sheet, account, findings)


def _message(sheet: Sheet, message: Message, free_from: float) -> None:
    """Its words may begin at `free_from`, beside what the server did. Its arrow comes after."""
    room = _SERVER - _CLIENT - 2 * PAD
    if isinstance(message, RequestText):
        colour = "sent"
        rows = rows_of(message.name, room, 1, colour, is_bold=True)
        rows += rows_of(message.arguments, room, 4, colour)
    elif message.kind == "reply":
        colour = "dim"
        rows = rows_of(message.text, room, 3, colour)
    else:
        colour = "wrong"
        rows = rows_of(message.text, room, 5, colour)
    sheet.y = max(free_from, sheet.y - len(rows) * LINE) + _GAP
    sheet.write(_CLIENT + PAD, rows)
    if isinstance(message, RequestText):
        _arrow(sheet, _CLIENT, _SERVER, colour)
    elif message.kind != "silence":
        _arrow(sheet, _SERVER, _CLIENT, colour, is_dashed=True)


def _arrow(sheet: Sheet, start: float, end: float, colour: str, is_dashed: bool = False) -> None:
    sheet.y += 4
    sheet.arrow(start, end, colour, is_dashed)


def _commands(sheet: Sheet, account: StepAccount, is_shared: bool) -> None:
    """Draw the server's tmux commands. `is_shared` if they are for several requests."""
    room = _TMUX - _SERVER - 2 * PAD

    def remark(words: str) -> None:
        sheet.y += _GAP
        sheet.write(_SERVER + PAD, rows_of(words, room, 3, "dim"))

    if account.commands.ran is None:
        if account.commands.plain and account.messages:
            remark(f"(plain form: {account.commands.plain})")
        return
    if is_shared and account.commands.ran:
        remark("(for all of the step's requests)")
    for command in most_relevant(account.commands.ran, account.commands.plain, _MOST_COMMANDS):
        if isinstance(command, int):
            remark(f"({count(command, 'other command')})")
            continue
        sheet.y += _GAP
        if command.startswith("# "):  # what tmux answered
            sheet.write(_SERVER + PAD, rows_of(command.removeprefix("# "), room, 2, "dim"))
            _arrow(sheet, _TMUX, _SERVER, "dim", is_dashed=True)
        else:
            sheet.write(_SERVER + PAD, rows_of(without_long_formats(command), room, 3))
            _arrow(sheet, _SERVER, _TMUX, "ink")
    if account.commands.note:
        remark(f"({account.commands.note})")


def _effects(sheet: Sheet, account: StepAccount) -> None:
    """What changed in tmux, on its lifeline; and beside that, the panes."""
    if account.effects.changes:
        rows = []
        for change in both_ends(account.effects.changes, _MOST_CHANGES, "more changes"):
            rows += rows_of(change, 2 * (_PANE - _TMUX) - 4 * PAD, 3)
        width = width_of(rows) + 2 * PAD
        sheet.y += _GAP
        sheet.box(_TMUX - width / 2, width, rows, "note", "rule")
    for pane in account.effects.panes[:_MOST_PANES]:
        _pane(sheet, pane)
    if more := len(account.effects.panes[_MOST_PANES:]):
        sheet.y += _GAP
        sheet.write(_PANE + PAD, [TextRow(f"and {more} more", "dim")])


def _pane(sheet: Sheet, pane: PaneEffect) -> None:
    room = _WIDTH - _PANE_LEFT - 2 * PAD
    rows = rows_of(pane.label, room, 2, is_bold=True)
    for note in pane.notes:
        rows += rows_of(note, room, 2, "dim")
    if pane.typed:
        rows += rows_of(f"received {pane.typed}", room, 2)
    for line in both_ends(pane.lines, _MOST_PANE_LINES, "more lines"):
        rows += rows_of(line, room, 1)
    sheet.y += _GAP
    if pane.changed:  # an arrow leads to the box's first row
        top = sheet.y
        sheet.y += (LINE + PAD) / 2
        sheet.arrow(_TMUX, _PANE_LEFT, "ink")
        sheet.y = top
    sheet.box(_PANE_LEFT, _WIDTH - _PANE_LEFT, rows, "paper", "dim")


def _faults(sheet: Sheet, account: StepAccount | None, findings: Sequence[Evidence]) -> None:
    """Draw the red box of a step's findings, or of those that are about no step."""
    room = _WIDTH - 2 * PAD
    rows = []
    for summary in both_ends([title_of_finding(each) for each in findings], 3, "more findings"):
        rows += rows_of(summary, room, 2, "wrong", is_bold=True)
    if account and account.commands.plain and account.commands.ran is not None:
        rows += rows_of(f"plain form: {account.commands.plain}", room, 2)
    # The twin's differences say more than an expected value does.
    if account and account.effects.twin:
        for disagreement in both_ends(account.effects.twin, _MOST_CHANGES, "more differences"):
            rows += rows_of(disagreement, room, 2)
    elif findings[0].expected is not UNSET:
        expected, actual = compared_values(findings[0])
        rows += rows_of(f"expected: {brief(expected, 200)}", room, 2)
        rows += rows_of(f"actual:   {brief(actual, 200)}", room, 2)
    sheet.y += 1.5 * _GAP
    sheet.box(0, _WIDTH, rows, "alarm", "wrong")
