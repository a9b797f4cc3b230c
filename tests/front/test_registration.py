"""A URL is enough for a client whose redirect URIs the pool has, here as in a deployment."""

import base64
import hashlib

import httpx2
import pytest

from tests.support import wire
from wicketgate.config.loading import parse_config
from wicketgate.oidc.redirects import REDIRECTS, TERMINAL_REDIRECT
from wicketgate_cli.local.signer import CLIENT_ID, CONSOLE_CLIENT_ID
from wicketgate_cli.local.stack import LocalStack

ADDED = "http://localhost:6274/oauth/callback"
STRANGERS = ["http://127.0.0.1:50123/callback", f"{ADDED}/", f"{ADDED}?a=b", ADDED.upper(), "https://evil.example/"]
VERIFIER = "v" * 43


@pytest.fixture(scope="module")
def stack():
    config = f'cognito.callback_urls = ["{ADDED}"]\ngrants = [{{ everyone = true, scopes = ["entra:read"] }}]'
    with LocalStack(parse_config(config)) as running:
        yield running


def metadata(stack):
    return wire.http.get(f"{stack.settings.origin}/.well-known/oauth-authorization-server").json()


def register(stack, **request):
    return wire.http.post(metadata(stack)["registration_endpoint"], **request)


def authorize(stack, **changes):
    challenge = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
    asked = {
        "client_id": CLIENT_ID,
        "redirect_uri": ADDED,
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    return wire.http.get(metadata(stack)["authorization_endpoint"], params=asked | changes)


@pytest.mark.parametrize("uris", [*REDIRECTS.values(), (ADDED,)], ids=[*REDIRECTS, "added"])
def test_known_redirect_uris_get_the_public_client_without_any_aws_call(stack, monkeypatch, uris):
    seen = []
    monkeypatch.setattr(stack.aws, "interceptor", lambda request, serve: seen.append(request) or serve())
    reply = register(stack, json={"redirect_uris": uris, "token_endpoint_auth_method": "client_secret_post"})
    client = reply.json()
    assert (reply.status_code, client["client_id"], client["redirect_uris"]) == (201, CLIENT_ID, list(uris))
    assert client["token_endpoint_auth_method"] == "none" and "client_secret" not in client
    assert seen == []


@pytest.mark.parametrize("uri", STRANGERS)
def test_one_unknown_redirect_uri_is_refused_by_name_and_stays_unknown(stack, uri):
    reply = register(stack, json={"redirect_uris": [TERMINAL_REDIRECT, uri]})
    assert (reply.status_code, reply.json()["error"]) == (400, "invalid_redirect_uri")
    assert uri in reply.json()["error_description"] and "cognito.callback_urls" in reply.json()["error_description"]
    assert authorize(stack, redirect_uri=uri).json()["error"] == "redirect_mismatch"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff",
        b"[]",
        b"{}",
        b"[" * 9000,
        b'{"redirect_uris": []}',
        b'{"redirect_uris": "a"}',
        b'{"redirect_uris": [{}]}',
    ],
    ids=lambda body: repr(body[:24]),
)
def test_a_malformed_registration_is_a_400(stack, body):
    reply = register(stack, content=body)
    assert (reply.status_code, reply.json()["error"]) == (400, "invalid_client_metadata")


def test_a_large_registration_is_a_413(stack):
    assert register(stack, json={"redirect_uris": [ADDED], "client_name": "x" * 17_000}).status_code == 413


def test_the_pool_itself_registers_nobody_so_without_our_metadata_nothing_does():
    with LocalStack(parse_config("cognito.own_metadata = false")) as stack:
        assert "registration_endpoint" not in metadata(stack)
        for origin in (stack.settings.origin, stack.signer.url):
            assert wire.http.post(f"{origin}/register", json={"redirect_uris": [TERMINAL_REDIRECT]}).status_code == 404


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"client_id": "made-up"}, "invalid_request"),
        ({"client_id": CONSOLE_CLIENT_ID}, "redirect_mismatch"),
        ({"scope": "openid offline_access"}, "invalid_scope"),
        ({"scope": "entra:read"}, "invalid_scope"),
        ({"redirect_uri": REDIRECTS["claude.ai"][0]}, "invalid_request"),
    ],
)
def test_the_stand_in_refuses_an_unknown_client_or_scope_and_never_redirects_off_this_machine(stack, changes, error):
    assert authorize(stack, **changes).json()["error"] == error


@pytest.mark.parametrize(("client", "status"), [(CLIENT_ID, 200), (CONSOLE_CLIENT_ID, 400)])
def test_a_code_is_good_only_for_the_client_that_asked(stack, client, status):
    code = httpx2.URL(authorize(stack).headers["location"]).params["code"]
    form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": ADDED}
    assert wire.http.post(metadata(stack)["token_endpoint"], data=form | {"client_id": client}).status_code == status
