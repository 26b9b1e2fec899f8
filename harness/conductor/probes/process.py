"""Probes of how a server starts and ends, and of tools that no operation maps."""

from msgspec.structs import replace

from harness.conductor.operate import tool_call, usable_mapping
from harness.conductor.probes.asking import call_with, is_marked_read_only, pane_arguments
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import listing_of
from harness.model.scenario import OperationStep
from harness.model.stored import Record


class EofOptions(Record, frozen=True):
    """The `with` table of `requests_then_eof`."""

    count: int  # how many listings to send


def requests_then_eof(stage: Stage, options: EofOptions) -> None:
    """Send several listings and close stdin at once, as `printf ... | server` does."""
    server = stage.server
    mapping = usable_mapping(stage, OperationStep(op=listing_of("pane").name))
    params = tool_call(mapping, 0, {})
    requests = [server.message("tools/call", params) for _ in range(options.count)]
    server.send(*requests, label="before-eof", optional=True, then_eof=True)
    server.stop()


def mistyped_policy(stage: Stage) -> None:
    """Start with the misspelt tool policy that the adapter gives."""
    launch = stage.surface.launch
    if launch.mistyped is None:
        raise NotDone("unsupported", "the adapter declares no tool policy to mistype")
    # Unless it starts when spelt properly, a refusal to start shows nothing.
    stage.open(stage.spawn()).kill()
    env = {**launch.env, **launch.mistyped.env}
    server = stage.spawn(replace(launch, args=launch.mistyped.args or launch.args, env=env))
    server.log.may_refuse = True
    server.open()


class ReadOnlyOptions(Record, frozen=True):
    """The `with` table of `read_only_tools`."""

    pane: str


def read_only_tools(stage: Stage, options: ReadOnlyOptions) -> None:
    """Call each tool that is marked read-only and needs nothing but a pane."""
    targets = pane_arguments(stage, options.pane)
    called = False
    for name, tool in (stage.server.tools or {}).items():
        # A wait with no timeout given would take as long as the port likes.
        safe = is_marked_read_only(tool) and "wait" not in name
        if safe and (params := call_with(tool, targets)):
            stage.server.call("tools/call", params, label="read-only")
            called = True
    if not called:
        reason = "no tool that can be called blind is marked read-only"
        raise NotDone("unsupported", reason, final=False)
