"""Replace values in JSON text, and leave every other byte as the server spelt it."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from harness.model.wire import parse

KEEP: Any = object()
# Given the nearest key and a scalar or a list of strings; gives a replacement, or KEEP.
Visitor = Callable[[str, Any], Any]

_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


def embedded(text: str) -> Any:
    """The object or array that `text` spells, or None."""
    return parse(text).value if text.lstrip()[:1] in ("{", "[") else None


def is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, str) for each in value)


def edit(text: str, visit: Visitor, key: str = "") -> str | None:
    """`text`, which must be JSON, with the visitor's replacements; None if it made none."""
    pieces, done = [], 0
    for start, end, value in _replacements(text, _skip(text, 0), key, visit):
        pieces += [text[done:start], json.dumps(value, ensure_ascii=False, separators=(",", ":"))]
        done = end
    return "".join([*pieces, text[done:]]) if pieces else None


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _replacements(text: str, at: int, key: str, visit: Visitor) -> Iterator[tuple[int, int, Any]]:
    value, end = _DECODER.raw_decode(text, at)
    container = isinstance(value, dict | list)
    if (not container or is_rows(value)) and (new := visit(key, value)) is not KEEP:
        yield at, end, new
    elif container:
        while (at := _skip(text, at + 1)) < end - 1:
            if isinstance(value, dict):
                yield from _replacements(text, at, "", visit)
                key, at = _DECODER.raw_decode(text, at)
                at = _skip(text, at)
            yield from _replacements(text, at, key, visit)
            at = _DECODER.raw_decode(text, at)[1] - 1
