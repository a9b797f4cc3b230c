"""`doctor` and `explain`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError, ToolError, shorten
from wicketgate.families import operator_module
from wicketgate_cli.lookup import Finder
from wicketgate_cli.option_groups import Command, with_options
from wicketgate_cli.target import (
    DEFAULT_STACK,
    DirOption,
    ProfileOption,
    RegionOption,
    StackOption,
    Target,
    open_target,
)

if TYPE_CHECKING:
    from wicketgate.config import Config
    from wicketgate.manifest import Manifest
    from wicketgate_cli.explaining import Explained

app = typer.Typer()

Token = Annotated[
    str | None,
    typer.Option(envvar="WICKETGATE_TOKEN", help="An access token. The variable keeps it out of your history."),
]
_FINDER = " finder"
"""Follows a family's name, which could otherwise be that of a parameter."""
_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": None}


@app.command()
def doctor(
    url: Annotated[str | None, typer.Argument(help="The MCP URL. Default: that of --dir or the stack.")] = None,
    token: Token = None,
    folder: DirOption = None,
    stack: StackOption = DEFAULT_STACK,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Check a deployment from outside, as a client would. Each failure names its fix, and makes the exit code 1."""
    from wicketgate_cli.doctor import examine

    target = None
    if url is None:
        target = open_target(folder=folder, stack=stack, profile=profile, region=region)
        url = target.settings.public_url
        if folder and not token:
            from wicketgate_cli.local.state import read_state

            token = read_state(folder).signer.token()
    failed = False
    for finding in examine(url, token, target):
        failed |= finding.verdict == "FAIL"
        typer.secho(f"{finding.verdict:<5}", fg=_COLOURS[finding.verdict], nl=False)
        typer.echo(shorten(f"{finding.subject}: {finding.detail}", 600))
        if finding.fix:
            typer.echo(f"     Fix: {shorten(finding.fix, 600)}")
    raise typer.Exit(1 if failed else 0)


def explain_for(packages: Mapping[str, str]) -> Command:
    """`explain`, with the options that each of these families adds through `explain_options`."""
    command: Command = explain
    for name, package in packages.items():
        if read := getattr(operator_module(package, "commands"), "explain_options", None):
            try:
                command = with_options(read, name + _FINDER)(command)
            except ValueError as error:
                raise OperatorError(f"The explain_options of {package} cannot be added: {error}.") from None
    return command


def explain(
    token: Token = None,
    subject: Annotated[str | None, typer.Option(help="In place of a token. It is taken to hold every scope.")] = None,
    issuer: Annotated[str | None, typer.Option(help="The subject's issuer, if there are several.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="One of the subject's groups. Repeatable.")] = None,
    client: Annotated[str | None, typer.Option(help="The subject's OAuth client.")] = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="List who can use this tool.")] = None,
    config: Annotated[Path | None, typer.Option(help="Read this file and no deployment. Not for a token.")] = None,
    folder: DirOption = None,
    stack: StackOption = DEFAULT_STACK,
    profile: ProfileOption = None,
    region: RegionOption = None,
    **finders: Finder | None,
) -> None:
    """Say which tools a token or a subject gets and under which rules, or who can use a tool or a resource."""
    from wicketgate.config.loading import load_config
    from wicketgate_cli.explaining import assumed, explain_caller, explain_resource, explain_tool

    sought = [(name.removesuffix(_FINDER), finder) for name, finder in finders.items() if finder]
    if len(sought) + bool(tool) + bool(subject or issuer or group or client) > 1:
        raise OperatorError("Ask about one thing at a time: a caller, a tool or a resource.")
    if not (sought or tool or subject or (token and not config)):
        raise OperatorError("Give --subject or --tool, or for a deployment a token in WICKETGATE_TOKEN.")
    target = None if config else open_target(folder=folder, stack=stack, profile=profile, region=region)
    chosen = target.settings.config if target else load_config(config or Path())
    if tool:
        lines = list(explain_tool(chosen, tool))
    elif sought:
        ((name, find),) = sought
        lines = list(explain_resource(chosen, _family(chosen, name), find(chosen, target)))
    else:
        by_token = target and token and not subject and _verified(target, token)
        who = by_token or assumed(chosen, issuer, subject or "", client, group or [])
        lines = [*explain_caller(chosen, who), *(_suspension(target, who) if target else ())]
    typer.echo("\n".join(lines))


def _family(config: "Config", name: str) -> "Manifest":
    for family in config.manifests:
        if family.name == name:
            return family
    raise OperatorError(f"That option belongs to the family {name}, which this config does not list.")


def _suspension(target: Target, who: "Explained") -> list[str]:
    from wicketgate.suspensions import Suspensions

    try:
        Suspensions(target.settings, target.clients).refuse_if_suspended(who.caller, who.issued_at)
    except ToolError as refusal:
        return [f"\nBut for now every call gets {refusal.code}. See `wicketgate suspensions`."]
    return []


def _verified(target: Target, token: str) -> "Explained":
    import anyio

    from wicketgate.oidc.issuers import IssuerUnavailable, trusted_issuers
    from wicketgate_cli.explaining import Explained
    from wicketgate_front.tokens import InvalidToken, TokenVerifier

    verifier = TokenVerifier(target.settings, trusted_issuers(target.settings, target.clients))
    try:
        principal = anyio.run(verifier.verify, token.strip().removeprefix("Bearer "))
    except (InvalidToken, IssuerUnavailable) as error:
        raise OperatorError(f"This token gets no tool: {error}.") from None
    return Explained(principal.caller, principal.rights, principal.rules, principal.issued_at)
