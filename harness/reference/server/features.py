"""The reference server's resources, prompts and view: enough to meet each rule about them."""

import json
from threading import Event

from .tmux import Json, rows
from .tools import offered, tool, toolset_of

VIEW_URI = "ui://reference/overview.html"
VIEW_TYPE = "text/html;profile=mcp-app"
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
CAPABILITIES_URI = "tmux://capabilities"
CAPABILITY_KEY = "com.git-pull.libtmux-mcp/capability"
_PANE_URI = "tmux://panes/"
_VIEW = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Panes</title></head>
<body><pre id="panes"></pre><script>
const post = (message) => parent.postMessage({jsonrpc: "2.0", ...message}, "*");
addEventListener("message", ({source, data}) => {
  if (source !== parent) return;
  if (data.id === 1 && data.result) post({method: "ui/notifications/initialized"});
  if (data.method === "ui/notifications/tool-result")
    document.getElementById("panes").textContent = data.params.content[0].text;
});
post({id: 1, method: "ui/initialize", params: {
  protocolVersion: "2026-01-26",
  appInfo: {name: "overview", version: "1"},
  appCapabilities: {availableDisplayModes: ["inline"]},
}});
</script></body></html>
"""
GUIDE = {"uri": "tmux://guide", "mimeType": "text/plain", "text": "List panes before you type."}
_CONTENTS: list[Json] = [
    GUIDE,
    {"uri": "tmux://prefix-key", "mimeType": "application/octet-stream", "blob": "Ag=="},
    {
        "uri": VIEW_URI,
        "mimeType": VIEW_TYPE,
        "text": _VIEW,
        "_meta": {"ui": {"csp": {"resourceDomains": []}, "prefersBorder": True}},
    },
]
RESOURCES = [
    {"uri": each["uri"], "name": each["uri"].rpartition("/")[2], "mimeType": each["mimeType"]}
    for each in _CONTENTS
]
TEMPLATES = [{"uriTemplate": _PANE_URI + "{number}", "name": "pane", "mimeType": "text/plain"}]
PROMPTS = [{"name": "explain", "arguments": [{"name": "pane", "required": True}]}]


class ProtocolError(Exception):
    """The request is answered with a JSON-RPC error."""

    def __init__(self, code: int, message: str, **data: object) -> None:
        super().__init__(message)
        self.error: Json = {"code": code, "message": message}
        if data:
            self.error["data"] = data


@tool({"count": "integer"}, read_only=True)
def overview(_: Event) -> Json:
    """Count the panes. A host of MCP Apps shows the answer in a view."""
    return {"count": len(rows())}


def read_resource(uri: object, missing_code: int) -> Json:
    """`missing_code` is the error for an unknown URI, which differs between revisions."""
    if uri == CAPABILITIES_URI:
        tools = [{"name": name, "toolset": toolset_of(name)} for name in offered()]
        text = json.dumps({"tools": tools})
        return {"contents": [{"uri": uri, "mimeType": "application/json", "text": text}]}
    for content in _CONTENTS:
        if content["uri"] == uri:
            return {"contents": [content]}
    for row in rows():
        if uri == _PANE_URI + row.pane.removeprefix("%"):
            return {"contents": [{"uri": uri, "mimeType": "text/plain", "text": row["command"]}]}
    raise ProtocolError(missing_code, "Resource not found")


def get_prompt(name: object, arguments: object) -> Json:
    if name != "explain" or not isinstance(arguments, dict) or "pane" not in arguments:
        raise ProtocolError(INVALID_PARAMS, "The one prompt is explain, and it needs a pane")
    question = {"type": "text", "text": f"What is pane {arguments['pane']} doing?"}
    blocks = [question, {"type": "resource", "resource": GUIDE}]
    return {"messages": [{"role": "user", "content": block} for block in blocks]}
