"""Where each of the ports that share the tool catalog departs from the others.

The catalog (ports/catalog.toml) is a set of tools that most ports mean to have in common.
"""

from collections import Counter

from harness.findings.sightings import attempts_in
from harness.model.run import Run
from harness.report.comparison.sections import ComparisonLine, ComparisonSection
from harness.report.comparison.tools import only_in_each
from harness.report.gaps import mapping_of
from harness.report.releases import Release, results_of
from harness.support.files import read_toml
from harness.support.paths import PORTS

# A port may make a few operations with other tools, and still share the catalog.
_SHARE_THAT_MUST_AGREE = 0.75

ArgumentsByTool = dict[str, list[str]]


def catalog_ports(releases: list[Release]) -> list[Release]:
    """The releases whose adapters use the catalog's tools, and map nothing that it lacks."""
    catalog = read_toml(PORTS / "catalog.toml")
    tool_by_operation = {name: entry["tool"] for name, entry in catalog["operations"].items()}
    sharing = []
    for release in releases:
        if any(mapping_of(release.subject, operation) for operation in catalog["gaps"]):
            continue
        agreeing = 0
        for operation, tool in tool_by_operation.items():
            if _uses_tool(release, operation, tool):
                agreeing += 1
        if agreeing > len(tool_by_operation) * _SHARE_THAT_MUST_AGREE:
            sharing.append(release)
    return sharing


def _uses_tool(release: Release, operation: str, tool: str) -> bool:
    mapping = mapping_of(release.subject, operation)
    return mapping is not None and any(call.tool == tool for call in mapping.calls)


def departures(run: Run, ports: list[Release]) -> list[ComparisonSection]:
    """A section for each port, on how it differs from most of the others."""
    arguments = {port: _arguments_of(run, port) for port in ports}
    sections = []
    for port in ports:
        others = [other for other in ports if other is not port]
        sentences = _missing_and_extra_tools(port, others)
        for tool, taken in arguments[port].items():
            usual = _usual_arguments(tool, [arguments[other] for other in others])
            if sentence := _unusual_arguments(port, tool, taken, usual):
                sentences.append(sentence)
        source = "from its listing" if port.ran_live else "for the tools that its recording calls"
        lines = list(map(ComparisonLine, sentences or ["No departure shows."]))
        sections.append(ComparisonSection(f"{port.name}, {source}", lines))
    return sections


def _missing_and_extra_tools(port: Release, others: list[Release]) -> list[str]:
    # Only a live run has the server's own list of its tools.
    others = [other for other in others if other.ran_live]
    if not port.ran_live or not others:
        return []
    ports_with_tool: Counter[str] = Counter()
    for other in others:
        ports_with_tool.update(other.tools.keys())
    usual = {tool for tool, number in ports_with_tool.items() if number > len(others) / 2}

    sentences = []
    if missing := sorted(usual - port.tools.keys()):
        sentences.append(f"It lacks {', '.join(missing)}.")
    if extra := sorted(port.tools.keys() - ports_with_tool.keys()):
        sentences.append(f"Only it has {', '.join(extra)}.")
    return sentences


def _arguments_of(run: Run, release: Release) -> ArgumentsByTool:
    if release.tools:
        return {name: list(tool.arguments) for name, tool in release.tools.items()}
    # A transcript has no listing, so take what the adapter sends in the calls that were made.
    arguments: ArgumentsByTool = {}
    for attempt in attempts_in(results_of(run, release)):
        if mapping := mapping_of(release.subject, attempt.operation):
            for call in mapping.calls:
                arguments.setdefault(call.tool, list(call.arguments))
    return arguments


def _usual_arguments(tool: str, ports: list[ArgumentsByTool]) -> list[str]:
    """The arguments that most of the ports with this tool take, and at least two of them."""
    having_the_tool = 0
    ports_with_argument: Counter[str] = Counter()
    for arguments in ports:
        if tool in arguments:
            having_the_tool += 1
            ports_with_argument.update(arguments[tool])
    threshold = max(1, having_the_tool / 2)
    return [name for name, number in ports_with_argument.items() if number > threshold]


def _unusual_arguments(port: Release, tool: str, taken: list[str], usual: list[str]) -> str:
    """A sentence if the port's tool lacks a usual argument, or else ""."""
    absent, own = only_in_each(usual, taken)
    if not absent:
        return ""
    if own:
        return f"{tool}: it takes {', '.join(own)}, and most others take {', '.join(absent)}"
    if not port.ran_live:
        return ""  # that a recording leaves an argument out shows nothing
    return f"{tool}: most others take {', '.join(absent)}"
