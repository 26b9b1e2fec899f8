"""An entry of known.toml, and the findings that it lists. docs/baselines.md has the format."""

import dataclasses
import fnmatch
from collections.abc import Iterable
from dataclasses import dataclass

from harness.findings.sightings import Sighting
from harness.model.keys import ORDINARY, Case
from harness.model.recording import CellKey
from harness.model.results import Owner
from harness.support.files import Json

ANY_CLAUSE = "*"
UNKNOWN_OWNER: Owner = "unknown"
# An entry may state these once for all of its rows.
LIMITS = ("versions", "tmux", "revisions", "intermittent")


@dataclass(frozen=True)
class EntryRow:
    """One row of an entry's `shows`: a set of keys. What it leaves empty may be anything."""

    clause: str
    kind: str = ""
    or_clauses: tuple[str, ...] = ()  # for a loose row: where its findings may since have moved
    aspects: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    worlds: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()  # each an id or a glob, and perhaps `:CALL`
    seen_in: tuple[str, ...] = ()  # the scenarios to look in. It limits nothing
    actual: object = None
    reused: bool = False  # only on a server that has served other scenarios
    versions: str = ""
    tmux: tuple[str, ...] = ()
    revisions: tuple[str, ...] = ()
    intermittent: bool = False

    @classmethod
    def from_stored(cls, stored: Json) -> "EntryRow":
        fields = {}
        for name, value in stored.items():
            # `actual` is compared with a finding's JSON, in which a list stays a list.
            if isinstance(value, list) and name != "actual":
                value = tuple(value)
            fields[name] = value
        return cls(**fields)

    def stored(self) -> Json:
        """The row as its table in known.toml, without the keys that have their defaults."""
        stored = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value == field.default:
                continue
            stored[field.name] = list(value) if isinstance(value, tuple) else value
        return stored

    @property
    def is_loose(self) -> bool:
        """Whether it excuses every kind of failure, as a row that came from format 1 does."""
        return not self.kind

    @property
    def names_a_generated_case(self) -> bool:
        return bool(self.worlds or self.arguments or self.values)

    @property
    def may_pass_by_luck(self) -> bool:
        """Whether a run can miss the fault: it is a race, or needs a server that has been used."""
        return self.intermittent or self.reused

    def lists(self, sighting: Sighting) -> bool:
        """Whether the finding is one of those that the row stands for."""
        key = sighting.key
        if self.clause not in (key.clause, ANY_CLAUSE) and key.clause not in self.or_clauses:
            return False
        if self.kind and self.kind != key.kind:
            return False
        if not _allows(self.aspects, key.aspect) or not _allows(self.operations, key.operation):
            return False
        if self.actual is not None and self.actual != sighting.finding.actual:
            return False
        if self.reused and not sighting.needs_a_used_server:
            return False
        return self.holds_on(sighting.result) and self.fits(sighting.scenario, key.case)

    def holds_on(self, cell: CellKey) -> bool:
        """Whether the row is for the cell's tmux and revision."""
        return _allows(self.tmux, cell.tmux) and _allows(self.revisions, cell.protocol)

    def fits(self, scenario: str, case: Case) -> bool:
        """Whether a call in this scenario and case is among those that the row names."""
        if self.scenarios and not self._names_call(scenario, case.call):
            return False
        if not self.names_a_generated_case:
            return True
        if not case.is_generated:
            return False
        if self.worlds and not set(self.worlds) & set(case.worlds):
            return False
        # A call that varies no argument counts as having the ordinary value.
        varied = case.values or (("", ORDINARY),)
        for argument, value in varied:
            if _allows(self.arguments, argument) and _allows(self.values, value):
                return True
        return False

    def _names_call(self, scenario: str, call: int) -> bool:
        for pattern in self.scenarios:
            if matches(scenario, pattern):
                return True
            name, _, number = pattern.rpartition(":")
            if number == str(call) and matches(scenario, name):
                return True
        return False

    def looks_in(self, scenario: str) -> bool:
        """Whether some call of this scenario may be one that shows the fault."""
        if self.seen_in:
            return scenario in self.seen_in
        if not self.scenarios:
            return True
        for pattern in self.scenarios:
            if matches(scenario, pattern) or matches(scenario, without_call(pattern)):
                return True
        return False


@dataclass(frozen=True)
class Entry:
    """One known fault: a table under [faults], with the rows that say where it shows."""

    name: str
    reason: str
    rows: tuple[EntryRow, ...]
    owner: Owner = UNKNOWN_OWNER
    link: str = ""

    @classmethod
    def from_stored(cls, name: str, stored: Json) -> "Entry":
        return cls(
            name=name,
            reason=stored["reason"],
            rows=_rows_of(stored),
            owner=stored.get("owner", UNKNOWN_OWNER),
            link=stored.get("link", ""),
        )

    def stored(self) -> Json:
        """The entry as its table in known.toml. A limit that all rows share is stated once."""
        stored: Json = {"reason": self.reason, "owner": self.owner}
        if self.link:
            stored["link"] = self.link
        rows = [row.stored() for row in self.rows]
        for limit in LIMITS:
            if not rows or limit not in rows[0]:
                continue
            if all(row.get(limit) == rows[0][limit] for row in rows):
                stored[limit] = rows[0][limit]
                for row in rows:
                    del row[limit]
        return {**stored, "shows": rows}


@dataclass(frozen=True)
class Fix:
    """Parts of a release's fault that the author has mended, and which must stay mended."""

    name: str
    rows: tuple[EntryRow, ...] = ()
    is_whole: bool = False

    @classmethod
    def from_stored(cls, name: str, stored: Json) -> "Fix":
        return cls(name, _rows_of(stored), stored.get("all", False))

    def stored(self) -> Json:
        if self.is_whole:
            return {"all": True}
        return {"shows": [row.stored() for row in self.rows]}


@dataclass(frozen=True)
class KnownFile:
    """What a known.toml holds."""

    entries: tuple[Entry, ...] = ()
    fixes: tuple[Fix, ...] = ()

    @classmethod
    def from_stored(cls, stored: Json) -> "KnownFile":
        entries = []
        for name, table in stored.get("faults", {}).items():
            entries.append(Entry.from_stored(name, table))
        fixes = []
        for name, table in stored.get("fixed", {}).items():
            fixes.append(Fix.from_stored(name, table))
        return cls(tuple(entries), tuple(fixes))

    def stored(self) -> Json:
        return {
            "faults": {entry.name: entry.stored() for entry in self.entries},
            "fixed": {fix.name: fix.stored() for fix in self.fixes},
        }


def rows_in(entries: Iterable[Entry]) -> list[EntryRow]:
    """The rows of all these entries, in one list."""
    rows: list[EntryRow] = []
    for entry in entries:
        rows += entry.rows
    return rows


def matches(scenario: str, pattern: str) -> bool:
    # The id of a user's own scenario may hold brackets.
    return scenario == pattern or fnmatch.fnmatchcase(scenario, pattern)


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def without_call(pattern: str) -> str:
    """The pattern without its call: `screen/history` for `screen/history:2`."""
    name, colon, number = pattern.rpartition(":")
    if colon and number.isdecimal():
        return name
    return pattern


def _allows(listed: tuple[str, ...], name: str) -> bool:
    """An empty list allows any name."""
    return not listed or name in listed


def _rows_of(stored: Json) -> tuple[EntryRow, ...]:
    """The rows of a table, each with the limits that the table states for all of them."""
    shared = {limit: stored[limit] for limit in LIMITS if limit in stored}
    return tuple(EntryRow.from_stored(shared | row) for row in stored.get("shows", []))
