"""How each release in a run stands: how it was judged, how much of it, and what is wrong."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from harness.contract.operations import operations
from harness.model.coverage import Coverage, Reach, ToolCoverage
from harness.model.results import EXAMINED, WORST_FIRST, Cell, Outcome, Result
from harness.model.run import FaultProgress, Run, Stale
from harness.model.subject import Subject
from harness.report.counts import JudgedCount, count_arguments, count_fields, count_tools
from harness.report.faults import Fault, faults_of, release_of
from harness.report.gaps import Unjudged, gap_of, mapping_of
from harness.report.origins import DID_NOT_RUN, FROM_A_RECORDING, cautions_of, first_origin
from harness.report.outcomes import is_partial
from harness.support.text import count
from harness.support.versions import release_order

_MOST_REACH_FIRST: tuple[Reach, ...] = ("judged", "called", "never")
# The part of a release's bar on the page under which each outcome is counted.
_SHARES: dict[Outcome, str] = {
    "pass": "sound",
    "fail": "faulty",
    "warn": "faulty",
    "known": "known",
    "blocked": "unjudged",
    "error": "unjudged",
    "unsupported": "lacking",
}


@dataclass(eq=False)
class Release:
    """A port at one version, on every tmux that it ran on. `releases_of` makes them."""

    subjects: list[Subject] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)  # new before known, and the worst first
    errors: list[Fault] = field(default_factory=list)  # trouble of the run's, not the port's
    coverages: list[Coverage] = field(default_factory=list)  # one for each tmux
    fixed: list[Stale] = field(default_factory=list)
    progress: list[FaultProgress] = field(default_factory=list)
    is_whole: bool = False  # it was given the whole contract, and the run was not cut short
    missed: int = 0  # scenarios that the contract has gained since, as another whole run shows

    @cached_property
    def subject(self) -> Subject:
        """The subject that speaks for the release: one that ran, if any did."""
        return min(self.subjects, key=lambda each: bool(each.error))

    @property
    def port(self) -> str:
        return self.subject.port

    @property
    def version(self) -> str:
        return self.subject.version

    @property
    def name(self) -> str:
        return f"{self.port} {self.version}"

    @property
    def tmuxes(self) -> list[str]:
        return [each.tmux for each in self.subjects if not each.error]

    @property
    def ran(self) -> bool:
        return not self.subject.error

    @property
    def ran_live(self) -> bool:
        """Whether we played its scenarios, in this run or in the one that is judged again."""
        return self.ran and first_origin(self.subject) != "recording"

    @property
    def how(self) -> str:
        """How it was judged."""
        if not self.ran:
            return "Did not run"
        if not self.ran_live:
            return "From a recording"
        is_judged_again = bool(self.subject.recorded_origin)
        if not self.is_whole:
            return "Live, in part, judged again" if is_judged_again else "Live, in part"
        if self.missed:
            return f"Live, {count(self.missed, 'scenario')} not run"
        # What was the whole contract when it ran may not be all of the one that judges it again.
        return "Live, judged again" if is_judged_again else "Live, in full"

    @property
    def shortfall(self) -> str:
        """In a word or two, why it is not a whole run, or "" if it is."""
        if self.is_whole:
            return ""
        if self.ran_live:
            return "partial"
        return "recording" if self.ran else "not run"

    @property
    def cautions(self) -> list[str]:
        """What `how` leaves unsaid, and a reader must know before trusting the counts."""
        as_played = replace(self.subject, origin=first_origin(self.subject))
        said_by_how = (DID_NOT_RUN, FROM_A_RECORDING)
        return [caution for caution in cautions_of(as_played) if caution not in said_by_how]

    @cached_property
    def scenarios(self) -> dict[str, Cell]:
        """The cell of each scenario that went worst."""
        worst: dict[str, Cell] = {}
        for cell in sorted(self.cells, key=_worst_first):
            worst.setdefault(cell.scenario, cell)
        return worst

    @cached_property
    def examined(self) -> set[str]:
        """The scenarios on which it has a verdict."""
        return {name for name, cell in self.scenarios.items() if cell.outcome in EXAMINED}

    @cached_property
    def shares(self) -> Counter[str]:
        """How many scenarios are `sound`, `faulty`, `known`, `unjudged` and `lacking`."""
        return Counter(_SHARES[cell.outcome] for cell in self.scenarios.values())

    def subject_of(self, cell: Cell) -> Subject:
        """The subject on which one of its cells was played."""
        return {subject.id: subject for subject in self.subjects}[cell.subject]

    def gap_in(self, scenario: str) -> Unjudged | None:
        """Why it has no verdict on the scenario, or None if it has one."""
        cell = self.scenarios.get(scenario)
        if cell is None:
            return Unjudged.NOT_RUN
        return gap_of(self.subject_of(cell), cell, self.tools)

    @cached_property
    def gaps(self) -> Counter[Unjudged]:
        """How many of its scenarios have no verdict, for each reason."""
        gaps: Counter[Unjudged] = Counter()
        for scenario in self.scenarios:
            if gap := self.gap_in(scenario):
                gaps[gap] += 1
        return gaps

    @property
    def new(self) -> list[Fault]:
        return [fault for fault in self.faults if not fault.is_listed]

    @property
    def known(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.is_listed]

    @cached_property
    def tools(self) -> dict[str, ToolCoverage]:
        """Each listed tool and argument, as far as the run reached it on any tmux."""
        by_name: dict[str, list[ToolCoverage]] = defaultdict(list)
        for coverage in self.coverages:
            for name, tool in coverage.tools.items():
                by_name[name].append(tool)
        return {name: _best_coverage(by_name[name]) for name in sorted(by_name)}

    @property
    def capabilities(self) -> dict[str, list[str]]:
        """Those that its server declares, for each revision of MCP on which that was seen."""
        by_revision: dict[str, list[str]] = {}
        for coverage in self.coverages:
            by_revision |= coverage.capabilities
        return by_revision

    def argument_reasons(self, name: str) -> dict[str, list[str]]:
        """Each reason why arguments or fields of the tool were not judged, and which those are."""
        tool = self.tools[name]
        reasons: dict[str, list[str]] = defaultdict(list)
        for key, why in tool.reasons.items():
            reach = (tool.arguments | tool.keys | tool.fields).get(key)
            if reach != "judged":  # another tmux may have reached it
                reasons[why].append(key)
        return reasons

    @property
    def field_counts(self) -> JudgedCount:
        return count_fields(self.tools)

    @property
    def tool_counts(self) -> JudgedCount:
        return count_tools(self.tools)

    @property
    def argument_counts(self) -> JudgedCount:
        return count_arguments(self.tools)

    @property
    def conventions(self) -> dict[str, Any]:
        """The choices that its adapter declares."""
        return self.subject.surface.conventions if self.subject.surface else {}

    @property
    def has_adapter(self) -> bool:
        """Whether the run holds its whole adapter."""
        # A transcript keeps only the operations that it used, and no name for its surface.
        return bool(self.subject.surface and self.subject.surface.name)

    @property
    def lacking(self) -> dict[str, str]:
        """The operations that its adapter declares missing, and why."""
        return self.subject.surface.gaps if self.subject.surface else {}

    @cached_property
    def untested(self) -> dict[str, list[str]]:
        """The operations that its adapter is silent on, and the listed tools that would fit."""
        if self.coverages:
            return self.coverages[0].untested
        silent: dict[str, list[str]] = {}
        if not self.has_adapter:
            return silent
        for name in operations():
            if name not in self.lacking and not mapping_of(self.subject, name):
                silent[name] = []
        return silent

    @property
    def lacks_are_known(self) -> bool:
        """Whether its adapter declares some gap, or else maps every operation."""
        return self.has_adapter and (bool(self.lacking) or not self.untested)

    @property
    def lacks_in_words(self) -> str:
        if not self.has_adapter:
            return "not known"
        if not self.lacks_are_known:
            return f"not known ({count(len(self.untested), 'operation')} untested)"
        if not self.lacking:
            return "no operation"
        words = count(len(self.lacking), "operation")
        if self.untested:
            words += f" (+{len(self.untested)} untested)"
        return words


def compared_scenarios(releases: list[Release]) -> set[str]:
    """The scenarios on which two or more of the releases have a verdict."""
    verdicts: Counter[str] = Counter()
    for release in releases:
        verdicts.update(release.examined)
    return {name for name, number in verdicts.items() if number > 1}


def _worst_first(cell: Cell) -> tuple[int, bool]:
    return WORST_FIRST.index(cell.outcome), not is_partial(cell)


def _best_coverage(on_each_tmux: list[ToolCoverage]) -> ToolCoverage:
    """One tool's coverage, with the furthest reach of the tool and of each of its parts."""
    best = min(on_each_tmux, key=lambda tool: _MOST_REACH_FIRST.index(tool.status))
    return replace(
        best,
        arguments=_furthest([tool.arguments for tool in on_each_tmux]),
        keys=_furthest([tool.keys for tool in on_each_tmux]),
        fields=_furthest([tool.fields for tool in on_each_tmux]),
    )


def _furthest(on_each_tmux: list[dict[str, Reach]]) -> dict[str, Reach]:
    furthest: dict[str, Reach] = {}
    for reaches in on_each_tmux:
        for name, reach in reaches.items():
            furthest[name] = min(reach, furthest.get(name, "never"), key=_MOST_REACH_FIRST.index)
    return furthest


def results_of(run: Run, release: Release) -> list[Result]:
    name = release_of(release.subject)
    return [result for result in run.results if release_of(result) == name]


def releases_of(run: Run) -> list[Release]:
    """The run's releases, in the order of its subjects."""
    releases: dict[str, Release] = defaultdict(Release)
    for subject in run.subjects:
        release = releases[release_of(subject)]
        release.subjects.append(subject)
        if subject.id in run.whole and not run.interrupted:
            release.is_whole = True
        if coverage := run.coverage.get(subject.id):
            release.coverages.append(coverage)
    for cell in run.cells:
        releases[release_of(cell)].cells.append(cell)
    for fault in faults_of(run):
        release = releases[release_of(fault.result)]
        if fault.outcome == "error":
            release.errors.append(fault)
        else:
            release.faults.append(fault)
    for release in releases.values():
        if release.ran_live:  # a recording shows too little to call a fault fixed
            release.fixed = [each for each in run.fixed if each.port == release.port]
        for progress in run.progress:
            if (progress.port, progress.version) == (release.port, release.version):
                release.progress.append(progress)
    _count_missed([each for each in releases.values() if each.is_whole and each.ran])
    return list(releases.values())


def _count_missed(whole: list[Release]) -> None:
    """Runs of different days may be joined, each of them whole by the contract of its day."""
    contract: set[str] = set()
    for release in whole:
        contract.update(cell.scenario for cell in release.cells if _is_usual(cell))
    for release in whole:
        release.missed = len(contract - release.scenarios.keys())


def _is_usual(cell: Cell) -> bool:
    """Whether every whole run has its scenario. A failed install is a cell with no area."""
    area, _, name = cell.scenario.partition("/")
    return bool(name) and area not in ("thorough", "explore") and not cell.own_scenario


class Age(NamedTuple):
    """A sort key that puts the oldest version first. A commit is newer than every release."""

    is_unreleased: bool
    number: Version


def age_of(version: str) -> Age:
    number = release_order(version)
    if number is None:
        return Age(is_unreleased=True, number=Version("0"))
    return Age(is_unreleased=False, number=number)


def age_among_releases(version: str) -> tuple[bool, Version]:
    """As `age_of`, but a commit comes first, so that the last is what users can install."""
    age = age_of(version)
    return not age.is_unreleased, age.number


def leading_releases(releases: list[Release]) -> list[Release]:
    """For each port, the release that says most about it: the best judged, and then the newest."""

    def weight(release: Release) -> tuple[object, ...]:
        return release.is_whole, release.ran_live, release.ran, age_among_releases(release.version)

    by_port: dict[str, list[Release]] = defaultdict(list)
    for release in releases:
        by_port[release.port].append(release)
    return [max(of_port, key=weight) for of_port in by_port.values()]
