"""The steps of one generated call: an operation, in a world, with arguments and a value."""

import functools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from harness.contract.operations import Operation, operations
from harness.contract.plain import literal
from harness.contract.variables import VARIABLE, fill, fill_step
from harness.contract.worlds import MILDEST_FIRST, Outcome, Value, World, values
from harness.model.keys import ORDINARY, Case
from harness.model.scenario import Action, Expect, OperationStep, ScenarioStep, TmuxStep
from harness.model.stored import from_json, to_json
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

IN_TMUX = "in-tmux"  # in place of an argument's name: the value is put in tmux before the call


@dataclass(frozen=True)
class Choice:
    """How a call differs from the operation's simplest one."""

    examples: Json = field(default_factory=dict)  # by argument
    varied: str = ""  # the argument that gets `value`
    value: Value | None = None


def example_choices(operation: Operation) -> list[Choice]:
    """Each example of each argument, and then all the optional arguments together."""
    choices = []
    simplest = _simplest(operation)
    for name, trial in operation.argument_trials.items():
        for example in trial["examples"][1 if name in simplest else 0 :]:
            choices.append(Choice({name: example, **trial.get("with", {})}))
    together = {}
    for name, trial in operation.argument_trials.items():
        if name not in simplest and trial["examples"] and "with" not in trial:
            together[name] = trial["examples"][0]
    return [*choices, Choice(together)] if len(together) > 1 else choices


def value_choices(operation: Operation) -> dict[str, list[Choice]]:
    """By argument, a call for each value that suits it."""
    kinds = {name: trial.get("takes") for name, trial in operation.argument_trials.items()}
    kinds[IN_TMUX] = operation.trial.get("takes")
    choices: dict[str, list[Choice]] = {}
    for name, kind in kinds.items():
        for value in values().values():
            if kind in value.suits:
                choices.setdefault(name, []).append(Choice({}, name, value))
    return choices


def _simplest(operation: Operation) -> Json:
    given = [*operation.arguments["required"], *operation.trial.get("always", [])]
    trials = operation.argument_trials
    return {name: trials[name]["examples"][0] for name in given if name in trials}


def all_choices(operation: Operation) -> list[Choice]:
    choices = [Choice(), *example_choices(operation)]
    for of_one_argument in value_choices(operation).values():
        choices += of_one_argument
    return choices


def steps_of(operation: Operation, world: World, choice: Choice, count: int) -> list[ScenarioStep]:
    """`count` makes its ordinary value differ from those of the other calls in its scenario."""
    ordinary = f"zq{count}k"
    text = choice.value.text if choice.value else ordinary
    examples = _simplest(operation) | choice.examples
    if choice.varied in operation.argument_trials:
        trial = operation.argument_trials[choice.varied]
        has_a_place = "{{" in str(trial["examples"][0])
        examples[choice.varied] = trial["examples"][0] if has_a_place else "{{value}}"

    args: Json = _targets(operation)
    before: list[ScenarioStep] = []
    expect: Json = {}
    for name, example in examples.items():
        variables = _variables(text if name == choice.varied else ordinary)
        args[name] = fill(example, variables)
        before += _filled(operation.argument_trials[name].get("before", []), variables)
        expect |= fill(to_json(operation.argument_trials[name].get("expect", Expect())), variables)

    during: list[Action] = []
    after: list[ScenarioStep] = []
    outcome = _outcome(operation, world, choice)
    if outcome in ("refusal", "guarded"):
        expect = {}
    else:
        variables = args | _variables(text) | {"ordinary": ordinary, "count": str(count)}
        before += _filled(operation.trial.get("before", []), variables)
        after += _filled(operation.trial.get("after", []), variables)
        expect |= to_json(operation.trial.get("expect", Expect()))
        during = _filled(operation.trial.get("during", []), variables)
    if outcome != "success":
        expect |= {"guarded": True} if outcome == "guarded" else {"outcome": outcome}
    call = OperationStep(
        op=operation.name,
        args=args,
        during=during,
        expect=from_json(expect, Expect),
        address=world.address,
    )
    if choice.value and choice.value.outcome != "success":
        for index, step in enumerate(before):
            if isinstance(step, OperationStep) and step.expect == Expect():
                before[index] = replace(step, expect=Expect(outcome="either"))
    steps = []
    for step in [*before, call, *after]:
        if isinstance(step, OperationStep):
            step = replace(step, case=_case_of(operation, world, choice).stored())
            if "socket" in world.address:
                step = replace(step, address=world.address)
        steps.append(replace(step, if_offered=str(count)))
    return steps


def _case_of(operation: Operation, world: World, choice: Choice) -> Case:
    named = []
    if choice.value:
        named.append((choice.varied, choice.value.name))
    for argument, example in choice.examples.items():
        named.append((argument, _name_of_example(operation, argument, example)))
    return Case(worlds=(world.name,), values=tuple(named))


def _name_of_example(operation: Operation, argument: str, example: object) -> str:
    """Only a choice from a fixed set has a name of its own."""
    if isinstance(example, bool):
        return "true" if example else "false"
    if "enum" in operation.arguments["properties"].get(argument, {}):
        return str(example)
    return ORDINARY


@functools.cache
def value_names() -> set[str]:
    """All that a case may call a value."""
    names = {ORDINARY, "true", "false", *values()}
    for operation in operations().values():
        for schema in operation.arguments["properties"].values():
            names.update(str(each) for each in schema.get("enum", []))
    for cases in read_toml(CONTRACTS / "exploring.toml")["cases"].values():
        names.update(cases)
    return names


def _targets(operation: Operation) -> Json:
    """The names that the ground of every world gives."""
    names: Json = {}
    for role, entity in operation.targets.items():
        if not names:
            names[role] = "target"
        else:
            names[role] = "other" if entity == "pane" else "elsewhere"
    return names


def _variables(text: str) -> Json:
    return {"value": text, "quoted": shlex.quote(text), "capitals": text.upper()}


def _filled(steps: Sequence[ScenarioStep | Action], variables: Json) -> list[Any]:
    filled = []
    for step in steps:
        each = fill_step(step, variables)
        if isinstance(step, TmuxStep | Action):
            words = []
            for word in step.tmux:
                words.append(literal(fill(word, variables)) if VARIABLE.search(word) else word)
            each = replace(each, tmux=words)
        filled.append(each)
    return filled


def _outcome(operation: Operation, world: World, choice: Choice) -> Outcome:
    outcomes = [world.outcome_of(operation)]
    outcomes.append(operation.trial.get("expect", Expect()).outcome or "success")
    value = choice.value if choice.varied != IN_TMUX else None
    if value and value.name not in operation.trial.get("must_take", []):
        outcomes.append(value.outcome)
    return max(outcomes, key=MILDEST_FIRST.index)
