"""A move of an exploration, and the scenario steps that it becomes in tmux as it now stands."""

import functools
import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from msgspec import structs

from harness.contract.calls import Choice, steps_of
from harness.contract.disturbed import with_disturbance
from harness.contract.operations import Operation, operations
from harness.contract.plain import plain_form
from harness.contract.variables import VARIABLE, fill
from harness.contract.worlds import MILDEST_FIRST, PLAIN, World, tags_of, worlds
from harness.explore.operation_facts import entity_of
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
# A smaller pane cannot show the text that a call is to find.
_FEWEST_COLUMNS = 24
_FEWEST_ROWS = 5
_MOST_PANES = 14
_MADE_UP_IDS = {"pane": "%9999", "window": "@9999", "session": "$9999"}
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9]*")  # a port may refuse any other as a target

# The ids of a pane and of what holds it, under "pane", "window" and "session".
Place = Json
Places = dict[str, Place]  # by the name that steps use for the pane


@dataclass(frozen=True)
class Move:
    """One thing that an exploration does. `steps_for` turns it into scenario steps.

    Its kind is one of these:

    - begin: make a world anew.
    - call: ask the server for an operation.
    - outside: do an operation in plain tmux, as a user would.
    - change: make one of the user's other changes.
    - enter: do to a pane what makes a world.
    - leave: undo that.
    """

    kind: Literal["begin", "call", "outside", "change", "enter", "leave"]
    name: str  # of the operation, the change or the world
    target: str = "target"
    near: str = "other"  # the target's neighbour, if it has one
    far: str = "elsewhere"  # in another session, if there is one
    choice: Choice = field(default_factory=Choice)
    count: int = 0  # it goes into ordinary values, so that those of two calls differ
    case: str = USUAL
    address: str = ""  # how a call names its target, if not by its id
    is_astray: bool = False  # the call is given a made-up target
    left_out: frozenset[int] = frozenset()  # indexes of preparing steps to skip
    disturbance: str = ""  # the name of one that the call meets
    point: int | None = None  # after how many of its tmux commands


@functools.cache
def starting_worlds() -> list[str]:
    """The worlds that need no server of their own, and leave a target to work on."""
    names: list[str] = []
    for name, world in worlds().items():
        needs_a_server = world.settings.locale is not None or world.settings.own_process
        if _suits_any_call(world) and not needs_a_server and world.shown_by != "gone":
            names.append(name)
    return names


@functools.cache
def enterable_worlds() -> list[str]:
    """The worlds that a user can bring about at any time."""
    names = []
    for name, world in worlds().items():
        if _suits_any_call(world) and world.steps and all(map(_is_the_users, world.steps)):
            names.append(name)
    return names


def disturbances_for(operation: Operation) -> list[World]:
    """Those that an exploration may bring upon a call of the operation."""
    found = []
    for world in worlds().values():
        if world.trouble and world.is_explored and world.admits(operation):
            found.append(world)
    return found


def _suits_any_call(world: World) -> bool:
    # One with a single cell suits only the calls that it matters to.
    return world.is_explored and not world.one_cell and not world.trouble


def _is_the_users(step: ScenarioStep) -> bool:
    """Whether the step needs no server, and gives no pane another name."""
    if isinstance(step, TmuxStep):
        return not step.names
    return not isinstance(step, OperationStep | ServerStep)


def worlds_around(place: Place, entity: str, state: State) -> list[World] | None:
    """The worlds that a target is in. None for a window or session that has lost the pane."""
    if not rows_with(state, entity, place[entity]):
        return [each for each in worlds().values() if each.shown_by == "gone"]
    rows = rows_with(state, "pane", place["pane"])
    if not rows:
        return None
    facts: Json = {**rows[0].facts(), "shared": len(rows) > 1}
    facts["attached"] = any(row.session in (state.attached or []) for row in rows)
    shown = [each for each in worlds().values() if facts.get(each.shown_by)]
    return shown or [worlds()[PLAIN]]


def steps_for(move: Move, began: World, places: Places, state: State) -> list[ScenarioStep]:
    """The move's steps, or none if it has no right answer here. `began` is the episode's world."""
    if move.target not in places:
        return []
    # Shrinking may have left out the moves that made the other two panes.
    if move.near not in places:
        move = replace(move, near=move.target)
    if move.far not in places:
        move = replace(move, far=move.target)
    names = dict(zip(_ROLES, (move.target, move.near, move.far), strict=True))
    steps = []
    for step in _steps_with_usual_names(move, began, places, state):
        steps.append(step_from_json(_renamed(to_json(step), names)))
    if _need_a_pane_that_has_gone(steps, places, state):
        return []
    return steps


def _steps_with_usual_names(
    move: Move, began: World, places: Places, state: State
) -> list[ScenarioStep]:
    """The move's steps, in which the panes are still called as in `_ROLES`."""
    if move.kind == "enter":
        return _enter(move, state)
    if move.kind == "leave":
        return [TmuxStep(tmux=worlds()[move.name].leave, may_fail=True)]
    if move.kind == "change":
        return _change(move, places, state)
    if operations()[move.name].kind == "create" and len(state.screens) >= _MOST_PANES:
        return []
    if move.kind == "outside":
        return _outside(move)
    return _call(move, began, places, state)


def _need_a_pane_that_has_gone(steps: list[ScenarioStep], places: Places, state: State) -> bool:
    if steps and steps[-1].expect.outcome == "refusal":
        steps = steps[:-1]  # that call may be aimed at a missing pane on purpose
    for name in _names_in(steps) & places.keys():
        if not rows_with(state, "pane", places[name]["pane"]):
            return True
    return False


def _allowed_to_fail(step: ScenarioStep) -> ScenarioStep:
    """Earlier moves may have left tmux in a state in which it refuses one of our own commands."""
    if isinstance(step, TmuxStep):
        return structs.replace(step, may_fail=True)
    return step


def _enter(move: Move, state: State) -> list[ScenarioStep]:
    world = worlds()[move.name]
    steps = []
    for index, step in enumerate([*world.first, *world.steps]):
        if index in move.left_out:
            continue
        if isinstance(step, AttachStep) and state.attached:
            return []
        steps.append(_allowed_to_fail(step))
    return steps


def _change(move: Move, places: Places, state: State) -> list[ScenarioStep]:
    change = changes()[move.name]
    around = worlds_around(places[move.target], "pane", state) or []
    if any(world.name in change.not_in for world in around):
        return []
    return [TmuxStep(tmux=fill(change.tmux, {"count": str(move.count)}), may_fail=True)]


def _outside(move: Move) -> list[ScenarioStep]:
    """The operation as a plain tmux command, after any files that it needs."""
    operation = in_case(move.name, move.case)
    files = []
    calls = []
    for each in steps_of(operation, worlds()[PLAIN], move.choice, move.count):
        if isinstance(each, FileStep):
            files.append(FileStep(file=each.file))
        elif isinstance(each, OperationStep) and each.op == operation.name:
            calls.append(each)
    args = dict(calls[0].args)
    for role, entity in operation.targets.items():
        # A call names a pane's step, and tmux needs an id, as in {{target.window}}.
        args[role] = "{{" + f"{args[role]}.{entity}" + "}}"
    step = TmuxStep(tmux=plain_form(operation, args), may_fail=True)
    if operation.kind == "create":
        step = structs.replace(step, name=f"made{move.count}")
    return [*files, step]


def _call(move: Move, began: World, places: Places, state: State) -> list[ScenarioStep]:
    operation = in_case(move.name, move.case)
    entity = entity_of(operation) or "pane"
    target = places[move.target]
    near = places[move.near]
    around = worlds_around(target, entity, state)
    if around is None or not _has_a_right_answer(operation, around):
        return []
    if move.disturbance and any(world.name != PLAIN for world in around):
        return []  # the contract says what is right under a disturbance in the plain world alone
    is_gone = around[0].shown_by == "gone"
    if is_gone and (move.address or not operation.targets):
        return []
    if operation.is_batch and worlds_around(near, entity, state) != around:
        return []  # its second pane may be one that a port leaves alone

    # Each circumstance allows an outcome, and the call is held to the least mild of them.
    outcomes = [world.outcome_of(operation) for world in around]
    if is_gone or "refusal" in outcomes:
        move = replace(move, choice=Choice())  # so that it has no other reason to be refused
    outcomes.append("refusal" if move.is_astray else "success")
    if "refusal" not in outcomes and not _panes_suit(operation, [target, near], state):
        return []
    address = move.address
    has_odd_names = began.address == ["name"] and entity == "session"
    if has_odd_names and not is_gone and not move.is_astray:
        address = "name"
    if address == "name":
        name = rows_with(state, "session", target["session"])[0].session_name
        outcomes.append("success" if _PLAIN_NAME.fullmatch(name) else "either")
    elif address in ("window", "session") and _holds_other_panes(target, address, state):
        return []
    if operation.changes_tmux:
        outcomes.append("as-tmux")
    outcome = max(outcomes, key=MILDEST_FIRST.index)
    world = replace(worlds()[PLAIN], outcomes={"any": outcome}, address=address.split())
    return _call_in(world, operation, move)


def _call_in(world: World, operation: Operation, move: Move) -> list[ScenarioStep]:
    """The steps that the contract generates for the call in that world, fitted to the move."""
    usual = steps_of(operation, world, move.choice, move.count)
    if move.disturbance:
        usual = with_disturbance(usual, worlds()[move.disturbance], operation, move.point)
    steps = []
    for index, step in enumerate(usual):
        if index in move.left_out:
            continue
        step = structs.replace(step, if_offered="")
        if isinstance(step, OperationStep) and step.op == operation.name:
            step = _as_the_move_has_it(step, operation, move)
        steps.append(_allowed_to_fail(step))
    return steps


def _as_the_move_has_it(call: OperationStep, operation: Operation, move: Move) -> OperationStep:
    args = dict(call.args)
    if operation.is_batch:
        args["last"] -= len(move.left_out)
    if move.is_astray:
        role, entity = next(iter(operation.targets.items()))
        args[role] = {"raw": _MADE_UP_IDS[entity]}
    elif operation.kind == "create":
        call = structs.replace(call, name=f"made{move.count}")
    return structs.replace(call, args=args)


def _holds_other_panes(place: Place, holder: str, state: State) -> bool:
    """A window or a session says which pane is meant only where it has no other."""
    entity: Entity = "window" if holder == "window" else "session"
    return len(rows_with(state, entity, place[entity])) > 1


def spare_steps(move: Move) -> list[int]:
    """The indexes of the move's steps that shrinking may leave out, and still judge the call."""
    if move.kind == "enter":
        world = worlds()[move.name]
        if not world.first or not world.steps:
            return []
        # Its early settings or its late steps may do alone. These are the first of each.
        return sorted({0, len(world.first)} - move.left_out)
    if move.kind != "call":
        return []
    operation = in_case(move.name, move.case)
    steps = steps_of(operation, worlds()[PLAIN], move.choice, move.count)
    kind = OperationStep if operation.is_batch else FeedStep
    spare = []
    for index, step in enumerate(steps[:-1]):
        if isinstance(step, kind) and index not in move.left_out:
            spare.append(index)
    if operation.is_batch and len(spare) == 1:
        return []  # a batch needs at least one call
    return spare


def _has_a_right_answer(operation: Operation, around: list[World]) -> bool:
    """Whether the contract says what the operation does to a target that is in these worlds."""
    names = {world.name for world in around}
    if names.intersection(operation.trial.not_in):
        return False
    if operation.trial.only_in and not names.intersection(operation.trial.only_in):
        return False
    if operation.kind != "input":
        return True
    # A closed world has to say what becomes of input, and it has no shell to run a program.
    for world in around:
        if not world.is_closed:
            continue
        if world.outcome_of(operation) == "success" or operation.trial.program:
            return False
    return True


def _panes_suit(operation: Operation, places: list[Place], state: State) -> bool:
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
            if not _suits_input(operation, row, state):
                return False
    return True


def _suits_input(operation: Operation, row: PaneRow, state: State) -> bool:
    program = "sh" if "shell" in tags_of(operation) else "cat"
    if row.command != program:
        return False
    if operation.is_batch and (row.synchronized or not _records_input(row)):
        return False
    if row.synchronized:  # the input reaches the window's other panes too
        for other in rows_with(state, "window", row.window):
            if other.pane != row.pane and not _records_input(other):
                return False
    return True


def _records_input(row: PaneRow) -> bool:
    return row.command == "cat" and not (row.dead or row.in_mode or row.input_off)


def _renamed(value: Any, names: dict[str, str], key: str = "") -> Any:
    """A step's JSON, with the panes that it names replaced as `names` says."""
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
    """The keys of a step whose value is the name of a pane."""
    keys = {"attach"}
    for operation in operations().values():
        keys.update(operation.targets)
    return keys


def _names_in(steps: list[ScenarioStep]) -> set[str]:
    """Every word in the steps that could be the name of a pane."""
    names = set()
    for text in strings_in(to_json(steps)):
        names.add(text)
        for variable in VARIABLE.findall(text):
            names.add(variable.partition(".")[0])
    return names
