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
from harness.support.files import Json
from harness.support.progress import EVENT_MARK, EVENTS_VARIABLE
from harness.support.text import count, fold, printable

ReportProgress = Callable[[float, float | None, str], Awaitable[None]]  # progress, total, message
_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class FinishedProcess:
    """How a child process ended."""

    status: int
    stdout: str
    error: ConformError  # what it reported, or else the end of its stderr


class _ProgressReporter:
    """Turns lines of stderr into progress that always rises, and not too often."""

    def __init__(self, report: ReportProgress) -> None:
        self._report = report
        self._lines = 0
        self._progress = 0.0
        self._quiet_until = 0.0

    async def say(self, line: str) -> None:
        # MCP wants progress to rise. 1/2, 2/3, 3/4... do, and stay below the first cell's 1.
        self._lines += 1
        await self._advance(self._lines / (self._lines + 1), None, line)

    async def count(self, done: int, total: int) -> None:
        await self._advance(done, total, f"{done} of {total} cells done")

    async def _advance(self, progress: float, total: float | None, message: str) -> None:
        if progress <= self._progress:
            return
        is_last = progress == total
        if anyio.current_time() < self._quiet_until and not is_last:
            return
        self._progress = progress
        self._quiet_until = anyio.current_time() + _PAUSE_SECONDS
        await self._report(progress, total, message)


class _ChildOutput:
    """Reads a child's output. Its stderr has plain lines, and the events of `tell_parent`."""

    def __init__(self, reporter: _ProgressReporter) -> None:
        self._reporter = reporter
        self._last_lines: deque[str] = deque(maxlen=40)
        self._reported_error: ConformError | None = None
        self.stdout = ""

    @property
    def error(self) -> ConformError:
        """What to tell the caller if the child has failed."""
        if self._reported_error:
            return self._reported_error
        return ConformError("\n".join(self._last_lines) or "It ended early.")

    async def read_stdout(self, stream: ByteReceiveStream) -> None:
        async for text in TextReceiveStream(stream, errors="replace"):
            self.stdout += text

    async def read_stderr(self, stream: ByteReceiveStream) -> None:
        unfinished_line = ""
        async for text in TextReceiveStream(stream, errors="replace"):
            *lines, unfinished_line = (unfinished_line + text).split("\n")
            for line in lines:
                if line.startswith(EVENT_MARK):
                    await self._take_event(json.loads(line.removeprefix(EVENT_MARK)))
                elif line:
                    await self._take_line(fold(printable(line), 400))

    async def _take_line(self, line: str) -> None:
        self._last_lines.append(line)
        await self._reporter.say(line)

    async def _take_event(self, event: Json) -> None:
        if "error" in event:
            message = fold(printable(event["error"]), 4000)
            self._reported_error = ConformError(message, printable(event["next_step"]))
        else:
            await self._reporter.count(event["done"], event["total"])


class ProcessPool:
    """Runs our own modules in child processes, a few at a time and each for a limited time."""

    def __init__(self, folder: Path, most_at_once: int, most_seconds: int) -> None:
        self._folder = folder
        self._turns = anyio.Semaphore(most_at_once)
        self._most_at_once = most_at_once
        self._most_seconds = most_seconds

    async def run_module(
        self, module: str, words: Sequence[str], report: ReportProgress, new_run: Path | None = None
    ) -> FinishedProcess:
        """Run `python -m MODULE WORDS`. Cancelling, disconnecting or the time limit ends it.

        `new_run` is a folder that the module makes, which is removed unless its run finishes.
        """
        guard_options = []
        if new_run:
            removal = [sys.executable, "-P", "-m", "harness.serve.abandoned", str(new_run)]
            guard_options = ["--afterwards", json.dumps(removal)]
        reporter = _ProgressReporter(report)
        with anyio.move_on_after(self._most_seconds):
            if not self._turns.value:
                limit = count(self._most_at_once, "run")
                await reporter.say(f"Waiting for a turn: the limit is {limit}.")
            async with self._turns:
                # Work that is ended abruptly cannot remove its own temporary files.
                with TemporaryDirectory(prefix="conform-", ignore_cleanup_errors=True) as scratch:
                    command = [*guard_options, sys.executable, "-P", "-m", module, *words]
                    return await self._run_under_guard(command, scratch, reporter)
        seconds = count(self._most_seconds, "second")
        raise ConformError(
            f"Stopped after {seconds}, this server's limit for one call.",
            "Ask for fewer scenarios, or have the user start `conform serve` with --max-seconds.",
        )

    async def _run_under_guard(
        self, command: list[str], scratch: str, reporter: _ProgressReporter
    ) -> FinishedProcess:
        process = await anyio.open_process(
            [sys.executable, "-I", guard.__file__, "--scratch", scratch, *command],
            stdin=subprocess.PIPE,
            cwd=self._folder,
            # A job summary would be a file outside the folder.
            env={**os.environ, "TMPDIR": scratch, "GITHUB_STEP_SUMMARY": "", EVENTS_VARIABLE: "1"},
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        output = _ChildOutput(reporter)
        try:
            async with anyio.create_task_group() as readers:
                readers.start_soon(output.read_stdout, process.stdout)
                await output.read_stderr(process.stderr)
            return FinishedProcess(await process.wait(), output.stdout, output.error)
        finally:
            # The guard ends everything once its stdin closes, as it does if we are killed.
            with anyio.CancelScope(shield=True):
                await process.stdin.aclose()
                await process.wait()
                await process.aclose()
