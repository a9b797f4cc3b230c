"""Settings of the vault family."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from wicketgate.config.base import Section

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
# A wildcard needs two labels after it, and a name that is not all digits, so that it covers no whole TLD or subnet.
_HOST = re.compile(rf"((\*\.{_LABEL}\.(?=.*[a-z]))?({_LABEL}\.)*{_LABEL})(:(?P<port>[1-9][0-9]{{0,4}}))?")


def _canonical_host(text: str) -> str:
    host = text.strip().lower() if text.isascii() and len(text) < 260 else ""
    if not (match := _HOST.fullmatch(host)) or int(match["port"] or 443) > 65_535:
        raise ValueError("must be a host such as api.example.com, *.example.com or example.com:8443, with no https://")
    return host.removesuffix(":443")


HostRule = Annotated[str, AfterValidator(_canonical_host)]

_IN_AN_ACCOUNT = r"arn:aws[a-z-]*:{}:[a-z0-9-]+:[0-9]{{12}}:"


def _check_secret_arn(arn: str) -> str:
    if not re.fullmatch(
        _IN_AN_ACCOUNT.format("secretsmanager") + r"secret:[\w/+=.@!-]{1,512}-[A-Za-z0-9]{6}", arn, re.ASCII
    ):
        raise ValueError("must be a secret's complete ARN, which ends in a hyphen and six characters, with no wildcard")
    return arn


def _check_key_arn(arn: str) -> str:
    if not re.fullmatch(_IN_AN_ACCOUNT.format("kms") + r"key/[A-Za-z0-9-]{1,64}", arn):
        raise ValueError("must be a KMS key's ARN, with no alias or wildcard")
    return arn


SecretArn = Annotated[str, AfterValidator(_check_secret_arn)]
KeyArn = Annotated[str, AfterValidator(_check_key_arn)]


def covers(rule: str, host: str) -> bool:
    """Both are canonical, with any port but 443. `*.` stands for exactly one label."""
    return rule == host or (rule.startswith("*.") and host.partition(".")[2] == rule[2:])


class Vault(Section):
    """A set of secrets under one key. With no vault, the family is not deployed."""

    allowed_hosts: tuple[HostRule, ...] = Field(
        (), description="Hosts that an agent may name for a secret that it creates. `*.` stands for one label."
    )
    max_secrets: int = Field(
        2000, ge=1, le=10_000, description="Agents can create no more once the vault holds this many."
    )
    links: tuple[SecretArn, ...] = Field(
        (), description="The complete ARNs of the secrets in Secrets Manager that `wicketgate vault link` may name."
    )
    link_keys: tuple[KeyArn, ...] = Field(
        (), description="The ARNs of your own KMS keys that encrypt those secrets. Usable only through Secrets Manager."
    )

    @model_validator(mode="after")
    def _has_links_for_its_keys(self) -> Self:
        if self.link_keys and not self.links:
            raise ValueError("link_keys decrypt only the secrets in links, which is empty")
        return self
