"""Find where a reply holds each field: by the values that tmux shows, and by the keys' names.

A key whose name says what it is wins over one that merely holds the right value. So a wrong answer
is mapped as it stands, for the contract to find.
"""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.adapt.tools import snake
from harness.adapters.replies import payload_of
from harness.adapters.selectors import DECODERS, Undecodable
from harness.model.state import State, rows_with
from harness.model.wire import dig
from harness.support.files import Json
from harness.support.text import brief

SIGILS = {"pane": "%", "window": "@", "session": "$"}
# The names of each field's key. A key is tried alone, and after the name of what it describes.
_SESSION = {
    "session": "session(_id)?",
    "session_name": "session(_name)?",
    "window_count": "windows?_count|(num|n)_windows|session_windows",
}
_WINDOW = {
    "window": "window(_id)?",
    "window_name": "window(_name)?",
    "window_index": "window_index",
    "window_active": "window_(is_)?active",
    "window_width": "window_width",
    "window_height": "window_height",
    "pane_count": "panes?_count|(num|n)_panes|window_panes",
    "layout": "window_layout|layout",
}
_PANE = {
    "pane": "pane(_id)?",
    "pane_index": "pane_index",
    **{edge: f"pane_{edge}" for edge in ("left", "top", "right", "bottom")},
    **{extent: f"pane_({extent}|size|dimensions)" for extent in ("width", "height")},
    **{flag: f"pane_(is_)?{flag}" for flag in ("active", "dead")},
    "command": "pane_(current_)?(command|cmd)",
    "path": "pane_(current_)?(path|cwd|dir|directory)",
    "pid": "pane_pid",
    "tty": "pane_tty",
}
_KEYS = {**_SESSION, **_WINDOW, **_PANE, "active_pane": "active_pane(_id)?"}
FACTS = {
    "session": [*_SESSION],
    "window": [*_WINDOW, "active_pane", *_SESSION],
    "pane": [*_PANE, *_WINDOW, *_SESSION],
}
# No other fact has the same value by chance, so these can be found under any key.
_DISTINCT = {*SIGILS, "session_name", "window_name", "layout", "pid", "tty"}
_INSIDE = {"session": ("window", "pane"), "window": ("pane",)}
_DECODERS = {bool: ("", "flag"), int: ("", "integer"), str: ("",)}
_PLAIN_KEY = re.compile(r"[\w -]{1,64}")
_MOST_LEAVES = 5000

Path = tuple[str | int, ...]


class Leaf(NamedTuple):
    value: Any
    key: str  # in snake case
    owner: str  # the entity that the enclosing object describes
    mixed: bool = False  # it names a smaller one too, which a key such as `active` may be about


@dataclass
class Found:
    result: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # where the reply and tmux disagree


def payload(result: Any) -> tuple[str, Any]:
    """The kind of payload that gives the most structure, and its value."""
    structured = dig(result, "structuredContent")
    # SDKs wrap a tool's plain string in an object.
    wrapped = isinstance(dig(structured, "result"), str) and len(structured) == 1
    if isinstance(structured, dict | list) and not wrapped:
        return "structured", structured
    if isinstance(value := payload_of(result, "json"), dict | list):
        return ("json" if wrapped else "structured"), value
    if value := payload_of(result, "embedded"):
        return "embedded", value
    return "text", payload_of(result, "text")


def entity_of(value: Any) -> str:
    """The kind of thing that `value` is the id of; empty if it is no id."""
    is_id = isinstance(value, str) and re.fullmatch("[%@$][0-9]+", value)
    return next(name for name, sigil in SIGILS.items() if value[0] == sigil) if is_id else ""


def leaves(root: Any, owner: str = "", every_item: bool = False) -> dict[Path, Leaf]:
    """The values in a reply. A place in a list is no address, unless the list has just one item."""

    def walk(path: Path, leaf: Leaf) -> Iterator[tuple[Path, Leaf]]:
        value = leaf.value
        if isinstance(value, dict):
            named = next((each for each in SIGILS if leaf.key in (each, f"{each}s")), leaf.owner)
            owner = entity_of(value.get("id")) or named
            ids = {snake(key).removesuffix("_id") for key, each in value.items() if entity_of(each)}
            mixed = "id" not in ids and not ids.isdisjoint(_INSIDE.get(owner, ()))
            for name in filter(_PLAIN_KEY.fullmatch, value):
                yield from walk((*path, name), Leaf(value[name], snake(name), owner, mixed))
            return
        yield path, leaf
        if isinstance(value, list) and (every_item or len(value) == 1):
            for index, item in enumerate(value):
                yield from walk((*path, index), leaf._replace(value=item))

    return dict(itertools.islice(walk((), Leaf(root, "", owner)), _MOST_LEAVES))


def selector(path: Path, decoder: str = "") -> str:
    def step(part: str | int) -> str:
        if isinstance(part, int) or part == "*":
            return f"[{part}]"
        return (
            f".{part}" if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", part) else f"[{json.dumps(part)}]"
        )

    return "$" + "".join(map(step, path)) + (f" | {decoder}" if decoder else "")


def decoded(value: Any, decoder: str) -> Any:
    """None if the value is not of the decoder's form."""
    try:
        return DECODERS[decoder](value) if decoder else value
    except Undecodable:
        return None


def truth_of(state: State, row: Mapping[str, Any]) -> Json:
    """A row of tmux, with the facts that follow from it."""
    window = rows_with(state, "window", row["window"])
    return {
        **row,
        "right": row["left"] + row["width"] - 1,
        "bottom": row["top"] + row["height"] - 1,
        "active_pane": next((each.pane for each in window if each.active), ""),
    }


def is_key_of(name: str, leaf: Leaf) -> bool:
    keys = [leaf.key] if leaf.mixed else [leaf.key, f"{leaf.owner}_{leaf.key}"]
    return any(re.fullmatch(_KEYS[name], key) for key in keys)


def find_facts(samples: list[tuple[Any, Json]], about: str, names: list[str]) -> Found:
    """`samples` pairs each reply, or each row of one, with the row of tmux that it describes."""
    seen = [(leaves(root, about), truth) for root, truth in samples]
    paths = sorted({path: None for each, _ in seen for path in each}, key=len)
    found = Found()
    for name in names:
        options = [option for path in paths for option in _options(name, path, seen)]
        if options:
            _, found.result[name], doubt = min(options, key=lambda option: option[0])
            found.doubts += filter(None, [doubt])
    for path, leaf in seen[0][0].items():
        is_handle = leaf.key in ("generation", "handle") and isinstance(leaf.value, str)
        if is_handle and leaf.owner == about and not leaf.mixed and about in found.result:
            found.result.setdefault(f"{about}_handle", selector(path))
    return found


def _options(
    name: str, path: Path, seen: list[tuple[dict[Path, Leaf], Json]]
) -> Iterator[tuple[int, str, str]]:
    """How the field could be read at `path`: a rank, the selector, and any disagreement."""
    kind = type(seen[0][1][name])
    pairs = [(each[path], truth[name]) for each, truth in seen if path in each]
    pairs = [(leaf, truth) for leaf, truth in pairs if leaf.value is not None]
    if not pairs or (len(pairs) < len(seen) and kind is not bool):  # false flags may be left out
        return
    leaf = pairs[0][0]
    shape = "pane" if name == "active_pane" else name if name in SIGILS else ""
    for decoder in (*_DECODERS[kind], *([name] if name in ("width", "height") else [])):
        said = [(decoded(each.value, decoder), truth) for each, truth in pairs]
        if any(type(value) is not kind or entity_of(value) != shape for value, _ in said):
            continue
        wrong = next(((value, truth) for value, truth in said if value != truth), None)
        vague = leaf.key in ("size", "dimensions") and decoder != name
        named = is_key_of(name, leaf) and not vague
        related = name.rpartition("_")[2] in leaf.key.split("_")
        chosen = selector(path, decoder)
        if not wrong and (named or name in _DISTINCT):
            yield (0 if named else 1 if related else 3), chosen, ""
        elif wrong and named and _is_about_the_subject(path):
            yield (
                2,
                chosen,
                f"{chosen} holds {brief(wrong[0], 40)} where tmux has {brief(wrong[1])}",
            )


def _is_about_the_subject(path: Path) -> bool:
    """Deeper down, a reply may describe something else, such as the pane that was split."""
    wrappers = (*SIGILS, "result", "data", "geometry", "fields", "target", 0)
    return all(part in wrappers for part in path[:-1])


def find_flag(root: Any, pattern: str) -> str | None:
    """The path of a boolean with such a key."""
    flags = (
        selector(path)
        for path, leaf in leaves(root).items()
        if isinstance(leaf.value, bool) and re.fullmatch(pattern, leaf.key)
    )
    return min(flags, key=len, default=None)
