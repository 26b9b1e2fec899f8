"""`conform init`."""

import argparse
import json
import os
from pathlib import Path

from harness.adapters.ports import find_port, is_bundled, port_names
from harness.baseline.layers import is_triaged
from harness.cli import options
from harness.model.ports import DEFAULT_TMUX, NEWEST_TMUX, Port
from harness.support.errors import UsageError
from harness.support.files import foreign_file, read_toml, write_atomic
from harness.support.origin import harness_origin
from harness.support.text import printable

EXAMPLE = "conform init py; conform run"

_MANIFEST = """\
# This adapter is the one that it extends, and states only what differs.
format = 1
extends = {base}
{source}scenarios = "scenarios"

# When a tool or an argument changes, say so below. `conform run` shows the lines to add.
[surface]
"""
_SOURCE = 'source = ".."  # the checkout to install\n'
_KNOWN = """\
# Your own known faults, and the fixes that must stay fixed. `conform baseline` writes them.
# Those of the release come with the harness, and need no entry here.
format = 2
"""
_SCENARIOS = """\
Each `.toml` file here is a scenario, which `conform run` plays after the shared ones.
`conform run --scenario conformance/scenarios` plays these alone.
The format is in libtmux-conform's `docs/scenarios.md`.
"""
_WORKFLOW = """\
# Copy this to .github/workflows/conformance.yml{to_fill_in}.
name: conformance
on: [push, pull_request]
permissions:
  contents: read
jobs:
  conform:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # some ports take their version from a tag
      - uses: {action}
        with:
          port: conformance
"""
# The action takes each line for one argument.
_ARGUMENTS = f"""\
          arguments: |
            --tmux={DEFAULT_TMUX}
            --tmux={NEWEST_TMUX}
"""
_ADVISORY = """\
          # Until known.toml has an entry, --advisory reports faults and does not fail the job.
          # `conform baseline` writes the entries, from a run on the same versions of tmux.
"""
_BUILT_SERVER = "          server: build/SERVER  # build it in an earlier step\n"


def configure(parser: argparse.ArgumentParser) -> None:
    port = parser.add_argument(
        "port", metavar="PORT", help="the port that this folder is a checkout of, such as py"
    )
    options.completes(port, port_names)


def execute(args: argparse.Namespace) -> int:
    port = find_port(args.port)
    folder = options.OWN_ADAPTER
    # A port that is extended may not extend another.
    if port.base or port.folder == folder.resolve():
        raise UsageError(
            f"{args.port} cannot be extended.", f"Name one of: {', '.join(port_names())}."
        )
    files = _files_for(port, folder)
    _require_nothing_in_the_way(folder, _base_of(port, folder))
    for name, text in files.items():
        if os.path.lexists(folder / name):
            print(f"Kept  {folder / name}")
        else:
            write_atomic(folder / name, text)
            print(f"Wrote {folder / name}")
    _show_next_steps(port)
    return 0


def _show_next_steps(port: Port) -> None:
    if _builds_from_source(port):
        print("Next: `conform run` installs this checkout, and tests it.")
    else:
        print(printable(f"Next: build {port.name}'s server, then `conform run --server PATH`."))
    if not is_triaged(port, port.version):
        print(
            f"{printable(port.name)} has no baseline yet, so that run will list every fault as "
            "new. `conform baseline` then accepts them as known.\n"
            "The workflow is green either way, and fails on a new fault once you have done so."
        )


def _builds_from_source(port: Port) -> bool:
    return port.install["ecosystem"] not in ("server", "binary", "harness")


def _base_of(port: Port, folder: Path) -> str:
    """The value of `extends` by which an adapter in `folder` names the port."""
    if is_bundled(port):
        return port.name
    return os.path.relpath(port.folder, folder.resolve())


def _files_for(port: Port, folder: Path) -> dict[str, str]:
    """The text of each file to write, by its name."""
    quoted_base = json.dumps(_base_of(port, folder), ensure_ascii=False)  # TOML quotes as JSON does
    source = _SOURCE if _builds_from_source(port) else ""
    return {
        "known.toml": _KNOWN,
        "scenarios/README.md": _SCENARIOS,
        "workflow.yml": _workflow_for(port),
        # This comes last, since the folder counts as an adapter as soon as it is there.
        "port.toml": _MANIFEST.format(base=quoted_base, source=source),
    }


def _workflow_for(port: Port) -> str:
    origin = harness_origin()
    if origin and origin.commit:  # the workflow can use the very commit that is running
        workflow = _WORKFLOW.format(action=f"{origin.repository}@{origin.commit}", to_fill_in="")
    else:
        to_fill_in = ", and put where you got libtmux-conform for OWNER and REF"
        workflow = _WORKFLOW.format(action="OWNER/libtmux-conform@REF", to_fill_in=to_fill_in)
    if not _builds_from_source(port):
        workflow += _BUILT_SERVER
    if is_triaged(port, port.version):
        return workflow + _ARGUMENTS
    return f"{workflow}{_ADVISORY}{_ARGUMENTS}            --advisory\n"


def _require_nothing_in_the_way(folder: Path, base: str) -> None:
    """Refuse a file where a folder has to go, and an adapter that extends another port."""
    for path in (folder, folder / "scenarios"):
        if os.path.lexists(path) and not path.is_dir():
            raise foreign_file(path, "Move it, and run this again.")
    manifest = folder / "port.toml"
    if manifest.exists() and read_toml(manifest).get("extends") != base:
        raise UsageError(
            f"{manifest} is there already, and does not extend {base}. Nothing was changed.",
            "Use it with `conform run`, or move it away.",
        )
