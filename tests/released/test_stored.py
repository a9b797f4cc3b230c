"""What the release stored opens today. The tests share one stack, and each changes only what no other reads."""

import base64

import pytest

from harness.approver import Visit, decide
from harness.operator import operator_of
from tests.released.restoring import ANSWERS, FOLDER, NOW, STORED, restore, restore_table, stack_at_the_saved_moment
from tests.support.agent import Agent

IDS, APPROVALS = ANSWERS["ids"], ANSWERS["approvals"]
PROXY, CONFIRM, API = "vault_http_proxy", "vault_confirm_action", "https://api.example.com"
MONTH = {"startUtc": "2026-10-18T00:00:00Z", "endUtc": "2026-11-18T00:00:00Z"}


@pytest.fixture(scope="module")
def stack():
    with stack_at_the_saved_moment(FOLDER / "wicketgate.toml") as stack:
        restore(stack)
        stack.stand_ins["disco"].login = {
            "client_id": "inventory@example.com",
            "client_secret": "invented-inventory-password",
        }
        yield stack


@pytest.fixture(scope="module")
def agent(stack):
    with Agent(stack.url, stack.signer.token("builder")) as connected:
        yield connected


@pytest.fixture(scope="module")
def wicketgate(stack, tmp_path_factory):
    return operator_of(stack, tmp_path_factory.mktemp("stack"))


@pytest.fixture(scope="module")
def value_of(stack, agent):
    """What a host receives for a secret's ID."""

    def send(secret_id):
        agent.call(PROXY, url=API, headers=bearer(secret_id))
        return stack.sent.pop()["authorization"].removeprefix("Bearer ")

    return send


def bearer(secret_id):
    return {"Authorization": f"Bearer {{{{vault:{secret_id}}}}}"}


def holds(today, released):
    return {name: today.get(name) for name in released} == released


def link_to(stack, request):
    return f"{stack.url.removesuffix('/mcp')}/console/requests/{APPROVALS[request]}"


def test_a_secret_keeps_its_description_tags_folder_and_policy(agent):
    today = {item["id"]: item for item in agent.call("vault_search")["items"]}
    for released in (item for item in ANSWERS["search"] if item["id"] in (IDS["narrow"], IDS["generated twin"])):
        item = today[released["id"]]
        assert holds(item["policy"], released["policy"])
        assert holds(item | {"policy": released["policy"]}, released)


def test_an_approval_is_redeemed_and_earlier_versions_open_across_a_key_rotation(agent, wicketgate, value_of):
    """One test, because a new version ends the approval."""
    redeem = {"secretId": IDS["versioned"], "requestRawPlaintext": True, "confirmationToken": APPROVALS["approved"]}
    assert agent.call("vault_get_secret", **redeem)["plaintextValue"] == "invented-third-value"
    for version, value in ((1, "invented-first-value"), (2, "invented-second-value")):
        wicketgate("vault", "restore", "versioned", "--version", version)
        assert value_of(IDS["versioned"]) == value


def test_a_lease_is_live_for_its_holder_alone_and_the_policy_binds_it(stack, agent):
    leased = {"url": f"{API}/v1/items/1", "method": "PUT", "headers": {"X-Other-Key": ANSWERS["lease"]["handle"]}}
    agent.call(PROXY, **leased)
    assert stack.sent.pop()["x-other-key"] == "invented-narrow-value"
    for change in (
        {"url": f"{API}/v2/items"},
        {"url": "https://www.example.com/v1/items"},
        {"method": "POST"},
        {"headers": {"Authorization": ANSWERS["lease"]["handle"]}},
    ):
        assert agent.error(PROXY, **leased | change).startswith("POLICY_DENIED")
    assert "lease" in agent.error(PROXY, **leased | {"headers": {"X-Other-Key": f"{{{{vault:{IDS['narrow']}}}}}"}})
    ran = agent.call("vault_run_command", command="measure", env={"TOKEN": ANSWERS["lease"]["handle"]})
    assert int(ran["stdout"]) == len("invented-narrow-value")
    with Agent(stack.url, stack.signer.token("stranger")) as stranger:
        stranger.error(PROXY, **leased)


@pytest.mark.parametrize(("name", "undo"), [("disabled", "enable"), ("deleted", "restore")])
def test_a_stopped_secret_stays_stopped_until_the_operator_brings_it_back(agent, wicketgate, value_of, name, undo):
    agent.error(PROXY, url=API, headers=bearer(IDS[name]))
    wicketgate("vault", undo, name)
    assert value_of(IDS[name]) == f"invented-{name}-value"


def test_namesakes_keep_their_own_values_even_through_another_rotation(wicketgate, value_of):
    assert "key version 3" in wicketgate("vault", "rotate-key")
    assert value_of(IDS["twin"]) == "invented-twin-value"
    assert value_of(IDS["generated twin"]) == ANSWERS["generatedValue"]


def test_a_pending_request_can_be_read_approved_and_carried_out(stack, agent):
    assert agent.call(CONFIRM, confirmationToken=APPROVALS["pending"])["status"] == "pending_confirmation"
    page = Visit(link_to(stack, "pending")).page.text
    assert "doomed" in page and "No longer used" in page
    decide(stack, link_to(stack, "pending"))
    assert agent.call(CONFIRM, confirmationToken=APPROVALS["pending"])["status"] == "deleted"
    assert agent.error("vault_get_secret", secretId=IDS["doomed"]).startswith("NOT_FOUND")


def test_a_typed_value_that_waited_is_stored(agent, value_of):
    assert value_of(agent.call(CONFIRM, confirmationToken=APPROVALS["typed"])["id"]) == "invented-typed-value"


def test_a_refusal_stays_final(agent):
    assert agent.error(CONFIRM, confirmationToken=APPROVALS["denied"]).startswith("REQUEST_DENIED")
    assert agent.error("vault_delete_secret", secretId=IDS["spared"]).startswith("REQUEST_DENIED")


@pytest.mark.parametrize("call", ANSWERS["answered"], ids=lambda call: call["tool"])
def test_a_retry_gets_the_stored_answer_and_sends_nothing(stack, agent, call):
    before = len(stack.sent), len(stack.stand_ins["disco"].requests)
    marked = {"replayed": True} if "replayed" in call["result"] else {}
    assert holds(agent.call(call["tool"], **call["arguments"]), call["result"] | marked)
    assert (len(stack.sent), len(stack.stand_ins["disco"].requests)) == before


def test_a_call_that_was_sent_and_never_answered_is_not_sent_again(stack, agent):
    call, before = ANSWERS["unanswered"], len(stack.sent)
    assert agent.error(call["tool"], **call["arguments"]).startswith("OUTCOME_UNKNOWN")
    assert len(stack.sent) == before


def test_the_days_deletes_still_count(stack, agent):
    rows = [{"originId": name, "providerId": "p1", "providerType": "AWS", "name": name} for name in ("three", "four")]
    agent.call("disco_add_replace_workloads", entities=rows)
    assert "1 of your 3 deletes left" in agent.error("disco_delete_workloads", originIds=["three", "four"])


def test_the_minutes_calls_still_count(tmp_path):
    """Three were made."""
    config = tmp_path / "wicketgate.toml"
    config.write_text('limits.calls_per_minute = 4\ngrants = [{ everyone = true, scopes = ["admin:audit:read"] }]')
    with stack_at_the_saved_moment(config) as stack, Agent(stack.url, stack.signer.token("busy")) as busy:
        restore_table(stack, "counters")
        busy.call("vault_admin_audit_logs")
        assert busy.error("vault_admin_audit_logs").startswith("RATE_LIMITED")


def test_a_suspension_holds_and_revoked_tokens_stay_revoked(stack):
    for token in (stack.signer.token("stopped"), stack.signer.token("renewed", iat=int(NOW) - 7200)):
        with Agent(stack.url, token) as refused:
            assert refused.error("calendar_list").startswith(("SUSPENDED", "TOKEN_REVOKED"))
    with Agent(stack.url, stack.signer.token("renewed", iat=int(NOW))) as renewed:
        assert renewed.call("calendar_list")["calendars"]


def test_created_and_imported_events_read_as_they_did(agent, wicketgate):
    events = agent.call("calendar_read", calendarId="team", **MONTH)["events"]
    assert all(holds(*pair) for pair in zip(events, ANSWERS["events"], strict=True))
    exported = wicketgate("calendar", "export", "team")
    assert "mailto:ana@example.com" in exported and "RECURRENCE-ID" in exported


def test_stored_logins_are_used(stack, agent):
    agent.call("calendar_read", calendarId="rooms", **MONTH)
    assert stack.sent.pop()["authorization"] == f"Basic {base64.b64encode(b'rooms:invented-caldav-password').decode()}"
    assert "items" in agent.call("disco_query_workloads")
    agent.call("get_entrascopes_data_status", include_revisions=True)
    assert "Bearer invented-github-token" in {seen.authorization for seen in stack.stand_ins["entra"].requests}


def test_the_log_and_its_export_verify_and_sealing_goes_on(stack, agent, wicketgate, tmp_path):
    (tmp_path / "key.pem").write_text(ANSWERS["sealKey"])
    pins = ("--public-key", tmp_path / "key.pem", "--expect-seal", ANSWERS["seal"])
    records = sum("body" in item for item in STORED["tables"]["audit_log"])
    for export in ([FOLDER / "export.jsonl"], []):
        assert f"{records} sealed" in wicketgate("audit", "verify", *export, *pins)
    assert "A lost laptop" in wicketgate("audit", "list", "--tool", "operator:suspend", "--format", "jsonl")

    agent.call("calendar_list")
    stack.run_job("sealer", "seal")
    assert wicketgate("audit", "seal").strip() != ANSWERS["seal"]
    wicketgate("audit", "verify", *pins)
    assert agent.call("vault_admin_audit_logs")["chainValid"]
