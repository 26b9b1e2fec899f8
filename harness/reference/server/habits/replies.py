"""Other right ways to word a reply, and to speak MCP."""

import json
import sys
from collections.abc import Callable
from threading import Event

from .. import features, methods, protocol
from ..features import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError
from ..methods import dig
from ..patching import Work, _alter, alter_listed_panes, alter_results, wrap_tool
from ..tmux import Json, Refusal
from ..tools import TOOLS
from .base import habit, outputs_of

_TOOLS_A_PAGE = 7


@habit
def lists_the_newest_first() -> None:
    _alter("list_panes", lambda result: {"panes": result["panes"][::-1]})


# Verdicts


@habit
def reports_an_end_in_a_field() -> None:
    def waited(work: Work, given: Json) -> Json:
        try:
            return work() | {"ended": False}
        except Refusal as refusal:
            if refusal.code != "pane_died":
                raise
        return {"found": False, "ended": True}

    outputs_of("wait_for_channel")["properties"]["ended"] = {"type": "boolean"}
    wrap_tool("wait_for_channel", waited)


@habit
def reports_a_run_without_a_status() -> None:
    def ran(work: Work, given: Json) -> Json:
        try:
            return work()
        except Refusal as refusal:
            if refusal.code not in ("pane_died", "not_found"):
                raise
        nothing = {"output": "", "truncated": False, "exit_status": None, "timed_out": False}
        return {"pane": given["pane"], **nothing}

    wrap_tool("run", ran)


@habit
def reports_a_timeout_as_an_error() -> None:
    def unless_late(result: Json) -> Json:
        waited_in_vain = result.get("found") is False and not result.get("ended")
        if result.get("timed_out") or waited_in_vain:
            raise Refusal("the time is up", "timeout")
        return {}

    for name in ("wait_for_text", "wait_for_channel", "run"):
        _alter(name, unless_late)


@habit
def says_not_done_without_an_error() -> None:
    def pressed(work: Work, given: Json) -> Json:
        try:
            return work() | {"sent": True}
        except Refusal as refusal:
            return {"pane": given["pane"], "sent": False, "reason": str(refusal)}

    outputs_of("press_key")["properties"]["sent"] = {"type": "boolean"}
    wrap_tool("press_key", pressed)


# Shapes


@habit
def leaves_out_false_flags() -> None:
    def without_false(panes: list[Json]) -> list[Json]:
        shortened = []
        for row in panes:
            shortened.append({key: value for key, value in row.items() if value is not False})
        return shortened

    alter_listed_panes(without_false)


@habit
def needs_a_second_call_for_the_facts() -> None:
    outputs_of("set_title").update(properties={}, required=[])
    wrap_tool("set_title", lambda work, _: {"title_set": bool(work())})


def _answer_in_text(name: str, wording: Callable[[Json], str]) -> None:
    """Have a tool give no structured result, but only this text."""

    def reworded(request: Json, result: Json) -> Json:
        if request["method"] == "tools/call" and dig(request, "params", "name") == name:
            value = result.pop("structuredContent")
            if not result["isError"]:
                result["content"] = [{"type": "text", "text": wording(value)}]
        return result

    del TOOLS[name].definition["outputSchema"]
    alter_results(reworded)


@habit
def answers_in_json_text() -> None:
    _answer_in_text("show_hooks", lambda value: json.dumps(value, indent=2))


@habit
def answers_in_bare_text() -> None:
    _answer_in_text("expand", lambda value: value["text"])


@habit
def answers_in_lines() -> None:
    _answer_in_text("capture_rows", lambda value: value["text"])


@habit
def answers_with_json_in_a_sentence() -> None:
    _answer_in_text("find_corner", lambda value: f"That corner has {json.dumps(value)}.")


@habit
def gives_a_wrapped_list_bare_in_text() -> None:
    def unwrapped(_: Json, result: Json) -> Json:
        values = list(result.get("structuredContent", {}).values())
        if len(values) == 1 and isinstance(values[0], list):
            result["content"] = [{"type": "text", "text": json.dumps(values[0])}]
        return result

    alter_results(unwrapped)


@habit
def adds_prose_to_structured_content() -> None:
    def with_prose(request: Json, result: Json) -> Json:
        if "structuredContent" in result:
            outcome = "failed" if result["isError"] else "is done"
            prose = f"The call of {dig(request, 'params', 'name')} {outcome}."
            result["content"].insert(0, {"type": "text", "text": prose})
        return result

    alter_results(with_prose)


@habit
def describes_an_error_in_meta() -> None:
    def moved(_: Json, result: Json) -> Json:
        if result.get("isError") and "structuredContent" in result:
            result["_meta"] = result.get("_meta", {}) | result.pop("structuredContent")
        return result

    alter_results(moved)


@habit
def leaves_out_is_error() -> None:
    def shortened(_: Json, result: Json) -> Json:
        if result.get("isError") is False:
            del result["isError"]
        return result

    alter_results(shortened)


# The protocol


@habit
def lists_its_tools_in_pages() -> None:
    original = methods.page

    def page(key: str, items: list[object], params: Json, size: int = 100) -> Json:
        if key == "tools":
            size = _TOOLS_A_PAGE
        return original(key, items, params, size)

    methods.page = page


@habit
def has_one_code_for_a_missing_resource() -> None:
    original = features.read_resource
    features.read_resource = lambda uri, missing_code: original(uri, INVALID_PARAMS)


@habit
def has_no_prompts_or_logs() -> None:
    original = methods.Methods.result

    def result(self: methods.Methods, request: Json, cancelled: Event) -> Json | None:
        if request["method"].startswith(("prompts/", "logging/")):
            raise ProtocolError(METHOD_NOT_FOUND, "Method not found")
        return original(self, request, cancelled)

    del methods._CAPABILITIES["prompts"], methods._CAPABILITIES["logging"]
    methods.Methods.result = result  # type: ignore[method-assign]
    notify = methods.Methods._notify

    def unless_a_log(self: methods.Methods, name: str, **params: object) -> None:
        if name != "message":
            notify(self, name, **params)

    methods.Methods._notify = unless_a_log  # type: ignore[method-assign]


@habit
def stops_at_an_older_revision() -> None:
    """Up to 2025-06-18, arguments that break the schema are a protocol error."""

    def as_then(request: Json, result: Json) -> Json:
        if dig(result, "structuredContent", "error", "code") == "invalid_arguments":
            raise ProtocolError(INVALID_PARAMS, result["structuredContent"]["error"]["message"])
        return result

    vars(methods)["LEGACY"] = methods.LEGACY[:-1]
    alter_results(as_then)


def _on_discovery(action: Callable[[Json], None]) -> None:
    """Do this in place of serving any request of the modern kind."""
    original = protocol.Dispatcher._answer

    def answer(self: protocol.Dispatcher, message: Json, cancelled: Event) -> None:
        if dig(message, "params", "_meta", methods._META + "protocolVersion"):
            action(message)
        else:
            original(self, message, cancelled)

    protocol.Dispatcher._answer = answer  # type: ignore[method-assign]


@habit
def knows_no_discovery() -> None:
    error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
    _on_discovery(lambda message: protocol._send({"id": message.get("id"), "error": error}))


@habit
def exits_on_discovery() -> None:
    _on_discovery(lambda _: sys.exit("the first request must be initialize"))
