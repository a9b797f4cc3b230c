"""Turns an exchange and its secret into the request for a token. No ValueError from here quotes the secret."""

import base64
import re
import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus, urlencode

from pydantic_core import from_json, to_json

from wicketgate.credentials.exchanges import ClientCredentials, Exchange, GitHubApp, JwtBearer, RefreshToken

if TYPE_CHECKING:
    from wicketgate.credentials.assertions import SigningKey

_ASSERTION_SECONDS = 180
# GitHub refuses a JWT that was issued in its future, and advises this allowance.
_CLOCK_DRIFT_SECONDS = 60


@dataclass(frozen=True, repr=False)
class TokenRequest:
    url: str
    headers: dict[str, str]
    body: bytes
    sensitive: tuple[str, ...]


def json_object(text: str | bytes) -> dict[str, Any]:
    """Empty if the text is anything else."""
    try:
        document = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        return {}
    return document if isinstance(document, dict) else {}


def token_request(exchange: Exchange, secret: str, now: int) -> TokenRequest:
    match exchange:
        case ClientCredentials():
            return _client_credentials(exchange, secret, now)
        case JwtBearer():
            return _jwt_bearer(exchange, secret, now)
        case RefreshToken():
            return _refresh_token(exchange, secret)
        case GitHubApp():
            return _github_app(exchange, secret, now)


def _client_credentials(exchange: ClientCredentials, secret: str, now: int) -> TokenRequest:
    client = exchange.client_id
    fields = {"grant_type": "client_credentials", "scope": " ".join(exchange.scopes), "audience": exchange.audience}
    fields["resource"] = exchange.resource
    if exchange.client_auth == "private_key":
        key = _signing_key(secret)
        if "BEGIN CERTIFICATE" in secret:
            key.name_certificate(secret)
        claims = {"iss": client, "sub": client, "aud": exchange.token_url, "jti": secrets.token_urlsafe()}
        assertion = key.sign({**claims, "nbf": now, "iat": now, "exp": now + _ASSERTION_SECONDS}, exchange.key_id)
        fields["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        return _form(exchange, fields | {"client_id": client, "client_assertion": assertion}, assertion)
    if not secret or re.search(r"[\r\n\ud800-\udfff]|PRIVATE KEY-----", secret):
        raise ValueError("A client secret must be one line of text. A key needs the client authentication private_key.")
    if exchange.client_auth == "form":
        return _form(exchange, fields | {"client_id": client, "client_secret": secret}, secret)
    # RFC 6749, section 2.3.1, has both halves form-encoded first.
    pair = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    request = _form(exchange, fields, secret, pair)
    request.headers["Authorization"] = f"Basic {pair}"
    return request


def _jwt_bearer(exchange: JwtBearer, secret: str, now: int) -> TokenRequest:
    account = _fields_of(secret, alone="private_key")
    key = _signing_key(account.get("private_key", ""))
    issuer = exchange.issuer or account.get("client_email")
    if not issuer:
        raise ValueError("The policy must name an issuer, unless the secret is a service account's JSON file.")
    claims = {"iss": issuer, "sub": exchange.subject, "aud": exchange.token_url, "scope": " ".join(exchange.scopes)}
    key_id = exchange.key_id or account.get("private_key_id")
    assertion = key.sign({**claims, "iat": now, "exp": now + _ASSERTION_SECONDS}, key_id)
    fields = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
    return _form(exchange, {**fields}, assertion)


def _refresh_token(exchange: RefreshToken, secret: str) -> TokenRequest:
    stored = _fields_of(secret, alone="refresh_token")
    token, client_secret = stored.get("refresh_token", ""), stored.get("client_secret", "")
    if not re.fullmatch("[ -~]+", token):
        raise ValueError("The secret must be a refresh token, or JSON with refresh_token and client_secret.")
    fields = {"grant_type": "refresh_token", "client_id": exchange.client_id, "scope": " ".join(exchange.scopes)}
    return _form(exchange, {**fields, "refresh_token": token, "client_secret": client_secret}, token, client_secret)


def _github_app(exchange: GitHubApp, secret: str, now: int) -> TokenRequest:
    key = _signing_key(secret)
    if key.algorithm != "RS256":
        raise ValueError("A GitHub App's private key is an RSA key, and this one is not.")
    assertion = key.sign({"iss": exchange.app_id, "iat": now - _CLOCK_DRIFT_SECONDS, "exp": now + _ASSERTION_SECONDS})
    headers = {
        "Authorization": f"Bearer {assertion}",
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/json",
    }
    narrowing = exchange.model_dump(include={"repositories", "permissions"}, exclude_defaults=True)
    return TokenRequest(exchange.token_url, headers, to_json(narrowing), (assertion,))


def _form(exchange: Exchange, fields: dict[str, str | None], *sensitive: str) -> TokenRequest:
    headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
    body = urlencode({name: value for name, value in fields.items() if value})
    return TokenRequest(exchange.token_url, headers, body.encode(), sensitive)


def _fields_of(secret: str, alone: str) -> dict[str, str]:
    """The text fields of a JSON secret. Any other secret is the field `alone`."""
    if not secret.lstrip().startswith("{"):
        return {alone: secret.strip()}
    return {name: value for name, value in json_object(secret).items() if isinstance(value, str)}


def _signing_key(pem: str) -> "SigningKey":
    # Imported late, so that only a function that signs pays for loading the libraries.
    from wicketgate.credentials.assertions import SigningKey

    return SigningKey(pem)
