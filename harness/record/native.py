"""Our own files: a recording for each example, and the protocol snapshot."""

import json
from pathlib import Path
from typing import Any

from harness.errors import InvalidFile
from harness.files import Json, read_json
from harness.record import trim
from harness.record.take import Recorder, Take
from harness.recording import Recording
from harness.schemas import FORMAT
from harness.wire import Transcript, dig, objects

SNAPSHOT = "protocol.json"
_WIDTH = 160


def files_of(take: Take, recorder: Recorder) -> dict[str, str]:
    """Their text, by path within the port's transcripts folder."""
    prose, recorded = recorder.rules.prose, _binding(recorder)
    hashed = json.loads(trim.hash_prose(json.dumps(take.protocol, sort_keys=True), prose))
    head = {"format": FORMAT, "recorded": recorded}
    files = {
        SNAPSHOT: {**head, "rewrites": [*take.protocol_rewrites, trim.HASHED], "protocol": hashed}
    }
    for example in take.examples:
        files[f"{example.scenario.id}.json"] = {
            **head,
            "rewrites": [*example.rewrites, trim.HASHED, trim.LEFT_OUT],
            **trim.with_hashed_prose(example.recording, prose),
        }
    return {name: _spell(value) + "\n" for name, value in files.items()}


def _binding(recorder: Recorder) -> Json:
    subject = recorder.subject
    return {
        "port": subject["port"],
        "repository": subject["repository"],
        "version": subject["version"],
        "origin": subject["origin"],
        "commit": subject["commit"],
        "dirty": subject["dirty"],
    }


def _spell(value: Any, indent: str = "") -> str:
    """Whatever is short or flat stands on one line, so that files are small and diffs narrow."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(flat) <= _WIDTH:
        return flat
    inner = indent + " "
    if isinstance(value, list):
        items = [inner + _spell(each, inner) for each in value]
        return "[\n" + ",\n".join(items) + f"\n{indent}]"
    if not any(isinstance(each, dict | list) for each in value.values()):
        return flat
    members = [f"{inner}{json.dumps(k)}: {_spell(v, inner)}" for k, v in value.items()]
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def require_current(transcript: Recording, path: Path) -> None:
    """A transcript counts only while the snapshot above it has the schemas that it was held to."""
    snapshot = path.parent.parent / SNAPSHOT
    tools = objects(dig(read_json(snapshot), "protocol", "tools"))
    current = {str(tool.get("name")): trim.schemas_of(tool) for tool in tools}
    for server in map(Transcript, transcript["servers"]):
        held = server.tools() or {}
        called = dict.fromkeys(each.tool for each in server.exchanges if each.tool)
        if stale := [n for n in called if trim.schemas_of(held.get(n, {})) != current.get(n)]:
            raise InvalidFile(
                f"{path}: it does not count: {SNAPSHOT} has other schemas for {', '.join(stale)}.",
                "Write both again with `conform record`.",
            )


def stored_in(folder: Path) -> list[str]:
    """The transcripts that a folder holds, whether or not their examples still exist."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob("example/*.json"))
