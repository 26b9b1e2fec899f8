"""The probe of MCP Apps: one server for each kind of client, if there is a view at all."""

from harness.conductor.probes.asking import ask, call_with, declares, is_harmless, pane_arguments
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import operations
from harness.model.stored import Record
from harness.model.wire import view_of
from harness.support.files import Json

_MOST_VIEWS = 8


def _safe_calls(stage: Stage, tools: dict[str, Json], pane: str) -> list[Json]:
    """A call of each tool that only reads, by its own word or by the adapter's."""
    reading: set[str] = set()
    for name, mapping in stage.surface.operations.items():
        operation = operations()[name]
        # A read that has a timeout is a wait, which could take long.
        if operation.kind == "read" and "timeout" not in operation.argument_trials:
            reading.update(call.tool for call in mapping.calls)
    targets = pane_arguments(stage, pane)
    calls = []
    for name, tool in tools.items():
        only_reads = name in reading or is_harmless(tool)
        if only_reads and (params := call_with(tool, targets)):
            calls.append(params)
    return calls[:_MOST_VIEWS]


class ClientsOptions(Record, frozen=True):
    """The `with` table of `clients`."""

    pane: str  # the name of the pane that the tools are asked about
    others: list[str]  # the kinds of client to try besides the host


def clients(stage: Stage, options: ClientsOptions) -> None:
    """Read each view as a host, and call the tools that have one as each kind of client.

    The scenario's own server is the host's. The others are started only if there is a view.
    """
    host = stage.server
    tools = {name: tool for name, tool in (host.tools or {}).items() if view_of(tool) is not None}
    if not tools:
        raise NotDone("unsupported", "no tool has a view")
    if declares(host, "resources"):
        host.pages("resources/list", label="view-list")
    uris = dict.fromkeys(str(view_of(tool)) for tool in tools.values())  # tools may share a view
    for uri in list(uris)[:_MOST_VIEWS]:
        ask(host, "resources/read", {"uri": uri}, "view")
    calls = _safe_calls(stage, tools, options.pane)
    # All are started before any is opened, so that they start up at the same time.
    others = [stage.spawn(client=client) for client in options.others]
    for server in others:
        stage.open(server)
    for server in (host, *others):
        for params in calls:
            if params["name"] in (server.tools or {}):
                ask(server, "tools/call", params, "view-call")
