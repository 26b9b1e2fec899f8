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

from . import methods, protocol, tools
from .faults import _alter, _instead_of_listing, _replace, fault
from .features import ProtocolError
from .tmux import Json, Refusal, find, rows, tmux
from .tools import TOOLS, Function


def _with_arguments(name: str, change: Callable[[Json], Json]) -> None:
    """Have a tool do its work on other arguments than it was given."""
    original: Function = _replace(
        name, lambda cancelled, **given: original(cancelled, **given | change(given))
    )


def _around(name: str, wrapper: Callable[[Callable[[], Json], Json], Json]) -> None:
    """`wrapper` gets a function that does the tool's work, and the arguments."""
    original: Function = _replace(
        name, lambda cancelled, **given: wrapper(lambda: original(cancelled, **given), given)
    )


def _alter_rows(change: Callable[[list[Json]], list[Json]]) -> None:
    _alter("list_panes", lambda result: {"panes": change(result["panes"])})


def _alter_results(change: Callable[[Json, Json], Json]) -> None:
    """`change` gets each request and its result, and returns the result to send."""
    original = methods.Methods.result

    def altered(self: methods.Methods, request: Json, cancelled: Event) -> Json | None:
        result = original(self, request, cancelled)
        return result and change(request, result)

    methods.Methods.result = altered  # type: ignore[method-assign]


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
        _with_arguments(name, checked)


@fault
def refuses_nothing() -> None:
    def unrefused(work: Callable[[], Json], given: Json) -> Json:
        try:
            return work()
        except Refusal:
            return {"pane": given["pane"]}

    _around("send_text", unrefused)


@fault
def lists_no_tools_without_utf8() -> None:
    def failing(request: Json, result: Json) -> Json:
        if request["method"] == "tools/list" and os.environ.get("LC_ALL") == "C":
            raise ProtocolError(-32603, "a description is not ASCII")
        return result

    _alter_results(failing)


@fault
def speaks_one_old_revision() -> None:
    vars(methods)["LEGACY"] = ("2025-06-18",)


# Typing


@fault
def types_once() -> None:
    calls = itertools.count()
    _around("send_text", lambda work, given: {"pane": given["pane"]} if next(calls) else work())


@fault
def repeats_its_last_text() -> None:
    typed = [""]

    def with_the_last(given: Json) -> Json:
        typed.append(given["text"])
        return {"text": "".join(typed[-2:])}

    _with_arguments("send_text", with_the_last)


@fault
def adds_enter() -> None:
    _with_arguments("send_text", lambda given: {"text": given["text"] + "\r"})


@fault
def types_into_copy_mode() -> None:
    def by_keys(_: Event, pane: str, text: str, **more: Any) -> Json:
        tmux("send-keys", "-l", "-t", pane, "--", text)
        return {"pane": pane}

    _replace("send_text", by_keys)


@fault
def knows_two_keys() -> None:
    def pressed(work: Callable[[], Json], given: Json) -> Json:
        return work() if given["key"] in ("Enter", "C-c") else {"pane": given["pane"]}

    _around("press_key", pressed)


@fault
def pretends_to_load() -> None:
    _replace("load_buffer", lambda _, name, text: {"buffer": name})


@fault
def pretends_to_signal() -> None:
    _replace("signal_channel", lambda _, channel: {"channel": channel})


# Making, changing and removing


@fault
def ignores_the_directory() -> None:
    _with_arguments("split", lambda _: {"directory": None})


@fault
def ignores_the_direction() -> None:
    _with_arguments("split", lambda _: {"direction": "below"})


@fault
def ignores_the_command() -> None:
    _with_arguments("split", lambda _: {"command": ""})


@fault
def adds_to_the_last_session() -> None:
    _with_arguments("new_window", lambda _: {"session": rows()[-1]["session"]})


@fault
def doubles_every_hash() -> None:
    vars(tools)["unexpanded"] = lambda text: text.replace("#", "##")


@fault
def resizes_by_one_less() -> None:
    _with_arguments("resize_pane", lambda given: {"width": given["width"] - 1})


@fault
def kills_the_whole_window() -> None:
    def wider(work: Callable[[], Json], given: Json) -> Json:
        tmux("kill-window", "-t", given["id"])
        return {"id": given["id"]}

    _around("kill", wider)


@fault
def leaks_sessions() -> None:
    """REFERENCE_LEAKS says how many."""

    def leak(_: Json) -> Json:
        for _number in range(int(os.environ.get("REFERENCE_LEAKS", "1"))):
            tmux("new-session", "-d", "cat")
        return {}

    _alter("send_text", leak)


# Listing and capturing


def _leave_out(*keys: str) -> None:
    _alter_rows(lambda panes: [{k: v for k, v in row.items() if k not in keys} for row in panes])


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
    _alter_rows(lambda panes: panes + panes)


@fault
def lists_one_page() -> None:
    _alter("list_panes", lambda _: {"next": None})


@fault
def has_one_layout() -> None:
    _alter_rows(lambda panes: [row | {"layout": "b25d,80x24,0,0,0"} for row in panes])


@fault
def captures_the_active_pane() -> None:
    def captured(_: Event, pane: str, generation: str | None = None, history: bool = False) -> Json:
        return {"pane": pane, "text": tmux("capture-pane", "-pt", find("pane", pane)["window"])}

    _replace("capture", captured)


@fault
def captures_no_history() -> None:
    _with_arguments("capture", lambda _: {"history": False})


@fault
def text_disagrees() -> None:
    def emptied(_: Json, result: Json) -> Json:
        structured = result.get("structuredContent", {})
        wrong = {
            key: value for key, value in (("exit_status", 0), ("text", "")) if key in structured
        }
        if wrong:
            result["content"] = [{"type": "text", "text": json.dumps(structured | wrong)}]
        return result

    _alter_results(emptied)


# Running


def _cut_output(cut: Callable[[str], str]) -> None:
    def cut_short(result: Json) -> Json:
        return {"output": cut(result["output"]), "truncated": True} if result["output"] else {}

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
    def after_the_timeout(work: Callable[[], Json], given: Json) -> Json:
        time.sleep(given["timeout"])
        return work()

    _around("wait_for_text", after_the_timeout)


@fault
def wait_fails_at_once() -> None:
    def fail(_: Event, **__: Any) -> Json:
        raise Refusal("the pane is gone", "pane_died")

    _replace("wait_for_text", fail)


@fault
def sees_a_death_at_the_deadline() -> None:
    def late(work: Callable[[], Json], given: Json) -> Json:
        deadline = time.monotonic() + given["timeout"]
        try:
            return work()
        except Refusal:
            time.sleep(max(0, deadline - time.monotonic()))
            raise

    _around("wait_for_text", late)


@fault
def never_sees_a_death() -> None:
    def timed_out(work: Callable[[], Json], given: Json) -> Json:
        try:
            return work()
        except Refusal:
            return {"pane": given["pane"], "found": False}

    _around("wait_for_text", timed_out)


@fault
def stretches_timeouts() -> None:
    _with_arguments("wait_for_text", lambda given: {"timeout": given["timeout"] + 5})


@fault
def waits_one_second() -> None:
    _with_arguments("wait_for_channel", lambda _: {"timeout": 1})


@fault
def waits_on_escape_sequences() -> None:
    vars(tools)["_joined"] = lambda pane: tmux("capture-pane", "-peJ", "-t", pane)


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

    _with_arguments("wait_for_text", with_a_helper)


@fault
def answers_in_turn() -> None:
    def take(self: Any, line: bytes) -> None:
        self._answer(json.loads(line), Event())

    protocol._Server.take = take  # type: ignore[method-assign]


@fault
def logs_for_ever_once_asked() -> None:
    original, levels = methods.Methods._call, []

    def call(self: methods.Methods, params: Json, level: object, cancelled: Event) -> Json:
        levels.append(level)
        return original(self, params, "debug" if "debug" in levels else level, cancelled)

    methods.Methods._call = call  # type: ignore[method-assign]


def _fill(folder: str) -> None:
    with Path(folder, "hoard").open("wb") as hoard:
        for _ in range(1024):  # where no back end sets a limit, this stops at 1 GiB
            hoard.write(bytes(2**20))


@fault
def fills_its_temporary_folder() -> None:
    _instead_of_listing(lambda: _fill(os.environ["TMPDIR"]))


@fault
def fills_its_home() -> None:
    _instead_of_listing(lambda: _fill(os.environ["HOME"]))
