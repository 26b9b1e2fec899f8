"""What a server owes while things go wrong: true errors, its ping, its timeouts, its word."""

import math
from collections.abc import Iterator

from harness.adapters.support import placeholders_of, why_tmux_is_unfit
from harness.evidence.disturbed import (
    disturbed_calls,
    is_held_too_long,
    is_timed,
    lost_its_program,
    may_give_no_result,
    ran_out_of_time,
    says_it_ended,
    says_nothing_came,
    seconds_taken,
)
from harness.evidence.effects import shows_its_work
from harness.evidence.errors import hides_an_end, says_it_is_missing, says_tmux_is_gone
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.state import rows_with
from harness.model.tmux import Entity
from harness.model.wire import dig
from harness.operations.waits import has_timeout
from harness.support import limits

_SECONDS_TO_NOTICE = 2.0  # a wait that had less time left may well time out first


@check("error.true", "error.explains", "wait.ended")
def a_call_with_no_result_tells_the_truth(view: View) -> Iterator[Finding]:
    for call in disturbed_calls(view):
        if not may_give_no_result(view, call):
            continue
        if lost_its_program(view, call):
            yield held("error.true", call).judging(*call.expect.stated_keys)
            yield _tells_of_the_end(call)
        else:
            yield _claims_no_end(view, call).judging(*call.expect.stated_keys)


@check("error.true", "call.timely")
def an_error_on_an_unfit_tmux_is_true_and_prompt(view: View) -> Iterator[Finding]:
    if not why_tmux_is_unfit(view.surface, view.recording.scenario):
        return
    most = limits.NOTICE_SECONDS * view.surface.launch.patience
    for call in view.calls():
        if not call.declined or call.spec.disturb:
            continue
        yield _claims_no_end(view, call)
        took = seconds_taken(call)
        if took is not None and not is_timed(call):
            took = round(took, 1)
            yield verdict(
                "call.timely", call, took <= most, "late", "failure", expected=most, actual=took
            )


@check("error.gone")
def a_wait_whose_pane_has_gone_has_the_code_for_it(view: View) -> Iterator[Finding]:
    if "gone" not in view.surface.errors:
        return
    for call in view.calls_on("wait.verdict"):
        has_gone = call.pane_in(call.before) and not call.pane_in(call.after)
        if has_gone and call.answer.status == "refusal":
            has_it = _has_a_code_for_gone(view, call)
            yield verdict("error.gone", call, has_it, "wrong-answer", code=call.answer.error_code)


def _tells_of_the_end(call: Call) -> Finding:
    clause = "wait.ended" if is_timed(call) else "error.explains"
    if hides_an_end(call):
        return broken(clause, call, "wrong-answer", "internal", error=call.error_message)
    sat_it_out = ran_out_of_time(call) and _had_time_to_notice(call)
    return verdict(clause, call, not sat_it_out, "wrong-answer", "timeout")


def _had_time_to_notice(call: Call) -> bool:
    sent, disturbed = call.exchanges[-1].line.at, call.observed.disturbed_at
    assert sent is not None and disturbed is not None
    deadline: float = sent + call.args.get("timeout", math.inf)
    return disturbed + _SECONDS_TO_NOTICE <= deadline


def _claims_no_end(view: View, call: Call) -> Finding:
    """Judge a call whose target is still there, and so is tmux."""
    pane = call.pane_in(call.after)
    if pane and pane.dead:
        return held("error.true", call)
    if pane and says_it_ended(call):
        return broken("error.true", call, "wrong-answer", "ended", pane=pane.pane)
    if not call.declined:
        return held("error.true", call)
    error = call.error_message
    if call.after and call.after.rows and says_tmux_is_gone(error):
        return broken("error.true", call, "wrong-answer", "no tmux", error=error)
    if _names_a_link_that_moved(call):
        return held("error.true", call)
    for kind, id in call.targets:
        is_there = rows_with(call.after, kind, id)
        if is_there and says_it_is_missing(error, kind, _as_named(call, kind, id)):
            thing = f"{kind} {id}"
            return broken("error.true", call, "wrong-answer", "missing", thing=thing, error=error)
    if _has_a_code_for_gone(view, call):
        return broken("error.true", call, "wrong-answer", "code", code=call.answer.error_code)
    return held("error.true", call)


def _as_named(call: Call, kind: Entity, id: str) -> list[str]:
    """The words by which an error may name a target."""
    if kind == "session" and "session.name" in call.log.values:
        return [id, call.log.values["session.name"]]
    return [id]


def _has_a_code_for_gone(view: View, call: Call) -> bool:
    return call.answer.error_code in view.surface.errors.get("gone", [])


def _names_a_link_that_moved(call: Call) -> bool:
    """A request may name a window together with its session, and a move takes that pair away."""
    for role, kind in call.operation.targets.items():
        sent = {each for each in placeholders_of(call.mapping) if each.startswith(f"{role}.")}
        if kind != "window" or role not in call.args or sent <= {f"{role}.id"}:
            continue
        before = {row.session for row in rows_with(call.before, kind, call.args[role])}
        after = {row.session for row in rows_with(call.after, kind, call.args[role])}
        if before != after:
            return True
    return False


@check("lifecycle.responsive")
def a_stalled_tmux_blocks_no_ping(view: View) -> Iterator[Finding]:
    for ping in view.labelled("ping-while-stalled"):
        resumed = view.step_of(ping).observed.resumed_at
        if resumed is None:
            continue
        reply = ping.reply_line
        is_in_time = reply is not None and reply.at is not None and reply.at <= resumed
        yield verdict("lifecycle.responsive", view.step_of(ping), is_in_time, "late", "stall")


@check("stall.timeout")
def a_stalled_tmux_stretches_no_timeout(view: View) -> Iterator[Finding]:
    for call in disturbed_calls(view):
        waits_it_out = any(action.await_reply for action in call.spec.during)
        if not is_timed(call) or not waits_it_out or not has_timeout(call):
            continue
        sent, resumed = call.exchanges[-1].line.at, call.observed.resumed_at
        if sent is None or resumed is None:
            continue
        timeout = call.args["timeout"]
        most = math.ceil(timeout) + limits.LATE_SECONDS * view.surface.launch.patience
        took = seconds_taken(call)
        if took is not None and took <= most:
            yield held("stall.timeout", call)
        elif resumed - sent > most:
            waited = round(resumed - sent if took is None else took, 1)
            yield broken("stall.timeout", call, "late", expected=timeout, actual=waited)


@check("stall.given-up")
def a_call_that_was_given_up_begins_nothing(view: View) -> Iterator[Finding]:
    for call in disturbed_calls(view):
        given = view.state_at(call.observed.when_given_up)
        if given is None or not call.before or not call.after or call.operation.kind == "read":
            continue
        if call.answer.is_done and not says_nothing_came(call):
            continue  # it answered before the stall could matter
        # Work that tmux had been given a part of may be finished, since half of it is worse.
        had_begun = shows_its_work(call.operation, call.pane, call.before, given)
        if call.operation.is_batch:
            had_begun = False  # each of its calls is work of its own
        went_on = shows_its_work(call.operation, call.pane, given, call.after)
        how = "cancelled" if call.abandoned else "answered"
        yield verdict("stall.given-up", call, had_begun or not went_on, "side-effect", how)


@check("wait.last-look")
def a_wait_looks_once_more_before_it_gives_up(view: View) -> Iterator[Finding]:
    for call in disturbed_calls(view):
        if not is_held_too_long(call) or not call.is_answered or not has_timeout(call):
            continue
        sent, printed = call.exchanges[-1].line.at, call.observed.disturbed_at
        assert sent is not None and printed is not None
        if printed < sent + call.args["timeout"]:
            # An error may be true: to the server, it was tmux that took so long.
            yield verdict("wait.last-look", call, not says_nothing_came(call), "wrong-answer")


@check("input.same-tmux", "target.stale")
def work_stays_out_of_the_next_tmux(view: View) -> Iterator[Finding]:
    for call in disturbed_calls(view):
        new = view.state_at(call.observed.after_change)
        if not call.does_during("stop_tmux") or not new or not new.rows or not call.after:
            continue
        is_untouched = not shows_its_work(call.operation, call.pane, new, call.after)
        if any(dig(call.spec.args, role, "handle") for role in call.operation.targets):
            yield verdict("target.stale", call, is_untouched, "wrong-target")
        elif call.operation.kind == "input" and view.conventions.get("stays_with_its_tmux"):
            yield verdict(
                "input.same-tmux", call, new.witness == call.after.witness, "wrong-target"
            )


@check("stall.release")
def a_cancelled_wait_lets_go_during_a_stall(view: View) -> Iterator[Finding]:
    for call in disturbed_calls(view):
        if call.observed.let_go is not None and not view.observers_among(call):
            yield verdict("stall.release", call, call.observed.let_go, "left-behind")
