"""No sandbox: only a private home, temporary folder and socket, and an environment from nothing."""

import sys

from harness.install import install_with_tools
from harness.install.bubblewrap import in_bubblewrap_if_it_works
from harness.model.ports import Target
from harness.sandbox.backend import Environment, Pipes, ProcessPipes
from harness.support.errors import SandboxError
from harness.support.progress import Progress


class NoSandbox:
    sandboxed = False

    def unavailable(self, progress: Progress) -> SandboxError | None:
        if sys.platform != "linux":  # the driver reads /proc
            return SandboxError("Servers run only on Linux.", "Use --isolation docker.")
        return None

    def prepare(self, target: Target, tmux: str, progress: Progress) -> Environment:
        installed, tools = install_with_tools(target, tmux, in_bubblewrap_if_it_works, progress)
        return Environment("none", installed, tools)

    def start(self, environment: Environment, command: list[str]) -> Pipes:
        return ProcessPipes(command)


BACKEND = NoSandbox()
