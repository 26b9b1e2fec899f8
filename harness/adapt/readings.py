"""Trials of the operations that read tmux: each is confirmed by what tmux itself shows."""

import glob
import re
from collections.abc import Iterator
from typing import Any

from harness.adapt import paths
from harness.adapt.lab import Lab, Reply
from harness.adapt.paths import FACTS, SIGILS, Found, Path, decoded, leaves, payload, selector
from harness.adapt.tools import argument_names, plain, snake
from harness.adapt.trial import Rejected, Tried, accepted, ask, echo_in, facts_in, with_results
from harness.adapters.replies import payload_of
from harness.adapters.requests import placeholders_in
from harness.adapters.selectors import find, split
from harness.contract.operations import operations
from harness.evidence.lines import contains_lines, drawn_rows, lines_of
from harness.model.state import rows_with
from harness.model.tmux import ENTITIES
from harness.model.wire import dig, text_of
from harness.support.files import Json

_NEXT_PAGE = re.compile("next(_page)?(_cursor|_token|_offset)?")
_PAGE = re.compile("(page_|next_)?(cursor|token)|offset|page")
_SCOPE = re.compile("target|(session|window)(_id|_name)?")
_TEXT_KEY = re.compile("|text|content|contents|lines|rows|output|stdout|screen|result")
_CUT_KEYS = (
    ("(is_|was_|output_|content_)?truncated|lines_missed", bool, ""),
    ("output_complete", bool, "not"),
    ("(dropped|omitted|truncated)_lines", int, "positive"),
)
_CUT_NOTICE = re.compile(r'[^{"]{0,60}?(truncated|omitted|dropped|skipped|elided)', re.I)


def _parameters(lab: Lab, proposal: Json) -> list[str]:
    return argument_names(dig(lab.server.tools, proposal["tool"]))


def listing(lab: Lab, name: str, proposal: Json) -> Tried:
    about = operations()[name].about
    lab.arrange()
    reply = accepted(ask(lab, proposal))
    rows = reply.after.rows
    if placeholders_in(proposal["arguments"]) - {"page"}:
        rows = rows_with(reply.after, "session", lab.target["session"])
    real = {row.fact(about): paths.truth_of(reply.after, row.facts()) for row in rows}
    kind, root = payload(reply.result)
    if kind == "text":
        kind, root = "lines", payload_of(reply.result, "lines")
    found = _in_lines(root, about, real) if kind == "lines" else _in_json(root, about, real)
    if found is None:
        raise Rejected(f"gives no {about} ids")
    where, listed, fields = found
    if listed != real.keys():
        if any(_SCOPE.fullmatch(snake(each)) for each in _parameters(lab, proposal)):
            raise Rejected(f"lists other {about}s than those asked for")
        fields.doubts.insert(0, f"it lists {len(listed)} {about}s, and tmux has {len(real)}")
    tried = with_results(proposal, reply, fields, payload=kind, rows=where)
    _add_paging(lab, tried.mapping, root)
    return tried


def _in_json(root: Any, about: str, real: Json) -> tuple[str, set[str], Found] | None:
    """The path of the rows, the ids in them, and their fields."""
    groups: dict[tuple[Path, Path], list[paths.Leaf]] = {}
    for path, leaf in leaves(root, about, every_item=True).items():
        indexes = [at for at, part in enumerate(path) if isinstance(part, int)]
        if indexes and paths.entity_of(leaf.value) == about:
            rows = tuple("*" if isinstance(part, int) else part for part in path[: indexes[-1] + 1])
            groups.setdefault((rows, path[indexes[-1] + 1 :]), []).append(leaf)

    def merit(key: tuple[Path, Path]) -> tuple[bool, bool, int]:
        whole = {leaf.value for leaf in groups[key]} == real.keys()
        return paths.is_key_of(about, groups[key][0]), whole, -len(key[0] + key[1])

    best = max(groups, key=merit, default=None)
    if best is None or not any(merit(best)[:2]):
        return None
    where, own = selector(best[0]), selector(best[1])
    ids = [(row, next(iter(find(own, row, {})), None)) for row in find(where, root, {})]
    samples = [(row, real[id]) for row, id in ids if isinstance(id, str) and id in real]
    found = paths.find_facts(samples, about, FACTS[about]) if samples else Found()
    found.result = {about: own, **{k: v for k, v in found.result.items() if k != about}}
    return where, {str(id) for _, id in ids}, found


def _in_lines(lines: list[str], about: str, real: Json) -> tuple[str, set[str], Found] | None:
    """The same for a listing in plain text, of which only the ids can be read."""
    where = f"$[?search(@, '[{SIGILS[about]}][0-9]')]"
    ids = [(line, decoded(line, f"{about}_id")) for line in find(where, lines, {})]
    if not ids or any(id is None for _, id in ids):
        return None
    found = Found({about: f"$ | {about}_id"})
    for outer in ENTITIES[ENTITIES.index(about) + 1 :]:
        if all(id in real and decoded(line, f"{outer}_id") == real[id][outer] for line, id in ids):
            found.result[outer] = f"$ | {outer}_id"
    return where, {id for _, id in ids}, found


def _add_paging(lab: Lab, mapping: Json, root: Any) -> None:
    declared = dig(lab.server.tools, mapping["tool"], "outputSchema", "properties")
    keys = [key for each in (root, declared) if isinstance(each, dict) for key in each]
    token = next((key for key in keys if _NEXT_PAGE.fullmatch(snake(key))), None)
    taker = next((key for key in _parameters(lab, mapping) if _PAGE.fullmatch(snake(key))), None)
    if token and taker:
        mapping["arguments"] = {**mapping["arguments"], taker: "{page}"}
        mapping["next_page"] = selector((token,))


def layout(lab: Lab, name: str, proposal: Json) -> Tried:
    lab.arrange()
    reply = accepted(ask(lab, proposal))
    found = facts_in(reply, lab.target, "window", ["layout", "window"])
    if "layout" not in found.result:
        raise Rejected("gives no layout")
    return with_results(proposal, reply, found)


def layout_from_listings(mapped: Json) -> Json | None:
    """A listing's row for the window if it has the layout, or else every pane's size."""
    windows, panes = mapped.get("list_windows", {}), mapped.get("list_panes", {})
    for each in (windows, panes):
        result = each.get("result", {})
        if {"layout", "window"} <= result.keys() and each["rows"].endswith("[*]"):
            own = split(result["window"])[0].replace("$", "@", 1)
            within = each["rows"].removesuffix("[*]") + f"[?{own} == {{window.id}}]"
            kept = {key: result[key] for key in FACTS["window"] if key in result}
            call = {key: value for key, value in _one_page(each).items() if key != "rows"}
            return {**call, "within": within, "result": kept}
    return _one_page(panes) if {"width", "height"} <= panes.get("result", {}).keys() else None


def _one_page(mapping: Json) -> Json:
    arguments = {
        key: each for key, each in mapping.get("arguments", {}).items() if each != "{page}"
    }
    return {**{k: v for k, v in mapping.items() if k != "next_page"}, "arguments": arguments}


def texts_in(reply: Reply) -> Iterator[tuple[str, list[str], bool]]:
    """Each text in a reply: its selector, its lines, and whether its key says that it is one."""
    for path, leaf in leaves(payload(reply.result)[1]).items():
        decoder = ""
        if isinstance(leaf.value, list):
            ended = leaf.value and all(str(each).endswith("\n") for each in leaf.value[:1])
            decoder = "concat" if ended else "lines"
        if isinstance(text := decoded(leaf.value, decoder), str):
            named = bool(_TEXT_KEY.fullmatch(leaf.key))
            yield selector(path, decoder), lines_of(text), named


def add_truncated(lab: Lab, found: Found, reply: Reply) -> None:
    """A reply that left nothing out may not have the key, so the output schema is read too."""
    kind, root = payload(reply.result)
    keys = {path: (leaf.key, type(leaf.value)) for path, leaf in leaves(root).items()}
    schema = dig(lab.server.tools, reply.mapping["tool"], "outputSchema")
    declared = dig(schema, "properties") if kind == "structured" else None
    for key, each in declared.items() if isinstance(declared, dict) else ():
        sort = {"boolean": bool, "integer": int}.get(str(plain(each, schema).get("type")))
        if sort and key.isidentifier():
            keys.setdefault((key,), (snake(key), sort))
    for pattern, wanted, decoder in _CUT_KEYS:
        for path in sorted(keys, key=len):
            if re.fullmatch(pattern, keys[path][0]) and keys[path][1] is wanted:
                found.result.setdefault("truncated", selector(path, decoder))


def capture(lab: Lab, name: str, proposal: Json) -> Tried:
    lab.arrange()
    lab.feed("".join(f"zq-row {number}\n" for number in range(40)))
    reply = accepted(ask(lab, proposal))
    screen = reply.after.screens.get(lab.target["pane"])
    if not screen:
        raise Rejected("removes the pane")
    rows = drawn_rows(screen)
    owed = rows if name == "capture_history" else screen.visible
    texts = [each for each in texts_in(reply) if each[2] or "zq-row" in "".join(each[1])]
    if not texts:
        raise Rejected("gives no text")
    # The longest is the pane's text, right or wrong, and never a preview of it.
    where, got, _ = max(
        texts, key=lambda each: ("zq-row" in "".join(each[1]), each[2], len(each[1]))
    )
    found = echo_in(lab, reply)
    if got != rows[-len(got) :] or len(got) < len(owed):
        if contains_lines(got, owed):
            raise Rejected("puts words of its own around the text, which an adapter cannot remove")
        found.doubts.insert(0, f"{where} is not the pane's text")
    found.result["text"] = where
    add_truncated(lab, found, reply)
    tried = with_results(proposal, reply, found)
    if name == "capture" and not found.doubts:
        tried.conventions = _cut_notice(lab, proposal, where)
    return tried


def _cut_notice(lab: Lab, proposal: Json, where: str) -> Json:
    """The line with which the server says that it left text out, from a very tall pane."""
    lab.tmux(["resize-window", "-t", lab.target["window"], "-y", "3000"])
    lab.feed("".join(f"zq-row {number}\n" for number in range(2900)))
    reply = ask(lab, proposal)
    got = next((each[1] for each in texts_in(reply) if each[0] == where), [])
    for lines in (got, lines_of(text_of(reply.result))):
        for notice in filter(None, map(_CUT_NOTICE.match, lines[:1] + lines[-1:])):
            # What follows the telling word varies: lines or bytes, and advice.
            return {"cut_notice": re.sub(r"\d+", "*", glob.escape(notice[0])) + "*"}
    return {}
