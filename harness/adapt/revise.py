"""Keep all that still works of an existing mapping, and replace only the rest."""

import contextlib

from harness.adapt.derived import derived_mapping
from harness.adapt.lab import Lab, Reply
from harness.adapt.mappings import (
    Proposal,
    flat,
    proposal_in,
    proposal_of,
    results_of,
    tables_used_by,
    without_keys,
    without_paging,
)
from harness.adapt.search import TRIALS, NoMapping, Search
from harness.adapt.trials.common import Rejected, TriedMapping, read_with
from harness.adapters.drift import drift
from harness.adapters.selectors import problem_with
from harness.adapters.support import too_old
from harness.contract.operations import operations
from harness.model.adapter import OperationMapping
from harness.model.stored import to_json
from harness.support.files import Json

_LOCATING_KEYS = ("payload", "rows", "within", "next_page")  # where in a reply the fields are
# A field of one of these types is in every reply, unless it is one of those that follow.
_TYPES_ALWAYS_SENT = ("integer", "string")
_FIELDS_OFTEN_ABSENT = ("command", "path", "tty", "pid")


def revise(search: Search, name: str, loaded: OperationMapping) -> TriedMapping:
    """The mapping, mended. Raises NoMapping if it has drifted and nothing takes its place."""
    lab = search.lab
    old = flat(loaded)
    if too_old(loaded.minimum_tmux, lab.sandbox.environment.tools.tmux_version):
        return TriedMapping(old)
    has_drifted = bool(drift(loaded, search.definitions))
    request = proposal_of(loaded)
    if request is None:  # it makes several calls, and a trial makes only one
        return search.find(name) if has_drifted else TriedMapping(old)

    # The old request stays if the server accepts it, even if the trial rejects the reply.
    lab.replies.clear()
    tried = None
    if not has_drifted:
        with contextlib.suppress(Rejected):
            tried = TRIALS[name](lab, name, request)
    replies = _accepted_replies(lab, request)
    if not replies:
        try:
            tried = search.find(name, request)
        except NoMapping:
            if has_drifted:
                raise
            return TriedMapping(old)  # it may be the server's fault, and the contract will say
        replies = _accepted_replies(lab, proposal_in(tried.mapping))

    # Selectors that have stopped working are replaced from `new`.
    new = tried.mapping if tried else derived_mapping(name, lab.mapped)
    if new is None or new.get("tool") != replies[0].request.tool:
        new = to_json(request)
    selectors = _selectors_of_other_operations(lab, name, old, replies[0]) | results_of(new)
    mended = _mended(name, old, {**new, "result": selectors}, replies)
    return TriedMapping(mended, tried.doubts if tried else [])


def _accepted_replies(lab: Lab, request: Proposal) -> list[Reply]:
    """The replies that the lab has had to this request, other than refusals."""
    arguments = without_paging(request.arguments)
    replies = []
    for reply in lab.replies:
        sent = reply.request
        is_same = sent.tool == request.tool and without_paging(sent.arguments) == arguments
        if is_same and not reply.refusal:
            replies.append(reply)
    return replies


def _selectors_of_other_operations(lab: Lab, name: str, old: Json, reply: Reply) -> dict[str, str]:
    """The selectors with which other operations read this one's fields, if they work here too."""
    working = {}
    for other in lab.mapped.values():
        shared = {}
        for field, selector in results_of(other).items():
            # A selector that needs one of the other mapping's tables cannot be used here.
            if field in results_of(old) and not problem_with(selector, {}):
                shared[field] = selector
        for field in read_with(name, {**old, "result": shared}, reply).fields:
            working[field] = shared[field]
    return working


def _mended(name: str, old: Json, new: Json, replies: list[Reply]) -> Json:
    """The old mapping with the request that was accepted, and new selectors where it must."""
    request = replies[0].request
    tables = old.get("tables", {}) | tables_used_by(request.arguments, request.tables)
    mapping = {**old, "tool": request.tool, "arguments": request.arguments, "tables": tables}
    if not _unreadable_fields(name, mapping, new, replies):
        return mapping

    # The fields may have moved all together, so that is tried before each one is replaced.
    mapping = without_keys(mapping, *_LOCATING_KEYS)
    for key in _LOCATING_KEYS:
        if key in new:
            mapping[key] = new[key]

    selectors = dict(results_of(old))
    new_tables = new.get("tables", {})
    for field in _unreadable_fields(name, mapping, new, replies):
        if field not in results_of(new):
            del selectors[field]
            continue
        selectors[field] = results_of(new)[field]
        decoder = selectors[field].rpartition(" | ")[2]
        if decoder in new_tables:
            tables[decoder] = new_tables[decoder]
    return {**mapping, "result": selectors}


def _unreadable_fields(name: str, mapping: Json, new: Json, replies: list[Reply]) -> set[str]:
    """The fields that the mapping cannot read. A wrong value is the server's fault, and is read."""
    first, *later = [read_with(name, mapping, reply) for reply in replies]
    if "rows" in mapping and not first.rows:
        return set(results_of(mapping))
    read_somewhere = set(first.fields)
    for row in first.rows:
        read_somewhere.update(row)

    unreadable = set()
    for unread in first.unread:
        if unread.name in read_somewhere:
            continue
        is_undecodable = bool(unread.found)
        has_moved = unread.name in results_of(new)
        if is_undecodable or has_moved or _is_always_sent(name, unread.name):
            unreadable.add(unread.name)
    # Later replies are of other endings. They may lack a field, or have a word that no table has.
    for answer in later:
        unreadable.update(unread.name for unread in answer.unread if unread.found)
    return unreadable


def _is_always_sent(name: str, field: str) -> bool:
    field_type = operations()[name].result_schemas[field]["type"]
    return field_type in _TYPES_ALWAYS_SENT and field not in _FIELDS_OFTEN_ABSENT
