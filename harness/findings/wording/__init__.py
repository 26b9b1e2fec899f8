"""Every sentence that a finding is told in. They are in the TOML files of this folder.

A table is for one clause, or for several with spaces between them. In it, a sentence is looked up
under `KIND ASPECT`, then under `any ASPECT`, and then under `KIND`:

    ["keys.arrive"]
    compares = "the bytes that reached the pane"
    altered = "{tool} was given {given}, and {actual} arrived"

`compares` says what Expected and Actual are. A sentence that compares something else is a table
with `says` and its own `compares`. Nothing reads a sentence back, so any of them may be reworded.

A sentence may name `tool`, `subject`, `aspect`, `expected`, `actual`, `after` and the finding's
details. `{error}` is quoted as JSON and `{error:plain}` is not. Both are shortened, and
`{problem:whole}` is not.
"""

import functools
import string
from dataclasses import dataclass
from pathlib import Path

from harness.evidence.disturbed import point_in_words
from harness.evidence.facts import TmuxDifference
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding
from harness.findings.wording.tmux import change_in_words, thing_in_words
from harness.model.scenario import ServerStep, starts_the_server
from harness.support.files import read_toml
from harness.support.text import brief, printable

FOLDER = Path(__file__).parent
_LONGEST_QUOTE = 60
_LONGEST_PLAIN_TEXT = 160
_LONGEST_LIST = 100
_WHOLE = 10_000


@dataclass(frozen=True)
class Sentence:
    says: str
    compares: str = ""


@functools.cache
def sentences() -> dict[tuple[str, str], Sentence]:
    """By clause, and by `KIND` or `KIND ASPECT`."""
    found = {}
    for path in sorted(FOLDER.glob("*.toml")):
        for clauses, table in read_toml(path).items():
            compares = table.pop("compares", "")
            for name, entry in table.items():
                if isinstance(entry, str):
                    entry = {"says": entry, "compares": compares}
                for clause in clauses.split():
                    found[clause, name] = Sentence(**entry)
    return found


def sentence_for(finding: Finding) -> Sentence:
    for name in (f"{finding.kind} {finding.aspect}", f"any {finding.aspect}"):
        if (finding.clause, name) in sentences():
            return sentences()[finding.clause, name]
    return sentences()[finding.clause, str(finding.kind)]


def describe(view: View, finding: Finding, subject: str, tool: str) -> Sentence:
    """The finding's sentence, filled in from its real values."""
    values = {
        "tool": _Name(tool or subject or "the server"),
        "subject": _Name(subject),
        "aspect": _Name(finding.aspect),
        "after": _Name(_moment_of(finding, tool or subject)),
        "expected": finding.expected,
        "actual": finding.actual,
        **finding.details,
    }
    if "tool" in finding.details:
        values["tool"] = _Name(finding.details["tool"])
    if isinstance(difference := finding.details.get("difference"), TmuxDifference):
        values["thing"] = _Name(thing_in_words(difference))
        values["change"] = _Name(change_in_words(difference))
    sentence, filler = sentence_for(finding), _Filler(view)
    says = filler.format(sentence.says, **values)
    if isinstance(finding.where, Call) and finding.where.observed.disturbed_at is not None:
        says += _point_of(view, finding.where)
    if finding.declaration:
        says += f". If that is meant, declare {finding.declaration} in the adapter"
    return Sentence(says, filler.format(sentence.compares, **values))


def _point_of(view: View, call: Call) -> str:
    """Where a disturbance came between two tmux commands. `call` may be one order's view of it."""
    played = view.steps[call.index]
    assert isinstance(played, Call) and played.spec.disturb
    if played.spec.disturb.after or played.spec.disturb.at:
        return f" (disturbed {point_in_words(played)})"
    return ""


def _moment_of(finding: Finding, tool: str) -> str:
    """How a sentence about a side effect opens."""
    step = finding.where
    if isinstance(step, Call) and step.declined:
        return f"{tool} was refused, and yet"
    if not isinstance(step, Step) or tool:
        return f"after {tool},"
    if starts_the_server(step.spec):
        return "when the server started,"
    if isinstance(step.spec, ServerStep):
        return "when the server exited,"
    return "after the read-only tools,"


class _Name(str):
    """A value that is never quoted."""


class _Filler(string.Formatter):
    def __init__(self, view: View) -> None:
        self._view = view

    def format_field(self, value: object, format_spec: str) -> str:
        if format_spec == "whole":
            return printable(str(value))
        if isinstance(value, _Name) or format_spec == "plain":
            return self._plain(value)
        if not isinstance(value, str):
            return _cut(self._view.with_short_paths(brief(value, _WHOLE)), _LONGEST_LIST)
        text = self._view.with_short_paths(value)
        if len(text) <= _LONGEST_QUOTE:
            return brief(text, _WHOLE)
        start = brief(text[: _LONGEST_QUOTE // 2] + "…", _WHOLE)
        return f"{start} ({len(value):,} characters)"

    def _plain(self, value: object) -> str:
        if isinstance(value, list | tuple):
            value = ", ".join(str(each) for each in value)
        first_line = str(value).strip().partition("\n")[0]
        return _cut(printable(self._view.with_short_paths(first_line)), _LONGEST_PLAIN_TEXT)


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[:limit] + "…"
