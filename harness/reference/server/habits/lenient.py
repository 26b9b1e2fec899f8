"""Habits of a server that makes the best of a request, or does the work in another way."""

import atexit
import itertools
import json

from .. import methods
from ..patching import Work, _alter, alter_arguments, wrap_tool
from ..tmux import THEN, Json, Refusal, find, rows, tmux
from ..tools import TOOLS, RegisteredTool
from .base import add_to_description, change_command, habit, inputs_of, is_a_paste, outputs_of

_LARGEST_BATCH = 200_000


@habit
def ignores_an_unknown_argument() -> None:
    def check(called: RegisteredTool, arguments: Json) -> None:
        for name in arguments.keys() - called.definition["inputSchema"]["properties"].keys():
            del arguments[name]
        original(called, arguments)

    for name in TOOLS:
        del inputs_of(name)["additionalProperties"]
    original = vars(methods)["check_arguments"]
    vars(methods)["check_arguments"] = check


@habit
def chooses_a_name_for_an_empty_one() -> None:
    numbers = itertools.count(1)
    add_to_description("create_session", "If the name is empty, one is chosen.")
    alter_arguments(
        "create_session", lambda given: {"name": given["name"] or f"unnamed-{next(numbers)}"}
    )


@habit
def names_buffers_itself() -> None:
    alter_arguments("load_buffer", lambda given: {"name": f"reference_{given['name']}"})


@habit
def takes_a_session_for_a_filter() -> None:
    def filtered(work: Work, _: Json) -> Json:
        try:
            return work()
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
        return {"panes": [], "next": None}

    add_to_description("list_panes", "The id is a filter: one that nothing has matches no pane.")
    wrap_tool("list_panes", filtered)


@habit
def sizes_a_session_itself() -> None:
    def with_a_size(given: Json) -> Json:
        return {"width": given.get("width", 132), "height": given.get("height", 43)}

    alter_arguments("create_session", with_a_size)


@habit
def starts_a_pane_where_its_neighbour_is() -> None:
    def beside_it(given: Json) -> Json:
        its_directory = find("pane", given["pane"])["path"] or None
        return {"directory": given.get("directory", its_directory)}

    alter_arguments("split", beside_it)


@habit
def goes_to_a_new_window_and_back() -> None:
    def there_and_back(words: list[str]) -> list[str]:
        if words[0] != "-dPF":
            return words
        # Both go in one line. Between two, the user could go to a window of their own.
        session = words[words.index("-t") + 1]
        return ["-PF", *words[1:], THEN, "last-window", "-t", session]

    change_command("new-window", there_and_back)


@habit
def pastes_line_feeds_as_returns() -> None:
    def pasted(given: Json) -> Json:
        if not is_a_paste(given):
            return {}
        return {"text": given["text"].replace("\n", "\r")}

    alter_arguments("send_text", pasted)


@habit
def begins_to_follow_with_the_screen() -> None:
    def followed(work: Work, given: Json) -> Json:
        result = work()
        if given.keys() & {"cursor", "last_lines"}:
            return result
        return result | {"text": tmux("capture-pane", "-p", "-t", given["pane"])}

    wrap_tool("follow", followed)


@habit
def keeps_values_to_itself() -> None:
    def without_values(result: Json) -> Json:
        for variable in result["variables"]:
            del variable["value"]
        return {}

    _alter("show_environment", without_values)


@habit
def removes_its_own_sessions_at_exit() -> None:
    made: list[Json] = []

    def remember(result: Json) -> Json:
        made.append(result)
        return {}

    def remove() -> None:
        for reply in made:
            try:
                find("session", reply["session"], reply["generation"])
                tmux("kill-session", "-t", reply["session"])
            except Refusal as refusal:  # it is gone, or tmux has been restarted
                if refusal.code == "tmux_stalled":
                    return  # waiting again for each of the rest would hold up the exit

    _alter("create_session", remember)
    atexit.register(remove)


@habit
def takes_a_missing_buffer_for_deleted() -> None:
    def deleted(work: Work, given: Json) -> Json:
        if given["buffer"] in tmux("list-buffers", "-F", "#{buffer_name}").split("\n"):
            return work()
        return {"buffer": given["buffer"]}

    wrap_tool("delete_buffer", deleted)


@habit
def takes_the_start_of_a_name() -> None:
    def completed(given: Json) -> Json:
        start = given["id"]
        names = {row.session_name for row in rows()}
        fitting = [name for name in names if start and name.startswith(start)]
        if given["kind"] == "session" and len(fitting) == 1:
            return {"id": fitting[0]}
        return {}

    add_to_description("kill", "The start of a session's name will do, if only one has it.")
    alter_arguments("kill", completed)


@habit
def leaves_replies_out_of_a_large_batch() -> None:
    def cut(result: Json) -> Json:
        dropped = 0
        for row in result["results"]:
            if len(json.dumps(result)) > _LARGEST_BATCH and "reply" in row:
                dropped += len(json.dumps(row.pop("reply")))
        return {"truncated": dropped > 0, "dropped": dropped}

    properties = outputs_of("read_batch")["properties"]
    properties.update(truncated={"type": "boolean"}, dropped={"type": "integer"})
    _alter("read_batch", cut)
