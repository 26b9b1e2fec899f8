"""What there is to draw of tmux after a step. Nothing here is made up: unknown stays empty."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from harness.evidence.view import Call
from harness.model.state import PaneRow, State
from harness.model.tmux import ENTITIES
from harness.model.wire import dig, objects, parse
from harness.support.files import Json

_MOST_WINDOWS = 2
_BOX = ("left", "top", "width", "height")
_LAYOUT_PANE = re.compile(r"(\d{1,5})x(\d{1,5}),(\d{1,5}),(\d{1,5}),(\d+)(?![\dx])")


@dataclass(frozen=True)
class DrawnPane:
    id: str
    label: str
    box: tuple[int, ...] | None  # left, top, width and height, in tmux's cells
    active: bool
    lines: tuple[str, ...]


@dataclass(frozen=True)
class DrawnWindow:
    session: str
    tabs: tuple[str, ...]  # every window of the session, as in tmux's status line
    position: int  # of this one among them
    panes: tuple[DrawnPane, ...]


@dataclass(frozen=True)
class Scene:
    windows: tuple[DrawnWindow, ...]
    left_out: int = 0  # windows that are not drawn


@dataclass(frozen=True)
class _SceneRow:
    """A pane and where it is. Replies may tell of a window or a session, and of no pane in it."""

    session: str
    session_label: str
    window: str
    tab: str
    is_current_window: bool
    pane: DrawnPane | None


def scene_of(state: State, texts: dict[str, list[str]], focus: set[str]) -> Scene:
    """`texts` stand in for screens that the state lacks. Windows with an id in `focus` win."""
    screens = texts | {pane: each.visible for pane, each in state.screens.items()}
    return _scene([_row_from_state(row, screens) for row in state.rows], focus)


def _scene(rows: list[_SceneRow], focus: set[str]) -> Scene:
    windows: dict[tuple[str, str], list[_SceneRow]] = defaultdict(list)
    for row in rows:
        windows[row.session, row.window].append(row)

    def dullness(key: tuple[str, str]) -> tuple[bool, bool]:
        ids = {*key, *(row.pane.id for row in windows[key] if row.pane)}
        return not ids & focus, not windows[key][0].is_current_window

    ranked = sorted(windows, key=dullness)[:_MOST_WINDOWS]
    chosen = ranked[:1] + [key for key in ranked[1:] if not all(dullness(key))]
    drawn = []
    for key in filter(chosen.__contains__, windows):
        siblings = [other for other in windows if other[0] == key[0]]
        drawn.append(
            DrawnWindow(
                session=windows[key][0].session_label,
                tabs=tuple(windows[other][0].tab for other in siblings),
                position=siblings.index(key),
                panes=tuple(row.pane for row in windows[key] if row.pane),
            )
        )
    # A window that two sessions share is one window, and a session may have none that we know.
    others = {window for _, window in windows if window} - {window for _, window in chosen}
    return Scene(tuple(drawn), len(others))


def _row_from_state(row: PaneRow, screens: dict[str, list[str]]) -> _SceneRow:
    pane = DrawnPane(
        id=row.pane,
        label=_label(row.pane, row.command, bool(row.dead)),
        box=_box([row.left, row.top, row.width, row.height]),
        active=row.active,
        lines=tuple(screens.get(row.pane, ())),
    )
    tab = f"{row.window_index}:{row.window_name}"
    return _SceneRow(row.session, f"[{row.session_name}]", row.window, tab, row.window_active, pane)


def _row_from_replies(row: Json, screens: dict[str, list[str]]) -> _SceneRow:
    pane = None
    if "pane" in row:
        pane = DrawnPane(
            id=row["pane"],
            label=_label(row["pane"], row.get("command"), row.get("dead") is True),
            box=_box([row.get(key) for key in _BOX]),
            active=row.get("active") is True,
            lines=tuple(screens.get(row["pane"], ())),
        )
    session, window = row.get("session", ""), row.get("window", "")
    name = row.get("session_name")
    tab = ":".join(str(row[key]) for key in ("window_index", "window_name") if key in row)
    label = session if name is None else f"[{name}]"
    return _SceneRow(session, label, window, tab or window, bool(row.get("window_active")), pane)


def _label(pane: str, command: object, is_dead: bool) -> str:
    words = [pane, command, is_dead and "(dead)"]
    return " ".join(str(word) for word in words if word)


def _box(sides: list[object]) -> tuple[int, ...] | None:
    box = tuple(side for side in sides if type(side) is int and 0 <= side < 10**5)
    return box if len(box) == len(_BOX) else None


class StateFromReplies:
    """tmux as the replies so far describe it, for a recording that has no screens or no states."""

    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = {}
        self._facts: dict[str, dict[str, Json]] = {entity: {} for entity in ENTITIES}

    def hear(self, call: Call) -> None:
        if call.answer.status != "success":
            return
        named = _ids(call.args)
        if call.operation.kind == "remove":
            self._forget(call.operation.about, named.get(call.operation.about))
            return
        said = call.answer.fields
        if (
            call.operation.kind == "create" and call.operation.about == "pane"
        ):  # the new pane shares a window with its target, and resizes it
            target = self._facts["pane"].get(named.pop("pane", ""), {})
            target |= {key: name for key, name in _ids(said).items() if key != "pane"}
            named |= {key: target[key] for key in ("window", "session") if key in target}
            for key in _BOX:
                target.pop(key, None)
        for fields in (named | said, *call.answer.rows):
            self._learn(fields)
        text = said.get("text" if call.operation.clause == "capture.text" else "output")
        if "pane" in named and isinstance(text, str | list):
            joined = text if isinstance(text, str) else "\n".join(map(str, text))
            self.texts[named["pane"]] = joined.rstrip().splitlines()

    def _learn(self, fields: Json) -> None:
        ids = _ids(fields)
        for session, facts in self._facts["session"].items():
            if "session" in ids and ids["session"] == facts.get("session_name"):
                ids["session"] = session  # some replies give a session's name for its id
        for depth, entity in enumerate(ENTITIES):
            if entity in ids:
                inner = ENTITIES[:depth]
                own = {key: value for key, value in fields.items() if _owner(key) not in inner}
                own = {key: value for key, value in own.items() if key not in ENTITIES}
                links = {key: ids[key] for key in ENTITIES[depth:] if key in ids}
                self._facts[entity].setdefault(ids[entity], {}).update(own | links)
        for pane in _panes_of(str(fields.get("layout", ""))):
            self._learn(pane | ({"window": ids["window"]} if "window" in ids else {}))

    def _forget(self, entity: str, name: str | None) -> None:
        gone = [row for row in self.rows() if name and row.get(entity) == name]
        for inner in ENTITIES[: ENTITIES.index(entity) + 1] if gone else ():
            for row in gone:
                self._facts[inner].pop(row.get(inner, ""), None)

    def scene(self, focus: set[str]) -> Scene:
        return _scene([_row_from_replies(row, self.texts) for row in self.rows()], focus)

    def rows(self) -> list[Json]:
        """A row for each pane, and for each window or session in which no pane is known."""
        rows: list[Json] = []
        for entity in ENTITIES:
            for name, facts in self._facts[entity].items():
                if not any(row.get(entity) == name for row in rows):
                    row = dict(facts)
                    for outer in ENTITIES[1:]:
                        row |= self._facts[outer].get(row.get(outer, ""), {})
                    rows.append(row)
        return rows


def _panes_of(layout: str) -> Iterator[Json]:
    """Each pane's id and place, from a layout in tmux's old spelling or, since 3.8, in JSON."""
    for width, height, left, top, number in _LAYOUT_PANE.findall(layout):
        box = map(int, (left, top, width, height))
        yield {"pane": f"%{number}", **dict(zip(_BOX, box, strict=True))}
    nodes = objects([dig(parse(layout).value, "L")])
    for node in nodes:
        nodes += objects(node.get("c"))
        if "I" in node:
            yield {"pane": node["I"], **dict(zip(_BOX, map(node.get, "xywh"), strict=True))}


def _ids(fields: Json) -> dict[str, str]:
    return {key: fields[key] for key in ENTITIES if isinstance(fields.get(key), str)}


def _owner(field: str) -> str:
    """The entity that a result field describes."""
    prefix = field.partition("_")[0]
    return prefix if prefix in ENTITIES else "pane"
