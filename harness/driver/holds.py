"""Stop tmux and the server in turn, so that something can happen at an exact point of a call.

Nothing stands between the two. While tmux is stopped, the server runs until it waits for a
command. While the server is stopped, tmux carries that command out. So the server is held just
after one of its commands, whatever the load of the machine.
"""

import signal
import time
from collections.abc import Callable

from harness.driver import processes
from harness.driver.loop import DriverError, EventLoop
from harness.driver.processes import ProcessStat
from harness.driver.server import ServerProcess
from harness.support import limits

_LOOK_SECONDS = 0.002
_WORKING_SECONDS = 0.008  # each look takes the CPU from the work that we are waiting for
_LOOKS_IN_A_ROW = 3  # one look can miss work that passes from one process to another
# A server that starts no client for this long is asleep, or has written to one that it keeps.
_NO_CLIENT_SECONDS = 0.15
_AT_REST_SECONDS = 0.05
_UNREAD_SECONDS = 0.5  # an idle server that leaves its stdin unread for this long is stuck
_TRIES_TO_FIND_IT_ASLEEP = 20
_STOPPED = "Tt"


class Holds:
    """Stops and continues processes. `release_all` leaves none stopped."""

    def __init__(self, loop: EventLoop) -> None:
        self._loop = loop
        self._stalled: list[int] = []  # the pid of tmux, while it is stopped
        self._held: list[int] = []  # the server's processes, while they are stopped
        self._old_clients: set[int] = set()  # those that were running when tmux was last stalled

    def stall_tmux(self, pid: int) -> None:
        if pid and not self._stalled:
            self._old_clients = clients()
            self._stalled = [pid]
            self._stop(self._stalled)

    def new_clients(self) -> set[int]:
        """The tmux clients that have been started since tmux was last stalled."""
        return clients() - self._old_clients

    def kill_stalled_tmux(self) -> None:
        """If tmux is stalled, end it with no word to its clients, as a crash would."""
        for pid in self._stalled:
            processes.kill(pid)
        self._loop.until(
            lambda: not self._is_stalled_tmux_alive(), limits.TMUX_SECONDS, every=_LOOK_SECONDS
        )
        self._stalled = []

    def _is_stalled_tmux_alive(self) -> bool:
        return any(each.pid in self._stalled for each in processes.table())

    def resume_tmux(self) -> None:
        _continue(self._stalled)
        self._stalled = []

    def hold_server(self) -> None:
        """Stop the server, with any launcher or helper, and let tmux finish what it was given."""
        self._held = [each.pid for each in _outside_tmux() if not _is_a_client(each)]
        self._stop(self._held)
        self.resume_tmux()
        self._until_idle(processes.table, lambda _: True)

    def hold_server_asleep(self) -> None:
        """Hold a server that polls tmux between two of its polls, and never in one by chance."""
        kept: set[int] = set()  # clients that outlive a pause are ones that it keeps
        for _ in range(_TRIES_TO_FIND_IT_ASLEEP):
            before = clients()
            was_working = any(processes.is_working(each.pid) for each in _outside_tmux())
            self.hold_server()
            if not was_working and before | _clients_even_if_ended() <= kept:
                return
            self.release_server()
            self._loop.pause(_AT_REST_SECONDS / 2)
            kept = before & clients()
        self.hold_server()

    def release_server(self) -> None:
        _continue(self._held)
        self._held = []

    def release_all(self) -> None:
        self.resume_tmux()
        self.release_server()

    def await_command(self, server: ServerProcess) -> bool:
        """With tmux stalled, wait until the server waits for it. False if it says something."""

        def is_waiting(idle_seconds: float) -> bool:
            if server.lines or server.is_finished:
                return True
            return bool(self.new_clients()) or idle_seconds >= _NO_CLIENT_SECONDS

        self._until_idle(_outside_tmux, is_waiting)
        return not server.lines and not server.is_finished

    def await_rest(self, server: ServerProcess) -> None:
        """Wait until the server has acted on all that it was sent, or shows that it will not."""

        def is_at_rest(idle_seconds: float) -> bool:
            return idle_seconds >= (_AT_REST_SECONDS if server.has_read_all() else _UNREAD_SECONDS)

        # A server that polls tmux never rests.
        self._until_idle(_outside_panes, is_at_rest, limits.RELEASE_SECONDS)

    def _until_idle(
        self,
        watched: Callable[[], list[ProcessStat]],
        is_enough: Callable[[float], bool],
        seconds: float = limits.CALL_SECONDS,
    ) -> None:
        """Wait until none of `watched` works, and `is_enough` accepts how long that has lasted."""
        idle_looks = 0
        idle_since = time.monotonic()

        def is_idle() -> bool:
            nonlocal idle_looks, idle_since
            if any(processes.is_working(each.pid) for each in watched()):
                self._loop.pause(_WORKING_SECONDS)
                idle_looks = 0
                idle_since = time.monotonic()
                return False
            idle_looks += 1
            if idle_looks > _LOOKS_IN_A_ROW:
                self._loop.pause(_WORKING_SECONDS)
            return idle_looks >= _LOOKS_IN_A_ROW and is_enough(time.monotonic() - idle_since)

        self._loop.until(is_idle, seconds, every=_LOOK_SECONDS)

    def _stop(self, pids: list[int]) -> None:
        for pid in pids:
            processes.kill(pid, signal.SIGSTOP)

        def have_stopped() -> bool:
            for process in processes.table():
                if process.pid in pids and process.state not in _STOPPED and not process.is_zombie:
                    return False
            return True

        if not self._loop.until(have_stopped, limits.TMUX_SECONDS, every=_LOOK_SECONDS):
            raise DriverError("a process of the sandbox could not be stopped")


def clients() -> set[int]:
    """The tmux clients that are running outside the panes."""
    return {each.pid for each in _outside_tmux() if _is_a_client(each)}


def _clients_even_if_ended() -> set[int]:
    """A held server cannot reap the client of its last command."""
    table = processes.table()
    in_panes = set(processes.under_tmux(table))
    return {each.pid for each in table if _is_a_client(each) and each not in in_panes}


def _is_a_client(process: ProcessStat) -> bool:
    return process.name in ("tmux", "tmux: client")


def _outside_panes() -> list[ProcessStat]:
    table = processes.table()
    in_panes = set(processes.under_tmux(table))
    return [each for each in table if each not in in_panes and not each.is_zombie]


def _outside_tmux() -> list[ProcessStat]:
    """The servers, and what they have started but for tmux itself."""
    return [each for each in _outside_panes() if each.name != processes.TMUX_SERVER]


def _continue(pids: list[int]) -> None:
    for pid in pids:
        processes.kill(pid, signal.SIGCONT)
