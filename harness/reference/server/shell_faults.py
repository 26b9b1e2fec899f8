"""Faults of a server that forgets whose shell it types into."""

import re
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

from . import echo, running
from .faults import fault
from .patching import _alter, _replace
from .tmux import Json, TmuxRow, capture_pane, tmux
from .tools import Function


def _type_instead(line: Callable[[str], str]) -> None:
    """`line` gets the path of a run's script, and returns what to type."""
    vars(running)["line_to_type"] = line


def _type_before(commands: str) -> None:
    original = running.line_to_type
    _type_instead(lambda script: f" {commands};{original(script)}")


@fault
def runs_in_the_users_shell() -> None:
    _type_instead(lambda script: f" . {script}")


@fault
def turns_errexit_off() -> None:
    _type_before("set +e")


@fault
def clears_the_users_traps() -> None:
    _type_before("trap - INT")


@fault
def takes_a_users_variable() -> None:
    _type_instead(lambda script: f" command sh {script}; rc=$?")


@fault
def trusts_the_name_of_a_program() -> None:
    _type_instead(lambda script: f" sh {script}")


@fault
def types_the_command_in_double_quotes() -> None:
    def quoted(script: str) -> str:
        text = Path(script).read_text().replace("\n", "; ")
        for special in '\\"$`':
            text = text.replace(special, "\\" + special)
        return f' command sh -c "{text}"'

    _type_instead(quoted)


@fault
def loses_the_users_traps() -> None:
    original = running._script
    running._script = lambda command, mark, traps: original(command, mark, "/dev/null")


@fault
def restarts_a_shell_that_has_no_prompt() -> None:
    def run(cancelled: Event, **given: Any) -> Json:
        if not capture_pane(given["pane"]).rstrip().endswith("$"):
            tmux("respawn-pane", "-k", "-t", given["pane"], "sh")
        return original(cancelled, **given)

    original: Function = _replace("run", run)


@fault
def drops_the_output_of_a_timeout() -> None:
    _alter("run", lambda result: {"output": ""} if result["timed_out"] else {})


# The echo


def _discount(change: Callable[[str, str], str]) -> None:
    """`change` gets a row of the pane and a typed line, and returns what a wait sees of the row."""

    def take_out(rows: list[str], text: str, column: int) -> None:
        rows[:] = [change(row, text) for row in rows]

    echo._take_out = take_out


@fault
def matches_an_echo_after_all() -> None:
    _discount(lambda row, text: row)


@fault
def discounts_only_whole_words() -> None:
    _discount(lambda row, text: re.sub(rf"(?<!\S){re.escape(text)}(?!\S)", "", row))


@fault
def discounts_every_copy() -> None:
    _discount(lambda row, text: row.replace(text, ""))


@fault
def discounts_only_one_copy() -> None:
    def take_out(rows: list[str], text: str, column: int) -> None:
        rows[:] = "\n".join(rows).replace(text, "", 1).split("\n")

    echo._take_out = take_out


@fault
def discounts_only_what_was_entered() -> None:
    def note_text(pane: TmuxRow, text: str) -> None:
        if text.endswith("\r"):
            original(pane, text)

    original = echo.note_text
    echo.note_text = note_text
