"""Schemas as servers write them, and what gets past them."""

import pytest

from wicketgate.errors import ToolError
from wicketgate_servers import schemas
from wicketgate_servers.checking import check_arguments, invalid_place

TEXT, SECRET = {"type": "string"}, {"type": "string", "writeOnly": True}
DEFINED = {"point": {"type": "object", "properties": {"x": TEXT}, "required": ["x"]}}


def pinned(schema):
    whole = schemas.self_contained({"type": "object", "properties": {"a": schema}, "$defs": DEFINED})
    assert invalid_place(whole) is None
    return schemas.closed(whole)


@pytest.mark.parametrize(
    ("schema", "fits", "does_not"),
    [
        (TEXT | {"pattern": "^([a-z]+-?)*$"}, "a-b", "a" * 5000 + "!"),
        (TEXT | {"pattern": "^[a-z]+$"}, "abc", "abc\n"),
        (TEXT | {"pattern": r"^(?<word>\p{L}+)$"}, "é", "1"),
        (TEXT | {"pattern": "^(?!a)"}, "b", 1),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)], [{"a": 1, "b": 2}, {"b": 2, "a": 1}]),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"type": "number", "maximum": 10}, 10, float("nan")),
        ({"type": "number", "maximum": 10}, -1e300, float("-inf")),
        ({"minimum": 0, "exclusiveMinimum": True, "description": None}, 1, 0),
        (TEXT | {"nullable": True}, None, 1),
        ({"items": [TEXT], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"properties": {"b": TEXT, "c": TEXT}, "dependencies": {"b": ["c"]}}, {"c": ""}, {"b": ""}),
        ({"$ref": "#/$defs/point", "properties": {"y": TEXT}, "required": ["y"]}, {"x": "", "y": ""}, {"y": ""}),
        ({"properties": {"b": TEXT}, "additionalProperties": {"description": "Any"}}, {"b": ""}, {"admin": 1}),
        ({"anyOf": [{"$ref": "#/$defs/point"}, {"type": "null"}]}, {"x": ""}, {"x": "", "admin": 1}),
        ({"patternProperties": {"^(x+)*$": TEXT}}, {"xx": ""}, {"x" * 5000 + "!": ""}),
        (TEXT | {"pattern": r"^[\w.-]{1,256}$"}, "a.é", "a b"),
        (
            {"properties": {"env": TEXT}, "additionalProperties": TEXT},
            dict.fromkeys(map(str, range(9999)), ""),
            {"other": 1},
        ),
        (TEXT | {"pattern": r"^[.-\w]+$"}, "a.b-c", "a/b"),
        ({"unevaluatedItems": TEXT}, [""], [""] * 1001),
        ({"oneOf": [{"type": "integer"}, {"minimum": 5}]}, 1, 6),
        (
            {"anyOf": [{"properties": {"b": TEXT}}, {"additionalProperties": TEXT}]},
            {"c": ""},
            dict.fromkeys(map(str, range(1001)), ""),
        ),
        ({"type": "object"}, {"any": {"thing": 1}}, []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_value_is_checked_as_its_schema_means(schema, fits, does_not):
    check_arguments({"a": fits}, pinned(schema))
    with pytest.raises(ToolError, match="INVALID_ARGUMENT"):
        check_arguments({"a": does_not}, pinned(schema))


@pytest.mark.parametrize(
    ("schema", "path"),
    [
        ({"items": {"properties": {"b": TEXT | {"format": "password"}}}}, "a.b"),
        ({"anyOf": [SECRET, {"type": "null"}]}, "a"),
        ({"additionalProperties": SECRET}, "a"),
        ({"patternProperties": {".": SECRET}}, "a"),
        ({"prefixItems": [TEXT, SECRET]}, "a"),
        ({"dependencies": {"b": {"properties": {"c": SECRET}}}}, "a.c"),
        ({"properties": {"db.password": SECRET}}, "a"),
    ],
)
def test_a_secret_argument_is_found_wherever_it_is(schema, path):
    assert list(schemas.secret_paths(pinned(schema))) == [path]
