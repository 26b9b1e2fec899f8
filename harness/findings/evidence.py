"""A broken finding as run.json holds it: its key, its words, and what shows it."""

from typing import Any

from harness.contract.clauses import clauses
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding
from harness.findings.identity import Keys
from harness.findings.wording import describe
from harness.model.keys import Key
from harness.model.recording import Line
from harness.model.results import Evidence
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
        if len(alike) < _MOST_WITH_ONE_KEY and not any(_is_same(finding, e) for e in alike):
            alike.append(finding)
    evidence = []
    for key, alike in by_key.items():
        for finding in alike:
            evidence.append(_one(view, key, finding, keys.tool_of(finding)))
    return evidence


def _is_same(one: Finding, other: Finding) -> bool:
    """An entry of a baseline may state `actual`, and a reader wants each file that was left."""
    return (one.actual, one.details) == (other.actual, other.details)


def _one(view: View, key: Key, finding: Finding, tool: str) -> Evidence:
    words = describe(view, finding, key.operation, tool)
    evidence = Evidence(summary=words.says, kind=key.kind, case=key.case.stored())
    if key.operation:
        evidence["operation"] = key.operation
    if key.aspect:
        evidence["aspect"] = key.aspect
    if tool:
        evidence["tool"] = tool
    trap = view.recording["scenario"].get("trap")
    if trap and not clauses()[key.clause].is_of_the_protocol:
        evidence["trap"] = trap
    if finding.expected is not None or finding.actual is not None:
        evidence["compares"] = words.compares
        evidence["expected"] = _folded(finding.expected)
        evidence["actual"] = _folded(finding.actual)
    index = finding.step_index
    if index is not None and index < len(view.steps):
        log = view.steps[index].log
        evidence["step"] = index
        if _shows_the_right_call(view.steps[index]):
            evidence["plain"] = _folded(log["plain"])
        if "trace" in log:
            evidence["trace"] = _folded(log["trace"])
    for line in _lines_of(finding):
        if line["speaker"] == "client":
            evidence["request"] = _folded(line["text"])
        else:
            evidence["reply"] = _folded(line["text"])
    return evidence


def _shows_the_right_call(step: Step) -> bool:
    """Whether a reader who runs the step's plain command gets what was expected of the server."""
    words = step.log.get("plain", [])
    if isinstance(step, Call) and step.operation.tmux_is_partial:
        return False
    return 0 < len(" ".join(words).encode(errors="replace")) <= _LONGEST_TMUX_COMMAND


def _lines_of(finding: Finding) -> list[Line]:
    where = finding.where
    if isinstance(where, Step):
        where = where.exchanges[-1] if where.exchanges else None
    if where is None:
        return []
    if not isinstance(where, Exchange):
        return [where]
    if where.reply_line is None:
        return [where.line]
    return [where.line, where.reply_line]


def _folded(value: Any, depth: int = _DEEPEST) -> Any:
    """Small enough for run.json. The recording has all of it."""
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
