"""What the door does not take on trust: a family's reply, a stored request, and a model's account of its arguments."""

import csv
import json
import secrets
from contextlib import ExitStack
from dataclasses import replace

import mcp_types as types
import pytest

from harness.approver import Visit, decide
from harness.operator import audit_records, operator_of, table_items
from tests.layer.test_rules import link_for
from tests.support import wire
from tests.support.agent import Agent
from tests.support.clock import Clock
from tests.support.ledger import LEDGER
from tests.support.safe import SAFE
from tests.support.safe.tools import open_safe
from wicketgate.approvals import desk
from wicketgate.approvals.store import KEPT_SECONDS, Approvals
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.outbound import Response
from wicketgate_cli.local.stack import LocalStack, default_document
from wicketgate_infra.catalogue import build_catalogue
from wicketgate_vault.proxy.bodies import Body
from wicketgate_vault.proxy.withholding import reports_failure

GENERATE, DELETE = "vault_generate_and_store_secret", "vault_delete_secret"
RULES = [
    {"tools": ["safe_open", DELETE], "action": "ask"},
    {"tools": [GENERATE], "action": "deny", "unless": {"name": ["scratch"]}, "subject": "confined"},
    {"tools": [GENERATE], "action": "ask", "subject": "watched"},
]


@pytest.fixture(scope="module")
def stack():
    clock = Clock()
    config = Config.parse(default_document() | {"rules": RULES, "limits": {"calls_per_minute": 10_000}})
    with LocalStack(config, extra_families=[LEDGER, SAFE], adjust_clients=clock.install) as running:
        running.clock = clock
        yield running


@pytest.fixture
def connect(stack):
    with ExitStack() as opened:
        yield lambda subject=None, **options: opened.enter_context(
            Agent(stack.url, stack.signer.token(subject or secrets.token_hex(4)), **options)
        )
    stack.clock.skipped = 0


@pytest.fixture
def agent(connect):
    return connect()


@pytest.fixture
def answering(stack, monkeypatch):
    """Has the ledger's function give this reply."""
    return lambda reply: monkeypatch.setitem(stack.aws.functions, "ledger", lambda event, context: reply)


def opening_links(connect, on_link, subject=None):
    async def answer(context, params):
        on_link(params.url)
        return types.ElicitResult(action="accept")

    return connect(subject, elicitation_callback=answer)


FAILURE = {"code": "NOT_FOUND", "message": "No."}


def test_a_family_adds_only_its_own_notes_to_the_audit_record(stack, connect, answering):
    forged = dict.fromkeys(("actor", "action", "source", "client", "call", "token", "replayed"), "forged")
    notes = forged | {"reason": "r" * 500_000, "approver": {"forged": 1}, "rules": [0, "forged"]}
    answering({"error": FAILURE, "notes": notes, "targets": ["book:a", {"forged": 1}]})
    connect("honest").error("ledger_add", text="a")
    record = audit_records(stack)[-1]
    assert "forged" not in str(record) and "rules" not in record
    assert (record["actor"], record["reason"], record["targets"]) == ("cognito:honest", "r" * 1000, ["book:a"])


@pytest.mark.parametrize(
    "reply", [None, {"notes": 1, "targets": 1}, {"error": FAILURE | {"code": "ok"}}, {"error": {"code": "A"}}]
)
def test_a_reply_that_cannot_be_read_is_still_recorded(stack, agent, answering, reply):
    answering(reply)
    assert agent.error("ledger_add", text="a").startswith("OUTCOME_UNKNOWN")
    assert audit_records(stack)[-1]["outcome"] == "OUTCOME_UNKNOWN"


def test_a_client_is_asked_to_open_only_the_console(stack, connect, answering):
    opened, origin = [], stack.settings.origin
    agent = opening_links(connect, opened.append)
    paths = (".example/console/", "/console/../mcp", "/console/%2e%2e/mcp", "/console/a\\..\\..", "/mcp")
    for url in ("https://elsewhere.example/console/", *(origin + path for path in paths)):
        answering({"error": FAILURE, "link": {"url": url, "message": "Sign in", "state": "s"}})
        assert agent.error("ledger_add", text="a").startswith("NOT_FOUND")
    assert opened == []


@pytest.mark.parametrize(("scope", "status"), [("entra:read", 403), ("secrets:reveal", 200), (["entra:read"], 200)])
def test_a_family_can_have_a_client_ask_only_for_its_own_scopes(stack, answering, scope, status):
    answering({"error": FAILURE | {"scope": scope}})
    assert wire.call(stack.url, stack.signer.token(), "ledger_add", text="a").status_code == status


@pytest.mark.parametrize(
    ("approved", "other"),
    [
        ({"password": "hunter2-a"}, {"password": "hunter2-b"}),
        ({"dials": [{"code": "hunter2-a"}]}, {"dials": [{"code": "hunter2-b"}]}),
        ({"login": {"k8SToken": "hunter2-a"}}, {"login": {"k8SToken": "hunter2-b"}}),
        ({"pinCode": "hunter2-a"}, {"pinCode": "hunter2-b"}),
        ({"excluded": "a"}, {"excluded": "b"}),
        ({"clipped": "aa"}, {"clipped": "ab"}),
    ],
)
def test_an_approval_and_a_key_are_bound_to_values_that_a_dump_would_hide(stack, agent, approved, other):
    decide(stack, link := link_for(agent, "safe_open", **approved))
    assert link_for(agent, "safe_open", **other) != link
    agent.call("safe_open", **approved, idempotencyKey="key")
    assert agent.error("safe_open", **other, idempotencyKey="key").startswith("IDEMPOTENCY_CONFLICT")
    assert "hunter2" not in str(table_items(stack, "approvals"))


def test_a_secret_argument_that_the_schema_lacks_is_refused():
    misspelt = replace(open_safe, name="safe_other", secret_arguments=("api_key",))
    with pytest.raises(OperatorError, match=r"secret_arguments names api_key.*did you mean apiKey"):
        build_catalogue([replace(SAFE, configured_tools=lambda: [misspelt])])


def test_the_order_of_an_objects_keys_is_shown_and_bound_but_not_that_of_the_arguments(stack, agent):
    link = link_for(agent, "safe_open", body={"zloty": 1, "Zloty": 9999}, excluded="a")
    page = Visit(link).page.text
    assert page.index("zloty") < page.index("Zloty")
    decide(stack, link)
    assert link_for(agent, "safe_open", body={"Zloty": 9999, "zloty": 1}, excluded="a") != link
    assert agent.call("safe_open", excluded="a", body={"zloty": 1, "Zloty": 9999})["keys"] == ["zloty", "Zloty"]


def test_a_replacement_refuses_arguments_that_it_would_ignore(agent, connect):
    own = {"name": "production", "description": "Kept", "tags": ["a"], "folderId": f"fld_{'0' * 26}"}
    made = agent.call(GENERATE, **own)
    assert connect("confined").error(GENERATE, name="scratch", secretId=made["id"]).startswith("INVALID_ARGUMENT")
    for name, other in {"description": "Other", "tags": ["b"], "folderId": f"fld_{'1' * 26}"}.items():
        assert f"Leave {name} out" in agent.error(GENERATE, secretId=made["id"], **{name: other})
    assert agent.call(GENERATE, secretId=made["id"], **own)["version"] == 2


def test_a_client_that_opens_links_gets_through_a_rule_and_then_the_vaults_own_request(stack, connect):
    opened = []
    agent = opening_links(connect, lambda url: (opened.append(url), decide(stack, url)), "watched")
    asked = agent.call(DELETE, secretId=agent.call(GENERATE, name="doomed")["id"])
    decide(stack, asked["url"])
    assert agent.call("vault_confirm_action", confirmationToken=asked["confirmationToken"])["status"] == "deleted"
    assert len(opened) == 2


@pytest.mark.parametrize("state", ["made up", "conf_x", f"conf_{'0' * 32}", f"ask.vault.{'0' * 32}"])
def test_a_made_up_state_gets_nobody_asked_about_a_secret_that_is_out_of_reach(stack, state):
    call = {"name": DELETE, "arguments": {"secretId": f"sec_{'0' * 26}"}, "requestState": state}
    assert wire.text_of(wire.post(stack.url, stack.signer.token(), "tools/call", **call)).startswith("NOT_FOUND")


@pytest.mark.parametrize(("limit", "value"), [("MOST_UNAPPROVED_REQUESTS", 2), ("MOST_UNAPPROVED_BYTES", 30_000)])
def test_refused_and_expired_requests_count_for_as_long_as_they_are_kept(stack, agent, monkeypatch, limit, value):
    monkeypatch.setattr(desk, limit, value)
    used, refused, expired, another = ({"excluded": letter * 10_000} for letter in "abcd")
    decide(stack, link_for(agent, "safe_open", **used))
    agent.call("safe_open", **used)
    decide(stack, link_for(agent, "safe_open", **refused), approve=False)
    link_for(agent, "safe_open", **expired)
    stack.clock.advance(KEPT_SECONDS - 600)
    assert agent.error("safe_open", **another).startswith("TOO_MANY_REQUESTS")
    stack.clock.advance(602)
    link_for(agent, "safe_open", **another)


def test_a_malformed_request_is_left_out_of_the_inbox(stack, agent):
    approvals, token = Approvals(stack.settings, stack.clients), link_for(agent, "safe_open").rpartition("/")[2]
    (item,) = (item for item in approvals.table.scan() if item["sk"] == token)
    edits = ({"expires": 1e300}, {"created": float("inf")}, {"use_seconds": 10**400}, {"description": None})
    for malformed in (
        {name: value for name, value in item.items() if name != "stage"},
        *(item | edit for edit in ({"stage": "odd"}, {"body": 1}, {"decidedAt": "soon"}, {"decidedBy": 1})),
        *(item | {"body": json.dumps(json.loads(item["body"]) | edit)} for edit in edits),
    ):
        approvals.table.put(malformed)
        assert token not in [case.request.token for case in approvals.everyones()]
    approvals.table.put(item)
    assert token in [case.request.token for case in approvals.everyones()]


def test_listings_name_the_rules_of_a_call(stack, connect, agent, tmp_path):
    connect("confined").error(GENERATE, name="other")
    listed = operator_of(stack, tmp_path)("audit", "list", "--outcome", "RULE_DENIED", "--format", "csv")
    header, row, *_ = csv.reader(line for line in listed.splitlines() if line.startswith('"'))
    assert (header[-1], row[-1]) == ("rules", "[1]")
    events = agent.call("vault_admin_audit_logs", outcome="RULE_DENIED")["events"]
    assert events[0]["rules"] == [1]


@pytest.mark.parametrize(
    "text", ['\ufeff{"error":"bad"}', '{"error":"bad","id":' + "[" * 200_000 + "]" * 200_000 + "}"], ids=["BOM", "deep"]
)
def test_a_failure_under_status_200_is_seen_behind_a_byte_order_mark_or_deep_nesting(text):
    assert reports_failure(Response(200, "OK", [], text.encode()), Body(text))


@pytest.mark.parametrize(
    ("text", "fails"),
    [
        ('{"errors": ["bad key"], "que', True),
        ('{"id": 1}\n{"ok": false}', True),
        ('data: {"error": "bad key"}\n\n', True),
        ('event: error\ndata: {"message": "bad key"}\n\n', True),
        ('{"message": "bad key", "ok": fa', True),
        ('\ufeff{\n "message": "bad k', True),
        ('{"ok": 0}', True),
        ('{"status": "FAILED"}', True),
        ('[{"status": "failed"}]', False),
        ('\ufeffdata: {\r\ndata: "message": "bad k\r\n\r\ndata: [DONE]\r\n\r\n', True),
        ('{"a": 1,\n "b": 2}\n{"a": 3,\n "b": 4}\n', False),
        ('{"message": "bad k [truncated]', True),
        ('data: {"a": 1}\n\ndata: {"message": "bad k', True),
        ('data: {"a": 1}\nid: 1\n\ndata: [DONE]\n\n', False),
        ('{"error": 0, "status": ["failed"]}', False),
        ('{"success": 0.98}\n{}', False),
        ('{"error": 0}\n{"errors": {}}\n', False),
        ('data: {"error": null, "errors": []}\n\n', False),
    ],
)
def test_a_failure_is_seen_however_it_is_flagged(text, fails):
    assert reports_failure(Response(200, "OK", [], text.encode()), Body(text)) is fails


def test_a_reply_that_was_cut_may_hide_a_failure():
    text = '{"errors": ["bad key"], "query": "xxxx'
    assert reports_failure(Response(200, "OK", [], text.encode(), True), Body(text))
