"""Each tool's name and schemas. This is slow, so it looks only where a probe listed the tools."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp.reading import listed
from harness.evidence.view import View
from harness.findings.finding import Finding, check, unsupported, verdict
from harness.model.wire import dig
from harness.support import limits
from harness.support.files import Json
from harness.support.untrusted_schema import UnusableSchema, cpu_limit

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_HTTP_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")


def _tools(view: View) -> list[Json]:
    return listed(view.labelled("list"), "tools/list")


def _schemas(view: View) -> Iterator[tuple[str, str, Any]]:
    """Each schema, with its key and its tool's name."""
    for tool in _tools(view):
        for key in ("inputSchema", "outputSchema"):
            if key == "inputSchema" or (key in tool and view.revision >= "2025-06-18"):
                yield key, f"{tool.get('name')!s:.128}", tool.get(key)


def _subschemas(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Each with the keywords that lead to it. A property's name is not a keyword."""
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
    for ref in (node["$ref"] for node in nodes if isinstance(node.get("$ref"), str)):
        if ref.partition("#")[0] not in ("", schema.get("$id")):
            return "remote", ref
        followed: set[str] = set()
        step: Any = ref
        while isinstance(step, str) and step.startswith("#/"):
            if step in followed:
                return "circular", ref
            followed.add(step)
            if (target := _pointed_at(schema, step)) is None:
                return "dangling", ref
            step = dig(target, "$ref")
    return "", ""


@check("mcp.schema-refs")
def references_resolve_locally(view: View) -> Iterator[Finding]:
    for key, tool, schema in _schemas(view):
        if isinstance(schema, dict):
            flaw, ref = _bad_ref(schema)
            yield verdict(
                "mcp.schema-refs", None, not flaw, "malformed", flaw, subject=tool, key=key, ref=ref
            )


def _bad_header(schema: Any) -> str:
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
        if set(path) != {"properties"} or node.get("type") not in ("string", "integer", "boolean"):
            return "place"
    return ""


@check("mcp.header-params")
def header_parameters_are_usable(view: View) -> Iterator[Finding]:
    for key, tool, schema in _schemas(view):
        if key == "inputSchema":
            flaw = _bad_header(schema)
            yield verdict("mcp.header-params", None, not flaw, "malformed", flaw, subject=tool)
