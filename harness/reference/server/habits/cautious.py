"""Habits of a server that refuses wherever it may."""

import re
from threading import Event

from .. import methods, reading
from ..patching import _alter, _replace
from ..tmux import ROW_TYPES, Json, Refusal, capture_pane, find, rows, tmux
from ..tools import TOOLS, RegisteredTool, offered, tool, toolset_of
from .base import add_to_description, habit, inputs_of, is_a_paste, outputs_of, refuse_if

_INPUT_TOOLS = ("send_text", "press_key", "paste_buffer", "run")
_FREE_TEXT = ("name", "window_name", "title", "text", "value", "command", "session", "id")
_LIKE_SYNTAX = re.compile(r"\A[-~]|;\Z|#[{\[]|\t")
_LONGEST_PASTE = 100_000
_LONGEST_SCREEN = 30_000
_MOST_KEYS = 16_000
_MOST_OUTPUT_LINES = 40


@habit
def refuses_what_looks_like_syntax() -> None:
    def looks_like_syntax(given: Json) -> bool:
        if "\n" in given.get("text", ""):
            return False  # lines with tabs in them are ordinary text to paste
        texts = [given.get(key, "") for key in (*_FREE_TEXT, "directory")]
        return any(_LIKE_SYNTAX.search(text) for text in texts)

    refuse_if(looks_like_syntax, "tmux or a shell could take that for syntax", *TOOLS)


@habit
def will_not_start_below_its_floor() -> None:
    if tmux("-V").split()[1] < "3.2":
        raise SystemExit("tmux 3.2 or newer is needed")


@habit
def refuses_very_long_text() -> None:
    def is_too_long(given: Json) -> bool:
        longest = _LONGEST_PASTE if is_a_paste(given) else _MOST_KEYS
        return len(given["text"]) > longest

    refuse_if(is_too_long, "that is too long", "send_text")


@habit
def refuses_input_in_a_mode() -> None:
    def is_in_a_mode(given: Json) -> bool:
        return find("pane", given["pane"]).in_mode

    refuse_if(is_in_a_mode, "the pane is in a mode", *_INPUT_TOOLS)


@habit
def refuses_synchronized_input() -> None:
    def is_synchronized(given: Json) -> bool:
        return find("pane", given["pane"]).synchronized

    refuse_if(is_synchronized, "the pane is synchronized with others", *_INPUT_TOOLS)


@habit
def refuses_input_where_a_person_is() -> None:
    def is_watched(given: Json) -> bool:
        session = find("pane", given["pane"]).session
        return "0" in tmux("list-clients", "-t", session, "-F", "#{client_control_mode}").split()

    refuse_if(is_watched, "a person is attached to that session", *_INPUT_TOOLS)


@habit
def refuses_to_run_before_a_prompt() -> None:
    def has_no_prompt(given: Json) -> bool:
        row = find("pane", given["pane"])
        if row["cursor_x"] or row["command"] not in ("sh", "bash", "tmux: client", "tmux"):
            return False
        return "$" not in capture_pane(row.pane, history=True)

    refuse_if(has_no_prompt, "the pane's shell is not ready", "run")


@habit
def refuses_a_split_that_would_end_at_once() -> None:
    def does_nothing(given: Json) -> bool:
        return given.get("command") in ("true", "false", "exit", ":")

    refuse_if(does_nothing, "that command would leave no pane", "split")


@habit
def refuses_a_whole_batch() -> None:
    def has_a_write(given: Json) -> bool:
        writes = [name for name in offered() if toolset_of(name) != "inspect"]
        return any(isinstance(call, dict) and call.get("tool") in writes for call in given["calls"])

    refuse_if(has_a_write, "a batch may hold only reads", "read_batch")


@habit
def describes_limits_on_text() -> None:
    def is_outside(given: Json) -> bool:
        return not re.fullmatch(r"[!-~]{3,64}", given["variable"])

    add_to_description("set_environment", "A name is 3 to 64 visible ASCII characters.")
    refuse_if(is_outside, "a name is 3 to 64 visible ASCII characters", "set_environment")


@habit
def describes_limits_on_numbers() -> None:
    add_to_description("set_height", "The height is from 2 to 20 rows.")
    refuse_if(lambda given: not 2 <= given["height"] <= 20, "that is no height", "set_height")


@habit
def has_limits_in_its_schemas() -> None:
    inputs_of("set_title")["properties"]["title"]["pattern"] = "^[^#%]*$"
    refuse_if(lambda given: set("#%") & set(given["title"]), "a title has no # or %", "set_title")
    inputs_of("resize_window")["properties"]["width"]["minimum"] = 50
    refuse_if(lambda given: given.get("width", 50) < 50, "that is too narrow", "resize_window")


@habit
def cannot_pipe_on_this_system() -> None:
    def refuse(_: Event, **given: object) -> Json:
        raise Refusal("this system cannot pipe a pane", "unsupported")

    _replace("pipe", refuse)


@habit
def cuts_long_output() -> None:
    def cut(result: Json) -> Json:
        lines = result["output"].splitlines(keepends=True)
        if len(lines) <= _MOST_OUTPUT_LINES:
            return {}
        return {"output": "".join(lines[-_MOST_OUTPUT_LINES:]), "truncated": True}

    _alter("run", cut)


@habit
def needs_a_direction() -> None:
    inputs_of("split")["required"].append("direction")


@habit
def needs_a_name_for_a_window() -> None:
    inputs_of("new_window")["required"].append("name")


@habit
def runs_only_by_a_panes_id() -> None:
    def check(called: RegisteredTool, arguments: Json) -> None:
        original(called, arguments)
        if called.definition["name"] == "run" and not arguments["pane"].startswith("%"):
            raise Refusal(f"{arguments['pane']!r} is no pane's id", "invalid_arguments")

    original = vars(methods)["check_arguments"]
    vars(methods)["check_arguments"] = check


@habit
def has_no_tool_to_end_tmux() -> None:
    del TOOLS["kill_server"]


@habit
def asks_which_session_is_meant() -> None:
    @tool(ROW_TYPES, read_only=True)
    def first_pane(_: Event, session: str = "") -> Json:
        """Describe a session's first pane. The session may be left out if there is only one."""
        sessions = {row.session for row in rows()}
        if not session and len(sessions) != 1:
            raise Refusal(f"there are {len(sessions)} sessions: which one is meant?")
        return find("session", session or sessions.pop()).reply


@habit
def waits_under_no_full_screen_program() -> None:
    def is_full_screen(given: Json) -> bool:
        pane = find("pane", given["pane"]).pane
        return tmux("display-message", "-p", "-t", pane, "#{alternate_on}").strip() == "1"

    refuse_if(is_full_screen, "a full-screen program has the pane", "wait_for_text")


@habit
def cuts_a_very_large_screen() -> None:
    def cut(result: Json) -> Json:
        if len(result["text"]) <= _LONGEST_SCREEN:
            return {}
        _, _, whole_lines = result["text"][-_LONGEST_SCREEN:].partition("\n")
        return {"text": whole_lines, "truncated": True}

    outputs_of("capture")["properties"]["truncated"] = {"type": "boolean"}
    _alter("capture", cut)


@habit
def batches_no_waits() -> None:
    original = reading._run_batched_call

    def unless_it_waits(cancelled: Event, call: object, allowed: set[str]) -> Json:
        return original(cancelled, call, {name for name in allowed if not TOOLS[name].waits})

    reading._run_batched_call = unless_it_waits


@habit
def spares_a_watched_session() -> None:
    def is_watched(given: Json) -> bool:
        if given["kind"] != "session":
            return False
        watched = tmux("list-clients", "-F", "#{?client_control_mode,,#{session_id}}").split()
        return find("session", given["id"]).session in watched

    refuse_if(is_watched, "somebody is watching that session", "kill")
