"""Settle the calls whose arguments depend on what a tool's own schema says.

A step may leave an argument out, or give it at a bound. Only the running server can say whether
its tool does without that argument, what the default is, and where the bounds lie.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.adapters import published, requests
from harness.adapters.published import PublishedSchema
from harness.adapters.support import fields_of
from harness.contract.operations import Operation, operations
from harness.model.adapter import OperationMapping, Surface
from harness.model.scenario import OperationStep
from harness.model.wire import dig
from harness.support.files import Json
from harness.support.untrusted_schema import first_error


class NoSuchCall(Exception):
    """The port's tool cannot be called in that way. The message says why."""


class _ToolArgument(NamedTuple):
    """The argument of a tool that carries one of an operation's own."""

    template: Any
    is_required: bool
    forms: list[Json]  # of its schema


def depends_on_the_schema(step: OperationStep) -> bool:
    return bool(step.leave_out or step.at_bound)


def settled(step: OperationStep, surface: Surface, tools: dict[str, Json]) -> OperationStep:
    """The step, with the values by which its call is to be judged. Raises NoSuchCall."""
    operation = operations()[step.op]
    mapping = surface.operations[step.op]
    for name in step.leave_out:
        carriers = _carriers_of(name, operation, mapping, tools)
        if name in mapping.needs or any(each.is_required for each in carriers):
            raise NoSuchCall(f"{step.op}: its tool requires `{name}`")
        if name in operation.targets:
            step = _with_no_target(step, surface)
        else:
            step = _with_default(step, name, mapping, carriers[0])
    for name, bound in step.at_bound.items():
        carrier = _carriers_of(name, operation, mapping, tools)[0]
        step = _with_number(step, name, _bound_of(carrier, name, bound))
    return step


def placeholders_for(name: str, operation: Operation) -> set[str]:
    """The placeholders by which a mapping sends that argument or target."""
    if name not in operation.targets:
        return {name}
    parts = requests.target_placeholders(operation)
    return {placeholder for placeholder, part in parts.items() if part.role == name}


def _carriers_of(
    name: str, operation: Operation, mapping: OperationMapping, tools: dict[str, Json]
) -> list[_ToolArgument]:
    wanted = placeholders_for(name, operation)
    carriers = []
    for call in mapping.calls:
        schema = PublishedSchema(dig(tools, call.tool, "inputSchema"))
        for key, template in call.arguments.items():
            used = requests.placeholders_in(template)
            if not used & wanted:
                continue
            if used - wanted or isinstance(template, dict) or not call.calls_a_tool:
                raise NoSuchCall(f"{operation.name}: `{name}` is only a part of an argument")
            forms = schema.forms(schema.root)
            is_required = any(key in published.required_by(form) for form in forms)
            carriers.append(_ToolArgument(template, is_required, schema.place([key]).forms))
    if not carriers:
        raise NoSuchCall(f"{operation.name}: its tool is not given `{name}`")
    return carriers


def _with_no_target(step: OperationStep, surface: Surface) -> OperationStep:
    """A port that promises to take the current thing may no longer refuse."""
    declared = surface.conventions.get("no_target")
    may_refuse = step.expect.outcome == "either"
    if declared == "current-always" or (declared == "current" and may_refuse):
        return replace(step, expect=replace(step.expect, outcome=None))
    return step


def _with_default(
    step: OperationStep, name: str, mapping: OperationMapping, carrier: _ToolArgument
) -> OperationStep:
    operation = operations()[step.op]
    if name not in step.args:
        return step  # the scenario judges it as plain tmux would do it with no such value
    stated = published.default_in(carrier.forms)
    is_a_number = operation.argument_schemas[name].get("type") in ("integer", "number")
    if is_a_number and name in mapping.left_out:
        return _with_number(step, name, mapping.left_out[name])
    # Many servers write 0 for "not given", which is no promise to do nothing.
    if is_a_number and stated and _sends_it_as_it_is(carrier, name):
        return _with_number(step, name, stated)

    if operation.takes_any_text(name):
        return _with_text(step, name, mapping, carrier)

    # The step's expectations are for its own value, so it is played only if that is the default.
    if name in mapping.left_out:
        is_the_default = step.args[name] == mapping.left_out[name]
    else:
        is_the_default = requests.fill(carrier.template, step.args, mapping.tables) == stated
    if not is_the_default:
        raise NoSuchCall(f"{step.op}: nothing says that this is the default of `{name}`")
    return step


def _with_text(
    step: OperationStep, name: str, mapping: OperationMapping, carrier: _ToolArgument
) -> OperationStep:
    stated = mapping.left_out.get(name) or published.default_in(carrier.forms)
    if stated and isinstance(stated, str) and _sends_it_as_it_is(carrier, name):
        return replace(step, args=step.args | {name: stated})
    # A hint is only a wish. The reply has to say what the port chose.
    if name in operations()[step.op].hints and "buffer" in fields_of(mapping):
        return step
    raise NoSuchCall(f"{step.op}: nothing says what the default of `{name}` is")


def _bound_of(carrier: _ToolArgument, name: str, bound: str) -> Any:
    if _sends_it_as_it_is(carrier, name):
        for form in carrier.forms:
            if bound in form:
                return form[bound]
    raise NoSuchCall(f"its schema gives `{name}` no {bound}")


def _sends_it_as_it_is(carrier: _ToolArgument, name: str) -> bool:
    """Whether the tool's number means what ours does. With another encoder its unit may differ."""
    return carrier.template in (f"{{{name}}}", f"{{{name}|whole}}")


def _with_number(step: OperationStep, name: str, number: Any) -> OperationStep:
    schema = operations()[step.op].argument_schemas[name]
    if first_error(schema, number) or (name == "timeout" and not _suits_a_wait(number)):
        raise NoSuchCall(f"{step.op}: the contract does not try `{name}` at {number!r}")
    if schema["type"] == "integer":
        number = int(number)  # a schema may write 500.0
    return replace(step, args=step.args | {name: number})


def _suits_a_wait(seconds: float) -> bool:
    """What is waited for may come 4 s late on a busy machine, and a failure waits it all out."""
    return 5 <= seconds <= 60
