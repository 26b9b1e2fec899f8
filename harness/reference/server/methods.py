"""What each request is answered with, in all five revisions."""

import itertools
import json
from collections.abc import Callable
from threading import Event
from typing import Any

from . import features
from .features import INVALID_PARAMS, ProtocolError
from .tmux import Json, Refusal, with_ids
from .tools import Tool, check_arguments, toolset_of

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
INFO = {"name": "libtmux-conform-reference", "version": "1"}
_META = "io.modelcontextprotocol/"
_UI = _META + "ui"
_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_CAPABILITIES: Json = {"tools": {}, "resources": {}, "prompts": {}, "logging": {}}
_RESOURCES_A_PAGE = 2


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def page(key: str, items: list[Any], params: Json, size: int = 100) -> Json:
    starts = {f"from-{start}": start for start in range(size, len(items), size)}
    start = starts.get(str(params["cursor"])) if params.get("cursor") is not None else 0
    if start is None:
        raise ProtocolError(INVALID_PARAMS, "No such cursor")
    more = {"nextCursor": f"from-{start + size}"} if start + size < len(items) else {}
    return {key: items[start : start + size], **more}


def _known_level(level: object) -> object:
    if level not in _LEVELS:
        raise ProtocolError(INVALID_PARAMS, "No such log level")
    return level


class Methods:
    def __init__(self, tools: dict[str, Tool], send: Callable[[Json], None]) -> None:
        self.tools = tools
        self.send = send
        self.revision = ""  # set by initialize, or by the first request of the modern kind
        self._client: object = {}  # what initialize and logging/setLevel said
        self._level: object = None
        self._pings = itertools.count(1)

    def result(self, request: Json, cancelled: Event) -> Json | None:
        """None for a request that stays open. Raises ProtocolError."""
        method, params = request["method"], request.get("params", {})
        if not isinstance(params, dict):
            raise ProtocolError(INVALID_PARAMS, "params is an object")
        if dig(params, "_meta", _META + "protocolVersion"):
            self.revision = self.revision or MODERN
        if self.revision == MODERN and method != "initialize":
            return self._modern(request["id"], method, params, cancelled)
        if method == "initialize":
            asked = params.get("protocolVersion")
            self.revision = asked if asked in LEGACY else LEGACY[-1]
            self._client = params.get("capabilities")
            hello = {"capabilities": _CAPABILITIES, "serverInfo": INFO}
            return {"protocolVersion": self.revision, **hello}
        if method == "logging/setLevel":
            self._level = _known_level(params.get("level"))
        if method in ("ping", "logging/setLevel"):
            return {}
        return self._common(method, params, self._client, self._level, cancelled)

    def _modern(self, id: object, method: str, params: Json, cancelled: Event) -> Json | None:
        version, client, level = (
            dig(params, "_meta", _META + key)
            for key in ("protocolVersion", "clientCapabilities", "logLevel")
        )
        if version is None or client is None:
            raise ProtocolError(INVALID_PARAMS, "_meta lacks the version or the capabilities")
        if version != MODERN:
            raise ProtocolError(-32022, "No such version", supported=[MODERN], requested=version)
        if method == "subscriptions/listen":
            # Nothing that it lists ever changes, so it agrees to send no kind of notification.
            tag = {_META + "subscriptionId": id}
            self._notify("subscriptions/acknowledged", notifications={}, _meta=tag)
            return None
        if method == "server/discover":
            offered = {**_CAPABILITIES, "extensions": {_UI: {}}}
            result: Json = {"supportedVersions": [MODERN], "capabilities": offered}
        else:
            result = self._common(method, params, client, level and _known_level(level), cancelled)
        if method not in ("tools/call", "prompts/get"):
            result |= {"ttlMs": 0, "cacheScope": "private"}
        return result | {"resultType": "complete", "_meta": {_META + "serverInfo": INFO}}

    def _common(
        self, method: str, params: Json, client: object, level: object, cancelled: Event
    ) -> Json:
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
                missing = INVALID_PARAMS if self.revision == MODERN else -32002
                return features.read_resource(params.get("uri"), missing)
            case "prompts/list":
                return page("prompts", features.PROMPTS, params)
            case "prompts/get":
                return features.get_prompt(params.get("name"), params.get("arguments"))
        raise ProtocolError(-32601, "Method not found")

    def _definitions(self, client: object) -> list[Json]:
        """Only a client that can show the view is told of it."""
        shown = dig(client, "extensions", _UI, "mimeTypes")
        hosts = isinstance(shown, list) and features.VIEW_TYPE in shown
        definitions = []
        for name, tool in self.tools.items():
            meta: Json = {features.CAPABILITY_KEY: {"toolset": toolset_of(name)}}
            if hosts and name == "overview":
                meta["ui"] = {"resourceUri": features.VIEW_URI, "visibility": ["model", "app"]}
            definitions.append(tool.definition | {"_meta": meta})
        return definitions

    def _call(self, params: Json, level: object, cancelled: Event) -> Json:
        name, arguments = str(params.get("name")), params.get("arguments", {})
        if name not in self.tools or not isinstance(arguments, dict):
            raise ProtocolError(INVALID_PARAMS, "Unknown tool, or arguments that are no object")
        tool, token = self.tools[name], dig(params, "_meta", "progressToken")
        if level == "debug":
            self._notify("message", level="debug", data=f"calling {name}")
        if token is not None:
            self._notify("progress", progressToken=token, progress=0, total=1)
            if tool.waits and self.revision != MODERN:  # is anyone still there to wait for it?
                self.send({"id": f"ping-{next(self._pings)}", "method": "ping"})
        try:
            check_arguments(tool, arguments)
            value, failed = tool.function(cancelled, **with_ids(arguments)), False
        except Refusal as refusal:
            value, failed = {"error": {"code": refusal.code, "message": str(refusal)}}, True
        if token is not None and not cancelled.is_set():
            self._notify("progress", progressToken=token, progress=1, total=1)
        content: list[Json] = [{"type": "text", "text": json.dumps(value)}]
        if name == "overview":
            content.append({"type": "resource", "resource": features.GUIDE})
        return {"content": content, "structuredContent": value, "isError": failed}

    def _notify(self, name: str, **params: object) -> None:
        self.send({"method": f"notifications/{name}", "params": params})
