import json
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from pydantic import TypeAdapter, ValidationError

from tests.support import token_host as known
from tests.support.clock import Clock
from tests.support.token_host import CLIENT_ID, CLIENT_SECRET, REFRESH_TOKEN, TokenHost, json_reply, pem
from wicketgate.config.network import Network
from wicketgate.credentials.exchanges import ClientCredentials, Exchange, GitHubApp, JwtBearer, RefreshToken
from wicketgate.credentials.minting import MOST_ENTRIES, ExchangeFailed, Minter, check_secret
from wicketgate.deadline import Deadline
from wicketgate.outbound import Outbound
from wicketgate_cli.local.serving import serve_wsgi

OUTBOUND = Outbound(Network(allow_loopback_http=True))
READ = ["reports.read"]
USER_FILE = json.dumps({"type": "authorized_user", "refresh_token": REFRESH_TOKEN, "client_secret": CLIENT_SECRET})


@pytest.fixture
def host():
    app = TokenHost(Clock())
    with serve_wsgi(app) as app.url:
        app.minter = Minter(OUTBOUND, app.clock)
        yield app


def client(url, **fields):
    return ClientCredentials(**{"token_url": f"{url}/token", "client_id": CLIENT_ID, "scopes": READ} | fields)


def bearer(url, **fields):
    return JwtBearer(token_url=f"{url}/token", scopes=READ, **fields)


def refresh(url):
    return RefreshToken(token_url=f"{url}/token", client_id=CLIENT_ID, scopes=READ)


def github(url, **fields):
    app = {"app_id": 1234, "installation_id": 5678, "repositories": ["handbook"], "api_url": url}
    return GitHubApp(**app | fields)


def mint(host, exchange=None, secret=CLIENT_SECRET, key="key", seconds=5, **options):
    return host.minter.token(key, exchange or client(host.url), secret, Deadline.after(seconds), **options)


def failure(*arguments, **options):
    with pytest.raises(ExchangeFailed) as raised:
        mint(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize(
    ("make", "fields", "secret", "granted"),
    [
        (client, {"audience": "api"}, lambda: CLIENT_SECRET, {"scopes": READ, "audience": "api"}),
        (client, {"client_auth": "basic"}, lambda: CLIENT_SECRET, {"scopes": READ}),
        (client, {"client_auth": "private_key"}, pem, {"subject": CLIENT_ID}),
        (bearer, {}, known.service_account_file, {"subject": known.ACCOUNT, "scopes": READ}),
        (bearer, {"issuer": known.ACCOUNT, "subject": known.SUBJECT}, pem, {"subject": known.SUBJECT}),
        (refresh, {}, lambda: USER_FILE, {"scopes": READ}),
        (github, {}, pem, {"repositories": ["handbook"], "permissions": known.PERMISSIONS}),
        (github, {"permissions": {"issues": "read"}}, pem, {"permissions": {"issues": "read"}}),
    ],
)
def test_each_exchange_gets_the_token_that_the_policy_describes_until_just_before_it_expires(
    host, caplog, make, fields, secret, granted
):
    caplog.set_level(logging.DEBUG)
    exchange = TypeAdapter(Exchange).validate_json(make(host.url, **fields).model_dump_json())
    minted = mint(host, exchange, secret())
    headers = {"Authorization": f"Bearer {minted.token}"}
    reply = OUTBOUND.send("GET", host.url, headers=headers, deadline=Deadline.after(5), max_bytes=1000)
    assert granted.items() <= json.loads(reply.body).items()
    sent = host.exchanges[0]["headers"].get("Authorization", "").split()[1:]
    assert {minted.token, *host.assertions, *sent} <= set(minted.sensitive)
    assert not any(value in f"{minted!r} {vars(host.minter)} {caplog.text}" for value in minted.sensitive)
    host.clock.advance(3500)
    assert mint(host, exchange, secret()) == minted
    host.clock.advance(50)
    assert mint(host, exchange, secret()).token != minted.token


def test_an_assertion_names_its_key_or_certificate(host):
    exchange = client(host.url, client_auth="private_key")
    mint(host, exchange, known.certificate_pem() + pem())
    mint(host, bearer(host.url), known.service_account_file())
    key = ec.generate_private_key(ec.SECP256R1())
    host.public_key = key.public_key()
    mint(host, client(host.url, client_auth="private_key", key_id=known.KEY_ID), pem(key))
    headers = [jwt.get_unverified_header(assertion) for assertion in host.assertions]
    named = [(header.pop("alg"), *header.keys() - {"typ"}) for header in headers]
    assert named == [("PS256", "x5t#S256"), ("RS256", "kid"), ("ES256", "kid")]


def test_the_token_url_in_a_service_accounts_file_is_not_used(host):
    mint(host, bearer(host.url), known.service_account_file(token_uri=f"{host.url}/elsewhere"))
    assert [seen["url"] for seen in host.exchanges] == [f"{host.url}/token"]


def test_twenty_callers_share_one_exchange_and_one_renewal(host):
    with ThreadPoolExecutor(20) as pool:
        (first,) = set(pool.map(lambda _: mint(host).token, range(20)))
        (second,) = set(pool.map(lambda _: mint(host, refused=first).token, range(20)))
    assert first != second and len(host.exchanges) == 2


def test_a_token_serves_only_its_own_key_policy_and_secret(host):
    first, other = mint(host), mint(host, key="other")
    assert len({first, other, mint(host, client(host.url, scopes=["reports.write"]))}) == 3
    assert "invalid_client" in failure(host, secret="another")
    assert mint(host) == first and mint(host, key="other") == other


def test_the_cache_drops_what_was_used_longest_ago(host):
    old, busy = mint(host, key="old"), mint(host, key="busy")
    for key in range(MOST_ENTRIES):
        failure(host, secret="", key=key)
        assert mint(host, key="busy") == busy
    assert mint(host, key="old") != old


def test_a_slow_endpoint_holds_up_only_its_own_callers_and_only_until_their_deadline(host):
    arrived, released = threading.Event(), threading.Event()
    host.before_exchange = lambda: arrived.set() or (released.wait(5) and None)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(mint, host)
        arrived.wait(5)
        host.before_exchange = lambda: None
        assert mint(host, key="other", seconds=2).token in host.tokens
        assert failure(host, seconds=0.05).startswith("UPSTREAM_UNAVAILABLE")
        released.set()
        assert slow.result().token in host.tokens


def test_a_refusal_says_why_and_is_not_tried_again_for_a_minute(host):
    host.client_secret = "changed"
    for _ in range(5):
        error = failure(host)
        host.clock.advance(10)
    assert error.startswith("UPSTREAM_LOGIN_FAILED") and "HTTP 401, invalid_client" in error and "Zq8" not in error
    assert len(host.exchanges) == 1
    host.client_secret = CLIENT_SECRET
    host.clock.advance(10)
    assert mint(host).token in host.tokens


@pytest.mark.parametrize(
    ("document", "status", "code"),
    [
        ({"error": "planted"}, 400, "LOGIN_FAILED"),
        ({"error": ["planted"]}, 200, "LOGIN_FAILED"),
        ({"access_token": "planted\r\nX: y"}, 200, "LOGIN_FAILED"),
        ({"access_token": "planted"}, 302, "LOGIN_FAILED"),
        ("planted", 429, "UNAVAILABLE"),
        ("planted", 503, "UNAVAILABLE"),
        ({"access_token": "planted", "padding": "x" * 100_000}, 200, "UNAVAILABLE"),
    ],
)
def test_a_failure_repeats_nothing_of_the_reply(host, document, status, code):
    host.before_exchange = lambda: json_reply(document, status)
    error = failure(host)
    assert error.startswith(f"UPSTREAM_{code}") and "planted" not in error


@pytest.mark.parametrize(("stated", "kept"), [("120", 60), (20, 10), (None, 840), ("nan", 840), (1e30, 86_340)])
def test_an_odd_lifetime_is_read_with_care(host, stated, kept):
    host.before_exchange = lambda: json_reply({"access_token": f"token{len(host.exchanges)}", "expires_in": stated})
    mint(host)
    host.clock.advance(kept - 5)
    assert mint(host).token == "token1"
    host.clock.advance(5)
    assert mint(host).token == "token2"


def test_github_says_when_a_repository_is_not_installed(host):
    assert "every listed repository" in failure(host, github(host.url, repositories=["payroll"]), pem())


def test_a_new_refresh_token_is_scrubbed_and_never_used(host):
    host.on_refresh, host.client_secret = "add", None
    first = mint(host, refresh(host.url), REFRESH_TOKEN)
    assert len(host.refresh_tokens) == 2 and host.refresh_tokens <= set(first.sensitive)
    mint(host, refresh(host.url), REFRESH_TOKEN, refused=first.token)
    assert host.exchanges[0]["body"] == host.exchanges[1]["body"]


def test_the_failure_after_a_rotation_says_so(host):
    host.on_refresh = "rotate"
    mint(host, refresh(host.url), USER_FILE)
    host.clock.advance(3600)
    assert "this provider rotates" in failure(host, refresh(host.url), USER_FILE)
    assert "If the provider rotates" in failure(host, refresh(host.url), USER_FILE, key="a fresh start")


@pytest.mark.parametrize(
    ("make", "fields", "secret", "cause"),
    [
        (client, {}, pem, "private_key"),
        (client, {"client_auth": "private_key"}, lambda: "planted", "PEM"),
        (client, {"client_auth": "private_key"}, lambda: pem(known.rsa_key("b")) + known.certificate_pem(), "another"),
        (bearer, {}, pem, "issuer"),
        (bearer, {}, lambda: '{"private_key": "planted', "PEM"),
        (refresh, {}, lambda: '{"refresh_token": ["planted"]}', "refresh_token"),
        (github, {}, lambda: pem(ec.generate_private_key(ec.SECP256R1())), "RSA"),
        (github, {}, lambda: pem(rsa.generate_private_key(65537, 1024)), "2048"),
    ],
)
def test_a_secret_of_the_wrong_form_is_neither_sent_nor_quoted(host, make, fields, secret, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        check_secret(make(host.url, **fields), secret())
    assert "planted" not in str(raised.value) and "BEGIN" not in str(raised.value)
    assert str(raised.value) in failure(host, make(host.url, **fields), secret())
    assert not host.exchanges


@pytest.mark.parametrize(
    ("make", "fields"),
    [
        (client, {"token_url": "http://example.com/token"}),
        (client, {"scopes": ["read write"]}),
        (github, {"repositories": []}),
        (github, {"repositories": ["a"] * 501}),
        (github, {"installation_id": "1/../2"}),
    ],
)
def test_an_unsafe_policy_is_refused(make, fields):
    with pytest.raises(ValidationError):
        make("https://example.com", **fields)


def test_importing_the_package_loads_no_signing_library():
    modules = ", ".join(f"wicketgate.credentials.{name}" for name in ("exchanges", "minting", "sigv4"))
    program = f"import sys, {modules}; print({{'jwt', 'cryptography', 'botocore'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
