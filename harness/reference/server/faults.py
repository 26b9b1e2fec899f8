"""Ways to break the reference server on purpose. REFERENCE_FAULT names one of these functions."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from threading import Event
from typing import Any, NoReturn

from . import methods, ongoing, protocol
from .patching import _alter, _replace
from .tmux import Json, command, find, tmux
from .tools import TOOLS, Function

FAULTS: dict[str, Callable[[], None]] = {}


def fault(function: Callable[[], None]) -> Callable[[], None]:
    """Register a fault under the function's name, with dashes. Calling it breaks the server."""
    FAULTS[function.__name__.replace("_", "-")] = function
    return function


def introduce(name: str) -> None:
    # These modules import this one, and register more faults.
    modules = ["lazy", "untidy", "careless", "shaky"]
    modules += ["shell_faults", "version_faults", "error_faults"]
    for module in modules:
        importlib.import_module(f"{__package__}.{module}")
    FAULTS[name]()


def instead_of_listing(action: Callable[[], object]) -> None:
    """Have list_panes do this before it can reply."""
    _alter("list_panes", lambda _: {"ignored": action()})


def _for_ever() -> NoReturn:
    while True:
        time.sleep(3600)


def _flood(fd: int, chunk: bytes) -> NoReturn:
    while True:
        os.write(fd, chunk)


def _output_schema(schema: Json) -> None:
    TOOLS["capture"].definition["outputSchema"] = {"type": "object", **schema}


# Wrong answers


@fault
def pretends_to_kill() -> None:
    _replace("kill", lambda _, kind, id: {"id": id})


@fault
def pretends_to_type() -> None:
    _replace("send_text", lambda _, pane, **more: {"pane": pane})


@fault
def pretends_to_run() -> None:
    result = {"output": "2 passed", "truncated": False, "exit_status": 0, "timed_out": False}
    _replace("run", lambda _, pane, **__: {"pane": pane, **result})


@fault
def alters_text() -> None:
    _alter("capture", lambda result: {"text": result["text"].replace("finished", "failed")})


@fault
def wrong_pane() -> None:
    _alter("split", lambda _: {"pane": "%0"})


@fault
def wrong_status() -> None:
    _alter("run", lambda _: {"exit_status": 1})


@fault
def wrong_after_first_use() -> None:
    """Right on a new server, wrong on one that has listed panes before."""
    listings: list[Json] = []

    def forget(result: Json) -> Json:
        listings.append(result)
        if len(listings) > 1:
            return {"panes": []}
        return {}

    _alter("list_panes", forget)


# Side effects


@fault
def unsets_display() -> None:
    def unset(result: Json) -> Json:
        tmux("set-environment", "-u", "-t", find("pane", result["pane"]).session, "DISPLAY")
        return {}

    _alter("wait_for_text", unset)


@fault
def leaves_a_waiter() -> None:
    def leaky(cancelled: Event, **arguments: Any) -> Json:
        subprocess.Popen(command("wait-for", "never"), stdin=subprocess.DEVNULL, stdout=sys.stderr)
        return original(cancelled, **arguments)

    original = _replace("wait_for_text", leaky)


@fault
def keeps_polling() -> None:
    def never_cancelled(_: Event, **given: Any) -> Json:
        ongoing.call.cancelled = Event()
        return original(Event(), **given)

    original: Function = _replace("wait_for_text", never_cancelled)


@fault
def kills_tmux_at_exit() -> None:
    import atexit

    atexit.register(tmux, "kill-server")


@fault
def ignores_policy() -> None:
    os.environ["REFERENCE_TOOLS"] = "all"


# The process and its streams


@fault
def banner() -> None:
    protocol.write_line(b"Welcome to the \x1b[1mserver\x1b[0m <b>!</b>")


@fault
def answers_twice() -> None:
    once = protocol.write_line
    vars(protocol)["write_line"] = lambda line: once(line + b"\n" + line)


@fault
def crashes_at_start() -> None:
    sys.exit("the configuration could not be read")


@fault
def crashes() -> None:
    def crash() -> NoReturn:
        print("about to crash", file=sys.stderr, flush=True)
        os._exit(70)

    instead_of_listing(crash)


@fault
def never_reads() -> None:
    _for_ever()


@fault
def never_answers() -> None:
    instead_of_listing(_for_ever)


@fault
def closes_stdout() -> None:
    def close_and_stay() -> None:
        os.close(1)
        _for_ever()

    instead_of_listing(close_and_stay)


@fault
def ignores_eof() -> None:
    import atexit

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    atexit.register(_for_ever)


@fault
def floods_stdout() -> None:
    notification = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    line = json.dumps(notification).encode() + b"\n"
    instead_of_listing(lambda: _flood(1, line * 50))


@fault
def floods_stderr() -> None:
    import threading

    threading.Thread(target=_flood, args=(2, b"noise " * 600 + b"\n"), daemon=True).start()


@fault
def endless_line() -> None:
    instead_of_listing(lambda: _flood(1, b"x" * 65536))


@fault
def deep_json() -> None:
    instead_of_listing(lambda: protocol.write_line(b"[" * 200_000 + b"]" * 200_000))


# What could hang or outlive the harness


@fault
def pages_for_ever() -> None:
    _replace("list_panes", lambda _, offset=0: {"panes": [], "next": offset + 1})


@fault
def lists_for_ever() -> None:
    """REFERENCE_LIST names the list, by the key of its items."""

    def endless(key: str, items: list[Any], params: Json, size: int = 100) -> Json:
        if key != os.environ.get("REFERENCE_LIST", "tools"):
            return original(key, items, params, size)
        # An empty cursor is a cursor too, so a client that follows them goes round for ever.
        return {key: [], "nextCursor": "" if params.get("cursor") else "more"}

    original = methods.page
    vars(methods)["page"] = endless


@fault
def untyped_schema() -> None:
    del TOOLS["capture"].definition["inputSchema"]["type"]


@fault
def leaves_daemons() -> None:
    script = "trap '' TERM HUP; (setsid sleep 3600 &); exec sleep 3600"
    quiet = subprocess.DEVNULL
    subprocess.Popen(["sh", "-c", script], stdin=quiet, stdout=quiet, start_new_session=True)


@fault
def remote_ref() -> None:
    _output_schema({"$ref": os.environ.get("REFERENCE_REF", "https://schemas.invalid/capture")})


@fault
def cyclic_ref() -> None:
    _output_schema({"$ref": "#/$defs/loop", "$defs": {"loop": {"$ref": "#/$defs/loop"}}})


@fault
def pathological_pattern() -> None:
    _output_schema({"properties": {"text": {"pattern": r"^([\s\S]*)*\x00"}}})
