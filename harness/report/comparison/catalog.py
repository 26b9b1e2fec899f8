"""Where each of the ports that share the tool catalog departs from the others."""

from collections import Counter

from harness.model.wire import dig
from harness.report.comparison.sections import Line, Section
from harness.report.comparison.tools import only_in_each
from harness.report.releases import Release
from harness.support.files import read_toml
from harness.support.paths import PORTS


def catalog_ports(releases: list[Release]) -> list[Release]:
    """Those whose adapters use the catalog's name for nearly every operation that both have."""
    catalog = read_toml(PORTS / "catalog.toml")["operations"]
    sharing = []
    for release in releases:
        agrees = []
        for name, entry in catalog.items():
            if calls := dig(release.subject, "surface", "operations", name, "calls"):
                agrees.append(any(dig(call, "tool") == entry["tool"] for call in calls))
        if release.tools and agrees and sum(agrees) >= 0.95 * len(agrees):
            sharing.append(release)
    return sharing


def departures(ports: list[Release]) -> list[Section]:
    """A section for each port. A recording shows only the tools and arguments that it used."""
    sections = []
    for port in ports:
        lines = _missing_and_extra(port, ports) + _other_arguments(port, ports)
        proof = "from its listing" if port.ran_live else "from the calls in a recording"
        sections.append(Section(f"{port.name}, {proof}", lines or [Line("No departure shows.")]))
    return sections


def _missing_and_extra(port: Release, ports: list[Release]) -> list[Line]:
    listed = [each for each in ports if each.ran_live and each is not port]
    if not port.ran_live or not listed:
        return []
    votes = Counter(tool for each in listed for tool in each.tools)
    usual = [tool for tool, number in votes.items() if number > len(listed) / 2]
    missing = only_in_each(usual, list(port.tools))[0]
    extra = only_in_each(list(port.tools), list(votes))[0]
    lines = []
    if missing:
        lines.append(Line(f"It lacks {', '.join(missing)}."))
    if extra:
        lines.append(Line(f"Only it has {', '.join(extra)}."))
    return lines


def _other_arguments(port: Release, ports: list[Release]) -> list[Line]:
    lines = []
    for tool, coverage in port.tools.items():
        others = [each.tools[tool] for each in ports if each is not port and tool in each.tools]
        votes = Counter(name for other in others for name in other["arguments"])
        usual = [name for name, number in votes.items() if number > len(others) / 2]
        absent, own = only_in_each(usual, list(coverage["arguments"]))
        # That a recording leaves an argument out shows nothing, unless it gives another instead.
        if absent and (own or port.ran_live):
            has = f"it takes {', '.join(own)}, and " if own else ""
            lines.append(Line(f"{tool}: {has}most others take {', '.join(absent)}"))
    return lines
