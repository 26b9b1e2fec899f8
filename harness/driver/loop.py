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


class EventLoop:
    """The driver's only way to wait. Every wait also serves the pipes, so no child blocks on one.

    Register a pipe with `read_into` or in `writers`, and then wait with `until` or `pause`.
    """

    def __init__(self) -> None:
        self.readers: dict[int, Callable[[], None]] = {}
        self.writers: dict[int, Callable[[], None]] = {}
        # The exit status of each child that we started, by pid. It is None while the child runs.
        self.exits: dict[int, int | None] = {}
        # SIGCHLD writes to this pipe and so wakes `select`, but only if it has a handler.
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
                # Python ignores some signals, and a child would inherit that.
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
        """Wait up to `seconds` for any pipe to be ready, and serve those that are."""
        readable, writable, _ = select.select(list(self.readers), list(self.writers), [], seconds)
        # One handler may close a descriptor whose own turn is still to come.
        for fd in readable:
            if fd in self.readers:
                self.readers[fd]()
        for fd in writable:
            if fd in self.writers:
                self.writers[fd]()

    def until(self, condition: Callable[[], object], seconds: float, every: float = 0) -> bool:
        """Wait until `condition` holds, and return False if the time runs out first.

        It is tested whenever a pipe or a child wakes us. To poll it instead, give `every`.
        """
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
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return
                if pid in self.exits:
                    self.exits[pid] = os.waitstatus_to_exitcode(status)


def _find_program(name: str, path: str) -> str:
    if "/" in name:
        return name
    # posix_spawnp would search our own PATH, and not the child's.
    for folder in path.split(":"):
        candidate = f"{folder}/{name}"
        if os.access(candidate, os.X_OK):
            return candidate
    return name


def decode(data: bytes | bytearray) -> str:
    """Text from which the same bytes can be had again, whether or not they were UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
