"""Which fields of a reply may be absent, and whether a field has its type."""

from harness.contract.operations import Operation
from harness.support.files import Json

_TYPES = {"string": str, "integer": int, "boolean": bool, "object": dict, "array": list}
# Another check decides what it means when a reply lacks one of these fields, or a boolean one.
_MAY_BE_ABSENT = {
    "command",
    "error",
    "exit_status",
    "index",
    "matched",
    "matched_index",
    "mode",
    "name",
    "output",
    "path",
    "pid",
    "printed",
    "reply",
    "scroll_position",
    "socket",
    "socket_name",
    "text",
    "tty",
    "value",
    "version",
}


def may_be_absent(name: str, operation: Operation) -> bool:
    if operation.is_batch and name == "pane":
        return True  # a call that failed may have found none
    return name in _MAY_BE_ABSENT or operation.result_schemas[name]["type"] == "boolean"


def has_type(schema: Json, value: object) -> bool:
    if schema["type"] == "number":
        return type(value) in (int, float)
    if isinstance(value, float) and value.is_integer():  # as in JSON Schema, 80.0 is an integer
        value = int(value)
    return type(value) is _TYPES[schema["type"]]
