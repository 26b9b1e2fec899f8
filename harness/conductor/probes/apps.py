"""The probe of MCP Apps: one server for each kind of client, if there is a view at all."""

from harness.conductor.probes.asking import ask, call_with, declares, is_harmless, pane_arguments
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import operations
from harness.model.wire import view_of
from harness.support.files import Json

_MOST_VIEWS = 8


def _safe_calls(stage: Stage, tools: dict[str, Json], pane: str) -> list[Json]:
    """A call of each tool that only reads, by its own word or by the adapter's."""
    reading: set[str] = set()
    for name, mapping in stage.surface.operations.items():
        operation = operations()[name]
        if operation.kind == "read" and "timeout" not in operation.argument_trials:
            reading.update(call.tool for call in mapping.calls)
    targets = pane_arguments(stage, pane)
    safe = (tool for name, tool in tools.items() if name in reading or is_harmless(tool))
    return list(filter(None, (call_with(tool, targets) for tool in safe)))[:_MOST_VIEWS]


def clients(stage: Stage, settings: Json) -> None:
    """The scenario's own server is the host's. The other clients' are started only if needed."""
    host = stage.server
    tools = {name: tool for name, tool in (host.tools or {}).items() if view_of(tool) is not None}
    if not tools:
        raise NotDone("unsupported", "no tool has a view")
    if declares(host, "resources"):
        host.pages("resources/list", label="view-list")
    for uri in list(dict.fromkeys(str(view_of(tool)) for tool in tools.values()))[:_MOST_VIEWS]:
        ask(host, "resources/read", {"uri": uri}, "view")
    calls = _safe_calls(stage, tools, settings["pane"])
    others = [stage.spawn(client=client) for client in settings["others"]]
    for server in (host, *map(stage.open, others)):
        for params in calls:
            if params["name"] in (server.tools or {}):
                ask(server, "tools/call", params, "view-call")
