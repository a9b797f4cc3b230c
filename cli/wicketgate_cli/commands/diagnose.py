"""`doctor` and `explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wicketgate.errors import OperatorError, ToolError, shorten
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
    from wicketgate.call import Caller, Rights

app = typer.Typer()

Token = Annotated[
    str | None,
    typer.Option(envvar="WICKETGATE_TOKEN", help="An access token. The variable keeps it out of your history."),
]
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

    settings = None
    if url is None:
        settings = open_target(folder=folder, stack=stack, profile=profile, region=region).settings
        url = settings.public_url
        if folder and not token:
            from wicketgate_cli.local.state import read_state

            token = read_state(folder).signer.token()
    failed = False
    for finding in examine(url, token, settings):
        failed |= finding.verdict == "FAIL"
        typer.secho(f"{finding.verdict:<5}", fg=_COLOURS[finding.verdict], nl=False)
        typer.echo(shorten(f"{finding.subject}: {finding.detail}", 600))
        if finding.fix:
            typer.echo(f"     Fix: {shorten(finding.fix, 600)}")
    raise typer.Exit(1 if failed else 0)


@app.command()
def explain(
    token: Token = None,
    subject: Annotated[str | None, typer.Option(help="In place of a token. It is taken to hold every scope.")] = None,
    issuer: Annotated[str | None, typer.Option(help="The subject's issuer, if there are several.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="One of the subject's groups. Repeatable.")] = None,
    client: Annotated[str | None, typer.Option(help="The subject's OAuth client.")] = None,
    config: Annotated[Path | None, typer.Option(help="With --subject, read this file and no deployment.")] = None,
    folder: DirOption = None,
    stack: StackOption = DEFAULT_STACK,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Say which tools a token or a subject gets, and why the others are refused."""
    from wicketgate.config.loading import load_config
    from wicketgate_cli.explaining import assumed_rights, explain_rights

    if not (subject or (token and not config)):
        raise OperatorError("Give --subject, or for a deployment a token in WICKETGATE_TOKEN.")
    target = None if config else open_target(folder=folder, stack=stack, profile=profile, region=region)
    chosen = target.settings.config if target else load_config(config or Path())
    if target and token and not subject:
        caller, rights, issued_at = _verified(target, token)
    else:
        caller, rights, issued_at = *assumed_rights(chosen, issuer, subject or "", client, group or []), float("inf")
    typer.echo("\n".join(explain_rights(chosen, caller, rights)))
    if target:
        from wicketgate.suspensions import Suspensions

        try:
            Suspensions(target.settings, target.clients).refuse_if_suspended(caller, issued_at)
        except ToolError as refusal:
            typer.echo(f"\nBut for now every call gets {refusal.code}. See `wicketgate suspensions`.")


def _verified(target: Target, token: str) -> "tuple[Caller, Rights, float]":
    import anyio

    from wicketgate.oidc.issuers import IssuerUnavailable, trusted_issuers
    from wicketgate_front.tokens import InvalidToken, TokenVerifier

    verifier = TokenVerifier(target.settings, trusted_issuers(target.settings, target.clients))
    try:
        principal = anyio.run(verifier.verify, token.strip().removeprefix("Bearer "))
    except (InvalidToken, IssuerUnavailable) as error:
        raise OperatorError(f"This token gets no tool: {error}.") from None
    return principal.caller, principal.rights, principal.issued_at
