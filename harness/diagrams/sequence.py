"""A recording as a sequence diagram, in Pikchr: client, server, tmux and pane."""

from collections.abc import Sequence

from msgspec import UNSET

from harness.diagrams.pikchr import has_few_enough_tokens
from harness.diagrams.sheet import LINE, PAD, Sheet, TextRow, rows_of, width_of
from harness.evidence.view import View
from harness.model.recording import Recording
from harness.model.results import Evidence
from harness.report.account import (
    Account,
    Message,
    PaneAccount,
    account_of_finding,
    accounts_of,
    both_ends,
    telling_commands,
)
from harness.report.exhibit import without_long_formats
from harness.report.faults import compared_values, title_of_finding
from harness.report.replay import disclosure
from harness.support.text import brief, count

MOST_STEPS = 24
_MOST_MESSAGES = 8
_MOST_COMMANDS = 6
_MOST_CHANGES = 5
_MOST_PANES = 2
_MOST_PANE_LINES = 5
# Where the lifelines are, in pixels.
_CLIENT, _SERVER, _TMUX, _PANE, _WIDTH = 36, 336, 656, 812, 936
_PANE_LEFT = _TMUX + 32
_GAP = 8


def source_of_finding(recording: Recording, evidence: Evidence) -> str | None:
    """The one step that shows it. None for a finding that is about no step or request."""
    account = account_of_finding(View(recording), evidence)
    if account is None or not (account.messages or account.changes):
        return None
    return _source(recording, [(account, [evidence])])


def source_of_cell(recording: Recording, findings: Sequence[Evidence] = ()) -> str:
    """Every step, with each finding under its own. Of too many steps, those with findings stay."""
    steps = []
    for index, account in enumerate(accounts_of(View(recording))):
        steps.append((account, [each for each in findings if each.step == index]))
    faulty_first = sorted(range(len(steps)), key=lambda index: not steps[index][1])
    stepless = [each for each in findings if each.step is None]
    for most in range(MOST_STEPS, 0, -1):
        kept = [steps[index] for index in sorted(faulty_first[:most])]
        source = _source(recording, kept, stepless, left_out=len(steps) - len(kept))
        if has_few_enough_tokens(source):
            break
    return source


def _source(
    recording: Recording,
    steps: list[tuple[Account, list[Evidence]]],
    stepless: Sequence[Evidence] = (),
    left_out: int = 0,
) -> str:
    sheet, cell = Sheet(), recording.cell
    title = f"{cell.scenario}: {recording.scenario.title}".removesuffix(": ")
    sheet.write(0, rows_of(title, _WIDTH, 2, is_bold=True))
    sheet.write(0, rows_of(disclosure(recording), _WIDTH, 4, "dim"))
    if any(account.plain and account.commands is None for account, _ in steps):
        sheet.write(0, [TextRow("This recording does not list the server's tmux commands.", "dim")])
    sheet.y += _GAP
    lanes = {
        _CLIENT: "client",
        _SERVER: f"server {cell.port} {cell.version}",
        _TMUX: f"tmux {cell.tmux}",
        _PANE: "pane",
    }
    top = sheet.y
    for x, name in lanes.items():
        sheet.y = top
        rows = rows_of(name, 340, 1, is_bold=True)
        width = width_of(rows) + 2 * PAD
        sheet.box(x - width / 2, width, rows, "paper", "ink")
    top = sheet.y
    for account, findings in steps:
        _step(sheet, account, findings)
    if stepless:
        _faults(sheet, None, stepless)
    sheet.y += _GAP
    for x in lanes:
        sheet.lifeline(x, top)
    if left_out:
        sheet.y += _GAP
        sheet.write(0, [TextRow(f"Not drawn: {count(left_out, 'other step')}.", "dim")])
    return sheet.source()


def _step(sheet: Sheet, account: Account, findings: list[Evidence]) -> None:
    sheet.comment(account.title)
    room = _WIDTH - 2 * PAD
    rows = rows_of(account.title, room, 2, is_bold=True)
    for done in both_ends(account.by_harness, 3, "more"):
        rows += rows_of(f"harness: {done}", room, 1, "dim")
    sheet.y += 1.5 * _GAP
    sheet.box(0, _WIDTH, rows, "band", "band")
    messages = account.messages[:_MOST_MESSAGES]
    # Commands are recorded by step, so they go after all its requests and before its last answers.
    requests = [index for index, each in enumerate(messages) if each.kind == "request"]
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
    colour = {"request": "sent", "reply": "dim"}.get(message.kind, "wrong")
    if message.kind == "request":
        name, _, arguments = message.text.partition(" ")
        rows = rows_of(name, room, 1, colour, is_bold=True) + rows_of(arguments, room, 4, colour)
    else:
        rows = rows_of(message.text, room, 3 if message.kind == "reply" else 5, colour)
    sheet.y = max(free_from, sheet.y - len(rows) * LINE) + _GAP
    sheet.write(_CLIENT + PAD, rows)
    if message.kind == "request":
        _arrow(sheet, _CLIENT, _SERVER, colour)
    elif message.kind != "silence":
        _arrow(sheet, _SERVER, _CLIENT, colour, is_dashed=True)


def _arrow(sheet: Sheet, start: float, end: float, colour: str, is_dashed: bool = False) -> None:
    sheet.y += 4
    sheet.arrow(start, end, colour, is_dashed)


def _commands(sheet: Sheet, account: Account, is_shared: bool) -> None:
    room = _TMUX - _SERVER - 2 * PAD

    def remark(words: str) -> None:
        sheet.y += _GAP
        sheet.write(_SERVER + PAD, rows_of(words, room, 3, "dim"))

    if account.commands is None:
        if account.plain and account.messages:
            remark(f"(plain form: {account.plain})")
        return
    if is_shared and account.commands:
        remark("(for all of the step's requests)")
    for command in telling_commands(account.commands, account.plain, _MOST_COMMANDS):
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
    if account.note_on_commands:
        remark(f"({account.note_on_commands})")


def _effects(sheet: Sheet, account: Account) -> None:
    """What changed in tmux, on its lifeline; and beside that, the panes."""
    if account.changes:
        rows = []
        for change in both_ends(account.changes, _MOST_CHANGES, "more changes"):
            rows += rows_of(change, 2 * (_PANE - _TMUX) - 4 * PAD, 3)
        width = width_of(rows) + 2 * PAD
        sheet.y += _GAP
        sheet.box(_TMUX - width / 2, width, rows, "note", "rule")
    for pane in account.panes[:_MOST_PANES]:
        _pane(sheet, pane)
    if more := len(account.panes[_MOST_PANES:]):
        sheet.y += _GAP
        sheet.write(_PANE + PAD, [TextRow(f"and {more} more", "dim")])


def _pane(sheet: Sheet, pane: PaneAccount) -> None:
    room = _WIDTH - _PANE_LEFT - 2 * PAD
    rows = rows_of(pane.label, room, 2, is_bold=True)
    for note in pane.notes:
        rows += rows_of(note, room, 2, "dim")
    if pane.typed:
        rows += rows_of(f"received {pane.typed}", room, 2)
    for line in both_ends(pane.lines, _MOST_PANE_LINES, "more lines"):
        rows += rows_of(line, room, 1)
    sheet.y += _GAP
    if pane.changed:
        top = sheet.y
        sheet.y += (LINE + PAD) / 2
        sheet.arrow(_TMUX, _PANE_LEFT, "ink")
        sheet.y = top
    sheet.box(_PANE_LEFT, _WIDTH - _PANE_LEFT, rows, "paper", "dim")


def _faults(sheet: Sheet, account: Account | None, findings: Sequence[Evidence]) -> None:
    room = _WIDTH - 2 * PAD
    rows = []
    for summary in both_ends([title_of_finding(each) for each in findings], 3, "more findings"):
        rows += rows_of(summary, room, 2, "wrong", is_bold=True)
    if account and account.plain and account.commands is not None:
        rows += rows_of(f"plain form: {account.plain}", room, 2)
    if account and account.twin:
        for disagreement in both_ends(account.twin, _MOST_CHANGES, "more differences"):
            rows += rows_of(disagreement, room, 2)
    elif findings[0].expected is not UNSET:
        expected, actual = compared_values(findings[0])
        rows += rows_of(f"expected: {brief(expected, 200)}", room, 2)
        rows += rows_of(f"actual:   {brief(actual, 200)}", room, 2)
    sheet.y += 1.5 * _GAP
    sheet.box(0, _WIDTH, rows, "alarm", "wrong")
