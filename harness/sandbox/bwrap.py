"""bubblewrap: new namespaces around the host's /usr and the installed programs, all read-only."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from harness.install import install_with_tools
from harness.install.bubblewrap import CELL_NAMESPACES, in_bubblewrap, working_bwrap
from harness.install.confinement import system_view
from harness.model.ports import Target
from harness.sandbox.backend import Environment, Pipes, ProcessPipes
from harness.support.errors import SandboxError
from harness.support.progress import Progress

_MADE_UP_ETC = {
    "/etc/passwd": "user:x:1000:1000:user:/home/user:/bin/sh\n",
    "/etc/group": "user:x:1000:\n",
    "/etc/hosts": "127.0.0.1 localhost host\n",
}


@contextlib.contextmanager
def sandbox_command(
    environment: Environment, command: list[str], *, interactive: bool = False
) -> Iterator[tuple[list[str], tuple[int, ...]]]:
    """The bwrap command line, and the descriptors that it must inherit."""
    arguments = [environment.details["bwrap"], *CELL_NAMESPACES, *system_view(), "--new-session"]
    if interactive:  # a shell's stdin is the user's, and does not close when we go
        arguments.append("--die-with-parent")
    for mount in sorted({*environment.installed.mounts, *environment.tools.mounts}):
        if not Path(mount).is_relative_to("/usr"):  # the system's view has all of /usr already
            arguments += ["--ro-bind", mount, mount]
    descriptors = []
    try:
        # bwrap copies each file from a pipe, so nothing is written to the host's disk.
        for path, text in _MADE_UP_ETC.items():
            reading, writing = os.pipe()
            descriptors.append(reading)
            os.write(writing, text.encode())
            os.close(writing)
            arguments += ["--file", str(reading), path]
        yield [*arguments, "--remount-ro", "/", "--chdir", "/", *command], tuple(descriptors)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


class Bubblewrap:
    sandboxed = True

    def unavailable(self, progress: Progress) -> SandboxError | None:
        try:
            working_bwrap(progress)
        except SandboxError as error:
            return error
        return None

    def prepare(self, target: Target, tmux: str, progress: Progress) -> Environment:
        installed, tools = install_with_tools(target, tmux, in_bubblewrap, progress)
        return Environment("bwrap", installed, tools, {"bwrap": working_bwrap(progress)})

    def start(self, environment: Environment, command: list[str]) -> Pipes:
        with sandbox_command(environment, command) as (arguments, descriptors):
            return ProcessPipes(arguments, descriptors)


BACKEND = Bubblewrap()
