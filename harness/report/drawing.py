"""A run's matrix and a recording's replay, each as an SVG file with no script in it."""

from harness.model.recording import Recording
from harness.model.run import Run
from harness.report import screen
from harness.report.replay import disclosure, frames_of
from harness.report.summary import LEGEND, by_area, cautions_of, score
from harness.report.svg import CHAR, LINE, columns, document, fit, rect, text, wrap

_MARGIN = 12
_ROW = 24
_CALL_COLUMNS = 48
_MOST_FRAMES = 40
_PAPER = "text{fill:#1b222b}.paper{fill:#fff}.dim{fill:#566170}.strong{font-weight:700}"
_REPLAY_STYLE = f"{_PAPER}.rule{{fill:#d9dee5}}.refused{{fill:#b3261e}}{screen.STYLE}"
_MATRIX_STYLE = _PAPER + (
    ".pass{fill:#dcf3e3}.fail{fill:#ffb8b2}.warn{fill:#ffe7a8}.known{fill:#d8e8fb}"
    ".unsupported{fill:#f0f2f5}.blocked{fill:#ebe2f7}.error{fill:#e3c4f5}"
)


def matrix_svg(run: Run) -> str | None:
    """Ports down and areas across, or None for a run with no cells."""
    grid = by_area(run)
    if not grid:
        return None
    names = [
        fit(" ".join([each.port, each.version, "tmux", each.tmux]), 48)
        + (f" ({standing})" if (standing := cautions_of(each)) else "")
        for each in run.subjects
    ]
    parts = [text(_MARGIN, _MARGIN + row * _ROW + 3, name) for row, name in enumerate(names, 1)]
    x = _MARGIN + (max(map(columns, names), default=0) + 1) * CHAR
    for area, cells in grid.items():
        title = fit(area, 16)
        scores = {subject: score(each) for subject, each in cells.items()}
        width = (max(columns(title), *(len(words) for _, words in scores.values())) + 2) * CHAR
        parts.append(text(x + CHAR, _MARGIN + 3, title, "strong"))
        for row, subject in enumerate(run.subjects, 1):
            if subject.id in scores:
                outcome, words = scores[subject.id]
                top = _MARGIN + row * _ROW
                parts += [
                    rect(x, top, width - 2, _ROW - 2, outcome),
                    text(x + CHAR, top + 3, words),
                ]
        x += width
    legend = "  ".join(LEGEND)
    bottom = _MARGIN + (len(names) + 1) * _ROW + 6
    parts.append(text(_MARGIN, bottom, legend, "dim"))
    width, height = max(x, _MARGIN + columns(legend) * CHAR) + _MARGIN, bottom + LINE + _MARGIN
    body = rect(0, 0, width, height, "paper") + "".join(parts)
    return document(width, height, "Conformance of ports by area", _MATRIX_STYLE, body)


def replay_svg(recording: Recording) -> str | None:
    """A frame for each step: the call and its answer, beside tmux. None if there are no steps."""
    frames = frames_of(recording)
    if not frames:
        return None
    left = 2 * _MARGIN + _CALL_COLUMNS * CHAR
    width = left + screen.WIDTH + _MARGIN
    whole = int((width - 2 * _MARGIN) / CHAR)
    cell = recording.cell
    title = f"{cell.scenario}: {cell.port} {cell.version}, tmux {cell.tmux}"
    parts: list[str] = []

    def write(top: float, room: int, *paragraphs: tuple[str, str]) -> float:
        for words, style in paragraphs:
            for line in wrap(words, room):
                parts.append(text(_MARGIN, top, line, style))
                top += LINE
        return top

    top = write(_MARGIN, whole, (title, "strong"), (disclosure(recording), "dim"))
    for frame in frames[:_MOST_FRAMES]:
        parts.append(rect(_MARGIN, top + 8, width - 2 * _MARGIN, 1, "rule"))
        top += 17
        bottom = write(top, _CALL_COLUMNS, (f"{frame.step + 1}. {frame.title}", "strong"))
        for turn in frame.turns:
            call = (turn.call, "" if turn.actor == "server" else "dim")
            answer = (turn.answer and f"-> {turn.answer}", "refused" if turn.refused else "dim")
            bottom = write(bottom, _CALL_COLUMNS, call, answer)
        if frame.scene and frame.changed:
            drawn, height = screen.draw_scene(frame.scene)
            parts.append(f'<g transform="translate({left:g} {top:g})">{drawn}</g>')
            bottom = max(bottom, top + height)
        top = bottom
    if len(frames) > _MOST_FRAMES:
        top = write(top + 8, whole, (f"Not drawn: {len(frames) - _MOST_FRAMES} more steps.", "dim"))
    body = rect(0, 0, width, top + _MARGIN, "paper") + "".join(parts)
    return document(width, top + _MARGIN, title, _REPLAY_STYLE, body)
