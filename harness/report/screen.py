"""Draw tmux: each window's panes in their real proportions, above its status line."""

from harness.report.scene import DrawnPane, DrawnWindow, Scene
from harness.report.svg import CHAR, LINE, columns, fit, rect, text
from harness.support.text import count

WIDTH = 596  # 80 columns, and a margin
STYLE = (
    ".tmux text{fill:#e3e8ee}.tmux .bg{fill:#0c1016}"
    ".tmux .pane{fill:none;stroke:#566273}.tmux .active{stroke:#5fd38d}"
    ".tmux .unplaced{stroke-dasharray:4 3}.tmux .label{fill:#8fc7ff}.tmux .note{fill:#a3aebc}"
    ".tmux .bar{fill:#5fd38d}.tmux .tab{fill:#07130c}"
)
_HEIGHT = 176
_BAR = 20
_PAD = 5
_COLUMNS = int((WIDTH - 2 * _PAD) / CHAR)
_MOST_UNPLACED = 4

Box = tuple[float, float, float, float]


def draw_scene(scene: Scene) -> tuple[str, int]:
    """SVG elements for a drawing WIDTH wide, and its height."""
    parts: list[str] = []
    top = 0

    def note(words: str) -> None:
        nonlocal top
        parts.append(text(_PAD, top + 3, fit(words, _COLUMNS), "note"))
        top += LINE + 6

    for window in scene.windows:
        unlabelled = [pane.id for pane in window.panes]
        for pane, (x, y, width, height) in zip(window.panes, _boxes(window), strict=False):
            drawn, labelled = _pane(pane, (x, y + top, width, height), window)
            parts.append(drawn)
            if labelled:
                unlabelled.remove(pane.id)
        top += _HEIGHT if window.panes else 0
        parts.append(_status_line(window, top))
        top += _BAR
        if len(window.panes) > 1 and not _is_placed(window):
            note("The recording does not say where these panes are.")
        if unlabelled:
            note(f"No room to label {count(len(unlabelled), 'pane')}: {' '.join(unlabelled)}")
    if not scene.windows:
        note("tmux has no session.")
    if scene.left_out:
        note(f"Not drawn: {count(scene.left_out, 'other window')}.")
    return f'<g class="tmux">{rect(0, 0, WIDTH, top, "bg")}{"".join(parts)}</g>', top


def _is_placed(window: DrawnWindow) -> bool:
    """Whether every pane has a place of its own. A zoomed pane lies over the others."""
    boxes = [pane.box for pane in window.panes if pane.box]
    return len(boxes) == len(window.panes) and not any(
        all(a[i] < b[i] + b[i + 2] and b[i] < a[i] + a[i + 2] for i in (0, 1))
        for index, a in enumerate(boxes)
        for b in boxes[:index]
    )


def _boxes(window: DrawnWindow) -> list[Box]:
    if not _is_placed(window):
        shown = min(len(window.panes), _MOST_UNPLACED)
        return [(0, _HEIGHT // shown * n, WIDTH, _HEIGHT // shown) for n in range(shown)]
    # Each pane takes the border to its right and below it, so that the panes tile the window.
    cells = [(b[0], b[1], b[2] + 1, b[3] + 1) for pane in window.panes if (b := pane.box)]
    across = WIDTH / max((left + width for left, _, width, _ in cells), default=1)
    down = _HEIGHT / max((top + height for _, top, _, height in cells), default=1)
    return [
        (round(left * across), round(top * down), round(width * across), round(height * down))
        for left, top, width, height in cells
    ]


def _pane(pane: DrawnPane, box: Box, window: DrawnWindow) -> tuple[str, bool]:
    """The pane, and whether its id had room."""
    x, y, width, height = box
    several = len(window.panes) > 1
    style = "pane" + " active" * (pane.active and several)
    style += " unplaced" * (several and pane.box is None)
    frame = rect(x + 1, y + 1, max(width - 2, 0), max(height - 2, 0), style)
    room, rows = int((width - _PAD - 2) / CHAR), int((height - 4) // LINE)
    if rows < 1 or room <= columns(pane.id):
        return frame, False
    label = fit(pane.label, room)
    parts = [frame, text(x + _PAD, y + 2, label, "label")]
    size = f"{pane.box[2]}x{pane.box[3]}" if pane.box else ""
    if size and columns(label) + len(size) + 2 < room:
        parts.append(text(x + width - _PAD - len(size) * CHAR, y + 2, size, "note"))
    lines = [(line, "") for line in pane.lines]
    if len(lines) >= rows:  # the newest output is at the bottom
        kept = max(rows - 2, 0)
        above = (f"({count(len(lines) - kept, 'row')} not drawn)", "note")
        lines = [above, *lines[len(lines) - kept :]][: rows - 1]
    for number, (line, kind) in enumerate(lines, 1):
        parts.append(text(x + _PAD, y + 2 + number * LINE, fit(line, room), kind))
    return "".join(parts), True


def _status_line(window: DrawnWindow, top: float) -> str:
    session = fit(window.session, 28)
    tabs = [fit(tab, 22) for tab in window.tabs]
    room = _COLUMNS - columns(session) - len(" +999 ")
    first, last = 0, len(tabs)
    while sum(columns(tab) + 2 for tab in tabs[first:last]) > room:
        first, last = (first, last - 1) if last - 1 > window.position else (first + 1, last)
    parts = [rect(0, top, WIDTH, _BAR, "bar"), text(_PAD, top + 2, session, "tab")]
    x = _PAD + (columns(session) + 1) * CHAR
    for index in range(first, last):
        width = columns(tabs[index]) * CHAR
        current = index == window.position and len(tabs) > 1
        if current:
            parts.append(rect(x - 3, top + 1, width + 6, _BAR - 2, "bg"))
        parts.append(text(x, top + 2, tabs[index], "" if current else "tab"))
        x += width + 2 * CHAR
    if hidden := len(tabs) - (last - first):
        parts.append(text(x, top + 2, f"+{hidden}", "tab"))
    return "".join(parts)
