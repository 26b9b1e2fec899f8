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
from harness.adapters.surface_layers import layers_of
from harness.model.adapter import OperationMapping, Surface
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
    for layer in layers_of(path, None, default_base):
        entry = layer.stated.get("operations", {}).get(operation, {})
        for key in _REQUEST_KEYS:
            if key in entry:
                return layer.file, _line_of(layer.file, operation, key)
    return path, 1


def _is_own(port: Port, surface: Surface) -> bool:
    """Whether the port states the surface itself, and does not inherit it."""
    return surface_file(port, surface).is_relative_to(port.folder)


def _line_of(file: Path, operation: str, key: str) -> int:
    """The number of the line with that key of the operation, else of the operation, else 1."""
    # TOML parsers keep no positions, so the text is searched.
    text = read_text(file)
    table = re.search(rf"(?m)^[ \t]*(\[+(surface\.)?operations\.)?{operation}\b *[].=]", text)
    if not table:
        return 1
    position = table.start()
    table_text = text[position:].partition("\n[")[0]
    if key_line := re.search(rf"(?m)^[ \t]*{key} *=", table_text):
        position += key_line.start()
    return text.count("\n", 0, position) + 1


def drift_advice(
    port: Port, surface: Surface, operations: list[str], tools: dict[str, Json], server: Installed
) -> str:
    """What to edit for these operations, and the command that would make the edits."""
    renamed = _renamed_tools(surface, operations, tools)
    lines = [f"{old} seems to be called {new} now." for old, new in renamed.items()]
    overrides = []
    still_drifts = False
    for name in operations:
        mapping = _with_tools(renamed, surface.operations[name])
        if drift(mapping, tools) or any(reply_drift(mapping, tools)):
            still_drifts = True
        file, line = where_mapped(port, surface, name)
        if port.base and not file.is_relative_to(port.folder):
            lines.append(f"{name} is inherited from {file}:{line}.")
            overrides += _override_lines(name, mapping)
        else:
            lines.append(f"Edit {name} at {file}:{line}.")
    if overrides:
        ending = ", and correct it:" if still_drifts else ":"
        lines.append(f"Add this to {port.folder / 'port.toml'}{ending}")
        lines += overrides
    lines.append(_command_advice(port, server))
    return "\n".join(lines)


def _command_advice(port: Port, server: Installed) -> str:
    if is_bundled(port):
        return f"For a checkout, `conform init {port.name}` makes an adapter of your own."
    words = ["conform", "adapt", "--server", shlex.join(server.command), "--out", str(port.folder)]
    words += [f"--mount={mount}" for mount in server.mounts]
    return f"Or have it revised: `{shlex.join(words)}`"


def _renamed_tools(
    surface: Surface, operations: list[str], tools: dict[str, Json]
) -> dict[str, str]:
    """For each tool that is gone, one that nothing maps and that takes all the same requests."""
    unmapped = tools.keys() - mapped_tools(surface)
    calls_by_tool: dict[str, list[OperationMapping]] = defaultdict(list)
    for name in operations:
        mapping = surface.operations[name]
        for call in mapping.calls:
            if call.calls_a_tool and call.tool not in tools:
                calls_by_tool[call.tool].append(replace(mapping, calls=[call]))
    renamed = {}
    for old, mappings in calls_by_tool.items():
        fitting = []
        for new in sorted(unmapped):
            if not any(drift(_with_tools({old: new}, each), tools) for each in mappings):
                fitting.append(new)
        if fitting:
            renamed[old] = difflib.get_close_matches(old, fitting, n=1, cutoff=0)[0]
    return renamed


def _with_tools(renamed: dict[str, str], mapping: OperationMapping) -> OperationMapping:
    """The mapping, with the new name of each tool that was renamed."""
    calls = [replace(call, tool=renamed.get(call.tool, call.tool)) for call in mapping.calls]
    return replace(mapping, calls=calls)


def _override_lines(operation: str, mapping: OperationMapping) -> list[str]:
    """The lines of TOML with which a port.toml states the mapping's calls itself."""
    calls = to_json(mapping.calls)
    lines = [f"    [surface.operations.{operation}]"]
    if len(calls) > 1:
        return [*lines, f"    calls = {inline(calls).as_string()}"]
    for key, value in calls[0].items():
        lines.append(f"    {key} = {inline(value).as_string()}")
    return lines
