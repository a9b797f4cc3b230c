"""What an agent sees of a host's reply."""

import gzip
import json
import time

import pytest

from harness.operator import table_items
from wicketgate.outbound import Response
from wicketgate_vault.proxy.issued import MASK, issued_spans, masked

PROXY, URL = "vault_http_proxy", "https://api.example.com/v1/me"
JSON = [("Content-Type", "application/json")]
ISSUED = "n3wlyIssued0123456789"


def mask_issued(text):
    return masked(text, issued_spans(text))


@pytest.fixture(scope="module")
def secret(put):
    return put(value="9f86d081884c7d659a2feaa0c55ad015a3bf4f1b")


@pytest.fixture
def ask(stack, agent, secret):
    """The result of a call that the host answers so."""

    def call(body=b"", headers=JSON, status=200, reason="Fine", cut=False, sent=None, **arguments):
        data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        stack.internet.respond = lambda request: Response(status, reason, headers, data, cut)
        result = agent.result(PROXY, {"url": URL, **(sent or {"credential": secret.name}), **arguments})
        return result.content[0].text if result.is_error else result.structured_content

    return call


@pytest.mark.parametrize("status", [401, 407])
def test_a_refusal_of_the_credential_shows_none_of_the_hosts_words(ask, secret, status):
    quote = f"invalid token {secret.value[:20]}"
    result = ask(quote, [("WWW-Authenticate", quote), ("X-Request-Id", quote)], status, quote)
    assert result["status"] == status and "refused the credential" in result["notice"]
    assert secret.value[:6] not in json.dumps(result)


@pytest.mark.parametrize("options", [("--in-query", "key"), ("--in-path", "/bot{}")])
def test_with_a_credential_in_the_url_only_a_success_is_shown(ask, put, options):
    sent = {"credential": put(*options).name}
    for status in (302, 304, 404, 500):
        result = ask("QUOTED", [("Location", "/QUOTED"), ("Link", "QUOTED")], status, "QUOTED", sent=sent)
        assert str(status) in str(result) and "QUOTED" not in str(result)
    assert ask("QUOTED", sent=sent)["body"] == "QUOTED"


def test_errors_are_shown_only_for_the_form_that_the_policy_gives(ask, secret):
    for sent in ({"credential": secret.name}, {"headers": secret.bearer}):
        assert ask("No such repository", status=404, sent=sent)["body"] == "No such repository"
    for sent in (
        {"headers": {"Authorization": secret.handle}},
        {"headers": {"Authorization": f"Token {secret.handle}"}},
        {"basicAuth": {"username": "ci", "password": secret.handle}},
    ):
        for status in (200, 400):
            result = ask({"errors": [f"Unknown scheme {secret.value[:20]}"]}, status=status, sent=sent)
            assert result["body"] == "" and "Use `credential`" in result["notice"]
        assert ask([{"errors": [secret.value[:20]]}], sent=sent)["body"] == ""
        assert ask({"errors": []}, sent=sent)["body"] == '{"errors": []}'


@pytest.mark.parametrize(
    "echo",
    [
        "Authorization: Bearer CUT",
        '{"accept": "pad", "authorization": "Bearer CUT',
        "{'HTTP_AUTHORIZATION': 'Bearer CUT",
        "[(b'authorization', b'Bearer CUT",
        '["Authorization","Bearer CUT',
        "<td>Authorization</td><td>Bearer CUT",
        "Access: authorization: Bearer Authorization: Bearer CUT",
        "map[Authorization:[Bearer CUT",
        "{&#39;Authorization&#39;: &#39;Bearer CUT",
        '{"error": "bad request {\\"authorization\\": \\"Bearer CUT"}',
    ],
)
def test_what_stands_in_the_place_of_the_value_is_masked_whatever_it_is(ask, secret, echo):
    right, wrong = (ask(echo.replace("CUT", start)) for start in (secret.value[:25], "0" * 25))
    assert right == wrong and MASK in right["body"]


def test_a_fragment_after_the_agents_own_lead_in_is_masked(stack, agent, put):
    def quote_the_start(request):
        credential = request.headers.get("x-key") or request.headers["authorization"]
        return Response(200, "OK", [], f"bad: {credential[:-3]}".encode())

    stack.internet.respond, secret = quote_the_start, put("--header", "X-Key", "--header", "Authorization")
    for sent in (
        {"headers": {"X-Key": f"Bearer {secret.handle}"}},
        {"basicAuth": {"username": "ci", "password": secret.handle}},
    ):
        assert agent.call(PROXY, url=URL, **sent)["body"] in (f"bad: Bearer {MASK}", f"bad: Basic {MASK}")


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("order", [list, sorted])
def test_a_copy_of_the_headers_that_is_cut_inside_the_value_is_withheld(stack, agent, put, order, status):
    secret = put("--header", "X-Key")
    headers = {"Accept": f"[REDACTED:{secret.id}]", "User-Agent": "pad", "ZZ": "pad"}

    def shown(keep):
        def respond(request):
            before, _, after = "".join(f"<p>{line}" for line in order(request.headers.items())).partition(secret.value)
            return Response(status, "OK", [], keep(before, secret.value, after).replace("'", "</p>").encode())

        stack.internet.respond = respond
        return agent.call(PROXY, url=URL, credential=secret.name, headers=headers)["body"]

    assert shown(lambda before, value, after: before + value[:-1]) == ""
    assert shown(lambda before, value, after: value[1:] + after) == ""
    assert shown(lambda before, value, after: f"{before}{value[:9]}...{value[-9:]}{after}") == ""
    assert shown(lambda before, value, after: before + value + after + before + value[:-1]) == ""
    assert shown(lambda before, value, after: before + value + after).count(f"[REDACTED:{secret.id}]") == 2


def test_a_copy_of_the_headers_must_hold_every_value_whole(stack, agent, put):
    first, second = put("--header", "Api-Key"), put("--header", "Zotero-Key")

    def respond(request):
        lines = sorted(f"{name.upper().replace('-', '_')} is {text}" for name, text in request.headers.items())
        assert "WICKETGATE" in lines[0] and "WICKETGATE" in lines[-1]
        return Response(200, "OK", [], "\n".join(lines).replace(second.value[-3:], "...").encode())

    stack.internet.respond = respond
    assert agent.call(PROXY, url=URL, headers={"Api-Key": first.handle, "Zotero-Key": second.handle})["body"] == ""


@pytest.mark.parametrize(
    ("options", "value", "status", "echo"),
    [
        ((), "Bearer 9f86d081884c7d659a2feaa0", 403, "bad credential Bearer 9f86d081884c..."),
        ((), "abcdefghijklmn659a2feaa0", 200, '{"error": "bad credential Bearer abcdefghijkl"}'),
        ((), "$f86d081884c7d659a2feaa0", 200, "bad credential Bearer $f86d081884c..."),
        (("--header", "X-Api-Key"), "9f86d081884c7d659a2feaa0", 403, "Invalid X-Api-Key '9f86d081884c...'"),
        (("--in-query", "key"), "9f86d081884c7d659a2feaa0", 200, "/v1?key=9f86d081884c"),
    ],
)
def test_a_cut_value_that_the_host_labels_is_not_shown(ask, put, options, value, status, echo):
    assert value[-20:-12] not in str(ask(echo, status=status, sent={"credential": put(*options, value=value).name}))


def test_a_mislabelled_utf_8_body_is_read_and_one_in_an_unknown_charset_is_not(ask):
    for parameter, body in (("=utf8mb4", "é"), ('=""', "é"), ("=utf-7", ""), ("*=a%00''b", "")):
        assert ask("é", [("Content-Type", f"text/plain; charset{parameter}")])["body"] == body


def test_one_whole_part_does_not_vouch_for_the_rest_and_the_hosts_reason_is_never_shown(ask, put):
    secret = put("--header", "X-Api-Key", value="Hq3Jr7Kt1Lv5Mx9Nz2Pb6Q:c1Wd5Fg0SeT4uV8wX2yZ6aB0cD3eF7gH1")
    quote, sent = f"Invalid X-Api-Key '{secret.value[:-3]}...'", {"credential": secret.name}
    assert "c1Wd5F" not in str([ask(quote, status=403, sent=sent), ask("", status=403, reason=quote, sent=sent)])


def test_ordinary_replies_that_mention_headers_are_left_alone(ask):
    for status, body in (
        (200, {"authorization": None, "kinds": ["authorization", "billing"], "title": "Authorization: fix the login"}),
        (200, {"text": "Send a Bearer token, as in `Bearer ${TOKEN}`."}),
        (422, {"errors": {"host": ["is required"]}}),
    ):
        assert json.loads(ask(body, status=status)["body"]) == body


def test_a_strangers_guess_at_a_value_is_not_confirmed(ask, secret):
    guesses = " ".join(secret.value[:size] for size in range(1, len(secret.value)))
    assert ask(guesses)["body"] == guesses


def test_lengths_and_digests_are_shown_only_of_a_plain_body_that_was_seen_whole(ask, secret):
    describing = [("Content-Length", "57"), ("ETag", 'W/"39-abc"')]
    assert ask("plain", describing)["headers"] == {"content-length": "57", "etag": 'W/"39-abc"'}
    for result in (
        ask("plain", [*describing, ("Content-Encoding", "gzip")]),
        ask(f"echo {secret.value}", describing),
        ask(gzip.compress(secret.value.encode()), describing),
        ask("", describing, method="HEAD"),
        ask("", describing, status=304),
        ask("x" * 9000, describing, cut=True),
    ):
        assert result["headers"] == {}


def test_only_listed_headers_are_shown_and_the_operator_can_list_more(ask, put):
    headers = [("X-Subject-Token", ISSUED), ("Set-Cookie", ISSUED), ("X-Shard", "7"), ("X-RateLimit-Remaining", "9")]
    assert ask(headers=headers)["headers"] == {"x-ratelimit-remaining": "9"}
    sent = {"credential": put("--show-header", "X-Shard").name}
    assert ask(headers=headers, sent=sent)["headers"] == {"x-shard": "7", "x-ratelimit-remaining": "9"}


def test_issued_credentials_reach_neither_the_agent_nor_the_idempotency_table(stack, ask):
    location = [("Location", f"https://ci:{ISSUED}@files.example.com/a?s={ISSUED}#{ISSUED}")]
    body = {"access_token": ISSUED, "refresh_token": ISSUED, "token_type": "bearer"}
    created = ask(body, location, 201, idempotencyKey="created")
    assert json.loads(created["body"]) == {"access_token": MASK, "refresh_token": MASK, "token_type": "bearer"}
    redirected = ask("", location, 302, idempotencyKey="redirected")
    assert "files.example.com/a?" in redirected
    stored = str(table_items(stack, "idempotency"))
    assert "token_type" in stored and ISSUED not in f"{created}{redirected}{stored}"


JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"


@pytest.mark.parametrize(
    ("text", "credential"),
    [
        ('{"Credentials": {"SecretAccessKey": "X", "SessionToken" : "X"}}', ISSUED),
        ('{"client_secret":"X', ISSUED),
        ('{"x-api-key": "X", "db.password": "X"}', 'a\\"b c'),
        ('{"SecretString": "X"}', '{\\"user\\": \\"a\\"}'),
        ('{"output": "{\\"id_token\\": \\"X\\"}"}', ISSUED),
        ("<Credentials><SessionToken>X</SessionToken><s:Password>X</s:Password>", ISSUED),
        ('{"page_access_token": "X", "nextauth_secret": "X", "exchange_token": "X", "sync_password": "X"}', ISSUED),
        ("{'access_token': 'X'} {&quot;password&quot;:&quot;X&quot;}", ISSUED),
        ('auth:\n  token: X\nexport API_KEY="X"\n', ISSUED),
        ("access_token=X&scope=repo", ISSUED),
        ('{"url": "https://a.example/f?v=1\\u0026token=X\\u0026sig=X"}', ISSUED),
        ("<a href='/f?a=1&amp;X-Amz-Signature=X'>", ISSUED),
        ('{"next": "https://a.example/?after=2&access_token=X"}', ISSUED),
        ('{"uri": "postgres://app:X@db.example/main"}', ISSUED),
        ('{"value": "X"}', "ghs_" + "a1" * 18),
        ("Use X now", "xoxb-" + "12-ab" * 6),
        ('{"value": "X"}', JWT),
        ('{"pem": "X\\n"}', "-----BEGIN RSA PRIVATE KEY-----\\nMIIE\\n-----END RSA PRIVATE KEY-----"),
    ],
)
def test_a_credential_is_masked_by_its_fields_name_or_its_format(text, credential):
    spelt = text.replace("X-Amz", "x-amz")
    assert mask_issued(spelt.replace("X", credential)) == spelt.replace("X", MASK)


def test_cursors_and_ordinary_fields_survive(ask):
    names = ["nextPageToken", "next_token", "NextContinuationToken", "syncToken", "page_token", "token_type", "key"]
    body = dict.fromkeys(names, "c0ffee") | {"max_tokens": 5, "token": None, "next_cursor": JWT, "text": "a token: b"}
    body["@odata.nextLink"] = "https://a.example/?$skiptoken=c0ffee&$deltatoken=c0ffee"
    link = '<https://api.example.com/v1?token=c0ffee&page=2>; rel="next"'
    result = ask(body, [("Link", link)])
    assert (json.loads(result["body"]), result["headers"]["link"]) == (body, link)


def test_the_operator_can_leave_a_field_readable(ask, put):
    result = ask({"token": "BTC", "secret": ISSUED}, sent={"credential": put("--show-field", "token").name})
    assert json.loads(result["body"]) == {"token": "BTC", "secret": MASK}


@pytest.mark.parametrize(
    "unit", ['token":"', "token=", "token>", 'token\\":\\"', "://a:", "eyJ", "-----BEGIN PRIVATE KEY-----", "\\"]
)
def test_masking_takes_time_in_proportion_to_the_text(unit):
    def seconds(size):
        started = time.process_time()
        mask_issued(unit * (size // len(unit)))
        return time.process_time() - started

    assert seconds(160_000) < 100 * max(seconds(8_000), 0.001)


@pytest.mark.parametrize(("charset", "text"), [("ISO-8859-1", "Müller"), ("Shift_JIS", "東京"), ("utf-16", "Müller")])
def test_text_is_read_by_its_declared_charset(ask, charset, text):
    result = ask(text.encode(charset), [("Content-Type", f'text/plain; charset="{charset}"')])
    assert result["body"] == text and "notice" not in result


@pytest.mark.parametrize("charset", ["utf-16-le", "utf-16-be", "utf-32", "cp037", "shift_jis", "utf-7", "rot13"])
@pytest.mark.parametrize("written_in_it", [False, True])
def test_no_charset_disguises_a_value(ask, secret, charset, written_in_it):
    real = charset if written_in_it and charset != "rot13" else "ascii"
    body = ask(f"<<<<{secret.value}>>>>".encode(real), [("Content-Type", f"text/plain; charset={charset}")])["body"]
    assert body in ("", f"<<<<[REDACTED:{secret.id}]>>>>")


def test_binary_and_broken_text_come_with_a_notice(ask):
    archive = ask(b"PK\x03\x04\x14\x00\xff", [("Content-Type", "application/zip")])
    assert (archive["body"], archive["headers"]) == ("", {"content-type": "application/zip"})
    assert "binary" in archive["notice"]
    assert "not valid utf-8" in ask("Müller".encode("latin-1"), [("Content-Type", "text/plain")])["notice"]


def test_a_page_of_rows_is_shown_and_a_slice_of_bytes_is_not(ask, secret):
    for headers in ([("Content-Range", "0-1/40")], [("Content-Range", "items 0-1/40")], []):
        assert ask([1, 2], headers, 206)["body"] == "[1, 2]"
    for status, headers in (
        (206, [("Content-Range", "bytes 0-9/40")]),
        (206, []),
        (200, [("Content-Range", "bytes 0-9/40")]),
    ):
        assert ask(secret.value[:10], headers, status).startswith("UPSTREAM_ERROR")


PAGE = {
    "@odata.nextLink": "n",
    "total": 2,
    "items": [{"id": 1, "owner": {"login": "a", "x": 0}}, {"id": 2, "owner": None}],
}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["total", "@odata.nextLink"], {"@odata.nextLink": "n", "total": 2}),
        (["items.id", "items.owner.login"], {"items": [{"id": 1, "owner": {"login": "a"}}, {"id": 2, "owner": None}]}),
        (["items.1.id"], {"items": [{"id": 2}]}),
        (["items", "items.id"], {"items": PAGE["items"]}),
    ],
)
def test_select_keeps_the_named_parts_in_their_places(ask, paths, expected):
    result = ask(PAGE, select=paths)
    assert json.loads(result["body"]) == expected and "notice" not in result


def test_select_keeps_numbers_as_they_were_spelt(ask):
    assert (
        ask('{"a": [12345678901234567.89, 1e999], "b": 1}', select=["a"])["body"]
        == '{"a":[12345678901234567.89,1e999]}'
    )


def test_select_says_what_it_did_not_find_and_loses_nothing(ask):
    assert ask(PAGE, select=["total", "item.id"])["notice"] == "The body has nothing at: item.id."
    for body in ({"message": "Not Found"}, "<html>"):
        result = ask(body, select=["items"])
        assert "not applied" in result["notice"] and result["body"] == (body if body == "<html>" else json.dumps(body))


def test_select_sees_only_what_is_left_after_scrubbing(ask, secret):
    result = ask({secret.value: 1, "a": {"token": ISSUED}}, select=[secret.value, "a.token"])
    assert json.loads(result["body"]) == {"a": {"token": MASK}}


def test_a_long_body_is_cut_at_30_kb_unless_more_is_asked_for_and_says_so(ask):
    cut, whole = ask("é" * 40_000), ask("é" * 40_000, maxBytes=80_000)
    assert len(cut["body"].encode()) == 30_000 and "15,000 of 40,000 characters" in cut["truncated"]
    assert len(whole["body"]) == 40_000 and "truncated" not in whole
