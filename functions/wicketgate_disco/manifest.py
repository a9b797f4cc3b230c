"""What the family needs, and what it adds to the door."""

from wicketgate.door import CLAIM_KEYS, COUNT
from wicketgate.manifest import Access, Manifest, Probe, Secret
from wicketgate_disco.config import DiscoConfig

MANIFEST = Manifest(
    "disco",
    "wicketgate_disco",
    "The Idira inventory of secrets, workloads and AI agents",
    enabled_by="disco",
    scopes=("disco:read", "disco:write", "disco:delete"),
    sections=DiscoConfig,
    resources=(Secret("disco_login", "The Idira service user's login"),),
    access=(Access("disco_login", ("secretsmanager:GetSecretValue",)), COUNT, CLAIM_KEYS),
    operator_access=(Access("disco_login", ("secretsmanager:PutSecretValue",)),),
    probe=Probe("disco_query_workloads", {"limit": 1, "fields": ["id"]}),
)
