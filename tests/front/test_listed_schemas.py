"""Whatever JSON Schema a tool has, clients are shown one that they can read and that lets every job be done."""

import json

import jsonschema
import pytest

from tests.support.everything import FAMILIES
from wicketgate_front.arguments import normalise
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.portable import accepted, portable

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def having(**properties):
    return {"type": "object", "properties": properties}


# A schema, what a client that follows the listing sends, and what the tool must get if that is something else.
JOBS = [
    ({"type": ["integer", "string", "null"]}, None),
    ({"const": 7}, 7),
    ({"enum": ["a", 1, None]}, 1),
    ({"type": "number", "enum": [1, 2.5]}, 1),
    ({"type": "number", "exclusiveMinimum": 0, "allOf": [WHOLE]}, 3),
    ({"type": "string", "format": "uri", "pattern": "^(?!ftp)"}, "https://example.com"),
    ({"description": "Anything"}, {"b": [[None]]}),
    (True, [1, "a"]),
    ({"type": "array"}, [{"b": 1}]),
    ({"type": "array", "prefixItems": [TEXT, WHOLE], "items": False}, ["a", 1]),
    ({"allOf": [having(b=TEXT), having(c=WHOLE) | {"required": ["c"]}]}, {"b": "x", "c": 1}),
    ({"oneOf": [having(k={"const": "x"}, b=TEXT) | {"required": ["b"]}, having(k={"const": "y"})]}, {"k": "y"}),
    ({"oneOf": [having(b=TEXT), having(b={"type": "object"})]}, {"b": {"c": 1}}),
    (having(b=TEXT, c=TEXT) | {"anyOf": [having(b={"const": "x"}), {"required": ["c"]}]}, {"b": "y", "c": "z"}),
    (having(b=TEXT) | {"if": {"required": ["b"]}, "then": having(c=WHOLE)}, {"b": "x", "c": 1}),
    (having(b=TEXT) | {"dependentSchemas": {str(n): having(b={"maxLength": n}) for n in range(40)}}, {"b": "xyz"}),
    (having(b=False, c=TEXT), {"c": "x"}),
    ({"type": "object", "additionalProperties": WHOLE}, '{"b": 1}', {"b": 1}),
    ({"type": "object", "patternProperties": {"^b": TEXT}, "additionalProperties": False}, '{"b": "1"}', {"b": "1"}),
    (having(b=TEXT) | {"additionalProperties": True}, '{"c": 1}', {"c": 1}),
    ({"type": ["object", "null"]}, '{"b": 1}', {"b": 1}),
    ({"items": having(b={"type": "object"})}, [{"b": "{}"}], [{"b": {}}]),
]


def nodes(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
        yield from nodes(inner) if inner else ()


def closed(schema):
    """As a strict client reads it."""
    for node in nodes(schema):
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return schema


@pytest.mark.parametrize("job", JOBS, ids=lambda job: json.dumps(job[0])[:60])
def test_a_job_can_be_done_through_the_listed_schema(job):
    original = having(a=job[0])
    listed = portable(original, for_input=True)
    for node in nodes(listed):
        assert isinstance(node.get("type"), str) != ("anyOf" in node)
        assert not node.keys() & {"const", "oneOf", "allOf", "prefixItems", "additionalProperties", "if"}
        assert all(isinstance(value, str) for value in node.get("enum", ()))
    jsonschema.validate({"a": job[1]}, closed(listed))
    received = normalise({"a": job[1]}, accepted(original), read_only=False)
    assert received == {"a": job[-1]}
    jsonschema.validate(received, original)


def test_what_a_listing_cannot_hold_is_said_in_words():
    listed = portable(having(a={"enum": [1, 2], "description": "A level."}), for_input=True)
    assert listed["properties"]["a"] == {"type": "integer", "description": 'A level. Must meet {"enum":[1,2]}'}


def test_a_choice_at_the_root_becomes_one_object():
    either = {"type": "object", "oneOf": [having(a=TEXT) | {"required": ["a"]}, having(b=WHOLE) | {"required": ["b"]}]}
    assert portable(either, for_input=True) == having(a=TEXT, b=WHOLE)


def test_all_our_tools_take_at_most_40_kb_of_an_agents_context():
    listings = [entry["listing"] for entry in build_catalogue(FAMILIES)]
    seen = [{part: listing[part] for part in ("name", "description", "inputSchema")} for listing in listings]
    assert len(json.dumps(seen, separators=(",", ":"))) <= 40_000
