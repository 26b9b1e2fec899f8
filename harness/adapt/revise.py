"""Keep all that still works of an existing mapping, and replace only the rest."""

import contextlib

from harness.adapt import outcomes, readings
from harness.adapt.lab import Lab, Reply
from harness.adapt.search import TRIALS, NotFound, Search, request_of, roles_in
from harness.adapt.tools import argument_names
from harness.adapt.trial import Rejected, Tried, read_with
from harness.adapters.drift import drift
from harness.adapters.selectors import problem_with
from harness.adapters.support import too_old
from harness.contract.operations import operations
from harness.model.adapter import OperationMapping
from harness.model.stored import to_json
from harness.support.files import Json

_FRAME = ("payload", "rows", "within", "next_page")  # where in a reply the fields are
_ALWAYS_THERE = ("integer", "string")
_OFTEN_ABSENT = ("command", "path", "tty", "pid")


def flat(loaded: OperationMapping) -> Json:
    """A loaded mapping, spelt without `calls` if it makes just one."""
    mapping: Json = to_json(loaded)
    if len(mapping["calls"]) > 1:
        return mapping
    return {**mapping["calls"][0], **{k: v for k, v in mapping.items() if k != "calls"}}


def derived(name: str, mapped: Json) -> Json | None:
    """A mapping made from other operations' calls."""
    makers = {"read_layout": readings.layout_from_listings, "run": outcomes.run_by_typing}
    return makers[name](mapped) if name in makers else None


def revise(search: Search, name: str, loaded: OperationMapping) -> Tried:
    """Raises NotFound if the mapping has drifted and nothing takes its place."""
    lab, old, request = search.lab, flat(loaded), request_of(to_json(loaded))
    drifted = drift(loaded, search.listed)
    if too_old(loaded, lab.sandbox.environment.tools.tmux_version) or not (request or drifted):
        return Tried(old)
    if request is None:
        return search.find(name)
    tried, lab.replies = None, []
    if not drifted:
        with contextlib.suppress(Rejected):
            tried = TRIALS[name](lab, name, request)
    replies = _accepted_replies(lab, request)
    if not replies:
        try:
            tried = search.find(
                name, old["tool"], lambda new: [_nearest(search, request, new), new]
            )
        except NotFound:
            if drifted:
                raise
            return Tried(old)  # it may be the server's fault, and the contract will say
        replies = _accepted_replies(lab, tried.mapping)
    new = tried.mapping if tried else derived(name, lab.mapped) or request
    if new.get("tool") != replies[0].mapping["tool"]:
        new = request
    moved = _moved_elsewhere(lab, name, old, replies[0])
    new = {**new, "result": {**moved, **new.get("result", {})}}
    return Tried(_merged(name, old, new, replies), tried.doubts if tried else [])


def _accepted_replies(lab: Lab, mapping: Json) -> list[Reply]:
    def sent(each: Json) -> tuple[str, Json]:
        return each["tool"], {k: v for k, v in each.get("arguments", {}).items() if v != "{page}"}

    same = (each for each in lab.replies if sent(each.mapping) == sent(mapping))
    return [each for each in same if not each.refusal]


def _nearest(search: Search, old: Json, new: Json) -> Json:
    """The old request with the new one's tool, and its names for the arguments that are gone."""
    tool = next(each for each in search.tools if each.name == new["tool"])
    accepted = argument_names(tool.definition)
    required = {each.path[0] for each in tool.parameters if each.required}
    spare = {key: each for key, each in new["arguments"].items() if key not in old["arguments"]}
    arguments = {}
    for key, template in old["arguments"].items():
        alike = (k for k, v in spare.items() if roles_in(v) == roles_in(template))
        if key in accepted:
            arguments[key] = template
        elif heir := next(alike, None):
            arguments[heir] = spare.pop(heir)
    arguments |= {key: each for key, each in spare.items() if key in required}
    tables = {**new.get("tables", {}), **old.get("tables", {})}
    return {**old, "tool": new["tool"], "arguments": arguments, "tables": tables}


def _moved_elsewhere(lab: Lab, name: str, old: Json, reply: Reply) -> Json:
    """The paths at which other operations now find this one's fields, if they work here too."""
    moved: Json = {}
    for other in lab.mapped.values():
        shared = {k: v for k, v in other.get("result", {}).items() if k in old.get("result", {})}
        plain = {field: path for field, path in shared.items() if not problem_with(path, {})}
        moved |= {
            field: plain[field] for field in read_with(name, {**old, "result": plain}, reply).fields
        }
    return moved


def _merged(name: str, old: Json, new: Json, replies: list[Reply]) -> Json:
    reply = replies[0]
    request = {key: reply.mapping[key] for key in ("tool", "arguments")}
    used = str(request["arguments"])
    asked = {k: v for k, v in reply.mapping.get("tables", {}).items() if f"|{k}}}" in used}
    mapping = {**old, **request, "tables": {**old.get("tables", {}), **asked}}
    if not _unreadable(name, mapping, new, replies):
        return mapping
    mapping = {k: v for k, v in mapping.items() if k not in _FRAME}
    mapping |= {key: new[key] for key in _FRAME if key in new}
    mapping["result"] = dict(old.get("result", {}))
    for field in _unreadable(name, mapping, new, replies):
        if field in new.get("result", {}):
            mapping["result"][field] = selector = new["result"][field]
            table = selector.rpartition(" | ")[2]
            mapping["tables"] |= {k: v for k, v in new.get("tables", {}).items() if k == table}
        else:
            del mapping["result"][field]
    return mapping


def _unreadable(name: str, mapping: Json, new: Json, replies: list[Reply]) -> set[str]:
    """The fields that the mapping no longer finds. One that is found and wrong is the server's."""
    answer, *later = (read_with(name, mapping, each) for each in replies)
    types = operations()[name].result["properties"]
    if "rows" in mapping and not answer.rows:
        return set(mapping.get("result", {}))
    read = {field for each in (answer.fields, *answer.rows) for field in each}
    unknown_words = {each.name for other in later for each in other.unread if each.found}
    return unknown_words | {
        each.name
        for each in answer.unread
        if each.name not in read
        if each.found
        or each.name in new.get("result", {})
        or (types[each.name]["type"] in _ALWAYS_THERE and each.name not in _OFTEN_ABSENT)
    }
