"""`conform doctor`."""

import argparse

from harness.adapters.ports import find_port, port_names
from harness.install import provide_tools
from harness.model.ports import DEFAULT_TMUX, Port, Target
from harness.sandbox.choose import ISOLATIONS, backend_named, is_vouched_for
from harness.support.errors import ConformError
from harness.support.paths import cache_dir
from harness.support.progress import to_stderr
from harness.support.text import printable

EXAMPLE = "conform doctor"
_LABEL_WIDTH = 8
_PROTECTION_OF = {
    "bwrap": "no network, and no view of your home",
    "docker": "no network, no view of your files, and limits on memory and processes",
    "none": "a private home and tmux, but a server can reach your files and the network",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def _docker_facts() -> str:
    from harness.sandbox.docker_engine import image_id
    from harness.sandbox.docker_image import base_image

    pulled = "is present" if image_id(base_image()) else "will be pulled"
    return f"The base image {base_image()} {pulled}; CONFORM_BASE_IMAGE names another."


def _say(label: str, text: object) -> None:
    """Print a labelled row. Later lines of the text are indented as its first is."""
    row = printable(f"{label:<{_LABEL_WIDTH}}{text}")
    print(row.replace("\n", "\n" + " " * _LABEL_WIDTH))


def _show_tools() -> int:
    """Install tmux and Python if need be, say which they are, and give an exit status."""
    try:
        tools = provide_tools(DEFAULT_TMUX, to_stderr)
    except ConformError as error:
        _say("tmux", error)
        return error.exit_status
    _say("tmux", "\n".join([f"{tools.tmux_version} at {tools.tmux}", *tools.notes]))
    _say("python", f"{tools.python}, with pytest {tools.pytest_version}")
    return 0


def _readiness(port: Port, isolation: str) -> str:
    """Words that say whether the port's release can run here, and what is missing."""
    from harness.install.readiness import still_to_fetch
    from harness.sandbox.docker import require_platform

    if isolation == "none" and not is_vouched_for(Target(port)):
        return "cannot run without a sandbox, unless you give --isolation none"
    try:
        if isolation == "docker" and port.install["ecosystem"] != "server":
            require_platform(port)
            return "can run: it is installed in an image, which the first run builds"
        wanted = still_to_fetch(port)
    except ConformError as error:
        return f"cannot run. {error}"
    if wanted:
        return f"can run, once it has fetched {' and '.join(wanted)}"
    return f"can run: {port.version} is installed"


def execute(args: argparse.Namespace) -> int:
    _say("cache", cache_dir())
    refusals = {name: backend_named(name).unavailable(to_stderr) for name in ISOLATIONS}
    available = [name for name in ISOLATIONS if not refusals[name]]
    auto = available[0] if available else None  # what --isolation auto takes

    status = 0
    if auto is None:
        status = ConformError.exit_status
    elif auto == "docker":
        _say("tmux", "comes with each image, as Python does")
    else:
        status = _show_tools()

    for name, refusal in refusals.items():
        if refusal:
            _say(name, f"not available. {refusal}")
            continue
        _say(name, f"available: {_PROTECTION_OF[name]}")
        if name == "docker":
            _say("", _docker_facts())

    if auto is None:
        _say("auto", "finds nothing that works")
    elif auto == "none":
        _say("auto", "finds no sandbox, and takes none only for code that we vouch for")
    else:
        _say("auto", f"takes {auto}")

    print()
    for name in port_names():
        if auto is None or status != 0:
            _say(name, "cannot run: see above")
        else:
            _say(name, _readiness(find_port(name), auto))
    return status
