"""Markdown: the matrix, a replay, and the summary of a run."""

from harness.model.recording import Recording
from harness.model.results import Run
from harness.report.bug import bug_report as bug_report
from harness.report.causes import explanation_of
from harness.report.exhibit import trace_of
from harness.report.quoting import code, command_line, plain, table
from harness.report.ranking import ranking_of
from harness.report.releases import Release, releases_of
from harness.report.replay import disclosure, frames_of
from harness.report.scene import Scene
from harness.report.summary import (
    LEGEND,
    SIGNS,
    Fault,
    by_area,
    cautions_of,
    headline,
    rerun_note,
    rerun_of,
    score,
    verdict_of,
)
from harness.report.titles import title_of
from harness.support.text import brief, count, fold

_MOST_SUMMARY_BYTES = 200_000
_MOST_COMMANDS = 6


def matrix_table(run: Run) -> str:
    """Ports down and areas across, with a legend."""
    grid = by_area(run)
    rows = []
    for subject in run["subjects"]:
        standing = cautions_of(subject)
        name = plain(f"{subject['port']} {subject['version']}") + f" **({standing})**" * bool(
            standing
        )
        cells = (area.get(subject["id"]) for area in grid.values())
        rows.append([name, plain(subject["tmux"]), *(score(c)[1] if c else "" for c in cells)])
    legend = ", ".join(LEGEND)
    how = "Each entry is an area's worst outcome, and how many of its cells have it"
    return f"{table(['port', 'tmux', *map(plain, grid)], rows)}\n\n{how}: {legend}."


def replay_table(recording: Recording) -> str:
    """A row for each step."""
    rows = [
        [
            code(f"{frame.step + 1}. {frame.title}"),
            code(frame.call),
            code(frame.answer),
            code(_in_words(frame.scene)) if frame.scene and frame.changed else "",
        ]
        for frame in frames_of(recording)
    ]
    steps = table(["step", "call", "answer", "tmux, if it changed"], rows)
    return "\n\n".join(filter(None, [steps, plain(disclosure(recording))]))


def _in_words(scene: Scene) -> str:
    windows = [
        f"{window.session} {window.tabs[window.position]} "
        + ", ".join(
            pane.label + (f" {brief(list(pane.lines[-3:]), 120)}" if pane.lines else "")
            for pane in window.panes
        )
        for window in scene.windows
    ]
    others = [count(scene.left_out, "other window")] * bool(scene.left_out)
    return fold("; ".join(each.strip() for each in windows + others), 400) or "no session"


def summary(run: Run, room: int = _MOST_SUMMARY_BYTES) -> str:
    """The run in at most `room` bytes: the ports, then as many faults as fit, worst first."""
    releases = releases_of(run)
    verdict = f"**{_paragraph(verdict_of(run))}** {headline(run)}"
    parts = [f"## libtmux-conform\n\n{verdict}"]
    parts += [f"**{ask}:** {plain(answer)}" for ask, answer in ranking_of(run, releases).answers]
    parts += [_ports_table(releases), matrix_table(run)]
    stale = {(each["port"], each["scenario"], each["failure"]): each for each in run["stale"]}
    for entry in stale.values():
        parts.append(
            f"**Stale baseline entry** of {plain(entry['port'])}: {code(entry['scenario'])} "
            f"{code(entry['clause'])}. {plain(entry['why'])}"
        )
    parts += [f"**Flaky**: {code(cell)}" for cell in run["flaky"]]
    for release in releases:
        parts += [_fault(*each) for each in (release.new | release.errors).items()]
    for release in releases:
        for entry in release.fixed:
            parts.append(
                f"- **fixed** {plain(release.name)}, {plain(entry['clause'])}: "
                f"{code(entry['failure'])}"
            )
    for release in releases:
        parts += [_fault(*each) for each in release.known.items()]
    cut = "The rest does not fit here: index.html has it.\n"
    room = min(room, _MOST_SUMMARY_BYTES) - len(cut)
    kept: list[str] = []
    for part in parts:
        room -= len(part.encode()) + 2
        if room < 0:
            return "".join(kept) + cut if kept else ""
        kept.append(part + "\n\n")
    return "".join(kept)


def _paragraph(text: str) -> str:
    """Our own message, which has its next step on a line of its own."""
    return plain(" ".join(text.split("\n")))


def _ports_table(releases: list[Release]) -> str:
    rows = []
    for release in releases:
        judged, listed = release.tool_counts
        counts = (len(release.new), len(release.known), len(release.fixed))
        rows.append(
            [
                plain(release.name),
                ", ".join([release.how, *release.cautions]),
                str(len(release.examined)),
                f"{judged} of {listed}" if listed else "",
                *(str(number) if release.ran else "" for number in counts),
                release.lacks_in_words,
            ]
        )
    head = ["port", "judged", "scenarios", "tools judged", "new faults", "known", "fixed", "lacks"]
    return table(head, rows)


def _fault(name: str, fault: Fault) -> str:
    cell = fault.cells[0]
    others = f" and {count(len(fault.cells) - 1, 'other cell')}" if len(fault.cells) > 1 else ""
    lines = [
        f"- {SIGNS[fault.outcome]} **{fault.outcome}** {plain(cell['port'])} "
        f"{plain(cell['version'])}, {plain(fault.clause)}: {code(title_of(fault.result))} "
        f"in {code(cell['scenario'])}{others} ({code('index.html#' + name)})"
    ]
    if cause := explanation_of(fault.result):
        lines.append(f"Cause: {plain(fold(cause, 400))}")
    if not fault.evidence and (next_step := fault.summary.partition("\nNext:")[2]):
        lines.append(f"Next: {_paragraph(fold(next_step.strip(), 400))}")
    if fault.evidence:
        plain_form, commands, caveat = trace_of(fault.evidence)
        if plain_form:
            lines.append(f"In plain tmux: {code(plain_form)}")
        if commands:
            more = ", and more" if len(commands) > _MOST_COMMANDS else ""
            lines.append(f"The server ran: {', '.join(map(code, commands[:_MOST_COMMANDS]))}{more}")
        if caveat:
            lines.append(plain(caveat))
    if fault.outcome != "known":
        lines.append(f"Run it again: {code(command_line(rerun_of(cell, fault.result)))}")
        if note := rerun_note(cell, fault.result):
            lines.append(plain(note))
    return "\\\n  ".join(lines)
