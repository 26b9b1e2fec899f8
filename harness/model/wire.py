"""Read the lines of a recording as JSON-RPC, forgiving nothing and surviving anything."""

import functools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from harness.model.recording import Line, ServerLog
from harness.support import limits
from harness.support.files import Json


class Parsed(NamedTuple):
    """The outcome of reading one line as JSON."""

    value: Any  # `parse` caches it, so never change it
    problem: str  # empty if the text is one JSON value


def _refuse_constant(name: str) -> NoReturn:
    """Python's json module takes NaN and Infinity, which JSON does not have."""
    raise ValueError(f"{name} is not JSON")


@functools.lru_cache(maxsize=128)
def parse(text: str) -> Parsed:
    """The line's JSON value, or the reason why it has none. It never raises."""
    too_deep = Parsed(None, f"JSON nested deeper than {limits.JSON_DEPTH} levels")
    try:
        value = json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        return too_deep
    except json.JSONDecodeError:
        return Parsed(None, "not JSON" if text.strip() else "a blank line")
    except ValueError as error:
        return Parsed(None, str(error)[:80])
    # Counting brackets is cheap, and spares most lines the walk.
    may_be_deep = text.count("{") + text.count("[") > limits.JSON_DEPTH
    if may_be_deep and _deeper_than(value, limits.JSON_DEPTH):
        return too_deep
    return Parsed(value, "")


def _children_of(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list):
        return value
    return ()


def _deeper_than(value: Any, limit: int) -> bool:
    """It walks level by level, since recursion could overflow on the value that it looks for."""
    if not isinstance(value, dict | list):
        return False
    level = [value]
    for _ in range(limit):
        next_level = []
        for node in level:
            for child in _children_of(node):
                if isinstance(child, dict | list):
                    next_level.append(child)
        if not next_level:
            return False
        level = next_level
    return True


def messages_in(text: str) -> list[Json]:
    """The objects on a line: one, several in a batch, or none."""
    value = parse(text).value
    if isinstance(value, dict):
        return [value]
    return objects(value)


def id_key(message: Json) -> str:
    """An id with its type, so that 7 and "7" differ."""
    return json.dumps(message.get("id"))


def is_response(message: Json) -> bool:
    if "method" in message:
        return False
    return "result" in message or "error" in message or "id" in message


def dig(value: Any, *keys: str) -> Any:
    """`value[a][b]...`, or None wherever a server sent something else."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    if not isinstance(value, list):
        return []
    return [each for each in value if isinstance(each, dict)]


def strings_in(value: Any) -> Iterator[str]:
    """Every string in plain JSON, at any depth. It does not look inside our own classes."""
    if isinstance(value, str):
        yield value
    for child in _children_of(value):
        yield from strings_in(child)


def text_of(result: Any) -> str:
    """A tool result's text blocks, joined."""
    return "\n".join(text_blocks_of(result))


def text_blocks_of(result: Any) -> list[str]:
    """The text of each of a tool result's content blocks that has any."""
    texts = []
    for block in objects(dig(result, "content")):
        text = block.get("text")
        if isinstance(text, str):
            texts.append(text)
    return texts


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
        """The name of the tool that it calls, or "" for a request of another kind."""
        if self.method != "tools/call":
            return ""
        return str(dig(self.request, "params", "name"))

    @property
    def arguments(self) -> Any:
        return dig(self.request, "params", "arguments")

    @property
    def result(self) -> Any:
        return dig(self.response, "result")

    @property
    def refused(self) -> bool:
        """Whether the reply is a JSON-RPC error, or a result that is marked as an error."""
        if self.response is None:
            return False
        return "error" in self.response or dig(self.result, "isError") is True

    def answered_before(self, index: int) -> bool:
        """Whether the response came before the line with that index in the wire."""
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
    """One server's wire, with each request paired with its response.

    Call `catch_up` after the log has grown.
    """

    log: ServerLog
    exchanges: list[Exchange] = field(default_factory=list)
    heard: list[Heard] = field(default_factory=list)
    strays: list[Heard] = field(default_factory=list)  # responses that answer nothing still open
    _open: dict[str, Exchange] = field(default_factory=dict)  # unanswered, by `id_key`
    _read: int = 0  # how many lines of the wire have been taken in

    def __post_init__(self) -> None:
        self.catch_up()

    def catch_up(self) -> None:
        wire = self.log.wire
        for at in range(self._read, len(wire)):
            line = wire[at]
            for message in messages_in(line.text):
                if line.speaker == "client":
                    self._take_ours(at, line, message)
                else:
                    self._take_theirs(at, line, message)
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
            exchange.response = message
            exchange.reply_line = line
            exchange.answered_at = at
        else:
            self.strays.append(self.heard[-1])

    def labelled(self, label: str) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.label == label]

    def tools(self) -> dict[str, Json] | None:
        """The tools of the opening's listing by name, or None if there was no such listing."""
        pages = [each for each in self.labelled("opening") if each.method == "tools/list"]
        if not pages or not all(page.succeeded for page in pages):
            return None
        tools = {}
        for page in pages:
            for tool in objects(dig(page.result, "tools")):
                tools[str(tool.get("name"))] = tool
        return tools

    @property
    def got_eof(self) -> bool:
        """Whether the harness closed the server's stdin."""
        return any(line.event == "eof" for line in self.log.wire)


def view_of(tool: Json) -> Any:
    """The URI of a tool's view, under the current key or the deprecated one; else None."""
    uri = dig(tool, "_meta", "ui", "resourceUri")
    if uri is None:
        return dig(tool, "_meta", "ui/resourceUri")
    return uri


META_PREFIX = "io.modelcontextprotocol/"
# Each list's method, and the key of its items.
LISTS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
