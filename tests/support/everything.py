"""All that Wicketgate's own manifests declare."""

import tomllib
from pathlib import Path

from wicketgate import door
from wicketgate.config import Config
from wicketgate.config.base import LocalFile
from wicketgate.families import own_manifests
from wicketgate_cli.local.stack import default_document

FAMILIES = own_manifests()
ASKING_RULE = {"tools": ["disco_delete_*"], "action": "ask"}
DOCS_URL = "https://docs.example.com/mcp"
DOCS_LOCK = Path(__file__).with_name("wicketgate.lock.json")


def complete_document(docs_url=DOCS_URL, lock=DOCS_LOCK):
    """The local stack's, with what that leaves off: a rule that asks, and another MCP server."""
    document = default_document()
    document["grants"][0]["scopes"] += ["docs:read", "docs:write"]
    return document | {
        "rules": [ASKING_RULE],
        "servers": {"docs": {"url": docs_url, "read": ["search"], "write": ["publish"]}},
        "servers_lock": dict(LocalFile.at(lock)),
    }


FUNCTIONS = Config.parse(complete_document()).functions
RESOURCES = (*door.RESOURCES, *(resource for family in FAMILIES for resource in family.resources))
SCOPES = tuple(scope for family in FAMILIES for scope in family.scopes)
"""Those that do not depend on the config."""


def default_config(settings=""):
    """The local stack's config, with some TOML merged into its sections."""
    document = default_document()
    for section, values in tomllib.loads(settings).items():
        document.setdefault(section, {}).update(values)
    return Config.parse(document)
