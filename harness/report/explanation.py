"""All that explains one example of a fault, for `conform explain` and `explain_finding`."""

import sys
from dataclasses import dataclass, field

from msgspec import UNSET

from harness.evidence.view import View
from harness.model.recording import Recording
from harness.model.results import Evidence
from harness.model.run import Run
from harness.report.account import (
    Account,
    account_of_finding,
    both_ends,
    telling_commands,
)
from harness.report.exhibit import trace_of, without_long_formats
from harness.report.faults import Fault, compared_values
from harness.report.quoting import command_line, one_line
from harness.report.summary import clause_of, rerun_note, rerun_of
from harness.report.values import shorten
from harness.support.text import brief, fold

WHOLE = sys.maxsize


@dataclass(frozen=True)
class TextLimits:
    """How much of each thing is shown. A rule and a rerun command are always whole."""

    value: int  # characters of a request, a reply or an expected value
    line: int  # characters of one of many lines
    lines: int


@dataclass
class Happenings:
    """One step, from the request to tmux. What was not recorded is empty."""

    asked: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    commands_note: str = ""  # why there are none, or may have been more
    plain: str = ""
    tmux_shows: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    happenings: Happenings
    compares: str
    expected: str
    actual: str
    rule: str
    level: str
    authority: str
    link: str
    why: str  # the rule's reason
    reason: str  # the baseline's, for a known failure
    served_before: list[str]
    stderr: list[str]
    rerun: str
    rerun_note: str


def explain(run: Run, fault: Fault, recording: Recording | None, room: TextLimits) -> Explanation:
    """`recording` is that of the fault's first cell."""
    clause, cell, evidence = clause_of(run, fault.result), fault.cells[0], fault.evidence
    account = account_of_finding(View(recording), evidence) if recording and evidence else None
    if account and (account.messages or account.changes):
        happenings = happenings_of(account, room)
    else:
        happenings = _from_evidence(evidence, room) if evidence else Happenings()
    expected = actual = ""
    if evidence and evidence.expected is not UNSET:
        expected, actual = (_value(each, room) for each in compared_values(evidence))
    # A log is in the way unless the server gave no proper answer.
    was_answered = account and account.messages and account.messages[-1].kind == "reply"
    stderr = [] if was_answered else cell.stderr.strip().splitlines()
    return Explanation(
        happenings=happenings,
        compares=one_line(evidence.compares) if evidence else "",
        expected=expected,
        actual=actual,
        rule=one_line(clause.text),
        level=one_line(clause.level),
        authority=one_line(clause.authority),
        link=one_line(clause.link),
        why=one_line(clause.reason),
        reason=one_line(fault.result.reason) if evidence else "",
        served_before=_lines(fault.result.served_before, room, "more"),
        stderr=[fold(one_line(line), room.line) for line in stderr[-(room.lines // 2) :]],
        rerun=command_line(rerun_of(cell, fault.result)),
        rerun_note=rerun_note(cell, fault.result),
    )


def _value(value: object, room: TextLimits) -> str:
    """A finding's long strings are folded already, and folding again would miscount them."""
    if isinstance(value, str):
        return brief(shorten(value, room.value), WHOLE)
    return "" if value is None else brief(value, room.value)


def _lines(lines: list[str], room: TextLimits, noun: str) -> list[str]:
    return [fold(one_line(line), room.line) for line in both_ends(lines, room.lines, noun)]


def _commands(commands: list[str], plain: str, room: TextLimits) -> list[str]:
    lines = []
    for each in telling_commands(commands, plain, room.lines):
        if isinstance(each, int):
            lines.append(f"({each} more)")
        else:
            command = each if room.line == WHOLE else without_long_formats(each)
            lines.append(fold(one_line(command), room.line))
    return lines


def happenings_of(account: Account, room: TextLimits) -> Happenings:
    asked = [each.text for each in account.messages if each.kind == "request"]
    answered = [each.text for each in account.messages if each.kind != "request"]
    # Several messages share the room of one.
    for_each = TextLimits(room.value, room.value // min(max(len(asked), 1), 3), room.lines // 2)
    shows = _lines(account.changes or [], room, "more changes")
    for pane in account.panes[: room.lines // 2]:
        shows.append(fold(", ".join([f"pane {pane.label}", *pane.notes]), room.line))
        if pane.typed:
            shows.append(fold(f"  received {pane.typed}", room.line))
        shows += [f"  {line}" for line in _lines(pane.lines, room, "more lines")]
    if account.changes == [] and not any(pane.changed for pane in account.panes):
        shows.insert(0, "no change")
    return Happenings(
        asked=_lines(asked, for_each, "more requests"),
        answered=_lines(answered, for_each, "more replies"),
        commands=_commands(account.commands or [], account.plain, room),
        commands_note=account.note_on_commands,
        plain=fold(account.plain, room.value),
        tmux_shows=shows,
    )


def _from_evidence(evidence: Evidence, room: TextLimits) -> Happenings:
    """What run.json holds, for a finding about a stray line or a run without its recordings."""
    found = Happenings()
    if evidence.request:
        found.asked = [shorten(one_line(evidence.request), room.value)]
    if evidence.reply:
        found.answered = [shorten(one_line(evidence.reply), room.value)]
    if evidence.plain:
        found.plain = fold(command_line(["tmux", *evidence.plain]), room.value)
    if evidence.trace is not None:
        found.commands = _commands(evidence.trace.commands, found.plain, room)
        found.commands_note = one_line(trace_of(evidence)[2].rstrip("."))
    return found
