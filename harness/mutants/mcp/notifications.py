"""Wrong progress, cancellation, logging and subscriptions."""

from harness.model.recording import MODERN_REVISION
from harness.model.scenario import ProbeStep
from harness.model.wire import META_PREFIX
from harness.mutants.base import Editor, mutant
from harness.mutants.mcp.editing import (
    CALLS,
    MESSAGES,
    answer,
    asked,
    barrier_after,
    interject,
    notice,
    result,
    text_result,
)

_ACKNOWLEDGED = "subscriptions/acknowledged"


def _report(edit: Editor, token: str, progress: int) -> None:
    params = {"progressToken": token, "progress": progress}
    interject(edit, None, method="notifications/progress", params=params)


@mutant("mcp.progress-token", CALLS)
def quotes_a_numeric_token(edit: Editor) -> None:
    with edit.message(notice(edit, "progress")) as progress:
        progress["params"]["progressToken"] = "0"


@mutant("mcp.progress-token", CALLS)
def reports_after_its_response(edit: Editor) -> None:
    _report(edit, "slow-call", 2)


@mutant("mcp.progress-rises", CALLS)
def marks_time(edit: Editor) -> None:
    with edit.message(notice(edit, "progress", nth=1)) as progress:
        progress["params"]["progress"] = 0


@mutant("mcp.cancel-stops", CALLS)
@mutant("mcp.cancel-silence", CALLS, MODERN_REVISION)
def answers_a_cancelled_call(edit: Editor) -> None:
    interject(edit, None, id=asked(edit, "cancelled-call").request["id"], result=text_result("?"))


@mutant("mcp.cancel-silence", CALLS, MODERN_REVISION)
def reports_on_a_cancelled_call(edit: Editor) -> None:
    for progress in (1, 2):
        _report(edit, "cancelled-call", progress)


@mutant("mcp.stray-cancel", MESSAGES)
def complains_of_a_stray_cancellation(edit: Editor) -> None:
    error = {"code": -32602, "message": "No such request"}
    interject(edit, barrier_after(edit, "stray-cancel").reply_line, id=None, error=error)


@mutant("mcp.cancel-race", MESSAGES)
def deadlocks_in_a_race(edit: Editor) -> None:
    edit.drop_reply(barrier_after(edit, "cancel-race"))


@mutant("mcp.server-cancel", CALLS, MODERN_REVISION)
def cancels_a_call_itself(edit: Editor) -> None:
    params = {"requestId": asked(edit, "slow-call").request["id"]}
    interject(edit, None, method="notifications/cancelled", params=params)


@mutant("mcp.log-declared", CALLS)
def logs_without_declaring(edit: Editor) -> None:
    with result(edit, "opening") as hello:
        del hello["capabilities"]["logging"]


@mutant("mcp.log-secrets", CALLS)
def logs_the_environment(edit: Editor) -> None:
    probe = next(edit.view.probes("calls.logging")).spec
    assert isinstance(probe, ProbeStep)
    secret = probe.options["secret"]
    with edit.message(notice(edit, "message")) as log:
        log["params"]["data"] = {"API_TOKEN": secret}


@mutant("mcp.log-level", CALLS)
def takes_any_log_level(edit: Editor) -> None:
    answer(edit, asked(edit, "bad-level"), result={})


@mutant("mcp.log-requested", CALLS, MODERN_REVISION)
def logs_unasked(edit: Editor) -> None:
    edit.say(notice(edit, "message").text, asked(edit, "harmless-call").reply_line)


@mutant("mcp.subscription", CALLS, MODERN_REVISION)
def acknowledges_without_the_id(edit: Editor) -> None:
    with edit.message(notice(edit, _ACKNOWLEDGED)) as acknowledgement:
        del acknowledgement["params"]["_meta"]


@mutant("mcp.subscription", CALLS, MODERN_REVISION)
def announces_a_kind_not_asked_for(edit: Editor) -> None:
    params = {"_meta": {f"{META_PREFIX}subscriptionId": asked(edit, "listen").request["id"]}}
    interject(edit, None, method="notifications/prompts/list_changed", params=params)
