"""Secrets that are exchanged for tokens or that sign, from the operator's command to a host that checks them."""

import json
import logging
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from harness.operator import operator_of, table_items
from tests.support import sigv4_host, token_host
from tests.support.agent import Agent
from tests.support.clock import Clock
from wicketgate.errors import OperatorError
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import LocalStack

PROXY = "vault_http_proxy"
CLIENT = ("--oauth-token-url", "URL/token", "--oauth-client-id", token_host.CLIENT_ID, "--oauth-scope", "reports.read")
EXCHANGES = {
    "client credentials": (CLIENT, lambda: token_host.CLIENT_SECRET, {"scopes": ["reports.read"]}),
    "by Basic": ((*CLIENT, "--oauth-client-auth", "basic"), lambda: token_host.CLIENT_SECRET, {}),
    "by a key": ((*CLIENT, "--oauth-client-auth", "private-key"), token_host.pem, {}),
    "JWT bearer": (
        (*CLIENT[:2], *CLIENT[4:], "--oauth-grant", "jwt-bearer", "--oauth-subject", token_host.SUBJECT),
        token_host.service_account_file,
        {"subject": token_host.SUBJECT, "scopes": ["reports.read"]},
    ),
    "refresh token": (
        (*CLIENT, "--oauth-grant", "refresh-token"),
        lambda: json.dumps({"refresh_token": token_host.REFRESH_TOKEN, "client_secret": token_host.CLIENT_SECRET}),
        {},
    ),
    "GitHub App": (
        (
            *("--github-app", token_host.APP_ID, "--github-installation", token_host.INSTALLATION_ID),
            *("--github-api-url", "URL", "--github-repository", "handbook", "--github-permission", "contents=read"),
        ),
        token_host.pem,
        {"repositories": ["handbook"]},
    ),
}


@pytest.fixture(scope="module")
def stack():
    clock = Clock()
    with LocalStack(adjust_clients=lambda name, clients: name == "vault" and clock.install(name, clients)) as running:
        running.clock, running.internet = clock, SimpleNamespace(reset=lambda: None)
        yield running


@pytest.fixture
def agent(stack):
    with Agent(stack.url, stack.signer.token(secrets.token_hex(4))) as connected:
        yield connected


@pytest.fixture
def store(stack, tmp_path):
    """Serves a host, and stores a secret for it."""
    wicketgate = operator_of(stack, tmp_path)
    with ExitStack() as serving:

        def put(host, options, value):
            url, name = serving.enter_context(serve_wsgi(host)), secrets.token_hex(4)
            options = [option.replace("URL", url) for option in options]
            handle = wicketgate("vault", "put", name, "--host", url[7:], *options, input=value).split()[-1]
            return SimpleNamespace(url=url, name=name, handle=handle, id=handle[8:-2])

        yield put


@pytest.mark.parametrize(("options", "value", "granted"), EXCHANGES.values(), ids=EXCHANGES)
def test_a_minted_token_is_used_and_appears_nowhere(stack, agent, store, caplog, options, value, granted):
    caplog.set_level(logging.INFO)
    host = token_host.TokenHost()
    secret = store(host, options, value())
    grant = agent.call(PROXY, url=f"{secret.url}/me", credential=secret.name)
    assert grant["status"] == 200 and granted.items() <= json.loads(grant["body"]).items()
    echo = agent.call(PROXY, url=f"{secret.url}/echo", credential=secret.name, idempotencyKey="echo")
    assert json.loads(echo["body"])["headers"]["Authorization"] == f"Bearer [REDACTED:{secret.id}]"
    (token,) = host.tokens
    tables = [table_items(stack, name) for name in ("audit_log", "idempotency", "secrets")]
    assert not any(text in f"{echo}{tables}{caplog.text}" for text in (token, *host.assertions))


def test_twenty_calls_cause_one_exchange_in_each_execution_environment(stack, agent, store):
    host = token_host.TokenHost()
    secret = store(host, CLIENT, token_host.CLIENT_SECRET)
    for exchanges in (1, 2):
        with ThreadPoolExecutor(5) as pool:
            results = pool.map(lambda _: agent.call(PROXY, url=secret.url, credential=secret.name), range(20))
        assert {result["status"] for result in results} == {200} and len(host.exchanges) == exchanges
        stack.restart("vault")


def test_a_cached_token_does_not_outlive_the_secrets_state_or_policy(agent, store, wicketgate):
    secret = store(token_host.TokenHost(), CLIENT, token_host.CLIENT_SECRET)
    agent.call(PROXY, url=secret.url, credential=secret.name)
    wicketgate("vault", "disable", secret.name)
    assert agent.error(PROXY, url=secret.url, credential=secret.name).startswith("SECRET_DISABLED")
    wicketgate("vault", "enable", secret.name)
    wicketgate(
        "vault", "policy", secret.name, *(each.replace("URL", secret.url) for each in CLIENT[:-1]), "reports.write"
    )
    assert json.loads(agent.call(PROXY, url=secret.url, credential=secret.name)["body"])["scopes"] == ["reports.write"]


def test_a_revoked_token_is_replaced_within_a_minute_and_refusals_cause_no_more_exchanges(stack, agent, store):
    host = token_host.TokenHost()
    secret = store(host, CLIENT, token_host.CLIENT_SECRET)

    def status():
        return agent.call(PROXY, url=secret.url, credential=secret.name)["status"]

    assert status() == 200
    host.tokens.clear()
    assert [status(), status(), len(host.exchanges)] == [401, 401, 1]
    stack.clock.advance(60)
    assert [status(), len(host.exchanges)] == [200, 2]


def test_a_failed_exchange_says_why_without_its_body_and_leaves_the_key_usable(stack, agent, store):
    host = token_host.TokenHost()
    secret, host.client_secret = store(host, CLIENT, token_host.CLIENT_SECRET), "another"
    arguments = {"url": secret.url, "credential": secret.name, "idempotencyKey": "once"}
    error = agent.error(PROXY, **arguments)
    assert error.startswith("UPSTREAM_LOGIN_FAILED") and "invalid_client" in error and "grant_type" not in error
    host.client_secret = token_host.CLIENT_SECRET
    stack.clock.advance(60)
    assert agent.call(PROXY, **arguments)["status"] == 200


AWS = ("--aws-service", "sts", "--aws-region", "eu-west-1", "--aws-action", "GetCallerIdentity")


def test_a_signed_request_is_accepted_and_only_listed_operations_are_signed(agent, store):
    host = sigv4_host.SigV4Host(session_token=sigv4_host.SESSION_TOKEN)
    secret = store(host, AWS, sigv4_host.SESSION_KEYS)
    result = agent.call(PROXY, url=f"{secret.url}/?Action=GetCallerIdentity&a=b+c", credential=secret.name)
    assert result["status"] == 200 and sigv4_host.SESSION_TOKEN not in result["body"]
    assert "GetSessionToken" in agent.error(PROXY, url=f"{secret.url}/?Action=GetSessionToken", credential=secret.name)
    assert (len(host.accepted), len(host.refused)) == (1, 0)


@pytest.mark.parametrize(("options", "value"), [(CLIENT, token_host.CLIENT_SECRET), (AWS, sigv4_host.KEYS)])
def test_a_secret_that_mints_or_signs_never_travels_as_a_handle(agent, store, options, value):
    secret = store(token_host.TokenHost(), options, value)
    error = agent.error(PROXY, url=secret.url, headers={"Authorization": f"Bearer {secret.handle}"})
    assert "works only as `credential`" in error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (CLIENT[:2], "give --oauth-client-id too"),
        (("--github-app", "1", "--github-installation", "2"), "give --github-repository too"),
        (AWS, "does not fit its policy. The secret must be KEYID:SECRET"),
        ((*CLIENT, *AWS), "exclude each other"),
        ((*CLIENT, "--oauth-subject", "someone"), "subject: is not known"),
    ],
)
def test_an_incomplete_exchange_is_refused_with_its_cause(store, options, cause):
    with pytest.raises(OperatorError, match=cause):
        store(token_host.TokenHost(), options, "value")
