"""Probes of what goes on around a call: progress, cancellation, logging and subscriptions."""

from harness.conductor import direct
from harness.conductor.probes.asking import (
    NO_SUCH,
    ask,
    calls_for,
    declares,
    harmless_call,
    listening,
)
from harness.conductor.repeats import send_again
from harness.conductor.stage import NotDone, Stage
from harness.model.scenario import Feed
from harness.model.stored import Record
from harness.model.wire import META_PREFIX, Exchange
from harness.support.files import Json

_POLL_PAUSE_SECONDS = 0.5  # longer than a port's pause between its polls of tmux


class WaitOptions(Record, frozen=True):
    """The `with` table of `slow_call` and `cancelled_call`."""

    pane: str
    text: str  # what the wait is for
    timeout: int | float  # a whole number is sent as one, since a tool may take no other
    id: int | str | None = None  # for the request, in place of the next number


def _begin_wait(stage: Stage, options: WaitOptions, label: str) -> Exchange:
    """Start the port's wait for text, with the label as its progress token."""
    server = listening(stage.server)
    args = {"pane": options.pane, "text": options.text, "timeout": options.timeout}
    try:
        *before, wait = calls_for(stage, "wait_for_text", args)
    except NotDone as why:
        # The scenario's other probes need no wait, so they can still be played.
        raise NotDone(why.status, why.reason, final=False) from None
    for params in before:
        ask(server, "tools/call", params, "before-wait")
    request = server.message("tools/call", {**wait, "_meta": {"progressToken": label}})
    if options.id is not None:
        request["id"] = options.id
    return server.send(request, label=label)[0]


def _call_harmlessly(stage: Stage, meta: Json, label: str) -> None:
    if params := harmless_call(stage, stage.server.tools or {}):
        ask(stage.server, "tools/call", {**params, "_meta": meta}, label)


def quick_call(stage: Stage) -> None:
    """A call without a progress token, and one with a token that is a number."""
    _call_harmlessly(stage, {}, "harmless-call")
    _call_harmlessly(stage, {"progressToken": 0}, "harmless-call")


def slow_call(stage: Stage, options: WaitOptions) -> None:
    """Let a wait run to its timeout, and see whether progress outlives it."""
    wait = _begin_wait(stage, options, "slow-call")
    if stage.server.await_replies([wait], options.timeout):
        stage.server.linger()


def cancelled_call(stage: Stage, options: WaitOptions) -> None:
    """Cancel a wait, then print what it waited for: a wait that carried on now answers."""
    server = stage.server
    step = stage.step  # the wait may need a listing first, which then becomes the current step
    wait = _begin_wait(stage, options, "cancelled-call")
    server.sandbox.driver.await_underway(server=server.process)
    server.notify("notifications/cancelled", {"requestId": wait.request["id"]})
    server.barrier(label="after-cancel")
    server.linger(lambda: wait.response)
    mark = Feed(pane=options.pane, text=f"\n{options.text}\n")
    direct.feed(stage, mark, range(1, 2))
    server.until(lambda: wait.response, _POLL_PAUSE_SECONDS)
    server.linger(lambda: wait.response)
    step.observed["timeout"] = options.timeout


class TogetherOptions(Record, frozen=True):
    """The `with` table of `together`."""

    last: int  # how many of the calls before it to make again


def together(stage: Stage, options: TogetherOptions) -> None:
    """Make the last calls again, all in flight at once."""
    send_again(stage, listening(stage.server), options.last, "together")


def subscription(stage: Stage) -> None:
    """Listen for one kind of change, make a call meanwhile, and stop listening."""
    server = listening(stage.server)
    heard = len(server.conversation.heard)
    params = {"notifications": {"toolsListChanged": True}}
    listen = server.request("subscriptions/listen", params, label="listen", optional=True)
    server.linger(lambda: len(server.conversation.heard) > heard)
    _call_harmlessly(stage, {}, "harmless-call")
    server.notify("notifications/cancelled", {"requestId": listen.request["id"]})


def logging(stage: Stage) -> None:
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
