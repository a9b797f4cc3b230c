"""One attempt to sign in, for one request or for the inbox. The browser holds it in a cookie of its own."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass

from wicketgate.approvals.requests import TOKEN_PATTERN

INBOX = "inbox"
"""Stands where a request's token would."""
FLOW_SECONDS = 2 * 3600
"""How long its sign-in can show what came of its request. That outlasts the wait for any approval to be used."""
ID_PATTERN = "[A-Za-z0-9_-]{22}"
_COOKIE = re.compile(rf"2\.([0-9]{{1,15}})\.([A-Za-z0-9_-]{{43}})\.({INBOX}|{TOKEN_PATTERN})")


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


@dataclass(frozen=True)
class Flow:
    """Anyone can make one up, so it counts only together with an ID token that carries its nonce."""

    token: str
    began_ms: int
    verifier: str

    @classmethod
    def begin(cls, token: str, now: float) -> "Flow":
        return cls(token, int(now * 1000), secrets.token_urlsafe(32))

    @classmethod
    def from_cookie(cls, cookie: str) -> "Flow | None":
        match = _COOKIE.fullmatch(cookie)
        return cls(match[3], int(match[1]), match[2]) if match else None

    @property
    def cookie(self) -> str:
        return f"2.{self.began_ms}.{self.verifier}.{self.token}"

    @property
    def id(self) -> str:
        """Names it in addresses and forms, and as OAuth's state. Without the cookie it opens nothing."""
        return _digest(f"id {self.cookie}")[:22]

    @property
    def page(self) -> str:
        return "/console/" if self.token == INBOX else f"/console/requests/{self.token}/{self.id}"

    @property
    def challenge(self) -> str:
        return _digest(self.verifier)

    def nonce(self, request_hash: str) -> str:
        """Its second half covers the request's text, so that after an edit in the table the sign-in decides nothing."""
        return f"{self._own_half}.{_digest(f'request {request_hash} {self.cookie}')}"

    def made(self, nonce: object) -> bool:
        return isinstance(nonce, str) and nonce.partition(".")[0] == self._own_half

    @property
    def _own_half(self) -> str:
        return _digest(f"nonce {self.cookie}")
