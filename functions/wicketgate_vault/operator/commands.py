"""`wicketgate vault`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wicketgate.errors import OperatorError, shorten
from wicketgate_cli.lookup import Finder
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import Target, on_target
from wicketgate_vault.operator.policy_options import summary, with_policy
from wicketgate_vault.store.names import spelt_out

if TYPE_CHECKING:
    from wicketgate_vault.operator.admin import VaultAdmin
    from wicketgate_vault.store.secrets import Secret

app = typer.Typer(help="Store secrets, and say where each may go.", no_args_is_help=True)


Name = Annotated[str, typer.Argument(help="The secret's name, or its ID.")]
Vault = Annotated[str | None, typer.Option(help="Needed only if there are several and none is called default.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Repeatable.")]


def explain_options(
    *, secret: Annotated[str | None, typer.Option(metavar="NAME", help="List who can use this secret.")] = None
) -> Finder | None:
    if not secret:
        return None
    from wicketgate_vault.operator.lookup import find_secret

    return partial(find_secret, secret)


def _admin(target: Target, vault: str | None) -> "VaultAdmin":
    from wicketgate_vault.operator.admin import VaultAdmin

    return VaultAdmin(target, vault)


@app.command()
@on_target
@with_policy
def put(
    target: Target,
    name: Name,
    policy: dict[str, Any],
    description: str | None = None,
    tag: Tags = None,
    vault: Vault = None,
) -> None:
    """Store a value from a hidden prompt or standard input, as a new secret or version. Prints the handle last."""
    admin = _admin(target, vault)
    admin.metadata(name, admin.to_overwrite(name), policy)  # So that a mistake shows before the value is typed.
    write = admin.plan(name, read_secret("Value"), policy, description=description, tags=tag or None)
    _store(target, admin, "vault-put", write)


@app.command()
@on_target
@with_policy
def link(
    target: Target,
    name: Name,
    arn: Annotated[str, typer.Argument(help="Its complete ARN, which the vault's `links` in the config must list.")],
    policy: dict[str, Any],
    json_key: Annotated[str | None, typer.Option(help="Use this member of the secret's JSON object.")] = None,
    description: str | None = None,
    tag: Tags = None,
    vault: Vault = None,
) -> None:
    """Use a secret that stays in Secrets Manager. It is read at use, not now. Prints the handle last."""
    from wicketgate_vault.operator.admin import link_to

    admin = _admin(target, vault)
    write = admin.plan(name, link_to(arn, json_key), policy, description=description, tags=tag or None)
    _store(target, admin, "vault-link", write)


def _store(target: Target, admin: "VaultAdmin", command: str, write: Callable[[], "Secret"]) -> None:
    with target.recorded(command, f"vault:{admin.vault}") as touched:
        secret = write()
        touched += secret.targets
    state = " It is still disabled; `vault enable` ends that." * (secret.metadata.state == "disabled")
    typer.echo(f"{_name(secret)} is at version {secret.version}.{state} {_details(secret)}", err=True)
    typer.echo(secret.handle)


def _name(secret: "Secret") -> str:
    return spelt_out(secret.metadata.name)


def _details(secret: "Secret") -> str:
    policy, source = summary(secret.metadata.policy), secret.metadata.link
    if source is None:
        return policy
    return f"{policy} linked to {source.arn}" + (f", key {shorten(source.json_key)}" if source.json_key else "")


@app.command("import")
@on_target
@with_policy
def import_file(
    target: Target,
    file: Annotated[Path, typer.Argument(help="A .env file. Each NAME=VALUE becomes a secret.")],
    policy: dict[str, Any],
    only: Annotated[list[str] | None, typer.Option(help="Take only this name, or PREFIX*. Repeatable.")] = None,
    but: Annotated[
        list[str] | None, typer.Option("--except", help="Leave out this name, or PREFIX*. Repeatable.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite secrets that have these names.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and store nothing.")] = False,
    tag: Tags = None,
    vault: Vault = None,
) -> None:
    """Store the values of a .env file under one policy. Shows a plan, then prints NAME=HANDLE for each."""
    from wicketgate_vault.operator.env_file import read_env_file
    from wicketgate_vault.operator.importing import Import, Selection

    admin, selection = _admin(target, vault), Selection(only or (), but or ())
    plan = Import(admin, read_env_file(file, selection.takes), selection, policy, tag or None, replace=replace)
    for line in plan.describe():
        typer.echo(line, err=True)
    plan.check()
    if dry_run:
        typer.echo("This was a dry run, so nothing was stored.", err=True)
        return
    with target.recorded("vault-import", f"vault:{admin.vault}") as touched:
        for secret in plan.run():
            touched += secret.targets
            typer.echo(f"{secret.metadata.name}={secret.handle}")


@app.command("list")
@on_target
def list_secrets(target: Target, vault: Vault = None) -> None:
    """List secrets with their state and policy, deleted ones included. Values are never shown."""
    entries = _admin(target, vault).entries
    for entry in sorted(entries, key=lambda entry: entry if isinstance(entry, str) else entry.metadata.name):
        if isinstance(entry, str):
            typer.echo(f"{shorten(entry)}  fails its integrity check")
        else:
            typer.echo(f"{entry.id}  v{entry.version:<3} {entry.metadata.state:<8}  {_name(entry)}  {_details(entry)}")
    typer.echo(f"{len(entries)} secrets", err=True)


@app.command("policy")
@on_target
@with_policy
def change_policy(
    target: Target,
    name: Name,
    policy: dict[str, Any],
    vault: Vault = None,
) -> None:
    """Show a secret's policy, or change the parts that are given. A change is a new version, and ends its leases."""
    admin = _admin(target, vault)
    secret = admin.existing(name)
    metadata = admin.metadata(name, secret, policy)
    if metadata != secret.metadata:
        with target.recorded("vault-policy", *secret.targets) as touched:
            touched += admin.change_policy(secret, metadata).targets
    typer.echo(summary(metadata.policy))


def _set_state(
    target: Target, admin: "VaultAdmin", secret: "Secret", command: str, state: Literal["active", "deleted"]
) -> None:
    with target.recorded(command, *secret.targets):
        admin.store.set_state(secret, state)
    typer.echo(f"{_name(secret)} is {state}.")


@app.command()
@on_target
def disable(target: Target, name: Name, vault: Vault = None) -> None:
    """Stop every handle and lease of a secret at once, and of any older secret that shares its name."""
    admin = _admin(target, vault)
    secrets = admin.namesakes(name)
    with target.recorded("vault-disable", *(one for secret in secrets for one in secret.targets), even_unrecorded=True):
        for secret in secrets:
            admin.disable(secret)
            typer.echo(f"{_name(secret)} is disabled." + f" Its ID is {secret.id}." * (len(secrets) > 1))


@app.command()
@on_target
def enable(target: Target, name: Name, vault: Vault = None) -> None:
    """Let a disabled secret's handle work again. Its old leases stay dead."""
    admin = _admin(target, vault)
    _set_state(target, admin, admin.existing(name), "vault-enable", "active")


@app.command()
@on_target
def delete(target: Target, name: Name, vault: Vault = None) -> None:
    """Delete a secret and its earlier versions, which frees its name. `restore` can undo that for 30 days."""
    admin = _admin(target, vault)
    # Deleting a deleted secret finishes an interrupted deletion.
    secret = admin.named(name) or admin.deleted(name) or admin.existing(name)
    _set_state(target, admin, secret, "vault-delete", "deleted")


@app.command()
@on_target
def restore(
    target: Target,
    name: Name,
    version: Annotated[int | None, typer.Option(help="Bring back this earlier value, under today's policy.")] = None,
    new_name: Annotated[str | None, typer.Option("--as", help="Undo the deletion under this name.")] = None,
    vault: Vault = None,
) -> None:
    """Undo a deletion, or with --version an overwrite."""
    from wicketgate_vault.store.secrets import UNDO_SECONDS

    admin = _admin(target, vault)
    if version is not None:
        if new_name is not None:
            raise OperatorError("--as is for undoing a deletion, and cannot be given with --version.")
        secret = admin.existing(name)
        earlier = next((each for each in admin.store.earlier_versions(secret) if each.version == version), None)
        if earlier is None:
            raise OperatorError(
                f"{secret.metadata.name} is at version {secret.version}, and has no earlier version {version}."
            )
        write = admin.plan_restoring(secret, earlier)
        with target.recorded("vault-restore", *earlier.targets) as touched:
            restored = write()
            touched += restored.targets
        typer.echo(f"Version {restored.version} of {secret.metadata.name} has the value of version {version}.")
        return
    deleted = admin.deleted(name)
    if deleted is None or target.clients.clock() >= (deleted.metadata.deleted_at or 0) + UNDO_SECONDS:
        raise OperatorError(f"No secret {shorten(name)} was deleted in the last 30 days.")
    name = deleted.metadata.name if new_name is None else admin.metadata(new_name, None, {}).name
    admin.check_free(name, "Delete that secret first, or give --as with another name.")
    with target.recorded("vault-restore", *deleted.targets):
        admin.store.set_state(deleted, "disabled" if deleted.metadata.was_disabled else "active", name)
    state = "still disabled" if deleted.metadata.was_disabled else "active"
    typer.echo(f"{spelt_out(name)} is back and {state}, with its handle {deleted.handle}")


@app.command()
@on_target
def rotate_key(target: Target, vault: Vault = None) -> None:
    """Encrypt every secret again under a new vault key. If it is interrupted, the same command finishes it."""
    from wicketgate_cli.output import progress_bar
    from wicketgate_vault.store import rotation

    admin = _admin(target, vault)
    with target.recorded("vault-rotate-key", f"vault:{admin.vault}"), progress_bar() as bar:
        task = bar.add_task("Encrypting", total=None)
        version, damaged = rotation.rotate_key(admin.store, admin.vault, lambda: bar.advance(task))
    typer.echo(f"The vault {admin.vault} is on key version {version}.")
    if damaged:
        raise OperatorError(
            f"These fail their integrity check, and were left as they are: {', '.join(map(shorten, damaged))}"
        )
