"""Probes of JSON-RPC itself: ids, notifications, unknown methods, batches and garbage."""

import json
from typing import Any

from harness.conductor.probes.asking import (
    NO_SUCH,
    ask,
    is_listening,
    listening,
    notification,
    offer,
)
from harness.conductor.stage import Stage
from harness.model.stored import Record

_CANCELLED = "notifications/cancelled"


def ping(stage: Stage) -> None:
    ask(stage.server, "ping", None, "ping")


class OddIdsOptions(Record, frozen=True):
    """The `with` table of `odd_ids`."""

    ids: list[Any]


def odd_ids(stage: Stage, options: OddIdsOptions) -> None:
    """Send a request with each of the ids, all in one write."""
    server = stage.server
    requests = [server.message(server.trivial_method, id=id) for id in options.ids]
    offer(server, *requests, label="odd-id")


def split_character(stage: Stage) -> None:
    """A request whose id is one character of three bytes, written in two parts."""
    server = listening(stage.server)
    text = json.dumps(server.message(server.trivial_method, id="日"), ensure_ascii=False)
    notes = {"step": server.step, "label": "odd-id", "optional": True}
    cut = text.index("日") + 1  # all before it is ASCII, so this is after its first byte
    server.sandbox.driver.send_in_two(server=server.process, text=text, cut=cut, notes=notes)
    server.collect(0)
    server.barrier()
    server.linger(lambda: all(each.response for each in server.conversation.labelled("odd-id")))


def not_utf8(stage: Stage) -> None:
    offer(stage.server, "\udcff\udcfe", label="not-json")  # each goes out as one such byte


def unknown_method(stage: Stage) -> None:
    offer(stage.server, stage.server.message(f"{NO_SUCH}/method", {}), label="unknown-method")


def unknown_notification(stage: Stage) -> None:
    offer(stage.server, notification(f"notifications/{NO_SUCH}"), label="notification")


def cancel_race(stage: Stage) -> None:
    """Cancel a request in the same write that sends it."""
    request = stage.server.message(stage.server.trivial_method)
    cancel = notification(_CANCELLED, requestId=request["id"])
    offer(stage.server, request, cancel, label="cancel-race")


def stray_cancellations(stage: Stage) -> None:
    """Cancel a request that never was, one that is over, and none at all."""
    over = listening(stage.server).barrier().request["id"]
    strays = [notification(_CANCELLED, requestId=id) for id in (NO_SUCH, over)]
    offer(stage.server, *strays, notification(_CANCELLED), label="stray-cancel")


def batch(stage: Stage) -> None:
    offer(stage.server, [stage.server.message("ping") for _ in range(2)], label="batch")


def garbage(stage: Stage) -> None:
    """Send what is not JSON, then what is no request, then close stdin. It must come last."""
    server = stage.server
    offer(server, "this is not JSON", label="not-json")
    if is_listening(server):
        offer(server, {"jsonrpc": "2.0", "id": "no-method"}, label="not-request")
    if is_listening(server):
        server.stop()
    else:  # one fault, one failure: a wedged server would not see the end of stdin either
        server.kill()
