"""How a request proves itself to a server. The caller's own token never comes here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wicketgate.credentials import sigv4
from wicketgate.credentials.minting import Minter
from wicketgate.deadline import Deadline
from wicketgate_servers.config import UpstreamServer
from wicketgate_servers.masking import Masker


def stored_form(server: UpstreamServer, secret: str) -> dict[str, Any]:
    """Format 1. It names where the login may go, so that a changed config cannot send it anywhere else."""
    return {"v": 1, "for": _recipients(server), "secret": secret}


def secret_in(logins: Mapping[str, Any], name: str, server: UpstreamServer) -> str | None:
    stored = logins.get(name)
    return stored["secret"] if stored and stored["for"] == _recipients(server) else None


def _recipients(server: UpstreamServer) -> list[str]:
    return [server.url, server.token_url or ("sigv4" if server.aws else "header")]


@dataclass(repr=False)
class Login:
    server: UpstreamServer
    value: str | None
    """What goes into the header, or signs."""
    sensitive: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        name: str,
        server: UpstreamServer,
        secret: str | None,
        minter: Minter,
        deadline: Deadline,
        revoked: str | None = None,
    ) -> "Login":
        if secret is None:
            return cls(server, None)
        if exchange := server.exchange:
            minted = minter.token(name, exchange, secret, deadline, refused=revoked)
            return cls(server, minted.token, [secret, *minted.sensitive])
        return cls(server, secret, [secret])

    def added_to(self, method: str, headers: dict[str, str], body: bytes | None) -> tuple[str, dict[str, str]]:
        """The URL and the headers to send."""
        server = self.server
        if self.value is None:
            return server.url, headers
        if policy := server.sigv4:
            signed = sigv4.sign(policy, self.value, method, server.url, headers, body)
            self.sensitive += signed.sensitive
            return signed.url, headers | signed.headers
        template = server.template or ("Bearer {}" if server.header == "authorization" else "{}")
        return server.url, headers | {server.header: template.replace("{}", self.value)}

    def masker(self) -> Masker:
        return Masker(self.sensitive, "" if self.server.aws else self.value or "")
