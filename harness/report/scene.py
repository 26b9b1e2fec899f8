"""What there is to draw of tmux after a step. Nothing here is made up: unknown stays empty."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from harness.model.recording import StepLog
from harness.model.state import PaneRow, State
from harness.model.tmux import ENTITIES
from harness.report.phrases import join_present

_MOST_WINDOWS = 2
_LONGEST_SIDE = 100_000


class PaneBox(NamedTuple):
    """Where a pane is in its window, in tmux's columns and rows."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class DrawnPane:
    id: str
    label: str
    box: PaneBox | None  # None if the recording does not say where it is
    active: bool
    lines: tuple[str, ...]


@dataclass(frozen=True)
class DrawnWindow:
    session: str
    tabs: tuple[str, ...]  # every window of the session, as in tmux's status line
    position: int  # of this window among the tabs
    panes: tuple[DrawnPane, ...]


@dataclass(frozen=True)
class Scene:
    """The few windows that matter most to a step. screen.py draws it."""

    windows: tuple[DrawnWindow, ...]
    left_out: int = 0  # how many windows are not drawn


@dataclass(frozen=True)
class SceneRow:
    """A pane, with its window and its session. An id that is not known is ""."""

    session: str
    session_label: str
    window: str
    tab: str
    is_current_window: bool
    pane: DrawnPane | None  # replies may tell of a window or a session, and of no pane in it


def ids_touched_by(log: StepLog, before: State | None, after: State | None) -> set[str]:
    """The ids that a step named, and the panes that it made or fed."""
    touched = _panes_in(after) - _panes_in(before)
    for entity in ENTITIES:
        if isinstance(id := log.args.get(entity), str):
            touched.add(id)
    for pane, _ in log.observed.get("fed", []):
        touched.add(pane)
    return touched


def _panes_in(state: State | None) -> set[str]:
    if state is None:
        return set()
    return {row.pane for row in state.rows}


def scene_of(state: State, texts: dict[str, list[str]], focus: set[str]) -> Scene:
    """The scene of a recorded state. `texts` stand in for the screens that it lacks."""
    screens = dict(texts)
    for pane, screen in state.screens.items():
        screens[pane] = screen.visible
    return scene_of_rows([_scene_row(row, screens) for row in state.rows], focus)


def _scene_row(row: PaneRow, screens: dict[str, list[str]]) -> SceneRow:
    pane = DrawnPane(
        id=row.pane,
        label=pane_label(row.pane, row.command, is_dead=bool(row.dead)),
        box=pane_box(row.left, row.top, row.width, row.height),
        active=row.active,
        lines=tuple(screens.get(row.pane, ())),
    )
    tab = f"{row.window_index}:{row.window_name}"
    return SceneRow(row.session, f"[{row.session_name}]", row.window, tab, row.window_active, pane)


def pane_label(pane: str, command: str, is_dead: bool) -> str:
    label = join_present(" ", pane, command)
    return f"{label} (dead)" if is_dead else label


def pane_box(*sides: object) -> PaneBox | None:
    """The box with these four sides, if they are sizes. A server may have said anything."""
    sizes = []
    for side in sides:
        if type(side) is not int or not 0 <= side < _LONGEST_SIDE:
            return None
        sizes.append(side)
    return PaneBox(*sizes)


def scene_of_rows(rows: list[SceneRow], focus: set[str]) -> Scene:
    """Choose the windows to draw. Those that have an id in `focus` come first."""
    # A window that two sessions link has rows in each of them.
    by_window: dict[tuple[str, str], list[SceneRow]] = defaultdict(list)
    for row in rows:
        by_window[row.session, row.window].append(row)
    windows = list(by_window.values())
    chosen = _windows_to_draw(windows, focus)

    # They are drawn in tmux's order, and not in the order in which they were chosen.
    drawn = tuple(_drawn_window(window, windows) for window in windows if window in chosen)
    left_out = {row.window for row in rows if row.window}
    for window in chosen:
        left_out.discard(window[0].window)
    return Scene(drawn, len(left_out))


def _windows_to_draw(windows: list[list[SceneRow]], focus: set[str]) -> list[list[SceneRow]]:
    """The most relevant window, and a second one if it is in focus or is a current window."""

    def relevance(window: list[SceneRow]) -> tuple[bool, bool]:
        ids = {row.pane.id for row in window if row.pane}
        ids |= {window[0].session, window[0].window}
        return bool(ids & focus), window[0].is_current_window

    best_first = sorted(windows, key=relevance, reverse=True)
    chosen = best_first[:1]
    for window in best_first[1:_MOST_WINDOWS]:
        if any(relevance(window)):
            chosen.append(window)
    return chosen


def _drawn_window(window: list[SceneRow], windows: list[list[SceneRow]]) -> DrawnWindow:
    siblings = [other for other in windows if other[0].session == window[0].session]
    return DrawnWindow(
        session=window[0].session_label,
        tabs=tuple(sibling[0].tab for sibling in siblings),
        position=siblings.index(window),
        panes=tuple(row.pane for row in window if row.pane),
    )
