"""Sort the changes between two protocol snapshots by whether they can break a client."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.model.wire import objects
from harness.support.files import Json
from harness.transcripts.record.differences import ABSENT, Difference, differences
from harness.transcripts.record.snapshot import FAMILIES

_ANNOTATIONS = {"description", "title", "examples", "$comment", "deprecated", "icons"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_CONSTRAINTS = (*_FLOORS, *_CEILINGS, "type", "enum", "const", "pattern", "format", "anyOf")
_SAFE_HINTS = {
    "readOnlyHint": True,
    "idempotentHint": True,
    "destructiveHint": False,
    "openWorldHint": False,
}


class Change(NamedTuple):
    breaking: bool
    difference: Difference


def snapshot_changes(old: Json, new: Json) -> list[Change]:
    """Breaking ones first. Whatever is not known to be compatible counts as breaking."""
    found = differences(_by_name(old), _by_name(new), as_sets=("required", "enum", "type"))
    changes = [Change(not _is_compatible(each), each) for each in found]
    return sorted(changes, key=lambda change: not change.breaking)


def _by_name(protocol: Json) -> Json:
    def named(entries: Any) -> Json:
        return {str(each.get("name")): each for each in objects(entries)}

    keyed = {**protocol, **{family: named(protocol.get(family)) for family in FAMILIES}}
    for name, prompt in keyed["prompts"].items():
        keyed["prompts"][name] = {**prompt, "arguments": named(prompt.get("arguments"))}
    return keyed


def _is_compatible(change: Difference) -> bool:
    path, old, new = change
    if path[0] in ("serverInfo", "instructions"):
        return True
    if path[0] == "unsupportedMethods":
        return new is ABSENT
    if path[0] == "tools" and len(path) > 3 and path[2] in ("inputSchema", "outputSchema"):
        return _schema_change_is_compatible(change, sent=path[2] == "inputSchema")
    if path[-1] in _SAFE_HINTS:
        safe = _SAFE_HINTS[str(path[-1])]
        return old is not safe
    if path[0] == "prompts" and len(path) > 3 and path[2] == "arguments":
        if path[4:] == ("required",):
            return new is not True
        if len(path) == 4 and isinstance(new, dict):
            return not new.get("required")
    if len(path) > 2 and not (_ANNOTATIONS | {"_meta"}).isdisjoint(path[2:]):
        return path[2] != "arguments" or len(path) > 4
    return old is ABSENT or (path[0] == "capabilities" and new is True)


def _keywords(path: tuple[str | int, ...]) -> Iterator[str]:
    """A path within a schema, with * for the names and indexes, which may look like keywords."""
    last = ""
    for part in path:
        last = "*" if last in _NAMED_SCHEMAS or isinstance(part, int) else part
        yield last


def _schema_change_is_compatible(change: Difference, sent: bool) -> bool:
    """A client may go on sending all that it sent, and receives nothing that it could not."""
    path, old, new = change
    keywords = list(_keywords(path[3:]))
    if not _ANNOTATIONS.isdisjoint(keywords):
        return True
    if not {"not", "if", "oneOf", "default"}.isdisjoint(keywords):
        return False
    if keywords[-1] == "*" and keywords[-2] in _NAMED_SCHEMAS:
        return old is ABSENT
    if keywords[-2:] == ["anyOf", "*"]:
        return (old if sent else new) is ABSENT
    narrow, wide = (old, new) if sent else (new, old)
    return _allows_as_much(keywords[-1], wide, narrow)


def _allows_as_much(keyword: str, wide: Any, narrow: Any) -> bool:
    if keyword == "required":
        return all(name in _members(narrow) for name in _members(wide))
    if keyword == "additionalProperties":
        return wide is ABSENT or wide is True or narrow is False
    if wide is ABSENT or narrow is ABSENT:
        return wide is ABSENT and keyword in _CONSTRAINTS
    if keyword in ("enum", "type"):
        allowed = _members(wide) + ["integer"] * (keyword == "type" and "number" in _members(wide))
        return all(each in allowed for each in _members(narrow))
    if isinstance(wide, int | float) and isinstance(narrow, int | float):
        return wide <= narrow if keyword in _FLOORS else keyword in _CEILINGS and wide >= narrow
    return False


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is ABSENT else [value]
