"""`wicketgate vault`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from wicketgate.errors import OperatorError, shorten
from wicketgate_cli.policy_options import summary, with_policy
from wicketgate_cli.prompts import read_secret
from wicketgate_cli.target import Target, on_target

if TYPE_CHECKING:
    from wicketgate_cli.vault_admin import VaultAdmin

app = typer.Typer(help="Store secrets, and say where each may go.", no_args_is_help=True)


Name = Annotated[str, typer.Argument(help="The secret's name, or its ID.")]
Vault = Annotated[str | None, typer.Option(help="Needed only if there are several and none is called default.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Repeatable.")]


def _admin(target: Target, vault: str | None) -> "VaultAdmin":
    from wicketgate_cli.vault_admin import VaultAdmin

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
    admin.metadata("any", None, policy)  # So that a mistake shows before the value is typed.
    write = admin.plan(name, read_secret("Value"), policy, description=description, tags=tag or None)
    with target.recorded("vault-put", f"vault:{admin.vault}") as touched:
        secret = write()
        touched += secret.targets
    typer.echo(f"{secret.metadata.name} is at version {secret.version}. {summary(secret.metadata.policy)}", err=True)
    typer.echo(secret.handle)


@app.command("import")
@on_target
@with_policy
def import_file(
    target: Target,
    file: Annotated[Path, typer.Argument(help="A .env file. Each NAME=VALUE becomes a secret.")],
    policy: dict[str, Any],
    tag: Tags = None,
    vault: Vault = None,
) -> None:
    """Store every value of a .env file under one policy. Prints NAME=HANDLE for each. A repeat changes nothing."""
    from wicketgate_cli.env_file import read_env_file

    admin, values = _admin(target, vault), read_env_file(file)
    writes = [admin.plan(name, value, policy, tags=tag or None) for name, value in values.items() if value]
    if empty := [shorten(name) for name, value in values.items() if not value]:
        typer.echo(f"Left out, because they are empty: {', '.join(empty)}", err=True)
    if not writes:
        raise OperatorError(f"{file} holds no values.")
    with target.recorded("vault-import", f"vault:{admin.vault}") as touched:
        for write in writes:
            secret = write()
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
            metadata = entry.metadata
            typer.echo(
                f"{entry.id}  v{entry.version:<3} {metadata.state:<8}  {metadata.name}  {summary(metadata.policy)}"
            )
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
    if metadata.policy != secret.metadata.policy:
        with target.recorded("vault-policy", *secret.targets) as touched:
            touched += admin.store.replace(secret, metadata, admin.store.value(secret)).targets
    typer.echo(summary(metadata.policy))


def _set_state(
    target: Target, vault: str | None, name: str, command: str, state: Literal["active", "disabled", "deleted"]
) -> None:
    admin = _admin(target, vault)
    unfinished = admin.named(name, deleted=True) if state == "deleted" and not admin.named(name) else None
    secret = unfinished or admin.existing(name)
    with target.recorded(f"vault-{command}", *secret.targets, even_unrecorded=state == "disabled"):
        admin.store.set_state(secret, state)
    typer.echo(f"{secret.metadata.name} is {state}.")


@app.command()
@on_target
def disable(target: Target, name: Name, vault: Vault = None) -> None:
    """Stop every handle and lease of a secret at once."""
    _set_state(target, vault, name, "disable", "disabled")


@app.command()
@on_target
def enable(target: Target, name: Name, vault: Vault = None) -> None:
    """Let a disabled secret's handle work again. Its old leases stay dead."""
    _set_state(target, vault, name, "enable", "active")


@app.command()
@on_target
def delete(target: Target, name: Name, vault: Vault = None) -> None:
    """Delete a secret and its earlier versions. `restore` can undo that for 30 days."""
    _set_state(target, vault, name, "delete", "deleted")


@app.command()
@on_target
def restore(
    target: Target,
    name: Name,
    version: Annotated[int | None, typer.Option(help="Bring back this earlier value, under today's policy.")] = None,
    vault: Vault = None,
) -> None:
    """Undo a deletion, or with --version an overwrite."""
    from wicketgate.vault.store import UNDO_SECONDS

    admin = _admin(target, vault)
    if version is not None:
        secret = admin.existing(name)
        earlier = next((each for each in admin.store.earlier_versions(secret) if each.version == version), None)
        if earlier is None:
            raise OperatorError(
                f"{secret.metadata.name} is at version {secret.version}, and has no earlier version {version}."
            )
        with target.recorded("vault-restore", *earlier.targets) as touched:
            restored = admin.store.replace(secret, admin.metadata(name, secret, {}), admin.store.value(earlier))
            touched += restored.targets
        typer.echo(f"Version {restored.version} of {secret.metadata.name} has the value of version {version}.")
        return
    deleted = admin.named(name, deleted=True)
    if deleted is None or target.clients.clock() >= (deleted.metadata.deleted_at or 0) + UNDO_SECONDS:
        raise OperatorError(f"No secret {shorten(name)} was deleted in the last 30 days.")
    with target.recorded("vault-restore", *deleted.targets):
        admin.store.set_state(deleted, "disabled" if deleted.metadata.was_disabled else "active")
    state = "still disabled" if deleted.metadata.was_disabled else "active"
    typer.echo(f"{deleted.metadata.name} is back and {state}, with its handle {deleted.handle}")


@app.command()
@on_target
def rotate_key(target: Target, vault: Vault = None) -> None:
    """Encrypt every secret again under a new vault key. If it is interrupted, the same command finishes it."""
    from wicketgate_cli.output import progress_bar

    admin = _admin(target, vault)
    with target.recorded("vault-rotate-key", f"vault:{admin.vault}"), progress_bar() as bar:
        task = bar.add_task("Encrypting", total=None)
        version, damaged = admin.rotate(lambda: bar.advance(task))
    typer.echo(f"The vault {admin.vault} is on key version {version}.")
    if damaged:
        raise OperatorError(
            f"These fail their integrity check, and were left as they are: {', '.join(map(shorten, damaged))}"
        )
