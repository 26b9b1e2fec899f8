"""A running driver, as the rest of the harness sees it."""

import functools
import json
import time
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, cast

from harness.contract.files import home_fixtures
from harness.driver.pauses import lost_seconds
from harness.model.state import State
from harness.model.stored import from_json
from harness.sandbox.backend import Environment
from harness.sandbox.choose import backend_named
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.paths import PACKAGE
from harness.support.text import fold

if TYPE_CHECKING:
    from harness.driver.commands import Commands

# The driver's source arrives on stdin, so no sandbox or image needs a copy of the harness.
_BOOTSTRAP = """
import json, sys
line = sys.stdin.buffer.readline()
if line.endswith(b"\\n"):
    sources, settings = json.loads(line)
    for name, source in sources.items():
        module = sys.modules[name] = type(sys)(name)
        exec(compile(source, name, "exec"), module.__dict__)
    module.main(settings)
"""
_SHARED_MODULES = ("support.limits", "model.tmux")
_MODULES = (
    "loop",
    "pauses",
    "processes",
    "server",
    "holds",
    "folders",
    "questions",
    "tmux",
    "trace",
    "terminals",
    "witness",
    "configuration",
    "twin",
    "commands",
    "main",
)
# The driver keeps deadlines of its own; this is only for a driver that has stopped altogether.
_GRACE_SECONDS = 4 * limits.TMUX_SECONDS


@functools.cache
def driver_sources(*more: str) -> dict[str, str]:
    """The source of each module by its name, in the order of loading. The last one is run."""
    sources = dict.fromkeys(("harness", "harness.support", "harness.model", "harness.driver"), "")
    own = [f"driver.{name}" for name in _MODULES + more]
    for name in [*_SHARED_MODULES, *own]:
        sources[f"harness.{name}"] = (PACKAGE / f"{name.replace('.', '/')}.py").read_text("utf-8")
    return sources


def driver_settings(environment: Environment, socket_name: str | None) -> dict[str, Any]:
    return {
        "sandboxed": backend_named(environment.isolation).sandboxed,
        "tmux": environment.tools.running_tmux or environment.tools.tmux,
        "socket_name": socket_name or "conform",
        "path": [*environment.tools.path, *environment.installed.path],
        "fixtures": home_fixtures(),
    }


def python_command(environment: Environment, source: str) -> list[str]:
    """The command that runs `source` with only the standard library, and writes no bytecode."""
    return [environment.tools.python, "-I", "-S", "-B", "-X", "utf8", "-c", source]


def require_working_tmux(environment: Environment) -> None:
    """Raise unless a pane can run tmux's client. Scenarios need that, and would blame the port."""
    with Sandbox(environment) as sandbox:
        command = "tmux wait-for -S healthy; cat"
        started = sandbox.driver.tmux(words=["new-session", "-d", command])
        if not started["status"] and sandbox.driver.take_signal("healthy"):
            return
        said = started["stderr"] or sandbox.driver.tmux(words=["capture-pane", "-p"])["stdout"]
    raise SandboxError(
        f"This tmux does not work in the sandbox: {fold(said.strip(), 300)}",
        "Show it what it lacks, such as its terminfo folder, with --mount.",
    )


class _RemoteCommands:
    """Turns a call of any method into a request to the driver."""

    def __init__(self, sandbox: "Sandbox") -> None:
        self._sandbox = sandbox

    def __getattr__(self, name: str) -> Any:
        return functools.partial(self._sandbox.ask, name)


class Sandbox:
    """A sandbox with the driver running in it. Use it in a `with` block, or `close` it.

    Call `driver` as you would the `Commands` object that lives inside. It answers in JSON.
    """

    def __init__(self, environment: Environment, socket_name: str | None = None) -> None:
        """`socket_name` is for a server that cannot be told which socket to use."""
        self.environment = environment
        # These are running totals of the time for which we, or the driver, stood still.
        self._lost_inside = 0.0
        self._reported_inside = 0.0
        self._reported_outside = lost_seconds()
        backend = backend_named(environment.isolation)
        settings = driver_settings(environment, socket_name)
        self._pipes = backend.start(environment, python_command(environment, _BOOTSTRAP))
        try:
            places = self._exchange([driver_sources(), settings], _GRACE_SECONDS)
        except BaseException:
            self.close()
            raise
        self.places: dict[str, str] = {**places, "tmux": environment.tools.tmux}

    @property
    def driver(self) -> "Commands":
        return cast("Commands", _RemoteCommands(self))

    def read_state(self, traced: bool = False) -> State:
        """tmux, once it is at rest. With `traced`, `driver.trace` gives what others told it."""
        return from_json(self.driver.state(traced=traced), State)

    def take_lost_seconds(self) -> float:
        """The time that was lost since the last call, outside the sandbox or in it."""
        lost_outside = lost_seconds()
        outside = lost_outside - self._reported_outside
        inside = self._lost_inside - self._reported_inside
        self._reported_outside = lost_outside
        self._reported_inside = self._lost_inside
        # A pause of the whole machine shows on both sides, so the two are not added.
        return max(outside, inside)

    def ask(self, name: str, /, *values: Any, **arguments: Any) -> Any:
        """Call the driver's method of that name. One that waits takes `seconds` by name."""
        seconds = arguments.get("seconds", 0) + _GRACE_SECONDS
        return self._exchange([name, values, arguments], seconds)

    def _exchange(self, request: list[Any], seconds: float) -> Any:
        """Write one line of JSON to the driver, and give the value in the line that it answers."""
        deadline = time.monotonic() + seconds
        received = bytearray()
        try:
            self._pipes.write(json.dumps(request).encode() + b"\n")
            while not received.endswith(b"\n"):
                data = self._pipes.read(deadline - time.monotonic())
                if data is None:
                    raise self._give_up("stopped answering")
                if not data:
                    raise self._give_up("ended")
                received += data
        except OSError:
            raise self._give_up("ended") from None
        answer = json.loads(received)
        self._lost_inside = answer["lost_seconds"]
        if "error" in answer:
            raise SandboxError(
                f"In the sandbox: {answer['error']}.",
                "Look around with `conform shell`; --mount makes more paths visible.",
            )
        return answer["value"]

    def _give_up(self, how: str) -> SandboxError:
        """Close the sandbox, and make an error that has the last line of its stderr."""
        said = self._pipes.close().strip().splitlines()
        ending = f": {said[-1]}" if said else "."
        return SandboxError(f"The sandbox {how}{ending}", "Run `conform doctor`.")

    def close(self) -> None:
        self._pipes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.close()
