"""Sort the changes between two protocol snapshots by whether they can break a client.

A snapshot holds whole schemas, so this follows them to any depth and knows their keywords.
`conform compare` has only a summary of each tool, and rules of its own for that.
"""

from typing import Any, NamedTuple

from harness.model.wire import objects
from harness.support.files import Json
from harness.transcripts.record.differences import ABSENT, JsonDifference, JsonPlace, differences
from harness.transcripts.record.snapshot import LISTINGS

_ANNOTATIONS = {"description", "title", "examples", "$comment", "deprecated", "icons"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")  # their keys are names, and no keywords
# Under these, a wider part may mean a narrower schema or another meaning, so any change may break.
_UNPREDICTABLE = {"not", "if", "oneOf", "default"}
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_CONSTRAINTS = (*_FLOORS, *_CEILINGS, "type", "enum", "const", "pattern", "format", "anyOf")
# The value of each hint on which a client may have relied.
_SAFE_HINTS = {
    "readOnlyHint": True,
    "idempotentHint": True,
    "destructiveHint": False,
    "openWorldHint": False,
}


class SnapshotChange(NamedTuple):
    breaking: bool
    difference: JsonDifference


def snapshot_changes(old: Json, new: Json) -> list[SnapshotChange]:
    """Every change, the breaking ones first. What is not known to be compatible is breaking."""
    found = differences(_by_name(old), _by_name(new), whole_lists=("required", "enum", "type"))
    changes = [SnapshotChange(not _is_compatible(each), each) for each in found]
    return sorted(changes, key=lambda change: not change.breaking)


def _by_name(protocol: Json) -> Json:
    """The snapshot with tables in the place of lists, so that a new tool does not move the rest."""
    keyed = dict(protocol)
    for listing in LISTINGS:
        keyed[listing.key] = _table_of(protocol.get(listing.key))
    prompts = keyed["prompts"]
    for name, prompt in prompts.items():
        prompts[name] = {**prompt, "arguments": _table_of(prompt.get("arguments"))}
    return keyed


def _table_of(entries: Any) -> Json:
    return {str(each.get("name")): each for each in objects(entries)}


def _is_compatible(change: JsonDifference) -> bool:
    path, old, new = change
    match path:
        case ("serverInfo" | "instructions", *_):
            return True
        case ("unsupportedMethods", *_):
            return new is ABSENT
        case ("tools", _, "inputSchema" | "outputSchema" as schema, _, *_):
            return _is_compatible_in_schema(path[3:], old, new, is_input=schema == "inputSchema")
        case (*_, str(hint)) if hint in _SAFE_HINTS:
            return old is not _SAFE_HINTS[hint]
        case ("prompts", _, "arguments", _, "required"):
            return new is not True
        case ("prompts", _, "arguments", _) if isinstance(new, dict):
            return not new.get("required")  # a new argument

    within_entry = path[2:]
    if "_meta" in within_entry or not _ANNOTATIONS.isdisjoint(within_entry):
        # A prompt's argument may have a name such as "title", and is no annotation for that.
        is_an_argument = within_entry[0] == "arguments" and len(within_entry) <= 2
        return not is_an_argument
    is_new_capability = path[0] == "capabilities" and new is True
    return old is ABSENT or is_new_capability


def _is_compatible_in_schema(path: JsonPlace, old: Any, new: Any, is_input: bool) -> bool:
    """Whether a client may go on sending all that it sent, and gets nothing that it could not."""
    keywords = _keywords(path)
    if not _ANNOTATIONS.isdisjoint(keywords):
        return True
    if not _UNPREDICTABLE.isdisjoint(keywords):
        return False
    if keywords[-1] == "*" and keywords[-2] in _NAMED_SCHEMAS:
        return old is ABSENT  # a property may be added, and may not be removed
    # An input may only grow wider, and an output only narrower.
    narrow, wide = (old, new) if is_input else (new, old)
    if keywords[-2:] == ["anyOf", "*"]:
        return narrow is ABSENT
    return _allows_as_much(keywords[-1], wide, narrow)


def _keywords(path: JsonPlace) -> list[str]:
    """A path within a schema, with * for the indexes and names, which may look like keywords."""
    keywords: list[str] = []
    for part in path:
        is_a_name = bool(keywords) and keywords[-1] in _NAMED_SCHEMAS
        if is_a_name or isinstance(part, int):
            keywords.append("*")
        else:
            keywords.append(part)
    return keywords


def _allows_as_much(keyword: str, wide: Any, narrow: Any) -> bool:
    """Whether the keyword allows with the value `wide` all that it allows with `narrow`."""
    if keyword == "required":
        return all(name in _members(narrow) for name in _members(wide))
    if keyword == "additionalProperties":
        return wide is ABSENT or wide is True or narrow is False
    if wide is ABSENT:
        return keyword in _CONSTRAINTS
    if narrow is ABSENT:
        return False
    if keyword in ("enum", "type"):
        allowed = _members(wide)
        if keyword == "type" and "number" in allowed:
            allowed = [*allowed, "integer"]
        return all(each in allowed for each in _members(narrow))
    if not isinstance(wide, int | float) or not isinstance(narrow, int | float):
        return False
    if keyword in _FLOORS:
        return wide <= narrow
    return keyword in _CEILINGS and wide >= narrow


def _members(value: Any) -> list[Any]:
    """A keyword's value as a list: `type` may also be one word."""
    if value is ABSENT:
        return []
    return value if isinstance(value, list) else [value]
