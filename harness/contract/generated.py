"""Scenarios that no file holds: every operation, in each world and with each value.

world/<world>.<operation>       a call that leaves tmux unfit for another
world/<world>.calls             all of them, in a world that has `one_cell`
world/<world>.<kind>s           all the other reads, changes or inputs
value/<operation>               each example of each argument, each left out, and each at its edges
value/<operation>.<argument>    each value that suits the argument
disturbed/<world>.<operation>   the call, disturbed at each point in turn
disturbed/<world>.<kind>s       all the calls of one kind, in a disturbance that has `one_cell`
thorough/<world>.<operation>    all those calls, in each world where they have a right answer
"""

from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from harness.contract.axes import (
    argument_choices,
    default_choices,
    named_choices,
    repeated_choices,
    target_choices,
)
from harness.contract.calls import (
    IN_TMUX,
    Choice,
    all_choices,
    example_choices,
    steps_of,
    value_choices,
)
from harness.contract.disturbed import disturbed_steps
from harness.contract.operations import Operation, operations
from harness.contract.worlds import PLAIN, RECORDER, World, worlds
from harness.model.scenario import (
    RestartStep,
    ScenarioData,
    ScenarioStep,
    ServerStep,
    TidyStep,
    TmuxStep,
)

DEFAULT_AREAS = ("world", "value", "disturbed")
THOROUGH = "thorough"


@dataclass(frozen=True)
class PlannedCall:
    """A call that a generated scenario will make."""

    operation: Operation
    choice: Choice


def generate(area: str) -> dict[str, ScenarioData]:
    """The scenarios of one area by their ids, in a fixed order. Most areas have none."""
    if area == "world":
        return _world_scenarios()
    if area == "value":
        return _value_scenarios()
    if area == "disturbed":
        return _disturbed_scenarios(area)
    if area == THOROUGH:
        return _thorough_scenarios() | _disturbed_scenarios(area)
    return {}


def _still_worlds() -> list[World]:
    return [world for world in worlds().values() if not world.trouble]


def _disturbed_scenarios(area: str) -> dict[str, ScenarioData]:
    """The default run has the pairs that can matter, and a thorough run adds the rest."""
    scenarios = {}
    for world in worlds().values():
        if not world.trouble:
            continue
        cells: dict[str, list[Operation]] = defaultdict(list)
        for name, operation in operations().items():
            if world.admits(operation) and world.matters(operation) != (area == THOROUGH):
                cells[f"{operation.kind}s" if world.one_cell else name].append(operation)
        for name, tried in cells.items():
            settings = replace(world.settings, title=f"{name}, {world.title}", independent=True)
            steps = disturbed_steps(world, tried)
            scenarios[f"{area}/{world.name}.{name}"] = ScenarioData(settings, steps)
    return scenarios


def _world_scenarios() -> dict[str, ScenarioData]:
    scenarios = {}
    for world in _still_worlds():
        for name, calls in _calls_by_cell(world).items():
            if world.one_cell:  # so that the fewest calls come after tmux has been restarted
                calls.sort(key=lambda call: _spoils_its_world(call.operation))
            title = f"{name}, {world.title}"
            scenarios[f"world/{world.name}.{name}"] = _scenario(title, world, calls)
    return scenarios


def _calls_by_cell(world: World) -> dict[str, list[PlannedCall]]:
    cells: dict[str, list[PlannedCall]] = defaultdict(list)
    for operation in operations().values():
        if world.matters(operation) and (choices := _choices_in(world, operation)):
            cells[_cell_name(world, operation)] += _calls(operation, choices)
    return cells


def _choices_in(world: World, operation: Operation) -> list[Choice]:
    if world.is_about_targets:
        return target_choices(operation, world)
    if world.tries:
        return [Choice(), *named_choices(operation, world.tries)]
    if world.twice:
        return repeated_choices(operation)
    if world.every_argument:
        return [Choice(), *example_choices(operation), *default_choices(operation)]
    with_its_value = []
    for choices in value_choices(operation).values():
        for choice in choices:
            if choice.value and choice.value.name == world.value:
                with_its_value.append(choice)
    return with_its_value or [Choice()]


def _cell_name(world: World, operation: Operation) -> str:
    """The last part of the id. Calls with the same one share a scenario."""
    if world.wrong_names:
        return "calls"  # each is refused, so it spoils nothing and needs no program
    if operation.trial.program:
        return operation.name  # its target pane runs another program than those of the rest
    if world.one_cell:
        return "calls"
    if operation.kind != "create" and not _spoils_its_world(operation):
        return f"{operation.kind}s"
    if world.outcome_of(operation) in ("refusal", "guarded"):
        return "changes"  # a call that is refused spoils nothing
    return operation.name


def _spoils_its_world(operation: Operation) -> bool:
    """Whether a call leaves tmux unfit for another."""
    return operation.kind == "remove" or operation.trial.rearranges


def _value_scenarios() -> dict[str, ScenarioData]:
    world = worlds()[PLAIN]
    scenarios = {}
    for name, operation in operations().items():
        if not world.admits(operation):
            continue
        if examples := example_choices(operation) + argument_choices(operation):
            title = f"{name}, with each argument"
            scenarios[f"value/{name}"] = _scenario(title, world, _calls(operation, examples))
        for argument, choices in value_choices(operation).items():
            place = "tmux" if argument == IN_TMUX else f"its {argument}"
            title = f"{name}, with each value in {place}"
            calls = _calls(operation, choices)
            scenarios[f"value/{name}.{argument}"] = _scenario(title, world, calls)
    return scenarios


def _thorough_scenarios() -> dict[str, ScenarioData]:
    scenarios = {}
    for world in _still_worlds():
        for name, operation in operations().items():
            if not world.admits(operation):
                continue
            if world.is_closed and not world.matters(operation):
                continue
            if world.is_about_targets:
                continue  # the default run has all that such a world can show
            # An operation that needs a certain world uses that world up, so it gets one call.
            choices = [Choice()]
            if not operation.trial.only_in:
                choices = all_choices(operation) + default_choices(operation)
            title = f"{name}, with each argument and value, {world.title}"
            calls = _calls(operation, choices)
            scenarios[f"{THOROUGH}/{world.name}.{name}"] = _scenario(title, world, calls)
    return scenarios


def _calls(operation: Operation, choices: list[Choice]) -> list[PlannedCall]:
    return [PlannedCall(operation, choice) for choice in choices]


def _scenario(title: str, world: World, calls: list[PlannedCall]) -> ScenarioData:
    steps = world.arrangement(calls[0].operation.trial.program or RECORDER)
    for count, call in enumerate(calls, 1):
        steps += steps_of(call.operation, world, call.choice, count)
        if count < len(calls):
            # If the port lacks the call, there is nothing to restore after it.
            for step in _steps_that_restore(world, call.operation):
                steps.append(replace(step, if_offered=str(count)))
    return ScenarioData(replace(world.settings, title=title, independent=True), steps)


def _steps_that_restore(world: World, operation: Operation) -> list[ScenarioStep]:
    """What makes the world fit for another call, after one of this operation."""
    if world.wrong_names:
        return []
    if operation.kind == "create":
        return [TidyStep(tidy=True)]
    if not world.one_cell or not _spoils_its_world(operation):
        return []
    steps: list[ScenarioStep] = [RestartStep(restart_tmux=True)]
    for step in world.arrangement():
        # The server and the decoy outlive the restart.
        is_for_the_decoy = isinstance(step, TmuxStep) and step.decoy
        if not isinstance(step, ServerStep) and not is_for_the_decoy:
            steps.append(step)
    return steps
