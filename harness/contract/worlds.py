"""The worlds and the values, from contracts/worlds.toml and contracts/values.toml."""

import functools
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from harness.contract.operations import Operation
from harness.contract.variables import fill, fill_step
from harness.model.keys import Case
from harness.model.scenario import (
    ScenarioSettings,
    ScenarioStep,
    ServerStep,
    TmuxStep,
    step_from_json,
)
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

WORLDS = CONTRACTS / "worlds.toml"
PLAIN = "plain"
RECORDER = "record-keys"
Outcome = Literal["success", "as-tmux", "either", "refusal", "guarded"]
MILDEST_FIRST: tuple[Outcome, ...] = ("success", "as-tmux", "either", "refusal", "guarded")


@dataclass(frozen=True)
class Value:
    name: str
    text: str
    suits: list[str]
    outcome: Outcome = "either"
    traps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class World:
    name: str
    title: str
    matters_to: list[str]  # each a set of tags, all of which an operation must have
    trap: str = ""
    first: list[ScenarioStep] = field(default_factory=list)  # before the target is made
    steps: list[ScenarioStep] = field(default_factory=list)
    leave: list[str] = field(default_factory=list)  # the tmux command that undoes `steps`
    minimum_tmux: str | None = None
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by tag
    locale: str | None = None
    value: str | None = None  # for each text argument that it suits
    every_argument: bool = False
    address: list[str] = field(default_factory=list)  # how calls name their targets
    one_cell: bool = False  # it is made anew after each call that leaves it unfit for another
    shown_by: str = ""  # the fact by which an exploration sees that a target is in this world
    is_closed: bool = False  # other operations than those it matters to have no right answer here
    where_declared: str | None = None

    @property
    def settings(self) -> ScenarioSettings:
        return ScenarioSettings(
            title=self.title,
            locale=self.locale,
            minimum_tmux=self.minimum_tmux or "",
            where_declared=self.where_declared or "",
            own_process=any(isinstance(step, ServerStep) for step in self.steps),
        )

    def arrangement(self, program: str = RECORDER) -> list[ScenarioStep]:
        """The steps that make it, with `program` in the target pane."""
        if program not in self._arrangements:
            self._arrangements[program] = self._arranged(program)
        return list(self._arrangements[program])

    @functools.cached_property
    def _arrangements(self) -> dict[str, list[ScenarioStep]]:
        return {}

    def _arranged(self, program: str) -> list[ScenarioStep]:
        ground = _worlds_file()["ground"]
        steps: list[ScenarioStep] = []
        for step in [*_steps(ground["first"]), *self.first, *_steps(ground["steps"])]:
            step = fill_step(step, {"program": program})
            last = steps[-1] if steps else None
            # tmux is read after each step, so commands that can share a step do.
            if (
                isinstance(last, TmuxStep)
                and isinstance(step, TmuxStep)
                and last == TmuxStep(tmux=last.tmux)
                and step == TmuxStep(tmux=step.tmux, names=step.names)
            ):
                steps[-1] = replace(step, tmux=[*last.tmux, ";", *step.tmux])
            else:
                steps.append(step)
        return [*steps, *self.steps]

    def admits(self, operation: Operation) -> bool:
        """Whether the operation has a right answer here."""
        trial = operation.trial
        if self.name in trial.get("not_in", []):
            return False
        return self.name in trial.get("only_in", [self.name])

    def matters(self, operation: Operation) -> bool:
        """Whether the default run tries the operation here."""
        tags = tags_of(operation)
        is_chosen = any(tags.issuperset(each.split()) for each in self.matters_to)
        return self.admits(operation) and (is_chosen or "only_in" in operation.trial)

    def outcome_of(self, operation: Operation) -> Outcome:
        tags = tags_of(operation)
        return next((each for tag, each in self.outcomes.items() if tag in tags), "success")


def tags_of(operation: Operation) -> set[str]:
    """What a world's `matters_to` can ask for. All follow from the operation's definition."""
    fields = operation.result["properties"].keys()
    is_input = operation.kind == "input"
    holds = {
        "targeted": operation.targets,
        "listing": operation.is_listing,
        "search": operation.clause == "search.exact",
        "text": fields & {"text", "output"} or operation.does_in_tmux("capture-pane"),
        "takes-text": any(each.get("takes") for each in operation.argument_trials.values()),
        "rearranges": operation.trial.get("rearranges"),
        "ends": operation.kind == "remove" or operation.does_in_tmux("-k"),
        "recorded": is_input and "program" not in operation.trial,
        "shell": is_input and "program" in operation.trial,
    }
    first_target = list(operation.targets.values())[:1]
    return {"any", operation.kind, *first_target, *(tag for tag in holds if holds[tag])}


@functools.cache
def _worlds_file() -> Json:
    return read_toml(WORLDS)


@functools.cache
def worlds() -> dict[str, World]:
    found = {}
    for name, entry in _worlds_file()["worlds"].items():
        steps = {key: _steps(entry.get(key, [])) for key in ("first", "steps")}
        found[name] = World(name, **(entry | steps))
    return found


def _steps(tables: list[Json]) -> list[ScenarioStep]:
    return [step_from_json(table) for table in fill(tables, {})]


@functools.cache
def values() -> dict[str, Value]:
    entries = read_toml(CONTRACTS / "values.toml")["values"]
    return {name: Value(name, **fill(entry, {})) for name, entry in entries.items()}


def ground_names() -> list[str]:
    """The names of the panes that every world has."""
    return list(_worlds_file()["ground"]["steps"][-1]["names"])


def traps_in(case: Case) -> set[str]:
    """Those that a generated call meets, by its worlds and its values."""
    names = {worlds()[name].trap for name in case.worlds if name in worlds()}
    for _, value in case.values:
        if value in values():
            names.update(values()[value].traps)
    return names - {""}
