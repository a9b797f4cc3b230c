import base64
import json
import logging
import threading

import pytest
from flask import Response

from harness.operator import operator_of, table_items
from tests.disco.helpers import answer_with, config_with, entity, operations
from tests.support.agent import Agent
from wicketgate import __version__
from wicketgate.errors import OperatorError
from wicketgate.stored_secret import StoredSecret
from wicketgate_cli.local.stack import LocalStack
from wicketgate_disco.attempts import telemetry
from wicketgate_disco.operator.stand_in import LOGIN

PUSH = "disco_add_replace_secrets"
QUERY = "disco_query_secrets"
VALUE = "planted-secret-value"
VENDORS_EXAMPLE = "aW49UmVzcG9uc2UgQWN0aW9ucyZpdD1TSUVNJml2PTEuMCZ2bj1OVFQg44OH44O844K_"


def test_500_entities_of_1_kb_arrive_whole_in_requests_that_fit(agent, idira):
    entities = [entity(f"s{number}", description="é" * 460) for number in range(500)]
    result = agent.call(PUSH, entities=entities, returnFields=["name"])
    assert (result["totalProcessed"], result["submitted"], result["batches"]) == (500, 500, len(operations(idira)))
    assert result["items"] == [{"name": each["name"]} for each in entities]
    assert all(each.items() <= idira.rows["secrets"][each["originId"]].items() for each in entities)
    assert 62_000 < max(len(seen.body) for seen in idira.requests) <= 64_000


def test_batches_are_cut_by_count_too_and_travel_side_by_side(agent, idira):
    together = threading.Barrier(3, timeout=5)
    answer_with(idira, *[lambda: together.wait() * 0 or None] * 3)
    assert agent.call(PUSH, entities=[entity(str(number)) for number in range(201)])["batches"] == 3


def test_every_field_arrives_and_reads_back(agent, idira):
    sent = entity("s", tags=[{"type": "TAG", "key": "k", "value": ""}], permanence="STATIC", additionalData={"a": [1]})
    sent |= {"validityTo": "2027-01-02T03:04:05.1+01:00", "username": ""}
    agent.call(PUSH, entities=[sent])
    assert sent.items() <= agent.call(QUERY)["items"][0].items()


def test_a_large_result_is_cut_and_says_so(agent, idira):
    entities = [entity(str(number), description="x" * 30_000) for number in range(5)]
    result = agent.call(PUSH, entities=entities, returnFields=["description"])
    assert (result["totalProcessed"], len(result["items"]), result["truncated"]) == (5, 3, True)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (entity("a"), "entities[0] and entities[1] have the same originId"),
        (entity("b", description="x" * 64_000), "entities[1] is 64,"),
        (entity("b", additionalData=[1]), "entities[1].additionalData"),
        (entity("b", additionalData="{broken"), "valid JSON"),
        (entity("b", description=None), "entities[1].description"),
        (entity("b", tags=[{"key": "k"}]), "tags[0].type"),
        (entity("b", secretValue=""), "SECRET_VALUE_REFUSED"),
    ],
)
def test_one_bad_entity_stops_the_call_before_anything_is_sent(agent, idira, second, cause):
    assert cause in agent.error(PUSH, entities=[entity("a"), second])
    assert idira.requests == []


def test_a_short_count_is_an_error_that_lists_the_unconfirmed(agent, idira):
    idira.silently_dropped = {"s1", "s2", "s4"}
    error = agent.error(PUSH, entities=[entity(f"s{number}") for number in range(6)], returnFields=["id"])
    assert error.startswith("PARTIAL_FAILURE")
    assert (
        '3 of 6 entities are confirmed stored (indexes 0, 3, 5). Unconfirmed (indexes 1-2, 4): ["s1","s2","s4"]'
        in error
    )


def test_rows_beside_errors_are_counted_as_stored(agent, idira):
    data = {"addReplaceExternalSecrets": {"totalProcessedSecrets": 1, "secrets": [{"originId": "a"}]}}
    answer_with(idira, {"data": data, "errors": [{"errorType": "Invalid", "message": "b is bad"}]})
    error = agent.error(PUSH, entities=[entity("a"), entity("b")])
    assert "Invalid: b is bad" in error and 'Unconfirmed (indexes 1): ["b"]' in error


def cut_short():
    return Response(iter([b'{"data":']), headers={"Content-Length": "99"})


@pytest.mark.parametrize(
    "reply", [("", 401), {"errors": [{"errorType": "Unauthorized"}]}, ("", 429), ("", 500), ("", 503), cut_short]
)
def test_a_passing_failure_is_retried(agent, idira, reply):
    answer_with(idira, reply)
    assert agent.call(PUSH, entities=[entity("a")])["totalProcessed"] == 1
    assert len(operations(idira)) == 2


@pytest.mark.parametrize(
    ("reply", "attempts", "expected"),
    [
        (("", 401), 2, "UPSTREAM_DENIED: Idira refused the service user. To query, it needs the role Machines Admin"),
        (("", 403), 1, "UPSTREAM_DENIED"),
        (("", 429, {"Retry-After": "120"}), 1, "UPSTREAM_UNAVAILABLE: Idira answered HTTP 429. Try again in 120 s"),
        (("", 429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "UPSTREAM_UNAVAILABLE"),
        (("", 502), 3, "UPSTREAM_UNAVAILABLE: Idira answered HTTP 502"),
        (("", 307, {"Location": "/api/graphql"}), 1, "UPSTREAM_ERROR: Idira answered HTTP 307"),
        ("<html>", 1, "UPSTREAM_ERROR: Idira's reply does not fit"),
        ({"data": {"secrets": {"totalCount": 1, "items": [7]}}}, 1, "UPSTREAM_ERROR"),
        (({"errors": [{"message": "a\nb" * 9999}] * 9}, 400), 1, "UPSTREAM_REJECTED: Idira reported: a?b"),
    ],
)
def test_a_lasting_failure_is_named(agent, idira, reply, attempts, expected):
    answer_with(idira, *[reply] * 4)
    error = agent.error(QUERY)
    assert error.startswith(expected) and len(error) < 2000
    assert len(operations(idira)) == attempts


def test_one_token_serves_many_calls_and_every_request_carries_telemetry(agent, idira):
    for kind in ("secrets", "workloads", "ai_agents"):
        agent.call(f"disco_query_{kind}")
    kinds = ["Secrets-Discovery", "Secrets-Discovery", "Machine-Identity-Discovery", "AI-Agent-Discovery"]
    sent = [base64.urlsafe_b64decode(seen.headers["x-cybr-telemetry"]).decode() for seen in idira.requests]
    assert sent == [f"in=Wicketgate&it={kind}&iv={__version__}&vn=Wicketgate" for kind in kinds]
    assert telemetry("Response Actions", "SIEM", "1.0", "NTT データ") == VENDORS_EXAMPLE


def test_login_tries_the_password_and_a_rotated_one_needs_no_restart(stack, agent, idira, tmp_path):
    wicketgate = operator_of(stack, tmp_path)
    stored = StoredSecret(stack.clients, stack.settings.resources["disco_login"])
    stored.write({})
    assert "wicketgate disco login" in agent.error(QUERY)
    with pytest.raises(OperatorError, match="Nothing was stored"):
        wicketgate("disco", "login", "--user", LOGIN["client_id"], input="wrong\n")
    assert stored.read(fresh=True) == {}
    for password in (" rotated &= é ", LOGIN["client_secret"]):
        idira.login["client_secret"] = password
        idira.tokens.clear()
        assert "can query" in wicketgate("disco", "login", "--user", LOGIN["client_id"], input=f"{password}\r\n")
        assert agent.call(QUERY)["totalCount"] == 0


def test_a_wrong_password_is_tried_once_however_many_batches_and_calls_need_it(agent, idira):
    idira.login["client_secret"] = "changed"
    assert agent.error(PUSH, entities=[entity(str(number)) for number in range(300)]).startswith(
        "UPSTREAM_LOGIN_FAILED"
    )
    assert "wicketgate disco login" in agent.error(QUERY)
    assert len(idira.requests) == 1


@pytest.fixture(scope="module")
def permissive():
    config = config_with("allow_secret_values = true\nbatch_size = 1\nparallel_requests = 1", "call_seconds = 2")
    with LocalStack(config) as stack, Agent(stack.url, stack.signer.token()) as agent:
        yield stack, agent


def test_a_hang_ends_inside_the_deadline_with_an_exact_account(permissive):
    stack, agent = permissive
    released = threading.Event()
    answer_with(stack.stand_ins["disco"], None, lambda: released.wait(10) and "")
    error = agent.error(PUSH, entities=[entity(origin) for origin in "abc"])
    released.set()
    assert "did not answer in time" in error
    assert 'stored (indexes 0). Unconfirmed (indexes 1): ["b"]. Not stored (indexes 2): ["c"].' in error


def test_a_secret_value_is_in_no_result_log_or_table(stack, agent, permissive, caplog):
    caplog.set_level(logging.INFO)
    allowing, trusted = permissive
    entities = [entity("a", secretValue=VALUE)]
    said = [agent.error(PUSH, entities=entities, idempotencyKey="refused")]
    said.append(trusted.call(PUSH, entities=entities, idempotencyKey="stored"))
    assert allowing.stand_ins["disco"].rows["secrets"]["a"]["secretValue"] == VALUE
    answer_with(allowing.stand_ins["disco"], {"errors": [{"errorType": VALUE, "message": f"bad value {VALUE}"}]})
    said.append(trusted.error(PUSH, entities=entities, idempotencyKey="rejected"))
    said.append(trusted.error(PUSH, entities=[entity("a", secretValue=[VALUE])]))
    tables = [table_items(each, table) for each in (stack, allowing) for table in ("audit_log", "idempotency")]
    everything = json.dumps([said, tables, caplog.text])
    assert 'processed 1 of 1: {"a":true}' in caplog.text
    assert not any(
        secret in everything for secret in (VALUE, LOGIN["client_secret"], *allowing.stand_ins["disco"].tokens)
    )
