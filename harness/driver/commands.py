"""What the conductor can ask of the driver. Each public method is one request."""

import os
import time
from typing import Any, TypedDict

from harness.driver import processes
from harness.driver.configuration import ConfigurationReader, read_printed
from harness.driver.folders import PrivateFolders
from harness.driver.loop import DriverError, Loop, encode
from harness.driver.server import Server
from harness.driver.tmux import Tmux, join_commands
from harness.driver.trace import CommandLog
from harness.driver.twin import MayEnd, Mirrored, Twin
from harness.driver.witness import Witness
from harness.model.tmux import PaneRow, Process, State
from harness.support import limits

_QUIET_SECONDS = 0.3  # longer than the pause between a port's polls of tmux
_FOLDER_CHECK_SECONDS = 0.25
_PIECE_SECONDS = 0.01  # between bytes that tmux is to read apart


class TmuxOutput(TypedDict):
    status: int
    stdout: str
    stderr: str


class Commands:
    def __init__(self, loop: Loop, folders: PrivateFolders, tmux: str) -> None:
        self._loop = loop
        self._folders = folders
        self._tmux = {socket: Tmux(loop, folders, tmux, socket) for socket in folders.sockets}
        self._witness = Witness(self._tmux["main"])
        self._decoy = Witness(self._tmux["decoy"])
        self._log = CommandLog(self._tmux["main"])
        self._configuration = ConfigurationReader()
        self._twin = Twin(self._tmux["twin"], self._configuration)
        self._rows: list[PaneRow] = []  # as last read
        self._user_clients: set[int] = set()
        self._servers: list[Server] = []
        self._feeds = 0

    def places(self) -> dict[str, str]:
        return self._folders.places()

    def tmux(self, words: list[str], socket: str = "main") -> TmuxOutput:
        (self._decoy if socket == "decoy" else self._witness).note_action()
        status, stdout, stderr = self._tmux[socket].run(*words)
        return {"status": status, "stdout": stdout, "stderr": stderr}

    def stop_tmux(self, socket: str = "main") -> None:
        self._tmux[socket].stop()
        if socket == "main":
            self._twin.stop()

    def write(self, path: str, text: str | None = None) -> None:
        self._folders.write(path, text)

    def feed(self, pane: str, tty: str, text: str, wait: bool, byte_by_byte: bool = False) -> bool:
        """Print `text` in a pane as its program would. With `wait`, until tmux has drawn it.

        False if tmux does not read the pane, as when its only clients have turned the pane off.
        """
        self._feeds += 1
        self._witness.note_action()
        self._witness.printed_over.add(pane)
        mark = f"fed-{self._feeds}"
        # The mark sets #{pane_path}, which shows nothing on screen.
        unsent = bytearray(encode(text + (f"\033]7;{mark}\033\\" if wait else "")))
        try:
            fd = os.open(tty, os.O_WRONLY | os.O_NOCTTY)
            try:
                while unsent:
                    del unsent[: os.write(fd, unsent[:1] if byte_by_byte else unsent)]
                    if byte_by_byte:
                        self._loop.pause(_PIECE_SECONDS)
            finally:
                os.close(fd)
        except OSError as error:
            raise DriverError(f"cannot print in pane {pane}: {error.strerror}") from None

        def drawn() -> bool:
            shown = self._tmux["main"].ask([["display-message", "-p", "-t", pane, "#{pane_path}"]])
            return shown.stdout.strip() == mark

        if wait and not self._loop.until(drawn, limits.TMUX_SECONDS, every=0.005):
            if "1" in self._tmux["main"].run("list-clients", "-F", "#{client_control_mode}").stdout:
                return False
            raise DriverError(f"tmux did not draw the text printed in pane {pane}")
        return True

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
        """What tmux's own client says, if it cannot do what the witness does without it."""
        try:
            output = self._tmux["main"].run("display-message", "-p", "#{pid}")
        except DriverError as error:
            return str(error)
        if output.status:
            return output.stderr.strip() or f"tmux exited with status {output.status}"
        return ""

    def await_process(self, server: int, command: str) -> None:
        """Wait until a process has this command line, unless the server has given up on it."""
        subject = self._servers[server]

        def started() -> bool:
            answered = any('"id"' in line["text"] for line in subject.lines)
            running = (processes.command_line(process.pid) for process in processes.table())
            return answered or subject.silenced or command in running

        self._loop.until(started, limits.CALL_SECONDS, every=0.02)

    def take_signal(self, channel: str) -> bool:
        """Whether the channel has a signal that nothing has waited for. This uses it up."""
        tmux = self._tmux["main"]
        words = join_commands([["wait-for", "--", channel]])
        quiet = [os.open(os.devnull, os.O_RDWR) for _ in range(3)]
        pid = tmux.start(words, (quiet[0], quiet[1], quiet[2]))
        if self._loop.until(lambda: self._loop.exits[pid] is not None, limits.NOTICE_SECONDS):
            return True
        processes.kill(pid)
        return False

    def variables(self, pid: int, names: list[str]) -> dict[str, str]:
        """Those of the variables that a process was started with."""
        started_with = processes.environment(pid)
        return {name: started_with[name] for name in names if name in started_with}

    def attach(self, session: str) -> None:
        """A user's client, on the twin too, since it decides the size of windows."""
        self._witness.note_action()
        self._user_clients.add(self._tmux["main"].attach(session))
        if self._twin.tmux.has_socket():
            processes.HIDDEN.add(self._twin.tmux.attach(self._twin.twin_id(session)))

    def state(self, traced: bool = False) -> State:
        """With `traced`, the commands that others gave to tmux are kept for `trace`."""
        if traced:
            self._log.read()  # before our own questions can push them out
        state = self._witness.settled()
        self._rows = state["rows"]
        table = self._witness.table
        state["witness"] = self._witness.witnessed(self._rows, table)
        if self._tmux["decoy"].has_socket() and (decoy := self._decoy.settled())["rows"]:
            state["decoy"] = decoy
        if self._rows:
            self._configuration.learn_defaults(self._twin.tmux)
        printed = read_printed(self._tmux["main"], self._log, self._rows)
        if not traced:
            self._log.take()
        state["configuration"] = self._configuration.parse(printed)
        state["files"] = self._folders.project_files()
        state["other_files"] = self._folders.other_files()
        state["processes"] = self._describe(table, self._rows)
        theirs = {
            each["pid"] for each in state["processes"] if each["owner"] in ("server", "helper")
        }
        state["descriptors"] = sum(map(processes.open_descriptors, theirs))
        state["zombies"] = sum(each.state == "Z" and each.parent in theirs for each in table)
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
        merged = {**self._folders.env, **env}
        chosen = {name: value for name, value in merged.items() if value is not None}
        self._servers.append(Server(self._loop, command, chosen))
        return len(self._servers) - 1

    def send(self, server: int, texts: list[str], notes: dict[str, Any], then_eof: bool) -> None:
        self._servers[server].send(texts, notes, then_eof)

    def collect(self, server: int, seconds: float) -> dict[str, Any]:
        subject = self._servers[server]
        deadline = time.monotonic() + seconds
        while True:
            left = deadline - time.monotonic()
            news = subject.collect(min(left, _FOLDER_CHECK_SECONDS))
            if not subject.overflow and (excess := self._folders.excess()):
                subject.give_up(excess)
                news["overflow"] = excess
            if news["lines"] or news["stderr"] or subject.silenced or left <= _FOLDER_CHECK_SECONDS:
                return news

    def send_in_two(self, server: int, text: str, cut: int, notes: dict[str, Any]) -> None:
        self._servers[server].send_in_two(text, cut, notes)

    def terminate(self, server: int) -> None:
        self._servers[server].terminate()

    def end(self, server: int) -> None:
        self._servers[server].end()

    def await_underway(self, server: int) -> None:
        """Wait until the server has read its request and is only waiting, or is polling tmux."""
        subject = self._servers[server]
        self._loop.until(subject.has_read_all, limits.CALL_SECONDS, every=0.005)
        rests = 0

        def underway() -> bool:
            nonlocal rests
            table = processes.table()
            outside_panes = set(table) - set(processes.under_tmux(table))
            rests += not any(processes.is_working(process.pid) for process in outside_panes)
            return rests >= 5 or subject.silenced

        self._loop.until(underway, limits.RELEASE_SECONDS, every=0.02)

    def clock(self, server: int) -> float:
        """The time as that server's lines are stamped, after all that it has said so far."""
        self._loop.turn(0)
        return self._servers[server].clock()

    def await_release(self, helpers: list[Process], clients: int) -> dict[str, Any]:
        """Wait until the servers hold only these helpers and clients, and start no more."""
        quiet_since = resting_since = time.monotonic()
        last = None
        seen: set[int] = set()
        deadline = quiet_since + limits.RELEASE_SECONDS
        while True:
            state = self._witness.read()
            table = processes.table()
            held = [p for p in self._describe(table, state["rows"]) if p["owner"] == "helper"]
            servers = {server.pid for server in self._servers}
            reaped = [process.reaped_faults for process in table if process.pid in servers]
            now = time.monotonic()
            extra = _new_helpers(helpers, held)
            if extra or state["clients"] > clients or reaped != last:
                quiet_since, last = now, reaped
            # A server that is only kept from the CPU looks quiet, so see it rest as well.
            if any(map(processes.is_working, servers)):
                resting_since = now
            released = now - quiet_since >= _QUIET_SECONDS
            if (released and now - resting_since >= _QUIET_SECONDS) or now > deadline:
                # Whether this look caught one of a polling server's brief processes is chance.
                lasting = [process for process in held if process["pid"] in seen]
                return {
                    "released": released,
                    "helpers": [process["command"] for process in lasting],
                    "extra": _new_helpers(helpers, lasting),
                    "clients": state["clients"],
                }
            seen = {process["pid"] for process in held}
            self._loop.pause(0.1)

    def _describe(self, table: list[processes.Process], rows: list[PaneRow]) -> list[Process]:
        """Living processes. A helper is whatever a server caused outside the panes."""
        panes = processes.in_panes(table, {row["pid"] for row in rows if row["pid"]})
        owners: dict[int, Any] = {each.pid: "pane" for each in panes}
        owners |= dict.fromkeys(self._user_clients, "user")
        owners |= {each.pid: "tmux" for each in table if each.name == processes.TMUX_SERVER}
        owners |= {server.pid: "server" for server in self._servers}
        return [
            {
                "pid": process.pid,
                "owner": owners.get(process.pid, "helper"),
                "command": processes.command_line(process.pid),
            }
            for process in table
            if process.state != "Z"
        ]


def _new_helpers(before: list[Process], now: list[Process]) -> list[str]:
    """The commands of helpers that were not there before. One may replace its like that ended."""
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
