"""Compare text from a reply with text from a terminal, where rows are not always lines."""

import fnmatch
from typing import NamedTuple

from harness.evidence.view import Call, View
from harness.model.state import Screen
from harness.model.wire import text_of

_SCREEN_ROWS = 24
_LONG_TEXT_LINES = 1000


def lines_of(text: object) -> list[str]:
    """The text's lines, without the trailing spaces and blank lines that a terminal drops."""
    lines = [line.rstrip(" \r") for line in str(text).split("\n")]
    while lines and not lines[-1]:
        lines.pop()
    return lines


def without_whitespace(lines: list[str]) -> str:
    """The characters alone, however they were wrapped or spaced."""
    return "".join("".join(lines).split())


def wrapped(lines: list[str], width: int) -> list[str]:
    """The rows that those lines take up in a pane of that width."""
    rows = []
    for line in lines:
        if not line:
            rows.append("")
        for start in range(0, len(line), width):
            rows.append(line[start : start + width].rstrip(" "))
    return rows


def drawn_rows(screen: Screen) -> list[str]:
    """A pane's history and screen together, with each wrapped row on a line of its own."""
    return lines_of("\n".join(screen.history + screen.visible))


def without_blank_lines(lines: list[str]) -> list[str]:
    return [line for line in lines if line]


def contains_lines(whole: list[str], part: list[str]) -> bool:
    """Whether `part` is an unbroken stretch of `whole`. Its ends may be parts of lines."""
    return "\n".join(part) in "\n".join(whole)


class ReturnedText(NamedTuple):
    """The text in one field of a reply."""

    lines: list[str]  # without the port's notice that it cut the text short
    is_cut: bool  # the reply says that it leaves some text out


def returned_lines(view: View, call: Call, field: str) -> ReturnedText:
    lines = lines_of(call.answer.fields.get(field, ""))
    is_cut = call.answer.fields.get("truncated") is True
    notice = view.conventions.get("cut_notice")
    if not notice:
        return ReturnedText(lines, is_cut)
    for edge in (0, -1):
        if lines and fnmatch.fnmatchcase(lines[edge], notice):
            del lines[edge]
            is_cut = True
    # The notice may stand only in the text that goes with a structured result.
    if call.exchanges:
        prose = lines_of(text_of(call.exchanges[-1].result))
        if any(fnmatch.fnmatchcase(line, notice) for line in prose[:1] + prose[-1:]):
            is_cut = True
    return ReturnedText(lines, is_cut)


def may_cut(call: Call, whole: list[str]) -> bool:
    """Whether the scenario allows a reply to leave text out, if it says so."""
    counts_past_a_screen = call.expect.counts_to is not None and len(whole) > _SCREEN_ROWS
    return call.expect.may_cut or counts_past_a_screen or len(whole) > _LONG_TEXT_LINES


def is_one_end(whole: list[str], part: list[str]) -> bool:
    """Whether `part` is whole lines from the start or the end of `whole`."""
    return bool(part) and part in (whole[: len(part)], whole[-len(part) :])


class ExpectedText(NamedTuple):
    """The exact text that a step's `expect` asks for."""

    key: str  # the key of `expect` that gives it
    lines: list[str]


def expected_lines(call: Call) -> ExpectedText | None:
    if call.expect.counts_to is not None:
        numbers = range(1, call.expect.counts_to + 1)
        return ExpectedText("counts_to", [str(number) for number in numbers])
    if call.expect.output is not None:
        return ExpectedText("output", call.expect.output)
    return None


def first_different_line(wanted: list[str], got: list[str]) -> int:
    """The number of the first line in which the two differ, counted from 1."""
    for number, (one, other) in enumerate(zip(wanted, got, strict=False), 1):
        if one != other:
            return number
    return min(len(wanted), len(got)) + 1
