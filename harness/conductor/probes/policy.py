"""Probes of the ports' capability model: the tools and the socket that a server is given."""

from harness.conductor.connection import Connection
from harness.conductor.operate import tool_call
from harness.conductor.probes.asking import ask, calls_for
from harness.conductor.repeats import batch_values
from harness.conductor.stage import NotDone, Stage
from harness.model.stored import Record
from harness.support.files import Json

CAPABILITIES_URI = "tmux://capabilities"


def _variable(stage: Stage, purpose: str) -> str:
    """The name of the variable by which the server is told that part of its policy."""
    policy = stage.surface.launch.policy
    if purpose not in policy:
        raise NotDone("unsupported", f"the adapter declares no launch.policy.{purpose}")
    return policy[purpose]


def _start(stage: Stage, name: str, env: dict[str, str | None]) -> Connection:
    """Another server, which checks find under `name` among the step's observations."""
    server = stage.open(stage.spawn(env=env))
    stage.observe(**{name: len(stage.connections) - 1})
    return server


def _call_for(stage: Stage, name: str, args: Json) -> Json:
    """The params of the first tools/call by which the port does an operation."""
    return calls_for(stage, name, args)[0]


class ToolsetsOptions(Record, frozen=True):
    """The `with` table of `toolsets`."""

    removal: str  # an operation whose tool is in the toolset `teardown`
    pane: str


def toolsets(stage: Stage, options: ToolsetsOptions) -> None:
    """Start with no choice, an empty one and one toolset. Call a tool that was not chosen."""
    variable = _variable(stage, "toolsets")
    removal = _call_for(stage, options.removal, {"pane": options.pane})
    stage.observe(removal=removal["name"])
    ask(_start(stage, "unset", {variable: None}), "tools/call", removal, "not-chosen")
    _start(stage, "empty", {variable: ""})
    _start(stage, "teardown", {variable: "teardown"})


class SingleToolsOptions(Record, frozen=True):
    """The `with` table of `single_tools`."""

    added: str  # an operation whose tool is added by name
    excluded: str  # one whose tool is both added and excluded
    batch: str  # the operation through which the excluded tool is tried too
    pane: str


def single_tools(stage: Stage, options: SingleToolsOptions) -> None:
    """Add two tools by name and exclude one of those. Call that one, alone and in a batch."""
    added = _call_for(stage, options.added, {"pane": options.pane})
    excluded = _call_for(stage, options.excluded, {"pane": options.pane})
    env: dict[str, str | None] = {
        _variable(stage, "toolsets"): "inspect",
        _variable(stage, "tools"): f"{added['name']},{excluded['name']}",
        _variable(stage, "exclude"): excluded["name"],
    }
    stage.observe(added=added["name"], excluded=excluded["name"])
    server = _start(stage, "narrowed", env)
    ask(server, "tools/call", excluded, "not-chosen")
    if mapping := stage.surface.operations.get(options.batch):
        values = batch_values([excluded]) | {"on_error": "stop"}
        stage.observe(batch=options.batch)
        ask(server, "tools/call", tool_call(mapping, 0, values), "not-chosen-in-a-batch")


class SocketOptions(Record, frozen=True):
    """The `with` table of `socket`."""

    listing: str  # an operation whose reply shows which tmux the server uses


def socket(stage: Stage, options: SocketOptions) -> None:
    """Give both a socket's path and another socket's name, and make the same listing."""
    listing = _call_for(stage, options.listing, {})
    named = _start(stage, "named", {_variable(stage, "socket_name"): "default"})
    for server in (stage.server, named):
        ask(server, "tools/call", listing, "which-socket")


def capabilities(stage: Stage) -> None:
    """Read the resource in which the server says what it may do."""
    ask(stage.server, "resources/read", {"uri": CAPABILITIES_URI}, "capabilities")
