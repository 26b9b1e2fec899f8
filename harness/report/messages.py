"""A request or a reply on one line, without the JSON-RPC around it."""

from typing import Any, NamedTuple

from harness.model.wire import Exchange, dig, objects, text_of
from harness.report.quoting import one_line
from harness.report.shortening import shorten_strings
from harness.support.text import brief, fold

_LONGEST_NAME = 60


class RequestText(NamedTuple):
    """What was asked. `str` gives both parts on one line."""

    name: str  # the tool, or the method of any other request
    arguments: str  # as JSON, or "" for a request with no params

    def __str__(self) -> str:
        return f"{self.name} {self.arguments}" if self.arguments else self.name


def request_text(exchange: Exchange, longest: int) -> RequestText:
    params = exchange.request.get("params")
    if exchange.tool:
        # One long value must leave room for the other arguments.
        arguments = shorten_strings(dig(params, "arguments"), longest // 2)
        return RequestText(fold(exchange.tool, _LONGEST_NAME), brief(arguments, longest))
    if isinstance(params, dict):
        params = {key: value for key, value in params.items() if key != "_meta"}
    method = fold(exchange.method, _LONGEST_NAME)
    return RequestText(method, brief(params, longest) if params else "")


def reply_text(exchange: Exchange, longest: int) -> str:
    """The reply in the server's own words, or that there was none."""
    if exchange.response is None:
        return "no reply" if exchange.cancelled_at is None else "cancelled, with no reply"
    if "error" in exchange.response:
        return f"error {brief(exchange.response['error'], longest)}"
    if exchange.method == "tools/list" and (tools := objects(dig(exchange.result, "tools"))):
        names = ", ".join(str(tool.get("name")) for tool in tools)
        return one_line(fold(names, longest))
    said = _payload_of(exchange)
    text = one_line(fold(said, longest)) if isinstance(said, str) else brief(said, longest)
    return f"refused: {text}" if exchange.refused else text


def _payload_of(exchange: Exchange) -> Any:
    """The part of a result that says the most."""
    result = exchange.result
    if not exchange.tool:
        return result
    text = text_of(result)
    if exchange.refused and text:  # the reason for a refusal is in its text
        return text
    structured = dig(result, "structuredContent")
    if structured is not None:
        return structured
    return text or result
