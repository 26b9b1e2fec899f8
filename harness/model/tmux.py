"""tmux's ids, and its state as the JSON that the driver sends.

The driver imports this inside the sandbox, so it uses only the standard library. The rest of the
harness has the same state as classes, in state.py.
"""

import re
from typing import Literal, NotRequired, Required, TypedDict

Entity = Literal["pane", "window", "session"]
ENTITIES: tuple[Entity, ...] = ("pane", "window", "session")
TMUX_ID = re.compile(r"[%@$][0-9]+")
_VARIABLE = re.compile(r"^(?:-([^=\s]+)$|([^=\n]+)=)", re.M)


class SentRow(TypedDict, total=False):
    """One pane, in one of the sessions that link its window."""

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


class SentScreen(TypedDict):
    history: list[str]
    visible: list[str]  # rows as drawn, without trailing blank ones
    joined: list[str]  # history and screen together, with wrapped rows joined


class SentProcess(TypedDict):
    pid: int
    owner: Literal["pane", "tmux", "server", "helper", "user"]
    command: str


# By owner ("tmux" or an id), then by a name such as "option status". tmux's own are given only
# where they differ from those of an untouched tmux, and None stands for one removed.
Configuration = dict[str, dict[str, str | None]]


class SentState(TypedDict):
    """One reading of tmux. The twin's has only what a twin can mirror."""

    rows: list[SentRow]
    buffers: NotRequired[dict[str, str]]
    configuration: NotRequired[Configuration]  # options, hooks, environments and key bindings
    attached: NotRequired[list[str]]  # the session of each client that has a terminal
    screens: NotRequired[dict[str, SentScreen]]
    clients: NotRequired[int]  # of every kind
    witness: NotRequired[dict[str, str]]  # what record-keys and record-args wrote down
    processes: NotRequired[list[SentProcess]]
    descriptors: NotRequired[int]  # that the servers and their helpers have open
    zombies: NotRequired[int]  # children that they have not reaped
    decoy: NotRequired["SentState"]  # the tmux on the default socket, if one runs
    files: NotRequired[dict[str, int]]  # in the project, with checksums
    other_files: NotRequired[dict[str, int]]  # in HOME and TMPDIR; 0 unless the harness wrote it
    restless: NotRequired[bool]  # it was still changing when it was read


def entity_of(id: str) -> Entity:
    return ENTITIES["%@$".index(id[0])]


def variables_in(printed: str) -> dict[str, str | None]:
    """What `show-environment` printed. None stands for a variable that is marked as removed."""
    variables: dict[str, str | None] = {}
    starts = list(_VARIABLE.finditer(printed))
    ends = [found.start() for found in starts[1:]] + [len(printed)]
    for found, end in zip(starts, ends, strict=False):  # a value may have several lines
        value = None if found[1] else printed[found.end() : end].removesuffix("\n")
        variables[found[1] or found[2]] = value
    return variables
