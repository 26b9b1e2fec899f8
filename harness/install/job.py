"""One install under way: its folders, its log, and the commands that it runs."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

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
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_NETWORK = (*PROXIES, *(name.upper() for name in PROXIES), *_CERTIFICATES)

Word = str | Path


class CacheError(InstallError):
    """The cache cannot be written, so no other source of the same program would help."""

    def __init__(self, message: str, next_step: str = _FREE_SPACE) -> None:
        super().__init__(message, next_step)


def inherited(*names: str) -> dict[str, str]:
    """The user's values of these variables. A name that ends in `*` is a prefix."""
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    return {k: v for k, v in os.environ.items() if k in names or k.startswith(prefixes)}


def user_config() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


@dataclass
class Job:
    title: str
    folder: Path  # what is kept
    scratch: Path  # removed afterwards
    log: Path
    progress: Progress
    env: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        for folder in (self.home, self.scratch / "tmp"):
            folder.mkdir(mode=0o700, parents=True)
        self.env = {
            **inherited(*_NETWORK),
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch / "tmp"),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
        }

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    def prefer(self, folder: Path) -> None:
        """Put `folder` first on the PATH of later commands."""
        self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"

    def lend(self, settings: Path, place: str) -> None:
        """Copy one of the user's settings files, if it exists, into the private home."""
        if os.access(settings, os.R_OK) and settings.is_file():
            self.write_home(place, settings.read_bytes())

    def write_home(self, place: str, content: bytes) -> Path:
        copy = self.home / place
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.touch(mode=0o600)
        copy.write_bytes(content)
        return copy

    def run(
        self,
        step: str,
        command: Sequence[Word],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float = STEP_SECONDS,
        next_step: str = "Mend the cause that the log shows, then run again.",
    ) -> str:
        """Run `command` and give its standard output. `step` reads like "compiling"."""
        words = [str(word) for word in command]
        if seconds > ASK_SECONDS:
            self.progress(f"{self.title}: {step}")
        output = self.scratch / "stdout"
        with self.log.open("ab", buffering=0) as log, output.open("wb") as stdout:
            log.write(os.fsencode(f"$ {fold(shlex.join(words), 400)}\n"))
            start = log.tell()
            # Leaving this block closes the guard's input, whatever the reason for leaving.
            with subprocess.Popen(
                [sys.executable, "-I", "-S", str(_GUARD), *words],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=log,
                cwd=cwd or self.scratch,
                env={**self.env, **(env or {})},
                start_new_session=True,
            ) as guard:
                status = self._wait(guard, step, seconds)
            printed = output.read_bytes()
            log.write(printed)
        if status != 0:
            how = f"took over {seconds:.0f} s" if status is None else f"failed (status {status})"
            raise self._failure(f"{step} {how}", start, next_step)
        return printed.decode(errors="replace")

    def _wait(self, guard: "subprocess.Popen[bytes]", step: str, seconds: float) -> int | None:
        started = time.monotonic()
        while (left := started + seconds - time.monotonic()) > 0:
            try:
                return guard.wait(min(left, HEARTBEAT_SECONDS))
            except subprocess.TimeoutExpired:
                self.progress(f"{self.title}: still {step} ({time.monotonic() - started:.0f} s)")
        return None

    def _failure(self, cause: str, start: int, next_step: str) -> InstallError:
        with self.log.open("rb") as log:
            log.seek(max(start, self.log.stat().st_size - 2**16))
            text = log.read().decode(errors="replace")
        lines = [line for line in text.splitlines() if line.strip()][-_LOG_TAIL_LINES:]
        tail = "".join(f"\n    {fold(printable(line), 300)}" for line in lines)
        message = f"{self.title}: {cause}.{tail}\nLog: {self.log}"
        if any(sign in text.lower() for sign in _FULL_DISK):
            return CacheError(message)
        return InstallError(message, next_step)
