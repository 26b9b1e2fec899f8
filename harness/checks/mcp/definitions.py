"""Each tool's name and schemas. This is slow, so it looks only where a probe listed the tools."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.checks.mcp.reading import listed
from harness.evidence.view import View
from harness.findings.finding import Finding, check, unsupported, verdict
from harness.model.wire import dig
from harness.support import limits
from harness.support.files import Json
from harness.support.untrusted_schema import UnusableSchema, cpu_limit

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_HTTP_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# Keywords that hold schemas by name, and keywords that hold values and no schemas.
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")


def _tools(view: View) -> list[Json]:
    return listed(view.labelled("list"), "tools/list")


class _ToolSchema(NamedTuple):
    key: str  # "inputSchema" or "outputSchema"
    tool: str  # its name, cut to the longest that MCP allows
    schema: Any


def _schemas(view: View) -> Iterator[_ToolSchema]:
    for tool in _tools(view):
        name = str(tool.get("name"))[:128]
        yield _ToolSchema("inputSchema", name, tool.get("inputSchema"))
        if "outputSchema" in tool and view.revision >= "2025-06-18":
            yield _ToolSchema("outputSchema", name, tool["outputSchema"])


def _subschemas(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Every schema within one, with the keywords that lead to it. A property's name is none."""
    if isinstance(node, list):
        for child in node:
            yield from _subschemas(child, path)
    elif isinstance(node, dict):
        yield path, node
        for key, child in node.items():
            if key in _NAMED_SCHEMAS and isinstance(child, dict):
                yield from _subschemas(list(child.values()), (*path, key))
            elif key not in _DATA:
                yield from _subschemas(child, (*path, key))


@check("mcp.tool-names")
def names_are_plain_and_unique(view: View) -> Iterator[Finding]:
    for name, times in Counter(str(tool.get("name")) for tool in _tools(view)).items():
        is_plain = _NAME.fullmatch(name)
        yield verdict("mcp.tool-names", None, is_plain, "malformed", "spelling", subject=name)
        yield verdict("mcp.tool-names", None, times == 1, "malformed", "repeats", subject=name)
    for call in view.labelled("case-variant"):
        yield verdict("mcp.tool-names", call, not call.succeeded, "not-refused")


@check("mcp.schema-object")
def schemas_describe_objects(view: View) -> Iterator[Finding]:
    for key, tool, schema in _schemas(view):
        if key == "inputSchema" or not view.modern:
            is_object = dig(schema, "type") == "object"
            yield verdict("mcp.schema-object", None, is_object, "malformed", key, subject=tool)


@functools.lru_cache(maxsize=512)
def _invalid_at(text: str) -> str | None:
    """Where a schema breaks its dialect: empty for nowhere, None if the dialect is unknown."""
    from jsonschema import Draft202012Validator, validators

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        return "$.$schema"
    # A schema that names no dialect is in 2020-12. One that names an unknown one gets no default.
    default: Any = None if "$schema" in schema else Draft202012Validator
    try:
        if (dialect := validators.validator_for(schema, default=default)) is None:
            return None
        with cpu_limit(limits.SCHEMA_CPU_SECONDS):
            # Not check_schema, which would hold each pattern to Python's own syntax.
            error = next(dialect(dialect.META_SCHEMA).iter_errors(schema), None)
    except (UnusableSchema, RecursionError, ValueError):
        return None
    return error.json_path if error else ""


@check("mcp.schema-valid")
def schemas_are_valid_in_their_dialect(view: View) -> Iterator[Finding]:
    for key, tool, schema in _schemas(view):
        if not isinstance(schema, dict):
            continue
        if (place := _invalid_at(json.dumps(schema))) is None:
            reason = f"{tool}'s {key} is in an unknown dialect, or vast"
            yield unsupported("mcp.schema-valid", None, reason)
        else:
            yield verdict(
                "mcp.schema-valid", None, not place, "malformed", key, subject=tool, place=place
            )


def _pointed_at(schema: Json, ref: str) -> Any:
    """What a reference such as `#/$defs/pane` leads to; None if nothing."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable

    try:
        return Registry().resolver_with_root(Resource.opaque(schema)).lookup(ref).contents
    except (Unresolvable, TypeError, ValueError):
        return None


def _bad_ref(schema: Json) -> tuple[str, str]:
    """The way in which a reference is bad, and that reference. Both are empty if none is."""
    nodes = [node for _, node in _subschemas(schema)]
    if any("$id" in node for node in nodes[1:]):
        return "", ""  # a bundle, in which a reference may look remote and be local
    for node in nodes:
        ref = node.get("$ref")
        if isinstance(ref, str) and (flaw := _flaw_of_ref(schema, ref)):
            return flaw, ref
    return "", ""


def _flaw_of_ref(schema: Json, ref: str) -> str:
    """Whether the reference is "remote", "circular" or "dangling". It is "" for a good one."""
    document = ref.partition("#")[0]
    if document not in ("", schema.get("$id")):
        return "remote"
    followed: set[str] = set()
    current: Any = ref
    while isinstance(current, str) and current.startswith("#/"):
        if current in followed:
            return "circular"
        followed.add(current)
        target = _pointed_at(schema, current)
        if target is None:
            return "dangling"
        current = dig(target, "$ref")
    return ""


@check("mcp.schema-refs")
def references_resolve_locally(view: View) -> Iterator[Finding]:
    for key, tool, schema in _schemas(view):
        if isinstance(schema, dict):
            flaw, ref = _bad_ref(schema)
            yield verdict(
                "mcp.schema-refs", None, not flaw, "malformed", flaw, subject=tool, key=key, ref=ref
            )


def _bad_header(schema: Any) -> str:
    """What is wrong with the first bad `x-mcp-header` in the schema, or "" if none is bad."""
    seen: set[str] = set()
    for path, node in _subschemas(schema):
        if "x-mcp-header" not in node:
            continue
        name = node["x-mcp-header"]
        if not isinstance(name, str) or not _HTTP_TOKEN.fullmatch(name):
            return "name"
        if name.lower() in seen:
            return "repeats"
        seen.add(name.lower())
        is_a_plain_property = set(path) == {"properties"}
        if not is_a_plain_property or node.get("type") not in ("string", "integer", "boolean"):
            return "place"
    return ""


@check("mcp.header-params")
def header_parameters_are_usable(view: View) -> Iterator[Finding]:
    for key, tool, schema in _schemas(view):
        if key == "inputSchema":
            flaw = _bad_header(schema)
            yield verdict("mcp.header-params", None, not flaw, "malformed", flaw, subject=tool)
