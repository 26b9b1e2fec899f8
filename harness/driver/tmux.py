"""Run commands on the sandbox's tmux servers."""

import fcntl
import os
import re
import signal
import stat
import struct
import termios
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from harness.driver import processes, questions
from harness.driver.folders import PrivateFolders, remove
from harness.driver.loop import DriverError, EventLoop, decode, encode
from harness.driver.questions import Output
from harness.support import limits

_DIVIDER = "<~p7c1~>"  # printable, because tmux versions differ in how they print the rest
_COMMAND_BYTES = 15_000
_COMMANDS_PER_CLIENT = 70  # with their dividers, within 16 kB and tmux 3.7's 1,000 words
_TERMINAL_SIZE = (25, 80)  # with its status line, a window of tmux's usual size
# Its answer has all that depends on how a client introduces itself: a tab, and more than ASCII.
_TRIAL_QUESTION = ["display-message", "-p", "#{pid}\t\u00e9"]
_SPECIAL_IN_QUOTES = re.compile(r'[\x01-\x1f"$\\~]')  # in tmux's configuration files
# These start no program, read no file and wait for nothing, so they need no client process.
_NEED_NO_PROCESS = {
    *("select-pane", "select-window", "select-layout", "resize-pane", "resize-window"),
    *("swap-pane", "swap-window", "move-window", "link-window", "unlink-window", "join-pane"),
    *("break-pane", "rename-window", "rename-session", "kill-pane", "kill-window", "kill-session"),
    *("set-option", "set-hook", "set-environment", "bind-key", "copy-mode", "clear-history"),
    *("set-buffer", "paste-buffer", "delete-buffer", "send-keys", "display-message"),
}
# Our own pid would have the log take a command for a question. Linux gives this one to no process.
_NO_PID = 2**22


class Tmux:
    """One of the sandbox's tmux servers, which need not be running.

    `run` starts tmux's own client. `ask` is quicker, and is for our questions. `do` is for the
    commands of a scenario, and takes the quicker way where that means the same.
    """

    # Whether tmux understands the `questions` module; None until that has been tried.
    # It is shared, because every tmux of a sandbox is the same program.
    _understands_us: ClassVar[bool | None] = None

    def __init__(self, loop: EventLoop, folders: PrivateFolders, program: str, socket: str) -> None:
        self.loop = loop
        self.folders = folders
        self.socket = folders.sockets[socket]
        self.clients: set[int] = set()  # the pids by which tmux knows the clients of ours
        # Without -u, tabs and everything outside ASCII come back as underscores.
        self._prefix = [program, "-u", "-f", str(folders.home / ".tmux.conf"), "-S", self.socket]

    def has_socket(self) -> bool:
        """Whether a socket is at our path. A link does not count: it could lead to any tmux."""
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
            import tempfile  # it is slow to import, and few cells come here

            with tempfile.TemporaryFile(dir=self.folders.tmp) as script:
                os.pwrite(script.fileno(), encode(_as_script(words)), 0)
                stdin = os.dup(script.fileno())
            words = ("source-file", "-")
        else:
            stdin = os.open(os.devnull, os.O_RDONLY)
        from_stdout, its_stdout = os.pipe()
        from_stderr, its_stderr = os.pipe()
        pid = self.start(words, (stdin, its_stdout, its_stderr))
        stdout = bytearray()
        stderr = bytearray()
        self.loop.read_into(from_stdout, stdout.extend)
        self.loop.read_into(from_stderr, stderr.extend)

        def finished() -> bool:
            is_reading = from_stdout in self.loop.readers or from_stderr in self.loop.readers
            return self.loop.exits[pid] is not None and not is_reading

        if not self.loop.until(finished, limits.TMUX_SECONDS):
            processes.kill(pid)
            raise DriverError(f"tmux {words[0]} did not end within {limits.TMUX_SECONDS:.0f} s")
        return Output(self.loop.exits.pop(pid) or 0, decode(stdout), decode(stderr))

    def do(self, words: list[str]) -> Output:
        """Like `run`, but with no new process if the commands need none and tmux is running."""
        if not (_needs_no_process(words) and self.has_socket() and self._can_be_asked()):
            return self.run(*words)
        self.clients.add(_NO_PID)
        client = questions.Client(_NO_PID, str(self.folders.project), self.folders.env)
        output = questions.ask(self.socket, words, client)
        if output == questions.NO_SERVER:
            return self.run(*words)  # for the real program's own words
        return output

    def ask(self, commands: list[list[str]]) -> Output:
        """Run short commands of the harness's own. tmux stops at the first that fails."""
        if not self.has_socket():
            return questions.NO_SERVER
        words = join_commands(commands)
        if self._can_be_asked():
            return questions.ask(self.socket, words)
        return self.run(*words)

    def _can_be_asked(self) -> bool:
        if Tmux._understands_us is None:
            Tmux._understands_us = self._answers_us_as_its_own_client()
        return bool(Tmux._understands_us)

    def _answers_us_as_its_own_client(self) -> bool | None:
        """Try one question both ways. None means that tmux answers nobody, as after it exits."""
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
            # tmux runs all output together, so a divider is printed after each command.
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
        self.loop.read_into(ours, lambda _: None)  # what it draws is dropped

        def attached() -> bool:
            listed = self.ask([["list-clients", "-F", "#{client_pid}"]])
            return str(pid) in listed.stdout.split()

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


def _needs_no_process(words: list[str]) -> bool:
    commands = split_commands(words)
    if not commands or len(encode(" ".join(words))) > _COMMAND_BYTES:
        return False
    if "-I" in words:  # with it, display-message reads its client's stdin
        return False
    return all(command[0] in _NEED_NO_PROCESS for command in commands)


def split_commands(words: Iterable[str]) -> list[list[str]]:
    """As tmux reads its arguments: a final `;` ends a command, unless a backslash is before it."""
    commands: list[list[str]] = [[]]
    for word in words:
        if word.endswith("\\;"):
            commands[-1].append(word[:-2] + ";")
        elif word.endswith(";"):
            if word != ";":
                commands[-1].append(word[:-1])
            commands.append([])
        else:
            commands[-1].append(word)
    return [command for command in commands if command]


def join_commands(commands: list[list[str]]) -> list[str]:
    """The arguments that give tmux these commands. This is the reverse of `split_commands`."""
    words = []
    for index, command in enumerate(commands):
        if index > 0:
            words.append(";")
        for word in command:
            if word.endswith(";"):
                word = word[:-1] + "\\;"
            words.append(word)
    return words


def _as_script(words: Iterable[str]) -> str:
    """The same commands, as one line of a tmux configuration file."""
    commands = []
    for command in split_commands(words):
        commands.append(" ".join(map(_quoted, command)))
    return " ; ".join(commands) + "\n"


def _quoted(word: str) -> str:
    """The word in double quotes, with an octal escape for each character that is syntax there."""
    escaped = _SPECIAL_IN_QUOTES.sub(lambda found: f"\\{ord(found[0]):03o}", word)
    return f'"{escaped}"'
