"""Piece tmux together from a server's replies, for a transcript that did not record it."""

import re

from harness.evidence.view import Call
from harness.model.tmux import ENTITIES
from harness.model.wire import dig, objects, parse
from harness.report.scene import DrawnPane, Scene, SceneRow, pane_box, pane_label, scene_of_rows
from harness.support.files import Json

_BOX_FIELDS = ("left", "top", "width", "height")
# WIDTHxHEIGHT,LEFT,TOP,PANE. A cell that holds other cells has no pane's number.
_LAYOUT_PANE = re.compile(r"(\d{1,5})x(\d{1,5}),(\d{1,5}),(\d{1,5}),(\d+)(?![\dx])")


class SceneFromReplies:
    """tmux as the replies so far describe it. Let it `hear` each call in turn.

    What it knows stays JSON, because it is whatever the server said. ENTITIES runs from the
    inside out: pane, window, session.
    """

    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = {}  # the lines of each pane that was read
        # By entity and then by id: the fields that are known of that pane, window or session.
        self._known: dict[str, dict[str, Json]] = {entity: {} for entity in ENTITIES}

    @property
    def is_empty(self) -> bool:
        return not any(self._known.values())

    def hear(self, call: Call) -> None:
        if call.answer.status != "success":
            return
        operation = call.operation
        targets = _ids_in(call.args)
        if operation.kind == "remove":
            self._forget(operation.about, targets.get(operation.about))
            return
        said = call.answer.fields
        if operation.kind == "create" and operation.about == "pane":
            targets |= self._split(targets.pop("pane", ""), said)
        self._learn(targets | said)
        for row in call.answer.rows:
            self._learn(row)
        text = said.get("text" if operation.clause == "capture.text" else "output")
        if isinstance(text, list):
            text = "\n".join(map(str, text))
        if "pane" in targets and isinstance(text, str):
            self.texts[targets["pane"]] = text.rstrip().splitlines()

    def scene(self, focus: set[str]) -> Scene:
        return scene_of_rows([self._scene_row(row) for row in self._rows()], focus)

    def _split(self, pane: str, said: Json) -> dict[str, str]:
        """Note that a pane was split. Returns the window and session that both halves share."""
        known = self._known["pane"].get(pane, {})
        for field in _BOX_FIELDS:  # the split has resized it
            known.pop(field, None)
        ids_of_new_pane = _ids_in(said)
        shared: dict[str, str] = {}
        for entity in ("window", "session"):
            if entity in ids_of_new_pane:
                known[entity] = ids_of_new_pane[entity]
            if entity in known:
                shared[entity] = known[entity]
        return shared

    def _learn(self, fields: Json) -> None:
        ids = _ids_in(fields)
        for session, known in self._known["session"].items():
            if "session" in ids and ids["session"] == known.get("session_name"):
                ids["session"] = session  # some replies give a session's name for its id
        for depth, entity in enumerate(ENTITIES):
            if entity not in ids:
                continue
            # A window keeps what is said of itself and of its session, but not of one pane.
            known = self._known[entity].setdefault(ids[entity], {})
            for field, value in fields.items():
                if field not in ENTITIES and _entity_of(field) in ENTITIES[depth:]:
                    known[field] = value
            for outer in ENTITIES[depth:]:
                if outer in ids:
                    known[outer] = ids[outer]
        for pane in _panes_in_layout(str(fields.get("layout", ""))):
            if "window" in ids:
                pane["window"] = ids["window"]
            self._learn(pane)

    def _forget(self, entity: str, id: str | None) -> None:
        """Forget a pane, a window or a session, and all that was inside it."""
        if not id:
            return
        for row in self._rows():
            if row.get(entity) != id:
                continue
            for inner in ENTITIES[: ENTITIES.index(entity) + 1]:
                self._known[inner].pop(row.get(inner, ""), None)

    def _rows(self) -> list[Json]:
        """A row for each pane, and for each window or session in which no pane is known."""
        rows: list[Json] = []
        for entity in ENTITIES:
            for id, known in self._known[entity].items():
                if any(row.get(entity) == id for row in rows):
                    continue
                row = dict(known)
                for outer in ENTITIES[1:]:
                    row |= self._known[outer].get(row.get(outer, ""), {})
                rows.append(row)
        return rows

    def _scene_row(self, row: Json) -> SceneRow:
        session = row.get("session", "")
        window = row.get("window", "")
        session_name = row.get("session_name")
        tab = ":".join(str(row[key]) for key in ("window_index", "window_name") if key in row)
        return SceneRow(
            session=session,
            session_label=session if session_name is None else f"[{session_name}]",
            window=window,
            tab=tab or window,
            is_current_window=bool(row.get("window_active")),
            pane=self._pane(row),
        )

    def _pane(self, row: Json) -> DrawnPane | None:
        id = row.get("pane")
        if id is None:
            return None
        return DrawnPane(
            id=id,
            label=pane_label(id, str(row.get("command") or ""), is_dead=row.get("dead") is True),
            box=pane_box(*map(row.get, _BOX_FIELDS)),
            active=row.get("active") is True,
            lines=tuple(self.texts.get(id, ())),
        )


def _panes_in_layout(layout: str) -> list[Json]:
    """Each pane's id and place, from a layout in tmux's old spelling or, since 3.8, in JSON."""
    panes = []
    for width, height, left, top, number in _LAYOUT_PANE.findall(layout):
        panes.append(_placed(f"%{number}", int(left), int(top), int(width), int(height)))
    nodes = objects([dig(parse(layout).value, "L")])
    for node in nodes:  # the list grows as the tree is walked
        nodes += objects(node.get("c"))
        if "I" in node:
            panes.append(_placed(node["I"], *map(node.get, "xywh")))
    return panes


def _placed(pane: object, *sides: object) -> Json:
    return {"pane": pane, **dict(zip(_BOX_FIELDS, sides, strict=True))}


def _ids_in(fields: Json) -> dict[str, str]:
    return {entity: fields[entity] for entity in ENTITIES if isinstance(fields.get(entity), str)}


def _entity_of(field: str) -> str:
    """The entity that a result field describes, such as "window" for `window_name`."""
    prefix = field.partition("_")[0]
    return prefix if prefix in ENTITIES else "pane"
