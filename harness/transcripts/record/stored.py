"""Files that `conform record` wrote earlier. This module starts no process."""

from pathlib import Path
from typing import Any

from harness.model.recording import Recording, as_recording
from harness.model.wire import Conversation
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_json, require_replaceable
from harness.support.schemas import refuse_newer, validate_file

SNAPSHOT = "protocol.json"
SITE_WRITER = "conform record --format docs"  # the `generated` of the docs site's files
# Patterns by which we know a file that we wrote, and so may replace.
_NATIVE_SIGNATURE = r'\A(?=.*"recorded": *\{)(?=.*"rewrites": *\[)'
_SITE_SIGNATURE = r'"standIns": *\['


def schemas_of(tool: Json) -> Json:
    return {key: tool[key] for key in ("inputSchema", "outputSchema") if key in tool}


def transcripts_in(folder: Path) -> list[str]:
    """The native transcripts that a folder holds, whether or not their examples still exist."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob("example/*.json"))


def require_ours(folder: Path, names: list[str]) -> None:
    """Raise UsageError if writing these would replace a file that `conform record` did not."""
    for name in names:
        if name.startswith("mcp-protocol/"):
            require_replaceable(folder, name, f'"generated": "{SITE_WRITER}')
        elif name.startswith("mcp-transcripts/"):
            require_replaceable(folder, name, _SITE_SIGNATURE)
        else:
            require_replaceable(folder, name, _NATIVE_SIGNATURE)


def refuse_newer_files(folder: Path) -> None:
    """Raise InvalidFile for a file of a later harness: we can neither compare nor replace it."""
    for name in (SNAPSHOT, *transcripts_in(folder)):
        try:
            data = read_json(folder / name)
        except InvalidFile:
            continue  # recording replaces a damaged one, and --check reports it
        refuse_newer(data, folder / name)


def validate(data: Any, path: Path) -> None:
    """Raise InvalidFile unless this is a native snapshot, or a transcript that still counts."""
    validate_file(data, "transcript", path)
    if path.name != SNAPSHOT:
        require_current(as_recording(data, path), path)


def require_current(transcript: Recording, path: Path) -> None:
    """Raise InvalidFile if the snapshot above a transcript has other schemas for its tools."""
    snapshot = path.absolute().parent.parent / SNAPSHOT
    if transcript.rewrites is None or not snapshot.is_file():
        return
    data = read_json(snapshot)
    validate_file(data, "transcript", snapshot)
    tools = data.get("protocol", {}).get("tools", [])
    current = {tool["name"]: schemas_of(tool) for tool in tools}
    for log in transcript.servers:
        if stale := _stale_tools(Conversation(log), current):
            raise InvalidFile(
                f"{path}: it does not count: {SNAPSHOT} has other schemas for {', '.join(stale)}.",
                "Write both again with `conform record`.",
            )


def _stale_tools(server: Conversation, current_schemas: dict[str, Json]) -> list[str]:
    """The tools that were called, and were listed with other schemas than the current ones."""
    listed = server.tools() or {}
    stale = []
    for exchange in server.exchanges:
        name = exchange.tool
        if not name or name in stale:
            continue
        if schemas_of(listed.get(name, {})) != current_schemas.get(name):
            stale.append(name)
    return stale
