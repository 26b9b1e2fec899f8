"""All that explains one example of a fault, for `conform explain` and `explain_finding`."""

from dataclasses import dataclass, field

from msgspec import UNSET

from harness.evidence.view import View
from harness.model.recording import Recording
from harness.model.results import Evidence
from harness.model.run import Run
from harness.report.account import StepAccount, account_of_finding
from harness.report.clause_text import clause_of
from harness.report.effects import WHOLE as WHOLE
from harness.report.effects import StepEffects
from harness.report.faults import Fault, compared_values
from harness.report.messages import RequestText
from harness.report.quoting import command_line, one_line
from harness.report.rerun import rerun_note, rerun_of
from harness.report.shortening import both_ends, shorten
from harness.report.tmux_commands import most_relevant, trace_of, without_long_formats
from harness.support.text import brief, fold


@dataclass(frozen=True)
class TextLimits:
    """How much of each thing is shown. A rule and a rerun command are always whole."""

    value: int  # characters of a request, a reply or an expected value
    line: int  # characters of one of many lines
    lines: int  # lines of one list


@dataclass
class StepText:
    """An account of a step, as lines within some TextLimits. What was not recorded is empty."""

    asked: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    commands_note: str = ""  # why there are none, or may have been more
    plain: str = ""
    tmux_shows: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    """A fault's first example, in texts that are safe to print. `explain` makes one."""

    happenings: StepText
    compares: str  # what the next two are
    expected: str
    actual: str
    rule: str
    level: str
    authority: str
    link: str
    why: str  # the rule's reason
    reason: str  # the baseline's reason, for a known failure
    served_before: list[str]  # it shows only on a server that has served these scenarios
    stderr: list[str]
    rerun: str
    rerun_note: str


def explain(run: Run, fault: Fault, recording: Recording | None, limits: TextLimits) -> Explanation:
    """Explain the fault's first example. `recording` is of that one's cell, if it was kept."""
    clause = clause_of(run, fault.result)
    cell = fault.cells[0]
    finding = fault.evidence
    account = None
    if recording and finding:
        account = account_of_finding(View(recording), finding)

    happenings = StepText()
    if account and account.is_eventful:
        happenings = step_text(account, limits)
    elif finding:
        happenings = _step_text_from_finding(finding, limits)

    expected = actual = None
    if finding and finding.expected is not UNSET:
        expected, actual = compared_values(finding)

    # A log is in the way unless the server gave no proper answer.
    stderr = []
    if not (account and account.ends_with_a_reply):
        for line in cell.stderr.strip().splitlines()[-(limits.lines // 2) :]:
            stderr.append(fold(one_line(line), limits.line))

    return Explanation(
        happenings=happenings,
        compares=one_line(finding.compares) if finding else "",
        expected=_value(expected, limits),
        actual=_value(actual, limits),
        rule=one_line(clause.text),
        level=one_line(clause.level),
        authority=one_line(clause.authority),
        link=one_line(clause.link),
        why=one_line(clause.reason),
        reason=one_line(fault.result.reason) if finding else "",
        served_before=_lines(fault.result.served_before, limits, "more"),
        stderr=stderr,
        rerun=command_line(rerun_of(cell, fault.result)),
        rerun_note=rerun_note(cell, fault.result),
    )


def step_text(account: StepAccount, limits: TextLimits) -> StepText:
    asked = []
    answered = []
    for message in account.messages:
        if isinstance(message, RequestText):
            asked.append(str(message))
        else:
            answered.append(message.text)
    # Several messages share the room of one, down to a third each.
    sharing = min(max(len(asked), 1), 3)
    per_message = TextLimits(limits.value, limits.value // sharing, limits.lines // 2)
    commands = account.commands
    return StepText(
        asked=_lines(asked, per_message, "more requests"),
        answered=_lines(answered, per_message, "more replies"),
        commands=_command_lines(commands.ran or [], commands.plain, limits),
        commands_note=commands.note,
        plain=fold(commands.plain, limits.value),
        tmux_shows=_effect_lines(account.effects, limits),
    )


def _step_text_from_finding(finding: Evidence, limits: TextLimits) -> StepText:
    """What run.json holds, for a finding about a stray line or a run without its recordings."""
    text = StepText()
    if finding.request:
        text.asked = [shorten(one_line(finding.request), limits.value)]
    if finding.reply:
        text.answered = [shorten(one_line(finding.reply), limits.value)]
    if finding.plain:
        text.plain = fold(command_line(["tmux", *finding.plain]), limits.value)
    if finding.trace is not None:
        text.commands = _command_lines(finding.trace.commands, text.plain, limits)
        text.commands_note = one_line(trace_of(finding).caveat.rstrip("."))
    return text


def _effect_lines(effects: StepEffects, limits: TextLimits) -> list[str]:
    lines = _lines(effects.changes or [], limits, "more changes")
    # None would mean that tmux was not read.
    if effects.changes == [] and not any(pane.changed for pane in effects.panes):
        lines.append("no change")
    for pane in effects.panes[: limits.lines // 2]:
        lines.append(fold(", ".join([f"pane {pane.label}", *pane.notes]), limits.line))
        if pane.typed:
            lines.append(fold(f"  received {pane.typed}", limits.line))
        for line in _lines(pane.lines, limits, "more lines"):
            lines.append(f"  {line}")
    return lines


def _command_lines(commands: list[str], plain: str, limits: TextLimits) -> list[str]:
    lines = []
    for command in most_relevant(commands, plain, limits.lines):
        if isinstance(command, int):
            lines.append(f"({command} more)")
        elif limits.line == WHOLE:
            lines.append(one_line(command))
        else:
            lines.append(fold(one_line(without_long_formats(command)), limits.line))
    return lines


def _lines(lines: list[str], limits: TextLimits, noun: str) -> list[str]:
    """The lines, within the limits. `noun` follows the count of those that are left out."""
    return [fold(one_line(line), limits.line) for line in both_ends(lines, limits.lines, noun)]


def _value(value: object, limits: TextLimits) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        # A finding's long strings are folded already, and folding again would miscount them.
        return brief(shorten(value, limits.value), WHOLE)
    return brief(value, limits.value)
