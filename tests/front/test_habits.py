"""What clients do to arguments, and how far the front goes along with it."""

import json

import pytest

from tests.support import wire
from tests.support.everything import FAMILIES
from tests.support.probe import PROBE
from wicketgate_cli.local.stack import LocalStack
from wicketgate_front.arguments import normalise
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_infra.portable import accepted

ENTRIES = {entry["listing"]["name"]: entry for entry in build_catalogue(FAMILIES)}
GUARDS = {"dryRun", "expectedCount", "approved", "hosts"}
MEANINGFUL_WHEN_EMPTY = {"body", "description", "query"}


@pytest.fixture(scope="module")
def stack():
    with LocalStack(extra_families=[PROBE]) as running:
        yield running


def read(field, value, read_only=True):
    schema = accepted({"type": "object", "properties": {"a": field}})
    return normalise({"a": value}, schema, read_only=read_only).get("a", "left out")


def test_text_for_a_number_or_a_boolean_is_read_as_if_typed(agent):
    assert agent.call("probe_echo", count="5", text="5")["arguments"] == {"count": 5, "text": "5"}
    assert agent.call("disco_delete_workloads", originIds=["x"], dryRun="true")["dryRun"] is True


@pytest.mark.parametrize("text", ["True", "yes", "1", "null", "", " "])
def test_other_text_for_a_boolean_is_refused(agent, text):
    assert "dryRun: Input should be a valid boolean" in agent.error(
        "disco_delete_workloads", originIds=["x"], dryRun=text
    )


@pytest.mark.parametrize("text", ["true", "05", "2.5", "1e999", "NaN", "5 apples", "[5]"])
def test_other_text_for_a_number_is_refused(agent, text):
    assert "count: Input should be a valid integer" in agent.error("probe_echo", count=text)


def test_a_blank_is_left_out_except_where_it_lifts_a_guard_or_is_a_value():
    kept = set()
    for entry in ENTRIES.values():
        schema, read_only = entry["arguments"], entry["listing"]["annotations"]["readOnlyHint"]
        optional = schema["properties"].keys() - schema.get("required", ())
        kept |= normalise(dict.fromkeys(optional, ""), schema, read_only=read_only).keys()
    assert kept == GUARDS | MEANINGFUL_WHEN_EMPTY


def test_a_client_that_fills_every_argument_with_blanks_can_store_and_find_a_secret(agent):
    def blanks(tool):
        return dict.fromkeys(ENTRIES[tool]["arguments"]["properties"].keys() - GUARDS, "")

    store = "vault_generate_and_store_secret"
    agent.call(store, **blanks(store) | {"name": "from-blanks"})
    assert "from-blanks" in json.dumps(agent.call("vault_search", **blanks("vault_search") | {"query": "from-blanks"}))


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("disco_delete_workloads", {"originIds": ["x"], "expectedCount": ""}, "expectedCount"),
        ("disco_delete_workloads", {"filter": "", "originIds": ""}, "either filter or originIds"),
        ("disco_delete_workloads", {"filter": {"providerId": {"eq": "a"}, "name": ""}}, "filter.name"),
        ("disco_query_workloads", {"filter": {"name": {"contains": ""}}}, "filter.name.contains"),
        ("disco_query_workloads", {"filter": '{"not": null}'}, "filter.not"),
        ("vault_confirm_action", {"confirmationToken": "x", "approved": ""}, "approved"),
        ("vault_generate_and_store_secret", {"name": "n", "hosts": ""}, "hosts"),
        ("vault_delete_secret", {"secretId": ""}, "secretId"),
        ("probe_echo", {"point": {"x": "1"}}, "point.x"),
        ("probe_echo", {"unknown": ""}, "unknown: is not known"),
        ("probe_echo", {"noArguments": True}, "noArguments: is not known"),
        ("vault_status", {"other": True}, "other: is not known"),
    ],
)
def test_nothing_is_dropped_or_retyped_that_could_widen_a_call(agent, tool, arguments, cause):
    error = agent.error(tool, **arguments)
    assert error.startswith("INVALID_ARGUMENT") and cause in error


def test_the_placeholder_of_a_tool_without_arguments_is_ignored(agent):
    assert agent.call("calendar_list", noArguments=True) == agent.call("calendar_list")


def test_a_nested_filter_works_as_the_text_that_the_schema_asks_for(agent):
    pushed = [{"originId": name, "providerId": "habits", "providerType": "t", "name": name} for name in ("aa", "bb")]
    agent.call("disco_add_replace_workloads", entities=pushed)
    where = {"and": [{"providerId": {"eq": "habits"}}, {"not": {"or": [{"name": {"contains": "aa"}}]}}]}
    page = agent.call("disco_query_workloads", filter=json.dumps(where))
    assert page == agent.call("disco_query_workloads", filter=where) and page["totalCount"] == 1


@pytest.mark.parametrize("kind", ["secrets", "workloads"])
def test_a_filters_description_names_every_key(kind):
    field = ENTRIES[f"disco_query_{kind}"]["arguments"]["properties"]["filter"]
    assert all(f" {key}," in field["description"] or f" {key}:" in field["description"] for key in field["properties"])


@pytest.mark.parametrize(
    ("field", "sent", "expected"),
    [
        ({"type": ["integer", "null"]}, "5", 5),
        ({"type": ["integer", "string"]}, "5", "5"),
        ({"oneOf": [{"const": 1}, {"const": 2}]}, "2", 2),
        ({"type": "number"}, "1e999", "1e999"),
        ({}, "5", "5"),
        ({}, "", ""),
        (True, None, None),
        ({"type": ["string", "null"]}, None, None),
        ({"type": ["string", "null"], "default": None}, None, "left out"),
        ({"type": "string"}, "", ""),
        ({"type": "string", "pattern": "^a*$"}, "", ""),
        ({"type": "string", "pattern": r"^\p{L}*$"}, "", ""),
        ({"type": "string", "pattern": "^a+$"}, "", "left out"),
        ({"enum": ["a", ""]}, "", ""),
        ({"enum": ["a"]}, "", "left out"),
        ({"allOf": [{"type": "object"}]}, '{"b": "1"}', {"b": "1"}),
        ({"anyOf": [{"type": "object"}, {"type": "string"}]}, "{}", "{}"),
    ],
)
def test_another_servers_schema_decides_how_a_value_is_read(field, sent, expected):
    assert read(field, sent) == expected


def test_a_blank_stays_in_a_change_unless_the_tool_allows_it():
    assert read({"type": "boolean"}, "", read_only=False) == ""


def test_a_cursor_that_was_never_issued_is_refused(stack):
    token = stack.signer.token()
    assert wire.post(stack.url, token, cursor="page-2").json()["error"]["code"] == -32602


@pytest.mark.parametrize(
    ("tool", "arguments", "needed"),
    [
        ("vault_generate_and_store_secret", {"secretId": "x"}, {"secrets:create", "secrets:update"}),
        ("vault_generate_and_store_secret", {"name": "x", "secretId": ""}, {"secrets:create"}),
        ("vault_get_secret", {"secretId": "x", "requestRawPlaintext": True}, {"secrets:read", "secrets:reveal"}),
        ("vault_get_secret", {"secretId": "x", "requestRawPlaintext": "false"}, {"secrets:read"}),
    ],
)
def test_one_challenge_asks_for_all_that_a_call_needs(stack, tool, arguments, needed):
    response = wire.call(stack.url, stack.signer.token(scopes=["entra:read"]), tool, **arguments)
    asked = response.headers["www-authenticate"].partition(' scope="')[2].rstrip('"').split()
    assert {scope.removeprefix(f"{stack.url}/") for scope in asked} == {"entra:read", *needed}


def test_an_audiences_scheme_may_be_in_capitals_but_not_its_path(stack):
    def status(audience):
        return wire.post(stack.url, stack.signer.token(aud=audience)).status_code

    assert (status(stack.url.replace("http", "HTTP")), status(stack.url.upper())) == (200, 401)
