"""What replies have told us about panes, windows and sessions, and what steps have named.

Calls use only the ids and handles that the server's own replies gave, as an agent's would. The keys
of the dicts here are the names of result fields, from contracts/operations.toml.
"""

from dataclasses import dataclass, field

from harness.model.state import PaneRow, State, rows_with
from harness.model.tmux import ENTITIES
from harness.support.files import Json

LINKS = (*ENTITIES, "session_name")  # the fields that tie a row of a listing to a thing
# The fields that are remembered of each kind of thing, because a later call may need them.
_REMEMBERED = {
    "pane": ("window", "session", "session_name", "pane_handle"),
    "window": ("session", "session_name", "window_handle"),
    "session": ("session_name", "session_handle"),
}


def ids_in(state: State) -> set[str]:
    """The ids of all its panes, windows and sessions."""
    ids: set[str] = set()
    for row in state.rows:
        ids.update([row.pane, row.window, row.session])
    return ids


def scope_of(entity: str) -> tuple[str, ...]:
    """The entity and those inside it."""
    return ENTITIES[: ENTITIES.index(entity) + 1]


@dataclass
class Named:
    """What a step's `as` stands for. Ids that no reply has given yet are looked up when needed."""

    fields: Json
    made: tuple[str, ...] = ()  # the entities that the step created
    older: set[str] = field(default_factory=set)  # the ids that existed before it
    in_tmux: Json = field(default_factory=dict)  # for a port that has no listing to look in

    @property
    def all_fields(self) -> Json:
        """What the replies gave, and what we saw in tmux where they gave nothing."""
        return self.in_tmux | self.fields


class Knowledge:
    """What one cell has learnt so far. `learn` adds to it from each reply."""

    def __init__(self) -> None:
        self.names: dict[str, Named] = {}
        self.facts: dict[str, Json] = {}  # by id
        self.before_restart: dict[str, Json] = {}  # `facts`, as they were for the previous tmux

    def learn(self, fields: Json) -> None:
        """Remember what a reply, or one row of it, says of the things whose ids it has."""
        for entity, keys in _REMEMBERED.items():
            id = fields.get(entity)
            if not isinstance(id, str):
                continue
            facts = self.facts.setdefault(id, {})
            for key in keys:
                if isinstance(fields.get(key), str):
                    facts[key] = fields[key]

    def follow(self, state: State) -> None:
        """Let each name stand for where its pane is now, as a user who looks at tmux would."""
        for name, named in self.names.items():
            rows = rows_with(state, "pane", self.id_in_tmux(name, "pane"))
            # A linked window has a row in each of its sessions. The name stays with its own.
            session = self.id_in_tmux(name, "session")
            rows = [row for row in rows if row.session == session] or rows
            if rows:
                named.fields |= links_of(rows[0])
        for row in state.rows:
            self.learn({"session": row.session, "session_name": row.session_name})

    def forget(self) -> None:
        """Call it when tmux restarts, after which the same ids mean other things."""
        self.before_restart = self.facts
        self.facts = {}

    def fact(self, id: str, key: str) -> str | None:
        return self.facts.get(id, {}).get(key)

    def id_in_tmux(self, name: str, entity: str) -> str | None:
        """The id of a named thing, for our own commands, which need no reply to have given it."""
        if name not in self.names:
            return None
        return self.names[name].all_fields.get(entity)

    def any_handle(self, entity: str) -> str | None:
        """The handle of some thing of that kind, if a reply has given one."""
        for id in self.facts:
            if handle := self.fact(id, f"{entity}_handle"):
                return handle
        return None

    def variables(self) -> Json:
        """The value of each {{name.field}} that a scenario can use."""
        variables = {}
        for name, named in self.names.items():
            for key, value in named.all_fields.items():
                variables[f"{name}.{key}"] = value
        return variables


def links_of_new_row(before: State, after: State) -> Json:
    """The links of what a step added to tmux: a pane if any, or else a window, or a session."""
    older = ids_in(before)
    for entity in ENTITIES:
        for row in after.rows:
            if row.id_of(entity) not in older:
                return links_of(row)
    return {}


def links_of(row: PaneRow) -> Json:
    return {key: row.fact(key) for key in LINKS}
