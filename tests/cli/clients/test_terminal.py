"""`wicketgate tools`, `call`, `sign-out` and `connect`."""

import json
import os
import shlex
import socket
import stat
import tomllib
import webbrowser
from pathlib import Path

import httpx2
import pytest
import typer
from typer.testing import CliRunner
from werkzeug import Request, Response

from harness.operator import audit_records
from wicketgate.config.loading import parse_config
from wicketgate.errors import OperatorError
from wicketgate.oidc.redirects import codex_redirect
from wicketgate.settings import POOL_CLIENT, PUBLIC_URL, Settings
from wicketgate_cli import deployed
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.signer import CLIENT_ID
from wicketgate_cli.main import app
from wicketgate_cli.terminal import sign_in
from wicketgate_cli.terminal.arguments import typed_pairs

HOSTILE = "red\x1b[31m\x9b\u202e"
URL = "https://wicketgate.example.com/mcp"


@pytest.fixture(autouse=True)
def pages_opened(monkeypatch, tmp_path, redirect):
    """A home of its own, and a browser that follows redirects."""
    for name in [name for name in os.environ if name.startswith("WICKETGATE_")]:
        monkeypatch.delenv(name)
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: (opened.append(url), httpx2.get(url, follow_redirects=True)))
    monkeypatch.setattr(sign_in, "TERMINAL_REDIRECT", redirect)
    return opened


def run(*arguments, input=None, **variables):
    env = {f"WICKETGATE_{name.upper()}": value for name, value in variables.items()}
    result = CliRunner().invoke(app, list(map(str, arguments)), input, env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def failure(*arguments, **options):
    with pytest.raises(OperatorError) as raised:
        run(*arguments, **options)
    return str(raised.value)


def as_deployed(monkeypatch, settings):
    monkeypatch.setattr(deployed, "read_deployment", lambda *_: (settings, None))


def test_tools_lists_what_the_caller_may_call(operator):
    names = [line.split()[0] for line in operator("tools").splitlines()]
    assert "vault_search" in names
    assert names == [tool["name"] for tool in json.loads(operator("tools", "--json"))]


def test_pairs_are_typed_by_the_schema_and_the_result_is_safe_json(operator):
    words = ["name=007", "byteLength=16", "tags=a=b", "tags=2", f"description=caf\u00e9{HOSTILE[-1]}"]
    operator("call", "vault_generate_and_store_secret", *words)
    output = operator("call", "vault_search", "query=007", "limit=1")
    assert output.isascii()
    assert all(part in json.dumps(json.loads(output)) for part in ('"007"', '"a=b"', '"2"', "caf\\u00e9"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_comes_from_an_argument_or_standard_input(operator, encoding):
    text = '{"query": "zürich", "limit": 3}\r\n'
    assert operator("call", "vault_search", "-", input=text.encode(encoding)) == operator("call", "vault_search", text)


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["vault_search", "limit=many"], "limit must be a whole number"),
        (["vault_search", "limit=true"], "limit must be a whole number"),
        (["vault_search", "limt=1"], "did you mean limit"),
        (["vault_search", "limit=1", "limit=2"], "given twice"),
        (["vault_search", "limit"], "Argument 1 is not NAME=VALUE"),
        (["vault_search", "{limit: 1}"], "not JSON.*column 2"),
        (["vault_search", '{"limit": NaN}'], "not JSON"),
        (["vault_search", "-"], "must be one JSON object"),
        (["vault_search", "limit=0"], "^INVALID_ARGUMENT"),
        (["vault_serch"], "vault_serch"),
        (["vault_delete_secret", "secretId=x"], "^FORBIDDEN"),
    ],
)
def test_a_bad_call_names_its_cause(operator, words, problem):
    with pytest.raises(OperatorError, match=problem):
        operator("call", *words, input="[]")


def test_lists_objects_and_booleans_are_read_from_pairs():
    kinds = {"rows": {"type": "array", "items": {"type": "object"}}, "dry": {"type": "boolean"}}
    words = ['rows=[{"a": 1}]', 'rows={"a": 2}', "dry=false"]
    assert typed_pairs(words, {"properties": kinds}) == {"rows": [{"a": 1}, {"a": 2}], "dry": False}


def test_an_agent_calls_with_its_credentials_from_the_environment(stack, folder, ci):
    login = {name: ci[name] for name in ("client_id", "client_secret")}
    run("call", "vault_status", "--url", stack.url, **login, token_url=ci["token_url"])
    run("call", "vault_list_tags", "--dir", folder, **login)
    calls = [(record["actor"], record["action"]) for record in audit_records(stack)[-2:]]
    assert calls == [("agent:ci", "vault_status"), ("agent:ci", "vault_list_tags")]
    assert "invalid_client" in failure("tools", "--dir", folder, **login | {"client_secret": "wrong"})


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"client_id": "a", "client_secret": "b"}, "needs WICKETGATE_CLIENT_ID and WICKETGATE_TOKEN_URL"),
        ({"client_id": "a", "client_secret": ""}, "set but empty"),
        ({"token": "a", "client_secret": "b"}, "Unset one"),
        ({"token": "nonsense"}, "HTTP 401: the token is not a well-formed JWT"),
    ],
)
def test_a_bad_sign_in_names_its_cause(stack, variables, problem):
    assert problem in failure("tools", "--url", stack.url, **variables)


def test_a_token_for_another_deployment_is_not_sent(stack, folder, ci):
    elsewhere = "bearer " + stack.signer.token(aud=URL, scope=f"{URL}/secrets:read")
    assert f"is for {URL}, so it was not sent" in failure("tools", "--dir", folder, token=elsewhere)
    diagnosis = CliRunner().invoke(app, ["doctor", stack.url], env={"WICKETGATE_TOKEN": elsewhere})
    assert f"FAIL Token: The token is for {URL}" in diagnosis.output

    received = []
    with serve_wsgi(Request.application(lambda request: received.append(request) or Response())) as stranger:
        login = {name: ci[name] for name in ("client_id", "client_secret", "token_url")}
        assert f"is for {stack.url}" in failure("tools", "--url", f"{stranger}/mcp", **login)
        assert f"is for {stack.url}" in failure("tools", "--url", f"{stranger}/mcp", token=stack.signer.token())
    assert received == []


def test_a_secret_is_not_sent_without_tls():
    with pytest.raises(OperatorError, match="--url must start with https://"):
        sign_in.checked_url("http://wicketgate.example.com/mcp", "--url")


def test_a_missing_scope_a_wrong_path_and_a_closed_port_are_told_apart(stack):
    token = f"Bearer {stack.signer.token(scopes=['secrets:create'])}\n"
    message = failure("call", "vault_search", "--url", stack.url, token=token)
    assert "HTTP 403: The token lacks the scope secrets:read" in message
    assert "ends in /mcp" in failure("tools", "--url", stack.settings.origin, token="opaque")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"
        for variables in ({"token": "opaque"}, {"client_id": "a"}, {}):
            assert failure("tools", "--url", url, **variables).startswith("Cannot reach")


@pytest.mark.parametrize(
    "reply",
    [
        lambda id: ({"error_description": HOSTILE}, 401),
        lambda id: ({"message": HOSTILE}, 403),
        lambda id: ({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": HOSTILE}}, 200),
    ],
)
def test_a_servers_refusal_cannot_steer_the_terminal(reply):
    @Request.application
    def server(request):
        body, status = reply(request.json.get("id"))
        return Response(json.dumps(body), status, content_type="application/json")

    with serve_wsgi(server) as url:
        message = failure("tools", "--url", f"{url}/mcp", token="any")
    assert "red" in message
    assert message.isprintable()


@pytest.mark.parametrize("given", ["nothing", "the URL", "the URL and client"])
def test_a_browser_sign_in_is_kept_privately_until_sign_out(stack, monkeypatch, pages_opened, given):
    as_deployed(monkeypatch, stack.settings)
    where = ["--url", stack.url] if "URL" in given else []
    client = ["--client-id", CLIENT_ID] if "client" in given else []
    assert f"client_id={CLIENT_ID}" in run("tools", *where, *client).stderr
    json.loads(run("call", "vault_status", *where, *client).stdout)
    assert len(pages_opened) == 1
    (store,) = Path(typer.get_app_dir("wicketgate")).iterdir()
    assert stat.S_IMODE(store.stat().st_mode) == 0o600

    assert "Signed out" in run("sign-out", *where).stdout
    assert b"eyJ" not in store.read_bytes()
    assert "not signed in" in run("sign-out", *where).stdout


def connect(monkeypatch, *arguments, config=""):
    as_deployed(monkeypatch, Settings(parse_config(config), {PUBLIC_URL: URL, POOL_CLIENT: "abc"}))
    return run("connect", *arguments)


def test_each_set_up_parses_and_names_the_url_and_the_pools_client(monkeypatch):
    def printed(client):
        return connect(monkeypatch, client).stdout

    assert shlex.split(printed("claude-code"))[5:] == [
        "--client-id",
        "abc",
        "--callback-port",
        "33419",
        "wicketgate",
        URL,
    ]
    assert f"URL: {URL}\nOAuth Client ID: abc" in printed("claude.ai")
    vscode = {"type": "http", "url": URL, "oauth": {"clientId": "abc"}}
    assert json.loads(printed("vscode")) == {"servers": {"wicketgate": vscode}}
    assert json.loads(printed("cursor")) == {"mcpServers": {"wicketgate": {"url": URL, "auth": {"CLIENT_ID": "abc"}}}}
    assert printed("chatgpt") == printed("generic") == printed("claude.ai")
    oauth = {"enabled": True, "clientId": "abc", "redirectUri": "http://localhost:33422/oauth/callback"}
    assert json.loads(printed("gemini")) == {"mcpServers": {"wicketgate": {"httpUrl": URL, "oauth": oauth}}}
    codex = {"url": URL, "oauth": {"client_id": "abc", "callback_port": 33421}}
    assert tomllib.loads(printed("codex")) == {"mcp_servers": {"wicketgate": codex}}


def test_codex_is_told_its_redirect_uri_until_the_pool_has_it(monkeypatch):
    uri = codex_redirect(URL)
    assert uri in connect(monkeypatch, "codex").stderr
    assert uri not in connect(monkeypatch, "codex", config=f'cognito.callback_urls = ["{uri}"]').stderr


@pytest.mark.parametrize(("client", "origin"), [("claude.ai", "https://claude.ai"), ("vscode", "https://vscode.dev")])
def test_a_web_client_is_told_of_the_origin_setting_until_it_is_listed(monkeypatch, client, origin):
    assert f'add "{origin}" to allowed_origins' in connect(monkeypatch, client).stderr
    assert "allowed_origins" not in connect(monkeypatch, client, config=f'server.allowed_origins = ["{origin}"]').stderr


@pytest.mark.parametrize("client", ["chatgpt", "generic"])
def test_a_client_whose_redirect_uri_is_unknown_is_told_where_to_register_it(monkeypatch, client):
    assert "callback_urls under [cognito]" in connect(monkeypatch, client).stderr
    own = connect(monkeypatch, client, config='issuers.own.url = "https://id.example.com"').stderr
    assert "At the issuer own" in own and "callback_urls" not in own


def test_with_an_issuer_of_your_own_the_pools_client_is_not_offered(monkeypatch):
    own = 'issuers.own.url = "https://id.example.com"'
    result = connect(monkeypatch, "vscode", config=own)
    assert ("abc" in result.stdout, "http://127.0.0.1:33418/" in result.stderr) == (False, True)
    assert '"clientId": "mine"' in connect(monkeypatch, "vscode", "--client-id", "mine", config=own).stdout


def test_a_local_stack_is_offered_to_local_clients_only(stack, operator):
    assert f"--client-id {CLIENT_ID} --callback-port 33419 wicketgate {stack.url}" in operator("connect", "claude-code")
    for hosted in ("claude.ai", "chatgpt"):
        with pytest.raises(OperatorError, match="cannot reach a local stack"):
            operator("connect", hosted)
