"""`conform serve`, reached through the official client or through raw lines."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

import pytest
import tomlkit
from mcp import Client, StdioServerParameters
from mcp.client import advertise

from harness.contract.operations import operations
from harness.support.paths import PACKAGE

SERVE = ["-m", "harness", "serve"]
KEPT = {"list_panes", "capture"}
CLIENTS = {
    "plain": [],
    "host": ["text/html;profile=mcp-app"],
    "other-type": ["text/html"],
}


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def connect():
    def client(folder, *options, kind="plain", mode="legacy"):
        server = StdioServerParameters(
            command=sys.executable, args=[*SERVE, *map(str, options)], cwd=folder, env=os.environ
        )
        extensions = []
        if mime_types := CLIENTS[kind]:
            extensions.append(advertise("io.modelcontextprotocol/ui", {"mimeTypes": mime_types}))
        return Client(server, mode=mode, extensions=extensions, cache=None)

    return client


@pytest.fixture(scope="session")
def workplace(tmp_path_factory, fixture_port):
    """Makes a folder that holds a server, an adapter for it, and an adapter for a lying copy."""

    def make():
        folder = tmp_path_factory.mktemp("served")
        shutil.copytree(PACKAGE / "reference/server", folder / "server")
        shutil.copytree(fixture_port(name="sound"), folder / "sound")
        shutil.copytree(fixture_port("wrong-status", name="liar"), folder / "liar")
        # It maps two operations and declares the others gaps, so it is quick to try and to revise.
        surface = tomlkit.parse((PACKAGE / "reference/surfaces/1.toml").read_text()).unwrap()
        reason = f"not needed here: send_text, {', '.join(operations())}"
        surface["gaps"] = dict.fromkeys(surface["operations"].keys() - KEPT, reason)
        surface["operations"] = {name: surface["operations"][name] for name in KEPT}
        surface["launch"].pop("warm_up", None)
        (folder / "small").mkdir()
        (folder / "small/port.toml").write_text(
            tomlkit.dumps({"name": "small", "surface": surface})
        )
        return folder

    return make


class Raw:
    """A client that can abandon a call, or vanish, at a moment of the test's choosing."""

    def __init__(self, process):
        self.process = process
        client = {"name": "test", "version": "1"}
        self.ask(0, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def begin(self, number, tool, **arguments):
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": number}}
        self.send(id=number, method="tools/call", params=params)

    def read_until(self, wanted):
        return next(each for each in map(json.loads, self.process.stdout) if wanted(each))

    def ask(self, number, method, **params):
        self.send(id=number, method=method, params=params)
        return self.read_until(lambda message: message.get("id") == number)

    def call(self, tool, **arguments):
        reply = self.ask(99, "tools/call", name=tool, arguments=arguments)
        return {"isError": False} | reply["result"]


def _raw_clients():
    with contextlib.ExitStack() as stack:

        def start(folder, *options, env=None):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            pipes["env"] = os.environ | (env or {})
            command = [sys.executable, *SERVE, *map(str, options)]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, text=True, **pipes))
            stack.callback(process.kill)
            return Raw(process)

        yield start


@pytest.fixture
def raw():
    yield from _raw_clients()


@pytest.fixture(scope="module")
def shared_raw():
    yield from _raw_clients()
