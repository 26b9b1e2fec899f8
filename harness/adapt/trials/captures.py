"""Trials of the operations that read a pane's text, and how text is found in a reply."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.adapt.lab import Lab, Reply
from harness.adapt.mappings import Proposal
from harness.adapt.paths import FoundFields, JsonPath, decoded, leaves, selector
from harness.adapt.tools import simplified, snake
from harness.adapt.trials.common import (
    Rejected,
    TriedMapping,
    accepted,
    ask,
    target_pane_in,
    with_results,
)
from harness.evidence.lines import contains_lines, drawn_rows, lines_of
from harness.model.wire import dig, text_of

_TEXT_KEY = re.compile("|text|content|contents|lines|rows|output|stdout|screen|result")
# The keys that say whether text was left out, best first: a pattern, a type and a decoder.
_TRUNCATION_KEYS = (
    ("(is_|was_|output_|content_)?truncated|lines_missed", bool, ""),
    ("output_complete", bool, "not"),
    ("(dropped|omitted|truncated)_lines", int, "positive"),
)
_CUT_NOTICE = re.compile(r'[^{"]{0,60}?(truncated|omitted|dropped|skipped|elided)', re.I)
_ROW = "zq-row"


@dataclass(frozen=True)
class FoundText:
    """A string in a reply, or a list of strings."""

    selector: str
    lines: list[str]
    is_named: bool  # its key says that it is a pane's text, or it is the whole payload


def texts_in(reply: Reply) -> Iterator[FoundText]:
    for path, leaf in leaves(reply.payload.value).items():
        decoder = ""
        if isinstance(leaf.value, list):
            has_line_ends = leaf.value and str(leaf.value[0]).endswith("\n")
            decoder = "concat" if has_line_ends else "lines"
        text = decoded(leaf.value, decoder)
        if isinstance(text, str):
            is_named = bool(_TEXT_KEY.fullmatch(leaf.key))
            yield FoundText(selector(path, decoder), lines_of(text), is_named)


def add_truncated(lab: Lab, found: FoundFields, reply: Reply) -> None:
    """Add the selector that says whether the server left text out, if it has one."""
    keys: dict[JsonPath, tuple[str, type]] = {}
    for path, leaf in leaves(reply.payload.value).items():
        keys[path] = (leaf.key, type(leaf.value))

    # A reply that left nothing out may not have the key, so the output schema is read too.
    schema = lab.output_schema(reply.request.tool)
    declared = dig(schema, "properties")
    if reply.payload.kind == "structured" and isinstance(declared, dict):
        for key, member in declared.items():
            type_name = str(simplified(member, schema).get("type"))
            declared_type = {"boolean": bool, "integer": int}.get(type_name)
            if declared_type and key.isidentifier():
                keys.setdefault((key,), (snake(key), declared_type))

    for pattern, wanted_type, decoder in _TRUNCATION_KEYS:
        for path in sorted(keys, key=len):
            key, key_type = keys[path]
            if key_type is wanted_type and re.fullmatch(pattern, key):
                found.selectors["truncated"] = selector(path, decoder)
                return


def capture(lab: Lab, name: str, proposal: Proposal) -> TriedMapping:
    """Try a call that reads a pane's screen, or its history too."""
    lab.arrange()
    _feed_rows(lab, 40)  # more than the screen holds
    reply = accepted(ask(lab, proposal))
    screen = reply.after.screens.get(lab.target.pane)
    if not screen:
        raise Rejected("removes the pane")
    all_rows = drawn_rows(screen)
    expected = all_rows if name == "capture_history" else screen.visible

    texts = [text for text in texts_in(reply) if text.is_named or _has_fed_rows(text)]
    if not texts:
        raise Rejected("gives no text")
    # The longest is the pane's text, right or wrong, and never a preview of it.
    text = max(texts, key=lambda each: (_has_fed_rows(each), each.is_named, len(each.lines)))

    found = target_pane_in(lab, reply)
    is_the_end_of_the_pane = text.lines == all_rows[-len(text.lines) :]
    if not is_the_end_of_the_pane or len(text.lines) < len(expected):
        if contains_lines(text.lines, expected):
            raise Rejected("puts words of its own around the text, which an adapter cannot remove")
        found.doubts.insert(0, f"{text.selector} is not the pane's text")
    found.selectors["text"] = text.selector
    add_truncated(lab, found, reply)

    tried = with_results(proposal, reply, found)
    if name != "capture" or found.doubts:
        return tried
    if notice := _cut_notice(lab, proposal, text.selector):
        return replace(tried, conventions={"cut_notice": notice})
    return tried


def _feed_rows(lab: Lab, count: int) -> None:
    lab.feed("".join(f"{_ROW} {number}\n" for number in range(count)))


def _has_fed_rows(text: FoundText) -> bool:
    return _ROW in "".join(text.lines)


def _cut_notice(lab: Lab, proposal: Proposal, text_selector: str) -> str | None:
    """A glob for the line with which the server says that it left out text of a very tall pane."""
    lab.tmux(["resize-window", "-t", lab.target.window, "-y", "3000"])
    _feed_rows(lab, 2900)
    reply = ask(lab, proposal)

    # The notice is the first or last line of the pane's text, or of the reply as a whole.
    texts = [text.lines for text in texts_in(reply) if text.selector == text_selector]
    texts.append(lines_of(text_of(reply.result)))
    for lines in texts:
        for line in lines[:1] + lines[-1:]:
            if notice := _CUT_NOTICE.match(line):
                # What follows a word such as "truncated" varies: lines or bytes, and advice.
                return re.sub(r"\d+", "*", glob.escape(notice[0])) + "*"
    return None
