"""The tools against the GraphQL schema, in both directions."""

import json

import graphql
import pytest
from typer.testing import CliRunner

from tests.support.everything import FUNCTIONS
from wicketgate.errors import OperatorError
from wicketgate_cli.main import app
from wicketgate_disco.kinds import KINDS
from wicketgate_disco.operator.schema import our_schema
from wicketgate_infra.catalogue import build_catalogue

SCHEMA = our_schema()
INPUTS = {entry["listing"]["name"]: entry["arguments"]["properties"] for entry in build_catalogue(FUNCTIONS)}
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.slug)


def assert_same(theirs, ours, inside=()):
    theirs = graphql.get_nullable_type(theirs)
    if graphql.is_list_type(theirs):
        assert_same(theirs.of_type, ours["items"], inside)
    elif graphql.is_enum_type(theirs):
        assert set(ours["enum"]) == set(theirs.values)
    elif theirs.name in inside:
        assert ours == {"type": "object"}
    elif graphql.is_input_object_type(theirs):
        assert set(ours["properties"]) == set(theirs.fields) and ours["additionalProperties"] is False
        required = {name for name, field in theirs.fields.items() if graphql.is_non_null_type(field.type)}
        assert set(ours.get("required", ())) - {"eq", "contains"} == required
        for name, field in theirs.fields.items():
            assert_same(field.type, ours["properties"][name], (*inside, theirs.name))
    else:
        other = "AWSJSON" if ours.get("description") == "JSON" else "String"
        assert theirs.name == {"date-time": "AWSDateTime"}.get(ours.get("format"), other)


def test_every_root_field_has_a_tool_and_every_tool_a_root_field():
    roots = {one.root for kind in KINDS for one in (kind.query(["id"]), kind.add_replace(["id"]), kind.delete())}
    assert roots == {*SCHEMA.query_type.fields, *SCHEMA.mutation_type.fields}
    names = {f"disco_{verb}_{kind.slug}" for kind in KINDS for verb in ("query", "add_replace", "delete")}
    assert {name for name in INPUTS if name.startswith("disco_")} == names | {"disco_summarize"}


@each_kind
def test_inputs_selections_sort_fields_and_enums_match(kind):
    query, push, delete = (INPUTS[f"disco_{verb}_{kind.slug}"] for verb in ("query", "add_replace", "delete"))
    types = SCHEMA.type_map
    assert_same(types[f"{kind.singular}Input"], push["entities"]["items"])
    for tool in (query, delete):
        assert_same(types[f"{kind.plural}FilterInput"], tool["filter"])
    for selection in (query["fields"], push["returnFields"]):
        assert sorted(selection["items"]["enum"]) == sorted(types[kind.singular].fields)
    sort = query["sort"]["items"]["properties"]
    assert sorted(sort["field"]["enum"]) == sorted(types[f"{kind.plural}SortInput"].fields)
    assert_same(types["SortOrder"], sort["order"])


@each_kind
def test_every_document_is_valid(kind):
    selections = [kind.fields, *([name] for name in kind.fields)]
    for operation in (kind.delete(), *map(kind.query, selections), *map(kind.add_replace, selections)):
        assert graphql.validate(SCHEMA, graphql.parse(operation.document)) == []


def check(tmp_path, text, **options):
    (tmp_path / "published").write_text(text, **options)
    return CliRunner().invoke(app, ["disco", "check-schema", str(tmp_path / "published")], catch_exceptions=False)


def test_the_same_schema_in_another_form_is_no_drift(tmp_path):
    as_appsync = graphql.print_schema(
        graphql.build_client_schema(graphql.introspection_from_schema(SCHEMA, descriptions=False))
    )
    as_appsync = as_appsync.replace("scalar AWSJSON", "").replace("type Query {", "type Query @aws_lambda {")
    assert check(tmp_path, as_appsync, encoding="utf-8-sig", newline="\r\n").output == "No drift.\n"
    assert check(tmp_path, json.dumps({"data": graphql.introspection_from_schema(SCHEMA)})).exit_code == 0


def test_drift_is_named_and_fails(tmp_path):
    text = (
        graphql.print_schema(SCHEMA).replace("  model: String", "  owners: [String]").replace("  SAI", "  SAI\n  GCP")
    )
    result = check(tmp_path, text)
    assert result.exit_code == 1
    for expected in ("AiAgentInput.model was removed", "new: AiAgentInput.owners [String]", "new: DataSourceType.GCP"):
        assert expected in result.output
    with pytest.raises(OperatorError, match="line 2"):
        check(tmp_path, "type A {\n  b String }")
