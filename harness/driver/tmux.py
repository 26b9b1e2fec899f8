"""Run commands on the sandbox's tmux servers."""

import os
from pathlib import Path
from typing import NamedTuple

from harness.driver import processes
from harness.driver.folders import PrivateFolders
from harness.driver.loop import DriverError, Loop, decode
from harness.support import limits


class Output(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Tmux:
    def __init__(self, loop: Loop, folders: PrivateFolders, program: str, socket: str) -> None:
        self.loop = loop
        self.folders = folders
        self.socket = folders.sockets[socket]
        # Without -u, tabs and everything outside ASCII come back as underscores.
        self._prefix = [program, "-u", "-f", str(folders.home / ".tmux.conf"), "-S", self.socket]

    def has_socket(self) -> bool:
        return Path(self.socket).exists()

    def run(self, *words: str) -> Output:
        stdout, stderr = os.pipe(), os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        pid = self.loop.spawn(
            [*self._prefix, *words], self.folders.env, (nothing, stdout[1], stderr[1])
        )
        out, err = bytearray(), bytearray()
        self.loop.read_into(stdout[0], out.extend)
        self.loop.read_into(stderr[0], err.extend)
        pipes = {stdout[0], stderr[0]}

        def finished() -> bool:
            return self.loop.exits[pid] is not None and pipes.isdisjoint(self.loop.readers)

        if not self.loop.until(finished, limits.TMUX_SECONDS):
            processes.kill(pid)
            raise DriverError(f"tmux {words[0]} did not end within {limits.TMUX_SECONDS:.0f} s")
        return Output(self.loop.exits.pop(pid) or 0, decode(out), decode(err))

    def run_all(self, commands: list[list[str]]) -> Output:
        """Several commands through one client. tmux stops at the first that fails."""
        return self.run(*[word for command in commands for word in (";", *command)][1:])

    def stop(self) -> None:
        """End the server and wait until it is gone: a new one started sooner often fails."""
        if not self.has_socket():
            return
        shown = self.run("display-message", "-p", "#{pid}", ";", "kill-server").stdout.strip()
        if shown.isdigit():
            proc = Path("/proc", shown)
            # Its own exit waits for clients, and a port's control client may never leave.
            if not self.loop.until(lambda: not proc.exists(), 1):
                processes.kill(int(shown))
                self.loop.until(lambda: not proc.exists(), limits.TMUX_SECONDS)
        Path(self.socket).unlink(missing_ok=True)
