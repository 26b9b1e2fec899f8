"""What a server says about itself: its info, capabilities, tools, resources and prompts."""

from typing import NamedTuple

from harness.conductor.connection import Connection
from harness.model.wire import Exchange, dig, objects
from harness.support.files import Json
from harness.support.text import brief
from harness.transcripts.record.vetting import UnfitRecording


class ProtocolListing(NamedTuple):
    """One of the lists that a server may offer."""

    key: str  # of its entries, in a result and in a snapshot
    method: str
    capability: str  # the one with which a server promises it


LISTINGS = (
    ProtocolListing("tools", "tools/list", "tools"),
    ProtocolListing("resources", "resources/list", "resources"),
    ProtocolListing("resourceTemplates", "resources/templates/list", "resources"),
    ProtocolListing("prompts", "prompts/list", "prompts"),
)
_HELLO_KEYS = ("protocolVersion", "serverInfo", "capabilities", "instructions")
_METHOD_NOT_FOUND = -32601
_SEE_WHY = "Run the protocol scenarios to see why."


def read_protocol(server: Connection) -> Json:
    """The `protocol` of a snapshot. Raises UnfitRecording if a listing fails."""
    hello = server.conversation.labelled("opening")[0].result
    protocol = {key: hello[key] for key in _HELLO_KEYS if key in hello}
    for listing in LISTINGS:
        is_promised = dig(hello, "capabilities", listing.capability) is not None
        pages = []
        if is_promised or listing.key == "tools":
            pages = server.pages(listing.method)
        # A server may have resources, and no method for templates.
        if listing.key == "resourceTemplates" and _is_unknown_method(pages):
            protocol["unsupportedMethods"] = [listing.method]
            pages = []
        protocol[listing.key] = _entries(listing, pages, server.log.overflow)
    return protocol


def _is_unknown_method(pages: list[Exchange]) -> bool:
    return len(pages) == 1 and dig(pages[0].response, "error", "code") == _METHOD_NOT_FOUND


def _entries(listing: ProtocolListing, pages: list[Exchange], overflow: str) -> list[Json]:
    """The entries of all the pages, sorted by name."""
    entries = []
    for page in pages:
        on_page = dig(page.result, listing.key)
        if overflow or not isinstance(on_page, list):
            why = overflow or brief(page.response or "no reply", 200)
            raise UnfitRecording(f"{listing.method} failed: {why}", _SEE_WHY)
        entries += objects(on_page)
    if not all(isinstance(each.get("name"), str) for each in entries):
        raise UnfitRecording(f"{listing.method} has an entry with no name.", _SEE_WHY)
    return sorted(entries, key=lambda each: each["name"])
