"""A scenario, once it is loaded. docs/scenarios.md says what each key means."""

from typing import Literal

from msgspec import field

from harness.model.keys import StoredCase
from harness.model.stored import Record, from_json, to_json
from harness.support.files import Json


class Expect(Record, frozen=True):
    """What a step states about its outcome, beyond what the twin shows.

    A field that has its default is not stated. `found = false` and `exit_status = 0` do state
    something, which is why their default is None.
    """

    outcome: Literal["success", "refusal", "either", "as-tmux"] | None = None
    convention: str = ""
    code: str | None = None
    found: bool | None = None
    ended: bool = False
    output: list[str] | None = None
    counts_to: int | None = None
    contains: str | None = None
    lacks: str | None = None
    may_cut: bool = False
    exit_status: int | None = None
    timed_out: bool = False
    failure: bool = False
    keys: str | None = None
    arguments: list[str] | None = None
    short_lived: bool = False
    releases: bool = False
    writes_nothing: bool = False
    guarded: bool | None = None
    signalled: bool = False
    answer: Json = {}
    same_as: list[str] = []
    tmux: list[str] = []
    prints: str | None = None

    @property
    def stated_keys(self) -> list[str]:
        """The keys that the scenario gives. Some check has to read each of them."""
        return list(to_json(self))


class Feed(Record, frozen=True):
    """Text that a pane prints, as if its program had written it."""

    pane: str
    text: str
    times: int | None = None
    byte_by_byte: bool = False


class NewFile(Record, frozen=True):
    """A file to write in the sandbox. With no text, it is a folder."""

    path: str
    text: str | None = None
    locked: bool = False  # nobody may read or enter it


class Action(Record, frozen=True):
    """Something done while a call is pending. Exactly one field is given."""

    feed: Feed | None = None
    tmux: list[str] = []
    await_process: str | None = None
    cancel: bool = False
    ping: bool = False
    close_stdin: bool = False
    stop_tmux: bool = False
    terminate: bool = False
    repeat: int = 0
    stall: bool = False
    resume: bool = False
    detach: bool = False
    fail_command: bool = False
    reject: bool = False
    await_reply: int | float = 0

    @property
    def kind(self) -> str:
        """The name of the field that is given."""
        names: list[str] = list(to_json(self))
        return names[0]


class Disturbance(Record, frozen=True):
    """What happens to tmux at one point of a call, while the server is held there."""

    actions: list[Action]
    # How many of the server's tmux commands come first. With None, it comes once the call waits.
    after: int | None = None
    at: list[str] = []  # in place of `after`: tmux has been given a command of one of these names
    each: bool = False  # it happens after each of those commands, and not only after the last
    seconds: int | float = 0  # with no `after`, it comes no sooner than this into the call

    @property
    def rejects(self) -> bool:
        """Whether tmux fails the commands in `at`. Nothing is held for that."""
        return any(action.reject for action in self.actions)


class ScenarioStep(Record, frozen=True, kw_only=True):
    """What every kind of step may have. A step is always one of the classes below."""

    name: str = field(default="", name="as")  # by which later steps refer to what it made
    expect: Expect = Expect()
    caption: str = ""
    aside: bool = False  # it only prepares or follows up, so it alone cannot make a cell pass
    revisions: list[str] = []  # it is played only on these; on all, if there are none
    if_offered: str = ""  # steps with one label are left out together if the port lacks their call


class OperationStep(ScenarioStep, frozen=True):
    """Ask the server for an operation, through the port's adapter."""

    op: str
    args: Json = {}
    disturb: Disturbance | None = None
    during: list[Action] = []
    copies: int = 1  # how many such calls are pending while `during` is acted out
    tamper: str = ""  # how the request is spoilt after the adapter has built it
    address: list[str] = []  # the ways in which it names its target, if not by id
    leave_out: list[str] = []  # arguments and targets that are not sent, so that defaults apply
    at_bound: dict[str, Literal["minimum", "maximum"]] = {}  # these get the schema's own bound
    case: StoredCase | None = None  # only a generated call has one

    @property
    def actions(self) -> list[Action]:
        """All that the harness does while the call is pending, in order."""
        if self.disturb is None:
            return self.during
        return [*self.disturb.actions, *self.during]


class ToolStep(ScenarioStep, frozen=True):
    """Call a tool by its own name, with no adapter in between."""

    tool: str
    arguments: Json = {}


class ProbeStep(ScenarioStep, frozen=True):
    """Try one part of the protocol, with a function of `conductor/probes`."""

    probe: str
    options: Json = field(default={}, name="with")


class ServerStep(ScenarioStep, frozen=True):
    """Start or stop the server, or have a second one come and go."""

    server: Literal["start", "stop", "visit"]
    env: dict[str, str] = {}
    inside: str = ""  # the name of a pane that the server is to believe it runs in
    decoy: bool = False  # that pane is one of the tmux on the default socket
    no_socket: bool = False  # it is not given the variables that say where tmux is
    repeat: int = 0  # how many of the last calls a visitor makes again


class TmuxStep(ScenarioStep, frozen=True):
    """Give tmux a command ourselves."""

    tmux: list[str]
    names: dict[str, str] = {}
    decoy: bool = False
    may_fail: bool = False
    times: int = 1
    until: str | None = None
    then: list[str] = []  # the player's own tidying, which is never in a scenario's file


class AttachStep(ScenarioStep, frozen=True):
    """Attach a client with a terminal to the session of a named step."""

    attach: str


class FeedStep(ScenarioStep, frozen=True):
    """Have a pane print some text."""

    feed: Feed


class FileStep(ScenarioStep, frozen=True):
    """Write a file, or make a folder."""

    file: NewFile


class TidyStep(ScenarioStep, frozen=True):
    """Remove the panes that the step before it made."""

    tidy: bool


class RestartStep(ScenarioStep, frozen=True):
    """End tmux, so that the next command starts a new one."""

    restart_tmux: bool


class ShownStep(ScenarioStep, frozen=True):
    """A call in a transcript that no operation matches. It is shown, and not judged."""


# In a file, the key that a step has says what kind it is.
STEP_KINDS: dict[str, type[ScenarioStep]] = {
    "op": OperationStep,
    "tool": ToolStep,
    "tmux": TmuxStep,
    "attach": AttachStep,
    "feed": FeedStep,
    "file": FileStep,
    "tidy": TidyStep,
    "server": ServerStep,
    "restart_tmux": RestartStep,
    "probe": ProbeStep,
}


def step_from_json(data: Json) -> ScenarioStep:
    """The step as the class of its kind. Keys that this kind does not have are dropped."""
    for key, kind in STEP_KINDS.items():
        if key in data:
            return from_json(data, kind)
    return from_json(data, ShownStep)


def operation_of(step: ScenarioStep) -> str:
    """The name of the step's operation, or "" for a step of another kind."""
    return step.op if isinstance(step, OperationStep) else ""


def starts_the_server(step: ScenarioStep) -> bool:
    return isinstance(step, ServerStep) and step.server == "start"


def asks_the_server(step: ScenarioStep) -> bool:
    """Whether the step sends the server something to answer."""
    return isinstance(step, OperationStep | ToolStep | ProbeStep)


def involves_the_server(step: ScenarioStep) -> bool:
    """Whether a change in tmux during the step is the doing of a server, and not ours."""
    return asks_the_server(step) or isinstance(step, ServerStep)


class TmuxVersions(Record, frozen=True):
    """The versions of tmux in a scenario that does not use the one of --tmux."""

    program: str  # the `tmux` that the server finds
    running: str  # the tmux that holds the sessions. The witness and the twin are of this version


class ScenarioSettings(Record, frozen=True):
    """All of a scenario but its steps."""

    title: str
    prompt: str = ""
    own_process: bool = False  # it starts a server of its own, whose start-up is judged
    needs_no_tmux: bool = False
    trap: str = ""
    checks_adapter: bool = False
    independent: bool = False  # use the properties below, which each say one thing that follows
    explored: bool = False  # `conform explore` wrote it, so its names follow panes that move
    twin: bool | None = None  # if it is not stated, it follows from the scenario's commands
    where_declared: str = ""
    minimum_tmux: str = ""
    locale: str | None = None
    client: str = "plain"
    revisions: list[str] = []
    programs: list[str] = []  # those that it needs on PATH, besides what every sandbox has
    tmux_versions: TmuxVersions | None = None

    @property
    def needed_programs(self) -> list[str]:
        """What has to be installed for it, by the names of the locks."""
        names = list(self.programs)
        if versions := self.tmux_versions:
            names += [f"tmux-{versions.program}", f"tmux-{versions.running}"]
        return names

    @property
    def steps_build_on_each_other(self) -> bool:
        """Whether the steps after one that went wrong are blocked."""
        return not self.independent

    @property
    def skips_feeding_dead_panes(self) -> bool:
        """Whether a call is still made, on the text that is there, if its pane has ended."""
        return self.independent

    @property
    def holds_port_to_its_limits(self) -> bool:
        """Whether refusing an awkward value is a failure, if it is within a declared limit."""
        return self.independent

    @property
    def restarts_are_under_test(self) -> bool:
        """Otherwise tmux is restarted only to make the world anew for the next call."""
        return not self.independent


class ScenarioData(Record, frozen=True):
    """A whole scenario. In JSON, its settings and `steps` are keys of one object."""

    settings: ScenarioSettings
    steps: list[ScenarioStep]


def scenario_from_json(data: Json) -> ScenarioData:
    steps = [step_from_json(step) for step in data["steps"]]
    return ScenarioData(from_json(data, ScenarioSettings), steps)


def scenario_to_json(scenario: ScenarioData) -> Json:
    return {**to_json(scenario.settings), "steps": to_json(scenario.steps)}
