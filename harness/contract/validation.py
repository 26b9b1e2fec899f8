"""Find the mistakes in a scenario's file, and say where each is and how to mend it.

This reads the file's JSON and not our classes, which drop a key that is in the wrong place.
"""

from pathlib import Path

import msgspec

from harness.contract.operations import operations
from harness.contract.traps import traps
from harness.contract.variables import VARIABLE
from harness.model.scenario import STEP_KINDS, scenario_from_json
from harness.model.stored import wrong_shape
from harness.model.wire import strings_in
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.schemas import invalid_key, validate_file, validate_part

_RUN_TIME_VARIABLES = {"n", "project", "home", "socket"}

KeyPath = list[str | int]  # the keys and indexes that lead to a value in the file

_ACTIONS_AT_A_COMMAND = ("stall", "fail_command", "stop_tmux", "reject")


def validate_scenario(document: Json, path: Path) -> None:
    """Raise InvalidFile for the first mistake. The case's variables are filled in already."""
    # The schema comes first, so that the checks below can trust the types of what they read.
    validate_file(document, "scenario", path)
    trap = document.get("trap")
    if trap is not None and trap not in traps():
        raise invalid_key(path, ["trap"], f"unknown trap {trap!r}", did_you_mean(trap, traps()))
    names: set[str] = set()  # that the steps so far have given
    for index, step in enumerate(document["steps"]):
        place: KeyPath = ["steps", index]
        _check_kind(step, path, place)
        if "op" in step:
            _check_operation(step, path, place)
        _check_disturbance(step, path, place)
        _check_answer(step, path, place)
        _check_keys_suit_kind(step, path, place)
        _check_names(step, names, path, place)
        names.add(step.get("as", ""))
        names.update(step.get("names", {}))
    # JSON Schema takes 2.0 for an integer, and our classes do not.
    try:
        scenario_from_json(document)
    except msgspec.ValidationError as error:
        raise wrong_shape(path, error, "Correct that value.") from None


def _check_kind(step: Json, path: Path, place: KeyPath) -> None:
    if len(step.keys() & STEP_KINDS.keys()) != 1:
        next_step = f"Give exactly one of: {', '.join(STEP_KINDS)}."
        raise invalid_key(path, place, "a step does one thing", next_step)


def _check_operation(step: Json, path: Path, place: KeyPath) -> None:
    name = step["op"]
    if name not in operations():
        cause = f"unknown operation {name!r}"
        raise invalid_key(path, [*place, "op"], cause, did_you_mean(name, operations()))
    validate_part(step.get("args", {}), operations()[name].arguments, path, [*place, "args"])
    schemas = operations()[name].argument_schemas
    numbers = [each for each, schema in schemas.items() if schema.get("type") == "integer"]
    for key, known in (("leave_out", list(schemas)), ("at_bound", numbers)):
        for argument in step.get(key, []):
            if argument not in known:
                cause = f"{name} has no such argument as {argument!r}"
                raise invalid_key(path, [*place, key], cause, did_you_mean(argument, known))


def _check_disturbance(step: Json, path: Path, place: KeyPath) -> None:
    """A stalled tmux answers nobody, so the harness can give it nothing until it has resumed."""
    disturbance = step.get("disturb", {})
    if disturbance and "op" not in step:
        next_step = "Move it to a step with `op`."
        raise invalid_key(path, [*place, "disturb"], "only a call can be disturbed", next_step)
    actions = disturbance.get("actions", [])
    stalls = any("stall" in action for action in actions)
    if disturbance.get("each") and (stalls or not disturbance.get("after")):
        cause = "`each` needs an `after` of 1 or more, and no stall"
        raise invalid_key(path, [*place, "disturb"], cause, "Give `after`, or leave `each` out.")
    if "at" in disturbance:
        if disturbance.keys() & {"after", "seconds"}:
            cause = "`at` gives the point, so `after` and `seconds` cannot"
            raise invalid_key(path, [*place, "disturb"], cause, "Keep only one of them.")
        if len(actions) > 1 or not actions[0].keys() <= set(_ACTIONS_AT_A_COMMAND):
            cause = f"with `at`, the only action is one of {', '.join(_ACTIONS_AT_A_COMMAND)}"
            raise invalid_key(path, [*place, "disturb"], cause, "Use `after` for other actions.")
    elif any("reject" in action for action in actions):
        cause = "`reject` does not say which commands"
        raise invalid_key(path, [*place, "disturb"], cause, 'Add at = ["send-keys"], or the like.')
    if stalls and len(actions) > 1:
        next_step = "Put the other actions in `during`, after { resume = true }."
        raise invalid_key(path, [*place, "disturb"], "a stall is the only action", next_step)
    is_stalled = stalls
    for index, action in enumerate(step.get("during", [])):
        (kind,) = action
        if kind == "resume" and not is_stalled:
            next_step = "Add disturb = { actions = [{ stall = true }] }, or take this out."
            raise invalid_key(path, [*place, "during", index], "tmux is not stalled", next_step)
        if kind in ("tmux", "feed", "stop_tmux") and is_stalled:
            next_step = "Put { resume = true } before it."
            raise invalid_key(path, [*place, "during", index], "tmux is stalled here", next_step)
        is_stalled = is_stalled and kind != "resume"
    if is_stalled:
        next_step = "End `during` with { resume = true }."
        raise invalid_key(path, [*place, "disturb"], "tmux is never resumed", next_step)


def _check_answer(step: Json, path: Path, place: KeyPath) -> None:
    place = [*place, "expect", "answer"]
    for selector in step.get("expect", {}).get("answer", {}):
        if not selector.startswith("$"):
            next_step = f'Write "$.{selector}", with the quotes.'
            raise invalid_key(path, place, f"{selector!r} is no path", next_step)
        if not _is_jsonpath(selector):
            next_step = 'Write one such as "$.panes[0].id".'
            raise invalid_key(path, place, f"{selector!r} is not JSONPath", next_step)


def _is_jsonpath(selector: str) -> bool:
    import jsonpath  # slow to import, and few scenarios need it

    try:
        jsonpath.compile(selector)
    except jsonpath.JSONPathError:
        return False
    return True


def _check_keys_suit_kind(step: Json, path: Path, place: KeyPath) -> None:
    if "tool" in step and "args" in step:
        cause = "a step with `tool` takes no `args`"
        raise invalid_key(path, [*place, "args"], cause, "Call it `arguments`.")
    if "op" in step and "arguments" in step:
        cause = "a step with `op` takes no `arguments`"
        raise invalid_key(path, [*place, "arguments"], cause, "Call it `args`.")


def _check_names(step: Json, known: set[str], path: Path, place: KeyPath) -> None:
    """Each name that the step uses, as a target or in a {{variable}}, must have been given."""
    used = set(_names_of_targets(step))
    for text in strings_in(step):
        for variable in VARIABLE.findall(text):
            used.add(variable.partition(".")[0])
    if unknown := used - known - _RUN_TIME_VARIABLES:
        name = min(unknown)
        next_step = f"Name one with `as`, or set it in [cases]. {did_you_mean(name, known)}"
        raise invalid_key(path, place, f"no earlier step is named {name!r}", next_step)


def _names_of_targets(step: Json) -> list[str]:
    names = []
    for part in [step, *step.get("during", []), *step.get("disturb", {}).get("actions", [])]:
        if "feed" in part:
            names.append(part["feed"]["pane"])
    for key in ("attach", "inside"):
        if key in step:
            names.append(step[key])
    if "op" not in step:
        return names
    for role in operations()[step["op"]].targets:
        target = step["args"][role]
        if isinstance(target, str):
            names.append(target)
        elif "of" in target:
            names.append(target["of"])
    return names
