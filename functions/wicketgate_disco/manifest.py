"""What the family needs, and what it adds to the door."""

from dataclasses import replace

from wicketgate.codes import Code
from wicketgate.door import CLAIM_KEYS, COUNT, READ_UNPREFIXED_KEYS
from wicketgate.manifest import Access, Manifest, Probe, Secret
from wicketgate_disco.config import DiscoConfig

COUNT_DELETES = replace(COUNT, prefix="deletes#")

MANIFEST = Manifest(
    "disco",
    "wicketgate_disco",
    "The Idira inventory of secrets, workloads and AI agents",
    enabled_by="disco",
    scopes=("disco:read", "disco:write", "disco:delete"),
    sections=DiscoConfig,
    resources=(Secret("disco_login", "The Idira service user's login"),),
    access=(Access("disco_login", ("secretsmanager:GetSecretValue",)), COUNT_DELETES, CLAIM_KEYS, READ_UNPREFIXED_KEYS),
    operator_access=(Access("disco_login", ("secretsmanager:PutSecretValue",)),),
    probe=Probe("disco_query_workloads", {"limit": 1, "fields": ["id"]}),
    codes=(
        Code(
            "COUNT_NOT_CONFIRMED",
            "mistake",
            "More rows match than were confirmed. Check them, then give `expectedCount`.",
        ),
        Code("TOO_MANY_MATCHES", "mistake", "Too many rows contain these `originIds`. Delete by `id` instead."),
        Code("UNANCHORED_FILTER", "refusal", "A delete's filter must be limited by `id`, `providerId` or `originId`."),
        Code("DELETE_LIMIT", "refusal", "The delete would pass the limit for a call or a day."),
        Code("SECRET_VALUE_REFUSED", "refusal", "The operator has not allowed `secretValue`. Leave it out."),
        Code("UPSTREAM_DENIED", "upstream", "The service user lacks the role in Idira that the message names."),
        Code("UPSTREAM_REJECTED", "upstream", "Idira reported errors, which the message quotes."),
        Code("PARTIAL_FAILURE", "upstream", "Only part of a push or delete was done. The message says which."),
    ),
)
