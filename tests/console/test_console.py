import dataclasses
import json
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
import requests
from mangum import Mangum

from harness.approver import Visit, decide
from harness.operator import audit_records, fail_table, table_items
from tests.console.asking import ENTRY, HOSTS, SECRET, approvals_of, ask, case_of, decision_of, token_of
from wicketgate.approvals.requests import LARGEST_VALUE_BYTES
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate.settings import PUBLIC_URL
from wicketgate_cli.local.signer import CLIENT_ID, CONSOLE_CLIENT_ID, Signer, new_private_key
from wicketgate_cli.local.stack import LocalStack
from wicketgate_console.app import build

OWN_ISSUER = 'vaults.default = {}\nissuers.own = { url = "https://login.example.com", audiences = ["mcp"] }\n'


def assert_refused(stack, link, answer, status, cause):
    assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert SECRET.name not in answer.text
    assert case_of(stack, link).state == "pending"


def records_of(stack, link):
    return [record for record in audit_records(stack) if f"request:{token_of(link)}" in record.get("targets", ())]


def test_a_link_only_starts_a_new_sign_in_whether_or_not_its_request_exists(stack):
    link = ask(stack)
    for address in (link, link[:-16] + "0" * 16):
        answer = requests.get(address, allow_redirects=False)
        asked = dict(parse_qsl(urlsplit(answer.headers["location"]).query))

        assert (answer.status_code, answer.text) == (303, "")
        assert (asked["prompt"], asked["max_age"], asked["scope"]) == ("login", "0", "openid")
        assert (asked["client_id"], asked["code_challenge_method"]) == (CONSOLE_CLIENT_ID, "S256")


@pytest.mark.parametrize(("approve", "action"), [(True, "console:approve"), (False, "console:deny")])
def test_a_decision_is_signed_and_recorded(stack, approve, action):
    link = ask(stack)
    decide(stack, link, approve)
    decision, (intent, outcome) = decision_of(stack, link), records_of(stack, link)

    assert (decision.approved, decision.approver) == (approve, "cognito:dev")
    assert (intent["action"], intent["actor"], intent["approver"]) == (action, "cognito:dev", "cognito:dev")
    assert intent["targets"] == [f"request:{token_of(link)}", f"secret:{SECRET.id}"]
    assert (outcome["call"], outcome["outcome"]) == (intent["call"], "ok")


def test_the_first_decision_is_final(stack):
    link = ask(stack)
    late = Visit(link)
    decide(stack, link, approve=False)

    assert late.send(late.form()).status_code == 409
    assert not decision_of(stack, link).approved


def test_a_decision_that_loses_a_race_is_recorded_as_not_having_taken(stack):
    link = ask(stack)
    visit = Visit(link)

    def withdraw(request, serve):
        if request.operation == "Sign":
            approvals_of(stack).close(case_of(stack, link), "cancelled")
        return serve()

    stack.aws.interceptor = withdraw
    assert visit.send(visit.form()).status_code == 409
    assert [record.get("outcome") for record in records_of(stack, link)] == [None, "CONFLICT"]
    assert case_of(stack, link).state == "cancelled"


def test_with_the_log_failing_nothing_is_decided(stack):
    link = ask(stack)
    visit = Visit(link)
    fail_table(stack, "audit_log")
    assert_refused(stack, link, visit.send(visit.form()), 503, "audit log")


@pytest.mark.parametrize(("lifetime", "status", "cause"), [(300, 410, "has expired"), (9000, 403, "too old")])
def test_a_page_left_open_decides_nothing_however_long_the_request_claims_to_live(stack, lifetime, status, cause):
    link = ask(stack, expires=stack.clock() + lifetime)
    visit = Visit(link)
    stack.clock.advance(301)
    answer = visit.send(visit.form())
    assert (answer.status_code, cause in answer.text, case_of(stack, link).state) == (status, True, "pending")


@pytest.mark.parametrize(
    ("user", "fields"),
    [
        ("agent", {}),
        ("agent", {"action": "break_glass_reveal"}),
        ("agent", ENTRY | {"secret": SECRET}),
        ("bystander", ENTRY),
    ],
)
def test_someone_who_is_no_approver_sees_and_decides_nothing(stack, user, fields):
    link = ask(stack, **fields)
    assert_refused(stack, link, Visit(link, user).page, 403, "not an approver")


def test_a_requester_may_type_a_new_secret_and_confirm_some_of_its_hosts(stack):
    link = ask(stack, **ENTRY)
    decide(stack, link, value="x" * LARGEST_VALUE_BYTES, hosts=HOSTS[1:], user="agent")
    assert decision_of(stack, link).hosts == HOSTS[1:]


@pytest.mark.parametrize(
    ("choices", "status", "cause"),
    [
        ({}, 400, "The value must be"),
        ({"value": ""}, 400, "The value must be"),
        ({"value": "x" * (LARGEST_VALUE_BYTES + 1)}, 400, "The value must be"),
        ({"value": "x" * 250_000}, 413, "too large"),
        ({"value": "x", "hosts": ["other.example.com"]}, 400, "does not name"),
    ],
)
def test_a_bad_entry_is_refused(stack, choices, status, cause):
    link = ask(stack, **ENTRY)
    visit = Visit(link)
    assert_refused(stack, link, visit.send(visit.form(**choices)), status, cause)


def test_an_issuer_that_ignores_prompt_login_gets_nobody_in(stack):
    Visit(ask(stack))
    stack.issuer.ignores_prompt = True
    link = ask(stack)
    assert_refused(stack, link, Visit(link).page, 403, "reused an earlier sign-in")


def test_a_sign_in_from_before_the_link_was_opened_does_not_count(stack):
    link = ask(stack)
    Visit(link)
    stack.issuer.ignores_prompt = True
    assert_refused(stack, link, Visit(link).page, 403, "reused an earlier sign-in")


def test_a_sign_in_from_before_the_request_does_not_count(stack):
    link = ask(stack, created=stack.clock() + 20)
    assert_refused(stack, link, Visit(link).page, 403, "reused an earlier sign-in")


def test_an_auth_time_rounded_down_to_the_second_counts(stack):
    second = int(stack.clock()) + 20
    stack.issuer.id_token_claims = {"auth_time": second}
    assert Visit(ask(stack, created=second + 0.9)).page.status_code == 200


@pytest.mark.parametrize("withdrawn", [False, True])
def test_one_sign_in_serves_one_request(stack, withdrawn):
    shown, hidden, browser = ask(stack), ask(stack), requests.Session()
    waiting = browser.get(hidden).url
    if withdrawn:
        approvals_of(stack).close(case_of(stack, shown), "cancelled")
    Visit(shown)
    stack.issuer.ignores_prompt = True
    assert_refused(stack, hidden, browser.get(waiting), 403, "served another request")


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"aud": CLIENT_ID}, "not issued to the console"),
        ({"aud": [CONSOLE_CLIENT_ID, CLIENT_ID]}, "not issued to the console"),
        ({"iss": "https://other.example.com"}, "does not verify"),
        ({"token_use": "access"}, "not an ID token"),
        ({"scope": "openid"}, "not an ID token"),
        ({"nonce": None}, "not made for this request"),
        ({"auth_time": None}, "auth_time"),
        ({"auth_time": 2**40}, "auth_time"),
        ({"exp": 1}, "has expired"),
        ({"sub": None}, "subject_claim is missing"),
    ],
)
def test_an_id_token_with_a_wrong_claim_is_refused(stack, claims, cause):
    link = ask(stack)
    stack.issuer.id_token_claims = claims
    assert_refused(stack, link, Visit(link).page, 403, cause)


def test_a_decision_needs_the_very_id_token_of_its_sign_in(stack):
    link = ask(stack)
    visit, other = Visit(link), Visit(ask(stack))
    table = approvals_of(stack).table
    kept, others = (table.get(f"flow#{each.form()['flow']}", "token") for each in (visit, other))
    claims = jwt.decode(kept["id_token"], options={"verify_signature": False})
    forger = Signer("", "", [], [], new_private_key())

    for token, cause in [
        ("", "does not verify"),
        (forger.sign(claims, kid=stack.signer.key_id), "does not verify"),
        (forger.sign(claims), "no such signing key"),
        (stack.signer.token(groups=["approvers"], auth_time=stack.clock()), "not issued to the console"),
        (others["id_token"], "not made for this request"),
    ]:
        table.put(kept | {"id_token": token})
        assert_refused(stack, link, visit.send(visit.form()), 403, cause)


def test_a_form_from_another_site_or_browser_is_refused(stack):
    link = ask(stack)
    visit = Visit(link)
    for headers in ({"Origin": "https://other.example.com"}, {"Origin": "null", "Sec-Fetch-Site": "same-site"}):
        assert_refused(stack, link, visit.send(visit.form(), headers=headers), 403, "another site")
    assert_refused(stack, link, requests.post(link, visit.form()), 403, "in another browser")
    assert_refused(stack, link, requests.get(link, headers={"Host": "other.example.com"}), 421, "address")


def test_a_callback_needs_its_own_state_and_a_good_code(stack):
    link, browser = ask(stack), requests.Session()
    state = dict(parse_qsl(urlsplit(browser.get(link).url).query))["state"]
    for query, cause in [
        ({"state": state + "x", "code": "x"}, "not begun in this browser"),
        ({"state": state, "error": "access_denied"}, "did not sign you in"),
        ({"state": state, "code": "x"}, "gave no ID token"),
    ]:
        answer = browser.get(f"{stack.settings.origin}/console/callback?{urlencode(query)}")
        assert_refused(stack, link, answer, 403, cause)


def test_a_request_edited_in_the_table_after_it_was_shown_is_not_approved(stack):
    link = ask(stack)
    visit = Visit(link)
    (item,) = (item for item in table_items(stack, "approvals") if item["sk"]["S"] == token_of(link))
    item["body"]["S"] = item["body"]["S"].replace("delete_secret", "break_glass_reveal")
    stack.clients.aws("dynamodb").put_item(TableName=stack.resources["approvals"], Item=item)
    assert_refused(stack, link, visit.send(visit.form()), 403, "not made for this request")


def test_the_agents_words_stay_text_and_hide_nothing(stack):
    page = Visit(ask(stack, reason='<script>"x"</script>\u202e\u200b\u3164\n')).page

    assert "&lt;script&gt;&quot;x&quot;" in page.text and "Unverified" in page.text
    assert all(f"U+{code}" in page.text for code in ("202E", "200B", "3164")) and page.text.isascii()
    assert (page.headers["cache-control"], page.headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_on_https_the_cookie_is_bound_to_the_host(stack):
    resources = {**stack.settings.resources, PUBLIC_URL: "https://wicketgate.example.com/mcp"}
    handler = Mangum(build(dataclasses.replace(stack.settings, resources=resources), stack.clients), lifespan="off")
    event = json.loads((Path(__file__).parents[2] / "events/console/link-before-sign-in.json").read_bytes())

    flow, way_out = handler(event, None)["cookies"]
    for cookie in (flow, way_out):
        assert cookie.startswith("__Host-")
        assert {"HttpOnly", "Secure", "Path=/", "SameSite=lax"} <= set(cookie.split("; "))


def test_an_issuer_of_the_operators_own_can_name_the_approvers(stack):
    config = f"""
    vaults.default = {{}}
    issuers.own.url = "{stack.signer.url}"
    console = {{ issuer = "own", client_id = "{CONSOLE_CLIENT_ID}", approver_subjects = ["on-call"] }}
    """
    with LocalStack(parse_config(config)) as other:
        stack.issuer.redirects[CONSOLE_CLIENT_ID] += other.issuer.redirects[CONSOLE_CLIENT_ID]
        link = ask(other)
        assert_refused(other, link, Visit(link, "dev").page, 403, "not an approver")
        decide(other, link, user="on-call")
        assert decision_of(other, link).approver == "own:on-call"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("cognito.enabled = false", "the pool is turned off"),
        ('console.client_id = "gate"', "for an issuer of your own"),
        ('console.issuer = "own"', "give the client_id"),
        ('console = { issuer = "own", client_id = "gate" }', "give approver_group"),
        ('console = { issuer = "own", client_id = "mcp", approver_group = "a" }', "a client of its own"),
        ('console = { issuer = "onw", client_id = "gate", approver_group = "a" }', "must name one of the issuers"),
    ],
)
def test_a_config_under_which_nobody_could_safely_approve_is_refused(setting, cause):
    with pytest.raises(OperatorError, match=cause):
        parse_config(OWN_ISSUER + setting)
