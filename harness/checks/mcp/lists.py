"""Lists: what is declared, how they are paged, and that they stay the same."""

import json
from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.codes import INVALID_PARAMS
from harness.checks.mcp.reading import answered, gets_code, listed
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
        capability = method.partition("/")[0]
        first = pages[0]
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
        pages = walks.get(again.method, [])
        if len(pages) < 2:
            continue
        # The probe asked for the second page again, with the cursor that the first one gave.
        first = _names(listed([pages[1]], again.method))
        second = _names(listed([again], again.method))
        is_same = again.succeeded == pages[1].succeeded and first == second
        yield verdict(
            "mcp.cursor-stable", again, is_same, "wrong-answer", expected=first, actual=second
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
    yield from _compare_lists(view, "list", "list-again", "later")
    yield from _compare_lists(view, "opening", "undiscovered", "other process")


def _compare_lists(view: View, first_label: str, second_label: str, when: str) -> Iterator[Finding]:
    """Judge whether each list that was fetched under both labels was the same both times."""
    first_walks = _walks(view, first_label)
    for method, pages in _walks(view, second_label).items():
        first_pages = first_walks.get(method, [])
        if method not in LISTS or not all(page.succeeded for page in first_pages + pages):
            continue
        first, second = listed(first_pages, method), listed(pages, method)
        differing = _names_that_differ(first, second)
        yield verdict(
            "mcp.lists-independent", pages[0], not differing, "wrong-answer", when, names=differing
        )
        if method == "tools/list" and not differing:
            yield _is_in_the_same_order(pages[0], when, _names(first), _names(second))


def _names_that_differ(first: list[Json], second: list[Json]) -> list[str]:
    """The names of the items that one list has, and the other lacks or has in another form."""
    only_in_one = {_as_text(item) for item in first} ^ {_as_text(item) for item in second}
    items = [item for item in first + second if _as_text(item) in only_in_one]
    return sorted(set(_names(items)))


def _as_text(item: Json) -> str:
    return json.dumps(item, sort_keys=True)


def _is_in_the_same_order(page: Exchange, when: str, old: list[str], new: list[str]) -> Finding:
    return verdict(
        "mcp.tool-order", page, old == new, "wrong-answer", when, expected=old, actual=new
    )
