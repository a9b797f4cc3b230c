"""Settings of the console."""

from typing import Self

from pydantic import Field, model_validator

from wicketgate.config.base import Section, Text
from wicketgate.config.issuers import POOL
from wicketgate.config.monitoring import EmailAddress

DEFAULT_GROUP = "approvers"
CALLBACK_PATH = "/console/callback"


class Console(Section):
    """Who may type secrets and decide on agents' requests."""

    issuer: Text = Field(POOL, description="Where people sign in: the pool, or the name of one of your issuers.")
    client_id: Text | None = Field(None, description="At your issuer, a public client that only the console uses.")
    extra_scopes: tuple[Text, ...] = Field(
        (), description="Asked for beside `openid`, if your issuer needs one to put groups into an ID token."
    )
    approver_group: Text | None = Field(
        None,
        description="They decide, unless a rule names a group. Default in the pool, without subjects: `approvers`.",
    )
    approver_subjects: tuple[Text, ...] = Field((), description="Subjects who count as its members.")
    emails: tuple[EmailAddress, ...] = Field(
        (), description="Addresses that are told of each new request. Each must confirm the e-mail that AWS sends it."
    )

    @model_validator(mode="after")
    def _suits_its_issuer(self) -> Self:
        if self.issuer == POOL:
            if self.client_id or self.extra_scopes:
                raise ValueError("client_id and extra_scopes are for an issuer of your own; name it in issuer")
        elif not self.client_id:
            raise ValueError("with an issuer of your own, give the client_id that the console has there")
        elif not (self.approver_group or self.approver_subjects):
            raise ValueError("with an issuer of your own, give approver_group or approver_subjects")
        return self

    @property
    def group(self) -> str | None:
        return self.approver_group or (None if self.approver_subjects else DEFAULT_GROUP)
