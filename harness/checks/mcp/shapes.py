"""Our own schemas for what a server sends, from contracts/messages/."""

import functools
import re
from typing import Any, NamedTuple

from harness.findings.finding import Finding, Where, broken, held
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS
from harness.support.text import fold

# The keywords of JSON Schema that hold one schema, and those that hold a list of them.
_HOLD_ONE = ("items", "additionalProperties", "if", "then")
_HOLD_SEVERAL = ("allOf", "anyOf")


@functools.cache
def _source() -> Json:
    return read_toml(CONTRACTS / "messages" / "server.toml")


def result_shape(method: str) -> str:
    return str(_source()["results"].get(method, "Result"))


def params_shape(method: str) -> str:
    return str(_source()["notifications"].get(method, "Params"))


def _expand(node: Json | str, revision: str) -> Json:
    """Plain JSON Schema for one revision. Shapes are inlined, which validates faster than $ref."""
    if isinstance(node, str):
        # A name with a capital is one of our shapes. Any other is a type of JSON's.
        if node[0].isupper():
            return _expand(_source()["shapes"][node], revision)
        return {"type": node}
    if not node.get("since", revision) <= revision <= node.get("until", revision):
        return {}  # this revision does not have it, so anything goes
    schema = {key: value for key, value in node.items() if key not in ("since", "until")}
    for key, value in schema.items():
        if key in _HOLD_ONE:
            schema[key] = _expand(value, revision)
        elif key in _HOLD_SEVERAL:
            schema[key] = [_expand(each, revision) for each in value]
        elif key == "properties":
            schema[key] = {name: _expand(each, revision) for name, each in value.items()}
    return schema


@functools.cache
def _validator(shape: str, revision: str) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(_expand(shape, revision))


class Misfit(NamedTuple):
    """The first place in which a value does not have its shape."""

    place: str  # a JSONPath with no indexes, so that it is the same in every run
    problem: str


def misfit(shape: str, revision: str, value: Any) -> Misfit | None:
    """Where and why `value` does not have the shape."""
    error = next(_validator(shape, revision).iter_errors(value), None)
    if error is None:
        return None
    if error.validator == "required":
        why = error.message
    elif error.validator == "anyOf":
        why = "it has none of the forms allowed"
    else:
        why = f"expected {error.validator} {error.validator_value}"
    return Misfit(without_indexes(error.json_path), why)


def without_indexes(json_path: str) -> str:
    return fold(re.sub(r"\[\d+\]", "[*]", json_path), 100)


def fits_shape(clause: str, where: Where, found: Misfit | None, subject: str = "") -> Finding:
    if found is None:
        return held(clause, where)
    return broken(clause, where, "malformed", found.place, subject=subject, problem=found.problem)
