"""What exploring needs to know of an operation, worked out from its definition."""

from harness.contract.calls import Choice, all_choices, example_choices
from harness.contract.operations import Operation


def entity_of(operation: Operation) -> str:
    """The kind of its first target, such as "pane", or "" if it has no target."""
    entities = list(operation.targets.values())
    return entities[0] if entities else ""


def command_of(operation: Operation) -> str:
    """The name of the tmux command that does it."""
    return str(operation.tmux[0])


def can_be_done_outside(operation: Operation) -> bool:
    """Whether its plain form alone changes something that the twin keeps too."""
    trials = operation.argument_trials
    needs_more = any(trials[name].before for name in operation.required_arguments if name in trials)
    ends_tmux = operation.kind == "remove" and not operation.targets
    is_a_signal = operation.does_in_tmux("wait-for")
    return operation.changes_tmux and not (needs_more or ends_tmux or is_a_signal)


def is_optional(operation: Operation, argument: str) -> bool:
    return argument in operation.argument_trials and argument not in operation.required_arguments


def choices_for(operation: Operation, argument: str) -> list[Choice]:
    """Ways to vary an argument: its other examples, or else the awkward values that suit it."""
    examples = []
    for choice in example_choices(operation):
        if list(choice.examples)[:1] == [argument]:
            examples.append(choice)
    if examples:
        return examples
    return [choice for choice in all_choices(operation) if choice.varied == argument]


def every_option(operation: Operation) -> Choice:
    """The first example of each optional argument that can be given by itself."""
    examples = {}
    for name, trial in operation.argument_trials.items():
        if is_optional(operation, name) and trial.examples and not trial.other_arguments:
            examples[name] = trial.examples[0]
    return Choice(examples)


def reads_a_setting(operation: Operation) -> bool:
    return command_of(operation) in ("show-options", "show-environment")


def bears_on(write: Operation, read: Operation) -> bool:
    """Whether doing `write` in plain tmux may change what `read` answers."""
    if not can_be_done_outside(write):
        return False
    if write.kind == "remove" and not read.is_listing:
        return False
    if command_of(read).startswith("show-"):  # as show-options reads what set-option writes
        writing_command = command_of(read).replace("show-", "set-").removesuffix("s")
        return command_of(write) == writing_command and "value" in write.argument_trials
    return write.about == read.about and not command_of(write).startswith("set-")


def may_undo_each_other(one: Operation, other: Operation) -> bool:
    """Whether both change the same thing about a target, in any world."""
    are_changes = one.kind == other.kind == "change" and can_be_done_outside(other)
    suit_any_world = not one.trial.only_in and not other.trial.only_in
    share_a_command = command_of(one) == command_of(other)
    is_a_setting = command_of(one).startswith("set-")
    return are_changes and suit_any_world and share_a_command and not is_a_setting
