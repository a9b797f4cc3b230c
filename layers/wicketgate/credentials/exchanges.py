"""The ways to exchange a secret for a token. The operator fixes every field; a caller chooses none."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from wicketgate.config.base import Section, Text, Url

# A space separates scopes, so one inside a scope would ask for two.
Scope = Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]{1,512}$")]
Repository = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,100}$")]
Permission = Annotated[str, StringConstraints(pattern=r"^[a-z_]{1,100}$")]


class ClientCredentials(Section):
    """The secret is the client secret or, for `private_key`, a PEM key that its certificate may accompany."""

    kind: Literal["client_credentials"] = "client_credentials"
    token_url: Url
    client_id: Text
    scopes: tuple[Scope, ...] = ()
    audience: Text | None = None
    resource: Url | None = None
    """Names the API that the token is for, as RFC 8707 has it."""
    client_auth: Literal["form", "basic", "private_key"] = "form"
    key_id: Text | None = None


class JwtBearer(Section):
    """The secret is a PEM key, or a Google service account's file, which supplies a missing issuer and key ID."""

    kind: Literal["jwt_bearer"] = "jwt_bearer"
    token_url: Url
    issuer: Text | None = None
    scopes: tuple[Scope, ...] = ()
    subject: Text | None = None
    key_id: Text | None = None


class RefreshToken(Section):
    """The secret is a refresh token that does not rotate, or JSON with `refresh_token` and `client_secret`."""

    kind: Literal["refresh_token"] = "refresh_token"
    token_url: Url
    client_id: Text
    scopes: tuple[Scope, ...] = ()


class GitHubApp(Section):
    """The secret is the app's PEM key."""

    kind: Literal["github_app"] = "github_app"
    app_id: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,100}$", coerce_numbers_to_str=True)]
    installation_id: Annotated[str, Field(pattern=r"^[0-9]{1,20}$", coerce_numbers_to_str=True)]
    repositories: tuple[Repository, ...] = Field(min_length=1, max_length=500)
    """Names without the owner. Given none, GitHub would issue a token for every repository."""
    permissions: dict[Permission, Literal["read", "write", "admin"]] = Field(default_factory=dict)
    api_url: Url = "https://api.github.com"

    @property
    def token_url(self) -> str:
        return f"{self.api_url.rstrip('/')}/app/installations/{self.installation_id}/access_tokens"


Exchange = Annotated[ClientCredentials | JwtBearer | RefreshToken | GitHubApp, Field(discriminator="kind")]
