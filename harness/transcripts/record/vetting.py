"""Reasons not to keep a recording as an example."""

import re
from collections.abc import Iterator
from typing import Any

from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.evidence.lines import returned_lines, without_whitespace
from harness.evidence.view import Call, View
from harness.judge import judge
from harness.model.recording import Recording
from harness.model.scenario import operation_of
from harness.model.state import screen_in
from harness.model.tmux import TMUX_ID
from harness.model.wire import Exchange, strings_in
from harness.support.errors import ConformError
from harness.support.text import brief, first_line

_TARGET = re.compile(rf"{TMUX_ID.pattern}(?:[:.][%@]?\w*)*")  # an id, or a target such as $0:@1.%2
_MOST_REASONS = 20


class UnfitRecording(ConformError):
    """What was recorded is not fit to be written."""

    exit_status = 1

    @classmethod
    def because(cls, heading: str, reasons: list[str], next_step: str) -> "UnfitRecording":
        distinct = list(dict.fromkeys(reasons))
        listed = "".join(f"\n  {reason}" for reason in distinct[:_MOST_REASONS])
        return cls(f"{heading}:{listed}", next_step)


def faults_in(recording: Recording, baseline: Baseline) -> list[str]:
    """A sentence for each thing that went wrong. The baseline excuses only broken clauses."""
    view = View(recording)
    faults = [*_failed_steps(view), *_missing_output(view)]
    for result in apply_baseline(judge(recording), baseline):
        if result.outcome in ("fail", "error"):
            faults += [f"{result.clause} is broken: {each.summary}" for each in result.findings]
    return faults


def _failed_steps(view: View) -> Iterator[str]:
    for step in view.steps:
        status = step.log.status
        operation = operation_of(step.spec)
        # Where a port lacks an operation, the harness does it in tmux, and the example goes on.
        is_a_gap = status == "unsupported" and operation
        if status != "done" and not is_a_gap:
            yield f"{operation or 'the server'} failed: {step.log.reason or status}"
            return  # the steps after it say the same
    for call in view.calls():
        if call.answer.status != "success":
            yield f"{call.name} failed: {first_line(call.answer.error_text) or 'no reply'}"


def _missing_output(view: View) -> Iterator[str]:
    for call in view.successes():
        shown = without_whitespace(_output_of(view, call))
        expected = list(call.expect.output or [])
        if call.expect.contains:
            expected.append(call.expect.contains)
        for text in expected:
            if without_whitespace([text]) not in shown:
                yield f"{call.name} lacks the expected output {brief(text)}"


def _output_of(view: View, call: Call) -> list[str]:
    """The lines that the call returned. If the port only waits for the text, those of the pane."""
    field = "output" if call.operation.clause == "run.output" else "text"
    if call.maps(field):
        return returned_lines(view, call, field)[0]
    screen = screen_in(call.after, call.args.get("pane", ""))
    return screen.joined if screen else []


def arguments_of(exchange: Exchange) -> Any:
    return exchange.request["params"].get("arguments", {})


def unlisted_targets(calls: list[Exchange], generations: set[str]) -> list[str]:
    """A sentence for each id or generation that a request names before any reply returned it."""
    returned: set[str] = set()
    problems = []
    for call in calls:
        for value in _targets_named(call, generations):
            if value not in returned:
                problems.append(
                    f"{call.tool} names {brief(value)}, which no earlier reply returned"
                )
        for text in strings_in(call.result):
            returned.update(TMUX_ID.findall(text))
            returned.update(generation for generation in generations if generation in text)
    return problems


def _targets_named(call: Exchange, generations: set[str]) -> list[str]:
    """The ids in the request's targets, and then the generations that it carries."""
    sent = list(strings_in(arguments_of(call)))
    named = []
    for text in sent:
        if _TARGET.fullmatch(text):
            named += TMUX_ID.findall(text)
    return named + [text for text in sent if text in generations]


def changed_verdicts(real: Recording, stored: Recording) -> list[str]:
    """A sentence for each clause that has another outcome once the stand-ins are in."""
    before = {result.clause: result.outcome for result in judge(real)}
    after = {result.clause: result.outcome for result in judge(stored)}
    changes = []
    for clause in sorted(before | after):
        was = before.get(clause, "not judged")
        now = after.get(clause, "not judged")
        if was != now:
            changes.append(f"{clause} was {was}, and is {now}")
    return changes
