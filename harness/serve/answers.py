"""What the tools answer, from a run's folder. Each answer is kept short enough for a model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from harness.adapters.ports import find_port, port_names
from harness.contract.scenarios import all_scenarios
from harness.model.exit_status import exit_status
from harness.model.recording import Recording
from harness.model.results import WORST_FIRST, Cell
from harness.model.run import Run
from harness.report import summary
from harness.report.bug import bug_report
from harness.report.drawing import matrix_svg, replay_svg
from harness.report.explanation import TextLimits, explain
from harness.report.faults import Fault, faults_by_word, find_fault, release_of
from harness.report.markdown import matrix_table, replay_table
from harness.report.origins import origin_of
from harness.report.outcomes import area_of
from harness.report.quoting import code, one_line, plain, table
from harness.report.replay import disclosure, frames_of
from harness.report.selection import only
from harness.runs.cell_lookup import recording_if_kept
from harness.runs.load import load_run
from harness.scheduling.installs import needs_built_server
from harness.serve.folder import Folder
from harness.serve.views import MATRIX, REPLAY, Answer
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import Json
from harness.support.text import count, fold, printable

_MOST_FINDINGS = 20
_MOST_STEPS = 30
_LONGEST_TEXT = 8000
_FOR_A_MODEL = TextLimits(value=240, line=120, lines=6)
NO_RUN = "There is no run yet. run_conformance makes one."


class PortRow(BaseModel):
    name: str
    language: str
    version: str
    needs_server: bool = Field(description="It has no package, so run it with `server`.")


class Ports(BaseModel):
    ports: list[PortRow]
    areas: dict[str, int] = Field(description="How many scenarios each area has.")


class Row(BaseModel):
    subject: str
    origin: str
    cells: dict[str, int] = Field(description="How many cells have each outcome.")


class Finding(BaseModel):
    id: str = Field(description="The fault's name, for explain_finding.")
    outcome: str
    harm: str = Field(description="damages, misleads, refuses or protocol. Empty for an error.")
    owner: str
    port: str
    clause: str
    summary: str
    scenario: str
    cells: int


class Matrix(BaseModel):
    run: str | None = Field(default=None, description="Its folder, which also holds index.html.")
    verdict: Literal["clean", "failed", "incomplete", "no run"] = "no run"
    rows: list[Row] = []
    findings: list[Finding] = Field(default=[], description="The worst first.")
    findings_left_out: int = 0
    stale_baseline_entries: int = 0
    fixed: list[str] = Field(default=[], description="Known failures that no longer show.")


class Explored(Matrix):
    seed: int = Field(description="The same seed gives the same steps.")
    steps: int


class Step(BaseModel):
    call: str
    answer: str


class Replay(BaseModel):
    run: str | None = None
    cell: str | None = None
    outcome: str | None = None
    steps: list[Step] = []
    steps_left_out: int = 0
    note: str = ""


def _optional(description: str | None = None, empty: Callable[[], Any] = str) -> Any:
    """A field that is left out when it is empty."""
    return Field(default_factory=empty, description=description, exclude_if=lambda each: not each)


class Explanation(BaseModel):
    finding: Finding
    asked: list[str] = _optional(empty=list)
    answered: list[str] = _optional(empty=list)
    server_ran: list[str] = _optional("The commands that the server gave tmux.", list)
    server_ran_note: str = _optional("Why there are none, or may have been more.")
    plain_form: str = _optional("The tmux command that does what was asked.")
    tmux_shows: list[str] = _optional("What the call changed.", list)
    expected: str
    actual: str
    stderr: list[str] = _optional(empty=list)
    rule: str
    why: str = _optional("The rule's reason.")
    level: str
    authority: str
    link: str
    reason: str = Field(description="The baseline's, for a known failure.")
    remedy: str = _optional("What to do in plain tmux, if the fault is a known trap.")
    rerun: str
    rerun_note: str = _optional("Given if that command has not shown the finding.")
    bug_report: str = _optional("In Markdown, if it was asked for.")


class Draft(BaseModel):
    status: Literal["clean", "partial", "invalid"]
    adapter: str | None
    run: str | None = Field(description="The examples' run, for show_replay and explain_finding.")
    mapped: list[str]
    unmapped: list[str]
    problems: list[str]
    attempts: int
    note: str


def short(text: str, limit: int = 300) -> str:
    return fold(one_line(text), limit)


def ports() -> Answer:
    rows = [
        PortRow(
            name=port.name,
            language=port.language,
            version=port.version,
            needs_server=needs_built_server(port),
        )
        for port in map(find_port, port_names())
    ]
    areas = dict(sorted(Counter(map(area_of, all_scenarios())).items()))
    listed = table(
        ["port", "language", "version", "needs `server`"],
        ([*map(plain, (r.name, r.language, r.version)), "yes" * r.needs_server] for r in rows),
    )
    sentence = f"{count(len(rows), 'port')}. `reference` is a quick server that is no port."
    return Answer(Ports(ports=rows, areas=areas), sentence, listed)


def _finding(name: str, fault: Fault) -> Finding:
    return Finding(
        id=name,
        outcome=fault.outcome,
        harm=fault.record.harm if fault.record else "",
        owner=fault.record.owner if fault.record else "",
        port=short(release_of(fault.result)),
        clause=short(fault.clause),
        summary=short(fault.summary),
        scenario=short(fault.cells[0].scenario),
        cells=len(fault.cells),
    )


def matrix(folder: Folder, place: Path | None, port: str | None = None) -> Answer:
    if place is None:
        return Answer(Matrix(), NO_RUN, table(["port", "tmux"], []), MATRIX)
    run = load_run(place)
    run = only(run, [port]) if port else run
    findings = [_finding(*each) for each in faults_by_word(run).items()]
    fixed = [short(f"{each.port}: {each.fault}") for each in run.fixed]
    status = exit_status(run)
    facts = Matrix(
        run=folder.relative(place),
        verdict="clean" if status == 0 else "failed" if status == 1 else "incomplete",
        rows=[
            Row(
                subject=short(subject.id),
                origin=short(origin_of(subject)),
                cells=Counter(c.outcome for c in run.cells if c.subject == subject.id),
            )
            for subject in run.subjects
        ],
        findings=findings[:_MOST_FINDINGS],
        findings_left_out=len(findings[_MOST_FINDINGS:]),
        stale_baseline_entries=len(run.stale),
        fixed=list(dict.fromkeys(fixed))[:_MOST_FINDINGS],
    )
    sentence = f"{plain(short(summary.verdict_of(run)))} {summary.headline(run)}"
    return Answer(facts, sentence, matrix_table(run), MATRIX, matrix_svg(run))


def _recording(folder: Folder, place: Path, cell: Cell) -> Recording | None:
    if cell.recording:
        folder.inside(place / cell.recording)
    return recording_if_kept(place, cell)


def _cell(run: Run, port: str | None, scenario: str | None) -> Cell | None:
    """Of those that fit, the one that went worst; then an example."""
    cells = (only(run, [port]) if port else run).cells
    names = {cell.scenario for cell in cells}
    if scenario and scenario not in names:
        raise UsageError(f"The run has no scenario {scenario!r}.", did_you_mean(scenario, names))

    def interest(cell: Cell) -> tuple[bool, int, bool]:
        example = cell.scenario == "example/checks"
        return not cell.recording, WORST_FIRST.index(cell.outcome), not example

    return min((c for c in cells if scenario in (None, c.scenario)), key=interest, default=None)


def replay(
    folder: Folder, place: Path | None, port: str | None = None, scenario: str | None = None
) -> Answer:
    nothing = table(["step", "call", "answer"], [])
    cell = _cell(load_run(place), port, scenario) if place else None
    if place is None or cell is None:
        return Answer(Replay(note=NO_RUN), NO_RUN, nothing, REPLAY)
    facts = Replay(run=folder.relative(place), cell=short(cell.id), outcome=cell.outcome)
    sentence = f"{code(short(cell.id))}: {cell.outcome}."
    if not (recording := _recording(folder, place, cell)):
        facts.note = "It has no recording, so there is nothing to replay."
        return Answer(facts, f"{sentence} {facts.note}", nothing, REPLAY)
    steps = [Step(call=frame.call, answer=frame.answer) for frame in frames_of(recording)]
    facts.steps, facts.steps_left_out = steps[:_MOST_STEPS], len(steps[_MOST_STEPS:])
    facts.note = disclosure(recording)
    return Answer(facts, sentence, _first(replay_table(recording)), REPLAY, replay_svg(recording))


def _first(markdown: str) -> str:
    """Whole rows of a table, as many as a model should be sent."""
    if len(markdown) <= _LONGEST_TEXT:
        return markdown
    return markdown[:_LONGEST_TEXT].rpartition("\n")[0] + "\n\nThe rest is in the run's index.html."


def explanation(
    folder: Folder, place: Path | None, name: str | None, with_report: bool = False
) -> Answer:
    if place is None:
        raise UsageError(NO_RUN)
    run = load_run(place)
    name = name or next(iter(faults_by_word(run)), None)
    if name is None:
        raise UsageError(f"{folder.relative(place)} has no finding.", "Name another run.")
    fault = find_fault(run, name)
    recording = _recording(folder, place, fault.cells[0])
    told = explain(run, fault, recording, _FOR_A_MODEL)
    facts = Explanation(
        finding=_finding(name, fault),
        asked=told.happenings.asked,
        answered=told.happenings.answered,
        server_ran=told.happenings.commands,
        server_ran_note=told.happenings.commands_note,
        plain_form=told.happenings.plain,
        tmux_shows=told.happenings.tmux_shows,
        expected=told.expected,
        actual=told.actual,
        stderr=told.stderr,
        rule=short(told.rule, 600),
        why=short(told.why, 600),
        level=short(told.level),
        authority=short(told.authority),
        link=short(told.link),
        reason=short(told.reason, 600),
        remedy=short(fault.record.remedy) if fault.record else "",
        rerun=told.rerun,
        rerun_note=told.rerun_note,
    )
    if with_report:
        facts.bug_report = bug_report(run, fault, recording)
        if len(facts.bug_report) > 2 * _LONGEST_TEXT:
            facts.bug_report = f"It is too long to send: see {folder.relative(place)}/index.html"
    return Answer(facts)


def exploration(folder: Folder, place: Path) -> Answer:
    shown, played = matrix(folder, place), load_run(place).exploration
    assert played  # the folder was written by an exploration
    facts = Explored(**shown.facts.model_dump(), seed=played.seed, steps=played.steps)
    return replace(shown, facts=facts)


def draft(folder: Folder, outcome: Json) -> Answer:
    """`outcome` is what `conform adapt --json` printed."""
    place = folder.inside(outcome["run"]) if outcome["run"] else None
    facts = Draft(
        status=outcome["status"],
        adapter=outcome["adapter"] and folder.relative(folder.inside(outcome["adapter"])),
        run=folder.relative(place) if place else None,
        mapped=outcome["mapped"],
        unmapped=outcome["unmapped"],
        problems=[fold(printable(each), 600) for each in outcome["problems"][:_MOST_FINDINGS]],
        attempts=outcome["attempts"],
        note=short(outcome["note"], 600),
    )
    rows = [[plain(name), "mapped"] for name in facts.mapped]
    rows += [[plain(name), "left out"] for name in facts.unmapped]
    shown = replay(folder, place)
    parts = [table(["operation", "state"], rows), *(f"- {code(each)}" for each in facts.problems)]
    parts += [shown.sentence, shown.table] if shown.drawing else []
    sentence = f"The adapter is {facts.status}. {plain(facts.note)}".strip()
    return Answer(facts, sentence, "\n\n".join(parts), REPLAY, shown.drawing)
