"""Compare stored files with a fresh recording, for `conform record --check`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from harness.model.adapter import Surface
from harness.model.stored import from_json, to_json
from harness.model.wire import dig, id_key, is_response, messages_in, objects
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_json, read_text
from harness.support.text import brief
from harness.transcripts.record import stored
from harness.transcripts.record.differences import differences
from harness.transcripts.record.snapshot_changes import snapshot_changes


def check_folder(
    folder: Path, fresh: dict[str, str], leaks_in: Callable[[Any], list[str]]
) -> dict[str, list[str]]:
    """What is wrong with each stored file, by its name. `fresh` has the text just recorded."""
    is_native = stored.SNAPSHOT in fresh
    problems = {}
    for name, text in fresh.items():
        problems[name] = _check_file(folder / name, text, is_native, leaks_in)
    if is_native:
        for name in stored.transcripts_in(folder):
            problems.setdefault(name, ["no example has this name any more; delete the file"])
    return problems


def _check_file(
    path: Path, fresh_text: str, is_native: bool, leaks_in: Callable[[Any], list[str]]
) -> list[str]:
    if not path.is_file():
        return ["the file is missing"]
    old = read_json(path)
    new = json.loads(fresh_text)
    problems = changes(old, new)
    if problems:
        by_chance = leaks_in(new)  # a user or a host may bear a name that the port uses
        leaks = [f"leak: {leak}" for leak in leaks_in(old) if leak not in by_chance]
        problems = leaks + problems
    if is_native:
        problems += _why_invalid(old, path)
    elif not problems and _comparable(read_text(path)) != _comparable(fresh_text):
        problems.append("the values are the same, but not in the site's order or layout")
    return problems


def _comparable(text: str) -> str:
    # A file holds a lone surrogate as its escape, and editors differ on how a file ends.
    return text.encode(errors="backslashreplace").decode().strip()


def _why_invalid(data: Any, path: Path) -> list[str]:
    try:
        stored.validate(data, path)
    except InvalidFile as error:
        return [error.message.removeprefix(f"{path}: ")]
    return []


def changes(old: Any, new: Json) -> list[str]:
    """A sentence for each change between two files. There is none if their values are the same."""
    if not isinstance(old, dict):
        return ["the file holds no JSON object"]
    old = dict(old)
    new = dict(new)
    if isinstance(old.get("surface"), dict) and "surface" in new:
        new["surface"] = _surface_to_compare(new["surface"], old["surface"])
    if isinstance(old.get("scenario"), dict) and "scenario" in new:
        # How we play a scenario is ours to change. The docs site shows only its words.
        words = {key: new["scenario"][key] for key in ("title", "prompt") if key in new["scenario"]}
        new["scenario"] = old["scenario"] | words
    # The plain comparison decides whether they differ. The other words it better, where it can.
    plain = [str(each) for each in differences(old, new)]
    if not plain:
        return []
    return list(_explained(old, new)) or plain


def _surface_to_compare(new: Json, old: Json) -> Any:
    """The fresh surface, without the differences that say nothing of the server."""
    try:
        # A stored one may spell out a default, such as `"arguments": {}`, and a fresh one does not.
        without_defaults = to_json(from_json(old, Surface))
    except msgspec.ValidationError:
        return _without_gains(new, old)
    if not any(differences(without_defaults, _without_gains(new, without_defaults))):
        return old
    return _without_gains(new, old)


def _without_gains(new: Any, old: Any, key: str = "") -> Any:
    """`new`, without the arguments, fields, conventions and keys of errors that `old` lacks."""
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [_without_gains(*pair) for pair in zip(new, old, strict=True)]
    if not isinstance(new, dict) or not isinstance(old, dict):
        return new
    may_gain = key in ("arguments", "result", "conventions", "errors")
    kept = {}
    for name, value in new.items():
        if name in old or not may_gain:
            kept[name] = _without_gains(value, old.get(name), name)
    return kept


def _explained(old: Json, new: Json) -> Iterator[str]:
    """The changes, each in the words of its part of the file. It takes parts out of both."""
    yield from _disclosure_changes(objects(old.pop("rewrites", [])), new.pop("rewrites", []))
    was_disclosed = dig(old, "sandbox", "rewritten")  # in a file of the docs site
    for key in dig(new, "sandbox", "rewritten") or {}:
        if not isinstance(was_disclosed, dict) or key not in was_disclosed:
            yield f"missing disclosure: sandbox.rewritten.{key}"
    if isinstance(old.get("protocol"), dict) and "protocol" in new:
        for change in snapshot_changes(old.pop("protocol"), new.pop("protocol")):
            yield f"{'breaking' if change.breaking else 'compatible'}: {change.difference}"
    yield from map(str, differences(_with_named_calls(old), _with_named_calls(new)))


def _disclosure_changes(old_entries: list[Json], new_entries: list[Json]) -> Iterator[str]:
    old = {str(entry.get("rule")): entry for entry in old_entries}
    new = {str(entry.get("rule")): entry for entry in new_entries}
    for name in old | new:
        if name not in old:
            yield f"missing disclosure of the rewrite {brief(name)}: {new[name]['says']}"
        elif name not in new:
            yield f"the rewrite {brief(name)} is disclosed, and no longer made"
        else:
            yield from map(str, differences(old[name], new[name], ("rewrites", name)))


def _with_named_calls(file: Json) -> Json:
    """The file with each message under a key such as "reply 4 (capture_pane)".

    The path of a difference then names the call, where it would have given only an index.
    """
    named = dict(file)
    if "servers" not in file:  # it is one of the docs site's
        named["steps"] = None
        for number, step in enumerate(objects(file.get("steps")), 1):
            named[f"step {number} ({step.get('tool')})"] = step
        return named
    logs = objects(file["servers"])
    named["servers"] = [{**log, "wire": None} for log in logs]
    for log in logs:
        for name, content in _named_lines(objects(log.get("wire"))):
            while name in named:
                name += " again"
            named[name] = content
    return named


def _named_lines(wire: list[Json]) -> Iterator[tuple[str, Any]]:
    """A name for each line, and what to compare of it."""
    topic_by_id: dict[str, Any] = {}
    for line in wire:
        messages = messages_in(str(line.get("text")))
        message = messages[0] if messages else {}
        topic = dig(message, "params", "name") or message.get("method") or line.get("event")
        if "id" in message:  # a reply has the topic of its request
            topic = topic_by_id.setdefault(id_key(message), topic)
        heading = f"{_role_of(message)} {message.get('id', '')}".strip()
        content = _tools_by_name(message) if topic == "tools/list" else line.get("text")
        yield f"{heading} ({topic})", content


def _role_of(message: Json) -> str:
    if is_response(message):
        return "reply"
    return "request" if "id" in message else "line"


def _tools_by_name(message: Json) -> Json:
    """The tools that the message lists, or the message itself if it lists none."""
    tools = objects(dig(message, "result", "tools"))
    return {str(tool.get("name")): tool for tool in tools} or message
