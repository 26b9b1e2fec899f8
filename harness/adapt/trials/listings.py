"""Trials of listings and layouts: each is confirmed by tmux's own rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness.adapt.lab import Lab
from harness.adapt.mappings import Proposal
from harness.adapt.paths import (
    FACTS,
    SIGILS,
    FoundFields,
    JsonPath,
    Leaf,
    Payload,
    Sample,
    decoded,
    entity_of,
    facts_of,
    find_facts,
    is_key_of,
    leaves,
    selector,
)
from harness.adapt.tools import argument_names, snake
from harness.adapt.trials.common import (
    Rejected,
    TriedMapping,
    accepted,
    ask,
    facts_in,
    with_results,
)
from harness.adapters.replies import payload_of
from harness.adapters.requests import placeholders_in
from harness.adapters.selectors import find
from harness.contract.operations import operations
from harness.model.state import rows_with
from harness.model.stored import to_json
from harness.model.tmux import ENTITIES, Entity
from harness.model.wire import dig
from harness.support.files import Json

_NEXT_PAGE_KEY = "next(_page)?(_cursor|_token|_offset)?"
_PAGE_PARAMETER = "(page_|next_)?(cursor|token)|offset|page"
_SCOPE_PARAMETER = "target|(session|window)(_id|_name)?"


@dataclass(frozen=True)
class _ListedRows:
    """The rows that were found in a reply."""

    selector: str
    ids: set[str]
    fields: FoundFields


@dataclass(frozen=True)
class _IdColumn:
    """A place at which the items of a list hold ids."""

    rows: JsonPath  # of the items, with "*" for each index
    in_row: JsonPath


def listing(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that lists sessions, windows or panes."""
    about = operations()[name].about
    lab.arrange()
    reply = accepted(ask(lab, proposal))
    rows = reply.after.rows
    names_a_session = placeholders_in(proposal.arguments) - {"page"}
    if names_a_session:
        rows = rows_with(reply.after, "session", lab.target.session)
    facts_by_id = {row.id_of(about): facts_of(reply.after, row) for row in rows}

    payload = reply.payload
    if payload.kind == "text":
        payload = Payload("lines", payload_of(reply.result, "lines"))
        listed = _rows_in_lines(payload.value, about, facts_by_id)
    else:
        listed = _rows_in_json(payload.value, about, facts_by_id)
    if listed is None:
        raise Rejected(f"gives no {about} ids")

    parameters = argument_names(dig(lab.server.tools, proposal.tool))
    if listed.ids != facts_by_id.keys():
        # If the tool takes a scope, the proposal is more likely to be wrong than the server.
        if _first_like(_SCOPE_PARAMETER, parameters):
            raise Rejected(f"lists other {about}s than those asked for")
        doubt = f"it lists {len(listed.ids)} {about}s, and tmux has {len(facts_by_id)}"
        listed.fields.doubts.insert(0, doubt)

    mapping = to_json(proposal)
    if payload.kind != "structured":
        mapping["payload"] = payload.kind
    mapping["rows"] = listed.selector
    mapping["result"] = listed.fields.selectors
    token = _next_page_key(payload.value, lab.output_schema(proposal.tool))
    page_parameter = _first_like(_PAGE_PARAMETER, parameters)
    if token and page_parameter:
        mapping["arguments"] = {**proposal.arguments, page_parameter: "{page}"}
        mapping["next_page"] = selector((token,))
    return TriedMapping(mapping, listed.fields.doubts)


def _rows_in_json(root: Any, about: Entity, facts_by_id: dict[str, Json]) -> _ListedRows | None:
    columns = _id_columns(root, about)

    def is_named(column: _IdColumn) -> bool:
        return is_key_of(about, columns[column][0])

    def is_complete(column: _IdColumn) -> bool:
        return {leaf.value for leaf in columns[column]} == facts_by_id.keys()

    def merit(column: _IdColumn) -> tuple[bool, bool, int]:
        depth = len(column.rows) + len(column.in_row)
        return is_named(column), is_complete(column), -depth

    best = max(columns, key=merit, default=None)
    if best is None or not (is_named(best) or is_complete(best)):
        return None

    rows_selector = selector(best.rows)
    id_selector = selector(best.in_row)
    ids = set()
    samples = []
    for row in find(rows_selector, root, {}):
        matches = find(id_selector, row, {})
        id = matches[0] if matches else None
        ids.add(str(id))
        if isinstance(id, str) and id in facts_by_id:
            samples.append(Sample(row, facts_by_id[id]))

    found = FoundFields()
    if samples:
        found = find_facts(samples, about, FACTS[about])
    # The id comes first, and is read from the column by which the rows were matched.
    found.selectors.pop(about, None)
    found.selectors = {about: id_selector, **found.selectors}
    return _ListedRows(rows_selector, ids, found)


def _id_columns(root: Any, about: Entity) -> dict[_IdColumn, list[Leaf]]:
    """The ids of that kind that stand in lists, grouped by their place in the innermost list."""
    columns: dict[_IdColumn, list[Leaf]] = {}
    for path, leaf in leaves(root, about, every_item=True).items():
        positions = [position for position, part in enumerate(path) if isinstance(part, int)]
        if not positions or entity_of(leaf.value) != about:
            continue
        end = positions[-1] + 1
        rows = tuple("*" if isinstance(part, int) else part for part in path[:end])
        columns.setdefault(_IdColumn(rows, path[end:]), []).append(leaf)
    return columns


def _rows_in_lines(
    lines: list[str], about: Entity, facts_by_id: dict[str, Json]
) -> _ListedRows | None:
    """The rows of a listing in plain text, of which only the ids can be read."""
    rows_selector = f"$[?search(@, '[{SIGILS[about]}][0-9]')]"
    id_by_line = {line: decoded(line, f"{about}_id") for line in find(rows_selector, lines, {})}
    if not id_by_line or None in id_by_line.values():
        return None

    def every_line_names(parent: Entity) -> bool:
        for line, id in id_by_line.items():
            if id not in facts_by_id or decoded(line, f"{parent}_id") != facts_by_id[id][parent]:
                return False
        return True

    found = FoundFields({about: f"$ | {about}_id"})
    for parent in ENTITIES[ENTITIES.index(about) + 1 :]:
        if every_line_names(parent):
            found.selectors[parent] = f"$ | {parent}_id"
    return _ListedRows(rows_selector, set(id_by_line.values()), found)


def _next_page_key(root: Any, output_schema: Any) -> str | None:
    # The last page may not have the key, so the schema is read too.
    for holder in (root, dig(output_schema, "properties")):
        if isinstance(holder, dict) and (key := _first_like(_NEXT_PAGE_KEY, holder)):
            return key
    return None


def _first_like(pattern: str, names: Iterable[str]) -> str | None:
    """The first of the names that matches the pattern when it is put in snake case."""
    for name in names:
        if re.fullmatch(pattern, snake(name)):
            return name
    return None


def layout(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that gives a window's layout."""
    lab.arrange()
    reply = accepted(ask(lab, proposal))
    found = facts_in(reply, reply.after, lab.target, "window", ["layout", "window"])
    if "layout" not in found.selectors:
        raise Rejected("gives no layout")
    return with_results(proposal, reply, found)
