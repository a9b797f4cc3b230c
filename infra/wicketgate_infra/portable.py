"""Rewrites a JSON Schema into the part of the language that every client reads."""

from typing import Any

Schema = dict[str, Any]

_SUBSCHEMA = ("items", "additionalProperties", "propertyNames")
_SUBSCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")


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
