"""Reasons not to keep a recording as an example."""

import re
from collections.abc import Iterator
from typing import Any

from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.evidence.lines import returned_lines, without_whitespace
from harness.evidence.view import View
from harness.judge import judge
from harness.model.recording import Recording
from harness.model.scenario import operation_of
from harness.model.tmux import TMUX_ID
from harness.model.wire import Exchange, strings_in
from harness.support.errors import ConformError
from harness.support.text import brief, first_line

_TARGET = re.compile(rf"{TMUX_ID.pattern}(?:[:.][%@]?\w*)*")  # an id, or a target such as $0:@1.%2


class Refused(ConformError):
    """What was recorded is not fit to be written."""

    exit_status = 1

    @classmethod
    def because(cls, heading: str, reasons: list[str], next_step: str) -> "Refused":
        listed = "".join(f"\n  {reason}" for reason in list(dict.fromkeys(reasons))[:20])
        return cls(f"{heading}:{listed}", next_step)


def faults_in(recording: Recording, baseline: Baseline) -> list[str]:
    """A baseline excuses a clause, but never a failed step or a missing output."""
    view = View(recording)
    results = apply_baseline(judge(recording), baseline)
    broken = [
        f"{result.clause} is broken: {finding.summary}"
        for result in results
        if result.outcome in ("fail", "error")
        for finding in result.findings
    ]
    return [*_failed_steps(view), *_missing_output(view), *broken]


def _failed_steps(view: View) -> Iterator[str]:
    for step in view.steps:
        status, operation = step.log.status, operation_of(step.spec)
        if status != "done" and (status != "unsupported" or not operation):
            yield f"{operation or 'the server'} failed: {step.log.reason or status}"
            return  # the steps after it say the same
    for call in view.calls():
        if call.answer.status != "success":
            yield f"{call.name} failed: {first_line(call.answer.error_text) or 'no reply'}"


def _missing_output(view: View) -> Iterator[str]:
    for call in view.successes():
        field = "output" if call.operation.clause == "run.output" else "text"
        if call.maps(field):
            shown = returned_lines(view, call, field)[0]
        else:  # the port only waits for the text, so the pane has to vouch for it
            screens = call.after.screens if call.after else {}
            shown = screens[call.args["pane"]].joined if call.args.get("pane") in screens else []
        for wanted in (*(call.expect.output or []), call.expect.contains or ""):
            if without_whitespace([wanted]) not in without_whitespace(shown):
                yield f"{call.name} lacks the expected output {brief(wanted)}"


def arguments_of(exchange: Exchange) -> Any:
    return exchange.request["params"].get("arguments", {})


def unlisted(calls: list[Exchange], generations: set[str]) -> list[str]:
    """The ids and generations that requests name before any reply has returned them."""
    returned: set[str] = set()
    problems = []
    for call in calls:
        sent = list(strings_in(arguments_of(call)))
        targets = (text for text in sent if _TARGET.fullmatch(text))
        named = [
            *TMUX_ID.findall(" ".join(targets)),
            *(text for text in sent if text in generations),
        ]
        problems += [
            f"{call.tool} names {brief(value)}, which no earlier reply returned"
            for value in named
            if value not in returned
        ]
        for text in strings_in(call.result):
            returned.update(TMUX_ID.findall(text), (each for each in generations if each in text))
    return problems


def changed_verdicts(real: Recording, stored: Recording) -> list[str]:
    before, after = ({r.clause: r.outcome for r in judge(each)} for each in (real, stored))
    return [
        f"{clause} was {before.get(clause, 'not judged')}, and is {after.get(clause, 'not judged')}"
        for clause in sorted(before.keys() | after.keys())
        if before.get(clause) != after.get(clause)
    ]
