"""Creates and replaces secrets, with a value that is generated here or typed by a person."""

import base64
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from wicketgate.approvals.requests import LARGEST_VALUE_BYTES, SealedValue
from wicketgate.call import Call
from wicketgate.errors import ToolError, aws_error_code
from wicketgate_vault.arguments import Generate, NewItem
from wicketgate_vault.config import covers
from wicketgate_vault.policy import Policy
from wicketgate_vault.requests import Draft
from wicketgate_vault.results import Stored
from wicketgate_vault.service import GrantedSecrets, Service
from wicketgate_vault.store.names import looks_like_a_reference
from wicketgate_vault.store.secrets import Changed, Metadata, NameTaken, Secret


def destination(service: Service, call: Call, arguments: NewItem) -> tuple[str, Secret | None]:
    """The vault to write in, and the secret to replace if any."""
    vaults = GrantedSecrets(call.rights.require("secrets:create")).vaults_with(arguments.vault_id)
    if arguments.secret_id is None:
        may_create(call, vaults[0], _new_name(arguments))
        return vaults[0], None
    current = replaceable(service, call, arguments.secret_id)
    if current.vault not in vaults:
        raise ToolError("INVALID_ARGUMENT", "A secret cannot move to another vault. Leave vaultId out.")
    _refuse_what_would_be_ignored(arguments, current.metadata)
    return current.vault, current


def _refuse_what_would_be_ignored(arguments: NewItem, kept: Metadata) -> None:
    """A rule or an approver would otherwise judge the call by words that have no bearing on it."""
    differs = {
        "name": arguments.name not in (None, kept.name),
        "description": arguments.description not in ("", kept.description),
        "tags": set(arguments.tags) not in (set(), set(kept.tags)),
        "folderId": arguments.folder_id not in (None, kept.folder_id),
    }
    if ignored := " and ".join(name for name, is_other in differs.items() if is_other):
        raise ToolError("INVALID_ARGUMENT", f"A replacement cannot change the secret's {ignored}. Leave {ignored} out.")


def may_create(call: Call, vault: str, name: str) -> None:
    if not GrantedSecrets(call.rights.require("secrets:create")).includes(vault, name):
        raise ToolError(
            "FORBIDDEN", f"No grant gives you secrets:create for a secret of that name in the vault {vault}."
        )


def replaceable(service: Service, call: Call, secret_id: str) -> Secret:
    current = service.find(call, "secrets:update", secret_id)
    may_create(call, current.vault, current.metadata.name)
    if current.metadata.link:
        raise ToolError("POLICY_DENIED", f"{secret_id} is a link to Secrets Manager, and its value changes only there.")
    return current


def _new_name(arguments: NewItem) -> str:
    if arguments.name is None:
        raise ToolError("INVALID_ARGUMENT", "Give a name for a new secret, or the secretId of the one to replace.")
    if looks_like_a_reference(arguments.name):
        raise ToolError("INVALID_ARGUMENT", "name: must not look like an ID or a handle.")
    return arguments.name


def draft_of(service: Service, call: Call, vault: str, current: Secret | None, arguments: NewItem) -> Draft:
    """An agent chooses hosts among those that it is offered, and nothing else of a policy."""
    settings = service.config.vaults[vault]
    name = current.metadata.name if current else _new_name(arguments)
    if current is None:
        service.store.free_name(vault, name, call.deadline)
        if service.store.count(vault) >= settings.max_secrets:
            raise ToolError(
                "QUOTA_EXCEEDED", f"The vault holds {settings.max_secrets} secrets, which is all that it may."
            )
    policy = current.metadata.policy if current else Policy()
    offered = policy.hosts if current else settings.allowed_hosts
    for host in arguments.hosts or ():
        if not any(covers(rule, host) for rule in offered):
            choice = ", ".join(offered) or "none"
            raise ToolError(
                "POLICY_DENIED", f"You cannot allow {host} for this secret. Hosts that you can name: {choice}."
            )
    described = current.metadata if current else arguments
    generated = arguments if isinstance(arguments, Generate) else None
    return Draft(
        name=name,
        description=described.description,
        tags=described.tags,
        folder_id=described.folder_id,
        policy=policy if arguments.hosts is None else policy.model_copy(update={"hosts": arguments.hosts}),
        byte_length=generated.byte_length if generated else None,
        encoding=generated.encoding if generated else None,
    )


def generate(draft: Draft) -> bytes:
    return (secrets.token_hex if draft.encoding == "hex" else secrets.token_urlsafe)(draft.byte_length).encode()


def open_typed_value(service: Service, call: Call, token: str, sealed: SealedValue | None) -> bytes:
    unusable = ToolError("APPROVAL_INVALID", "The typed value cannot be read. Cancel the request and ask again.")
    if sealed is None:
        raise unusable
    service.record_decryption(call)
    try:
        wrapped, iv, ciphertext = map(base64.b64decode, (sealed.wrapped_key, sealed.iv, sealed.ciphertext))
        key = service.clients.aws("kms").decrypt(
            KeyId=service.settings.resources["entry_key"],
            CiphertextBlob=wrapped,
            EncryptionAlgorithm="RSAES_OAEP_SHA_256",
        )
        text = AESGCM(key["Plaintext"]).decrypt(iv, ciphertext, token.encode()).decode()
    except Exception as error:
        if isinstance(error, InvalidTag | ValueError) or aws_error_code(error) == "InvalidCiphertextException":
            raise unusable from None
        raise
    if not 0 < len(value := text.encode()) <= LARGEST_VALUE_BYTES:
        raise unusable
    return value


def store(
    service: Service, call: Call, vault: str, place: Secret | str, draft: Draft, value: bytes, creator: str | None
) -> Stored:
    """`place` is the secret to replace, or the ID of a new one."""
    try:
        if isinstance(place, Secret):
            policy = place.metadata.policy.model_copy(update={"hosts": draft.policy.hosts})
            metadata = place.metadata.model_copy(update={"policy": policy, "creator": creator})
            stored = service.store.replace(place, metadata, value, call.about_to_send)
        else:
            metadata = Metadata(**draft.model_dump(exclude={"byte_length", "encoding"}), creator=creator)
            stored = service.store.create(vault, place, metadata, value, call.about_to_send, call.deadline)
    except (Changed, NameTaken):
        if call.attempt.sends:
            call.was_not_sent()
        raise
    call.targets.extend(stored.targets)
    return {
        "status": "stored",
        "id": stored.id,
        "vaultId": stored.place.vault_id,
        "name": stored.metadata.name,
        "version": stored.version,
        "handle": stored.handle,
    }
