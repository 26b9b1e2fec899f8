"""Find a probe's lines in a recording, and change what the server said to them."""

import contextlib
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp.reading import notifications_of
from harness.model.recording import Line
from harness.model.wire import Exchange
from harness.mutants.base import Editor
from harness.support.files import Json

OPENING = "protocol/opening"
MESSAGES = "protocol/messages"
CATALOG = "protocol/catalog"
CALLS = "protocol/calls"


def asked(edit: Editor, label: str, method: str = "", nth: int = 0) -> Exchange:
    """The nth request that has that label, and that method if one is given."""
    exchanges = edit.view.labelled(label)
    if method:
        exchanges = [each for each in exchanges if each.method == method]
    return exchanges[nth]


@contextlib.contextmanager
def result(edit: Editor, label: str, method: str = "", nth: int = 0) -> Iterator[Any]:
    """The result of the request that `asked` finds, to change in place."""
    with edit.message(asked(edit, label, method, nth).reply_line) as reply:
        yield reply["result"]


def answer(edit: Editor, exchange: Exchange, **outcome: object) -> None:
    """Put `result=` or `error=` in the place of its reply."""
    with edit.message(exchange.reply_line) as reply:
        reply.clear()
        reply.update(jsonrpc="2.0", id=exchange.request["id"], **outcome)


def refuse(edit: Editor, exchange: Exchange, code: int) -> None:
    answer(edit, exchange, error={"code": code, "message": "No"})


def interject(edit: Editor, before: Line | None, **message: object) -> None:
    """Have the first server say one more thing, in front of that line or at the end."""
    edit.say({"jsonrpc": "2.0", **message}, before)


def notice(edit: Editor, name: str, nth: int = 0) -> Line:
    """The line of the server's notifications/<name>."""
    return notifications_of(edit.view.servers[0], name)[nth].line


def barrier_after(edit: Editor, label: str) -> Exchange:
    """The request that followed the line with that label, to see if the server still answers."""
    server = edit.view.servers[0]
    start = [line.label for line in server.log.wire].index(label)
    return next(each for each in server.labelled("barrier") if each.sent_at > start)


def text_result(text: str, error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": error}
