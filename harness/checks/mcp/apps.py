"""MCP Apps: the link from a tool to its view, the view's page, and text for every client."""

import re
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp.page import Page, is_allowed
from harness.checks.mcp.reading import answered, blocks_of, listed, outcome_of
from harness.checks.mcp.resources import decoded
from harness.checks.mcp.shapes import fits_shape, misfit
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, unsupported, verdict
from harness.model.wire import Exchange, dig, objects, text_of, view_of
from harness.support.files import Json

_VIEW_TYPE = "text/html;profile=mcp-app"
_PAGE = re.compile(r"<!doctype html|<html", re.I)  # a view's source is no text for a model
_NOTHING_TO_CALL = "no tool with a view only reads, and works with nothing more than a pane"


def _tools_with_views(view: View) -> dict[str, Json]:
    tools = view.tools if any(view.probes("apps.clients")) else None
    return {name: tool for name, tool in (tools or {}).items() if view_of(tool) is not None}


@check("apps.view-uri", "apps.link-key", "apps.visibility")
def tools_link_to_views(view: View) -> Iterator[Finding]:
    for name, tool in _tools_with_views(view).items():
        uri, settings = view_of(tool), dig(tool, "_meta", "ui")
        is_ui = str(uri).startswith("ui://")
        yield verdict("apps.view-uri", None, is_ui, "malformed", subject=name, uri=uri)
        has_new_key = dig(settings, "resourceUri") is not None
        yield verdict("apps.link-key", None, has_new_key, "malformed", subject=name)
        if (seen_by := dig(settings, "visibility")) is not None:
            known = isinstance(seen_by, list) and all(each in ("model", "app") for each in seen_by)
            yield verdict("apps.visibility", None, known, "malformed", subject=name, value=seen_by)


@check("apps.offered-to-hosts")
def views_are_offered_to_hosts_only(view: View) -> Iterator[Finding]:
    if not _tools_with_views(view):
        return
    for server in view.servers[1:]:
        if (tools := server.tools()) is not None:
            offered = any(view_of(tool) is not None for tool in tools.values())
            client = server.log.client
            yield verdict("apps.offered-to-hosts", None, not offered, "wrong-answer", client)


def _calls_by(view: View, host: bool) -> list[tuple[str, Exchange]]:
    """The answered calls of tools with a view, each with its kind of client."""
    return [
        (server.log.client, call)
        for server in view.servers
        if (server.log.client == "apps") == host
        for call in server.labelled("view-call")
        if call.response is not None
    ]


@check("apps.content")
def a_host_gets_content(view: View) -> Iterator[Finding]:
    calls = [call for _, call in _calls_by(view, host=True) if call.result is not None]
    for call in calls:
        others = (block for block in blocks_of(call) if block.get("type") != "text")
        has_content = text_of(call.result).strip() or any(others)
        yield verdict("apps.content", call, has_content, "malformed")
    if _tools_with_views(view) and not calls:
        yield unsupported("apps.content", None, _NOTHING_TO_CALL)


@check("apps.text-fallback")
def other_clients_get_text(view: View) -> Iterator[Finding]:
    worked = {call.tool for _, call in _calls_by(view, host=True) if call.succeeded}
    calls = [(c, e) for c, e in _calls_by(view, host=False) if e.succeeded or e.tool in worked]
    for client, call in calls:
        text = text_of(call.result).strip()
        usable = call.succeeded and text and not _PAGE.match(text)
        yield verdict("apps.text-fallback", call, usable, "malformed", client, got=outcome_of(call))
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
        uri = str(dig(read.request, "params", "uri"))
        contents = objects(dig(read.result, "contents"))
        got = outcome_of(read)
        yield verdict("apps.view-exists", read, contents, "refused", subject=uri, got=got)
        entry = next((each for each in entries if each.get("uri") == uri), {})
        if entry:
            yield _has_view_type("apps.listed-mime-type", None, uri, entry.get("mimeType"))
        for content in contents[:1]:
            yield _has_view_type("apps.mime-type", read, uri, content.get("mimeType"))
            settings = dig(content, "_meta", "ui")
            if settings is None:
                settings = dig(entry, "_meta", "ui")
            if settings is not None:
                found = misfit("ViewSettings", view.revision, settings)
                yield fits_shape("apps.view-settings", read, found, uri)
            html = _html(content)
            yield verdict("apps.view-body", read, html is not None, "malformed", subject=uri)
            if html is not None:
                yield from _page_findings(read, uri, Page(html), dig(settings, "csp"))


def _has_view_type(clause: str, read: Exchange | None, uri: str, mime_type: Any) -> Finding:
    if str(mime_type).replace("; ", ";") == _VIEW_TYPE:
        return held(clause, read)
    return broken(clause, read, "malformed", subject=uri, expected=_VIEW_TYPE, actual=mime_type)


def _page_findings(read: Exchange, uri: str, page: Page, csp: Any) -> Iterator[Finding]:
    yield verdict("apps.html", read, not page.flaw, "malformed", page.flaw, subject=uri)
    yield held("apps.origins", read)
    for key, origin in page.origins:
        if not is_allowed(origin, dig(csp, key)):
            yield broken("apps.origins", read, "malformed", key, subject=uri, origin=origin)
    if "ui/initialize" in page.script:
        has_capabilities = "appCapabilities" in page.script
        yield verdict("apps.handshake", read, has_capabilities, "malformed", subject=uri)
    elif page.has_script:
        yield unsupported("apps.handshake", read, "no inline script spells out ui/initialize")
