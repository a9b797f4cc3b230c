"""Whose tokens are accepted."""

import json
from collections.abc import Mapping
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from wicketgate.config.base import Section, Text, Url, declared

POOL = "cognito"


class Issuer(Section):
    """An OAuth authorization server of your own."""

    url: Url = Field(description="The `iss` of its tokens, exactly, with any trailing slash.")
    audiences: tuple[Text, ...] = Field((), description="Accepted `aud` values. Default: the MCP URL.")
    jwks_url: Url | None = Field(None, description="Where its signing keys are. Default: found by discovery.")
    jwks: str | None = Field(None, description="Pinned public keys, as the text of a JWK Set. Nothing is fetched.")
    require_at_jwt: bool = Field(False, description="Refuse tokens whose `typ` header is not `at+jwt` (RFC 9068).")
    subject_claim: Text = Field("sub", description="The claim that identifies the caller.")
    groups_claim: Text = Field("groups", description="The claim that lists the caller's groups.")
    client_claims: tuple[Text, ...] = Field(
        ("client_id", "azp", "cid", "appid"), description="Claims that may name the client; the first present wins."
    )
    scope_claims: tuple[Text, ...] = Field(
        ("scope", "scp"), description="Claims that hold scopes; the first present wins."
    )
    request_scope_prefix: str = Field(
        "",
        pattern=r"^[!#-\[\]-~]*$",
        description="What clients must put before a scope when they ask for it, such as `api://APP/` for Entra ID.",
    )

    @field_validator("jwks")
    @classmethod
    def _holds_only_public_keys(cls, text: str | None) -> str | None:
        if text is None:
            return None
        document = json.loads(text)
        keys = document.get("keys") if isinstance(document, dict) else None
        if not isinstance(keys, list) or not keys or not all(isinstance(key, dict) for key in keys):
            raise ValueError('must be a JWK Set: {"keys": [...]}')
        if any("d" in key or "k" in key for key in keys):
            raise ValueError("holds a private or symmetric key; this file takes public keys only")
        if not all({"kty", "n", "e"} <= key.keys() or {"kty", "crv", "x"} <= key.keys() for key in keys):
            raise ValueError("holds an incomplete key; each needs kty, and n and e or else crv and x")
        return text

    @model_validator(mode="after")
    def _has_one_source_of_keys(self) -> Self:
        if self.jwks and self.jwks_url:
            raise ValueError("give jwks or jwks_url, not both")
        return self


class Cognito(Section):
    """The user pool that the stack makes. Grants call it `cognito`."""

    enabled: bool = Field(True, strict=True, description="Turn off to accept only your own issuers.")
    own_metadata: bool = Field(
        True,
        description="Advertise the pool through metadata served by Wicketgate, which adds the PKCE and public-client "
        "entries that Cognito's own document lacks.",
    )
    callback_urls: tuple[Text, ...] = Field((), description="Redirect URIs beyond those of the well-known clients.")


def declared_issuers(info: ValidationInfo) -> list[str] | None:
    """With the pool, unless it is turned off."""
    if (own := declared(info, "issuers")) is None:
        return None
    pool = info.context and info.context["document"].get(POOL)
    return own if isinstance(pool, Mapping) and pool.get("enabled") is False else [*own, POOL]
