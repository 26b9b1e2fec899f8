"""The two layers of known faults: a release's, which we ship, and the port author's own.

The author's entries are strict: one that no longer fails is stale. A release's entries describe
that release only, so other code that passes one has fixed it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.adapters.ports import is_bundled
from harness.baseline.entries import Entry, EntryRow, Fix, KnownFile
from harness.baseline.reading import baseline_path, read_known
from harness.findings.sightings import Sighting
from harness.model.ports import Port
from harness.support.files import Json
from harness.support.paths import PACKAGE
from harness.support.text import count
from harness.support.versions import release_matches, release_order

_SHIPPED = "known.toml"


@dataclass(frozen=True)
class Baseline:
    """The known faults of one port at one version. Each entry has only the rows for it."""

    own: tuple[Entry, ...] = ()
    own_file: str = ""
    inherited: tuple[Entry, ...] = ()
    inherited_file: str = ""
    fixes: tuple[Fix, ...] = ()  # of the inherited entries
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, port: Port, version: str, is_local: bool = False) -> "Baseline":
        """Read the port's baseline for this version.

        `is_local` is for a checkout, a commit or a built server: anything but a release.
        """
        own_path = baseline_path(port)
        own = read_known(own_path)
        shipped = release_file(port)
        if own_path == shipped:
            if port.baseline:
                shipped = None  # --baseline names our file, so it counts as the user's own
            elif is_local or _is_later(version, port):
                own = KnownFile()  # our file does not describe this code, which only inherits it
            else:
                return cls(own=for_release(own.entries, port, version), own_file=str(own_path))

        applying = for_release(own.entries, port, version)
        notes = _notes_on_own_file(own, applying, own_path, version)
        baseline = cls(own=applying, own_file=str(own_path), notes=tuple(notes))
        if shipped is None:
            return baseline

        of_releases = read_known(shipped).entries
        inherited = _carried_on(of_releases, port, version)
        if is_local and not inherited and for_release(of_releases, port, port.version):
            notes.append(
                f"The known failures of {port.name} {port.version} are left out, as this calls "
                f"itself {version}. If that is wrong, add @{port.version} to the port's name, "
                "and give --from or --server."
            )
        return replace(
            baseline,
            inherited=inherited,
            inherited_file=str(shipped),
            fixes=own.fixes,
            notes=tuple(notes),
        )

    @classmethod
    def from_stored(cls, stored: Json) -> "Baseline":
        own = KnownFile.from_stored(stored["own"])
        return cls(
            own=own.entries,
            own_file=stored["own_file"],
            inherited=KnownFile.from_stored(stored["inherited"]).entries,
            inherited_file=stored["inherited_file"],
            fixes=own.fixes,
        )

    def stored(self) -> Json:
        """As JSON, for a worker and for `conform merge`, which may not have the port's folder."""
        return {
            "own": KnownFile(self.own, self.fixes).stored(),
            "own_file": self.own_file,
            "inherited": KnownFile(self.inherited).stored(),
            "inherited_file": self.inherited_file,
        }

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (*self.own, *self.inherited)

    def entry_for(self, sighting: Sighting) -> Entry | None:
        """The entry that excuses a finding."""
        unfixed = [entry for entry in self.inherited if not self._has_fix(entry, sighting)]
        return _best_entry([*self.own, *unfixed], sighting)

    def returned_entry_for(self, sighting: Sighting) -> Entry | None:
        """For a finding that nothing excuses, the release's entry in which it was mended."""
        return _best_entry(self.inherited, sighting)

    def fixes_of(self, entry: Entry) -> list[Fix]:
        """The author's fixes that bear on one of the release's entries."""
        # A fix that is named after no fault of the release holds for all of them.
        names = {each.name for each in self.inherited}
        return [fix for fix in self.fixes if fix.name == entry.name or fix.name not in names]

    def _has_fix(self, entry: Entry, sighting: Sighting) -> bool:
        for fix in self.fixes_of(entry):
            if fix.is_whole and fix.name == entry.name:
                return True
            if any(row.lists(sighting) for row in fix.rows):
                return True
        return False


def _best_entry(entries: Iterable[Entry], sighting: Sighting) -> Entry | None:
    """The entry that lists a finding. Of several, the first that names its case or scenario."""
    fallback = None
    for entry in entries:
        for row in entry.rows:
            if not row.lists(sighting):
                continue
            if row.names_a_generated_case or row.scenarios or sighting.scenario in row.seen_in:
                return entry
            fallback = fallback or entry
    return fallback


def _notes_on_own_file(
    own: KnownFile, applying: tuple[Entry, ...], path: Path, version: str
) -> list[str]:
    notes = []
    if left_out := len(own.entries) - len(applying):
        entries = count(left_out, "entry", "entries")
        notes.append(f"{entries} of {path} left out: `versions` does not cover {version}.")
    loose = [entry for entry in applying if any(row.is_loose for row in entry.rows)]
    if loose:
        notes.append(
            f"{count(len(loose), 'entry', 'entries')} of {path} would excuse any failure of "
            "a clause and operation. After a whole run, `conform baseline` makes the file exact."
        )
    return notes


def release_file(port: Port) -> Path | None:
    """The file that describes the port's releases. An adapter that stands alone has none."""
    if port.base:
        return port.base / _SHIPPED
    return port.folder / _SHIPPED if is_bundled(port) else None


def can_be_written(port: Port, is_release: bool) -> bool:
    """Whether `conform baseline` may write the port's own file for a run of this server."""
    if baseline_path(port).resolve().is_relative_to(PACKAGE):
        return False
    return is_release or port.baseline is not None or not is_bundled(port)


def is_for_release(row: EntryRow, port: Port, version: str) -> bool:
    """Whether the row's `versions` cover this version."""
    # A server whose version is unknown is taken for the current release, as its surface is.
    release = version if release_order(version) else port.version
    return not row.versions or release_matches(release, row.versions)


def for_release(entries: Iterable[Entry], port: Port, version: str) -> tuple[Entry, ...]:
    """The entries that are for this version, each with only the rows that are."""
    applying = []
    for entry in entries:
        rows = [row for row in entry.rows if is_for_release(row, port, version)]
        if rows:
            applying.append(replace(entry, rows=tuple(rows)))
    return tuple(applying)


def _carried_on(entries: Iterable[Entry], port: Port, version: str) -> tuple[Entry, ...]:
    """Like `for_release`, but a later version also gets the rows of the current release.

    Raising the version number mends nothing.
    """
    applying = []
    for entry in entries:
        rows = [row for row in entry.rows if _carries_on(row, port, version)]
        if rows:
            applying.append(replace(entry, rows=tuple(rows)))
    return tuple(applying)


def _carries_on(row: EntryRow, port: Port, version: str) -> bool:
    if is_for_release(row, port, version):
        return True
    is_only_for_current = row.versions.startswith("==") and is_for_release(row, port, port.version)
    return is_only_for_current and _is_later(version, port)


def is_triaged(port: Port, version: str) -> bool:
    """Whether a baseline was ever made for this version. An empty one says that none fails."""
    shipped = release_file(port)
    if shipped and shipped.exists():
        entries = read_known(shipped).entries
        if not entries or _carried_on(entries, port, version):
            return True
    own_path = baseline_path(port)
    own = read_known(own_path).entries
    if own:
        return bool(for_release(own, port, version))
    # `conform init` writes an empty one, which says nothing yet.
    return own_path.exists() and not port.base


def _is_later(version: str, port: Port) -> bool:
    """Whether the version is later than the port's current release."""
    order = release_order(version)
    current = release_order(port.version)
    return order is not None and current is not None and order > current
