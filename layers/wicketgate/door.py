"""The functions and resources that every family shares, and the access to them that a manifest can ask for."""

from dataclasses import replace

from wicketgate.manifest import Access, Bucket, Function, Key, Resource, Schedule, Table, Topic

RESOURCES: tuple[Resource, ...] = (
    Table("audit_log", "The audit log's hash chains", adopted_with=("audit_seals", "seal_key")),
    Bucket("audit_seals", "Signed seals over the audit log", write_once=True, lock_days_from="audit.object_lock_days"),
    Key("seal_key", "Signs the audit log's seals", spec="ECC_NIST_P256"),
    Table("counters", "What each caller has used of a limit", expiry_attribute="expiration", divided=True),
    Table("suspensions", "Callers and tokens that an operator has stopped"),
    Table("idempotency", "Claims on idempotency keys, and their results", expiry_attribute="expiration", divided=True),
    Table(
        "approvals",
        "What agents have asked of people, and the signed decisions",
        expiry_attribute="expiration",
        divided=True,
    ),
    Topic("request_topic", "Tells approvers of new requests", emails_from="console.emails"),
    Key("digest_key", "Makes digests of the secret arguments of calls that wait for approval", spec="HMAC_256"),
    Key("approval_key", "Signs the console's decisions", spec="ECC_NIST_P256"),
    Key("entry_key", "Browsers encrypt typed secrets to it", spec="RSA_3072"),
)

READ_AND_WRITE = ("dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:UpdateItem")
EDIT = (*READ_AND_WRITE, "dynamodb:DeleteItem")

WRITE_AUDIT = Access("audit_log", ("dynamodb:PutItem",))
READ_AUDIT = (
    Access("audit_log", ("dynamodb:Query",)),
    Access("audit_seals", ("s3:GetObject", "s3:ListBucket")),
    Access("seal_key", ("kms:GetPublicKey",)),
)
COUNT = Access("counters", ("dynamodb:UpdateItem",))
COUNT_CALLS = replace(COUNT, prefix="calls#")
CLAIM_KEYS = Access(
    "idempotency", ("dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem")
)
READ_UNPREFIXED_KEYS = Access("idempotency", ("dynamodb:GetItem",), unprefixed_keys=True)
"""For the families that claimed keys before the table was divided. An added family cannot have it."""
ASK_PEOPLE = (
    Access("approvals", READ_AND_WRITE),
    Access("approval_key", ("kms:GetPublicKey",)),
    Access("request_topic", ("sns:Publish",)),
    Access("suspensions", ("dynamodb:BatchGetItem",)),
)
"""The console is deployed if any family has this."""
ASK_BY_RULE = (*ASK_PEOPLE, Access("digest_key", ("kms:GenerateMac",)))
"""Every family gets this if a rule asks."""
OPEN_TYPED_VALUES = Access("entry_key", ("kms:Decrypt",))

FRONT = Function(
    "front",
    "wicketgate_front",
    "Speaks MCP, checks tokens and grants, and hands calls to the families",
    kind="front",
    # `Config.functions` adds the right to invoke each family.
    access=(WRITE_AUDIT, COUNT_CALLS, Access("suspensions", ("dynamodb:BatchGetItem",))),
    other_services=("lambda",),
    timeout_seconds=29,
)
SEALER = Function(
    "sealer",
    "wicketgate_sealer",
    "Signs the heads of the audit chains",
    kind="worker",
    access=(*READ_AUDIT, Access("audit_seals", ("s3:PutObject",)), Access("seal_key", ("kms:Sign",))),
    schedules=(Schedule("seal", 5),),
    also_invoked_by="audit.pruners",
    timeout_seconds=240,
)
CONSOLE = Function(
    "console",
    "wicketgate_console",
    "Where people type secrets and decide on agents' requests",
    kind="site",
    access=(
        Access(
            "approvals",
            ("dynamodb:GetItem", "dynamodb:Scan", "dynamodb:PutItem", "dynamodb:UpdateItem"),
            every_key=True,
        ),
        Access("approval_key", ("kms:Sign",)),
        Access("entry_key", ("kms:GetPublicKey",)),
        Access("suspensions", ("dynamodb:BatchGetItem",)),
        WRITE_AUDIT,
    ),
    other_services=("cognito-idp",),
)
CONSOLE_POOL = "console_pool"
"""In the console's `Settings.resources`, the ID of the pool in which it looks up addresses."""
FUNCTIONS = (FRONT, SEALER, CONSOLE)
