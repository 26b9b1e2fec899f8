"""How much of each known fault a run shows to be mended, and which entries are stale."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from harness.baseline.entries import Entry, EntryRow, Fix, matches, without_call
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
        self.stale += [each for each in other.stale if each not in self.stale]
        self.fixed += [each for each in other.fixed if each not in self.fixed]
        self.progress += [each for each in other.progress if each not in self.progress]


def review(
    results: Iterable[Result], baselines: dict[tuple[str, str], Baseline], asked: Collection[str]
) -> Review:
    """`baselines` are by port and version. The faults in `asked` are told of even with no news."""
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
    """Of each place that a default run can show to be mended."""
    earlier = [row for other in beside for row in other.rows]
    standings = []
    for row in entry.rows:
        for place in places_of(row):
            standing = release.standing(place, earlier)
            if standing.state is PlaceState.STILL_THERE or _can_be_shown_mended(standing, release):
                standings.append(standing)
    return standings


def _can_be_shown_mended(standing: Standing, release: ReleaseResults) -> bool:
    """A race may pass by luck, and some places are reached only by an exploration."""
    place = standing.place
    if place.intermittent or place.reused or standing.state is PlaceState.NOT_SPOKEN:
        return False
    return bool(scenarios_for(place, release.scenarios))


def is_recorded(place: EntryRow, entry: Entry, fixes: list[Fix]) -> bool:
    """Whether the author's file already says that this place of a release's fault is mended."""
    for fix in fixes:
        if fix.is_whole and fix.name == entry.name:
            return True
        if any(_includes(row, place) for row in fix.rows):
            return True
    return False


def _includes(row: EntryRow, place: EntryRow) -> bool:
    if row.clause != place.clause or row.kind not in ("", place.kind):
        return False
    for name in ("aspects", "operations", "worlds", "arguments", "values", "revisions"):
        listed, wanted = getattr(row, name), getattr(place, name)
        if listed and not (wanted and set(wanted) <= set(listed)):
            return False
    if not row.scenarios or (place.scenarios and set(place.scenarios) <= set(row.scenarios)):
        return True
    for scenario in scenarios_for(place):
        if not any(matches(scenario, pattern) for pattern in row.scenarios):
            return False
    return True


@dataclass
class _ReleaseReview:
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
            rows = [row for entry in (*own, *inherited) for row in entry.rows]
            if name in asked or any(self.release.tried(row) for row in rows):
                self._add_fault(own, inherited, is_asked=name in asked)

    def _add_unknown_references(self, entry: Entry) -> None:
        for row in entry.rows:
            if why := unknown_reference(row, self.release.scenarios):
                self.found.stale.append(self._record(entry, self.baseline.own_file, [row], why))

    def _add_fault(self, own: list[Entry], inherited: list[Entry], is_asked: bool) -> None:
        """One fault may have an entry in each layer."""
        standings: list[Standing] = []
        has_news = False
        for entry in own:
            of_entry = standings_of(entry, self.release, self.baseline.entries)
            has_news |= self._add_if_stale(entry, of_entry)
            standings += of_entry
        for entry in inherited:
            for standing in standings_of(entry, self.release, self.baseline.inherited):
                if not is_recorded(standing.place, entry, self.baseline.fixes_of(entry)):
                    has_news |= standing.state is PlaceState.MENDED
                elif standing.state is PlaceState.NOT_RUN:
                    standing = replace(standing, by_tmux={"": PlaceState.MENDED})
                standings.append(standing)
        states = [standing.state for standing in standings]
        if not (has_news or is_asked or PlaceState.FAILS_OTHERWISE in states):
            return
        entry = [*inherited, *own][0]
        self.found.progress.append(self._progress(entry, standings, has_news))
        if inherited and has_news and set(states) == {PlaceState.MENDED}:
            places = [standing.place for standing in standings]
            fixed = self._record(entry, self.baseline.inherited_file, places, entry.reason)
            self.found.fixed.append(fixed)

    def _add_if_stale(self, entry: Entry, standings: list[Standing]) -> bool:
        places = []
        tmuxes: set[str] = set()
        for standing in standings:
            mended_on = standing.tmuxes_with(PlaceState.MENDED)
            if mended_on and not standing.place.intermittent and not standing.place.reused:
                places.append(standing.place)
                tmuxes |= mended_on
        if places:
            why = f"it no longer fails this way on tmux {', '.join(sorted(tmuxes, key=tmux_order))}"
            self.found.stale.append(self._record(entry, self.baseline.own_file, places, why))
        return bool(places)

    def _record(self, entry: Entry, file: str, places: list[EntryRow], why: str) -> Stale:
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

    def _progress(self, entry: Entry, standings: list[Standing], has_news: bool) -> FaultProgress:
        by_state: dict[PlaceState, list[Standing]] = defaultdict(list)
        for standing in standings:
            by_state[standing.state].append(standing)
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
            unrecorded=has_news,
        )


def _failing_in(standings: list[Standing]) -> list[str]:
    return sorted({name for standing in standings for name in standing.failing_in})
