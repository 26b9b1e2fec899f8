"""tmux's state, as a recording holds it."""

from typing import Any, Literal

from harness.model.stored import Log, Record, always_written, to_json
from harness.model.tmux import Configuration, Entity


class PaneRow(Record, frozen=True):
    """One pane, in one of the sessions that link its window."""

    session: str
    session_name: str
    window_count: int
    window: str
    window_name: str
    window_index: int
    window_active: bool
    window_width: int
    window_height: int
    pane_count: int
    layout: str
    pane: str
    left: int
    top: int
    width: int
    height: int
    active: bool
    command: str
    # The rest are None where they were not recorded, as in a transcript from the docs site.
    window_last: bool | None = None
    zoomed: bool | None = None
    renames_itself: bool | None = None
    pane_index: int | None = None
    last: bool | None = None
    marked: bool | None = None
    dead: bool | None = None
    in_mode: bool | None = None
    mode: str | None = None
    title: str | None = None
    piped: bool | None = None
    input_off: bool | None = None
    path: str | None = None
    pid: int | None = None
    tty: str | None = None
    cursor_x: int | None = None
    cursor_y: int | None = None
    scroll_position: int | None = None
    linked: bool | None = None
    created: int | None = None
    synchronized: bool | None = None
    at_left: bool | None = None
    at_right: bool | None = None
    at_top: bool | None = None
    at_bottom: bool | None = None
    start_command: str | None = None

    def id_of(self, entity: Entity) -> str:
        """The id of its pane, its window or its session."""
        id: str = getattr(self, entity)
        return id

    def fact(self, name: str) -> Any:
        """The field of that name, for the tables that list fields. None for an unknown name."""
        return getattr(self, name, None)

    def facts(self) -> dict[str, Any]:
        """Every field that was recorded, by its name."""
        facts: dict[str, Any] = to_json(self)
        return facts


class Screen(Record, frozen=True):
    """The text of one pane."""

    history: list[str]
    visible: list[str]  # rows as drawn, without trailing blank ones
    joined: list[str]  # history and screen together, with wrapped rows joined


class Process(Record, frozen=True):
    """A process in the sandbox, and who started it."""

    pid: int
    owner: Literal["pane", "tmux", "server", "helper", "user"]
    command: str


class State(Log):
    """One reading of tmux, and of the sandbox around it.

    A state from the docs site has only `rows`, and the twin's has what a twin can mirror. None
    means that a part was not read.
    """

    rows: list[PaneRow]
    buffers: dict[str, str] = always_written({})
    screens: dict[str, Screen] = always_written({})
    witness: dict[str, str] = always_written({})  # what record-keys and record-args wrote down
    processes: list[Process] = always_written([])
    files: dict[str, int] = always_written({})  # in the project, with checksums
    other_files: dict[str, int] | None = None  # in HOME and TMPDIR; 0 unless the harness wrote it
    configuration: Configuration | None = None  # options, hooks, environments and key bindings
    attached: list[str] | None = None  # the session of each client that has a terminal
    clients: int | None = None  # of every kind
    descriptors: int | None = None  # that the servers and their helpers have open
    zombies: int | None = None  # children that they have not reaped
    decoy: "State | None" = None  # the tmux on the default socket, if one runs
    restless: bool = False  # it was still changing when it was read


def rows_with(state: State | None, fact: str, value: object) -> list[PaneRow]:
    """The rows in which that field has that value."""
    if state is None:
        return []
    return [row for row in state.rows if row.fact(fact) == value]


def screen_in(state: State | None, pane: str) -> Screen | None:
    return state.screens.get(pane) if state else None


def witnessed_in(state: State | None, name: str) -> str | None:
    """What the witness file of that name holds."""
    return state.witness.get(name) if state else None


def configuration_in(state: State | None, owner: str) -> dict[str, str | None]:
    """The options, hooks and variables of "tmux" or of an id, by names such as "option status"."""
    if state is None or state.configuration is None:
        return {}
    return state.configuration.get(owner, {})


def ids_of(state: State, entity: Entity) -> list[str]:
    """Each id of that kind once, in tmux's order."""
    return list(dict.fromkeys(row.id_of(entity) for row in state.rows))


def new_ids(before: State | None, after: State | None, entity: Entity) -> list[str]:
    """The ids of that kind that only `after` has. There are none if a state is missing."""
    if not before or not after:
        return []
    old = set(ids_of(before, entity))
    return [id for id in ids_of(after, entity) if id not in old]


def new_row(before: State | None, after: State | None) -> PaneRow | None:
    """The pane that a call made, or None unless it made exactly one."""
    made = new_ids(before, after, "pane")
    if len(made) != 1:
        return None
    return rows_with(after, "pane", made[0])[0]


def helpers_in(state: State) -> list[Process]:
    """What the servers have running outside the panes."""
    return [process for process in state.processes if process.owner == "helper"]
