"""`wicketgate disco`."""

from pathlib import Path
from typing import Annotated

import typer

from wicketgate.errors import OperatorError, ToolError
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import Target, on_target

app = typer.Typer(help="Connect the Idira inventory.", no_args_is_help=True)


@app.command()
@on_target
def login(
    target: Target, user: Annotated[str, typer.Option(prompt="Service user", help="The service user's login name.")]
) -> None:
    """Try the service user's password, from a hidden prompt or standard input, and store it."""
    from wicketgate.deadline import Deadline
    from wicketgate.stored_secret import StoredSecret
    from wicketgate_disco.kinds import WORKLOADS
    from wicketgate_disco.rows import read_page
    from wicketgate_disco.tenant import DENIED, Tenant

    secret_id = target.resource("disco_login", "Add a [disco] section to wicketgate.toml and deploy, then try again.")
    credentials = {"client_id": user.strip(), "client_secret": read_secret("Password")}
    tenant = Tenant(target.settings.config, target.clients, lambda fresh: credentials)
    verdict = "It can query the inventory."
    try:
        read_page(tenant, WORKLOADS, ["id"], None, Deadline.after(30), limit=1)
    except ToolError as error:
        if error.code != DENIED:
            raise OperatorError(f"Nothing was stored. {error.message}") from None
        verdict = "It cannot query. Without the role Machines Admin, only pushes and deletes by exact id can work."
    with target.recorded("disco-login", f"service-user:{credentials['client_id']}"):
        StoredSecret(target.clients, secret_id).write(credentials)
    typer.echo(f"The service user signed in, and its login is stored. {verdict}")


@app.command()
def check_schema(file: Annotated[Path, typer.Argument(help="GraphQL SDL, or an introspection reply.")]) -> None:
    """Report how a published schema differs from the one that the tools assume. Exits with 1 if it does."""
    from wicketgate_disco.operator.schema import drift, our_schema, read_schema

    differences = [f"{kind}: {description}" for kind, description in drift(our_schema(), read_schema(file))]
    typer.echo("\n".join(differences) or "No drift.")
    raise typer.Exit(1 if differences else 0)
