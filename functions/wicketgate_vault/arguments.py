"""What the tools take."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, WithJsonSchema

from wicketgate.argument_marks import Blankable, may_need
from wicketgate.tools import ADDED_LATER, Arguments
from wicketgate_vault.config import HostRule
from wicketgate_vault.manifest import TOKEN_PREFIX
from wicketgate_vault.output import MOST_SHOWN_BYTES
from wicketgate_vault.policy import Method
from wicketgate_vault.store.secrets import Description, SecretName, Tag, Tags

ULID = "[0-7][0-9a-hjkmnp-tv-z]{25}"
TOKEN_FORM = f"{TOKEN_PREFIX}[0-9a-f]{{32}}"
LONGEST_LEASE_SECONDS = 900
_REQUEST_SCOPES = ("secrets:read", "secrets:create", "secrets:update", "secrets:delete", "secrets:reveal")
# An agent only ever passes on an ID that it was given, so the schemas spare its context the patterns.
_TEXT = WithJsonSchema({"type": "string"})


def _id(prefix: str) -> Any:
    return StringConstraints(pattern=f"^(?i){prefix}_{ULID}$", to_lower=True)


SecretId = Annotated[str, _id("sec"), _TEXT]
VaultId = Annotated[str, _id("vlt"), _TEXT]
FolderId = Annotated[str, _id("fld"), _TEXT]
LeaseId = Annotated[str, _id("lease"), _TEXT]
Token = Annotated[str, Field(pattern=f"^{TOKEN_FORM}$"), _TEXT]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000), _TEXT]
Line = Annotated[str, Field(max_length=8192), _TEXT]
Lines = Annotated[dict[Line, Line], Field(max_length=64)]


class NoArguments(Arguments):
    pass


class InVault(Arguments):
    vault_id: Blankable[VaultId | None] = None


class Search(InVault):
    query: Line | None = None
    tag: Blankable[Annotated[Tag, _TEXT] | None] = None
    folder_id: Blankable[FolderId | None] = None
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class OfSecret(Arguments):
    secret_id: SecretId
    confirmation_token: Blankable[Token | None] = None


class Get(OfSecret):
    request_raw_plaintext: Annotated[Blankable[bool], may_need("secrets:reveal")] = False
    break_glass_reason: Blankable[Reason | None] = None


class Delete(OfSecret):
    reason: Blankable[Reason | None] = None


class Lease(Arguments):
    secret_id: SecretId
    ttl_seconds: Blankable[Annotated[int, Field(ge=1, le=LONGEST_LEASE_SECONDS)]] = 60


class Revoke(Arguments):
    lease_id: LeaseId


class Confirm(Arguments):
    # What the request was for is known only once it has been read.
    confirmation_token: Annotated[Token, may_need(*_REQUEST_SCOPES)]
    approved: bool = True


class NewItem(InVault):
    name: Blankable[SecretName | None] = Field(None, description="For a new secret")
    description: Description = ""
    tags: Blankable[Tags] = ()
    folder_id: Blankable[FolderId | None] = None
    secret_id: Annotated[Blankable[SecretId | None], may_need("secrets:update")] = Field(
        None, description="To replace only that secret's value"
    )
    # Not blankable: left out, it keeps every host of the secret that is replaced.
    hosts: Annotated[tuple[HostRule, ...], Field(max_length=32)] | None = Field(
        None, description="Where it may be sent"
    )
    confirmation_token: Blankable[Token | None] = None


class Generate(NewItem):
    byte_length: Blankable[Annotated[int, Field(ge=16, le=256)]] = 32
    encoding: Blankable[Literal["hex", "base64url"]] = "base64url"


class Prompt(NewItem):
    prompt_message: Blankable[Reason | None] = None


class BasicAuth(Arguments):
    username: Line
    password: Line


class Proxy(Arguments):
    url: Line
    credential: Annotated[Blankable[Line | None], ADDED_LATER] = Field(
        None, description="A secret's name, ID or handle"
    )
    method: Blankable[Method] = "GET"
    headers: Blankable[Lines] = Field(default_factory=dict)
    basic_auth: Blankable[BasicAuth | None] = None
    # An object is sent as JSON. Strict clients cannot give one, so the schema offers what all can.
    body: Annotated[str | dict[str, Any] | list[Any], _TEXT] | None = Field(
        None, description="Text. For JSON, set content-type in headers"
    )
    select: Annotated[Blankable[Annotated[tuple[Line, ...], Field(max_length=32)]], ADDED_LATER] = Field(
        (), description="Dotted paths to keep of a JSON reply, such as items.owner.login"
    )
    max_bytes: Annotated[Blankable[Annotated[int, Field(ge=1, le=MOST_SHOWN_BYTES)]], ADDED_LATER] = 30_000


class Run(Arguments):
    command: Line
    args: Blankable[Annotated[tuple[str, ...], Field(max_length=64)]] = ()
    env: Blankable[Lines] = Field(default_factory=dict)
