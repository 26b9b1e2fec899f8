"""The reference server's tools that wait: for text and for a channel."""

import contextlib
import re
import subprocess
import time
from collections.abc import Iterator
from threading import Event

from . import echo
from .ongoing import call
from .tmux import Json, Refusal, capture_pane, command, find_living, rows, tmux
from .tools import matcher, tool


def polls(cancelled: Event, timeout: float) -> Iterator[None]:
    """Yield at once, then less and less often, and a last time when the timeout is up."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        late = time.monotonic() >= deadline
        yield
        if late:
            return
        if cancelled.wait(pause):
            raise Refusal("the call was cancelled", "cancelled")
        pause = min(pause * 2, 0.1)


def joined_text(pane: str, generation: str | None = None) -> str:
    """A living pane's history and screen, with wrapped rows joined.

    With a `generation`, a pane of the same id in a later tmux is not taken for it.
    """
    target = find_living(pane, generation)
    try:
        text = capture_pane(target.pane, history=True, flags="-pJ")
    except Refusal as refusal:
        if refusal.code == "refused":
            find_living(pane, generation)  # if the pane has just gone, this has the code for it
        raise
    return re.sub(r" +\n", "\n", text)  # before 3.3, tmux pads the lines


@tool({"pane": "string", "found": "boolean"}, read_only=True, waits=True)
def wait_for_text(
    cancelled: Event,
    pane: str,
    text: str,
    timeout: float,
    match_case: bool = True,
    regex: bool = False,
    stop: str | None = None,
) -> Json:
    """Wait until a pane shows some text, or the text that stops the wait.

    The echo of a line that this server has typed does not count.
    """
    pattern = matcher(text, match_case, regex)
    generation = find_living(pane).generation
    for _ in polls(cancelled, timeout):
        shown = echo.without_echoes(joined_text(pane, generation), pane, generation)
        if pattern.search(shown) or (stop and stop in shown):
            break
    return {"pane": pane, "found": bool(pattern.search(shown))}


_TIMING = {"seconds": "number", "timeout": "number"}


@tool(
    {"found": "boolean", "timed_out": "boolean", "new": "string", **_TIMING},
    read_only=True,
    waits=True,
)
def wait_for_output(cancelled: Event, pane: str, timeout: float = 10) -> Json:
    """Wait until a pane prints anything, and give the lines that are new."""
    started = time.monotonic()
    generation = find_living(pane).generation
    old = joined_text(pane).split("\n")
    for _ in polls(cancelled, timeout):
        new = [line for line in joined_text(pane, generation).split("\n") if line not in old]
        if new:
            break
    return {
        "found": bool(new),
        "timed_out": not new,
        "new": "\n".join(new),
        "seconds": time.monotonic() - started,
        "timeout": timeout,
    }


@tool({"found": "boolean"}, read_only=True, waits=True)
def wait_for_channel(cancelled: Event, channel: str, timeout: float) -> Json:
    """Wait until a channel is signalled. Its name may not be empty."""
    if not channel:
        raise Refusal("a channel needs a name")
    generation = _generation_of_tmux()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command("wait-for", "--", channel), stdin=quiet, stdout=quiet) as waiter:
        try:
            found = any(waiter.poll() is not None for _ in polls(cancelled, timeout))
            if not found:
                withdraw(waiter, channel)
        finally:
            waiter.kill()
    if _generation_of_tmux() != generation:  # tmux wakes every waiter when it exits
        raise Refusal("tmux is gone", "pane_died")
    if found and waiter.returncode:
        raise Refusal("the tmux client that was waiting has failed")
    return {"found": found}


def _generation_of_tmux() -> str:
    listed = rows()
    if not listed:
        raise Refusal("tmux is gone", "pane_died")
    return listed[0].generation


def withdraw(waiter: "subprocess.Popen[bytes]", channel: str) -> None:
    """tmux would keep the waiter once we had killed it, and give it the next signal.

    Only a signal takes it off the channel, and that wakes anyone else who waits there too.
    """
    tmux("wait-for", "-S", "--", channel)
    with contextlib.suppress(subprocess.TimeoutExpired):
        waiter.wait(call.seconds_for_tmux)


@tool({"channel": "string"})
def signal_channel(_: Event, channel: str) -> Json:
    """Signal a channel."""
    tmux("wait-for", "-S", "--", channel)
    return {"channel": channel}
