"""tmux's states in a transcript of the docs site, as our rows.

The site stores three lists: sessions, windows and panes. A row has what follows from those, and
its other facts are None.
"""

from pathlib import Path

from harness.model.state import PaneRow, State
from harness.model.stored import from_json
from harness.support.files import Json
from harness.support.schemas import invalid_key

_PANE_KEYS = ("command", "left", "top", "width", "height", "active")  # named as in a row


def states_in(transcript: Json, path: Path) -> list[State | None]:
    """The state before the first call, and then after each. The oldest transcripts have none."""
    states = [_state(transcript.get("tmuxBefore"), path, ["tmuxBefore"])]
    for index, call in enumerate(transcript["steps"]):
        states.append(_state(call.get("tmux"), path, ["steps", index, "tmux"]))
    return states


def _state(stored: Json | None, path: Path, place: list[str | int]) -> State | None:
    if not stored:
        return None
    _require_consistent(stored, path, place)
    rows = []
    for session in stored["sessions"]:
        windows = [each for each in stored["windows"] if each["session"] == session["id"]]
        for window in windows:
            panes = [each for each in stored["panes"] if each["window"] == window["id"]]
            shared = _session_facts(session, windows) | _window_facts(window, panes)
            for pane in panes:
                rows.append(from_json(shared | _pane_facts(pane), PaneRow))
    return State(rows=rows)


def _require_consistent(stored: Json, path: Path, place: list[str | int]) -> None:
    """Raise InvalidFile if a session or a window is empty, or is referred to and not listed."""
    for outer, inner in (("session", "windows"), ("window", "panes")):
        listed = {each["id"] for each in stored[f"{outer}s"]}
        referred_to = {each[outer] for each in stored[inner]}
        if listed != referred_to:
            cause = f"its {outer}s and its {inner} disagree about {min(listed ^ referred_to)!r:.40}"
            raise invalid_key(path, place, cause, "Record the transcript again.")


def _session_facts(session: Json, windows: list[Json]) -> Json:
    return {"session": session["id"], "session_name": session["name"], "window_count": len(windows)}


def _window_facts(window: Json, panes: list[Json]) -> Json:
    return {
        "window": window["id"],
        "window_name": window["name"],
        "window_index": window["index"],
        "window_active": window["active"],
        "window_width": max(pane["left"] + pane["width"] for pane in panes),
        "window_height": max(pane["top"] + pane["height"] for pane in panes),
        "pane_count": len(panes),
        "layout": window["layout"],
    }


def _pane_facts(pane: Json) -> Json:
    facts = {key: pane[key] for key in _PANE_KEYS}
    return {"pane": pane["id"], **facts}
