"""The worlds and the values, from worlds.toml, *-worlds.toml and values.toml in contracts/."""

# msgspec gives each instance its own copy of an empty default.
# ruff: noqa: RUF012

import functools
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from harness.contract.operations import Operation, operations
from harness.contract.variables import fill, steps_from_tables
from harness.model.keys import Case
from harness.model.scenario import (
    Action,
    Expect,
    ScenarioSettings,
    ScenarioStep,
    ServerStep,
    TmuxStep,
)
from harness.model.stored import Record, from_json
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

WORLDS = CONTRACTS / "worlds.toml"
_MORE_WORLDS = (CONTRACTS / "tmux-worlds.toml", CONTRACTS / "shell-worlds.toml")
_DISTURBANCES = CONTRACTS / "disturbances.toml"
PLAIN = "plain"
RECORDER = "record-keys"
Outcome = Literal["success", "as-tmux", "either", "refusal", "guarded"]
MILDEST_FIRST: tuple[Outcome, ...] = ("success", "as-tmux", "either", "refusal", "guarded")


@dataclass(frozen=True)
class Value:
    """An awkward piece of text. Each argument that takes one of the kinds in `suits` gets it."""

    name: str
    text: str
    suits: list[str]
    outcome: Outcome = "either"
    traps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class WrongName:
    """Something to give as a target that names nothing, such as the start of a session's name."""

    name: str
    raw: str
    entity: str  # the kind of target that it is given for
    address: list[str] = field(default_factory=list)
    is_for_later_roles: bool = False  # the world `gone` has tried the like in the first role


class Trouble(Record, frozen=True):
    """What goes wrong during each call in a world: its table `trouble`."""

    actions: list[Action]
    after: list[int] = []  # each point in turn. With none, it comes once the call is waiting
    at_its_work: bool = False  # the one point is the tmux command that does the call's work
    during: list[Action] = []  # what the harness does next, with the server running again
    series: list[Json] = []  # more arguments, with each of which all the points are tried again
    seconds: int | float = 0  # with no `after`, it comes no sooner than this into the call
    expect: Expect | None = None  # in place of the call's own
    timeout: int = 0  # for a call that takes one, in place of the usual
    is_unanswerable: bool = False  # what a wait is waiting for is never given to it
    gives_a_handle: bool = False  # it is only for a port whose targets say which tmux they are of
    is_made_again: bool = False  # afterwards the call is made on the same target, and must work


@dataclass(frozen=True)
class Ground:
    """The steps that make the three sessions from which every world starts."""

    first: list[ScenarioStep]  # before the target is made
    steps: list[ScenarioStep]


@dataclass(frozen=True)
class World:
    """A state of tmux that operations are tried in. `arrangement` gives the steps that make it."""

    name: str
    title: str
    matters_to: list[str]  # each a set of tags, all of which an operation must have
    trap: str = ""
    first: list[ScenarioStep] = field(default_factory=list)  # before the target is made
    steps: list[ScenarioStep] = field(default_factory=list)
    leave: list[str] = field(default_factory=list)  # the tmux command that undoes `steps`
    minimum_tmux: str = ""
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by tag
    locale: str | None = None
    value: str = ""  # the name of a value, for each text argument that it suits
    every_argument: bool = False
    twice: bool = False  # each call is made again, when what it asks for is already so
    leaves_out_targets: bool = False  # each of an operation's targets in turn is not sent
    wrong_names: list[WrongName] = field(default_factory=list)  # each target in turn gets each
    address: list[str] = field(default_factory=list)  # how calls name their targets
    one_cell: bool = False  # it is made anew after each call that leaves it unfit for another
    shown_by: str = ""  # the fact by which an exploration sees that a target is in this world
    is_explored: bool = True  # an exploration may begin in it or enter it, unless it has one cell
    is_closed: bool = False  # other operations than those it matters to have no right answer here
    where_declared: str = ""
    shell: str = ""  # what the target pane runs, whatever the operation
    programs: list[str] = field(default_factory=list)  # that it needs on PATH
    tries: list[str] = field(default_factory=list)  # values and edges, after the simplest call
    during: list[Action] = field(default_factory=list)  # taken while each call is pending
    trouble: Trouble | None = None  # a world that has this is a disturbance
    only_for: list[str] = field(default_factory=list)  # like `matters_to`, for a thorough run too
    not_for: list[str] = field(default_factory=list)

    @property
    def settings(self) -> ScenarioSettings:
        """The settings of a scenario in this world, under the world's own title."""
        return ScenarioSettings(
            title=self.title,
            locale=self.locale,
            minimum_tmux=self.minimum_tmux,
            where_declared=self.where_declared,
            programs=self.programs,
            own_process=any(isinstance(step, ServerStep) for step in self.steps),
        )

    @property
    def is_about_targets(self) -> bool:
        return self.leaves_out_targets or bool(self.wrong_names)

    def arrangement(self, program: str = RECORDER) -> list[ScenarioStep]:
        """The steps that make it, with `program` in the target pane."""
        ground = _ground(self.shell or program)
        return _join_tmux_steps(ground.first + self.first + ground.steps) + self.steps

    def admits(self, operation: Operation) -> bool:
        """Whether the operation has a right answer here."""
        trial = operation.trial
        if self.name in trial.not_in or _has_tags(operation, self.not_for):
            return False
        if self.only_for and not _has_tags(operation, self.only_for):
            return False
        return not trial.only_in or self.name in trial.only_in

    def matters(self, operation: Operation) -> bool:
        """Whether the default run tries the operation here."""
        if not self.admits(operation):
            return False
        if operation.trial.only_in:
            return True
        return _has_tags(operation, self.matters_to)

    def outcome_of(self, operation: Operation) -> Outcome:
        """How a call of the operation must end in this world."""
        tags = tags_of(operation)
        for tag, outcome in self.outcomes.items():
            if tag in tags:
                return outcome
        return "success"


def _join_tmux_steps(steps: list[ScenarioStep]) -> list[ScenarioStep]:
    """tmux is read after each step, which takes time, so commands that can share a step do."""
    joined = steps[:1]
    for step in steps[1:]:
        last = joined[-1]
        if isinstance(last, TmuxStep) and isinstance(step, TmuxStep) and _can_join(last, step):
            joined[-1] = replace(step, tmux=[*last.tmux, ";", *step.tmux])
        else:
            joined.append(step)
    return joined


def _can_join(first: TmuxStep, second: TmuxStep) -> bool:
    """Any key but the second step's `names` would come to apply to both commands."""
    if first != TmuxStep(tmux=first.tmux):
        return False
    return second == TmuxStep(tmux=second.tmux, names=second.names)


def _has_tags(operation: Operation, entries: list[str]) -> bool:
    """Whether the operation has all the tags of one entry. Its own name counts as a tag here."""
    if not entries:
        return False
    tags = tags_of(operation) | {operation.name}
    return any(tags.issuperset(entry.split()) for entry in entries)


def tags_of(operation: Operation) -> set[str]:
    """What a world's `matters_to` can ask for. All follow from the operation's definition."""
    tags = {"any", operation.kind}
    if operation.targets:
        first_target = next(iter(operation.targets.values()))
        tags.update(["targeted", first_target])
    if operation.is_listing:
        tags.add("listing")
    if operation.clause == "search.exact":
        tags.add("search")
    returns_text = "text" in operation.result_schemas or "output" in operation.result_schemas
    if returns_text or operation.does_in_tmux("capture-pane"):
        tags.add("text")
    if any(trial.takes for trial in operation.argument_trials.values()):
        tags.add("takes-text")
    if operation.clause in ("wait.verdict", "run.output"):
        tags.add("timed")
    if operation.is_batch:
        tags.add("batch")
    if operation.trial.rearranges:
        tags.add("rearranges")
    if operation.kind == "remove" or operation.does_in_tmux("-k"):
        tags.add("ends")
    if operation.kind == "input":
        tags.add("shell" if operation.trial.program else "recorded")
    return tags


@functools.cache
def _worlds_file() -> Json:
    return read_toml(WORLDS)


@functools.cache
def _ground(program: str) -> Ground:
    table = fill(_worlds_file()["ground"], {"program": program})
    return Ground(first=steps_from_tables(table["first"]), steps=steps_from_tables(table["steps"]))


@functools.cache
def _disturbances_file() -> Json:
    return read_toml(_DISTURBANCES)


@functools.cache
def scene(program: str) -> list[ScenarioStep]:
    """The steps that make the ground's sessions anew, after a disturbed call."""
    return steps_from_tables(fill(_disturbances_file()["scene"], {"program": program}))


@functools.cache
def worlds() -> dict[str, World]:
    found = {}
    tables = dict(_worlds_file()["worlds"])
    for path in _MORE_WORLDS:
        tables |= read_toml(path)["worlds"]
    for name, table in _disturbances_file()["worlds"].items():
        tables[name] = table | {"trouble": from_json(table["trouble"], Trouble)}
    for name, table in tables.items():
        rest = dict(table)
        first = steps_from_tables(rest.pop("first", []))
        steps = steps_from_tables(rest.pop("steps", []))
        wrong_names = [WrongName(**entry) for entry in rest.pop("wrong_names", [])]
        rest["during"] = [from_json(action, Action) for action in rest.get("during", [])]
        found[name] = World(name, first=first, steps=steps, wrong_names=wrong_names, **rest)
    return found


@functools.cache
def values() -> dict[str, Value]:
    tables = read_toml(CONTRACTS / "values.toml")["values"]
    return {name: Value(name, **fill(table, {})) for name, table in tables.items()}


def ground_names() -> list[str]:
    """The names of the panes that every world has."""
    names: list[str] = []
    for step in _ground(RECORDER).steps:
        if isinstance(step, TmuxStep):
            names += step.names
    return names


def traps_in(case: Case) -> set[str]:
    """The traps that a generated call meets, by its worlds and its values."""
    names = set()
    for world in case.worlds:
        if world in worlds():
            names.add(worlds()[world].trap)
    for _, value in case.values:
        if value in values():
            names.update(values()[value].traps)
    names.update(edge_traps().get(value, "") for value in case.values)
    return names - {""}


@functools.cache
def edge_traps() -> dict[tuple[str, str], str]:
    """The trap that an edge leads into, by the names of its argument and of itself."""
    found = {}
    for operation in operations().values():
        for argument, trial in operation.argument_trials.items():
            for name, edge in trial.edges.items():
                if edge.trap:
                    found[argument, name] = edge.trap
    return found
