"""Settings of the audit log and of the limits on callers."""

from typing import Annotated

from pydantic import Field

from wicketgate.config.base import Section


class Audit(Section):
    """The log itself cannot be turned off."""

    tool: bool = Field(True, description="Deploy the tool through which an agent can read the log.")
    pruners: tuple[Annotated[str, Field(pattern=r"^arn:[a-z-]+:iam::[0-9]{12}:(role|user)/[!-~]+$")], ...] = Field(
        (), description="IAM roles or users, by ARN, that may have the sealer sign a checkpoint for `audit prune`."
    )
    object_lock_days: int | None = Field(
        None,
        ge=1,
        le=36_500,
        description="Lock each new seal for this long in compliance mode. Nobody, not even the root user, can undo it.",
    )


class Limits(Section):
    """What one caller may use."""

    calls_per_minute: int = Field(600, ge=1, description="Tool calls by one caller in each minute of the clock.")
