"""What trying one proposal can come to, and the steps that all trials share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness.adapt.lab import Lab, Nudge, Reply
from harness.adapt.mappings import Proposal, proposal_in, results_of
from harness.adapt.paths import FoundFields, Sample, facts_of, find_facts
from harness.adapters.replies import Answer, read_answer
from harness.adapters.requests import NotInTable, placeholders_in
from harness.model.adapter import MappedCall, OperationMapping, Surface
from harness.model.state import PaneRow, State
from harness.model.stored import from_json, to_json
from harness.model.tmux import ENTITIES, Entity
from harness.support.files import Json


class Rejected(Exception):
    """The call is not the operation. The reason is worded to follow the tool's name."""


class CallRefused(Rejected):
    """The server would not make the call."""


@dataclass(frozen=True)
class TriedMapping:
    """A proposal that passed its trial, as a mapping with its results."""

    mapping: Json
    doubts: list[str] = field(default_factory=list)  # what the server claimed and tmux did not show
    conventions: Json = field(default_factory=dict)  # those that the trial brought out
    omitted: str = ""  # arguments that the tool seems to take and that are not passed, and why


# It takes the operation's name and a proposal, and raises Rejected if that will not do.
Trial = Callable[[Lab, str, Proposal], TriedMapping]


def ask(lab: Lab, request: Proposal, nudge: Nudge | None = None, **arguments: object) -> Reply:
    """Make the call, aimed at the lab's target."""
    values = lab.target_values()
    placeholders = placeholders_in(request.arguments)
    for entity in ENTITIES:
        if f"{entity}.handle" in placeholders:
            values[f"{entity}.handle"] = _handle_of_target(lab, entity)
    try:
        return lab.call(request, values | arguments, nudge)
    except NotInTable as lacking:
        raise Rejected(f"cannot be asked: {lacking}") from None


def _handle_of_target(lab: Lab, entity: Entity) -> str:
    name = f"list_{entity}s"
    handle = f"{entity}_handle"
    listing = lab.mapped.get(name, {})
    if handle in results_of(listing):
        reply = lab.call(proposal_in(listing), lab.target_values())
        for row in read_with(name, listing, reply).rows:
            if row.get(entity) == lab.target.id_of(entity) and handle in row:
                return str(row[handle])
    raise Rejected(f"needs a handle for the {entity}, which no listing gives")


def accepted(reply: Reply) -> Reply:
    """The reply itself. Raises CallRefused unless the server says that it made the call."""
    if reply.exchange.response is None:
        raise CallRefused("gave no reply")
    if reply.refusal:
        raise CallRefused(f"answered: {reply.refusal}")
    return reply


def read_with(name: str, mapping: Json, reply: Reply) -> Answer:
    """What an adapter with this mapping of one call would make of the reply."""
    loaded = OperationMapping([from_json(mapping, MappedCall)], mapping.get("tables", {}))
    return read_answer(Surface(operations={name: loaded}), name, [reply.exchange], reply.values)


def with_results(
    proposal: Proposal, reply: Reply, found: FoundFields, tables: Json | None = None
) -> TriedMapping:
    """The proposal as a mapping that reads what was found, with these further tables."""
    mapping = to_json(proposal)
    if tables:
        mapping["tables"] = proposal.tables | tables
    if found.selectors and reply.payload.kind != "structured":
        mapping["payload"] = reply.payload.kind
    mapping["result"] = found.selectors
    return TriedMapping(mapping, found.doubts)


def facts_in(reply: Reply, state: State, row: PaneRow, about: str, names: list[str]) -> FoundFields:
    """Where the reply gives these fields of `row`, which is one of the rows of `state`."""
    return find_facts([Sample(reply.payload.value, facts_of(state, row))], about, names)


def target_pane_in(lab: Lab, reply: Reply) -> FoundFields:
    """Where a reply names the pane that it read or typed into."""
    found = facts_in(reply, reply.before, lab.target, "pane", ["pane"])
    found.selectors.pop("pane_handle", None)
    return found
