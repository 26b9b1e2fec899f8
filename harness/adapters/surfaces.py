"""Surfaces: the launch settings and tool vocabulary of a range of releases."""

import copy
import functools
import re
from pathlib import Path

import msgspec

from harness.adapters import requests, selectors
from harness.contract.operations import operations
from harness.model.adapter import Surface
from harness.model.stored import from_json, wrong_shape
from harness.support.errors import did_you_mean
from harness.support.files import Json, read_text, read_toml
from harness.support.paths import PORTS
from harness.support.schemas import invalid_key, own_schema, validate_file, validate_part
from harness.support.versions import release_order

INLINE = "inline"  # the name of a surface that is a table of its port.toml
_CALL_KEYS = ("tool", "arguments", "payload", "rows", "within", "next_page", "record", "result")
_TABLES = ("launch", "errors", "conventions", "records", "gaps", "unjudged")
_LAUNCH_PLACEHOLDERS = {"socket", "socket_name", "tmux", "home", "tmp", "project"}


def load_surface(
    path: Path, inline: Json | None = None, default_base: Path | None = None
) -> Surface:
    """A surface file, or the [surface] table of the port.toml at `path`, ready for use.

    It extends `default_base`, unless it names a base itself.
    """
    merged: Json = {table: {} for table in (*_TABLES, "operations")}
    for _, layer in reversed(layers_of(path, inline, default_base)):
        merged = _merge(merged, layer)
    place: list[str | int] = ["surface"] if inline is not None else []
    merged["name"] = path.stem if inline is None else INLINE
    records = merged.pop("records")
    if not merged["unjudged"]:
        del merged["unjudged"]
    merged["operations"] = {
        name: _finish_operation(name, entry, records, path, [*place, "operations", name])
        for name, entry in merged["operations"].items()
    }
    for name in sorted(requests.placeholders_in(merged["launch"]) - _LAUNCH_PLACEHOLDERS):
        cause = f"unknown placeholder {{{name}}}"
        raise invalid_key(path, [*place, "launch"], cause, did_you_mean(name, _LAUNCH_PLACEHOLDERS))
    _check_named_operations(merged["launch"], path, [*place, "launch"])
    if problem := "code" in merged["errors"] and selectors.problem_with(
        merged["errors"]["code"], {}
    ):
        raise invalid_key(path, [*place, "errors", "code"], *problem)
    _check_conventions(merged["conventions"], path, [*place, "conventions"])
    if release_order(merged.setdefault("since", "0.0")) is None:
        raise invalid_key(path, [*place, "since"], "not a version", "Write one such as 0.1.0.")
    try:
        return from_json(merged, Surface)
    except msgspec.ValidationError as error:
        raise wrong_shape(path, error, "Correct that value.") from None


def _check_named_operations(launch: Json, path: Path, place: list[str | int]) -> None:
    reads = [name for name, operation in operations().items() if operation.kind == "read"]
    for key, allowed in (("warm_up", reads), ("not_reused_after", list(operations()))):
        for name in launch.get(key, []):
            if name not in allowed:
                kind = "an operation that only reads" if name in operations() else "an operation"
                cause = f"{name!r} is not {kind}"
                raise invalid_key(path, [*place, key], cause, did_you_mean(name, allowed))


def _check_conventions(conventions: Json, path: Path, place: list[str | int]) -> None:
    known = dict(own_schema("surface")["properties"]["conventions"]["properties"])
    for operation in operations().values():
        known |= {name: {"enum": list(choices)} for name, choices in operation.variants.items()}
    validate_part(conventions, {"properties": known, "additionalProperties": False}, path, place)


@functools.lru_cache(maxsize=32)
def _checked(path: Path, text: str) -> Json:
    """Several surfaces extend one base. `text` keeps an edited file from counting as checked."""
    own = read_toml(path)
    validate_file(own, "surface", path)
    return own


def layers_of(
    path: Path, inline: Json | None = None, default_base: Path | None = None
) -> list[tuple[Path, Json]]:
    """Each file and what it states, from this one to the last that it extends."""
    layers = [(path, _layer(path, inline))]
    while True:
        path, own = layers[-1]
        files = tuple(file for file, _ in layers)
        if "extends" in own:
            base = _base_path(path, own["extends"], files)
        elif default_base and all(file.parent == files[0].parent for file in files):
            base, default_base = default_base, None
        else:
            return layers
        layers.append((base, _layer(base, None)))


def _layer(path: Path, inline: Json | None) -> Json:
    if inline is None and path.name == "port.toml":
        inline = read_toml(path).get("surface", {})
    place = ["surface"] if inline is not None else []
    if inline is None:
        own = copy.deepcopy(_checked(path, read_text(path)))
    else:
        own = inline
        validate_part(own, own_schema("surface"), path, place)
    for table in ("operations", "gaps"):
        for name in own.get(table, {}):
            if name not in operations():
                cause = f"unknown operation {name!r}"
                raise invalid_key(path, [*place, table], cause, did_you_mean(name, operations()))
    for name in own.get("gaps", {}).keys() & own.get("operations", {}).keys():
        raise invalid_key(path, [*place, "gaps", name], "it is also mapped", "Keep one of the two.")
    return own


def _base_path(path: Path, name: str, below: tuple[Path, ...]) -> Path:
    """`name` is a file beside this one, one at the top of ports/, or <port>/<surface>."""
    port, _, surface = name.rpartition("/")
    candidates = [path.parent / f"{name}.toml", PORTS / f"{name}.toml"]
    candidates.append(PORTS / port / "surfaces" / f"{surface}.toml")
    found = next((each for each in candidates if each.is_file() and each != path), None)
    if found is None or found in below:
        siblings = [each.stem for folder in (path.parent, PORTS) for each in folder.glob("*.toml")]
        cause = f"{name!r} " + ("extends this file in turn" if found else "names no surface")
        advice = did_you_mean(name, siblings)
        if (PORTS / name / "port.toml").is_file():
            advice = f'To extend that port, move `extends = "{name}"` to the top of port.toml.'
        raise invalid_key(path, ["extends"], cause, advice)
    return found


def _merge(base: Json, own: Json) -> Json:
    merged = {**base, **own}
    merged.pop("extends", None)
    for table in _TABLES:
        merged[table] = {**base[table], **own.get(table, {})}
    mapped = {name: each for name, each in base["operations"].items() if name not in merged["gaps"]}
    for name, entry in own.get("operations", {}).items():
        inherited = mapped.get(name, {})
        # Naming the tool, or the calls, starts afresh: what was said of another tool is void.
        replaced = (*_CALL_KEYS, "calls") if entry.keys() & {"tool", "calls"} else ()
        mapped[name] = {**{k: v for k, v in inherited.items() if k not in replaced}, **entry}
        merged["gaps"].pop(name, None)
    return {**merged, "operations": mapped}


def _finish_operation(
    name: str, entry: Json, records: Json, path: Path, place: list[str | int]
) -> Json:
    """Spell every operation as a list of calls, and check what a schema cannot."""
    finished = {key: value for key, value in entry.items() if key not in _CALL_KEYS}
    if "calls" in entry and any(key in entry for key in _CALL_KEYS):
        raise invalid_key(path, place, "it has `calls` and a call of its own", "Keep one of them.")
    for argument, limit in finished.get("limits", {}).items():
        _check_limit(name, argument, limit, path, [*place, "limits", argument])
    if "defaults" in finished:
        _check_defaults(name, finished["defaults"], path, [*place, "defaults"])
    finished.setdefault("calls", [{key: entry[key] for key in _CALL_KEYS if key in entry}])
    for index, call in enumerate(finished["calls"]):
        where = [*place, "calls", index] if "calls" in entry else place
        if (record := call.pop("record", None)) is not None:
            if record not in records:
                cause = f"there is no [records.{record}]"
                raise invalid_key(path, [*where, "record"], cause, did_you_mean(record, records))
            call["result"] = {**records[record], **call.get("result", {})}
        _check_call(name, call, finished.get("tables", {}), path, where)
    return finished


def _check_defaults(name: str, defaults: Json, path: Path, place: list[str | int]) -> None:
    arguments = operations()[name].arguments
    optional = dict(arguments["properties"])
    for required in arguments["required"]:
        del optional[required]
    validate_part(defaults, {"properties": optional, "additionalProperties": False}, path, place)


def _check_limit(name: str, argument: str, limit: Json, path: Path, place: list[str | int]) -> None:
    arguments = operations()[name].arguments["properties"]
    if argument not in arguments:
        cause = f"{name} has no argument {argument!r}"
        raise invalid_key(path, place, cause, did_you_mean(argument, arguments))
    try:
        re.compile(limit.get("pattern", ""))
    except re.error as error:
        cause = f"not a regular expression: {error}"
        raise invalid_key(path, [*place, "pattern"], cause, "Mend it.") from None


def _check_call(name: str, call: Json, tables: Json, path: Path, place: list[str | int]) -> None:
    operation = operations()[name]
    if "tool" not in call:
        raise invalid_key(path, place, "no tool is named", "Add `tool`, or declare it in [gaps].")
    if problem := requests.problem_with(call.get("arguments", {}), operation, tables):
        raise invalid_key(path, [*place, "arguments"], *problem)
    if operation.is_listing and operation.about not in call.get("result", {}):
        cause = f"a listing's result must map `{operation.about}`"
        raise invalid_key(path, [*place, "result"], cause, "Add it, with `rows` to find the rows.")
    fields = operation.result["properties"]
    chosen: Json = {key: call[key] for key in ("rows", "within", "next_page") if key in call}
    for field, selector in call.get("result", {}).items():
        if field not in fields:
            cause = f"{name} has no result field {field!r}"
            raise invalid_key(path, [*place, "result"], cause, did_you_mean(field, fields))
        chosen[f"result.{field}"] = selector
    for key, selector in chosen.items():
        problem = selectors.problem_with(selector, tables) or requests.problem_with(
            selectors.parameters_in(selector), operation, {}
        )
        if problem:
            raise invalid_key(path, [*place, key], *problem)
