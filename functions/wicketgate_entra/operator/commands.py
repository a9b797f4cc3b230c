"""`wicketgate entra`."""

import re
from typing import Annotated, Any

import typer

from wicketgate.errors import OperatorError
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import Target, on_target

app = typer.Typer(help="Look after the Entra scope data.", no_args_is_help=True)

_CHECK_SECONDS = 20


def dev_options(
    *,
    entra_data: Annotated[
        str | None, typer.Option(metavar="DIR|github", help="Real Entra data, in place of a small invented set.")
    ] = None,
) -> dict[str, Any]:
    return {"data": entra_data}


@app.command()
@on_target
def login(target: Target) -> None:
    """Store a GitHub token, from a hidden prompt or standard input. It needs no permissions."""
    from wicketgate.deadline import Deadline
    from wicketgate.stored_secret import StoredSecret
    from wicketgate_cli.deployed import aws_failures
    from wicketgate_entra.github import DownloadFailed, GitHub

    secret_id = target.resource("github_token", "Set `github_token = true` under [entra] and deploy, then try again.")
    token = read_secret("GitHub token").strip()
    if not re.fullmatch(r"[!-~]{1,1000}", token):
        raise OperatorError("That is not a token: give one line of ASCII or UTF-8 text with no spaces.")

    github = GitHub(target.settings.config, target.clients)
    try:
        github.download_as(token, github.commits, Deadline.after(_CHECK_SECONDS))
    except DownloadFailed as failure:
        raise OperatorError(f"The token was not stored, because trying it failed: {failure}.") from None
    with aws_failures("store the token"), target.recorded("entra login", "secret:github_token"):
        StoredSecret(target.clients, secret_id).write({"token": token})
    typer.echo("GitHub accepted the token, and it is stored.")
