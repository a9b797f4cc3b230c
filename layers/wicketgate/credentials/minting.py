"""Exchanges secrets for tokens, which are kept in memory and nowhere else."""

import hashlib
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from wicketgate.credentials.exchanges import Exchange, GitHubApp, RefreshToken
from wicketgate.credentials.token_replies import REFUSED, UNAVAILABLE, ExchangeFailed, read_reply
from wicketgate.credentials.token_requests import TokenRequest, token_request
from wicketgate.deadline import Deadline
from wicketgate.outbound import Outbound, OutboundError, Response

__all__ = ["ExchangeFailed", "Minted", "Minter", "check_secret"]

MOST_ENTRIES = 1000
_RENEW_EARLY_SECONDS = 60
_REFUSAL_PAUSE_SECONDS = 60
_OUTAGE_PAUSE_SECONDS = 5
_EXCHANGE_SECONDS = 10
_LARGEST_REPLY_BYTES = 100_000
# GitHub describes each of the token's repositories in full.
_LARGEST_GITHUB_REPLY_BYTES = 8_000_000

Send = Callable[[TokenRequest, Deadline], Response]
"""Delivers a request for a token, or raises ExchangeFailed."""


@dataclass(frozen=True, repr=False)
class Minted:
    token: str
    sensitive: tuple[str, ...]
    """What must be scrubbed: the token, and every other credential that was sent or received for it."""


@dataclass(repr=False)
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    outcome: Minted | ExchangeFailed | None = None
    tried_at: float = 0
    stands_until: float = 0
    rotated: bool = False


def check_secret(exchange: Exchange, secret: str) -> None:
    """Raises ValueError, quoting nothing, if the secret has the wrong form for the exchange. Nothing is sent."""
    token_request(exchange, secret, int(time.time()))


class Minter:
    def __init__(self, outbound: Outbound, clock: Callable[[], float]) -> None:
        self._outbound = outbound
        self._clock = clock
        self._entries: OrderedDict[tuple[Hashable, str, bytes], _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def token(
        self,
        key: Hashable,
        exchange: Exchange,
        secret: str,
        deadline: Deadline,
        *,
        refused: str | None = None,
        send: Send | None = None,
    ) -> Minted:
        """Threads share one exchange, also when an API `refused` the same token to several of them."""
        entry = self._entry(key, exchange, secret)
        if not entry.lock.acquire(timeout=deadline.remaining):
            raise ExchangeFailed(UNAVAILABLE, "The token endpoint is taking too long. Try again.")
        try:
            outcome = entry.outcome if self._clock() < entry.stands_until else None
            if outcome is None or (isinstance(outcome, Minted) and outcome.token == refused):
                outcome = self._renew(entry, exchange, secret, deadline, send)
            if isinstance(outcome, Minted):
                return outcome
            pause = math.ceil(entry.stands_until - self._clock())
            raise ExchangeFailed(outcome.code, f"{outcome.message} The next attempt can be made in {pause} s.")
        finally:
            entry.lock.release()

    def cached(self, key: Hashable, exchange: Exchange, secret: str) -> Minted | None:
        """The token that is still good, if there is one, for a caller that reads its secret only to renew."""
        entry = self._entry(key, exchange, secret)
        good = self._clock() < entry.stands_until
        return outcome if isinstance(outcome := entry.outcome, Minted) and good else None

    def doubt(self, key: Hashable) -> None:
        """For a refusal that a caller may have provoked. The token is replaced, but not more than once a minute."""
        with self._lock:
            for (each, _, _), entry in self._entries.items():
                if each == key:
                    entry.stands_until = min(entry.stands_until, entry.tried_at + _REFUSAL_PAUSE_SECONDS)

    def _entry(self, key: Hashable, exchange: Exchange, secret: str) -> _Entry:
        full_key = key, exchange.model_dump_json(), hashlib.sha256(secret.encode(errors="surrogatepass")).digest()
        with self._lock:
            entry = self._entries.setdefault(full_key, _Entry())
            self._entries.move_to_end(full_key)
            if len(self._entries) > MOST_ENTRIES:
                self._entries.popitem(last=False)
            return entry

    def _renew(
        self, entry: _Entry, exchange: Exchange, secret: str, deadline: Deadline, send: Send | None
    ) -> Minted | ExchangeFailed:
        started = entry.tried_at = self._clock()
        try:
            request = _request_for(exchange, secret, started)
            reply = send(request, deadline) if send else self._send(exchange, request, deadline)
            issued = read_reply(exchange, reply, started, rotated=entry.rotated)
        except ExchangeFailed as error:
            # A failure stands for a while, or repeated calls could lock the account out. The copy has no traceback,
            # whose frames would keep the secret in memory.
            entry.outcome = ExchangeFailed(error.code, error.message)
            pause = _REFUSAL_PAUSE_SECONDS if error.code == REFUSED else _OUTAGE_PAUSE_SECONDS
            entry.stands_until = self._clock() + pause
            return entry.outcome
        # A new refresh token is no failure: Microsoft sends one each time, and the stored one stays good.
        if isinstance(exchange, RefreshToken) and issued.refresh_token not in ("", *request.sensitive):
            entry.rotated = True
        sensitive = (issued.token, issued.refresh_token, issued.id_token, *request.sensitive)
        entry.outcome = Minted(issued.token, tuple(dict.fromkeys(filter(None, sensitive))))
        entry.stands_until = started + max(issued.lifetime - _RENEW_EARLY_SECONDS, issued.lifetime / 2)
        return entry.outcome

    def _send(self, exchange: Exchange, request: TokenRequest, deadline: Deadline) -> Response:
        try:
            return self._outbound.send(
                "POST",
                request.url,
                headers=request.headers,
                body=request.body,
                deadline=deadline.within(_EXCHANGE_SECONDS),
                max_bytes=_LARGEST_GITHUB_REPLY_BYTES if isinstance(exchange, GitHubApp) else _LARGEST_REPLY_BYTES,
            )
        except OutboundError as error:
            raise ExchangeFailed(UNAVAILABLE, f"The request for a token failed: {error}.") from None


def _request_for(exchange: Exchange, secret: str, now: float) -> TokenRequest:
    try:
        return token_request(exchange, secret, int(now))
    except ValueError as error:
        raise ExchangeFailed(REFUSED, f"{error} The operator must store it again.") from None
