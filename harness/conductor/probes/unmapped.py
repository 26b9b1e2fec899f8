"""Call the tools that no operation maps, with arguments that are made from their schemas."""

from typing import Any

from harness.adapters.support import mapped_tools
from harness.conductor import direct
from harness.conductor.probes.asking import ask, is_marked_read_only, properties_of, required_by
from harness.conductor.stage import NotDone, Stage
from harness.model.state import PaneRow
from harness.model.stored import Record
from harness.model.tmux import ENTITIES
from harness.model.wire import dig
from harness.sandbox.choose import backend_named
from harness.support.files import Json

_SIMPLEST: Json = {"string": "zq7", "integer": 1, "number": 1, "boolean": False, "object": {}}


class CallEachOptions(Record, frozen=True):
    """The `with` table of `call_each`."""

    pane: str
    writes: bool = False


def call_each(stage: Stage, options: CallEachOptions) -> None:
    """Call the unmapped tools that are marked read-only, or with `writes` all the other ones."""
    if not backend_named(stage.sandbox.environment.isolation).sandboxed:
        raise NotDone("unsupported", "a tool that nothing maps is called only in a sandbox")
    pane = direct.pane_named(stage, options.pane)
    mapped = mapped_tools(stage.surface)
    called = False
    guessed = []  # the tools that are given a made-up value, which they may fairly refuse
    for name, tool in (stage.server.tools or {}).items():
        may_write = not is_marked_read_only(tool)
        if name in mapped or may_write != options.writes:
            continue
        arguments = _least_arguments(tool, pane)
        if any(_target(key, pane) is None for key in arguments):
            guessed.append(name)
        called = True
        stage.observe(guessed=guessed)
        for targets in _optional_targets(tool, pane):
            params = {"name": name, "arguments": arguments | targets}
            if not ask(stage.server, "tools/call", params, "unmapped").refused:
                break
    if not called:
        raise NotDone("unsupported", "the adapter maps every such tool", final=False)


def _least_arguments(tool: Json, pane: PaneRow) -> Json:
    """What the tool requires, and any timeout that it has, so that a wait is soon over."""
    arguments = {}
    for key, schema in properties_of(tool).items():
        is_a_timeout = "timeout" in key.lower() or "seconds" in key.lower()
        if key in required_by(tool) or is_a_timeout:
            arguments[key] = _target(key, pane) or _simplest(schema)
    return arguments


def _optional_targets(tool: Json, pane: PaneRow) -> list[Json]:
    """What to add until the tool accepts: nothing, each target alone, and then all of them.

    A tool may ask which target is meant, and may refuse to be told in two ways at once.
    """
    targets = {}
    for key in properties_of(tool):
        if key not in required_by(tool) and (value := _target(key, pane)):
            targets[key] = value
    attempts: list[Json] = [{}]
    for key, value in targets.items():
        attempts.append({key: value})
    if len(targets) > 1:
        attempts.append(targets)
    return attempts


def _target(argument: str, pane: PaneRow) -> str | None:
    """The value for an argument that is called pane, paneId, session_name or the like."""
    name = argument.lower().replace("_", "").removesuffix("id")
    if name == "sessionname":
        return pane.session_name
    for entity in ENTITIES:
        if name == entity:
            return pane.id_of(entity)
    return None


def _simplest(schema: Any) -> Any:
    """A small value that fits the schema, as far as that is easy to tell."""
    for key in ("enum", "examples"):
        if isinstance(choices := dig(schema, key), list) and choices:
            return choices[0]
    if isinstance(branches := dig(schema, "anyOf") or dig(schema, "oneOf"), list):
        return _simplest(branches[0])
    kind = dig(schema, "type")
    if isinstance(kind, list) and kind:
        kind = kind[0]
    if kind == "array":
        return [_simplest(dig(schema, "items"))]
    return dig(schema, "minimum") or _SIMPLEST.get(str(kind), "zq7")
