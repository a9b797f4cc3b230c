"""Turns tool declarations into the catalogue that the front lists, with schemas that every client accepts."""

import importlib
from collections.abc import Iterable
from typing import Any

from wicketgate.manifest import Function
from wicketgate.tools import Tool
from wicketgate_infra.portable import accepted, portable


def build_catalogue(functions: Iterable[Function]) -> list[dict[str, Any]]:
    """One entry a tool, sorted by name. `listing` is what `tools/list` shows; the rest is for the front."""
    entries = [
        _entry(function.name, tool, tools)
        for function in functions
        if function.kind == "family"
        for tools in [importlib.import_module(f"{function.package}.tools").TOOLS]
        for tool in tools
    ]
    return sorted(entries, key=lambda entry: entry["listing"]["name"])


def _entry(family: str, tool: Tool[Any], siblings: Iterable[Tool[Any]]) -> dict[str, Any]:
    return {
        "family": family,
        "scopes": list(tool.scopes),
        "names": [each.name for each in siblings if (each.alias_of or each.name) == (tool.alias_of or tool.name)],
        "arguments": accepted(tool.arguments.model_json_schema()),
        "listing": {
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "inputSchema": portable(tool.arguments.model_json_schema(), for_input=True),
            "outputSchema": portable(tool.result_adapter.json_schema(mode="serialization"), for_input=False),
            "annotations": {
                "readOnlyHint": tool.read_only,
                "destructiveHint": tool.destructive,
                "idempotentHint": tool.read_only or tool.idempotent,
                "openWorldHint": tool.open_world,
            },
        },
    }
