"""Connect with the official `mcp` client. It runs outside the sandbox, through a tunnel."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

import anyio
from mcp import Client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from harness.conductor.connection import Connection
from harness.conductor.probes.asking import harmless_call
from harness.conductor.stage import Stage
from harness.support import limits
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.text import fold

_POLL_SECONDS = 0.01
logging.getLogger("mcp").addHandler(logging.NullHandler())  # what it objects to is in the recording


class _PatientLoop(asyncio.SelectorEventLoop):
    """An event loop whose clock can be stopped.

    The client takes a server that is slow to answer for an older one, so a start must not count.
    """

    _stopped_for = 0.0

    def time(self) -> float:
        return super().time() - self._stopped_for

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._stopped_for += time.monotonic() - began


@contextlib.asynccontextmanager
async def _tunnel(server: Connection, loop: _PatientLoop) -> AsyncIterator[tuple[Any, Any]]:
    """A transport for the client. All goes through `server`, so that it is recorded."""
    to_client, incoming = anyio.create_memory_object_stream[Any](limits.STDOUT_LINES)
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](16)

    async def carry_requests() -> None:
        async for each in from_client:
            text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            with loop.stopped():
                sent = server.send(json.loads(text), label="official", optional=True)
                # The server may still be starting. Wait here, while the client's clock is stopped.
                if sent and not server.conversation.heard:
                    server.await_rest()

    async def carry_replies() -> None:
        carried = 0
        async with to_client:
            while True:
                server.collect(0)
                for heard in server.conversation.heard[carried:]:
                    carried += 1
                    if message := _for_the_client(heard.message):
                        await to_client.send(message)
                if server.ended:
                    return
                await anyio.sleep(_POLL_SECONDS)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(carry_requests)
        tasks.start_soon(carry_replies)
        yield incoming, outgoing
        tasks.cancel_scope.cancel()


def _for_the_client(message: Json) -> SessionMessage | None:
    """A message from the server, as the client reads it. None if the client is not to get it."""
    if "method" in message and "id" in message:
        return None  # the connection has answered the server's own requests
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_python(message, by_name=False))
    except ValueError:
        return None  # the client's own transport drops these too


async def _use(stage: Stage, server: Connection, loop: _PatientLoop) -> None:
    """Each thing that the client sets about is noted first, so that a failure has a place."""
    with anyio.fail_after(server.startup_seconds + server.call_seconds) as deadline:

        def begin(doing: str) -> None:
            stage.observe(doing=doing)
            deadline.deadline = loop.time() + server.call_seconds

        stage.observe(doing="connect")
        async with Client(_tunnel(server, loop)) as client:
            stage.observe(revision=client.protocol_version)
            tools: dict[str, Json] = {}
            cursor = None
            for _ in range(limits.PAGES):
                begin("list the tools")
                page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: tool.model_dump(by_alias=True) for tool in page.tools}
                if (cursor := page.next_cursor) is None:
                    break
            else:
                server.log.overflow = f"more than {limits.PAGES} pages of tools/list"
                return
            if params := harmless_call(stage, tools):
                begin(f"call {params['name']}")
                await client.call_tool(params["name"], params["arguments"])
            if client.server_capabilities.resources:
                begin("list the resources")
                await client.list_resources()
            if client.server_capabilities.prompts:
                begin("list the prompts")
                await client.list_prompts()


def client(stage: Stage) -> None:
    """Connect with every setting at its default, list what is offered, and call one tool."""
    loop = _PatientLoop()
    try:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(_use(stage, stage.spawn(), loop))
    except Exception as raised:  # whatever the client raises is the finding
        error: BaseException = raised
        # Each task group wraps the error in one more group.
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConformError):
            raise error from None
        stage.observe(error=type(error).__name__, detail=fold(str(error), 1000))
