"""The two layers of known failures: a release's, which we ship, and the port author's own.

The author's entries are strict: one that no longer fails is stale. A release's entries describe
that release only, so other code that passes one has fixed it.
"""

import fnmatch
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from harness.adapters.ports import is_bundled
from harness.baseline import matching
from harness.model.ports import Port
from harness.model.results import KnownFailure, Result, Stale
from harness.support.files import Json
from harness.support.text import count
from harness.support.versions import release_order

_SHIPPED = "known.toml"


@dataclass(frozen=True)
class Baseline:
    """The known failures of one port at one version."""

    own: list[KnownFailure]  # the strict entries, for any version
    applying: list[KnownFailure]  # those of them that are for this version
    inherited: Json | None  # the release's `file`, and its `entries` that apply
    notes: list[str]

    @classmethod
    def of(cls, port: Port, version: str, is_local: bool = False) -> "Baseline":
        """`is_local` is for a checkout, a commit or a built server: anything but a release."""
        own_file, shipped = matching.baseline_path(port), release_file(port)
        own, fixes = matching.read_baseline(own_file)
        if own_file == shipped and not port.baseline:
            if not is_local and not _is_later(version, port):
                return cls(own, matching.for_release(own, port, version), None, [])
            own = []
        elif own_file == shipped:  # --baseline names it, so it is the user's own
            shipped = None
        applying = matching.for_release(own, port, version)
        notes = []
        if len(applying) < len(own):
            notes.append(
                f"{count(len(own) - len(applying), 'entry', 'entries')} of {own_file} "
                f"left out: `versions` does not cover {version}."
            )
        if shipped is None:
            return cls(own, applying, None, notes)
        entries = matching.read_baseline(shipped)[0]
        inherited = _for_version(entries, port, version)
        if is_local and not inherited and matching.for_release(entries, port, port.version):
            notes.append(
                f"The known failures of {port.name} {port.version} are left out, as this calls "
                f"itself {version}. If that is wrong, add @{port.version} to the port's name, "
                "and give --from or --server."
            )
        inherited = _without_fixed(inherited, fixes)
        return cls(own, applying, {"file": str(shipped), "entries": inherited}, notes)

    @property
    def excusing(self) -> list[KnownFailure]:
        return [*self.applying, *(self.inherited["entries"] if self.inherited else [])]


NO_BASELINE = Baseline([], [], None, [])


def release_file(port: Port) -> Path | None:
    """The file that describes the port's releases. An adapter that stands alone has none."""
    if port.base:
        return port.base / _SHIPPED
    return port.folder / _SHIPPED if is_bundled(port) else None


def is_triaged(port: Port, version: str) -> bool:
    """Whether a baseline was ever made for this version. An empty one says that none fails."""
    shipped = release_file(port)
    if shipped and shipped.exists():
        entries = matching.read_baseline(shipped)[0]
        if not entries or _for_version(entries, port, version):
            return True
    if port.base and not matching.load_baseline(port):
        return False  # `conform init` writes an empty one, which says nothing yet
    return matching.is_triaged(port, version)


def _is_later(version: str, port: Port) -> bool:
    order, current = release_order(version), release_order(port.version)
    return bool(order and current and order > current)


def _for_version(entries: list[KnownFailure], port: Port, version: str) -> list[KnownFailure]:
    """Raising the version number mends nothing, so an entry for the current release carries on."""
    chosen = matching.for_release(entries, port, version)
    if _is_later(version, port):
        for entry in matching.for_release(entries, port, port.version):
            if entry.get("versions", "").startswith("==") and entry not in chosen:
                chosen.append(entry)
    return chosen


def _without_fixed(entries: list[KnownFailure], fixes: list[Json]) -> list[KnownFailure]:
    """An entry that is fixed in only some of its scenarios stays, and lists them in `fixed`."""
    left = []
    for entry in entries:
        its_fixes = [fix for fix in fixes if _is_fix_of(fix, entry)]
        if not its_fixes:
            left.append(entry)
        elif not any(fnmatch.fnmatchcase(entry["scenario"], f["scenario"]) for f in its_fixes):
            left.append(cast(KnownFailure, {**entry, "fixed": [f["scenario"] for f in its_fixes]}))
    return left


def _is_fix_of(fix: Json, entry: KnownFailure) -> bool:
    """Either name will do: a later harness may give a fault other words or another fingerprint."""
    if fix["clause"] != entry["clause"]:
        return False
    if not fix.keys() & {"failure", "fingerprint"}:
        return True
    fingerprints = set(matching.one_or_more(fix.get("fingerprint", [])))
    if fingerprints & set(matching.one_or_more(entry.get("fingerprint", []))):
        return True
    return fix.get("failure") in matching.failures_of(entry)


def fixed_entries(port: str, inherited: Json | None, results: list[Result]) -> list[Stale]:
    """The release's entries that one subject's results show to be mended."""
    if not inherited:
        return []
    index = matching.ResultIndex(results)
    fixed = []
    for entry in inherited["entries"]:
        for scenario in _mended_in(entry, index):
            found: Json = {
                "port": port,
                "file": inherited["file"],
                "scenario": scenario,
                "clause": entry["clause"],
                "failure": matching.failures_of(entry)[0],
                "why": entry["reason"],
            }
            if "fingerprint" in entry:
                found["fingerprint"] = entry["fingerprint"]
            fixed.append(cast(Stale, found))
    return fixed


def _mended_in(entry: KnownFailure, index: matching.ResultIndex) -> list[str]:
    """Its own scenario or pattern, if it is gone from all; or else the scenarios it has left."""
    seen_in, still_shows = matching.seen_in(entry), index.still_shows(entry)
    if not seen_in:
        if still_shows:
            return []
        is_gone = matching.cleared_cells(entry, index.all_covered(entry))
        return [entry["scenario"]] if is_gone else []
    mended = []
    for name in seen_in:
        if matching.is_gone(entry, index.covered(entry, name)):
            mended.append(name)
    left = set(seen_in) - {*mended, *cast(Json, entry).get("fixed", [])}
    return [entry["scenario"]] if mended and not left and not still_shows else mended
