"""Find how a server is to be started: its revision, its socket, and all of its tools."""

import contextlib
import json
import re
import time
from dataclasses import dataclass
from pathlib import PurePosixPath

from harness.adapt import settings
from harness.adapt.arguments import proposals
from harness.adapt.lab import IDLE, Lab
from harness.adapt.settings import Setting
from harness.adapt.tools import ListedTool, is_named_for, ranked, read_tools
from harness.adapt.trial import Rejected, accepted, ask
from harness.conductor.connection import Connection
from harness.model.adapter import Surface
from harness.model.recording import MODERN_REVISION, REVISIONS
from harness.model.stored import to_json
from harness.model.wire import dig
from harness.sandbox.backend import Environment
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.files import Json
from harness.support.text import fold

_TELLING = ("list_sessions", "list_panes", "list_windows", "capture", "create_session")
_OF_ANY_LAUNCH = {"startup_seconds", "call_seconds"}
_MOST_SILENT = 2
_AIM = {"pane.id": "%0", "window.id": "@0", "session.id": "$0", "name": "zq-made"}


class DoesNotStart(Exception):
    """No launch settings made the server list its tools."""


@dataclass
class Started:
    launch: Json
    opened: bool
    tools: list[ListedTool]
    socket: str  # "main", "decoy" (the default socket), a name of its own, or empty if unknown
    said: str  # all that it wrote, for the names of its settings

    @property
    def is_whole(self) -> bool:
        """Removing things is the last permission that a server gives."""
        removals = ("kill_session", "kill_pane")
        return any(is_named_for(name, tool) for name in removals for tool in self.tools)


def find_launch(
    environment: Environment, known: list[Setting], previous: Surface | None, deadline: float
) -> Json:
    """The [launch] table. As much as still works of a `previous` surface's is kept."""
    old: Json = to_json(previous.launch) if previous else {}
    opened_before = False
    if previous:
        with Sandbox(environment, old.get("socket_name")) as sandbox:
            started = _start(sandbox, old, deadline)
            opened_before = started.opened
            if started.socket == "main":
                mappings = previous.operations.values()
                needed = {call.tool for each in mappings for call in each.calls}
                if not needed <= {tool.name for tool in started.tools}:
                    started = _widened(sandbox, started, _usage(sandbox, deadline), known, deadline)
                return started.launch
    with Sandbox(environment) as sandbox:
        usage = _usage(sandbox, deadline)
        before = [each for each in settings.known_settings([{"launch": old}]) if each.is_socket]
        started = _with_socket(sandbox, before + settings.stated_sockets(usage), known, deadline)
        if opened_before and not started.socket:  # nothing shows that these are any better
            return old
        started = _widened(sandbox, started, usage, known, deadline)
        for variable, value in old.get("env", {}).items():
            if variable not in started.launch.get("env", {}) and "{socket" not in value:
                same = _start(
                    sandbox, Setting((), variable, value).added_to(started.launch), deadline
                )
                started = same if same.tools == started.tools else started
    launch = {**{key: old[key] for key in old.keys() & _OF_ANY_LAUNCH}, **started.launch}
    if started.socket != "main":
        launch["socket_name"] = "default" if started.socket in ("decoy", "") else started.socket
    return launch


def _usage(sandbox: Sandbox, deadline: float) -> str:
    return _output_of(sandbox, [*sandbox.environment.installed.command, "--help"], deadline)


def _widened(
    sandbox: Sandbox, started: Started, usage: str, known: list[Setting], deadline: float
) -> Started:
    """With each setting that makes the server offer more tools."""
    switches = settings.switches(usage)
    for setting in [*switches, *settings.policies(f"{usage}\n{started.said}", known)]:
        if setting in switches or not started.is_whole:
            wider = _start(sandbox, setting.added_to(started.launch), deadline, len(started.tools))
            started = wider if len(wider.tools) > len(started.tools) else started
    return started


def _with_socket(
    sandbox: Sandbox, likely: list[Setting], known: list[Setting], deadline: float
) -> Started:
    """The server on our socket; failing that, as it starts by itself."""
    tried: dict[Setting, Started] = {}

    def first_of(candidates: list[Setting], base: Json) -> Started | None:
        for setting in candidates:
            if setting not in tried:
                tried[setting] = _start(sandbox, setting.added_to(base), deadline)
                if tried[setting].socket == "main":
                    return tried[setting]
        return None

    if found := first_of(likely, {}):
        return found
    bare = _start(sandbox, {}, deadline)
    guesses = settings.usual_sockets(known, starts_bare=bare.opened)
    if found := first_of([*settings.stated_sockets(bare.said), *guesses], bare.launch):
        return found
    # With no sign of where it goes, a setting that it speaks of is given the default socket.
    stated = [] if bare.socket else [*likely, *settings.stated_sockets(bare.said)]
    in_order = [*(tried[each] for each in stated), bare, *tried.values()]
    if running := next((each for each in in_order if each.opened), None):
        return running
    raise DoesNotStart(fold(bare.said.strip().rpartition("\n")[2], 200) or "it said nothing")


def _start(sandbox: Sandbox, launch: Json, deadline: float, to_beat: int = 0) -> Started:
    """Start it beside two tmuxes, ours and the default one, and see which it reaches.

    A server with no more tools than `to_beat` is of no interest, and is not asked.
    """
    lab = Lab(sandbox, launch, deadline, hasty=True)
    sandbox.driver.reset(keep_tmux=False)
    for socket in ("main", "decoy"):
        mark = f"zq-{socket}"
        session = ["new-session", "-d", "-s", mark, "-n", mark, f"echo {mark}; exec {IDLE}"]
        lab.tmux(session, socket=socket)
    server = lab.start_server()
    if server.tools is None and (revision := _other_revision(server)):
        lab.launch = {**launch, "protocol": revision}
        server = lab.start_server()
    if server.tools is None and not server.ended and not server.conversation.heard:
        raise DoesNotStart(f"it did not answer within {server.startup_seconds:.0f} s")
    tools = read_tools(server.tools or {})
    socket = _socket_reached(lab, tools) if len(tools) > to_beat else ""
    lab.stop_server()
    heard = (line.text for line in server.log.wire if line.speaker == "server")
    said = "\n".join([*heard, server.log.stderr]).replace("\\n", "\n")
    return Started(lab.launch, server.tools is not None, tools, socket, said)


def _other_revision(server: Connection) -> str:
    hello = server.conversation.exchanges[0]
    offered = dig(hello.result, "protocolVersion")
    if offered in REVISIONS and offered != server.revision:
        return str(offered)
    return MODERN_REVISION if hello.refused and not server.modern else ""


def _socket_reached(lab: Lab, tools: list[ListedTool]) -> str:
    folder = str(PurePosixPath(lab.sandbox.places["socket"]).parent)
    silent: set[str] = set()
    for name in _TELLING:
        calls = [each for tool in ranked(name, tools, set()) for each in proposals(name, tool)[:1]]
        for call in calls[:2]:
            if name == "create_session" and "{name}" not in call["arguments"].values():
                continue
            if call["tool"] in silent or len(silent) == _MOST_SILENT:
                continue
            reply = lab.call(call, _AIM)
            if reply.exchange.response is None:
                silent.add(call["tool"])
            states: Json = {
                "main": reply.after,
                "decoy": {"rows": []} if reply.after.decoy is None else reply.after.decoy,
            }
            for socket, state in states.items():
                made = any(row["session_name"] == _AIM["name"] for row in state["rows"])
                if made or (not reply.refusal and f"zq-{socket}" in json.dumps(reply.result)):
                    return socket
    others = set(_output_of(lab.sandbox, ["ls", folder], lab.deadline).split())
    others -= {lab.sandbox.places["socket_name"], "default", "decoy"}
    return next(
        (name for name in sorted(others) if re.fullmatch(r"\w[\w.-]{0,39}", name, re.A)), ""
    )


def _output_of(sandbox: Sandbox, command: list[str], deadline: float) -> str:
    """What a command prints, in the sandbox, with its input closed."""
    process, said = sandbox.driver.start(command=command, env={}), ""
    sandbox.driver.send(server=process, texts=[], notes={}, then_eof=True)
    deadline = min(deadline, time.monotonic() + limits.CALL_SECONDS)
    while (left := deadline - time.monotonic()) > 0:
        news = sandbox.driver.collect(server=process, seconds=left)
        said += "".join(f"{line['text']}\n" for line in news["lines"]) + news["stderr"]
        if news["exit_status"] is not None or news["overflow"]:
            break
    sandbox.driver.end(server=process)
    return said[: limits.STDERR_BYTES]


def holds_its_tmux(lab: Lab) -> bool:
    """Whether a server that has worked with one tmux fails with the next on the same socket."""
    listing = lab.mapped.get("list_panes") or lab.mapped.get("list_sessions")
    if listing is None:
        return False
    lab.arrange()
    if not _lists_the_target(lab, listing):
        return False
    lab.sandbox.driver.stop_tmux()
    lab.start_tmux()
    lab.arrange()
    # One failure may only be how it learns of the change, which the contract judges.
    return not _lists_the_target(lab, listing) and not _lists_the_target(lab, listing)


def _lists_the_target(lab: Lab, listing: Json) -> bool:
    reply = ask(lab, listing)
    names = (lab.target["pane"], lab.target["session_name"])
    return not reply.refusal and any(name in str(reply.result) for name in names)


def borrows_tmux(lab: Lab) -> bool:
    """Whether a server that has worked beside a running tmux fails when it starts with none."""
    lab.stop_server()
    lab.sandbox.driver.stop_tmux()
    lab.look()
    if lab.start_server().tools is None:
        return True
    with contextlib.suppress(Rejected):
        if creating := lab.mapped.get("create_session"):
            accepted(lab.call(creating, {"name": "zq-made"}))
        lab.start_tmux()
        lab.arrange()
        for name in lab.mapped.keys() & {"list_panes", "list_sessions"}:
            accepted(ask(lab, lab.mapped[name]))
        return False
    return True
