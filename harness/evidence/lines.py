"""Compare text from a reply with text from a terminal, where rows are not always lines."""

import fnmatch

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


def without_whitespace(lines: list[str]) -> str:
    """The characters alone, however they were wrapped or spaced."""
    return "".join("".join(lines).split())


def wrapped(lines: list[str], width: int) -> list[str]:
    rows = (line[at : at + width] for line in lines for at in range(0, len(line) or 1, width))
    return [row.rstrip(" ") for row in rows]


def contains_lines(whole: list[str], part: list[str]) -> bool:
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
    counts_past_a_screen = call.expect.counts_to is not None and len(whole) > _SCREEN_ROWS
    return bool(call.expect.may_cut) or counts_past_a_screen or len(whole) > _LONG_TEXT_LINES


def is_one_end(whole: list[str], part: list[str]) -> bool:
    """Whether `part` is whole lines from the start or the end of `whole`."""
    return bool(part) and part in (whole[: len(part)], whole[-len(part) :])


def expected_lines(call: Call) -> tuple[str, list[str]] | None:
    """The `expect` key that gives the text exactly, and its lines."""
    if call.expect.counts_to is not None:
        return "counts_to", [str(number) for number in range(1, call.expect.counts_to + 1)]
    return ("output", call.expect.output) if call.expect.output is not None else None


def first_different_line(wanted: list[str], got: list[str]) -> int:
    """Counted from 1."""
    for number, (one, other) in enumerate(zip(wanted, got, strict=False), 1):
        if one != other:
            return number
    return min(len(wanted), len(got)) + 1
