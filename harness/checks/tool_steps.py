"""Did a tool that a scenario calls by name answer, and change tmux, as that scenario says?"""

from collections.abc import Iterator

from harness.adapters.replies import payload_of
from harness.adapters.selectors import find
from harness.checks.differences import findings_on
from harness.evidence.facts import differences_from_twin, has_twin
from harness.evidence.view import Step, View
from harness.findings.finding import Finding, blocked, broken, check, unsupported, verdict
from harness.model.scenario import ToolStep
from harness.model.wire import Exchange, dig, text_of
from harness.support.errors import did_you_mean

CLAUSE = "tool.expected"


@check(CLAUSE)
def a_tool_does_what_its_scenario_says(view: View) -> Iterator[Finding]:
    for step in view.steps:
        if not isinstance(step.spec, ToolStep) or not step.exchanges or not step.after:
            continue
        exchange = step.exchanges[0]
        failure = _wrong_outcome(view, step, step.spec.tool, exchange)
        if failure is not None:
            # The rest of `expect` cannot be judged, and this finding says why.
            yield failure.judging(*step.expect.stated_keys)
        elif exchange.refused and step.expect.outcome == "either":
            yield from _effect(step)
            note = f"{step.spec.tool} was refused, which is allowed here"
            yield Finding(CLAUSE, "refused", step, note).judging(*step.expect.stated_keys)
        else:
            yield from _answer(step, exchange)
            yield from _what_tmux_prints(view, step)
            for finding in _effect(step):
                yield finding.judging("outcome", "same_as")


def _wrong_outcome(view: View, step: Step, tool: str, exchange: Exchange) -> Finding | None:
    """A finding, unless the tool exists and accepted or refused the call as the step allows."""
    wanted = step.expect.outcome
    if tool not in (view.tools or {}):
        advice = did_you_mean(tool, view.tools or {})
        return broken(CLAUSE, step, "refused", "tool", advice=advice)
    if exchange.response is None:
        return blocked(CLAUSE, step, f"no reply to {tool}")
    if exchange.refused and wanted not in ("refusal", "either"):
        return broken(CLAUSE, step, "refused", "call", error=_text_of(exchange))
    if exchange.succeeded and wanted == "refusal":
        return broken(CLAUSE, step, "not-refused", "call")
    return None


def _text_of(exchange: Exchange) -> str:
    """The text of the reply's result, or the message of its error."""
    return text_of(exchange.result) or str(dig(exchange.response, "error", "message") or "")


def _answer(step: Step, exchange: Exchange) -> Iterator[Finding]:
    for path, wanted in step.expect.answer.items():
        matches = find(path, payload_of(exchange.result), {})
        said = matches[0] if len(matches) == 1 else matches
        # In Python True == 1, but in JSON they differ.
        is_right = said == wanted and isinstance(said, bool) == isinstance(wanted, bool)
        found = verdict(CLAUSE, step, is_right, "wrong-answer", path, expected=wanted, actual=said)
        yield found.judging("answer")
    text = _text_of(exchange)
    if step.expect.contains is not None:
        wanted = step.expect.contains
        found = verdict(
            CLAUSE, step, wanted in text, "wrong-answer", "contains", expected=wanted, actual=text
        )
        yield found.judging("contains")
    if step.expect.lacks is not None:
        unwanted = step.expect.lacks
        found = verdict(CLAUSE, step, unwanted not in text, "wrong-answer", "lacks", text=unwanted)
        yield found.judging("lacks")


def _what_tmux_prints(view: View, step: Step) -> Iterator[Finding]:
    output = step.observed.printed
    if output is None:
        return
    assert step.expect.prints is not None
    wanted = step.expect.prints.rstrip("\n")
    got = str(view.as_stored(output.stdout + output.stderr)).rstrip("\n")
    found = verdict(CLAUSE, step, got == wanted, "altered", "prints", expected=wanted, actual=got)
    yield found.judging("tmux", "prints")


def _effect(step: Step) -> Iterator[Finding]:
    if not has_twin(step):
        yield unsupported(CLAUSE, step, "a pane runs tmux, so effects are not compared")
    elif step.log.twin_refused is not None:
        yield broken(CLAUSE, step, "not-refused", "same_as", error=step.log.twin_refused)
    else:
        differences = differences_from_twin(step)
        if differences and not step.expect.same_as:
            first = differences[0]
            yield broken(CLAUSE, step, "side-effect", "no same_as", difference=first)
        else:
            yield from findings_on(CLAUSE, step, differences, differences)
