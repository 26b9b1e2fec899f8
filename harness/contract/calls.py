"""The steps of one generated call: an operation, in a world, with arguments and a value."""

import shlex
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from msgspec.structs import replace

from harness.contract.operations import Operation
from harness.contract.plain import literal
from harness.contract.trials import Edge
from harness.contract.variables import VARIABLE, fill, fill_step
from harness.contract.worlds import MILDEST_FIRST, Outcome, Value, World, values
from harness.model.keys import ORDINARY, Case
from harness.model.scenario import Action, Expect, OperationStep, ProbeStep, ScenarioStep, TmuxStep
from harness.model.stored import Record, from_json, to_json
from harness.support.files import Json

R = TypeVar("R", bound=Record)

IN_TMUX = "in-tmux"  # in place of an argument's name: the value is put in tmux before the call


@dataclass(frozen=True)
class Choice:
    """How a call differs from the operation's simplest one. `Choice()` is that simplest call."""

    examples: Json = field(default_factory=dict)  # by argument
    varied: str = ""  # the argument that gets `value`
    value: Value | None = None
    # The rest are for the choices of axes.py.
    named: tuple[str, str] | None = None  # for the call's case: an argument, and what it gets
    edge: Edge | None = None  # of that argument
    targets: Json = field(default_factory=dict)  # by role, in place of the ground's
    address: list[str] = field(default_factory=list)
    leave_out: list[str] = field(default_factory=list)
    unstated: str = ""  # an argument of the simplest call that this one is judged without
    at_bound: dict[str, Literal["minimum", "maximum"]] = field(default_factory=dict)
    spoils: bool = False  # it stands for the last valid call, with each argument spoilt in turn


def example_choices(operation: Operation) -> list[Choice]:
    """A call for each example of each argument, and then one with all the optional arguments."""
    simplest = _simplest_examples(operation)
    choices = []
    together = {}
    for name, trial in operation.argument_trials.items():
        examples = trial.examples
        if name in simplest:
            examples = examples[1:]  # the simplest call has the first
        elif examples and not trial.other_arguments:
            together[name] = examples[0]
        for example in examples:
            choices.append(Choice({name: example, **trial.other_arguments}))
    if len(together) > 1:
        choices.append(Choice(together))
    return choices


def value_choices(operation: Operation) -> dict[str, list[Choice]]:
    """By argument, a call for each value that suits it."""
    kinds = {name: trial.takes for name, trial in operation.argument_trials.items()}
    kinds[IN_TMUX] = operation.trial.takes
    choices: dict[str, list[Choice]] = {}
    for name, kind in kinds.items():
        for value in values().values():
            if kind in value.suits:
                choices.setdefault(name, []).append(Choice(varied=name, value=value))
    return choices


def all_choices(operation: Operation) -> list[Choice]:
    choices = [Choice(), *example_choices(operation)]
    for of_one_argument in value_choices(operation).values():
        choices += of_one_argument
    return choices


def _simplest_examples(operation: Operation) -> Json:
    """The first example of each argument that every call has, other than its targets."""
    examples = {}
    for name in operation.required_arguments + operation.trial.always:
        if name not in operation.targets:
            examples[name] = operation.argument_trials[name].examples[0]
    return examples


def steps_of(operation: Operation, world: World, choice: Choice, count: int) -> list[ScenarioStep]:
    """The call, with the steps that prepare it and those that follow it.

    `count` makes its ordinary value differ from those of the other calls in its scenario.
    """
    if choice.spoils:
        options = {"op": operation.name}
        return [ProbeStep(probe="spoilt.each_argument", options=options, aside=True)]
    ordinary = f"zq{count}k"
    text = choice.value.text if choice.value else ordinary

    call = OperationStep(
        op=operation.name,
        args=_target_names(operation) | choice.targets,
        address=choice.address or world.address,
        leave_out=choice.leave_out,
        at_bound=choice.at_bound,
    )
    before: list[ScenarioStep] = []
    for name, example in _examples_for(operation, choice).items():
        trial = operation.argument_trials[name]
        variables = _value_variables(text if name == choice.varied else ordinary)
        before += _fill_steps(trial.before, variables)
        expect = trial.expect
        if choice.edge and choice.named and choice.named[0] == name:
            expect = choice.edge.expect
        call = replace(
            call,
            args=call.args | {name: fill(example, variables)},
            expect=_merge(call.expect, fill_step(expect, variables)),
        )
    if choice.edge:
        before += _fill_steps(choice.edge.before, _value_variables(ordinary))

    outcome = _outcome(operation, world, choice)
    after: list[ScenarioStep] = []
    # A call that must be refused has no effect to prepare for, or to expect.
    if outcome == "guarded":
        call = replace(call, expect=Expect(guarded=True))
    elif outcome == "refusal":
        call = replace(call, expect=Expect(outcome="refusal"))
    else:
        variables = call.args | _value_variables(text) | {"ordinary": ordinary, "count": str(count)}
        before += _fill_steps(operation.trial.before, variables)
        if choice.edge:
            before += _fill_steps(choice.edge.then, variables)
        after = _fill_steps(operation.trial.after, variables)
        expect = _merge(call.expect, operation.trial.expect)
        if choice.edge:  # it may end otherwise than the operation's usual call
            expect = _merge(expect, replace(choice.edge.expect, outcome=None))
        if outcome != "success":
            expect = replace(expect, outcome=outcome)
        during = _fill_steps(world.during + operation.trial.during, variables)
        call = replace(call, expect=expect, during=during)

    if choice.value and choice.value.outcome != "success":
        # A port that may refuse the value may also refuse a call that prepares with it.
        before = [_allow_refusal(step) for step in before]
    case = _case_of(operation, world, choice)
    calls = [call]
    if world.twice:
        calls.append(replace(call, expect=replace(call.expect, outcome="either")))
    return [
        _as_part_of_call(step, operation, world, case, count) for step in [*before, *calls, *after]
    ]


def _examples_for(operation: Operation, choice: Choice) -> Json:
    """By argument, what the call gives it. Their variables are not yet filled in."""
    examples = _simplest_examples(operation) | choice.examples
    examples.pop(choice.unstated, None)
    if choice.varied in operation.argument_trials:
        usual = operation.argument_trials[choice.varied].examples[0]
        has_a_place_for_the_value = "{{" in str(usual)
        examples[choice.varied] = usual if has_a_place_for_the_value else "{{value}}"
    return examples


def _target_names(operation: Operation) -> Json:
    """By role, the pane of the world's ground that the call aims at."""
    names: Json = {}
    for role, entity in operation.targets.items():
        if not names:
            names[role] = "target"
        elif entity == "pane":
            names[role] = "other"
        else:
            names[role] = "elsewhere"
    return names


def _value_variables(text: str) -> Json:
    return {"value": text, "quoted": shlex.quote(text), "capitals": text.upper()}


def _fill_steps(steps: list[R], variables: Json) -> list[R]:
    """The steps or actions with their variables filled in. No value can end a tmux command."""
    filled = []
    for template in steps:
        step = fill_step(template, variables)
        if isinstance(template, TmuxStep | Action):
            words = [_fill_tmux_word(word, variables) for word in template.tmux]
            step = replace(step, tmux=words)
        filled.append(step)
    return filled


def _fill_tmux_word(word: str, variables: Json) -> str:
    if VARIABLE.search(word):
        return literal(fill(word, variables))
    return word  # not escaped, since a ";" that is written out does end a command


def _merge(first: Expect, second: Expect) -> Expect:
    """All that either states. Where both have a key, the second wins."""
    return from_json(to_json(first) | to_json(second), Expect)


def _outcome(operation: Operation, world: World, choice: Choice) -> Outcome:
    """The least mild of the outcomes that the world, the operation and the value ask for."""
    outcomes = [world.outcome_of(operation), operation.trial.expect.outcome or "success"]
    # A value that is put in tmux is not sent to the port, so the port cannot refuse it.
    is_sent = choice.varied != IN_TMUX
    if choice.value and is_sent and choice.value.name not in operation.trial.must_take:
        outcomes.append(choice.value.outcome)
    if choice.edge:
        outcomes.append(choice.edge.expect.outcome or "success")
    if choice.at_bound:
        outcomes.append("either")  # the bound may be only that of the argument's type
    return max(outcomes, key=MILDEST_FIRST.index)


def _allow_refusal(step: ScenarioStep) -> ScenarioStep:
    if isinstance(step, OperationStep) and not step.expect.stated_keys:
        return replace(step, expect=Expect(outcome="either"))
    return step


def _as_part_of_call(
    step: ScenarioStep, operation: Operation, world: World, case: Case, count: int
) -> ScenarioStep:
    """The step, marked so that it is reported with its call, and left out with it."""
    step = replace(step, if_offered=str(count))
    if not isinstance(step, OperationStep):
        return step
    # The server is told of no socket at its start, so the calls that prepare must name it too.
    # And a batch is made of the calls before it, so it is they that name its targets.
    is_of_a_batch = operation.is_batch and step.args.get("pane") == "target"
    if "socket" in world.address or is_of_a_batch:
        step = replace(step, address=world.address)
    return replace(step, case=case.stored())


def _case_of(operation: Operation, world: World, choice: Choice) -> Case:
    if choice.named:
        return Case(worlds=(world.name,), values=(choice.named,))
    named = []
    if choice.value:
        named.append((choice.varied, choice.value.name))
    for argument, example in choice.examples.items():
        named.append((argument, _name_of_example(operation, argument, example)))
    return Case(worlds=(world.name,), values=tuple(named))


def _name_of_example(operation: Operation, argument: str, example: object) -> str:
    """Only a choice from a fixed set has a name of its own."""
    if isinstance(example, bool):
        return str(example).lower()
    if "enum" in operation.argument_schemas.get(argument, {}):
        return str(example)
    return ORDINARY
