"""What operator commands do to a vault."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from wicketgate.approvals.requests import LARGEST_VALUE_BYTES
from wicketgate.errors import OperatorError, describe_problem, shorten, suggest
from wicketgate.ids import new_id
from wicketgate_cli.target import Target
from wicketgate_vault.config import VaultConfig
from wicketgate_vault.policy import Policy
from wicketgate_vault.store.envelope import Tampered
from wicketgate_vault.store.links import Link, objection_to
from wicketgate_vault.store.names import folded, looks_like_a_reference, spelt_out
from wicketgate_vault.store.secrets import SECRET_ID, Changed, Metadata, NameTaken, Secret, SecretStore


def checked_value(name: str, value: str) -> bytes:
    if not 0 < len(value.encode()) <= LARGEST_VALUE_BYTES:
        raise OperatorError(f"The value of {shorten(name)} must have 1 to {LARGEST_VALUE_BYTES:,} bytes.")
    if "\0" in value:
        raise OperatorError(f"The value of {shorten(name)} holds a NUL byte. Is it UTF-16? Give UTF-8 text.")
    return value.encode()


def check_fit(name: str, policy: Policy, value: bytes) -> None:
    """A link has no value to check until it is used."""
    try:
        if value:
            policy.check_value(value.decode())
    except ValueError as error:
        raise OperatorError(f"The value of {shorten(name)} does not fit its policy. {error}") from None


def link_to(arn: str, json_key: str | None) -> Link:
    try:
        return Link(arn=arn, json_key=json_key)
    except ValidationError as error:
        raise OperatorError("; ".join(map(describe_problem, error.errors()))) from None


def _only(name: str, found: list[Secret]) -> Secret | None:
    if len(found) > 1:
        ids = ", ".join(secret.id for secret in found)
        raise OperatorError(f"Several secrets are called {shorten(name)}. Give one's ID: {ids}.")
    return found[0] if found else None


class VaultAdmin:
    def __init__(self, target: Target, vault: str | None) -> None:
        target.resource(
            "secrets", "Add a section such as [vaults.default] to wicketgate.toml and deploy, then try again."
        )
        self._config = target.settings.config.part(VaultConfig)
        vaults = list(self._config.vaults)
        if vault is None and (len(vaults) == 1 or "default" in vaults):
            vault = "default" if "default" in vaults else vaults[0]
        if vault not in vaults:
            raise OperatorError(f"Give --vault with one of: {', '.join(vaults)}.")
        self.vault = vault
        self.store = SecretStore(target.settings, target.clients)
        self._target = target

    @cached_property
    def entries(self) -> list[Secret | str]:
        return list(self.store.scan(self.vault))

    def new_id(self) -> str:
        return new_id("sec", self._target.clients.clock())

    def named(self, name: str) -> Secret | None:
        """By name, ID or handle, unless it is deleted."""
        if by_id := SECRET_ID.fullmatch(name.strip()):
            secret = self.store.get(self.vault, by_id[1].lower())
            return secret if secret and secret.metadata.state != "deleted" else None
        return _only(name, list(self.store.named(self.vault, name.strip())))

    def deleted(self, name: str) -> Secret | None:
        return _only(name, [secret for secret in self._all_called(name) if secret.metadata.state == "deleted"])

    def existing(self, name: str) -> Secret:
        if secret := self.named(name):
            return secret
        raise self._missing(name)

    def namesakes(self, name: str) -> list[Secret]:
        """For an emergency stop, which reads the whole vault so as not to depend on the index."""
        if found := [secret for secret in self._all_called(name) if secret.metadata.state != "deleted"]:
            return found
        raise self._missing(name)

    def disable(self, secret: Secret) -> None:
        """An agent that keeps replacing its own secret must not be able to hold this off."""
        current: Secret | None = secret
        while current and current.metadata.state != "deleted":
            try:
                self.store.set_state(current, "disabled")
                return
            except Changed:
                current = self.store.get(self.vault, secret.id)

    def _all_called(self, name: str) -> list[Secret]:
        if by_id := SECRET_ID.fullmatch(name.strip()):
            ids = [by_id[1].lower()]
        else:
            ids = [
                one.id for one in self.entries if isinstance(one, Secret) and folded(one.metadata.name) == folded(name)
            ]
        return list(filter(None, (self.store.get(self.vault, one) for one in ids)))

    def _missing(self, name: str) -> OperatorError:
        live = (one for one in self.entries if isinstance(one, Secret) and one.metadata.state != "deleted")
        names = (secret.metadata.name for secret in live)
        return OperatorError(f"The vault {self.vault} has no secret {shorten(name)}{suggest(name, names)}.")

    def check_free(self, name: str, advice: str = "Use another.") -> None:
        try:
            self.store.free_name(self.vault, name)
        except NameTaken:
            holder = self.namesakes(name)[0]
            raise OperatorError(
                f"The name is taken by {holder.id}, {spelt_out(holder.metadata.name)}. {advice}"
            ) from None

    def metadata(self, name: str, current: Secret | None, policy: dict[str, Any], **fields: Any) -> Metadata:
        """What is None stays as it is in `current`."""
        base = current.metadata if current else None
        changed = (base.policy if base else Policy()).changed(policy)
        if base is None and looks_like_a_reference(name):
            raise OperatorError(f"The name {shorten(name)} must not look like an ID or a handle.")
        commands = self._config.commands
        if unknown := set(policy.get("commands") or ()).difference(commands):
            raise OperatorError(
                f"The deployed config has no [commands.{shorten(min(unknown))}]{suggest(min(unknown), commands)}."
            )
        # Until the operator has set its hosts, a generated secret stays marked as the agent's.
        taken_over = {} if policy.get("hosts") is None else {"creator": None}
        given = {key: value for key, value in fields.items() if value is not None}
        try:
            return Metadata.model_validate(
                (base.model_dump() if base else {"name": name}) | given | {"policy": changed, **taken_over}
            )
        except ValidationError as error:
            raise OperatorError("; ".join(map(describe_problem, error.errors()))) from None

    def to_overwrite(self, name: str, *, by_link: bool = False) -> Secret | None:
        """The secret that storing under this name or ID would replace. Raises if nothing may be stored there."""
        if SECRET_ID.fullmatch(name.strip()):
            current: Secret | None = self.existing(name)
        else:
            try:
                current = self.named(name)
            except Tampered:
                current = None  # No command can mend it, so it must not hold its name for ever.
            if current is None:
                self.check_free(name)
            elif current.metadata.creator:
                # Otherwise an agent could prepare a secret whose hosts the operator's real value would inherit.
                raise OperatorError(
                    f"An agent, {shorten(current.metadata.creator)}, generated the secret called {shorten(name)} and "
                    f"chose its hosts. Check them, and give its ID {current.id} to take it over, or use another name."
                )
        if current and current.metadata.link and not by_link:
            raise OperatorError(
                f"{shorten(name)} is a link. Change its value in Secrets Manager, or delete it and store it anew."
            )
        return current

    def plan(self, name: str, value: str | Link, policy: dict[str, Any], **fields: Any) -> Callable[[], Secret]:
        """Checks everything, and returns the write."""
        link, stored = (value, b"") if isinstance(value, Link) else (None, checked_value(name, value))
        if link:
            self._check_link(link)
        current = self.to_overwrite(name, by_link=bool(link))
        metadata = self.metadata(name, current, policy, **fields).model_copy(update={"creator": None, "link": link})
        check_fit(name, metadata.policy, stored)
        if current is None:
            return lambda: self.store.create(self.vault, self.new_id(), metadata, stored)
        if metadata == current.metadata and self.store.value(current) == stored:
            return lambda: current
        return lambda: self.store.replace(current, metadata, stored)

    def change_policy(self, secret: Secret, metadata: Metadata) -> Secret:
        value = self.store.value(secret)
        check_fit(secret.metadata.name, metadata.policy, value)
        return self.store.replace(secret, metadata, value)

    def plan_restoring(self, secret: Secret, earlier: Secret) -> Callable[[], Secret]:
        """An earlier version that was a link comes back as that link, with whatever its source holds now."""
        if link := earlier.metadata.link:
            self._check_link(link)
        metadata = secret.metadata.model_copy(update={"link": link})
        value = self.store.value(earlier)
        check_fit(metadata.name, metadata.policy, value)
        return lambda: self.store.replace(secret, metadata, value)

    def _check_link(self, link: Link) -> None:
        if objection := objection_to(self._target.settings, self.vault, link.arn):
            raise OperatorError(f"{link.arn} cannot be linked: {objection}.")
