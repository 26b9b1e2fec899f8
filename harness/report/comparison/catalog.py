"""Where each of the ports that share the tool catalog departs from the others."""

from collections import Counter

from harness.findings.sightings import attempts_in
from harness.model.run import Run
from harness.report.comparison.sections import ComparisonLine, ComparisonSection
from harness.report.comparison.tools import only_in_each
from harness.report.faults import release_of
from harness.report.gaps import mapping_of
from harness.report.releases import Release
from harness.support.files import read_toml
from harness.support.paths import PORTS

# A port may make a few operations with other tools, and still share the catalog.
_SHARE_THAT_MUST_AGREE = 0.75


def catalog_ports(releases: list[Release]) -> list[Release]:
    """Those whose adapters use the catalog's tools, and map nothing that the catalog lacks."""
    catalog = read_toml(PORTS / "catalog.toml")
    sharing = []
    for release in releases:
        mapped = release.subject.surface.operations if release.subject.surface else {}
        agrees = 0
        for name, entry in catalog["operations"].items():
            if name in mapped and any(call.tool == entry["tool"] for call in mapped[name].calls):
                agrees += 1
        has_more = any(name in mapped for name in catalog["gaps"])
        if agrees > len(catalog["operations"]) * _SHARE_THAT_MUST_AGREE and not has_more:
            sharing.append(release)
    return sharing


def departures(run: Run, ports: list[Release]) -> list[ComparisonSection]:
    """A section for each port."""
    arguments = {port: _arguments_of(run, port) for port in ports}
    sections = []
    for port in ports:
        lines = _missing_and_extra(port, ports) + _other_arguments(port, arguments)
        proof = "from its listing" if port.ran_live else "for the tools that its recording calls"
        sections.append(
            ComparisonSection(
                f"{port.name}, {proof}", lines or [ComparisonLine("No departure shows.")]
            )
        )
    return sections


def _missing_and_extra(port: Release, ports: list[Release]) -> list[ComparisonLine]:
    listed = [each for each in ports if each.ran_live and each is not port]
    if not port.ran_live or not listed:
        return []
    votes = Counter(tool for each in listed for tool in each.tools)
    usual = [tool for tool, number in votes.items() if number > len(listed) / 2]
    missing = sorted(set(usual) - port.tools.keys())
    extra = sorted(port.tools.keys() - votes.keys())
    lines = []
    if missing:
        lines.append(ComparisonLine(f"It lacks {', '.join(missing)}."))
    if extra:
        lines.append(ComparisonLine(f"Only it has {', '.join(extra)}."))
    return lines


def _arguments_of(run: Run, release: Release) -> dict[str, list[str]]:
    """By tool. A transcript has no listing, so these are what the adapter sends in its calls."""
    if release.tools:
        return {name: list(tool.arguments) for name, tool in release.tools.items()}
    results = [each for each in run.results if release_of(each) == release_of(release.subject)]
    arguments: dict[str, list[str]] = {}
    for attempt in attempts_in(results):
        if mapping := mapping_of(release.subject, attempt.operation):
            for call in mapping.calls:
                arguments.setdefault(call.tool, list(call.arguments))
    return arguments


def _other_arguments(
    port: Release, by_port: dict[Release, dict[str, list[str]]]
) -> list[ComparisonLine]:
    lines = []
    theirs = [tools for each, tools in by_port.items() if each is not port]
    for tool, arguments in by_port[port].items():
        others = [each[tool] for each in theirs if tool in each]
        votes = Counter(name for other in others for name in other)
        usual = [name for name, number in votes.items() if number > max(1, len(others) / 2)]
        absent, own = only_in_each(usual, arguments)
        # That a recording leaves an argument out shows nothing, unless it gives another instead.
        if absent and (own or port.ran_live):
            has = f"it takes {', '.join(own)}, and " if own else ""
            lines.append(ComparisonLine(f"{tool}: {has}most others take {', '.join(absent)}"))
    return lines
