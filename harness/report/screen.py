"""Draw tmux: each window's panes in their real proportions, above its status line."""

from itertools import combinations
from typing import NamedTuple

from harness.report.scene import DrawnPane, DrawnWindow, PaneBox, Scene
from harness.report.svg import CHAR, LINE, columns, fit, rect, text
from harness.support.text import count

WIDTH = 596  # 80 columns, and a margin
STYLE = (
    ".tmux text{fill:#e3e8ee}.tmux .bg{fill:#0c1016}"
    ".tmux .pane{fill:none;stroke:#566273}.tmux .active{stroke:#5fd38d}"
    ".tmux .unplaced{stroke-dasharray:4 3}.tmux .label{fill:#8fc7ff}.tmux .note{fill:#a3aebc}"
    ".tmux .bar{fill:#5fd38d}.tmux .tab{fill:#07130c}"
)
_WINDOW_HEIGHT = 176
_STATUS_HEIGHT = 20
_NOTE_HEIGHT = LINE + 6
_PAD = 5
_COLUMNS = int((WIDTH - 2 * _PAD) / CHAR)
_MOST_UNPLACED = 4


class _Rectangle(NamedTuple):
    """Where a pane is drawn, in pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def text_columns(self) -> int:
        return int((self.width - _PAD - 2) / CHAR)

    @property
    def text_rows(self) -> int:
        return (self.height - 4) // LINE


def draw_scene(scene: Scene) -> tuple[str, int]:
    """SVG elements for a drawing WIDTH wide, and its height."""
    parts: list[str] = []
    top = 0

    def note(words: str) -> None:
        nonlocal top
        parts.append(text(_PAD, top + 3, fit(words, _COLUMNS), "note"))
        top += _NOTE_HEIGHT

    for window in scene.windows:
        unlabelled = [pane.id for pane in window.panes]
        # There are fewer rectangles than panes if many have no known place.
        for pane, area in zip(window.panes, _rectangles(window, top), strict=False):
            parts.append(_border(pane, area, has_siblings=len(window.panes) > 1))
            if area.text_rows >= 1 and area.text_columns > columns(pane.id):
                parts += _contents(pane, area)
                unlabelled.remove(pane.id)
        if window.panes:
            top += _WINDOW_HEIGHT
        parts += _status_line(window, top)
        top += _STATUS_HEIGHT
        if len(window.panes) > 1 and not _separate_boxes(window):
            note("The recording does not say where these panes are.")
        if unlabelled:
            note(f"No room to label {count(len(unlabelled), 'pane')}: {' '.join(unlabelled)}")
    if not scene.windows:
        note("tmux has no session.")
    if scene.left_out:
        note(f"Not drawn: {count(scene.left_out, 'other window')}.")
    return f'<g class="tmux">{rect(0, 0, WIDTH, top, "bg")}{"".join(parts)}</g>', top


def _separate_boxes(window: DrawnWindow) -> list[PaneBox]:
    """The panes' boxes, or none unless each has a place of its own. A zoomed pane has not."""
    boxes = [pane.box for pane in window.panes if pane.box]
    if len(boxes) < len(window.panes):
        return []
    if any(_overlap(one, other) for one, other in combinations(boxes, 2)):
        return []
    return boxes


def _overlap(a: PaneBox, b: PaneBox) -> bool:
    share_a_column = a.left < b.left + b.width and b.left < a.left + a.width
    share_a_row = a.top < b.top + b.height and b.top < a.top + a.height
    return share_a_column and share_a_row


def _rectangles(window: DrawnWindow, top: int) -> list[_Rectangle]:
    if not window.panes:
        return []
    boxes = _separate_boxes(window)
    if not boxes:  # then the first few are stacked
        shown = min(len(window.panes), _MOST_UNPLACED)
        height = _WINDOW_HEIGHT // shown
        return [_Rectangle(0, top + height * index, WIDTH, height) for index in range(shown)]
    # Each pane takes the border to its right and below it, so that the panes tile the window.
    column_width = WIDTH / max(box.left + box.width + 1 for box in boxes)
    row_height = _WINDOW_HEIGHT / max(box.top + box.height + 1 for box in boxes)
    return [
        _Rectangle(
            x=round(box.left * column_width),
            y=top + round(box.top * row_height),
            width=round((box.width + 1) * column_width),
            height=round((box.height + 1) * row_height),
        )
        for box in boxes
    ]


def _border(pane: DrawnPane, area: _Rectangle, has_siblings: bool) -> str:
    style = "pane"
    if has_siblings and pane.active:
        style += " active"
    if has_siblings and pane.box is None:
        style += " unplaced"
    return rect(area.x + 1, area.y + 1, max(area.width - 2, 0), max(area.height - 2, 0), style)


def _contents(pane: DrawnPane, area: _Rectangle) -> list[str]:
    """The pane's label and size on its first row, and then as much of its text as fits."""
    left = area.x + _PAD
    top = area.y + 2
    label = fit(pane.label, area.text_columns)
    parts = [text(left, top, label, "label")]
    if pane.box:
        size = f"{pane.box.width}x{pane.box.height}"
        if columns(label) + len(size) + 2 < area.text_columns:
            parts.append(text(area.x + area.width - _PAD - len(size) * CHAR, top, size, "note"))

    free_rows = area.text_rows - 1
    if not free_rows:
        return parts
    lines = pane.lines
    if len(lines) > free_rows:
        # The newest output is at the bottom, and the note takes a row.
        hidden = len(lines) - (free_rows - 1)
        lines = lines[hidden:]
        top += LINE
        note = f"({count(hidden, 'row')} not drawn)"
        parts.append(text(left, top, fit(note, area.text_columns), "note"))
    for line in lines:
        top += LINE
        parts.append(text(left, top, fit(line, area.text_columns)))
    return parts


def _status_line(window: DrawnWindow, top: float) -> list[str]:
    session = fit(window.session, 28)
    tabs = [fit(tab, 22) for tab in window.tabs]
    shown = _tabs_that_fit(tabs, window.position, _COLUMNS - columns(session) - len(" +999 "))
    parts = [rect(0, top, WIDTH, _STATUS_HEIGHT, "bar"), text(_PAD, top + 2, session, "tab")]
    x = _PAD + (columns(session) + 1) * CHAR
    for index in shown:
        width = columns(tabs[index]) * CHAR
        if index == window.position and len(tabs) > 1:  # the drawn window is in reverse colours
            parts.append(rect(x - 3, top + 1, width + 6, _STATUS_HEIGHT - 2, "bg"))
            parts.append(text(x, top + 2, tabs[index]))
        else:
            parts.append(text(x, top + 2, tabs[index], "tab"))
        x += width + 2 * CHAR
    if hidden := len(tabs) - len(shown):
        parts.append(text(x, top + 2, f"+{hidden}", "tab"))
    return parts


def _tabs_that_fit(tabs: list[str], current: int, room: int) -> range:
    """Drop tabs from the right as far as the current one, and then from the left."""
    start, end = 0, len(tabs)
    while sum(columns(tab) + 2 for tab in tabs[start:end]) > room:
        if end - 1 > current:
            end -= 1
        else:
            start += 1
    return range(start, end)
