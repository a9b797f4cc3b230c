import json

import pytest

from tests.support import wire
from tests.support.agent import Agent
from tests.support.probe import PROBE
from wicketgate.config.loading import parse_config
from wicketgate_cli.local.aws import aws_error
from wicketgate_cli.local.stack import LocalStack
from wicketgate_front.endpoint import LARGEST_BODY_BYTES

CONFIG = """
[server]
allowed_origins = ["https://app.example.com"]
allowed_hosts = ["mcp.example.com"]

[[grants]]
everyone = true
scopes = ["entra:read"]
"""


@pytest.fixture(scope="module")
def stack():
    with LocalStack(parse_config(CONFIG), extra_families=[PROBE]) as running:
        yield running


@pytest.fixture
def token(stack):
    yield stack.signer.token()
    stack.aws.interceptor = None


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_both_eras_list_and_call(stack, token, mode, version):
    with Agent(stack.url, token, mode=mode) as agent:
        assert agent.protocol_version == version
        names = [tool.name for tool in agent.tools()]
        result = agent.result("probe_echo", {"text": "é"})
    assert "probe_echo" in names and names == sorted(names)
    assert result.structured_content == {
        "arguments": {"text": "é"},
        "caller": "cognito:dev",
        "client": "wicketgate-dev",
    }
    assert json.loads(result.content[0].text) == result.structured_content


@pytest.mark.parametrize("version", ["2025-03-26", "2025-06-18", "2025-11-25"])
def test_older_handshakes_get_their_version_and_no_session(stack, token, version):
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    response = wire.http.post(f"{stack.url}/", json=body, headers=headers)
    assert response.json()["result"]["protocolVersion"] == version
    assert "mcp-session-id" not in response.headers
    notified = wire.http.post(stack.url, json={"jsonrpc": "2.0", "method": "notifications/x"}, headers=headers)
    assert (notified.status_code, notified.content) == (202, b"")


def test_connecting_makes_no_aws_call_and_the_list_is_private(stack, token):
    seen = []
    stack.aws.interceptor = lambda request, serve: seen.append(request) or serve()
    with Agent(stack.url, token) as agent:
        agent.tools()
        assert wire.post(stack.url, token).json()["result"]["cacheScope"] == "private"
        assert wire.call(stack.url, None, "probe_echo").status_code == 401
        assert seen == []
        agent.call("probe_echo")
    assert seen
    assert not any(token.encode() in request.body for request in seen)


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_there_is_no_stream_and_no_session_to_end(stack, token, method):
    assert wire.http.request(method, stack.url, headers=wire.headers(token)).status_code == 405
    assert wire.http.request(method, stack.url).status_code == 401


def test_listening_is_refused_rather_than_held_open(stack, token):
    response = wire.post(stack.url, token, "subscriptions/listen", notifications={"toolsListChanged": True})
    assert response.json()["error"]["code"] == -32601


@pytest.mark.parametrize("version", [wire.MODERN, "2025-06-18"])
@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"not json", -32700),
        (b"", -32700),
        (b"\xff\xfe{}", -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"a":"\\ud800"}}', -32700),
        (b"[" * 100_000, -32700),
        (json.dumps([wire.message()]).encode(), -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":7}', -32600),
        (b"null", -32600),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_body_is_a_400(stack, token, version, body, code):
    response = wire.http.post(stack.url, content=body, headers=wire.headers(token) | {"MCP-Protocol-Version": version})
    assert (response.status_code, response.json()["error"]["code"]) == (400, code)


def test_a_body_past_the_limit_is_a_413(stack, token):
    assert wire.call(stack.url, token, "probe_echo", text="x" * LARGEST_BODY_BYTES).status_code == 413


def test_an_unknown_tool_is_a_protocol_error(stack, token):
    assert wire.call(stack.url, token, "nothing").json()["error"] == {
        "code": -32602,
        "message": "Unknown tool: nothing",
    }


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"count": "three"}, "count: Input should be a valid integer"),
        ({"count": 2.5}, "count: Input should be a valid integer"),
        ({"count": True}, "count: Input should be a valid integer"),
        ({"txet": "a"}, "txet: is not known (did you mean text?)"),
        ({"points": [{"x": 1}, {"x": 1, "y": 2}]}, "points[1].y: is not known"),
        ({"point": "{broken"}, "point: Input should be an object"),
        ({"point": {"x": None}}, "point.x: Input should be a valid integer"),
        ({"anything": nested(100)}, "nested more than 64 levels"),
        ({"anything": json.dumps(nested(100))}, "nested more than 64 levels"),
        ({"anything": [0] * 150_000}, "more than 150,000 values"),
        ({"points": [7] * 50}, "and 40 more"),
    ],
)
def test_bad_arguments_are_named(agent, arguments, expected):
    error = agent.error("probe_echo", **arguments)
    assert error.startswith("INVALID_ARGUMENT: ") and expected in error


def test_what_clients_do_to_arguments_is_undone(agent):
    sent = {"point": '{"x": 1}', "points": '["{\\"x\\": 2.0}"]', "count": 2.0, "anything": None, "text": '{"x": 1}'}
    expected = {"point": {"x": 1}, "points": [{"x": 2}], "count": 2, "text": '{"x": 1}'}
    assert agent.call("probe_echo", **sent)["arguments"] == expected


@pytest.mark.parametrize("text", ["hunter2-in-a-message", ""])
def test_a_crash_or_a_misshapen_result_shows_nothing_of_itself(agent, caplog, text):
    result = agent.result("probe_crash", {"text": text})
    assert result.is_error and result.structured_content is None
    assert result.content[0].text.startswith("INTERNAL_ERROR: ")
    assert "probe_crash" in caplog.text
    assert "hunter2" not in result.content[0].text + caplog.text


def test_a_throttled_family_is_tried_once_and_reported_as_not_run(stack, agent, token):
    invoked = []

    def throttle(request, serve):
        if request.operation != "Invoke":
            return serve()
        invoked.append(request)
        return aws_error("TooManyRequestsException", 429)

    stack.aws.interceptor = throttle
    assert "nothing ran" in agent.error("probe_echo")
    assert len(invoked) == 1


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "evil.example", 421),
        ("Host", "127.0.0.1", 421),
        ("Host", "mcp.example.com.evil.example", 421),
        ("Host", "MCP.example.com", 200),
        ("Origin", "https://evil.example", 403),
        ("Origin", "null", 403),
        ("Origin", "http://app.example.com", 403),
        ("Origin", "https://app.example.com", 200),
    ],
)
def test_host_and_origin_must_match_exactly(stack, token, header, value, status):
    assert wire.post(stack.url, token, extra_headers={header: value}).status_code == status


def test_a_listed_origin_can_read_the_challenge(stack):
    origin = {"Origin": "https://app.example.com"}
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,mcp-method"}
    assert wire.http.options(stack.url, headers=origin | asked).status_code == 200
    assert (
        wire.post(stack.url, None, extra_headers=origin).headers["access-control-expose-headers"] == "WWW-Authenticate"
    )


def test_health_needs_no_token(stack):
    assert wire.http.get(f"{stack.settings.origin}/healthz").json() == {"status": "ok"}


def test_all_the_arguments_may_come_as_one_string(stack, token):
    response = wire.post(stack.url, token, "tools/call", name="probe_echo", arguments='{"count": 1}')
    assert response.json()["result"]["structuredContent"]["arguments"] == {"count": 1}


def test_arguments_that_outgrow_lambdas_limit_are_refused_by_name(stack, token):
    numbers = "[" + ",".join(["1e15"] * 145_000 + [f'"{"x" * 3_400_000}"']) + "]"
    response = wire.call(stack.url, token, "probe_echo", anything=f'{{"a": {numbers}}}')
    assert "more than 6 MB" in wire.text_of(response)


def test_a_family_runs_nothing_that_arrives_late(stack, agent, token):
    events = []
    stack.aws.interceptor = lambda request, serve: events.append(request) or serve()
    agent.call("probe_echo")
    event = next(json.loads(request.body) for request in events if request.operation == "Invoke")
    assert "result" in stack.aws.functions["probe"](event)
    assert "nothing ran" in stack.aws.functions["probe"](event | {"deadline": 1})["error"]["message"]
