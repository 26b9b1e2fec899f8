"""Wrong framing, ids, envelopes and error codes."""

import json

from harness.model.recording import MODERN_REVISION, Line
from harness.mutants.base import Editor, mutant
from harness.mutants.mcp.editing import (
    CALLS,
    CATALOG,
    MESSAGES,
    answer,
    asked,
    barrier_after,
    interject,
    notice,
    refuse,
    result,
)


def _pong(edit: Editor) -> Line:
    line = asked(edit, "ping").reply_line
    assert line, "the good recording answers its ping"
    return line


@mutant("mcp.stdout-only", MESSAGES)
def prints_a_blank_line(edit: Editor) -> None:
    edit.say("")


@mutant("mcp.stdout-only", MESSAGES)
def logs_json_to_stdout(edit: Editor) -> None:
    edit.say({"level": "info", "msg": "ready"})


@mutant("mcp.one-per-line", MESSAGES)
def pretty_prints(edit: Editor) -> None:
    pong = _pong(edit)
    rows = json.dumps(json.loads(pong.text), indent=2).splitlines()
    for row in rows[:-1]:
        edit.say(row, before=pong)
    pong.text = rows[-1]


@mutant("mcp.one-per-line", MESSAGES)
def runs_two_messages_together(edit: Editor) -> None:
    _pong(edit).text *= 2


@mutant("mcp.one-per-line", MESSAGES)
def forgets_the_last_newline(edit: Editor) -> None:
    edit.view.servers[0].heard[-1].line.event = "unterminated"


@mutant("mcp.utf8", MESSAGES)
def writes_latin_1(edit: Editor) -> None:
    pong = _pong(edit)
    pong.text = pong.text.replace("{}", '{"_meta": {"note": "caf\udce9"}}')


@mutant("mcp.envelope", MESSAGES)
def omits_jsonrpc(edit: Editor) -> None:
    with edit.message(_pong(edit)) as pong:
        del pong["jsonrpc"]


@mutant("mcp.envelope", CALLS)
def writes_nan(edit: Editor) -> None:
    with edit.message(notice(edit, "progress")) as progress:
        progress["params"]["total"] = float("nan")


@mutant("mcp.envelope", MESSAGES)
def batches_where_there_are_no_batches(edit: Editor) -> None:
    pong = _pong(edit)
    pong.text = f"[{pong.text}]"


@mutant("mcp.response-id", MESSAGES)
def answers_twice(edit: Editor) -> None:
    edit.say(_pong(edit).text)


@mutant("mcp.response-id", MESSAGES)
def quotes_a_numeric_id(edit: Editor) -> None:
    with edit.message(_pong(edit)) as pong:
        pong["id"] = str(pong["id"])


@mutant("mcp.result-or-error", MESSAGES)
def adds_a_null_error(edit: Editor) -> None:
    with edit.message(_pong(edit)) as pong:
        pong["error"] = None


@mutant("mcp.error-shape", MESSAGES)
def names_its_error_code(edit: Editor) -> None:
    answer(edit, asked(edit, "unknown-method"), error={"code": "not_found", "message": "No"})


@mutant("mcp.any-id", MESSAGES)
def takes_id_zero_for_none(edit: Editor) -> None:
    edit.drop_reply(asked(edit, "odd-id"))


@mutant("mcp.any-id", MESSAGES)
def echoes_a_large_id_as_a_float(edit: Editor) -> None:
    with edit.message(asked(edit, "odd-id", nth=-1).reply_line) as reply:
        reply["id"] = 9.00719925474099e15


@mutant("mcp.notification-silent", MESSAGES)
def answers_a_notification(edit: Editor) -> None:
    error = {"code": -32601, "message": "Method not found"}
    interject(edit, barrier_after(edit, "notification").reply_line, id=None, error=error)


@mutant("mcp.request-ids", CALLS)
def uses_an_id_again(edit: Editor) -> None:
    interject(edit, None, id="ping-1", method="ping")


@mutant("mcp.no-requests", MESSAGES, MODERN_REVISION)
def pings_a_modern_client(edit: Editor) -> None:
    interject(edit, None, id="mine", method="ping")


@mutant("mcp.batch", "protocol/batch", "2025-03-26")
def drops_a_batch(edit: Editor) -> None:
    edit.drop_reply(asked(edit, "batch"))


@mutant("mcp.batch", "protocol/batch", "2025-03-26")
def serves_only_the_first_of_a_batch(edit: Editor) -> None:
    with edit.message(asked(edit, "batch").reply_line) as replies:
        replies.pop()


@mutant("mcp.message-shape", CALLS)
def gives_content_as_a_string(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        outcome["content"] = "garbage"


@mutant("mcp.message-shape", CATALOG)
def ends_a_list_with_a_null_cursor(edit: Editor) -> None:
    with result(edit, "list", "tools/list") as page:
        page["nextCursor"] = None


@mutant("mcp.message-shape", CALLS)
def invents_a_log_level(edit: Editor) -> None:
    with edit.message(notice(edit, "message")) as log:
        log["params"]["level"] = "verbose"


@mutant("mcp.meta-keys", MESSAGES)
def misspells_a_meta_key(edit: Editor) -> None:
    answer(edit, asked(edit, "ping"), result={"_meta": {"my server/_trace": 1}})


@mutant("mcp.unknown-method", MESSAGES)
def calls_an_unknown_method_internal(edit: Editor) -> None:
    refuse(edit, asked(edit, "unknown-method"), -32603)


@mutant("mcp.garbage-survived", MESSAGES)
def chokes_on_garbage(edit: Editor) -> None:
    edit.drop_reply(barrier_after(edit, "not-json"))


@mutant("mcp.garbage-code", MESSAGES)
def calls_any_garbage_unparsable(edit: Editor) -> None:
    refuse(edit, asked(edit, "not-request"), -32700)


@mutant("mcp.error-codes", CATALOG, MODERN_REVISION)
def keeps_a_withdrawn_code(edit: Editor) -> None:
    refuse(edit, asked(edit, "missing-resource"), -32002)


@mutant("mcp.error-codes", CATALOG, MODERN_REVISION)
def takes_a_reserved_code(edit: Editor) -> None:
    refuse(edit, asked(edit, "unknown-tool"), -32050)


@mutant("mcp.error-ranges", CATALOG, MODERN_REVISION)
def uses_the_old_range(edit: Editor) -> None:
    refuse(edit, asked(edit, "unknown-tool"), -32001)
