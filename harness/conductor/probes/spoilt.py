"""Make a valid call again and again, each time with one argument spoilt by its tool's own schema.

Such a call may be refused, or done in any way. It only has to be answered, with no exception.
"""

import json
from collections.abc import Iterator
from typing import Any

from harness.adapters import published
from harness.adapters.published import PublishedSchema
from harness.adapters.requests import placeholders_in, target_placeholders
from harness.conductor.operate import tool_call
from harness.conductor.probes.asking import ask, listening, properties_of, required_by
from harness.conductor.stage import Stage
from harness.contract.operations import operations
from harness.model.recording import StepLog
from harness.model.scenario import operation_of
from harness.model.stored import Record
from harness.model.wire import Exchange, dig
from harness.support.files import Json

LABEL = "spoilt"
_TIMEOUT_SECONDS = 1  # in place of the valid call's, since nothing comes for a wait to find
_GRACE_SECONDS = 2
_LONG_TEXT = "x" * 2000
_MOST_CHANGES_IN_A_TOKEN = 48


class EachArgumentOptions(Record, frozen=True):
    """The `with` table of `each_argument`."""

    op: str  # its last call that succeeded is the one to spoil


def each_argument(stage: Stage, options: EachArgumentOptions) -> None:
    """Send the spoilt calls. They may do anything to tmux, so no step should follow."""
    valid = _last_success(stage, options.op)
    if valid is None:
        return
    mapping = stage.surface.operations[options.op]
    waits = "timeout" in valid.values
    values = valid.values | {"timeout": _TIMEOUT_SECONDS} if waits else valid.values
    params = tool_call(mapping, 0, values)

    requests = []
    for argument, arguments in _spoilt_calls(stage, options.op, params):
        stage.observe_another("spoilt", argument)
        requests.append(params | {"arguments": arguments})
    if not waits:
        for request in requests:
            ask(stage.server, "tools/call", request, LABEL)
    elif operations()[options.op].kind == "read":
        _ask_for_a_while(stage, requests)  # together, since each may wait its time out
    else:
        for request in requests:
            _ask_for_a_while(stage, [request])


def _last_success(stage: Stage, name: str) -> StepLog | None:
    """The last step that made this operation in one call of a tool, which was not refused."""
    for exchange in reversed(stage.server.conversation.exchanges):
        if exchange.line.part is None or exchange.line.step is None:
            continue
        step = stage.recording.steps[exchange.line.step]
        if operation_of(step.spec) == name and exchange.tool and exchange.succeeded:
            return step if len(stage.surface.operations[name].calls) == 1 else None
    return None


def _ask_for_a_while(stage: Stage, requests: list[Json]) -> None:
    """Cancel those that go on for long, since a port may take a timeout of 0 or -1 for none."""
    server = listening(stage.server)
    sent: list[Exchange] = []
    for request in requests:
        sent.append(server.request("tools/call", request, label=LABEL, optional=True))
    server.await_rest()
    server.until(lambda: all(each.response for each in sent), _TIMEOUT_SECONDS + _GRACE_SECONDS)
    for exchange in sent:
        if exchange.response is None:
            server.notify("notifications/cancelled", {"requestId": exchange.request["id"]})
    server.barrier()


def _spoilt_calls(stage: Stage, name: str, params: Json) -> Iterator[tuple[str, Json]]:
    """Each is the name of the tool's argument that is spoilt, and all the call's arguments."""
    tool = dig(stage.server.tools, params["name"])
    schema = PublishedSchema(dig(tool, "inputSchema"))
    templates = stage.surface.operations[name].calls[0].arguments
    targets = target_placeholders(operations()[name]).keys()
    tokens = stage.knowledge.variables().values()
    given = params["arguments"]
    for key in properties_of(tool):
        used = placeholders_in(templates.get(key))
        forms = schema.place([key]).forms
        if key in given and key not in required_by(tool) and "timeout" not in used:
            yield key, {other: value for other, value in given.items() if other != key}
        if used & targets:
            continue  # the worlds try wrong targets
        if isinstance(given.get(key), str) and given[key] in tokens:
            wrong = _damaged(given[key])
        else:
            # Text that no operation gives may name a socket or a path, so it is left alone.
            wrong = _by_schema(forms, given.get(key)) + (_like(given.get(key)) if used else [])
        for value in wrong:
            yield key, given | {key: value}


def _by_schema(forms: list[Json], given: Any) -> list[Any]:
    """Each other choice of a fixed set, and the least of each type that the argument may have."""
    usual = published.default_in(forms) if given is None else given
    values: list[Any] = []
    for form in forms:
        types = form.get("type")
        if not isinstance(types, list):
            types = [types]
        values += published.choices_of(form)
        if "boolean" in types:
            values += [True, False]
        if "integer" in types or "number" in types:
            values += [0, -1]
        if "array" in types:
            values.append([])
        if "null" in types:
            values.append(None)
    return [value for value in values if value != usual]


def _like(given: Any) -> list[Any]:
    """Wrong values that are made from the right one."""
    if isinstance(given, str):
        return ["", " ", "-?", _LONG_TEXT]
    if isinstance(given, list) and given:
        return [[first, *given[1:]] for first in _like(given[0])]
    if isinstance(given, dict):
        misspelt = {f"{key}x": value for key, value in given.items()}
        text = json.dumps(given)  # some clients send an object so
        flags = [given | {key: "-?"} for key, value in given.items() if isinstance(value, str)]
        return [{}, misspelt, *flags, text, text[:-1], "[]"]
    return []


def _damaged(token: str) -> list[str]:
    """A token that a reply gave: cut short, and with one character changed at many places."""
    damaged = ["", token[: len(token) // 2]]
    stride = max(6, len(token) // _MOST_CHANGES_IN_A_TOKEN)
    for place in range(0, len(token), stride):
        other = chr(ord(token[place]) ^ 1)
        if not other.isalnum():
            other = "a"
        damaged.append(token[:place] + other + token[place + 1 :])
    return damaged
