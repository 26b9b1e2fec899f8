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

from . import methods, protocol
from .tmux import Json, command, find, tmux
from .tools import TOOLS, Function

FAULTS: dict[str, Callable[[], None]] = {}


def fault(function: Callable[[], None]) -> Callable[[], None]:
    FAULTS[function.__name__.replace("_", "-")] = function
    return function


def introduce(name: str) -> None:
    for module in ("lazy", "untidy", "careless"):
        importlib.import_module(f"{__package__}.{module}")
    FAULTS[name]()


def _replace(name: str, function: Function) -> Function:
    """Give a tool another body, and return the one it had."""
    original = TOOLS[name].function
    TOOLS[name] = TOOLS[name]._replace(function=function)
    return original


def _alter(name: str, change: Callable[[Json], Json]) -> None:
    """Have a tool do its work, and then change what it says."""

    def altered(cancelled: Event, **arguments: Any) -> Json:
        result = original(cancelled, **arguments)
        return result | change(result)

    original = _replace(name, altered)


def _instead_of_listing(action: Callable[[], object]) -> None:
    _alter("list_panes", lambda _: {"ignored": action()})


def _for_ever() -> NoReturn:
    while True:
        time.sleep(3600)


def _flood(fd: int, chunk: bytes) -> NoReturn:
    while True:
        os.write(fd, chunk)


def _output_schema(schema: Json) -> None:
    TOOLS["capture"].definition["outputSchema"] = {"type": "object", **schema}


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
        return {"panes": []} if len(listings) > 1 else {}

    _alter("list_panes", forget)


@fault
def unsets_display() -> None:
    def unset(result: Json) -> Json:
        tmux("set-environment", "-u", "-t", find("pane", result["pane"])["session"], "DISPLAY")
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
    original: Function = _replace("wait_for_text", lambda _, **given: original(Event(), **given))


@fault
def kills_tmux_at_exit() -> None:
    import atexit

    atexit.register(tmux, "kill-server")


@fault
def ignores_policy() -> None:
    os.environ["REFERENCE_TOOLS"] = "all"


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

    _instead_of_listing(crash)


@fault
def never_reads() -> None:
    _for_ever()


@fault
def never_answers() -> None:
    _instead_of_listing(_for_ever)


@fault
def closes_stdout() -> None:
    def close_and_stay() -> None:
        os.close(1)
        _for_ever()

    _instead_of_listing(close_and_stay)


@fault
def ignores_eof() -> None:
    import atexit

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    atexit.register(_for_ever)


@fault
def floods_stdout() -> None:
    notification = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    _instead_of_listing(lambda: _flood(1, (json.dumps(notification).encode() + b"\n") * 50))


@fault
def floods_stderr() -> None:
    import threading

    threading.Thread(target=_flood, args=(2, b"noise " * 600 + b"\n"), daemon=True).start()


@fault
def endless_line() -> None:
    _instead_of_listing(lambda: _flood(1, b"x" * 65536))


@fault
def deep_json() -> None:
    _instead_of_listing(lambda: protocol.write_line(b"[" * 200_000 + b"]" * 200_000))


@fault
def pages_for_ever() -> None:
    _replace("list_panes", lambda _, offset=0: {"panes": [], "next": offset + 1})


@fault
def lists_for_ever() -> None:
    """REFERENCE_LIST names the list, by the key of its items."""

    def endless(key: str, items: list[Any], params: Json, size: int = 100) -> Json:
        if key != os.environ.get("REFERENCE_LIST", "tools"):
            return original(key, items, params, size)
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
