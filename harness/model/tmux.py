"""tmux's state, as the driver reads it and a recording holds it."""

import re
from typing import Literal, NotRequired, Required, TypedDict

Entity = Literal["pane", "window", "session"]
ENTITIES: tuple[Entity, ...] = ("pane", "window", "session")
TMUX_ID = re.compile(r"[%@$][0-9]+")
_VARIABLE = re.compile(r"^(?:-([^=\s]+)$|([^=\n]+)=)", re.M)


class PaneRow(TypedDict, total=False):
    """One pane, in one of the sessions that link its window. The docs site has fewer keys."""

    session: Required[str]
    session_name: str
    window_count: int
    window: Required[str]
    window_name: str
    window_index: int
    window_active: bool
    window_last: bool
    window_width: int
    window_height: int
    zoomed: bool
    pane_count: int
    layout: str
    renames_itself: bool
    pane: Required[str]
    pane_index: int
    left: int
    top: int
    width: int
    height: int
    active: bool
    last: bool
    marked: bool
    dead: bool
    in_mode: bool
    mode: str
    title: str
    piped: bool
    input_off: bool
    command: str
    path: str
    pid: int
    tty: str
    cursor_x: int
    cursor_y: int
    scroll_position: int
    linked: bool
    created: int
    synchronized: bool
    at_left: bool
    at_right: bool
    at_top: bool
    at_bottom: bool
    start_command: str


class Screen(TypedDict):
    history: list[str]
    visible: list[str]  # rows as drawn, without trailing blank ones
    joined: list[str]  # history and screen together, with wrapped rows joined


class Process(TypedDict):
    pid: int
    owner: Literal["pane", "tmux", "server", "helper", "user"]
    command: str


# By owner ("tmux" or an id), then by a name such as "option status". tmux's own are given only
# where they differ from those of an untouched tmux, and None stands for one removed.
Configuration = dict[str, dict[str, str | None]]


class State(TypedDict):
    """A state from the docs site has `rows` only. The twin's has what a twin can mirror."""

    rows: list[PaneRow]
    buffers: NotRequired[dict[str, str]]
    configuration: NotRequired[Configuration]  # options, hooks, environments and key bindings
    attached: NotRequired[list[str]]  # the session of each client that has a terminal
    screens: NotRequired[dict[str, Screen]]
    clients: NotRequired[int]  # of every kind
    witness: NotRequired[dict[str, str]]  # what record-keys and record-args wrote down
    processes: NotRequired[list[Process]]
    descriptors: NotRequired[int]  # that the servers and their helpers have open
    zombies: NotRequired[int]  # children that they have not reaped
    decoy: NotRequired["State"]  # the tmux on the default socket, if one runs
    files: NotRequired[dict[str, int]]  # in the project, with checksums
    other_files: NotRequired[dict[str, int]]  # in HOME and TMPDIR; 0 unless the harness wrote it
    restless: NotRequired[bool]  # it was still changing when it was read


def rows_with(state: State | None, key: str, value: object) -> list[PaneRow]:
    return [row for row in state["rows"] if row.get(key) == value] if state else []


def ids_of(state: State, entity: Entity) -> list[str]:
    return list(dict.fromkeys(row[entity] for row in state["rows"]))


def new_ids(before: State | None, after: State | None, entity: Entity) -> list[str]:
    if not before or not after:
        return []
    old = set(ids_of(before, entity))
    return [id for id in ids_of(after, entity) if id not in old]


def entity_of(id: str) -> Entity:
    return ENTITIES["%@$".index(id[0])]


def new_row(before: State | None, after: State | None) -> PaneRow | None:
    """The one pane that a call made."""
    made = new_ids(before, after, "pane")
    return rows_with(after, "pane", made[0])[0] if len(made) == 1 else None


def helpers_in(state: State) -> list[Process]:
    """What the servers have running outside the panes."""
    return [process for process in state.get("processes", []) if process["owner"] == "helper"]


def variables_in(printed: str) -> dict[str, str | None]:
    """What `show-environment` printed. None stands for a variable that is marked as removed."""
    variables: dict[str, str | None] = {}
    starts = list(_VARIABLE.finditer(printed))
    ends = [found.start() for found in starts[1:]] + [len(printed)]
    for found, end in zip(starts, ends, strict=False):  # a value may have several lines
        value = None if found[1] else printed[found.end() : end].removesuffix("\n")
        variables[found[1] or found[2]] = value
    return variables
