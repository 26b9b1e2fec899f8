"""Did the server answer, and accept or refuse as it had to?"""

from collections.abc import Iterator

from harness.evidence.disturbed import says_it_ended
from harness.evidence.refusals import allowed_refusal, takes_empty_id_for_current
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, declared, held, unsupported, verdict
from harness.model.scenario import FileStep, RestartStep
from harness.model.state import rows_with
from harness.model.wire import Conversation, dig
from harness.operations.starts import started_row


@check("server.answers", "server.bounded")
def every_request_is_answered(view: View) -> Iterator[Finding]:
    for server in view.servers:
        limit = server.log.overflow
        if view.live:
            yield verdict("server.bounded", None, not limit, "malformed", limit=limit)
        if not server.log.overflow and not server.log.may_refuse:
            yield from _answers_of(view, server)


def _answers_of(view: View, server: Conversation) -> Iterator[Finding]:
    log = server.log
    status = log.exit_status
    has_exited = status is not None and not log.killed
    if log.closed_stdout:
        cause = "stdout"
    elif has_exited:
        cause = "exit"
    else:
        cause = "deadline"
    for exchange in server.exchanges:
        if exchange.line.optional or exchange.cancelled_at is not None:
            continue
        if exchange.response is None and view.recording.trouble:
            continue  # the harness may not have waited for it
        yield verdict(
            "server.answers", exchange, exchange.response, "no-reply", cause, status=status
        )
    # A server that went away unasked is at fault even if it owed no reply at the time.
    if not all(exchange.response for exchange in server.exchanges):
        return
    if log.closed_stdout:
        yield broken("server.answers", None, "early", "stdout")
    elif has_exited and not server.got_eof and not log.terminated:
        yield broken("server.answers", None, "early", "exit", status=status)


@check("server.lists-tools")
def the_tools_are_listed(view: View) -> Iterator[Finding]:
    for server in view.servers:
        for page in server.labelled("opening"):
            if page.method == "tools/list" and page.response and not server.log.may_refuse:
                error = dig(page.response, "error", "message")
                yield verdict("server.lists-tools", page, page.succeeded, "refused", error=error)


def _refusal_is_judged_elsewhere(call: Call) -> bool:
    """Whether an error may be how the tool reports a timeout, an end or its convention."""
    if call.expects("convention", "timed_out", "ended", "failure", "guarded"):
        return True
    if call.expects("found") and "found" in call.operation.expect:
        return True
    return call.does_during("close_stdin", "terminate")


@check("call.accepted", "call.refused", "target.stale")
def outcome_is_the_right_one(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if not call.is_answered:
            continue
        wanted = call.expect.outcome
        if wanted == "refusal":
            yield _was_refused(view, call).judging("outcome")
        elif allowed_refusal(view, call):
            pass  # the judge counts it apart
        elif wanted == "as-tmux" and call.log.twin_refused is not None and call.declined:
            yield held("call.refused", call).judging(*call.expect.stated_keys)
        elif wanted in ("either", "as-tmux"):
            yield _was_accepted(view, call).judging("outcome", "code")
        elif wanted == "success" or not _refusal_is_judged_elsewhere(call):
            yield _was_accepted(view, call).judging("outcome")
        if call.declined and call.expect.code is not None:
            yield _error_code(view, call).judging("code")


def _was_accepted(view: View, call: Call) -> Finding:
    if not call.declined:
        return held("call.accepted", call)
    found = broken("call.accepted", call, "refused", error=call.error_message)
    if _follows_a_restart(view, call):
        return found.settled_by("own_process = true")
    return found


def _follows_a_restart(view: View, call: Call) -> bool:
    if not view.recording.scenario.restarts_are_under_test:
        return False
    return any(isinstance(step.spec, RestartStep) for step in view.steps[: call.index])


def _was_refused(view: View, call: Call) -> Finding:
    if call.declined or says_it_ended(call) or call.lists_nothing:
        return held("call.refused", call)
    if _entered_a_locked_folder(view, call):
        return held("call.refused", call)  # with no sandbox, root can enter a locked folder
    if takes_empty_id_for_current(view, call):
        return declared("call.refused", call, "empty_id", "current")
    if view.declares("missing_directory", "falls-back") and _started_elsewhere(call):
        return declared("call.refused", call, "missing_directory", "falls-back")
    deletes_a_buffer = call.operation.does_in_tmux("delete-buffer")
    if deletes_a_buffer and view.declares("missing_buffer", "ignored"):
        return declared("call.refused", call, "missing_buffer", "ignored")
    if call.answer.fields.get("timed_out") or call.answer.fields.get("found") is False:
        return broken("call.refused", call, "not-refused", "timeout")
    obstacle = _obstacle_to(call)
    found = broken("call.refused", call, "not-refused", obstacle, arguments=call.args)
    if obstacle == "empty target":
        return found.settled_by('empty_id = "current"')
    if obstacle == "no target":
        return found.settled_by('no_target = "current-always"')
    if obstacle == "directory":
        return found.settled_by('missing_directory = "falls-back"')
    if deletes_a_buffer:
        return found.settled_by('missing_buffer = "ignored"')
    return found


def _obstacle_to(call: Call) -> str:
    """The part of tmux, or of the request, that keeps the call from being carried out."""
    if call.target and call.target[1] == "":
        return "empty target"
    if call.operation.targets.keys() & call.spec.leave_out:
        return "no target"
    for entity, id in call.targets:
        if call.before and not rows_with(call.before, entity, id):
            return "target"
    if _started_elsewhere(call):
        return "directory"
    pane = call.pane_in(call.before)
    if call.operation.kind == "input" and pane and pane.dead:
        return "dead pane"
    if call.operation.kind == "input" and pane and pane.input_off:
        return "input off"
    return "request"


def _started_elsewhere(call: Call) -> bool:
    """Whether the call's new pane is in another directory than the one that it asked for."""
    row = started_row(call)
    return bool(row and "directory" in call.args and row.path != call.args["directory"])


def _entered_a_locked_folder(view: View, call: Call) -> bool:
    row = started_row(call)
    if not row or not row.path or row.path != call.args.get("directory"):
        return False
    files = [step.spec.file for step in view.steps if isinstance(step.spec, FileStep)]
    return any(file.locked and row.path.endswith(file.path) for file in files)


def _error_code(view: View, call: Call) -> Finding:
    if "code" not in view.surface.errors:
        return unsupported("target.stale", call, "the port's errors carry no code")
    wanted = call.expect.code
    got = call.answer.error_code
    is_right = got == wanted
    return verdict("target.stale", call, is_right, "wrong-answer", expected=wanted, actual=got)
