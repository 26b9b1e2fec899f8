"""The seven tools. Their docstrings and annotations are what a model reads."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import anyio.to_thread
from mcp.server.mcpserver import Context
from mcp_types import CallToolResult
from pydantic import Field

from harness.model.recording import REVISIONS
from harness.serve import answers
from harness.serve.folder import Folder, tmux_version
from harness.serve.views import Answer, present
from harness.serve.work import ProcessPool
from harness.support.errors import UsageError, did_you_mean
from harness.support.words import command_words

Call = Context[Any, Any]
_SERVER = "A command that starts a stdio server. It runs in a sandbox, with no network."
Server = Annotated[str, Field(description=_SERVER)]
Mounts = Annotated[tuple[str, ...], Field(description="More paths for it to see, read-only.")]
RunName = Annotated[str | None, Field(description="A run's folder. The latest by default.")]
PortName = Annotated[str | None, Field(description="Only this PORT or PORT@VERSION.")]


def _options(flag: str, values: Iterable[object]) -> list[str]:
    """One word each, so that no value can be taken for an option."""
    words = [f"{flag}={value}" for value in values if value is not None]
    if any("\0" in word for word in words):
        raise UsageError(f"A value for {flag} holds a NUL character.", "Leave it out.")
    return words


class Tools:
    def __init__(
        self, folder: Folder, work: ProcessPool, isolation: str, agent: str | None
    ) -> None:
        self._folder = folder
        self._work = work
        self._isolation = isolation
        self._agent = agent
        self.drawings: dict[str, str] = {}  # the last one, by the address of its view

    async def list_ports(self, ctx: Call) -> Annotated[CallToolResult, answers.Ports]:
        """List the ports of libtmux's MCP server, and the areas of the contract."""
        return await self._answer(ctx, answers.ports)

    async def run_conformance(
        self,
        ctx: Call,
        ports: Annotated[
            list[str],
            Field(min_length=1, description="PORT[@VERSION], `reference`, or an adapter's folder."),
        ],
        scenarios: Annotated[
            tuple[str, ...], Field(description="Globs such as wait/*. All take minutes a port.")
        ] = (),
        tmux: Annotated[tuple[str, ...], Field(description="Versions such as 3.6a.")] = (),
        protocols: Annotated[tuple[str, ...], Field(description=", ".join(REVISIONS))] = (),
        server: Annotated[str | None, Field(description=f"For one port. {_SERVER}")] = None,
        mounts: Mounts = (),
        baseline: Annotated[bool, Field(description="Excuse known failures.")] = True,
    ) -> Annotated[CallToolResult, answers.Matrix]:
        """Run scenarios on ports, each in a sandbox, and judge the answers against tmux."""
        for revision in sorted(set(protocols) - set(REVISIONS)):
            raise UsageError(f"Unknown revision {revision!r}.", did_you_mean(revision, REVISIONS))
        words = [
            *(self._folder.port(name, server is not None) for name in ports),
            *_options("--scenario", map(self._folder.scenario, scenarios)),
            *_options("--tmux", map(tmux_version, tmux)),
            *_options("--protocol", protocols),
            *self._sandbox_options(server, mounts),
            *["--no-baseline"] * (not baseline),
        ]
        with self._new_run("run") as out:
            words.append(f"--out={out}")
            done = await self._work.do("harness.cli.sandboxed_run", words, ctx.report_progress)
        if done.status:
            raise done.error
        return await self._answer(ctx, lambda: answers.matrix(self._folder, out))

    async def show_matrix(
        self, ctx: Call, run: RunName = None, port: PortName = None
    ) -> Annotated[CallToolResult, answers.Matrix]:
        """Show a run's ports by areas, and its findings."""
        place = self._folder.run(run)
        return await self._answer(ctx, lambda: answers.matrix(self._folder, place, port))

    async def show_replay(
        self,
        ctx: Call,
        run: RunName = None,
        port: PortName = None,
        scenario: Annotated[str | None, Field(description="By default one that failed.")] = None,
    ) -> Annotated[CallToolResult, answers.Replay]:
        """Show one scenario step by step: each call, its answer, and how tmux then stood."""
        place = self._folder.run(run)
        return await self._answer(ctx, lambda: answers.replay(self._folder, place, port, scenario))

    async def explain_finding(
        self,
        ctx: Call,
        finding: Annotated[str | None, Field(description="Its id. The worst by default.")] = None,
        run: RunName = None,
    ) -> Annotated[CallToolResult, answers.Explanation]:
        """Say which rule a finding breaks, on whose authority, and how to see it again."""
        place = self._folder.run(run)
        return await self._answer(ctx, lambda: answers.explanation(self._folder, place, finding))

    async def preview_adapter(
        self,
        ctx: Call,
        adapter: Annotated[str, Field(description="A folder with a port.toml.")],
        server: Server,
        mounts: Mounts = (),
    ) -> Annotated[CallToolResult, answers.Draft]:
        """Load an adapter, check it against a server's tools, and run the examples with it."""
        words = [f"--check={self._folder.adapter(adapter)}"]
        words += self._sandbox_options(server, mounts)
        with self._new_run("preview") as out:
            return await self._adapt(ctx, [*words, f"--out={out}"])

    async def generate_adapter(
        self,
        ctx: Call,
        server: Server,
        out: Annotated[str, Field(description="The folder to write port.toml in.")],
        previous: Annotated[str | None, Field(description="An adapter to revise.")] = None,
        mounts: Mounts = (),
        use_agent: Annotated[
            bool, Field(description="Let the agent that the user set up repair what is left.")
        ] = False,
    ) -> Annotated[CallToolResult, answers.Draft]:
        """Draft an adapter for a server by trying its tools against tmux, and validate it."""
        if use_agent and not self._agent:
            raise UsageError(
                "This server has no agent.",
                "Leave out use_agent, or have the user start `conform serve` with --agent.",
            )
        words = [
            f"--out={self._folder.writable(out)}",
            *_options("--previous", [previous and self._folder.adapter(previous)]),
            *_options("--agent", [self._agent] * use_agent),
            *self._sandbox_options(server, mounts),
        ]
        return await self._adapt(ctx, words)

    def _sandbox_options(self, server: str | None, mounts: Iterable[str]) -> list[str]:
        words = [f"--isolation={self._isolation}", *_options("--server", [server])]
        if server is not None:
            self._folder.check_server(command_words(server, "server"))
        return words + _options("--mount", self._folder.mounts(mounts))

    @contextlib.contextmanager
    def _new_run(self, kind: str) -> Iterator[Path]:
        out = self._folder.new_run(kind)
        try:
            yield out
        finally:
            if not (out / "run.json").exists():
                shutil.rmtree(out, ignore_errors=True)

    async def _adapt(self, ctx: Call, words: list[str]) -> CallToolResult:
        done = await self._work.do("harness", ["adapt", "--json", *words], ctx.report_progress)
        if not done.stdout.strip():
            raise done.error
        outcome = json.loads(done.stdout)
        result = await self._answer(ctx, lambda: answers.draft(self._folder, outcome))
        result.is_error = outcome["status"] == "invalid"
        return result

    async def _answer(self, ctx: Call, work_out: Callable[[], Answer]) -> CallToolResult:
        """A large run takes a while to read, and pings must be answered meanwhile."""
        answer = await anyio.to_thread.run_sync(work_out)
        if answer.drawing is not None:
            self.drawings[answer.address] = answer.drawing
        return present(answer, ctx.client_capabilities)
