"""Every function, and everything in AWS that it may touch, as plain data.

The CDK stack, the local stack and the tool catalogue are all derived from this file. `enabled_by` is the dotted path
of the setting in wicketgate.toml that turns an entry on; without one, the entry is always there.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Resource:
    """Something that the stack creates. A function finds it in `Settings.resources[name]`."""

    name: str
    purpose: str
    enabled_by: str | None = None


@dataclass(frozen=True)
class Bucket(Resource):
    write_once: bool = False
    """Versioned, and no object can be overwritten."""


@dataclass(frozen=True)
class Table(Resource):
    """Keyed by the strings `pk` and `sk`."""

    expiry_attribute: str | None = None


@dataclass(frozen=True)
class Key(Resource):
    """In KMS."""

    spec: Literal["SYMMETRIC_DEFAULT", "ECC_NIST_P256", "RSA_3072"] = "SYMMETRIC_DEFAULT"

    @property
    def usage(self) -> str:
        return "SIGN_VERIFY" if self.spec == "ECC_NIST_P256" else "ENCRYPT_DECRYPT"


@dataclass(frozen=True)
class Secret(Resource):
    """Created empty. An operator command stores its value."""


@dataclass(frozen=True)
class Access:
    """IAM actions on one resource, or on another function. `prefix` narrows a bucket's object actions."""

    resource: str
    actions: tuple[str, ...]
    prefix: str = ""


@dataclass(frozen=True)
class Schedule:
    """Invokes its function with `{"job": job}`. `minutes` is a number or the dotted path of a setting."""

    job: str
    minutes: int | str


@dataclass(frozen=True)
class Function:
    """`package.app.build(settings, clients)` makes the handler, and `package.entry.handler` is what Lambda calls.

    A family also has `package.tools.TOOLS`. A worker has no tools, and only serves a schedule or a family.
    A site is an ASGI app that the API serves under `/NAME/`.
    """

    name: str
    package: str
    purpose: str
    kind: Literal["front", "family", "worker", "site"] = "family"
    enabled_by: str | None = None
    scopes: tuple[str, ...] = ()
    access: tuple[Access, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    also_invoked_by: str | None = None
    """The dotted path of a setting that lists IAM principals, besides the functions and schedules that use it."""
    reads_links: bool = False
    """Its role may read the secrets that the config lists under `vaults.*.links`."""
    sandboxed: bool = False
    """Its role may not even write a log, and each tenant ID gets execution environments of its own."""
    memory_mb: int = 1024
    timeout_seconds: int = 25

    @property
    def handler(self) -> str:
        return f"{self.package}.entry.handler"

    @property
    def speaks_http(self) -> bool:
        return self.kind in ("front", "site")


RESOURCES: tuple[Resource, ...] = (
    Table("audit_log", "The audit log's hash chains"),
    Bucket("audit_seals", "Signed seals over the audit log", write_once=True),
    Key("seal_key", "Signs the audit log's seals", spec="ECC_NIST_P256"),
    Table("counters", "What each caller has used of a limit", expiry_attribute="expiration"),
    Table("suspensions", "Callers and tokens that an operator has stopped"),
    Table("idempotency", "Claims on idempotency keys, and their results", expiry_attribute="expiration"),
    Bucket("entra_data", "Downloaded Entra datasets; all of it can be fetched again", "entra.enabled"),
    Secret("github_token", "A GitHub token that lifts the anonymous API quota", "entra.github_token"),
    Secret("disco_login", "The Idira service user's login"),
    Table("events", "The events of calendars that have no CalDAV server"),
    Secret("calendar_logins", "The logins of CalDAV calendars"),
    Table("secrets", "The vaults' encrypted secrets, wrapped keys and leases", expiry_attribute="expiration"),
    Key("vault_key", "Wraps the key of each vault"),
    Table("approvals", "What agents have asked of people, and the signed decisions", expiry_attribute="expiration"),
    Key("approval_key", "Signs the console's decisions", spec="ECC_NIST_P256"),
    Key("entry_key", "Browsers encrypt typed secrets to it", spec="RSA_3072"),
)

OWN_SECRETS = tuple(resource.name for resource in RESOURCES if isinstance(resource, Secret))

WRITE_AUDIT = Access("audit_log", ("dynamodb:PutItem",))
COUNT = Access("counters", ("dynamodb:UpdateItem",))
CLAIM_KEYS = Access(
    "idempotency", ("dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem")
)
_READ_AUDIT = (
    Access("audit_log", ("dynamodb:Query",)),
    Access("audit_seals", ("s3:GetObject", "s3:ListBucket")),
    Access("seal_key", ("kms:GetPublicKey",)),
)

VAULT_SCOPES = (
    *("secrets:read", "secrets:create", "secrets:update", "secrets:delete", "secrets:reveal"),
    *("agent:lease:acquire", "agent:exec:run", "agent:exec:http_proxy"),
)
CALENDAR_SCOPES = ("calendar:read", "calendar:create", "calendar:invite")
_READ_AND_WRITE = ("dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem")

FAMILIES: tuple[Function, ...] = (
    Function(
        "entra",
        "wicketgate_entra",
        "Published scopes of Microsoft's first-party Entra applications",
        enabled_by="entra.enabled",
        scopes=("entra:read",),
        access=(
            # Without ListBucket, S3 answers 403 instead of 404 for a missing key.
            Access("entra_data", ("s3:GetObject", "s3:PutObject", "s3:ListBucket")),
            Access("github_token", ("secretsmanager:GetSecretValue",)),
        ),
        schedules=(Schedule("refresh", "entra.refresh_minutes"),),
        # It keeps revisions and their differences, and upstream's files grow.
        memory_mb=2048,
    ),
    Function(
        "disco",
        "wicketgate_disco",
        "The Idira inventory of secrets, workloads and AI agents",
        enabled_by="disco",
        scopes=("disco:read", "disco:write", "disco:delete"),
        access=(Access("disco_login", ("secretsmanager:GetSecretValue",)), COUNT, CLAIM_KEYS),
    ),
    Function(
        "vault",
        "wicketgate_vault",
        "Secrets that agents use without seeing them",
        enabled_by="vaults",
        scopes=VAULT_SCOPES,
        reads_links=True,
        access=(
            Access("secrets", (*_READ_AND_WRITE, "dynamodb:Query")),
            Access("vault_key", ("kms:Decrypt", "kms:GenerateDataKey")),
            Access("approvals", (*_READ_AND_WRITE, "dynamodb:Query")),
            Access("approval_key", ("kms:GetPublicKey",)),
            Access("entry_key", ("kms:Decrypt",)),
            Access("runner", ("lambda:InvokeFunction",)),
            WRITE_AUDIT,
            CLAIM_KEYS,
        ),
    ),
    Function(
        "calendar",
        "wicketgate_calendar",
        "Calendars in DynamoDB or on CalDAV servers",
        enabled_by="calendars",
        scopes=CALENDAR_SCOPES,
        access=(
            Access("events", (*_READ_AND_WRITE, "dynamodb:Query")),
            Access("calendar_logins", ("secretsmanager:GetSecretValue",)),
            CLAIM_KEYS,
        ),
    ),
    Function(
        "audit",
        "wicketgate_audit",
        "Reads and verifies the audit log",
        enabled_by="audit.tool",
        scopes=("admin:audit:read",),
        access=_READ_AUDIT,
    ),
)

WORKERS: tuple[Function, ...] = (
    Function(
        "sealer",
        "wicketgate_sealer",
        "Signs the heads of the audit chains",
        kind="worker",
        access=(*_READ_AUDIT, Access("audit_seals", ("s3:PutObject",)), Access("seal_key", ("kms:Sign",))),
        schedules=(Schedule("seal", 5),),
        also_invoked_by="audit.pruners",
        timeout_seconds=240,
    ),
    Function(
        "runner",
        "wicketgate_runner",
        "Runs declared commands, under a role that may do nothing",
        kind="worker",
        enabled_by="commands",
        sandboxed=True,
    ),
)

CONSOLE = Function(
    "console",
    "wicketgate_console",
    "Where people type secrets and decide on agents' requests",
    kind="site",
    enabled_by="vaults",
    access=(
        Access("approvals", _READ_AND_WRITE),
        Access("approval_key", ("kms:Sign",)),
        Access("entry_key", ("kms:GetPublicKey",)),
        WRITE_AUDIT,
    ),
)

FRONT = Function(
    "front",
    "wicketgate_front",
    "Speaks MCP, checks tokens and grants, and hands calls to the families",
    kind="front",
    access=(
        *(Access(family.name, ("lambda:InvokeFunction",)) for family in FAMILIES),
        WRITE_AUDIT,
        COUNT,
        Access("suspensions", ("dynamodb:BatchGetItem",)),
    ),
    timeout_seconds=29,
)

FUNCTIONS: tuple[Function, ...] = (FRONT, *FAMILIES, *WORKERS, CONSOLE)

SCOPES: tuple[str, ...] = tuple(scope for family in FAMILIES for scope in family.scopes)
