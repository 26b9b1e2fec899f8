"""The sandbox's process table, from /proc."""

import contextlib
import os
import signal
from collections.abc import Container
from typing import NamedTuple

from harness.driver.loop import decode

TMUX_SERVER = "tmux: server"
HIDDEN: set[int] = set()  # the twin tmux and its clients: no part of what is under test


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    state: str
    reaped_faults: int  # grows whenever it reaps a child, however briefly that child lived
    session: int


def _read(path: str, most: int = 4096) -> bytes:
    try:
        fd = os.open(path, os.O_RDONLY)
        try:
            return os.read(fd, most)
        finally:
            os.close(fd)
    except OSError:
        return b""


def _stat(pid: int, path: str) -> Process | None:
    head, _, tail = _read(path).rpartition(b") ")
    if not head:
        return None
    fields = tail.split()
    name = decode(head.partition(b"(")[2])
    return Process(pid, int(fields[1]), name, fields[0].decode(), int(fields[8]), int(fields[3]))


def _numbered(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def table(hidden: Container[int] = HIDDEN, root: int | None = None) -> list[Process]:
    """Every process under `root`, or else under us, parents first, but not through `hidden`."""
    pids = [pid for pid in _numbered("/proc") if pid not in hidden]
    everything = [found for pid in pids if (found := _stat(pid, f"/proc/{pid}/stat"))]
    return descendants(everything, {root or os.getpid()})


def descendants(processes: list[Process], roots: set[int]) -> list[Process]:
    found: list[Process] = []
    while children := [process for process in processes if process.parent in roots]:
        found += children
        roots = {child.pid for child in children}
    return found


def under_tmux(processes: list[Process]) -> list[Process]:
    servers = {each.pid for each in processes if each.name == TMUX_SERVER}
    started = {each.pid for each in processes if each.parent in servers}
    return in_panes(processes, started)


def in_panes(processes: list[Process], panes: set[int]) -> list[Process]:
    """Those programs and all that they started, which includes `(job &)` by its session."""
    roots = panes | {each.pid for each in processes if each.session in panes}
    roots |= {each.pid for each in descendants(processes, roots)}
    return [each for each in processes if each.pid in roots]


def command_line(pid: int) -> str:
    return decode(_read(f"/proc/{pid}/cmdline").rstrip(b"\0").replace(b"\0", b" "))[:300]


def environment(pid: int) -> dict[str, str]:
    entries = decode(_read(f"/proc/{pid}/environ", 1 << 20)).split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in entries)}


def stdout_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/fd/1")  # noqa: PTH115
    except OSError:
        return ""


def open_descriptors(pid: int) -> int:
    return len(_numbered(f"/proc/{pid}/fd"))


def is_working(pid: int) -> bool:
    """Whether any thread is on a CPU, waiting for one, or waiting for the disk."""
    threads = (_stat(pid, f"/proc/{pid}/task/{tid}/stat") for tid in _numbered(f"/proc/{pid}/task"))
    return any(thread and thread.state in "RD" for thread in threads)


def catches(pid: int, number: int) -> bool:
    """Whether the process has a handler for that signal."""
    for line in _read(f"/proc/{pid}/status").splitlines():
        if line.startswith(b"SigCgt:"):
            return bool(int(line.split()[1], 16) >> (number - 1) & 1)
    return False


def foreground_of(pid: int) -> int | None:
    """The process group that has the keys of this process's terminal. None if it has ended."""
    fields = _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()
    if not fields or fields[0] == b"Z":
        return None
    return int(fields[5])


def kill(pid: int, how: int = signal.SIGKILL) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, how)


def end_all() -> None:
    """Kill every descendant, and whatever they fork while dying."""
    while alive := table(hidden=()):
        for process in alive:
            kill(process.pid)
        try:
            os.waitpid(-1, 0)
        except ChildProcessError:
            return
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
