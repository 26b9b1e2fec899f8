"""Which fields of a reply may be absent, and whether a field has its type."""

from harness.support.files import Json

_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict}
# Another check decides what it means when a reply lacks one of these fields, or a boolean one.
_MAY_BE_ABSENT = {
    "command",
    "exit_status",
    "index",
    "mode",
    "output",
    "path",
    "pid",
    "printed",
    "reply",
    "scroll_position",
    "socket",
    "text",
    "tty",
    "value",
}


def may_be_absent(name: str, schema: Json) -> bool:
    return name in _MAY_BE_ABSENT or schema["type"] == "boolean"


def has_type(schema: Json, value: object) -> bool:
    if isinstance(value, float) and value.is_integer():  # as in JSON Schema, 80.0 is an integer
        value = int(value)
    return type(value) is _TYPES[schema["type"]]
