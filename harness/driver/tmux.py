"""Run commands on the sandbox's tmux servers."""

import fcntl
import os
import re
import signal
import stat
import struct
import tempfile
import termios
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from harness.driver import processes, questions
from harness.driver.folders import PrivateFolders, remove
from harness.driver.loop import DriverError, Loop, decode, encode
from harness.driver.questions import Output
from harness.support import limits

_DIVIDER = "<~p7c1~>"  # printable, because tmux versions differ in how they print the rest
_COMMAND_BYTES = 15_000
_COMMANDS_PER_CLIENT = 70  # with their dividers, within 16 kB and tmux 3.7's 1,000 words
_TERMINAL_SIZE = (25, 80)  # with its status line, a window of tmux's usual size
# Its answer has all that depends on how a client introduces itself: a tab, and more than ASCII.
_TRIAL_QUESTION = ["display-message", "-p", "#{pid}\t\u00e9"]


class Tmux:
    # Whether tmux understands the `questions` module; None until that has been tried.
    # It is shared, because every tmux of a sandbox is the same program.
    _understands_us: ClassVar[bool | None] = None

    def __init__(self, loop: Loop, folders: PrivateFolders, program: str, socket: str) -> None:
        self.loop = loop
        self.folders = folders
        self.socket = folders.sockets[socket]
        self.clients: set[int] = set()  # the processes that we started
        # Without -u, tabs and everything outside ASCII come back as underscores.
        self._prefix = [program, "-u", "-f", str(folders.home / ".tmux.conf"), "-S", self.socket]

    def has_socket(self) -> bool:
        """A link is no socket of ours: it could lead to any tmux."""
        try:
            return stat.S_ISSOCK(os.lstat(self.socket).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return False

    def start(self, words: Iterable[str], stdio: tuple[int, int, int]) -> int:
        pid = self.loop.spawn([*self._prefix, *words], self.folders.env, stdio)
        self.clients.add(pid)
        return pid

    def run(self, *words: str) -> Output:
        if len(encode("".join(words))) > _COMMAND_BYTES and self.has_socket():
            # A command line holds about 16 kB, and a file of commands has no limit.
            with tempfile.TemporaryFile(dir=self.folders.tmp) as script:
                os.pwrite(script.fileno(), encode(_as_script(words)), 0)
                stdin = os.dup(script.fileno())
            words = ("source-file", "-")
        else:
            stdin = os.open(os.devnull, os.O_RDONLY)
        stdout, stderr = os.pipe(), os.pipe()
        pid = self.start(words, (stdin, stdout[1], stderr[1]))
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

    def ask(self, commands: list[list[str]]) -> Output:
        """Short commands of the harness's own. tmux stops at the first that fails."""
        if not self.has_socket():
            return Output(1, "", "no server running")
        if Tmux._understands_us is None:
            Tmux._understands_us = self._answers_us_as_its_own_client()
        words = join_commands(commands)
        if Tmux._understands_us:
            return questions.ask(self.socket, words)
        return self.run(*words)

    def _answers_us_as_its_own_client(self) -> bool | None:
        """None if its own client gets no answer either, as when it has just exited."""
        expected = self.run(*_TRIAL_QUESTION)
        if expected.status:
            return None
        try:
            return questions.ask(self.socket, _TRIAL_QUESTION) == expected
        except DriverError:
            return False

    def outputs(self, commands: list[list[str]]) -> tuple[list[str], str]:
        """What each command printed, up to the first that fails, and what tmux said of that one."""
        printed: list[str] = []
        for start in range(0, len(commands), _COMMANDS_PER_CLIENT):
            divided = []
            for command in commands[start : start + _COMMANDS_PER_CLIENT]:
                divided += [command, ["display-message", "-p", _DIVIDER]]
            output = self.ask(divided)
            printed += output.stdout.split(_DIVIDER + "\n")[:-1]
            if output.status:
                return printed, output.stderr.strip()
        return printed, ""

    def attach(self, session: str) -> int:
        """Attach a client on a terminal, as a user would. Returns its pid."""
        ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", *_TERMINAL_SIZE, 0, 0))
        words = ["attach-session", "-E", "-t", session]
        pid = self.start(words, (theirs, os.dup(theirs), os.dup(theirs)))
        self.loop.read_into(ours, lambda _: None)

        def attached() -> bool:
            return str(pid) in self.ask([["list-clients", "-F", "#{client_pid}"]]).stdout.split()

        if not self.loop.until(attached, limits.TMUX_SECONDS, every=0.005):
            raise DriverError(f"a client could not attach to session {session}")
        return pid

    def stop(self) -> None:
        """End the server and wait until it is gone: a new one started sooner often fails."""
        shown = self.ask([["display-message", "-p", "#{pid}"]]).stdout.strip()
        if shown.isdigit():
            processes.kill(int(shown), signal.SIGTERM)  # all that kill-server does
            proc = Path("/proc", shown)
            # Its own exit waits for clients, and a port's control client may never leave.
            if not self.loop.until(lambda: not proc.exists(), 1):
                processes.kill(int(shown))
                self.loop.until(lambda: not proc.exists(), limits.TMUX_SECONDS)
        remove(Path(self.socket))


def split_commands(words: Iterable[str]) -> list[list[str]]:
    """As tmux reads its arguments: a final `;` ends a command, unless a backslash is before it."""
    commands: list[list[str]] = [[]]
    for word in words:
        if word.endswith("\\;"):
            commands[-1].append(word[:-2] + ";")
        elif word.endswith(";"):
            commands[-1] += filter(None, [word[:-1]])
            commands.append([])
        else:
            commands[-1].append(word)
    return [command for command in commands if command]


def join_commands(commands: list[list[str]]) -> list[str]:
    words = []
    for command in commands:
        words.append(";")
        words += [word[:-1] + "\\;" if word.endswith(";") else word for word in command]
    return words[1:]


def _as_script(words: Iterable[str]) -> str:
    """The same commands as a line of tmux's configuration, with all of its syntax in octal."""

    def quoted(word: str) -> str:
        return '"' + re.sub(r'[\x01-\x1f"$\\~]', lambda found: f"\\{ord(found[0]):03o}", word) + '"'

    return " ; ".join(" ".join(map(quoted, command)) for command in split_commands(words)) + "\n"
