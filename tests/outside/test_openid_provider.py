"""The console's sign-in against a provider that we did not write: on another site, over HTTPS, in Chromium."""

import dataclasses
import re
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import uvicorn

from tests.console.asking import ask, case_of, decision_of, token_of
from tests.outside.npm import npm_install
from tests.support.browser import Browser, Tab, chromium
from wicketgate.config.loading import parse_config
from wicketgate.settings import PUBLIC_URL
from wicketgate_cli.local.aws_clients import local_clients
from wicketgate_cli.local.serving import listen
from wicketgate_console.app import build

pytestmark = pytest.mark.outside

CONFIG = """
vaults.default = {{}}
network.allow_loopback_http = true
issuers.own.url = "{issuer}"
console = {{ issuer = "own", client_id = "console", approver_group = "security" }}
"""


@pytest.fixture
def origin(stack, tmp_path, monkeypatch):
    """Of a second console, on the stack's tables."""
    script = shutil.copy(Path(__file__).with_name("openid_provider.mjs"), npm_install("oidc-provider@9.16.1"))
    pem, listener = tmp_path / "loopback.pem", listen(0)
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(["openssl", *certificate.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(pem))
    url = f"https://127.0.0.1:{listener.getsockname()[1]}"
    with ExitStack() as running:
        command = [shutil.which("node"), script, pem, f"{url}/console/callback"]
        node = running.enter_context(subprocess.Popen(command, env={"HOME": str(tmp_path)}, stdout=subprocess.PIPE))
        running.callback(node.kill)
        issuer = next(line for line in node.stdout if line.startswith(b"https://")).decode().strip()
        config, resources = parse_config(CONFIG.format(issuer=issuer)), {**stack.resources, PUBLIC_URL: f"{url}/mcp"}
        settings = dataclasses.replace(stack.settings, config=config, resources=resources)
        console = build(settings, local_clients(stack.aws_url, "console"))
        server = uvicorn.Server(uvicorn.Config(console, log_config=None, lifespan="off", ssl_certfile=pem))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        running.callback(setattr, server, "should_exit", True)
        yield url


def sign_in(tab, user):
    # This provider's auth_time is in whole seconds, and two sign-ins within one would count as the same.
    time.sleep(1)
    tab.page.locator("[name=login]").fill(user)
    tab.page.locator("[name=password]").fill("any")
    tab.press("Sign-in")
    tab.button("Continue").or_(tab.page.locator("header")).wait_for()
    if tab.button("Continue").is_visible():
        tab.press("Continue")
    tab.page.wait_for_url("**/console/**")


def test_the_inbox_and_a_decision_work_and_a_reused_session_does_not(stack, origin):
    first, second = ask(stack), ask(stack)
    with chromium() as running:
        browser = Browser(running, ignore_https_errors=True)
        tab = Tab(browser.context.new_page(), by_touch=True)
        tab.page.goto(f"{origin}/console")
        sign_in(tab, "on-call")
        assert "2 requests wait" in tab.shows("Inbox")
        tab.use(tab.page.locator(f'a[href$="{token_of(first)}"]'))
        sign_in(tab, "on-call")
        tab.press("Delete the secret")
        tab.shows("Approved")
        assert decision_of(stack, first).approver == "own:on-call"
        cookies = browser.context.cookies(origin)
        assert cookies and all(each["name"].startswith("__Host-") and each["secure"] for each in cookies)
        sign_out = tab.page.get_by_role("link", name="Sign out at your issuer").get_attribute("href")

        def without_a_new_sign_in():
            begun = browser.context.request.get(f"{origin}/console/requests/{token_of(second)}", max_redirects=0)
            tab.page.goto(re.sub("&prompt=login|&max_age=0", "", begun.headers["location"]))

        time.sleep(1)
        without_a_new_sign_in()
        assert "reused an earlier sign-in" in tab.shows("Sign in again")
        assert case_of(stack, second).state == "pending"

        tab.page.goto(sign_out)
        tab.press("Yes, sign me out")
        tab.page.wait_for_url("**/success*")
        without_a_new_sign_in()
        sign_in(tab, "bystander")
        tab.shows("You may not decide this request")
