"""Hold stored files to a fresh recording."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.errors import InvalidFile
from harness.files import Json, read_json, read_text
from harness.record import native
from harness.record.compat import snapshot_changes
from harness.record.differences import differences
from harness.record.leaks import Secret, find_leaks
from harness.recording import load_recording
from harness.text import brief
from harness.wire import dig, id_key, is_response, messages_in, objects


def check_folder(
    folder: Path, fresh: dict[str, str], secrets: list[Secret], prose: frozenset[str]
) -> dict[str, list[str]]:
    """What is wrong with each file; nothing for one that is as recorded now."""
    problems: dict[str, list[str]] = {}
    for name, text in fresh.items():
        path = folder / name
        if not path.is_file():
            problems[name] = ["the file is missing"]
            continue
        stored = read_json(path)
        problems[name] = [f"leak: {leak}" for leak in find_leaks(stored, secrets, prose)]
        problems[name] += changes(read_text(path), text)
    if native.SNAPSHOT in fresh:
        for name in native.stored_in(folder):
            found = _against_the_snapshot(folder, name) if name in fresh else ["no such example"]
            problems[name] = [*found, *problems.get(name, [])]
    return problems


def _against_the_snapshot(folder: Path, name: str) -> list[str]:
    try:
        native.require_current(load_recording(folder / name), folder / name)
    except InvalidFile as error:
        return [error.message.removeprefix(f"{folder / name}: ")]
    return []


def changes(stored: str, fresh: str) -> list[str]:
    """Empty only if the two texts are the same."""
    # A file holds a lone surrogate as its escape.
    if stored == fresh.encode(errors="backslashreplace").decode():
        return []
    old, new = json.loads(stored), json.loads(fresh)
    if not isinstance(old, dict):
        return ["the file holds no JSON object"]
    found = list(_disclosures(objects(old.pop("rewrites", [])), new.pop("rewrites", [])))
    if isinstance(old.get("protocol"), dict) and "protocol" in new:
        found += [
            f"{'breaking' if change.breaking else 'compatible'}: {change.difference}"
            for change in snapshot_changes(old.pop("protocol"), new.pop("protocol"))
        ]
    found += map(str, differences(_with_named_lines(old), _with_named_lines(new)))
    return found or ["the values are the same, but their order or layout is not"]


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
        return file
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
            named[name] = line.get("text")
    return named
