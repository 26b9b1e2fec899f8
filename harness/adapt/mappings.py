"""The two forms of a mapping that is being drafted.

A Proposal is only a request. Once it has been tried, it becomes JSON with the keys of an
operation's table in a surface, since that is how it will be written to TOML.
"""

import json

import msgspec

from harness.adapters.requests import placeholders_in
from harness.model.adapter import OperationMapping
from harness.model.stored import Record, always_written, from_json, to_json
from harness.support.files import Json


class Proposal(Record, frozen=True):
    """One call that may do an operation. Its fields are keys of a mapping."""

    tool: str
    arguments: Json = always_written({})
    tables: dict[str, Json] = msgspec.field(default_factory=dict)
    needs: list[str] = msgspec.field(default_factory=list)


def proposal_in(mapping: Json) -> Proposal:
    """The request of a drafted mapping that makes one call."""
    return from_json(mapping, Proposal)


def proposal_of(loaded: OperationMapping) -> Proposal | None:
    """The request of a loaded mapping, or None if it makes several calls."""
    if len(loaded.calls) > 1:
        return None
    call = loaded.calls[0]
    tables = tables_used_by(call.arguments, loaded.tables)
    return Proposal(call.tool, call.arguments, tables, loaded.needs)


def flat(loaded: OperationMapping) -> Json:
    """A loaded mapping as JSON, with no `calls` key if it makes just one call."""
    mapping: Json = to_json(loaded)
    if len(loaded.calls) > 1:
        return mapping
    (call,) = mapping.pop("calls")
    return {**call, **mapping}


def results_of(mapping: Json) -> dict[str, str]:
    """The selector of each field that a drafted mapping reads."""
    selectors: dict[str, str] = mapping.get("result", {})
    return selectors


def tables_used_by(arguments: Json, tables: dict[str, Json]) -> dict[str, Json]:
    """The tables that a template names as encoders, as "{direction|sides}" names `sides`."""
    text = json.dumps(arguments)
    return {name: table for name, table in tables.items() if f"|{name}}}" in text}


def roles_in(template: object) -> set[str]:
    """The arguments that a template passes on. Both {pane.id} and {pane.handle} pass `pane`."""
    return {name.partition(".")[0] for name in placeholders_in(template)}


def without_keys(table: Json, *keys: str) -> Json:
    return {key: value for key, value in table.items() if key not in keys}


def without_empty_values(table: Json) -> Json:
    return {key: value for key, value in table.items() if value}


def without_paging(arguments: Json) -> Json:
    return {key: template for key, template in arguments.items() if template != "{page}"}
