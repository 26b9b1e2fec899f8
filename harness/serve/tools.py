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
from harness.model.stored import from_json, to_json
from harness.serve import answers, facts, overviews, pictures
from harness.serve.folder import Folder, tmux_version
from harness.serve.process_pool import ProcessPool
from harness.serve.sketch_job import SketchJob, SketchResult
from harness.serve.views import ToolAnswer, present
from harness.support.errors import UsageError, did_you_mean
from harness.support.words import command_words

CallContext = Context[Any, Any]
_SERVER = "A command that starts a stdio server. It runs in a sandbox, with no network."
ServerCommand = Annotated[str, Field(description=_SERVER)]
Mounts = Annotated[tuple[str, ...], Field(description="More paths for it to see, read-only.")]
RunName = Annotated[str | None, Field(description="A run's folder. The latest by default.")]
_FAULT = (
    "A fault's name, as show_matrix gives it. The run's worst fault by default. "
    "If several ports have a fault of that name, write PORT:NAME or PORT@VERSION:NAME."
)
FaultName = Annotated[str | None, Field(description=_FAULT)]
PortName = Annotated[str | None, Field(description="Only this PORT or PORT@VERSION.")]
Scale = Annotated[float, Field(ge=LEAST_SCALE, le=MOST_SCALE, description="Of the PNG.")]
_PORT = "PORT[@VERSION], `reference`, or an adapter's folder."
_SOURCE = f"Pikchr, of at most {MOST_SOURCE_BYTES:,} bytes."


def _option(flag: str, value: object) -> str:
    """An option and its value as one word, so that no value can be taken for an option."""
    word = f"{flag}={value}"
    if "\0" in word:
        raise UsageError(f"A value for {flag} holds a NUL character.", "Leave it out.")
    return word


class ServedTools:
    """Each public method is a tool, which `build_server` registers.

    A tool checks what the caller names against the Folder. It then reads a run, or has a child
    process do the work of a `conform` command and reads the run that it wrote.
    """

    def __init__(
        self, folder: Folder, pool: ProcessPool, isolation: str, agent: str | None
    ) -> None:
        self._folder = folder
        self._pool = pool
        self._isolation = isolation
        self._agent = agent
        self.drawings: dict[str, str] = {}  # the last one, by the address of its view

    async def list_ports(self, ctx: CallContext) -> Annotated[CallToolResult, facts.PortListFacts]:
        """List the ports of libtmux's MCP server, and the areas of the contract."""
        return await self._answer(ctx, answers.ports)

    async def list_scenarios(
        self,
        ctx: CallContext,
        pattern: Annotated[str, Field(description="An area, or a glob such as *split*.")] = "*",
        offset: Annotated[int, Field(ge=0, description="How many to skip.")] = 0,
    ) -> Annotated[CallToolResult, facts.ScenarioListFacts]:
        """List the contract's scenarios with their titles, a page at a time."""
        chosen = self._folder.scenario(pattern)
        return await self._answer(ctx, lambda: overviews.scenarios(chosen, offset))

    async def run_conformance(
        self,
        ctx: CallContext,
        ports: Annotated[list[str], Field(min_length=1, description=_PORT)],
        scenarios: Annotated[
            tuple[str, ...], Field(description="Globs such as wait/*. All take minutes a port.")
        ] = (),
        tmux: Annotated[tuple[str, ...], Field(description="Versions such as 3.6a.")] = (),
        protocols: Annotated[tuple[str, ...], Field(description=", ".join(REVISIONS))] = (),
        server: Annotated[str | None, Field(description=f"For one port. {_SERVER}")] = None,
        mounts: Mounts = (),
        baseline: Annotated[bool, Field(description="Excuse known failures.")] = True,
    ) -> Annotated[CallToolResult, facts.MatrixFacts]:
        """Run scenarios on ports, each in a sandbox, and judge the answers against tmux."""
        for revision in sorted(protocols):
            if revision not in REVISIONS:
                advice = did_you_mean(revision, REVISIONS)
                raise UsageError(f"Unknown revision {revision!r}.", advice)
        words = [self._folder.port(name, server_given=server is not None) for name in ports]
        for pattern in scenarios:
            words.append(_option("--scenario", self._folder.scenario(pattern)))
        for version in tmux:
            words.append(_option("--tmux", tmux_version(version)))
        for revision in protocols:
            words.append(_option("--protocol", revision))
        words += self._sandbox_options(server, mounts)
        if not baseline:
            words.append("--no-baseline")
        out = await self._run(ctx, "run", words)
        return await self._answer(ctx, lambda: answers.matrix(self._folder, out))

    async def explore_port(
        self,
        ctx: CallContext,
        port: Annotated[str, Field(description=_PORT)],
        steps: Annotated[int, Field(ge=1, description="How many calls and outside changes.")] = 200,
        seed: Annotated[int | None, Field(ge=0, description="A new one by default.")] = None,
        tmux: Annotated[str | None, Field(description="A version such as 3.6a.")] = None,
        server: Annotated[str | None, Field(description=_SERVER)] = None,
        mounts: Mounts = (),
        baseline: Annotated[bool, Field(description="Excuse known failures.")] = True,
    ) -> Annotated[CallToolResult, facts.ExplorationFacts]:
        """Play random sequences of calls on a port, and shrink each failure to a scenario file."""
        words = [self._folder.port(port, server_given=server is not None)]
        words.append(_option("--steps", steps))
        if seed is not None:
            words.append(_option("--seed", seed))
        if tmux is not None:
            words.append(_option("--tmux", tmux_version(tmux)))
        words += self._sandbox_options(server, mounts)
        if not baseline:
            words.append("--no-baseline")
        out = await self._run(ctx, "explore", words)
        return await self._answer(ctx, lambda: answers.exploration(self._folder, out))

    async def show_matrix(
        self, ctx: CallContext, run: RunName = None, port: PortName = None
    ) -> Annotated[CallToolResult, facts.MatrixFacts]:
        """Show a run's ports by areas, and its findings."""
        run_folder = self._folder.run(run)
        return await self._answer(ctx, lambda: answers.matrix(self._folder, run_folder, port))

    async def show_replay(
        self,
        ctx: CallContext,
        run: RunName = None,
        port: PortName = None,
        scenario: Annotated[str | None, Field(description="By default one that failed.")] = None,
    ) -> Annotated[CallToolResult, facts.ReplayFacts]:
        """Show one scenario step by step: each call, its answer, and how tmux then stood."""
        run_folder = self._folder.run(run)
        return await self._answer(
            ctx, lambda: answers.replay(self._folder, run_folder, port, scenario)
        )

    async def explain_finding(
        self,
        ctx: CallContext,
        finding: FaultName = None,
        run: RunName = None,
        bug_report: Annotated[bool, Field(description="Add one, with a reproduction.")] = False,
    ) -> Annotated[CallToolResult, facts.ExplanationFacts]:
        """Explain one fault: the call, what tmux saw, the broken rule, and how to run it again."""
        run_folder = self._folder.run(run)
        return await self._answer(
            ctx, lambda: answers.explanation(self._folder, run_folder, finding, bug_report)
        )

    async def show_coverage(
        self, ctx: CallContext, run: RunName = None, port: PortName = None
    ) -> Annotated[CallToolResult, facts.CoverageFacts]:
        """Say which of a server's tools and arguments a run judged, and why not the others."""
        run_folder = self._folder.run(run)
        return await self._answer(ctx, lambda: overviews.coverage(self._folder, run_folder, port))

    async def compare_runs(
        self,
        ctx: CallContext,
        before: Annotated[str, Field(description="The older run's folder.")],
        after: RunName = None,
        old: Annotated[str | None, Field(description="Only this PORT[@VERSION] before.")] = None,
        new: Annotated[str | None, Field(description="Only this PORT[@VERSION] after.")] = None,
    ) -> Annotated[CallToolResult, facts.ComparisonFacts]:
        """List the regressions, fixes and other changes between two runs."""
        first = self._folder.run(before)
        second = self._folder.run(after)
        if first is None or second is None:
            raise UsageError(answers.NO_RUN)
        return await self._answer(
            ctx, lambda: overviews.comparison(self._folder, first, second, old, new)
        )

    async def preview_adapter(
        self,
        ctx: CallContext,
        adapter: Annotated[str, Field(description="A folder with a port.toml.")],
        server: ServerCommand,
        mounts: Mounts = (),
    ) -> Annotated[CallToolResult, facts.AdapterFacts]:
        """Load an adapter, check it against a server's tools, and run the examples with it."""
        words = [_option("--check", self._folder.adapter(adapter))]
        words += self._sandbox_options(server, mounts)
        out = self._folder.new_run("preview")
        return await self._adapt(ctx, [*words, _option("--out", out)], out)

    async def generate_adapter(
        self,
        ctx: CallContext,
        server: ServerCommand,
        out: Annotated[str, Field(description="The folder to write port.toml in.")],
        previous: Annotated[
            str | None, Field(description="An adapter or a port to revise.")
        ] = None,
        mounts: Mounts = (),
        use_agent: Annotated[
            bool, Field(description="Let the agent that the user set up repair what is left.")
        ] = False,
    ) -> Annotated[CallToolResult, facts.AdapterFacts]:
        """Draft an adapter for a server by trying its tools against tmux, and validate it."""
        if use_agent and not self._agent:
            raise UsageError(
                "This server has no agent.",
                "Leave out use_agent, or have the user start `conform serve` with --agent.",
            )
        words = [_option("--out", self._folder.writable(out))]
        if previous:
            words.append(_option("--previous", self._folder.to_revise(previous)))
        if use_agent:
            words.append(_option("--agent", self._agent))
        words += self._sandbox_options(server, mounts)
        return await self._adapt(ctx, words)

    async def preview_pikchr(
        self, ctx: CallContext, source: Annotated[str, Field(description=_SOURCE)], scale: Scale = 1
    ) -> Annotated[CallToolResult, facts.PictureFacts]:
        """Draw Pikchr source as a PNG, and list what overlaps in it."""
        return await self._answer(ctx, lambda: pictures.preview(source, scale))

    async def generate_pikchr(
        self,
        ctx: CallContext,
        description: Annotated[
            str,
            Field(max_length=pictures.MOST_DESCRIPTION, description="What to draw, or to change."),
        ],
        previous_pikchr: Annotated[str, Field(description=f"A drawing to revise. {_SOURCE}")] = "",
        scale: Scale = 1,
    ) -> Annotated[CallToolResult, facts.GeneratedPictureFacts]:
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
        agent = list(command_words(self._agent, "--agent"))
        job = SketchJob(agent, description, previous_pikchr, scale)
        # The job goes in a file, since a command line cannot hold every text.
        with tempfile.NamedTemporaryFile("w", prefix="conform-", suffix=".json") as file:
            json.dump(to_json(job), file)
            file.flush()
            module = "harness.cli.pikchr_job"
            finished = await self._pool.run_module(module, [file.name], ctx.report_progress)
        if finished.status != 0:
            raise finished.error
        result = from_json(json.loads(finished.stdout), SketchResult)
        return await self._answer(ctx, lambda: pictures.generated(result, scale))

    async def _run(
        self, ctx: CallContext, command: Literal["run", "explore"], words: list[str]
    ) -> Path:
        """Run `conform run` or `conform explore` in a sandbox, and give the new run's folder."""
        out = self._folder.new_run(command)
        module = f"harness.cli.sandboxed_{command}"
        words = [*words, _option("--out", out)]
        finished = await self._pool.run_module(module, words, ctx.report_progress, out)
        if finished.status != 0:
            raise finished.error
        return out

    def _sandbox_options(self, server: str | None, mounts: Iterable[str]) -> list[str]:
        words = [_option("--isolation", self._isolation)]
        if server is not None:
            words.append(_option("--server", server))
            self._folder.check_server(command_words(server, "server"))
        for mount in self._folder.mounts(mounts):
            words.append(_option("--mount", mount))
        return words

    async def _adapt(
        self, ctx: CallContext, words: list[str], new_run: Path | None = None
    ) -> CallToolResult:
        command = ["adapt", "--json", *words]
        finished = await self._pool.run_module("harness", command, ctx.report_progress, new_run)
        # A faulty adapter gives a status other than 0 too, but its outcome is still printed.
        if not finished.stdout.strip():
            raise finished.error
        outcome = facts.AdapterFacts.model_validate(json.loads(finished.stdout))
        result = await self._answer(ctx, lambda: answers.adapter(self._folder, outcome))
        result.is_error = outcome.status == "invalid"
        return result

    async def _answer(
        self, ctx: CallContext, make_answer: Callable[[], ToolAnswer]
    ) -> CallToolResult:
        """Make the answer, keep its drawing for the view, and present it as this client needs."""
        # In a thread, since a large run takes a while to read and pings must be answered meanwhile.
        answer = await anyio.to_thread.run_sync(make_answer)
        if answer.drawing is not None:
            self.drawings[answer.address] = answer.drawing
        return present(answer, ctx.client_capabilities)
