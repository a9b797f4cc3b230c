"""What operator commands do to a vault."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from wicketgate.errors import OperatorError, describe_problem, shorten, suggest
from wicketgate.ids import new_id
from wicketgate.vault.approvals import LARGEST_VALUE_BYTES
from wicketgate.vault.envelope import Tampered
from wicketgate.vault.policy import Policy
from wicketgate.vault.store import SECRET_ID, Changed, Metadata, Secret, SecretStore, vault_id
from wicketgate_cli.target import Target


class VaultAdmin:
    def __init__(self, target: Target, vault: str | None) -> None:
        target.resource(
            "secrets", "Add a section such as [vaults.default] to wicketgate.toml and deploy, then try again."
        )
        vaults = list(target.settings.config.vaults)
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

    def named(self, name: str, *, deleted: bool = False) -> Secret | None:
        """By name, ID or handle."""
        if by_id := SECRET_ID.fullmatch(name.strip()):
            secret = self.store.get(self.vault, by_id[1].lower())
            return secret if secret and (secret.metadata.state == "deleted") == deleted else None
        found = [
            entry.id
            for entry in self.entries
            if isinstance(entry, Secret)
            and entry.metadata.name == name.strip()
            and (entry.metadata.state == "deleted") == deleted
        ]
        if len(found) > 1:
            raise OperatorError(f"Several secrets are called {shorten(name)}. Give one's ID: {', '.join(found)}.")
        return self.store.get(self.vault, found[0]) if found else None

    def existing(self, name: str) -> Secret:
        if secret := self.named(name):
            return secret
        names = (
            entry.metadata.name
            for entry in self.entries
            if isinstance(entry, Secret) and entry.metadata.state != "deleted"
        )
        raise OperatorError(f"The vault {self.vault} has no secret {shorten(name)}{suggest(name, names)}.")

    def metadata(self, name: str, current: Secret | None, policy: dict[str, Any], **fields: Any) -> Metadata:
        """What is None stays as it is in `current`."""
        base = current.metadata if current else None
        changed = (base.policy if base else Policy()).changed(policy)
        commands = self._target.settings.config.commands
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

    def plan(self, name: str, value: str, policy: dict[str, Any], **fields: Any) -> Callable[[], Secret]:
        """Checks everything, and returns the write."""
        if not 0 < len(value.encode()) <= LARGEST_VALUE_BYTES:
            raise OperatorError(f"The value of {shorten(name)} must have 1 to {LARGEST_VALUE_BYTES:,} bytes.")
        if "\0" in value:
            raise OperatorError(f"The value of {shorten(name)} holds a NUL byte. Is it UTF-16? Give UTF-8 text.")
        current = self.existing(name) if SECRET_ID.fullmatch(name.strip()) else self.named(name)
        if current and current.metadata.creator and not SECRET_ID.fullmatch(name.strip()):
            # Otherwise an agent could prepare a namesake whose hosts the operator's real value would inherit.
            raise OperatorError(
                f"An agent, {shorten(current.metadata.creator)}, generated the secret called {shorten(name)} and chose "
                f"its hosts. Check them, and give its ID {current.id} to take it over, or use another name."
            )
        metadata = self.metadata(name, current, policy, **fields).model_copy(update={"creator": None})
        if current is None:
            return lambda: self.store.create(
                self.vault, new_id("sec", self._target.clients.clock()), metadata, value.encode()
            )
        if metadata == current.metadata and self.store.value(current) == value.encode():
            return lambda: current
        return lambda: self.store.replace(current, metadata, value.encode())

    def rotate(self, progress: Callable[[], None]) -> tuple[int, list[str]]:
        """The key version now in use, and the secrets that could not be moved to it. It resumes an unfinished run."""
        identifier, table = vault_id(self.vault), self.store.table
        mark = {"pk": f"rotation#{identifier}", "sk": "unfinished"}
        unfinished = table.get(mark["pk"], mark["sk"])
        version = unfinished["keyVersion"] if unfinished else self.store.keyring.newest(identifier) + 1
        table.write(table.putting(mark | {"keyVersion": version}))
        self.store.keyring.add(identifier, version)
        # Again until nothing is left, since agents may write meanwhile.
        while True:
            moved, damaged = self._rewrap_below(version, progress)
            if not moved:
                table.write(table.deleting(mark["pk"], mark["sk"]))
                return version, damaged

    def _rewrap_below(self, version: int, progress: Callable[[], None]) -> tuple[int, list[str]]:
        moved, damaged = 0, []
        for entry in self.store.scan(self.vault, with_values=True):
            if isinstance(entry, str):
                damaged.append(entry)
                continue
            try:
                for secret in (*self.store.earlier_versions(entry), entry):
                    if secret.place.key_version < version:
                        self.store.rewrap(secret)
                        moved += 1
                        progress()
            except Changed:
                moved += 1
            except Tampered:
                damaged.append(entry.id)
        return moved, damaged
