"""Reduces any JSON Schema without references to a plain one, in which a value has at most one form for each type.

The result may accept more than the original, which the tool itself still enforces.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from wicketgate.argument_marks import MARKS

Schema = dict[str, Any]
Forms = dict[str, Schema]
"""For each type that a value may have, what else it must satisfy. Subschemas in it are still as they were written."""

_NUMERIC = ("enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEYWORDS = {
    "string": ("enum", "format", "pattern", "minLength", "maxLength"),
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "boolean": ("enum",),
    "object": ("properties", "required", "additionalProperties", "maxProperties"),
    "array": ("items", "minItems", "maxItems"),
    "null": (),
}
_TYPE_NAMES = dict(zip((str, int, float, bool, dict, list, type(None)), _KEYWORDS, strict=True))
_NOTES = ("description", "default", *MARKS)
_SUBSCHEMAS = ("items", "additionalProperties")


def plain(schema: Schema | bool) -> Schema:
    """Has one `type`, or an `anyOf` of different types, or neither if any value will do."""
    forms, notes = _forms(schema), _notes(schema)
    if notes.get("default", ...) is None:
        # Null then says no more than leaving the value out, and several clients misread a nullable type.
        del notes["default"]
        if len(forms) < len(_KEYWORDS):
            forms.pop("null", None)
    if forms == _forms(True):
        return notes
    if forms.get("integer") == forms.get("number"):
        forms.pop("integer", None)
    options = [_finished(kind, form) for kind, form in forms.items()]
    return (options[0] if len(options) == 1 else {"anyOf": options}) | notes


def _finished(kind: str, form: Schema) -> Schema:
    form = form | {key: plain(form[key]) for key in _SUBSCHEMAS if form.get(key, False) is not False}
    if "properties" in form:
        fields = {name: plain(field) for name, field in form["properties"].items()}
        form["properties"] = {name: field for name, field in fields.items() if field.get("anyOf") != []}
    return {"type": kind} | form


def _notes(schema: Schema | bool) -> Schema:
    if isinstance(schema, bool):
        return {}
    parts = [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    inner = {key: note for part in reversed(parts) for key, note in _notes(part).items()}
    return inner | {key: schema[key] for key in _NOTES if key in schema}


def _forms(schema: Schema | bool) -> Forms:
    if isinstance(schema, bool):
        return {kind: {} for kind in _KEYWORDS if schema}
    forms = reduce(_both, map(_forms, schema.get("allOf", ())), _own_forms(schema))
    for options in _choices(schema):
        forms = reduce(_either, [_both(forms, _forms(option)) for option in options], {})
    return forms


def _choices(schema: Schema) -> Iterable[list[Schema | bool]]:
    """A condition counts as a choice, so that a property which only one branch declares is not lost."""
    yield from (schema[key] for key in ("anyOf", "oneOf") if key in schema)
    if "if" in schema:
        yield [schema.get("then", True), schema.get("else", True)]
    if "dependentSchemas" in schema:
        yield [*schema["dependentSchemas"].values(), True]


def _own_forms(schema: Schema) -> Forms:
    schema = dict(schema)
    if "const" in schema:
        schema["enum"] = [schema["const"]]
    if "prefixItems" in schema:
        is_bounded = schema.get("maxItems") == len(schema["prefixItems"])
        schema["items"] = {"anyOf": [*schema["prefixItems"], schema.get("items", not is_bounded)]}
    if patterned := schema.get("patternProperties"):
        schema["additionalProperties"] = {"anyOf": [*patterned.values(), schema.get("additionalProperties", False)]}
    if schema.get("items") is False:
        schema |= {"items": True, "maxItems": 0}
    forms = {kind: {key: schema[key] for key in _KEYWORDS[kind] if key in schema} for kind in _types(schema)}
    if "enum" not in schema:
        return forms
    values = {kind: [value for value in schema["enum"] if _is_of(value, kind)] for kind in forms}
    return {
        kind: form | {"enum": values[kind]} if "enum" in form else form for kind, form in forms.items() if values[kind]
    }


def _types(schema: Schema) -> list[str]:
    if stated := schema.get("type"):
        return [stated] if isinstance(stated, str) else stated
    if "enum" in schema:
        return list(dict.fromkeys(_TYPE_NAMES[type(value)] for value in schema["enum"]))
    implied = [kind for key, kind in (("properties", "object"), ("items", "array")) if key in schema]
    return implied or list(_KEYWORDS)


def _is_of(value: object, kind: str) -> bool:
    own = _TYPE_NAMES[type(value)]
    return own == kind or {own, kind} == {"integer", "number"}


def _both(one: Forms, other: Forms) -> Forms:
    def form_for(forms: Forms, kind: str) -> Schema | None:
        return forms.get(kind, forms.get("number") if kind == "integer" else None)

    pairs = {kind: (form_for(one, kind), form_for(other, kind)) for kind in one | other}
    return {kind: _meeting_both(a, b) for kind, (a, b) in pairs.items() if a is not None and b is not None}


def _meeting_both(one: Schema, other: Schema) -> Schema:
    """Where both set a limit, either will do: keeping one can only accept more."""
    form = other | one | _joined("allOf", one, other)
    if "required" in form:
        form["required"] = list(dict.fromkeys([*one.get("required", ()), *other.get("required", ())]))
    return form


def _either(one: Forms, other: Forms) -> Forms:
    return one | other | {kind: _meeting_either(one[kind], other[kind]) for kind in one if kind in other}


def _meeting_either(one: Schema, other: Schema) -> Schema:
    form = {key: value for key, value in one.items() if other.get(key, ...) == value} | _joined("anyOf", one, other)
    if "enum" in one and "enum" in other:
        form["enum"] = list(dict.fromkeys([*one["enum"], *other["enum"]]))
    if required := [name for name in one.get("required", ()) if name in other.get("required", ())]:
        form["required"] = required
    more = [each.get("additionalProperties", True) for each in (one, other) if takes_any_name(each)]
    if more and any("properties" in each or "additionalProperties" in each for each in (one, other)):
        form["additionalProperties"] = {"anyOf": more}
    return form


def _joined(keyword: str, one: Schema, other: Schema) -> Schema:
    """The properties and items of two forms, under `allOf` or `anyOf` where both have them."""

    def join(first: Schema, second: Schema, names: Iterable[str]) -> Schema:
        shared = (name for name in names if name in first and name in second and first[name] != second[name])
        return {name: {keyword: [first[name], second[name]]} for name in shared}

    joined = join(one, other, ["items"])
    if "properties" in one or "properties" in other:
        first, second = one.get("properties", {}), other.get("properties", {})
        joined["properties"] = first | second | join(first, second, first)
    return joined


def takes_any_name(form: Schema) -> bool:
    """An object that declares properties takes no others unless it says so, since tools refuse what is undeclared."""
    return form.get("additionalProperties", "properties" not in form) is not False
