"""A move of an exploration, and the scenario steps that it becomes in tmux as it now stands."""

import functools
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from msgspec import structs

from harness.contract.calls import Choice, steps_of
from harness.contract.operations import Operation, operations
from harness.contract.plain import plain_form
from harness.contract.variables import VARIABLE, fill
from harness.contract.worlds import MILDEST_FIRST, PLAIN, World, tags_of, worlds
from harness.explore.tables import USUAL, changes, in_case
from harness.model.scenario import (
    AttachStep,
    FeedStep,
    FileStep,
    OperationStep,
    ScenarioStep,
    ServerStep,
    TmuxStep,
    step_from_json,
)
from harness.model.state import PaneRow, State, rows_with
from harness.model.stored import to_json
from harness.model.tmux import Entity
from harness.model.wire import strings_in
from harness.support.files import Json

_ROLES = ("target", "other", "elsewhere")  # as generated steps name their panes
_FEWEST_COLUMNS, _FEWEST_ROWS = 24, 5  # for the text that a call is to find
_MOST_PANES = 14
_MADE_UP = {"pane": "%9999", "window": "@9999", "session": "$9999"}
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9]*")  # a port may refuse any other as a target

Places = dict[str, Json]  # by name, the ids of a pane and of what holds it


@dataclass(frozen=True)
class Move:
    # begin: make a world anew. call: send an operation. outside: do it in plain tmux, as a user
    # would. change: make one of the user's other changes. enter: do to a pane what makes a world,
    # and leave: undo that.
    kind: Literal["begin", "call", "outside", "change", "enter", "leave"]
    name: str  # of the operation, the change or the world
    target: str = "target"
    near: str = "other"  # the target's neighbour, if it has one
    far: str = "elsewhere"  # in another session, if there is one
    choice: Choice = field(default_factory=Choice)
    count: int = 0
    case: str = USUAL
    address: str = ""  # how a call names its target, if not by its id
    is_astray: bool = False  # the call is given a made-up target
    left_out: frozenset[int] = frozenset()  # of the steps that come before the call


@functools.cache
def starting_worlds() -> list[str]:
    """Those that need no server of their own, and leave a target to work on."""
    names: list[str] = []
    for name, world in worlds().items():
        needs_a_server = world.settings.locale is not None or world.settings.own_process
        if not needs_a_server and not world.one_cell and world.shown_by != "gone":
            names.append(name)
    return names


@functools.cache
def enterable_worlds() -> list[str]:
    """Those that a user can bring about at any time."""
    names = []
    for name, world in worlds().items():
        if world.steps and all(_is_the_users(step) for step in world.steps):
            names.append(name)
    return names


def _is_the_users(step: ScenarioStep) -> bool:
    """Whether the step needs no server, and gives no pane another name."""
    if isinstance(step, TmuxStep):
        return not step.names
    return not isinstance(step, OperationStep | ServerStep)


def can_be_done_outside(operation: Operation) -> bool:
    """Whether its plain form alone changes something that the twin keeps too."""
    trials = operation.argument_trials
    needs_more = any(trials[name].before for name in operation.required_arguments if name in trials)
    ends_tmux = operation.kind == "remove" and not operation.targets
    is_a_signal = operation.does_in_tmux("wait-for")
    return operation.changes_tmux and not (needs_more or ends_tmux or is_a_signal)


def worlds_around(place: Json, entity: str, state: State) -> list[World] | None:
    """The worlds that a target is in. None if its pane has gone and it has not."""
    if not rows_with(state, entity, place[entity]):
        return [each for each in worlds().values() if each.shown_by == "gone"]
    rows = rows_with(state, "pane", place["pane"])
    if not rows:
        return None
    facts: Json = {**rows[0].facts(), "shared": len(rows) > 1}
    facts["attached"] = any(row.session in (state.attached or []) for row in rows)
    return [each for each in worlds().values() if facts.get(each.shown_by)] or [worlds()[PLAIN]]


def steps_for(move: Move, began: World, places: Places, state: State) -> list[ScenarioStep]:
    """Empty if the move has no right answer here."""
    if move.target not in places:
        return []
    # Shrinking may have left out what made them.
    near, far = (name if name in places else move.target for name in (move.near, move.far))
    move = replace(move, near=near, far=far)
    if move.kind == "enter":
        world = worlds()[move.name]
        every = enumerate([*world.first, *world.steps])
        steps = [_tolerant(step) for index, step in every if index not in move.left_out]
        is_attached = any(isinstance(step, AttachStep) for step in steps) and state.attached
        steps = [] if is_attached else steps
    elif move.kind == "leave":
        steps = [TmuxStep(tmux=worlds()[move.name].leave, may_fail=True)]
    elif move.kind == "change":
        around = worlds_around(places[move.target], "pane", state) or []
        if any(world.name in changes()[move.name].not_in for world in around):
            return []
        words = fill(changes()[move.name].tmux, {"count": str(move.count)})
        steps = [TmuxStep(tmux=words, may_fail=True)]
    elif operations()[move.name].kind == "create" and len(state.screens) >= _MOST_PANES:
        return []
    elif move.kind == "outside":
        steps = _outside(move)
    else:
        steps = _call(move, began, places, state)
    names = dict(zip(_ROLES, (move.target, move.near, move.far), strict=True))
    steps = [step_from_json(_renamed(to_json(step), names)) for step in steps]
    is_refused = any(step.expect.outcome == "refusal" for step in steps[-1:])
    needed = steps[:-1] if is_refused else steps
    for name in _names_in(needed) & places.keys():
        if not rows_with(state, "pane", places[name]["pane"]):
            return []
    return steps


def _tolerant(step: ScenarioStep) -> ScenarioStep:
    if isinstance(step, TmuxStep):
        return structs.replace(step, may_fail=True)
    return step


def _outside(move: Move) -> list[ScenarioStep]:
    operation = in_case(move.name, move.case)
    steps = steps_of(operation, worlds()[PLAIN], move.choice, move.count)
    calls = [each for each in steps if isinstance(each, OperationStep)]
    args = next(dict(each.args) for each in calls if each.op == operation.name)
    for role, entity in operation.targets.items():
        args[role] = f"{{{{{args[role]}.{entity}}}}}"
    step = TmuxStep(tmux=plain_form(operation, args), may_fail=True)
    if operation.kind == "create":
        step = structs.replace(step, name=f"made{move.count}")
    files = [FileStep(file=each.file) for each in steps if isinstance(each, FileStep)]
    return [*files, step]


def _call(move: Move, began: World, places: Places, state: State) -> list[ScenarioStep]:
    operation = in_case(move.name, move.case)
    entity = next(iter(operation.targets.values()), "pane")
    around = worlds_around(places[move.target], entity, state)
    if around is None or not _has_a_right_answer(operation, around):
        return []
    is_gone = around[0].shown_by == "gone"
    if is_gone and (move.address or not operation.targets):
        return []
    outcomes = [world.outcome_of(operation) for world in around]
    if is_gone or "refusal" in outcomes:
        move = replace(move, choice=Choice())  # so that it has no other reason to be refused
    outcomes.append("refusal" if move.is_astray else "success")
    aimed_at = [places[move.target], places[move.near]]
    if operation.is_batch and worlds_around(aimed_at[1], entity, state) != around:
        return []  # its second pane may be one that a port leaves alone
    if "refusal" not in outcomes and not _panes_suit(operation, aimed_at, state):
        return []

    has_odd_names = began.address == ["name"] and entity == "session"
    address = "name" if has_odd_names and not is_gone and not move.is_astray else move.address
    if address == "name":
        name = rows_with(state, "session", places[move.target]["session"])[0].session_name
        outcomes.append("success" if _PLAIN_NAME.fullmatch(name) else "either")
    elif address in ("window", "session") and _has_company(places[move.target], address, state):
        return []
    if operation.changes_tmux:
        outcomes.append("as-tmux")
    outcome = max(outcomes, key=MILDEST_FIRST.index)
    world = replace(worlds()[PLAIN], outcomes={"any": outcome}, address=address.split())
    return _call_in(world, operation, move)


def _call_in(world: World, operation: Operation, move: Move) -> list[ScenarioStep]:
    steps = []
    for index, step in enumerate(steps_of(operation, world, move.choice, move.count)):
        if index in move.left_out:
            continue
        step = structs.replace(step, if_offered="")
        if isinstance(step, OperationStep) and step.op == operation.name:
            step = _as_the_move_has_it(step, operation, move)
        steps.append(_tolerant(step))
    return steps


def _as_the_move_has_it(call: OperationStep, operation: Operation, move: Move) -> OperationStep:
    args = dict(call.args)
    if operation.is_batch:
        args["last"] -= len(move.left_out)
    if move.is_astray:
        role, entity = next(iter(operation.targets.items()))
        args[role] = {"raw": _MADE_UP[entity]}
    elif operation.kind == "create":
        call = structs.replace(call, name=f"made{move.count}")
    return structs.replace(call, args=args)


def _has_company(place: Json, holder: str, state: State) -> bool:
    """A window or a session says which pane is meant only where it has no other."""
    entity: Entity = "window" if holder == "window" else "session"
    return len(rows_with(state, entity, place[entity])) > 1


def spare_steps(move: Move) -> list[int]:
    """Those that come with a move, and without which a call still has a right answer."""
    if move.kind == "enter":
        world = worlds()[move.name]
        # Its early settings or its late steps may do alone. These are the first of each.
        both = {0, len(world.first)} if world.first and world.steps else set()
        return sorted(both - move.left_out)
    if move.kind != "call":
        return []
    operation = in_case(move.name, move.case)
    steps = steps_of(operation, worlds()[PLAIN], move.choice, move.count)
    kind = OperationStep if operation.is_batch else FeedStep
    before = [index for index, step in enumerate(steps[:-1]) if isinstance(step, kind)]
    spare = [index for index in before if index not in move.left_out]
    return [] if operation.is_batch and len(spare) == 1 else spare


def _has_a_right_answer(operation: Operation, around: list[World]) -> bool:
    names = {world.name for world in around}
    if names.intersection(operation.trial.not_in):
        return False
    if not names.intersection(operation.trial.only_in or names):
        return False
    # A closed world has to say what becomes of input.
    closed = [each for each in around if each.is_closed and each.outcome_of(operation) == "success"]
    is_for_a_shell = operation.trial.program and any(world.is_closed for world in around)
    return operation.kind != "input" or not (closed or is_for_a_shell)


def _panes_suit(operation: Operation, places: list[Json], state: State) -> bool:
    """Whether the panes can show what the call did."""
    tags = tags_of(operation)
    if "text" in tags or "found" in operation.expect:
        read = state.rows if "search" in tags else rows_with(state, "pane", places[0]["pane"])
        for row in read:
            if row.width < _FEWEST_COLUMNS or row.height < _FEWEST_ROWS:
                return False
    if operation.kind != "input":
        return True
    for place in places[: len(operation.targets)]:
        for row in rows_with(state, "pane", place["pane"]):
            if row.command != ("sh" if "shell" in tags else "cat"):
                return False
            if operation.is_batch and (row.synchronized or not _records(row)):
                return False
            beside = rows_with(state, "window", row.window) if row.synchronized else []
            if not all(_records(each) for each in beside if each.pane != row.pane):
                return False
    return True


def _records(row: PaneRow) -> bool:
    return row.command == "cat" and not (row.dead or row.in_mode or row.input_off)


def _renamed(value: Any, names: dict[str, str], key: str = "") -> Any:
    """The step, about other panes."""
    if isinstance(value, dict):
        return {name: _renamed(each, names, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, names) for each in value]
    if not isinstance(value, str):
        return value
    if key in _keys_that_name():
        return names.get(value, value)

    def rename(found: re.Match[str]) -> str:
        name, dot, entity = found[1].partition(".")
        return "{{" + names.get(name, name) + dot + entity + "}}"

    return VARIABLE.sub(rename, value)


@functools.cache
def _keys_that_name() -> set[str]:
    return {"attach", *(role for each in operations().values() for role in each.targets)}


def _names_in(steps: list[ScenarioStep]) -> set[str]:
    texts = set(strings_in(to_json(steps)))
    return texts | {name.partition(".")[0] for text in texts for name in VARIABLE.findall(text)}
