"""Other clients making the calls of a recording, on the same server, tmux and project."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.measure import Cost, timed
from harness.contract.files import home_fixtures
from harness.install import conda, provide_tools
from harness.model.ports import DEFAULT_TMUX
from harness.model.recording import Recording
from harness.support.progress import to_stderr

INSPECTOR = "@modelcontextprotocol/inspector@2.12"


@contextlib.contextmanager
def private_home(recording: Recording, more_path: list[str]) -> Iterator[dict[str, Any]]:
    """Options for subprocess: a private home, project and socket, as the recording's cell had."""
    tools = provide_tools(DEFAULT_TMUX, to_stderr)
    home = Path(tempfile.mkdtemp(prefix="bench-", dir="/tmp"))
    socket = str(home / "socket")
    path = ":".join([str(home / "bin"), *tools.path, *more_path, "/usr/bin:/bin"])
    (home / "witness").mkdir()
    for name, text in home_fixtures().items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text.replace("@PATH@", path))
        (home / name).chmod(0o755)
    env = {}
    for name, value in recording.servers[0].env.items():
        env[name] = str(value).replace(recording.places["socket"], socket)
    env |= {"HOME": str(home), "TMUX_TMPDIR": str(home), "TMPDIR": str(home), "PATH": path}
    env |= {"LANG": "C.UTF-8", "SHELL": "/bin/sh", "ENV": str(home / ".shrc")}
    try:
        yield {"env": env, "cwd": home / "project"}
    finally:
        subprocess.run([tools.tmux, "-S", socket, "kill-server"], capture_output=True)
        shutil.rmtree(home)


class Clients:
    def __init__(self, recording: Recording, folder: Path) -> None:
        self._log = recording.servers[0]
        self._recording = recording
        sent = (line for line in self._log.wire if line.speaker == "client")
        self._lines = [line.text for line in sent if line.label != "barrier"]
        self._folder = folder

    def install_the_others(self) -> None:
        folder = self._folder
        self._node = conda.provide("npm", lambda _: {}, to_stderr)[0] / "bin"
        self._inspector = folder / "node_modules/.bin"
        install = ["npm", "install", "--ignore-scripts", "--prefix", str(folder), INSPECTOR]
        timed([install], env={**os.environ, "PATH": f"{self._node}:{os.environ['PATH']}"})

    def _calls(self) -> list[tuple[str, str]]:
        messages = (json.loads(line) for line in self._lines)
        calls = (message["params"] for message in messages if message["method"] == "tools/call")
        return [(call["name"], json.dumps(call["arguments"])) for call in calls]

    def _server(self, env: dict[str, str]) -> list[str]:
        settings = [word for name, value in env.items() for word in ("-e", f"{name}={value}")]
        return [*self._log.command, *settings]

    def bare(self) -> Cost:
        script = str(Path(__file__).with_name("bare_client.py"))
        with private_home(self._recording, []) as options:
            return timed(
                [[sys.executable, script, json.dumps([self._log.command, self._lines])]],
                **options,
            )

    def inspector_cli(self) -> Cost:
        with private_home(self._recording, [str(self._node)]) as options:
            start = [str(self._inspector / "mcp-inspector"), "--cli", *self._server(options["env"])]
            calls = [
                [
                    *start,
                    "--method",
                    "tools/call",
                    "--tool-name",
                    name,
                    "--tool-args-json",
                    arguments,
                ]
                for name, arguments in self._calls()
            ]
            return timed(calls, **options)

    def mcpdo(self) -> Cost:
        program = [str(self._inspector / "mcpdo"), "--connection", "bench"]
        with private_home(self._recording, [str(self._node)]) as options:
            calls = [[*program, "tools/call", name, arguments] for name, arguments in self._calls()]
            try:
                return timed(
                    [[*program, "connect", *self._server(options["env"])], *calls], **options
                )
            finally:
                timed([[program[0], "daemon", "stop"]], **options)
