"""A surface, once it is loaded. docs/adapters.md says what each key means."""

from typing import Any

from harness.model.stored import Record, always_written
from harness.support import limits
from harness.support.files import Json


class MistypedLaunch(Record, frozen=True):
    """What to add to a launch so that one of the server's settings has a slip in it."""

    args: list[str] = []
    env: dict[str, str] = {}


class Launch(Record, frozen=True):
    """How to start the server, and how to treat its process."""

    args: list[str] = []
    env: dict[str, str] = {}
    borrows_tmux: bool = False
    own_process: bool = False  # use the two properties below, which say what it means
    not_reused_after: list[str] = []
    warm_up: list[str] = []
    needs_a_core: bool = False
    socket_name: str = ""
    protocol: str = ""
    # With `int` in their types, a whole number is stored as it was written, and not as 45.0.
    startup_seconds: int | float | None = None
    call_seconds: int | float | None = None
    mistyped: MistypedLaunch | None = None
    policy: dict[str, str] = {}  # the names of the variables that choose its tools and its socket

    @property
    def patience(self) -> float:
        """How many times the usual allowance the server gets, if it is said to be slow."""
        return max(1, (self.call_seconds or 0) / limits.CALL_SECONDS)

    @property
    def can_be_reused(self) -> bool:
        """Whether one process may serve several scenarios, each with a new tmux."""
        return not self.own_process

    @property
    def must_survive_a_restart(self) -> bool:
        """Whether it has to work after a scenario has replaced its tmux with a new one."""
        return not self.own_process


class MappedCall(Record, frozen=True):
    """One request: a template for its arguments, and selectors for its reply."""

    tool: str  # for a request that calls no tool, its method
    arguments: Json = {}
    payload: str = "structured"  # the part of the result that the selectors start from
    rows: str = ""  # selects a listing's rows, from each of which `result` is read
    within: str = ""  # selects the one object from which `result` is read
    next_page: str = ""  # selects what the next call gives as {page}
    result: dict[str, str] = {}  # a selector for each of the operation's result fields
    summary: dict[str, str] = {}  # likewise, for what a reply says of all its rows together
    method: str = "tools/call"

    @property
    def calls_a_tool(self) -> bool:
        return self.method == "tools/call"


class OperationMapping(Record, frozen=True):
    """How a port does one operation."""

    calls: list[MappedCall]
    tables: dict[str, Json] = {}  # translate between our words and the port's
    unverified: bool = False  # it was written from the port's source, and never run
    defaults: Json = {}  # for optional arguments that a scenario leaves out
    left_out: Json = {}  # what the tool takes for an argument that is not sent, if no schema says
    needs: list[str] = []  # optional arguments and targets that its tool cannot do without
    not_by: list[str] = []  # the ways of `addresses` that its tool lacks
    limits: dict[str, Json] = {}  # by argument, the values that the port says it takes
    minimum_tmux: str = ""


class Surface(Record, frozen=True):
    """How one range of a port's releases is started, and how it says each operation."""

    launch: Launch = always_written(Launch())
    errors: Json = always_written({})
    conventions: dict[str, Any] = always_written({})
    gaps: dict[str, str] = always_written({})  # by operation, why the port has no tool for it
    operations: dict[str, OperationMapping] = always_written({})
    # A transcript leaves out the next three.
    name: str = ""
    since: str = ""  # the first release that it covers
    unjudged: dict[str, str] = {}  # by a glob for TOOL.ARGUMENT, why nothing maps it
    minimum_tmux: str = ""
