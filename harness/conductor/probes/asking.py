"""What the protocol probes share: ways to ask, and calls that are safe on any server."""

import re
from typing import Any

from harness.adapters import published
from harness.adapters.requests import fill, placeholders_in
from harness.adapters.support import placeholders_of
from harness.conductor import direct
from harness.conductor.connection import Connection
from harness.conductor.operate import resolver_for, tool_call, usable_mapping
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import listing_of, operations
from harness.model.adapter import MappedCall
from harness.model.scenario import OperationStep
from harness.model.wire import Exchange, dig
from harness.support import limits
from harness.support.files import Json

NO_SUCH = "conform-no-such"
_MAY_TAKE_LONG = re.compile(r"wait|watch|follow|stream|timeout|seconds", re.I)


def is_listening(server: Connection) -> bool:
    """False once it has ended, or left a barrier or a request unanswered."""
    return server.usable and all(each.response for each in server.conversation.labelled("barrier"))


def listening(server: Connection) -> Connection:
    """The server itself. Raises NotDone if it has stopped answering."""
    if not is_listening(server):
        raise NotDone("blocked", "the server had stopped answering")
    return server


def ask(server: Connection, method: str, params: Json | None, label: str) -> Exchange:
    """Send a request that is owed a reply, and wait for that."""
    return listening(server).call(method, params, label=label)


def offer(server: Connection, *contents: Json | list[Json] | str, label: str) -> None:
    """Send what a server may ignore or die of. The label's own clause judges the outcome."""
    sent = listening(server).send(*contents, label=label, optional=True)
    due = [each for each in sent if "method" in each.request and each.cancelled_at is None]
    # Where no reply is due, the clause is about survival. Otherwise that is server.answers' affair.
    if server.barrier(optional=not due).response:
        server.until(lambda: all(each.response for each in due), limits.OVERTAKEN_SECONDS)
        server.linger(lambda: sent and all(each.response for each in sent))


def notification(method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def declares(server: Connection, capability: str) -> bool:
    """Whether the server named that capability in its first reply."""
    hello = server.conversation.labelled("opening")[0]
    return dig(hello.result, "capabilities", capability) is not None


def _forms(tool: Json) -> list[Json]:
    schema = published.PublishedSchema(dig(tool, "inputSchema"))
    return schema.forms(schema.root)


def properties_of(tool: Json) -> Json:
    """The schema of each argument of the tool, from every alternative in its inputSchema."""
    properties: Json = {}
    for form in _forms(tool):
        properties = published.properties_of(form) | properties
    return properties


def required_by(tool: Json) -> list[str]:
    """The arguments that the tool requires, in the alternative that asks for fewest."""
    return min(map(published.required_by, _forms(tool)), key=len)


def is_marked_read_only(tool: Json) -> bool:
    return dig(tool, "annotations", "readOnlyHint") is True


def is_harmless(tool: Json) -> bool:
    """Whether it says that it only reads, and nothing about it suggests a wait."""
    words = " ".join([str(tool.get("name")), *properties_of(tool)])
    return is_marked_read_only(tool) and not _MAY_TAKE_LONG.search(words)


def capture_calls(stage: Stage) -> list[MappedCall]:
    """The calls with which the port reads a pane. There are none if it cannot."""
    for name, operation in operations().items():
        if operation.does_in_tmux("capture-pane") and name in stage.surface.operations:
            return stage.surface.operations[name].calls
    return []


def pane_arguments(stage: Stage, name: str) -> Json:
    """The arguments by which the port's capture names the scenario's pane."""
    pane = direct.pane_named(stage, name).pane
    calls = capture_calls(stage)
    if not calls:
        return {}
    arguments = {}
    for key, template in calls[0].arguments.items():
        if placeholders_in(template) == {"pane.id"}:
            arguments[key] = fill(template, {"pane.id": pane})
    return arguments


def call_with(tool: Json, available: Json) -> Json | None:
    """The params of a call with those arguments that the tool takes. None if it needs more."""
    arguments = {key: value for key, value in available.items() if key in properties_of(tool)}
    if not _are_enough(arguments, tool):
        return None
    return {"name": str(tool.get("name")), "arguments": arguments}


def _are_enough(arguments: Json, tool: Json) -> bool:
    return arguments.keys() >= set(required_by(tool))


def harmless_call(stage: Stage, tools: dict[str, Json]) -> Json | None:
    """The params of a valid tools/call that changes nothing and is soon over."""
    if mapping := stage.surface.operations.get(listing_of("pane").name):
        params = tool_call(mapping, 0, {})
        tool = tools.get(params["name"])
        if tool and _are_enough(params["arguments"], tool):
            return params
    for tool in tools.values():
        if is_harmless(tool) and (call := call_with(tool, {})):
            return call
    return None


def calls_for(stage: Stage, name: str, args: Json) -> list[Json]:
    """The params of each tools/call by which the port does an operation. They are not sent."""
    step = stage.server.step
    mapping = usable_mapping(stage, OperationStep(op=name, args=args))
    _, values = resolver_for(stage).resolve(operations()[name], args, placeholders_of(mapping))
    # A listing that was needed became a step of its own. What follows is the probe's again.
    stage.server.step = step
    return [tool_call(mapping, part, values) for part in range(len(mapping.calls))]
