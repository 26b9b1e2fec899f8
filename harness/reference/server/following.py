"""The reference server's tool that reads what a pane has printed since a cursor."""

import os
from threading import Event
from typing import NamedTuple

from .tmux import Json, Refusal, TmuxRow, expanded, find_living, row_and_text
from .tools import last_of, tool

# For each cursor that `follow` has given out, the rows that the pane had finished by then.
_ROWS_AT_CURSOR: dict[str, list[str]] = {}


@tool(
    {"text": "string", "cursor": "string", "missed": "boolean", "truncated": "boolean"},
    read_only=True,
)
def follow(
    _: Event, pane: str, cursor: str | None = None, last_lines: int = 0, most_bytes: int = 0
) -> Json:
    """Read the rows that are new since a cursor."""
    find_living(pane)
    # These are read at one moment, or output that flows would be counted twice, or never.
    row, printed = row_and_text(pane, history=True)
    all_rows = printed.split("\n")
    # A pane that is started again has another pid, and its old cursors mean nothing.
    program = expanded(pane, "#{pane_pid}")
    if cursor is not None and not cursor.startswith(f"{program}-"):
        raise Refusal("that is no cursor of this pane's program")
    next_cursor = f"{program}-{os.urandom(8).hex()}"
    _ROWS_AT_CURSOR[next_cursor] = all_rows[: row["history_size"] + row["cursor_y"]]

    new = _rows_since(cursor, all_rows, _may_have_overflowed(row))
    lines = "\n".join(new.rows).rstrip("\n").split("\n")
    text = "\n".join(last_of(lines, last_lines))
    text = text.encode()[-most_bytes:].decode(errors="ignore")
    return {
        "text": text,
        "cursor": next_cursor,
        "missed": new.missed_some,
        "truncated": text != "\n".join(lines),
    }


class _NewRows(NamedTuple):
    rows: list[str]
    missed_some: bool  # nothing that was seen is left, so other rows may have gone unseen too


def _may_have_overflowed(row: TmuxRow) -> bool:
    """tmux drops a tenth of a history that is full."""
    limit = int(expanded(row.pane, "#{history_limit}"))
    if limit == 0:  # it is the screen that overflows
        return bool(row["cursor_y"] == row["height"] - 1)
    return bool(row["history_size"] >= limit - limit // 10)


def _rows_since(cursor: str | None, all_rows: list[str], may_have_overflowed: bool) -> _NewRows:
    if cursor is None:
        return _NewRows([], missed_some=False)
    if cursor not in _ROWS_AT_CURSOR:
        raise Refusal("that is no cursor of ours")
    seen = _ROWS_AT_CURSOR[cursor]
    if not seen:  # there is no row by which to tell whether the first is still there
        return _NewRows(all_rows, missed_some=may_have_overflowed)
    # tmux drops the oldest rows, so what was seen may have lost its beginning.
    for dropped in range(len(seen)):
        still_there = seen[dropped:]
        if all_rows[: len(still_there)] == still_there:
            return _NewRows(all_rows[len(still_there) :], missed_some=False)
    return _NewRows(all_rows, missed_some=True)
