"""Read tools/list for what each tool seems to be, and rank the tools for an operation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from harness.contract.operations import operations
from harness.model.wire import dig, objects
from harness.support.files import Json

_MAKE = "create|new|add|make|open|start|spawn"
_END = "kill|close|delete|remove|destroy|teardown|end"
_LIST = "list|ls|get|show|enumerate"
_READ = "capture|read|get|show|view|snapshot|dump|peek|inspect"
_CONTENT = "contents?|output|text|screen|history|scrollback"
_SEND = "send|type|write|input|press"
# For each operation: the verbs and the nouns of its tool's name, as the alternatives of a pattern.
# Where the nouns end in "|", a verb alone will do: "split" as well as "split_pane".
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
# The parameters with which one tool does several things.
_CHOOSERS = re.compile("action|op|operation|subcommand|kind|entity|type|target_type")
_MOST_CHOICES = 100
_PRODUCT_NAME = re.compile(r"(^|_)(lib)?(tmux|mcp)(?=_|$)")
_DEEPEST = 3  # a schema may refer to itself

ParameterPath = tuple[str, ...]  # it has more than one key for a member of an object


def snake(name: str) -> str:
    """The name in snake case: "paneId" and "pane-id" both give "pane_id"."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))


@dataclass(frozen=True)
class Parameter:
    """One argument that a tool takes."""

    path: ParameterPath
    name: str  # the last key of its path, in snake case
    schema: Json
    required: bool

    def takes(self, *types: str) -> bool:
        """Whether it takes one of these JSON types. With no declared type, it takes any."""
        declared = self.schema.get("type", types)
        if isinstance(declared, str):
            return declared in types
        return any(each in declared for each in types)

    @property
    def choices(self) -> list[Any]:
        """The values that its schema lists, other than null."""
        listed = self.schema.get("enum")
        if "const" in self.schema:
            listed = [self.schema["const"]]
        if not isinstance(listed, list):
            return []
        return [choice for choice in listed if choice is not None]

    @property
    def default(self) -> Any:
        return self.schema.get("default")

    @property
    def description(self) -> str:
        """Its description, in lower case."""
        return str(self.schema.get("description", "")).lower()


@dataclass(frozen=True)
class ListedTool:
    """A tool of tools/list, or one of the things that such a tool can be told to do."""

    name: str
    words: str  # the name in snake case, without "tmux", and then any fixed choice
    description: str  # with its title, in lower case
    parameters: list[Parameter]
    definition: Json
    fixed: dict[ParameterPath, Any] = field(default_factory=dict)  # the choice of what it does

    def parameters_like(self, pattern: str, *types: str) -> list[Parameter]:
        """The parameters with such a name that take one of these JSON types."""
        found = []
        for parameter in self.parameters:
            if re.fullmatch(pattern, parameter.name) and parameter.takes(*types):
                found.append(parameter)
        return found


def read_tools(listed: dict[str, Json]) -> list[ListedTool]:
    """The tools. One that takes an action or a kind from a list counts once more for each."""
    tools = []
    for name, definition in listed.items():
        schema = definition.get("inputSchema")
        title = definition.get("title") or ""
        description = definition.get("description") or ""
        tool = ListedTool(
            name=name,
            words=_PRODUCT_NAME.sub("", snake(name)).strip("_"),
            description=f"{title} {description}".lower(),
            parameters=list(_parameters(schema, root=schema, path=())),
            definition=definition,
        )
        tools.append(tool)
        tools += _one_for_each_choice(tool)
    return tools


def _one_for_each_choice(tool: ListedTool) -> Iterator[ListedTool]:
    """A tool `pane` with the action "kill" is ranked as if it were a tool `pane_kill`."""
    for chooser in tool.parameters:
        if len(chooser.path) > 1 or not _CHOOSERS.fullmatch(chooser.name):
            continue
        others = [parameter for parameter in tool.parameters if parameter is not chooser]
        for choice in chooser.choices[:_MOST_CHOICES]:
            if isinstance(choice, str):
                words = f"{tool.words}_{snake(choice)}".strip("_")
                yield replace(tool, words=words, parameters=others, fixed={chooser.path: choice})


def argument_names(definition: Any) -> list[str]:
    """The keys that a tool takes at the top of its arguments."""
    properties = dig(definition, "inputSchema", "properties")
    return list(properties) if isinstance(properties, dict) else []


def simplified(schema: Any, root: Any, depth: int = 0) -> Json:
    """A schema with local references followed, and the first choice of its alternatives."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return {}
    reference = str(schema.get("$ref"))
    if reference.startswith("#/"):
        inner = dig(root, *reference.split("/")[1:])
    else:
        inner = _first_alternative(schema)
    merged = {**simplified(inner, root, depth + 1), **schema}
    if not isinstance(merged.get("type", ""), str | list):
        del merged["type"]
    return merged


def _first_alternative(schema: Json) -> Json | None:
    """The first alternative other than null. Alternatives that are all constants are an enum."""
    alternatives = []
    for keyword in ("anyOf", "oneOf", "allOf"):
        for alternative in objects(schema.get(keyword)):
            if alternative.get("type") != "null":
                alternatives.append(alternative)
    if not alternatives:
        return None
    if all("const" in alternative for alternative in alternatives):
        return {"enum": [alternative["const"] for alternative in alternatives]}
    return alternatives[0]


def _parameters(schema: Any, root: Any, path: ParameterPath) -> Iterator[Parameter]:
    """The members of an object. One that is a required object, or `target`, gives its own."""
    schema = simplified(schema, root)
    properties = schema.get("properties")
    required = schema.get("required")
    if not isinstance(properties, dict):
        return
    for key, declared in properties.items():
        member = simplified(declared, root)
        is_required = isinstance(required, list) and key in required
        has_members = member.get("properties") and len(path) < _DEEPEST
        if has_members and (is_required or key == "target"):
            yield from _parameters(member, root, (*path, key))
        else:
            yield Parameter((*path, key), snake(key), member, is_required)


def is_named_for(operation: str, tool: ListedTool) -> bool:
    """Whether the name alone says that this is the operation's tool."""
    if tool.words in operations()[operation].known_as:
        return True
    verbs, nouns = _NAMES[operation]
    pattern = f"({verbs})_({nouns})_?|({nouns})_({verbs})_"
    # The added underscores let a verb match alone, where the noun may be left out.
    spellings = (f"{tool.words}_", f"_{tool.words}_")
    return any(re.fullmatch(pattern, spelling) for spelling in spellings)


def ranked(operation: str, tools: list[ListedTool], known: set[str]) -> list[ListedTool]:
    """The tools that may do the operation, likeliest first. Other ports use the `known` names."""
    verbs, nouns = _NAMES[operation]
    nouns = nouns.removesuffix("|")  # or any text would mention the empty noun
    if operations()[operation].is_listing or operation == "read_layout":
        # A tool that lists something else, or everything, may give these rows too.
        nouns += "|panes|sessions|window|tree|snapshot"

    def signs(tool: ListedTool) -> tuple[bool, ...]:
        """What speaks for the tool, with the strongest sign first."""
        name = tool.words.replace("_", " ")
        first_sentence = re.split(r"\.\s|\n\n", tool.description.strip())[0]
        return (
            tool.words in operations()[operation].known_as,
            is_named_for(operation, tool),
            tool.name in known,
            _mentions(name, verbs) and _mentions(name, nouns),
            _mentions(first_sentence, verbs) and _mentions(first_sentence, nouns),
            _mentions(name, verbs),
        )

    likely = []
    for tool in tools:
        # A tool such as kill_server is never tried on a guess.
        if any(signs(tool)) and "server" not in tool.words.split("_"):
            likely.append(tool)
    return sorted(likely, key=signs, reverse=True)


def _mentions(text: str, alternatives: str) -> bool:
    """Whether the text has one of the words. With "pane|window", "panes" counts too."""
    return bool(re.search(rf"\b({alternatives})(s|es)?\b", text))
