"""Compare text from a reply with text from a terminal, where rows are not always lines."""

import fnmatch
from collections import Counter
from collections.abc import Iterator

from harness.evidence.findings import Finding, verdict
from harness.evidence.view import Call, View
from harness.model.wire import text_of

_SCREEN_ROWS = 24
_LONG_TEXT_LINES = 1000


def lines_of(text: object) -> list[str]:
    """Without trailing spaces or trailing blank lines, which a terminal does not keep."""
    lines = [line.rstrip(" \r") for line in str(text).split("\n")]
    while lines and not lines[-1]:
        lines.pop()
    return lines


def squashed(lines: list[str]) -> str:
    """The characters alone, however they were wrapped or spaced."""
    return "".join("".join(lines).split())


def wrapped(lines: list[str], width: int) -> list[str]:
    rows = (line[at : at + width] for line in lines for at in range(0, len(line) or 1, width))
    return [row.rstrip(" ") for row in rows]


def holds(whole: list[str], part: list[str]) -> bool:
    """Whether `part` is an unbroken stretch of `whole`. Its ends may be parts of lines."""
    return "\n".join(part) in "\n".join(whole)


def returned_lines(view: View, call: Call, field: str) -> tuple[list[str], bool]:
    """The reply's text without the port's notice of a cut, and whether it declares one."""
    lines = lines_of(call.answer.fields.get(field, ""))
    cut = call.answer.fields.get("truncated") is True
    if notice := view.conventions.get("cut_notice"):
        for edge in (0, -1):
            if lines and fnmatch.fnmatchcase(lines[edge], notice):
                del lines[edge]
                cut = True
        # The notice may stand only in the text that goes with a structured result.
        prose = lines_of(text_of(call.exchanges[-1].result)) if call.exchanges else []
        cut |= any(fnmatch.fnmatchcase(line, notice) for line in prose[:1] + prose[-1:])
    return lines, cut


def may_cut(call: Call, whole: list[str]) -> bool:
    """Whether the scenario allows a reply to leave text out, if it says so."""
    counts_past_a_screen = "counts_to" in call.expect and len(whole) > _SCREEN_ROWS
    return bool(call.expect.get("may_cut")) or counts_past_a_screen or len(whole) > _LONG_TEXT_LINES


def is_one_end(whole: list[str], part: list[str]) -> bool:
    """Whether `part` is whole lines from the start or the end of `whole`."""
    return bool(part) and part in (whole[: len(part)], whole[-len(part) :])


def expected_lines(call: Call) -> tuple[str, list[str]] | None:
    """The `expect` key that gives the text exactly, and its lines."""
    if "counts_to" in call.expect:
        return "counts_to", [str(number) for number in range(1, call.expect["counts_to"] + 1)]
    return ("output", call.expect["output"]) if "output" in call.expect else None


def has_and_lacks(call: Call, clause: str, subject: str, got: list[str]) -> Iterator[Finding]:
    """Judge `contains` and `lacks`. The text may be broken across rows."""
    for key, text in call.expect.items():
        if key in ("contains", "lacks") and isinstance(text, str):
            should_hold = key == "contains"
            is_there = text in "".join(got) or text in "\n".join(got)
            summary = f"{subject} {'lacks' if should_hold else 'holds'} {text!r}"
            yield verdict(clause, call, is_there == should_hold, summary, text, got).judging(key)


def first_difference(wanted: list[str], got: list[str]) -> str:
    pairs = enumerate(zip(wanted, got, strict=False), 1)
    line = next((number for number, (a, b) in pairs if a != b), min(len(wanted), len(got)) + 1)
    return f"{len(got)} lines for {len(wanted)}, differing from line {line}"


def how_it_differs(wanted: list[str], got: list[str]) -> list[list[str]]:
    """The lines that are missing, and those that do not belong."""
    missing, foreign = Counter(wanted) - Counter(got), Counter(got) - Counter(wanted)
    return [list(missing.elements()), list(foreign.elements())]
