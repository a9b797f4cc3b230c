"""The values that pass through the outbound client."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from wicketgate.deadline import Deadline

FailureKind = Literal["refused", "unreachable", "timeout", "too_large", "malformed"]


class OutboundError(Exception):
    """Its text is ours alone: it quotes no header, body, path or library message, so it is safe to show."""

    def __init__(self, kind: FailureKind, message: str, *, sent: bool = False) -> None:
        super().__init__(message)
        self.kind = kind
        self.sent = sent
        """Whether the server may have received the request."""


@dataclass(frozen=True)
class Destination:
    secure: bool
    host: str
    port: int
    address: str
    """The checked IP address, which is the only one that may be connected to."""


class Listener(Protocol):
    """Takes a reply as it arrives, for a stream that may stay open after the part that is wanted."""

    def head(self, status: int, header_lines: Sequence[tuple[str, str]], hang_up: Callable[[], None]) -> None: ...

    def chunk(self, data: bytes) -> None: ...


@dataclass(frozen=True, repr=False)
class Request:
    destination: Destination
    method: str
    target: str
    headers: dict[str, str]
    body: bytes | None
    deadline: Deadline
    max_bytes: int
    keep_alive: bool
    listener: Listener | None = None


@dataclass(frozen=True, repr=False)
class Response:
    status: int
    reason: str
    header_lines: Sequence[tuple[str, str]]
    body: bytes
    """Decompressed."""
    cut: bool = False

    @cached_property
    def headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.header_lines}
