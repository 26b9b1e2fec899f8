"""One install under way: its folders, its log, and the commands that it runs."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from harness.install.confinement import Access, Confinement, Unconfined, remove_unsafe_files
from harness.install.network import Network, users_network
from harness.support import secrets
from harness.support.errors import InstallError
from harness.support.paths import PACKAGE
from harness.support.progress import Progress
from harness.support.text import fold, printable

STEP_SECONDS = 3600
ASK_SECONDS = 30  # for a question to a registry, or a version check
HEARTBEAT_SECONDS = 15
_LOG_TAIL_LINES = 15
_GUARD = PACKAGE / "support/guard.py"
_FULL_DISK = ("no space left on device", "disk quota exceeded", "enospc")
_FREE_SPACE = "Free some space (`conform clean` empties the cache), or move it with CONFORM_CACHE."
SEE_THE_LOG = "Mend the cause that the log shows, then run again."

Word = str | Path


class CacheError(InstallError):
    """The cache cannot be written, so no other source of the same program would help."""

    def __init__(self, message: str, next_step: str = _FREE_SPACE) -> None:
        super().__init__(message, next_step)


class Job:
    """Runs the steps of one install, each in one of three ways.

    `run` is for a step that may run a package's code: it is confined, and has no login.
    `ask` puts a question to a registry, with a client that may be the user's own.
    `fetch` downloads with the user's logins. Neither of those two may run a package's code.
    """

    def __init__(
        self,
        title: str,
        folder: Path,
        temporary: Path,
        log: Path,
        progress: Progress,
        seed: bytes = b"",
    ) -> None:
        """The same `seed` gives the relay the same addresses. With none, they are random."""
        self.title = title
        self.folder = folder  # what is kept
        self.scratch = temporary / "scratch"  # removed afterwards
        self.home = self.scratch / "home"
        self.log = log
        self.progress = progress
        self.confinement: Confinement = Unconfined()
        self.readable: list[Path] = []  # toolchains, and what else `run` is to see
        self.writable = [folder, self.scratch]
        self._private = temporary / "private"
        for made in (self.home, self.scratch / "tmp", self._private):
            made.mkdir(mode=0o700, parents=True)
        self.network = Network(temporary / "certificates.pem", self.readable, seed)
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch / "tmp"),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
        }

    @property
    def access(self) -> Access:
        writable = [folder for folder in self.writable if folder.exists()]
        return Access(self.readable, writable, self._private)

    def allow_reading(self, *paths: Word) -> None:
        """Let the confined steps that follow read these paths."""
        self.readable.extend(map(Path, paths))

    def put_first_on_path(self, folder: Path) -> None:
        self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"

    def write_home(self, place: str, content: bytes) -> Path:
        """Write a file at `place` in the job's private home, and give its path."""
        file = self.home / place
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # an earlier step may have left a link here
        file.write_bytes(content)
        return file

    def run(
        self,
        step: str,
        command: Sequence[Word],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float = STEP_SECONDS,
        next_step: str = SEE_THE_LOG,
        logs_stdout: bool = True,
    ) -> str:
        """Run `command` confined, and give its standard output. `step` reads like "compiling".

        A failure quotes the end of the log. So turn `logs_stdout` off where that output is data.
        """
        variables = {**self.network.variables(), **self.env, **(env or {})}
        words = [str(word) for word in command]
        cwd = cwd or self.scratch
        confined = self.confinement.command(words, cwd, self.access)
        try:
            return self._execute(
                step, words, confined, cwd, variables, seconds, next_step, logs_stdout
            )
        finally:
            if not isinstance(self.confinement, Unconfined):
                remove_unsafe_files(self.access)

    def ask(
        self,
        step: str,
        command: Sequence[Word],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float = ASK_SECONDS,
        next_step: str = SEE_THE_LOG,
    ) -> str:
        """Like `run`, but not confined. Mirrors are reached through the relay."""
        variables = {**self.network.variables(), **self.env, **(env or {})}
        words = [str(word) for word in command]
        return self._execute(step, words, words, cwd or self.scratch, variables, seconds, next_step)

    def fetch(
        self,
        step: str,
        command: Sequence[Word],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float = STEP_SECONDS,
        next_step: str = SEE_THE_LOG,
    ) -> str:
        """Like `run`, but not confined, and with the user's own proxies and their logins."""
        variables = {**users_network(), **self.env, **(env or {})}
        words = [str(word) for word in command]
        return self._execute(step, words, words, cwd or self.scratch, variables, seconds, next_step)

    def write_log(self, text: str) -> str:
        """Add `text` to the log with no address or login in it, and give what was added."""
        text = secrets.hide(self.network.relay.with_names(text))
        self.log.touch(mode=0o600)
        with self.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(text)
        return text

    def _execute(
        self,
        step: str,
        shown: list[str],
        command: list[str],
        cwd: Path,
        env: dict[str, str],
        seconds: float,
        next_step: str,
        logs_stdout: bool = True,
    ) -> str:
        """Run `command` under the guard. The log has `shown`, which lacks the sandbox's words."""
        if seconds > ASK_SECONDS:  # a quick step is not worth announcing
            self.progress(f"{self.title}: {step}")
        self.write_log(f"$ {shlex.join(shown)}\n")
        with TemporaryFile(dir=self._private) as stdout, TemporaryFile(dir=self._private) as stderr:
            # Leaving this block closes the guard's input, whatever the reason for leaving.
            with subprocess.Popen(
                [sys.executable, "-I", "-S", str(_GUARD), *command],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                cwd=cwd,
                env=env,
                start_new_session=True,
            ) as guard:
                status = self._wait(guard, step, seconds)
            printed = _text_of(stdout)
            logged = _text_of(stderr)
        if logs_stdout:
            logged += printed
        logged = self.write_log(logged + self.network.take_failures())
        if status is None:
            raise self._failure(f"{step} took over {seconds:.0f} s", logged, next_step)
        if status != 0:
            raise self._failure(f"{step} failed (status {status})", logged, next_step)
        return printed

    def _wait(self, guard: "subprocess.Popen[bytes]", step: str, seconds: float) -> int | None:
        """The exit status, or None if the time ran out."""
        started = time.monotonic()
        while (left := started + seconds - time.monotonic()) > 0:
            try:
                return guard.wait(min(left, HEARTBEAT_SECONDS))
            except subprocess.TimeoutExpired:
                self.progress(f"{self.title}: still {step} ({time.monotonic() - started:.0f} s)")
        return None

    def _failure(self, cause: str, logged: str, next_step: str) -> InstallError:
        lines = [line for line in logged.splitlines() if line.strip()]
        message = f"{self.title}: {cause}.\n"
        for line in lines[-_LOG_TAIL_LINES:]:
            message += f"    {fold(printable(line), 300)}\n"
        message += f"Log: {self.log}"
        if any(sign in logged.lower() for sign in _FULL_DISK):
            return CacheError(message)
        return InstallError(message, next_step)


def _text_of(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read().decode(errors="replace")
