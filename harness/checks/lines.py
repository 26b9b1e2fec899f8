"""Compare text from a reply with text from a terminal, where rows are not always lines."""

import fnmatch

from harness.checks.view import Call, View
from harness.wire import text_of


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


def first_difference(wanted: list[str], got: list[str]) -> str:
    pairs = enumerate(zip(wanted, got, strict=False), 1)
    line = next((number for number, (a, b) in pairs if a != b), min(len(wanted), len(got)) + 1)
    return f"{len(got)} lines for {len(wanted)}, differing from line {line}"
