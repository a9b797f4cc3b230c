import base64
import secrets
from urllib.parse import quote_plus

import pytest

from harness.operator import table_items
from tests.console.asking import ENTRY, ask, case_of
from tests.support.browser import Tab, chromium
from wicketgate.approvals.requests import LARGEST_VALUE_BYTES
from wicketgate_vault.store.secrets import SecretStore

MULTI_LINE = f"-----BEGIN SAMPLE-----\n{secrets.token_hex(24)}\nschlüssel\n-----END SAMPLE-----\n"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def value_of(stack, secret_id):
    store = SecretStore(stack.settings, stack.clients)
    secret = store.get("default", secret_id)
    return store.value(secret).decode(), secret.metadata.policy.hosts


def collect(agent, pending):
    return agent.call("vault_confirm_action", confirmationToken=pending["confirmationToken"], approved=True)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [(MULTI_LINE, MULTI_LINE), ("pasted-with-a-line-break\n", "pasted-with-a-line-break")],
    ids=["lines", "line"],
)
def test_a_typed_value_reaches_the_vault_and_is_in_no_request(stack, agent, browser, typed, stored):
    pending = agent.call("vault_prompt_secret_oob", name=f"typed-{len(typed)}", hosts=["api.example.com"])
    tab = Tab(browser, pending["url"])
    tab.page.get_by_label("api.example.com").check()
    tab.page.get_by_label("Secret value").fill(typed)
    tab.press("Encrypt and store")
    tab.wait_for_heading("Approved")
    seen = " ".join(tab.sent) + str(table_items(stack, "approvals"))

    assert value_of(stack, collect(agent, pending)["id"]) == (stored, ("api.example.com",))
    assert "ciphertext=" in seen
    for form in (*stored.split("\n")[:2], quote_plus(stored), base64.b64encode(stored.encode()).decode()[:20]):
        assert form not in seen
    assert tab.complaints == []


def test_a_deletion_happens_only_once_it_is_approved(agent, browser):
    secret = agent.call("vault_generate_and_store_secret", name="to-delete")
    pending = agent.call("vault_delete_secret", secretId=secret["id"])
    tab = Tab(browser, pending["url"])
    assert "to-delete" in tab.page.inner_text("main")
    assert "to-delete" in str(agent.call("vault_search"))

    tab.press("Delete the secret")
    tab.wait_for_heading("Approved")
    collect(agent, pending)
    assert "to-delete" not in str(agent.call("vault_search"))
    assert tab.complaints == []


def test_the_page_objects_to_an_empty_or_oversized_value_and_to_no_host(stack, browser):
    link = ask(stack, **ENTRY)
    tab = Tab(browser, link)
    for value, objection in [
        (" ", "Enter the value"),
        ("é" * (LARGEST_VALUE_BYTES // 2 + 1), "limit"),
        ("x", "No host"),
    ]:
        tab.page.get_by_label("Secret value").fill(value)
        tab.press("Encrypt and store")
        assert objection in tab.page.get_by_role("alert").inner_text()
    tab.page.get_by_label("api.example.com").press("Enter")

    assert not any("decision=" in request for request in tab.sent)
    assert case_of(stack, link).state == "pending"


def test_without_javascript_a_value_cannot_be_sent_and_refusing_works(stack, browser):
    link = ask(stack, **ENTRY)
    tab = Tab(browser, link, java_script_enabled=False)
    tab.page.get_by_label("Secret value").fill("never-sent")
    assert tab.page.get_by_role("button", name="Encrypt and store").is_disabled()

    tab.press("Refuse")
    tab.wait_for_heading("Refused")
    assert "decision=deny" in str(tab.sent) and "never-sent" not in str(tab.sent)
    assert case_of(stack, link).state == "denied"


def test_chromium_enforces_the_content_security_policy(stack, browser):
    tab = Tab(browser, ask(stack))
    with tab.page.expect_console_message():
        tab.page.evaluate("document.body.setAttribute('style', 'display: none')")

    assert "Content Security Policy" in tab.complaints[0]
    assert tab.page.get_by_role("button", name="Refuse").is_visible()
