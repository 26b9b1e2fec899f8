"""Probes of the ports' capability model: the tools and the socket that a server is given."""

from harness.adapters.support import placeholders_of
from harness.conductor.connection import Connection
from harness.conductor.operate import resolver_for, tool_call, usable_mapping
from harness.conductor.probes.asking import ask
from harness.conductor.repeats import batch_values
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import operations
from harness.model.scenario import OperationStep
from harness.support.files import Json

CAPABILITIES_URI = "tmux://capabilities"


def _variable(stage: Stage, purpose: str) -> str:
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
    step = stage.server.step
    mapping = usable_mapping(stage, OperationStep(op=name, args=args))
    _, values = resolver_for(stage).resolve(operations()[name], args, placeholders_of(mapping))
    stage.server.step = step  # a lookup is a step of its own
    return tool_call(mapping, 0, values)


def toolsets(stage: Stage, settings: Json) -> None:
    """Start with no choice, an empty one and one toolset. Call a tool that was not chosen."""
    variable = _variable(stage, "toolsets")
    removal = _call_for(stage, settings["removal"], {"pane": settings["pane"]})
    stage.observe(removal=removal["name"])
    ask(_start(stage, "unset", {variable: None}), "tools/call", removal, "not-chosen")
    _start(stage, "empty", {variable: ""})
    _start(stage, "teardown", {variable: "teardown"})


def single_tools(stage: Stage, settings: Json) -> None:
    """Add two tools by name and exclude one of those. Call that one, alone and in a batch."""
    added = _call_for(stage, settings["added"], {"pane": settings["pane"]})
    excluded = _call_for(stage, settings["excluded"], {"pane": settings["pane"]})
    env: dict[str, str | None] = {
        _variable(stage, "toolsets"): "inspect",
        _variable(stage, "tools"): f"{added['name']},{excluded['name']}",
        _variable(stage, "exclude"): excluded["name"],
    }
    stage.observe(added=added["name"], excluded=excluded["name"])
    server = _start(stage, "narrowed", env)
    ask(server, "tools/call", excluded, "not-chosen")
    if mapping := stage.surface.operations.get(settings["batch"]):
        values = batch_values({0: excluded}) | {"on_error": "stop"}
        stage.observe(batch=settings["batch"])
        ask(server, "tools/call", tool_call(mapping, 0, values), "not-chosen-in-a-batch")


def socket(stage: Stage, settings: Json) -> None:
    """Give both a socket's path and another socket's name, and make the same listing."""
    listing = _call_for(stage, settings["listing"], {})
    named = _start(stage, "named", {_variable(stage, "socket_name"): "default"})
    for server in (stage.server, named):
        ask(server, "tools/call", listing, "which-socket")


def capabilities(stage: Stage, settings: Json) -> None:
    ask(stage.server, "resources/read", {"uri": CAPABILITIES_URI}, "capabilities")
