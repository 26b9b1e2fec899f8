"""How much of each known fault a run shows to be mended, and which entries are stale."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from harness.baseline.entries import Entry, EntryRow, Fix, matches, rows_in, without_call
from harness.baseline.layers import Baseline
from harness.baseline.places import places_of, scenarios_for, unknown_reference
from harness.baseline.standings import PlaceState, ReleaseResults, Standing
from harness.model.results import Result
from harness.model.run import FaultProgress, Run, Stale
from harness.support.versions import tmux_order


@dataclass
class Review:
    """What a run says of its baselines. These are the keys of run.json."""

    stale: list[Stale] = field(default_factory=list)
    fixed: list[Stale] = field(default_factory=list)
    progress: list[FaultProgress] = field(default_factory=list)

    @classmethod
    def of_run(cls, run: Run) -> "Review":
        return cls(run.stale, run.fixed, run.progress)

    def add(self, other: "Review") -> None:
        """Take in what the other says and this does not."""
        self.stale += [each for each in other.stale if each not in self.stale]
        self.fixed += [each for each in other.fixed if each not in self.fixed]
        self.progress += [each for each in other.progress if each not in self.progress]


def review(
    results: Iterable[Result], baselines: dict[tuple[str, str], Baseline], asked: Collection[str]
) -> Review:
    """What the results say of the baselines, which are by port and version.

    A fault's progress is given if something about it has changed, or if it is named in `asked`.
    """
    by_release: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        by_release[result.port, result.version].append(result)
    found = Review()
    for (port, version), baseline in baselines.items():
        if baseline.entries:
            release = ReleaseResults(by_release[port, version])
            _ReleaseReview(port, version, baseline, release, found).add_all(asked)
    return found


def standings_of(entry: Entry, release: ReleaseResults, beside: Iterable[Entry]) -> list[Standing]:
    """The standing of each place of an entry that still fails or can be shown to be mended.

    `beside` are the entries that were known with it.
    """
    earlier = rows_in(beside)
    standings = []
    for row in entry.rows:
        for place in places_of(row):
            standing = release.standing(place, earlier)
            if standing.state is PlaceState.STILL_THERE or _can_be_shown_mended(standing, release):
                standings.append(standing)
    return standings


def _can_be_shown_mended(standing: Standing, release: ReleaseResults) -> bool:
    place = standing.place
    if place.may_pass_by_luck or standing.state is PlaceState.LACKS_REVISION:
        return False
    # Some places are reached only by an exploration, and no scenario tries them.
    return bool(scenarios_for(place, release.scenarios))


def is_recorded(place: EntryRow, entry: Entry, fixes: list[Fix]) -> bool:
    """Whether the author's file already says that this place of a release's fault is mended."""
    for fix in fixes:
        if fix.is_whole and fix.name == entry.name:
            return True
        if any(_includes(row, place) for row in fix.rows):
            return True
    return False


def _fails_where_it_was_mended(standings: list[Standing], entry: Entry, fixes: list[Fix]) -> bool:
    for standing in standings:
        if standing.state is PlaceState.STILL_THERE and is_recorded(standing.place, entry, fixes):
            return True
    return False


def _includes(row: EntryRow, place: EntryRow) -> bool:
    """Whether the row lists every finding that the place does."""
    if row.clause != place.clause or row.kind not in ("", place.kind):
        return False
    pairs = [
        (row.aspects, place.aspects),
        (row.operations, place.operations),
        (row.worlds, place.worlds),
        (row.arguments, place.arguments),
        (row.values, place.values),
        (row.revisions, place.revisions),
    ]
    if not all(_covers(listed, wanted) for listed, wanted in pairs):
        return False
    if _covers(row.scenarios, place.scenarios):
        return True
    # The row may have a glob, or name scenarios where the place has only a world or a value.
    for scenario in scenarios_for(place):
        if not any(matches(scenario, pattern) for pattern in row.scenarios):
            return False
    return True


def _covers(listed: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    """Whether `listed` allows all that `wanted` does. An empty list allows anything."""
    if not listed:
        return True
    return bool(wanted) and set(wanted) <= set(listed)


@dataclass
class _ReleaseReview:
    """Holds the results of one port at one version to its baseline, and adds to `found`."""

    port: str
    version: str
    baseline: Baseline
    release: ReleaseResults
    found: Review

    def add_all(self, asked: Collection[str]) -> None:
        for entry in self.baseline.own:
            self._add_unknown_references(entry)
        for name in dict.fromkeys(entry.name for entry in self.baseline.entries):
            own = [entry for entry in self.baseline.own if entry.name == name]
            inherited = [entry for entry in self.baseline.inherited if entry.name == name]
            rows = rows_in(own + inherited)
            if name in asked or any(self.release.tried(row) for row in rows):
                self._add_fault(own, inherited, is_asked=name in asked)

    def _add_unknown_references(self, entry: Entry) -> None:
        """A row that names a clause or a scenario which does not exist is stale."""
        for row in entry.rows:
            if why := unknown_reference(row, self.release.scenarios):
                self.found.stale.append(
                    self._stale_entry(entry, self.baseline.own_file, [row], why)
                )

    def _add_fault(self, own: list[Entry], inherited: list[Entry], is_asked: bool) -> None:
        """Add the progress of one fault, which may have an entry in each layer."""
        standings: list[Standing] = []
        is_newly_mended = False  # in some place, which the author's file does not yet say
        for entry in own:
            of_entry = standings_of(entry, self.release, self.baseline.entries)
            if self._add_if_stale(entry, of_entry):
                is_newly_mended = True
            standings += of_entry
        for entry in inherited:
            of_entry = standings_of(entry, self.release, self.baseline.inherited)
            fixes = self.baseline.fixes_of(entry)
            has_returned = _fails_where_it_was_mended(of_entry, entry, fixes)
            for standing in of_entry:
                is_on_file = is_recorded(standing.place, entry, fixes)
                if standing.state is PlaceState.MENDED and not is_on_file:
                    is_newly_mended = True
                elif standing.state is PlaceState.NOT_RUN and is_on_file and not has_returned:
                    # This run did not try the place, so the file is taken at its word.
                    standing = replace(standing, by_tmux={"": PlaceState.MENDED})
                standings.append(standing)

        states = {standing.state for standing in standings}
        if not (is_newly_mended or is_asked or PlaceState.FAILS_OTHERWISE in states):
            return
        entry = inherited[0] if inherited else own[0]
        self.found.progress.append(self._progress(entry, standings, is_newly_mended))
        if inherited and is_newly_mended and states == {PlaceState.MENDED}:
            places = [standing.place for standing in standings]
            fixed = self._stale_entry(entry, self.baseline.inherited_file, places, entry.reason)
            self.found.fixed.append(fixed)

    def _add_if_stale(self, entry: Entry, standings: list[Standing]) -> bool:
        """Add the entry to the stale ones if any of its places is mended. Gives whether it did."""
        places = []
        tmuxes: set[str] = set()
        for standing in standings:
            mended_on = standing.tmuxes_with(PlaceState.MENDED)
            if mended_on and not standing.place.may_pass_by_luck:
                places.append(standing.place)
                tmuxes |= mended_on
        if places:
            why = f"it no longer fails this way on tmux {', '.join(sorted(tmuxes, key=tmux_order))}"
            self.found.stale.append(self._stale_entry(entry, self.baseline.own_file, places, why))
        return bool(places)

    def _stale_entry(self, entry: Entry, file: str, places: list[EntryRow], why: str) -> Stale:
        """What run.json says of these places of an entry, under `stale` or `fixed`."""
        scenarios = []
        for place in places:
            named = [without_call(pattern) for pattern in place.scenarios]
            scenarios += scenarios_for(place, self.release.scenarios) or named
        scenarios = list(dict.fromkeys(scenarios)) or ["*"]
        return Stale(
            port=self.port,
            file=file,
            fault=entry.name,
            scenario=scenarios[0],
            scenarios=scenarios,
            clause=places[0].clause,
            failure=entry.reason,
            why=why,
        )

    def _progress(
        self, entry: Entry, standings: list[Standing], is_newly_mended: bool
    ) -> FaultProgress:
        by_state: dict[PlaceState, list[Standing]] = defaultdict(list)
        for standing in standings:
            by_state[standing.state].append(standing)
        # A place with no state on any tmux shows only on versions that the run did not have.
        other_tmuxes: set[str] = set()
        for standing in by_state[PlaceState.NOT_RUN]:
            if not standing.by_tmux:
                other_tmuxes.update(standing.place.tmux)
        return FaultProgress(
            port=self.port,
            version=self.version,
            fault=entry.name,
            places=len(standings),
            mended=len(by_state[PlaceState.MENDED]),
            not_run=len(by_state[PlaceState.NOT_RUN]),
            still_in=_failing_in(by_state[PlaceState.STILL_THERE]),
            changed_in=_failing_in(by_state[PlaceState.FAILS_OTHERWISE]),
            needs_tmux=sorted(other_tmuxes, key=tmux_order),
            unrecorded=is_newly_mended,
        )


def _failing_in(standings: list[Standing]) -> list[str]:
    scenarios: set[str] = set()
    for standing in standings:
        scenarios.update(standing.failing_in)
    return sorted(scenarios)
