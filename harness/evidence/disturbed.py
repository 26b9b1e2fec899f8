"""What a disturbed call met, and whether that excuses it from giving a result."""

import math
from collections.abc import Iterator

from harness.evidence.view import Call, View
from harness.model.state import rows_with


def disturbed_calls(view: View) -> Iterator[Call]:
    """The calls that were still under way when their disturbance came."""
    for call in view.calls():
        if call.spec.disturb and call.observed.disturbed_at is not None:
            yield call


def is_timed(call: Call) -> bool:
    return call.operation.clause in ("wait.verdict", "run.output")


def is_held_too_long(call: Call) -> bool:
    """Whether the harness kept the server from running until the call's time was up."""
    disturbance = call.spec.disturb
    return disturbance is not None and any(action.await_reply for action in disturbance.actions)


def lost_its_target(view: View, call: Call) -> bool:
    """Whether the disturbance took something that the call names."""
    if call.does_during("stop_tmux"):
        return True
    changed = view.state_at(call.observed.after_change)
    if changed is None:
        return False
    return any(not rows_with(changed, entity, id) for entity, id in call.targets)


def lost_its_program(view: View, call: Call) -> bool:
    """Whether its pane, if it is still there, runs another program than when the call began."""
    was = call.pane_in(call.before)
    now = call.pane_in(view.state_at(call.observed.after_change))
    return lost_its_target(view, call) or bool(was and now and was.pid != now.pid)


def says_it_ended(call: Call) -> bool:
    """Whether a wait or a run says, in a reply that is no error, that its pane has ended."""
    if call.answer.status != "success":
        return False
    if call.operation.clause == "run.output" and call.maps("exit_status"):
        return call.answer.fields.get("timed_out") is False and call.reported_exit_status is None
    return call.answer.fields.get("ended") is True


def says_nothing_came(call: Call) -> bool:
    """Whether a wait or a run gave up, for a reason other than the end of its pane."""
    if not is_timed(call) or call.answer.status != "success" or says_it_ended(call):
        return False
    if call.operation.clause == "run.output":
        return call.reports_a_timeout or (
            call.maps("exit_status") and call.reported_exit_status is None
        )
    return call.maps("found") and call.answer.fields.get("found") is not True


def seconds_taken(call: Call) -> float | None:
    """From its last request to the reply. None if no reply came."""
    exchange = call.exchanges[-1]
    if exchange.reply_line is None or exchange.reply_line.at is None or exchange.line.at is None:
        return None
    return exchange.reply_line.at - exchange.line.at


def ran_out_of_time(call: Call) -> bool:
    """Whether it gave up at its timeout, and not sooner for a reason of its own."""
    if not says_nothing_came(call):
        return False
    took = seconds_taken(call) or 0
    return call.reports_a_timeout or took >= call.args.get("timeout", math.inf) * 0.9


def may_give_no_result(view: View, call: Call) -> bool:
    """Whether the call gave no result, and its disturbance could be why."""
    if is_held_too_long(call):
        return call.declined or says_nothing_came(call)
    is_upset = call.does_during("tmux", "stop_tmux", "stall", "close_stdin", "reject")
    if not is_upset and not call.observed.clients_lost:
        return False  # output that flows is no reason to fail
    if call.abandoned or call.declined or says_it_ended(call):
        return True
    if lost_its_program(view, call):
        return says_nothing_came(call) or (bool(call.targets) and call.lists_nothing)
    if not says_nothing_came(call):
        return False
    if call.observed.clients_lost:
        # It may say that it has lost its stream, but must not sit out its timeout deaf.
        return not ran_out_of_time(call)
    return call.does_during("stall")


def follows_a_flow(call: Call) -> bool:
    """Whether it follows a cursor, with output to come at some point of the call."""
    if call.operation.clause != "follow.exact" or not call.spec.disturb:
        return False
    return any(action.feed for action in call.spec.disturb.actions)


def point_in_words(call: Call) -> str:
    """When the disturbance came, as in "after its tmux command 2"."""
    disturbance = call.spec.disturb
    assert disturbance
    if disturbance.rejects:
        return f"by a tmux that rejects {' and '.join(disturbance.at)}"
    if disturbance.at:
        return f"while tmux command {call.observed.commands_passed + 1} of the call was under way"
    if disturbance.after is None:
        return "once the call was waiting"
    if disturbance.after == 0:
        return "just before the request"
    if disturbance.each:
        return "after each tmux command of the call"
    return f"after tmux command {disturbance.after} of the call"
