"""`wicketgate servers`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError, shorten, suggest
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import DEFAULT_STACK, DirOption, ProfileOption, RegionOption, Target, on_target, open_target

if TYPE_CHECKING:
    from wicketgate.config.network import Network
    from wicketgate_servers.config import UpstreamServer
    from wicketgate_servers.lock import PinnedServer

app = typer.Typer(help="Put other MCP servers behind the door.", no_args_is_help=True)

_COLOURS = {"+": "green", "-": "red"}


@app.command()
def pin(
    config: Annotated[Path, typer.Option(help="The lock file is written beside it.")] = Path("wicketgate.toml"),
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and exit with 1 if anything differs.")] = False,
    folder: DirOption = None,
    stack: Annotated[str | None, typer.Option(help="Use the logins that this CloudFormation stack stores.")] = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Read each server's tools, show what has changed, and write wicketgate.lock.json.

    A login comes from WICKETGATE_LOGIN_NAME, or else from --stack or --dir, or else from a prompt.
    """
    from wicketgate.config.loading import load_config
    from wicketgate_servers.checking import unchecked_patterns
    from wicketgate_servers.config import LOCK_FILE, ServersConfig
    from wicketgate_servers.lock import Lock, read_lock
    from wicketgate_servers.logins import secret_in
    from wicketgate_servers.operator.pinning import differences, lock_text
    from wicketgate_servers.operator.stored_logins import stored_logins
    from wicketgate_servers.tools import check_tools, pinned_tools

    whole = load_config(config)
    own, path = whole.part(ServersConfig), config.parent / LOCK_FILE
    if not own.servers:
        raise OperatorError(f"{config} has no server. Add a section such as [servers.docs] with url and read.")
    target = (
        open_target(folder=folder, stack=stack or DEFAULT_STACK, profile=profile, region=region)
        if folder or stack
        else None
    )
    stored = stored_logins(target) if target else {}
    before = lock.servers if (lock := read_lock(own.servers_lock)) else {}
    for name, server in own.servers.items() if check else ():
        # Nobody watches a CI job, so a login must not go to an address that has only been written into the config.
        if name not in before or (before[name].url, before[name].token_url) != (server.url, server.token_url):
            typer.echo(f"{path} does not have {name} at that address, so no server was asked.")
            raise typer.Exit(1)
    now, lines = {}, [f"{name}: no longer in the config" for name in before if name not in own.servers]
    for name, server in own.servers.items():
        now[name] = _look_at(name, server, secret_in(stored, name, server), whole.network)
        lines += differences(name, server, before.get(name), now[name])
    for line in lines:
        typer.secho(line, fg=_COLOURS.get(line[4:5]) if line.startswith(" ") else None)
    tools = check_tools(pinned_tools(own.servers, Lock(servers=now)))
    for tool in tools:
        for pattern in dict.fromkeys(unchecked_patterns(tool.input_schema())):
            typer.echo(f"{tool.name}: only the server checks the pattern {shorten(pattern, 200)}", err=True)
    if not lines:
        typer.echo(f"Nothing has changed. {len(tools)} tools are pinned.")
    elif check:
        typer.echo(f"{path} is out of date. Agents still see only what it holds.")
        raise typer.Exit(1)
    else:
        draft = path.with_suffix(".tmp")
        draft.write_text(lock_text(Lock(servers=now)), "ascii", newline="\n")
        draft.replace(path)
        typer.echo(f"Wrote {path} with {len(tools)} tools. Agents will read all of the above; check it, then deploy.")


def _look_at(name: str, server: "UpstreamServer", stored: str | None, network: "Network") -> "PinnedServer":
    from wicketgate.clients import Clients
    from wicketgate_servers.operator.pinning import LoginNeeded, look_at

    variable = f"WICKETGATE_LOGIN_{name.upper().replace('-', '_')}"
    try:
        pinned, others = look_at(name, server, os.environ.get(variable) or stored, network, Clients())
    except LoginNeeded as need:
        if not sys.stdin.isatty():
            raise OperatorError(f"{need} Set {variable}, or give --stack or --dir to use the stored one.") from None
        typer.echo(need, err=True)
        pinned, others = look_at(name, server, read_secret(f"Login for {name}"), network, Clients())
    if others:
        typer.echo(f"{name}: hidden, since they are in neither list: {shorten(', '.join(others), 2000)}", err=True)
    return pinned


@app.command()
@on_target
def login(target: Target, name: Annotated[str, typer.Argument(help="A name under `servers` in the config.")]) -> None:
    """Store a server's key, client secret or AWS keys, from a hidden prompt or standard input."""
    from wicketgate_servers.config import ServersConfig
    from wicketgate_servers.logins import stored_form
    from wicketgate_servers.operator.pinning import LoginNeeded, look_at
    from wicketgate_servers.operator.stored_logins import check_form, store_login

    config = target.settings.config
    servers = config.part(ServersConfig).servers
    if name not in servers:
        raise OperatorError(f"The deployed config has no [servers.{shorten(name)}]{suggest(name, servers)}.")
    secret = check_form(servers[name], read_secret(f"Login for {name}"))
    try:
        look_at(name, servers[name], secret, config.network, target.clients)
        verdict = f"{name} accepted the login, and it is stored."
    except LoginNeeded as refusal:
        raise OperatorError(f"Nothing was stored. {refusal}") from None
    except OperatorError as failure:
        # A private server is out of reach from most operators' machines.
        verdict = f"The login is stored, but could not be tried from this machine. {failure}"
    with target.recorded("servers-login", f"server:{name}"):
        store_login(target, name, stored_form(servers[name], secret))
    typer.echo(verdict)
