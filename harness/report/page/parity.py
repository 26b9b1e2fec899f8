"""How each port spells each operation, from the surfaces that the run used."""

import re
from dataclasses import dataclass, field

from harness.contract.operations import operations
from harness.model.adapter import MappedCall, OperationMapping
from harness.report.page.outline import pairs_of
from harness.report.releases import Release
from harness.support.files import Json
from harness.support.text import brief

Pairs = list[tuple[str, str]]


@dataclass
class Spelling:
    release: Release
    lack: str = ""  # why there is nothing to show
    doubt: str = ""  # why it is not proof that the mapping works
    tools: list[str] = field(default_factory=list)
    arguments: Pairs = field(default_factory=list)
    result: Pairs = field(default_factory=list)
    conventions: Pairs = field(default_factory=list)


def operations_of(releases: list[Release]) -> list[tuple[str, str, list[Spelling]]]:
    """Each operation's name and summary, and a spelling for each release."""
    return [
        (name, operation.summary, [_spelling(name, release) for release in releases])
        for name, operation in sorted(operations().items())
    ]


def conventions_of(releases: list[Release]) -> dict[str, dict[str, list[Release]]]:
    """Each convention that some release declares, with the releases that make each choice."""
    conventions: dict[str, dict[str, list[Release]]] = {}
    for release in releases:
        if release.subject.surface is None:
            continue
        for name, choice in pairs_of(release.subject.surface.conventions):
            conventions.setdefault(name, {}).setdefault(choice, []).append(release)
    return dict(sorted(conventions.items()))


def _spelling(name: str, release: Release) -> Spelling:
    surface = release.subject.surface
    if not surface:
        return Spelling(release, "no adapter was recorded" if release.ran else "did not run")
    mapping = surface.operations.get(name)
    if mapping is None or not (calls := mapping.calls):
        gap = surface.gaps.get(name)
        # A transcript keeps only the operations that it used.
        unknown = "the recording does not say"
        if release.has_adapter:
            unknown = "untested: its adapter does not map it"
        return Spelling(release, f"lacks it: {gap}" if gap else unknown)
    bearing = operations()[name].conventions
    arguments = [pair for call in calls for pair in pairs_of(call.arguments)]
    result = [pair for call in calls for pair in _result(call)]
    conventions = sorted(pair for pair in pairs_of(surface.conventions) if pair[0] in bearing)
    if mapping.minimum_tmux:
        conventions.append(("minimum_tmux", mapping.minimum_tmux))
    return Spelling(
        release,
        doubt=_doubt(mapping, release),
        tools=[call.tool for call in calls],
        arguments=_with_values(arguments, mapping.tables),
        result=_with_values(result, mapping.tables),
        conventions=conventions,
    )


def _doubt(mapping: OperationMapping, release: Release) -> str:
    """Empty only if this run saw the mapping's tools work, live."""
    tools = [release.tools.get(call.tool) for call in mapping.calls]
    if all(tool and tool.status == "judged" for tool in tools):
        if release.ran_live:
            return ""
        if not mapping.unverified:
            return "from a recording"
    return "unverified" if mapping.unverified else "not run"


def _with_values(pairs: Pairs, tables: dict[str, Json]) -> Pairs:
    """A table's name means something only in its adapter, so its entries take its place."""

    def entries(found: re.Match[str]) -> str:
        table = tables.get(found[1])
        if table is None:
            return found[0]
        spelt = ", ".join(f"{key} → {brief(value, 60)}" for key, value in table.items())
        return f"{found[2]} ({spelt})"

    return [(key, re.sub(r" ?\| ?([\w-]+)(\}?)", entries, text)) for key, text in pairs]


def _result(call: MappedCall) -> Pairs:
    where = [("rows", call.rows), ("within", call.within), ("next_page", call.next_page)]
    return [(key, selector) for key, selector in where if selector] + pairs_of(call.result)
