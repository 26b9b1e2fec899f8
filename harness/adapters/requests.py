"""Fill an adapter's request templates: "{name}", or "{name|encoder}"."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from harness.contract.operations import Operation
from harness.model.tmux import ENTITIES, Entity
from harness.model.wire import strings_in
from harness.support.errors import did_you_mean
from harness.support.files import Json

PLACEHOLDER = re.compile(r"(?<!#)\{([a-z_]+(?:\.[a-z_]+)?)(?:\|(\w+))?\}")
ENCODERS: dict[str, Callable[[Any], Any]] = {
    "milliseconds": lambda seconds: round(seconds * 1000),
    "whole": math.ceil,
    "newline": lambda text: f"{text}\n",
    "regex": lambda text: re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text),
    "text": str,
    "argv": lambda command: [command] if command.isalpha() else ["sh", "-c", command],
}
_ABSENT = object()


class NotInTable(Exception):
    """The port has no word for this value."""


def target_placeholders(operation: Operation) -> dict[str, tuple[str, Entity, str]]:
    """Each placeholder for a target: whose it is, of which entity, and which part of that."""
    known: dict[str, tuple[str, Entity, str]] = {}
    for role in list(operation.targets)[:1]:
        # {window.id} is the window that the first target is in, or has.
        for entity in ENTITIES:
            known[f"{entity}.id"] = role, entity, "id"
            known[f"{entity}.handle"] = role, entity, "handle"
        known["session.name"] = role, "session", "name"
        known["window.index"] = role, "window", "index"
    for role, entity in operation.targets.items():
        known[f"{role}.id"] = role, entity, "id"
        known[f"{role}.handle"] = role, entity, "handle"
        if entity == "session":
            known[f"{role}.name"] = role, entity, "name"
    return known


def placeholders_in(template: Any) -> set[str]:
    return {name for text in strings_in(template) for name, _ in PLACEHOLDER.findall(text)}


def fill(template: Any, values: Mapping[str, Any], tables: Json | None = None) -> Any:
    """The template with values in place. A key or item whose value was not given is left out."""
    if isinstance(template, dict):
        members = {key: fill(each, values, tables) for key, each in template.items()}
        return {key: each for key, each in members.items() if each is not _ABSENT}
    if isinstance(template, list):
        items = [fill(each, values, tables) for each in template]
        return _ABSENT if any(item is _ABSENT for item in items) else items
    if not isinstance(template, str):
        return template
    if not placeholders_in(template) <= values.keys():
        return _ABSENT

    def encoded(found: re.Match[str]) -> Any:
        value, encoder = values[found[1]], found[2]
        if encoder in (tables or {}):
            table = (tables or {})[encoder]
            key = str(value).lower() if isinstance(value, bool) else value
            if key not in table:
                raise NotInTable(f"it has no {found[1]} {value!r}")
            return table[key]
        return ENCODERS[encoder](value) if encoder else value

    if whole := PLACEHOLDER.fullmatch(template):
        return encoded(whole)
    return PLACEHOLDER.sub(lambda found: str(encoded(found)), template)


def problem_with(template: Any, operation: Operation, tables: Json) -> tuple[str, str] | None:
    """The cause and the next step, if the template names what the operation does not have."""
    arguments = operation.arguments["properties"]
    allowed = {*arguments.keys() - operation.targets.keys(), *target_placeholders(operation)}
    if operation.is_listing:
        allowed.add("page")
    if operation.is_batch:
        allowed |= {"calls", "call_arguments"}
    for text in strings_in(template):
        for name, encoder in PLACEHOLDER.findall(text):
            if name not in allowed:
                return f"{operation.name} has no placeholder {{{name}}}", did_you_mean(
                    name, allowed
                )
            if encoder and encoder not in ENCODERS and encoder not in tables:
                return f"unknown encoder {encoder!r}", did_you_mean(encoder, [*ENCODERS, *tables])
            is_number = arguments.get(name, {}).get("type") in ("number", "integer")
            if encoder in ("milliseconds", "whole") and not is_number:
                return f"{encoder!r} does not suit {{{name}}}", "Remove the encoder."
            if encoder in ("regex", "argv") and is_number:
                return f"{encoder!r} does not suit {{{name}}}", "Remove the encoder."
    return None
