"""`wicketgate connect`: the set-up of each MCP client, ready to paste."""

import json
import shlex
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from wicketgate.errors import OperatorError
from wicketgate.oidc.redirects import CLAUDE_CODE_PORT, CODEX_PORT, REDIRECTS, codex_redirect
from wicketgate_cli.target import Target, on_target

if TYPE_CHECKING:
    from wicketgate.config import Config

app = typer.Typer()


class Client(StrEnum):
    CLAUDE_CODE = "claude-code"
    CLAUDE_AI = "claude.ai"
    VSCODE = "vscode"
    CURSOR = "cursor"
    CODEX = "codex"
    GEMINI = "gemini"
    CHATGPT = "chatgpt"
    GENERIC = "generic"


_HOSTED_BY = {Client.CLAUDE_AI: "Anthropic", Client.CHATGPT: "OpenAI"}
_ORIGINS = {
    Client.CLAUDE_AI: "https://claude.ai",
    Client.VSCODE: "https://vscode.dev",
    Client.CHATGPT: "https://chatgpt.com",
}
_UNKNOWN_REDIRECTS = {
    Client.CHATGPT: "the redirect URI that ChatGPT shows for the connector",
    Client.GENERIC: "the client's redirect URI (with a fixed port)",
}


@app.command()
@on_target
def connect(
    target: Target,
    client: Annotated[Client, typer.Argument(case_sensitive=False)],
    client_id: Annotated[str | None, typer.Option(help="The client that you registered at your own issuer.")] = None,
) -> None:
    """Print the set-up for an MCP client. What to paste goes to standard output, and the steps to standard error."""
    from wicketgate.config.base import LOOPBACK_HOSTS
    from wicketgate.settings import POOL_CLIENT

    config, url = target.settings.config, target.settings.public_url
    if client in _HOSTED_BY and urlsplit(url).hostname in LOOPBACK_HOSTS:
        raise OperatorError(f"{client} connects from {_HOSTED_BY[client]}'s network, so it cannot reach a local stack.")
    # A client signs in with the first issuer listed, and the operator's own come before the pool.
    if own := next(iter(config.issuers), None):
        first = [_at_own_issuer(client, url, own, client_id)]
    else:
        client_id = client_id or target.settings.resources[POOL_CLIENT]
        first = list(_at_the_pool(client, url, config))
    steps, text = _set_up(client, url, client_id)
    typer.echo("\n".join([*first, *_about_origin(client, config), steps, ""]), err=True)
    typer.echo(text)


def _at_own_issuer(client: Client, url: str, issuer: str, client_id: str | None) -> str:
    if client is Client.CODEX:
        # Codex drops the hash at an issuer that names itself in its redirects (RFC 9207).
        redirects = f"{codex_redirect(url)} and {codex_redirect(url).rpartition('/')[0]}"
    else:
        redirects = _UNKNOWN_REDIRECTS.get(client) or " and ".join(REDIRECTS[client])
    hint = "" if client_id else " Give its ID with --client-id, unless the issuer lets clients register themselves."
    return f"At the issuer {issuer}, register a public client that may redirect to {redirects}.{hint}"


def _at_the_pool(client: Client, url: str, config: "Config") -> Iterator[str]:
    if client is Client.CODEX and codex_redirect(url) not in config.cognito.callback_urls:
        yield f'First add "{codex_redirect(url)}" to callback_urls under [cognito], and deploy.'
    if client in _UNKNOWN_REDIRECTS:
        yield f"Before signing in, add {_UNKNOWN_REDIRECTS[client]} to callback_urls under [cognito], and deploy."


def _about_origin(client: Client, config: "Config") -> Iterator[str]:
    if client is Client.GENERIC:
        yield "If the client runs in a web page, add the page's origin to allowed_origins under [server]."
    elif (origin := _ORIGINS.get(client)) and origin not in config.server.allowed_origins:
        yield f'If it is refused with 403 invalid_origin, add "{origin}" to allowed_origins under [server].'


def _set_up(client: Client, url: str, client_id: str | None) -> tuple[str, str]:
    form = f"Name: Wicketgate\nURL: {url}" + (f"\nOAuth Client ID: {client_id}" if client_id else "")
    match client:
        case Client.CLAUDE_CODE:
            named = ["--client-id", client_id] if client_id else []
            command = ["claude", "mcp", "add", "--transport", "http", *named, "--callback-port", str(CLAUDE_CODE_PORT)]
            steps = "Run this, then sign in with `claude mcp login wicketgate`, or with /mcp in Claude Code:"
            return steps, shlex.join([*command, "wicketgate", url])
        case Client.CLAUDE_AI:
            return (
                "Under Customize > Connectors, add a custom connector; on a Team or Enterprise plan an owner must. "
                "The client ID goes under Advanced settings, and the secret stays empty:",
                form,
            )
        case Client.CHATGPT:
            return "Under Settings > Apps, turn on developer mode and create an app with OAuth and no secret:", form
        case Client.GENERIC:
            return "Choose Streamable HTTP, and OAuth's authorization code flow with PKCE and no secret:", form
        case Client.VSCODE:
            server = {"type": "http", "url": url, **({"oauth": {"clientId": client_id}} if client_id else {})}
            steps = "Merge this into .vscode/mcp.json, start the server from there, and sign in:"
            return steps, json.dumps({"servers": {"wicketgate": server}}, indent=2)
        case Client.CURSOR:
            server = {"url": url, **({"auth": {"CLIENT_ID": client_id}} if client_id else {})}
            steps = "Merge this into ~/.cursor/mcp.json, then connect from Cursor's MCP settings:"
            return steps, json.dumps({"mcpServers": {"wicketgate": server}}, indent=2)
        case Client.GEMINI:
            oauth = {"enabled": True, "redirectUri": REDIRECTS[client][0]} | (
                {"clientId": client_id} if client_id else {}
            )
            steps = "Merge this into ~/.gemini/settings.json, then sign in with `/mcp auth wicketgate` in Gemini CLI:"
            return steps, json.dumps({"mcpServers": {"wicketgate": {"httpUrl": url, "oauth": oauth}}}, indent=2)
        case Client.CODEX:
            lines = ["[mcp_servers.wicketgate]", f"url = {json.dumps(url)}", "", "[mcp_servers.wicketgate.oauth]"]
            lines += [f"client_id = {json.dumps(client_id)}"] if client_id else []
            steps = "Add this to ~/.codex/config.toml, then run `codex mcp login wicketgate`:"
            return steps, "\n".join([*lines, f"callback_port = {CODEX_PORT}"])
