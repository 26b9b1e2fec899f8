"""The sandbox's process table, from /proc."""

import contextlib
import os
import signal
from collections.abc import Container
from typing import NamedTuple

from harness.driver.loop import decode

TMUX_SERVER = "tmux: server"
# The pids of the twin tmux and its clients, which are no part of what is under test.
HIDDEN: set[int] = set()
_LONGEST_COMMAND_LINE = 300
# Where /proc/PID/stat has each field, counted from the one that follows the name.
_STATE, _PARENT, _SESSION, _FOREGROUND_GROUP, _REAPED_FAULTS = 0, 1, 3, 5, 8


class ProcessStat(NamedTuple):
    """What /proc/PID/stat says of one process."""

    pid: int
    parent: int
    name: str
    state: str  # R for running, D for waiting on the disk, Z for a zombie, and so on
    reaped_faults: int  # grows whenever it reaps a child, however briefly that child lived
    session: int

    @property
    def is_busy(self) -> bool:
        """Whether it is on a CPU, waiting for one, or waiting for the disk."""
        return self.state in "RD"

    @property
    def is_zombie(self) -> bool:
        return self.state == "Z"


def _read(path: str, most: int = 4096) -> bytes:
    """The start of a file in /proc, or no bytes if its process has gone."""
    try:
        fd = os.open(path, os.O_RDONLY)
        try:
            return os.read(fd, most)
        finally:
            os.close(fd)
    except OSError:
        return b""


def _stat(pid: int, path: str) -> ProcessStat | None:
    # The name is in brackets, and may itself hold brackets and spaces.
    head, _, tail = _read(path).rpartition(b") ")
    if not head:
        return None
    _, _, name = head.partition(b"(")
    fields = tail.split()
    return ProcessStat(
        pid=pid,
        parent=int(fields[_PARENT]),
        name=decode(name),
        state=fields[_STATE].decode(),
        reaped_faults=int(fields[_REAPED_FAULTS]),
        session=int(fields[_SESSION]),
    )


def _numbered_entries(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def table(hidden: Container[int] = HIDDEN, root: int | None = None) -> list[ProcessStat]:
    """Every process under `root`, or by default under us, with parents before their children.

    The processes in `hidden` are left out, and so is everything under them.
    """
    everything = []
    for pid in _numbered_entries("/proc"):
        if pid in hidden:
            continue
        if process := _stat(pid, f"/proc/{pid}/stat"):
            everything.append(process)
    return descendants(everything, {root or os.getpid()})


def descendants(processes: list[ProcessStat], roots: set[int]) -> list[ProcessStat]:
    found: list[ProcessStat] = []
    parents = roots
    while children := [process for process in processes if process.parent in parents]:
        found += children
        parents = {child.pid for child in children}
    return found


def under_tmux(processes: list[ProcessStat]) -> list[ProcessStat]:
    """The programs that any tmux server has started, and all that those have started."""
    servers = {process.pid for process in processes if process.name == TMUX_SERVER}
    programs = {process.pid for process in processes if process.parent in servers}
    return in_panes(processes, programs)


def in_panes(processes: list[ProcessStat], pane_pids: set[int]) -> list[ProcessStat]:
    """The programs of these panes, and all that they have started."""
    pids = set(pane_pids)
    # After `(job &)` the job has lost its parent, but it is still in the pane's session.
    for process in processes:
        if process.session in pane_pids:
            pids.add(process.pid)
    for process in descendants(processes, pids):
        pids.add(process.pid)
    return [process for process in processes if process.pid in pids]


def command_line(pid: int) -> str:
    words = _read(f"/proc/{pid}/cmdline").rstrip(b"\0")
    return decode(words.replace(b"\0", b" "))[:_LONGEST_COMMAND_LINE]


def environment(pid: int) -> dict[str, str]:
    """The variables that the process was started with."""
    variables = {}
    for entry in decode(_read(f"/proc/{pid}/environ", 1 << 20)).split("\0"):
        name, _, value = entry.partition("=")
        variables[name] = value
    return variables


def stdout_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/fd/1")  # noqa: PTH115
    except OSError:
        return ""


def open_descriptors(pid: int) -> int:
    return len(_numbered_entries(f"/proc/{pid}/fd"))


def is_working(pid: int) -> bool:
    """Whether any thread is on a CPU, waiting for one, or waiting for the disk."""
    for thread_id in _numbered_entries(f"/proc/{pid}/task"):
        thread = _stat(pid, f"/proc/{pid}/task/{thread_id}/stat")
        if thread and thread.is_busy:
            return True
    return False


def catches(pid: int, number: int) -> bool:
    """Whether the process has a handler for that signal."""
    for line in _read(f"/proc/{pid}/status").splitlines():
        if line.startswith(b"SigCgt:"):
            caught = int(line.split()[1], 16)  # its lowest bit stands for signal 1
            return bool(caught & (1 << (number - 1)))
    return False


def foreground_of(pid: int) -> int | None:
    """The process group that has the keys of this process's terminal. None if it has ended."""
    _, _, after_name = _read(f"/proc/{pid}/stat").rpartition(b") ")
    fields = after_name.split()
    if not fields or fields[_STATE] == b"Z":
        return None
    return int(fields[_FOREGROUND_GROUP])


def kill(pid: int, how: int = signal.SIGKILL) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, how)


def end_all() -> None:
    """Kill every descendant, and whatever they fork while dying."""
    while alive := table(hidden=()):
        for process in alive:
            kill(process.pid)
        # Wait for one child, and reap any others. Their orphans are ours in the next round.
        try:
            os.waitpid(-1, 0)
        except ChildProcessError:
            return
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
