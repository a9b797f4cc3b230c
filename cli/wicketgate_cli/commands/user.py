"""`wicketgate user`: the people in the stack's own Cognito pool."""

import re
from typing import Annotated, Any

import typer

from wicketgate.errors import OperatorError, aws_error_code, shorten, suggest
from wicketgate_cli.target import Target, on_target

app = typer.Typer(help="Manage the users of the stack's own Cognito pool.", no_args_is_help=True)

_EMAIL = re.compile(r"[^@\s<>,;]+@[^@\s<>,;]+\.[^@\s<>,;]+")


@app.command()
@on_target
def add(
    target: Target,
    email: Annotated[str, typer.Argument(help="Where Cognito sends the temporary password.")],
    group: Annotated[
        list[str] | None, typer.Option(help="A group that a grant names, or approvers. Repeatable.")
    ] = None,
) -> None:
    """Invite a user, or put an existing one into more groups. Prints the subject that grants and logs use."""
    from wicketgate.clients import BULK
    from wicketgate_cli.deployed import aws_failures
    from wicketgate_infra.metadata import POOL_ID, pool_groups

    pool = target.resource(
        POOL_ID,
        "This deployment has no Cognito pool. Add the user at your own issuer, "
        "or for a local stack run `wicketgate dev-token`.",
    )
    if not _EMAIL.fullmatch(email):
        raise OperatorError(f"{shorten(email)!r} is not an email address.")
    groups = group or []
    _check_groups(groups, pool_groups(target.settings.config))

    targets = (f"user:{email}", *(f"group:{name}" for name in groups))
    with aws_failures(f"add {email}"), target.recorded("user add", *targets) as touched:
        cognito = target.clients.aws("cognito-idp", BULK)
        invited = _invite(cognito, pool, email)
        user = cognito.admin_get_user(UserPoolId=pool, Username=email)
        subject = next(attribute["Value"] for attribute in user["UserAttributes"] if attribute["Name"] == "sub")
        touched.append(f"subject:{subject}")
        for name in groups:
            cognito.admin_add_user_to_group(UserPoolId=pool, Username=user["Username"], GroupName=name)

    state = "is invited, and gets a temporary password by email" if invited else "was already a user"
    membership = f"Added to {', '.join(groups)}." if groups else "No group was given; a grant can name this subject."
    typer.echo(f"{email} {state}. {membership}", err=True)
    typer.echo(subject)


def _check_groups(wanted: list[str], deployed: list[str]) -> None:
    for name in wanted:
        if name not in deployed:
            raise OperatorError(
                f"The pool has no group {shorten(name)!r}{suggest(name, deployed)}. "
                f"It has those that the deployed grants name: {', '.join(deployed) or 'none'}."
            )


def _invite(cognito: Any, pool: str, email: str) -> bool:
    """False if the user was there already."""
    try:
        cognito.admin_create_user(
            UserPoolId=pool,
            Username=email,
            # Only someone who reads that mailbox gets the password. Unverified, they could never reset it.
            UserAttributes=[{"Name": "email", "Value": email}, {"Name": "email_verified", "Value": "true"}],
            DesiredDeliveryMediums=["EMAIL"],
        )
    except Exception as error:
        if aws_error_code(error) == "UsernameExistsException":
            return False
        raise
    return True
