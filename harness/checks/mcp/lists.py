"""Lists: what is declared, how they are paged, and that they stay the same."""

import json
from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.reading import INVALID_PARAMS, answered, gets_code, listed
from harness.evidence.findings import Finding, check, verdict
from harness.evidence.view import View
from harness.model.wire import LISTS, Exchange, dig
from harness.support.files import Json


def _names(items: list[Json]) -> list[str]:
    return [str(item.get("name")) for item in items]


def _walks(view: View, label: str) -> dict[str, list[Exchange]]:
    """The pages of each list, by its method."""
    walks: dict[str, list[Exchange]] = {}
    for page in answered(view, label):
        walks.setdefault(page.method, []).append(page)
    return walks


@check("mcp.capabilities")
def lists_match_the_capabilities(view: View) -> Iterator[Finding]:
    for method, pages in _walks(view, "list").items():
        capability, first = method.partition("/")[0], pages[0]
        if reading.declares(view.servers[0], capability):
            # A server with resources need not have templates.
            owed = view.modern and method != "resources/templates/list"
            summary = f"{capability} is declared, but {method} got {reading.outcome_of(first)}"
            yield verdict("mcp.capabilities", first, first.succeeded or not owed, summary)
        else:
            summary = f"{method} lists something, but {capability} is not declared"
            yield verdict("mcp.capabilities", first, not listed(pages, method), summary)


@check("mcp.cursor-stable", "mcp.bad-cursor", "mcp.cache-scope")
def pages_hold_together(view: View) -> Iterator[Finding]:
    walks = _walks(view, "list")
    for again in answered(view, "same-cursor"):
        for page in walks.get(again.method, [])[1:2]:
            first, second = (_names(listed([each], again.method)) for each in (page, again))
            summary = f"the same cursor gave another page of {again.method}"
            same = again.succeeded == page.succeeded and first == second
            yield verdict("mcp.cursor-stable", again, same, summary, first, second)
    for exchange in answered(view, "bad-cursor"):
        yield gets_code("mcp.bad-cursor", exchange, "an invented cursor", INVALID_PARAMS)
    for method, pages in walks.items():
        scopes = [str(dig(page.result, "cacheScope")) for page in pages if page.succeeded]
        if len(scopes) > 1:
            summary = f"the pages of {method} differ in cacheScope"
            yield verdict(
                "mcp.cache-scope", pages[-1], len(set(scopes)) == 1, summary, None, scopes
            )


@check("mcp.lists-independent", "mcp.tool-order")
def lists_stay_the_same(view: View) -> Iterator[Finding]:
    for before, after, when in (
        ("list", "list-again", "after other requests"),
        ("opening", "undiscovered", "in another process"),
    ):
        earlier = _walks(view, before)
        for method, pages in _walks(view, after).items():
            if method not in LISTS or not all(e.succeeded for e in pages + earlier.get(method, [])):
                continue
            first, second = listed(earlier.get(method, []), method), listed(pages, method)
            old, new = (
                {json.dumps(item, sort_keys=True): str(item.get("name")) for item in items}
                for items in (first, second)
            )
            differing = sorted({(old | new)[key] for key in old.keys() ^ new.keys()})
            summary = f"{method} is different {when}"
            yield verdict("mcp.lists-independent", pages[0], not differing, summary, [], differing)
            if method == "tools/list" and not differing:
                orders = _names(first), _names(second)
                summary = f"the tools come in another order {when}"
                yield verdict("mcp.tool-order", pages[0], orders[0] == orders[1], summary, *orders)
