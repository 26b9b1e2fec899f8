"""What the protocol probes share: ways to ask, and calls that are safe on any server."""

import re
from typing import Any

from harness.adapters import published
from harness.adapters.requests import fill, placeholders_in
from harness.conductor import direct
from harness.conductor.connection import Connection
from harness.conductor.operate import tool_call
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import listing_of, operations
from harness.model.adapter import MappedCall
from harness.model.wire import Exchange, dig
from harness.support import limits
from harness.support.files import Json

NO_SUCH = "conform-no-such"
_MAY_TAKE_LONG = re.compile(r"wait|watch|follow|stream|timeout|seconds", re.I)


def is_listening(server: Connection) -> bool:
    """False once it has ended, or left a barrier or a request unanswered."""
    return server.usable and all(each.response for each in server.conversation.labelled("barrier"))


def listening(server: Connection) -> Connection:
    if not is_listening(server):
        raise NotDone("blocked", "the server had stopped answering")
    return server


def ask(server: Connection, method: str, params: Json | None, label: str) -> Exchange:
    """A request that is owed a reply."""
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
    hello = server.conversation.labelled("opening")[0]
    return dig(hello.result, "capabilities", capability) is not None


def _forms(tool: Json) -> list[Json]:
    schema = published.PublishedSchema(dig(tool, "inputSchema"))
    return schema.forms(schema.root)


def properties_of(tool: Json) -> Json:
    """Those of every alternative that its inputSchema has."""
    properties: Json = {}
    for form in _forms(tool):
        properties = published.properties_of(form) | properties
    return properties


def required_by(tool: Json) -> list[str]:
    """By the alternative that asks for least."""
    return min(map(published.required_by, _forms(tool)), key=len)


def is_harmless(tool: Json) -> bool:
    """Whether it says that it only reads, and nothing about it suggests a wait."""
    words = " ".join([str(tool.get("name")), *properties_of(tool)])
    return dig(tool, "annotations", "readOnlyHint") is True and not _MAY_TAKE_LONG.search(words)


def capture_calls(stage: Stage) -> list[MappedCall]:
    """How the port reads a pane, if it can."""
    for name, operation in operations().items():
        if operation.does_in_tmux("capture-pane") and name in stage.surface.operations:
            return stage.surface.operations[name].calls
    return []


def pane_arguments(stage: Stage, name: str) -> Json:
    """The arguments by which the port's capture names the scenario's pane."""
    pane = direct.pane_named(stage, name).pane
    capture = capture_calls(stage) or [MappedCall(tool="")]
    return {
        key: fill(template, {"pane.id": pane})
        for key, template in capture[0].arguments.items()
        if placeholders_in(template) == {"pane.id"}
    }


def call_with(tool: Json, available: Json) -> Json | None:
    """The params of a call with those arguments that the tool takes. None if it needs more."""
    arguments = {key: value for key, value in available.items() if key in properties_of(tool)}
    enough = arguments.keys() >= set(required_by(tool))
    return {"name": str(tool.get("name")), "arguments": arguments} if enough else None


def harmless_call(stage: Stage, tools: dict[str, Json]) -> Json | None:
    """The params of a valid tools/call that changes nothing and is soon over."""
    if mapping := stage.surface.operations.get(listing_of("pane").name):
        params = tool_call(mapping, 0, {})
        tool = tools.get(params["name"])
        if tool and params["arguments"].keys() >= set(required_by(tool)):
            return params
    calls = (call_with(tool, {}) for tool in tools.values() if is_harmless(tool))
    return next(filter(None, calls), None)
