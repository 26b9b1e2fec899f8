"""A first run waits mostly for downloads, so those that do not need each other overlap."""

import sys

from harness.install import conda
from harness.install.confinement import Confine
from harness.install.ports import install_port
from harness.install.tools import provide_python, provide_tools
from harness.model.ports import Installed, Target, Tools
from harness.support.background import in_background
from harness.support.progress import Progress


def install_with_tools(
    target: Target, tmux: str, confine: Confine, progress: Progress
) -> tuple[Installed, Tools]:
    """Install the port while tmux and Python are provided in the background."""
    tools = in_background(lambda: provide_tools(tmux, progress))
    return install_port(target, progress, confine), tools.result()


def fetch_python_early(progress: Progress) -> None:
    """Start on the longest download while bubblewrap is still to be fetched and tried.

    Whoever needs Python later waits for this, or meets its failure again.
    """
    if sys.platform == "linux" and not conda.entry("bubblewrap").beside("ready").exists():
        in_background(lambda: provide_python(progress))
