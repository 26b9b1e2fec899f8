"""What the protocol checks look up in a transcript. Nothing here trusts a value's type."""

from collections.abc import Iterator
from typing import Any

from harness.evidence.view import View
from harness.findings.finding import Finding, broken, held
from harness.model.keys import Kind
from harness.model.recording import MODERN_REVISION
from harness.model.wire import LISTS, Conversation, Exchange, Heard, dig, objects
from harness.support.files import Json

INVALID_PARAMS = -32602


def revision_of(server: Conversation) -> Any:
    """The revision that this process agreed to speak, if any."""
    for exchange in server.exchanges:
        if exchange.method == "initialize" and exchange.succeeded:
            asked = dig(exchange.request, "params", "protocolVersion")
            agreed = dig(exchange.result, "protocolVersion")
            return agreed if isinstance(agreed, str) else asked
        if exchange.method == "server/discover" and exchange.succeeded:
            versions = dig(exchange.result, "supportedVersions")
            if not isinstance(versions, list) or MODERN_REVISION in versions:
                return MODERN_REVISION
    return None


def live_servers(view: View) -> list[Conversation]:
    """A docs transcript has no raw lines, only decoded calls."""
    return view.servers if view.live else []


def speakers(view: View) -> list[Conversation]:
    """The processes that the cell's revision binds. A docs transcript shows no opening."""
    return [each for each in view.servers if view.live and revision_of(each) == view.revision]


def results(view: View) -> Iterator[Exchange]:
    """The speakers' replies that hold a result."""
    for server in speakers(view):
        for exchange in server.exchanges:
            if exchange.response and "result" in exchange.response:
                yield exchange


def capabilities(server: Conversation) -> Json:
    hellos = (each for each in server.exchanges if each.method in ("initialize", "server/discover"))
    declared = next((dig(each.result, "capabilities") for each in hellos if each.succeeded), None)
    return declared if isinstance(declared, dict) else {}


def declares(server: Conversation, capability: str) -> bool:
    return capabilities(server).get(capability) is not None


def requests_of(server: Conversation) -> list[Heard]:
    return [each for each in server.heard if "method" in each.message and "id" in each.message]


def notifications_of(server: Conversation, name: str = "") -> list[Heard]:
    """Its notifications, or those whose method is notifications/<name>."""
    return [
        each
        for each in server.heard
        if isinstance(each.message.get("method"), str) and "id" not in each.message
        if not name or each.message["method"] == f"notifications/{name}"
    ]


def meta_of(request: Json, key: str) -> Any:
    return dig(request, "params", "_meta", key)


def code_of(exchange: Exchange) -> Any:
    return dig(exchange.response, "error", "code")


def outcome_of(exchange: Exchange) -> str:
    """How it was answered: the value that a finding compares."""
    if exchange.response is None:
        return "no reply"
    if "error" in exchange.response:
        return f"error {code_of(exchange)!s:.20}"
    return "a result with isError" if exchange.refused else "a result"


def gets_code(clause: str, exchange: Exchange, aspect: str, code: int) -> Finding:
    """`aspect` names what was wrong with our request."""
    if code_of(exchange) == code:
        return held(clause, exchange)
    kind: Kind = "not-refused" if exchange.succeeded else "malformed"
    if exchange.response is None:
        kind = "no-reply"
    expected, actual = f"error {code}", outcome_of(exchange)
    return broken(clause, exchange, kind, aspect, expected=expected, actual=actual)


def answered(view: View, label: str) -> list[Exchange]:
    """Those with a reply. Silence where one is owed breaks server.answers, and only that."""
    return [each for each in view.labelled(label) if each.response is not None]


def listed(pages: list[Exchange], method: str) -> list[Json]:
    own = (page for page in pages if page.method == method)
    return [item for page in own for item in objects(dig(page.result, LISTS[method]))]


def blocks_of(exchange: Exchange) -> list[Json]:
    """The content blocks of a tool's result or of a prompt's messages."""
    messages = objects(dig(exchange.result, "messages"))
    return objects(dig(exchange.result, "content")) + objects([m.get("content") for m in messages])
