"""Find where a reply holds each field: by the values that tmux shows, and by the keys' names.

A key whose name says what it is wins over one that merely holds the right value. So a wrong answer
is mapped as it stands, for the contract to find.
"""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from harness.adapt.tools import snake
from harness.adapters.replies import payload_of
from harness.adapters.selectors import DECODERS, Undecodable
from harness.model.state import PaneRow, State, rows_with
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
    "left": "pane_left",
    "top": "pane_top",
    "right": "pane_right",
    "bottom": "pane_bottom",
    "width": "pane_(width|size|dimensions)",
    "height": "pane_(height|size|dimensions)",
    "active": "pane_(is_)?active",
    "dead": "pane_(is_)?dead",
    "command": "pane_(current_)?(command|cmd)",
    "path": "pane_(current_)?(path|cwd|dir|directory)",
    "pid": "pane_pid",
    "tty": "pane_tty",
}
_KEYS = {**_SESSION, **_WINDOW, **_PANE, "active_pane": "active_pane(_id)?"}
# The fields to look for in a reply about each kind of thing.
FACTS = {
    "session": [*_SESSION],
    "window": [*_WINDOW, "active_pane", *_SESSION],
    "pane": [*_PANE, *_WINDOW, *_SESSION],
}
# No other fact has the same value by chance, so these can be found under any key.
_DISTINCT = {*SIGILS, "session_name", "window_name", "layout", "pid", "tty"}
_INSIDE = {"session": ("window", "pane"), "window": ("pane",)}
# Under any other key, a reply may describe something else, such as the pane that was split.
_WRAPPERS = (*SIGILS, "result", "data", "geometry", "fields", "target", 0)
_DECODERS = {bool: ("", "flag"), int: ("", "integer"), str: ("",)}
_PLAIN_KEY = re.compile(r"[\w -]{1,64}")
_MOST_LEAVES = 5000

JsonPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Leaf:
    """A value in a reply that is not an object, with what its place says about it."""

    value: Any
    key: str  # in snake case
    owner: str  # the entity that the enclosing object describes
    # That object names a smaller entity too, so a key such as `active` may be about either.
    is_ambiguous: bool = False


Leaves = dict[JsonPath, Leaf]


@dataclass
class FoundFields:
    """What a trial has found in a reply so far."""

    selectors: dict[str, str] = field(default_factory=dict)  # by field
    doubts: list[str] = field(default_factory=list)  # where the reply and tmux disagree


@dataclass(frozen=True)
class Payload:
    """The part of a reply that selectors start from."""

    kind: str  # as a mapping's `payload` names it
    value: Any


@dataclass(frozen=True)
class Sample:
    """A reply, or one row of a listing, with tmux's own facts about what it describes."""

    value: Any
    facts: Json


class _Rank(IntEnum):
    """How likely a place is to be the one that the server means for a field. Lower is better."""

    NAMED_AND_RIGHT = 0
    RELATED_AND_RIGHT = 1
    NAMED_BUT_WRONG = 2
    ONLY_RIGHT = 3


@dataclass(frozen=True)
class _PossibleSelector:
    rank: _Rank
    selector: str
    doubt: str = ""


def payload_in(result: Any) -> Payload:
    """The payload that has the most structure."""
    structured = dig(result, "structuredContent")
    # SDKs wrap a tool's plain string in an object, as {"result": "..."}.
    is_wrapped = isinstance(dig(structured, "result"), str) and len(structured) == 1
    if isinstance(structured, dict | list) and not is_wrapped:
        return Payload("structured", structured)
    parsed = payload_of(result, "json")
    if isinstance(parsed, dict | list):
        # With no structured content at all, "structured" reads the JSON in the text.
        return Payload("json" if is_wrapped else "structured", parsed)
    if embedded := payload_of(result, "embedded"):
        return Payload("embedded", embedded)
    return Payload("text", payload_of(result, "text"))


def entity_of(value: Any) -> str:
    """The kind of thing that `value` is the id of, or "" if it is no id."""
    if isinstance(value, str) and re.fullmatch("[%@$][0-9]+", value):
        for entity, sigil in SIGILS.items():
            if value.startswith(sigil):
                return entity
    return ""


def leaves(root: Any, owner: str = "", every_item: bool = False) -> Leaves:
    """The values in a reply, by their paths.

    An item's place in a list may change, so only a list of one is entered, unless `every_item`.
    """

    def walk(path: JsonPath, leaf: Leaf) -> Iterator[tuple[JsonPath, Leaf]]:
        if isinstance(leaf.value, dict):
            for key, member in _members(leaf).items():
                yield from walk((*path, key), member)
            return
        yield path, leaf
        if isinstance(leaf.value, list) and (every_item or len(leaf.value) == 1):
            for index, item in enumerate(leaf.value):
                yield from walk((*path, index), replace(leaf, value=item))

    return dict(itertools.islice(walk((), Leaf(root, "", owner)), _MOST_LEAVES))


def _members(holder: Leaf) -> dict[str, Leaf]:
    """The members of an object, by their keys."""
    # The object's own id says best what it describes, then its key, and then what encloses it.
    owner = entity_of(holder.value.get("id"))
    if not owner and holder.key.removesuffix("s") in SIGILS:
        owner = holder.key.removesuffix("s")
    owner = owner or holder.owner

    keys_of_ids = set()
    for key, value in holder.value.items():
        if entity_of(value):
            keys_of_ids.add(snake(key).removesuffix("_id"))
    names_a_smaller_one = not keys_of_ids.isdisjoint(_INSIDE.get(owner, ()))
    is_ambiguous = names_a_smaller_one and "id" not in keys_of_ids

    members = {}
    for key, value in holder.value.items():
        if _PLAIN_KEY.fullmatch(key):
            members[key] = Leaf(value, snake(key), owner, is_ambiguous)
    return members


def selector(path: JsonPath, decoder: str = "") -> str:
    """The path as an adapter spells it, such as `$.panes[*].width | integer`."""
    text = "$"
    for part in path:
        if isinstance(part, int) or part == "*":
            text += f"[{part}]"
        elif re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", part):
            text += f".{part}"
        else:
            text += f"[{json.dumps(part)}]"
    if decoder:
        text += f" | {decoder}"
    return text


def decoded(value: Any, decoder: str) -> Any:
    """The value after the decoder, if one is named. It is None if the decoder refuses it."""
    if not decoder:
        return value
    try:
        return DECODERS[decoder](value)
    except Undecodable:
        return None


def facts_of(state: State, row: PaneRow) -> Json:
    """The fields of a row of tmux by their names, with those that follow from them."""
    active_pane = ""
    for neighbour in rows_with(state, "window", row.window):
        if neighbour.active:
            active_pane = neighbour.pane
            break
    return {
        **row.facts(),
        "right": row.left + row.width - 1,
        "bottom": row.top + row.height - 1,
        "active_pane": active_pane,
    }


def is_key_of(name: str, leaf: Leaf) -> bool:
    """Whether the leaf's key says that it holds the field `name`."""
    if re.fullmatch(_KEYS[name], leaf.key):
        return True
    return not leaf.is_ambiguous and bool(re.fullmatch(_KEYS[name], f"{leaf.owner}_{leaf.key}"))


def find_facts(samples: list[Sample], about: str, names: list[str]) -> FoundFields:
    """The best selector for each of these fields that the samples hold."""
    replies = [leaves(sample.value, about) for sample in samples]
    # Of two places that rank the same, the shallower one wins.
    paths = sorted(dict.fromkeys(itertools.chain(*replies)), key=len)
    found = FoundFields()
    for name in names:
        truths = [sample.facts[name] for sample in samples]
        possible: list[_PossibleSelector] = []
        for path in paths:
            possible += _possible_selectors(name, path, replies, truths)
        if not possible:
            continue
        best = min(possible, key=lambda each: each.rank)
        found.selectors[name] = best.selector
        if best.doubt:
            found.doubts.append(best.doubt)

    if about in found.selectors and (handle := _handle_in(replies[0], about)):
        found.selectors[f"{about}_handle"] = handle
    return found


def _handle_in(reply: Leaves, about: str) -> str | None:
    for path, leaf in reply.items():
        is_handle = leaf.key in ("generation", "handle") and isinstance(leaf.value, str)
        if is_handle and leaf.owner == about and not leaf.is_ambiguous:
            return selector(path)
    return None


def _possible_selectors(
    name: str, path: JsonPath, replies: list[Leaves], truths: list[Any]
) -> Iterator[_PossibleSelector]:
    """Each way to read the field at `path`. `truths` has tmux's value for each of the replies."""
    field_type = type(truths[0])
    present = []
    expected = []
    for reply, truth in zip(replies, truths, strict=True):
        if path in reply and reply[path].value is not None:
            present.append(reply[path])
            expected.append(truth)
    # A server may leave out a flag that is false. Any other field must be in every sample.
    if not present or (len(present) < len(replies) and field_type is not bool):
        return

    decoders = list(_DECODERS[field_type])
    if name in ("width", "height"):
        decoders.append(name)  # it takes one number from a size such as "80x24"
    for decoder in decoders:
        values = [decoded(leaf.value, decoder) for leaf in present]
        if not all(_has_the_form_of(name, field_type, value) for value in values):
            continue
        key = present[0].key
        is_whole_size = key in ("size", "dimensions") and decoder != name
        is_named = is_key_of(name, present[0]) and not is_whole_size
        where = selector(path, decoder)
        if mismatch := _first_mismatch(values, expected):
            if is_named and all(part in _WRAPPERS for part in path[:-1]):
                yield _PossibleSelector(_Rank.NAMED_BUT_WRONG, where, f"{where} {mismatch}")
        elif is_named:
            yield _PossibleSelector(_Rank.NAMED_AND_RIGHT, where)
        elif name in _DISTINCT:
            shares_a_word = name.rpartition("_")[2] in key.split("_")
            rank = _Rank.RELATED_AND_RIGHT if shares_a_word else _Rank.ONLY_RIGHT
            yield _PossibleSelector(rank, where)


def _has_the_form_of(name: str, field_type: type, value: Any) -> bool:
    """Whether the value has the field's type, and is an id just if the field is one."""
    if type(value) is not field_type:
        return False
    if name == "active_pane":
        return entity_of(value) == "pane"
    if name in SIGILS:
        return entity_of(value) == name
    return not entity_of(value)


def _first_mismatch(values: list[Any], truths: list[Any]) -> str:
    for value, truth in zip(values, truths, strict=True):
        if value != truth:
            return f"holds {brief(value, 40)} where tmux has {brief(truth)}"
    return ""


def find_flag(root: Any, pattern: str) -> str | None:
    """The shortest selector of a boolean with such a key."""
    flags = []
    for path, leaf in leaves(root).items():
        if isinstance(leaf.value, bool) and re.fullmatch(pattern, leaf.key):
            flags.append(selector(path))
    return min(flags, key=len, default=None)
