"""Where two JSON values differ, in words."""

import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.support.text import brief, fold, printable
from harness.transcripts.record.jsontext import embedded, is_rows

ABSENT: Any = object()
_MOST_LINES = 20


class Difference(NamedTuple):
    path: tuple[str | int, ...]
    old: Any
    new: Any

    def __str__(self) -> str:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        place = printable(place.lstrip(".")) or "the whole file"
        if self.old is ABSENT:
            return f"{place}: added {brief(self.new, 120)}"
        if self.new is ABSENT:
            return f"{place}: removed {brief(self.old, 120)}"
        old, new = _lines(self.old), _lines(self.new)
        if not old or not new or len(old) + len(new) == 2:
            return f"{place}: was {brief(self.old, 200)}, is now {brief(self.new, 200)}"
        diff = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
        shown = [f"    {fold(printable(line), 200)}" for line in diff[:_MOST_LINES]]
        return "\n".join([f"{place}:", *shown, *["    ..."] * (len(diff) > _MOST_LINES)])


def _lines(value: Any) -> list[str]:
    return value.split("\n") if isinstance(value, str) else value if is_rows(value) else []


def differences(
    old: Any, new: Any, path: tuple[str | int, ...] = (), as_sets: tuple[str, ...] = ()
) -> Iterator[Difference]:
    """Looks into JSON that text holds. Lists under the keys `as_sets` are compared whole."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            pair = old.get(key, ABSENT), new.get(key, ABSENT)
            yield from differences(*pair, (*path, key), as_sets)
    elif isinstance(old, list) and isinstance(new, list):
        if is_rows(old) or is_rows(new) or (path and path[-1] in as_sets):
            yield from [Difference(path, old, new)] * (old != new)
            return
        for index in range(max(len(old), len(new))):
            pair = _item(old, index), _item(new, index)
            yield from differences(*pair, (*path, index), as_sets)
    elif type(old) is not type(new) or old != new:
        inner = [embedded(each) if isinstance(each, str) else None for each in (old, new)]
        found = [] if None in inner else list(differences(inner[0], inner[1], path, as_sets))
        yield from found or [Difference(path, old, new)]


def _item(items: list[Any], index: int) -> Any:
    return items[index] if index < len(items) else ABSENT
