"""Where two JSON values differ, in words."""

import difflib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.support.text import brief, fold, printable
from harness.transcripts.record.jsontext import embedded_json, is_list_of_strings

ABSENT: Any = object()  # stands for the side that lacks a key or an item
_MOST_LINES = 20

JsonPlace = tuple[str | int, ...]  # keys and indexes, from the top of a file


class JsonDifference(NamedTuple):
    """One place where two JSON values differ. `str` puts it into words."""

    path: JsonPlace
    old: Any
    new: Any

    def __str__(self) -> str:
        place = _dotted(self.path) or "the whole file"
        if self.old is ABSENT:
            return f"{place}: added {brief(self.new, 120)}"
        if self.new is ABSENT:
            return f"{place}: removed {brief(self.old, 120)}"
        old_lines = _lines(self.old)
        new_lines = _lines(self.new)
        are_both_text = bool(old_lines and new_lines)
        if are_both_text and (len(old_lines) > 1 or len(new_lines) > 1):
            return "\n".join([f"{place}:", *_diff_lines(old_lines, new_lines)])
        return f"{place}: was {brief(self.old, 200)}, is now {brief(self.new, 200)}"


def _dotted(path: JsonPlace) -> str:
    text = ""
    for part in path:
        text += f"[{part}]" if isinstance(part, int) else f".{part}"
    return printable(text.lstrip("."))


def _lines(value: Any) -> list[str]:
    """The lines of a text or of a list of strings. Any other value has none."""
    if isinstance(value, str):
        return value.split("\n")
    return value if is_list_of_strings(value) else []


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    # The first three lines are headers, of files and a place that the reader does not have.
    diff = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
    shown = [f"    {fold(printable(line), 200)}" for line in diff[:_MOST_LINES]]
    if len(diff) > _MOST_LINES:
        shown.append("    ...")
    return shown


def differences(
    old: Any, new: Any, path: JsonPlace = (), whole_lists: tuple[str, ...] = ()
) -> Iterator[JsonDifference]:
    """Each innermost place where the values differ, even within JSON that a string holds.

    A list of strings, or one under a key of `whole_lists`, is compared as one value.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            old_value = old.get(key, ABSENT)
            new_value = new.get(key, ABSENT)
            yield from differences(old_value, new_value, (*path, key), whole_lists)
    elif isinstance(old, list) and isinstance(new, list):
        is_text = is_list_of_strings(old) or is_list_of_strings(new)
        if is_text or (path and path[-1] in whole_lists):
            if old != new:
                yield JsonDifference(path, old, new)
            return
        pairs = itertools.zip_longest(old, new, fillvalue=ABSENT)
        for index, (old_item, new_item) in enumerate(pairs):
            yield from differences(old_item, new_item, (*path, index), whole_lists)
    elif type(old) is not type(new) or old != new:  # in Python, 1 == 1.0 == True
        inner = _embedded_differences(old, new, path, whole_lists)
        yield from inner or [JsonDifference(path, old, new)]


def _embedded_differences(
    old: Any, new: Any, path: JsonPlace, whole_lists: tuple[str, ...]
) -> list[JsonDifference]:
    """If both are strings that hold JSON, how that JSON differs."""
    if not isinstance(old, str) or not isinstance(new, str):
        return []
    old_value = embedded_json(old)
    new_value = embedded_json(new)
    if old_value is None or new_value is None:
        return []
    return list(differences(old_value, new_value, path, whole_lists))
