"""More ways to make a call, which every operation meets: with less, at the edges, and misnamed."""

import functools

from harness.contract.calls import Choice, example_choices, value_choices
from harness.contract.operations import Operation, operations
from harness.contract.worlds import World, values, worlds
from harness.model.keys import ORDINARY
from harness.support.files import read_toml
from harness.support.paths import CONTRACTS

LEFT_OUT = "left-out"


def argument_choices(operation: Operation) -> list[Choice]:
    """Each argument left out, at the bounds of the tool's schema, at its own edges, and spoilt.

    The last two come last, since they may leave the target's pane otherwise than it was.
    """
    if not operation.argument_trials:
        return []
    choices = [*default_choices(operation), *_bound_choices(operation), *_edge_choices(operation)]
    if not example_choices(operation):
        choices.insert(0, Choice())  # so that there is a valid call to spoil
    return [*choices, Choice(spoils=True)]


def default_choices(operation: Operation) -> list[Choice]:
    """For each argument, a call that leaves it out for each value that could be its default.

    Of these, a port is given only the one that its schema or its adapter says is the default.
    """
    choices = []
    for name, trial in operation.argument_trials.items():
        schema = operation.argument_schemas[name]
        named = (name, LEFT_OUT)
        if name in operation.trial.always:
            choices.append(Choice(named=named, leave_out=[name], unstated=name))
            continue
        examples = []
        if schema.get("type") == "boolean" or "enum" in schema:
            examples = trial.examples
        elif schema.get("type") in ("integer", "number") and name not in operation.hints:
            examples = trial.examples[:1]  # the default takes its place
        elif operation.takes_any_text(name):
            examples = trial.examples[:1]
        for example in examples:
            given = {name: example, **trial.other_arguments}
            choices.append(Choice(given, named=named, leave_out=[name]))
    return choices


def _bound_choices(operation: Operation) -> list[Choice]:
    choices = []
    for name, trial in operation.argument_trials.items():
        is_a_count = operation.argument_schemas[name].get("type") == "integer"
        if not is_a_count or not trial.examples or name in operation.hints:
            continue
        given = {name: trial.examples[0], **trial.other_arguments}
        choices.append(Choice(given, named=(name, "minimum"), at_bound={name: "minimum"}))
        choices.append(Choice(given, named=(name, "maximum"), at_bound={name: "maximum"}))
    return choices


def _edge_choices(operation: Operation) -> list[Choice]:
    choices = []
    for argument, trial in operation.argument_trials.items():
        for name, edge in trial.edges.items():
            given = {argument: edge.given, **trial.other_arguments, **edge.other_arguments}
            choices.append(Choice(given, named=(argument, name), edge=edge))
    return choices


def named_choices(operation: Operation, names: list[str]) -> list[Choice]:
    """The calls that have the values and the edges of those names, in that order."""
    by_name: dict[str, list[Choice]] = {name: [] for name in names}
    for of_one_argument in value_choices(operation).values():
        for choice in of_one_argument:
            if choice.value and choice.value.name in by_name:
                by_name[choice.value.name].append(choice)
    for choice in _edge_choices(operation):
        if choice.named and choice.named[1] in by_name:
            by_name[choice.named[1]].append(choice)
    choices = []
    for with_one_name in by_name.values():
        choices += with_one_name
    return choices


def target_choices(operation: Operation, world: World) -> list[Choice]:
    """For a world that is about how targets are named: each role, left out or wrongly named."""
    choices = []
    for index, (role, entity) in enumerate(operation.targets.items()):
        # Which other pane a call takes when it is given none is anybody's guess.
        if world.leaves_out_targets and (index == 0 or entity != "pane"):
            choices.append(Choice(named=(role, LEFT_OUT), leave_out=[role]))
        for wrong in world.wrong_names:
            if wrong.entity == entity and (index > 0 or not wrong.is_for_later_roles):
                targets = {role: {"raw": wrong.raw}}
                choices.append(
                    Choice(named=(role, wrong.name), targets=targets, address=wrong.address)
                )
    return choices


def repeated_choices(operation: Operation) -> list[Choice]:
    """The simplest call, and that with the other value of a switch which it has to give."""
    choices = [Choice()]
    for name, trial in operation.argument_trials.items():
        is_a_switch = operation.argument_schemas[name].get("type") == "boolean"
        if is_a_switch and name in operation.required_arguments:
            choices += [Choice({name: example}) for example in trial.examples[1:]]
    return choices


@functools.cache
def value_names() -> set[str]:
    """Every name that a case may give to a value."""
    names = {ORDINARY, "true", "false", LEFT_OUT, "minimum", "maximum", *values()}
    for operation in operations().values():
        for schema in operation.argument_schemas.values():
            names.update(str(each) for each in schema.get("enum", []))
        for trial in operation.argument_trials.values():
            names.update(trial.edges)
    for world in worlds().values():
        names.update(wrong.name for wrong in world.wrong_names)
    for cases in read_toml(CONTRACTS / "exploring.toml")["cases"].values():
        names.update(cases)
    return names
