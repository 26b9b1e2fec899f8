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
from harness.model.wire import Conversation, Exchange, dig, objects, text_of, view_of
from harness.support.files import Json

_HOST = "apps"  # the kind of client that can show a view
_VIEW_TYPE = "text/html;profile=mcp-app"
_PAGE = re.compile(r"<!doctype html|<html", re.I)  # a view's source is no text for a model
_NOTHING_TO_CALL = "no tool with a view only reads, and works with nothing more than a pane"


def _tools_with_views(view: View) -> dict[str, Json]:
    """The tools that link to a view, by name. There are none in a scenario on something else."""
    if not any(view.probes("apps.clients")) or view.tools is None:
        return {}
    return {name: tool for name, tool in view.tools.items() if view_of(tool) is not None}


@check("apps.view-uri", "apps.link-key", "apps.visibility")
def tools_link_to_views(view: View) -> Iterator[Finding]:
    for name, tool in _tools_with_views(view).items():
        uri = view_of(tool)
        settings = dig(tool, "_meta", "ui")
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
    # The probe connects as a host first, and then as each other kind of client.
    for server in view.servers[1:]:
        if (tools := server.tools()) is not None:
            offered = any(view_of(tool) is not None for tool in tools.values())
            client = server.log.client
            yield verdict("apps.offered-to-hosts", None, not offered, "wrong-answer", client)


def _answered_view_calls(server: Conversation) -> list[Exchange]:
    return [call for call in server.labelled("view-call") if call.response is not None]


def _calls_by_hosts(view: View) -> list[Exchange]:
    """The answered calls of tools with a view, from the clients that can show one."""
    calls = []
    for server in view.servers:
        if server.log.client == _HOST:
            calls += _answered_view_calls(server)
    return calls


@check("apps.content")
def a_host_gets_content(view: View) -> Iterator[Finding]:
    calls = [call for call in _calls_by_hosts(view) if call.result is not None]
    for call in calls:
        has_other_blocks = any(block and block.get("type") != "text" for block in blocks_of(call))
        has_content = text_of(call.result).strip() or has_other_blocks
        yield verdict("apps.content", call, has_content, "malformed")
    if _tools_with_views(view) and not calls:
        yield unsupported("apps.content", None, _NOTHING_TO_CALL)


@check("apps.text-fallback")
def other_clients_get_text(view: View) -> Iterator[Finding]:
    worked_for_a_host = {call.tool for call in _calls_by_hosts(view) if call.succeeded}
    has_judged = False
    for server in view.servers:
        if server.log.client == _HOST:
            continue
        for call in _answered_view_calls(server):
            # A call that fails for a host too says nothing about the fallback.
            if call.succeeded or call.tool in worked_for_a_host:
                has_judged = True
                yield _has_text_for_a_model(call, server.log.client)
    if _tools_with_views(view) and not has_judged:
        why = _NOTHING_TO_CALL
        if worked_for_a_host:
            why = "its tools with views are offered to hosts alone"
        yield unsupported("apps.text-fallback", None, why)


def _has_text_for_a_model(call: Exchange, client: str) -> Finding:
    text = text_of(call.result).strip()
    is_usable = call.succeeded and text and not _PAGE.match(text)
    return verdict("apps.text-fallback", call, is_usable, "malformed", client, got=outcome_of(call))


def _html(content: Json) -> str | None:
    """A resource's page, from its text or its blob. None if it has neither."""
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
        own_entries = [each for each in entries if each.get("uri") == uri]
        entry = own_entries[0] if own_entries else {}
        if entry:
            yield _has_view_type("apps.listed-mime-type", None, uri, entry.get("mimeType"))
        if contents:
            yield from _content_findings(view, read, uri, contents[0], entry)


def _content_findings(
    view: View, read: Exchange, uri: str, content: Json, entry: Json
) -> Iterator[Finding]:
    """Judge what a read of a view gave. `entry` is what resources/list says of that view."""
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
