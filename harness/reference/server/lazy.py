"""For each check, the least that a wrong server could do and hope to pass it."""

import itertools
import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

from . import methods, protocol, tools, waiting
from .faults import fault, instead_of_listing
from .features import ProtocolError
from .patching import (
    Work,
    _alter,
    _replace,
    alter_arguments,
    alter_listed_panes,
    alter_results,
    wrap_tool,
)
from .tmux import Json, Refusal, find, rows, tmux
from .tools import TOOLS

# Refusing


@fault
def refuses_everything() -> None:
    def refuse(_: Event, **__: Any) -> Json:
        raise Refusal("not now")

    for name in TOOLS:
        _replace(name, refuse)


@fault
def refuses_all_but_letters() -> None:
    def checked(given: Json) -> Json:
        for key in ("text", "name", "directory", "command", "channel"):
            if not re.fullmatch(r"[A-Za-z0-9/]*", given.get(key, "")):
                raise Refusal(f"{key} may hold only letters and digits")
        return {}

    for name in TOOLS:
        alter_arguments(name, checked)


@fault
def refuses_nothing() -> None:
    def unrefused(work: Work, given: Json) -> Json:
        try:
            return work()
        except Refusal:
            return {"pane": given["pane"]}

    wrap_tool("send_text", unrefused)


@fault
def lists_no_tools_without_utf8() -> None:
    def failing(request: Json, result: Json) -> Json:
        if request["method"] == "tools/list" and os.environ.get("LC_ALL") == "C":
            raise ProtocolError(-32603, "a description is not ASCII")
        return result

    alter_results(failing)


@fault
def speaks_one_old_revision() -> None:
    vars(methods)["LEGACY"] = ("2025-06-18",)


# Typing


@fault
def types_once() -> None:
    calls = itertools.count()

    def only_the_first(work: Work, given: Json) -> Json:
        if next(calls) == 0:
            return work()
        return {"pane": given["pane"]}

    wrap_tool("send_text", only_the_first)


@fault
def repeats_its_last_text() -> None:
    typed = [""]

    def with_the_last(given: Json) -> Json:
        typed.append(given["text"])
        return {"text": "".join(typed[-2:])}

    alter_arguments("send_text", with_the_last)


@fault
def adds_enter() -> None:
    alter_arguments("send_text", lambda given: {"text": given["text"] + "\r"})


@fault
def types_into_copy_mode() -> None:
    def by_keys(_: Event, pane: str, text: str, **more: Any) -> Json:
        tmux("send-keys", "-l", "-t", pane, "--", text)
        return {"pane": pane}

    _replace("send_text", by_keys)


@fault
def knows_two_keys() -> None:
    def pressed(work: Work, given: Json) -> Json:
        if given["key"] in ("Enter", "C-c"):
            return work()
        return {"pane": given["pane"]}

    wrap_tool("press_key", pressed)


@fault
def pretends_to_load() -> None:
    _replace("load_buffer", lambda _, name, text: {"buffer": name})


@fault
def pretends_to_signal() -> None:
    _replace("signal_channel", lambda _, channel: {"channel": channel})


# Making, changing and removing


@fault
def ignores_the_directory() -> None:
    alter_arguments("split", lambda _: {"directory": None})


@fault
def ignores_the_direction() -> None:
    alter_arguments("split", lambda _: {"direction": "below"})


@fault
def ignores_the_command() -> None:
    alter_arguments("split", lambda _: {"command": ""})


@fault
def adds_to_the_last_session() -> None:
    alter_arguments("new_window", lambda _: {"session": rows()[-1].session})


@fault
def doubles_every_hash() -> None:
    vars(tools)["unexpanded"] = lambda text: text.replace("#", "##")


@fault
def resizes_by_one_less() -> None:
    alter_arguments("resize_pane", lambda given: {"width": given["width"] - 1})


@fault
def kills_the_whole_window() -> None:
    def wider(work: Work, given: Json) -> Json:
        tmux("kill-window", "-t", given["id"])
        return {"id": given["id"]}

    wrap_tool("kill", wider)


@fault
def leaks_sessions() -> None:
    """REFERENCE_LEAKS says how many."""

    def leak(_: Json) -> Json:
        for _number in range(int(os.environ.get("REFERENCE_LEAKS", "1"))):
            tmux("new-session", "-d", "cat")
        return {}

    _alter("send_text", leak)


# Listing and capturing


def _leave_out(column: str) -> None:
    def without_it(panes: list[Json]) -> list[Json]:
        for pane in panes:
            del pane[column]
        return panes

    alter_listed_panes(without_it)


@fault
def never_says_active() -> None:
    _leave_out("active")


@fault
def never_says_dead() -> None:
    _leave_out("dead")


@fault
def never_says_command() -> None:
    _leave_out("command")


@fault
def never_says_path() -> None:
    _leave_out("path")


@fault
def never_says_width() -> None:
    _leave_out("width")


@fault
def lists_twice() -> None:
    alter_listed_panes(lambda panes: panes + panes)


@fault
def lists_one_page() -> None:
    _alter("list_panes", lambda _: {"next": None})


@fault
def has_one_layout() -> None:
    alter_listed_panes(lambda panes: [row | {"layout": "b25d,80x24,0,0,0"} for row in panes])


@fault
def captures_the_active_pane() -> None:
    def captured(_: Event, pane: str, generation: str | None = None, history: bool = False) -> Json:
        return {"pane": pane, "text": tmux("capture-pane", "-pt", find("pane", pane).window)}

    _replace("capture", captured)


@fault
def captures_no_history() -> None:
    alter_arguments("capture", lambda _: {"history": False})


@fault
def text_disagrees() -> None:
    def emptied(_: Json, result: Json) -> Json:
        structured = result.get("structuredContent", {})
        wrong: Json = {}
        if "exit_status" in structured:
            wrong["exit_status"] = 0
        if "text" in structured:
            wrong["text"] = ""
        if wrong:
            result["content"] = [{"type": "text", "text": json.dumps(structured | wrong)}]
        return result

    alter_results(emptied)


# Running


def _cut_output(cut: Callable[[str], str]) -> None:
    def cut_short(result: Json) -> Json:
        if not result["output"]:
            return {}
        return {"output": cut(result["output"]), "truncated": True}

    _alter("run", cut_short)


@fault
def returns_one_character() -> None:
    _cut_output(lambda output: output.strip()[-1:])


@fault
def returns_the_last_line() -> None:
    _cut_output(lambda output: output.splitlines()[-1])


@fault
def returns_the_middle() -> None:
    _cut_output(lambda output: "\n".join(output.splitlines()[40:60]) or output)


@fault
def adds_a_percent_sign() -> None:
    _alter("run", lambda result: {"output": result["output"].rstrip("\n") + "%"})


@fault
def returns_other_output() -> None:
    _alter("run", lambda _: {"output": "something else"})


@fault
def always_succeeds() -> None:
    _alter("run", lambda _: {"exit_status": 0, "timed_out": False})


# Waiting


@fault
def always_finds() -> None:
    _replace("wait_for_text", lambda _, pane, **__: {"pane": pane, "found": True})


@fault
def finds_at_the_deadline() -> None:
    def after_the_timeout(work: Work, given: Json) -> Json:
        time.sleep(given["timeout"])
        return work()

    wrap_tool("wait_for_text", after_the_timeout)


@fault
def wait_fails_at_once() -> None:
    def fail(_: Event, **__: Any) -> Json:
        raise Refusal("the pane is gone", "pane_died")

    _replace("wait_for_text", fail)


@fault
def sees_a_death_at_the_deadline() -> None:
    def late(work: Work, given: Json) -> Json:
        deadline = time.monotonic() + given["timeout"]
        try:
            return work()
        except Refusal:
            time.sleep(max(0, deadline - time.monotonic()))
            raise

    wrap_tool("wait_for_text", late)


@fault
def never_sees_a_death() -> None:
    def timed_out(work: Work, given: Json) -> Json:
        try:
            return work()
        except Refusal:
            return {"pane": given["pane"], "found": False}

    wrap_tool("wait_for_text", timed_out)


@fault
def stretches_timeouts() -> None:
    alter_arguments("wait_for_text", lambda given: {"timeout": given["timeout"] + 5})


@fault
def waits_one_second() -> None:
    alter_arguments("wait_for_channel", lambda _: {"timeout": 1})


@fault
def waits_on_escape_sequences() -> None:
    vars(waiting)["joined_text"] = lambda pane, *_: tmux("capture-pane", "-peJ", "-t", pane)


# The process


@fault
def leaves_a_helper_behind_a_launcher() -> None:
    """The real server is itself a helper of the launcher, so one goes as the other stays."""
    if server := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(server, 0)[1]))

    def with_a_helper(_: Json) -> Json:
        quiet = subprocess.DEVNULL
        subprocess.Popen(["sleep", "3600"], stdin=quiet, stdout=quiet, stderr=quiet)
        return {}

    alter_arguments("wait_for_text", with_a_helper)


@fault
def answers_in_turn() -> None:
    def take(self: Any, line: bytes) -> None:
        self._answer(json.loads(line), Event())

    protocol.Dispatcher.take = take  # type: ignore[method-assign]


@fault
def logs_for_ever_once_asked() -> None:
    original = methods.Methods._call
    levels = []

    def call(self: methods.Methods, params: Json, level: object, cancelled: Event) -> Json:
        levels.append(level)
        if "debug" in levels:
            level = "debug"
        return original(self, params, level, cancelled)

    methods.Methods._call = call  # type: ignore[method-assign]


def _fill(folder: str) -> None:
    with Path(folder, "hoard").open("wb") as hoard:
        for _ in range(1024):  # where no back end sets a limit, this stops at 1 GiB
            hoard.write(bytes(2**20))


@fault
def fills_its_temporary_folder() -> None:
    instead_of_listing(lambda: _fill(os.environ["TMPDIR"]))


@fault
def fills_its_home() -> None:
    instead_of_listing(lambda: _fill(os.environ["HOME"]))
