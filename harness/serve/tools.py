"""The tools. Their docstrings and annotations are what a model reads."""

import json
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio.to_thread
from mcp.server.mcpserver import Context
from mcp_types import CallToolResult
from pydantic import Field

from harness.diagrams import require_extra
from harness.diagrams.pikchr import LEAST_SCALE, MOST_SCALE, MOST_SOURCE_BYTES, require_small
from harness.model.recording import REVISIONS
from harness.serve import answers, overviews, pictures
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
Scale = Annotated[float, Field(ge=LEAST_SCALE, le=MOST_SCALE, description="Of the PNG.")]
_PORT = "PORT[@VERSION], `reference`, or an adapter's folder."
_SOURCE = f"Pikchr, of at most {MOST_SOURCE_BYTES:,} bytes."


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

    async def list_scenarios(
        self,
        ctx: Call,
        pattern: Annotated[str, Field(description="An area, or a glob such as *split*.")] = "*",
        offset: Annotated[int, Field(ge=0, description="How many to skip.")] = 0,
    ) -> Annotated[CallToolResult, overviews.Scenarios]:
        """List the contract's scenarios with their titles, a page at a time."""
        chosen = self._folder.scenario(pattern)
        return await self._answer(ctx, lambda: overviews.scenarios(chosen, offset))

    async def run_conformance(
        self,
        ctx: Call,
        ports: Annotated[
            list[str],
            Field(min_length=1, description=_PORT),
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
        out = await self._run(ctx, "run", words)
        return await self._answer(ctx, lambda: answers.matrix(self._folder, out))

    async def explore_port(
        self,
        ctx: Call,
        port: Annotated[str, Field(description=_PORT)],
        steps: Annotated[int, Field(ge=1, description="How many calls and outside changes.")] = 200,
        seed: Annotated[int | None, Field(ge=0, description="A new one by default.")] = None,
        tmux: Annotated[str | None, Field(description="A version such as 3.6a.")] = None,
        server: Annotated[str | None, Field(description=_SERVER)] = None,
        mounts: Mounts = (),
        baseline: Annotated[bool, Field(description="Excuse known failures.")] = True,
    ) -> Annotated[CallToolResult, answers.Explored]:
        """Play random sequences of calls on a port, and shrink each failure to a scenario file."""
        words = [
            self._folder.port(port, server is not None),
            *_options("--steps", [steps]),
            *_options("--seed", [seed]),
            *_options("--tmux", [None if tmux is None else tmux_version(tmux)]),
            *self._sandbox_options(server, mounts),
            *["--no-baseline"] * (not baseline),
        ]
        out = await self._run(ctx, "explore", words)
        return await self._answer(ctx, lambda: answers.exploration(self._folder, out))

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
        bug_report: Annotated[bool, Field(description="Add one, with a reproduction.")] = False,
    ) -> Annotated[CallToolResult, answers.Explanation]:
        """Say what was asked and answered, what tmux saw, which rule that breaks, and the rerun."""
        place = self._folder.run(run)
        return await self._answer(
            ctx, lambda: answers.explanation(self._folder, place, finding, bug_report)
        )

    async def show_coverage(
        self, ctx: Call, run: RunName = None, port: PortName = None
    ) -> Annotated[CallToolResult, overviews.Coverages]:
        """Say which of a server's tools and arguments a run judged, and why not the others."""
        place = self._folder.run(run)
        return await self._answer(ctx, lambda: overviews.coverage(self._folder, place, port))

    async def compare_runs(
        self,
        ctx: Call,
        before: Annotated[str, Field(description="The older run's folder.")],
        after: RunName = None,
        old: Annotated[str | None, Field(description="Only this PORT[@VERSION] before.")] = None,
        new: Annotated[str | None, Field(description="Only this PORT[@VERSION] after.")] = None,
    ) -> Annotated[CallToolResult, overviews.Comparison]:
        """List the regressions, fixes and other changes between two runs."""
        first, second = self._folder.run(before), self._folder.run(after)
        if first is None or second is None:
            raise UsageError(answers.NO_RUN)
        return await self._answer(
            ctx, lambda: overviews.comparison(self._folder, first, second, old, new)
        )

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
        out = self._folder.new_run("preview")
        return await self._adapt(ctx, [*words, f"--out={out}"], out)

    async def generate_adapter(
        self,
        ctx: Call,
        server: Server,
        out: Annotated[str, Field(description="The folder to write port.toml in.")],
        previous: Annotated[
            str | None, Field(description="An adapter or a port to revise.")
        ] = None,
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
            *_options("--previous", [previous and self._folder.to_revise(previous)]),
            *_options("--agent", [self._agent] * use_agent),
            *self._sandbox_options(server, mounts),
        ]
        return await self._adapt(ctx, words)

    async def preview_pikchr(
        self, ctx: Call, source: Annotated[str, Field(description=_SOURCE)], scale: Scale = 1
    ) -> Annotated[CallToolResult, pictures.Picture]:
        """Draw Pikchr source as a PNG, and list what overlaps in it."""
        return await self._answer(ctx, lambda: pictures.preview(source, scale))

    async def generate_pikchr(
        self,
        ctx: Call,
        description: Annotated[
            str,
            Field(max_length=pictures.MOST_DESCRIPTION, description="What to draw, or to change."),
        ],
        previous_pikchr: Annotated[str, Field(description=f"A drawing to revise. {_SOURCE}")] = "",
        scale: Scale = 1,
    ) -> Annotated[CallToolResult, pictures.Generated]:
        """Have the agent that the user set up write a diagram in Pikchr, and draw it."""
        if not description.strip():
            raise UsageError("The description is empty.", "Say what to draw, or what to change.")
        require_small(previous_pikchr)
        if not self._agent:
            raise UsageError(
                "This server has no agent.",
                "Write the source yourself and call preview_pikchr, "
                "or have the user start `conform serve` with --agent.",
            )
        require_extra()
        job = {
            "agent": command_words(self._agent, "--agent"),
            "description": description,
            "previous": previous_pikchr,
            "scale": scale,
        }
        # In a file, since a command line cannot hold every text.
        with tempfile.NamedTemporaryFile("w", prefix="conform-", suffix=".json") as file:
            json.dump(job, file)
            file.flush()
            done = await self._work.do("harness.cli.pikchr_job", [file.name], ctx.report_progress)
        if done.status:
            raise done.error
        return await self._answer(ctx, lambda: pictures.generated(json.loads(done.stdout), scale))

    async def _run(self, ctx: Call, command: Literal["run", "explore"], words: list[str]) -> Path:
        out = self._folder.new_run(command)
        module = f"harness.cli.sandboxed_{command}"
        done = await self._work.do(module, [*words, f"--out={out}"], ctx.report_progress, out)
        if done.status:
            raise done.error
        return out

    def _sandbox_options(self, server: str | None, mounts: Iterable[str]) -> list[str]:
        words = [f"--isolation={self._isolation}", *_options("--server", [server])]
        if server is not None:
            self._folder.check_server(command_words(server, "server"))
        return words + _options("--mount", self._folder.mounts(mounts))

    async def _adapt(
        self, ctx: Call, words: list[str], new_run: Path | None = None
    ) -> CallToolResult:
        command = ["adapt", "--json", *words]
        done = await self._work.do("harness", command, ctx.report_progress, new_run)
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
