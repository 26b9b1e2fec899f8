"""MCP Apps: the link from a tool to its view, the view's page, and text for every client."""

import re
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp.page import Page, is_allowed
from harness.checks.mcp.reading import answered, blocks_of, listed, outcome_of
from harness.checks.mcp.resources import decoded
from harness.checks.mcp.shapes import misfit
from harness.evidence.findings import Finding, broken, check, held, unsupported, verdict
from harness.evidence.view import View
from harness.model.wire import Exchange, dig, objects, text_of, view_of
from harness.support.files import Json
from harness.support.text import brief

_VIEW_TYPE = "text/html;profile=mcp-app"
_PAGE = re.compile(r"<!doctype html|<html", re.I)  # a view's source is no text for a model
_NOTHING_TO_CALL = "no tool with a view only reads, and works with nothing more than a pane"


def _tools_with_views(view: View) -> dict[str, Json]:
    tools = view.tools if any(view.probes("apps.clients")) else None
    return {name: tool for name, tool in (tools or {}).items() if view_of(tool) is not None}


def _is_view_type(mime_type: Any) -> bool:
    return str(mime_type).replace("; ", ";") == _VIEW_TYPE


@check("apps.view-uri", "apps.link-key", "apps.visibility")
def tools_link_to_views(view: View) -> Iterator[Finding]:
    for name, tool in _tools_with_views(view).items():
        uri, settings = view_of(tool), dig(tool, "_meta", "ui")
        summary = f"{name}'s view is {brief(uri)}, which is no ui:// URI"
        yield verdict("apps.view-uri", None, str(uri).startswith("ui://"), summary)
        summary = f"{name} names its view only under the deprecated key ui/resourceUri"
        yield verdict("apps.link-key", None, dig(settings, "resourceUri") is not None, summary)
        if (seen_by := dig(settings, "visibility")) is not None:
            known = isinstance(seen_by, list) and all(each in ("model", "app") for each in seen_by)
            summary = f"{name}'s visibility is {brief(seen_by)}"
            yield verdict("apps.visibility", None, known, summary, ["model", "app"], seen_by)


@check("apps.offered-to-hosts")
def views_are_offered_to_hosts_only(view: View) -> Iterator[Finding]:
    for server in view.servers[1:] if _tools_with_views(view) else ():
        if (tools := server.tools()) is not None:
            offered = any(view_of(tool) is not None for tool in tools.values())
            summary = f"views are offered to the {server.log['client']} client, which shows none"
            yield verdict("apps.offered-to-hosts", None, not offered, summary)


def _calls_by(view: View, host: bool) -> list[tuple[str, Exchange]]:
    """The answered calls of tools with a view, each with its kind of client."""
    return [
        (server.log["client"], call)
        for server in view.servers
        if (server.log["client"] == "apps") == host
        for call in server.labelled("view-call")
        if call.response is not None
    ]


@check("apps.content")
def a_host_gets_content(view: View) -> Iterator[Finding]:
    calls = [call for _, call in _calls_by(view, host=True) if call.result is not None]
    for call in calls:
        others = (block for block in blocks_of(call) if block.get("type") != "text")
        has_content = text_of(call.result).strip() or any(others)
        yield verdict("apps.content", call, has_content, f"{call.tool} gave a host no content")
    if _tools_with_views(view) and not calls:
        yield unsupported("apps.content", None, _NOTHING_TO_CALL)


@check("apps.text-fallback")
def other_clients_get_text(view: View) -> Iterator[Finding]:
    worked = {call.tool for _, call in _calls_by(view, host=True) if call.succeeded}
    calls = [(c, e) for c, e in _calls_by(view, host=False) if e.succeeded or e.tool in worked]
    for client, call in calls:
        text = text_of(call.result).strip()
        usable = call.succeeded and text and not _PAGE.match(text)
        summary = f"{call.tool} gave the {client} client {outcome_of(call)} with no usable text"
        yield verdict("apps.text-fallback", call, usable, summary)
    if _tools_with_views(view) and not calls:
        why = "its tools with views are offered to hosts alone" if worked else _NOTHING_TO_CALL
        yield unsupported("apps.text-fallback", None, why)


def _html(content: Json) -> str | None:
    if isinstance(text := content.get("text"), str):
        return text
    data = decoded(content.get("blob"))
    return None if data is None else data.decode(errors="replace")


@check(
    "apps.view-exists",
    "apps.mime-type",
    "apps.listed-mime-type",
    "apps.view-body",
    "apps.view-settings",
    "apps.html",
    "apps.origins",
    "apps.handshake",
)
def views_are_sound(view: View) -> Iterator[Finding]:
    entries = listed(view.labelled("view-list"), "resources/list")
    for read in answered(view, "view"):
        uri = dig(read.request, "params", "uri")
        name, contents = brief(uri), objects(dig(read.result, "contents"))
        summary = f"reading {name} got {outcome_of(read)}, with no contents"
        yield verdict("apps.view-exists", read, contents, summary)
        entry = next((each for each in entries if each.get("uri") == uri), {})
        if entry:
            kind = entry.get("mimeType")
            summary = f"{name} is listed as {brief(kind)}"
            yield verdict(
                "apps.listed-mime-type", None, _is_view_type(kind), summary, _VIEW_TYPE, kind
            )
        for content in contents[:1]:
            kind = content.get("mimeType")
            summary = f"{name} is served as {brief(kind)}"
            yield verdict("apps.mime-type", read, _is_view_type(kind), summary, _VIEW_TYPE, kind)
            given = (dig(each, "_meta", "ui") for each in (content, entry))
            if (settings := next((each for each in given if each is not None), None)) is not None:
                problem = misfit("ViewSettings", view.revision, settings)
                summary = f"the _meta.ui of {name}: {problem}"
                yield verdict("apps.view-settings", read, not problem, summary)
            html = _html(content)
            summary = f"{name} has neither text nor a base64 blob"
            yield verdict("apps.view-body", read, html is not None, summary)
            if html is not None:
                yield from _page_findings(read, name, Page(html), dig(settings, "csp"))


def _page_findings(read: Exchange, name: str, page: Page, csp: Any) -> Iterator[Finding]:
    yield verdict("apps.html", read, not page.flaw, f"{name} is no HTML5 document: {page.flaw}")
    yield held("apps.origins", read)
    for key, origin in page.origins:
        if not is_allowed(origin, dig(csp, key)):
            summary = f"{name} uses {brief(origin)}, which its csp.{key} omits"
            yield broken("apps.origins", read, summary)
    if "ui/initialize" in page.script:
        summary = f"{name} sends ui/initialize, and never mentions appCapabilities"
        yield verdict("apps.handshake", read, "appCapabilities" in page.script, summary)
    elif page.has_script:
        yield unsupported("apps.handshake", read, "no inline script spells out ui/initialize")
