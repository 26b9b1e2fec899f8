"""The commands that others gave to tmux, from tmux's own message log.

Nothing stands between the server and tmux. The log is emptied each time that it is read, so that
the witness's own questions do not push a call's commands out of it.
"""

import os
import re

from harness.driver.tmux import Tmux

# A line of the log has a time, perhaps a client, the kind of entry, and its text.
_ENTRY = re.compile(r"^\S+: (?:(\S+) )?(command|key \S+|message): (.*)$", re.M)
_MAY_BIND_KEYS = ("bind-key", "unbind-key", "send-keys -K")
# The beginnings of the commands that change no option, hook or variable.
_KEEP_SETTINGS = (
    *("list-", "show-", "display-message", "has-session", "capture-pane", "wait-for"),
    *("set-buffer", "load-buffer", "save-buffer", "paste-buffer", "delete-buffer", "send-keys"),
    *("select-window", "select-layout", "resize-pane", "swap-pane", "kill-pane", "pipe-pane"),
    *("clear-history", "copy-mode"),
)
_MOST_COMMANDS = 200
_LONGEST_COMMAND = 1000


class CommandLog:
    """One tmux's log. Call `read` often, and `take` for the commands that have gathered.

    The log also tells when settings may have changed, so what tmux printed of them is kept here.
    """

    def __init__(self, tmux: Tmux) -> None:
        self._tmux = tmux
        self._commands: list[str] = []
        self._gap = ""  # why some commands may be missing
        self._emptied_pid = ""  # the pid of the tmux whose log we last emptied
        self._bindings: str | None = None
        # What tmux printed of its settings, while its log shows nothing that could change them.
        self.settings: dict[tuple[str, ...], str] = {}

    def read(self) -> None:
        """Move what the log holds into our own list."""
        asked = [["display-message", "-p", "#{pid} #{message-limit}"], ["show-messages"]]
        heading, _, log = self._tmux.ask(asked).stdout.partition("\n")
        pid, _, limit = heading.partition(" ")
        our_clients = {f"client-{each}" for each in self._tmux.clients}
        self._tmux.clients.clear()

        if not pid:
            self._note_gap("tmux was not running after the call, and its log ends with it")
            return
        # The newest entry comes first, and in a log that is whole it is our own request.
        newest, _, _ = log.partition("\n")
        if not newest.endswith("command: show-messages"):
            self._note_gap("before 3.6, tmux shows its log of commands only to an attached client")
            return
        if pid != self._emptied_pid:
            self._note_gap("tmux logs no command until it has started")
        if log.count("\n") >= int(limit):
            self._note_gap("there were more than tmux's log holds")
        self._read_entries(log, our_clients)

        # A limit of 0 empties the log. It is one list of commands, so no other client sees the 0.
        set_limit = ["set-option", "-s", "message-limit"]
        self._tmux.ask([[*set_limit, "0"], [*set_limit, limit]])
        self._emptied_pid = pid

    def _read_entries(self, log: str, our_clients: set[str]) -> None:
        """Keep the commands that others gave, and forget whatever a command may have changed."""
        driver = f"client-{os.getpid()}"  # what tmux calls us when we ask over its socket
        for client, kind, text in reversed(_ENTRY.findall(log)):
            if text.startswith(_MAY_BIND_KEYS):
                self._bindings = None
            if client == driver:
                continue
            if not text.startswith(_KEEP_SETTINGS):
                self.settings.clear()
            if client in our_clients:
                continue
            if kind == "message":
                text = f"# tmux said: {text}"
            self._commands.append(text[:_LONGEST_COMMAND])

    def _note_gap(self, why: str) -> None:
        """Some commands are not in the log, and they could have changed anything."""
        self._gap = why
        self.settings.clear()
        self._bindings = None

    def take(self) -> tuple[list[str], str]:
        """The commands since last time, and why there may have been more."""
        commands = self._commands
        gap = self._gap
        if len(commands) > _MOST_COMMANDS:
            gap = f"only the first {_MOST_COMMANDS} of {len(commands)} are kept"
        self._commands = []
        self._gap = ""
        return commands[:_MOST_COMMANDS], gap

    def key_bindings(self) -> str:
        """What list-keys prints. That is slow, so it is kept while the log shows no change."""
        self.read()
        if self._bindings is None:
            # On some versions it fails once no key is bound, and prints nothing.
            self._bindings = self._tmux.ask([["list-keys"]]).stdout
        return self._bindings
