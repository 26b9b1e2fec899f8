"""Calls that nothing judges, for a server that compiles its code on first use."""

from harness.adapters.replies import read_answer
from harness.adapters.requests import fill
from harness.adapters.support import placeholders_of
from harness.conductor.connection import Connection
from harness.model.adapter import Surface
from harness.model.tmux import ENTITIES
from harness.support.files import Json

_ARGUMENTS = {"text": "never-shown-by-any-pane", "timeout": 1}


def warm_up(server: Connection, surface: Surface) -> None:
    """Send the reads that `warm_up` lists. Each is aimed at the first pane that a listing gave."""
    values: Json = dict(_ARGUMENTS)
    for name in surface.launch.warm_up:
        mapping = surface.operations.get(name)
        if mapping is None:
            continue
        needed = placeholders_of(mapping) - {"page"}  # the first page needs no value
        if not needed <= values.keys():
            continue
        exchanges = []
        for part, call in enumerate(mapping.calls):
            arguments = fill(call.arguments, values, mapping.tables)
            params = {"name": call.tool, "arguments": arguments}
            exchanges.append(server.request("tools/call", params, label="warm-up", part=part))
            if not server.await_replies(exchanges, server.startup_seconds):
                return  # a server that hangs or dies is not just slow, so that stays on record
        if rows := read_answer(surface, name, exchanges, values).rows:
            values = _targets_in(rows[0]) | values
    server.forget_since_opening()


def _targets_in(row: Json) -> Json:
    """The values that a row of a listing gives to the placeholders for targets."""
    fields = {"session.name": "session_name"}
    for entity in ENTITIES:
        fields |= {f"{entity}.id": entity, f"{entity}.handle": f"{entity}_handle"}
    return {placeholder: row[field] for placeholder, field in fields.items() if field in row}
