"""What this server has typed, so that a wait does not take the echo of it for output."""

import re
from dataclasses import dataclass
from threading import Lock

from .tmux import TmuxRow

_LINES_KEPT = 8  # for each pane
_PANES_KEPT = 64


@dataclass
class _TypedLine:
    text: str
    column: int  # where the cursor was when it began
    is_finished: bool = False  # no later text continues it


_typed: dict[tuple[str, str], list[_TypedLine]] = {}  # by generation and pane, the oldest first
_lock = Lock()


def note_text(pane: TmuxRow, text: str) -> None:
    """`pane` is as it was before the text was typed."""
    key = (pane.generation, pane.pane)
    *entered, rest = re.split(r"[\r\n]", text)
    with _lock:
        lines = _typed.pop(key, [])
        column = pane["cursor_x"]
        for piece in entered:
            _add(lines, piece, column)
            lines[-1].is_finished = True
            column = 0
        if rest:
            _add(lines, rest, column)
        _typed[key] = lines[-_LINES_KEPT:]
        if len(_typed) > _PANES_KEPT:
            del _typed[next(iter(_typed))]


def _add(lines: list[_TypedLine], piece: str, column: int) -> None:
    if lines and not lines[-1].is_finished:
        lines[-1].text += piece
    else:
        lines.append(_TypedLine(piece, column))


def note_key(pane: TmuxRow, key: str) -> None:
    if len(key) == 1:
        note_text(pane, key)
        return
    with _lock:
        lines = _typed.get((pane.generation, pane.pane))
        if not lines or lines[-1].is_finished:
            return
        if key == "BSpace":
            lines[-1].text = lines[-1].text[:-1]
        else:  # Enter, or a key after which we cannot tell where the next text goes
            lines[-1].is_finished = True


def without_echoes(shown: str, pane: str, generation: str) -> str:
    """The pane's text, less each typed line where it was echoed. Any other copy of it is output."""
    rows = shown.split("\n")
    with _lock:
        for line in _typed.get((generation, pane), []):
            if text := line.text.rstrip():
                _take_out(rows, text, line.column)
    return "\n".join(rows)


def _take_out(rows: list[str], text: str, column: int) -> None:
    later = 0
    for index, row in enumerate(rows):
        if row.startswith(text, column):
            rows[index] = row[:column] + row[column + len(text) :]
            if row[:column].endswith(" "):
                return  # it was typed at a prompt
            later = index
            break
    # A shell that was not yet reading draws the line again, after its prompt.
    for index in range(later, len(rows)):
        if rows[index].endswith(" " + text):
            rows[index] = rows[index].removesuffix(text)
            return
