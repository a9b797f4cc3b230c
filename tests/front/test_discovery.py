import httpx2
import pytest
from flask import Flask, request
from mcp.client.oauth import BrowserAuth, ServerSettings

from tests.support import wire
from tests.support.agent import Agent
from tests.support.clock import Clock
from tests.support.probe import PROBE
from wicketgate.config import Config
from wicketgate_cli.local.serving import listen, serve_wsgi
from wicketgate_cli.local.signer import Signer
from wicketgate_cli.local.stack import LocalStack, default_document


class OwnIssuer:
    """An issuer with a path and a trailing slash, whose keys rotate and which can be down."""

    def __init__(self):
        self.signer = Signer("", "", [], [])
        self.down = False
        self.metadata_path = "/tenant/.well-known/openid-configuration"
        self.announced = None
        self.key_requests = 0
        self.app = Flask(__name__)
        self.app.get("/<path:_>")(self.answer)

    def answer(self, _):
        self.key_requests += request.path == "/keys"
        if self.down:
            return "", 502
        if request.path == self.metadata_path:
            return {"issuer": self.announced or self.url, "jwks_uri": f"{request.host_url}keys"}
        return self.signer.jwks if request.path == "/keys" else ("", 404)

    def token(self, signer=None):
        return (signer or self.signer).token(iss=self.url, aud="wicketgate", scope="entra:read")


@pytest.fixture
def own():
    issuer = OwnIssuer()
    issuer.clock = Clock()
    with serve_wsgi(issuer.app) as base:
        issuer.url = f"{base}/tenant/"
        declared = {"url": issuer.url, "audiences": ["wicketgate"], "request_scope_prefix": "api://app/"}
        config = Config.parse({"issuers": {"own": declared}})
        with LocalStack(config, adjust_clients=issuer.clock.install) as issuer.stack:
            issuer.status = lambda token: wire.post(issuer.stack.url, token).status_code
            yield issuer


def test_the_official_client_signs_in_from_a_bare_401():
    def without_the_challenge(app):
        async def renaming_gateway(scope, receive, send):
            async def strip(message):
                kept = [header for header in message.get("headers", ()) if header[0] != b"www-authenticate"]
                await send(message | {"headers": kept})

            await app(scope, receive, strip)

        return renaming_gateway

    visited = []

    async def browse(url):
        async with httpx2.AsyncClient(trust_env=False) as browser:
            while url:
                visited.append(url)
                url = (await browser.get(url)).headers.get("location")

    with listen(0) as free:
        redirect = f"http://127.0.0.1:{free.getsockname()[1]}/callback"
    config = Config.parse(default_document() | {"cognito": {"callback_urls": [redirect]}})
    with LocalStack(config, extra_families=[PROBE], wrap_front=without_the_challenge) as stack:
        assert "www-authenticate" not in wire.post(stack.url, None).headers
        fixed = {stack.url: ServerSettings(redirect_uri=redirect, allow_fixed_redirect_uri=True)}
        with Agent(stack.url, BrowserAuth("test", open_url=browse, server_settings=fixed)) as agent:
            assert agent.call("probe_echo")["caller"] == "cognito:dev"
    assert any("code_challenge_method=S256" in url for url in visited)


def test_metadata_is_at_both_paths_and_the_challenge_points_to_it(stack):
    origin = stack.settings.origin
    root = f"{origin}/.well-known/oauth-protected-resource"
    document = wire.http.get(root).json()
    assert document == wire.http.get(f"{root}/mcp").json()
    assert (document["resource"], document["authorization_servers"]) == (stack.url, [origin])
    scopes = " ".join(document["scopes_supported"])
    assert f"{stack.url}/entra:read" in scopes
    challenge = wire.post(stack.url, None).headers["www-authenticate"]
    assert challenge == f'Bearer resource_metadata="{root}/mcp", scope="{scopes}"'


def test_own_issuers_come_first_and_are_relayed_unchanged_beside_the_pool(own):
    origin = own.stack.settings.origin
    resource = wire.http.get(f"{origin}/.well-known/oauth-protected-resource").json()
    assert resource["authorization_servers"] == [own.url, f"{origin}/cognito"]
    assert "api://app/entra:read" in resource["scopes_supported"]
    relayed = wire.http.get(f"{origin}/.well-known/oauth-authorization-server").json()
    assert relayed == wire.http.get(f"{own.url}.well-known/openid-configuration").json()
    pool = wire.http.get(f"{origin}/.well-known/oauth-authorization-server/cognito").json()
    assert (pool["issuer"], pool["code_challenge_methods_supported"]) == (f"{origin}/cognito", ["S256"])


def test_metadata_at_the_rfc_8414_path_is_found(own):
    own.metadata_path = "/.well-known/oauth-authorization-server/tenant"
    assert own.status(own.token()) == 200


def test_metadata_of_another_issuer_is_not_used(own):
    own.announced = own.url.rstrip("/")
    assert own.status(own.token()) == 503
    assert own.key_requests == 0


def test_rotation_is_followed_but_unknown_keys_cannot_flood_the_issuer(own):
    old = own.token()
    assert own.status(old) == 200
    own.signer = Signer("", "", [], [])
    assert [own.status(own.token()) for _ in range(5)] == [401] * 5
    assert own.key_requests == 1
    own.clock.advance(11)
    assert (own.status(own.token()), own.status(old)) == (200, 401)


def test_a_withdrawn_key_stops_working_without_any_new_token(own):
    old = own.token()
    assert own.status(old) == 200
    own.signer = Signer("", "", [], [])
    own.clock.advance(16 * 60)
    assert own.status(old) == 401


def test_unreachable_keys_are_a_503_and_known_keys_bridge_a_short_outage(own):
    own.down = True
    response = wire.post(own.stack.url, own.token())
    assert (response.status_code, response.headers["retry-after"]) == (503, "10")
    own.down = False
    own.clock.advance(1)
    assert own.status(own.token()) == 200

    own.down = True
    own.clock.advance(3600)
    assert own.status(own.token()) == 200
    assert own.status(own.token(Signer("", "", [], []))) == 503
    own.clock.advance(6 * 3600)
    assert own.status(own.token()) == 503
