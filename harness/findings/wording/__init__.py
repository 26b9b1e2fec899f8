"""Every sentence that a finding is told in. They are in the TOML files of this folder.

Each clause has a table. In it, a sentence is looked up under `KIND ASPECT`, and then under `KIND`:

    ["keys.arrive"]
    compares = "the bytes that reached the pane"
    altered = "{tool} was given {expected}, and {actual} arrived"

`compares` says what Expected and Actual are. A sentence that compares something else is a table
with `says` and its own `compares`. Nothing reads a sentence back, so any of them may be reworded.

A sentence may name `tool`, `subject`, `aspect`, `expected`, `actual` and the finding's details.
`{error}` is quoted as JSON and `{error:plain}` is not. Both are shortened.
"""

import functools
import string
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.findings.finding import Finding
from harness.support.files import read_toml
from harness.support.text import brief, printable

FOLDER = Path(__file__).parent
_LONGEST_QUOTE = 60
_LONGEST_PLAIN_TEXT = 160
_LONGEST_LIST = 100


@dataclass(frozen=True)
class Sentence:
    says: str
    compares: str = ""


@functools.cache
def sentences() -> dict[tuple[str, str], Sentence]:
    """By clause, and by `KIND` or `KIND ASPECT`."""
    found = {}
    for path in sorted(FOLDER.glob("*.toml")):
        for clause, table in read_toml(path).items():
            compares = table.pop("compares", "")
            for name, entry in table.items():
                if isinstance(entry, str):
                    found[clause, name] = Sentence(entry, compares)
                else:
                    found[clause, name] = Sentence(entry["says"], entry["compares"])
    return found


def sentence_for(finding: Finding) -> Sentence:
    exact = (finding.clause, f"{finding.kind} {finding.aspect}")
    if exact in sentences():
        return sentences()[exact]
    return sentences()[finding.clause, str(finding.kind)]


def describe(finding: Finding, subject: str, tool: str, places: Mapping[str, str]) -> str:
    """One line, from the real values. `places` are the sandbox's folders, which get short names."""
    values = {
        "tool": _Name(tool or subject),
        "subject": _Name(subject),
        "aspect": _Name(finding.aspect),
        "expected": finding.expected,
        "actual": finding.actual,
        **finding.details,
    }
    return _Filler(places).format(sentence_for(finding).says, **values)


def with_short_paths(text: str, places: Mapping[str, str]) -> str:
    # The home holds the project, and the temporary folder may hold them all.
    for name in ("tmux", "socket", "project", "home", "tmp"):
        if places.get(name, "/tmp") != "/tmp":
            text = text.replace(places[name], f"<{name}>")
    return text


class _Name(str):
    """A value that is never quoted."""


class _Filler(string.Formatter):
    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = places

    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, _Name) or format_spec == "plain":
            return self._plain(value)
        if not isinstance(value, str):
            text = with_short_paths(brief(value, 10_000), self._places)
            return _cut(text, _LONGEST_LIST)
        text = with_short_paths(value, self._places)
        if len(text) <= _LONGEST_QUOTE:
            return brief(text, 10_000)
        start = brief(text[: _LONGEST_QUOTE // 2] + "…", 10_000)
        return f"{start} ({len(value):,} characters)"

    def _plain(self, value: object) -> str:
        if isinstance(value, list | tuple):
            value = ", ".join(str(each) for each in value)
        first_line = str(value).strip().partition("\n")[0]
        return _cut(printable(with_short_paths(first_line, self._places)), _LONGEST_PLAIN_TEXT)


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[:limit] + "…"
