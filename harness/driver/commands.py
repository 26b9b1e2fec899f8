"""What the conductor can ask of the driver. Each public method is one request."""

import os
import time
from typing import Any, Literal, TypedDict

from harness.driver import holds, processes
from harness.driver.configuration import ConfigurationReader, read_printed
from harness.driver.folders import PrivateFolders
from harness.driver.loop import DriverError, EventLoop, encode
from harness.driver.processes import ProcessStat
from harness.driver.server import ServerProcess
from harness.driver.tmux import Tmux, join_commands
from harness.driver.trace import CommandLog
from harness.driver.twin import MayEnd, Mirrored, Twin
from harness.driver.witness import Witness
from harness.model.tmux import SentProcess, SentRow, SentState
from harness.support import limits

_QUIET_SECONDS = 0.3  # longer than the pause between a port's polls of tmux
_FOLDER_CHECK_SECONDS = 0.25
_PIECE_SECONDS = 0.01  # between bytes that tmux is to read apart
_IDLE_LOOKS = 5  # how often a server must be seen idle, before it counts as only waiting


class TmuxOutput(TypedDict):
    status: int
    stdout: str
    stderr: str


class Commands:
    """The driver's requests. Their arguments and results travel as JSON.

    A `server` is the number that `start` returned, and a `socket` is "main" or "decoy".
    """

    def __init__(self, loop: EventLoop, folders: PrivateFolders, tmux: str) -> None:
        self._loop = loop
        self._folders = folders
        self._tmux = {socket: Tmux(loop, folders, tmux, socket) for socket in folders.sockets}
        self._witness = Witness(self._tmux["main"])
        self._decoy = Witness(self._tmux["decoy"])
        self._log = CommandLog(self._tmux["main"])
        self._configuration = ConfigurationReader()
        self._twin = Twin(self._tmux["twin"], self._configuration)
        self._rows: list[SentRow] = []  # as last read
        self._user_clients: set[int] = set()
        self._servers: list[ServerProcess] = []
        self._feeds = 0
        self._holds = holds.Holds(loop)

    def places(self) -> dict[str, str]:
        return self._folders.places()

    def tmux(self, words: list[str], socket: str = "main") -> TmuxOutput:
        witness = self._decoy if socket == "decoy" else self._witness
        witness.note_action()
        status, stdout, stderr = self._tmux[socket].do(words)
        return {"status": status, "stdout": stdout, "stderr": stderr}

    def stop_tmux(self, socket: str = "main") -> None:
        self._holds.kill_stalled_tmux()
        self._tmux[socket].stop()
        if socket == "main":
            self._twin.stop()

    def write(self, path: str, text: str | None = None, locked: bool = False) -> None:
        self._folders.write(path, text)
        if locked:
            self._folders.lock(path)

    def feed(self, pane: str, tty: str, text: str, wait: bool, byte_by_byte: bool = False) -> bool:
        """Print `text` in a pane as its program would. With `wait`, until tmux has drawn it.

        False if tmux does not read the pane, as when its only clients have turned the pane off.
        """
        self._feeds += 1
        self._witness.note_action()
        self._witness.printed_over.add(pane)
        if not wait:
            self._print_in_pane(pane, tty, text, byte_by_byte)
            return True

        # This sequence sets #{pane_path}, and shows nothing. tmux reads it after the text.
        mark = f"fed-{self._feeds}"
        self._print_in_pane(pane, tty, f"{text}\033]7;{mark}\033\\", byte_by_byte)
        tmux = self._tmux["main"]

        def drawn() -> bool:
            shown = tmux.ask([["display-message", "-p", "-t", pane, "#{pane_path}"]])
            return shown.stdout.strip() == mark

        if self._loop.until(drawn, limits.TMUX_SECONDS, every=0.005):
            return True
        has_control_client = "1" in tmux.run("list-clients", "-F", "#{client_control_mode}").stdout
        if has_control_client:
            return False
        raise DriverError(f"tmux did not draw the text printed in pane {pane}")

    def _print_in_pane(self, pane: str, tty: str, text: str, byte_by_byte: bool) -> None:
        unsent = bytearray(encode(text))
        try:
            fd = os.open(tty, os.O_WRONLY | os.O_NOCTTY)
            try:
                while unsent:
                    piece = unsent[:1] if byte_by_byte else unsent
                    written = os.write(fd, piece)
                    del unsent[:written]
                    if byte_by_byte:
                        self._loop.pause(_PIECE_SECONDS)
            finally:
                os.close(fd)
        except OSError as error:
            raise DriverError(f"cannot print in pane {pane}: {error.strerror}") from None

    def await_text(self, pane: str, text: str) -> bool:
        def shown() -> bool:
            screen = self._witness.read()["screens"].get(pane)
            return screen is not None and text in "\n".join(screen["joined"])

        return self._loop.until(shown, limits.TMUX_SECONDS, every=0.02)

    def foreground(self, pid: int) -> int | None:
        return processes.foreground_of(pid)

    def await_foreground(self, pid: int, group: int | None, seconds: float) -> bool:
        """Wait until a command that we typed has given the pane back to `group`, or ended it."""

        def is_over() -> bool:
            self._witness.settled()
            return processes.foreground_of(pid) in (group, None)

        return self._loop.until(is_over, seconds, every=0.02)

    def why_unreachable(self) -> str:
        """Why tmux's own client cannot reach tmux, or an empty string if it can."""
        try:
            output = self._tmux["main"].run("display-message", "-p", "#{pid}")
        except DriverError as error:
            return str(error)
        if output.status:
            return output.stderr.strip() or f"tmux exited with status {output.status}"
        return ""

    def await_process(self, server: int, command: str) -> None:
        """Wait until a process has this command line, unless the server has given up on it."""
        server_process = self._servers[server]

        def is_started_or_never_will_be() -> bool:
            has_answered = any('"id"' in line["text"] for line in server_process.lines)
            if has_answered or server_process.is_finished:
                return True
            return any(processes.command_line(each.pid) == command for each in processes.table())

        self._loop.until(is_started_or_never_will_be, limits.CALL_SECONDS, every=0.02)

    def take_signal(self, channel: str) -> bool:
        """Whether the channel has a signal that nothing has waited for. This uses it up."""
        tmux = self._tmux["main"]
        words = join_commands([["wait-for", "--", channel]])
        null = os.open(os.devnull, os.O_RDWR)
        pid = tmux.start(words, (null, os.dup(null), os.dup(null)))
        if self._loop.until(lambda: self._loop.exits[pid] is not None, limits.NOTICE_SECONDS):
            return True
        processes.kill(pid)
        return False

    def variables(self, pid: int, names: list[str]) -> dict[str, str]:
        """The values that a process was started with, for those of `names` that it has."""
        started_with = processes.environment(pid)
        return {name: started_with[name] for name in names if name in started_with}

    def attach(self, session: str) -> None:
        """Attach a user's client. The twin gets one too, since it decides the size of windows."""
        self._witness.note_action()
        self._user_clients.add(self._tmux["main"].attach(session))
        if self._twin.tmux.has_socket():
            processes.HIDDEN.add(self._twin.tmux.attach(self._twin.twin_id(session)))

    def state(self, traced: bool = False) -> SentState:
        """Wait until tmux is at rest, and return all that can be seen of the sandbox.

        With `traced`, the commands that others gave to tmux are kept for `trace`.
        """
        if traced:
            self._log.read()  # before our own questions can push them out
        state = self._witness.settled()
        self._rows = state["rows"]
        table = self._witness.table
        state["witness"] = self._witness.witnessed(self._rows, table)

        if self._tmux["decoy"].has_socket():
            decoy = self._decoy.settled()
            if decoy["rows"]:
                state["decoy"] = decoy

        if self._rows:
            self._configuration.learn_defaults(self._twin.tmux)
        printed = read_printed(self._tmux["main"], self._log, self._rows)
        if not traced:
            self._log.take()  # so that they are not taken for the commands of the next call
        state["configuration"] = self._configuration.parse(printed)

        state["files"] = self._folders.project_files()
        state["other_files"] = self._folders.other_files()

        state["processes"] = self._living_processes(table, self._rows)
        servers_and_helpers = set()
        for process in state["processes"]:
            if process["owner"] in ("server", "helper"):
                servers_and_helpers.add(process["pid"])
        state["descriptors"] = sum(map(processes.open_descriptors, servers_and_helpers))
        zombies = [each for each in table if each.is_zombie and each.parent in servers_and_helpers]
        state["zombies"] = len(zombies)
        return state

    def trace(self) -> tuple[list[str], str]:
        """The commands that tmux was given, but for ours, and why there may have been more."""
        return self._log.take()

    def mirror(self, commands: list[list[str]], may_end: MayEnd) -> Mirrored:
        """Bring the twin up to the state that was last read."""
        return self._twin.follow(commands, self._rows, may_end)

    def reset(self, keep_tmux: bool) -> None:
        """Make ready for another scenario on the same server process."""
        self._twin.stop()
        self._tmux["decoy"].stop()
        if not keep_tmux:
            self._tmux["main"].stop()
        while self._user_clients:
            processes.kill(self._user_clients.pop())
        self._folders.restore_fixtures()
        for server in self._servers:
            server.renew_budget()

    def start(self, command: list[str], env: dict[str, str | None]) -> int:
        """Start a server and return its number. None in `env` takes a variable away."""
        merged = {**self._folders.env, **env}
        chosen = {name: value for name, value in merged.items() if value is not None}
        self._servers.append(ServerProcess(self._loop, command, chosen))
        return len(self._servers) - 1

    def send(self, server: int, texts: list[str], notes: dict[str, Any], then_eof: bool) -> None:
        self._servers[server].send(texts, notes, then_eof)

    def collect(self, server: int, seconds: float) -> dict[str, Any]:
        """Wait until the server says something or ends, and return what has passed on its pipes."""
        server_process = self._servers[server]
        deadline = time.monotonic() + seconds
        while True:
            # The wait is in slices, to notice a server that fills a folder and says nothing.
            left = deadline - time.monotonic()
            collected = server_process.collect(min(left, _FOLDER_CHECK_SECONDS))
            if not server_process.overflow and (limit := self._folders.exceeded_limit()):
                server_process.give_up(limit)
                collected["overflow"] = limit

            has_spoken = collected["lines"] or collected["stderr"]
            was_last_slice = left <= _FOLDER_CHECK_SECONDS
            if has_spoken or server_process.is_finished or was_last_slice:
                return collected

    def send_in_two(self, server: int, text: str, cut: int, notes: dict[str, Any]) -> None:
        self._servers[server].send_in_two(text, cut, notes)

    def terminate(self, server: int) -> None:
        self._servers[server].terminate()

    def end(self, server: int) -> None:
        self._servers[server].end()

    def is_working(self, server: int) -> bool:
        """Whether the server or a child of it is computing, or waits for a CPU, at every look."""
        pid = self._servers[server].pid
        for _ in range(_IDLE_LOOKS):
            pids = [pid, *(child.pid for child in processes.table(root=pid))]
            if not any(processes.is_working(each) for each in pids):
                return False
            self._loop.pause(0.02)
        return True

    def await_underway(self, server: int) -> None:
        """Wait until the server has read its request and is only waiting, or is polling tmux."""
        server_process = self._servers[server]
        self._loop.until(server_process.has_read_all, limits.CALL_SECONDS, every=0.005)
        idle_looks = 0

        def underway() -> bool:
            nonlocal idle_looks
            table = processes.table()
            outside_panes = set(table) - set(processes.under_tmux(table))
            if not any(processes.is_working(process.pid) for process in outside_panes):
                idle_looks += 1
            return idle_looks >= _IDLE_LOOKS or server_process.is_finished

        self._loop.until(underway, limits.RELEASE_SECONDS, every=0.02)

    def stall_tmux(self) -> None:
        self._holds.stall_tmux(self._witness.tmux_pid)

    def await_command(self, server: int) -> list[str] | None:
        """With tmux stalled, wait until the server waits for it, and return what it has run.

        That is the command line of each new tmux client. None if the server says something first.
        """
        if not self._holds.await_command(self._servers[server]):
            return None
        return [processes.command_line(pid) for pid in sorted(self._holds.new_clients())]

    def fail_next_command(self, server: int) -> int:
        """Kill the clients of a held server's next command, and return how many there were."""
        self.stall_tmux()
        self._holds.release_server()
        self._holds.await_command(self._servers[server])
        new_clients = self._holds.new_clients()
        for pid in new_clients:
            processes.kill(pid)
        self.hold_server()
        return len(new_clients)

    def await_no_new_clients(self) -> bool:
        """Wait for the tmux clients that were started during the stall to go."""

        def have_gone() -> bool:
            return not self._holds.new_clients()

        return self._loop.until(have_gone, limits.RELEASE_SECONDS, every=0.02)

    def hold_server(self) -> None:
        self._witness.note_action()
        self._holds.hold_server()

    def hold_server_asleep(self) -> None:
        self._witness.note_action()
        self._holds.hold_server_asleep()

    def release_server(self) -> None:
        self._holds.release_server()

    def release_all(self) -> None:
        self._holds.release_all()

    def await_rest(self, server: int) -> None:
        self._holds.await_rest(self._servers[server])

    def await_control_client(self) -> None:
        """Give a server that reads tmux through a control client a moment to attach it."""
        self._loop.until(self._control_clients, _QUIET_SECONDS, every=0.02)

    def detach_control_clients(self) -> int:
        """Detach them as a user's `attach -d` would, and return how many there were."""
        names = self._control_clients()
        for name in names:
            self.tmux(["detach-client", "-t", name])
        return len(names)

    def _control_clients(self) -> list[str]:
        listing = ["list-clients", "-F", "#{?client_control_mode,#{client_name},}"]
        return self._tmux["main"].ask([listing]).stdout.split()

    def clock(self, server: int) -> float:
        """The time as that server's lines are stamped, after all that it has said so far."""
        self._loop.turn(0)
        return self._servers[server].clock()

    def await_release(self, helpers: list[SentProcess], clients: int) -> dict[str, Any]:
        """Wait until the servers hold only these helpers and clients, and start no more."""
        started = time.monotonic()
        deadline = started + limits.RELEASE_SECONDS
        quiet_since = started  # when they last held too much, or reaped a child
        idle_since = started  # when one was last seen working
        servers = {server.pid for server in self._servers}
        last_reaped = None
        last_held: set[int] = set()
        while True:
            state = self._witness.read()
            table = processes.table()
            living = self._living_processes(table, state["rows"])
            held = [process for process in living if process["owner"] == "helper"]
            # These counts show even the children that lived and died between two looks.
            reaped = [process.reaped_faults for process in table if process.pid in servers]
            now = time.monotonic()

            holds_too_much = _new_helpers(helpers, held) or state["clients"] > clients
            if holds_too_much or reaped != last_reaped:
                quiet_since = now
                last_reaped = reaped
            # A server that is only kept from the CPU looks quiet, so it must be seen idle too.
            if any(map(processes.is_working, servers)):
                idle_since = now
            released = now - quiet_since >= _QUIET_SECONDS
            is_idle = now - idle_since >= _QUIET_SECONDS
            if (released and is_idle) or now > deadline:
                break
            last_held = {process["pid"] for process in held}
            self._loop.pause(0.1)

        # Whether the last look caught one of a polling server's brief processes is chance.
        lasting = [process for process in held if process["pid"] in last_held]
        return {
            "released": released,
            "helpers": [process["command"] for process in lasting],
            "extra": _new_helpers(helpers, lasting),
            "clients": state["clients"],
        }

    def _living_processes(self, table: list[ProcessStat], rows: list[SentRow]) -> list[SentProcess]:
        """The table without its zombies, as a recording holds it."""
        pane_pids = {row["pid"] for row in rows if row["pid"]}
        in_panes = set(processes.in_panes(table, pane_pids))
        living: list[SentProcess] = []
        for process in table:
            if process.is_zombie:
                continue
            owner = self._owner_of(process, in_panes)
            command = processes.command_line(process.pid)
            living.append({"pid": process.pid, "owner": owner, "command": command})
        return living

    def _owner_of(
        self, process: ProcessStat, in_panes: set[ProcessStat]
    ) -> Literal["server", "tmux", "user", "pane", "helper"]:
        if any(server.pid == process.pid for server in self._servers):
            return "server"
        if process.name == processes.TMUX_SERVER:
            return "tmux"
        if process.pid in self._user_clients:
            return "user"
        if process in in_panes:
            return "pane"
        return "helper"  # whatever a server caused outside the panes


def _new_helpers(before: list[SentProcess], now: list[SentProcess]) -> list[str]:
    """The command lines of the helpers that were not there before.

    A helper does not count as new if it replaces one that has ended and had the same command.
    """
    old_pids = {process["pid"] for process in before}
    living_pids = {process["pid"] for process in now}
    ended = [process["command"] for process in before if process["pid"] not in living_pids]
    new = []
    for process in now:
        if process["pid"] in old_pids:
            continue
        if process["command"] in ended:
            ended.remove(process["command"])
        else:
            new.append(process["command"])
    return new
