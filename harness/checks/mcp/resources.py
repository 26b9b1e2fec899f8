"""Resources and prompts: their URIs, their data, and requests for ones that do not exist."""

import base64
import re
from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.codes import INVALID_PARAMS, RESOURCE_NOT_FOUND
from harness.checks.mcp.reading import answered, blocks_of, code_of, gets_code
from harness.evidence.view import View
from harness.findings.finding import Finding, check, held, verdict
from harness.model.wire import Exchange, dig, objects
from harness.support.files import Json

# RFC 3986's scheme and characters; the finer grammar of an authority is not examined.
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:(?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*", re.A)


def decoded(data: object) -> bytes | None:
    """The bytes that base64 text stands for; None if it is anything else."""
    if not isinstance(data, str):
        return None
    try:
        return base64.b64decode(data, validate=True)
    except ValueError:
        return None


def _contents(exchange: Exchange) -> list[Json]:
    """The resources in a reply: those that were read, and those embedded in its blocks."""
    embedded = [block.get("resource") for block in blocks_of(exchange)]
    return objects(dig(exchange.result, "contents")) + objects(embedded)


def _media(exchange: Exchange) -> list[Json]:
    return [block for block in blocks_of(exchange) if block.get("type") in ("image", "audio")]


@check("mcp.resource-uri", "mcp.base64")
def uris_and_data_are_well_formed(view: View) -> Iterator[Finding]:
    for exchange in reading.results(view):
        blocks = blocks_of(exchange)
        items = objects(dig(exchange.result, "resources")) + _contents(exchange)
        for item in items + blocks:
            if isinstance(uri := item.get("uri"), str):
                yield verdict(
                    "mcp.resource-uri", exchange, _URI.fullmatch(uri), "malformed", uri=uri
                )
        encoded = [block.get("data") for block in _media(exchange)]
        encoded += [item["blob"] for item in items if "blob" in item]
        for data in encoded:
            yield verdict("mcp.base64", exchange, decoded(data) is not None, "malformed")


@check("mcp.missing-resource", "mcp.missing-resource-legacy")
def a_missing_resource_is_not_found(view: View) -> Iterator[Finding]:
    clause = "mcp.missing-resource" if view.modern else "mcp.missing-resource-legacy"
    code = INVALID_PARAMS if view.modern else RESOURCE_NOT_FOUND
    for read in answered(view, "missing-resource"):
        if code_of(read) == INVALID_PARAMS:  # one server speaks the old revisions and the new
            yield held(clause, read)
        else:
            yield gets_code(clause, read, "unknown URI", code)
    for read in answered(view, "missing-instance"):
        # A template may give something for any value, or refuse ours as malformed.
        if not dig(read.result, "contents") and code_of(read) != INVALID_PARAMS:
            yield gets_code(clause, read, "templated URI", code)


@check("mcp.prompt-errors", "mcp.prompt-media")
def prompts_are_sound(view: View) -> Iterator[Finding]:
    for label, aspect in (("unknown-prompt", "name"), ("bare-prompt", "arguments")):
        for exchange in answered(view, label):
            yield gets_code("mcp.prompt-errors", exchange, aspect, INVALID_PARAMS)
    for exchange in answered(view, "prompt"):
        for item in _media(exchange) + _contents(exchange):
            name = str(dig(exchange.request, "params", "name"))[:100]
            yield verdict("mcp.prompt-media", exchange, item.get("mimeType"), "malformed", name)
