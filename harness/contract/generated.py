"""Scenarios that no file holds: every operation, in each world and with each value.

world/<world>.<operation>       a call that leaves tmux unfit for another
world/<world>.calls             all of them, in a world that has `one_cell`
world/<world>.<kind>s           all the other reads, changes or inputs
value/<operation>               each example of each argument
value/<operation>.<argument>    each value that suits the argument
thorough/<world>.<operation>    all those calls, in each world where they have a right answer
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from harness.contract.calls import (
    IN_TMUX,
    Choice,
    all_choices,
    example_choices,
    steps_of,
    value_choices,
)
from harness.contract.operations import Operation, operations
from harness.contract.worlds import PLAIN, RECORDER, World, worlds
from harness.model.scenario import (
    RestartStep,
    ScenarioData,
    ServerStep,
    TidyStep,
    TmuxStep,
)

DEFAULT_AREAS = ("world", "value")
THOROUGH = "thorough"

Calls = list[tuple[Operation, Choice]]


def generate(area: str) -> Iterator[tuple[str, ScenarioData]]:
    """The ids and scenarios of one area, in a fixed order."""
    makers = {"world": _in_worlds, "value": _with_values, THOROUGH: _in_every_combination}
    for name, scenario in makers[area]() if area in makers else ():
        yield f"{area}/{name}", scenario


def _in_worlds() -> Iterator[tuple[str, ScenarioData]]:
    for world in worlds().values():
        cells: dict[str, Calls] = defaultdict(list)
        for operation in filter(world.matters, operations().values()):
            for choice in _choices_in(world, operation):
                cells[_cell_name(world, operation)].append((operation, choice))
        for name, calls in cells.items():
            if world.one_cell:  # so that the fewest calls come after tmux has been restarted
                calls.sort(key=lambda call: _spoils_its_world(call[0]))
            yield f"{world.name}.{name}", _scenario(f"{name}, {world.title}", world, calls)


def _choices_in(world: World, operation: Operation) -> list[Choice]:
    if world.every_argument:
        return [Choice(), *example_choices(operation)]
    choices = [each for of_one in value_choices(operation).values() for each in of_one]
    return [each for each in choices if each.value and each.value.name == world.value] or [Choice()]


def _cell_name(world: World, operation: Operation) -> str:
    if "program" in operation.trial:
        return operation.name
    if world.one_cell:
        return "calls"
    if operation.kind != "create" and not _spoils_its_world(operation):
        return f"{operation.kind}s"
    is_refused = world.outcome_of(operation) in ("refusal", "guarded")
    return "changes" if is_refused else operation.name


def _spoils_its_world(operation: Operation) -> bool:
    return operation.kind == "remove" or operation.trial.get("rearranges", False)


def _with_values() -> Iterator[tuple[str, ScenarioData]]:
    world = worlds()[PLAIN]
    for operation in filter(world.admits, operations().values()):
        if calls := [(operation, choice) for choice in example_choices(operation)]:
            yield operation.name, _scenario(f"{operation.name}, with each argument", world, calls)
        for name, choices in value_choices(operation).items():
            place = "tmux" if name == IN_TMUX else f"its {name}"
            title = f"{operation.name}, with each value in {place}"
            calls = [(operation, choice) for choice in choices]
            yield f"{operation.name}.{name}", _scenario(title, world, calls)


def _in_every_combination() -> Iterator[tuple[str, ScenarioData]]:
    for world in worlds().values():
        for operation in filter(world.admits, operations().values()):
            if world.is_closed and not world.matters(operation):
                continue
            uses_its_world_up = "only_in" in operation.trial
            choices = [Choice()] if uses_its_world_up else all_choices(operation)
            title = f"{operation.name}, with each argument and value, {world.title}"
            calls = [(operation, choice) for choice in choices]
            yield f"{world.name}.{operation.name}", _scenario(title, world, calls)


def _scenario(title: str, world: World, calls: Calls) -> ScenarioData:
    steps = world.arrangement(calls[0][0].trial.get("program", RECORDER))
    for count, (operation, choice) in enumerate(calls, 1):
        steps += steps_of(operation, world, choice, count)
        if count == len(calls):
            break
        if operation.kind == "create":
            steps.append(TidyStep(tidy=True, if_offered=str(count)))
        elif world.one_cell and _spoils_its_world(operation):
            for step in [RestartStep(restart_tmux=True), *world.arrangement()]:
                is_for_the_decoy = isinstance(step, TmuxStep) and step.decoy
                if not isinstance(step, ServerStep) and not is_for_the_decoy:
                    steps.append(replace(step, if_offered=str(count)))
    return ScenarioData(replace(world.settings, title=title, independent=True), steps)
