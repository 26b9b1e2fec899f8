"""Probes of what a server offers: its lists, resources and prompts, and wrong calls of tools."""

import re

from harness.conductor.connection import CLIENTS
from harness.conductor.operate import UNCOERCIBLE
from harness.conductor.probes.asking import (
    NO_SUCH,
    ask,
    capture_calls,
    declares,
    harmless_call,
    is_harmless,
    listening,
    offer,
    properties_of,
    required_by,
)
from harness.conductor.stage import Stage
from harness.model.wire import LISTS, META_PREFIX, dig, objects
from harness.support.files import Json

_MOST_READS = 3
_SCALARS = ("string", "integer", "number", "boolean")


def _listed(stage: Stage, key: str) -> list[Json]:
    """The items under that key, in all the pages that `lists` was given."""
    items = []
    for page in stage.server.conversation.labelled("list"):
        items += objects(dig(page.result, key))
    return items


def lists(stage: Stage) -> None:
    """Walk every list, declared or not. Then use a cursor a second time, and invent one."""
    server = stage.server
    for method in LISTS:
        pages = listening(server).pages(method, label="list")
        if len(pages) > 1:
            ask(server, method, {"cursor": pages[1].request["params"]["cursor"]}, "same-cursor")
    ask(server, "tools/list", {"cursor": NO_SUCH}, "bad-cursor")


def lists_again(stage: Stage) -> None:
    """Make a request with other capabilities, and then walk the lists again."""
    as_host = {f"{META_PREFIX}clientCapabilities": CLIENTS["apps"]}
    ask(stage.server, "tools/list", {"_meta": as_host}, "other-capabilities")
    for method in LISTS:
        if method != "resources/list":  # resources may mirror tmux, and so may change
            listening(stage.server).pages(method, label="list-again")


def resources(stage: Stage) -> None:
    """Read a few resources, one that does not exist, and a made-up instance of a template."""
    server = stage.server
    if not declares(server, "resources"):
        return
    for resource in _listed(stage, "resources")[:_MOST_READS]:
        ask(server, "resources/read", {"uri": resource.get("uri")}, "read")
    ask(server, "resources/read", {"uri": f"{NO_SUCH}://resource"}, "missing-resource")
    for template in _listed(stage, "resourceTemplates"):
        without_query = re.sub(r"\{[?&#][^{}]*\}", "", str(template.get("uriTemplate")))
        uri, filled = re.subn(r"\{\w+\}", NO_SUCH, without_query)
        if filled and "{" not in uri:
            ask(server, "resources/read", {"uri": uri}, "missing-instance")
            break


def prompts(stage: Stage) -> None:
    """Get a prompt that does not exist, and a few that do, with and without their arguments."""
    server = stage.server
    if not declares(server, "prompts"):
        return
    ask(server, "prompts/get", {"name": NO_SUCH}, "unknown-prompt")
    for prompt in _listed(stage, "prompts")[:_MOST_READS]:
        arguments = objects(prompt.get("arguments"))
        wanted = [str(each.get("name")) for each in arguments if each.get("required")]
        params = {"name": prompt.get("name"), "arguments": dict.fromkeys(wanted, "1")}
        ask(server, "prompts/get", params, "prompt")
        if wanted:
            ask(server, "prompts/get", {**params, "arguments": {}}, "bare-prompt")


def tool_names(stage: Stage) -> None:
    """Call a tool by its name, then by that name in another case, then one that does not exist."""
    server = stage.server
    tools = server.tools or {}
    if params := harmless_call(stage, tools):
        worked = ask(server, "tools/call", params, "harmless-call").succeeded
        if worked and (variant := params["name"].swapcase()) not in tools:
            ask(server, "tools/call", {**params, "name": variant}, "case-variant")
    ask(server, "tools/call", {"name": NO_SUCH, "arguments": {}}, "unknown-tool")


def bad_arguments(stage: Stage) -> None:
    """Leave out what a harmless tool requires, and give it what no server can coerce."""
    server = stage.server
    tools = server.tools or {}
    # The port's capture comes first: we know that it is harmless, whatever its hints say.
    names = [call.tool for call in capture_calls(stage) if call.tool in tools]
    names += [name for name, tool in tools.items() if is_harmless(tool)]
    for name in names:
        if required_by(tools[name]):
            ask(server, "tools/call", {"name": name, "arguments": {}}, "bad-arguments")
            break
    for name in names:
        key = _scalar_that_suffices(tools[name])
        if key is not None:
            params = {"name": name, "arguments": {key: UNCOERCIBLE}}
            ask(server, "tools/call", params, "bad-arguments")
            break


def _scalar_that_suffices(tool: Json) -> str | None:
    """An argument of a simple type that needs no other, so that only its type can be wrong."""
    required = set(required_by(tool))
    for key, schema in properties_of(tool).items():
        if dig(schema, "type") in _SCALARS and required <= {key}:
            return key
    return None


def malformed_calls(stage: Stage) -> None:
    """A call with no name, and one whose arguments are an array. It should come last."""
    server = stage.server
    calls: list[Json] = [{"arguments": {}}]
    if params := harmless_call(stage, server.tools or {}):
        calls.append({**params, "arguments": [1]})
    requests = [server.message("tools/call", params) for params in calls]
    offer(server, *requests, label="malformed-call")
