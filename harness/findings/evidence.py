"""A broken finding as run.json holds it: its key, its words, and what shows it."""

from typing import Any

from msgspec.structs import replace

from harness.contract.clauses import clauses
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding
from harness.findings.identity import Keys
from harness.findings.wording import describe
from harness.model.keys import Key
from harness.model.recording import Line, Trace
from harness.model.results import Evidence
from harness.model.stored import Log, Record, to_json
from harness.model.wire import Exchange
from harness.support.text import fold

_MOST_WITH_ONE_KEY = 10
_LONGEST_VALUE = 2000
_MOST_ITEMS = 60
_DEEPEST = 6
_LONGEST_TMUX_COMMAND = 16_000  # tmux refuses a longer one


def evidence_of(view: View, keys: Keys, findings: list[Finding]) -> list[Evidence]:
    """Every key is kept, since a known one must not hide another. Repeats of one are left out."""
    by_key: dict[Key, list[Finding]] = {}
    for finding in findings:
        alike = by_key.setdefault(keys.key_of(finding), [])
        is_a_repeat = any(_is_same(finding, earlier) for earlier in alike)
        if len(alike) < _MOST_WITH_ONE_KEY and not is_a_repeat:
            alike.append(finding)
    evidence = []
    for key, alike in by_key.items():
        for finding in alike:
            evidence.append(_evidence_for(view, key, finding, keys.tool_of(finding)))
    return evidence


def _is_same(one: Finding, other: Finding) -> bool:
    """An entry of a baseline may state `actual`, and a reader wants each file that was left."""
    return (one.actual, one.details) == (other.actual, other.details)


def _evidence_for(view: View, key: Key, finding: Finding, tool: str) -> Evidence:
    words = describe(view, finding, key.operation, tool)
    evidence = Evidence(
        summary=words.says,
        kind=key.kind,
        case=key.case.stored(),
        operation=key.operation,
        aspect=key.aspect,
        tool=tool,
    )
    # A rule of the protocol is broken in any scenario, whichever trap that is about.
    if not clauses()[key.clause].is_of_the_protocol:
        evidence = replace(evidence, trap=view.recording.scenario.trap)
    if finding.expected is not None or finding.actual is not None:
        evidence = replace(
            evidence,
            compares=words.compares,
            expected=_folded(finding.expected),
            actual=_folded(finding.actual),
        )
    index = finding.step_index
    if index is not None and index < len(view.steps):
        evidence = _with_step(evidence, view.steps[index], key)
    for line in _lines_of(finding):
        if line.speaker == "client":
            evidence = replace(evidence, request=_folded(line.text))
        else:
            evidence = replace(evidence, reply=_folded(line.text))
    return evidence


def _with_step(evidence: Evidence, step: Step, key: Key) -> Evidence:
    """Add the step's number, its plain tmux command and the commands that the server ran."""
    evidence = replace(evidence, step=step.index)
    if step.log.lookup:  # we added this listing, and the scenario's trap is about its own calls
        evidence = replace(evidence, trap="")
    if _shows_the_right_call(step, key):
        evidence = replace(evidence, plain=_folded(step.log.plain))
    if trace := step.log.trace:
        short_trace = Trace(_folded(trace.commands), _folded(trace.incomplete))
        evidence = replace(evidence, trace=short_trace)
    return evidence


def _shows_the_right_call(step: Step, key: Key) -> bool:
    """Whether a reader who runs the step's plain command gets what was expected of the server."""
    words = step.log.plain
    if isinstance(step, Call) and step.operation.tmux_is_partial:
        return False
    # These ask for more than tmux does by itself, so the plain command has the very same fault.
    if key.clause == "wait.ended" or key.aspect == "empty buffer":
        return False
    # tmux must refuse the call exactly when the server should have.
    if (key.kind == "not-refused") != (step.log.twin_refused is not None):
        return False
    return 0 < len(" ".join(words).encode(errors="replace")) <= _LONGEST_TMUX_COMMAND


def _lines_of(finding: Finding) -> list[Line]:
    """The raw lines that show the finding: its request and its reply, or one stray line."""
    where = finding.where
    if isinstance(where, Step):
        if not where.exchanges:
            return []
        where = where.exchanges[-1]
    if where is None:
        return []
    if not isinstance(where, Exchange):
        return [where]
    if where.reply_line is None:
        return [where.line]
    return [where.line, where.reply_line]


def _folded(value: Any, depth: int = _DEEPEST) -> Any:
    """Small enough for run.json. The recording has all of it."""
    if isinstance(value, Record | Log):
        value = to_json(value)
    if isinstance(value, str):
        return fold(value, _LONGEST_VALUE)
    if not isinstance(value, dict | list | tuple):
        return value
    if depth == 0:
        return "..."
    if isinstance(value, dict):
        members = list(value.items())[:_MOST_ITEMS]
        return {str(name): _folded(each, depth - 1) for name, each in members}
    items = list(value)
    left_out = len(items) - _MOST_ITEMS
    if left_out > 1:
        items[_MOST_ITEMS // 2 : -_MOST_ITEMS // 2] = [f"...[{left_out} more]..."]
    return [_folded(each, depth - 1) for each in items]
