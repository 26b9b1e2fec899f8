"""What each request is answered with, in all five revisions."""

import itertools
import json
from collections.abc import Callable
from threading import Event
from typing import Any

from . import features
from .features import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError
from .tmux import Json, Refusal, with_ids
from .tools import RegisteredTool, check_arguments, toolset_of

# A legacy session opens with initialize. In the modern revision, each request introduces itself.
LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
INFO = {"name": "libtmux-conform-reference", "version": "1"}
_META = "io.modelcontextprotocol/"
_UI = _META + "ui"
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_CAPABILITIES: Json = {
    "tools": {},
    "resources": {},
    "prompts": {},
    "logging": {},
    "completions": {},
}
_RESOURCES_A_PAGE = 2
_RESOURCE_NOT_FOUND = -32002
_UNSUPPORTED_VERSION = -32022


def dig(value: Any, *keys: str) -> Any:
    """The value under these keys in turn, or None if the message has no such path."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def page(key: str, items: list[Any], params: Json, size: int = 100) -> Json:
    """The result of a list request: under `key`, the page that its cursor asks for."""
    start = _page_start(params.get("cursor"), len(items), size)
    end = start + size
    result: Json = {key: items[start:end]}
    if end < len(items):
        result["nextCursor"] = f"from-{end}"
    return result


def _page_start(cursor: object, count: int, size: int) -> int:
    if cursor is None:
        return 0
    # Only a cursor that we could have given out is taken.
    for start in range(size, count, size):
        if cursor == f"from-{start}":
            return start
    raise ProtocolError(INVALID_PARAMS, "No such cursor")


def _known_level(level: object) -> object:
    if level not in _LEVELS:
        raise ProtocolError(INVALID_PARAMS, "No such log level")
    return level


def error_of(refusal: Refusal) -> Json:
    """`retry` says that the same call is safe to make again, and may then succeed."""
    return {
        "code": refusal.code,
        "message": str(refusal),
        "effects": "possible" if refusal.may_have_acted else "none",
        "retry": refusal.code == "tmux_stalled" and not refusal.may_have_acted,
    }


class Methods:
    """The state of one MCP session. `result` answers a request, in the session's revision."""

    def __init__(self, tools: dict[str, RegisteredTool], send: Callable[[Json], None]) -> None:
        self.tools = tools
        self.send = send
        self.revision = ""  # set by initialize, or by the first request of the modern kind
        self._client: object = {}  # the capabilities that initialize gave
        self._level: object = None  # as logging/setLevel gave it
        self._pings = itertools.count(1)

    def result(self, request: Json, cancelled: Event) -> Json | None:
        """The request's result, or None if the request stays open. Raises ProtocolError."""
        method = request["method"]
        params = request.get("params", {})
        if not isinstance(params, dict):
            raise ProtocolError(INVALID_PARAMS, "params is an object")
        if method == "initialize":
            return self._initialize(params)
        if not self.revision and dig(params, "_meta", _META + "protocolVersion"):
            self.revision = MODERN
        if self.revision == MODERN:
            return self._modern(request["id"], method, params, cancelled)
        return self._legacy(method, params, cancelled)

    def _initialize(self, params: Json) -> Json:
        asked = params.get("protocolVersion")
        self.revision = asked if asked in LEGACY else LEGACY[-1]
        self._client = params.get("capabilities")
        return {"protocolVersion": self.revision, "capabilities": _CAPABILITIES, "serverInfo": INFO}

    def _legacy(self, method: str, params: Json, cancelled: Event) -> Json:
        if method == "ping":
            return {}
        if method == "logging/setLevel":
            self._level = _known_level(params.get("level"))
            return {}
        return self._common(method, params, self._client, self._level, cancelled)

    def _modern(self, id: object, method: str, params: Json, cancelled: Event) -> Json | None:
        version = dig(params, "_meta", _META + "protocolVersion")
        client = dig(params, "_meta", _META + "clientCapabilities")
        level = dig(params, "_meta", _META + "logLevel")
        if version is None or client is None:
            raise ProtocolError(INVALID_PARAMS, "_meta lacks the version or the capabilities")
        if version != MODERN:
            raise ProtocolError(
                _UNSUPPORTED_VERSION, "No such version", supported=[MODERN], requested=version
            )
        if method == "subscriptions/listen":
            # Nothing that it lists ever changes, so it agrees to send no kind of notification.
            tag = {_META + "subscriptionId": id}
            self._notify("subscriptions/acknowledged", notifications={}, _meta=tag)
            return None
        if method == "server/discover":
            offered = {**_CAPABILITIES, "extensions": {_UI: {}}}
            result: Json = {"supportedVersions": [MODERN], "capabilities": offered}
        else:
            if level:
                level = _known_level(level)
            result = self._common(method, params, client, level, cancelled)
        is_cacheable = method not in ("tools/call", "prompts/get", "completion/complete")
        if is_cacheable:
            result |= {"ttlMs": 0, "cacheScope": "private"}
        return result | {"resultType": "complete", "_meta": {_META + "serverInfo": INFO}}

    def _common(
        self, method: str, params: Json, client: object, level: object, cancelled: Event
    ) -> Json:
        """Answer a method that every revision has. `client` is the client's capabilities."""
        match method:
            case "tools/list":
                return page("tools", self._definitions(client), params)
            case "tools/call":
                return self._call(params, level, cancelled)
            case "resources/list":
                return page("resources", features.RESOURCES, params, _RESOURCES_A_PAGE)
            case "resources/templates/list":
                return page("resourceTemplates", features.TEMPLATES, params)
            case "resources/read":
                missing = INVALID_PARAMS if self.revision == MODERN else _RESOURCE_NOT_FOUND
                return features.read_resource(params.get("uri"), missing)
            case "completion/complete":
                return features.complete(params.get("argument"))
            case "prompts/list":
                return page("prompts", features.PROMPTS, params)
            case "prompts/get":
                return features.get_prompt(params.get("name"), params.get("arguments"))
        raise ProtocolError(METHOD_NOT_FOUND, "Method not found")

    def _definitions(self, client: object) -> list[Json]:
        # Only a client that hosts MCP Apps, and so can show the view, is told of it.
        shown = dig(client, "extensions", _UI, "mimeTypes")
        hosts = isinstance(shown, list) and features.VIEW_TYPE in shown
        definitions = []
        for name, tool in self.tools.items():
            meta: Json = {features.CAPABILITY_KEY: {"toolset": toolset_of(name)}}
            if name in ("capture", "snapshot", "run"):  # they return a whole history
                meta["anthropic/maxResultSizeChars"] = 500_000
            if hosts and name == "overview":
                meta["ui"] = {"resourceUri": features.VIEW_URI, "visibility": ["model", "app"]}
            definitions.append(tool.definition | {"_meta": meta})
        return definitions

    def _call(self, params: Json, level: object, cancelled: Event) -> Json:
        name = str(params.get("name"))
        arguments = params.get("arguments", {})
        if name not in self.tools or not isinstance(arguments, dict):
            raise ProtocolError(INVALID_PARAMS, "Unknown tool, or arguments that are no object")
        tool = self.tools[name]
        token = dig(params, "_meta", "progressToken")

        if level == "debug":
            self._notify("message", level="debug", data=f"calling {name}")
        if token is not None:
            self._notify("progress", progressToken=token, progress=0, total=1)
            if tool.waits and self.revision != MODERN:  # is anyone still there to wait for it?
                self.send({"id": f"ping-{next(self._pings)}", "method": "ping"})

        failed = False
        try:
            check_arguments(tool, arguments)
            value = tool.function(cancelled, **with_ids(arguments))
        except Refusal as refusal:
            value = {"error": error_of(refusal)}
            failed = True

        if token is not None and not cancelled.is_set():
            self._notify("progress", progressToken=token, progress=1, total=1)
        content: list[Json] = [{"type": "text", "text": json.dumps(value)}]
        if name == "overview":
            content.append({"type": "resource", "resource": features.GUIDE})
        return {"content": content, "structuredContent": value, "isError": failed}

    def _notify(self, name: str, **params: object) -> None:
        self.send({"method": f"notifications/{name}", "params": params})
