"""Speak the Agent Client Protocol to a coding agent, which lives for one turn at a time."""

import asyncio
import contextlib
import logging
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

import acp
from acp import schema
from acp.client.connection import ClientSideConnection

from harness import __version__
from harness.support import guard, limits
from harness.support.errors import ConformError
from harness.support.files import read_text, write_atomic
from harness.support.text import fold

_HARMLESS_KINDS = ("read", "edit", "search")
_EXIT_SECONDS = 2


@dataclass
class _ToolCall:
    """What the agent has said so far about one of its own tool calls."""

    kind: str | None = None
    paths: list[str] = field(default_factory=list)


class _Client:
    """Answers the agent's requests. It may read and edit in its folder, and do nothing else."""

    def __init__(self, folder: Path) -> None:
        self.said: list[str] = []
        self._folder = folder.resolve()
        self._calls: dict[str, _ToolCall] = {}

    def _is_in_folder(self, path: str) -> bool:
        return (self._folder / path).resolve().is_relative_to(self._folder)

    def _path_in_folder(self, path: str) -> Path:
        if not self._is_in_folder(path):
            raise acp.RequestError.invalid_params({"path": "it is outside the working folder"})
        return self._folder / path

    def _merge(self, update: Any) -> _ToolCall:
        """The call as it is known after this update, which may hold only what is new."""
        call = self._calls.setdefault(update.tool_call_id, _ToolCall())
        call.kind = update.kind or call.kind
        if update.locations is not None:
            call.paths = [place.path for place in update.locations]
        return call

    async def session_update(self, update: Any, **_: Any) -> None:
        if isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            self._merge(update)
        elif isinstance(update, schema.AgentMessageChunk):
            self.said.append(getattr(update.content, "text", ""))

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        call = self._merge(tool_call)
        is_inside = call.paths and all(map(self._is_in_folder, call.paths))
        answers = ["reject_once", "reject_always"]
        if is_inside and call.kind in _HARMLESS_KINDS:
            # Never `allow_always`: it would also cover later calls, outside the folder.
            answers.insert(0, "allow_once")
        for kind in answers:
            for option in options:
                if option.kind == kind:
                    chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                    return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def read_text_file(
        self, path: str, line: int | None = None, limit: int | None = None, **_: Any
    ) -> schema.ReadTextFileResponse:
        if not self._path_in_folder(path).exists():  # an agent may look before it creates
            raise acp.RequestError.resource_not_found(path)
        first = (line or 1) - 1  # the protocol counts lines from 1
        lines = read_text(self._path_in_folder(path)).splitlines(keepends=True)[first:]
        return schema.ReadTextFileResponse(content="".join(lines[:limit]))

    async def write_text_file(self, path: str, content: str, **_: Any) -> None:
        write_atomic(self._path_in_folder(path), content)


# What to say to an agent, once it has been started and greeted.
Talk = Callable[[ClientSideConnection, schema.AgentCapabilities], Awaitable[None]]


async def _after_greeting(
    talk: Talk, agent: ClientSideConnection, hello: schema.InitializeResponse
) -> None:
    if hello.protocol_version != acp.PROTOCOL_VERSION:
        raise ConformError(
            f"The agent speaks version {hello.protocol_version} of the Agent Client Protocol, "
            f"and we speak {acp.PROTOCOL_VERSION}; use another release of it."
        )
    try:
        await talk(agent, hello.agent_capabilities or schema.AgentCapabilities())
    except acp.RequestError as error:
        if error.code != acp.RequestError.auth_required().code:
            raise
        ways = [f"{way.name} {way.description or ''}".strip() for way in hello.auth_methods or []]
        message = "The agent needs you to log in to it first."
        if ways:
            message += f" It offers: {fold('; '.join(ways), 300)}"
        raise ConformError(message) from None


def _last_line(stderr: IO[bytes]) -> str:
    stderr.seek(0)
    return stderr.read()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]


class Agent:
    """A coding agent. Its process is started for each turn, and ended after it."""

    def __init__(
        self, command: tuple[str, ...], folder: Path, if_late: str = "raise --seconds"
    ) -> None:
        self._if_late = if_late
        self._command = command
        self._folder = folder
        self._client = _Client(folder)
        self._session: str | None = None  # only while the agent could resume it
        self._can_delete = False

    def turn(self, opening: str, follow_up: str, deadline: float) -> str:
        """What the agent says to `follow_up` if it can resume, and otherwise to `opening`."""

        async def talk(agent: ClientSideConnection, capabilities: schema.AgentCapabilities) -> None:
            self._can_delete = (
                getattr(capabilities.session_capabilities, "delete", None) is not None
            )
            session = await self._resumed(agent)
            text = follow_up
            if session is None:
                new = await agent.new_session(cwd=str(self._folder), mcp_servers=[])
                session = new.session_id
                text = opening
            self._session = session if capabilities.load_session else None
            self._client.said.clear()  # loading a session replays it
            prompt = schema.TextContentBlock(type="text", text=text)
            stopped = (await agent.prompt(session_id=session, prompt=[prompt])).stop_reason
            if self._can_delete and not capabilities.load_session:
                with contextlib.suppress(acp.RequestError):
                    await agent.delete_session(session_id=session)
            if stopped != "end_turn":
                raise ConformError(f"The agent stopped before it had answered: {stopped}.")

        self._run(talk, deadline)
        return "".join(self._client.said)

    def forget(self, deadline: float) -> None:
        """Have the agent delete the conversation, if it keeps one and can."""

        async def talk(agent: ClientSideConnection, _: schema.AgentCapabilities) -> None:
            await agent.delete_session(session_id=str(self._session))

        if self._session and self._can_delete:
            self._run(talk, deadline)

    async def _resumed(self, agent: ClientSideConnection) -> str | None:
        """The id of the last turn's session, if the agent could load it again."""
        if self._session:
            with contextlib.suppress(acp.RequestError):
                folder = str(self._folder)
                await agent.load_session(cwd=folder, session_id=self._session, mcp_servers=[])
                return self._session
        return None

    def _run(self, talk: Talk, deadline: float) -> None:
        logging.disable()  # the library logs a traceback for every line that is not its protocol
        with tempfile.TemporaryFile() as stderr:
            try:
                asyncio.run(
                    asyncio.wait_for(self._converse(talk, stderr), deadline - time.monotonic())
                )
            except TimeoutError:
                raise ConformError(f"The agent ran out of time; {self._if_late}.") from None
            except (acp.RequestError, OSError, ValueError) as error:
                cause = str(error)
                if last_line := _last_line(stderr):
                    cause += f": {last_line}"
                cause = " ".join(cause.split())
                raise ConformError(f"The agent failed: {fold(cause, 300)}") from None
            finally:
                logging.disable(logging.NOTSET)

    async def _converse(self, talk: Talk, stderr: IO[bytes]) -> None:
        # The guard ends the agent and all its children when this pipe closes, however we end.
        watched, lifeline = os.pipe()
        with os.fdopen(watched, "rb"), os.fdopen(lifeline, "wb") as held:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", guard.__file__, "--lifeline", str(watched)),
                *self._command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                cwd=self._folder,
                pass_fds=[watched],
                start_new_session=True,
                limit=limits.LINE_BYTES,
            )
            agent = acp.connect_to_agent(
                cast(acp.Client, self._client), process.stdin, process.stdout
            )
            try:
                files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
                hello = await agent.initialize(
                    protocol_version=acp.PROTOCOL_VERSION,
                    client_capabilities=schema.ClientCapabilities(fs=files),
                    client_info=schema.Implementation(name="libtmux-conform", version=__version__),
                )
                await _after_greeting(talk, agent, hello)
                await self._let_it_finish(process)
            finally:
                held.close()
                with contextlib.suppress(OSError):
                    await agent.close()
                await process.communicate()

    async def _let_it_finish(self, process: asyncio.subprocess.Process) -> None:
        """Give the agent a moment to exit by itself, since it may save its session only then."""
        assert process.stdin
        process.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
