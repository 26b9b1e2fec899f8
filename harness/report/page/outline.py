"""A run, arranged as the page shows it: by release, by area and by scenario."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, zip_longest

from harness.findings.harm import rank_of
from harness.findings.names import free_name, slug
from harness.model.results import EXAMINED, WORST_FIRST, Cell, Outcome, Result, is_generated
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.faults import Fault, call_of, distinct_examples, finding_of, release_of
from harness.report.ranking import ranking_of
from harness.report.releases import Release, compared_scenarios, leading_releases, releases_of
from harness.report.summary import BROKEN, area_of, is_partial
from harness.support.text import brief, digest
from harness.support.versions import release_order

_SOUND: frozenset[Outcome] = frozenset({"pass", "unsupported"})
_FEW_CELLS = 200
_MOST_EXAMPLES = 100  # of one fault that get a view. One in every reply has thousands


def _slug(text: str) -> str:
    """For an id, in which `--` is kept to part a view from a place within it."""
    tidy = re.fullmatch(r"[A-Za-z0-9]+([.@-][A-Za-z0-9]+)*", text)
    return text.replace(".", "_").replace("@", "-") if tidy else digest(text)


def pairs_of(table: object) -> list[tuple[str, str]]:
    """A table of a surface, as text. run.json's schema does not look inside surfaces."""
    items = table.items() if isinstance(table, dict) else ()
    return [(key, value if isinstance(value, str) else brief(value, 2000)) for key, value in items]


@dataclass
class ReplayGroup:
    """Cells that differ only in tmux or as repeats, with the same verdicts. The first is drawn."""

    cells: list[Cell]
    examples: list[tuple[str, Result]]  # of the first cell, each with the id of its view
    has_view: bool

    @property
    def cell(self) -> Cell:
        return self.cells[0]

    @property
    def id(self) -> str:
        return f"r-{digest(self.cell.id)}"

    @property
    def rank(self) -> int:
        return WORST_FIRST.index(self.cell.outcome)

    @property
    def urgency(self) -> tuple[bool, int]:
        """Which replays get room first: the examples, and then the worst."""
        return area_of(self.cell.scenario) != "example", self.rank

    @property
    def tmuxes(self) -> list[str]:
        return list(dict.fromkeys(cell.tmux for cell in self.cells))

    def link(self, example: Result | None = None) -> str:
        """An id to link to: the step of that example, if it has one. Empty if there is no view."""
        if not self.has_view:
            return self.examples[0][0] if self.examples and not example else ""
        finding = finding_of(example) if example else None
        if finding and finding.step is not None:
            return f"{self.id}--{finding.step + 1}"
        return self.id

    def examples_at(self, step: int | None, steps: int) -> list[tuple[str, Result]]:
        """None gives those that are at none of the `steps`."""
        found = []
        for view, example in self.examples:
            finding = finding_of(example)
            at = (steps if finding.step is None else finding.step) if finding else steps
            if step == (at if at < steps else None):
                found.append((view, example))
        return found


@dataclass
class MatrixRow:
    """A scenario or an area, across ports."""

    name: str
    failing: bool
    disputed: bool  # one release meets it, and another breaks it
    scenarios: list["MatrixRow"] = field(default_factory=list)

    @property
    def classes(self) -> str:
        """What the filters hide it by."""
        return " ".join(["sound"] * (not self.failing) + ["agreed"] * (not self.disputed))


class Outline:
    def __init__(self, run: Run) -> None:
        self.run = run
        releases = releases_of(run)
        self.ranking = ranking_of(releases)
        # One release of each port, the best first; then the ports' other releases.
        ranked = [score.release for score in self.ranking.scores]
        rest = [each for each in leading_releases(releases) if each not in ranked]
        self.leaders = ranked + sorted(rest, key=_best_judged_first)
        self.others = [each for each in releases if each not in self.leaders]
        self.releases = self.leaders + self.others
        self._releases = {release_of(each.subject): each for each in releases}
        self.faults: dict[str, Fault] = {}  # by the id of its view
        self._fault_ids: dict[Fault, str] = {}
        self._example_ids: dict[tuple[str, object], str] = {}  # by its fault's id and its call
        for release in self.releases:
            for fault in (*release.errors, *release.faults):
                self._give_ids(release, fault)
        self._replays: dict[str, ReplayGroup] = {}  # by the id of each of its cells
        self._scenarios: dict[Release, dict[str, list[ReplayGroup]]] = {
            release: defaultdict(list) for release in releases
        }
        self._share_replays()
        # By release and outcome: each reason that results give, and the scenarios that have it.
        self._reasons: dict[tuple[str, Outcome], dict[str, dict[str, None]]] = defaultdict(dict)
        for result in run.results:
            if result.reason and not result.findings:
                reasons = self._reasons[release_of(result), result.outcome]
                reasons.setdefault(result.reason, {})[result.scenario] = None
        self.areas = self._areas()
        self.compared = compared_scenarios(self.releases)

    def release_of(self, item: Cell | Subject) -> Release:
        return self._releases[release_of(item)]

    def id_of(self, release: Release, view: str = "port") -> str:
        """Of its `port`, `coverage` or `scenarios` view."""
        return f"{view[0]}-{_slug(release_of(release.subject))}"

    def pairs(self) -> list[tuple[Release, Release]]:
        """Those that ran live: each two ports, and each port's releases with its leading one."""
        live = [release for release in self.leaders if release.ran_live]
        pairs = list(combinations(sorted(live, key=lambda each: each.port), 2))
        for other in self.others:
            for leader in live:
                if other.ran_live and other.port == leader.port:
                    older, newer = sorted((other, leader), key=_by_age)
                    pairs.append((older, newer))
        return pairs

    def pair_id(self, one: Release, other: Release) -> str:
        return f"v-{slug(self.short_name(one))}-and-{slug(self.short_name(other))}"

    def area_link(self, release: Release, area: str) -> str:
        return f"{self.id_of(release, 'scenarios')}--{_slug(area)}"

    def short_name(self, release: Release) -> str:
        return release.port if release in self.leaders else release.name

    @property
    def speaks_for_all(self) -> bool:
        """Whether a clean verdict is one on whole, triaged ports."""
        return all(
            each.is_whole and not each.missed and not each.subject.untriaged
            for each in self.releases
        )

    def _give_ids(self, release: Release, fault: Fault) -> None:
        """They hold no version, unless two releases need one, so a link lasts from run to run."""
        id = free_name("f-" + slug(self.short_name(release), fault.name), self.faults)
        self.faults[id] = fault
        self._fault_ids[fault] = id
        first, *others = distinct_examples(fault)[:_MOST_EXAMPLES]
        self._example_ids[id, call_of(first)] = id
        for example in others:
            call = call_of(example)
            self._example_ids[id, call] = f"{id}-{digest(repr(call))}"

    def fault_id(self, fault: Fault) -> str:
        return self._fault_ids[fault]

    def example_id(self, fault: Fault, example: Result) -> str:
        """Of the view of that example; or of its fault's, if it has none."""
        id = self._fault_ids[fault]
        return self._example_ids.get((id, call_of(example)), id)

    def examples_with_views(self, fault: Fault) -> list[Result]:
        return distinct_examples(fault)[:_MOST_EXAMPLES]

    def urgent(self) -> list[Fault]:
        """What is new, the worst first, and within one harm from each release in turn."""
        each = ([*release.errors, *release.new] for release in self.releases)
        faults = [fault for turn in zip_longest(*each) for fault in turn if fault]
        return sorted(faults, key=lambda each: rank_of(each.record.harm) if each.record else -1)

    def red_releases(self) -> list[Release]:
        """Those whose faults or stale entries fail the run."""
        stale = {entry.port for entry in self.run.stale}
        red = []
        for release in self.releases:
            fails = any(fault.outcome == "fail" for fault in release.faults)
            if release.port in stale or (fails and not release.subject.untriaged):
                red.append(release)
        return red

    def reasons(self, release: Release, outcome: Outcome) -> dict[str, dict[str, None]]:
        return self._reasons[release_of(release.subject), outcome]

    def replay_of(self, cell: Cell) -> ReplayGroup:
        return self._replays[cell.id]

    def recorded_replays(self) -> list[ReplayGroup]:
        replays = {id(each): each for each in self._replays.values() if each.has_view}
        return list(replays.values())

    def areas_of(self, release: Release) -> dict[str, list[list[ReplayGroup]]]:
        """Each area's scenarios, the worst first."""
        areas = defaultdict(list)
        for name, replays in sorted(self._scenarios[release].items()):
            areas[area_of(name)].append(replays)
        for scenarios in areas.values():
            scenarios.sort(key=lambda replays: min(replay.rank for replay in replays))
        return dict(areas)

    def worst_cells(self, release: Release, area: MatrixRow) -> list[Cell]:
        """One for each scenario of the area that the release was given."""
        cells = (release.scenarios.get(row.name) for row in area.scenarios)
        return [cell for cell in cells if cell]

    def _share_replays(self) -> None:
        found: dict[str, list[tuple[str, Result]]] = defaultdict(list)
        for fault in self.faults.values():
            for example in fault.examples:
                found[example.cell].append((self.example_id(fault, example), example))
        shared: dict[object, ReplayGroup] = {}
        for cell in self.run.cells:
            views = frozenset(view for view, _ in found[cell.id])
            verdicts = (cell.outcome, is_partial(cell), bool(cell.recording), views)
            key = (release_of(cell), cell.scenario, cell.protocol, verdicts)
            if key not in shared:
                shared[key] = ReplayGroup([], found[cell.id], self._is_worth_a_replay(cell))
                self._scenarios[self.release_of(cell)][cell.scenario].append(shared[key])
            shared[key].cells.append(cell)
            self._replays[cell.id] = shared[key]

    def _is_worth_a_replay(self, cell: Cell) -> bool:
        """Generated scenarios are half of a whole run, and nobody reads those that went well."""
        is_dull = is_generated(cell) and cell.outcome in _SOUND
        return bool(cell.recording) and not (is_dull and len(self.run.cells) > _FEW_CELLS)

    def _areas(self) -> list[MatrixRow]:
        areas: dict[str, MatrixRow] = {}
        for name in sorted({cell.scenario for cell in self.run.cells}):
            row = self._scenario(name)
            area = areas.setdefault(area_of(name), MatrixRow(area_of(name), False, False))
            area.scenarios.append(row)
            area.failing |= row.failing
            area.disputed |= row.disputed
        return list(areas.values())

    def _scenario(self, name: str) -> MatrixRow:
        cells = (release.scenarios.get(name) for release in self.releases)
        outcomes = [cell.outcome for cell in cells if cell]
        # A port with no verdict has no opinion, and a baseline does not change what it does.
        opinions = {outcome in BROKEN for outcome in outcomes if outcome in EXAMINED}
        return MatrixRow(name, not _SOUND.issuperset(outcomes), len(opinions) > 1)

    def row_id(self, scenario: str) -> str:
        return f"matrix--{digest(scenario)}"


def _by_age(release: Release) -> tuple[object, ...]:
    order = release_order(release.version)
    return order is None, order or ()


def _best_judged_first(release: Release) -> tuple[bool, bool, bool]:
    return not release.ran, not release.ran_live, not release.is_whole
