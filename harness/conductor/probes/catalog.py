"""Probes of what a server offers: its lists, resources and prompts, and wrong calls of tools."""

import re

from harness.conductor.connection import CLIENTS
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
    pages = stage.server.conversation.labelled("list")
    return [item for page in pages for item in objects(dig(page.result, key))]


def lists(stage: Stage, settings: Json) -> None:
    """Walk every list, declared or not. Then use a cursor a second time, and invent one."""
    server = stage.server
    for method in LISTS:
        pages = listening(server).pages(method, label="list")
        if len(pages) > 1:
            ask(server, method, {"cursor": pages[1].request["params"]["cursor"]}, "same-cursor")
    ask(server, "tools/list", {"cursor": NO_SUCH}, "bad-cursor")


def lists_again(stage: Stage, settings: Json) -> None:
    """After a request with other capabilities. Not the resources, which may mirror tmux."""
    as_host = {f"{META_PREFIX}clientCapabilities": CLIENTS["apps"]}
    ask(stage.server, "tools/list", {"_meta": as_host}, "other-capabilities")
    for method in LISTS:
        if method != "resources/list":
            listening(stage.server).pages(method, label="list-again")


def resources(stage: Stage, settings: Json) -> None:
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


def prompts(stage: Stage, settings: Json) -> None:
    server = stage.server
    if not declares(server, "prompts"):
        return
    ask(server, "prompts/get", {"name": NO_SUCH}, "unknown-prompt")
    for prompt in _listed(stage, "prompts")[:_MOST_READS]:
        wanted = [str(a.get("name")) for a in objects(prompt.get("arguments")) if a.get("required")]
        params = {"name": prompt.get("name"), "arguments": dict.fromkeys(wanted, "1")}
        ask(server, "prompts/get", params, "prompt")
        if wanted:
            ask(server, "prompts/get", {**params, "arguments": {}}, "bare-prompt")


def tool_names(stage: Stage, settings: Json) -> None:
    """Call a tool by its name, then by that name in another case, then one that does not exist."""
    server, tools = stage.server, stage.server.tools or {}
    if params := harmless_call(stage, tools):
        worked = ask(server, "tools/call", params, "harmless-call").succeeded
        if worked and (variant := params["name"].swapcase()) not in tools:
            ask(server, "tools/call", {**params, "name": variant}, "case-variant")
    ask(server, "tools/call", {"name": NO_SUCH, "arguments": {}}, "unknown-tool")


def bad_arguments(stage: Stage, settings: Json) -> None:
    """Leave out what a harmless tool requires, and give it what no server can coerce."""
    server, tools = stage.server, stage.server.tools or {}
    reads = [call.tool for call in capture_calls(stage)]
    names = [name for name in reads if name in tools]
    names += [name for name, tool in tools.items() if is_harmless(tool)]
    for name in [name for name in names if required_by(tools[name])][:1]:
        ask(server, "tools/call", {"name": name, "arguments": {}}, "bad-arguments")
    typed = [
        (name, key)
        for name in names
        for key, schema in properties_of(tools[name]).items()
        if dig(schema, "type") in _SCALARS and set(required_by(tools[name])) <= {key}
    ]
    for name, key in typed[:1]:
        params = {"name": name, "arguments": {key: [[{"wrong": "type"}]]}}
        ask(server, "tools/call", params, "bad-arguments")


def malformed_calls(stage: Stage, settings: Json) -> None:
    """A call with no name, and one whose arguments are an array. It should come last."""
    server = stage.server
    calls: list[Json] = [{"arguments": {}}]
    if params := harmless_call(stage, server.tools or {}):
        calls.append({**params, "arguments": [1]})
    offer(server, *(server.message("tools/call", each) for each in calls), label="malformed-call")
