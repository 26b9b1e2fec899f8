"""Map an operation that has no tool of its own, with the calls of other operations."""

from typing import Any

from harness.adapt.mappings import proposal_in, results_of, without_keys, without_paging
from harness.adapt.paths import FACTS
from harness.adapters.selectors import split
from harness.support.files import Json

# What takes the place of each template, in the calls that together run a command.
_FOR_TYPING = {"{text}": "{command|newline}"}
_FOR_WAITING = {
    "{text}": "{until}",
    "{text|regex}": "{until|regex}",
    "{timeout}": 20,
    "{timeout|whole}": 20,
    "{timeout|milliseconds}": 20000,
}


def derived_mapping(name: str, mapped: dict[str, Json]) -> Json | None:
    """A mapping for the operation that is made from those in `mapped`, if there can be one."""
    if name == "read_layout":
        return _layout_from_listings(mapped)
    if name == "run":
        return _run_by_typing(mapped)
    return None


def _layout_from_listings(mapped: dict[str, Json]) -> Json | None:
    """A listing's row for the window if it has the layout, or else every pane's size."""
    windows = mapped.get("list_windows", {})
    panes = mapped.get("list_panes", {})
    for listing in (windows, panes):
        if {"layout", "window"} <= results_of(listing).keys() and listing["rows"].endswith("[*]"):
            return _row_of_the_window(listing)
    if {"width", "height"} <= results_of(panes).keys():
        return _first_page(panes)
    return None


def _row_of_the_window(listing: Json) -> Json:
    selectors = results_of(listing)
    id_in_row = split(selectors["window"]).path.replace("$", "@", 1)
    mapping = _first_page(listing)
    rows = mapping.pop("rows").removesuffix("[*]")
    mapping["within"] = f"{rows}[?{id_in_row} == {{window.id}}]"
    mapping["result"] = {name: selectors[name] for name in FACTS["window"] if name in selectors}
    return mapping


def _first_page(listing: Json) -> Json:
    arguments = without_paging(proposal_in(listing).arguments)
    return {**without_keys(listing, "next_page"), "arguments": arguments}


def _run_by_typing(mapped: dict[str, Json]) -> Json | None:
    """Type the command, wait for its last words, and capture the pane."""
    if not {"send_keys", "wait_for_text", "capture"} <= mapped.keys():
        return None
    calls = []
    for name, replacements in (("send_keys", _FOR_TYPING), ("wait_for_text", _FOR_WAITING)):
        request = proposal_in(mapped[name])
        arguments = _replaced(request.arguments, replacements)
        calls.append({"tool": request.tool, "arguments": arguments})

    capture = mapped["capture"]
    selectors = {}
    for field, selector in results_of(capture).items():
        selectors["output" if field == "text" else field] = selector
    calls.append({**capture, "result": selectors})
    return {"needs": ["until"], "calls": calls}


def _replaced(template: Any, replacements: Json) -> Any:
    """The template, with whole strings replaced at any depth."""
    if isinstance(template, dict):
        return {key: _replaced(member, replacements) for key, member in template.items()}
    if isinstance(template, list):
        return [_replaced(item, replacements) for item in template]
    if isinstance(template, str):
        return replacements.get(template, template)
    return template
