"""Shorten long values, saying once how long each really is."""

import re
from typing import Any

_FOLD = re.compile(r"\.\.\.\[(\d{1,12}) more\]\.\.\.")


def split_folded(text: str) -> tuple[str, int, str]:
    """The two ends of a text that `fold` has shortened, and how many characters it left out."""
    for found in _FOLD.finditer(text):
        head, tail = text[: found.start()], text[found.end() :]
        # `fold` keeps twice as much before the mark as after it. A server's own words do not.
        if abs(len(head) - 2 * len(tail)) <= 2:
            return head, int(found[1]), tail
    return text, 0, ""


def true_length(text: str) -> int:
    head, left_out, tail = split_folded(text)
    return len(head) + left_out + len(tail)


def in_all(text: str) -> str:
    return f"…[{true_length(text):,} characters in all]…"


def shorten(text: str, limit: int) -> str:
    """`text`, or its two ends and its whole length, even if it was folded before."""
    head, left_out, tail = split_folded(text)
    if not left_out and len(text) <= limit:
        return text
    tail = tail if left_out else text
    return head[: limit * 2 // 3] + in_all(text) + tail[max(len(tail) - limit // 3, 0) :]


def shortened(value: Any, limit: int) -> Any:
    """A JSON value with each of its strings shortened."""
    if isinstance(value, str):
        return shorten(value, limit)
    if isinstance(value, dict):
        return {key: shortened(each, limit) for key, each in value.items()}
    if isinstance(value, list):
        return [shortened(each, limit) for each in value]
    return value
