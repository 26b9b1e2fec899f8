"""Shorten long values and long lists, and say how much was left out."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_FOLD_MARK = re.compile(r"\.\.\.\[(\d{1,12}) more\]\.\.\.")  # as `support.text.fold` writes it


class FoldedText(NamedTuple):
    """The parts of a text that `fold` has shortened. Any other text is all `head`."""

    head: str
    left_out: int  # characters
    tail: str


def split_folded(text: str) -> FoldedText:
    """A finding stores its long values folded, so only the mark says how long they were."""
    for found in _FOLD_MARK.finditer(text):
        head, tail = text[: found.start()], text[found.end() :]
        # `fold` keeps twice as much before the mark as after it. A server's own words do not.
        if abs(len(head) - 2 * len(tail)) <= 2:
            return FoldedText(head, int(found[1]), tail)
    return FoldedText(text, 0, "")


def length_note(text: str) -> str:
    """The mark that stands for a text's middle. It gives the length before any folding."""
    head, left_out, tail = split_folded(text)
    return f"…[{len(head) + left_out + len(tail):,} characters in all]…"


def shorten(text: str, limit: int) -> str:
    """`text`, or its two ends and its whole length, even if it was folded before."""
    head, left_out, tail = split_folded(text)
    if not left_out:
        if len(text) <= limit:
            return text
        tail = text
    start_of_tail = max(len(tail) - limit // 3, 0)
    return head[: limit * 2 // 3] + length_note(text) + tail[start_of_tail:]


def shorten_strings(value: Any, limit: int) -> Any:
    """A JSON value with each of its strings shortened."""
    if isinstance(value, str):
        return shorten(value, limit)
    if isinstance(value, dict):
        return {key: shorten_strings(each, limit) for key, each in value.items()}
    if isinstance(value, list):
        return [shorten_strings(each, limit) for each in value]
    return value


def cut(text: str, limit: int) -> str:
    """`text`, or its start and an ellipsis."""
    return f"{text[:limit]}…" if len(text) > limit else text


def both_ends(items: list[str], most: int, noun: str) -> list[str]:
    """The first and last few items, around a count of the rest."""
    left_out = len(items) - most
    if left_out <= 1:  # the count would take as much room as the item
        return items
    head = most // 2
    return [*items[:head], f"({left_out} {noun})", *items[head + left_out :]]


def keep_only(items: Sequence[T], indexes: Iterable[int]) -> list[T | int]:
    """The items at these indexes, in order, with a count in the place of each run of others."""
    kept: list[T | int] = []
    position = 0
    for index in sorted(indexes):
        if index > position:
            kept.append(index - position)
        kept.append(items[index])
        position = index + 1
    if position < len(items):
        kept.append(len(items) - position)
    return kept
