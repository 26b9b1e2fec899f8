"""A run, arranged as the page shows it: by release, by area and by scenario."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, zip_longest
from typing import NamedTuple

from harness.findings.harm import rank_of
from harness.findings.names import free_name, slug
from harness.model.results import WORST_FIRST, Cell, Outcome, Result, is_generated
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report.faults import Fault, call_of, distinct_examples, finding_of, release_of
from harness.report.outcomes import BROKEN, area_of, is_partial
from harness.report.ranking import ranking_of
from harness.report.releases import (
    Release,
    age_of,
    compared_scenarios,
    leading_releases,
    releases_of,
)
from harness.support.text import digest

_NOTHING_WRONG: frozenset[Outcome] = frozenset({"pass", "unsupported"})
_FEW_CELLS = 200  # in a run this small, every cell gets a replay
_MOST_EXAMPLES = 100  # of one fault that get a view. A fault in every reply has thousands


def _id_part(text: str) -> str:
    """The text as a part of an HTML id. It has no `--`, which parts a view from a place in it."""
    if re.fullmatch(r"[A-Za-z0-9]+([.@-][A-Za-z0-9]+)*", text):
        return text.replace(".", "_").replace("@", "-")
    return digest(text)


class LinkedExample(NamedTuple):
    view_id: str
    example: Result


@dataclass
class ReplayGroup:
    """Cells that differ only in tmux or as repeats, with the same verdicts. The first is drawn."""

    cells: list[Cell]
    examples: list[LinkedExample]  # those in the first cell
    has_view: bool

    @property
    def cell(self) -> Cell:
        return self.cells[0]

    @property
    def id(self) -> str:
        return f"r-{digest(self.cell.id)}"

    @property
    def rank(self) -> int:
        """A sort key that puts the worst outcome first."""
        return WORST_FIRST.index(self.cell.outcome)

    @property
    def urgency(self) -> tuple[bool, int]:
        """Which replays get room first: the worked examples, and then the worst."""
        return area_of(self.cell.scenario) != "example", self.rank

    @property
    def tmuxes(self) -> list[str]:
        return list(dict.fromkeys(cell.tmux for cell in self.cells))

    def link(self, example: Result | None = None) -> str:
        """The id to link to for the replay, or for that example's step in it. It may be ""."""
        if self.has_view:
            step = _step_of(example) if example else None
            return self.id if step is None else f"{self.id}--{step + 1}"
        if example is None and self.examples:  # a finding is the next best thing to a replay
            return self.examples[0].view_id
        return ""

    def examples_at(self, step: int | None, step_count: int) -> list[LinkedExample]:
        """The examples at that step. A step of None gives those that are at no drawn step."""
        found = []
        for linked in self.examples:
            own_step = _step_of(linked.example)
            if own_step is not None and own_step >= step_count:
                own_step = None
            if own_step == step:
                found.append(linked)
        return found


def _step_of(example: Result) -> int | None:
    finding = finding_of(example)
    return finding.step if finding else None


@dataclass
class MatrixRow:
    """A scenario or an area, across ports."""

    name: str
    failing: bool = False
    disputed: bool = False  # one release meets it, and another breaks it
    scenarios: list["MatrixRow"] = field(default_factory=list)  # of an area

    @property
    def classes(self) -> str:
        """The CSS classes by which the filters hide it."""
        classes = []
        if not self.failing:
            classes.append("sound")
        if not self.disputed:
            classes.append("agreed")
        return " ".join(classes)


class Outline:
    """The page's table of contents: what it shows, in which order, and under which ids."""

    def __init__(self, run: Run) -> None:
        self.run = run
        releases = releases_of(run)
        self._releases = {release_of(each.subject): each for each in releases}
        self.ranking = ranking_of(releases)
        # One release of each port, the best first; then the ports' other releases.
        ranked = [score.release for score in self.ranking.scores]
        unranked = [each for each in leading_releases(releases) if each not in ranked]
        self.leaders = ranked + sorted(unranked, key=_best_judged_first)
        self.others = [each for each in releases if each not in self.leaders]
        self.releases = self.leaders + self.others
        self.compared = compared_scenarios(self.releases)
        self.areas = self._areas()
        self._reasons = _reasons_in(run)

        # The faults get their ids first, since replays link to them.
        self.faults: dict[str, Fault] = {}  # by the id of its view
        self._fault_ids: dict[Fault, str] = {}
        self._example_ids: dict[tuple[str, object], str] = {}  # by its fault's id and its call
        for release in self.releases:
            for fault in release.errors + release.faults:
                self._give_ids(release, fault)

        self._replays = self._group_cells()
        self._replay_by_cell: dict[str, ReplayGroup] = {}
        for replay in self._replays:
            for cell in replay.cells:
                self._replay_by_cell[cell.id] = replay

    def release_of(self, item: Cell | Subject) -> Release:
        return self._releases[release_of(item)]

    def id_of(self, release: Release, view: str = "port") -> str:
        """The id of the release's `port`, `coverage` or `scenarios` view."""
        return f"{view[0]}-{_id_part(release_of(release.subject))}"

    def pairs(self) -> list[tuple[Release, Release]]:
        """The live releases to compare: each two ports, and a port's others with its leader."""
        live = [release for release in self.leaders if release.ran_live]
        pairs = list(combinations(sorted(live, key=lambda each: each.port), 2))
        for other in self.others:
            for leader in live:
                if other.ran_live and other.port == leader.port:
                    older, newer = sorted((other, leader), key=lambda each: age_of(each.version))
                    pairs.append((older, newer))
        return pairs

    def pair_id(self, one: Release, other: Release) -> str:
        return f"v-{slug(self.short_name(one))}-and-{slug(self.short_name(other))}"

    def area_link(self, release: Release, area: str) -> str:
        return f"{self.id_of(release, 'scenarios')}--{_id_part(area)}"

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
        # An id holds no version unless two releases need one, so a link lasts from run to run.
        id = free_name("f-" + slug(self.short_name(release), fault.name), self.faults)
        self.faults[id] = fault
        self._fault_ids[fault] = id
        first, *others = self.examples_with_views(fault)
        self._example_ids[id, call_of(first)] = id
        for example in others:
            call = call_of(example)
            self._example_ids[id, call] = f"{id}-{digest(repr(call))}"

    def fault_id(self, fault: Fault) -> str:
        return self._fault_ids[fault]

    def example_id(self, fault: Fault, example: Result) -> str:
        """The id of that example's view; or of its fault's, if it has none."""
        id = self._fault_ids[fault]
        return self._example_ids.get((id, call_of(example)), id)

    def examples_with_views(self, fault: Fault) -> list[Result]:
        return distinct_examples(fault)[:_MOST_EXAMPLES]

    def urgent(self) -> list[Fault]:
        """The errors, and then the new faults with the worst harm first."""
        # Take one from each release in turn, so that no port fills the top of the list.
        by_release = [release.errors + release.new for release in self.releases]
        faults: list[Fault] = []
        for turn in zip_longest(*by_release):
            faults += [fault for fault in turn if fault]
        return sorted(faults, key=lambda each: rank_of(each.record.harm) if each.record else -1)

    def red_releases(self) -> list[Release]:
        """The releases whose faults or stale entries fail the run."""
        stale = {entry.port for entry in self.run.stale}
        red = []
        for release in self.releases:
            fails = any(fault.outcome == "fail" for fault in release.faults)
            if release.port in stale or (fails and not release.subject.untriaged):
                red.append(release)
        return red

    def reasons(self, release: Release, outcome: Outcome) -> dict[str, list[str]]:
        """Each reason that the release's results give for that outcome, and its scenarios."""
        return self._reasons[release_of(release.subject), outcome]

    def replay_of(self, cell: Cell) -> ReplayGroup:
        return self._replay_by_cell[cell.id]

    def recorded_replays(self) -> list[ReplayGroup]:
        return [replay for replay in self._replays if replay.has_view]

    def areas_of(self, release: Release) -> dict[str, list[list[ReplayGroup]]]:
        """For each area, the replays of each of its scenarios. The worst scenario comes first."""
        by_scenario = defaultdict(list)
        for replay in self._replays:
            if self.release_of(replay.cell) is release:
                by_scenario[replay.cell.scenario].append(replay)
        areas = defaultdict(list)
        for scenario in sorted(by_scenario):
            areas[area_of(scenario)].append(by_scenario[scenario])
        for scenarios in areas.values():
            scenarios.sort(key=lambda replays: min(replay.rank for replay in replays))
        return dict(areas)

    def worst_cells(self, release: Release, area: MatrixRow) -> list[Cell]:
        """The worst cell of each scenario of the area that the release was given."""
        played = release.scenarios
        return [played[row.name] for row in area.scenarios if row.name in played]

    def row_id(self, scenario: str) -> str:
        return f"matrix--{digest(scenario)}"

    def _group_cells(self) -> list[ReplayGroup]:
        """Let the cells that would show the same thing share one replay."""
        examples: dict[str, list[LinkedExample]] = defaultdict(list)  # by cell
        for fault in self.faults.values():
            for example in fault.examples:
                linked = LinkedExample(self.example_id(fault, example), example)
                examples[example.cell].append(linked)
        groups: dict[object, ReplayGroup] = {}
        for cell in self.run.cells:
            views = frozenset(linked.view_id for linked in examples[cell.id])
            verdicts = (cell.outcome, is_partial(cell), bool(cell.recording), views)
            key = (release_of(cell), cell.scenario, cell.protocol, verdicts)
            if key not in groups:
                groups[key] = ReplayGroup([], examples[cell.id], self._is_worth_a_replay(cell))
            groups[key].cells.append(cell)
        return list(groups.values())

    def _is_worth_a_replay(self, cell: Cell) -> bool:
        if not cell.recording:
            return False
        if len(self.run.cells) <= _FEW_CELLS:
            return True
        # Generated scenarios are half of a whole run, and nobody reads those that went well.
        return not (is_generated(cell) and cell.outcome in _NOTHING_WRONG)

    def _areas(self) -> list[MatrixRow]:
        areas: dict[str, MatrixRow] = {}
        for scenario in sorted({cell.scenario for cell in self.run.cells}):
            row = self._scenario_row(scenario)
            area = areas.setdefault(area_of(scenario), MatrixRow(area_of(scenario)))
            area.scenarios.append(row)
            area.failing |= row.failing
            area.disputed |= row.disputed
        return list(areas.values())

    def _scenario_row(self, scenario: str) -> MatrixRow:
        outcomes = set()
        for release in self.releases:
            if cell := release.scenarios.get(scenario):
                outcomes.add(cell.outcome)
        # A port with no verdict has no opinion, and a baseline does not change what it does.
        is_disputed = "pass" in outcomes and bool(outcomes & BROKEN)
        return MatrixRow(scenario, failing=bool(outcomes - _NOTHING_WRONG), disputed=is_disputed)


def _reasons_in(run: Run) -> dict[tuple[str, Outcome], dict[str, list[str]]]:
    """By release and outcome: each reason that results give, and the scenarios that have it."""
    reasons: dict[tuple[str, Outcome], dict[str, list[str]]] = defaultdict(dict)
    for result in run.results:
        if result.reason and not result.findings:
            scenarios = reasons[release_of(result), result.outcome].setdefault(result.reason, [])
            if result.scenario not in scenarios:
                scenarios.append(result.scenario)
    return reasons


def _best_judged_first(release: Release) -> tuple[bool, bool, bool]:
    return not release.ran, not release.ran_live, not release.is_whole
