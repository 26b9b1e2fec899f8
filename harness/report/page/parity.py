"""How each port spells each operation, from the surfaces that the run used."""

import re
from dataclasses import dataclass, field

from harness.contract.operations import operations
from harness.model.wire import dig, objects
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
        for name, choice in pairs_of(dig(release.subject, "surface", "conventions")):
            conventions.setdefault(name, {}).setdefault(choice, []).append(release)
    return dict(sorted(conventions.items()))


def _spelling(name: str, release: Release) -> Spelling:
    surface = release.subject.get("surface")
    if not surface:
        return Spelling(release, "no adapter was recorded" if release.ran else "did not run")
    mapping = dig(surface, "operations", name)
    if not (calls := objects(dig(mapping, "calls"))):
        gap = dig(surface, "gaps", name)
        # A transcript keeps only the operations that it used.
        unknown = "the recording does not say"
        if release.has_adapter:
            unknown = "untested: its adapter does not map it"
        return Spelling(release, f"lacks it: {gap}" if gap else unknown)
    bearing = operations()[name].conventions
    arguments = [pair for call in calls for pair in pairs_of(call.get("arguments"))]
    result = [pair for call in calls for pair in _result(call)]
    return Spelling(
        release,
        doubt=_doubt(name, release),
        tools=[str(call.get("tool")) for call in calls],
        arguments=_with_values(arguments, dig(mapping, "tables")),
        result=_with_values(result, dig(mapping, "tables")),
        conventions=[
            *sorted(pair for pair in pairs_of(surface.get("conventions")) if pair[0] in bearing),
            *(pair for pair in pairs_of(mapping) if pair[0] == "minimum_tmux"),
        ],
    )


def _doubt(name: str, release: Release) -> str:
    """Empty only if this run saw the mapping's tools work, live."""
    mapping = dig(release.subject, "surface", "operations", name)
    tools = [release.tools.get(str(call.get("tool"))) for call in objects(dig(mapping, "calls"))]
    if all(tool and tool["status"] == "judged" for tool in tools):
        if release.ran_live:
            return ""
        if not dig(mapping, "unverified"):
            return "from a recording"
    return "unverified" if dig(mapping, "unverified") else "not run"


def _with_values(pairs: Pairs, tables: object) -> Pairs:
    """A table's name means something only in its adapter, so its entries take its place."""

    def entries(found: re.Match[str]) -> str:
        table = dig(tables, found[1])
        if not isinstance(table, dict):
            return found[0]
        spelt = ", ".join(f"{key} → {brief(value, 60)}" for key, value in table.items())
        return f"{found[2]} ({spelt})"

    return [(key, re.sub(r" ?\| ?([\w-]+)(\}?)", entries, text)) for key, text in pairs]


def _result(call: Json) -> Pairs:
    where = {key: call[key] for key in ("rows", "within", "next_page") if key in call}
    return pairs_of(where) + pairs_of(call.get("result"))
