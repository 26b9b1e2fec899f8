"""A bare client that makes an exploration's calls and its changes to tmux, and reads nothing."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from bench.clients import private_home
from bench.measure import Cost
from harness.install import provide_tools
from harness.model.ports import DEFAULT_TMUX
from harness.model.recording import Recording, StepLog
from harness.model.scenario import FileStep, OperationStep
from harness.support.progress import to_stderr

_PAUSE_SECONDS = 0.02  # before each thing that a pending call waits for


class _Replay:
    def __init__(self, first: Recording, options: dict[str, Any]) -> None:
        self._options = options
        self._home = options["env"]["HOME"]
        self._recorded_home = first.places["home"]
        tmux = provide_tools(DEFAULT_TMUX, to_stderr).tmux
        self._tmux = [tmux, "-u", "-S", f"{self._home}/socket"]
        self.server = subprocess.Popen(
            first.servers[0].command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **options,
        )
        self._unread = b""

    def _here(self, text: str) -> str:
        return text.replace(self._recorded_home, self._home)

    def tmux(self, *words: str) -> str:
        command = [*self._tmux, *map(self._here, words)]
        return str(subprocess.run(command, capture_output=True, text=True, **self._options).stdout)

    def change_tmux(self, step: StepLog) -> None:
        if isinstance(step.spec, FileStep):
            file = step.spec.file
            path = Path(self._options["cwd"], self._here(file.path))
            (path.parent if file.text is not None else path).mkdir(parents=True, exist_ok=True)
        for _, *words in step.commands:
            if words[0] != "attach-session":
                self.tmux(*words)
        for pane, text in step.observed.get("fed", []):
            if tty := self.tmux("display-message", "-p", "-t", pane, "#{pane_tty}").strip():
                with os.fdopen(os.open(tty, os.O_WRONLY | os.O_NOCTTY), "w") as terminal:
                    terminal.write(text)

    def call(self, line: str, step: StepLog) -> None:
        assert self.server.stdin and self.server.stdout
        self.server.stdin.write(self._here(line).encode() + b"\n")
        request = json.loads(line)
        while "id" in request and "method" in request:
            reply, is_whole, rest = self._unread.partition(b"\n")
            if is_whole:
                self._unread = rest
                if "method" not in json.loads(reply):
                    return
            elif select.select([self.server.stdout], [], [], _PAUSE_SECONDS)[0]:
                data = self.server.stdout.read(1 << 16)
                if not data:
                    sys.exit(f"The server ended at {line}")
                self._unread += data
            elif isinstance(step.spec, OperationStep) and step.spec.during:
                self.change_tmux(step)


def replay(episodes: list[Recording]) -> Cost:
    started = time.monotonic()
    with private_home(episodes[0], []) as options:
        client = _Replay(episodes[0], options)
        for episode in episodes:
            sent = [line for line in episode.servers[0].wire if line.speaker == "client"]
            for line in sent if episode is episodes[0] else []:
                if line.step is None and line.label != "barrier":
                    client.call(line.text, episode.steps[0])  # the opening
            for index, step in enumerate(episode.steps):
                if not isinstance(step.spec, OperationStep):
                    client.change_tmux(step)
                for line in sent:
                    if line.step == index and line.part is not None:
                        client.call(line.text, step)
            client.tmux("kill-server")
            while client.tmux("display-message", "-p", "still there"):
                pass
        client.server.kill()
        client.server.wait()
    return Cost(time.monotonic() - started, 0)
