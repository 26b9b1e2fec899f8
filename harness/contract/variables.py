"""Fill in the {{variables}} of a scenario."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from harness.model.scenario import ScenarioStep, step_from_json
from harness.model.stored import Record, from_json, to_json
from harness.support.files import Json

R = TypeVar("R", bound=Record)

VARIABLE = re.compile(r"\{\{([\w.]+)\}\}")
_REPEAT_COUNTS = range(1_000_000)


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    """A copy of some JSON, with each {{variable}} that is known replaced.

    A table such as `{ repeat = "x", times = 80 }` becomes the long text that it stands for.
    """
    if isinstance(value, str):
        return _fill_text(value, variables)
    if isinstance(value, list):
        return [fill(each, variables) for each in value]
    if not isinstance(value, dict):
        return value
    # With any other `times` the table is left as it is, for the schema to reject.
    if value.keys() == {"repeat", "times"} and value["times"] in _REPEAT_COUNTS:
        return str(value["repeat"]) * int(value["times"])
    return {key: fill(each, variables) for key, each in value.items()}


def _fill_text(text: str, variables: Mapping[str, Any]) -> Any:
    if "{{" not in text:
        return text
    # A variable that stands alone keeps its value's type, so that a case can give a number.
    alone = VARIABLE.fullmatch(text)
    if alone and alone[1] in variables:
        return variables[alone[1]]
    return VARIABLE.sub(lambda found: str(variables.get(found[1], found[0])), text)


def fill_step(step: R, variables: Mapping[str, Any]) -> R:
    """Like `fill`, for a step or a part of one."""
    return from_json(fill(to_json(step), variables), type(step))


def steps_from_tables(tables: list[Json]) -> list[ScenarioStep]:
    """The steps that a file of the contract lists. Their variables are filled in later."""
    return [step_from_json(table) for table in fill(tables, {})]
