"""Settings of the vault family."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from wicketgate.config.base import Name, NamePattern, Section, Text, declared, name_matches
from wicketgate.config.grants import GrantPart
from wicketgate.errors import shorten, suggest
from wicketgate_vault.runner.commands import Command
from wicketgate_vault.runner.programs import Runner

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


class VaultConfig(Section):
    vaults: dict[Name, Vault] = Field(default_factory=dict)
    commands: dict[Name, Command] = Field(default_factory=dict)
    runner: Runner = Field(default_factory=Runner)

    @field_validator("commands")
    @classmethod
    def _commands_have_a_vault(cls, commands: dict[str, Command], info: ValidationInfo) -> dict[str, Command]:
        if commands and not info.data.get("vaults"):
            raise ValueError("commands run with a vault's secrets, so declare one, such as [vaults.default]")
        return commands

    @model_validator(mode="after")
    def _has_the_programs_that_commands_name(self, info: ValidationInfo) -> Self:
        if info.context and info.context["file"]:
            for name, command in self.commands.items():
                if fault := self.runner.fault_with(command.executable):
                    raise ValueError(f"commands.{name}.executable: {fault}")
        return self


def _check_vaults(vaults: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    known = declared(info, "vaults")
    if known is not None and (unknown := [name for name in vaults if name not in known]):
        raise ValueError(f"there is no [vaults.{shorten(unknown[0])}]{suggest(unknown[0], known)}")
    return vaults


class VaultGrant(GrantPart):
    vaults: Annotated[tuple[Text, ...], AfterValidator(_check_vaults)] = Field(
        (), description="The vaults that this grant's vault scopes apply to."
    )
    secrets: tuple[NamePattern, ...] | None = Field(
        None, description="Narrows those vaults to the secrets of these names. A closing `*` matches a prefix."
    )

    def covers(self, vault: str, name: str) -> bool:
        return vault in self.vaults and (self.secrets is None or any(name_matches(one, name) for one in self.secrets))

    def check_applies(self) -> None:
        if not self.vaults:
            raise ValueError('its vault scopes apply to nothing; add vaults = ["NAME"]')

    def describe(self) -> list[str]:
        parts = [f"vaults {', '.join(self.vaults)}"] if self.vaults else []
        return parts if self.secrets is None else [*parts, f"only the secrets {', '.join(self.secrets)}"]
