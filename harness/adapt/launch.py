"""Find how a server is to be started: its revision, its socket, and all of its tools."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec import structs

from harness.adapt import settings
from harness.adapt.arguments import proposals
from harness.adapt.lab import IDLE, Lab, Reply
from harness.adapt.mappings import Proposal
from harness.adapt.settings import Setting
from harness.adapt.tools import ListedTool, is_named_for, ranked, read_tools
from harness.adapters.support import mapped_tools
from harness.conductor.connection import Connection
from harness.model.adapter import Launch, Surface
from harness.model.recording import MODERN_REVISION, REVISIONS
from harness.model.state import rows_with
from harness.model.wire import dig
from harness.sandbox.backend import Environment
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.text import fold

# The driver's names for the socket that we want the server to use, and for tmux's default one.
_OURS = "main"
_DEFAULT = "decoy"
# The operations whose reply or effect shows which tmux the server has reached.
_PROBING_OPERATIONS = ("list_sessions", "list_panes", "list_windows", "capture", "create_session")
_PROBE_SESSION = "zq-made"
_PROBE_VALUES = {"pane.id": "%0", "window.id": "@0", "session.id": "$0", "name": _PROBE_SESSION}
_MOST_SILENT_TOOLS = 2


class DoesNotStart(Exception):
    """No launch settings made the server list its tools."""


@dataclass(frozen=True)
class _Start:
    """What came of starting the server with one launch."""

    launch: Launch
    opened: bool
    tools: list[ListedTool]
    socket: str  # _OURS, _DEFAULT, a name of its own, or empty if unknown
    output: str  # all that it wrote, which may name its settings

    @property
    def seems_to_offer_everything(self) -> bool:
        # Removing things is the last permission that a server gives.
        for tool in self.tools:
            if is_named_for("kill_session", tool) or is_named_for("kill_pane", tool):
                return True
        return False


def find_launch(
    environment: Environment, known: list[Setting], previous: Surface | None, deadline: float
) -> Launch:
    """The launch that works best. As much as still works of a `previous` surface's is kept."""
    old = Launch()
    old_one_opens = False
    if previous:
        old = previous.launch
        with Sandbox(environment, old.socket_name or None) as sandbox:
            starter = _Starter(sandbox, known, deadline)
            start = starter.start(old)
            old_one_opens = start.opened
            if start.socket == _OURS:
                if mapped_tools(previous) - {tool.name for tool in start.tools}:
                    start = starter.with_more_tools(start, starter.help_text())
                return start.launch

    with Sandbox(environment) as sandbox:
        starter = _Starter(sandbox, known, deadline)
        help_text = starter.help_text()
        likely = [setting for setting in settings.settings_in([old]) if setting.names_the_socket]
        start = starter.on_our_socket(likely + settings.stated_sockets(help_text))
        if old_one_opens and not start.socket:  # nothing shows that the new launch is any better
            return old
        start = starter.with_more_tools(start, help_text)
        start = starter.with_harmless_variables(start, old.env)

    if start.socket == _OURS:
        socket_name = ""
    elif start.socket in (_DEFAULT, ""):
        socket_name = "default"
    else:
        socket_name = start.socket
    return structs.replace(
        start.launch,
        socket_name=socket_name,
        startup_seconds=old.startup_seconds,
        call_seconds=old.call_seconds,
    )


class _Starter:
    """Starts a server again and again in one sandbox, with other settings each time."""

    def __init__(self, sandbox: Sandbox, known: list[Setting], deadline: float) -> None:
        self._sandbox = sandbox
        self._known = known
        self._deadline = deadline

    def help_text(self) -> str:
        return self._output_of([*self._sandbox.environment.installed.command, "--help"])

    def on_our_socket(self, likely: list[Setting]) -> _Start:
        """A start in which the server reaches our tmux, or else any in which it lists its tools."""
        starts: dict[Setting, _Start] = {}

        def first_that_works(guesses: list[Setting], base: Launch) -> _Start | None:
            for setting in guesses:
                if setting in starts:
                    continue
                starts[setting] = self.start(setting.added_to(base))
                if starts[setting].socket == _OURS:
                    return starts[setting]
            return None

        if start := first_that_works(likely, Launch()):
            return start
        # A server that is started with no settings may say which it wants.
        bare = self.start(Launch())
        stated = settings.stated_sockets(bare.output)
        usual = settings.usual_sockets(self._known, starts_bare=bare.opened)
        if start := first_that_works(stated + usual, bare.launch):
            return start

        fallbacks = [bare, *starts.values()]
        if not bare.socket:
            # Nothing shows which tmux it uses, so a setting that it speaks of is the best guess.
            fallbacks = [starts[setting] for setting in likely + stated] + fallbacks
        for start in fallbacks:
            if start.opened:
                return start
        last_line = bare.output.strip().rpartition("\n")[2]
        raise DoesNotStart(fold(last_line, 200) or "it said nothing")

    def with_more_tools(self, start: _Start, help_text: str) -> _Start:
        """A start with each further setting that makes the server offer more tools."""
        switches = settings.switches(help_text)
        policies = settings.policies(f"{help_text}\n{start.output}", self._known)
        for setting in switches + policies:
            if start.seems_to_offer_everything and setting not in switches:
                continue
            wider = self.start(setting.added_to(start.launch), tools_to_beat=len(start.tools))
            if len(wider.tools) > len(start.tools):
                start = wider
        return start

    def with_harmless_variables(self, start: _Start, env: dict[str, str]) -> _Start:
        """A start with each of these variables that makes no difference to the tools."""
        for variable, value in env.items():
            setting = Setting(variable=variable, value=value)
            if variable in start.launch.env or setting.names_the_socket:
                continue
            with_variable = self.start(setting.added_to(start.launch))
            if with_variable.tools == start.tools:
                start = with_variable
        return start

    def start(self, launch: Launch, tools_to_beat: int = 0) -> _Start:
        """Start the server beside two tmuxes, ours and the default one, and see which it reaches.

        A server with no more tools than `tools_to_beat` is of no interest, and is not called.
        """
        lab = Lab(self._sandbox, launch, self._deadline, hasty=True)
        self._sandbox.driver.reset(keep_tmux=False)
        for socket in (_OURS, _DEFAULT):
            mark = _mark_of(socket)
            program = f"echo {mark}; exec {IDLE}"
            lab.tmux(["new-session", "-d", "-s", mark, "-n", mark, program], socket=socket)

        server = lab.start_server()
        if server.tools is None and (revision := _other_revision(server)):
            lab.launch = structs.replace(launch, protocol=revision)
            server = lab.start_server()
        if server.tools is None and not server.ended and not server.conversation.heard:
            raise DoesNotStart(f"it did not answer within {server.startup_seconds:.0f} s")

        tools = read_tools(server.tools or {})
        reached = ""
        if len(tools) > tools_to_beat:
            reached = _socket_shown_by_calls(lab, tools) or self._socket_of_its_own()
        lab.stop_server()

        lines = [line.text for line in server.log.wire if line.speaker == "server"]
        # In JSON a line break is "\n", whose "n" would join the name that follows it.
        output = "\n".join([*lines, server.log.stderr]).replace("\\n", "\n")
        return _Start(lab.launch, server.tools is not None, tools, reached, output)

    def _socket_of_its_own(self) -> str:
        """The name of a socket that the server has made beside ours, or ""."""
        places = self._sandbox.places
        folder = PurePosixPath(places["socket"]).parent
        for name in sorted(self._output_of(["ls", str(folder)]).split()):
            is_of_the_sandbox = name in (places["socket_name"], "default", "decoy")
            if not is_of_the_sandbox and re.fullmatch(r"\w[\w.-]{0,39}", name, re.A):
                return name
        return ""

    def _output_of(self, command: list[str]) -> str:
        """What a command prints, in the sandbox, with its input closed."""
        driver = self._sandbox.driver
        process = driver.start(command=command, env={})
        driver.send(server=process, texts=[], notes={}, then_eof=True)
        deadline = min(self._deadline, time.monotonic() + limits.CALL_SECONDS)
        output = ""
        while (seconds := deadline - time.monotonic()) > 0:
            collected = driver.collect(server=process, seconds=seconds)
            for line in collected["lines"]:
                output += line["text"] + "\n"
            output += collected["stderr"]
            if collected["exit_status"] is not None or collected["overflow"]:
                break
        driver.end(server=process)
        return output[: limits.STDERR_BYTES]


def _mark_of(socket: str) -> str:
    """The name of the session and the window on that socket, and the text of its pane."""
    return f"zq-{socket}"


def _other_revision(server: Connection) -> str:
    """The revision of MCP to try after an opening that failed, or "" if there is none."""
    opening = server.conversation.exchanges[0]
    offered = dig(opening.result, "protocolVersion")
    if offered in REVISIONS and offered != server.revision:
        return str(offered)
    if opening.refused and not server.modern:
        return MODERN_REVISION
    return ""


def _socket_shown_by_calls(lab: Lab, tools: list[ListedTool]) -> str:
    """Which of the two tmuxes the server's tools reach, or "" if no call shows it."""
    silent_tools: set[str] = set()
    for probe in _probes(tools):
        if probe.tool in silent_tools:
            continue
        reply = lab.call(probe, _PROBE_VALUES)
        if socket := _socket_shown_by(reply):
            return socket
        if reply.exchange.response is None:
            silent_tools.add(probe.tool)
        if len(silent_tools) == _MOST_SILENT_TOOLS:
            break
    return ""


def _probes(tools: list[ListedTool]) -> Iterator[Proposal]:
    """For each probing operation, the likeliest call of each of its two likeliest tools."""
    for name in _PROBING_OPERATIONS:
        calls = []
        for tool in ranked(name, tools, known=set()):
            calls += proposals(name, tool)[:1]
        for call in calls[:2]:
            # A new session is recognized by its name.
            if name != "create_session" or "{name}" in call.arguments.values():
                yield call


def _socket_shown_by(reply: Reply) -> str:
    for socket, state in ((_OURS, reply.after), (_DEFAULT, reply.after.decoy)):
        if rows_with(state, "session_name", _PROBE_SESSION):
            return socket
        if not reply.refusal and _mark_of(socket) in json.dumps(reply.result):
            return socket
    return ""
