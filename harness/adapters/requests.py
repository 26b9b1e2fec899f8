"""Fill an adapter's request templates: "{name}", or "{name|encoder}"."""

import math
import re
import urllib.parse
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from harness.contract.operations import Operation
from harness.model.tmux import ENTITIES, Entity
from harness.model.wire import strings_in
from harness.support.errors import did_you_mean
from harness.support.files import Json

# After a "#", the braces belong to one of tmux's formats, such as #{pane_id}.
PLACEHOLDER = re.compile(r"(?<!#)\{(?P<name>[a-z_]+(?:\.[a-z_]+)?)(?:\|(?P<encoder>\w+))?\}")
ENCODERS: dict[str, Callable[[Any], Any]] = {
    "milliseconds": lambda seconds: round(seconds * 1000),
    "whole": math.ceil,
    "newline": lambda text: f"{text}\n",
    "regex": lambda text: re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text),
    "text": str,
    "uri": lambda value: urllib.parse.quote(str(value), safe=""),
    "argv": lambda command: [command] if command.isalpha() else ["sh", "-c", command],
}
_ABSENT = object()  # what a template becomes if one of its values was not given


class NotInTable(Exception):
    """The port has no word for this value."""


class TargetPart(NamedTuple):
    """What a placeholder such as {window.id} stands for."""

    role: str  # the operation's argument that names the target
    entity: Entity  # the target itself, or the pane, window or session that goes with it
    part: str  # "id", "handle", "name" or "index"


class TemplateProblem(NamedTuple):
    """Why a template or a selector in a surface cannot be used."""

    cause: str
    next_step: str


def target_placeholders(operation: Operation) -> dict[str, TargetPart]:
    """The placeholders that the operation has for its targets, by name."""
    if not operation.targets:
        return {}
    known = {}
    # {window.id} is the window that the first target is in, or has.
    first = next(iter(operation.targets))
    for entity in ENTITIES:
        known[f"{entity}.id"] = TargetPart(first, entity, "id")
        known[f"{entity}.handle"] = TargetPart(first, entity, "handle")
    known["session.name"] = TargetPart(first, "session", "name")
    known["window.index"] = TargetPart(first, "window", "index")
    for role, entity in operation.targets.items():
        known[f"{role}.id"] = TargetPart(role, entity, "id")
        known[f"{role}.handle"] = TargetPart(role, entity, "handle")
        if entity == "session":
            known[f"{role}.name"] = TargetPart(role, entity, "name")
    return known


def placeholders_in(template: Any) -> set[str]:
    """The names of the placeholders in a JSON value, at any depth."""
    names = set()
    for text in strings_in(template):
        for name, _ in PLACEHOLDER.findall(text):
            names.add(name)
    return names


def fill(template: Any, values: Mapping[str, Any], tables: Json | None = None) -> Any:
    """The template with values in place. A key whose value was not given is left out."""
    if isinstance(template, dict):
        members = {key: fill(each, values, tables) for key, each in template.items()}
        return {key: each for key, each in members.items() if each is not _ABSENT}
    if isinstance(template, list):
        items = [fill(each, values, tables) for each in template]
        # A list that lacks an item would mean something else, so all of it is left out.
        return _ABSENT if _ABSENT in items else items
    if not isinstance(template, str):
        return template
    if not placeholders_in(template) <= values.keys():
        return _ABSENT
    # A placeholder that stands alone keeps its value's type. Within other text, it becomes text.
    if whole := PLACEHOLDER.fullmatch(template):
        return _encoded(whole, values, tables or {})
    return PLACEHOLDER.sub(lambda found: str(_encoded(found, values, tables or {})), template)


def _encoded(placeholder: re.Match[str], values: Mapping[str, Any], tables: Json) -> Any:
    """The placeholder's value, after its encoder or table."""
    name, encoder = placeholder.group("name", "encoder")
    value = values[name]
    if not encoder:
        return value
    if encoder not in tables:
        return ENCODERS[encoder](value)
    # The keys of a TOML table are always text.
    key = str(value).lower() if isinstance(value, bool) else value
    if key not in tables[encoder]:
        raise NotInTable(f"it has no {name} {value!r}")
    return tables[encoder][key]


def problem_with(template: Any, operation: Operation, tables: Json) -> TemplateProblem | None:
    """The first placeholder or encoder in the template that the operation cannot use."""
    arguments = operation.arguments["properties"]
    allowed = _placeholders_allowed(operation)
    for text in strings_in(template):
        for name, encoder in PLACEHOLDER.findall(text):
            if name not in allowed:
                cause = f"{operation.name} has no placeholder {{{name}}}"
                return TemplateProblem(cause, did_you_mean(name, allowed))
            if encoder and encoder not in ENCODERS and encoder not in tables:
                advice = did_you_mean(encoder, [*ENCODERS, *tables])
                return TemplateProblem(f"unknown encoder {encoder!r}", advice)
            is_number = arguments.get(name, {}).get("type") in ("number", "integer")
            unsuitable = ("regex", "argv") if is_number else ("milliseconds", "whole")
            if encoder in unsuitable:
                cause = f"{encoder!r} does not suit {{{name}}}"
                return TemplateProblem(cause, "Remove the encoder.")
    return None


def _placeholders_allowed(operation: Operation) -> set[str]:
    # A target is given by one of its parts, such as {pane.id}, and never as {pane}.
    allowed = set(operation.arguments["properties"]) - set(operation.targets)
    allowed.update(target_placeholders(operation))
    if operation.is_listing:
        allowed.add("page")
    if operation.is_batch:
        allowed |= {"calls", "call_arguments"}
    return allowed
