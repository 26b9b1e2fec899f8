"""What the protocol checks look up in a recording. Nothing here trusts a value's type."""

from collections.abc import Iterator
from typing import Any

from harness.evidence.view import View
from harness.findings.finding import Finding, broken, held
from harness.model.keys import Kind
from harness.model.recording import MODERN_REVISION
from harness.model.wire import LISTS, Conversation, Exchange, Heard, dig, objects
from harness.support.files import Json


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
    """The servers whose raw lines were recorded. A docs transcript has only decoded calls."""
    return view.servers if view.live else []


def speakers(view: View) -> list[Conversation]:
    """The servers that agreed to speak the cell's revision, and so are bound by it."""
    return [server for server in live_servers(view) if revision_of(server) == view.revision]


def results(view: View) -> Iterator[Exchange]:
    """The speakers' replies that hold a result."""
    for server in speakers(view):
        for exchange in server.exchanges:
            if exchange.response and "result" in exchange.response:
                yield exchange


def capabilities(server: Conversation) -> Json:
    """What the server declared in its first good answer to an opening request."""
    for exchange in server.exchanges:
        if exchange.method in ("initialize", "server/discover") and exchange.succeeded:
            return as_object(dig(exchange.result, "capabilities"))
    return {}


def as_object(value: Any) -> Json:
    """The value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def declares(server: Conversation, capability: str) -> bool:
    return capabilities(server).get(capability) is not None


def requests_of(server: Conversation) -> list[Heard]:
    return [each for each in server.heard if "method" in each.message and "id" in each.message]


def notifications_of(server: Conversation, name: str = "") -> list[Heard]:
    """The server's notifications. With a name, only those of the method notifications/<name>."""
    notifications = []
    for heard in server.heard:
        method = heard.message.get("method")
        if not isinstance(method, str) or "id" in heard.message:
            continue
        if not name or method == f"notifications/{name}":
            notifications.append(heard)
    return notifications


def meta_of(request: Json, key: str) -> Any:
    return dig(request, "params", "_meta", key)


def code_of(exchange: Exchange) -> Any:
    return dig(exchange.response, "error", "code")


def outcome_of(exchange: Exchange) -> str:
    """How the request was answered, in a few words that a finding can show."""
    if exchange.response is None:
        return "no reply"
    if "error" in exchange.response:
        return f"error {code_of(exchange)!s:.20}"
    return "a result with isError" if exchange.refused else "a result"


def gets_code(clause: str, exchange: Exchange, aspect: str, code: int) -> Finding:
    """Judge whether the request got that error. `aspect` names what was wrong with it."""
    if code_of(exchange) == code:
        return held(clause, exchange)
    kind: Kind = "not-refused" if exchange.succeeded else "malformed"
    if exchange.response is None:
        kind = "no-reply"
    return broken(
        clause, exchange, kind, aspect, expected=f"error {code}", actual=outcome_of(exchange)
    )


def answered(view: View, label: str) -> list[Exchange]:
    """The requests with that label that got a reply. Silence breaks server.answers alone."""
    return [each for each in view.labelled(label) if each.response is not None]


def listed(pages: list[Exchange], method: str) -> list[Json]:
    """The items on those pages that belong to the list which `method` asks for."""
    items = []
    for page in pages:
        if page.method == method:
            items += objects(dig(page.result, LISTS[method]))
    return items


def blocks_of(exchange: Exchange) -> list[Json]:
    """The content blocks of a tool's result or of a prompt's messages."""
    messages = objects(dig(exchange.result, "messages"))
    of_prompt = objects([message.get("content") for message in messages])
    return objects(dig(exchange.result, "content")) + of_prompt
