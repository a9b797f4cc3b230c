"""Carries a checked request over a socket, with urllib3."""

import contextlib
import http.client
import logging
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Iterator
from functools import cached_property

from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from wicketgate.outbound.messages import Destination, OutboundError, Request, Response

_CONNECT_SECONDS = 4
# Servers commonly drop an idle connection after 5 s. Reusing one at that moment would leave a request's fate unknown.
_IDLE_SECONDS = 3
_READABLE_ENCODINGS = ("identity", "gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_MOST_GZIP_MEMBERS = 1000

# It logs malformed response headers whole, and a server may echo a secret there.
logging.getLogger("urllib3.connection").disabled = True


class _FinalResponse(http.client.HTTPResponse):
    """http.client skips status 100 only. It would take a 103 for the answer, and leave the real one unread."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, status if status >= 200 else 100, reason


class SocketTransport:
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._given_tls = tls
        self._idle: list[tuple[Destination, float, HTTPConnection]] = []
        self._lock = threading.Lock()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return self._given_tls or ssl.create_default_context()

    def __call__(self, request: Request) -> Response:
        if not request.deadline.remaining:
            raise OutboundError("timeout", "no time was left to send the request")
        connection = (request.keep_alive and self._reuse(request.destination)) or self._connect(request)
        try:
            with _cut_off_at_deadline(connection, request):
                response = _exchange(connection, request)
            if not request.deadline.remaining:
                # A body that ends when the connection closes looks complete after a cut-off.
                raise TimeoutError
        except OutboundError:
            connection.close()
            raise
        except (OSError, HTTPError, http.client.HTTPException, ValueError, zlib.error) as error:
            connection.close()
            raise _explain(error, request) from None
        if response.cut or connection.is_closed or not request.keep_alive:
            connection.close()
        else:
            with self._lock:
                self._idle.append((request.destination, time.time() + _IDLE_SECONDS, connection))
        return response

    def _reuse(self, destination: Destination) -> HTTPConnection | None:
        with self._lock:
            for entry in list(self._idle):
                place, usable_until, connection = entry
                if time.time() > usable_until or not connection.is_connected:
                    self._idle.remove(entry)
                    connection.close()
                elif place == destination:
                    self._idle.remove(entry)
                    return connection
        return None

    def _connect(self, request: Request) -> HTTPConnection:
        destination = request.destination
        try:
            seconds = max(0.01, min(_CONNECT_SECONDS, request.deadline.remaining))
            stream = socket.create_connection((destination.address, destination.port), seconds)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if destination.secure:
                stream.settimeout(max(0.01, min(_CONNECT_SECONDS, request.deadline.remaining)))
                stream = self._tls.wrap_socket(stream, server_hostname=destination.host)
        except ssl.SSLCertVerificationError:
            raise OutboundError("unreachable", f"the certificate of {destination.host} is not trusted") from None
        except OSError:
            raise OutboundError("unreachable", f"could not connect to {destination.host}") from None
        connection = HTTPConnection(destination.address, destination.port)
        connection.sock = stream
        connection.response_class = _FinalResponse
        # Never reconnect by itself: that would be without TLS.
        connection.auto_open = 0
        return connection


@contextlib.contextmanager
def _cut_off_at_deadline(connection: HTTPConnection, request: Request) -> Iterator[None]:
    """Socket timeouts restart with every byte, so only this stops a server that answers a byte at a time."""
    timer = threading.Timer(request.deadline.remaining + 0.01, _hang_up, [connection.sock])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _hang_up(stream: socket.socket) -> None:
    with contextlib.suppress(OSError):
        socket.socket.shutdown(stream, socket.SHUT_RDWR)


def _exchange(connection: HTTPConnection, request: Request) -> Response:
    connection.timeout = request.deadline.remaining + 1
    headers = {name.title(): value.encode().decode("latin-1") for name, value in request.headers.items()}
    connection.request(request.method, request.target, request.body, headers, preload_content=False)
    stream = connection.sock
    with contextlib.closing(connection.getresponse()) as reply:
        encoding = reply.headers.get("content-encoding", "").strip().lower() or "identity"
        if (
            encoding not in _READABLE_ENCODINGS
            or reply.headers.get("transfer-encoding", "chunked").lower() != "chunked"
        ):
            raise OutboundError("malformed", "the reply has an encoding that cannot be read", sent=True)
        body, lines = bytearray(), list(reply.headers.itermerged())
        listener = request.listener if encoding == "identity" else None
        if listener:
            # Once the reply has been read, the connection may be serving another request.
            listener.head(reply.status, lines, lambda: None if reply.closed else _hang_up(stream))
        read = reply.read1 if listener else reply.read
        while len(body) <= request.max_bytes and (chunk := read(65_536, decode_content=False)):
            body += chunk
            if listener:
                listener.chunk(chunk)
        cut = len(body) > request.max_bytes
        plain = bytes(body) if encoding == "identity" or not body else _decompress(body, request.max_bytes + 1, cut)
        cut = cut or len(plain) > request.max_bytes
        return Response(reply.status, reply.reason or "", lines, plain[: request.max_bytes], cut)


def _decompress(packed: bytes | bytearray, limit: int, cut: bool) -> bytes:
    """urllib3 would pass off the start of a broken stream as the whole."""
    plain = bytearray()
    # A gzip body may be several streams, one after another.
    for _ in range(_MOST_GZIP_MEMBERS):
        stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        plain += stream.decompress(packed, limit - len(plain))
        if len(plain) == limit or (not stream.unused_data and (stream.eof or cut)):
            return bytes(plain)
        packed = stream.unused_data
    raise zlib.error


def _explain(error: Exception, request: Request) -> OutboundError:
    host = request.destination.host
    if not request.deadline.remaining:
        return OutboundError("timeout", f"{host} did not answer in time", sent=True)
    if isinstance(error, zlib.error):
        return OutboundError("malformed", f"the reply from {host} cannot be decompressed", sent=True)
    return OutboundError("malformed", f"the reply from {host} was cut short or is not HTTP", sent=True)
