"""Lists: what is declared, how they are paged, and that they stay the same."""

import json
from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.reading import INVALID_PARAMS, answered, gets_code, listed
from harness.evidence.view import View
from harness.findings.finding import Finding, check, verdict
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
            is_served = first.succeeded or not owed
            got = reading.outcome_of(first)
            yield verdict("mcp.capabilities", first, is_served, "refused", capability, got=got)
        else:
            is_empty = not listed(pages, method)
            yield verdict("mcp.capabilities", first, is_empty, "malformed", capability)


@check("mcp.cursor-stable", "mcp.bad-cursor", "mcp.cache-scope")
def pages_hold_together(view: View) -> Iterator[Finding]:
    walks = _walks(view, "list")
    for again in answered(view, "same-cursor"):
        for page in walks.get(again.method, [])[1:2]:
            first, second = (_names(listed([each], again.method)) for each in (page, again))
            same = again.succeeded == page.succeeded and first == second
            yield verdict(
                "mcp.cursor-stable", again, same, "wrong-answer", expected=first, actual=second
            )
    for exchange in answered(view, "bad-cursor"):
        yield gets_code("mcp.bad-cursor", exchange, "cursor", INVALID_PARAMS)
    for pages in walks.values():
        scopes = [str(dig(page.result, "cacheScope")) for page in pages if page.succeeded]
        if len(scopes) > 1:
            is_one = len(set(scopes)) == 1
            yield verdict("mcp.cache-scope", pages[-1], is_one, "malformed", scopes=scopes)


@check("mcp.lists-independent", "mcp.tool-order")
def lists_stay_the_same(view: View) -> Iterator[Finding]:
    for before, after, when in (
        ("list", "list-again", "later"),
        ("opening", "undiscovered", "other process"),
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
            is_same = not differing
            yield verdict(
                "mcp.lists-independent", pages[0], is_same, "wrong-answer", when, names=differing
            )
            if method == "tools/list" and not differing:
                yield _is_in_the_same_order(pages[0], when, _names(first), _names(second))


def _is_in_the_same_order(page: Exchange, when: str, old: list[str], new: list[str]) -> Finding:
    return verdict(
        "mcp.tool-order", page, old == new, "wrong-answer", when, expected=old, actual=new
    )
