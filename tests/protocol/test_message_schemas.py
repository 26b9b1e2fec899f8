"""Our message schemas agree with the official ones, on good messages and on mutated ones.

The messages are grown from the official schemas of all five revisions, so every field that any of
them has is tried, right and wrong, in each of them.
"""

import functools
import json
import os
from pathlib import Path

import pytest
from jsonschema import validators

from harness.checks.mcp.messages import CACHEABLE
from harness.checks.mcp.shapes import misfit, params_shape, result_shape
from harness.model.recording import MODERN_REVISION, REVISIONS

RESULTS = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "ping": "EmptyResult",
}
NOTIFICATIONS = {
    "notifications/progress": "ProgressNotification",
    "notifications/message": "LoggingMessageNotification",
    "notifications/cancelled": "CancelledNotification",
    "notifications/resources/updated": "ResourceUpdatedNotification",
    "notifications/subscriptions/acknowledged": "SubscriptionsAcknowledgedNotification",
    "notifications/tools/list_changed": "ToolListChangedNotification",
}
DEFINITIONS = RESULTS | NOTIFICATIONS
PLAIN = {"string": "x", "integer": 1, "number": 0.5, "boolean": True, "array": [], "null": None}
ANYTHING = [None, True, -1, 1.5, "x", [], {}]


@functools.cache
def official(revision):
    folder = os.environ.get("CONFORM_TEST_MCP_SCHEMA")
    if not folder:
        pytest.fail("CONFORM_TEST_MCP_SCHEMA does not name a folder of the official schemas")
    return json.loads((Path(folder) / f"{revision}.json").read_text())


def definitions(revision):
    return official(revision).get("$defs") or official(revision)["definitions"]


def inlined(node, revision):
    """Without $ref. JSONValue stands for any JSON, though its schema omits null and fractions."""
    if isinstance(node, list):
        return [inlined(each, revision) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return {} if name == "JSONValue" else inlined(definitions(revision)[name], revision)
    return {key: inlined(value, revision) for key, value in node.items()}


def schema_of(method, revision):
    """The official schema of a result, or of a notification's params."""
    schema = inlined(definitions(revision)[DEFINITIONS[method]], revision)
    if method in RESULTS:
        return schema
    params = schema["properties"]["params"]
    # Every notification has it, but the older schemas say so only in their base Notification.
    params["properties"].setdefault("_meta", {"type": "object"})
    return params


def smallest(schema):
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return smallest(schema["anyOf"][0])
    kind = schema.get("type", "object")
    if kind == "object":
        return {name: smallest(schema["properties"][name]) for name in schema.get("required", [])}
    return PLAIN[kind if isinstance(kind, str) else kind[0]]


def variants(schema):
    """Values that differ in one place from the smallest good one."""
    least = smallest(schema)
    yield from (least, *schema.get("enum", []), *ANYTHING)
    for form in schema.get("anyOf", []):
        yield from variants(form)
    if "items" in schema:
        yield from ([each] for each in variants(schema["items"]))
    others = schema.get("additionalProperties")
    others = {"other": others} if isinstance(others, dict) else {}
    for name, field in (schema.get("properties", {}) | others).items():
        yield {key: value for key, value in least.items() if key != name}
        yield from (least | {name: each} for each in variants(field))


def revisions_with(method):
    return [revision for revision in REVISIONS if DEFINITIONS[method] in definitions(revision)]


def our_misfit(method, revision, value):
    if method in NOTIFICATIONS:
        return misfit(params_shape(method), revision, value)
    shapes = [result_shape(method)]
    if revision == MODERN_REVISION:
        shapes += ["Typed", *["Cacheable"] * (method in CACHEABLE)]
    return next(filter(None, (misfit(shape, revision, value) for shape in shapes)), "")


def messages_for(method, revision):
    """Those of every revision, each made whole for this one but for its own mutation."""
    base, found = smallest(schema_of(method, revision)), {}
    for source in revisions_with(method):
        schema = schema_of(method, source)
        lacking = {key: value for key, value in base.items() if key not in smallest(schema)}
        for value in variants(schema):
            whole = lacking | value if isinstance(value, dict) else value
            found[json.dumps(whole, sort_keys=True)] = whole
    return list(found.values())


@pytest.mark.parametrize("method", DEFINITIONS)
@pytest.mark.outside
def test_our_schema_gives_the_official_verdict(method):
    disagreements = []
    for revision in revisions_with(method):
        theirs = validators.validator_for(official(revision))(schema_of(method, revision))
        verdicts = set()
        for message in messages_for(method, revision):
            good, problem = theirs.is_valid(message), our_misfit(method, revision, message)
            verdicts.add(good)
            if good == bool(problem):
                disagreements.append(f"{revision} {json.dumps(message)}: {problem or 'passed'}")
        assert verdicts == {True, False}
    assert not disagreements, "\n".join(disagreements)
