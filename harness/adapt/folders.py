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
    """The files of an adapter. port.toml comes last: until it is there, a folder is no adapter."""
    manifest = folder / "port.toml"
    files = []
    for pattern in _PARTS:
        files += sorted(folder.glob(pattern))
    files += _bases_beside(manifest)
    files.append(manifest)
    return [path for path in files if path.is_file()]


def _bases_beside(manifest: Path) -> list[Path]:
    """The files that a [surface] in port.toml extends, one after another."""
    bases: list[Path] = []
    path = manifest
    while path.is_file():
        data = read_toml(path)
        extends = data.get("surface", data).get("extends")
        if extends is None:
            break
        path = manifest.parent / f"{Path(str(extends)).name}.toml"
        if path in bases:  # loading the adapter reports the circle
            break
        bases.append(path)
    return bases


def copy_adapter(source: Path, target: Path) -> None:
    for path in _files_of(source):
        write_atomic(target / path.relative_to(source), _as_moved(path, source, target))


def _as_moved(path: Path, source: Path, target: Path) -> bytes:
    """The file, with its relative paths leading from `target` to where they led from `source`."""
    if path != source / "port.toml":
        return path.read_bytes()
    document = tomlkit.parse(read_text(path))
    existing = {}
    if (target / "port.toml").is_file():
        existing = read_toml(target / "port.toml")
    keys = [key for key in PATH_KEYS if _is_relative_path(key, document.get(key))]
    if not keys:
        return path.read_bytes()

    for key in keys:
        destination = (source / str(document[key])).resolve()
        moved = os.path.relpath(destination, target.resolve())
        if key in existing and (target / existing[key]).resolve() == destination:
            moved = existing[key]  # as its author spelt it
        elif key == "extends" and "/" not in moved:
            moved = f"./{moved}"  # or it could be taken for the bundled port of that name
        document[key] = moved
    return tomlkit.dumps(document).encode()


def _is_relative_path(key: str, value: object) -> bool:
    if not isinstance(value, str) or value.startswith(("/", "~")):
        return False
    names_a_bundled_port = key == "extends" and value in (*port_names(), *OWN_SERVERS)
    return not names_a_bundled_port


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
    preview = _with_folder_moved(load_run(run), draft, out)
    ports = [subject.port for subject in preview.subjects]
    with claimed(out, progress), claimed(out / PREVIEW, progress):
        _require_only_an_adapter_in_the_way(draft, out)
        make_room(out / PREVIEW, ports, [cell.id for cell in preview.cells], progress)
        _write_changed_files(draft, out, progress)
        for cell in preview.cells:
            if cell.recording:
                write_file(out / PREVIEW, cell.recording, recording_path(run, cell).read_bytes())
        publish(preview, out / PREVIEW)
    return out / PREVIEW


def _with_folder_moved(run: Run, old: Path, new: Path) -> Run:
    """The run with `new` in place of `old`, so that its commands to rerun a cell still work."""
    old_in_json = json.dumps(str(old))[1:-1]
    new_in_json = json.dumps(str(new))[1:-1]
    # The path must end there, or the folder "1" would match the start of "10".
    pattern = re.escape(old_in_json) + '(?=["/])'
    text = re.sub(pattern, lambda _: new_in_json, json.dumps(to_json(run)))
    return from_json(json.loads(text), Run)


def _write_changed_files(draft: Path, out: Path, progress: Progress) -> None:
    for path in _files_of(draft):
        target = out / path.relative_to(draft)
        content = _as_moved(path, draft, out)
        if target.exists():
            if read_text(target) == read_text(path) or target.read_bytes() == content:
                continue
            keep_backup(target, progress)
        write_atomic(target.resolve(), content)  # a link stays a link


def _require_only_an_adapter_in_the_way(draft: Path, out: Path) -> None:
    """An adapter in `out` is there to be revised. Without one, no file there is ours to change."""
    if (out / "port.toml").is_file():
        return
    for path in _files_of(draft):
        target = out / path.relative_to(draft)
        if os.path.lexists(target):
            raise foreign_file(target, _MOVE_IT)
