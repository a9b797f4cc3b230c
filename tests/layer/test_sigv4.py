import json
import logging

import pytest
from pydantic import ValidationError

from tests.support.sigv4_host import ACCESS_KEY_ID, KEYS, SECRET_KEY, SESSION_KEYS, SESSION_TOKEN, SigV4Host
from wicketgate.config.network import Network
from wicketgate.credentials.sigv4 import SigV4, check_keys, check_request, sign
from wicketgate.deadline import Deadline
from wicketgate.errors import ToolError
from wicketgate.outbound import Outbound
from wicketgate_cli.local.serving import serve_wsgi

REST = SigV4(service="execute-api", region="eu-west-1")
S3 = SigV4(service="s3", region="eu-west-1", amz_headers=["X-Amz-Meta-Note"])
LISTED = SigV4(service="sts", region="eu-west-1", actions=["Read"])
FORM = "application/x-www-form-urlencoded"


def send(host, policy, secret, method="GET", target="/", headers=None, body=None):
    with serve_wsgi(host) as url:
        check_request(policy, method, url + target, headers or {}, body)
        signed = sign(policy, secret, method, url + target, headers or {}, body)
        headers = (headers or {}) | signed.headers
        outbound = Outbound(Network(allow_loopback_http=True))
        reply = outbound.send(
            method, signed.url, headers=headers, body=body, deadline=Deadline.after(5), max_bytes=9999
        )
    return reply.status, signed


@pytest.mark.parametrize(
    ("policy", "method", "target", "headers", "body"),
    [
        (LISTED, "GET", "?Action=Read&Arn=a:b/c&Note=x+y%2b%7e&empty", {"Date": "today"}, None),
        (LISTED, "POST", "/", {"Content-Type": f"{FORM}; charset=UTF-8"}, b"Action=Read&ActionName.member.1=x"),
        (LISTED, "POST", "/", {"X-Amz-Target": "Store_2012.Read"}, b'{"action": "=x"}'),
        (LISTED, "POST", "/service/Store/operation/Read", {}, b"\xa0"),
        (REST, "DELETE", "/items/a%20b:c?b=2&a=1&a=0", {"Accept": "a,  b"}, None),
        (S3, "PUT", "/bucket/a+b//c%3d(1)", {"x-amz-meta-note": "n", "Content-Encoding": "br"}, b"Action=x"),
    ],
)
def test_a_host_accepts_the_signature_of_an_allowed_request(policy, method, target, headers, body):
    assert send(SigV4Host(policy.service), policy, KEYS, method, target, headers, body)[0] == 200


def test_the_host_refuses_another_key_region_or_service():
    assert send(SigV4Host("s3"), S3, f"{KEYS}x")[0] == 403
    assert send(SigV4Host("s3", "us-east-1"), S3, KEYS)[0] == 403
    assert send(SigV4Host("sts"), S3, KEYS)[0] == 403


@pytest.mark.parametrize("secret", [SESSION_KEYS, f'{{"Credentials": {SESSION_KEYS}}}'])
def test_a_session_token_travels_and_is_in_no_log(secret, caplog):
    caplog.set_level(logging.DEBUG)
    status, signed = send(SigV4Host("s3", session_token=SESSION_TOKEN), S3, secret)
    assert status == 200
    assert set(signed.sensitive) == {SECRET_KEY, SESSION_TOKEN, signed.headers["authorization"][-64:]}
    assert not any(value in f"{signed!r} {caplog.text}" for value in signed.sensitive)


def test_keys_may_be_stored_as_iam_prints_them():
    printed = json.dumps({"AccessKey": {"AccessKeyId": ACCESS_KEY_ID, "SecretAccessKey": SECRET_KEY, "Status": "x"}})
    assert send(SigV4Host("s3"), S3, printed)[0] == 200


@pytest.mark.parametrize("secret", ["", "planted", "planted:", "a:planted:c", "{}", '{"AccessKeyId": ["planted"]}'])
def test_without_stored_keys_nothing_is_signed(secret):
    with pytest.raises(ValueError, match="KEYID:SECRET") as raised:
        check_keys(secret)
    assert "planted" not in str(raised.value)
    with pytest.raises(ToolError, match="UPSTREAM_LOGIN_FAILED"):
        sign(REST, secret, "GET", "https://example.com/", {}, None)


@pytest.mark.parametrize("policy", [LISTED, REST])
@pytest.mark.parametrize(
    ("target", "headers", "body"),
    [
        *((f"/?{name}=Mint", {}, b"") for name in ("Action", "aCTION", "%41ction", "+Action%00", "Action.1")),
        ("/?Operation=Mint", {}, b""),
        ("/?Action=Read&Action=Mint&Action=Read", {}, b""),
        ("/?a=1;Action=Mint", {}, b""),
        ("/", {"Content-Type": FORM}, b"Action=Read&Action=Mint"),
        ("/", {"Content-Type": "application/json"}, b"\xef\xbb\xbfAction=Mint"),
        ("/", {"X-Amz-Target": "Store.Mint", "x-amz-target": "Store.Read"}, b""),
        ("/", {"X_Amz_Target": "Store.Mint"}, b""),
        ("/", {"X-Amz-Target": "Store.Mint,Store.Read"}, b""),
        ("/service/Store/operation/Mint", {}, b""),
        ("/v1/service/Store//%6fperation/Mint/", {}, b""),
    ],
)
def test_an_operation_that_is_not_listed_is_refused_however_it_is_named(policy, target, headers, body):
    with pytest.raises(ToolError, match=r"POLICY_DENIED: The request names .*Mint"):
        check_request(policy, "POST", f"https://example.com{target}", headers, body)


@pytest.mark.parametrize(
    ("method", "target", "headers", "cause"),
    [
        ("POST", "/", {}, "must name its operation"),
        ("POST", "/keys?Action=Read", {}, "GET or POST to /"),
        ("DELETE", "/?Action=Read", {}, "GET or POST to /"),
        ("POST", "/service/Store/%2e/operation/Mint", {}, "segment"),
        ("POST", "/?Action=Read&X-Amz-Target=Store.Mint", {}, "x-amz-target"),
        ("POST", "/?Action=Read&%58-Amz-Acl=public-read", {}, "x-amz-acl"),
        ("POST", "/?Action=Read", {"X-Amz-Copy-Source": "a"}, "x-amz-copy-source"),
        ("POST", "/?Action=Read", {"Authorization": "a"}, "Authorization"),
        ("POST", "/?Action=Read", {"Content-Encoding": "gzip"}, "Content-Encoding"),
        ("POST", "/?Action=Read", {"Content-Type": "Multipart/form-data; boundary=a"}, "multipart"),
        ("POST", "/?Action=Read", {"Content-Type": f"{FORM}; charset=utf-8; Charset=cp037"}, "UTF-8"),
    ],
)
def test_a_request_that_could_mean_something_else_is_not_signed(method, target, headers, cause):
    with pytest.raises(ToolError, match=f"POLICY_DENIED: .*{cause}"):
        check_request(LISTED, method, f"https://example.com{target}", headers, b"a=1")


@pytest.mark.parametrize("name", ["X-Amz-Target", "x-amz-security-token", "x-amz-content-sha256", "accept"])
def test_a_policy_cannot_hand_the_signers_headers_to_the_agent(name):
    with pytest.raises(ValidationError):
        SigV4(service="s3", region="eu-west-1", amz_headers=[name])
