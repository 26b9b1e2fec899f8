"""`conform doctor`."""

import argparse

from harness.install import provide_tools
from harness.model.ports import DEFAULT_TMUX
from harness.sandbox.choose import ISOLATIONS, backend_named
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


def execute(args: argparse.Namespace) -> int:
    def say(topic: str, text: object) -> None:
        print(printable(f"{topic:<8}{text}").replace("\n", "\n" + " " * 8))

    say("cache", cache_dir())
    status = 0
    try:
        tools = provide_tools(DEFAULT_TMUX, to_stderr)
        say("tmux", "\n".join([f"{tools.tmux_version} at {tools.tmux}", *tools.notes]))
        say("python", f"{tools.python}, with pytest {tools.pytest_version}")
    except ConformError as error:
        say("tmux", error)
        status = error.exit_status
    refusals = {name: backend_named(name).unavailable(to_stderr) for name in ISOLATIONS}
    for name, refusal in refusals.items():
        say(name, f"not available. {refusal}" if refusal else f"available: {_GIVES[name]}")
        if name == "docker" and not refusal:
            say("", _docker_facts())
    say("auto", f"takes {next(name for name, refusal in refusals.items() if not refusal)}")
    return status
