import time

import pytest
from flask import Flask
from typer.testing import CliRunner

from harness.operator import fail_table, operator_of
from wicketgate.config import Config
from wicketgate.errors import OperatorError
from wicketgate.stored_secret import StoredSecret
from wicketgate_cli.local.serving import listen, serve_wsgi
from wicketgate_cli.local.stack import LocalStack
from wicketgate_cli.main import app


class Gateway:
    """Stands in front of the front, and can be told to rename headers or to answer for a path itself."""

    def __init__(self):
        self.renamed, self.missing = {}, ()

    def __call__(self, front):
        def rewritten(headers):
            return [(self.renamed.get(name, name), value) for name, value in headers]

        async def app(scope, receive, send):
            async def pass_on(message):
                await send(message | {"headers": rewritten(message.get("headers", ()))})

            path = "/nowhere" if scope["path"].startswith(self.missing) else scope["path"]
            await front(scope | {"path": path, "headers": rewritten(scope["headers"])}, receive, pass_on)

        return app


@pytest.fixture(scope="module")
def stack():
    gateway = Gateway()
    with LocalStack(wrap_front=gateway) as running:
        running.gateway = gateway
        yield running


@pytest.fixture(autouse=True)
def mended(stack):
    stack.gateway.renamed, stack.gateway.missing, stack.aws.interceptor = {}, (), None


def doctor(url, token=None):
    result = CliRunner().invoke(app, ["doctor", url], env={"WICKETGATE_TOKEN": token}, catch_exceptions=False)
    assert result.exit_code == ("FAIL" in result.output)
    assert result.output.count("Fix:") >= result.output.count("FAIL") + result.output.count("warn")
    assert token is None or token not in result.output
    return result.output


def test_a_sound_deployment_passes_every_check(stack, tmp_path):
    output = operator_of(stack, tmp_path)("doctor")
    assert {line.split()[0] for line in output.splitlines()} == {"ok"}
    for expected in (
        "Protocol 2026-07-28",
        "Protocol 2025-11-25",
        "PKCE",
        *(f"Family {name}" for name in ("entra", "disco", "vault", "calendar", "audit")),
    ):
        assert expected in output
    assert "need a token" in doctor(f"{stack.url}/")


@pytest.mark.parametrize(
    ("renamed", "missing", "expected"),
    [
        ({b"www-authenticate": b"x-amzn-remapped-www-authenticate"}, (), "The gateway renamed WWW-Authenticate"),
        ({b"www-authenticate": b"x-dropped"}, (), "Remove any authorizer"),
        ({b"authorization": b"x-dropped"}, (), "pass the Authorization header on"),
        ({b"mcp-method": b"x-dropped"}, (), "pass the Mcp-*"),
        ({b"origin": b"x-dropped"}, (), "pass the Origin header on"),
        ({}, ("/.well-known",), "must pass /.well-known/* through"),
        ({}, ("/.well-known/oauth-authorization-server",), "Discover may need it"),
        ({}, ("/mcp",), "gets 404, not 401"),
        ({}, ("/",), "not as Wicketgate does"),
    ],
)
def test_a_broken_gateway_is_named(stack, renamed, missing, expected):
    stack.gateway.renamed, stack.gateway.missing = renamed, missing
    assert expected in doctor(stack.url, stack.signer.token())


def test_a_wrong_url_is_named(stack):
    assert "does not accept this host name" in doctor(stack.url.replace("127.0.0.1", "localhost"))
    assert "base path" in doctor(stack.url.replace("/mcp", "/prod/mcp"))
    with listen(0) as closed:
        port = closed.getsockname()[1]
    assert "cannot be reached" in doctor(f"http://127.0.0.1:{port}/mcp")


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"aud": "other"}, "list the token's audience"),
        ({"exp": int(time.time()) - 99}, "Get a new token"),
        ({"token_use": "id"}, "Send the access token"),
        ({"scope": ""}, "wicketgate explain"),
    ],
)
def test_a_wrong_token_is_named(stack, claims, expected):
    assert expected in doctor(stack.url, stack.signer.token(**claims))


def test_a_failing_log_and_a_missing_login_are_named(stack):
    fail_table(stack, "audit_log")
    assert "The audit table cannot be written" in doctor(stack.url, stack.signer.token())
    stack.aws.interceptor = None
    StoredSecret(stack.clients, stack.settings.resources["disco_login"]).write({})
    stack.restart("disco")
    assert "wicketgate disco login" in doctor(stack.url, stack.signer.token())


def test_an_issuer_without_its_slash_a_pool_without_pkce_and_a_second_host_name_are_named():
    issuer = Flask(__name__)
    with serve_wsgi(issuer) as url:
        issuer.get("/app/.well-known/openid-configuration")(lambda: {"issuer": f"{url}/app/"})
        with listen(0) as free:
            port = free.getsockname()[1]
        document = {"issuers": {"own": {"url": f"{url}/app"}}, "cognito": {"own_metadata": False}}
        with LocalStack(
            Config.parse(document | {"server": {"allowed_hosts": [f"localhost:{port}"]}}), port=port
        ) as stack:
            output = doctor(stack.url)
            assert "clients will reject it here" in doctor(f"http://localhost:{port}/mcp")
    assert f'Set url = "{url}/app/"' in output and "cognito.own_metadata = true" in output


def test_explain_agrees_with_the_front_and_says_why(stack, tmp_path):
    from tests.support.agent import Agent

    wicketgate, token = operator_of(stack, tmp_path), stack.signer.token("bo", ["entra:read", "secrets:read"])
    output = wicketgate("explain", "--token", token)
    with Agent(stack.url, token) as agent:
        assert sorted(output.partition("Allowed")[2].partition("Refused")[0].split()) == [
            tool.name for tool in agent.tools()
        ]
    assert "disco:read is granted, but the token lacks it" in output
    wicketgate("suspend", "--subject", "bo")
    assert "every call gets SUSPENDED" in wicketgate("explain", "--subject", "cognito:bo")
    with pytest.raises(OperatorError, match="aud does not name"):
        wicketgate("explain", "--token", stack.signer.token(aud="other"))


def test_explain_reads_a_config_that_is_not_deployed(tmp_path):
    (tmp_path / "w.toml").write_text('grants = [{ group = "agents", scopes = ["entra:read"] }]')

    def explain(*options):
        return (
            CliRunner()
            .invoke(app, ["explain", "--config", str(tmp_path / "w.toml"), "--subject", "bo", *options])
            .output
        )

    assert "does not: it is for issuer cognito and group agents" in explain() and "Allowed" not in explain()
    member = explain("--group", "agents")
    assert "Allowed" in member and "no matching grant gives admin:audit:read" in member and "disco is not set" in member
