"""Who may do what."""

from collections.abc import Collection
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from wicketgate.config.agents import AGENT
from wicketgate.config.base import Section, Text, declared
from wicketgate.config.calendars import CalendarGrant
from wicketgate.errors import shorten, suggest
from wicketgate.registry import CALENDAR_SCOPES, SCOPES, VAULT_SCOPES


def _check_scope(scope: str) -> str:
    if scope not in SCOPES:
        raise ValueError(f"{shorten(scope)!r} is not a scope{suggest(scope, SCOPES)}")
    return scope


def check_name_pattern(pattern: str) -> str:
    if "*" in pattern[:-1]:
        raise ValueError("a * may only come last, where it matches every name that starts with the rest")
    return pattern


def name_matches(pattern: str, name: str) -> bool:
    """Character for character, so that no look-alike matches. A closing `*` stands for any rest."""
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


Scope = Annotated[Text, AfterValidator(_check_scope)]
NamePattern = Annotated[Text, AfterValidator(check_name_pattern)]


class Grant(Section):
    """Gives scopes to one agent, or to the callers who match every one of `subject`, `group` and `client` set."""

    agent: Text | None = Field(None, description="A name under `[agents]`. No other kind of grant covers an agent.")
    issuer: str = Field("", validate_default=True, description="May be left out while there is only one issuer.")
    subject: Text | None = Field(None, description="The caller's subject claim, exactly.")
    group: Text | None = Field(None, description="A group that the token lists.")
    client: Text | None = Field(None, description="The OAuth client that the token was issued to.")
    everyone: bool = Field(False, description="Match every caller of the issuer, in place of the three above.")
    scopes: tuple[Scope, ...] = Field(min_length=1, description="What is allowed. The token must hold them too.")
    vaults: tuple[Text, ...] = Field((), description="The vaults that this grant's vault scopes apply to.")
    secrets: tuple[NamePattern, ...] | None = Field(
        None, description="Narrows those vaults to the secrets of these names. A closing `*` matches a prefix."
    )
    calendar: CalendarGrant | None = Field(None, description="What this grant's calendar scopes apply to.")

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
        issuers = declared(info, "issuers")
        if issuers is None or issuer in issuers:
            return issuer
        if not issuer and len(issuers) == 1:
            return issuers[0]
        raise ValueError(f"must name one of the issuers: {', '.join(issuers) or 'none is declared'}")

    @field_validator("vaults")
    @classmethod
    def _names_vaults(cls, vaults: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        known = declared(info, "vaults")
        if known is not None and (unknown := [name for name in vaults if name not in known]):
            raise ValueError(f"there is no [vaults.{shorten(unknown[0])}]{suggest(unknown[0], known)}")
        return vaults

    @model_validator(mode="after")
    def _names_what_its_scopes_apply_to(self) -> Self:
        if not self.vaults and set(self.scopes).intersection(VAULT_SCOPES):
            raise ValueError('its vault scopes apply to nothing; add vaults = ["NAME"]')
        if not self.calendar and set(self.scopes).intersection(CALENDAR_SCOPES):
            raise ValueError(
                'its calendar scopes apply to nothing; add calendar = { id = "NAME", start = ..., end = ... }'
            )
        return self

    @model_validator(mode="after")
    def _says_whom_it_matches(self) -> Self:
        if [self.everyone, bool(self.agent), bool(self.subject or self.group or self.client)].count(True) != 1:
            raise ValueError("give subject, group or client, or else everyone = true, or else agent alone")
        return self

    def covers_secret(self, vault: str, name: str) -> bool:
        return vault in self.vaults and (self.secrets is None or any(name_matches(one, name) for one in self.secrets))

    def matches(self, issuer: str, subject: str, client: str | None, groups: Collection[str]) -> bool:
        return (
            self.issuer == issuer
            and self.agent in (None, subject)
            and self.subject in (None, subject)
            and self.client in (None, client)
            and (self.group is None or self.group in groups)
        )
