"""How each port spells each operation, from the surfaces that the run used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.contract.operations import operations
from harness.model.adapter import MappedCall, OperationMapping
from harness.report.gaps import mapping_of
from harness.report.releases import Release
from harness.support.files import Json
from harness.support.text import brief

Pairs = list[tuple[str, str]]  # each a name, and its value as text
# A filter in a placeholder or a selector, such as the `|sides}` of `{direction|sides}`.
_FILTER = re.compile(r" ?\| ?(?P<name>[\w-]+)(?P<brace>\}?)")


@dataclass
class Spelling:
    """How one release does one operation: a row of that operation's table."""

    release: Release
    lack: str = ""  # why there is nothing to show
    doubt: str = ""  # why this run is no proof that the mapping works
    tools: list[str] = field(default_factory=list)
    arguments: Pairs = field(default_factory=list)
    result: Pairs = field(default_factory=list)
    conventions: Pairs = field(default_factory=list)


class OperationTable(NamedTuple):
    name: str
    summary: str
    spellings: list[Spelling]  # one for each release


def operations_of(releases: list[Release]) -> list[OperationTable]:
    tables = []
    for name, operation in sorted(operations().items()):
        spellings = [_spelling(name, release) for release in releases]
        tables.append(OperationTable(name, operation.summary, spellings))
    return tables


def conventions_of(releases: list[Release]) -> dict[str, dict[str, list[Release]]]:
    """Each convention that some release declares, with the releases that make each choice."""
    conventions: dict[str, dict[str, list[Release]]] = {}
    for release in releases:
        for name, choice in _pairs_of(release.conventions):
            conventions.setdefault(name, {}).setdefault(choice, []).append(release)
    return dict(sorted(conventions.items()))


def _spelling(operation: str, release: Release) -> Spelling:
    mapping = mapping_of(release.subject, operation)
    if mapping is None or not mapping.calls:
        return Spelling(release, lack=_why_not_mapped(operation, release))
    spelling = Spelling(release, doubt=_doubt(mapping, release))
    for call in mapping.calls:
        spelling.tools.append(call.tool)
        spelling.arguments += _with_tables(_pairs_of(call.arguments), mapping.tables)
        spelling.result += _with_tables(_selectors_of(call), mapping.tables)
    for name, choice in sorted(_pairs_of(release.conventions)):
        if name in operations()[operation].conventions:
            spelling.conventions.append((name, choice))
    if mapping.minimum_tmux:
        spelling.conventions.append(("minimum_tmux", mapping.minimum_tmux))
    return spelling


def _why_not_mapped(operation: str, release: Release) -> str:
    if release.subject.surface is None:
        return "no adapter was recorded" if release.ran else "did not run"
    if gap := release.lacking.get(operation):
        return f"lacks it: {gap}"
    if release.has_adapter:
        return "untested: its adapter does not map it"
    return "the recording does not say"  # a transcript keeps only the operations that it used


def _doubt(mapping: OperationMapping, release: Release) -> str:
    """Why the mapping may not work. It is "" only if this run saw its tools work, live."""
    judged = {name for name, tool in release.tools.items() if tool.status == "judged"}
    was_judged = all(call.tool in judged for call in mapping.calls if call.calls_a_tool)
    if was_judged and release.ran_live:
        return ""
    if mapping.unverified:
        return "unverified"
    return "from a recording" if was_judged else "not run"


def _pairs_of(table: Mapping[str, object]) -> Pairs:
    pairs = []
    for name, value in table.items():
        pairs.append((name, value if isinstance(value, str) else brief(value, 2000)))
    return pairs


def _selectors_of(call: MappedCall) -> Pairs:
    places = [("rows", call.rows), ("within", call.within), ("next_page", call.next_page)]
    return [(name, selector) for name, selector in places if selector] + _pairs_of(call.result)


def _with_tables(pairs: Pairs, tables: dict[str, Json]) -> Pairs:
    """A table's name means something only in its adapter, so its entries take its place."""

    def entries(found: re.Match[str]) -> str:
        table = tables.get(found["name"])
        if table is None:  # it is one of the harness's own filters
            return found[0]
        listed = ", ".join(f"{key} → {brief(value, 60)}" for key, value in table.items())
        return f"{found['brace']} ({listed})"

    return [(name, _FILTER.sub(entries, text)) for name, text in pairs]
