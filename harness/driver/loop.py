"""One loop that drains every pipe, reaps every child and notices when the harness is gone."""

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable


class HarnessGone(BaseException):
    """Our stdin closed. Not an Exception, so that nothing on the way out can swallow it."""


class DriverError(Exception):
    """The sandbox could not do what it was asked."""


class Loop:
    def __init__(self) -> None:
        self.readers: dict[int, Callable[[], None]] = {}
        self.writers: dict[int, Callable[[], None]] = {}
        self.exits: dict[int, int | None] = {}  # children that we started, by pid
        wake_read, wake_write = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.readers[wake_read] = lambda: self._reap(wake_read)
        signal.set_wakeup_fd(wake_write, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def spawn(self, command: list[str], env: dict[str, str], stdio: tuple[int, int, int]) -> int:
        """Start `command` in a process group of its own. Closes our copies of `stdio`."""
        try:
            pid = os.posix_spawn(
                _find_program(command[0], env["PATH"]),
                command,
                env,
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, to) for to, fd in enumerate(stdio)],
                setpgroup=0,
                setsigdef=(signal.SIGPIPE, signal.SIGINT, signal.SIGXFSZ),
            )
        except OSError as error:
            raise DriverError(f"cannot start {command[0]}: {error.strerror}") from None
        finally:
            for fd in stdio:
                os.close(fd)
        self.exits[pid] = None
        return pid

    def read_into(self, fd: int, consume: Callable[[bytes], None]) -> None:
        """Pass on all that arrives at `fd`, then b"" at its end."""

        def ready() -> None:
            try:
                data = os.read(fd, 1 << 16)
            except OSError:  # a terminal ends so, once its program has closed it
                data = b""
            if not data:
                self.close(fd)
            consume(data)

        self.readers[fd] = ready

    def close(self, fd: int) -> None:
        self.readers.pop(fd, None)
        self.writers.pop(fd, None)
        os.close(fd)

    def turn(self, seconds: float | None) -> None:
        readable, writable, _ = select.select(list(self.readers), list(self.writers), [], seconds)
        for handlers, ready in ((self.readers, readable), (self.writers, writable)):
            for fd in ready:
                if handler := handlers.get(fd):
                    handler()

    def until(self, condition: Callable[[], object], seconds: float, every: float = 0) -> bool:
        """Turn until `condition` holds. Give `every` for a condition that no pipe announces."""
        deadline = time.monotonic() + seconds
        while not condition():
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            if every:
                self.pause(min(every, left))
            else:
                self.turn(left)
        return True

    def pause(self, seconds: float) -> None:
        self.until(lambda: False, seconds)

    def _reap(self, wake: int) -> None:
        os.read(wake, 4096)
        # Orphans come to us as well, as pid 1 or as the subreaper.
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self.exits:
                    self.exits[ended[0]] = os.waitstatus_to_exitcode(ended[1])


def _find_program(name: str, path: str) -> str:
    if "/" in name:
        return name
    candidates = (f"{folder}/{name}" for folder in path.split(":"))
    return next((found for found in candidates if os.access(found, os.X_OK)), name)


def decode(data: bytes | bytearray) -> str:
    """Text from which the same bytes can be had again, whether or not they were UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
