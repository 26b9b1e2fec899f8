"""A surface, once it is loaded. docs/adapters.md says what each key means."""

from typing import Any, NotRequired, TypedDict

from harness.support.files import Json


class Launch(TypedDict, total=False):
    args: list[str]
    env: dict[str, str]
    borrows_tmux: bool
    own_process: bool
    not_reused_after: list[str]
    warm_up: list[str]
    needs_a_core: bool
    socket_name: str
    protocol: str
    startup_seconds: float
    call_seconds: float
    mistyped: "Launch"
    policy: dict[str, str]  # the names of the variables that choose its tools and its socket


class MappedCall(TypedDict):
    """One tools/call: a template for its arguments, and selectors for its reply."""

    tool: str
    arguments: NotRequired[Json]
    payload: NotRequired[str]
    rows: NotRequired[str]
    within: NotRequired[str]
    next_page: NotRequired[str]
    result: NotRequired[dict[str, str]]


class OperationMapping(TypedDict):
    """How a port does one operation."""

    calls: list[MappedCall]
    tables: NotRequired[dict[str, Json]]
    unverified: NotRequired[bool]  # written from source, and never run
    defaults: NotRequired[Json]
    needs: NotRequired[list[str]]
    not_by: NotRequired[list[str]]  # the ways of `addresses` that its tool lacks
    limits: NotRequired[dict[str, Json]]
    minimum_tmux: NotRequired[str]


class Surface(TypedDict):
    launch: Launch
    errors: dict[str, str]
    conventions: dict[str, Any]
    gaps: dict[str, str]
    operations: dict[str, OperationMapping]
    # A transcript leaves these out.
    name: NotRequired[str]
    since: NotRequired[str]
    unjudged: NotRequired[dict[str, str]]  # by a glob for TOOL.ARGUMENT, why nothing maps it
    minimum_tmux: NotRequired[str]
