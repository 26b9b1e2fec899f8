"""A reply that cannot be read is the adapter's fault, if the tool's schema allows that reply."""

from collections.abc import Iterator

from harness.adapters.drift import place_of
from harness.adapters.selectors import split
from harness.evidence.findings import Finding, broken
from harness.evidence.view import Call, View
from harness.model.wire import dig
from harness.support.files import Json
from harness.support.text import brief
from harness.support.untrusted_schema import UnusableSchema, first_error

_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict}
# Another check decides what the absence of these means, and that of a flag.
_MAY_BE_ABSENT = {"exit_status", "command", "path", "tty", "pid", "output", "text"}
_MAY_BE_ABSENT |= {"mode", "scroll_position", "printed", "value", "index", "reply", "socket"}


def may_be_absent(name: str, schema: Json) -> bool:
    return name in _MAY_BE_ABSENT or schema["type"] == "boolean"


def has_type(schema: Json, value: object) -> bool:
    if isinstance(value, float) and value.is_integer():  # as in JSON Schema, 80.0 is an integer
        value = int(value)
    return type(value) is _TYPES[schema["type"]]


def misreadings(view: View, call: Call) -> list[Finding]:
    """What the adapter could not read in replies that keep to their outputSchema."""
    found = []
    for words, expected, actual in _unreadable(view, call):
        found.append(broken("adapter.replies", call, f"{call.name}: {words}", expected, actual))
    return found if found and _keeps_to_its_schemas(view, call) else []


def _unreadable(view: View, call: Call) -> Iterator[tuple[str, object, object]]:
    """Each in words, with what the adapter looked for and what was there."""
    schemas = call.operation.result["properties"]
    for mapped in call.mapping["calls"]:
        if "rows" not in mapped or call.answer.rows:
            continue
        if place_of(mapped, "$", view.tools or {}).status != "allowed":
            yield f"nothing at {mapped['rows']}, which the outputSchema does not list", None, None
    for name, selector, found in call.answer.unread:
        path = split(selector)[0]
        if found:
            yield f"the adapter cannot read {brief(found, 40)} at {path} as {name}", selector, found
        elif _is_unlisted(view, call, selector):
            yield f"nothing at {path}, which the outputSchema does not list", name, None
        elif not may_be_absent(name, schemas[name]):
            yield f"nothing at {path}, which the outputSchema does not require", name, None
    for fields in (call.answer.fields, *call.answer.rows):
        for name, value in fields.items():
            if not has_type(schemas[name], value):
                yield f"{brief(value, 40)} is no {name} without a decoder", schemas[name], value


def _is_unlisted(view: View, call: Call, selector: str) -> bool:
    for mapped in call.mapping["calls"]:
        if selector in mapped.get("result", {}).values():
            return place_of(mapped, selector, view.tools or {}).status != "allowed"
    return False


def _keeps_to_its_schemas(view: View, call: Call) -> bool:
    """A reply that is read from its text, or whose tool has no schema, was promised nothing."""
    for exchange in call.exchanges:
        mapped = call.mapping["calls"][exchange.line.get("part", 0)]
        if "result" not in mapped:
            continue
        schema = dig(view.tools, exchange.tool, "outputSchema")
        content = dig(exchange.result, "structuredContent")
        is_structured = mapped.get("payload", "structured") == "structured"
        if not isinstance(schema, dict) or content is None or not is_structured:
            return False
        try:
            if first_error(schema, content):
                return False
        except UnusableSchema:
            return False
    return True
