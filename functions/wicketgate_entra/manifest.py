"""What the family needs, and what it adds to the door."""

import math

from wicketgate.codes import Code
from wicketgate.config import Config
from wicketgate.manifest import Access, Alarm, Bucket, Manifest, Probe, Schedule, Secret
from wicketgate_entra.config import EntraConfig

REFRESHES = "EntraRefreshes"
# CloudWatch looks back a week at most.
_LONGEST_ALARM_HOURS = 168


def _alarms(config: Config) -> list[Alarm]:
    # Long enough for one refresh to fail and the next to put it right.
    hours = min(math.ceil(2 * config.part(EntraConfig).entra.refresh_minutes / 60) + 1, _LONGEST_ALARM_HOURS)
    return [Alarm("StaleEntraData", REFRESHES, f"No Entra refresh has succeeded for {hours} hours.", hours)]


MANIFEST = Manifest(
    "entra",
    "wicketgate_entra",
    "Published scopes of Microsoft's first-party Entra applications",
    enabled_by="entra.enabled",
    scopes=("entra:read",),
    sections=EntraConfig,
    resources=(
        Bucket("entra_data", "Downloaded Entra datasets; all of it can be fetched again"),
        Secret("github_token", "A GitHub token that lifts the anonymous API quota", "entra.github_token"),
    ),
    access=(
        # Without ListBucket, S3 answers 403 instead of 404 for a missing key.
        Access("entra_data", ("s3:GetObject", "s3:PutObject", "s3:ListBucket")),
        Access("github_token", ("secretsmanager:GetSecretValue",)),
    ),
    operator_access=(Access("github_token", ("secretsmanager:PutSecretValue",)),),
    schedules=(Schedule("refresh", "entra.refresh_minutes"),),
    alarms=_alarms,
    probe=Probe("get_entrascopes_data_status"),
    # It keeps revisions and their differences, and upstream's files grow.
    memory_mb=2048,
    codes=(
        Code("AMBIGUOUS", "mistake", "Several applications or revisions match. Give an ID or a longer prefix."),
        Code("RESULT_TOO_LARGE", "mistake", "One row is larger than a result may be. Narrow the query."),
    ),
)
