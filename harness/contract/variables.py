"""A scenario's {{variables}}."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from harness.model.stored import Record, from_json, to_json

R = TypeVar("R", bound=Record)

VARIABLE = re.compile(r"\{\{([\w.]+)\}\}")


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    """Replace each {{variable}} that is known. One that stands alone keeps its value's type."""
    if isinstance(value, list):
        return [fill(each, variables) for each in value]
    if isinstance(value, dict):
        if value.keys() == {"repeat", "times"} and value["times"] in range(1_000_000):
            return str(value["repeat"]) * int(value["times"])
        return {key: fill(each, variables) for key, each in value.items()}
    if not isinstance(value, str) or "{{" not in value:
        return value
    if (whole := VARIABLE.fullmatch(value)) and whole[1] in variables:
        return variables[whole[1]]
    return VARIABLE.sub(lambda found: str(variables.get(found[1], found[0])), value)


def fill_step(step: R, variables: Mapping[str, Any]) -> R:
    """Like `fill`, for a step or a part of one."""
    return from_json(fill(to_json(step), variables), type(step))
