"""Secrets whose value stays in Secrets Manager, and is read there at use."""

import json
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from wicketgate.approvals.requests import LARGEST_VALUE_BYTES
from wicketgate.clients import Clients
from wicketgate.errors import ToolError, aws_error_code, shorten
from wicketgate.settings import Settings
from wicketgate_vault.config import SecretArn, VaultConfig

CACHE_SECONDS = 240

_CAUSES = {
    "ResourceNotFoundException": "Secrets Manager has no such secret, or it has no current value",
    "InvalidRequestException": "it is scheduled for deletion, or Secrets Manager will not give it in its present state",
    "AccessDeniedException": "the vault's role is denied it, or the KMS key that it is encrypted with (see link_keys)",
    "DecryptionFailure": "Secrets Manager cannot decrypt it with its KMS key (see link_keys)",
}


class Link(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    arn: SecretArn
    json_key: str | None = Field(None, min_length=1, max_length=256)


@dataclass(frozen=True)
class Source:
    """One reading of a link. The two come from one reply, so a value is always that of its version."""

    version_id: str
    value: bytes = field(repr=False)


class BrokenLink(ToolError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            "LINK_BROKEN", f"This secret is a link whose source cannot be used: {cause}. Tell the operator."
        )


def objection_to(settings: Settings, vault: str, arn: str) -> str | None:
    """Why the vault may not link to this ARN, if it may not."""
    if arn in settings.resources.values():
        return "it is one of Wicketgate's own secrets"
    if arn not in settings.config.part(VaultConfig).vaults[vault].links:
        return f"the deployed config does not list it in vaults.{vault}.links"
    if arn.split(":")[3] != (region := settings.resources["vault_key"].split(":")[3]):
        return f"it is not in the stack's region, {region}, where it needs a replica"
    return None


class Sources:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self._settings = settings
        self._clients = clients
        self._read: dict[str, tuple[float, str, str]] = {}

    def read(self, vault: str, link: Link, *, fresh: bool) -> Source:
        if objection := objection_to(self._settings, vault, link.arn):
            raise BrokenLink(objection)
        now = self._clients.clock()
        usable_until, version_id, text = self._read.get(link.arn, (0, "", ""))
        if fresh or now >= usable_until:
            self._read.pop(link.arn, None)
            version_id, text = self._fetch(link.arn)
            self._read[link.arn] = now + CACHE_SECONDS, version_id, text
        return Source(version_id, _checked(text if link.json_key is None else _member(text, link.json_key)))

    def _fetch(self, arn: str) -> tuple[str, str]:
        try:
            reply = self._clients.aws("secretsmanager").get_secret_value(SecretId=arn)
        except Exception as error:
            if cause := _CAUSES.get(aws_error_code(error) or ""):
                raise BrokenLink(cause) from None
            raise
        # A name that ends in a hyphen and six characters makes a partial ARN look complete.
        if reply["ARN"] != arn:
            raise BrokenLink("its ARN is a partial one")
        if "SecretString" not in reply:
            raise BrokenLink("it is binary, and only text can be linked")
        return reply["VersionId"], reply["SecretString"]


def _member(text: str, key: str) -> str:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise BrokenLink("it is not a JSON object")
    if key not in document:
        raise BrokenLink(f"it has no JSON key {shorten(key)}")
    if not isinstance(member := document[key], str):
        raise BrokenLink(f"its JSON key {shorten(key)} does not hold a string")
    return member


def _checked(text: str) -> bytes:
    try:
        value = text.encode()
    except UnicodeEncodeError:
        raise BrokenLink("its value is not valid Unicode") from None
    if len(value) > LARGEST_VALUE_BYTES:
        raise BrokenLink(f"its value is larger than {LARGEST_VALUE_BYTES:,} bytes")
    if not value or b"\0" in value:
        raise BrokenLink("its value is empty or holds a NUL byte")
    return value
