"""The reference server's tool that runs a command in a pane's shell."""

import os
import shlex
import tempfile
from pathlib import Path
from threading import Event

from .keys import send_text
from .tmux import Json, find_taking_input
from .tools import last_of, tool
from .waiting import joined_text, polls

_RUN_RESULT = {"output": "string", "truncated": "boolean", "exit_status": ["integer", "null"]}


def line_to_type(script: str) -> str:
    """What the user's shell is given. The script ends with status 0, which `set -e` lets pass."""
    # `command` passes over a function or an alias of the user's that is called sh.
    return f" command sh {script}"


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
        generation = find_taking_input(pane).generation
        send_text(cancelled, pane, line_to_type(f"{folder}/run") + "\r", generation)
        for _ in polls(cancelled, timeout):
            before_end, _, after_end = joined_text(pane, generation).partition(f"\nend-{mark} ")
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
