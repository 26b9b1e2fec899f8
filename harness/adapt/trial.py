"""What trying one proposal can come to, and the steps that all trials share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.adapt.lab import Lab, Reply
from harness.adapt.paths import Found, find_facts, payload, truth_of
from harness.adapters.replies import Answer, read_answer
from harness.adapters.requests import NotInTable, placeholders_in
from harness.model.adapter import Surface
from harness.model.stored import from_json
from harness.model.tmux import ENTITIES
from harness.support.files import Json


class Rejected(Exception):
    """The call is not the operation. The reason is worded to follow the tool's name."""


class CallRefused(Rejected):
    """The server would not make the call."""


@dataclass
class Tried:
    """A mapping with its results. With doubts, the server claimed what tmux does not show."""

    mapping: Json
    doubts: list[str] = field(default_factory=list)
    conventions: Json = field(default_factory=dict)
    omitted: str = ""  # arguments that the tool seems to take and that are not passed, and why


Trial = Callable[[Lab, str, Json], Tried]  # takes the operation's name and a proposal


def ask(
    lab: Lab, mapping: Json, nudge: Callable[[], object] | None = None, **arguments: object
) -> Reply:
    """Make the call, aimed at the target."""
    used = placeholders_in(mapping.get("arguments", {}))
    handles = {f"{e}.handle": _handle(lab, e) for e in ENTITIES if f"{e}.handle" in used}
    try:
        return lab.call(mapping, {**lab.aim(), **handles, **arguments}, nudge)
    except NotInTable as lacking:
        raise Rejected(f"cannot be asked: {lacking}") from None


def accepted(reply: Reply) -> Reply:
    if reply.exchange.response is None:
        raise CallRefused("gave no reply")
    if reply.refusal:
        raise CallRefused(f"answered: {reply.refusal}")
    return reply


def read_with(name: str, mapping: Json, reply: Reply) -> Answer:
    """What an adapter with this mapping of one call would make of the reply."""
    operation = {"calls": [mapping], "tables": mapping.get("tables", {})}
    surface = from_json({"operations": {name: operation}}, Surface)
    return read_answer(surface, name, [reply.exchange], reply.values)


def _handle(lab: Lab, entity: str) -> str:
    listing, key = lab.mapped.get(f"list_{entity}s", {}), f"{entity}_handle"
    if key in listing.get("result", {}):
        for row in read_with(f"list_{entity}s", listing, lab.call(listing, lab.aim())).rows:
            if row.get(entity) == lab.target[entity] and key in row:
                return str(row[key])
    raise Rejected(f"needs a handle for the {entity}, which no listing gives")


def with_results(proposal: Json, reply: Reply, found: Found, **more: str) -> Tried:
    kind = payload(reply.result)[0]
    mapping = {**proposal, "payload": kind, **more, "result": found.result}
    if mapping["payload"] == "structured" or not found.result:
        del mapping["payload"]
    return Tried(mapping, found.doubts)


def facts_in(
    reply: Reply, row: Mapping[str, Any] | None, about: str, names: list[str], gone: bool = False
) -> Found:
    """Where the reply describes `row`, which is tmux's after the call, or before it if `gone`."""
    if row is None:
        return Found()
    truth = truth_of(reply.before if gone else reply.after, row)
    return find_facts([(payload(reply.result)[1], truth)], about, names)


def echo_in(lab: Lab, reply: Reply) -> Found:
    """Where a reply names the pane that it read or typed into."""
    found = facts_in(reply, lab.target, "pane", ["pane"], gone=True)
    found.result.pop("pane_handle", None)
    return found
