"""A scenario, once it is loaded. docs/scenarios.md says what each key means."""

from typing import Literal, NotRequired, TypedDict, cast

from harness.model.keys import StoredCase
from harness.support.files import Json


class Expect(TypedDict, total=False):
    outcome: Literal["success", "refusal", "either", "as-tmux"]
    convention: str
    code: str
    found: bool
    ended: bool
    output: list[str]
    counts_to: int
    contains: str
    lacks: str
    may_cut: bool
    exit_status: int
    timed_out: bool
    failure: bool
    keys: str
    arguments: list[str]
    short_lived: bool
    releases: bool
    writes_nothing: bool
    guarded: bool
    signalled: bool
    answer: Json
    same_as: list[str]
    tmux: list[str]
    prints: str


class Feed(TypedDict):
    pane: str
    text: str
    times: NotRequired[int]
    byte_by_byte: NotRequired[bool]


class NewFile(TypedDict):
    path: str
    text: NotRequired[str]


class Action(TypedDict, total=False):
    """Something done while a call is pending. It has exactly one key."""

    feed: Feed
    tmux: list[str]
    await_process: str
    cancel: bool
    ping: bool
    close_stdin: bool
    stop_tmux: bool
    terminate: bool
    repeat: int


# Two of its keys are words that Python reserves.
ScenarioStep = TypedDict(
    "ScenarioStep",
    {
        "op": str,
        "args": Json,
        "expect": Expect,
        "during": list[Action],
        "copies": int,
        "tamper": str,
        "address": list[str],
        "tool": str,
        "arguments": Json,
        "no_socket": bool,
        "if_offered": str,
        "case": StoredCase,
        "names": dict[str, str],
        "tidy": bool,
        "may_fail": bool,
        "inside": str,
        "env": dict[str, str],
        "repeat": int,
        "tmux": list[str],
        "decoy": bool,
        "times": int,
        "until": str,
        "then": list[str],  # the player's own, never in a file
        "attach": str,
        "feed": Feed,
        "file": NewFile,
        "server": Literal["start", "stop", "visit"],
        "restart_tmux": bool,
        "probe": str,
        "with": Json,
        "revisions": list[str],
        "as": str,
        "aside": bool,
        "caption": str,
    },
    total=False,
)
StepKind = Literal[
    "op", "tool", "tmux", "attach", "feed", "file", "tidy", "server", "restart_tmux", "probe"
]
STEP_KINDS: tuple[StepKind, ...] = (
    *("op", "tool", "tmux", "attach", "feed", "file", "tidy", "server", "restart_tmux", "probe"),
)


class ScenarioSettings(TypedDict):
    """All of a scenario but its steps."""

    title: str
    prompt: NotRequired[str]
    own_process: NotRequired[bool]
    needs_no_tmux: NotRequired[bool]
    trap: NotRequired[str]
    checks_adapter: NotRequired[bool]
    independent: NotRequired[bool]
    explored: NotRequired[bool]
    where_declared: NotRequired[str]
    minimum_tmux: NotRequired[str]
    locale: NotRequired[str]
    client: NotRequired[str]
    revisions: NotRequired[list[str]]


class ScenarioData(ScenarioSettings):
    steps: list[ScenarioStep]


def kind_of(step: ScenarioStep) -> StepKind | None:
    """None for a step of a transcript that only shows a call."""
    return next((kind for kind in STEP_KINDS if kind in step), None)


def involves_the_server(step: ScenarioStep) -> bool:
    return kind_of(step) in ("op", "tool", "probe", "server")


def asks_the_server(step: ScenarioStep) -> bool:
    return kind_of(step) in ("op", "tool", "probe")


def settings_of(scenario: ScenarioData) -> ScenarioSettings:
    return cast(ScenarioSettings, {key: value for key, value in scenario.items() if key != "steps"})
