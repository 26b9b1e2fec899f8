"""What the tools answer, from a run's folder. Each answer is kept short enough for a model."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from harness.adapters.ports import find_port, port_names
from harness.contract.scenarios import all_scenarios
from harness.model.exit_status import exit_status
from harness.model.recording import Recording
from harness.model.results import WORST_FIRST, Cell
from harness.model.run import Run
from harness.model.subject import Subject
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
from harness.serve.facts import (
    AdapterFacts,
    ExplanationFacts,
    ExplorationFacts,
    FindingRow,
    MatrixFacts,
    PortListFacts,
    PortRow,
    ReplayFacts,
    RunVerdict,
    StepRow,
    SubjectRow,
)
from harness.serve.folder import Folder
from harness.serve.views import MATRIX, REPLAY, ToolAnswer
from harness.support.errors import UsageError, did_you_mean
from harness.support.text import count, fold, printable

_MOST_FINDINGS = 20
_MOST_STEPS = 30
_LONGEST_TEXT = 8000  # characters
_VERDICT_OF_STATUS: dict[int, RunVerdict] = {0: "clean", 1: "failed", 3: "incomplete"}
_FOR_A_MODEL = TextLimits(value=240, line=120, lines=6)
NO_RUN = "There is no run yet. run_conformance makes one."


def short(text: str, limit: int = 300) -> str:
    """The text on one line, and cut to the limit. A run's text may come from any server."""
    return fold(one_line(text), limit)


def ports() -> ToolAnswer:
    rows = []
    table_rows = []
    for name in port_names():
        port = find_port(name)
        row = PortRow(
            name=port.name,
            language=port.language,
            version=port.version,
            needs_server=needs_built_server(port),
        )
        rows.append(row)
        needs_server = "yes" if row.needs_server else ""
        table_rows.append([plain(row.name), plain(row.language), plain(row.version), needs_server])

    areas = Counter(area_of(scenario) for scenario in all_scenarios())
    facts = PortListFacts(ports=rows, areas=dict(sorted(areas.items())))
    sentence = f"{count(len(rows), 'port')}. `reference` is a quick server that is no port."
    markdown = table(["port", "language", "version", "needs `server`"], table_rows)
    return ToolAnswer(facts, sentence, markdown)


def load_run_of_port(run_folder: Path, port: str | None) -> Run:
    """The part of the run that is about PORT[@VERSION], or all of it if no port is named."""
    run = load_run(run_folder)
    if port:
        return only(run, [port])
    return run


def _finding_row(name: str, fault: Fault) -> FindingRow:
    # Trouble that left cells with no verdict has no record, and so no harm or owner.
    return FindingRow(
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


def _subject_row(run: Run, subject: Subject) -> SubjectRow:
    outcomes = Counter[str](cell.outcome for cell in run.cells if cell.subject == subject.id)
    return SubjectRow(subject=short(subject.id), origin=short(origin_of(subject)), cells=outcomes)


def matrix(folder: Folder, run_folder: Path | None, port: str | None = None) -> ToolAnswer:
    if run_folder is None:
        return ToolAnswer(MatrixFacts(), NO_RUN, table(["port", "tmux"], []), MATRIX)
    run = load_run_of_port(run_folder, port)
    findings = [_finding_row(name, fault) for name, fault in faults_by_word(run).items()]
    fixed = [short(f"{entry.port}: {entry.fault}") for entry in run.fixed]
    facts = MatrixFacts(
        run=folder.relative(run_folder),
        verdict=_VERDICT_OF_STATUS[exit_status(run)],
        rows=[_subject_row(run, subject) for subject in run.subjects],
        findings=findings[:_MOST_FINDINGS],
        findings_left_out=len(findings[_MOST_FINDINGS:]),
        stale_baseline_entries=len(run.stale),
        fixed=list(dict.fromkeys(fixed))[:_MOST_FINDINGS],
    )
    sentence = f"{plain(short(summary.verdict_of(run)))} {summary.headline(run)}"
    return ToolAnswer(facts, sentence, matrix_table(run), MATRIX, matrix_svg(run))


def _recording(folder: Folder, run_folder: Path, cell: Cell) -> Recording | None:
    # A caller can write a run.json, so the path in it is checked as any of theirs is.
    if cell.recording:
        folder.inside(run_folder / cell.recording)
    return recording_if_kept(run_folder, cell)


def _cell_to_replay(run: Run, scenario: str | None) -> Cell | None:
    """Of the scenario's cells, or else of all, the one that is most worth showing."""
    names = {cell.scenario for cell in run.cells}
    if scenario and scenario not in names:
        raise UsageError(f"The run has no scenario {scenario!r}.", did_you_mean(scenario, names))
    cells = run.cells
    if scenario is not None:
        cells = [cell for cell in cells if cell.scenario == scenario]
    return min(cells, key=_replay_order, default=None)


def _replay_order(cell: Cell) -> tuple[bool, int, bool]:
    """A cell that has a recording comes first, then the worst, and then the usual example."""
    return not cell.recording, WORST_FIRST.index(cell.outcome), cell.scenario != "example/checks"


def replay(
    folder: Folder, run_folder: Path | None, port: str | None = None, scenario: str | None = None
) -> ToolAnswer:
    empty_table = table(["step", "call", "answer"], [])
    no_run = ToolAnswer(ReplayFacts(note=NO_RUN), NO_RUN, empty_table, REPLAY)
    if run_folder is None:
        return no_run
    cell = _cell_to_replay(load_run_of_port(run_folder, port), scenario)
    if cell is None:
        return no_run

    facts = ReplayFacts(run=folder.relative(run_folder), cell=short(cell.id), outcome=cell.outcome)
    sentence = f"{code(short(cell.id))}: {cell.outcome}."
    recording = _recording(folder, run_folder, cell)
    if recording is None:
        facts.note = "It has no recording, so there is nothing to replay."
        return ToolAnswer(facts, f"{sentence} {facts.note}", empty_table, REPLAY)

    steps = [StepRow(call=frame.call, answer=frame.answer) for frame in frames_of(recording)]
    facts.steps = steps[:_MOST_STEPS]
    facts.steps_left_out = len(steps[_MOST_STEPS:])
    facts.note = disclosure(recording)
    markdown = _shortened_table(replay_table(recording))
    return ToolAnswer(facts, sentence, markdown, REPLAY, replay_svg(recording))


def _shortened_table(markdown: str) -> str:
    """As many whole rows of a table as a model should be sent."""
    if len(markdown) <= _LONGEST_TEXT:
        return markdown
    whole_rows, _, _ = markdown[:_LONGEST_TEXT].rpartition("\n")
    return f"{whole_rows}\n\nThe rest is in the run's index.html."


def explanation(
    folder: Folder, run_folder: Path | None, name: str | None, with_report: bool = False
) -> ToolAnswer:
    if run_folder is None:
        raise UsageError(NO_RUN)
    run = load_run(run_folder)
    if not name:
        worst_first = list(faults_by_word(run))
        if not worst_first:
            raise UsageError(f"{folder.relative(run_folder)} has no finding.", "Name another run.")
        name = worst_first[0]
    fault = find_fault(run, name)
    recording = _recording(folder, run_folder, fault.cells[0])
    explained = explain(run, fault, recording, _FOR_A_MODEL)
    facts = ExplanationFacts(
        finding=_finding_row(name, fault),
        asked=explained.happenings.asked,
        answered=explained.happenings.answered,
        server_ran=explained.happenings.commands,
        server_ran_note=explained.happenings.commands_note,
        plain_form=explained.happenings.plain,
        tmux_shows=explained.happenings.tmux_shows,
        expected=explained.expected,
        actual=explained.actual,
        stderr=explained.stderr,
        rule=short(explained.rule, 600),
        why=short(explained.why, 600),
        level=short(explained.level),
        authority=short(explained.authority),
        link=short(explained.link),
        reason=short(explained.reason, 600),
        remedy=short(fault.record.remedy) if fault.record else "",
        rerun=explained.rerun,
        rerun_note=explained.rerun_note,
    )
    if with_report:
        facts.bug_report = bug_report(run, fault, recording)
        if len(facts.bug_report) > 2 * _LONGEST_TEXT:
            page = f"{folder.relative(run_folder)}/index.html"
            facts.bug_report = f"It is too long to send: see {page}"
    return ToolAnswer(facts)


def exploration(folder: Folder, run_folder: Path) -> ToolAnswer:
    shown = matrix(folder, run_folder)
    played = load_run(run_folder).exploration
    assert played  # the folder was written by an exploration
    facts = ExplorationFacts(**shown.facts.model_dump(), seed=played.seed, steps=played.steps)
    return replace(shown, facts=facts)


def adapter(folder: Folder, outcome: AdapterFacts) -> ToolAnswer:
    """`outcome` is what `conform adapt --json` printed, with absolute paths and all its text."""
    facts = outcome.model_copy()
    run_folder = None
    if outcome.run:
        run_folder = folder.inside(outcome.run)
        facts.run = folder.relative(run_folder)
    if outcome.adapter:
        facts.adapter = folder.relative(folder.inside(outcome.adapter))
    facts.problems = [fold(printable(each), 600) for each in outcome.problems[:_MOST_FINDINGS]]
    facts.note = short(outcome.note, 600)

    rows = [[plain(name), "mapped"] for name in facts.mapped]
    rows += [[plain(name), "left out"] for name in facts.unmapped]
    paragraphs = [table(["operation", "state"], rows)]
    for problem in facts.problems:
        paragraphs.append(f"- {code(problem)}")
    example = replay(folder, run_folder)
    if example.drawing:
        paragraphs += [example.sentence, example.table]

    sentence = f"The adapter is {facts.status}. {plain(facts.note)}".strip()
    return ToolAnswer(facts, sentence, "\n\n".join(paragraphs), REPLAY, example.drawing)
