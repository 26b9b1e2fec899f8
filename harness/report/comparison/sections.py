"""A comparison, as sections of plain lines. The terminal, Markdown and the page all show these."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from harness.contract.operations import operations
from harness.model.run import Run
from harness.report.comparison.calls import Endings, Outcomes, outcomes_of
from harness.report.comparison.tools import ToolDifference, difference_of, only_in_each
from harness.report.faults import Fault
from harness.report.gaps import ADVICE, Gap, mapping_of
from harness.report.releases import Release, compared_scenarios
from harness.support.text import count

# What a port does if its adapter declares nothing. docs/adapters.md has these too.
_USUAL_CHOICES = {
    "keys_in_mode": "arrive",
    "wait_reads": "screen",
    "dead_pane_wait": "ends",
    "missing_directory": "refused",
    "empty_id": "refused",
    "swap_focus": "follows",
    "move_focus": "stays",
}
_NOT_CHOICES = ("cut_notice",)


@dataclass(frozen=True)
class ComparisonLine:
    text: str
    fault: Fault | None = None  # the page links to it


@dataclass(frozen=True)
class ComparisonSection:
    heading: str
    lines: list[ComparisonLine] = field(default_factory=list)


class Comparison:
    """Of two ports, or of an older and a newer release of one."""

    def __init__(self, first: tuple[Run, Release], second: tuple[Run, Release]) -> None:
        self.sides = first[1], second[1]
        self.is_of_one_port = first[1].port == second[1].port
        self.names = first[1].port, second[1].port
        if self.is_of_one_port:
            self.names = first[1].version, second[1].version
            if first[1].version == second[1].version:
                self.names = "the first run", "the second run"
        endings = Endings(*first), Endings(*second)
        self._outcomes = outcomes_of(*endings), outcomes_of(*reversed(endings))
        self.calls = len(endings[0].calls.keys() & endings[1].calls.keys())
        self.scenarios = compared_scenarios(list(self.sides))
        tools = self.sides[0].tools, self.sides[1].tools
        # A docs transcript names only the tools that it calls.
        self._has_listings = all(side.ran_live and side.tools for side in self.sides)
        self._own_tools = only_in_each(list(tools[0]), list(tools[1]))
        self._differences: list[ToolDifference] = []
        for name in tools[0]:
            if name in tools[1]:
                self._differences.append(difference_of(name, tools[0][name], tools[1][name]))

    @property
    def title(self) -> str:
        return f"{self.sides[0].name} and {self.sides[1].name}"

    @property
    def summary(self) -> str:
        compared = f"{count(len(self.scenarios), 'scenario')} and {count(self.calls, 'call')}"
        if not self._has_listings:
            return f"They were compared on {compared}. One of them has no listing of its tools."
        alike = sum(difference.is_empty for difference in self._differences)
        return (
            f"Both list {count(len(self._differences), 'tool')} by the same name, and "
            f"{alike} of those have the same arguments and result. "
            f"They were compared on {compared}."
        )

    def sections(self) -> list[ComparisonSection]:
        sections = self.listing_sections()
        sections.append(ComparisonSection("Calls that only one refuses", self._refusals()))
        sections.append(ComparisonSection("Different conventions", self._conventions()))
        for name, side, outcomes in zip(self.names, self.sides, self._outcomes, strict=True):
            own = [fault for fault in side.faults if _trap_of(fault) not in self._shared_traps()]
            sections.append(
                ComparisonSection(f"Faults of {name} alone", _own_faults(own, outcomes))
            )
        sections.append(ComparisonSection("Faults of both", self._shared_faults()))
        sections.append(self.gaps())
        return [section for section in sections if section.lines]

    def listing_sections(self) -> list[ComparisonSection]:
        if not self._has_listings:
            return []
        sections = []
        if self.is_of_one_port:
            sections.append(ComparisonSection("Changes that would break a client", self._breaks()))
        own_tools = []
        for name, tools in zip(self.names, self._own_tools, strict=True):
            if tools:
                own_tools.append(ComparisonLine(f"{name}: {', '.join(tools)}"))
        sections.append(ComparisonSection("Tools that only one has", own_tools))
        heading = f"Tools that differ ({self.names[0]} / {self.names[1]})"
        sections.append(ComparisonSection(heading, self._tool_lines()))
        return [section for section in sections if section.lines]

    def _breaks(self) -> list[ComparisonLine]:
        lines = [ComparisonLine(f"{tool} is gone") for tool in self._own_tools[0]]
        for difference in self._differences:
            if difference.breaks:
                lines.append(ComparisonLine(f"{difference.tool}: {'; '.join(difference.breaks)}"))
        return lines

    def _tool_lines(self) -> list[ComparisonLine]:
        """An argument that one adds to most of its tools is told once."""
        lines = []
        everywhere: tuple[list[str], list[str]] = ([], [])
        for side, name in enumerate(self.names):
            seen = Counter(each for found in self._differences for each in found.arguments[side])
            told = []
            for argument, number in seen.most_common():
                if number > max(2, len(self._differences) / 2):
                    everywhere[side].append(argument)
                    told.append(f"{argument} ({count(number, 'tool')})")
            if told:
                lines.append(
                    ComparisonLine(f"Besides what follows, only {name} takes {', '.join(told)}")
                )
        tools_by_words: dict[str, list[str]] = defaultdict(list)
        for difference in self._differences:
            if words := _in_words(difference, everywhere):
                tools_by_words[words].append(difference.tool)
        for words, tools in tools_by_words.items():
            lines.append(ComparisonLine(f"{', '.join(tools)}: {words}"))
        return lines

    def _refusals(self) -> list[ComparisonLine]:
        lines = []
        for name, outcomes in zip(self.names, self._outcomes, strict=True):
            by_cases: dict[str, list[str]] = defaultdict(list)
            for operation, cases in outcomes.refusals.items():
                by_cases[", ".join(cases)].append(operation)
            told = [f"{', '.join(names)} ({cases})" for cases, names in by_cases.items()]
            if told:
                lines.append(ComparisonLine(f"{name} may refuse, and does: {'; '.join(told)}"))
        return lines

    def _conventions(self) -> list[ComparisonLine]:
        first, second = (_choices_of(side) for side in self.sides)
        lines = []
        for name in sorted(first.keys() & second.keys()):
            if first[name] != second[name] and all(_has_use_for(name, s) for s in self.sides):
                choices = f"{first[name]} for {self.names[0]}, {second[name]} for {self.names[1]}"
                lines.append(ComparisonLine(f"{name}: {choices}"))
        return lines

    def _shared_traps(self) -> set[str]:
        first, second = ({_trap_of(fault) for fault in side.faults} for side in self.sides)
        return (first & second) - {""}

    def _shared_faults(self) -> list[ComparisonLine]:
        """Those that both show in the same calls, or that are the same trap."""
        lines = []
        for fault in self.sides[0].faults:
            is_shared = fault.name in self._outcomes[0].shared_faults
            if is_shared or _trap_of(fault) in self._shared_traps():
                lines.append(ComparisonLine(f"{fault.title} [{fault.name}]", fault))
        return lines

    def gaps(self) -> ComparisonSection:
        """Each scenario is counted once, for the first side that has no verdict on it."""
        counts: Counter[tuple[int, Gap]] = Counter()
        for scenario in self.sides[0].scenarios.keys() | self.sides[1].scenarios.keys():
            for index, side in enumerate(self.sides):
                if gap := side.gap_in(scenario):
                    counts[index, gap] += 1
                    break
        lines = []
        for gap in Gap:
            told = [
                f"{name} {counts[i, gap]}" for i, name in enumerate(self.names) if counts[i, gap]
            ]
            if told:
                lines.append(
                    ComparisonLine(f"{gap.value.capitalize()} ({', '.join(told)}). {ADVICE[gap]}")
                )
        return ComparisonSection(f"Not compared: {count(counts.total(), 'scenario')}", lines)


def _in_words(difference: ToolDifference, told_already: tuple[list[str], list[str]]) -> str:
    parts = []
    arguments = []
    for names, told in zip(difference.arguments, told_already, strict=True):
        arguments.append([name for name in names if name not in told])
    for label, sides in (("arguments", arguments), ("result", list(difference.fields))):
        if any(sides):
            parts.append(f"{label} {' / '.join(_some_of(names) for names in sides)}")
    return "; ".join([*parts, *difference.changes])


def _some_of(names: list[str], most: int = 8) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return ", ".join(names) or "none"


def _trap_of(fault: Fault) -> str:
    return fault.record.trap if fault.record else ""


def _own_faults(faults: list[Fault], outcomes: Outcomes) -> list[ComparisonLine]:
    """An agent seldom notices a flaw in the form of the protocol, so those share a line."""
    lines = []
    of_the_protocol = []
    for fault in faults:
        if fault.record is None or not outcomes.own_faults[fault.name]:
            continue
        if fault.record.harm == "protocol":
            of_the_protocol.append(fault.name)
            continue
        harm, places = fault.record.harm, count(outcomes.own_faults[fault.name], "place")
        lines.append(
            ComparisonLine(f"{harm.capitalize()}: {fault.title} ({places}) [{fault.name}]", fault)
        )
    if of_the_protocol:
        lines.append(ComparisonLine(f"Protocol: {', '.join(of_the_protocol)}"))
    return lines


def _choices_of(release: Release) -> dict[str, str]:
    choices = dict(_USUAL_CHOICES)
    declared = release.subject.surface.conventions if release.subject.surface else {}
    for name, choice in declared.items():
        if isinstance(choice, str) and name not in _NOT_CHOICES:
            choices[name] = choice
    return choices


def _has_use_for(convention: str, release: Release) -> bool:
    """A port with no tool to swap panes makes no choice about the focus after a swap."""
    bearing = [name for name, each in operations().items() if convention in each.conventions]
    return not bearing or any(mapping_of(release.subject, name) for name in bearing)
