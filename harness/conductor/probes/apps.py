"""The probe of MCP Apps: one server for each kind of client, if there is a view at all."""

from harness.checks.mcp.reading import view_of
from harness.conductor.probes.asking import ask, declares, is_harmless, required_by
from harness.conductor.stage import NotDone, Stage
from harness.files import Json

_MOST_VIEWS = 8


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
    blind = [name for name, tool in tools.items() if is_harmless(tool) and not required_by(tool)]
    others = [stage.spawn(client=client) for client in settings["others"]]
    for server in (host, *map(stage.open, others)):
        for name in blind[:_MOST_VIEWS]:
            if name in (server.tools or {}):
                ask(server, "tools/call", {"name": name, "arguments": {}}, "view-call")
