"""The commands that others gave to tmux, from tmux's own message log.

Nothing stands between the server and tmux. The log is emptied each time that it is read, so that
the witness's own questions do not push a call's commands out of it.
"""

import os
import re

from harness.driver.tmux import Tmux

_ENTRY = re.compile(r"^\S+: (?:(\S+) )?(command|key \S+|message): (.*)$", re.M)
_MAY_BIND_KEYS = ("bind-key", "unbind-key", "send-keys -K")
_KEEP_SETTINGS = (
    *("list-", "show-", "display-message", "has-session", "capture-pane", "wait-for"),
    *("set-buffer", "load-buffer", "save-buffer", "paste-buffer", "delete-buffer", "send-keys"),
    *("select-window", "select-layout", "resize-pane", "swap-pane", "kill-pane", "pipe-pane"),
    *("clear-history", "copy-mode"),
)
_MOST_COMMANDS = 200
_LONGEST_COMMAND = 1000


class CommandLog:
    def __init__(self, tmux: Tmux) -> None:
        self._tmux = tmux
        self._commands: list[str] = []
        self._gap = ""
        self._emptied = ""  # the pid of the tmux whose log we last emptied
        self._bindings: str | None = None
        # What tmux printed of its settings, while its log shows nothing that could change them.
        self.settings: dict[tuple[str, ...], str] = {}

    def read(self) -> None:
        """Move what the log holds into our own list."""
        asked = [["display-message", "-p", "#{pid} #{message-limit}"], ["show-messages"]]
        heading, _, log = self._tmux.ask(asked).stdout.partition("\n")
        pid, _, limit = heading.partition(" ")
        witness = f"client-{os.getpid()}"
        ours = {witness, *(f"client-{each}" for each in self._tmux.clients)}
        self._tmux.clients.clear()
        if not pid:
            self._lose("tmux was not running after the call, and its log ends with it")
            return
        if not log.partition("\n")[0].endswith("command: show-messages"):
            self._lose("before 3.6, tmux shows its log of commands only to an attached client")
            return
        if pid != self._emptied:
            self._lose("tmux logs no command until it has started")
        if log.count("\n") >= int(limit):
            self._lose("there were more than tmux's log holds")
        for client, kind, text in reversed(_ENTRY.findall(log)):
            if text.startswith(_MAY_BIND_KEYS):
                self._bindings = None
            if client != witness and not text.startswith(_KEEP_SETTINGS):
                self.settings.clear()
            if client not in ours:
                line = f"# tmux said: {text}" if kind == "message" else text
                self._commands.append(line[:_LONGEST_COMMAND])
        # One list of commands, so no other client ever sees the limit at 0.
        limiting = ["set-option", "-s", "message-limit"]
        self._tmux.ask([[*limiting, "0"], [*limiting, limit]])
        self._emptied = pid

    def _lose(self, why: str) -> None:
        self._gap = why
        self.settings.clear()
        self._bindings = None

    def take(self) -> tuple[list[str], str]:
        """The commands since last time, and why there may have been more."""
        commands, gap = self._commands, self._gap
        self._commands, self._gap = [], ""
        if len(commands) > _MOST_COMMANDS:
            gap = f"only the first {_MOST_COMMANDS} of {len(commands)} are kept"
        return commands[:_MOST_COMMANDS], gap

    def key_bindings(self) -> str:
        """What list-keys prints. That is slow, so it is kept while the log shows no change."""
        self.read()
        if self._bindings is None:
            # On some versions it fails once no key is bound, and prints nothing.
            self._bindings = self._tmux.ask([["list-keys"]]).stdout
        return self._bindings
