"""What the door promises of any tool holds for a server's, though the server knows nothing of it."""

import json
import re

import pytest

from harness.approver import Visit, decide
from harness.operator import audit_records, table_items
from tests.support.agent import Agent


def test_the_callers_token_stays_here_and_each_call_has_a_session_of_its_own(stack, docs):
    token = stack.signer.token("bo")
    with Agent(stack.url, token) as agent:
        for _ in range(2):
            agent.result("docs_search", {"query": "a"})
    assert not any(token in f"{request.headers}{request.data}" for request in docs.requests)
    assert len({request.headers.get("Mcp-Session-Id") for request in docs.requests} - {None}) == 2
    assert docs.sessions == set()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"query": ["hunter2"]}, "query: must fit type"),
        ({"admin": True}, "admin"),
        ({"within": [{"audience": "staff", "admin": True}]}, "within.0"),
    ],
)
def test_arguments_are_checked_against_the_pinned_schema_at_every_depth(agent, docs, arguments, cause):
    error = agent.error("docs_search", **arguments)
    assert error.startswith("INVALID_ARGUMENT") and cause in error and "hunter2" not in error
    assert docs.requests == []


def test_the_read_scope_does_not_reach_a_change(stack, docs):
    with Agent(stack.url, stack.signer.token("bo", ["docs:read"])) as reader:
        assert [tool.name for tool in reader.tools()] == ["docs_search"]
        with pytest.raises(Exception, match="requires more scopes"):
            reader.call("docs_publish", title="a")
    assert docs.requests == []


def test_a_rule_denies_by_an_argument(agent, docs):
    assert agent.error("docs_publish", title="a", options={"audience": "world"}).startswith("RULE_DENIED")
    assert "only in case" in agent.error("docs_publish", title="a", options={"audience": "staff", "AUDIENCE": "world"})
    assert docs.requests == []


def test_a_default_that_a_rule_relied_on_is_sent(agent, docs):
    agent.result("docs_publish", {"title": "a", "options": {}})
    assert docs.calls[0]["arguments"] == {"title": "a", "space": "drafts", "options": {"audience": "staff"}}


def test_a_retry_key_works_without_the_server_knowing_of_it(agent, docs):
    arguments = {"title": "a", "options": {}, "idempotencyKey": "once"}
    first, second = (agent.result("docs_publish", arguments) for _ in range(2))
    assert first.content == second.content and not first.is_error
    assert ["idempotencyKey" in call["arguments"] for call in docs.calls] == [False]
    assert agent.error("docs_publish", **arguments | {"title": "b"}).startswith("IDEMPOTENCY_CONFLICT")


def test_an_approval_covers_exactly_one_call_and_its_secret_argument_is_not_stored(stack, agent, docs):
    arguments = {"user": "bo", "password": "correct-horse", "expires": None}
    link = re.search(r"http://\S+[^\s.,]", agent.error("docs_set_password", **arguments))[0]
    assert docs.requests == []
    stored = json.dumps([table_items(stack, "approvals"), audit_records(stack)], default=str)
    assert "docs_set_password" in stored and "correct-horse" not in stored
    assert "expires" in Visit(link).page.text
    decide(stack, link)
    assert agent.error("docs_set_password", **arguments | {"password": "another"}).startswith("APPROVAL_REQUIRED")
    assert not agent.result("docs_set_password", arguments).is_error
    assert agent.error("docs_set_password", **arguments).startswith("APPROVAL_REQUIRED")
    assert [call["arguments"] for call in docs.calls] == [arguments]


def test_a_change_is_in_the_log_before_the_server_gets_it(stack, agent, docs):
    seen = []
    docs.on_call = lambda request, message: seen.append(audit_records(stack)[-1]) or {"content": []}
    agent.result("docs_publish", {"title": "a", "options": {}})
    outcome = audit_records(stack)[-1]
    assert (seen[0]["action"], seen[0]["kind"]) == ("docs_publish", "intent")
    assert (outcome["outcome"], outcome["targets"]) == ("ok", ["server:docs"])


def test_a_suspended_caller_reaches_no_server(stack, wicketgate, docs):
    wicketgate("suspend", "--subject", "gone")
    stack.restart("servers")
    with Agent(stack.url, stack.signer.token("gone")) as agent:
        assert agent.error("docs_publish", title="a", options={}).startswith("SUSPENDED")
    assert docs.requests == []


def test_explain_knows_a_servers_tools(wicketgate):
    assert "By docs:write: docs_set_password" in wicketgate("explain", "--tool", "docs_set_password")
    assert "other_ping" in wicketgate("explain", "--subject", "bo")


def test_doctor_reports_drift(wicketgate, docs):
    assert "ok   Server docs: Its 3 tools are as they were pinned." in wicketgate("doctor")
    docs.tools[0] = docs.tools[0] | {"description": "Something else."}
    assert re.search("warn Server docs: It has drifted.*search was changed", wicketgate("doctor"))
