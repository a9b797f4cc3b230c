"""Who may do what."""

from collections.abc import Collection
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from wicketgate.config.agents import AGENT
from wicketgate.config.base import Extensible, Section, Text, declared
from wicketgate.config.issuers import declared_issuers
from wicketgate.errors import shorten, suggest


def _check_scope(scope: str, info: ValidationInfo) -> str:
    if info.context is None:
        return scope
    manifests, document = info.context["manifests"], info.context["document"]
    known = [each for manifest in manifests for each in (*manifest.scopes, *manifest.scopes_from(document))]
    if scope not in known:
        raise ValueError(f"{shorten(scope)!r} is not a scope{suggest(scope, known)}")
    return scope


Scope = Annotated[Text, AfterValidator(_check_scope)]


class GrantPart(Section):
    """The settings of a grant that say which of one family's resources its scopes apply to."""

    def check_applies(self) -> None:
        """Called for a grant that has one of the family's scopes. Raises ValueError if they would apply to nothing."""

    def describe(self) -> list[str]:
        """For `wicketgate explain`."""
        return [f"{name} {value}" for name, value in self.model_dump(mode="json", exclude_defaults=True).items()]


class Grant(Extensible):
    """Gives scopes to one agent, or to the callers who match every one of `subject`, `group` and `client` set."""

    agent: Text | None = Field(None, description="A name under `[agents]`. No other kind of grant covers an agent.")
    issuer: str = Field("", validate_default=True, description="May be left out while there is only one issuer.")
    subject: Text | None = Field(None, description="The caller's subject claim, exactly.")
    group: Text | None = Field(None, description="A group that the token lists.")
    client: Text | None = Field(None, description="The OAuth client that the token was issued to.")
    everyone: bool = Field(False, description="Match every caller of the issuer, in place of the three above.")
    scopes: tuple[Scope, ...] = Field(min_length=1, description="What is allowed. The token must hold them too.")

    @field_validator("agent")
    @classmethod
    def _names_an_agent(cls, agent: str | None, info: ValidationInfo) -> str | None:
        known = declared(info, "agents")
        if agent and known is not None and agent not in known:
            raise ValueError(f"there is no [agents.{shorten(agent)}]{suggest(agent, known)}")
        return agent

    @field_validator("issuer")
    @classmethod
    def _names_an_issuer(cls, issuer: str, info: ValidationInfo) -> str:
        # `agent` is absent here only if it was given and refused.
        if info.data.get("agent", True):
            if issuer not in ("", AGENT):
                raise ValueError("leave it out of a grant to an agent")
            return AGENT
        issuers = declared_issuers(info)
        if issuers is None or issuer in issuers:
            return issuer
        if not issuer and len(issuers) == 1:
            return issuers[0]
        raise ValueError(f"must name one of the issuers: {', '.join(issuers) or 'none is declared'}")

    @model_validator(mode="after")
    def _names_what_its_scopes_apply_to(self, info: ValidationInfo) -> Self:
        for manifest in info.context["manifests"] if info.context else ():
            if manifest.grant:
                part = self.part(manifest.grant, info.context)
                if set(self.scopes).intersection(manifest.scopes):
                    part.check_applies()
        return self

    @model_validator(mode="after")
    def _says_whom_it_matches(self) -> Self:
        if [self.everyone, bool(self.agent), bool(self.subject or self.group or self.client)].count(True) != 1:
            raise ValueError("give subject, group or client, or else everyone = true, or else agent alone")
        return self

    def matches(self, issuer: str, subject: str, client: str | None, groups: Collection[str]) -> bool:
        return (
            self.issuer == issuer
            and self.agent in (None, subject)
            and self.subject in (None, subject)
            and self.client in (None, client)
            and (self.group is None or self.group in groups)
        )
