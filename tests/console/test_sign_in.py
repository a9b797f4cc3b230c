"""Who a sign-in lets in, and what it leaves behind."""

from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import requests

from harness.approver import Visit
from harness.operator import fail_table, table_items
from tests.console.asking import SECRET, ask, case_of, inbox_of, new_approver, suspensions_of, token_of
from wicketgate.oidc.issuers import IssuerUnavailable, TrustedIssuer
from wicketgate.suspensions import subject_key
from wicketgate_cli.local.signer import CONSOLE_CLIENT_ID
from wicketgate_console.cookies import MOST_FLOWS
from wicketgate_console.flow import INBOX, Flow


@pytest.fixture
def approver(stack):
    return new_approver(stack)


def has_session(stack, browser):
    (callback,) = stack.issuer.redirects[CONSOLE_CLIENT_ID]
    asked = {"client_id": CONSOLE_CLIENT_ID, "redirect_uri": callback, "code_challenge_method": "S256"}
    answer = browser.get(f"{stack.signer.url}/authorize", params=asked | {"code_challenge": "x"}, allow_redirects=False)
    return "code=" in answer.headers.get("location", "")


def test_a_suspended_approver_sees_and_decides_nothing(stack, approver):
    link = ask(stack)
    before = Visit(link, approver)
    suspensions_of(stack).suspend(subject_key(approver), stack.clock())

    for answer in (before.send(before.form()), Visit(link, approver).page, Visit(inbox_of(stack), approver).page):
        assert (answer.status_code, "suspended" in answer.text, SECRET.name in answer.text) == (403, True, False)
    assert case_of(stack, link).state == "pending"


def test_a_sign_in_from_before_a_revocation_decides_nothing_and_a_later_one_does(stack, approver):
    link = ask(stack)
    before = Visit(link, approver)
    suspensions_of(stack).revoke_tokens(subject_key(f"cognito:{approver}"), stack.clock() + 1)
    stack.clock.advance(2)

    assert "revoked" in before.send(before.form()).text and case_of(stack, link).state == "pending"
    after = Visit(link, approver)
    assert after.send(after.form()).status_code == 200


def test_nothing_is_decided_while_suspensions_cannot_be_read(stack):
    link = ask(stack)
    visit = Visit(link)
    fail_table(stack, "suspensions")
    assert (visit.send(visit.form()).status_code, case_of(stack, link).state) == (500, "pending")


def test_the_stand_in_keeps_a_session_until_the_console_ends_it(stack):
    browser = requests.Session()
    signed_in = browser.post(browser.get(ask(stack)).url, {"user": "dev"}, allow_redirects=False)
    assert has_session(stack, browser)
    assert SECRET.name in browser.get(signed_in.headers["location"]).text
    assert not has_session(stack, browser)


@pytest.mark.parametrize("case", ["inbox", "no approver", "bad token", "begun elsewhere", "table down"])
def test_no_sign_in_leaves_a_session_at_the_pool(stack, case):
    browser = requests.Session()
    link = inbox_of(stack) if case == "inbox" else ask(stack)
    form = (requests if case == "begun elsewhere" else browser).get(link).url
    stack.issuer.id_token_claims = {"aud": "other"} if case == "bad token" else {}
    if case == "table down":
        fail_table(stack, "approvals")
    page = browser.post(form, {"user": "bystander" if case == "no approver" else "dev"})

    assert page.url.startswith(stack.settings.origin) and page.ok == (case == "inbox")
    assert not has_session(stack, browser)


def test_the_inboxs_sign_in_decides_nothing(stack):
    link, agents_browser = ask(stack), requests.Session()
    waiting = agents_browser.get(link).url
    listing = Visit(inbox_of(stack))
    (flow,) = (name.removeprefix("wicketgate-") for name, _ in listing.http.cookies.items() if "way-out" not in name)

    assert listing.http.post(link, {"flow": flow, "decision": "approve"}).status_code == 403
    assert "Stand-in sign-in" in listing.http.get(link).text
    stack.issuer.ignores_prompt = True
    assert "served another request" in agents_browser.get(waiting).text
    assert case_of(stack, link).state == "pending"


def test_a_sign_in_for_one_request_does_not_decide_another(stack):
    visit, other = Visit(ask(stack)), ask(stack)
    assert visit.http.post(other, visit.form()).status_code == 403
    assert {case_of(stack, link).state for link in (visit.link, other)} == {"pending"}


def test_an_inbox_sign_in_that_fails_says_why_and_begins_no_other(stack):
    stack.issuer.id_token_claims = {"exp": 1}
    assert "has expired" in Visit(inbox_of(stack)).page.text


def test_a_replayed_callback_does_not_end_a_good_sign_in(stack):
    visit = Visit(ask(stack))
    state = dict(parse_qsl(urlsplit(visit.page.history[0].url).query))["state"]
    visit.http.get(f"{stack.settings.origin}/console/callback?{urlencode({'state': state, 'code': 'spent'})}")
    assert visit.send(visit.form()).status_code == 200


def test_cookies_do_not_pile_up(stack):
    browser = requests.Session()
    for _ in range(MOST_FLOWS + 3):
        browser.get(inbox_of(stack), allow_redirects=False)
    assert len(browser.cookies) == MOST_FLOWS + 1


@pytest.mark.parametrize("for_the_inbox", [True, False])
def test_nothing_is_stored_for_someone_who_has_not_signed_in(stack, for_the_inbox):
    flow = Flow.begin(INBOX if for_the_inbox else token_of(ask(stack)), stack.clock())
    before, callback = table_items(stack, "approvals"), f"{stack.settings.origin}/console/callback"
    page = requests.get(callback, {"state": flow.id, "code": "x"}, cookies={f"wicketgate-{flow.id}": flow.cookie})
    assert "gave no ID token" in page.text and table_items(stack, "approvals") == before


@pytest.mark.parametrize("begun_here", [True, False])
def test_the_pools_session_ends_although_discovery_fails(stack, monkeypatch, begun_here):
    def down(issuer):
        raise IssuerUnavailable("down")

    browser = requests.Session()
    form = (browser if begun_here else requests).get(ask(stack)).url
    with monkeypatch.context() as patch:
        patch.setattr(TrustedIssuer, "metadata", down)
        page = browser.post(form, {"user": "dev"})
    if not begun_here:
        assert "could not be ended" in page.text
        browser.get(page.url)
    assert not has_session(stack, browser)


def test_signing_out_ends_every_sign_in_of_the_browser_and_no_other_site_can_do_it(stack):
    visit = Visit(ask(stack))
    (sign_out,) = (stack.settings.origin + path for path in visit.found("action") if path.endswith("sign-out"))
    assert visit.http.post(sign_out, headers={"Origin": "https://other.example.com"}).status_code == 403
    assert SECRET.name in visit.http.get(visit.page.url).text

    assert "Signed out" in visit.http.post(sign_out).text
    assert visit.send(visit.form()).status_code == 403
    assert "Stand-in sign-in" in visit.http.get(inbox_of(stack)).text
