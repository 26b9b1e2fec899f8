"""No sandbox: only a private home, temporary folder and socket, and an environment from nothing."""

import sys

from harness.model.ports import Target
from harness.sandbox.backend import Environment, Pipes, ProcessPipes, install_on_host
from harness.support.errors import SandboxError
from harness.support.progress import Progress


class NoSandbox:
    sandboxed = False

    def unavailable(self, progress: Progress) -> SandboxError | None:
        if sys.platform != "linux":  # the driver reads /proc
            return SandboxError("Servers run only on Linux.", "Use --isolation docker.")
        return None

    def prepare(self, target: Target, tmux: str, progress: Progress) -> Environment:
        return install_on_host("none", target, tmux, progress)

    def start(self, environment: Environment, command: list[str]) -> Pipes:
        return ProcessPipes(command)


BACKEND = NoSandbox()
