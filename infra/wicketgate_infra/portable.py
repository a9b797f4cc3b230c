"""Rewrites a JSON Schema into the part of the language that every client reads."""

import json
import re

from wicketgate.argument_marks import LISTED_AS_TEXT, PLACEHOLDER
from wicketgate_infra.plain_schema import Schema, plain, takes_any_name

_SUBSCHEMA = ("items", "additionalProperties", "propertyNames")
_SUBSCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SUBSCHEMA_MAPS = ("properties", "patternProperties")
_NOT_ONE_OBJECT = "The root of a tool's schema must be one plain object"

_KNOWN_TO_ALL = (
    "type",
    "description",
    "default",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
)
_SAID_IN_WORDS = ("enum", "format", "pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_LOOK_AROUND = re.compile(r"\(\?<?[=!]")
# A value without a type makes OpenAI refuse the whole request. With these, its SDK gives up strict mode for one tool.
_ANY_VALUE: list[Schema] = [
    *({"type": kind} for kind in ("string", "number", "boolean", "object")),
    {"type": "array", "items": {}},
    {"type": "null"},
]


def portable(schema: Schema, *, for_input: bool) -> Schema:
    """What clients are shown. For input it may be looser than what the tool accepts."""
    if for_input:
        return _listed_root(accepted(schema))
    root = _inlined(schema)
    if "anyOf" in root:
        root = _merged(root["anyOf"])
    if root.get("type") != "object" or any(key in root for key in _SUBSCHEMA_LISTS):
        raise ValueError(_NOT_ONE_OBJECT)
    return root


def accepted(schema: Schema) -> Schema:
    """The arguments as the tool takes them, by which the front reads a call and rules are checked."""
    root = _without_docstring(plain({"type": "object"} | _inlined(schema)))
    if root.get("type") != "object":
        raise ValueError(_NOT_ONE_OBJECT)
    return root


def _listed_root(root: Schema) -> Schema:
    if not root.get("properties") and root.get("additionalProperties", False) is False:
        return {"type": "object", "properties": {PLACEHOLDER: {"type": "boolean", "description": "Ignored"}}}
    return _listed_form(root)


def _listed(node: Schema) -> Schema:
    """Strict modes have no object with free names, so that is asked for as JSON text, which the front decodes.

    Where text is a value in its own right, the front could not tell the two apart, and the object stays.
    """
    forms = [node] if "type" in node else node.get("anyOf")
    notes = {key: node[key] for key in ("description", "default") if key in node}
    if forms is None:
        return {"anyOf": _ANY_VALUE} | notes
    takes_text = any(form["type"] == "string" for form in forms)
    options = [_listed_form(form) if takes_text or not _is_free(form) else _as_text(form) for form in forms]
    return options[0] if "type" in node else {"anyOf": options} | notes


def _is_free(form: Schema) -> bool:
    return form["type"] == "object" and (LISTED_AS_TEXT in form or takes_any_name(form) or not form.get("properties"))


def _as_text(form: Schema) -> Schema:
    described = {"type": "string", "description": form.get("description", "")}
    shape = {key: form[key] for key in ("properties", "required", "additionalProperties") if form.get(key)}
    if LISTED_AS_TEXT in form or not shape:
        return _with_words(described, "A JSON object, as text")
    if shape == {"additionalProperties": {"type": "string"}}:
        return _with_words(described, 'A JSON object, as text: {"NAME":"value"}')
    return _with_words(described, f"A JSON object, as text, with this schema: {_compact(shape)}")


def _listed_form(form: Schema) -> Schema:
    listed = {key: value for key, value in form.items() if key in _KNOWN_TO_ALL or _all_can_read(form, key)}
    if form["type"] == "array":
        listed["items"] = _listed(form.get("items", {}))
    if form["type"] == "object":
        # Google's SDK crashes on `additionalProperties: false`. The tool refuses unknown names all the same.
        fields = {name: _listed(field) for name, field in form.get("properties", {}).items()}
        required = [name for name in form.get("required", ()) if name in fields]
        listed |= {key: value for key, value in (("properties", fields), ("required", required)) if value}
        if fields and takes_any_name(form):
            listed["additionalProperties"] = {}
    rest = {key: form[key] for key in _SAID_IN_WORDS if key in form and key not in listed}
    return _with_words(listed, f"Must meet {_compact(rest)}") if rest else listed


def _all_can_read(form: Schema, key: str) -> bool:
    """Gemini has enums of text only, and one format. OpenAI's patterns cannot look around."""
    return (
        (key == "enum" and form["type"] == "string")
        or (key == "format" and form[key] == "date-time")
        or (key == "pattern" and not _LOOK_AROUND.search(form[key]))
    )


def _with_words(node: Schema, words: str) -> Schema:
    return node | {"description": ". ".join(filter(None, (node.get("description", "").removesuffix("."), words)))}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _inlined(schema: Schema) -> Schema:
    """Without references and titles."""
    definitions = schema.get("$defs", {})

    def convert(node: Schema, trail: tuple[str, ...]) -> Schema:
        if isinstance(node, bool):
            return node
        node = {key: value for key, value in node.items() if key not in ("$defs", "$schema", "title")}
        if reference := node.pop("$ref", None):
            name = reference.rpartition("/")[2]
            if name in trail:
                raise ValueError(f"{name} refers to itself, and clients cannot read a recursive schema")
            return _without_docstring(convert(definitions[name], (*trail, name))) | node
        for key in node.keys() & _SUBSCHEMA_MAPS:
            node[key] = {name: convert(value, trail) for name, value in node[key].items()}
        node |= {key: convert(node[key], trail) for key in _SUBSCHEMA if isinstance(node.get(key), dict)}
        return node | {key: [convert(option, trail) for option in node[key]] for key in _SUBSCHEMA_LISTS if key in node}

    return _without_docstring(convert(schema, ()))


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
