"""Move an adapter's files between folders, losing none."""

import json
import os
import re
from pathlib import Path

import tomlkit

from harness.adapters.ports import OWN_SERVERS, port_names
from harness.model.run import Run
from harness.model.stored import from_json, to_json
from harness.runs.folder import claimed, make_room, require_room, write_file
from harness.runs.load import load_run, recording_path
from harness.runs.publishing import publish
from harness.support.backups import keep_backup
from harness.support.errors import UsageError
from harness.support.files import foreign_file, read_text, read_toml, write_atomic
from harness.support.progress import Progress

PREVIEW = "preview"
_MOVE_IT = "Move it, or choose another --out."
_PARTS = ("surfaces/*.toml", "locks/*", "known.toml", "stand-ins.toml")
PATH_KEYS = ("extends", "source", "scenarios")  # of a port.toml, and relative to it


def _files_of(folder: Path) -> list[Path]:
    """The manifest comes last: until it is there, the folder is no adapter."""
    manifest = folder / "port.toml"
    found = [path for pattern in _PARTS for path in sorted(folder.glob(pattern))]
    base = manifest
    while base.is_file() and base not in found[:-1]:  # an inline surface's bases lie beside it
        data = read_toml(base)
        base = folder / f"{Path(str(data.get('surface', data).get('extends'))).name}.toml"
        found.append(base)
    return [path for path in [*found, manifest] if path.is_file()]


def copy_adapter(source: Path, target: Path) -> None:
    for path in _files_of(source):
        write_atomic(target / path.relative_to(source), _as_moved(path, source, target))


def _as_moved(path: Path, source: Path, target: Path) -> bytes:
    """The file, with its relative paths leading from `target` to where they led from `source`."""
    if path != source / "port.toml":
        return path.read_bytes()
    document, is_changed = tomlkit.parse(read_text(path)), False
    replaced = read_toml(target / path.name) if (target / path.name).is_file() else {}
    for key in PATH_KEYS:
        value = document.get(key)
        if not isinstance(value, str) or value.startswith(("/", "~")):
            continue
        if key == "extends" and value in (*port_names(), *OWN_SERVERS):
            continue
        place = (source / value).resolve()
        moved = os.path.relpath(place, target.resolve())
        # A folder must not be taken for the bundled port of that name.
        document[key] = f"./{moved}" if key == "extends" and "/" not in moved else moved
        if key in replaced and (target / replaced[key]).resolve() == place:
            document[key] = replaced[key]  # as its author spelt it
        is_changed = True
    return tomlkit.dumps(document).encode() if is_changed else path.read_bytes()


def starting_point(previous: Path | None, out: Path) -> Path | None:
    """The adapter to revise. One that is already in `out` is revised, and never replaced."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"--out {out}: not a folder.", "Choose another path.")
    if (out / PREVIEW).is_symlink() or (out / PREVIEW).is_file():
        raise foreign_file(out / PREVIEW, _MOVE_IT)
    require_room(out / PREVIEW, [])
    if not (out / "port.toml").exists():
        if any(out.glob("surfaces/*.toml")):
            raise UsageError(
                f"--out {out} holds surfaces but no port.toml.", "Choose another folder."
            )
        return previous
    if previous not in (None, out):
        raise UsageError(
            f"--out {out} already holds an adapter.",
            "Leave out --previous to revise that one, or choose another folder.",
        )
    return out


def deliver(draft: Path, run: Path, out: Path, progress: Progress) -> Path:
    """Put the draft in `out`, and return the folder of its preview."""
    # It was validated where it was drafted, and its rerun commands must lead to where it will be.
    was, now = (json.dumps(str(folder))[1:-1] for folder in (draft, out))
    text = json.dumps(to_json(load_run(run)))
    preview = from_json(json.loads(re.sub(rf'{re.escape(was)}(?=["/])', lambda _: now, text)), Run)
    ports = [subject.port for subject in preview.subjects]
    with claimed(out, progress), claimed(out / PREVIEW, progress):
        _require_only_an_adapter_in_the_way(draft, out)
        make_room(out / PREVIEW, ports, [cell.id for cell in preview.cells], progress)
        for path in _files_of(draft):
            target, content = out / path.relative_to(draft), _as_moved(path, draft, out)
            if target.exists():
                if read_text(target) == read_text(path) or target.read_bytes() == content:
                    continue
                keep_backup(target, progress)
            write_atomic(target.resolve(), content)  # a link stays a link
        for cell in preview.cells:
            if cell.recording:
                write_file(out / PREVIEW, cell.recording, recording_path(run, cell).read_bytes())
        publish(preview, out / PREVIEW)
    return out / PREVIEW


def _require_only_an_adapter_in_the_way(draft: Path, out: Path) -> None:
    """An adapter in `out` is there to be revised. Without one, no file there is ours to change."""
    if (out / "port.toml").is_file():
        return
    for path in _files_of(draft):
        target = out / path.relative_to(draft)
        if os.path.lexists(target):
            raise foreign_file(target, _MOVE_IT)
