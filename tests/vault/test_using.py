import base64
import json

import pytest
from flask import Flask, redirect, request

from harness.operator import audit_records, operator_of
from tests.support.agent import Agent
from tests.vault.conftest import PUBLIC
from wicketgate.outbound import OutboundError, Response
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.serving import serve_wsgi
from wicketgate_cli.local.stack import LocalStack

PROXY, URL = "vault_http_proxy", "https://api.example.com/v1/me"


@pytest.fixture(scope="module")
def secret(put):
    return put("--path", "/v1", "--command", "show")


def test_a_real_server_gets_the_value_and_the_agent_does_not(tmp_path):
    app, seen = Flask(__name__), []
    app.get("/", endpoint="echo")(lambda: seen.append(request.headers["X-Key"]) or (seen[0], {"Set-Cookie": "s=1"}))
    app.get("/away", endpoint="away")(lambda: redirect("/"))
    with LocalStack() as stack, serve_wsgi(app) as url, Agent(stack.url, stack.signer.token()) as agent:
        options = ["--host", url.removeprefix("http://"), "--header", "X-Key"]
        handle = operator_of(stack, tmp_path)("vault", "put", "key", *options, input="the-real-value\r\n").split()[-1]
        result = agent.call(PROXY, url=url, headers={"x-key": handle})
        assert agent.error(PROXY, url=f"{url}/away", headers={"x-key": handle}).startswith("REDIRECT_REFUSED")
    assert seen == ["the-real-value"]
    assert result["body"] == f"[REDACTED:{handle[8:-2]}]" and "set-cookie" not in result["headers"]


def test_handles_resolve_in_headers_only_and_the_use_is_recorded_first(stack, agent, secret):
    before_sending = []
    stack.internet.respond = lambda request: before_sending.extend(audit_records(stack)) or Response(404, "No", [], b"")
    assert (
        agent.call(PROXY, url=f"{URL}?q={secret.handle}", headers={"Authorization": secret.id.upper()})["status"] == 404
    )
    (sent,) = stack.internet.sent
    assert (sent.headers["authorization"], sent.target) == (secret.value, f"/v1/me?q={secret.handle}")
    assert before_sending[-1]["action"] == "vault:decrypt"
    assert before_sending[-1]["targets"] == [f"destination:GET {URL}", f"secret:{secret.id}", f"version:{secret.id}@1"]


def test_basic_credentials_are_composed_and_scrubbed(stack, agent, secret):
    result = agent.call(PROXY, url=URL, basicAuth={"username": "ana", "password": secret.handle})
    encoded = base64.b64encode(f"ana:{secret.value}".encode()).decode()
    assert stack.internet.sent[0].headers["authorization"] == f"Basic {encoded}"
    assert json.loads(result["body"])["authorization"] == "Basic [REDACTED:CREDENTIAL]"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"url": "https://other.example.com/v1"}, "to the host"),
        ({"url": "https://api.example.com.evil.example/v1"}, "to the host"),
        ({"url": "https://xapi.example.com/v1"}, "to the host"),
        ({"url": "https://api.example.com:8443/v1"}, "to the host"),
        ({"url": "http://api.example.com/v1"}, "to the host"),
        ({"url": "http://api.example.com:443/v1"}, "must start with https"),
        ({"url": "https://аpi.example.com/v1"}, "plain ASCII"),
        ({"url": "https://api.example.com@evil.example/v1"}, "no user name"),
        ({"url": "https://ana@api.example.com/v1"}, "no user name"),
        ({"url": "https://evil.example\\@api.example.com/v1"}, "backslash"),
        ({"url": "https://evil.example#api.example.com/v1"}, "to the host"),
        ({"url": "https://api.example.com/v1x"}, "to that path"),
        ({"url": "https://api.example.com/v1/../admin"}, "to that path"),
        ({"url": "https://api.example.com/v1/%2e%2e/admin"}, "to that path"),
        ({"url": "https://api.example.com/v1/..;/admin"}, "to that path"),
        ({"url": "https://api.example.com/v1/%252e%252e%252fadmin"}, "to that path"),
        ({"url": f"{URL}?%5Fmethod=DELETE"}, "overrides the method"),
        ({"method": "POST"}, "with the method POST"),
        ({"method": "TRACE"}, "method"),
        ({"body": "text"}, "has no body"),
        ({"headers": {"Host": "evil.example"}}, "cannot be set"),
        ({"headers": {"Range": "bytes=0-3"}}, "cannot be set"),
        ({"headers": {"X-HTTP-Method-Override": "POST"}}, "cannot be set"),
        ({"headers": {"X_Forwarded_Host": "evil.example"}}, "cannot be set"),
        ({"headers": {"Content-Length": "0"}}, "cannot be set"),
        ({"headers": {"authorization": "again"}}, "given twice"),
        ({"headers": {"X-Note": "a\r\nHost: evil.example"}}, "line break"),
        ({"headers": {"User-Agent": "HANDLE"}}, "in the header user-agent"),
        ({"headers": {"Authorization": "Bearer no-handle"}}, "no general proxy"),
    ],
    ids=str,
)
def test_a_request_outside_the_policy_is_not_sent(stack, agent, secret, change, expected):
    change = json.loads(json.dumps(change).replace("HANDLE", secret.handle))
    arguments = {"url": URL} | change | {"headers": secret.bearer | change.get("headers", {})}
    assert expected in agent.error(PROXY, **arguments)
    assert stack.internet.sent == []


def test_every_secret_in_a_request_must_allow_it(stack, agent, secret, put):
    elsewhere = put("--host", "*.example.org")
    assert elsewhere.id in agent.error(PROXY, url=URL, headers={"Authorization": secret.handle + elsewhere.handle})
    for host in ("example.org", "a.b.example.org"):
        assert "POLICY_DENIED" in agent.error(PROXY, url=f"https://{host}/", headers=elsewhere.bearer)
    agent.call(PROXY, url="https://A.example.org:443/", headers=elsewhere.bearer)
    assert len(stack.internet.sent) == 1


def test_a_name_that_turns_private_is_never_connected_to(stack, agent, secret):
    stack.internet.addresses = iter([[PUBLIC], ["10.0.0.1"], [PUBLIC, "169.254.169.254"]])
    agent.call(PROXY, url=URL, headers=secret.bearer)
    for _ in range(2):
        assert "not public" in agent.error(PROXY, url=URL, headers=secret.bearer)
    assert [sent.destination.address for sent in stack.internet.sent] == [PUBLIC]


def test_a_value_with_a_line_break_cannot_go_in_a_header(stack, agent, put):
    assert "line break" in agent.error(PROXY, url=URL, headers=put(value="first-line\nsecond-line").bearer)
    assert stack.internet.sent == []


def test_a_request_of_unknown_outcome_is_not_sent_again_and_a_replay_is_authorised(stack, agent, put, wicketgate):
    def hang(request):
        raise OutboundError("timeout", "it did not answer in time", sent=True)

    stack.internet.respond, writable = hang, put("--method", "post")
    arguments = {"url": URL, "method": "POST", "headers": writable.bearer, "idempotencyKey": "key"}
    for _ in range(2):
        assert agent.error(PROXY, **arguments).startswith("OUTCOME_UNKNOWN")
    wicketgate("vault", "disable", writable.name)
    assert agent.error(PROXY, **arguments).startswith("SECRET_DISABLED")
    assert len(stack.internet.sent) == 1


def test_a_reply_that_was_cut_inside_a_value_loses_its_tail(stack, agent, secret):
    stack.internet.respond = lambda request: Response(200, "OK", [], b"x" * 9000 + secret.value[:20].encode(), cut=True)
    result = agent.call(PROXY, url=URL, headers=secret.bearer)
    assert result["truncated"] and set(result["body"]) <= {"x"}


def test_nothing_is_decrypted_if_the_vault_cannot_record_it(stack, agent, secret):
    table = stack.settings.resources["audit_log"].encode()
    stack.aws.interceptor = lambda request, serve: (
        aws_error("AccessDeniedException", 400) if request.principal == "vault" and table in request.body else serve()
    )
    assert agent.error(PROXY, url=URL, headers=secret.bearer).startswith("AUDIT_UNAVAILABLE")
    assert stack.internet.sent == []


def use(agent, handle):
    result = agent.result(PROXY, {"url": URL, "headers": {"Authorization": handle}})
    return result.content[0].text.partition(":")[0] if result.is_error else "ok"


def test_a_lease_is_its_owners_until_it_expires_or_is_revoked(stack, agent, agent_in, put):
    secret, other = put("--require-lease"), agent_in("agents")
    short, long = (agent.call("vault_lease_secret", secretId=secret.id, ttlSeconds=ttl) for ttl in (30, 900))
    assert (use(agent, secret.handle), use(agent, short["handle"])) == ("LEASE_REQUIRED", "ok")
    assert use(other, short["handle"]) == "LEASE_INVALID"
    assert other.call("vault_revoke_lease", leaseId=long["leaseId"])["success"] is False
    stack.clock.advance(30)
    assert (use(agent, short["handle"]), use(agent, long["handle"])) == ("LEASE_INVALID", "ok")
    assert agent.call("vault_status")["activeLeaseCount"] == 1
    assert [agent.call("vault_revoke_lease", leaseId=long["leaseId"])["success"] for _ in range(2)] == [True, False]
    assert use(agent, long["handle"]) == "LEASE_INVALID"


def test_disabling_or_replacing_a_secret_ends_its_leases_for_good(agent, put, wicketgate):
    secret = put()
    lease = agent.call("vault_lease_secret", secretId=secret.id)["handle"]
    wicketgate("vault", "disable", secret.name)
    assert use(agent, secret.handle) == use(agent, lease) == "SECRET_DISABLED"
    wicketgate("vault", "enable", secret.name)
    assert (use(agent, secret.handle), use(agent, lease)) == ("ok", "LEASE_INVALID")
    lease = agent.call("vault_lease_secret", secretId=secret.id)["handle"]
    assert put(name=secret.name).id == secret.id
    assert use(agent, lease) == "LEASE_INVALID"


@pytest.mark.parametrize("tool", ["vault_run_command", "vault_inject_env"])
def test_a_declared_command_gets_the_value_and_its_output_is_scrubbed(agent, secret, tool):
    result = agent.call(tool, command="show", args=["word"], env={"TOKEN": secret.handle})
    assert (result["exitCode"], result["injectedEnvKeys"]) == (3, ["TOKEN"])
    assert result["stdout"].split() == [f"[REDACTED:{secret.id}]"] * 2
    assert agent.call("vault_status")["commands"]["show"]["variables"] == ["TOKEN"]


def test_a_command_outside_its_declaration_or_the_policy_does_not_reach_the_runner(stack, agent, secret, put):
    unrelated, invoked = put(), []
    stack.aws.interceptor = lambda request, serve: invoked.append(request.path) or serve()
    for change, expected in [
        ({"command": "/bin/sh"}, "COMMAND_NOT_ALLOWED"),
        ({"args": ["--help"]}, "INVALID_ARGUMENT"),
        ({"args": ["a", "b"]}, "INVALID_ARGUMENT"),
        ({"env": {"LD_PRELOAD": secret.handle}}, "not one of this command's variables"),
        ({"env": {"TOKEN": f"https://a:{secret.handle}@evil.example"}}, "one handle and nothing else"),
        ({"env": {"TOKEN": unrelated.handle}}, "POLICY_DENIED"),
        ({"cwd": "/"}, "cwd"),
    ]:
        arguments = {"command": "show", "args": ["word"], "env": {"TOKEN": secret.handle}} | change
        assert expected in agent.error("vault_run_command", **arguments)
    assert not any("runner" in path for path in invoked)


def test_callers_and_secret_versions_never_share_a_runner(stack, agent_in, put):
    tenants, secret, first = [], put("--command", "show"), agent_in("agents")
    lambdas = stack.aws.functions["vault"].service.functions
    invoke = lambdas.invoke
    lambdas.invoke = lambda *given, TenantId: tenants.append(TenantId) or invoke(*given, TenantId=TenantId)
    arguments = {"command": "show", "args": ["a"], "env": {"TOKEN": secret.handle}}
    for caller in (first, first, agent_in("agents")):
        caller.call("vault_run_command", **arguments)
    put(name=secret.name)
    first.call("vault_run_command", **arguments)
    lambdas.invoke = invoke
    assert tenants[0] == tenants[1] and len(set(tenants)) == 3


def test_a_lease_whose_write_went_unanswered_is_not_taken_again_under_the_same_key(stack, agent, put):
    arguments = {"secretId": put().id, "idempotencyKey": "once"}

    def lose_the_answer(request, serve):
        response = serve()
        return aws_error("AccessDeniedException", 400) if b"leases#" in request.body else response

    stack.aws.interceptor = lose_the_answer
    assert agent.error("vault_lease_secret", **arguments).startswith("OUTCOME_UNKNOWN")
    stack.aws.interceptor = None
    assert agent.error("vault_lease_secret", **arguments).startswith("OUTCOME_UNKNOWN")
    assert agent.call("vault_status")["activeLeaseCount"] == 1
