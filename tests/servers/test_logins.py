"""How the door signs in to a server."""

import json
from contextlib import ExitStack

import pytest

from harness.operator import audit_records
from tests.servers.project import Project
from tests.servers.scripted import KEY, ScriptedServer, text, tool
from tests.support.sigv4_host import KEYS, SECRET_KEY, SigV4Host
from tests.support.token_host import CLIENT_ID, CLIENT_SECRET, TokenHost
from wicketgate.errors import OperatorError
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_servers.config import UpstreamServer
from wicketgate_servers.logins import secret_in, stored_form

LOGINS = {"bearer": KEY, "keyed": "k-Vb7Kq2Xw9Lm4Tz6R", "oauth": CLIENT_SECRET, "signed": KEYS}
PROVIDER = TokenHost()
ADMITS = {
    "bearer": lambda request: request.headers.get("Authorization") == f"Bearer {KEY}",
    "keyed": lambda request: request.headers.get("X-Api-Key") == f"key={LOGINS['keyed']}",
    "oauth": lambda request: request.headers.get("Authorization", "").removeprefix("Bearer ") in PROVIDER.tokens,
    "signed": SigV4Host("lambda").is_signed,
}


@pytest.fixture(scope="module")
def scripted():
    servers = {name: ScriptedServer(tool("echo")) for name in LOGINS}
    for name, server in servers.items():
        server.admits = ADMITS[name]
        server.on_call = lambda request, message: text(str(request.headers))
    return servers


@pytest.fixture(scope="module")
def project(scripted, tmp_path_factory):
    with ExitStack() as running:
        token_url = running.enter_context(serve_wsgi(PROVIDER)) + "/token"
        ways = {
            "bearer": {},
            "keyed": {"header": "X-Api-Key", "template": "key={}"},
            "oauth": {"oauth": {"token_url": token_url, "client_id": CLIENT_ID, "scopes": ["reports.read"]}},
            "signed": {"aws": {"service": "lambda", "region": "eu-west-1"}},
        }
        servers = {
            name: {"url": running.enter_context(serve_wsgi(scripted[name])) + "/mcp", "write": ["echo"]} | way
            for name, way in ways.items()
        }
        project = Project(tmp_path_factory.mktemp("project")).write(servers)
        project.pin(**{f"WICKETGATE_LOGIN_{name.upper()}": login for name, login in LOGINS.items()})
        yield project


@pytest.mark.parametrize("name", LOGINS)
def test_a_login_works_once_it_is_stored_and_never_comes_back(stack, agent, wicketgate, scripted, name):
    assert f"wicketgate servers login {name}" in agent.error(f"{name}_echo", idempotencyKey=name)
    with pytest.raises(OperatorError, match="Nothing was stored"):
        wicketgate("servers", "login", name, input=LOGINS[name][:-1] + "x")
    assert "accepted the login" in wicketgate("servers", "login", name, input=LOGINS[name] + "\r\n")

    result = agent.result(f"{name}_echo", {"idempotencyKey": name})
    assert not result.is_error and "Mcp-Session-Id" in result.content[0].text
    sent = scripted[name].requests[-2].headers.get("Authorization", "").rpartition("Signature=")[2]
    hidden = [*LOGINS.values(), SECRET_KEY, *PROVIDER.tokens, *filter(None, [sent])]
    assert not [each for each in hidden if each in result.content[0].text + json.dumps(audit_records(stack))]
    assert f"server:{name}" in [each for record in audit_records(stack) for each in record.get("targets", ())]


def test_a_token_names_its_server_is_reused_and_is_replaced_once_it_is_refused(agent, wicketgate, project):
    wicketgate("servers", "login", "oauth", input=CLIENT_SECRET)
    agent.result("oauth_echo", {})
    PROVIDER.exchanges.clear()
    assert not agent.result("oauth_echo", {}).is_error and PROVIDER.exchanges == []
    PROVIDER.tokens.clear()
    assert not agent.result("oauth_echo", {}).is_error
    assert ["resource=http%3A%2F%2F127.0.0.1" in exchange["body"] for exchange in PROVIDER.exchanges] == [True]


def test_pin_can_use_the_stored_logins_and_otherwise_names_the_variable(stack, wicketgate, project, tmp_path):
    with pytest.raises(OperatorError, match=r"bearer needs a login\. Set WICKETGATE_LOGIN_BEARER"):
        project.pin()
    for name, login in LOGINS.items():
        wicketgate("servers", "login", name, input=login)
    assert "Nothing has changed" in wicketgate("servers", "pin", "--check", "--config", project.file)


@pytest.mark.parametrize(
    "change",
    [
        {"url": "https://elsewhere.example.com/mcp"},
        {"url": "https://docs.example.com/another-tenant/mcp"},
        {"oauth": {"token_url": "https://elsewhere.example.com/token", "client_id": "a"}},
    ],
)
def test_a_changed_config_cannot_send_a_stored_login_elsewhere(change):
    server = {"url": "https://docs.example.com/mcp", "read": ["a"]}
    logins = {"docs": stored_form(UpstreamServer(**server), KEY)}
    assert secret_in(logins, "docs", UpstreamServer(**server)) == KEY
    assert secret_in(logins, "docs", UpstreamServer(**server | change)) is None
