"""One conversation with one server, on the SDK's client. Nothing of it, such as a session, is kept for the next."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from wicketgate import __version__
from wicketgate.deadline import Deadline
from wicketgate_servers.link import LARGEST_REPLY_BYTES, Link, Stopped
from wicketgate_servers.lock import Definition

AnswerT = TypeVar("AnswerT")

MOST_TOOLS = 2000
_MOST_PAGES = 200
# A server of 2025 goes on with a call until it is told to stop.
_SECONDS_TO_CANCEL = 0.25

# The SDK logs replies that it cannot parse, and a server may echo its credential in one.
for _name in ("client", "mcp.client", "mcp.shared"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def list_tools(url: str, link: Link, deadline: Deadline) -> tuple[str, list[Definition]]:
    """The version of the protocol that the server speaks, and all its tools."""

    async def ask(client: Client) -> tuple[str, list[Definition]]:
        tools: list[Definition] = []
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            if not (cursor := page.next_cursor) and len(tools) <= MOST_TOOLS:
                return client.protocol_version, tools
        raise Stopped(f"it lists more than {MOST_TOOLS:,} tools or {_MOST_PAGES} pages")

    return _converse(url, link, deadline, "auto", {}, ask)


def call_tool(
    url: str, link: Link, deadline: Deadline, protocol: str, definition: Definition, arguments: dict[str, Any]
) -> types.CallToolResult | types.InputRequiredResult:
    async def ask(client: Client) -> types.CallToolResult | types.InputRequiredResult:
        # Not `client.call_tool`, which lists the server's tools and repeats a call as it sees fit.
        seconds = max(0, deadline.remaining - _SECONDS_TO_CANCEL)
        return await client.session.call_tool(definition["name"], arguments, seconds, allow_input_required=True)

    if protocol not in MODERN_PROTOCOL_VERSIONS:
        return _converse(url, link, deadline, "legacy", {}, ask)
    mirrored = mcp_param_headers(x_mcp_header_map(definition["inputSchema"]), arguments)
    return _converse(url, link, deadline, protocol, mirrored, ask)


def _converse(
    url: str,
    link: Link,
    deadline: Deadline,
    mode: str,
    headers: dict[str, str],
    ask: Callable[[Client], Awaitable[AnswerT]],
) -> AnswerT:
    """Raises the link's failure, the server's MCPError, or Stopped."""
    answers: list[AnswerT] = []

    async def talk() -> None:
        http = httpx2.AsyncClient(transport=link, headers=headers, timeout=None, trust_env=False)
        transport = streamable_http_client(url, http_client=http, max_sse_event_size=LARGEST_REPLY_BYTES)
        us = types.Implementation(name="wicketgate", version=__version__)
        with anyio.move_on_after(deadline.remaining) as scope:
            link.on_failure = scope.cancel
            async with (
                http,
                Client(transport, mode=mode, client_info=us, cache=None, validate_tool_results=False) as client,
            ):
                # Kept at once, so that a failure to part well cannot lose it.
                answers.append(await ask(client))

    raised: BaseException | None = None
    try:
        anyio.run(talk)
    except Exception as error:
        raised = error
    if answers:
        return answers[0]
    while isinstance(raised, BaseExceptionGroup):
        raised = raised.exceptions[0]
    if link.failure or isinstance(raised, MCPError | Stopped):
        raise link.failure or raised  # type: ignore[misc]
    # The SDK's own errors may quote the reply.
    raise Stopped("its reply does not follow the protocol" if raised else "it did not answer in time")
