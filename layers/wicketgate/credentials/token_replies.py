"""Reads a token endpoint's reply. None of its text is repeated, since endpoints quote what they were sent."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from wicketgate.credentials.exchanges import Exchange, GitHubApp, RefreshToken
from wicketgate.credentials.token_requests import json_object
from wicketgate.errors import ToolError
from wicketgate.outbound import Response

REFUSED = "UPSTREAM_LOGIN_FAILED"
UNAVAILABLE = "UPSTREAM_UNAVAILABLE"

_ASSUMED_LIFETIME = 900
_LONGEST_LIFETIME = 86_400
_OAUTH_ADVICE = {
    "invalid_request": "check the token URL and how the client authenticates",
    "invalid_client": "check the client ID and how the client authenticates, or store the current secret",
    "invalid_grant": "check the issuer and subject, or replace a key or token that has expired or was revoked",
    "unauthorized_client": "allow this client to use this grant and these scopes at the provider",
    "unsupported_grant_type": "choose an exchange that the provider supports",
    "invalid_scope": "correct the scopes, or grant them to the client at the provider",
    "invalid_target": "correct the audience",
    "access_denied": "give the client access at the provider",
}
_GITHUB_ADVICE = {
    401: "check the app's ID and private key",
    404: "check the installation's ID",
    422: "check that the installation has every listed repository and permission",
}


class ExchangeFailed(ToolError):
    """No token could be had. The message is safe to show."""


@dataclass(frozen=True, repr=False)
class Issued:
    token: str
    lifetime: float
    refresh_token: str
    id_token: str


def read_reply(exchange: Exchange, reply: Response, now: float, *, rotated: bool) -> Issued:
    """`rotated` says that an earlier reply carried a refresh token other than the stored one."""
    if reply.status in (408, 429) or reply.status >= 500:
        raise ExchangeFailed(UNAVAILABLE, f"The token endpoint answered HTTP {reply.status}.")
    document = json_object(reply.body)
    token = _text(document, "token" if isinstance(exchange, GitHubApp) else "access_token")
    if reply.status in (200, 201) and re.fullmatch("[!-~]{1,16384}", token):
        return Issued(token, _lifetime(document, now), _text(document, "refresh_token"), _text(document, "id_token"))
    error = _text(document, "error")
    cause = f"HTTP {reply.status}, {error}" if error in _OAUTH_ADVICE else f"HTTP {reply.status}"
    advice = _advice(exchange, reply.status, error, rotated)
    raise ExchangeFailed(REFUSED, f"The token endpoint gave no token ({cause}). The operator must {advice}.")


def _advice(exchange: Exchange, status: int, error: str, rotated: bool) -> str:
    if isinstance(exchange, GitHubApp):
        return _GITHUB_ADVICE.get(status, "check the API's URL, and that the installation is not suspended")
    if isinstance(exchange, RefreshToken) and error == "invalid_grant":
        if rotated:
            return "use another kind of credential: this provider rotates refresh tokens, and a new one is never kept"
        # Another execution environment may have been the one that saw the replacement.
        return "store a new refresh token. If the provider rotates them, each works only once and none will last here"
    return _OAUTH_ADVICE.get(error, "check the token URL, the client and its secret")


def _text(document: dict[str, Any], name: str) -> str:
    return value if isinstance(value := document.get(name), str) else ""


def _lifetime(document: dict[str, Any], now: float) -> float:
    try:
        if "expires_in" in document:
            seconds = float(document["expires_in"])
        else:
            seconds = datetime.fromisoformat(_text(document, "expires_at")).timestamp() - now
    except (ValueError, TypeError, OverflowError):
        return _ASSUMED_LIFETIME
    return min(seconds, _LONGEST_LIFETIME) if seconds > 0 else _ASSUMED_LIFETIME
