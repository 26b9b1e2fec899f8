"""How a habit is registered, and the ways in which one changes the server."""

from collections.abc import Callable

from .. import tmux
from ..patching import Work, wrap_tool
from ..tmux import Json, Refusal
from ..tools import TOOLS

HABITS: dict[str, Callable[[], None]] = {}


def habit(function: Callable[[], None]) -> Callable[[], None]:
    """Register a habit under the function's name, with dashes. Calling it changes the server."""
    HABITS[function.__name__.replace("_", "-")] = function
    return function


def refuse_if(is_unwanted: Callable[[Json], object], message: str, *names: str) -> None:
    """Have these tools refuse some arguments, before they do anything."""

    def guarded(work: Work, given: Json) -> Json:
        if is_unwanted(given):
            raise Refusal(message)
        return work()

    for name in names:
        wrap_tool(name, guarded)


def change_command(verb: str, change: Callable[[list[str]], list[str]]) -> None:
    """Change the words that follow `verb`, in every tmux command that begins with it."""
    original = tmux.command

    def command(*words: str, socket: str = "") -> list[str]:
        if words[0] == verb:
            return original(verb, *change(list(words[1:])), socket=socket)
        return original(*words, socket=socket)

    tmux.command = command


def is_a_paste(given: Json) -> bool:
    """Whether send_text was called to paste. The adapter gives `spread` only to send keys."""
    return "spread" not in given


def inputs_of(name: str) -> Json:
    """The tool's inputSchema, to change in place."""
    schema: Json = TOOLS[name].definition["inputSchema"]
    return schema


def outputs_of(name: str) -> Json:
    """The tool's outputSchema, to change in place."""
    schema: Json = TOOLS[name].definition["outputSchema"]
    return schema


def add_to_description(name: str, sentence: str) -> None:
    TOOLS[name].definition["description"] += f" {sentence}"
