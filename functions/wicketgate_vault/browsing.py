"""What a caller can see of its vaults: everything but the values."""

from typing import Any

from pydantic.alias_generators import to_camel

from wicketgate.call import Call
from wicketgate.tools import longest_prefix_within
from wicketgate_vault.arguments import InVault, Search
from wicketgate_vault.manifest import VAULT_SCOPES
from wicketgate_vault.policy import Policy
from wicketgate_vault.results import Found, Listed, Status, TagList
from wicketgate_vault.service import GrantedSecrets, Service
from wicketgate_vault.store.envelope import TENANT
from wicketgate_vault.store.secrets import Secret, vault_id


def status(service: Service, call: Call) -> Status:
    config, scopes = service.config, call.rights.scopes
    vaults = GrantedSecrets(call.rights.require(*VAULT_SCOPES)).vaults
    commands = config.commands if "agent:exec:run" in scopes else {}
    return {
        "status": "ready",
        "deploymentMode": "enterprise",
        "tenantId": TENANT,
        "agentId": call.caller.id,
        "keychainUnlocked": True,
        "allowRawContextReveal": "secrets:reveal" in scopes,
        "accessibleVaultIds": list(map(vault_id, vaults)),
        "vaults": [
            {"id": vault_id(name), "name": name, "allowedHosts": config.vaults[name].allowed_hosts} for name in vaults
        ],
        "activeLeaseCount": service.leases.count(call.caller),
        "scopes": sorted(scopes.intersection(VAULT_SCOPES)),
        "commands": {name: command.summary() for name, command in commands.items()},
    }


def _visible(service: Service, call: Call, wanted_id: str | None) -> tuple[list[Secret], int]:
    """Usable secrets, and how many could not be read."""
    granted = GrantedSecrets(call.rights.require("secrets:read"))
    vaults = granted.vaults_with(wanted_id)
    call.targets.extend(f"vault:{vault}" for vault in vaults)
    found = [entry for vault in vaults for entry in service.store.scan(vault)]
    secrets = [entry for entry in found if isinstance(entry, Secret)]
    usable = [secret for secret in secrets if granted.shows(secret) and secret.metadata.state == "active"]
    return usable, len(found) - len(secrets)


def search(service: Service, call: Call, arguments: Search) -> Found:
    secrets, unreadable = _visible(service, call, arguments.vault_id)
    query = (arguments.query or "").strip().casefold()
    matching = [
        secret
        for secret in secrets
        if any(
            query in text.casefold()
            for text in (secret.metadata.name, secret.metadata.description, *secret.metadata.tags)
        )
        and arguments.tag in (None, *secret.metadata.tags)
        and arguments.folder_id in (None, secret.metadata.folder_id)
    ]
    matching.sort(key=lambda secret: (secret.metadata.name.casefold(), secret.id))
    items = longest_prefix_within(map(_listed, matching[arguments.offset :][: arguments.limit]))
    found: Found = {"items": items, "total": len(matching)}
    if (end := arguments.offset + len(items)) < len(matching):
        found["nextOffset"] = end
    return found | {"unreadable": unreadable} if unreadable else found


def _listed(secret: Secret) -> Listed:
    metadata = secret.metadata
    listed: Listed = {
        "id": secret.id,
        "vaultId": secret.place.vault_id,
        "version": secret.version,
        "name": metadata.name,
        "description": metadata.description,
        "tags": list(metadata.tags),
        "handle": secret.handle,
        "policy": _shown(metadata.policy),
    }
    if metadata.folder_id:
        listed["folderId"] = metadata.folder_id
    # This is how an agent tells the operator's secret from one that another agent gave a likely name.
    return listed | {"generatedBy": metadata.creator} if metadata.creator else listed


def _shown(policy: Policy) -> dict[str, Any]:
    """Of an exchange, an agent needs to know only that there is one."""
    fields = policy.model_dump(mode="json") | {"exchange": policy.exchange and policy.exchange.kind}
    return {to_camel(name): value for name, value in fields.items() if value}


def list_tags(service: Service, call: Call, arguments: InVault) -> TagList:
    tags = sorted({tag for secret in _visible(service, call, arguments.vault_id)[0] for tag in secret.metadata.tags})
    shown = longest_prefix_within(tags)
    return {"tags": shown, "truncated": True} if len(shown) < len(tags) else {"tags": shown}
