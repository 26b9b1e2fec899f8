"""The interface that every back end meets, and the part that bwrap and none share."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from typing import Protocol

from harness.driver import processes
from harness.model.ports import Installed, Target, Tools
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.progress import Progress

STDERR_BYTES_KEPT = 2000


@dataclass(frozen=True)
class Environment:
    """All that a back end needs to start a sandbox. Plain data, so that workers can be sent it."""

    isolation: str
    installed: Installed
    tools: Tools
    details: dict[str, str] = field(default_factory=dict)  # the back end's own, such as an image


class Pipes(Protocol):
    """The stdin and stdout of a started process."""

    def write(self, data: bytes) -> None:
        """Raises OSError if the process is gone."""

    def read(self, seconds: float) -> bytes | None:
        """Return the next output, b"" once it has ended, or None if the time runs out."""

    def close(self) -> str:
        """Close stdin, wait until nothing is left running, and return the end of stderr."""


class Backend(Protocol):
    """One kind of isolation. Call `prepare` once for a subject, and `start` for each sandbox."""

    sandboxed: bool  # whether /home/user and /tmp are the process's own

    def unavailable(self, progress: Progress) -> SandboxError | None:
        """Return why this back end cannot be used here, or None if it can."""

    def prepare(self, target: Target, tmux: str, progress: Progress) -> Environment:
        """Install the server and its tools, or find them installed."""

    def start(self, environment: Environment, command: list[str]) -> Pipes:
        """Start `command` as the first process of a new sandbox."""


class ProcessPipes:
    """The Pipes of a child process on this machine, which the constructor starts."""

    def __init__(self, command: list[str], pass_fds: tuple[int, ...] = ()) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        try:
            # A session of its own: Ctrl-C reaches the harness, which then closes the pipe.
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env={},
                cwd="/",
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except OSError as error:
            self._stderr.close()
            raise SandboxError(
                f"Cannot start {command[0]}: {error.strerror}.", "Run `conform doctor`."
            ) from None
        assert self._process.stdin and self._process.stdout
        self._stdin = self._process.stdin
        self._stdout = self._process.stdout

    def write(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            written = os.write(self._stdin.fileno(), unsent)
            unsent = unsent[written:]

    def read(self, seconds: float) -> bytes | None:
        readable, _, _ = select.select([self._stdout], [], [], max(seconds, 0))
        if not readable:
            return None
        return os.read(self._stdout.fileno(), 1 << 20)

    def close(self) -> str:
        if self._stderr.closed:
            return ""
        self._stdin.close()
        self._stdout.close()
        # With no sandbox a server can stop the driver, which then could not clear up.
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(limits.EXIT_SECONDS)
        if self._process.returncode is None:
            self._kill_with_descendants()
        with self._stderr as stderr:
            stderr.seek(0)
            return stderr.read()[-STDERR_BYTES_KEPT:].decode(errors="replace")

    def _kill_with_descendants(self) -> None:
        """Killing only the process that we started would leave bubblewrap's sandbox running."""
        # Our child is killed last: while it lives, whatever the others fork is found under it.
        deadline = time.monotonic() + limits.EXIT_SECONDS
        while time.monotonic() < deadline:
            descendants = processes.table(root=self._process.pid)
            living = [process for process in descendants if not process.is_zombie]
            if not living:
                break
            for process in living:
                processes.kill(process.pid)
            time.sleep(0.01)
        self._process.kill()
        self._process.wait()
