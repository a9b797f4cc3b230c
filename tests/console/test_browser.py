"""In Chromium. WICKETGATE_BROWSER_MATRIX=1 runs each test at both widths, in both schemes, by touch and by keyboard."""

import base64
import re
import secrets
from urllib.parse import quote_plus

import pytest

from harness.operator import operator_of, table_items
from tests.console.asking import (
    ENTRY,
    HOSTS,
    SECRET,
    approvals_of,
    ask,
    ask_by_rule,
    case_of,
    decision_of,
    inbox_of,
    new_approver,
    new_name,
    pool_with,
    suspensions_of,
    token_of,
)
from tests.support.browser import Browser, chromium, setups
from wicketgate.approvals.requests import LARGEST_VALUE_BYTES, Row
from wicketgate.suspensions import subject_key
from wicketgate_vault.store.secrets import SecretStore

MULTI_LINE = f"-----BEGIN SAMPLE-----\n{secrets.token_hex(24)}\nschlüssel\n-----END SAMPLE-----\n"
STORE, DELETE = "Encrypt and store", "Delete the secret"


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        number = [name for name in globals() if name.startswith("test_")].index(metafunc.function.__name__)
        metafunc.parametrize("browser", setups(number), indirect=True, ids=lambda setup: "-".join(map(str, setup)))


@pytest.fixture(scope="module")
def running():
    with chromium() as launched:
        yield launched


@pytest.fixture
def browser(running, request):
    opened = Browser(running, *request.param)
    yield opened
    opened.context.close()
    assert opened.complaints == []


def value_of(stack, secret_id):
    store = SecretStore(stack.settings, stack.clients)
    secret = store.get("default", secret_id)
    return store.value(secret).decode(), secret.metadata.policy.hosts


def collect(agent, pending):
    return agent.call("vault_confirm_action", confirmationToken=pending["confirmationToken"], approved=True)


def type_value(tab, value):
    tab.page.get_by_label("Secret value").fill(value)


def test_no_objection_moves_a_button_and_a_double_tap_decides_nothing(stack, browser):
    link = ask(stack, **ENTRY)
    tab = browser.open(link)
    places = "[...document.querySelectorAll('.buttons button')].map(each => each.getBoundingClientRect().toJSON())"
    for value, objection in [(" ", "Enter the"), ("é" * (LARGEST_VALUE_BYTES // 2 + 1), "limit"), ("x", "No host")]:
        type_value(tab, value)
        tab.button(STORE).focus()
        tab.button(STORE).scroll_into_view_if_needed()
        before, box = tab.page.evaluate(places), tab.button(STORE).bounding_box()
        for _ in range(2):
            tab.page.touchscreen.tap(box["x"] + 20, box["y"] + 5) if tab.by_touch else tab.page.keyboard.press("Enter")
        assert objection in tab.page.get_by_role("alert").inner_text()
        assert tab.page.evaluate(places) == before
    tab.page.get_by_label(HOSTS[0]).press("Enter")
    assert "decision=" not in str(browser.sent) and case_of(stack, link).state == "pending"


def test_a_value_typed_in_the_first_of_two_tabs_reaches_the_vault_and_is_in_no_request(stack, agent, browser):
    pending = agent.call("vault_prompt_secret_oob", name=new_name(), hosts=[HOSTS[0]])
    tab = browser.open(pending["url"])
    browser.open(pending["url"])
    tab.page.bring_to_front()
    tab.use(tab.page.get_by_label(HOSTS[0]), "Space")
    type_value(tab, MULTI_LINE)
    tab.press(STORE)
    tab.shows("Approved")
    seen = " ".join(browser.sent) + str(table_items(stack, "approvals"))

    assert value_of(stack, collect(agent, pending)["id"]) == (MULTI_LINE, (HOSTS[0],))
    assert "ciphertext=" in seen
    for form in (
        *MULTI_LINE.split("\n")[:2],
        quote_plus(MULTI_LINE),
        base64.b64encode(MULTI_LINE.encode())[:20].decode(),
    ):
        assert form not in seen


def test_a_replacement_keeps_its_hosts_and_shows_the_agents_lines_and_emoji(stack, browser):
    words = "It leaked \u26a0\ufe0f\nAsk \U0001f469\u200d\U0001f4bb"
    link = ask(stack, **ENTRY | {"secret": SECRET, "reason": words})
    tab = browser.open(link)
    assert words in tab.page.inner_text("main")
    type_value(tab, "pasted-with-a-line-break\n")
    tab.use(tab.page.locator("#approve"))
    tab.shows("Approved")

    decision, tag_bytes = decision_of(stack, link), 16
    assert decision.hosts == HOSTS
    assert len(base64.b64decode(decision.value.ciphertext)) == len("pasted-with-a-line-break") + tag_bytes


def test_a_decision_sent_twice_is_approved_and_the_result_follows_its_deadline(stack, browser):
    link = ask(stack)
    tab = browser.open(link)

    def send_twice(route):
        # A double click drops the first answer, and shows the second.
        route.fetch(max_redirects=0)
        route.continue_()

    tab.page.route(link, send_twice)
    tab.press(DELETE)
    assert re.search(r"before \d\d:\d\d UTC \(in 4 minutes\)", text := tab.shows("Approved")) and "too late" not in text
    stack.clock.advance(case_of(stack, link).ends - stack.clock() - 0.9)
    tab.page.reload()
    assert "nothing was done" in tab.shows("Not used in time")


def test_an_entry_sent_after_its_time_stores_nothing_and_says_so(stack, browser):
    link = ask(stack, **ENTRY | {"secret": SECRET, "expires": stack.clock() + 900})
    stack.issuer.id_token_claims = {"exp": int(stack.clock()) + 900}
    tab = browser.open(link)
    type_value(tab, "late")
    stack.clock.advance(901)
    tab.use(tab.page.locator("#approve"))
    assert "expired, and nothing was stored" in tab.shows("Expired") and decision_of(stack, link) is None


def test_a_request_whose_secret_changed_says_so_at_submission_and_before(stack, agent, browser, tmp_path):
    secret = agent.call("vault_generate_and_store_secret", name=new_name())
    link = agent.call("vault_delete_secret", secretId=secret["id"])["url"]
    tab = browser.open(link)
    operator_of(stack, tmp_path)("vault", "policy", secret["id"], "--host", HOSTS[0])
    tab.press(DELETE)
    assert "changed or deleted" in tab.shows("Nothing can come of this request")
    tab.page.go_back()
    tab.shows("Nothing can come of this request")
    assert tab.page.locator("main form").count() == 0 and case_of(stack, link).state == "pending"


def test_an_approver_who_is_suspended_meanwhile_decides_nothing(stack, browser):
    link, approver = ask(stack), new_approver(stack)
    tab = browser.open(link, approver)
    suspensions_of(stack).suspend(subject_key(approver), stack.clock())
    tab.press(DELETE)
    assert "Nothing was decided" in tab.shows("Your access is suspended") and case_of(stack, link).state == "pending"


def test_someone_who_is_no_approver_gets_the_link_to_pass_on_and_leaves_no_session(stack, browser):
    link = ask(stack)
    tab = browser.open(link, "bystander")
    tab.page.reload()
    assert link in tab.shows("You may not decide this request")
    (callback,) = stack.issuer.redirects["wicketgate-dev-console"]
    asked = f"client_id=wicketgate-dev-console&code_challenge=x&code_challenge_method=S256&redirect_uri={callback}"
    tab.page.goto(f"{stack.signer.url}/authorize?{asked}")
    assert tab.button("Sign in").is_visible()


def test_the_inbox_leads_to_a_request_and_its_refusal_leads_back(stack, browser):
    for old in approvals_of(stack).everyones():
        approvals_of(stack).close(old, "cancelled")
    link = ask(stack, requester="cognito:5f0c")
    with pool_with(stack, {"5f0c": "asker@example.com"}):
        tab = browser.open(inbox_of(stack))
        assert "asker@example.com cognito:5f0c" in tab.shows("Inbox")
        tab.use(tab.page.locator(f'a[href$="{token_of(link)}"]'))
        tab.sign_in()
        assert "asker@example.com cognito:5f0c" in tab.page.inner_text("main")
        tab.use(tab.page.locator(".reason summary"))
        tab.page.get_by_label("Reason").fill("Still in use.")
        tab.press("Refuse")
        tab.shows("Refused")
        tab.page.reload()
        tab.use(tab.page.get_by_role("link", name="Go to the inbox"))
        assert "Nothing waits" in (text := tab.shows("Inbox")) and "Refused" in text
    assert decision_of(stack, link).reason == "Still in use."


def test_a_large_request_unfolds_and_once_cancelled_says_so(stack, browser):
    body = Row(label="body", texts=("a line\n" * 25_000 + "the end",), is_code=True, is_block=True)
    link = ask_by_rule(stack, [body], [Row(label=f"Row {number}", texts=("x" * 60,)) for number in range(500)])
    tab = browser.open(link)
    assert not re.search("the end|Row 499", tab.shows("An agent asks to: Tidy up"))
    for fold in tab.page.locator("section summary").all():
        tab.use(fold)
    assert "the end" in (text := tab.shows("An agent asks to: Tidy up")) and "Row 499" in text
    approvals_of(stack).close(case_of(stack, link), "cancelled")
    tab.page.reload()
    assert "cancelled" in tab.shows("Cancelled")


def test_without_javascript_a_value_cannot_be_sent_and_refusing_works(stack, running):
    link, browser = ask(stack, **ENTRY), Browser(running, java_script_enabled=False)
    tab = browser.open(link)
    type_value(tab, "never-sent")
    assert tab.button(STORE).is_disabled()

    tab.button("Refuse").press("Enter")
    tab.page.wait_for_url("**/result")
    assert "decision=deny" in str(browser.sent) and "never-sent" not in str(browser.sent)
    assert case_of(stack, link).state == "denied"


def test_chromium_enforces_the_content_security_policy(stack, running):
    browser = Browser(running)
    page = browser.context.new_page()
    page.goto(f"{inbox_of(stack)}nowhere")
    with browser.context.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate("document.body.setAttribute('style', 'display: none')")
    assert browser.complaints and page.get_by_role("heading").is_visible()
