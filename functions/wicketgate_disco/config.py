"""Settings of the disco family."""

from typing import Annotated, Self
from urllib.parse import urljoin

from pydantic import Field, model_validator

from wicketgate.config.base import Section, Url


class Disco(Section):
    """The Idira inventory. Leave the section out, and the family is not deployed."""

    subdomain: Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$")] | None = Field(
        None, description="The tenant's subdomain: `acme` for acme.cyberark.cloud."
    )
    identity_url: Url | None = Field(None, description="Such as `https://abc1234.id.cyberark.cloud`.")
    graphql_url: Url | None = Field(None, description="The whole GraphQL URL, in place of `subdomain`.")
    token_url: Url | None = Field(None, description="The whole platform token URL, in place of `identity_url`.")
    batch_size: int = Field(100, ge=1, le=1000, description="The most entities in one request. Bytes bound it too.")
    parallel_requests: int = Field(5, ge=1, le=10, description="How many requests one call may have in flight.")
    allow_secret_values: bool = Field(False, description="Let agents send `secretValue` to the inventory.")
    max_deletes_per_call: int = Field(500, ge=0, le=5000, description="Rows that one call may delete.")
    max_deletes_per_day: int = Field(2000, ge=0, description="Rows that one caller may delete in a UTC day.")
    telemetry_vendor: str = Field(
        "Wicketgate", pattern=r"^[^&=]{1,100}$", description="The legal entity named in Idira's telemetry header."
    )

    @model_validator(mode="after")
    def _names_both_endpoints(self) -> Self:
        if not (self.subdomain or self.graphql_url) or not (self.identity_url or self.token_url):
            raise ValueError("give subdomain (or graphql_url) and identity_url (or token_url)")
        return self

    @property
    def graphql_endpoint(self) -> str:
        return self.graphql_url or f"https://{self.subdomain}.inventory.cyberark.cloud/api/graphql"

    @property
    def token_endpoint(self) -> str:
        return self.token_url or urljoin(self.identity_url or "", "/oauth2/platformtoken")


class DiscoConfig(Section):
    disco: Disco | None = None
