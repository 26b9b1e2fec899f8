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
_GIVES = {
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


def _say(topic: str, text: object) -> None:
    print(printable(f"{topic:<8}{text}").replace("\n", "\n" + " " * 8))


def _show_tools() -> int:
    try:
        tools = provide_tools(DEFAULT_TMUX, to_stderr)
    except ConformError as error:
        _say("tmux", error)
        return error.exit_status
    _say("tmux", "\n".join([f"{tools.tmux_version} at {tools.tmux}", *tools.notes]))
    _say("python", f"{tools.python}, with pytest {tools.pytest_version}")
    return 0


def _prospects(port: Port, isolation: str) -> str:
    """Whether the port's release can run here, and what is missing."""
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
    auto = next((name for name, refusal in refusals.items() if not refusal), "")
    status = 0
    if not auto:
        status = ConformError.exit_status
    elif auto == "docker":
        _say("tmux", "comes with each image, as Python does")
    else:
        status = _show_tools()
    for name, refusal in refusals.items():
        _say(name, f"not available. {refusal}" if refusal else f"available: {_GIVES[name]}")
        if name == "docker" and not refusal:
            _say("", _docker_facts())
    if auto == "none":
        _say("auto", "finds no sandbox, and takes none only for code that we vouch for")
    else:
        _say("auto", f"takes {auto}" if auto else "finds nothing that works")
    print()
    for name in port_names():
        _say(name, "cannot run: see above" if status else _prospects(find_port(name), auto))
    return status
