"""A server's input schema, made fit to list and to check arguments against. No reference is ever fetched."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from pydantic_core import to_json

Schema = dict[str, Any]

DEEPEST_NESTING = 32
LARGEST_BYTES = 100_000
"""With its references inlined."""
_BYTES_OF_A_SUBSCHEMA = 20

# Keywords whose subschemas describe the very value that their parent does, and those that describe its members.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "if", "then", "else", "not", "dependentSchemas")
_MEMBERS = ("properties", "additionalProperties", "unevaluatedProperties", "propertyNames")
_ELEMENTS = ("items", "prefixItems", "unevaluatedItems", "contains")
_BY_NAME = ("properties", "dependentSchemas")
_ANNOTATIONS = ("description", "title", "default", "examples")
_PLAIN = (
    *("type", "enum", "const", "required", "dependentRequired", "default", "description", "format", "writeOnly"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties"),
)


class Unusable(Exception):
    """Its text follows "its schema"."""


def self_contained(schema: Any) -> Schema:
    """With every reference inlined, in the spelling of JSON Schema 2020-12, and without keywords that it lacks."""
    if not isinstance(schema, dict):
        raise Unusable("is not an object")
    bytes_left = LARGEST_BYTES

    def inline(node: Any, depth: int) -> Any:
        nonlocal bytes_left
        if depth > DEEPEST_NESTING or bytes_left < 0:
            raise Unusable("refers to itself or is too large, and clients cannot read that")
        bytes_left -= _BYTES_OF_A_SUBSCHEMA
        if not isinstance(node, dict):
            return node
        if "$dynamicRef" in node or "$recursiveRef" in node:
            raise Unusable("has a dynamic reference")
        if "$ref" in node:
            target, beside = _resolved(schema, node["$ref"]), {key: node[key] for key in node if key != "$ref"}
            both_constrain = (target.keys() & beside.keys()).difference(_ANNOTATIONS)
            must_both_hold = any(target[key] != beside[key] for key in both_constrain)
            return inline({"allOf": [target, beside]} if must_both_hold else target | beside, depth + 1)
        node = _in_todays_spelling(node)
        names = list(node["properties"]) if isinstance(node.get("properties"), dict) else []
        bytes_left -= len(to_json([names, *(node[key] for key in _PLAIN if key in node)]))
        if node.get("enum") == [] or bytes_left < 0:
            raise Unusable("is too large" if bytes_left < 0 else "has an enum without values")
        return _mapped(node, lambda keyword, inner: inline(inner, depth + 1))

    root: Schema = inline(schema, 0)
    if root.setdefault("type", "object") != "object":
        raise Unusable("does not describe an object")
    root.setdefault("properties", {})
    return root


def _in_todays_spelling(node: Schema) -> Schema:
    """Servers also write older drafts and OpenAPI."""
    node = {key: value for key, value in node.items() if value is not None or key in ("const", "default")}
    if isinstance(node.get("items"), list):
        node |= {"prefixItems": node["items"], "items": node.get("additionalItems", True)}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if node.get("nullable") is True and isinstance(node.get("type"), str) and node["type"] != "null":
        node["type"] = [node["type"], "null"]
    if isinstance(needs := node.get("dependencies"), dict):
        node["dependentRequired"] = {name: each for name, each in needs.items() if isinstance(each, list)}
        node["dependentSchemas"] = {name: each for name, each in needs.items() if not isinstance(each, list)}
    if by_pattern := node.get("patternProperties"):
        # The library matches these with Python's own engine, which an agent could keep busy for ever.
        if not isinstance(by_pattern, dict) or len(by_pattern) > 1 or node.get("properties"):
            raise Unusable("has patternProperties beside other properties")
        ((pattern, member),) = by_pattern.items()
        node |= {"propertyNames": {"pattern": pattern}, "additionalProperties": member}
    return node


def _resolved(root: Schema, reference: Any) -> Schema:
    if not isinstance(reference, str) or not re.fullmatch("#(/.*)?", reference):
        raise Unusable("refers to something outside itself")
    node: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise Unusable("has a reference that leads nowhere") from None
    return node if isinstance(node, dict) else {} if node else {"not": {}}


def _mapped(node: Schema, convert: Callable[[str, Any], Any]) -> Schema:
    mapped = {key: value for key, value in node.items() if key in _PLAIN}
    for keyword, inner in node.items():
        if keyword in _BY_NAME and isinstance(inner, dict):
            mapped[keyword] = {name: convert(keyword, each) for name, each in inner.items()}
        elif keyword in (*_IN_PLACE, *_MEMBERS, *_ELEMENTS):
            is_list = isinstance(inner, list)
            mapped[keyword] = [convert(keyword, each) for each in inner] if is_list else convert(keyword, inner)
    return mapped


def closed(node: Any, *, describes_a_value: bool = True, is_root: bool = True) -> Any:
    """Refuses undeclared properties at every depth. An object that declares none is the tool's to take as it is."""
    if not isinstance(node, dict):
        return node

    def close(keyword: str, inner: Any) -> Any:
        # These only test a value, and closing them would change what they mean.
        is_a_test = keyword in ("if", "not", "contains", "propertyNames")
        return inner if is_a_test else closed(inner, describes_a_value=keyword not in _IN_PLACE, is_root=False)

    result = _mapped(node, close)
    if is_root or any(each.get("properties") for each in alternatives(node)):
        for keyword in ("additionalProperties", "unevaluatedProperties"):
            if _takes_anything(result.get(keyword)):
                del result[keyword]
        if describes_a_value and "additionalProperties" not in result:
            result.setdefault("unevaluatedProperties", False)
    return result


def _takes_anything(node: Any) -> bool:
    return node is True or (isinstance(node, dict) and node.keys() <= set(_ANNOTATIONS))


def alternatives(node: Any) -> Iterator[Schema]:
    """The schema, and those inside it that describe the same value."""
    if isinstance(node, dict):
        yield node
        for keyword in ("allOf", "anyOf", "oneOf"):
            for inner in node.get(keyword, ()):
                yield from alternatives(inner)
        for keyword in ("then", "else"):
            yield from alternatives(node.get(keyword))
        for inner in node.get("dependentSchemas", {}).values():
            yield from alternatives(inner)


def with_default(value: Any, schema: Any, path: list[str]) -> Any:
    """The value, with the schema's default written in wherever this dotted name is left out."""
    if not path or not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [with_default(element, schema.get("items"), path) for element in value]
    inner = schema.get("properties", {}).get(path[0])
    if not isinstance(value, dict) or not isinstance(inner, dict):
        return value
    member = value.get(path[0], inner.get("default"))
    return value if member is None else value | {path[0]: with_default(member, inner, path[1:])}


def secret_paths(node: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Where no dotted name reaches a secret, all of the value around it counts as one."""
    for each in alternatives(node):
        named = each.get("properties", {})
        unnamed = [each.get("additionalProperties"), each.get("unevaluatedProperties"), *each.get("prefixItems", ())]
        unnamed += [inner for name, inner in named.items() if "." in name]
        holds_one = any(any(secret_paths(inner, ("member",))) for inner in unnamed)
        if holds_one and not path:
            raise Unusable("has a secret argument without a plain name")
        if path and (holds_one or each.get("writeOnly") or each.get("format") == "password"):
            yield ".".join(path)
            continue
        yield from secret_paths(each.get("items"), path)
        for name, inner in named.items():
            yield from secret_paths(inner, (*path, name))
