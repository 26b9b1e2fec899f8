"""Other right ways to start and to stop, and what a server may keep while it lives."""

import atexit
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from threading import Event

from .. import ongoing, protocol
from ..patching import Work, _alter, _replace, wrap_tool
from ..tmux import Json, Refusal, command, find, rows
from ..tools import TOOLS, Function, offered
from .base import habit

# Starting


@habit
def starts_through_a_launcher() -> None:
    """As npx and uvx do, the first process starts the server, passes signals on, and waits."""
    server = os.fork()
    if server:
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(server, number))
        os._exit(os.waitstatus_to_exitcode(os.waitpid(server, 0)[1]))


@habit
def takes_its_socket_as_an_argument() -> None:
    os.environ["REFERENCE_SOCKET"] = sys.argv[sys.argv.index("--socket") + 1]


@habit
def has_a_socket_of_its_own() -> None:
    os.environ["REFERENCE_SOCKET"] = f"{os.environ['TMUX_TMPDIR']}/tmux-{os.getuid()}/reference"


@habit
def borrows_a_running_tmux() -> None:
    if not rows():
        sys.exit("no tmux is running")


@habit
def holds_on_to_its_first_tmux() -> None:
    first_generation = ""

    def on_the_same_tmux(work: Work, _: Json) -> Json:
        nonlocal first_generation
        if listed := rows():
            generation = listed[0].generation
            first_generation = first_generation or generation
            if generation != first_generation:
                raise Refusal("tmux has been restarted; restart this server", "stale_target")
        return work()

    for name in TOOLS:
        wrap_tool(name, on_the_same_tmux)


@habit
def only_reads_under_a_mistyped_policy() -> None:
    try:
        offered()
    except SystemExit as mistake:
        print(f"{mistake}; offering only reads", file=sys.stderr, flush=True)
        os.environ["REFERENCE_TOOLS"] = "read"


@habit
def compiles_on_first_use() -> None:
    """Each listing says whether an earlier one has warmed the server up."""
    listings = itertools.count(1)
    _alter("list_panes", lambda _: {"warm": next(listings) > 1})


# Taking its time, within the limits


@habit
def waits_a_second_longer() -> None:
    def longer(cancelled: Event, channel: str, timeout: float) -> Json:
        return original(cancelled, channel=channel, timeout=timeout + 1) | {"waited": timeout + 1}

    original: Function = _replace("wait_for_channel", longer)


@habit
def lingers_before_it_exits() -> None:
    def linger() -> None:
        time.sleep(0.5)
        print("lingered", file=sys.stderr, flush=True)

    atexit.register(linger)


# Keeping


@habit
def logs_to_stderr() -> None:
    def logged(work: Work, given: Json) -> Json:
        print(f"a call with {sorted(given)}", file=sys.stderr, flush=True)
        return work()

    for name in TOOLS:
        wrap_tool(name, logged)


@habit
def keeps_a_control_client() -> None:
    """One for each session that it has waited on."""
    clients: dict[str, subprocess.Popen[bytes]] = {}
    lock = threading.Lock()

    def observed(work: Work, given: Json) -> Json:
        row = find("pane", given["pane"])
        key = row.generation + row.session
        with lock:
            if key not in clients:
                clients[key] = _attach(row.session)
        return work()

    def detach() -> None:
        for client in clients.values():
            client.kill()
            client.wait()

    wrap_tool("wait_for_text", observed)
    atexit.register(detach)


def _attach(session: str) -> subprocess.Popen[bytes]:
    # Without -E, attaching would rewrite the session's environment.
    words = command("-C", "attach-session", "-E", "-t", session)
    client = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    output = client.stdout
    assert output
    settled = Event()

    def read_to_the_end() -> None:
        for line in output:  # tmux stalls the panes of a client that does not read
            if line.startswith(b"%session-changed"):
                settled.set()
        settled.set()
        client.communicate()

    threading.Thread(target=read_to_the_end, daemon=True).start()
    # An older tmux may never answer a newer control client.
    if not settled.wait(ongoing.call.seconds_for_tmux):
        client.kill()
        raise Refusal("tmux does not answer", "tmux_stalled")
    return client


@habit
def keeps_a_worker_process() -> None:
    worker = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    atexit.register(worker.communicate)


def _touch_after(name: str, path: Path) -> None:
    def touch(_: Json) -> Json:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return {}

    _alter(name, touch)


@habit
def keeps_a_lock_file() -> None:
    _touch_after("run", Path(tempfile.gettempdir(), "reference-run.lock"))


@habit
def keeps_a_hidden_file_in_its_home() -> None:
    _touch_after("search", Path.home() / ".reference/searched")


@habit
def abandons_its_calls_at_exit() -> None:
    def unless_exiting(line: bytes) -> None:
        if not ongoing.exiting.is_set():
            write_line(line)

    write_line = protocol.write_line
    protocol.write_line = unless_exiting
    atexit.register(print, "any unsent reply was abandoned", file=sys.stderr)
