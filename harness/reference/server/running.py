"""The reference server's tool that runs a command in a pane's shell."""

import os
import shlex
import tempfile
from pathlib import Path
from threading import Event

from .keys import send_text
from .tmux import Json, Refusal, expanded, find_taking_input
from .tools import last_of, tool
from .waiting import joined_text, polls

_RUN_RESULT = {"output": "string", "truncated": "boolean", "exit_status": ["integer", "null"]}


def line_to_type(script: str) -> str:
    """What the user's shell is given. The script ends with status 0, which `set -e` lets pass."""
    # `command` passes over a function or an alias of the user's that is called sh.
    return f" command sh {script}"


def _script(command: str, mark: str, traps: str) -> str:
    """`traps` is a file that holds those of the user's bash, if it has any."""
    with_traps = f"BASH_ENV={traps} bash -c {shlex.quote(command)}"
    without = f"sh -c {shlex.quote(command)}"
    return (
        f"echo; echo begin-{mark}\n"
        f"if [ -s {traps} ]; then {with_traps}; else {without}; fi\n"
        f"printf '\\nend-{mark} %s;\\n' $?\n"
    )


@tool({"pane": "string", "timed_out": "boolean", **_RUN_RESULT}, waits=True)
def run(
    cancelled: Event, pane: str, command: str, timeout: float = 15, last_lines: int = 0
) -> Json:
    """Run a shell command in a pane. In bash, it has that shell's ERR and DEBUG traps."""
    # The command goes through a file, so the pane's shell never reads or completes any of it.
    with tempfile.TemporaryDirectory() as folder:
        mark = os.urandom(4).hex()
        Path(folder, "run").write_text(_script(command, mark, traps=f"{folder}/traps"))
        target = find_taking_input(pane)
        generation = target.generation
        line = line_to_type(f"{folder}/run")
        if target["command"] == "bash":
            line = f" trap -p ERR DEBUG >|{folder}/traps;{line}"
        shell = expanded(pane, "#{pane_pid}")
        send_text(cancelled, pane, line + "\r", generation)
        for _ in polls(cancelled, timeout):
            before_end, _, after_end = joined_text(pane, generation).partition(f"\nend-{mark} ")
            # The semicolon shows that every digit of the status has been printed.
            status, has_ended, _ = after_end.partition(";")
            if has_ended:
                break
            if expanded(pane, "#{pane_pid}") != shell:
                raise Refusal(f"the shell of pane {pane} has ended", "pane_died")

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
