"""Which secrets exist for a caller, and the one way to their values."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import cast

from wicketgate.approvals.desk import Desk
from wicketgate.audit.records import Entry
from wicketgate.audit.writer import AuditWriter
from wicketgate.call import Call
from wicketgate.clients import Clients
from wicketgate.config.grants import Grant
from wicketgate.credentials.minting import Minter
from wicketgate.errors import ToolError
from wicketgate.invoking import Functions
from wicketgate.settings import Settings
from wicketgate_vault.arguments import ULID
from wicketgate_vault.config import VaultConfig, VaultGrant
from wicketgate_vault.manifest import MANIFEST, TOKEN_PREFIX
from wicketgate_vault.store.leases import Leases
from wicketgate_vault.store.links import Sources
from wicketgate_vault.store.secrets import Secret, SecretStore, vault_id

_ID = rf"(?:sec|lease)_{ULID}"
HANDLE = re.compile(rf"\{{\{{vault:({_ID})\}}\}}|\A({_ID})\Z", re.IGNORECASE | re.ASCII)
"""Among other text a handle has its braces. Alone, the bare ID will do."""
MOST_SECRETS_A_CALL = 10
_MOST_NAMESAKES_SHOWN = 10
# These never come to a value, so a link's source is not read for them.
_SCOPES_WITHOUT_SOURCE = ("secrets:read", "secrets:update", "secrets:delete")
# A lease or an approval is tied to a link's version, which must then be the latest.
_SCOPES_THAT_PIN = ("agent:lease:acquire", "secrets:reveal")


def handle_id(match: re.Match[str]) -> str:
    return (match[1] or match[2]).lower()


class GrantedSecrets:
    """What one scope applies to."""

    def __init__(self, grants: Iterable[Grant]) -> None:
        self._parts = [grant.part(VaultGrant) for grant in grants]

    @property
    def vaults(self) -> list[str]:
        return list(dict.fromkeys(vault for part in self._parts for vault in part.vaults))

    def vaults_with(self, wanted_id: str | None) -> list[str]:
        vaults = [vault for vault in self.vaults if wanted_id in (None, vault_id(vault))]
        if not vaults:
            raise ToolError("NOT_FOUND", "You have no such vault. vault_status lists yours.")
        return vaults

    def includes(self, vault: str, name: str) -> bool:
        return any(part.covers(vault, name) for part in self._parts)

    def shows(self, secret: Secret) -> bool:
        return secret.metadata.state != "deleted" and self.includes(secret.vault, secret.metadata.name)


class Service:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.settings = settings
        self.config = settings.config.part(VaultConfig)
        self.clients = clients
        self.store = SecretStore(settings, clients)
        self.leases = Leases(self.store.table, clients.clock)
        self.desk = Desk(settings, clients, MANIFEST.name, TOKEN_PREFIX)
        self.approvals = self.desk.approvals
        self.functions = Functions(clients)
        self.outbound = clients.outbound(settings.config.network)
        self.minter = Minter(self.outbound, clients.clock)
        self._sources = Sources(settings, clients)
        self._audit = AuditWriter(settings, clients)

    def find(self, call: Call, scope: str, secret_id: str, *, even_deleted: bool = False) -> Secret:
        """A secret outside the caller's reach gets the same answer as one that does not exist."""
        granted = GrantedSecrets(call.rights.require(scope))
        secret = next(filter(None, (self.store.get(vault, secret_id) for vault in granted.vaults)), None)
        is_hidden = secret and secret.metadata.state == "deleted" and not even_deleted
        if secret is None or is_hidden or not granted.includes(secret.vault, secret.metadata.name):
            call.targets.append(f"secret:{secret_id}")
            raise no_such_secret(secret_id, scope)
        return self._admitted(call, scope, secret)

    def named(self, call: Call, scope: str, reference: str) -> Secret:
        """The secret to use for a name, an ID or a handle, a lease's included."""
        reference = reference.strip()
        if match := HANDLE.fullmatch(reference):
            return self._by_id(call, scope, handle_id(match))
        granted = GrantedSecrets(call.rights.require(scope))
        vaults = (vault for vault in granted.vaults if granted.includes(vault, reference))
        holders = (secret for vault in vaults for secret in self.store.named(vault, reference, call.deadline))
        found = list(islice(holders, _MOST_NAMESAKES_SHOWN))
        # The name is not quoted, in case it is a value that was given by mistake.
        if not found:
            raise ToolError("NOT_FOUND", f"There is no secret of that name for your scope {scope}. Try vault_search.")
        if len(found) > 1:
            ids = ", ".join(secret.id for secret in found)
            raise ToolError("INVALID_ARGUMENT", f"Several secrets have that name. Give the ID of one: {ids}.")
        return _without_lease(self._admitted(call, scope, found[0]))

    def resolve(self, call: Call, scope: str, texts: Iterable[str]) -> dict[str, Secret]:
        """The secret behind each handle in these texts, by the handle's ID."""
        ids = dict.fromkeys(handle_id(match) for text in texts for match in HANDLE.finditer(text))
        if len(ids) > MOST_SECRETS_A_CALL:
            raise ToolError("INVALID_ARGUMENT", f"One call can use at most {MOST_SECRETS_A_CALL} handles.")
        return {one: self._by_id(call, scope, one) for one in ids}

    def _by_id(self, call: Call, scope: str, one: str) -> Secret:
        return (
            self._by_lease(call, scope, one)
            if one.startswith("lease_")
            else _without_lease(self.find(call, scope, one))
        )

    def _by_lease(self, call: Call, scope: str, lease_id: str) -> Secret:
        call.targets.append(f"lease:{lease_id}")
        held = self.leases.held(call.caller, lease_id)
        secret = self.find(call, scope, held.secret_id) if held else None
        if held and secret and not held.is_for(secret):
            # Another execution environment may have given the lease, after a rotation that this one has not seen.
            secret = self._with_source(call, secret, fresh=True)
        if held is None or secret is None or not held.is_for(secret):
            raise ToolError(
                "LEASE_INVALID",
                f"You hold no live lease {lease_id}: it has ended, or its secret has changed. Take a new one.",
            )
        return secret

    def _admitted(self, call: Call, scope: str, secret: Secret) -> Secret:
        call.targets.extend(secret.targets)
        if secret.metadata.state == "disabled":
            raise ToolError("SECRET_DISABLED", f"An operator has disabled {secret.id}.")
        if scope in _SCOPES_WITHOUT_SOURCE:
            return secret
        return self._with_source(call, secret, fresh=scope in _SCOPES_THAT_PIN)

    def _with_source(self, call: Call, secret: Secret, *, fresh: bool) -> Secret:
        if secret.metadata.link is None:
            return secret
        secret = replace(secret, source=self._sources.read(secret.vault, secret.metadata.link, fresh=fresh))
        call.targets.extend([target for target in secret.targets if target not in call.targets])
        return secret

    def record_decryption(self, call: Call) -> None:
        """Raises if the record cannot be written, and then nothing may be decrypted."""
        entry: Entry = {
            "kind": "event",
            "action": "vault:decrypt",
            "actor": call.caller.id,
            "call": call.correlation_id,
            "targets": call.targets,
        }
        self._audit.write(cast(Entry, entry | call.notes))

    def values(self, call: Call, secrets: Iterable[Secret]) -> dict[str, bytes]:
        """By secret ID."""
        self.record_decryption(call)
        return {secret.id: secret.source.value if secret.source else self.store.value(secret) for secret in secrets}


def no_such_secret(secret_id: str, scope: str) -> ToolError:
    return ToolError("NOT_FOUND", f"There is no secret {secret_id} for your scope {scope}. Try vault_search.")


def _without_lease(secret: Secret) -> Secret:
    if secret.metadata.policy.lease_required:
        raise ToolError("LEASE_REQUIRED", f"{secret.id} works only through a lease. Take one with vault_lease_secret.")
    return secret
