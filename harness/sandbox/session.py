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
    *("loop", "pauses", "processes", "server", "folders", "questions", "tmux", "trace"),
    *("terminals", "witness", "configuration", "twin", "commands", "main"),
)
# The driver keeps deadlines of its own; this is only for a driver that has stopped altogether.
_GRACE_SECONDS = 4 * limits.TMUX_SECONDS


@functools.cache
def driver_sources(*more: str) -> dict[str, str]:
    """In the order of loading. The last module is the one whose `main` is run."""
    sources = dict.fromkeys(("harness", "harness.support", "harness.model", "harness.driver"), "")
    for name in (*_SHARED_MODULES, *(f"driver.{name}" for name in (*_MODULES, *more))):
        sources[f"harness.{name}"] = (PACKAGE / f"{name.replace('.', '/')}.py").read_text("utf-8")
    return sources


def driver_settings(environment: Environment, socket_name: str | None) -> dict[str, Any]:
    return {
        "sandboxed": backend_named(environment.isolation).sandboxed,
        "tmux": environment.tools.tmux,
        "socket_name": socket_name or "conform",
        "path": [*environment.tools.path, *environment.installed.path],
        "fixtures": home_fixtures(),
    }


def python_command(environment: Environment, source: str) -> list[str]:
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
    def __init__(self, sandbox: "Sandbox") -> None:
        self._sandbox = sandbox

    def __getattr__(self, name: str) -> Any:
        return functools.partial(self._sandbox.ask, name)


class Sandbox:
    """Use `driver` as you would the `Commands` object that lives inside the sandbox."""

    def __init__(self, environment: Environment, socket_name: str | None = None) -> None:
        """`socket_name` is for a server that cannot be told which socket to use."""
        self.environment = environment
        self._lost_inside = 0.0
        self._reported = lost_seconds(), 0.0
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
        totals = lost_seconds(), self._lost_inside
        outside, inside = totals[0] - self._reported[0], totals[1] - self._reported[1]
        self._reported = totals
        return max(outside, inside)

    def ask(self, name: str, /, *values: Any, **arguments: Any) -> Any:
        """Call the driver's method of that name. One that waits takes `seconds` by name."""
        seconds = arguments.get("seconds", 0) + _GRACE_SECONDS
        return self._exchange([name, values, arguments], seconds)

    def _exchange(self, request: list[Any], seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        received = bytearray()
        try:
            self._pipes.write(json.dumps(request).encode() + b"\n")
            while not received.endswith(b"\n"):
                data = self._pipes.read(deadline - time.monotonic())
                if not data:
                    raise self._lost("ended" if data == b"" else "stopped answering")
                received += data
        except OSError:
            raise self._lost("ended") from None
        answer = json.loads(received)
        self._lost_inside = answer["lost_seconds"]
        if "error" in answer:
            raise SandboxError(
                f"In the sandbox: {answer['error']}.",
                "Look around with `conform shell`; --mount makes more paths visible.",
            )
        return answer["value"]

    def _lost(self, how: str) -> SandboxError:
        said = self._pipes.close().strip().splitlines()
        return SandboxError(
            f"The sandbox {how}{': ' + said[-1] if said else '.'}", "Run `conform doctor`."
        )

    def close(self) -> None:
        self._pipes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.close()
