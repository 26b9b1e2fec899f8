"""Does a wait find what appears, miss what does not, and notice when its pane is gone?"""

import math
from collections.abc import Iterator
from typing import Literal

from harness.adapters.support import placeholders_of
from harness.evidence.errors import hides_a_timeout, hides_an_end
from harness.evidence.refusals import allowed_refusal
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, declared, held
from harness.model.keys import Kind
from harness.operations.captures import history_is_nearly_full
from harness.support import limits

WaitResult = Literal["found", "not found", "ended", "an error"]


def wait_result(view: View, call: Call) -> WaitResult | None:
    """What the server says came of a wait. None if no reply came."""
    answer = call.answer
    if answer.status == "refusal":
        return "not found" if _error_means_timeout(view, call) else "an error"
    if answer.status != "success":
        return None
    if answer.fields.get("ended") is True:
        return "ended"
    # With no field for it, a reply that is no error means that the text was found.
    is_found = answer.fields.get("found", not call.maps("found"))
    return "found" if is_found is True else "not found"


def _error_means_timeout(view: View, call: Call) -> bool:
    if timeout_code := view.surface.errors.get("timeout"):
        return bool(call.answer.error_code == timeout_code)
    # With no field for it, an error is the only way that the tool has to say "not found".
    return not call.maps("found") and not hides_a_timeout(call)


@check("wait.verdict", "wait.ended", "convention.wait-reads", "history.limit")
def waits_tell_the_truth(view: View) -> Iterator[Finding]:
    for call in view.calls_on("wait.verdict"):
        got = wait_result(view, call)
        if got is None or call.abandoned or allowed_refusal(view, call):
            continue
        if call.expect.outcome == "refusal":
            continue  # call.refused judges it
        if call.expect.ended:
            yield _noticed_the_end(view, call, got).judging("ended")
        if call.expect.found is not None:
            if history_is_nearly_full(call):
                if got == "an error":
                    found = broken("history.limit", call, "refused", error=call.error_message)
                    yield found.judging("found")
                    continue
                yield held("history.limit", call)
            yield _found(view, call, call.expect.found, got).judging("found")
        elif call.screen_after and not call.expects("ended", "convention"):
            # The step does not say whether the text came, so the screen has to.
            came = call.args.get("text", "") in "\n".join(call.screen_after.joined)
            if _was_shown(call) and view.declares("existing_text", "ignored"):
                came = got == "found"  # whether it came again, the screen cannot tell
            yield _found(view, call, came, got)


def _noticed_the_end(view: View, call: Call, got: WaitResult) -> Finding:
    if hides_an_end(call):
        return broken("wait.ended", call, "wrong-answer", "internal", error=call.error_message)
    # With no code for a timeout, any error may be the port's way to say that the pane has gone.
    is_uncoded_error = call.answer.status == "refusal" and "timeout" not in view.surface.errors
    if got in ("ended", "an error") or is_uncoded_error:
        return held("wait.ended", call)
    if got == "found":
        return broken("wait.ended", call, "wrong-answer", "found")
    found = broken("wait.ended", call, "wrong-answer", "timeout")
    pane = call.pane_in(call.after)
    if not pane or not pane.dead:
        return found
    if view.declares("dead_pane_wait", "times-out"):
        return declared("wait.ended", call, "dead_pane_wait", "times-out")
    return found.settled_by('dead_pane_wait = "times-out"')


def _found(view: View, call: Call, came: bool, got: WaitResult) -> Finding:
    """Judge what a wait reports, given whether the thing that it waited for came."""
    wanted = "found" if came else "not found"
    printed = "".join(fed.text for fed in call.observed.fed)
    # With escape sequences, the bytes that a program wrote and the text on the screen differ.
    clause = "convention.wait-reads" if "\x1b" in printed else "wait.verdict"
    if got == wanted:
        return held(clause, call)
    if got == "ended" and not came and call.after and not call.after.rows:
        return held(clause, call)  # no tmux is running, and so there is nothing to wait on
    if got == "an error":
        return broken(clause, call, "refused", error=call.error_message)
    awaited = call.args.get("text", call.args.get("channel", "any output"))
    found = broken(clause, call, "wrong-answer", got, awaited=awaited)
    # An answer that is true of the bytes is a choice, which an adapter may declare.
    in_the_bytes = "found" if call.args.get("text", "") in printed else "not found"
    if clause == "wait.verdict" or got != in_the_bytes:
        return found
    if view.declares("wait_reads", "bytes"):
        return declared(clause, call, "wait_reads", "bytes")
    return found.settled_by('wait_reads = "bytes"')


@check("call.timely")
def replies_come_in_time(view: View) -> Iterator[Finding]:
    """A wait ends when its timeout is up or its event comes: neither before, nor long after."""
    patience = view.surface.launch.patience
    for call in view.calls_on("wait.verdict", "run.output"):
        if not call.exchanges or call.abandoned or allowed_refusal(view, call):
            continue
        sent = call.exchanges[0].line.at
        reply = call.exchanges[-1].reply_line
        if sent is None or reply is None or reply.at is None:
            continue
        # A run finds nothing, so only its timeout and its pane's end are timed.
        result = "not found" if _is_a_run(call) else wait_result(view, call)
        events = call.observed.events_at
        should_time_out = call.expect.timed_out or call.expect.found is False
        if "stop" in call.args and events:
            yield _came_promptly(call, "stop", reply.at, events, patience)
        elif should_time_out and result == "not found" and has_timeout(call):
            yield _kept_its_timeout(call, reply.at - sent, limits.LATE_SECONDS * patience)
        elif events and call.expect.ended and _reports_an_end(view, call):
            yield _came_promptly(call, "end", reply.at, events, patience)
        elif events and call.expect.found and result == "found" and not _was_shown(call):
            yield _came_promptly(call, "match", reply.at, events, patience)


def _is_a_run(call: Call) -> bool:
    return call.operation.clause == "run.output"


def has_timeout(call: Call) -> bool:
    return "timeout" in call.args and "timeout" in placeholders_of(call.mapping)


def _reports_an_end(view: View, call: Call) -> bool:
    if _is_a_run(call):
        return not call.reports_a_timeout
    return call.answer.status == "refusal" or wait_result(view, call) == "ended"


def _was_shown(call: Call) -> bool:
    """Whether the text was on the screen before the call, so that it need not wait for more."""
    screen = call.screen_before
    if screen is None:
        return False
    text, shown = call.args.get("text", ""), "\n".join(screen.joined)
    if call.args.get("match_case") is False:
        return text.lower() in shown.lower()
    return text in shown


def _kept_its_timeout(call: Call, took: float, grace: float) -> Finding:
    timeout = call.args["timeout"]
    # A port may round a timeout up to whole seconds.
    if timeout * 0.9 <= took <= math.ceil(timeout) + grace:
        return held("call.timely", call)
    kind: Kind = "early" if took < timeout else "late"
    return broken("call.timely", call, kind, "timeout", expected=timeout, actual=round(took, 1))


def _came_promptly(
    call: Call, event: str, answered: float, events: tuple[float, ...], patience: float
) -> Finding:
    """Judge whether the reply came after the first of the events, and soon after the last."""
    if answered < events[0]:  # times are in whole milliseconds, and a stream can answer within one
        return broken("call.timely", call, "early", event)
    delay = answered - events[-1]
    most = limits.NOTICE_SECONDS * patience
    if delay <= most:
        return held("call.timely", call)
    return broken("call.timely", call, "late", event, expected=most, actual=round(delay, 1))
