"""The one client for addresses that an agent or an operator supplies.

HTTPS only. The name is resolved once, every address must be allowed, and the connection goes to a checked address.
Redirects are returned, never followed. Time is bounded as a whole, and size after decompression.
"""

import re
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from urllib.parse import urlsplit

from wicketgate import __version__
from wicketgate.config.base import LOOPBACK_HOSTS
from wicketgate.config.network import Network
from wicketgate.deadline import Deadline
from wicketgate.errors import shorten
from wicketgate.outbound.addresses import is_allowed
from wicketgate.outbound.messages import Destination, Listener, OutboundError, Request, Response
from wicketgate.outbound.transport import SocketTransport

__all__ = ["Outbound", "OutboundError", "Request", "Resolver", "Response", "Transport"]

Resolver = Callable[[str], Sequence[str]]
Transport = Callable[[Request], Response]

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# No backslash: URL parsers disagree about whether it ends the host.
_URL = re.compile(r"[!-\[\]-~]+")
# These decide where a request ends, so a wrong one could hide a second request in the body.
_FRAMING_HEADERS = {"connection", "content-length", "expect", "te", "trailer", "transfer-encoding", "upgrade"}
_ADDRESSES_TRIED = 3


def _system_resolver(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    # IPv4 first, because Lambda has no IPv6 route outside a VPC.
    return [str(entry[4][0]) for entry in sorted(found, key=lambda entry: entry[0] != socket.AF_INET)]


class Outbound:
    def __init__(self, network: Network, resolver: Resolver | None = None, transport: Transport | None = None) -> None:
        self._network = network
        self._resolver = resolver or _system_resolver
        self._transport = transport or SocketTransport()

    def send(
        self,
        method: str,
        url: str,
        *,
        deadline: Deadline,
        max_bytes: int,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        allow_cut: bool = False,
        keep_alive: bool = False,
        listener: Listener | None = None,
    ) -> Response:
        """Sends the request at most once. A body past `max_bytes` is an error unless `allow_cut` is set.

        `keep_alive` shares the connection with later requests, so it is not for those that an agent composes.
        A `listener` also gets an uncompressed reply as it arrives.
        """
        if not _TOKEN.fullmatch(method):
            raise OutboundError("refused", "the method is malformed")
        secure, host, port, authority, target = self._split(url)
        all_headers = _with_defaults(headers or {}, authority)
        *earlier, last = (
            Request(
                Destination(secure, host, port, address),
                method,
                target,
                all_headers,
                body,
                deadline,
                max_bytes,
                keep_alive,
                listener,
            )
            for address in self._checked_addresses(host, secure, deadline)[:_ADDRESSES_TRIED]
        )
        response = self._first_to_connect(earlier) or self._transport(last)
        if response.cut and not allow_cut:
            raise OutboundError("too_large", f"the reply is larger than {max_bytes:,} bytes", sent=True)
        return response

    def _first_to_connect(self, requests: list[Request]) -> Response | None:
        for request in requests:
            try:
                return self._transport(request)
            except OutboundError as error:
                if error.sent:
                    raise
        return None

    def _split(self, url: str) -> tuple[bool, str, int, str, str]:
        if not _URL.fullmatch(url):
            raise OutboundError("refused", "the URL holds a space, a backslash or a character that is not ASCII")
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise OutboundError("refused", "the URL's host or port is malformed") from None
        plain = parts.scheme == "http" and self._network.allow_loopback_http and parts.hostname in LOOPBACK_HOSTS
        if not parts.hostname or not (parts.scheme == "https" or plain):
            raise OutboundError("refused", "the URL must start with https:// and name a host")
        if "@" in parts.netloc:
            raise OutboundError("refused", "the URL must not hold a user name or password")
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return not plain, parts.hostname, port or (80 if plain else 443), parts.netloc.lower(), target

    def _checked_addresses(self, host: str, secure: bool, deadline: Deadline) -> Sequence[str]:
        lookup: Future[Sequence[str]] = Future()

        def resolve() -> None:
            try:
                lookup.set_result(self._resolver(host))
            except (OSError, UnicodeError):
                lookup.set_result([])

        # getaddrinfo has no timeout of its own.
        threading.Thread(target=resolve, daemon=True).start()
        try:
            addresses = lookup.result(deadline.remaining)
        except TimeoutError:
            raise OutboundError("timeout", f"looking up {shorten(host)} took too long") from None
        if not addresses:
            raise OutboundError("unreachable", f"the name {shorten(host)} does not resolve")
        if not all(is_allowed(address, self._network, secure=secure) for address in addresses):
            raise OutboundError("refused", f"{shorten(host)} resolves to an address that is not public")
        return addresses


def _with_defaults(headers: Mapping[str, str], authority: str) -> dict[str, str]:
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or _CONTROL_CHARACTER.search(value):
            raise OutboundError("refused", "a header has a malformed name, or a line break or control character")
    given = {name.lower(): value for name, value in headers.items()}
    if framing := _FRAMING_HEADERS.intersection(given):
        raise OutboundError("refused", f"the header {min(framing)} cannot be set")
    return {"user-agent": f"wicketgate/{__version__}", "accept-encoding": "gzip", **given, "host": authority}
