"""What a client is shown: a drawing for an Apps host, and a Markdown table for all others."""

import base64
from dataclasses import dataclass
from html import escape

from mcp.server.apps import APP_MIME_TYPE, EXTENSION_ID
from mcp_types import (
    CallToolResult,
    ClientCapabilities,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    TextContent,
    TextResourceContents,
)
from pydantic import BaseModel

from harness.model.wire import dig

MATRIX = "ui://conform/matrix"
REPLAY = "ui://conform/replay"
DIAGRAM = "ui://conform/diagram"
TITLES = {MATRIX: "Conformance matrix", REPLAY: "Replay of a scenario", DIAGRAM: "Pikchr diagram"}
_EMPTY = {
    MATRIX: "Nothing is drawn yet. Call run_conformance or show_matrix.",
    REPLAY: "Nothing is drawn yet. Call show_replay.",
    DIAGRAM: "Nothing is drawn yet. Call preview_pikchr.",
}
# A drawing scrolls sideways rather than shrink its labels.
_STYLE = (
    ":root{color-scheme:light dark}body{margin:0;font:15px system-ui,sans-serif}"
    "p{margin:24px}main{overflow-x:auto}svg{display:block}"
)


@dataclass(frozen=True)
class ToolAnswer:
    """All that a tool has to say. `present` picks the parts that a client can show."""

    facts: BaseModel  # the structured result, which every client gets
    sentence: str = ""
    table: str = ""  # Markdown
    address: str = ""  # of the view that shows `drawing`
    drawing: str | None = None  # SVG
    image: bytes | None = None  # a PNG, for any client


def page(address: str, drawing: str | None) -> str:
    """The HTML of one of our views, with no script in it."""
    body = drawing or f"<p>{_EMPTY[address]}</p>"
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escape(TITLES[address])}</title><style>{_STYLE}</style></head>"
        f'<body><main tabindex="0">{body}</main></body></html>'
    )


def gets_drawing(client: ClientCapabilities | None, drawing: str | None) -> bool:
    """Whether there is a drawing, and the client is an Apps host that can show it."""
    if client is None:
        return False
    kinds = dig(client.extensions, EXTENSION_ID, "mimeTypes")
    return isinstance(kinds, list) and APP_MIME_TYPE in kinds and drawing is not None


def present(answer: ToolAnswer, client: ClientCapabilities | None) -> CallToolResult:
    content: list[ContentBlock] = []
    if gets_drawing(client, answer.drawing):
        html = page(answer.address, answer.drawing)
        view = TextResourceContents(uri=answer.address, mime_type=APP_MIME_TYPE, text=html)
        content = [_text(answer.sentence), EmbeddedResource(type="resource", resource=view)]
    elif answer.sentence:
        content = [_text(f"{answer.sentence}\n\n{answer.table}".strip())]
    if answer.image is not None:
        data = base64.b64encode(answer.image).decode()
        content.append(ImageContent(type="image", data=data, mime_type="image/png"))
    # The specification asks for the structured result as text too.
    content.append(_text(answer.facts.model_dump_json()))
    return CallToolResult(content=content, structured_content=answer.facts.model_dump(mode="json"))


def _text(text: str) -> TextContent:
    return TextContent(type="text", text=text)
