"""What the replies to one operation say, in the operation's own words."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harness.adapters.selectors import Undecodable, find, pick, split
from harness.model.adapter import MappedCall, Surface
from harness.model.wire import Exchange, dig, parse, text_of
from harness.support.files import Json

_JSON_START = re.compile(r'(\[\s*)?\{\s*"')


class Unread(NamedTuple):
    """A mapped field that a reply does not give."""

    name: str
    selector: str
    found: list[Any]  # what stands there instead; empty if nothing does


@dataclass
class Answer:
    """What the server said to one operation. `read_answer` makes it from the replies."""

    status: Literal["success", "refusal", "silence", "cancelled"]
    fields: Json = field(default_factory=dict)
    rows: list[Json] = field(default_factory=list)
    summary: Json = field(default_factory=dict)  # what it says of all its rows together
    unread: list[Unread] = field(default_factory=list)
    next_page: Any = None
    error_text: str = ""
    error_code: Any = None
    # These are None if the error does not say, or the adapter does not map it.
    says_nothing_was_done: bool | None = None
    says_to_retry: bool | None = None

    @property
    def is_done(self) -> bool:
        """Whether the server says that it did what was asked."""
        return self.status == "success" and self.fields.get("done") is not False


def payload_of(result: Any, kind: str = "structured") -> Any:
    """The value that selectors start from."""
    if kind == "text":
        return text_of(result)
    if kind == "lines":
        return text_of(result).split("\n")
    if kind == "embedded":
        return _embedded(text_of(result))
    if kind == "structured" and isinstance(result, dict) and "structuredContent" in result:
        return result["structuredContent"]
    # Revisions before 2025-06-18 have no structured content, only its mirror in text.
    return parse(text_of(result)).value


def _embedded(text: str) -> list[Any]:
    """The JSON objects, and arrays of objects, that stand in a text, up to the first broken one."""
    values = []
    end = 0
    while start := _JSON_START.search(text, end):
        try:
            end = json.JSONDecoder().raw_decode(text, start.start())[1]
        except (ValueError, RecursionError):
            break
        values.append(parse(text[start.start() : end]).value)
    return values


def read_answer(
    surface: Surface, operation: str, exchanges: list[Exchange], values: Mapping[str, Any]
) -> Answer:
    """`exchanges` are the operation's mapped calls, in order, every page included."""
    mapping = surface.operations[operation]
    answer = Answer("success" if exchanges else "silence")
    for exchange in exchanges:
        cancelled_at = exchange.cancelled_at
        if cancelled_at is not None and not exchange.answered_before(cancelled_at):
            return Answer("cancelled")
        if exchange.response is None:
            return Answer("silence")
        if exchange.refused:
            return _refusal(surface, exchange)
        call = mapping.calls[exchange.line.part or 0]
        _read_call(answer, call, exchange.result, values, mapping.tables)
    return answer


def _refusal(surface: Surface, exchange: Exchange) -> Answer:
    text = text_of(exchange.result) or str(dig(exchange.response, "error", "message") or "")
    errors = surface.errors
    payload = payload_of(exchange.result)
    if errors.get("payload") == "meta":
        payload = dig(exchange.result, "_meta")
    said = {}
    for key in ("code", "effects", "retry"):
        said[key] = _first_match(errors[key], payload, {}) if key in errors else None
    answer = Answer("refusal", error_text=text, error_code=said["code"])
    if said["effects"] is not None:
        answer.says_nothing_was_done = said["effects"] == errors["no_effect"]
    if isinstance(said["retry"], bool):
        answer.says_to_retry = said["retry"]
    return answer


def _read_call(
    answer: Answer, call: MappedCall, result: Any, values: Mapping[str, Any], tables: Json
) -> None:
    """Add what one tool's result says to the answer."""
    payload = _payload_for(call, result)
    if call.rows:
        for row in _rows(call.rows, payload, values):
            fields, unread = _read_fields(call.result, row, values, tables)
            answer.rows.append(fields)
            answer.unread += unread
    else:
        root = _first_match(call.within or "$", payload, values)
        fields, unread = _read_fields(call.result, root, values, tables)
        answer.fields |= fields
        answer.unread += unread
    # A field of the summary that cannot be read is left out, and its own check sees that.
    summary, _ = _read_fields(call.summary, payload, values, tables)
    answer.summary |= summary
    if call.next_page:
        answer.next_page = _first_match(call.next_page, payload, values)


def _payload_for(call: MappedCall, result: Any) -> Any:
    if call.method == "completion/complete":
        return result
    if call.method == "resources/read":
        # A resource's contents have their text under the same key as a tool's content.
        result = {"content": dig(result, "contents")}
    return payload_of(result, call.payload)


def _rows(selector: str, payload: Any, values: Mapping[str, Any]) -> list[Any]:
    """Each match of the selector, or the items of the list that its decoder makes."""
    if not split(selector).decoder:
        return find(selector, payload, values)
    try:
        rows = pick(selector, payload, values, {})
    except Undecodable:
        return []  # the operation's own clause reports that the rows are missing
    return rows if isinstance(rows, list) else []


def _read_fields(
    selectors: dict[str, str], root: Any, values: Mapping[str, Any], tables: Json
) -> tuple[Json, list[Unread]]:
    """The mapped fields that one object of a reply gives, and those that it does not."""
    fields = {}
    unread = []
    for name, selector in selectors.items():
        try:
            value = pick(selector, root, values, tables)
        except Undecodable:
            unread.append(Unread(name, selector, find(split(selector).path, root, values)))
            continue
        if value is None:
            unread.append(Unread(name, selector, []))
        else:
            fields[name] = value
    return fields, unread


def _first_match(path: str, root: Any, values: Mapping[str, Any]) -> Any:
    matches = find(path, root, values)
    return matches[0] if matches else None
