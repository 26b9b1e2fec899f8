"""The site's three lists as our rows, with what follows from them and nothing more."""

from pathlib import Path

from harness.model.state import PaneRow, State
from harness.model.stored import from_json
from harness.support.files import Json
from harness.support.schemas import invalid_key

_PANE_KEYS = ("command", "left", "top", "width", "height", "active")


def state_of(stored: Json, path: Path, place: list[str | int]) -> State:
    for outer, inner in (("session", "windows"), ("window", "panes")):
        listed = {each["id"] for each in stored[f"{outer}s"]}
        if loose := sorted(listed ^ {each[outer] for each in stored[inner]}):
            cause = f"its {outer}s and its {inner} disagree about {loose[0]!r:.40}"
            raise invalid_key(path, place, cause, "Record the transcript again.")
    rows = []
    for session in stored["sessions"]:
        windows = [each for each in stored["windows"] if each["session"] == session["id"]]
        of_session = {
            "session": session["id"],
            "session_name": session["name"],
            "window_count": len(windows),
        }
        for window in windows:
            panes = [each for each in stored["panes"] if each["window"] == window["id"]]
            shared = of_session | _of_window(window, panes)
            rows += [
                {**shared, "pane": pane["id"], **{key: pane[key] for key in _PANE_KEYS}}
                for pane in panes
            ]
    return State(rows=from_json(rows, list[PaneRow]))


def _of_window(window: Json, panes: list[Json]) -> Json:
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
