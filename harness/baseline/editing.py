"""Bring the entries of a known.toml in line with a run: add, tighten, narrow and record fixes."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from harness.baseline.drafting import Drafter
from harness.baseline.entries import Entry, EntryRow, Fix, KnownFile, rows_in
from harness.baseline.layers import Baseline, for_release, is_for_release, release_file
from harness.baseline.places import joined, places_of, scenarios_for, unknown_reference
from harness.baseline.progress import is_recorded, standings_of
from harness.baseline.reading import baseline_path, read_known
from harness.baseline.standings import PlaceState, ReleaseResults, Standing
from harness.contract.clauses import clauses
from harness.findings.grouping import Group, group_into_faults
from harness.findings.names import free_name
from harness.findings.sightings import Sighting
from harness.model.ports import DEFAULT_TMUX, Port
from harness.model.results import DRAFT_REASON, Result
from harness.support.versions import release_order, tmux_order


@dataclass(frozen=True)
class EditOptions:
    """What the user said of the new findings."""

    reason: str = ""
    fault: str = ""  # the entry that they all belong with
    only: tuple[str, ...] = ()  # the new faults to write, by their names in the run


@dataclass
class Edit:
    """The file as it should be, and the names of the entries that changed in each way."""

    known: KnownFile
    added: list[str] = field(default_factory=list)
    extended: list[str] = field(default_factory=list)  # they gained rows
    tightened: list[str] = field(default_factory=list)  # a loose row gave way to exact ones
    narrowed: list[str] = field(default_factory=list)  # they lost some of their places
    removed: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)  # the release's, of which more is mended


def revise(port: Port, results: list[Result], options: EditOptions) -> Edit:
    """The edit that makes the port's file agree with its results. Nothing is written.

    The results may be from a run with or without the baseline.
    """
    edit = Edit(read_known(baseline_path(port)))
    by_version: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_version[result.version].append(result)
    for version, of_version in by_version.items():
        editor = _Editor(port, version, of_version, edit)
        # New findings come last: what a tightened or narrowed row has let go of is new too.
        editor.update_entries()
        editor.record_fixes()
        editor.add_new_findings(options)
    return edit


class _Editor:
    """Changes an Edit, for the results of one version of the port."""

    def __init__(self, port: Port, version: str, results: list[Result], edit: Edit) -> None:
        self._port = port
        self._version = version
        self._results = results
        self._edit = edit
        self._release = ReleaseResults(results)
        self._drafter = Drafter(results)
        # A file that lies over a release's describes a checkout, at any version.
        self._is_authors_file = release_file(port) not in (None, baseline_path(port))
        self._inherited: tuple[Entry, ...] = ()
        if self._is_authors_file:
            self._inherited = Baseline.of(port, version).inherited

    def _baseline(self) -> Baseline:
        """The baseline as it stands after the edits so far."""
        known = self._edit.known
        own = for_release(known.entries, self._port, self._version)
        return Baseline(own=own, inherited=self._inherited, fixes=known.fixes)

    def update_entries(self) -> None:
        """Tighten, narrow or remove each entry that the file has."""
        baseline = self._baseline()
        entries = []
        for entry in self._edit.known.entries:
            rows: list[EntryRow] = []
            for row in entry.rows:
                updated = self._updated(row, entry, baseline)
                rows += [each for each in updated if each not in rows]
            if not rows:
                self._edit.removed.append(entry.name)
            elif tuple(rows) == entry.rows:
                entries.append(entry)
            elif any(row.is_loose and row not in rows for row in entry.rows):
                self._edit.tightened.append(entry.name)
                entries.append(replace(entry, rows=tuple(joined(rows))))
            else:
                self._edit.narrowed.append(entry.name)
                entries.append(replace(entry, rows=tuple(rows)))
        self._edit.known = replace(self._edit.known, entries=tuple(entries))

    def _updated(self, row: EntryRow, entry: Entry, baseline: Baseline) -> list[EntryRow]:
        """What replaces a row: itself, unless the run shows that it is out of date."""
        if unknown_reference(row, self._release.scenarios):
            return []
        if not is_for_release(row, self._port, self._version):
            return [row]
        if row.is_loose and (tight := self._tightened(row, entry, baseline)):
            return tight
        if row.may_pass_by_luck:
            return [row]
        earlier = rows_in(baseline.entries)
        places = places_of(row)
        kept = []
        for place in places:
            kept += self._narrowed(self._release.standing(place, earlier))
        if kept == places:
            return [row]  # as its author wrote it
        return joined(kept)

    def _tightened(self, row: EntryRow, entry: Entry, baseline: Baseline) -> list[EntryRow]:
        """Rows for exactly what a loose one excused. Nothing if the run cannot tell."""
        if not set(self._release.scenarios).issuperset(scenarios_for(row)):
            return []
        excused = []
        for sighting in self._release.sightings:
            if not sighting.key.kind or not row.lists(sighting):
                continue
            # What it excused in other scenarios may be another bug, and gets a draft.
            listing = baseline.entry_for(sighting)
            if row.looks_in(sighting.scenario) and listing and listing.name == entry.name:
                excused.append(sighting)
        rows = []
        for tight in self._drafter.rows_for(excused):
            tight = replace(tight, versions=row.versions, tmux=row.tmux or tight.tmux)
            rows.append(replace(tight, intermittent=row.intermittent or tight.intermittent))
        return rows

    def _narrowed(self, standing: Standing) -> list[EntryRow]:
        """The place, with the limits that keep it true. Nothing if it is gone for good."""
        place = standing.place
        # What now fails in another way gets a draft of its own.
        gone_on = standing.tmuxes_with(PlaceState.MENDED, PlaceState.FAILS_OTHERWISE)
        if not gone_on:
            return [place]
        tmuxes = set(place.tmux or [DEFAULT_TMUX]) | standing.tmuxes_with(PlaceState.STILL_THERE)
        if tmuxes - gone_on:
            return [replace(place, tmux=tuple(sorted(tmuxes - gone_on, key=tmux_order)))]

        # It is gone on every tmux. A run of an older release says nothing of the other releases.
        order = release_order(self._version)
        is_current = order is None or order == release_order(self._port.version)
        if is_current or self._is_authors_file or place.versions == f"=={order}":
            return []
        versions = f"{place.versions},!={order}".lstrip(",")
        return [replace(place, versions=versions)]

    def record_fixes(self) -> None:
        """Note under [fixed] each place of the release's faults that the run shows as mended."""
        baseline = self._baseline()
        fixes = {fix.name: fix for fix in self._edit.known.fixes}
        for entry in self._inherited:
            mended = []
            is_all_mended = True
            for standing in standings_of(entry, self._release, self._inherited):
                is_on_file = is_recorded(standing.place, entry, baseline.fixes_of(entry))
                if standing.state is PlaceState.MENDED and not is_on_file:
                    mended.append(replace(standing.place, versions="", tmux=()))
                elif standing.state is PlaceState.STILL_THERE or not is_on_file:
                    is_all_mended = False
            if not mended:
                continue
            if is_all_mended:
                fixes[entry.name] = Fix(entry.name, is_whole=True)
            else:
                earlier = fixes.get(entry.name, Fix(entry.name))
                fixes[entry.name] = Fix(entry.name, (*earlier.rows, *joined(mended)))
            self._edit.fixed.append(entry.name)
        self._edit.known = replace(self._edit.known, fixes=tuple(fixes.values()))

    def add_new_findings(self, options: EditOptions) -> None:
        """Add rows for the findings that nothing excuses, to an entry for each fault."""
        baseline = self._baseline()
        for group in group_into_faults(self._results):
            if options.only and group.name not in options.only:
                continue
            new = [each for each in group.sightings if not baseline.entry_for(each)]
            if new:
                name = options.fault or self._name_for(group, new, baseline)
                self._add(name, self._rows_for(new), group, options)

    def _name_for(self, group: Group, new: list[Sighting], baseline: Baseline) -> str:
        """The run's name for the fault, unless that would put it in an existing entry unasked."""
        # A fault that has come back keeps the name that the release's entry has.
        if all(each.finding.returned for each in new):
            return group.name
        taken = [entry.name for entry in self._edit.known.entries + baseline.entries]
        return free_name(group.name, taken)

    def _rows_for(self, sightings: list[Sighting]) -> list[EntryRow]:
        """Rows for new findings, with the versions that they are for."""
        rows = self._drafter.rows_for(sightings)
        order = release_order(self._version)
        if order is None or self._is_authors_file:
            return rows
        # A fault of the current release is expected of later ones, until a run shows it gone.
        sign = ">=" if order == release_order(self._port.version) else "=="
        return [replace(row, versions=f"{sign}{order}") for row in rows]

    def _add(self, name: str, rows: list[EntryRow], group: Group, options: EditOptions) -> None:
        entries = {entry.name: entry for entry in self._edit.known.entries}
        if name in entries:
            entries[name] = replace(entries[name], rows=(*entries[name].rows, *rows))
            if name not in self._edit.added + self._edit.extended:
                self._edit.extended.append(name)
        else:
            entries[name] = replace(self._new_entry(name, group, options), rows=tuple(rows))
            self._edit.added.append(name)
        self._edit.known = replace(self._edit.known, entries=tuple(entries.values()))

    def _new_entry(self, name: str, group: Group, options: EditOptions) -> Entry:
        """The reason, owner and link of a new entry: the release's if it has one, or a draft's."""
        for entry in self._inherited:
            if entry.name == name:
                return replace(entry, reason=options.reason or entry.reason)
        example = group.sightings[0]
        hint = example.finding.summary or clauses()[example.key.clause].text
        return Entry(name, options.reason or f"{DRAFT_REASON}. {hint}", rows=())
