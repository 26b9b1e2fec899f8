"""A tool may have other arguments than an id by which to name its target."""

from msgspec.structs import replace

from harness.model.adapter import OperationMapping, Surface
from harness.support.files import Json

SOCKET = "socket"  # the caller names tmux's socket too, in one more argument


def why_unaddressable(surface: Surface, operation: str, ways: list[str]) -> str:
    """Why the operation cannot be given its target in these ways; empty if it can."""
    for way in ways:
        if way not in surface.conventions.get("addresses", {}):
            return f"{operation}: the adapter declares no way to address a target by {way}"
        if way in surface.operations[operation].not_by:
            return f"{operation}: its tool takes no target by {way}"
    return ""


def readdressed(
    mapping: OperationMapping, surface: Surface, ways: list[str], socket_name: str
) -> OperationMapping:
    """The mapping with its targets given in each of these ways in turn."""
    calls = []
    for call in mapping.calls:
        arguments = dict(call.arguments)
        for way in ways:
            declared = surface.conventions["addresses"][way]
            if way == SOCKET:
                arguments[declared] = socket_name
                continue
            for key in declared.keys() & arguments.keys():
                if way == "name" and arguments[key] in ("{pane.id}", "{window.id}"):
                    continue  # one argument takes an id of any kind, and only sessions go by name
                arguments.update(_in_place_of(arguments.pop(key), way, declared[key]))
        calls.append(replace(call, arguments=arguments))
    return replace(mapping, calls=calls)


def _in_place_of(template: str, way: str, keys: str | list[str]) -> Json:
    if isinstance(keys, list):  # a session and an index, in an argument each
        return {keys[0]: "{session.id}", keys[1]: "{window.index|text}"}
    if way == "name":
        return {keys: template.replace(".id}", ".name}")}
    if way == "index":
        return {keys: "{session.id}:{window.index}"}
    return {keys: f"{{{way}.id}}"}
