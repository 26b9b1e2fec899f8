"""Does what the server says fit into what hosts pass on? A size that fits is reported too."""

import json
from collections.abc import Iterator
from dataclasses import replace

from harness.checks.mcp.reading import listed, speakers
from harness.contract.host_limits import HostLimit, host_limits
from harness.evidence.view import View
from harness.findings.finding import Finding, Where, broken, check, held
from harness.model.wire import Exchange, dig, text_of
from harness.support.files import Json


def _listed_tools(view: View) -> list[Json]:
    """The tools, only where a probe has listed them. Other cells would say the same again."""
    return listed(view.labelled("list"), "tools/list")


@check("size.instructions")
def the_instructions_fit(view: View) -> Iterator[Finding]:
    if not _listed_tools(view):
        return
    for server in speakers(view)[:1]:
        for hello in server.labelled("opening"):
            if hello.method not in ("initialize", "server/discover"):
                continue
            size = _length_of(dig(hello.result, "instructions"))
            measured = f"the instructions have {size:,} characters"
            yield _fits("size.instructions", hello, size, host_limits()["instructions"], measured)


@check("size.description")
def each_description_fits(view: View) -> Iterator[Finding]:
    sizes = {}
    for tool in _listed_tools(view):
        name = str(tool.get("name"))[:128]
        sizes[name] = _length_of(tool.get("description"))

    limits = host_limits()["description"]
    longest_first = sorted(sizes, key=lambda name: -sizes[name])
    for name in longest_first:
        measured = f"the longest description is {name}'s, with {sizes[name]:,} characters"
        finding = _fits("size.description", None, sizes[name], limits, measured, subject=name)
        if finding.status == "broken" or name == longest_first[0]:
            yield finding


@check("size.tools")
def the_list_of_tools_fits(view: View) -> Iterator[Finding]:
    if tools := _listed_tools(view):
        measured = f"{len(tools)} tools are listed, in {len(_as_json(tools)):,} characters of JSON"
        yield _fits("size.tools", None, len(tools), host_limits()["tools"], measured)


@check("size.reply")
def a_reply_about_much_text_fits(view: View) -> Iterator[Finding]:
    if not view.live:  # a transcript has lost its tools' `_meta`
        return
    for call in view.successes():
        # Elsewhere a scenario has little text, or needs all of it back.
        if not call.expect.may_cut or not call.exchanges:
            continue
        longest = max(call.exchanges, key=_length_of_reply)  # each page is a reply of its own
        size = _length_of_reply(longest)
        definition = dig(view.tools, longest.tool)
        limits = [_as_raised_by(definition, limit) for limit in host_limits()["reply"]]
        measured = f"{longest.tool} replied with {size:,} characters"
        yield _fits("size.reply", call, size, limits, measured)


def _length_of(text: object) -> int:
    return len(text) if isinstance(text, str) else 0


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _length_of_reply(exchange: Exchange) -> int:
    """A host may show the model either the text or the structured result, so the longer counts."""
    size = len(text_of(exchange.result))
    structured = dig(exchange.result, "structuredContent")
    if structured is not None:
        size = max(size, len(_as_json(structured)))
    return size


def _as_raised_by(definition: object, limit: HostLimit) -> HostLimit:
    """The limit for one tool, whose definition may ask the host for a higher one."""
    asked = dig(definition, "_meta", limit.raised_by)
    if not limit.raised_by or not isinstance(asked, int) or asked <= limit.most:
        return limit
    return replace(limit, most=min(asked, limit.ceiling))


def _fits(
    clause: str, where: Where, size: int, limits: list[HostLimit], measured: str, subject: str = ""
) -> Finding:
    """Judge the size by the lowest limit in force. `measured` is the size in words."""
    in_force = [limit for limit in limits if not limit.is_former]
    lowest = min(in_force, key=lambda limit: limit.most)
    if size > lowest.most:
        return broken(
            clause,
            where,
            "malformed",
            subject=subject,
            expected=lowest.most,
            actual=size,
            host=lowest.host,
            past_it=lowest.past_it,
            source=lowest.source,
        )
    note = f"{measured}; {lowest.host} takes {lowest.most:,}"
    for limit in limits:
        if limit.is_former and size > limit.most:
            note += f", but {limit.host} only {limit.most:,}"
    return held(clause, where, f"{note} ({lowest.source})")
