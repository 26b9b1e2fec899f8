"""The choices of each convention that the reference server does not make by itself."""

import os
import re
import time
from collections.abc import Callable
from threading import Event
from typing import Any

from .. import arranging, echo, features, keys, methods, reading, running, tools, waiting
from ..patching import Work, _alter, _replace, alter_arguments, wrap_tool
from ..tmux import (
    Json,
    Refusal,
    capture_pane,
    find,
    find_living,
    find_taking_input,
    rows,
    tmux,
    unexpanded,
)
from ..tools import TOOLS, Function
from .base import change_command, habit, inputs_of, is_a_paste, refuse_if

_MOST_HISTORY_LINES = 1200

# Focus and placement


@habit
def splits_to_the_right() -> None:
    inputs_of("split")["properties"]["direction"]["default"] = "right"
    alter_arguments("split", lambda given: {"direction": given.get("direction", "right")})


@habit
def goes_to_a_new_pane() -> None:
    change_command("split-window", lambda words: ["-PF", *words[1:]])  # in place of -dPF


@habit
def goes_to_a_new_window() -> None:
    inputs_of("new_window")["properties"]["focus"]["default"] = True
    alter_arguments("new_window", lambda given: {"focus": given.get("focus", True)})


@habit
def goes_to_a_moved_window() -> None:
    change_command("move-window", lambda words: words[1:])  # without -d


@habit
def swaps_without_following() -> None:
    change_command("swap-pane", lambda words: ["-d", *words])


@habit
def swaps_the_other_way_round() -> None:
    def exchanged(words: list[str]) -> list[str]:
        _, source, _, destination = words
        return ["-s", destination, "-t", source]

    change_command("swap-pane", exchanged)


# Text


@habit
def joins_wrapped_lines() -> None:
    def joined(work: Work, given: Json) -> Json:
        result = work()
        history = given.get("history", False)
        text = capture_pane(result["pane"], history, "-pJ", given.get("generation") or "")
        return result | {"text": text}

    wrap_tool("capture", joined)


@habit
def trims_blank_rows() -> None:
    _alter("capture", lambda result: {"text": result["text"].rstrip("\n")})


@habit
def cuts_history_with_a_notice() -> None:
    def cut(result: Json) -> Json:
        lines = result["text"].split("\n")
        left_out = len(lines) - _MOST_HISTORY_LINES
        if left_out <= 0:
            return {}
        return {"text": "\n".join([f"[{left_out} lines left out]", *lines[left_out:]])}

    _alter("capture", cut)


@habit
def returns_the_screen_of_a_run() -> None:
    def with_its_surroundings(work: Work, given: Json) -> Json:
        result = work()
        if result["timed_out"] or result["truncated"] or "last_lines" in given:
            return result
        lines = capture_pane(given["pane"], history=True, flags="-pJ").split("\n")
        # The output is taken from the line on which the shell echoed what `run` typed.
        echoes = [at for at, line in enumerate(lines) if re.search(r" sh \S+/run *$", line)]
        if not echoes:  # the command has cleared the screen
            return result
        return result | {"output": "\n".join(lines[echoes[-1] :]).rstrip("\n")}

    wrap_tool("run", with_its_surroundings)


@habit
def runs_without_the_users_traps() -> None:
    original = running._script
    running._script = lambda command, mark, traps: original(command, mark, "/dev/null")
    TOOLS["run"].definition["description"] = "Run a shell command in a pane."


# Waits


@habit
def waits_on_bytes() -> None:
    def wait(cancelled: Event, **given: Any) -> Json:
        pane = given["pane"]
        stop = given.get("stop")
        generation = find_living(pane).generation
        for _ in waiting.polls(cancelled, given["timeout"]):
            find_living(pane, generation)
            printed = capture_pane(pane, history=True, flags="-peJ")
            printed = echo.without_echoes(re.sub(r" +\n", "\n", printed), pane, generation)
            if _pattern(given).search(printed):
                return {"pane": pane, "found": True}
            if stop and stop in printed:
                break
        return {"pane": pane, "found": False}

    _replace("wait_for_text", wait)


def _pattern(given: Json) -> re.Pattern[str]:
    return tools.matcher(given["text"], given.get("match_case", True), given.get("regex", False))


@habit
def waits_only_for_new_text() -> None:
    def wait(cancelled: Event, **given: Any) -> Json:
        pane = given["pane"]
        pattern = _pattern(given)
        generation = find_living(pane).generation

        def matches() -> int:
            shown = waiting.joined_text(pane, generation)
            return len(pattern.findall(echo.without_echoes(shown, pane, generation)))

        already = matches()
        if not already:
            return original(cancelled, **given)
        for _ in waiting.polls(cancelled, given["timeout"]):
            if matches() > already:
                return {"pane": pane, "found": True}
        return {"pane": pane, "found": False}

    original: Function = _replace("wait_for_text", wait)


@habit
def matches_its_own_echo() -> None:
    echo.without_echoes = lambda shown, pane, generation: shown
    TOOLS["wait_for_text"].definition["description"] = "Wait until a pane shows some text."


@habit
def waits_out_a_dead_pane() -> None:
    def wait(cancelled: Event, **given: Any) -> Json:
        began = time.monotonic()
        try:
            return original(cancelled, **given)
        except Refusal as refusal:
            if refusal.code != "pane_died":
                raise
        cancelled.wait(began + given["timeout"] - time.monotonic())
        return {"pane": given["pane"], "found": False}

    original: Function = _replace("wait_for_text", wait)


# Input


@habit
def types_in_whichever_tmux_is_there() -> None:
    keys.own_generation = lambda row: None


@habit
def leaves_its_waiter_on_the_channel() -> None:
    waiting.withdraw = lambda waiter, channel: None


@habit
def ends_tmux_without_waiting() -> None:
    arranging.await_exit = lambda pid: None


@habit
def lets_a_mode_take_keys() -> None:
    def typed(work: Work, given: Json) -> Json:
        if is_a_paste(given) or not find_taking_input(given["pane"]).in_mode:
            return work()
        tmux("send-keys", "-l", "-t", given["pane"], "--", given["text"])
        return {"pane": given["pane"]}

    wrap_tool("send_text", typed)


@habit
def keeps_keys_to_one_pane() -> None:
    def pressed_alone(work: Work, given: Json) -> Json:
        if not find("pane", given["pane"]).synchronized:
            return work()
        option = ["-t", given["pane"], "synchronize-panes"]
        own_value = tmux("show-options", "-pv", *option).strip()
        tmux("set-option", "-p", *option, "off")
        try:
            return work()
        finally:
            if own_value:
                tmux("set-option", "-p", *option, own_value)
            else:
                tmux("set-option", "-pu", *option)

    def unspread(given: Json) -> Json:
        if is_a_paste(given):
            return {}
        return {"spread": False}

    alter_arguments("send_text", unspread)
    wrap_tool("press_key", pressed_alone)


@habit
def brackets_a_paste() -> None:
    def by_default(given: Json) -> Json:
        return {"bracket": given.get("bracket", is_a_paste(given))}

    del inputs_of("send_text")["properties"]["bracket"]["default"]  # it depends on the call
    inputs_of("paste_buffer")["properties"]["bracket"]["default"] = True
    alter_arguments("send_text", by_default)
    alter_arguments("paste_buffer", by_default)


# Names and targets


@habit
def refuses_to_list_nothing() -> None:
    refuse_if(lambda _: not rows(), "no tmux is running", "list_panes")


@habit
def refuses_dotted_names() -> None:
    def is_dotted(given: Json) -> bool:
        if given.get("kind", "session") != "session":
            return False
        return "." in given["name"] or ":" in given["name"]

    refuse_if(is_dotted, "a session's name has no dot or colon", "create_session", "rename")


@habit
def starts_elsewhere_without_a_directory() -> None:
    def start_in(directory: str | None) -> list[str]:
        if directory is None:
            return []
        return ["-c", unexpanded(directory)]  # with no check that it exists

    tools.start_in = start_in


@habit
def takes_an_empty_id_for_the_current() -> None:
    def with_current_for_empty_ids(arguments: Json) -> Json:
        given = dict(arguments)
        for key, entity in (("pane", "pane"), ("id", given.get("kind"))):
            if given.get(key) == "" and entity in ("session", "window", "pane"):
                given[key] = tmux("display-message", "-p", f"#{{{entity}_id}}").strip()
        return original(given)

    original: Callable[[Json], Json] = vars(methods)["with_ids"]
    vars(methods)["with_ids"] = with_current_for_empty_ids


@habit
def takes_a_socket_with_each_call() -> None:
    folder = f"{os.environ['TMUX_TMPDIR']}/tmux-{os.getuid()}"
    os.environ.setdefault("REFERENCE_SOCKET", f"{folder}/default")

    def on_that_socket(arguments: Json) -> Json:
        given = dict(arguments)
        if "socket" in given:
            os.environ["REFERENCE_SOCKET"] = f"{folder}/{given.pop('socket')}"
        return original(given)

    for name in TOOLS:
        inputs_of(name)["properties"]["socket"] = {"type": "string"}
    original: Callable[[Json], Json] = vars(methods)["with_ids"]
    vars(methods)["with_ids"] = on_that_socket
    vars(reading)["with_ids"] = on_that_socket  # for the calls of a batch


@habit
def does_not_guard_its_caller() -> None:
    os.environ.pop("TMUX", None)


@habit
def lists_no_capabilities() -> None:
    features.CAPABILITIES_URI = ""
