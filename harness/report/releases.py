"""How each release in a run stands: how it was judged, how much of it, and what is wrong."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from harness.contract.operations import operations
from harness.model.coverage import Coverage, Reach, ToolCoverage
from harness.model.results import EXAMINED, WORST_FIRST, Cell
from harness.model.run import FaultProgress, Run, Stale
from harness.model.subject import Subject
from harness.report.faults import Fault, faults_of, release_of
from harness.report.gaps import Gap, gap_of, mapping_of
from harness.report.summary import BROKEN, cautions_of, is_partial
from harness.support.text import count
from harness.support.versions import release_order

_MOST_REACH_FIRST: tuple[Reach, ...] = ("judged", "called", "never")


@dataclass(eq=False)
class Release:
    """A port at one version, on every tmux that it ran on."""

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
        """One that ran, if any did."""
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
        origin = self.subject.recorded_origin or self.subject.origin
        return self.ran and origin != "recording"

    @property
    def how(self) -> str:
        """How it was judged."""
        if not self.ran:
            return "Did not run"
        if not self.ran_live:
            return "From a recording"
        again = ", judged again" * (bool(self.subject.recorded_origin))
        if not self.is_whole:
            return f"Live, in part{again}"
        if self.missed:
            return f"Live, {count(self.missed, 'scenario')} not run"
        # What was the whole contract when it ran may not be all of the one that judges it again.
        return f"Live{again or ', in full'}"

    @property
    def cautions(self) -> list[str]:
        """What `how` leaves unsaid, and a reader must know before trusting the counts."""
        subject = replace(self.subject, origin=self.subject.recorded_origin or self.subject.origin)
        cautions = cautions_of(subject).split(", ")
        return [each for each in cautions if each not in ("", "did not run", "from a recording")]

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
        shares: Counter[str] = Counter()
        for cell in self.scenarios.values():
            if cell.outcome == "known":
                shares["known"] += 1
            elif cell.outcome in BROKEN:
                shares["faulty"] += 1
            elif cell.outcome == "pass":
                shares["sound"] += 1
            else:
                shares["lacking" if cell.outcome == "unsupported" else "unjudged"] += 1
        return shares

    def gap_in(self, scenario: str) -> Gap | None:
        """Why it has no verdict on the scenario. None if it has one."""
        cell = self.scenarios.get(scenario)
        subjects = [each for each in self.subjects if cell and each.id == cell.subject]
        return gap_of(subjects[0] if subjects else self.subject, cell)

    @cached_property
    def gaps(self) -> Counter[Gap]:
        """How many of its scenarios have no verdict, for each reason."""
        return Counter(gap for name in self.scenarios if (gap := self.gap_in(name)))

    @property
    def new(self) -> list[Fault]:
        return [fault for fault in self.faults if not fault.is_listed]

    @property
    def known(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.is_listed]

    @cached_property
    def tools(self) -> dict[str, ToolCoverage]:
        """Each listed tool and argument, as far as the run reached it on any tmux."""
        versions: dict[str, list[ToolCoverage]] = defaultdict(list)
        for coverage in self.coverages:
            for name, tool in coverage.tools.items():
                versions[name].append(tool)
        tools = {}
        for name, each in sorted(versions.items()):
            best = min(each, key=lambda tool: _MOST_REACH_FIRST.index(tool.status))
            arguments: dict[str, Reach] = {}
            for tool in each:
                for key, reach in tool.arguments.items():
                    both = (reach, arguments.get(key, reach))
                    arguments[key] = min(both, key=_MOST_REACH_FIRST.index)
            tools[name] = replace(best, arguments=arguments)
        return tools

    def argument_reasons(self, name: str) -> dict[str, list[str]]:
        """Why some of a tool's arguments were not judged: each reason, and those that it is for."""
        tool = self.tools[name]
        reasons: dict[str, list[str]] = defaultdict(list)
        for key, why in tool.reasons.items():
            if tool.arguments.get(key) != "judged":  # another tmux may have reached it
                reasons[why].append(key)
        return reasons

    @property
    def tool_counts(self) -> tuple[int, int]:
        """Judged, and listed."""
        return sum(tool.status == "judged" for tool in self.tools.values()), len(self.tools)

    @property
    def argument_counts(self) -> tuple[int, int]:
        reaches = [reach for tool in self.tools.values() for reach in tool.arguments.values()]
        return reaches.count("judged"), len(reaches)

    @property
    def has_adapter(self) -> bool:
        """A transcript keeps only the operations that it used, and no name for its surface."""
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
        for name in operations() if self.has_adapter else ():
            if name not in self.lacking and not mapping_of(self.subject, name):
                silent[name] = []
        return silent

    @property
    def lacks_in_words(self) -> str:
        if not self.has_adapter:
            return "not known"
        words = count(len(self.lacking), "operation") if self.lacking else "no operation"
        if self.untested and not self.lacking:
            return f"not known ({count(len(self.untested), 'operation')} untested)"
        return f"{words} (+{len(self.untested)} untested)" if self.untested else words


def compared_scenarios(releases: list[Release]) -> set[str]:
    """Those on which two or more of the releases have a verdict."""
    verdicts = Counter(name for release in releases for name in release.examined)
    return {name for name, number in verdicts.items() if number > 1}


def _worst_first(cell: Cell) -> tuple[int, bool]:
    return WORST_FIRST.index(cell.outcome), not is_partial(cell)


def releases_of(run: Run) -> list[Release]:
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
        if release.ran_live:
            release.fixed = [each for each in run.fixed if each.port == release.port]
        for progress in run.progress:
            if (progress.port, progress.version) == (release.port, release.version):
                release.progress.append(progress)
    _count_missed([each for each in releases.values() if each.is_whole and each.ran])
    return list(releases.values())


def _count_missed(whole: list[Release]) -> None:
    """Runs of different days may be joined, each of them whole by the contract of its day."""
    contract = {cell.scenario for each in whole for cell in each.cells if _is_usual(cell)}
    for release in whole:
        release.missed = len(contract - release.scenarios.keys())


def _is_usual(cell: Cell) -> bool:
    """Whether every whole run has its scenario. A failed install is a cell with no area."""
    area, _, name = cell.scenario.partition("/")
    return bool(name) and area not in ("thorough", "explore") and not cell.own_scenario


def leading_releases(releases: list[Release]) -> list[Release]:
    """For each port, the release that says most about it: the best judged, and then the newest."""

    def weight(release: Release) -> tuple[object, ...]:
        order = release_order(release.version)
        return release.is_whole, release.ran_live, release.ran, order is not None, order or ()

    leaders: dict[str, Release] = {}
    for release in releases:
        leaders[release.port] = max(leaders.get(release.port, release), release, key=weight)
    return list(leaders.values())
