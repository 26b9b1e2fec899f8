"""Read the lines of a recording as JSON-RPC, forgiving nothing and surviving anything."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from harness.model.recording import Line, ServerLog
from harness.support import limits
from harness.support.files import Json


class Parsed(NamedTuple):
    value: Any  # shared between callers: never change it
    problem: str  # empty if the text is one JSON value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


@functools.lru_cache(maxsize=128)
def parse(text: str) -> Parsed:
    too_deep = Parsed(None, f"JSON nested deeper than {limits.JSON_DEPTH} levels")
    try:
        value = json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        return too_deep
    except json.JSONDecodeError:
        return Parsed(None, "not JSON" if text.strip() else "a blank line")
    except ValueError as error:
        return Parsed(None, str(error)[:80])
    may_be_deep = text.count("{") + text.count("[") > limits.JSON_DEPTH
    return too_deep if may_be_deep and _deeper_than(value, limits.JSON_DEPTH) else Parsed(value, "")


def _deeper_than(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def messages_in(text: str) -> list[Json]:
    """The objects on a line: one, several in a batch, or none."""
    value = parse(text).value
    return [
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)
    ]


def id_key(message: Json) -> str:
    """An id with its type, so that 7 and "7" differ."""
    return json.dumps(message.get("id"))


def is_response(message: Json) -> bool:
    return "method" not in message and (
        "result" in message or "error" in message or "id" in message
    )


def dig(value: Any, *keys: str) -> Any:
    """`value[a][b]...`, or None wherever a server sent something else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def strings_in(value: Any) -> Iterator[str]:
    """Every string value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)


def text_of(result: Any) -> str:
    """A tool result's text blocks, joined."""
    blocks = (block.get("text") for block in objects(dig(result, "content")))
    return "\n".join(text for text in blocks if isinstance(text, str))


@dataclass
class Exchange:
    """A request of ours, and the first response that bore its id."""

    request: Json
    line: Line
    sent_at: int  # an index into the wire
    response: Json | None = None
    reply_line: Line | None = None
    answered_at: int | None = None
    cancelled_at: int | None = None

    @property
    def method(self) -> str:
        return str(self.request.get("method"))

    @property
    def label(self) -> str:
        return self.line.label

    @property
    def tool(self) -> str:
        return str(dig(self.request, "params", "name")) if self.method == "tools/call" else ""

    @property
    def result(self) -> Any:
        return dig(self.response, "result")

    @property
    def refused(self) -> bool:
        """Whether the reply is an error, by either channel."""
        if self.response is None:
            return False
        return "error" in self.response or dig(self.result, "isError") is True

    def answered_before(self, index: int) -> bool:
        """`index` is a place in the wire."""
        return self.answered_at is not None and self.answered_at < index

    @property
    def succeeded(self) -> bool:
        return self.response is not None and not self.refused


class Heard(NamedTuple):
    """One message from the server."""

    at: int  # an index into the wire
    line: Line
    message: Json


@dataclass
class Conversation:
    """A server's wire, paired up. Call `catch_up` after the log has grown."""

    log: ServerLog
    exchanges: list[Exchange] = field(default_factory=list)
    heard: list[Heard] = field(default_factory=list)
    strays: list[Heard] = field(default_factory=list)  # responses that answer nothing still open
    _open: dict[str, Exchange] = field(default_factory=dict)
    _read: int = 0

    def __post_init__(self) -> None:
        self.catch_up()

    def catch_up(self) -> None:
        wire = self.log.wire
        for at in range(self._read, len(wire)):
            take = self._take_ours if wire[at].speaker == "client" else self._take_theirs
            for message in messages_in(wire[at].text):
                take(at, wire[at], message)
        self._read = len(wire)

    def _take_ours(self, at: int, line: Line, message: Json) -> None:
        if "id" in message and "result" not in message and "error" not in message:
            self.exchanges.append(Exchange(message, line, at))
            self._open[id_key(message)] = self.exchanges[-1]
        elif message.get("method") == "notifications/cancelled":
            cancelled = self._open.get(id_key({"id": dig(message, "params", "requestId")}))
            if cancelled:
                cancelled.cancelled_at = at

    def _take_theirs(self, at: int, line: Line, message: Json) -> None:
        self.heard.append(Heard(at, line, message))
        if not is_response(message):
            return
        if exchange := self._open.pop(id_key(message), None):
            exchange.response, exchange.reply_line, exchange.answered_at = message, line, at
        else:
            self.strays.append(self.heard[-1])

    def labelled(self, label: str) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.label == label]

    def tools(self) -> dict[str, Json] | None:
        """The tools of the opening's listing by name, or None if there was no such listing."""
        pages = [each for each in self.labelled("opening") if each.method == "tools/list"]
        if not pages or not all(page.succeeded for page in pages):
            return None
        listed = [tool for page in pages for tool in objects(dig(page.result, "tools"))]
        return {str(tool.get("name")): tool for tool in listed}


def view_of(tool: Json) -> Any:
    """The URI of a tool's view, under the current key or the deprecated one; else None."""
    uri = dig(tool, "_meta", "ui", "resourceUri")
    return dig(tool, "_meta", "ui/resourceUri") if uri is None else uri


META_PREFIX = "io.modelcontextprotocol/"
# Each list's method, and the key of its items.
LISTS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
