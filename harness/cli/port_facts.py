"""What `conform list PORT` says of a port, as text and as JSON."""

from dataclasses import dataclass

from harness.adapters.ports import surface_file, surface_for
from harness.baseline.entries import Entry
from harness.baseline.layers import Baseline
from harness.baseline.places import places_of, scenarios_for
from harness.contract.operations import operations
from harness.findings.harm import harm_of, rank_of
from harness.model.adapter import Surface
from harness.model.keys import Case, Key
from harness.model.ports import Port
from harness.model.results import Harm
from harness.scheduling.choosing import scenarios_in
from harness.support.files import Json
from harness.support.secrets import without_login
from harness.support.text import printable


@dataclass(frozen=True)
class PortFacts:
    """One release of a port, as its adapter and its baseline describe it."""

    port: Port
    version: str
    surface: Surface
    tools_by_operation: dict[str, list[str]]
    untested: list[str]  # operations that the adapter neither maps nor declares as gaps
    known_faults: list[Entry]  # the worst first
    own_scenarios: list[str]


def facts_of(port: Port, version: str | None) -> PortFacts:
    version = version or port.version
    surface = surface_for(port, version)

    tools_by_operation = {}
    for name, mapping in surface.operations.items():
        tools_by_operation[name] = [call.tool for call in mapping.calls]
    mentioned = surface.operations.keys() | surface.gaps.keys()
    untested = [name for name in operations() if name not in mentioned]

    entries = Baseline.of(port, version).entries
    known_faults = sorted(entries, key=lambda entry: rank_of(_worst_harm(entry)))

    own_scenarios = []
    if port.scenarios:
        own_scenarios = [scenario.id for scenario in scenarios_in(port.scenarios)]
    return PortFacts(
        port, version, surface, tools_by_operation, untested, known_faults, own_scenarios
    )


def _worst_harm(entry: Entry) -> Harm:
    harms = []
    for row in entry.rows:
        # A row that names no operation still has the harm of its clause and kind.
        for operation in row.operations or [""]:
            key = Key(row.clause, row.kind, operation, aspect="", case=Case())
            harms.append(harm_of(key))
    return min(harms, key=rank_of)


def as_json(facts: PortFacts) -> Json:
    port = facts.port
    return {
        "name": port.name,
        "language": port.language,
        "version": facts.version,
        "repository": without_login(port.repository),
        "install": port.install,
        "adapter": str(port.folder),
        "extends": str(port.base) if port.base else None,
        "source": str(port.source) if port.source else None,
        "surface": str(surface_file(port, facts.surface)),
        "surfaces": list(dict.fromkeys(surface.since for surface in port.surfaces)),
        "operations": facts.tools_by_operation,
        "gaps": facts.surface.gaps,
        "untested": facts.untested,
        "known": [_known_fault_as_json(entry) for entry in facts.known_faults],
        "scenarios": facts.own_scenarios,
    }


def _known_fault_as_json(entry: Entry) -> Json:
    """The entry as known.toml has it, with its harm and the scenarios that show it."""
    scenarios: set[str] = set()
    for row in entry.rows:
        for place in places_of(row):
            scenarios.update(scenarios_for(place))
    return {
        "name": entry.name,
        "harm": _worst_harm(entry),
        **entry.stored(),
        "scenarios": sorted(scenarios),
    }


def as_text(facts: PortFacts) -> str:
    port = facts.port
    lines = [f"{port.name} {facts.version} {port.language}".strip()]
    lines += _two_columns(_origins(facts))

    mapped = [(name, ", ".join(tools)) for name, tools in facts.tools_by_operation.items()]
    lines += _section("Operations, and the tools that do them", mapped)
    lines += _section("Operations that it lacks", list(facts.surface.gaps.items()))
    untested = [(name, "") for name in facts.untested]
    lines += _section("Operations that its adapter leaves untested", untested)

    faults = []
    for entry in facts.known_faults:
        faults.append((entry.name, f"{_worst_harm(entry):<9} {entry.owner:<8} {entry.reason}"))
    lines += _section("Known faults, worst first. `conform run --fault NAME` plays one", faults)
    lines += _section("Its own scenarios", [(name, "") for name in facts.own_scenarios])
    return printable("\n".join(lines))


def _origins(facts: PortFacts) -> list[tuple[str, str]]:
    """Labelled rows that say where the port's server and its adapter come from."""
    port = facts.port
    rows = []
    if port.repository:
        rows.append(("repository", without_login(port.repository)))
    if "package" in port.install:
        rows.append(("package", f"{port.install['package']} ({port.install['ecosystem']})"))
    if port.source:
        rows.append(("checkout", str(port.source)))
    rows.append(("adapter", str(port.folder)))
    if port.base:
        rows.append(("extends", str(port.base)))
    rows.append(("mappings", str(surface_file(port, facts.surface))))
    rows.append(("releases", f"from {port.surfaces[0].since}"))
    return rows


def _section(title: str, rows: list[tuple[str, str]]) -> list[str]:
    """The lines of a section. One that has no rows is left out."""
    if not rows:
        return []
    return ["", f"{title} ({len(rows)})", *_two_columns(rows)]


def _two_columns(rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(name) for name, _ in rows)
    return [f"  {name:<{width}}  {text}".rstrip() for name, text in rows]
