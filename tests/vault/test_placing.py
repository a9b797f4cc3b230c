"""Where the vault puts a value, and what it refuses to put around one."""

import base64
import json

import pytest
from werkzeug import Request

from harness.operator import audit_records
from wicketgate.errors import OperatorError
from wicketgate.outbound import Response

PROXY, URL, VALUE = "vault_http_proxy", "https://api.example.com/v1/me", "k3y:Zq/8+vT1&x=Lm4Rw7"


def as_werkzeug_reads(sent):
    path, _, query = sent.target.partition("?")
    return Request.from_values(path=path, query_string=query, headers=sent.headers, data=sent.body)


@pytest.fixture(scope="module")
def secret(put):
    return put("--method", "GET", "--method", "POST")


@pytest.mark.parametrize(
    ("options", "read", "expected"),
    [
        ([], lambda request: request.authorization.to_header(), f"Bearer {VALUE}"),
        (["--header", "X-Api-Key"], lambda request: request.headers["x-api-key"], VALUE),
        (["--template", "Token token={}"], lambda request: request.headers["authorization"], f"Token token={VALUE}"),
        (["--header", "X-Key", "--template", "v1 {}"], lambda request: request.headers["x-key"], f"v1 {VALUE}"),
        (
            ["--basic-user", "ci"],
            lambda request: dict(request.authorization.parameters),
            {"username": "ci", "password": VALUE},
        ),
        (["--basic-user", "{}"], lambda request: request.authorization.username, "k3y"),
        (["--in-query", "key"], lambda request: list(request.args.items()), [("key", VALUE), ("page", "2")]),
        (["--in-path", "/bot{}"], lambda request: request.path, f"/bot{VALUE}/v1/me"),
    ],
    ids=["default", "header", "template", "header and template", "basic", "basic name", "query", "path"],
)
def test_the_policy_places_a_credential_that_the_agent_only_names(stack, agent, put, options, read, expected):
    secret = put(*options, value=VALUE)
    for reference in (secret.name, secret.id, secret.handle):
        result = agent.call(PROXY, url=f"{URL}?page=2", credential=reference)
        assert read(as_werkzeug_reads(stack.internet.sent.pop())) == expected
        assert "Lm4Rw7" not in json.dumps(result)


def test_a_lease_works_as_the_credential_and_a_name_does_not_get_around_one(agent, put):
    secret = put("--require-lease")
    assert agent.error(PROXY, url=URL, credential=secret.name).startswith("LEASE_REQUIRED")
    lease = agent.call("vault_lease_secret", secretId=secret.id)
    assert [agent.call(PROXY, url=URL, credential=lease[key])["status"] for key in ("handle", "leaseId")] == [200, 200]


def test_a_value_that_was_stored_with_its_scheme_gets_no_second_one(stack, agent, put):
    agent.call(PROXY, url=URL, credential=put(value="Bearer a1b2c3d4e5f6").name)
    assert stack.internet.sent[0].headers["authorization"] == "Bearer a1b2c3d4e5f6"


def test_a_webhook_is_called_at_exactly_its_path(stack, agent, put):
    secret = put("--in-path", "/services/{}", value="T01/B02/c3d4e5f6")
    agent.call(PROXY, url="https://api.example.com", credential=secret.name)
    assert stack.internet.sent[0].target == "/services/T01/B02/c3d4e5f6"
    assert "c3d4e5f6" not in json.dumps(audit_records(stack))


@pytest.mark.parametrize("text", ["Bearer {}", "bearer {}", "token {}", "SSWS {}", "{}"])
def test_a_handle_works_alone_or_after_a_well_known_scheme(stack, agent, secret, text):
    agent.call(PROXY, url=URL, headers={"Authorization": text.format(secret.handle)})
    assert stack.internet.sent[0].headers["authorization"] == text.format(secret.value)


@pytest.mark.parametrize(
    "text",
    [
        "Bearer " + "." * 54 + "{}",
        "{} x",
        "Bearer  {}",
        "Bearer\t{}",
        " {}",
        "Bearer {},",
        "Bearer{}",
        "a" * 40 + " {}",
    ],
)
def test_other_text_around_a_handle_is_refused_before_sending(stack, agent, secret, text):
    error = agent.error(PROXY, url=URL, headers={"Authorization": text.format(secret.handle)})
    assert error.startswith("POLICY_DENIED") and "--template" in error
    assert stack.internet.sent == []


def test_the_template_that_a_refusal_names_allows_the_request(stack, agent, put, wicketgate):
    secret = put()
    headers = {"Authorization": f"Token token={secret.handle}"}
    assert agent.error(PROXY, url=URL, headers=headers).endswith(f"policy {secret.id} --template 'Token token={{}}'")
    wicketgate("vault", "policy", secret.id, "--template", "Token token={}")
    agent.call(PROXY, url=URL, headers=headers)
    assert stack.internet.sent[0].headers["authorization"] == f"Token token={secret.value}"
    for other in ({"headers": secret.bearer}, {"basicAuth": {"username": "ci", "password": secret.handle}}):
        assert agent.error(PROXY, url=URL, **other).startswith("POLICY_DENIED")


@pytest.mark.parametrize(
    ("username", "password"),
    [
        ("." * 54, "H"),
        ("a" * 200, "H"),
        ("a:b", "H"),
        ("a\u00e9", "H"),
        ("ci", "..H"),
        ("H.", ""),
        ("H", "x y"),
        ("a", "b"),
    ],
)
def test_padding_in_basic_credentials_is_refused(stack, agent, secret, username, password):
    basic = {"username": username.replace("H", secret.handle), "password": password.replace("H", secret.handle)}
    assert agent.error(PROXY, url=URL, basicAuth=basic).startswith(("POLICY_DENIED", "INVALID_ARGUMENT"))
    assert stack.internet.sent == []


def test_the_agents_half_of_a_basic_pair_is_never_masked(stack, agent, secret):
    """It could be a guess at what follows the value."""
    stack.internet.respond = lambda request: Response(200, "OK", [], b"Zq8vT1xLm4Rw7Kd2Ys5B")
    basic = {"username": "Zq8vT1xLm4Rw7Kd2Ys5B", "password": secret.handle}
    assert agent.call(PROXY, url=URL, basicAuth=basic)["body"] == "Zq8vT1xLm4Rw7Kd2Ys5B"


def test_only_an_encoded_pair_can_follow_the_scheme_basic(stack, agent, put, secret):
    assert "only the base64" in agent.error(PROXY, url=URL, headers={"Authorization": f"basic {secret.handle}"})
    agent.call(PROXY, url=URL, headers={"Authorization": f"Basic {put(value='Y2k6WnE4dlQxeExtNA==').handle}"})
    assert len(stack.internet.sent) == 1


def test_a_read_cannot_ask_whether_it_has_guessed_the_replys_digest(stack, agent, secret):
    for name in ("If-None-Match", "If_Match"):
        assert "a read cannot have" in agent.error(PROXY, url=URL, credential=secret.name, headers={name: '"a"'})
    agent.call(PROXY, url=URL, method="POST", credential=secret.name, headers={"If-Match": '"a"'})
    assert len(stack.internet.sent) == 1


def test_a_policy_with_a_basic_user_allows_no_other(stack, agent, put):
    secret = put("--basic-user", "build agent")
    assert "--basic-user ci" in agent.error(PROXY, url=URL, basicAuth={"username": "ci", "password": secret.handle})
    agent.call(PROXY, url=URL, basicAuth={"username": "build agent", "password": secret.handle})
    (sent,) = stack.internet.sent
    assert base64.b64decode(sent.headers["authorization"][6:]).decode() == f"build agent:{secret.value}"


def test_a_call_has_a_credential_or_handles_and_never_both(stack, agent, put, secret):
    keyed = put("--header", "X-Key")
    for more, cause in (
        ({"headers": secret.bearer}, "not both"),
        ({"basicAuth": {"username": "a", "password": "b"}}, "not both"),
        ({"headers": {"X_Key": "mine"}}, "leave out the header x-key"),
        ({"headers": {"Authorization": "Bearer mine"}}, "leave out the header authorization"),
    ):
        assert cause in agent.error(PROXY, url=URL, credential=keyed.name, **more)
    assert "leave out" in agent.error(PROXY, url=URL, headers={"X-Key": keyed.handle, "Authorization": "Bearer mine"})
    assert stack.internet.sent == []


@pytest.mark.parametrize("options", [("--in-query", "key"), ("--in-path", "/bot{}")])
def test_a_secret_for_the_url_cannot_be_put_in_a_header(stack, agent, put, options):
    secret = put(*options)
    for placed in ({"headers": secret.bearer}, {"basicAuth": {"username": "a", "password": secret.handle}}):
        assert "works only as `credential`" in agent.error(PROXY, url=URL, **placed)
    assert stack.internet.sent == []


def test_a_request_that_has_the_parameter_in_any_spelling_is_refused(stack, agent, put):
    name = put("--in-query", "api_key", "--method", "GET", "--method", "POST").name
    for query in ("api_key=1", "a=1&API%5Fkey", "a=1;api_key=1", "api.key=1", "api_key[]=1", "+api_key=1"):
        assert "adds the parameter" in agent.error(PROXY, url=f"{URL}?{query}", credential=name)
    assert "adds the parameter" in agent.error(PROXY, url=URL, method="POST", body="a=1&api_key=2", credential=name)
    assert stack.internet.sent == []


def test_no_path_leads_out_from_under_a_value(stack, agent, put):
    name = put("--in-path", "/bot{}").name
    for path in ("/../x", "/a/%2e%2e/x", "/./x", "//x", "/a%2fb"):
        assert "dot segments" in agent.error(PROXY, url=f"https://api.example.com{path}", credential=name)
    assert stack.internet.sent == []


def test_no_compression_is_asked_for(stack, agent, secret):
    agent.call(PROXY, url=URL, credential=secret.name)
    assert stack.internet.sent[0].headers["accept-encoding"] == "identity"


@pytest.mark.parametrize(
    "body",
    [
        '{"body":"Rename the \\"get\\" method"}',
        "What does .method= do?",
        {"a": {"_method": 1}, "b": "&_method=x"},
        [1, "é"],
    ],
)
def test_ordinary_bodies_are_sent_and_an_object_goes_as_json(stack, agent, secret, body):
    agent.call(PROXY, url=URL, method="POST", credential=secret.name, body=body)
    received = as_werkzeug_reads(stack.internet.sent[0])
    assert (received.get_data(as_text=True) if isinstance(body, str) else received.get_json()) == body


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        (None, "a=1&%5Fmethod=DELETE"),
        (None, {"_method": "DELETE"}),
        ("application/json", '{"\\u005fmethod": "DELETE"}'),
        ("application/x-www-form-urlencoded", {"a": "&_method=DELETE&"}),
        (
            "multipart/form-data; boundary=b",
            '--b\r\nContent-Disposition: form-data; name="_method"\r\n\r\nPUT\r\n--b--',
        ),
    ],
)
def test_a_body_that_overrides_the_method_is_refused(stack, agent, secret, content_type, body):
    headers = {"Content-Type": content_type} if content_type else {}
    error = agent.error(PROXY, url=URL, method="POST", credential=secret.name, headers=headers, body=body)
    assert "overrides the method" in error and stack.internet.sent == []


def test_of_a_refused_url_only_the_host_is_recorded(stack, agent, secret):
    for refused in ({"credential": secret.name}, {"credential": "none-such"}, {"headers": {"Host": "x"}}):
        agent.error(PROXY, url="https://hooks.example.org/services/T0/webhook-secret", **refused)
        assert audit_records(stack)[-1]["targets"][0] == "destination:GET https://hooks.example.org"
    assert "webhook-secret" not in json.dumps(audit_records(stack))


def test_a_new_form_takes_the_place_of_the_old_one(put, wicketgate):
    name = put("--header", "X-Key", "--template", "v1 {}").name
    assert "sent as ?key=VALUE" in wicketgate("vault", "policy", name, "--in-query", "key")
    assert "sent as X-Other: VALUE" in wicketgate("vault", "policy", name, "--header", "X-Other")
    assert "sent as X-Other: v2 VALUE" in wicketgate("vault", "policy", name, "--template", "v2 {}")
    assert "sent as X-Other: VALUE" in wicketgate("vault", "policy", name, "--template", "none")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--template", "Bearer"], "{} once"),
        (["--template", "a\n{}"], "one short line"),
        (["--in-path", "bot{}"], "start of a path"),
        (["--in-path", "/../{}"], "start of a path"),
        (["--basic-user", "a:b"], "without a colon"),
        (["--in-query", "key", "--basic-user", "ci"], "exclude each other"),
        (["--in-query", "key", "--header", "X-Key"], "takes no header"),
    ],
)
def test_a_form_that_cannot_work_is_refused_with_its_cause(put, options, cause):
    with pytest.raises(OperatorError, match=cause):
        put(*options)
