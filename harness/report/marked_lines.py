"""Lines of text in which the parts that are in dispute are marked."""

import difflib
import json
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from harness.report.shortening import keep_only
from harness.support.text import brief, count

_MOST_LINES = 44
_SLACK = 5  # so few lines over the limit are not worth leaving out
_NEIGHBOURS = 2  # lines that are kept on either side of one that matters
_WORDS = re.compile(r"\w+|\W")
# A line of indented JSON that has a number or a truth value. An id or isError is never at issue.
_SCALAR_MEMBER = re.compile(r'^ *"(?!id"|isError")(?P<key>[^"]+)": (?P<value>[\w.+-]+),?$')

LineKind = Literal["", "added", "removed", "gap"]


class Span(NamedTuple):
    text: str
    is_marked: bool


@dataclass(frozen=True)
class MarkedLine:
    parts: list[Span]
    kind: LineKind = ""  # "added" or "removed" by the step, or a "gap" for lines left out

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    @property
    def matters(self) -> bool:
        return bool(self.kind) or any(part.is_marked for part in self.parts)


class Dispute:
    """The values that only one of a finding's expected and actual has.

    Its methods mark those values wherever else they occur, such as in the reply or in tmux.
    """

    def __init__(self, expected: Any, actual: Any) -> None:
        expected_strings, expected_scalars = _leaves(expected)
        actual_strings, actual_scalars = _leaves(actual)
        self._scalars = expected_scalars ^ actual_scalars
        spellings = set()
        for text in expected_strings ^ actual_strings:
            spellings.add(text)
            spellings.add(brief(text, 10**6)[1:-1])  # as it stands inside a JSON string
        # The longest comes first, so that it wins over a part of itself.
        self._spellings = sorted(spellings, key=lambda text: (-len(text), text))

    def mark(self, line: str, kind: LineKind = "") -> MarkedLine:
        """Mark each disputed string that stands in the line as whole words."""
        present = [re.escape(text) for text in self._spellings if text in line]
        if not present:
            return MarkedLine([Span(line, False)], kind)
        # In JSON, a word may also start straight after the `n` of an escaped line break.
        parts = re.split(rf"(?:(?<!\w)|(?<=\\n))({'|'.join(present)})(?!\w)", line)
        # `split` puts what its group matched at the odd indexes.
        return MarkedLine([Span(part, index % 2 == 1) for index, part in enumerate(parts)], kind)

    def mark_json(self, lines: list[str]) -> list[MarkedLine]:
        """Mark the lines of an indented JSON value, in its numbers and truth values too."""
        members = [_SCALAR_MEMBER.match(line) for line in lines]
        keys_by_value: dict[str, set[str]] = {}
        for member in members:
            if member and member["value"] in self._scalars:
                keys_by_value.setdefault(member["value"], set()).add(member["key"])
        marked = []
        for line, member in zip(lines, members, strict=True):
            # Any 0 looks like another, so a scalar is marked only if just one key has it.
            if member and len(keys_by_value.get(member["value"], ())) == 1:
                start, end = member.span("value")
                value = Span(line[start:end], True)
                parts = [Span(line[:start], False), value, Span(line[end:], False)]
                marked.append(MarkedLine(parts))
            else:
                marked.append(self.mark(line))
        return marked


def _leaves(value: Any) -> tuple[set[str], set[str]]:
    """The lines of all the strings in a JSON value, and all its numbers and truth values."""
    strings = set()
    scalars = set()
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
        elif isinstance(item, str):
            for line in item.split("\n"):
                if len(line.strip()) > 1:  # one character would be marked all over
                    strings.add(line.strip())
        elif item is not None:
            scalars.add(json.dumps(item))
    return strings, scalars


def mark_differences(old: list[str], new: list[str]) -> tuple[list[MarkedLine], list[MarkedLine]]:
    """Both lists of lines, with the words marked in which they differ."""
    left = []
    right = []
    matcher = difflib.SequenceMatcher(None, old, new)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_lines, new_lines = old[old_start:old_end], new[new_start:new_end]
        if change == "replace" and len(old_lines) == len(new_lines):
            for old_line, new_line in zip(old_lines, new_lines, strict=True):
                old_marked, new_marked = _mark_words(old_line, new_line)
                left.append(old_marked)
                right.append(new_marked)
        else:
            left += [_whole_line(line, change != "equal") for line in old_lines]
            right += [_whole_line(line, change != "equal") for line in new_lines]
    return left, right


def _whole_line(text: str, is_marked: bool) -> MarkedLine:
    return MarkedLine([Span(text, is_marked)])


def _mark_words(old_line: str, new_line: str) -> tuple[MarkedLine, MarkedLine]:
    old, new = _WORDS.findall(old_line), _WORDS.findall(new_line)
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    if matcher.ratio() <= 0.5:  # scattered marks on lines with little in common are only noise
        return _whole_line(old_line, True), _whole_line(new_line, True)
    old_parts = []
    new_parts = []
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_parts.append(Span("".join(old[old_start:old_end]), change != "equal"))
        new_parts.append(Span("".join(new[new_start:new_end]), change != "equal"))
    return MarkedLine(old_parts), MarkedLine(new_parts)


def excerpt(lines: list[MarkedLine]) -> list[MarkedLine]:
    """Of too many lines, keep those that matter with their neighbours, and then the first."""
    if len(lines) <= _MOST_LINES + _SLACK:
        return lines
    wanted: list[int] = []
    for index, line in enumerate(lines):
        if line.matters:
            wanted += range(max(index - _NEIGHBOURS, 0), min(index + _NEIGHBOURS + 1, len(lines)))
    wanted += range(_MOST_LINES)
    indexes = list(dict.fromkeys(wanted))[:_MOST_LINES]

    kept = []
    for item in keep_only(lines, indexes):
        if isinstance(item, int):
            kept.append(MarkedLine([Span(f"… {count(item, 'more line')}", False)], "gap"))
        else:
            kept.append(item)
    return kept


def as_diff(lines: list[MarkedLine]) -> str:
    """The lines as plain text, each after a +, a - or a space."""
    signs = {"added": "+", "removed": "-"}
    return "\n".join(f"{signs.get(line.kind, ' ')} {line.text}" for line in lines)
