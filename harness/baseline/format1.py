"""Convert a known.toml of format 1, whose entries held a finding's words and their hash.

Neither can be matched any longer. So an entry becomes a row that is loose in its kind and its
case: it lists its own scenarios, its clause, and the operations that its words name.
`conform baseline` then tightens the row from a run.
"""

import re
from dataclasses import replace
from pathlib import Path

from harness.baseline.entries import ANY_CLAUSE, LIMITS, Entry, EntryRow, Fix, KnownFile
from harness.contract.clauses import clauses
from harness.contract.operations import operations
from harness.findings.names import free_name, slug
from harness.model.results import DRAFT_REASON
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.schemas import invalid_key

EARLIER_FIXES = "earlier-fixes"  # no fault has this name, so its rows hold for all of them

_REUSE_CLAUSE = "reuse.independent"  # it stood for any clause, on a server in use
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')
_HEADER = re.compile(r"^[ \t]*\[\[\s*(known|fixed)\s*\]\]")
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|(#.*)""")

# Some findings of these clauses have since been given a clause of their own.
_SPLIT_OFF = {
    "capability.caller": ["capability.other-caller"],
    "follow.exact": ["history.limit"],
    "lifecycle.orphans": ["lifecycle.terminated"],
    "run.output": ["run.scrollback"],
    "wait.verdict": ["history.limit"],
}
# These had moved already when entries got fingerprints, so only one without may mean them.
_SPLIT_OFF_EARLIER = {
    "keys.arrive": ["convention.keys-in-mode"],
    "lifecycle.release": ["lifecycle.orphans", "lifecycle.terminated"],
    "wait.verdict": ["convention.wait-reads"],
}
# A finding of these that speaks of a client is one of process.residue.
_OF_A_KEPT_CLIENT = ("readonly.unchanged", "read.residue")

# A [[fixed]] entry picked one of the release's entries by its hash. One for any scenario was made
# from generated scenarios. Some of py's operations had two such entries: one for the C locale,
# with a hash from this set, and one for a window that two sessions share.
_GENERATED = ("world/*", "value/*", "thorough/*", "explore/*")
_OF_THE_LOCALE = {
    "914f1dbb803f",
    "1243ce7dc83a",
    "454330621c8a",
    "eb7859a87238",
    "87f1abb3fef6",
    "63ae4ee83a2a",
    "25fd1a974ae6",
}
_OF_A_SHARED_WINDOW = {
    "6b98c4d1b1ad",
    "eda3a483f3b2",
    "805dc774ebde",
    "5f59c633d7ab",
    "efc3c3c05a35",
    "fe42c7d0969e",
    "61864fa8d0f0",
}


def is_format_1(data: Json) -> bool:
    if "format" in data:
        return bool(data["format"] == 1)
    return "known" in data or isinstance(data.get("fixed"), list)


def require_clause(name: str, path: Path, place: list[str | int]) -> None:
    if name not in clauses() and name != _REUSE_CLAUSE:
        raise invalid_key(path, place, "there is no such clause", did_you_mean(name, clauses()))


def convert(data: Json) -> KnownFile:
    """What a file of format 1 holds. All of its [[fixed]] entries become one fix."""
    entries: dict[str, Entry] = {}
    olds = data.get("known", [])
    for old, name in zip(olds, _names_of(olds), strict=True):
        entry = entries.get(name, Entry(name, old["reason"], rows=()))
        row = _row_of(old)
        if row not in entry.rows:
            entry = replace(entry, rows=(*entry.rows, row))
        entries[name] = replace(entry, link=entry.link or old.get("link", ""))

    fixed_rows = tuple(_fixed_row_of(old) for old in data.get("fixed", []))
    fixes = (Fix(EARLIER_FIXES, fixed_rows),) if fixed_rows else ()
    return KnownFile(tuple(entries.values()), fixes)


def clauses_split_off(clause: str) -> tuple[str, ...]:
    """Where the findings of a clause of release 0.1.0 may now be."""
    return (*_SPLIT_OFF.get(clause, []), *_SPLIT_OFF_EARLIER.get(clause, []))


def comments_in(text: str, data: Json) -> dict[str, list[str]]:
    """The file's comments, by the name of the entry that each is about. Its head has no name."""
    names = iter(_names_of(data.get("known", [])))
    comments: dict[str, list[str]] = {"": []}
    current = ""
    waiting: list[str] = []  # whole lines, which are about the next entry if one follows
    for line in text.splitlines():
        header = _HEADER.match(line)
        if header and header[1] == "known":
            current = next(names, current)
        elif header:
            current = EARLIER_FIXES
        comment = _comment_on(line)
        if comment and line.lstrip().startswith("#"):
            waiting.append(comment)
        elif line.strip():
            comments.setdefault(current, []).extend(waiting)
            waiting = []
            if comment:
                comments[current].append(comment)
    comments[current].extend(waiting)
    return comments


def _comment_on(line: str) -> str:
    """The line's comment, or "". A # within a string starts none."""
    for found in _STRING_OR_COMMENT.finditer(line):
        if found[1]:
            return found[1].rstrip()
    return ""


def _names_of(olds: list[Json]) -> list[str]:
    """A name for each entry. Entries with one reason are one fault, and get one name."""
    by_bug: dict[tuple[str, ...], str] = {}
    names = []
    for old in olds:
        named = _operations_in(old)
        bug: tuple[str, ...] = (old["reason"],)
        if old["reason"].startswith(DRAFT_REASON):
            # A draft's stand-in reason does not tell one fault from another.
            bug = (old["reason"], *named)
        if bug not in by_bug:
            by_bug[bug] = free_name(slug(*named[:1], old["clause"]), by_bug.values())
        names.append(by_bug[bug])
    return names


def _row_of(old: Json) -> EntryRow:
    """The loose row that lists what an entry excused."""
    stored = {limit: old[limit] for limit in LIMITS if limit in old}
    stored["operations"] = _operations_in(old)
    stored["seen_in"] = old.get("shows_in", [])
    if old["scenario"] != "*":
        stored["scenarios"] = [old["scenario"]]
    if old["clause"] == _REUSE_CLAUSE:
        clause = _clause_named_in(old) or ANY_CLAUSE
        return EntryRow.from_stored({**stored, "clause": clause, "reused": True})

    moved_to = list(_SPLIT_OFF.get(old["clause"], []))
    if "fingerprint" not in old:
        moved_to += _SPLIT_OFF_EARLIER.get(old["clause"], [])
    mentions_a_client = any("client" in each for each in _one_or_more(old.get("failure", [])))
    if old["clause"] in _OF_A_KEPT_CLIENT and mentions_a_client:
        moved_to.append("process.residue")
    return EntryRow.from_stored({**stored, "clause": old["clause"], "or_clauses": moved_to})


def _fixed_row_of(old: Json) -> EntryRow:
    """The row for a [[fixed]] entry, as near as it can be told what the entry's hash picked."""
    row = replace(_row_of(old), intermittent=False)
    if row.scenarios or not row.operations:
        return row
    row = replace(row, scenarios=_GENERATED)
    hashes = set(_one_or_more(old.get("fingerprint", [])))
    if hashes & _OF_THE_LOCALE:
        return replace(row, worlds=("plain-locale",))
    if hashes & _OF_A_SHARED_WINDOW:
        return replace(row, worlds=("linked", "grouped"))
    return row


def _operations_in(old: Json) -> list[str]:
    """The operation that each of its failures names first. Empty if one of them names none."""
    clause = clauses().get(old["clause"])
    if clause and clause.authority == "mcp":
        return []  # its words named a tool or a method
    named = []
    for failure in _one_or_more(old.get("failure", [])):
        words = re.findall(r"[\w/.-]*\w", _QUOTED.sub("", failure))
        mentioned = [word for word in words if word in operations()]
        if not mentioned:
            return []
        if mentioned[0] not in named:
            named.append(mentioned[0])
    return named


def _clause_named_in(old: Json) -> str:
    """The clause with which one of the entry's failures starts, or "" if none does."""
    for failure in _one_or_more(old.get("failure", [])):
        first_word = failure.partition(" ")[0]
        if first_word in clauses():
            return first_word
    return ""


def _one_or_more(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
