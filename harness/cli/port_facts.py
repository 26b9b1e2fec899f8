"""What `conform list PORT` says of a port."""

from harness.adapters.ports import surface_file, surface_for
from harness.baseline.entries import Entry
from harness.baseline.layers import Baseline
from harness.baseline.places import places_of, scenarios_for
from harness.contract.operations import operations
from harness.findings.harm import harm_of, rank_of
from harness.model.keys import Case, Key
from harness.model.ports import Port
from harness.scheduling.choosing import scenarios_in
from harness.support.files import Json
from harness.support.secrets import without_login
from harness.support.text import printable


def facts_of(port: Port, version: str | None) -> Json:
    version = version or port.version
    surface = surface_for(port, version)
    mapped, gaps = surface.operations, surface.gaps
    known = [_facts_of_entry(entry) for entry in Baseline.of(port, version).entries]
    known.sort(key=lambda facts: rank_of(facts["harm"]))
    return {
        "name": port.name,
        "language": port.language,
        "version": version,
        "repository": without_login(port.repository),
        "install": port.install,
        "adapter": str(port.folder),
        "extends": str(port.base) if port.base else None,
        "source": str(port.source) if port.source else None,
        "surface": str(surface_file(port, surface)),
        "surfaces": list(dict.fromkeys(each.since for each in port.surfaces)),
        "operations": {name: [call.tool for call in mapped[name].calls] for name in mapped},
        "gaps": gaps,
        "untested": [name for name in operations() if name not in mapped and name not in gaps],
        "known": known,
        "scenarios": [each.id for each in scenarios_in(port.scenarios)] if port.scenarios else [],
    }


def _facts_of_entry(entry: Entry) -> Json:
    harms = []
    scenarios = []
    for row in entry.rows:
        for operation in row.operations or [""]:
            harms.append(harm_of(Key(row.clause, row.kind, operation, "", Case())))
        for place in places_of(row):
            scenarios += scenarios_for(place)
    return {
        "name": entry.name,
        "harm": min(harms, key=rank_of),
        **entry.stored(),
        "scenarios": sorted(set(scenarios)),
    }


def in_words(facts: Json) -> str:
    install = facts["install"]
    about = {
        "repository": facts["repository"],
        "package": f"{install['package']} ({install['ecosystem']})" if "package" in install else "",
        "checkout": facts["source"],
        "adapter": facts["adapter"],
        "extends": facts["extends"],
        "mappings": facts["surface"],
        "releases": f"from {facts['surfaces'][0]}",
    }
    known = []
    for entry in facts["known"]:
        known.append((entry["name"], f"{entry['harm']:<9} {entry['owner']:<8} {entry['reason']}"))
    sections = {
        "Operations, and the tools that do them": [
            (name, ", ".join(tools)) for name, tools in facts["operations"].items()
        ],
        "Operations that it lacks": list(facts["gaps"].items()),
        "Operations that its adapter leaves untested": [(name, "") for name in facts["untested"]],
        "Known faults, worst first. `conform run --fault NAME` plays one": known,
        "Its own scenarios": [(name, "") for name in facts["scenarios"]],
    }
    lines = [f"{facts['name']} {facts['version']} {facts['language']}".strip()]
    lines += _two_columns([(label, value) for label, value in about.items() if value])
    for title, rows in sections.items():
        if rows:
            lines += ["", f"{title} ({len(rows)})", *_two_columns(rows)]
    return printable("\n".join(lines))


def _two_columns(rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(name) for name, _ in rows)
    return [f"  {name:<{width}}  {text}".rstrip() for name, text in rows]
