"""Where an adapter maps an operation, and what to do when that no longer fits the server."""

import re
import shlex
from pathlib import Path

from harness.adapters.ports import is_bundled, surface_file
from harness.adapters.surfaces import layers_of
from harness.model.adapter import Surface
from harness.model.ports import Installed, Port
from harness.support.files import read_text
from harness.support.toml_text import inline

_REQUEST_KEYS = ("arguments", "tool", "calls")  # drift in a request is likeliest in this order


def where_mapped(port: Port, surface: Surface, operation: str) -> tuple[Path, int]:
    """The file and line that last say which tool the operation calls, and with what."""
    path = surface_file(port, surface)
    default_base = None
    if port.base and path.is_relative_to(port.folder):
        inherited = [each for each in port.surfaces if not _is_own(port, each)]
        default_base = surface_file(port, inherited[-1])
    for file, layer in layers_of(path, None, default_base):
        for key in _REQUEST_KEYS:
            if key in layer.get("operations", {}).get(operation, {}):
                return file, _line_of(file, operation, key)
    return path, 1


def _is_own(port: Port, surface: Surface) -> bool:
    return surface_file(port, surface).is_relative_to(port.folder)


def _line_of(file: Path, operation: str, key: str) -> int:
    """TOML parsers keep no positions, so the text is searched."""
    text = read_text(file)
    table = re.search(rf"(?m)^[ \t]*(\[+(surface\.)?operations\.)?{operation}\b *[].=]", text)
    if not table:
        return 1
    rest = text[table.start() :].partition("\n[")[0]
    line = re.search(rf"(?m)^[ \t]*{key} *=", rest)
    return text.count("\n", 0, table.start() + (line.start() if line else 0)) + 1


def drift_advice(port: Port, surface: Surface, operations: list[str], server: Installed) -> str:
    """What to edit for each of these operations, and the command that would make the edits."""
    lines = []
    for name in operations:
        file, line = where_mapped(port, surface, name)
        if port.base and not file.is_relative_to(port.folder):
            lines.append(f"{name} is inherited from {file}:{line}.")
            lines += _override(port, surface, name)
        else:
            lines.append(f"Edit {name} at {file}:{line}.")
    if is_bundled(port):
        lines.append(f"For a checkout, `conform init {port.name}` makes an adapter of your own.")
        return "\n".join(lines)
    words = ["conform", "adapt", "--server", shlex.join(server.command), "--out", str(port.folder)]
    words += [f"--mount={mount}" for mount in server.mounts]
    return "\n".join([*lines, f"Or have it revised: `{shlex.join(words)}`"])


def _override(port: Port, surface: Surface, name: str) -> list[str]:
    """The lines that restate an inherited mapping, for the author to change."""
    manifest = port.folder / "port.toml"
    calls = surface["operations"][name]["calls"]
    lines = [f"Add this to {manifest}, and correct it:", f"    [surface.operations.{name}]"]
    if len(calls) > 1:
        return [*lines, f"    calls = {inline(calls).as_string()}"]
    return [*lines, *(f"    {k} = {inline(v).as_string()}" for k, v in calls[0].items())]
