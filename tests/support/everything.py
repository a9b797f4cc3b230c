"""All that Wicketgate's own manifests declare."""

import tomllib

from wicketgate import door
from wicketgate.config import Config
from wicketgate.families import own_manifests
from wicketgate_cli.local.stack import default_document

FAMILIES = own_manifests()
ASKING_RULE = {"tools": ["disco_delete_*"], "action": "ask"}
FUNCTIONS = Config.parse(default_document() | {"rules": [ASKING_RULE]}).functions
RESOURCES = (*door.RESOURCES, *(resource for family in FAMILIES for resource in family.resources))
SCOPES = tuple(scope for family in FAMILIES for scope in family.scopes)


def default_config(settings=""):
    """The local stack's config, with some TOML merged into its sections."""
    document = default_document()
    for section, values in tomllib.loads(settings).items():
        document.setdefault(section, {}).update(values)
    return Config.parse(document)
