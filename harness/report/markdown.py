"""Markdown: the matrix, a replay, and the summary of a run."""

from harness.model.recording import Recording
from harness.model.run import Run
from harness.report.bug import bug_report as bug_report
from harness.report.faults import Fault
from harness.report.quoting import code, command_line, plain, table
from harness.report.ranking import ranking_of
from harness.report.releases import Release, releases_of
from harness.report.replay import disclosure, frames_of
from harness.report.scene import Scene
from harness.report.summary import (
    LEGEND,
    SIGNS,
    by_area,
    cautions_of,
    headline,
    rerun_note,
    score,
    verdict_of,
    without_baseline,
)
from harness.report.worklist import item_of, progress_in_words, sections_of
from harness.support.text import brief, count, fold

_MOST_SUMMARY_BYTES = 200_000


def matrix_table(run: Run) -> str:
    """Ports down and areas across, with a legend."""
    grid = by_area(run)
    rows = []
    for subject in run.subjects:
        standing = cautions_of(subject)
        name = plain(f"{subject.port} {subject.version}") + f" **({standing})**" * bool(standing)
        cells = (area.get(subject.id) for area in grid.values())
        rows.append([name, plain(subject.tmux), *(score(c)[1] if c else "" for c in cells)])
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
    parts += [f"**{ask}:** {plain(answer)}" for ask, answer in ranking_of(releases).answers]
    parts += [_ports_table(releases), matrix_table(run)]
    for entry in run.stale:
        parts.append(
            f"**Stale baseline entry** of {plain(entry.port)}: {code(entry.fault)}. "
            f"In {code(entry.scenario)}, {plain(entry.why)}"
        )
    parts += [f"**Flaky**: {code(cell)}" for cell in run.flaky]
    for subject in without_baseline(run):
        command = code(command_line(subject.accept_with))
        parts.append(f"**No baseline** for {plain(subject.port)}. {command} accepts this run.")
    # What is new in any port comes before what is known, in case the room runs out.
    for release in releases:
        parts += [_error(error) for error in release.errors]
        parts += _worklist(release, is_known=False)
        parts += _progress(release)
    for release in releases:
        parts += _worklist(release, is_known=True)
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


def _worklist(release: Release, is_known: bool) -> list[str]:
    parts = []
    for section in sections_of(release.faults):
        if section.is_known != is_known:
            continue
        parts.append(f"### {plain(release.name)}: {section.heading}")
        if section.note:
            parts.append(section.note)
        for fault in section.faults:
            item = item_of(fault)
            lines = [f"- **{item.harm.capitalize()}** {code(fault.name)} {plain(item.title)}"]
            if not is_known:
                lines[0] += f" ({plain(item.scope)})"
                lines += [plain(fold(line, 400)) for line in item.lines]
            parts.append("\\\n  ".join(lines))
    return parts


def _progress(release: Release) -> list[str]:
    fixed = {entry.fault for entry in release.fixed}
    parts = [f"- **Fixed** in {plain(release.name)}: {code(name)}" for name in sorted(fixed)]
    for progress in release.progress:
        if progress.fault not in fixed:
            words = plain(progress_in_words(progress))
            parts.append(f"- {code(progress.fault)} of {plain(release.name)}: {words}")
    return parts


def _error(error: Fault) -> str:
    cell = error.cells[0]
    where = code(cell.scenario)
    if len(error.cells) > 1:
        where += f" and {count(len(error.cells) - 1, 'other cell')}"
    lines = [
        f"- {SIGNS['error']} **error** {plain(cell.port)} {plain(cell.version)}, "
        f"{plain(error.clause)}, in {where}:",
        code(fold(" ".join(error.summary.split("\n")), 700)),
        f"Run it again: {code(command_line(cell.rerun))}",
    ]
    if note := rerun_note(cell, error.result):
        lines.append(plain(note))
    return "\\\n  ".join(lines)
