"""A comparison, as sections of plain lines. The terminal, Markdown and the page all show these."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.contract.operations import operations
from harness.model.run import Run
from harness.report.comparison.calls import CallDifferences, CallEndings, call_differences
from harness.report.comparison.tools import ToolDifference, difference_of, only_in_each
from harness.report.faults import Fault
from harness.report.gaps import ADVICE, Unjudged, mapping_of
from harness.report.phrases import first_few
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
_NOT_CHOICES = ("cut_notice",)  # a pattern, which differs for every port
_MOST_NAMES = 8
# Longer lists than these are told more briefly.
_MANY_CONVENTIONS = 6
_MANY_FAULTS = 8


@dataclass(frozen=True)
class ComparisonLine:
    text: str
    fault: Fault | None = None  # the page links to it


@dataclass(frozen=True)
class ComparisonSection:
    heading: str
    lines: list[ComparisonLine]


class Comparison:
    """Two ports, or an older and a newer release of one port, each given with its run.

    Every pair of values in it has the first side's and then the second's.
    """

    def __init__(self, first: tuple[Run, Release], second: tuple[Run, Release]) -> None:
        first_run, one = first
        second_run, other = second
        self.sides = one, other
        self.names = _names_of(one, other)
        self.scenarios = compared_scenarios([one, other])

        endings = CallEndings(first_run, one)
        other_endings = CallEndings(second_run, other)
        self._common_calls = len(endings.calls.keys() & other_endings.calls.keys())
        self._calls = (
            call_differences(endings, other_endings),
            call_differences(other_endings, endings),
        )
        self._shared_traps = _traps_of(one) & _traps_of(other)

        # A docs transcript names only the tools that it calls.
        self._has_listings = all(side.ran_live and side.tools for side in self.sides)
        self._own_tools = only_in_each(list(one.tools), list(other.tools))
        self._own_capabilities = _only_declared_by(one, other), _only_declared_by(other, one)
        self._common_tools: list[ToolDifference] = []
        for name, tool in one.tools.items():
            if name in other.tools:
                self._common_tools.append(difference_of(name, tool, other.tools[name]))

    @property
    def title(self) -> str:
        return f"{self.sides[0].name} and {self.sides[1].name}"

    @property
    def summary(self) -> str:
        scenarios = count(len(self.scenarios), "scenario")
        compared = f"They were compared on {scenarios} and {count(self._common_calls, 'call')}."
        if not self._has_listings:
            return f"{compared} One of them has no listing of its tools."
        alike = sum(tool.is_empty for tool in self._common_tools)
        return (
            f"Both list {count(len(self._common_tools), 'tool')} by the same name, and "
            f"{alike} of those have the same arguments and result. {compared}"
        )

    def sections(self) -> list[ComparisonSection]:
        """Every section that has something to say."""
        sections = self.listing_sections()
        sections.append(_section("Calls that only one refuses", self._refusals()))
        sections.append(_section("Different conventions", self._conventions()))
        for name, side, calls in zip(self.names, self.sides, self._calls, strict=True):
            lines = self._own_faults(side, calls)
            sections.append(ComparisonSection(f"Faults of {name} alone", lines))
        sections.append(ComparisonSection("Faults of both", self._shared_faults()))
        sections.append(self.gaps())
        return [section for section in sections if section.lines]

    def listing_sections(self) -> list[ComparisonSection]:
        """The sections on how the two servers' tools and capabilities differ."""
        if not self._has_listings:
            return []
        sections = []
        if self.sides[0].port == self.sides[1].port:
            sections.append(_section("Changes that would break a client", self._breaks()))
        own_capabilities = self._by_side(self._own_capabilities)
        sections.append(_section("Capabilities that only one declares", own_capabilities))
        sections.append(_section("Tools that only one has", self._by_side(self._own_tools)))
        heading = f"Tools that differ ({self.names[0]} / {self.names[1]})"
        sections.append(_section(heading, self._differing_tools()))
        return [section for section in sections if section.lines]

    def gaps(self) -> ComparisonSection:
        """The section on the scenarios that could not be compared, and why."""
        one, other = self.sides
        counts: tuple[Counter[Unjudged], Counter[Unjudged]] = (Counter(), Counter())
        # Each scenario is counted once, for the first side that has no verdict on it.
        for scenario in one.scenarios.keys() | other.scenarios.keys():
            if gap := one.gap_in(scenario):
                counts[0][gap] += 1
            elif gap := other.gap_in(scenario):
                counts[1][gap] += 1
        lines = []
        for gap in Unjudged:
            figures = []
            for name, of_side in zip(self.names, counts, strict=True):
                if of_side[gap]:
                    figures.append(f"{name} {of_side[gap]}")
            if figures:
                lines.append(f"{gap.value.capitalize()} ({', '.join(figures)}). {ADVICE[gap]}")
        total = counts[0].total() + counts[1].total()
        return _section(f"Not compared: {count(total, 'scenario')}", lines)

    def _by_side(self, own: tuple[list[str], list[str]]) -> list[str]:
        """A line for each side that has something of its own."""
        lines = []
        for side, names in zip(self.names, own, strict=True):
            if names:
                lines.append(f"{side}: {', '.join(names)}")
        return lines

    def _breaks(self) -> list[str]:
        lines = [f"it no longer declares {name}" for name in self._own_capabilities[0]]
        lines += [f"{tool} is gone" for tool in self._own_tools[0]]
        for difference in self._common_tools:
            if difference.breaks:
                lines.append(f"{difference.tool}: {'; '.join(difference.breaks)}")
        return lines

    def _differing_tools(self) -> list[str]:
        lines = []
        # An argument that one side adds to most of its tools is told once, and first.
        widespread = self._widespread_arguments(0), self._widespread_arguments(1)
        for name, arguments in zip(self.names, widespread, strict=True):
            named = [f"{each} ({count(number, 'tool')})" for each, number in arguments.items()]
            if named:
                lines.append(f"Besides what follows, only {name} takes {', '.join(named)}")
        tools_by_words: dict[str, list[str]] = defaultdict(list)
        for difference in self._common_tools:
            if words := _in_words(difference, widespread):
                tools_by_words[words].append(difference.tool)
        for words, tools in tools_by_words.items():
            lines.append(f"{', '.join(tools)}: {words}")
        return lines

    def _widespread_arguments(self, side: int) -> dict[str, int]:
        """The arguments that only this side takes in most tools, and in how many each."""
        tools_with_argument: Counter[str] = Counter()
        for difference in self._common_tools:
            tools_with_argument.update(difference.arguments[side])
        threshold = max(2, len(self._common_tools) / 2)
        return {name: n for name, n in tools_with_argument.most_common() if n > threshold}

    def _refusals(self) -> list[str]:
        lines = []
        for name, calls in zip(self.names, self._calls, strict=True):
            operations_by_cases: dict[str, list[str]] = defaultdict(list)
            for operation, cases in calls.refusals.items():
                operations_by_cases[", ".join(cases)].append(operation)
            groups = [f"{', '.join(each)} ({words})" for words, each in operations_by_cases.items()]
            if groups:
                lines.append(f"{name} may refuse, and does: {'; '.join(groups)}")
        return lines

    def _conventions(self) -> list[str]:
        first, second = _choices_of(self.sides[0]), _choices_of(self.sides[1])
        lines = []
        for name in sorted(first.keys() & second.keys()):
            matters = all(_has_use_for(name, side) for side in self.sides)
            if matters and first[name] != second[name]:
                choices = f"{first[name]} for {self.names[0]}, {second[name]} for {self.names[1]}"
                lines.append(f"{name}: {choices}")
        if len(lines) > _MANY_CONVENTIONS:
            return ["; ".join(lines)]
        return lines

    def _own_faults(self, side: Release, calls: CallDifferences) -> list[ComparisonLine]:
        own = []
        for fault in side.faults:
            if (
                fault.record
                and calls.own_faults[fault.name]
                and fault.trap not in self._shared_traps
            ):
                own.append((fault.record.harm, fault))
        # An agent seldom notices a flaw in the form of the protocol, so those share a line. In a
        # long list so do the refusals, which mislead nobody.
        in_brief: dict[str, list[str]] = {"protocol": []}
        if len(own) > _MANY_FAULTS:
            in_brief = {"refuses": [], "protocol": []}
        lines = []
        for harm, fault in own:
            if harm in in_brief:
                in_brief[harm].append(fault.name)
            else:
                places = count(calls.own_faults[fault.name], "place")
                text = f"{harm.capitalize()}: {fault.title} ({places}) [{fault.name}]"
                lines.append(ComparisonLine(text, fault))
        for heading, names in in_brief.items():
            if names:
                lines.append(ComparisonLine(f"{heading.capitalize()}: {', '.join(names)}"))
        return lines

    def _shared_faults(self) -> list[ComparisonLine]:
        """The faults that both show in the same calls, or that are the same trap."""
        lines = []
        for fault in self.sides[0].faults:
            if fault.name in self._calls[0].shared_faults or fault.trap in self._shared_traps:
                lines.append(ComparisonLine(f"{fault.title} [{fault.name}]", fault))
        return lines


def _section(heading: str, texts: list[str]) -> ComparisonSection:
    return ComparisonSection(heading, list(map(ComparisonLine, texts)))


def _names_of(one: Release, other: Release) -> tuple[str, str]:
    """The shortest names that tell the two apart."""
    if one.port != other.port:
        return one.port, other.port
    if one.version != other.version:
        return one.version, other.version
    return "the first run", "the second run"


def _only_declared_by(release: Release, other: Release) -> list[str]:
    """Its capabilities that the other does not declare, in a revision on which both were seen."""
    own: set[str] = set()
    for revision, names in release.capabilities.items():
        if revision in other.capabilities:
            own.update(set(names) - set(other.capabilities[revision]))
    return sorted(own)


def _traps_of(release: Release) -> set[str]:
    return {fault.trap for fault in release.faults if fault.trap}


def _in_words(difference: ToolDifference, told_already: Sequence[Mapping[str, int]]) -> str:
    """How one tool differs, leaving out each side's arguments that were told already."""
    first = [name for name in difference.arguments[0] if name not in told_already[0]]
    second = [name for name in difference.arguments[1] if name not in told_already[1]]
    parts = []
    if first or second:
        parts.append(f"arguments {_listed(first)} / {_listed(second)}")
    if any(difference.fields):
        parts.append(f"result {_listed(difference.fields[0])} / {_listed(difference.fields[1])}")
    return "; ".join(parts + difference.changes)


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMES:
        return first_few(names, _MOST_NAMES - 1)  # the count takes the place of the last name
    return ", ".join(names) or "none"


def _choices_of(release: Release) -> dict[str, str]:
    """What the release does, for each convention that is a choice among named ways."""
    choices = dict(_USUAL_CHOICES)
    for name, choice in release.conventions.items():
        if isinstance(choice, str) and name not in _NOT_CHOICES:
            choices[name] = choice
    return choices


def _has_use_for(convention: str, release: Release) -> bool:
    """A port with no tool to swap panes makes no choice about the focus after a swap."""
    affected = [name for name, each in operations().items() if convention in each.conventions]
    return not affected or any(mapping_of(release.subject, name) for name in affected)
