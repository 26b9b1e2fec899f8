"""Catch a slip in contracts/operations.toml, which would otherwise judge a server wrongly."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from harness.model.wire import strings_in
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.schemas import invalid_key

_KEYS = (
    *("summary", "clause", "kind", "about", "listing", "targets", "required", "optional", "hints"),
    *("arguments", "fields", "result", "known_as", "tmux", "words", "variants", "conventions"),
    *("expect", "changes_text", "tmux_is_partial", "trial"),
)
_TRIAL_KEYS = (
    *("before", "during", "after", "expect", "takes", "must_take", "always", "program"),
    *("rearranges", "not_in", "only_in"),
)
_ARGUMENT_KEYS = (
    *("type", "enum", "description", "minimum", "maximum", "exclusiveMinimum", "pattern"),
    *("minProperties", "maxProperties", "takes", "examples", "before", "expect", "with"),
    "minimum_tmux",
)
_KINDS = ("read", "create", "change", "remove", "input")
_ENTITIES = ("pane", "window", "session")
_PLACEHOLDER = re.compile(r"(?<!#)\{(?:\w+ or )?(\w+)(?:\|\w+)?\}")


def check_definition(name: str, shared: Json, path: Path) -> None:
    entry = shared["operations"][name]

    def require(place: str, given: Iterable[str], known: Collection[str], noun: str) -> None:
        for each in given:
            if each not in known:
                where = ["operations", name, *filter(None, place.split("."))]
                raise invalid_key(path, list(where), f"{noun} {each!r}", did_you_mean(each, known))

    require("", entry, _KEYS, "unknown key")
    for key in ("summary", "kind", "result", "tmux"):
        if key not in entry:
            raise invalid_key(path, ["operations", name], f"it has no `{key}`", "Add it.")
    require("trial", entry.get("trial", {}), _TRIAL_KEYS, "unknown key")
    require("kind", [entry["kind"]], _KINDS, "unknown kind")
    require("targets", entry.get("targets", {}).values(), _ENTITIES, "no target can be a")
    own = entry.get("arguments", {})
    taken = [*entry.get("required", []), *entry.get("optional", [])]
    require("", taken, shared["arguments"] | own, "undeclared argument")
    require("arguments", own, taken, "it neither requires nor takes")
    for argument, schema in own.items():
        require(f"arguments.{argument}", schema, _ARGUMENT_KEYS, "unknown key")
    require("words", entry.get("words", {}), taken, "unknown argument")
    for argument, words in entry.get("words", {}).items():
        schema = shared["arguments"].get(argument, {}) | own.get(argument, {})
        choices = schema.get("enum", ["true", "false"])
        require(f"words.{argument}", words, choices, "the argument has no value")
        require(f"words.{argument}", choices, words, "there are no words for")
    roles = list(entry.get("targets", {}))
    used = [each for word in strings_in(entry["tmux"]) for each in _PLACEHOLDER.findall(word)]
    require("tmux", used, [*taken, *roles, *entry.get("variants", {})], "unknown placeholder")
    fields = [*shared["groups"], *shared["fields"], *entry.get("fields", {}), *taken, *roles]
    require("result", entry["result"], fields, "unknown field")
