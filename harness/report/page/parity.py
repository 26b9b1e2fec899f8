"""How each port spells each operation, from the surfaces that the run used."""

from dataclasses import dataclass, field

from harness.contract.operations import operations
from harness.model.wire import dig, objects
from harness.report.page.outline import Release, pairs_of
from harness.support.files import Json

Pairs = list[tuple[str, str]]


@dataclass
class Spelling:
    release: Release
    lack: str = ""  # why there is nothing to show
    tools: list[str] = field(default_factory=list)
    arguments: Pairs = field(default_factory=list)
    result: Pairs = field(default_factory=list)
    conventions: Pairs = field(default_factory=list)


def operations_of(releases: list[Release]) -> list[tuple[str, str, list[Spelling]]]:
    """Each operation's name and summary, and a spelling for each release."""
    return [
        (name, operation.summary, [_spelling(name, release) for release in releases])
        for name, operation in operations().items()
    ]


def conventions_of(releases: list[Release]) -> dict[str, list[str]]:
    """Each convention that some release declares, with every release's choice."""
    declared = [dict(pairs_of(release.surface.get("conventions"))) for release in releases]
    names = sorted({name for each in declared for name in each})
    return {name: [each.get(name, "") for each in declared] for name in names}


def _spelling(name: str, release: Release) -> Spelling:
    surface = release.surface
    if not surface:
        return Spelling(release, release.standing or "no adapter was recorded")
    mapping = dig(surface, "operations", name)
    if not (calls := objects(dig(mapping, "calls"))):
        gap = dig(surface, "gaps", name)
        # A transcript keeps only the operations that it used.
        judged = release.subject.get("origin") == "recording"
        unknown = "the recording does not say" if judged else "its adapter does not map it"
        return Spelling(release, f"lacks it: {gap}" if gap else unknown)
    bearing = operations()[name].conventions
    return Spelling(
        release,
        tools=[str(call.get("tool")) for call in calls],
        arguments=[pair for call in calls for pair in pairs_of(call.get("arguments"))],
        result=[pair for call in calls for pair in _result(call)],
        conventions=[
            *sorted(pair for pair in pairs_of(surface.get("conventions")) if pair[0] in bearing),
            *(pair for pair in pairs_of(mapping) if pair[0] == "minimum_tmux"),
        ],
    )


def _result(call: Json) -> Pairs:
    where = {key: call[key] for key in ("rows", "within", "next_page") if key in call}
    return pairs_of(where) + pairs_of(call.get("result"))
