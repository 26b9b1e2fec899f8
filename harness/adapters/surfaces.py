"""Load a surface, and check what its JSON Schema cannot.

The checks work on the merged tables of TOML, so that each error can name a key of the file.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness.adapters import requests, selectors
from harness.adapters.surface_layers import CALL_KEYS, layers_of, merge_layers, without_calls
from harness.contract.operations import Operation, operations
from harness.model.adapter import Surface
from harness.model.stored import from_json, wrong_shape
from harness.support.errors import InvalidFile, did_you_mean
from harness.support.files import Json
from harness.support.schemas import invalid_key, own_schema, validate_part
from harness.support.versions import release_order

INLINE = "inline"  # the name of a surface that is a table of its port.toml
_LAUNCH_PLACEHOLDERS = {"socket", "socket_name", "tmux", "home", "tmp", "project"}


@dataclass(frozen=True)
class _KeyInFile:
    """Where a value stands in a surface's file, for the error if it is wrong."""

    file: Path
    keys: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "_KeyInFile":
        return _KeyInFile(self.file, (*self.keys, *keys))

    def error(self, cause: str, next_step: str) -> InvalidFile:
        return invalid_key(self.file, self.keys, cause, next_step)

    def validate_table(self, table: Json, schema_by_key: Json) -> None:
        """Raise InvalidFile unless the table has only these keys, each with a fitting value."""
        schema = {"properties": schema_by_key, "additionalProperties": False}
        validate_part(table, schema, self.file, self.keys)


def load_surface(
    path: Path, inline: Json | None = None, default_base: Path | None = None
) -> Surface:
    """A surface file, or the [surface] table of the port.toml at `path`, ready for use.

    It extends `default_base`, unless it names a base itself.
    """
    data = merge_layers(layers_of(path, inline, default_base))
    if inline is None:
        data["name"] = path.stem
        top = _KeyInFile(path)
    else:
        data["name"] = INLINE
        top = _KeyInFile(path).at("surface")
    records = data.pop("records")
    mappings = data["operations"]
    for name, entry in mappings.items():
        mappings[name] = _mapping(operations()[name], entry, records, top.at("operations", name))
    _check_launch(data["launch"], top.at("launch"))
    _check_errors(data["errors"], top.at("errors"))
    _check_conventions(data["conventions"], top.at("conventions"))
    if release_order(data.setdefault("since", "0.0")) is None:
        raise top.at("since").error("not a version", "Write one such as 0.1.0.")
    try:
        return from_json(data, Surface)
    except msgspec.ValidationError as error:
        raise wrong_shape(path, error, "Correct that value.") from None


def _check_launch(launch: Json, where: _KeyInFile) -> None:
    if unknown := requests.placeholders_in(launch) - _LAUNCH_PLACEHOLDERS:
        name = min(unknown)
        cause = f"unknown placeholder {{{name}}}"
        raise where.error(cause, did_you_mean(name, _LAUNCH_PLACEHOLDERS))
    reads = [name for name, operation in operations().items() if operation.kind == "read"]
    for key, allowed in (("warm_up", reads), ("not_reused_after", list(operations()))):
        for name in launch.get(key, []):
            if name not in allowed:
                kind = "an operation that only reads" if name in operations() else "an operation"
                raise where.at(key).error(f"{name!r} is not {kind}", did_you_mean(name, allowed))


def _check_errors(errors: Json, where: _KeyInFile) -> None:
    for key in ("code", "effects", "retry"):
        if key in errors and (problem := selectors.problem_with(errors[key], {})):
            raise where.at(key).error(*problem)
    for key, other in (
        ("gone", "code"),
        ("effects", "no_effect"),
        ("no_effect", "effects"),
        ("retry_means", "retry"),
    ):
        if key in errors and other not in errors:
            raise where.at(key).error(f"it means nothing without `{other}`", f"Add `{other}`.")


def _check_conventions(conventions: Json, where: _KeyInFile) -> None:
    """The schema lists the general conventions, and each operation may add its own."""
    known = dict(own_schema("surface")["properties"]["conventions"]["properties"])
    for operation in operations().values():
        for name, choices in operation.variants.items():
            known[name] = {"enum": list(choices)}
    where.validate_table(conventions, known)


def _mapping(operation: Operation, entry: Json, records: Json, where: _KeyInFile) -> Json:
    """An operation's table, checked, and with a list of `calls` even if it states only one."""
    own_call = {key: entry[key] for key in CALL_KEYS if key in entry}
    if "calls" in entry and own_call:
        raise where.error("it has `calls` and a call of its own", "Keep one of them.")
    for argument, limit in entry.get("limits", {}).items():
        _check_limit(operation, argument, limit, where.at("limits", argument))
    if "defaults" in entry:
        _check_defaults(operation, entry["defaults"], where.at("defaults"))
    if "left_out" in entry:
        where.at("left_out").validate_table(entry["left_out"], operation.argument_schemas)
    if "method" in own_call:
        if "tool" in own_call:
            raise where.error("it has both `tool` and `method`", "Keep one of them.")
        own_call["tool"] = own_call["method"]
    calls = []
    for index, stated in enumerate(entry.get("calls", [own_call])):
        where_called = where.at("calls", index) if "calls" in entry else where
        call = _with_record(stated, records, where_called)
        _check_call(operation, call, entry.get("tables", {}), where_called)
        calls.append(call)
    return {**without_calls(entry), "calls": calls}


def _with_record(call: Json, records: Json, where: _KeyInFile) -> Json:
    """The call, with the selectors of the [records] table that it names added to its `result`."""
    if "record" not in call:
        return call
    name = call["record"]
    if name not in records:
        raise where.at("record").error(f"there is no [records.{name}]", did_you_mean(name, records))
    return {**call, "result": records[name] | call.get("result", {})}


def _check_defaults(operation: Operation, defaults: Json, where: _KeyInFile) -> None:
    """Only an optional argument may have a default."""
    optional = dict(operation.arguments["properties"])
    for required in operation.arguments["required"]:
        del optional[required]
    where.validate_table(defaults, optional)


def _check_limit(operation: Operation, argument: str, limit: Json, where: _KeyInFile) -> None:
    arguments = operation.arguments["properties"]
    if argument not in arguments:
        cause = f"{operation.name} has no argument {argument!r}"
        raise where.error(cause, did_you_mean(argument, arguments))
    try:
        re.compile(limit.get("pattern", ""))
    except re.error as error:
        raise where.at("pattern").error(f"not a regular expression: {error}", "Mend it.") from None


def _check_call(operation: Operation, call: Json, tables: Json, where: _KeyInFile) -> None:
    if "tool" not in call:
        raise where.error("no tool is named", "Add `tool`, or declare it in [gaps].")
    if problem := requests.problem_with(call.get("arguments", {}), operation, tables):
        raise where.at("arguments").error(*problem)
    result = call.get("result", {})
    if operation.is_listing and operation.about not in result:
        cause = f"a listing's result must map `{operation.about}`"
        raise where.at("result").error(cause, "Add it, with `rows` to find the rows.")
    fields = operation.result["properties"]
    for field in result:
        if field not in fields:
            cause = f"{operation.name} has no result field {field!r}"
            raise where.at("result").error(cause, did_you_mean(field, fields))
    for field, selector in call.get("summary", {}).items():
        if field not in operation.summary_schemas:
            cause = f"{operation.name} has no summary field {field!r}"
            raise where.at("summary").error(cause, did_you_mean(field, operation.summary_schemas))
        _check_selector(operation, selector, tables, where.at("summary", field))
    for key in ("rows", "within", "next_page"):
        if key in call:
            _check_selector(operation, call[key], tables, where.at(key))
    for field, selector in result.items():
        _check_selector(operation, selector, tables, where.at("result", field))


def _check_selector(operation: Operation, selector: str, tables: Json, where: _KeyInFile) -> None:
    if problem := selectors.problem_with(selector, tables):
        raise where.error(*problem)
    if problem := requests.problem_with(selectors.parameters_in(selector), operation, {}):
        raise where.error(*problem)
