"""One MCP server process, with every byte on its three pipes accounted for."""

import fcntl
import os
import signal
import termios
import time
from typing import Any

from harness.driver import processes
from harness.driver.loop import EventLoop, decode, encode
from harness.support import limits

_SAMPLE_BYTES = 2000  # what is kept of an unfinished line when a server is given up on


class Framer:
    """Cuts a stream into lines at LF and nowhere else."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, data: bytes) -> list[str]:
        """Return the lines that `data` completes, and keep what follows the last of them."""
        *lines, unfinished = data.split(b"\n")
        if lines:
            lines[0] = bytes(self.rest) + lines[0]
            self.rest.clear()
        self.rest += unfinished
        return [decode(line) for line in lines]

    def take_rest(self) -> str:
        rest = decode(self.rest)
        self.rest.clear()
        return rest


class ServerProcess:
    """A running MCP server. `send` writes to it, and `collect` gives the lines of both sides."""

    def __init__(self, loop: EventLoop, command: list[str], env: dict[str, str]) -> None:
        self.loop = loop
        self.lines: list[dict[str, Any]] = []  # not yet collected
        self.overflow = ""  # the limit that the server went past, in words
        self._started = time.monotonic()
        self._unsent = bytearray()
        self._framer = Framer()
        self._stderr = bytearray()
        self._closing = False
        self._terminated = False
        self._stdout_open = True
        self._closed_stdout = False  # and went on running, so that we ended it
        self.renew_budget()

        its_stdin, to_stdin = os.pipe()
        from_stdout, its_stdout = os.pipe()
        from_stderr, its_stderr = os.pipe()
        self.pid = loop.spawn(command, env, (its_stdin, its_stdout, its_stderr))
        self._stdin: int | None = to_stdin
        os.set_blocking(to_stdin, False)  # a server that never reads must not block us
        loop.read_into(from_stdout, self._on_stdout)
        loop.read_into(from_stderr, self._on_stderr)

    @property
    def exit_status(self) -> int | None:
        return self.loop.exits[self.pid]

    @property
    def is_finished(self) -> bool:
        """Whether no more replies can come."""
        return self.exit_status is not None or bool(self.overflow)

    def clock(self) -> float:
        return round(time.monotonic() - self._started, 3)

    def renew_budget(self) -> None:
        self._bytes_left = limits.STDOUT_BYTES
        self._lines_left = limits.STDOUT_LINES

    def send(self, texts: list[str], notes: dict[str, Any], then_eof: bool) -> None:
        """Write the lines in one go, so that nothing of ours comes between them and the EOF."""
        self.loop.turn(0)  # what the server has already said comes first in the record
        for text in texts:
            self._record("client", text, **notes)
            self._unsent += encode(text) + b"\n"
        if then_eof:
            self._record("client", "", event="eof")
            self._closing = True
        self._write()

    def send_in_two(self, text: str, cut: int, notes: dict[str, Any]) -> None:
        """Write the line's first `cut` bytes, and the rest once the server has read those."""
        self._record("client", text, **notes)
        line = encode(text) + b"\n"
        for piece in (line[:cut], line[cut:]):
            self.loop.until(self.has_read_all, limits.CALL_SECONDS, every=0.005)
            self._unsent += piece
            self._write()

    def has_read_all(self) -> bool:
        if self._stdin is None:
            return True
        if self._unsent:
            return False
        unread = fcntl.ioctl(self._stdin, termios.FIONREAD, bytes(4))  # how many bytes, as a C int
        return unread == bytes(4)

    def collect(self, seconds: float) -> dict[str, Any]:
        """The lines since last time, once there is one, the server ends or the time is up."""

        def has_something_to_tell() -> bool:
            return bool(self.lines) or self.is_finished or self._runs_without_stdout()

        self.loop.turn(0)
        self.loop.until(has_something_to_tell, seconds)
        if self._runs_without_stdout():
            # A server that exits closes its stdout too, a moment before we learn its status.
            exited = self.loop.until(lambda: self.is_finished, limits.CLOSED_STDOUT_SECONDS)
            if not exited:
                self._closed_stdout = True
                self.end()
        if self.exit_status is not None:
            # A child that inherited stdout can keep it open, so the end may never come.
            self.loop.until(lambda: not self._stdout_open, 0.2)
            self._flush_partial()
        collected = {
            "lines": self.lines,
            "stderr": decode(self._stderr),
            "exit_status": self.exit_status,
            "overflow": self.overflow,
            "closed_stdout": self._closed_stdout,
        }
        self.lines = []
        self._stderr.clear()
        return collected

    def _runs_without_stdout(self) -> bool:
        if self._stdout_open or self.is_finished:
            return False
        # A server that was told to stop may close its stdout first, and has its full time to exit.
        was_told_to_stop = self._closing or self._terminated
        return not was_told_to_stop

    def terminate(self) -> None:
        self._terminated = True
        processes.kill(self.pid, signal.SIGTERM)

    def end(self) -> None:
        """Kill the server with its whole process group, and wait until it has gone."""
        if self.exit_status is None:
            processes.kill(-self.pid, signal.SIGKILL)
            self.loop.until(lambda: self.exit_status is not None, limits.EXIT_SECONDS)

    def _record(self, speaker: str, text: str, **notes: Any) -> None:
        self.lines.append({"speaker": speaker, "text": text, "at": self.clock(), **notes})

    def _write(self) -> None:
        """Write as much as the pipe takes, and have the loop call again for the rest."""
        if self._stdin is None:
            return
        try:
            written = os.write(self._stdin, self._unsent)
            del self._unsent[:written]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()
        self.loop.writers.pop(self._stdin, None)
        if self._unsent:
            self.loop.writers[self._stdin] = self._write
        elif self._closing:
            self.loop.close(self._stdin)
            self._stdin = None

    def _on_stdout(self, data: bytes) -> None:
        if not data:
            self._stdout_open = False
            self._flush_partial()
        if self.overflow:
            return
        self._bytes_left -= len(data)
        lines = self._framer.feed(data)
        for line in lines[: self._lines_left]:
            self._record("server", line)
        self._lines_left -= len(lines)
        if len(self._framer.rest) > limits.LINE_BYTES:
            self.give_up(f"a line longer than {limits.LINE_BYTES // 2**20} MiB")
        elif self._bytes_left < 0:
            self.give_up(f"more than {limits.STDOUT_BYTES // 2**20} MiB on stdout")
        elif self._lines_left < 0:
            self.give_up(f"more than {limits.STDOUT_LINES} lines on stdout")

    def give_up(self, why: str) -> None:
        """End a server that has gone past a limit."""
        self.overflow = why
        del self._framer.rest[_SAMPLE_BYTES:]
        self._flush_partial()
        processes.kill(-self.pid, signal.SIGKILL)

    def _flush_partial(self) -> None:
        if rest := self._framer.take_rest():
            self._record("server", rest, event="unterminated")

    def _on_stderr(self, data: bytes) -> None:
        self._stderr += data
        del self._stderr[: -limits.STDERR_BYTES]
