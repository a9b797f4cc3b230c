"""Turns tool declarations into the catalogue that the front lists, with schemas that every client accepts."""

import importlib
from collections.abc import Iterable
from typing import Any

from wicketgate.manifest import Function
from wicketgate.tools import Tool

Schema = dict[str, Any]

_SUBSCHEMA = ("items", "additionalProperties", "propertyNames")
_SUBSCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")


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


def portable(schema: Schema, *, for_input: bool) -> Schema:
    """Inlines every reference and drops titles. In input, an optional value is left out rather than nullable."""
    definitions = schema.get("$defs", {})

    def convert(node: Schema, trail: tuple[str, ...]) -> Schema:
        node = {key: value for key, value in node.items() if key not in ("$defs", "title")}
        if reference := node.pop("$ref", None):
            name = reference.rpartition("/")[2]
            if name in trail:
                raise ValueError(f"{name} refers to itself, and clients cannot read a recursive schema")
            return _without_docstring(convert(definitions[name], (*trail, name))) | node
        if "properties" in node:
            node["properties"] = {name: convert(value, trail) for name, value in node["properties"].items()}
        node |= {key: convert(node[key], trail) for key in _SUBSCHEMA if isinstance(node.get(key), dict)}
        node |= {key: [convert(option, trail) for option in node[key]] for key in _SUBSCHEMA_LISTS if key in node}
        return _without_null(node) if for_input else node

    root = _without_docstring(convert(schema, ()))
    if "anyOf" in root and not for_input:
        root = _merged(root["anyOf"])
    if root.get("type") != "object" or any(key in root for key in _SUBSCHEMA_LISTS):
        raise ValueError("The root of a tool's schema must be one plain object")
    return root


def _merged(forms: list[Schema]) -> Schema:
    """One object for a result that has several forms, since older clients accept nothing else at the root."""
    properties: dict[str, list[Schema]] = {}
    for name, field in (entry for form in forms for entry in form["properties"].items()):
        if field not in properties.setdefault(name, []):
            properties[name].append(field)
    return {
        "type": "object",
        "properties": {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in properties.items()},
        "required": [name for name in properties if all(name in form.get("required", ()) for form in forms)],
    }


def _without_docstring(node: Schema) -> Schema:
    """A class's docstring is written for maintainers; a field's description is written for agents."""
    return {key: value for key, value in node.items() if key != "description"}


def _without_null(node: Schema) -> Schema:
    if node.get("default", ...) is None:
        del node["default"]
    options = [option for option in node.pop("anyOf", ()) if option != {"type": "null"}]
    if len(options) > 1:
        return node | {"anyOf": options}
    return options[0] | node if options else node
