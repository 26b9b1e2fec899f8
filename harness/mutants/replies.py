"""Mutants in which the server says something else."""

import json

from msgspec.structs import replace

from harness.mutants.base import Editor, mutant
from harness.support.files import Json

CHECKS = "example/checks"
BORROWED = "example/borrowed"


def answer(edit: Editor, operation: str, value: Json, error: bool, nth: int = 0) -> None:
    """Put this value in the place of the operation's result, as structure and as text."""
    with edit.message(edit.call(operation, nth).exchanges[-1].reply_line) as reply:
        content = [{"type": "text", "text": json.dumps(value)}]
        reply["result"] |= {"content": content, "structuredContent": value, "isError": error}


def refuse(edit: Editor, operation: str, code: str = "refused", nth: int = 0) -> None:
    answer(edit, operation, {"error": {"code": code, "message": "no"}}, error=True, nth=nth)


def say(edit: Editor, operation: str, nth: int = 0, **fields: object) -> None:
    """Change some fields of the operation's result, and keep the others."""
    with edit.payload(operation, nth) as payload:
        payload.update(fields)


def reword(edit: Editor, operation: str, field: str, old: str, new: str, nth: int = 0) -> None:
    """Replace the first `old` in one text field of the operation's result."""
    with edit.payload(operation, nth) as payload:
        assert old in payload[field], f"the good recording has no {old!r}"
        payload[field] = payload[field].replace(old, new, 1)


def declare(edit: Editor, **conventions: str) -> None:
    """Have the adapter declare these conventions."""
    surface = edit.recording.surface
    edit.recording.surface = replace(surface, conventions=surface.conventions | conventions)


@mutant("call.accepted", CHECKS)
def refuses_a_valid_call(edit: Editor) -> None:
    refuse(edit, "read_layout")


@mutant("call.refused", "effect/dead-pane-keys")
def types_into_a_dead_pane(edit: Editor) -> None:
    answer(edit, "send_keys", {"pane": edit.call("send_keys").args["pane"]}, error=False)


@mutant("target.stale", "target/stale")
def calls_a_stale_target_missing(edit: Editor) -> None:
    refuse(edit, "send_keys", "not_found", nth=1)


@mutant("reply.fields", CHECKS)
def leaves_out_a_field(edit: Editor) -> None:
    with edit.payload("split") as payload:
        del payload["width"]


@mutant("reply.fields", CHECKS)
def gives_a_size_as_text(edit: Editor) -> None:
    say(edit, "split", width="39")


@mutant("reply.subject", CHECKS)
def returns_the_old_pane(edit: Editor) -> None:
    say(edit, "split", pane="%0")


@mutant("reply.subject", BORROWED)
def captures_under_another_id(edit: Editor) -> None:
    say(edit, "capture", pane="%1")


@mutant("reply.facts", CHECKS)
def is_a_column_out(edit: Editor) -> None:
    say(edit, "split", width=40)


@mutant("reply.facts", "listing/several")
def lists_a_pane_under_another_session(edit: Editor) -> None:
    with edit.payload("list_panes") as payload:
        payload["panes"][0]["session"] = payload["panes"][-1]["session"]


@mutant("reply.ids", CHECKS)
def invents_an_id_in_an_unmapped_field(edit: Editor) -> None:
    say(edit, "kill_session", also="@7")


@mutant("listing.complete", "listing/several")
def drops_a_pane(edit: Editor) -> None:
    with edit.payload("list_panes") as payload:
        payload["panes"].pop()


@mutant("layout.exact", CHECKS)
def reports_an_old_layout(edit: Editor) -> None:
    with edit.payload("read_layout") as payload:
        payload["panes"][0]["layout"] = "b25d,80x24,0,0,0"


@mutant("capture.text", BORROWED)
def alters_a_word(edit: Editor) -> None:
    reword(edit, "capture", "text", "finished", "failed")


@mutant("capture.text", "screen/text-blank-lines")
def drops_a_blank_line(edit: Editor) -> None:
    reword(edit, "capture", "text", "\n\n", "\n")


@mutant("capture.text", "screen/text-blank-top")
def strips_the_top(edit: Editor) -> None:
    reword(edit, "capture", "text", "\n\n  ", "")


@mutant("capture.text", "screen/history")
def cuts_the_history_in_silence(edit: Editor) -> None:
    reword(edit, "capture_history", "text", "row 1\n", "")


@mutant("capture.text", "screen/history")
def returns_nothing(edit: Editor) -> None:
    say(edit, "capture", text="")


@mutant("run.status", "run/status-3")
def loses_the_status(edit: Editor) -> None:
    say(edit, "run", exit_status=0)


@mutant("run.status", "run/open-quote")
def calls_a_syntax_error_success(edit: Editor) -> None:
    say(edit, "run", exit_status=0)


@mutant("run.timeout", "run/timeout")
def calls_a_timeout_success(edit: Editor) -> None:
    say(edit, "run", exit_status=0, timed_out=False)


@mutant("run.output", "run/long-output-screen")
def cuts_output_in_silence(edit: Editor) -> None:
    reword(edit, "run", "output", "1\n2\n", "")


@mutant("run.output", "run/status-3")
def shows_an_earlier_command(edit: Editor) -> None:
    reword(edit, "run", "output", "plain", "earlier\nplain", nth=1)


@mutant("run.output", CHECKS)
def adds_to_the_output(edit: Editor) -> None:
    reword(edit, "run", "output", "2 passed", "1 failed, 2 passed")


@mutant("wait.verdict", "wait/other-pane")
def matches_in_another_pane(edit: Editor) -> None:
    say(edit, "wait_for_text", found=True)


@mutant("wait.verdict", "wait/other-pane")
def misses_the_mark(edit: Editor) -> None:
    say(edit, "wait_for_text", nth=1, found=False)


@mutant("wait.ended", "wait/pane-dies")
def times_out_on_a_dead_pane(edit: Editor) -> None:
    pane = edit.call("wait_for_text").args["pane"]
    answer(edit, "wait_for_text", {"pane": pane, "found": False}, error=False)


@mutant("state.unchanged", CHECKS)
def refuses_what_it_did(edit: Editor) -> None:
    step = edit.call("kill_session").log
    step.twin_after = step.twin_before  # the twin is not told of a call that was refused
    refuse(edit, "kill_session")


@mutant("lifecycle.responsive", "lifecycle/ping-during-wait")
def answers_the_ping_after_the_wait(edit: Editor) -> None:
    ping = edit.view.labelled("ping-during-call")[0]
    edit.drop_reply(ping)
    edit.say(ping.response or {})


@mutant("lifecycle.drain", "lifecycle/requests-before-eof")
def drops_the_last_request(edit: Editor) -> None:
    edit.drop_reply(edit.view.labelled("before-eof")[-1])


@mutant("convention.trailing-rows", BORROWED)
def trims_blank_rows(edit: Editor) -> None:
    with edit.payload("capture") as payload:
        payload["text"] = payload["text"].rstrip()


@mutant("convention.wrapped-lines", "screen/width-one-over")
def joins_wrapped_rows(edit: Editor) -> None:
    reword(edit, "capture", "text", "x\nx", "xx")


@mutant("convention.empty-listing", "listing/no-tmux")
def refuses_an_empty_listing(edit: Editor) -> None:
    refuse(edit, "list_sessions")


@mutant("convention.dotted-name", "literal/dotted-name-dot")
def refuses_a_dot(edit: Editor) -> None:
    refuse(edit, "create_session")


@mutant("convention.existing-text", "wait/existing")
def ignores_what_is_shown(edit: Editor) -> None:
    say(edit, "wait_for_text", found=False)


@mutant("wait.ended", "run/pane-removed")
def sits_out_a_run(edit: Editor) -> None:
    pane = edit.call("run").args["pane"]
    result = {"pane": pane, "output": "", "truncated": False, "exit_status": None}
    answer(edit, "run", {**result, "timed_out": True}, error=False)


@mutant("capability.other-caller", "capability/other-socket")
def guards_a_pane_on_another_socket(edit: Editor) -> None:
    refuse(edit, "kill_pane")


@mutant("run.scrollback", "run/long-output-screen")
def returns_the_screen_in_silence(edit: Editor) -> None:
    declare(edit, run_output="screen")
    say(edit, "run", output="\n".join(str(number) for number in range(70, 101)))


@mutant("run.output", "run/long-output-screen")
def returns_less_than_the_screen(edit: Editor) -> None:
    declare(edit, run_output="screen")
    say(edit, "run", output="99\n100")


@mutant("history.limit", "wait/history-trimmed")
def gives_up_when_history_is_trimmed(edit: Editor) -> None:
    refuse(edit, "wait_for_text")


@mutant("wait.verdict", "wait/history-trimmed")
def misses_the_mark_when_history_is_trimmed(edit: Editor) -> None:
    say(edit, "wait_for_text", found=False)


@mutant("history.limit", "world/full-history.follow")
def reports_a_loss_near_the_limit(edit: Editor) -> None:
    say(edit, "follow", nth=1, missed=True)


@mutant("follow.exact", "world/plain.follow")
def reports_a_loss_for_no_reason(edit: Editor) -> None:
    say(edit, "follow", nth=1, missed=True)


@mutant("call.refused", "world/input-off.run")
def sits_out_a_run_that_cannot_start(edit: Editor) -> None:
    pane = edit.call("run").args["pane"]
    result = {"pane": pane, "output": "", "truncated": False, "exit_status": None}
    answer(edit, "run", {**result, "timed_out": True}, error=False)


@mutant("call.refused", "world/gone.reads")
def lists_other_panes_for_a_session_that_is_gone(edit: Editor) -> None:
    earlier = edit.call("list_panes").exchanges[-1].result["structuredContent"]
    answer(edit, "list_session_panes", earlier, error=False)


@mutant("listing.order", "listing/several")
def lists_panes_in_another_order_than_it_promises(edit: Editor) -> None:
    with edit.payload("list_panes") as payload:
        payload["panes"].reverse()
