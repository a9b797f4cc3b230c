"""Settings of the servers family."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from wicketgate.config.base import LocalFile, Name, NamePattern, Section, Text, Url, name_matches
from wicketgate.credentials.exchanges import ClientCredentials, Scope
from wicketgate.credentials.sigv4 import SigV4

LOCK_FILE = "wicketgate.lock.json"
LONGEST_DESCRIPTION = 8000
_OURS_TO_SET = r"host|accept(-encoding)?|content-.*|connection|transfer-encoding|mcp-.*|last-event-id"


def _check_header(name: str) -> str:
    if re.fullmatch(_OURS_TO_SET, name):
        raise ValueError("is a header that the protocol itself uses")
    return name


class Override(Section):
    """What agents are told of one tool, in place of the server's words. The heading has the server's name for it."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")] | None = Field(
        None, description="Agents see it after the server's name and an underscore."
    )
    description: Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_DESCRIPTION)] | None = None


class OAuth(Section):
    """Sign in by client credentials. The stored login is the client's secret, or its PEM key."""

    token_url: Url
    client_id: Text
    scopes: tuple[Scope, ...] = ()
    audience: Text | None = None
    client_auth: Literal["form", "basic", "private_key"] = "form"
    key_id: Text | None = None
    names_resource: bool = Field(True, description="Send the server's URL as `resource`, as MCP asks.")


class Aws(Section):
    """Sign each request with SigV4. The stored login is `KEYID:SECRET`."""

    service: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9.-]{0,62}$")]
    region: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]{0,62}$")]


class UpstreamServer(Section):
    """An MCP server that agents reach through Wicketgate. Run `wicketgate servers pin` after a change."""

    url: Url = Field(description="Its Streamable HTTP endpoint. Redirects are not followed.")
    read: tuple[NamePattern, ...] = Field((), description="Tools under the scope `NAME:read`. `*` may end a name.")
    write: tuple[NamePattern, ...] = Field((), description="Tools that change something, under the scope `NAME:write`.")
    timeout_seconds: float = Field(18, ge=1, le=20, description="How long a call may take.")
    header: Annotated[
        str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9_-]{1,64}$"), AfterValidator(_check_header)
    ] = Field("authorization", description="Where a stored login goes.")
    template: Annotated[str, StringConstraints(pattern=r"^[ -z|~]{0,128}\{\}[ -z|~]{0,128}$")] | None = Field(
        None, description="That header's text. Default: `Bearer {}` in `Authorization`, and otherwise the login alone."
    )
    oauth: OAuth | None = None
    aws: Aws | None = None
    tools: dict[str, Override] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (self.read or self.write):
            raise ValueError('list its tools under read or write, such as read = ["search"]; no others exist')
        if self.aws and (self.oauth or self.template or self.header != "authorization"):
            raise ValueError("aws signs requests itself, so it takes no oauth, header or template")
        if unlisted := [name for name in self.tools if self.scope_of(name) is None]:
            raise ValueError(f"tools.{unlisted[0]} is in neither read nor write")
        return self

    def scope_of(self, tool: str) -> Literal["read", "write"] | None:
        """The operator decides what is a change, since a server's annotations are its own claims."""
        if any(name_matches(pattern, tool) for pattern in self.write):
            return "write"
        return "read" if any(name_matches(pattern, tool) for pattern in self.read) else None

    @property
    def needs_login(self) -> bool:
        """Otherwise a login is sent if one is stored."""
        return bool(self.oauth or self.aws or self.template or self.header != "authorization")

    @property
    def token_url(self) -> str | None:
        return self.oauth.token_url if self.oauth else None

    @property
    def exchange(self) -> ClientCredentials | None:
        if self.oauth is None:
            return None
        resource = self.url if self.oauth.names_resource else None
        return ClientCredentials(**self.oauth.model_dump(exclude={"names_resource"}), resource=resource)

    @property
    def sigv4(self) -> SigV4 | None:
        return SigV4(service=self.aws.service, region=self.aws.region) if self.aws else None


def _lock_beside_the_config(given: LocalFile, info: ValidationInfo) -> LocalFile:
    file = info.context and info.context["file"]
    return (
        LocalFile.at(file.parent / LOCK_FILE)
        if file and info.context and info.context["document"].get("servers")
        else given
    )


class ServersConfig(Section):
    servers: dict[Name, UpstreamServer] = Field(default_factory=dict)
    servers_lock: SkipJsonSchema[Annotated[LocalFile, AfterValidator(_lock_beside_the_config)]] = Field(
        default_factory=LocalFile, validate_default=True
    )

    @model_validator(mode="after")
    def _takes_nothing_that_a_family_owns(self, info: ValidationInfo) -> Self:
        for family in info.context["manifests"] if info.context and self.servers else ():
            tools = [tool.name for tool in family.tools()]
            for name in self.servers:
                owns_scopes = any(scope.startswith(f"{name}:") for scope in family.scopes)
                owns_tools = f"{name}_".startswith(f"{family.name}_") or any(
                    each.startswith(f"{name}_") for each in tools
                )
                if owns_scopes or owns_tools:
                    raise ValueError(
                        f"servers.{name}: that prefix of scopes or tools belongs to the family {family.name}"
                    )
        return self


def scopes_in(document: Mapping[str, Any]) -> Iterator[str]:
    servers = document.get("servers")
    for name, server in servers.items() if isinstance(servers, Mapping) else ():
        yield from (f"{name}:{kind}" for kind in ("read", "write") if isinstance(server, Mapping) and server.get(kind))
