"""Long work: a child process that lives exactly as long as the request that wanted it."""

import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
from anyio.abc import ByteReceiveStream
from anyio.streams.text import TextReceiveStream

from harness.errors import ConformError
from harness.install import guard
from harness.text import count, fold, printable

Report = Callable[[float, float | None, str], Awaitable[None]]  # progress, total, message
_COUNT = re.compile(r"([0-9]+) of ([0-9]+) cells done")
_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Done:
    status: int
    stdout: str
    last_words: list[str]  # the end of stderr

    def complaint(self) -> ConformError:
        """The error that the command printed."""
        said = "\n".join(self.last_words)
        start = said.rfind("\nconform: ") + 1
        return ConformError(said[start:].removeprefix("conform: ") or "The work ended early.")


class Ticker:
    """Turns lines of stderr into progress that always rises, and not too often."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._lines = 0
        self._progress = 0.0
        self._next = 0.0

    async def say(self, line: str) -> None:
        self._lines += 1
        counted = _COUNT.fullmatch(line)
        # What comes before the first cell creeps towards 1.
        progress = float(counted[1]) if counted else self._lines / (self._lines + 1)
        last = counted and counted[1] == counted[2]
        if progress > self._progress and (last or anyio.current_time() >= self._next):
            self._progress, self._next = progress, anyio.current_time() + _PAUSE_SECONDS
            await self._report(progress, float(counted[2]) if counted else None, line)


class Workshop:
    def __init__(self, folder: Path, most: int, seconds: int) -> None:
        self._folder = folder
        self._turns = anyio.Semaphore(most)
        self._most = most
        self._seconds = seconds

    async def do(self, module: str, words: Sequence[str], report: Report) -> Done:
        """Run one of our modules. Cancellation, disconnection and the cap all cancel this task."""
        ticker = Ticker(report)
        with anyio.move_on_after(self._seconds):
            if not self._turns.value:
                await ticker.say(f"Waiting for a turn: the limit is {count(self._most, 'run')}.")
            async with self._turns:
                # Work that is ended abruptly cannot remove its own temporary files.
                with TemporaryDirectory(prefix="conform-", ignore_cleanup_errors=True) as scratch:
                    command = [sys.executable, "-P", "-m", module, *words]
                    return await self._guarded(command, scratch, ticker)
        raise ConformError(
            f"Stopped after {count(self._seconds, 'second')}, this server's limit for one call.",
            "Ask for fewer scenarios, or have the user start `conform serve` with --max-seconds.",
        )

    async def _guarded(self, command: list[str], scratch: str, ticker: Ticker) -> Done:
        process = await anyio.open_process(
            [sys.executable, "-I", guard.__file__, *command],
            stdin=subprocess.PIPE,
            cwd=self._folder,
            # A job summary would be a file outside the folder.
            env={**os.environ, "TMPDIR": scratch, "GITHUB_STEP_SUMMARY": ""},
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        stdout: list[str] = []
        last_words: deque[str] = deque(maxlen=40)

        async def read_stdout(stream: ByteReceiveStream) -> None:
            stdout.extend([text async for text in TextReceiveStream(stream, errors="replace")])

        try:
            async with anyio.create_task_group() as readers:
                readers.start_soon(read_stdout, process.stdout)
                begun = ""
                async for text in TextReceiveStream(process.stderr, errors="replace"):
                    *lines, begun = (begun + text).split("\n")
                    for line in filter(None, lines):
                        last_words.append(fold(printable(line), 400))
                        await ticker.say(last_words[-1])
            return Done(await process.wait(), "".join(stdout), list(last_words))
        finally:
            # The guard ends everything once its stdin closes, as it does if we are killed.
            with anyio.CancelScope(shield=True):
                await process.stdin.aclose()
                await process.wait()
                await process.aclose()
