"""What the engine knows about panes, windows and sessions, and what steps have named."""

from dataclasses import dataclass, field

from harness.model.state import PaneRow, State, rows_with
from harness.model.tmux import ENTITIES
from harness.support.files import Json

LINKS = (*ENTITIES, "session_name")  # what ties a row of a listing to a thing
_KEPT = {
    "pane": ("window", "session", "session_name", "pane_handle"),
    "window": ("session", "session_name", "window_handle"),
    "session": ("session_name", "session_handle"),
}


def ids_in(state: State) -> set[str]:
    return {row.id_of(entity) for row in state.rows for entity in ENTITIES}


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


class Knowledge:
    def __init__(self) -> None:
        self.names: dict[str, Named] = {}
        self.facts: dict[str, Json] = {}  # by id
        self.before_restart: dict[str, Json] = {}

    def learn(self, fields: Json) -> None:
        for entity, kept in _KEPT.items():
            if isinstance(fields.get(entity), str):
                facts = self.facts.setdefault(fields[entity], {})
                facts.update({key: fields[key] for key in kept if isinstance(fields.get(key), str)})

    def follow(self, state: State) -> None:
        """Let each name stand for where its pane is now, as a user who looks at tmux would."""
        for name, named in self.names.items():
            rows = rows_with(state, "pane", self.id_in_tmux(name, "pane"))
            session = self.id_in_tmux(name, "session")
            for row in sorted(rows, key=lambda row: row.session != session)[:1]:
                named.fields |= links_of(row)
        for row in state.rows:
            self.learn({"session": row.session, "session_name": row.session_name})

    def forget(self) -> None:
        """tmux restarted, so the same ids now mean other things."""
        self.before_restart, self.facts = self.facts, {}

    def fact(self, id: str, key: str) -> str | None:
        return self.facts.get(id, {}).get(key)

    def id_in_tmux(self, name: str, entity: str) -> str | None:
        """For the harness's own commands, which need no reply to have given it."""
        named = self.names.get(name, Named({}))
        return {**named.in_tmux, **named.fields}.get(entity)

    def any_handle(self, entity: str) -> str | None:
        handles = (facts.get(f"{entity}_handle") for facts in self.facts.values())
        return next(filter(None, handles), None)

    def variables(self) -> Json:
        """For a scenario's {{name.field}}."""
        return {
            f"{name}.{key}": value
            for name, named in self.names.items()
            for key, value in {**named.in_tmux, **named.fields}.items()
        }


def first_new_row(before: State, after: State) -> Json:
    """The links of what a step added to tmux: a pane if it added one, else a session's link."""
    older = ids_in(before)
    new = (row for entity in ENTITIES for row in after.rows if row.id_of(entity) not in older)
    row = next(new, None)
    return links_of(row) if row else {}


def links_of(row: PaneRow) -> Json:
    return {key: value for key, value in row.facts().items() if key in LINKS}
