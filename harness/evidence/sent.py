"""The arguments of judged calls, reduced to what coverage needs: which of them differed."""

import json
import zlib
from typing import Any

from harness.adapters.published import ITEMS, PublishedSchema, default_in
from harness.model.wire import Exchange, dig, objects
from harness.support.files import Json

Sent = dict[str, str]  # one call: a mark for the value of each argument or key, by its path
DEFAULT = "default"  # the mark of a value that the tool's schema states as its default


def sent_in(exchanges: list[Exchange], tools: dict[str, Json]) -> dict[str, list[Sent]]:
    """By tool, its calls, without those that show nothing new."""
    kept: dict[str, list[Sent]] = {}
    for exchange in exchanges:
        if exchange.tool not in tools or not isinstance(exchange.arguments, dict):
            continue
        calls = kept.setdefault(exchange.tool, [])
        schema = PublishedSchema(dig(tools, exchange.tool, "inputSchema"))
        for call in _flattened(exchange.arguments, schema, []):
            if _shows_more(call, calls):
                calls.append(call)
    return kept


def path_of(steps: list[str | None]) -> str:
    """Such as operations[].keys, where None stands for the items of a list."""
    path = ""
    for step in steps:
        path += ITEMS if step is None else f".{step}"
    return path.removeprefix(".")


def _flattened(given: Json, schema: PublishedSchema, steps: list[str | None]) -> list[Sent]:
    """The object's own keys, and then those of each object inside it, as if each were a call."""
    own = {}
    inner = []
    for key, value in given.items():
        place = [*steps, key]
        own[path_of(place)] = _mark_of(value, default_in(schema.place(place).forms))
        if isinstance(value, dict):
            inner += _flattened(value, schema, place)
        for item in objects(value):
            inner += _flattened(item, schema, [*place, None])
    return [own, *inner]


def _mark_of(value: Any, default: Any) -> str:
    if default is not None and value == default:
        return DEFAULT
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):x}"


def _shows_more(call: Sent, earlier: list[Sent]) -> bool:
    """Whether it gives other arguments than any earlier call, a default, or a second value."""
    if all(call.keys() != each.keys() for each in earlier):
        return True
    for path, mark in call.items():
        seen = {each[path] for each in earlier if path in each}
        if mark not in seen and (len(seen) < 2 or mark == DEFAULT):
            return True
    return False
