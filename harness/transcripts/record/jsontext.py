"""Replace values in JSON text, and leave every other byte as the server spelt it."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from harness.model.wire import parse

KEEP: Any = object()  # what a visitor returns to leave a value as it is
# Given the nearest key and a scalar or a list of strings, it gives a replacement, or KEEP.
Visitor = Callable[[str, Any], Any]

_SEPARATORS = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


class _Replacement(NamedTuple):
    """The value to write in the place of text[start:end]."""

    start: int
    end: int
    value: Any


def embedded_json(text: str) -> Any:
    """The object or array that `text` spells, or None."""
    return parse(text).value if text.lstrip()[:1] in ("{", "[") else None


def is_list_of_strings(value: Any) -> bool:
    """Whether it could be the lines of a text. An empty list does not count."""
    return isinstance(value, list) and bool(value) and all(isinstance(each, str) for each in value)


def edit(text: str, visit: Visitor, key: str = "") -> str | None:
    """`text`, which must be JSON, with the visitor's replacements; None if it made none.

    The keys of objects are visited too, with "" as their own key.
    """
    replacements = list(_replacements(text, _next_value(text, 0), key, visit))
    if not replacements:
        return None
    pieces = []
    copied_to = 0
    for start, end, value in replacements:
        pieces.append(text[copied_to:start])
        pieces.append(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
        copied_to = end
    pieces.append(text[copied_to:])
    return "".join(pieces)


def _next_value(text: str, at: int) -> int:
    """The first position from `at` on that is not white space, a comma or a colon."""
    found = _SEPARATORS.match(text, at)
    return found.end() if found else at


def _replacements(text: str, start: int, key: str, visit: Visitor) -> Iterator[_Replacement]:
    """The visitor's replacements within the value that begins at `start`, in order."""
    value, end = _DECODER.raw_decode(text, start)
    is_container = isinstance(value, dict | list)
    if not is_container or is_list_of_strings(value):
        new = visit(key, value)
        if new is not KEEP:
            yield _Replacement(start, end, new)
            return
    if not is_container:
        return
    closing_bracket = end - 1
    at = _next_value(text, start + 1)
    while at < closing_bracket:
        # An array's items are under the array's own key.
        if isinstance(value, dict):
            yield from _replacements(text, at, "", visit)
            key, key_end = _DECODER.raw_decode(text, at)
            at = _next_value(text, key_end)
        yield from _replacements(text, at, key, visit)
        _, item_end = _DECODER.raw_decode(text, at)
        at = _next_value(text, item_end)
