"""A run's matrix and a recording's replay, each as an SVG file with no script in it."""

from harness.model.recording import Recording
from harness.model.results import Cell
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report import screen
from harness.report.origins import cautions_of
from harness.report.outcomes import LEGEND, by_area, score
from harness.report.phrases import with_note
from harness.report.replay import Frame, disclosure, frames_of
from harness.report.svg import CHAR, LINE, columns, document, fit, rect, text, wrap

_MARGIN = 12
_ROW = 24  # the height of a row of the matrix
_CALL_COLUMNS = 48
_SCENE_LEFT = 2 * _MARGIN + _CALL_COLUMNS * CHAR
_REPLAY_WIDTH = _SCENE_LEFT + screen.WIDTH + _MARGIN
_ALL_COLUMNS = int((_REPLAY_WIDTH - 2 * _MARGIN) / CHAR)
_MOST_FRAMES = 40
_PAPER = "text{fill:#1b222b}.paper{fill:#fff}.dim{fill:#566170}.strong{font-weight:700}"
_REPLAY_STYLE = f"{_PAPER}.rule{{fill:#d9dee5}}.refused{{fill:#b3261e}}{screen.STYLE}"
_MATRIX_STYLE = _PAPER + (
    ".pass{fill:#dcf3e3}.fail{fill:#ffb8b2}.warn{fill:#ffe7a8}.known{fill:#d8e8fb}"
    ".unsupported{fill:#f0f2f5}.blocked{fill:#ebe2f7}.error{fill:#e3c4f5}"
)


def matrix_svg(run: Run) -> str | None:
    """The ports down and the areas across, or None for a run with no cells."""
    grid = by_area(run)
    if not grid:
        return None
    names = [_row_name(subject) for subject in run.subjects]
    parts = []
    for row, name in enumerate(names, 1):  # row 0 holds the names of the areas
        parts.append(text(_MARGIN, _top_of(row) + 3, name))
    x = _MARGIN + (max(map(columns, names), default=0) + 1) * CHAR
    for area, cells in grid.items():
        column, column_width = _area_column(x, area, cells, run.subjects)
        parts += column
        x += column_width

    legend = "  ".join(LEGEND)
    legend_top = _top_of(len(names) + 1) + 6
    parts.append(text(_MARGIN, legend_top, legend, "dim"))
    width = max(x, _MARGIN + columns(legend) * CHAR) + _MARGIN
    height = legend_top + LINE + _MARGIN
    body = rect(0, 0, width, height, "paper") + "".join(parts)
    return document(width, height, "Conformance of ports by area", _MATRIX_STYLE, body)


def _row_name(subject: Subject) -> str:
    name = fit(f"{subject.port} {subject.version} tmux {subject.tmux}", 48)
    return with_note(name, ", ".join(cautions_of(subject)))


def _top_of(row: int) -> int:
    return _MARGIN + row * _ROW


def _area_column(
    x: float, area: str, cells: dict[str, list[Cell]], subjects: list[Subject]
) -> tuple[list[str], float]:
    """The elements of one column of the matrix, and its width. `cells` are by subject."""
    title = fit(area, 16)
    scores = {subject: score(each) for subject, each in cells.items()}
    widest_score = max(len(each.text) for each in scores.values())
    width = (max(columns(title), widest_score) + 2) * CHAR
    parts = [text(x + CHAR, _top_of(0) + 3, title, "strong")]
    for row, subject in enumerate(subjects, 1):
        if entry := scores.get(subject.id):
            parts.append(rect(x, _top_of(row), width - 2, _ROW - 2, entry.outcome))
            parts.append(text(x + CHAR, _top_of(row) + 3, entry.text))
    return parts, width


def replay_svg(recording: Recording) -> str | None:
    """A frame for each step: the call and its answer, beside tmux. None if there are no steps."""
    frames = frames_of(recording)
    if not frames:
        return None
    cell = recording.cell
    title = f"{cell.scenario}: {cell.port} {cell.version}, tmux {cell.tmux}"
    canvas = _ReplayCanvas()
    canvas.write(title, "strong", _ALL_COLUMNS)
    canvas.write(disclosure(recording), "dim", _ALL_COLUMNS)
    for frame in frames[:_MOST_FRAMES]:
        canvas.draw_frame(frame)
    if rest := len(frames[_MOST_FRAMES:]):
        canvas.y += 8
        canvas.write(f"Not drawn: {rest} more steps.", "dim", _ALL_COLUMNS)
    height = canvas.y + _MARGIN
    body = rect(0, 0, _REPLAY_WIDTH, height, "paper") + "".join(canvas.parts)
    return document(_REPLAY_WIDTH, height, title, _REPLAY_STYLE, body)


class _ReplayCanvas:
    """The elements of a replay, which is drawn from the top down."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.y: float = _MARGIN  # where the next thing goes

    def write(self, words: str, style: str, room: int = _CALL_COLUMNS) -> None:
        for line in wrap(words, room):
            self.parts.append(text(_MARGIN, self.y, line, style))
            self.y += LINE

    def draw_frame(self, frame: Frame) -> None:
        self.parts.append(rect(_MARGIN, self.y + 8, _REPLAY_WIDTH - 2 * _MARGIN, 1, "rule"))
        self.y += 17
        top = self.y
        self.write(f"{frame.step + 1}. {frame.title}", "strong")
        for turn in frame.turns:
            self.write(turn.call, "" if turn.actor == "server" else "dim")
            if turn.answer:
                self.write(f"-> {turn.answer}", "refused" if turn.refused else "dim")
        if frame.scene and frame.changed:
            drawn, height = screen.draw_scene(frame.scene)
            self.parts.append(f'<g transform="translate({_SCENE_LEFT:g} {top:g})">{drawn}</g>')
            self.y = max(self.y, top + height)
