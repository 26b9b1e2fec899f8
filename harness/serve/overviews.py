"""What the tools answer about the scenarios, a run's coverage, and the change between two runs."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from harness.model.coverage import Coverage
from harness.report.diff import KINDS, CheckChange, compare, pair_name
from harness.report.selection import only
from harness.runs.load import load_run
from harness.scheduling.choosing import choose_scenarios
from harness.serve.answers import NO_RUN, short
from harness.serve.folder import Folder
from harness.serve.views import Answer
from harness.support.errors import UsageError

_MOST_SCENARIOS = 60
_MOST_CHANGES = 20
_MOST_TOOLS = 60


class Scenarios(BaseModel):
    scenarios: dict[str, str] = Field(description="Each one's title, by its id.")
    total: int
    next_offset: int | None = Field(description="For the next page, if there is one.")


class Changed(BaseModel):
    kind: str
    subject: str
    clause: str
    outcomes: str = Field(description="Before and after.")
    summary: str
    scenario: str = Field(description="The first that shows it.")
    checks: int


class Comparison(BaseModel):
    before: str
    after: str
    verdict: Literal["no regression", "regressed", "incomplete"]
    subjects: list[str]
    checks_compared: int = Field(description="Those with a verdict in both runs.")
    counts: dict[str, int] = Field(description="How many changes there are of each kind.")
    changes: list[Changed] = Field(description="Regressions first, then fixes.")
    changes_left_out: int
    other_contracts: bool = Field(description="If so, a change may be the harness's own.")


class Covered(BaseModel):
    subject: str
    whole_contract: bool = Field(description="If not, other scenarios may judge more.")
    tools_listed: int
    tools_judged: int
    arguments_listed: int
    arguments_judged: int
    not_judged: dict[str, str] = Field(default={}, description="By tool: what was not, and why.")
    not_judged_left_out: int = 0
    lacking: list[str] = Field(default=[], description="Operations that the port does not have.")
    untested: list[str] = Field(default=[], description="Operations that its adapter leaves out.")


class Coverages(BaseModel):
    run: str
    subjects: list[Covered]


def scenarios(pattern: str, offset: int) -> Answer:
    found = choose_scenarios([pattern], [])
    end = offset + _MOST_SCENARIOS
    titles = {short(each.id): short(each.data.settings.title, 120) for each in found[offset:end]}
    facts = Scenarios(
        scenarios=titles, total=len(found), next_offset=end if end < len(found) else None
    )
    return Answer(facts)


def comparison(
    folder: Folder, before: Path, after: Path, old: str | None, new: str | None
) -> Answer:
    if before == after and old == new:
        raise UsageError(
            f"Both runs are {folder.relative(before)}.",
            "Name two runs, or two releases of one run with `old` and `new`.",
        )
    runs = load_run(before), load_run(after)
    difference = compare(
        only(runs[0], [old]) if old else runs[0],
        only(runs[1], [new]) if new else runs[1],
        as_one_port=bool(old and new),
    )
    changes = [change for kind in KINDS for change in difference.of(kind)]
    status = difference.exit_status
    facts = Comparison(
        before=folder.relative(before),
        after=folder.relative(after),
        verdict="no regression" if status == 0 else "regressed" if status == 1 else "incomplete",
        subjects=[short(pair_name(*pair)) for pair in difference.pairs],
        checks_compared=difference.compared,
        counts={kind: len(difference.of(kind)) for kind in KINDS},
        changes=[_changed(change) for change in changes[:_MOST_CHANGES]],
        changes_left_out=len(changes[_MOST_CHANGES:]),
        other_contracts=difference.other_contracts,
    )
    return Answer(facts)


def _changed(change: CheckChange) -> Changed:
    return Changed(
        kind=change.kind,
        subject=short(change.subject),
        clause=short(change.clause),
        outcomes=change.outcomes,
        summary=short(change.summary),
        scenario=short(next(iter(change.scenarios))),
        checks=change.checks,
    )


def coverage(folder: Folder, place: Path | None, port: str | None) -> Answer:
    if place is None:
        raise UsageError(NO_RUN)
    run = load_run(place)
    subjects = (only(run, [port]) if port else run).subjects
    measured = run.coverage
    names = [subject.id for subject in subjects if subject.id in measured]
    if not names:
        raise UsageError(
            f"{folder.relative(place)} holds no coverage{f' of {port}' if port else ''}.",
            "Name a run of run_conformance in which the server started.",
        )
    in_detail = bool(port) or len(names) == 1
    covered = []
    for name in names:
        covered.append(_totals(name, measured[name], name in run.whole))
        if in_detail:
            _add_details(covered[-1], measured[name])
    facts = Coverages(run=folder.relative(place), subjects=covered)
    return Answer(facts, "" if in_detail else "Name a `port` to see what was not judged.")


def _totals(name: str, coverage: Coverage, is_whole: bool) -> Covered:
    tools = coverage.tools.values()
    arguments = [reach for tool in tools for reach in tool.arguments.values()]
    return Covered(
        subject=short(name),
        whole_contract=is_whole,
        tools_listed=len(tools),
        tools_judged=sum(tool.status == "judged" for tool in tools),
        arguments_listed=len(arguments),
        arguments_judged=arguments.count("judged"),
    )


def _add_details(covered: Covered, coverage: Coverage) -> None:
    missed = []
    for name, tool in coverage.tools.items():
        arguments = [key for key, reach in tool.arguments.items() if reach != "judged"]
        if tool.status != "judged":
            missed.append((name, tool.reason or "it was not judged"))
        elif arguments:
            reasons = tool.reasons
            told = [f"{key} ({reasons[key]})" if key in reasons else key for key in arguments]
            missed.append((name, f"it was judged, but not with {', '.join(told)}"))
    covered.not_judged = {short(name, 80): short(why) for name, why in missed[:_MOST_TOOLS]}
    covered.not_judged_left_out = len(missed[_MOST_TOOLS:])
    covered.lacking = list(map(short, coverage.lacking))
    covered.untested = list(map(short, coverage.untested))
