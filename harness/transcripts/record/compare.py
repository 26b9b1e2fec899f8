"""Hold stored files to a fresh recording."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.model.wire import dig, id_key, is_response, messages_in, objects
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_json, read_text
from harness.support.text import brief
from harness.transcripts.record import stored
from harness.transcripts.record.compat import snapshot_changes
from harness.transcripts.record.differences import differences


def check_folder(
    folder: Path, fresh: dict[str, str], leaks_in: Callable[[Any], list[str]]
) -> dict[str, list[str]]:
    """What is wrong with each file; nothing for one that is as recorded now."""
    native = stored.SNAPSHOT in fresh
    problems: dict[str, list[str]] = {}
    for name, text in fresh.items():
        path, new = folder / name, json.loads(text)
        if not path.is_file():
            problems[name] = ["the file is missing"]
            continue
        old = read_json(path)
        found = changes(old, new)
        if found:
            by_chance = leaks_in(new)  # a user or a host may bear a name that the port uses
            found[:0] = [f"leak: {leak}" for leak in leaks_in(old) if leak not in by_chance]
        if native:
            found += _invalid(old, path)
        elif not found and _as_text(read_text(path)) != _as_text(text):
            found.append("the values are the same, but not in the site's order or layout")
        problems[name] = found
    for name in stored.transcripts_in(folder) if native else ():
        problems.setdefault(name, ["no example has this name any more; delete the file"])
    return problems


def _as_text(text: str) -> str:
    """A file holds a lone surrogate as its escape, and editors differ on how it ends."""
    return text.encode(errors="backslashreplace").decode().strip()


def _invalid(data: Any, path: Path) -> list[str]:
    try:
        stored.validate(data, path)
    except InvalidFile as error:
        return [error.message.removeprefix(f"{path}: ")]
    return []


def changes(old: Any, new: Json) -> list[str]:
    """Empty only if the two files hold the same values."""
    if not isinstance(old, dict):
        return ["the file holds no JSON object"]
    if isinstance(old.get("surface"), dict) and "surface" in new:
        new = {**new, "surface": _without_gains(new["surface"], old["surface"])}
    if isinstance(old.get("scenario"), dict) and "scenario" in new:
        # How we play a scenario is ours to change. The docs site shows only its words.
        words = {key: new["scenario"][key] for key in ("title", "prompt") if key in new["scenario"]}
        new = {**new, "scenario": old["scenario"] | words}
    if not (plain := [str(each) for each in differences(old, new)]):
        return []
    return list(_explained(dict(old), dict(new))) or plain


def _without_gains(new: Any, old: Any, key: str = "") -> Any:
    """An adapter that maps or declares more than it did says nothing of the server."""
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [_without_gains(*pair) for pair in zip(new, old, strict=True)]
    if not isinstance(new, dict) or not isinstance(old, dict):
        return new
    may_gain = key in ("arguments", "result", "conventions")
    kept = [name for name in new if name in old or not may_gain]
    return {name: _without_gains(new[name], old.get(name), name) for name in kept}


def _explained(old: Json, new: Json) -> Iterator[str]:
    yield from _disclosures(objects(old.pop("rewrites", [])), new.pop("rewrites", []))
    was, now = (dig(each, "sandbox", "rewritten") for each in (old, new))
    for key in now or ():
        if not isinstance(was, dict) or key not in was:
            yield f"missing disclosure: sandbox.rewritten.{key}"
    if isinstance(old.get("protocol"), dict) and "protocol" in new:
        for change in snapshot_changes(old.pop("protocol"), new.pop("protocol")):
            yield f"{'breaking' if change.breaking else 'compatible'}: {change.difference}"
    yield from map(str, differences(_with_named_lines(old), _with_named_lines(new)))


def _disclosures(stored: list[Json], fresh: list[Json]) -> Iterator[str]:
    old, new = ({str(each.get("rule")): each for each in side} for side in (stored, fresh))
    for name, entry in {**old, **new}.items():
        if name not in old:
            yield f"missing disclosure of the rewrite {brief(name)}: {entry['says']}"
        elif name not in new:
            yield f"the rewrite {brief(name)} is disclosed, and no longer made"
        else:
            yield from map(str, differences(old[name], entry, ("rewrites", name)))


def _with_named_lines(file: Json) -> Json:
    """With the wire as a table such as "reply 4 (capture_pane)", so that a diff names the call."""
    if "servers" not in file:
        steps = {
            f"step {number} ({step.get('tool')})": step
            for number, step in enumerate(objects(file.get("steps")), 1)
        }
        return {**file, "steps": None, **steps}
    named = {**file, "servers": [{**log, "wire": None} for log in objects(file["servers"])]}
    for log in objects(file["servers"]):
        asked: dict[str, Any] = {}
        for line in objects(log.get("wire")):
            message = next(iter(messages_in(str(line.get("text")))), {})
            what = dig(message, "params", "name") or message.get("method") or line.get("event")
            if "id" in message:
                what = asked.setdefault(id_key(message), what)
            role = "reply" if is_response(message) else "request" if "id" in message else "line"
            name = f"{role} {message.get('id', '')}".strip() + f" ({what})"
            while name in named:
                name += " again"
            named[name] = _with_named_tools(message) if what == "tools/list" else line.get("text")
    return named


def _with_named_tools(message: Json) -> Json:
    tools = objects(dig(message, "result", "tools"))
    return {str(tool.get("name")): tool for tool in tools} or message
