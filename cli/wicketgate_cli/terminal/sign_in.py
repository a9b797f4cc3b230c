"""How the terminal client gets its token. Secrets come from the environment, which other users cannot list."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import httpx2
import typer
from mcp.client.oauth import BearerAuth, BrowserAuth, FileOAuthStore, OAuthError, RegisteredClient, ServerSettings
from pydantic import TypeAdapter, ValidationError

from wicketgate.config.base import Url
from wicketgate.errors import OperatorError, describe_problem, shorten
from wicketgate.oidc.redirects import TERMINAL_REDIRECT
from wicketgate.settings import AGENT_TOKEN_URL, POOL_CLIENT, Settings
from wicketgate_cli.destination import meant_for

_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Server:
    url: str
    client_id: str | None = None
    settings: Settings | None = None
    """Unknown when only the URL was given."""
    folder: Path | None = None


def checked_url(url: str, source: str) -> str:
    """A token or a secret is about to go there."""
    try:
        return TypeAdapter[str](Url).validate_python(url)
    except ValidationError as error:
        raise OperatorError(f"{source} {describe_problem(error.errors()[0])}.") from None


def sign_in(server: Server) -> httpx2.Auth:
    token, secret = _secret("WICKETGATE_TOKEN"), _secret("WICKETGATE_CLIENT_SECRET")
    if token and secret:
        raise OperatorError("Both WICKETGATE_TOKEN and WICKETGATE_CLIENT_SECRET are set. Unset one.")
    if token:
        return BearerAuth(meant_for(server.url, server.settings, token))
    if secret:
        return BearerAuth(meant_for(server.url, server.settings, _agent_token(server, secret)))
    if server.folder:
        from wicketgate_cli.local.state import read_state

        return BearerAuth(read_state(server.folder).signer.token())
    return _browser(server.url, _browser_settings(server))


def sign_out(url: str) -> str:
    """Returns what happened, in words."""
    auth = _browser(url, ServerSettings()).for_server(url)
    try:
        if anyio.run(auth.get_tokens) is None:
            return f"You were not signed in to {url}."
        revoked = anyio.run(auth.delete_tokens)
    except OAuthError as error:
        raise OperatorError(f"Cannot sign out: {shorten(str(error), 300)}.") from None
    fate = "revoked" if revoked else "deleted here, but the issuer did not revoke them"
    return f"Signed out of {url}. The tokens are {fate}."


def json_object(response: httpx2.Response) -> dict[str, Any]:
    """Empty if the body is anything else."""
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def unreachable(url: str, error: Exception) -> OperatorError:
    return OperatorError(
        f"Cannot reach {url}: {shorten(str(error) or type(error).__name__, 200)}. Check the URL and your network."
    )


def _secret(variable: str) -> str | None:
    # A CI job that is denied a secret gets an empty one, and would otherwise wait for a browser.
    if (value := os.environ.get(variable)) is not None and not value.strip():
        raise OperatorError(f"{variable} is set but empty.")
    return value and value.strip()


def _agent_token(server: Server, secret: str) -> str:
    # Never discovered, so that a mistyped --url cannot say where the secret goes.
    pools = server.settings.resources.get(AGENT_TOKEN_URL) if server.settings else None
    url = os.environ.get("WICKETGATE_TOKEN_URL") or pools
    if not (url and server.client_id):
        raise OperatorError(
            "WICKETGATE_CLIENT_SECRET needs WICKETGATE_CLIENT_ID and WICKETGATE_TOKEN_URL beside it. "
            "`wicketgate agent credentials NAME` prints all three."
        )
    url, form = checked_url(url, "WICKETGATE_TOKEN_URL"), {"grant_type": "client_credentials"}
    if scopes := os.environ.get("WICKETGATE_SCOPES"):
        form["scope"] = scopes
    response = _request("POST", url, data=form, auth=(server.client_id.strip(), secret))
    reply = json_object(response)
    if not isinstance(token := reply.get("access_token"), str):
        raise OperatorError(
            f"{url} gave no token: HTTP {response.status_code}, {shorten(str(reply.get('error', 'no reason')))}. "
            "Compare the client ID, secret and scopes with `wicketgate agent credentials NAME`."
        )
    return token


def _browser(url: str, settings: ServerSettings) -> BrowserAuth:
    store = FileOAuthStore(typer.get_app_dir("wicketgate"), encryption_key=None)
    return BrowserAuth("Wicketgate", store=store, server_settings={url: settings})


def _browser_settings(server: Server) -> ServerSettings:
    """With the pool's client if the deployment is known and no other is named; otherwise at the first issuer."""
    client, scopes, settings = None, None, server.settings
    if server.client_id:
        client = RegisteredClient(issuer=_issuers(server.url)[0], client_id=server.client_id)
    elif settings and POOL_CLIENT in settings.resources:
        client = RegisteredClient(issuer=_issuers(server.url)[-1], client_id=settings.resources[POOL_CLIENT])
        if settings.config.issuers:
            # The challenge spells scopes for the first issuer.
            scopes = [f"{server.url}/{scope}" for scope in settings.config.scopes]
    return ServerSettings(
        client=client,
        scopes=scopes,
        redirect_uri=TERMINAL_REDIRECT,
        allow_fixed_redirect_uri=True,
        # Cognito and Entra ID enforce PKCE without listing it. It is sent either way.
        assume_pkce_support=True,
    )


def _issuers(mcp_url: str) -> list[str]:
    url = str(httpx2.URL(mcp_url).join("/.well-known/oauth-protected-resource"))
    response = _request("GET", url)
    match json_object(response).get("authorization_servers"):
        case [_, *_] as issuers:
            return [checked_url(issuer, f"An issuer that {url} lists") for issuer in issuers]
    raise OperatorError(f"{url} lists no issuer (HTTP {response.status_code}). Is that a Wicketgate deployment?")


def _request(method: str, url: str, **options: Any) -> httpx2.Response:
    try:
        return httpx2.request(method, url, timeout=_TIMEOUT_SECONDS, **options)
    except httpx2.RequestError as error:
        raise unreachable(url, error) from None
