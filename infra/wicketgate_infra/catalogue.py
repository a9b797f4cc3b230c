"""Turns tool declarations into the catalogue that the front lists, with schemas that every client accepts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from wicketgate.errors import OperatorError, suggest
from wicketgate.manifest import Function, Manifest
from wicketgate.tools import Tool
from wicketgate_infra.portable import accepted, portable
from wicketgate_infra.rule_checks import schemas_at


def build_catalogue(functions: Iterable[Function]) -> list[dict[str, Any]]:
    """One entry a tool, sorted by name. `listing` is what `tools/list` shows; the rest is for the front."""
    tools = [(each, tool) for each in functions if isinstance(each, Manifest) for tool in each.tools()]
    names = defaultdict(list)
    for _, tool in tools:
        names[tool.alias_of or tool.name].append(tool.name)
    entries = [_entry(family, tool, names[tool.alias_of or tool.name]) for family, tool in tools]
    return sorted(entries, key=lambda entry: entry["listing"]["name"])


def _entry(family: Manifest, tool: Tool[Any], names: list[str]) -> dict[str, Any]:
    takes, gives = tool.input_schema(), tool.output_schema()
    arguments = accepted(takes)
    for path in tool.secret_arguments:
        if not list(schemas_at(arguments, path.split("."))):
            raise OperatorError(
                f"{tool.name}: secret_arguments names {path}, which is no argument as clients spell it"
                + suggest(path, arguments.get("properties", ()))
            )
    return {
        "family": family.name,
        "family_scopes": list(family.scopes),
        "scopes": list(tool.scopes),
        "names": names,
        "arguments": arguments,
        "listing": {
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "inputSchema": portable(takes, for_input=True),
            **({"outputSchema": portable(gives, for_input=False)} if gives else {}),
            "annotations": {
                "readOnlyHint": tool.read_only,
                "destructiveHint": tool.destructive,
                "idempotentHint": tool.read_only or tool.idempotent,
                "openWorldHint": tool.open_world,
            },
        },
    }
