"""Give a tool its target in another way than by id, such as by a session's name.

An adapter declares these ways in its `addresses` convention.
"""

from msgspec.structs import replace

from harness.contract.operations import operations
from harness.model.adapter import OperationMapping, Surface
from harness.support.files import Json

SOCKET = "socket"  # the caller names tmux's socket too, in one more argument


def why_unaddressable(surface: Surface, operation: str, ways: list[str]) -> str:
    """Why the operation cannot be given its target in these ways, or "" if it can."""
    for way in ways:
        if way not in surface.conventions.get("addresses", {}):
            return f"{operation}: the adapter declares no way to address a target by {way}"
        # A tool that finds every tmux by itself can do without being told of one.
        if way == SOCKET and "other_socket" in operations()[operation].argument_schemas:
            continue
        if way in surface.operations[operation].not_by:
            return f"{operation}: its tool takes no target by {way}"
    return ""


def readdressed(
    mapping: OperationMapping, surface: Surface, ways: list[str], socket_name: str
) -> OperationMapping:
    """The mapping with its targets given in each of these ways in turn.

    The order matters: "session" and then "name" gives the name of the target's session.
    """
    calls = []
    for call in mapping.calls:
        arguments = call.arguments
        for way in ways:
            declared = surface.conventions["addresses"][way]
            if way in mapping.not_by:
                continue
            if way == SOCKET:
                arguments = {**arguments, declared: socket_name}
            else:
                arguments = _with_targets_by(way, arguments, declared)
        calls.append(replace(call, arguments=arguments))
    return replace(mapping, calls=calls)


def _with_targets_by(way: str, arguments: Json, replacements: Json) -> Json:
    """`replacements` gives, for an argument that takes an id, the one to send in its place."""
    changed = dict(arguments)
    for key in replacements.keys() & arguments.keys():
        if way == "name" and changed[key] in ("{pane.id}", "{window.id}"):
            continue  # one argument takes an id of any kind, and only sessions go by name
        template = changed.pop(key)
        changed.update(_target_arguments(way, replacements[key], template))
    return changed


def _target_arguments(way: str, keys: str | list[str], id_template: str) -> Json:
    """The templates, under these keys, that say in this way what `id_template` says by id."""
    if isinstance(keys, list):  # a session and an index, in an argument each
        return {keys[0]: "{session.id}", keys[1]: "{window.index|text}"}
    if way == "name":
        return {keys: id_template.replace(".id}", ".name}")}
    if way == "index":
        return {keys: "{session.id}:{window.index}"}
    return {keys: f"{{{way}.id}}"}
