"""Long work: a child process that lives exactly as long as the request that wanted it."""

import json
import os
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

from harness.support import guard
from harness.support.errors import ConformError
from harness.support.progress import EVENT_MARK, EVENTS_VARIABLE
from harness.support.text import count, fold, printable

Report = Callable[[float, float | None, str], Awaitable[None]]  # progress, total, message
_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Done:
    status: int
    stdout: str
    error: ConformError  # what it reported, or else the end of its stderr


class Ticker:
    """Turns lines of stderr into progress that always rises, and not too often."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._lines = 0
        self._progress = 0.0
        self._next = 0.0

    async def say(self, line: str) -> None:
        """What comes before the first cell creeps towards 1."""
        self._lines += 1
        await self._advance(self._lines / (self._lines + 1), None, line)

    async def count(self, done: int, total: int) -> None:
        await self._advance(done, total, f"{done} of {total} cells done")

    async def _advance(self, progress: float, total: float | None, message: str) -> None:
        if progress > self._progress and (progress == total or anyio.current_time() >= self._next):
            self._progress, self._next = progress, anyio.current_time() + _PAUSE_SECONDS
            await self._report(progress, total, message)


class ProcessPool:
    def __init__(self, folder: Path, most: int, seconds: int) -> None:
        self._folder = folder
        self._turns = anyio.Semaphore(most)
        self._most = most
        self._seconds = seconds

    async def do(
        self, module: str, words: Sequence[str], report: Report, new_run: Path | None = None
    ) -> Done:
        """Run one of our modules. Cancellation, disconnection and the cap all cancel this task.

        `new_run` is a folder that the module makes, which is removed unless its run finishes.
        """
        guard_options = []
        if new_run:
            removal = [sys.executable, "-P", "-m", "harness.serve.abandoned", str(new_run)]
            guard_options = ["--afterwards", json.dumps(removal)]
        ticker = Ticker(report)
        with anyio.move_on_after(self._seconds):
            if not self._turns.value:
                await ticker.say(f"Waiting for a turn: the limit is {count(self._most, 'run')}.")
            async with self._turns:
                # Work that is ended abruptly cannot remove its own temporary files.
                with TemporaryDirectory(prefix="conform-", ignore_cleanup_errors=True) as scratch:
                    command = [*guard_options, sys.executable, "-P", "-m", module, *words]
                    return await self._guarded(command, scratch, ticker)
        raise ConformError(
            f"Stopped after {count(self._seconds, 'second')}, this server's limit for one call.",
            "Ask for fewer scenarios, or have the user start `conform serve` with --max-seconds.",
        )

    async def _guarded(self, command: list[str], scratch: str, ticker: Ticker) -> Done:
        process = await anyio.open_process(
            [sys.executable, "-I", guard.__file__, "--scratch", scratch, *command],
            stdin=subprocess.PIPE,
            cwd=self._folder,
            # A job summary would be a file outside the folder.
            env={**os.environ, "TMPDIR": scratch, "GITHUB_STEP_SUMMARY": "", EVENTS_VARIABLE: "1"},
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        stdout: list[str] = []
        last_words: deque[str] = deque(maxlen=40)

        errors: list[ConformError] = []

        async def take(line: str) -> None:
            if not line.startswith(EVENT_MARK):
                last_words.append(fold(printable(line), 400))
                await ticker.say(last_words[-1])
            elif "error" in (event := json.loads(line.removeprefix(EVENT_MARK))):
                message = fold(printable(event["error"]), 4000)
                errors.append(ConformError(message, printable(event["next_step"])))
            else:
                await ticker.count(event["done"], event["total"])

        async def read_stdout(stream: ByteReceiveStream) -> None:
            stdout.extend([text async for text in TextReceiveStream(stream, errors="replace")])

        try:
            async with anyio.create_task_group() as readers:
                readers.start_soon(read_stdout, process.stdout)
                begun = ""
                async for text in TextReceiveStream(process.stderr, errors="replace"):
                    *lines, begun = (begun + text).split("\n")
                    for line in filter(None, lines):
                        await take(line)
            cause = (
                errors[-1] if errors else ConformError("\n".join(last_words) or "It ended early.")
            )
            return Done(await process.wait(), "".join(stdout), cause)
        finally:
            # The guard ends everything once its stdin closes, as it does if we are killed.
            with anyio.CancelScope(shield=True):
                await process.stdin.aclose()
                await process.wait()
                await process.aclose()
