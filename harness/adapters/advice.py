"""Where an adapter maps an operation, and what to do when that no longer fits the server."""

import difflib
import re
import shlex
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from harness.adapters.drift import drift, reply_drift
from harness.adapters.ports import is_bundled, surface_file
from harness.adapters.support import mapped_tools
from harness.adapters.surfaces import layers_of
from harness.model.adapter import MappedCall, OperationMapping, Surface
from harness.model.ports import Installed, Port
from harness.model.stored import to_json
from harness.support.files import Json, read_text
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


def drift_advice(
    port: Port, surface: Surface, operations: list[str], tools: dict[str, Json], server: Installed
) -> str:
    """What to edit for these operations, and the command that would make the edits."""
    renamed = _renamed_tools(surface, operations, tools)
    lines = [f"{old} seems to be called {new} now." for old, new in renamed.items()]
    block = []
    for name in operations:
        file, line = where_mapped(port, surface, name)
        if port.base and not file.is_relative_to(port.folder):
            lines.append(f"{name} is inherited from {file}:{line}.")
            block += _override(surface, name, renamed)
        else:
            lines.append(f"Edit {name} at {file}:{line}.")
    if block:
        is_whole = not any(_drifts_after(renamed, surface, name, tools) for name in operations)
        ending = ":" if is_whole else ", and correct it:"
        lines += [f"Add this to {port.folder / 'port.toml'}{ending}", *block]
    if is_bundled(port):
        lines.append(f"For a checkout, `conform init {port.name}` makes an adapter of your own.")
        return "\n".join(lines)
    words = ["conform", "adapt", "--server", shlex.join(server.command), "--out", str(port.folder)]
    words += [f"--mount={mount}" for mount in server.mounts]
    return "\n".join([*lines, f"Or have it revised: `{shlex.join(words)}`"])


def _renamed_tools(
    surface: Surface, operations: list[str], tools: dict[str, Json]
) -> dict[str, str]:
    """For each tool that is gone, one that nothing maps and that takes all the same requests."""
    unmapped = tools.keys() - mapped_tools(surface)
    calls_by_tool: dict[str, list[OperationMapping]] = defaultdict(list)
    for name in operations:
        mapping = surface.operations[name]
        for call in mapping.calls:
            if call.tool not in tools:
                calls_by_tool[call.tool].append(replace(mapping, calls=[call]))
    renamed = {}
    for old, mappings in calls_by_tool.items():
        fitting = []
        for new in sorted(unmapped):
            if not any(drift(_with_tools({old: new}, each), tools) for each in mappings):
                fitting.append(new)
        for nearest in difflib.get_close_matches(old, fitting, n=1, cutoff=0):
            renamed[old] = nearest
    return renamed


def _with_tools(renamed: dict[str, str], mapping: OperationMapping) -> OperationMapping:
    calls: list[MappedCall] = []
    for call in mapping.calls:
        calls.append(replace(call, tool=renamed.get(call.tool, call.tool)))
    return replace(mapping, calls=calls)


def _drifts_after(
    renamed: dict[str, str], surface: Surface, name: str, tools: dict[str, Json]
) -> bool:
    mapping = _with_tools(renamed, surface.operations[name])
    return bool(drift(mapping, tools)) or any(reply_drift(mapping, tools))


def _override(surface: Surface, name: str, renamed: dict[str, str]) -> list[str]:
    """The lines that restate an inherited mapping."""
    calls = to_json(_with_tools(renamed, surface.operations[name]).calls)
    lines = [f"    [surface.operations.{name}]"]
    if len(calls) > 1:
        return [*lines, f"    calls = {inline(calls).as_string()}"]
    for key, value in calls[0].items():
        lines.append(f"    {key} = {inline(value).as_string()}")
    return lines
