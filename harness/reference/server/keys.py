"""The reference server's tools that type and paste."""

import contextlib
import os
import shlex
from threading import Event

from . import echo
from .ongoing import call
from .tmux import THEN, Json, Refusal, TmuxRow, find, find_taking_input, rows, tmux
from .tools import tool


@tool({"pane": "string"})
def send_text(
    _: Event,
    pane: str,
    text: str,
    generation: str | None = None,
    enter: bool = False,
    bracket: bool = False,
    spread: bool = False,
) -> Json:
    """Type literal text into a pane, and with `spread` into those synchronized with it."""
    target = find_taking_input(pane, generation)
    panes = {pane: target}
    if spread and target.synchronized:
        # tmux spreads keys by itself, but not a paste.
        for row in rows():
            if row.window == target.window and row.synchronized:
                panes[row.pane] = row
    # A buffer carries any bytes at any length, which a command line does not.
    buffer = f"typed-{os.urandom(4).hex()}"
    for piece, flags in pieces_to_paste(text, enter, bracket):
        for row in panes.values():
            echo.note_text(row, piece)  # first, since a wait may be looking already
            _paste_through(buffer, piece, flags, row.pane, generation or own_generation(row))
    return {"pane": pane}


def pieces_to_paste(text: str, enter: bool, bracket: bool) -> list[tuple[str, str]]:
    """Each with its flags for paste-buffer. Inside brackets, an Enter would enter nothing."""
    ending = "\r" if enter else ""
    pieces = [(text + ending, "-drb")]
    if bracket:
        pieces = [(text, "-pdrb"), (ending, "-drb")]
    return [(piece, flags) for piece, flags in pieces if piece]


def own_generation(row: TmuxRow) -> str | None:
    """The tmux that a call keeps to, if its caller named none."""
    return row.generation


def _paste_through(buffer: str, text: str, flags: str, pane: str, generation: str | None) -> None:
    try:
        tmux("load-buffer", "-b", buffer, "-", stdin=text)
        # If this is still the same tmux, so is any that has the buffer.
        find("pane", pane, generation)
        tmux("paste-buffer", flags, buffer, "-t", pane)
    except Refusal as refusal:
        # The paste would have deleted the buffer.
        if refusal.code != "tmux_stalled":
            with call.tidying_up(), contextlib.suppress(Refusal):
                delete_if_there(buffer)
        raise


def delete_if_there(buffer: str) -> None:
    """Before 3.4, delete-buffer alone would take the newest buffer in place of a missing one."""
    tmux("save-buffer", "-b", buffer, os.devnull, THEN, "delete-buffer", "-b", buffer)


@tool({"pane": "string"})
def press_key(_: Event, pane: str, key: str) -> Json:
    """Press one named key in a pane."""
    target = find_taking_input(pane)
    # tmux makes the test itself, or the user could enter a mode between the test and the key.
    press = shlex.join(["send-keys", "-t", pane, "--", key])
    test = ["if-shell", "-F", "-t", pane, "#{pane_in_mode}"]
    if target.in_mode or tmux(*test, "display-message -p in-a-mode", press):
        raise Refusal(f"pane {pane} is in a mode, which would take the key")
    echo.note_key(target, key)
    return {"pane": pane}


@tool({"buffer": "string"})
def load_buffer(_: Event, name: str, text: str) -> Json:
    """Put text in a paste buffer."""
    if not text:
        raise Refusal("tmux keeps no empty buffer")
    tmux("load-buffer", "-b", name, "-", stdin=text)
    return {"buffer": name}


@tool({"pane": "string"})
def paste_buffer(_: Event, pane: str, buffer: str, bracket: bool = False) -> Json:
    """Paste a buffer into a pane."""
    flags = "-prb" if bracket else "-rb"
    tmux("paste-buffer", flags, buffer, "-t", find_taking_input(pane).pane)
    return {"pane": pane}
