"""The reference server's tools that wait: for text, for a command and for a channel."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event

from .keys import send_text
from .tmux import Json, Refusal, capture_pane, command, find_living, rows, tmux
from .tools import last_of, matcher, tool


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


def joined_text(pane: str) -> str:
    """A living pane's history and screen, with wrapped rows joined."""
    text = capture_pane(find_living(pane).pane, history=True, flags="-pJ")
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
    """Wait until a pane shows some text, or the text that stops the wait."""
    pattern = matcher(text, match_case, regex)
    for _ in polls(cancelled, timeout):
        shown = joined_text(pane)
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
    old = joined_text(pane).split("\n")
    for _ in polls(cancelled, timeout):
        new = [line for line in joined_text(pane).split("\n") if line not in old]
        if new:
            break
    return {
        "found": bool(new),
        "timed_out": not new,
        "new": "\n".join(new),
        "seconds": time.monotonic() - started,
        "timeout": timeout,
    }


_RUN_RESULT = {"output": "string", "truncated": "boolean", "exit_status": ["integer", "null"]}


@tool({"pane": "string", "timed_out": "boolean", **_RUN_RESULT}, waits=True)
def run(
    cancelled: Event, pane: str, command: str, timeout: float = 15, last_lines: int = 0
) -> Json:
    """Run a shell command in a pane."""
    # The command goes through a file, so the pane's shell never reads or completes any of it.
    with tempfile.TemporaryDirectory() as folder:
        mark = os.urandom(4).hex()
        Path(folder, "run").write_text(
            f"echo; echo begin-{mark}\nsh -c {shlex.quote(command)}\n"
            f"printf '\\nend-{mark} %s;\\n' $?\n"
        )
        send_text(cancelled, pane, f" sh {folder}/run\r")
        for _ in polls(cancelled, timeout):
            before_end, _, after_end = joined_text(pane).partition(f"\nend-{mark} ")
            # The semicolon shows that every digit of the status has been printed.
            status, has_ended, _ = after_end.partition(";")
            if has_ended:
                break

    # The first mark is missing if the command has not started, or has pushed it out of history.
    _, has_beginning, output = before_end.rpartition(f"begin-{mark}\n")
    kept = "".join(last_of(output.splitlines(keepends=True), last_lines))
    if not has_ended:
        return {
            "pane": pane,
            "output": kept if has_beginning else "",
            "truncated": False,
            "exit_status": None,
            "timed_out": True,
        }
    return {
        "pane": pane,
        "output": kept,
        "truncated": not has_beginning or kept != output,
        "exit_status": int(status),
        "timed_out": False,
    }


@tool({"found": "boolean"}, read_only=True, waits=True)
def wait_for_channel(cancelled: Event, channel: str, timeout: float) -> Json:
    """Wait until a channel is signalled. Its name may not be empty."""
    if not channel:
        raise Refusal("a channel needs a name")
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command("wait-for", "--", channel), stdin=quiet, stdout=quiet) as waiter:
        try:
            found = any(waiter.poll() is not None for _ in polls(cancelled, timeout))
        finally:
            waiter.kill()
    if not rows():  # tmux wakes every waiter when it exits, as if it had been signalled
        raise Refusal("tmux is gone", "pane_died")
    return {"found": found}


@tool({"channel": "string"})
def signal_channel(_: Event, channel: str) -> Json:
    """Signal a channel."""
    tmux("wait-for", "-S", "--", channel)
    return {"channel": channel}
