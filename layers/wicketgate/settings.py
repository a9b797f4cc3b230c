"""What a function knows about its deployment: the config from its bundle, and names from its environment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wicketgate.config import Config
from wicketgate.manifest import Function

# Lambda allows 4 KB of environment in all, so the config and the catalogue travel in this file instead.
DEPLOYMENT_FILE = "deployment.json"
_PREFIX = "WICKETGATE_"

# Entries of `Settings.resources` besides the manifests' resources and functions.
PUBLIC_URL = "public_url"
POOL_ISSUER = "pool_issuer"
POOL_CLIENT = "pool_client"
CONSOLE_CLIENT = "console_client"
AGENT_CLIENTS = "agent_clients"
LAYER_VERSION = "layer_version"
# Only operator commands get these two.
AGENT_POOL = "agent_pool"
AGENT_TOKEN_URL = "agent_token_url"  # noqa: S105


def variable_name(resource: str) -> str:
    return _PREFIX + resource.upper()


def join_agent_clients(clients: Mapping[str, str]) -> str:
    """One entry for all agents, because their names may hold characters that a variable's name may not."""
    return ",".join(f"{name}={client}" for name, client in clients.items())


@dataclass(frozen=True)
class Settings:
    config: Config
    resources: Mapping[str, str]
    """By its name in a manifest: the name of a table or bucket, or the ARN of a key, secret or function."""
    catalogue: Sequence[Mapping[str, Any]] = ()
    scopes: Sequence[str] = ()
    """Those of the families that are on."""
    error_kinds: Mapping[str, str] = field(default_factory=dict)
    function: Function | None = None
    """The one that is being built. An operator command has none."""

    @classmethod
    def of(
        cls, config: Config, resources: Mapping[str, str], catalogue: Sequence[Mapping[str, Any]] = ()
    ) -> "Settings":
        """Where the whole config is at hand."""
        return cls(config, resources, catalogue, config.scopes, config.error_kinds)

    @property
    def public_url(self) -> str:
        """The MCP URL, ending in /mcp."""
        return self.resources[PUBLIC_URL]

    @property
    def origin(self) -> str:
        return self.public_url.removesuffix("/mcp")

    @property
    def agent_clients(self) -> dict[str, str]:
        """Each declared agent's name and client ID."""
        pairs = (pair.partition("=") for pair in self.resources.get(AGENT_CLIENTS, "").split(","))
        return {name: client for name, _, client in pairs if name in self.config.agents}

    @classmethod
    def load(cls, environment: Mapping[str, str], entry_file: str) -> "Settings":
        """For a Lambda entry point, whose package lies beside the deployment file."""
        deployment = json.loads((Path(entry_file).parent.parent / DEPLOYMENT_FILE).read_bytes())
        resources = {
            name.removeprefix(_PREFIX).lower(): value for name, value in environment.items() if name.startswith(_PREFIX)
        }
        return cls(Config.model_validate(deployment.pop("config")), resources, **deployment)


def deployment_document(config: Config, catalogue: Sequence[Mapping[str, Any]] = ()) -> str:
    """The content of the deployment file."""
    derived = {"catalogue": catalogue, "scopes": config.scopes, "error_kinds": config.error_kinds}
    return json.dumps({"config": config.document(), **derived})
