"""What the tools take."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, WithJsonSchema

from wicketgate.tools import ADDED_LATER, Arguments
from wicketgate_vault.config import HostRule
from wicketgate_vault.manifest import TOKEN_PREFIX
from wicketgate_vault.output import MOST_SHOWN_BYTES
from wicketgate_vault.policy import Method
from wicketgate_vault.store.secrets import Description, SecretName, Tag, Tags

ULID = "[0-7][0-9a-hjkmnp-tv-z]{25}"
LONGEST_LEASE_SECONDS = 900
# An agent only ever passes on an ID that it was given, so the schemas spare its context the patterns.
_TEXT = WithJsonSchema({"type": "string"})


def _id(prefix: str) -> Any:
    return StringConstraints(pattern=f"^(?i){prefix}_{ULID}$", to_lower=True)


SecretId = Annotated[str, _id("sec"), _TEXT]
VaultId = Annotated[str, _id("vlt"), _TEXT]
FolderId = Annotated[str, _id("fld"), _TEXT]
LeaseId = Annotated[str, _id("lease"), _TEXT]
Token = Annotated[str, Field(pattern=f"^{TOKEN_PREFIX}[0-9a-f]{{32}}$"), _TEXT]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000), _TEXT]
Line = Annotated[str, Field(max_length=8192), _TEXT]
Lines = Annotated[dict[Line, Line], Field(max_length=64)]


class NoArguments(Arguments):
    pass


class InVault(Arguments):
    vault_id: VaultId | None = None


class Search(InVault):
    query: Line | None = None
    tag: Annotated[Tag, _TEXT] | None = None
    folder_id: FolderId | None = None
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class OfSecret(Arguments):
    secret_id: SecretId
    confirmation_token: Token | None = None


class Get(OfSecret):
    request_raw_plaintext: bool = False
    break_glass_reason: Reason | None = None


class Delete(OfSecret):
    reason: Reason | None = None


class Lease(Arguments):
    secret_id: SecretId
    ttl_seconds: Annotated[int, Field(ge=1, le=LONGEST_LEASE_SECONDS)] = 60


class Revoke(Arguments):
    lease_id: LeaseId


class Confirm(Arguments):
    confirmation_token: Token
    approved: bool = True


class NewItem(InVault):
    name: SecretName | None = Field(None, description="For a new secret")
    description: Description = ""
    tags: Tags = ()
    folder_id: FolderId | None = None
    secret_id: SecretId | None = Field(None, description="To replace only that secret's value")
    hosts: Annotated[tuple[HostRule, ...], Field(max_length=32)] | None = Field(
        None, description="Where it may be sent"
    )
    confirmation_token: Token | None = None


class Generate(NewItem):
    byte_length: Annotated[int, Field(ge=16, le=256)] = 32
    encoding: Literal["hex", "base64url"] = "base64url"


class Prompt(NewItem):
    prompt_message: Reason | None = None


class BasicAuth(Arguments):
    username: Line
    password: Line


class Proxy(Arguments):
    url: Line
    credential: Annotated[Line | None, ADDED_LATER] = Field(None, description="A secret's name, ID or handle")
    method: Method = "GET"
    headers: Lines = Field(default_factory=dict)
    basic_auth: BasicAuth | None = None
    body: str | dict[str, Any] | list[Any] | None = Field(None, description="Text, or an object to send as JSON")
    select: Annotated[tuple[Line, ...], Field(max_length=32), ADDED_LATER] = Field(
        (), description="Dotted paths to keep of a JSON reply, such as items.owner.login"
    )
    max_bytes: Annotated[int, Field(ge=1, le=MOST_SHOWN_BYTES), ADDED_LATER] = 30_000


class Run(Arguments):
    command: Line
    args: Annotated[tuple[str, ...], Field(max_length=64)] = ()
    env: Lines = Field(default_factory=dict)
