import json
import re

import jsonschema
import pytest

from tests.support.everything import FAMILIES, SCOPES
from wicketgate.tools import Arguments
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.portable import portable

CATALOGUE = build_catalogue(FAMILIES)


@pytest.mark.parametrize("entry", CATALOGUE, ids=lambda entry: entry["listing"]["name"])
def test_every_tool_has_known_scopes_and_schemas_that_all_clients_accept(entry):
    listing = entry["listing"]
    assert entry["scopes"] and set(entry["scopes"]) <= set(SCOPES)
    for schema in (listing["inputSchema"], listing["outputSchema"]):
        jsonschema.Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
        assert not re.search(r'"\$(ref|defs|schema)"|x-mcp-header', json.dumps(schema))
    assert entry["arguments"]["additionalProperties"] is False
    assert not re.search(r'"(null|additionalProperties|anyOf|x-[a-z-]+)"', json.dumps(listing["inputSchema"]))


def test_a_recursive_schema_is_refused():
    class Tree(Arguments):
        children: list["Tree"]

    with pytest.raises(ValueError, match="refers to itself"):
        portable(Tree.model_json_schema(), for_input=True)


def test_arguments_named_like_schema_keywords_survive():
    class Event(Arguments):
        title: str
        description: str | None = None

    schema = portable(Event.model_json_schema(), for_input=True)
    assert schema["properties"] == {"title": {"type": "string"}, "description": {"type": "string"}}
