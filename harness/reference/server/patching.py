"""The ways in which a fault or a habit changes the server, before it starts to serve."""

from collections.abc import Callable
from threading import Event
from typing import Any

from . import methods
from .tmux import Json
from .tools import TOOLS, Function

Work = Callable[[], Json]  # does what the tool would have done, and returns its reply


def _replace(name: str, function: Function) -> Function:
    """Give a tool another body, and return the one it had."""
    original = TOOLS[name].function
    TOOLS[name] = TOOLS[name]._replace(function=function)
    return original


def _alter(name: str, change: Callable[[Json], Json]) -> None:
    """Have a tool do its work. `change` then gets its reply, and returns the keys to overwrite."""

    def altered(cancelled: Event, **arguments: Any) -> Json:
        result = original(cancelled, **arguments)
        return result | change(result)

    original = _replace(name, altered)


def alter_arguments(name: str, change: Callable[[Json], Json]) -> None:
    """Before a tool does its work, `change` gets its arguments and returns those to overwrite."""

    def with_other_arguments(cancelled: Event, **given: Any) -> Json:
        arguments = given | change(given)
        return original(cancelled, **arguments)

    original = _replace(name, with_other_arguments)


def wrap_tool(name: str, wrapper: Callable[[Work, Json], Json]) -> None:
    """`wrapper` gets a function that does the tool's work, and the arguments. It replies."""

    def wrapped(cancelled: Event, **given: Any) -> Json:
        return wrapper(lambda: original(cancelled, **given), given)

    original = _replace(name, wrapped)


def alter_listed_panes(change: Callable[[list[Json]], list[Json]]) -> None:
    """`change` gets each page that list_panes would reply with, and returns another."""
    _alter("list_panes", lambda result: {"panes": change(result["panes"])})


def alter_results(change: Callable[[Json, Json], Json]) -> None:
    """`change` gets each request of any method and its result, and returns the result to send."""
    original = methods.Methods.result

    def altered(self: methods.Methods, request: Json, cancelled: Event) -> Json | None:
        result = original(self, request, cancelled)
        if not result:
            return result
        return change(request, result)

    methods.Methods.result = altered  # type: ignore[method-assign]
