"""Carries the SDK's requests for one conversation over the guarded outbound client, within fixed bounds."""

import asyncio
import json
import re
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import Any

import httpx2
from pydantic_core import from_json

from wicketgate.deadline import Deadline
from wicketgate.outbound import Outbound, OutboundError, Response
from wicketgate_servers.logins import Login

LARGEST_REPLY_BYTES = 4 * 1024 * 1024
"""Over all of a conversation's replies."""
# The SDK works on each event of a stream, so a flood of small ones would take longer than its bytes suggest.
_MOST_STREAM_LINES = 10_000
_SECONDS_TO_PART = 1
# With any other status, even one in the 400s, a server may be reporting on work that it has begun.
_COME_BEFORE_ANY_EFFECT = (301, 302, 307, 308, 401, 403, 404, 405, 406, 407, 413, 415, 429)
_SET_BY_THE_OUTBOUND_CLIENT = ("host", "content-length", "connection", "user-agent", "cookie")


class Stopped(Exception):
    """The conversation cannot go on. Its text is ours."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Link(httpx2.AsyncBaseTransport):
    """It reaches only the server's own URL, and sends at most one `tools/call`."""

    def __init__(self, outbound: Outbound, login: Login, deadline: Deadline, before_call: Callable[[], None]) -> None:
        self._outbound = outbound
        self._login = login
        self._deadline = deadline
        self._before_call = before_call
        self._received, self._lines_left = bytearray(), _MOST_STREAM_LINES
        self._call: tuple[object, int] | None = None
        """Its ID, and how many bytes had come before it."""
        self.call_may_have_run = False
        self.refused_a_request = False
        """The server asked for something, and the SDK told it that we have no such thing."""
        self.failure: Exception | None = None
        self.on_failure: Callable[[], None] = lambda: None

    @property
    def call_was_begun(self) -> bool:
        return self._call is not None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # A stream of the server's own messages is of no use to one call. Resuming a reply's stream is.
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)
        body = await request.aread()
        message = json.loads(body) if body else {}
        self.refused_a_request |= "error" in message
        is_parting = request.method == "DELETE" or message.get("method") == "notifications/cancelled"
        try:
            return await self._send(request, body, is_call=message.get("method") == "tools/call", is_parting=is_parting)
        except Exception as error:
            if is_parting:
                return httpx2.Response(202)
            raise self.fail(error) from None

    async def _send(self, request: httpx2.Request, body: bytes, *, is_call: bool, is_parting: bool) -> httpx2.Response:
        given = {name: text for name, text in request.headers.items() if name not in _SET_BY_THE_OUTBOUND_CLIENT}
        url, headers = self._login.added_to(request.method, given | {"accept-encoding": "identity"}, body or None)
        if is_call:
            if self._call:
                raise Stopped("it would have to be sent the call again")
            self._before_call()
            self._call, self.call_may_have_run = (json.loads(body)["id"], len(self._received)), True
        reply = _Reply(self)
        deadline = Deadline.after(_SECONDS_TO_PART) if is_parting else self._deadline
        reply.start(
            lambda: self._outbound.send(
                request.method,
                url,
                headers=headers,
                body=body or None,
                deadline=deadline,
                max_bytes=LARGEST_REPLY_BYTES,
                keep_alive=True,
                listener=reply,
            )
        )
        try:
            status, lines = await reply.await_head()
        except OutboundError as error:
            self.call_may_have_run &= error.sent or not is_call
            raise
        self.call_may_have_run &= not (is_call and status in _COME_BEFORE_ANY_EFFECT)
        # The bodies of these quote credentials. Other errors may hold an answer in the protocol, which the SDK reads.
        if 300 <= status < 400 or status in (401, 403, 407, 429):
            await reply.aclose()
            raise Stopped(f"it answered HTTP {status}" + ", a redirect, which is not followed" * (status < 400), status)
        kept = [(name, text) for name, text in lines if name.lower() in ("content-type", "mcp-session-id")]
        return httpx2.Response(status, headers=kept, stream=reply)

    def count(self, data: bytes, *, is_stream: bool) -> None:
        self._received += data
        self._lines_left -= max(data.count(b"\n"), data.count(b"\r")) * is_stream
        if len(self._received) > LARGEST_REPLY_BYTES:
            raise Stopped(f"its reply is larger than {LARGEST_REPLY_BYTES:,} bytes")
        if self._lines_left < 0:
            raise Stopped(f"its stream has more than {_MOST_STREAM_LINES:,} lines")

    def call_was_answered_by_an_error(self) -> bool:
        """The SDK raises the same type for a server's error as for its own, such as a stream that ends too soon."""
        if self._call is None:
            return False
        call_id, start = self._call
        reply = bytes(self._received[start:])
        events = (b"\n".join(re.findall(rb"(?m)^data:(.*)", event)) for event in re.split(rb"\r?\n\r?\n", reply))
        for text in (reply, *events):
            with suppress(ValueError, TypeError, KeyError):
                message = from_json(text)
                if message["id"] == call_id and message["error"]:
                    return True
        return False

    def fail(self, error: Exception) -> httpx2.TransportError:
        self.failure = self.failure or error
        self.on_failure()
        return httpx2.TransportError("The link has failed")


class _Reply(httpx2.AsyncByteStream):
    """Passes a reply from the thread that reads it to the event loop."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._loop = asyncio.get_running_loop()
        self._arrived: asyncio.Queue[Any] = asyncio.Queue()
        self._hang_up: Callable[[], None] | None = None
        self._has_ended = self._is_stream = False

    def start(self, send: Callable[[], Response]) -> None:
        threading.Thread(target=self._receive, args=(send,), daemon=True).start()

    def _receive(self, send: Callable[[], Response]) -> None:
        end: Exception | None = None
        try:
            whole = send()
            if self._hang_up is None:  # It was compressed, so none of it has been passed on yet.
                self.head(whole.status, whole.header_lines, lambda: None)
                self.chunk(whole.body)
        except Exception as error:
            end = error
        self._has_ended = True
        self._pass_on(end)

    def head(self, status: int, header_lines: Sequence[tuple[str, str]], hang_up: Callable[[], None]) -> None:
        self._hang_up = hang_up
        self._is_stream = any("text/event-stream" in text.lower() for _, text in header_lines)
        self._pass_on((status, header_lines))

    def chunk(self, data: bytes) -> None:
        self._pass_on(data)

    def _pass_on(self, item: object) -> None:
        with suppress(RuntimeError):  # The conversation is over.
            self._loop.call_soon_threadsafe(self._arrived.put_nowait, item)

    async def await_head(self) -> tuple[int, Sequence[tuple[str, str]]]:
        if isinstance(first := await self._arrived.get(), Exception):
            raise first
        return first[0], first[1]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while (item := await self._arrived.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                self._link.count(item, is_stream=self._is_stream)
                yield item
        except (OutboundError, Stopped) as error:
            raise self._link.fail(error) from None

    async def aclose(self) -> None:
        if self._hang_up and not self._has_ended:
            self._hang_up()
