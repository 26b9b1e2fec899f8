"""Probes of what goes on around a call: progress, cancellation, logging and subscriptions."""

from harness.adapters.support import placeholders_of
from harness.conductor import direct
from harness.conductor.operate import resolver_for, tool_call, usable_mapping
from harness.conductor.probes.asking import NO_SUCH, ask, declares, harmless_call, listening
from harness.conductor.repeats import send_again
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import operations
from harness.model.scenario import Feed, OperationStep
from harness.model.wire import META_PREFIX, Exchange
from harness.support.files import Json


def _begin_wait(stage: Stage, settings: Json, label: str) -> Exchange:
    """Start the port's wait for text, with the label as its progress token."""
    args = {key: value for key, value in settings.items() if key != "id"}
    server, step = listening(stage.server), stage.server.step
    try:
        mapping = usable_mapping(stage, OperationStep(op="wait_for_text", args=args))
        _, values = resolver_for(stage).resolve(
            operations()["wait_for_text"], args, placeholders_of(mapping)
        )
    except NotDone as why:
        raise NotDone(why.status, why.reason, final=False) from None
    server.step = step  # a lookup is a step of its own
    *before, wait = (tool_call(mapping, part, values) for part in range(len(mapping.calls)))
    for params in before:
        ask(server, "tools/call", params, "before-wait")
    request = server.message("tools/call", {**wait, "_meta": {"progressToken": label}})
    request["id"] = settings.get("id", request["id"])
    return server.send(request, label=label)[0]


def _call_harmlessly(stage: Stage, meta: Json, label: str) -> None:
    if params := harmless_call(stage, stage.server.tools or {}):
        ask(stage.server, "tools/call", {**params, "_meta": meta}, label)


def quick_call(stage: Stage, settings: Json) -> None:
    """A call without a progress token, and one with a token that is a number."""
    _call_harmlessly(stage, {}, "harmless-call")
    _call_harmlessly(stage, {"progressToken": 0}, "harmless-call")


def slow_call(stage: Stage, settings: Json) -> None:
    """Let a wait run to its timeout, and see whether progress outlives it."""
    wait = _begin_wait(stage, settings, "slow-call")
    if stage.server.await_replies([wait], settings["timeout"]):
        stage.server.linger()


def cancelled_call(stage: Stage, settings: Json) -> None:
    """Cancel a wait, then print what it waited for: a wait that carried on now answers."""
    server, step = stage.server, stage.step
    wait = _begin_wait(stage, settings, "cancelled-call")
    server.sandbox.driver.await_underway(server=server.process)
    server.notify("notifications/cancelled", {"requestId": wait.request["id"]})
    server.barrier(label="after-cancel")
    server.linger(lambda: wait.response)
    mark: Feed = Feed(pane=settings["pane"], text=f"\n{settings['text']}\n")
    direct.feed(stage, mark, range(1, 2))
    server.until(lambda: wait.response, 0.5)  # longer than a port's pause between polls
    server.linger(lambda: wait.response)
    step.observed["timeout"] = settings["timeout"]


def together(stage: Stage, settings: Json) -> None:
    """Make the last calls again, all in flight at once."""
    send_again(stage, listening(stage.server), settings["last"], "together")


def subscription(stage: Stage, settings: Json) -> None:
    """Listen for one kind of change, make a call meanwhile, and stop listening."""
    server = listening(stage.server)
    heard = len(server.conversation.heard)
    params = {"notifications": {"toolsListChanged": True}}
    listen = server.request("subscriptions/listen", params, label="listen", optional=True)
    server.linger(lambda: len(server.conversation.heard) > heard)
    _call_harmlessly(stage, {}, "harmless-call")
    server.notify("notifications/cancelled", {"requestId": listen.request["id"]})


def logging(stage: Stage, settings: Json) -> None:
    """Ask for a level that does not exist, then for everything. It should come last."""
    server = stage.server
    if server.modern:
        key = f"{META_PREFIX}logLevel"
        ask(server, "tools/list", {"_meta": {key: NO_SUCH}}, "bad-level")
        _call_harmlessly(stage, {key: "debug"}, "harmless-call")
        _call_harmlessly(stage, {}, "harmless-call")  # the level was for that request alone
    elif declares(server, "logging"):
        ask(server, "logging/setLevel", {"level": NO_SUCH}, "bad-level")
        ask(server, "logging/setLevel", {"level": "debug"}, "level")
        _call_harmlessly(stage, {}, "harmless-call")
