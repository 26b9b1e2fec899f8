"""Did the server answer, and accept or refuse as it had to?"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from harness.evidence.findings import Finding, broken, check, declared, held, unsupported, verdict
from harness.evidence.refusals import let_off, takes_empty_id_for_current
from harness.evidence.view import Call, View
from harness.model.tmux import rows_with
from harness.model.wire import dig
from harness.support.text import brief, first_line

_INTERNAL = re.compile(r"internal[ _]error|unexpected error|traceback", re.I)


@check("server.answers", "server.bounded")
def every_request_is_answered(view: View) -> Iterator[Finding]:
    for server in view.servers:
        log = server.log
        if view.live:
            limit = log.get("overflow")
            yield verdict("server.bounded", None, not limit, f"the server sent {limit}")
        if "overflow" in log or log.get("may_refuse"):
            continue
        status = log["exit_status"]
        crashed = status is not None and not log.get("killed")
        if log.get("closed_stdout"):
            cause = "the server closed its stdout"
        elif crashed:
            cause = f"the server exited with status {status}"
        else:
            cause = "the deadline passed"
        for exchange in server.exchanges:
            if exchange.line.get("optional") or exchange.cancelled_at is not None:
                continue
            if exchange.response is None and "trouble" in view.recording:
                continue  # the harness may not have waited for it
            what = exchange.tool or exchange.method
            summary = f"no reply to {what}: {cause}"
            yield verdict("server.answers", exchange, exchange.response, summary, "a reply", cause)
        told_to_stop = log.get("terminated") or any(
            line.get("event") == "eof" for line in log["wire"]
        )
        answered_all = all(each.response for each in server.exchanges)
        if log.get("closed_stdout") and answered_all:
            yield broken("server.answers", None, cause)
        elif crashed and not told_to_stop and answered_all:
            yield broken(
                "server.answers", None, f"the server exited by itself with status {status}"
            )


@check("server.lists-tools")
def the_tools_are_listed(view: View) -> Iterator[Finding]:
    for server in view.servers:
        for page in server.labelled("opening"):
            if page.method == "tools/list" and page.response and not server.log.get("may_refuse"):
                cause = first_line(view.steady(str(dig(page.response, "error", "message"))))
                summary = f"tools/list was answered with an error: {cause}"
                yield verdict("server.lists-tools", page, page.succeeded, summary)


def _refusal_is_judged_elsewhere(call: Call) -> bool:
    """Whether an error may be how the tool reports a timeout, an end or its convention."""
    return bool(
        call.expect.keys() & {"convention", "timed_out", "ended", "failure", "guarded"}
        or ("found" in call.operation.expect and "found" in call.expect)
        or call.does_during("close_stdin", "terminate")
    )


@check("call.accepted", "call.refused", "target.stale")
def outcome_is_the_right_one(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if call.answer.status not in ("success", "refusal"):
            continue
        wanted = call.expect.get("outcome")
        if wanted == "refusal":
            yield _was_refused(view, call).judging("outcome")
        elif let_off(view, call):
            pass  # the judge counts it apart
        elif wanted == "as-tmux" and "twin_refused" in call.log and call.declined:
            yield held("call.refused", call).judging(*call.expect)
        elif wanted in ("either", "as-tmux"):
            yield _was_accepted(view, call).judging("outcome", "code")
        elif wanted == "success" or not _refusal_is_judged_elsewhere(call):
            yield _was_accepted(view, call).judging("outcome")
        if call.declined and "code" in call.expect:
            yield _error_code(view, call).judging("code")


def _was_accepted(view: View, call: Call) -> Finding:
    error = view.steady(call.answer.error_text)
    summary = f"{call.name} was refused: {first_line(error) or 'not done'}"
    found = verdict(
        "call.accepted", call, not call.declined, summary, "success", call.answer.error_text
    )
    if _follows_a_restart(view, call):
        found = found.settled_by("own_process = true")
    return found.in_detail(error.strip().partition("\n")[0])


def _follows_a_restart(view: View, call: Call) -> bool:
    if view.recording["scenario"].get("independent"):
        return False  # such a scenario restarts tmux only to make its world anew
    return any("restart_tmux" in step.spec for step in view.steps[: call.index])


def _was_refused(view: View, call: Call) -> Finding:
    if call.declined or _reports_an_end(call) or _lists_nothing(call):
        return held("call.refused", call)
    if takes_empty_id_for_current(view, call):
        return declared("call.refused", call, "empty_id", "current")
    if view.declares("missing_directory", "falls-back") and _started_elsewhere(call):
        return declared("call.refused", call, "missing_directory", "falls-back")
    args = call.spec.get("args")
    if args and view.recording["scenario"].get("independent"):  # its targets' names say nothing
        args = {key: value for key, value in args.items() if key not in call.operation.targets}
    summary = f"{call.name} reported success for {view.brief(args)}"
    found = broken("call.refused", call, summary, "an error", "success").in_detail(args)
    if call.answer.fields.get("timed_out") or call.answer.fields.get("found") is False:
        late = f"{call.name} could not be carried out, and reported only a timeout"
        return replace(found, summary=late, actual="a timeout").formerly("call.refused", summary)
    if call.target and call.target[1] == "":
        return found.settled_by('empty_id = "current"')
    if _started_elsewhere(call):
        return found.settled_by('missing_directory = "falls-back"')
    if args == {} and call.target and call.before and not rows_with(call.before, *call.target):
        gone = f"{call.name} reported success for a {call.target[0]} that does not exist"
        return replace(found, summary=gone).formerly("call.refused", summary)
    return found


def _reports_an_end(call: Call) -> bool:
    """Whether a wait or a run says, in a reply that is no error, that it had nothing to work on."""
    fields = call.answer.fields
    if call.maps("exit_status") and call.maps("timed_out"):
        return fields.get("timed_out") is False and fields.get("exit_status") is None
    return fields.get("ended") is True


def _lists_nothing(call: Call) -> bool:
    """A tool that lists may take its target for a filter. One that is gone then matches nothing."""
    if call.answer.rows or call.answer.fields:
        return False
    if call.operation.is_listing or call.operation.clause == "search.exact":
        return True
    # The adapter makes this read out of a listing.
    picks_a_row = any("[?" in each.get("within", "") for each in call.mapping["calls"])
    has_rows = any("rows" in each for each in call.mapping["calls"])
    is_about_panes = call.operation.clause in ("layout.exact", "reply.facts")
    return is_about_panes and (picks_a_row or has_rows)


def _started_elsewhere(call: Call) -> bool:
    row = call.new_row
    return bool(row and "directory" in call.args and row.get("path") != call.args["directory"])


def _error_code(view: View, call: Call) -> Finding:
    if "code" not in view.surface["errors"]:
        return unsupported("target.stale", call, "the port's errors carry no code")
    wanted, got = call.expect["code"], call.answer.error_code
    summary = f"{call.name} was refused as {brief(got)}"
    return verdict("target.stale", call, got == wanted, summary, wanted, got)


@check("error.explains")
def a_missing_target_is_explained(view: View) -> Iterator[Finding]:
    for call in view.calls():
        is_gone = call.target and call.before and not rows_with(call.before, *call.target)
        if not is_gone or call.answer.status != "refusal" or not call.target or not call.target[1]:
            continue
        if "configuration" not in (call.before or {}) or not dig(call.before, "rows"):
            continue  # with no tmux at all, that is the thing to say
        error = call.answer.error_text + json.dumps(call.exchanges[-1].response)
        values = call.log.get("values", {})
        names = [call.target[1], *(values[key] for key in values if key.endswith((".id", ".name")))]
        if dig(call.exchanges[-1].response, "error", "code") == -32603 or _INTERNAL.search(error):
            yield broken(
                "error.explains", call, f"{call.name} calls a missing target an internal error"
            )
        else:
            is_named = any(name in error or json.dumps(name)[1:-1] in error for name in names)
            summary = f"{call.name} was refused without naming the target that is missing"
            yield verdict("error.explains", call, is_named, summary, names, call.answer.error_text)
