"""What a stack says about itself in its template's metadata, so that operator commands need no local files."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from wicketgate.config import Config
from wicketgate.config.composing import listed_entries, parse_deployed
from wicketgate.config.issuers import POOL
from wicketgate.manifest import Manifest
from wicketgate.settings import deployment_document

METADATA_KEY = "Wicketgate"
VERSION = 1
POOL_ID = "pool_id"
"""An entry of `Settings.resources` that only operator commands get."""
CONSOLE_CALLBACK = "console_callback"
"""An output: the redirect URI to register at an issuer of the operator's own."""


def logical_name(resource: str) -> str:
    """A name from a manifest as CloudFormation spells it, in construct IDs and outputs."""
    return resource.title().replace("_", "")


def console_uses_pool(config: Config) -> bool:
    return config.has_console and config.console.issuer == POOL


def pool_groups(config: Config) -> list[str]:
    """The stack makes exactly the groups that a grant or a rule names, and that of the console's approvers."""
    granted = [grant.group for grant in config.grants if grant.issuer == POOL]
    approvers = config.console.group if console_uses_pool(config) else None
    for_rules = [rule.approver_group for rule in config.rules if console_uses_pool(config)]
    selected = [rule.group for rule in config.rules if rule.issuer == POOL or not config.issuers]
    return sorted({group for group in (*granted, approvers, *for_rules, *selected) if group})


def write_metadata(config: Config, resources: Iterable[str], prefix: str = "") -> dict[str, Any]:
    """`prefix` begins the name of each output."""
    # As JSON text the config is all ASCII. CloudFormation hands other characters back as question marks.
    return {
        "version": VERSION,
        "deployment": deployment_document(config),
        "resources": sorted(resources),
        "prefix": prefix,
    }


def read_metadata(
    metadata: Mapping[str, Any],
    outputs: Mapping[str, str],
    trusted: Callable[[Sequence[str]], Sequence[Manifest]] = lambda packages: (),
) -> tuple[Config, dict[str, str]]:
    """Whoever can change a stack must not choose what runs here, so `trusted` decides which added families load."""
    deployment = json.loads(metadata["deployment"])
    if packages := listed_entries(deployment["config"]):
        config = parse_deployed(deployment["config"], deployment["scopes"], trusted(packages))
    else:
        config = Config.parse(deployment["config"])
    return config, {name: outputs[metadata["prefix"] + logical_name(name)] for name in metadata["resources"]}
