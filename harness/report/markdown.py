"""Markdown: the matrix, a replay, and the summary of a run."""

from collections.abc import Iterator

from harness.model.recording import Recording
from harness.model.run import Run
from harness.report.faults import Fault
from harness.report.origins import cautions_of
from harness.report.outcomes import LEGEND, SIGNS, by_area, score
from harness.report.phrases import join_present
from harness.report.quoting import code, command_line, plain, table
from harness.report.ranking import ranking_of
from harness.report.releases import Release, releases_of
from harness.report.replay import disclosure, frames_of
from harness.report.rerun import rerun_note
from harness.report.scene import DrawnPane, Scene
from harness.report.summary import headline, verdict_of, without_baseline
from harness.report.worklist import item_of, progress_in_words, sections_of
from harness.support.text import brief, count, fold

_MOST_SUMMARY_BYTES = 200_000
_BREAK_IN_ITEM = "\\\n  "  # a hard line break, and the indent that keeps a list's item open


def matrix_table(run: Run) -> str:
    """Ports down and areas across, with a legend."""
    grid = by_area(run)
    rows = []
    for subject in run.subjects:
        name = plain(f"{subject.port} {subject.version}")
        if cautions := cautions_of(subject):
            name += f" **({', '.join(cautions)})**"
        row = [name, plain(subject.tmux)]
        for area in grid.values():
            cells = area.get(subject.id)
            row.append(score(cells).text if cells else "")
        rows.append(row)
    legend = ", ".join(LEGEND)
    how = "Each entry is an area's worst outcome, and how many of its cells have it"
    return f"{table(['port', 'tmux', *map(plain, grid)], rows)}\n\n{how}: {legend}."


def replay_table(recording: Recording) -> str:
    """A table with a row for each step, and what a reader must know before believing it."""
    rows = []
    for frame in frames_of(recording):
        tmux = _scene_in_words(frame.scene) if frame.scene and frame.changed else ""
        texts = [f"{frame.step + 1}. {frame.title}", frame.call, frame.answer, tmux]
        rows.append(list(map(code, texts)))
    steps = table(["step", "call", "answer", "tmux, if it changed"], rows)
    return join_present("\n\n", steps, plain(disclosure(recording)))


def _scene_in_words(scene: Scene) -> str:
    parts = []
    for window in scene.windows:
        panes = ", ".join(map(_pane_in_words, window.panes))
        parts.append(f"{window.session} {window.tabs[window.position]} {panes}".strip())
    if scene.left_out:
        parts.append(count(scene.left_out, "other window"))
    return fold("; ".join(parts), 400) or "no session"


def _pane_in_words(pane: DrawnPane) -> str:
    if not pane.lines:
        return pane.label
    return f"{pane.label} {brief(pane.lines[-3:], 120)}"


def summary(run: Run, room: int = _MOST_SUMMARY_BYTES) -> str:
    """The run in at most `room` bytes: the ports, then as many faults as fit, worst first."""
    releases = releases_of(run)
    parts = [f"## libtmux-conform\n\n**{plain(_unbroken(verdict_of(run)))}** {headline(run)}"]
    for question, answer in ranking_of(releases).answers:
        parts.append(f"**{question}:** {plain(answer)}")
    parts += [_ports_table(releases), matrix_table(run)]
    parts += _notices(run)
    # What is new in any port comes before what is known, in case the room runs out.
    for release in releases:
        parts += map(_error, release.errors)
        parts += _worklist(release, is_known=False)
        parts += _progress(release)
    for release in releases:
        parts += _worklist(release, is_known=True)
    return _as_many_as_fit(parts, min(room, _MOST_SUMMARY_BYTES))


def _notices(run: Run) -> Iterator[str]:
    for entry in run.stale:
        yield (
            f"**Stale baseline entry** of {plain(entry.port)}: {code(entry.fault)}. "
            f"In {code(entry.scenario)}, {plain(entry.why)}"
        )
    for cell in run.flaky:
        yield f"**Flaky**: {code(cell)}"
    for subject in without_baseline(run):
        command = code(command_line(subject.accept_with))
        yield f"**No baseline** for {plain(subject.port)}. {command} accepts this run."


def _as_many_as_fit(paragraphs: list[str], room: int) -> str:
    """The first paragraphs, within `room` bytes. It is "" if not even the first one fits."""
    notice = "The rest does not fit here: index.html has it.\n"
    room -= len(notice)
    text = ""
    for paragraph in paragraphs:
        paragraph += "\n\n"
        room -= len(paragraph.encode())
        if room < 0:
            return text + notice if text else ""
        text += paragraph
    return text


def _unbroken(message: str) -> str:
    """One of our own messages on one line. `plain` and `code` would show its breaks as escapes."""
    return message.replace("\n", " ")


def _ports_table(releases: list[Release]) -> str:
    head = ["port", "judged", "scenarios", "tools judged", "new faults", "known", "fixed", "lacks"]
    return table(head, map(_port_row, releases))


def _port_row(release: Release) -> list[str]:
    tools = release.tool_counts
    faults = ["", "", ""]  # a 0 would claim that it was tried
    if release.ran:
        faults = [str(len(release.new)), str(len(release.known)), str(len(release.fixed))]
    return [
        plain(release.name),
        ", ".join([release.how, *release.cautions]),
        str(len(release.examined)),
        f"{tools.judged} of {tools.listed}" if tools.listed else "",
        *faults,
        release.lacks_in_words,
    ]


def _worklist(release: Release, is_known: bool) -> Iterator[str]:
    """The paragraphs on either the release's known faults or its new ones."""
    for section in sections_of(release.faults):
        if section.is_known != is_known:
            continue
        yield f"### {plain(release.name)}: {section.heading}"
        if section.note:
            yield section.note
        for fault in section.faults:
            item = item_of(fault)
            title = f"- **{item.harm.capitalize()}** {code(fault.name)} {plain(item.title)}"
            if is_known:
                yield title
            else:
                details = [plain(fold(line, 400)) for line in item.lines]
                yield _BREAK_IN_ITEM.join([f"{title} ({plain(item.scope)})", *details])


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
        code(fold(_unbroken(error.summary), 700)),
        f"Run it again: {code(command_line(cell.rerun))}",
    ]
    if note := rerun_note(cell, error.result):
        lines.append(plain(note))
    return _BREAK_IN_ITEM.join(lines)
