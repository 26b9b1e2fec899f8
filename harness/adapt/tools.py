"""Read tools/list for what each tool seems to be, and rank the tools for an operation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness.contract.operations import operations
from harness.model.wire import dig, objects
from harness.support.files import Json

_MAKE, _END = (
    "create|new|add|make|open|start|spawn",
    "kill|close|delete|remove|destroy|teardown|end",
)
_LIST, _READ = "list|ls|get|show|enumerate", "capture|read|get|show|view|snapshot|dump|peek|inspect"
_CONTENT = "contents?|output|text|screen|history|scrollback"
_SEND = "send|type|write|input|press"
# For each operation: the verbs and the nouns of its tool's name. An empty noun may be left out.
_NAMES = {
    "create_session": (_MAKE, "session"),
    "new_window": (_MAKE, "window"),
    "split": ("split", "pane|window|"),
    "kill_session": (_END, "session|"),
    "kill_window": (_END, "window|"),
    "kill_pane": (_END, "pane|"),
    "rename_session": ("rename", "session|"),
    "rename_window": ("rename", "window|"),
    "resize_pane": ("resize", "pane|"),
    "list_sessions": (_LIST, "sessions"),
    "list_windows": (_LIST, "windows"),
    "list_panes": (_LIST, "panes"),
    "read_layout": (_READ, "layout"),
    "capture": (_READ, f"pane|(pane_)?({_CONTENT})|"),
    "capture_history": (_READ, f"pane|(pane_)?({_CONTENT})|"),
    "wait_for_text": ("wait|wait_for|await|expect", "text|output|pattern|content|"),
    "run": ("run|exec|execute", "(shell_)?(command|cmd)|shell|in_pane|"),
    "send_keys": (_SEND, "keys|text|input|literal|"),
    "press_key": (_SEND, "(special_|raw_)?keys?"),
    "paste": ("paste", "text|"),
    "load_buffer": ("load|set|create", "buffer"),
    "paste_buffer": ("paste", "buffer"),
    "wait_for_channel": ("wait|wait_for", "channel|signal"),
    "signal_channel": ("signal|notify", "channel|"),
}
_CHOOSERS = re.compile("action|op|operation|subcommand|kind|entity|type|target_type")
_FILLER = re.compile(r"(^|_)(lib)?(tmux|mcp)(?=_|$)")
_DEPTH = 3


def snake(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))


class Parameter(NamedTuple):
    path: tuple[str, ...]  # more than one name for a member of an object
    word: str
    schema: Json
    required: bool

    def takes(self, *kinds: str) -> bool:
        declared = self.schema.get("type", kinds)
        return any(
            kind in ([declared] if isinstance(declared, str) else declared) for kind in kinds
        )

    @property
    def choices(self) -> list[Any]:
        listed = [self.schema["const"]] if "const" in self.schema else self.schema.get("enum")
        return [each for each in listed if each is not None] if isinstance(listed, list) else []

    @property
    def about(self) -> str:
        return str(self.schema.get("description", "")).lower()


@dataclass(frozen=True)
class ListedTool:
    name: str
    words: str  # the name in snake case, without "tmux"
    about: str
    parameters: list[Parameter]
    definition: Json
    fixed: dict[tuple[str, ...], Any] = field(default_factory=dict)


def read_tools(listed: dict[str, Json]) -> list[ListedTool]:
    """The tools. One that takes an action or a kind from a list counts once more for each."""
    tools = []
    for name, definition in listed.items():
        schema = definition.get("inputSchema")
        parameters = list(_parameters(schema, schema, (), True))
        about = f"{definition.get('title') or ''} {definition.get('description') or ''}".lower()
        tool = ListedTool(
            name, _FILLER.sub("", snake(name)).strip("_"), about, parameters, definition
        )
        tools.append(tool)
        for chooser in (each for each in parameters if _CHOOSERS.fullmatch(each.word)):
            tools += [
                replace(
                    tool,
                    words=f"{tool.words}_{snake(choice)}".strip("_"),
                    parameters=[each for each in parameters if each is not chooser],
                    fixed={chooser.path: choice},
                )
                for choice in chooser.choices[:100]
                if isinstance(choice, str) and len(chooser.path) == 1
            ]
    return tools


def argument_names(definition: Any) -> list[str]:
    properties = dig(definition, "inputSchema", "properties")
    return list(properties) if isinstance(properties, dict) else []


def plain(schema: Any, root: Any, depth: int = 0) -> Json:
    """A schema with local references followed, and the first choice of its alternatives."""
    if not isinstance(schema, dict) or depth > _DEPTH:
        return {}
    if str(schema.get("$ref")).startswith("#/"):
        inner = dig(root, *schema["$ref"].split("/")[1:])
    else:
        branches = (b for key in ("anyOf", "oneOf", "allOf") for b in objects(schema.get(key)))
        real = [each for each in branches if each.get("type") != "null"]
        inner = real[0] if real else None
        if real and all("const" in each for each in real):
            inner = {"enum": [each["const"] for each in real]}
    merged = {**plain(inner, root, depth + 1), **schema}
    if not isinstance(merged.get("type", ""), str | list):
        del merged["type"]
    return merged


def _parameters(schema: Any, root: Any, path: tuple[str, ...], needed: bool) -> Iterator[Parameter]:
    schema = plain(schema, root)
    properties, required = schema.get("properties"), schema.get("required")
    for name, each in properties.items() if isinstance(properties, dict) else ():
        member = plain(each, root)
        is_required = needed and isinstance(required, list) and name in required
        if member.get("properties") and len(path) < _DEPTH and (is_required or name == "target"):
            yield from _parameters(member, root, (*path, name), True)
        else:
            yield Parameter((*path, name), snake(name), member, is_required)


def is_named_for(operation: str, tool: ListedTool) -> bool:
    """Whether the name alone says that this is the operation's tool."""
    verbs, nouns = _NAMES[operation]
    pattern = f"({verbs})_({nouns})_?|({nouns})_({verbs})_"
    return tool.words in operations()[operation].known_as or any(
        re.fullmatch(pattern, words) for words in (f"{tool.words}_", f"_{tool.words}_")
    )


def ranked(operation: str, tools: list[ListedTool], known: set[str]) -> list[ListedTool]:
    """The tools that may do the operation, likeliest first. Other ports use the `known` names."""
    verbs, nouns = (words.removesuffix("|") for words in _NAMES[operation])
    if operations()[operation].is_listing or operation == "read_layout":
        nouns += "|panes|sessions|window|tree|snapshot"

    def mentions(text: str, *parts: str) -> bool:
        return all(re.search(rf"\b({words})(s|es)?\b", text) for words in parts)

    def score(tool: ListedTool) -> tuple[bool, ...]:
        return (
            tool.words in operations()[operation].known_as,
            is_named_for(operation, tool),
            tool.name in known,
            mentions(tool.words.replace("_", " "), verbs, nouns),
            mentions(re.split(r"\.\s|\n\n", tool.about.strip())[0], verbs, nouns),
            mentions(tool.words.replace("_", " "), verbs),
        )

    likely = [tool for tool in tools if any(score(tool)) and "server" not in tool.words.split("_")]
    return sorted(likely, key=score, reverse=True)
