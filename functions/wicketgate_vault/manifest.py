"""What the family needs, and what it adds to the door."""

from wicketgate.codes import Code
from wicketgate.config import Config
from wicketgate.door import (
    ASK_PEOPLE,
    CLAIM_KEYS,
    EDIT,
    OPEN_TYPED_VALUES,
    READ_AND_WRITE,
    READ_UNPREFIXED_KEYS,
    WRITE_AUDIT,
)
from wicketgate.manifest import Access, Alarm, Function, Key, Manifest, OutsideSecrets, Probe, Sandbox, Table
from wicketgate_vault.config import VaultConfig, VaultGrant

VAULT_SCOPES = (
    *("secrets:read", "secrets:create", "secrets:update", "secrets:delete", "secrets:reveal"),
    *("agent:lease:acquire", "agent:exec:run", "agent:exec:http_proxy"),
)
TOKEN_PREFIX = "conf_"  # noqa: S105
BREAK_GLASS = "BreakGlass"
_USE_THE_KEY = Access("vault_key", ("kms:Decrypt", "kms:GenerateDataKey"))

RUNNER = Function(
    "runner",
    "wicketgate_vault.runner",
    "Runs declared commands, under a role that may do nothing",
    kind="worker",
    enabled_by="commands",
    sandbox=Sandbox(section="commands", programs_from="runner.folder", layers_from="runner.layers"),
)


def _links(config: Config) -> list[OutsideSecrets]:
    vaults = config.part(VaultConfig).vaults.values()
    return [OutsideSecrets(vault.links, vault.link_keys) for vault in vaults if vault.links]


MANIFEST = Manifest(
    "vault",
    "wicketgate_vault",
    "Secrets that agents use without seeing them",
    enabled_by="vaults",
    scopes=VAULT_SCOPES,
    sections=VaultConfig,
    grant=VaultGrant,
    resources=(
        Table(
            "secrets",
            "The vaults' encrypted secrets, wrapped keys and leases",
            adopted_with=("vault_key",),
            expiry_attribute="expiration",
        ),
        Key("vault_key", "Wraps the key of each vault"),
    ),
    workers=(RUNNER,),
    access=(
        Access("secrets", READ_AND_WRITE),
        _USE_THE_KEY,
        *ASK_PEOPLE,
        Access("approvals", READ_AND_WRITE, prefix=TOKEN_PREFIX),
        OPEN_TYPED_VALUES,
        Access(RUNNER.name, ("lambda:InvokeFunction",)),
        WRITE_AUDIT,
        CLAIM_KEYS,
        READ_UNPREFIXED_KEYS,
    ),
    outside_secrets=_links,
    other_services=("secretsmanager",),
    operator_access=(Access("secrets", EDIT), _USE_THE_KEY),
    joins_vpc=True,
    alarms=lambda config: [Alarm("BreakGlass", BREAK_GLASS, "A secret's value was revealed to an agent.")],
    probe=Probe("vault_status"),
    codes=(
        Code("NAME_TAKEN", "mistake", "The vault has a secret of that name. Choose another, or replace it by its ID."),
        Code(
            "OOB_APPROVAL_REQUIRED",
            "mistake",
            "A person must approve the reveal at the link. Then confirm the request.",
        ),
        Code("ZERO_CONTEXT_POLICY_VIOLATION", "refusal", "The secret may not be revealed. Use it by name instead."),
        Code("SECRET_DISABLED", "refusal", "An operator has disabled the secret, and can enable it again."),
        Code("LEASE_REQUIRED", "refusal", "The secret works only through a lease. Take one."),
        Code("LEASE_INVALID", "refusal", "The lease has ended, or its secret has changed. Take a new one."),
        Code("COMMAND_NOT_ALLOWED", "refusal", "The command is not declared. `vault_status` lists those that are."),
        Code("REQUEST_REFUSED", "refusal", "The address or a header may not be used, and nothing was sent."),
        Code("REDIRECT_REFUSED", "refusal", "The host answered with a redirect, which is never followed."),
        Code("COMMAND_NOT_RUN", "upstream", "The runner did not start the command. The message says why."),
        Code("LINK_BROKEN", "upstream", "The linked secret cannot be read. The operator must mend its source."),
        Code("INTEGRITY_ERROR", "fault", "A stored secret was changed outside Wicketgate. Restore it from a backup."),
    ),
)
