"""Habits that bear on what a call leaves out, and on what it asks for at the edges."""

from collections.abc import Iterable
from functools import partial
from threading import Event
from typing import Any

from ..patching import Work, _replace, alter_arguments, wrap_tool
from ..tmux import Json, Refusal, tmux
from ..tools import TOOLS, Function
from .base import add_to_description, habit, inputs_of

_ENDING_TOOLS = {"kill", "respawn"}
# For the others, a call with no id is about tmux as a whole.
_TOOLS_WITH_A_KIND = ("kill", "rename", "describe", "list_panes", "search")
_ENTITY_OF = {"pane": "pane", "source": "pane", "window": "window", "session": "session"}
_MOST_LINES = 200


def _current(entity: str) -> str:
    return tmux("display-message", "-p", f"#{{{entity}_id}}").strip()


def _current_targets(keys: list[str], given: Json) -> Json:
    """The current thing, for each of these arguments that was not given."""
    targets = {}
    for key in keys:
        entity = _ENTITY_OF.get(key) or given.get("kind")
        if key not in given and entity in ("pane", "window", "session"):
            targets[key] = _current(entity)
    return targets


def _take_the_current_target(names: Iterable[str]) -> None:
    for name in names:
        required = inputs_of(name)["required"]
        keys = [key for key in required if key in _ENTITY_OF]
        if name in _TOOLS_WITH_A_KIND:
            keys.append("id")
        if keys:
            required[:] = [key for key in required if key not in keys]
            add_to_description(name, "With no target, it acts on the current one.")
            alter_arguments(name, partial(_current_targets, keys))


@habit
def takes_the_current_target() -> None:
    _take_the_current_target(TOOLS.keys() - _ENDING_TOOLS)


@habit
def ends_the_current_target() -> None:
    _take_the_current_target(list(TOOLS))


@habit
def states_a_default_only_in_words() -> None:
    del inputs_of("read_batch")["properties"]["on_error"]["default"]
    add_to_description("read_batch", "Unless it is told otherwise, it stops at an error.")


@habit
def takes_zero_lines_literally() -> None:
    def with_no_lines(work: Work, given: Json) -> Json:
        reply = work()
        if given.get("last_lines") != 0:
            return reply
        dropped = len(reply["text"].split("\n"))
        return reply | {"text": "", "truncated": True, "dropped": dropped}

    for name in ("snapshot", "show_buffer", "follow"):
        del inputs_of(name)["properties"]["last_lines"]["default"]
        wrap_tool(name, with_no_lines)


@habit
def cuts_every_long_reply() -> None:
    def with_a_limit(key: str, given: Json) -> Json:
        return {key: given.get(key, _MOST_LINES)}

    limited = {"snapshot": "last_lines", "show_buffer": "last_lines", "follow": "last_lines"}
    for name, key in (limited | {"search": "most_lines"}).items():
        inputs_of(name)["properties"][key]["default"] = _MOST_LINES
        alter_arguments(name, partial(with_a_limit, key))


@habit
def starts_afresh_at_a_strange_cursor() -> None:
    def follow(cancelled: Event, **given: Any) -> Json:
        try:
            return original(cancelled, **given)
        except Refusal as refusal:
            if "no cursor" not in str(refusal):
                raise
        del given["cursor"]
        return original(cancelled, **given) | {"missed": True}

    original: Function = _replace("follow", follow)
