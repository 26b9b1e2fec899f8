"""The reference server's resources, prompts and view: enough to meet each rule about them."""

import contextlib
import json
from threading import Event
from urllib.parse import unquote

from .tmux import Json, Refusal, capture_pane, find, require_one_of, rows
from .tools import offered, tool, toolset_of

VIEW_URI = "ui://reference/overview.html"
VIEW_TYPE = "text/html;profile=mcp-app"
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
CAPABILITIES_URI = "tmux://capabilities"
CAPABILITY_KEY = "com.git-pull.libtmux-mcp/capability"
_PANE_URI = "tmux://panes/"
_TEXT_URI = "tmux://text/"
_RECORD_URI = "tmux://records/"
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
TEMPLATES = [
    {"uriTemplate": _PANE_URI + "{number}", "name": "pane", "mimeType": "text/plain"},
    {"uriTemplate": _TEXT_URI + "{pane}", "name": "text", "mimeType": "text/plain"},
    {"uriTemplate": _RECORD_URI + "{kind}/{id}", "name": "record", "mimeType": "application/json"},
]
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
    with contextlib.suppress(Refusal):
        return {"contents": [_from_a_template(str(uri))]}
    raise ProtocolError(missing_code, f"Resource not found: {unquote(str(uri))}")


def _from_a_template(uri: str) -> Json:
    """A pane's text, or the rows of a session, a window or a pane. Raises Refusal."""
    if uri.startswith(_TEXT_URI):
        pane = find("pane", unquote(uri.removeprefix(_TEXT_URI))).pane
        return {"uri": uri, "mimeType": "text/plain", "text": capture_pane(pane)}
    kind, _, id = uri.removeprefix(_RECORD_URI).partition("/")
    require_one_of("kind", kind, ("all", "session", "window", "pane"))
    listed = rows()
    if kind != "all":
        id = find(kind, unquote(id))[kind]
        listed = [row for row in listed if row[kind] == id]
    text = json.dumps([row.reply for row in listed])
    return {"uri": uri, "mimeType": "application/json", "text": text}


def complete(argument: object) -> Json:
    """Suggest the ids of panes, or the names of sessions."""
    if not isinstance(argument, dict):
        raise ProtocolError(INVALID_PARAMS, "argument is an object")
    column = {"pane": "pane", "id": "session_name"}.get(str(argument.get("name")))
    known = {row[column] for row in rows()} if column else set()
    start = str(argument.get("value"))
    return {
        "completion": {"values": sorted(each for each in known if each.startswith(start))[:100]}
    }


def get_prompt(name: object, arguments: object) -> Json:
    if name != "explain" or not isinstance(arguments, dict) or "pane" not in arguments:
        raise ProtocolError(INVALID_PARAMS, "The one prompt is explain, and it needs a pane")
    question = {"type": "text", "text": f"What is pane {arguments['pane']} doing?"}
    blocks = [question, {"type": "resource", "resource": GUIDE}]
    return {"messages": [{"role": "user", "content": block} for block in blocks]}
