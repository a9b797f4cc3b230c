import base64
import html
import json
import random
import re
import string
import time
import tracemalloc
from functools import partial
from itertools import product
from urllib.parse import quote

import pytest
from werkzeug.datastructures import Authorization

from tests.support.encodings import encodings_of
from wicketgate.scrubbing import Scrubber
from wicketgate.scrubbing.finder import Finder

MARKER = b"[REDACTED:s]"
TOKEN = b"wg_4fQ9zLm2Xc7Vb1Nk8Rt5Yh3Jd6Ps0Ae"
ALPHABETS = (string.ascii_letters + string.digits, string.printable[:95], string.ascii_letters + "éß€密🔑 /+\n\"'")
# Encodings that write something of their own around the secret, and how much.
FRAMED = {"shifted": 11, "JSON in base64": 18, "colour": 11}


def scrubber_of(*values):
    return Scrubber(("s", value) for value in values)


def random_secret(rng):
    if rng.random() < 0.15:
        return b"k" + rng.randbytes(rng.randint(12, 60)) + b"k"
    return ("k" + "".join(rng.choices(rng.choice(ALPHABETS), k=rng.randint(12, 90))) + "k").encode()


def allowance(name):
    return next((size for word, size in FRAMED.items() if word in name), 2)


def assert_masked(scrubbed, prefix, suffix, name):
    head, marker, _ = scrubbed.partition(MARKER)
    assert marker, name
    left = len(scrubbed.replace(MARKER, b""))
    assert left <= len(prefix) + len(suffix) + allowance(name), name
    assert head[: len(prefix)] == prefix[: len(head)], name


@pytest.mark.parametrize("seed", range(4))
def test_a_value_is_masked_in_every_encoding_between_any_prefix_and_suffix(seed):
    rng = random.Random(seed)
    for _ in range(150):
        secret = random_secret(rng)
        scrubber = scrubber_of(secret)
        for name, encoded in encodings_of(secret).items():
            prefix, suffix = rng.randbytes(rng.randint(0, 30)), rng.randbytes(rng.randint(0, 30))
            assert_masked(scrubber.scrub(prefix + encoded + suffix), prefix, suffix, f"{name}: {secret}")


def test_a_value_is_masked_when_any_prefix_and_suffix_were_encoded_with_it():
    rng = random.Random(5)
    for _ in range(150):
        secret = random_secret(rng)
        scrubber = scrubber_of(secret)
        prefix, suffix = ("".join(rng.choices(string.printable, k=rng.randint(0, 9))).encode() for _ in range(2))
        for name, encoded in encodings_of(prefix + secret + suffix).items():
            assert MARKER in scrubber.scrub(encoded), (name, prefix, secret, suffix)


def test_no_cut_point_leaves_the_start_of_a_value():
    rng = random.Random(6)
    for _ in range(40):
        secret = random_secret(rng)
        scrubber = scrubber_of(secret)
        for name, encoded in encodings_of(secret).items():
            point = rng.randint(0, len(encoded) + rng.choice((0, 4000)))
            scrubbed = scrubber.scrub(b"." * 5000 + (encoded + b"." * 4000)[:point], cut=True)
            assert scrubbed.startswith(b"." * 500)
            left = scrubbed.replace(MARKER, b"").replace(b".", b"")
            assert len(left) <= (allowance(name) if point >= len(encoded) else 0), name


def test_the_tail_that_a_cut_drops_does_not_depend_on_what_it_holds():
    tails = [TOKEN[:size].rjust(50, b"-") for size in range(len(TOKEN) + 1)] + [b"%" * 50, b" " * 50, b"\\" * 50]
    assert {scrubber_of(TOKEN).scrub(b"." * 3000 + tail, cut=True) for tail in tails} == {b"." * (3050 - 2048)}


def test_a_guess_at_the_start_or_end_of_a_value_is_not_confirmed():
    scrubber = scrubber_of(TOKEN)
    for size in range(1, len(TOKEN)):
        for guess in (TOKEN[:size], TOKEN[-size:], TOKEN[:size] + b"\x80" * (len(TOKEN) - size)):
            for name, encoded in encodings_of(guess).items():
                assert scrubber.scrub(encoded) == encoded, name


@pytest.mark.parametrize("stored", [b"%b\n", b"%b\r\n", b'"%b"', b" '%b'\n"])
def test_a_value_is_masked_after_losing_its_line_break_or_quotes(stored):
    scrubber = scrubber_of(stored % TOKEN)
    for name, encoded in encodings_of(TOKEN).items():
        assert_masked(scrubber.scrub(encoded), b"", b"", name)


@pytest.mark.parametrize("secret", [rb"ab%41cd\ne&amp;f/gh", rb"C:\new\table\u0041 x", rb"100%25 &lt;real&gt; \\ key"])
def test_a_value_that_looks_escaped_itself_is_masked(secret):
    for name, encoded in encodings_of(secret).items():
        assert_masked(scrubber_of(secret).scrub(encoded), b"", b"", name)


@pytest.mark.parametrize("stray", [b"%", b"%4", b"\\", b"\\u00", b"&", b"\x1b["])
def test_an_unfinished_escape_before_a_value_does_not_hide_it(stray):
    secret = b'41mab/c"d<e f' + TOKEN * 2
    for name in ("raw", "percent", "form", "JSON", "HTML", "hex", "base64 wrapped, in JSON", "colour codes"):
        assert MARKER in scrubber_of(secret).scrub(stray + encodings_of(secret)[name]), name


@pytest.mark.parametrize("stray", [b"%", b"%4", b"\\", b"\\x4", b"\\12", b"\\u", b"\\u004", b"&", b"&#"])
def test_an_unfinished_escape_cannot_swallow_the_start_of_a_value_in_any_encoding(stray):
    for secret in ("4D+xs'€wpO'M/ovVOwHlNk", "1'/bfné zEfVUl🔑WZk", "ab12cd(é)<9Zq-7k", "amp;RoPy€u/YSzk"):
        scrubber = scrubber_of(secret.encode())
        for name, encoded in encodings_of(secret.encode()).items():
            assert MARKER in scrubber.scrub(stray + encoded), (name, secret)
        wrong_start = stray + b"f" + encodings_of(secret[1:].encode())["lower-case percent"]
        assert scrubber.scrub(wrong_start) == wrong_start


def test_values_that_differ_only_in_their_swallowed_start_are_both_masked():
    scrubber = scrubber_of(b'1abc-p@ss"word/9', b'2abc-p@ss"word/9')
    echoes = [scrubber.scrub(b"%4" + first + b'abc-p%40ss"word/9') for first in (b"1", b"2", b"3")]
    assert echoes == [b"%4" + MARKER, b"%4" + MARKER, b'%43abc-p%40ss"word/9']


def cautious_json(text):
    return json.dumps(text).replace("<", "\\u003c").replace("+", "\\u002B")


@pytest.mark.parametrize("prefix", ["%", "%4", "\\", "\\x", "\\u00", "&#", "&"])
def test_a_prefix_chosen_to_merge_with_an_echoed_value_does_not_hide_it(prefix):
    encoders = (cautious_json, lambda text: html.escape(text).replace("&#x27;", "&#39;"), partial(quote, safe="'"))
    for secret in ("41;b<c'd+e f-9Zq", "nab<c'd+e f-9Zq"):
        scrubber = scrubber_of(secret.encode())
        for inner, outer in product(encoders, (str, *encoders)):
            echoed = outer(inner(prefix + secret))
            assert MARKER.decode() in scrubber.scrub_text(echoed), echoed


@pytest.mark.parametrize(
    ("value", "part"),
    [
        (b"first line here\r\n" + TOKEN + b"\r\nend", TOKEN),
        (json.dumps({"a": [{"key": 'pä"ss wörd/42'}]}).encode(), 'pä"ss wörd/42'.encode()),
        (json.dumps({"key": f"-----BEGIN KEY-----\n{TOKEN.decode()}\n-----END KEY-----\n"}).encode(), TOKEN),
        (b"postgres://app:p%40ss-w0rd-77@db.example/main", b"p@ss-w0rd-77"),
        (b'{"url": "amqp://app:a/b-secret-9@mq.example"}', b"a/b-secret-9"),
    ],
)
def test_a_line_a_json_string_and_a_url_password_are_masked_alone(value, part):
    for name, encoded in encodings_of(part).items():
        if name != "JSON in base64":
            assert_masked(scrubber_of(value).scrub(encoded), b"", b"", name)


@pytest.mark.parametrize("half", ["%", "%4", "%%4", " %4", "\\", "\\x4", "\\u00", "\\1", "&", "&lt", "&#6"])
def test_a_value_that_ends_in_half_an_escape_is_masked_whatever_follows(half):
    encoders = (cautious_json, html.escape, partial(quote, safe="%&#\\"), partial(quote, safe="'"))
    secret = "41b<c'd+é f-9Zq" + half
    scrubber = scrubber_of(secret.encode())
    for inner, outer, before, after in product(
        encoders, (str, *encoders), ("", "%"), ("1", "41", "e9", "n", ";", "lt;")
    ):
        echoed = outer(inner(before + secret + after))
        assert "9Zq" not in scrubber.scrub_text(echoed), echoed


def test_a_value_without_its_half_escape_is_not_confirmed():
    scrubber = scrubber_of(b"pass<word-77%4")
    for guess in (b"pass%3cword-77", b"pass%3cword-77%51", b"pass%3cword-77A"):
        assert scrubber.scrub(guess) == guess
    assert scrubber.scrub(b"pass%3cword-77%41") == MARKER + b"1"


@pytest.mark.parametrize("recase", [str.lower, str.upper, str.title, str.swapcase])
def test_a_value_is_masked_in_any_letter_case(recase):
    assert scrubber_of(b"PiN").scrub_text(recase("PiN")) == "[REDACTED:s]"
    for secret in (TOKEN.decode(), "Ab<cD/eF 9+Zq"):
        for name in ("raw", "percent", "JSON", "HTML", "hex", "base64 shifted by 0"):
            echoed = recase(encodings_of(secret.encode())[name].decode())
            assert MARKER.decode() in scrubber_of(secret.encode()).scrub_text(echoed)


@pytest.mark.parametrize("recase", [str.lower, str.upper, str.title])
def test_a_value_with_accents_is_masked_after_a_host_recases_it(recase):
    secret = "Émile-paßWÖrd-жЖ7".encode()
    for reading in (secret.decode(), secret.decode("latin-1")):
        assert scrubber_of(secret).scrub_text(json.dumps(recase(reading))) == '"[REDACTED:s]"'


def basic(pair):
    return base64.b64encode(pair.encode()).decode()


KEY = TOKEN.decode()


@pytest.mark.parametrize(
    ("header", "secret"),
    [
        (f"{KEY} x", KEY),
        (f"Bearer {KEY}", KEY),
        ("Bearer hunter-22", "hunter-22"),
        (f"Acme {KEY}", KEY),
        (f"Bearer {KEY}=1", KEY),
        (f"Token token={KEY}", KEY),
        ('Token realm="shop", token="open sesame", nonce=1', "open sesame"),
        (f"Basic {basic('deploy:pä55:wörd')}", "pä55:wörd"),
        (f"Basic {basic('sk_live_abc:')}", "sk_live_abc"),
        (f"Basic {basic(f'{KEY}:x-oauth-basic')}", KEY),
    ],
)
def test_what_werkzeug_makes_of_an_authorization_value_is_masked(header, secret):
    parsed = Authorization.from_header(header)
    echoed = json.dumps([parsed.type, parsed.token, dict(parsed.parameters)], ensure_ascii=False)
    assert secret.lower() in echoed.lower()
    assert secret.lower() not in scrubber_of(header.encode()).scrub_text(echoed).lower()


@pytest.mark.parametrize("user", ["deployer", "release-bot-production", "robot@corp.example"])
@pytest.mark.parametrize(
    "store", [str, basic, lambda pair: basic(pair).rstrip("="), lambda pair: f"Basic {basic(pair)}"]
)
def test_a_pair_and_its_password_are_masked_and_its_user_stays_readable(user, store):
    scrubber = scrubber_of(store(f"{user}:s3cret-pw").encode())
    scrubbed = scrubber.scrub_text(f"{user}:s3cret-pw, s3cret-pw, {user}, s3cret-p")
    assert scrubbed == f"[REDACTED:s], [REDACTED:s], {user}, s3cret-p"


@pytest.mark.parametrize(
    ("value", "guess"),
    [
        ("tremendous elephants juggling", "tremendous, elephants, juggling"),
        ("a juggling", "juggling"),
        ("operator:1234567", "1234567"),
        (basic("u:x=chosen-text:ab,cdefghij"), "chosen-text:ab"),
    ],
)
def test_a_piece_that_could_be_guessed_by_itself_is_not_confirmed(value, guess):
    assert scrubber_of(value.encode()).scrub_text(guess) == guess


@pytest.mark.parametrize("indent", [None, 2])
def test_the_public_fields_of_a_json_value_stay_readable(indent):
    public = {
        "type": "service_account",
        "project_id": "billing-prod-4711",
        "client_email": "robot@billing-prod-4711.example",
        "token_uri": "https://login.example/token",
        "username": "deployer",
        "url": "https://api.example/v2",
    }
    private = {"user": KEY, "endpoint": "https://hooks.example/T0/x9Yq", "anything": "billing-password"}
    scrubber = scrubber_of(json.dumps(public | private, indent=indent).encode())
    assert scrubber.scrub_text(json.dumps(public)) == json.dumps(public)
    assert {scrubber.scrub_text(text) for text in private.values()} == {"[REDACTED:s]"}


@pytest.mark.parametrize("width", [4, 32_768])
def test_the_largest_values_full_of_accents_take_little_time_and_memory(width):
    rng = random.Random(10)
    lines = ["".join(rng.choices("àáâãäåçèéêëìíîïñòóôõöùúûüÉÖ", k=width)).encode() for _ in range(32_768 // width)]
    value = b"\n".join(lines)[:65_536]
    started = time.process_time()
    assert scrubber_of(value).scrub(lines[0]) == MARKER
    assert time.process_time() - started < 1
    tracemalloc.start()
    scrubber_of(value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_short_parts_json_keys_and_pem_headers_stay_readable():
    scrubber = scrubber_of(b"-----BEGIN KEY-----\n" + TOKEN + b"\n-----END KEY-----", b'{"client_secret":"short"}')
    text = b"-----BEGIN KEY----- client_secret short { }"
    assert scrubber.scrub(text) == text


def test_base64_is_masked_with_the_characters_that_it_shares_with_its_neighbours():
    encoded = base64.b64encode(b"user" + TOKEN + b"-and-more")
    assert scrubber_of(TOKEN).scrub(encoded) == encoded[:5] + MARKER + encoded[51:]


def test_a_composed_value_is_masked_whole_under_the_same_id():
    header = b"Basic " + base64.b64encode(b"user:pin")
    assert scrubber_of(b"pin", b"user:pin").scrub(header) == b"Basic " + MARKER


def test_overlapping_values_are_all_masked_and_markers_are_not_rescanned():
    scrubber = Scrubber([("a", b"abcdefgh"), ("b", b"efghijkl"), ("c", b"REDACTED")])
    assert scrubber.scrub(b"<abcdefghijkl>") == b"<[REDACTED:a][REDACTED:b]>"


@pytest.mark.parametrize("size", [1, 2, 7, 15, 65536])
def test_a_value_of_one_repeated_letter_is_masked_at_any_length(size):
    scrubbed = scrubber_of(b"a" * size).scrub(b"<" + b"a" * 200_001 + b"|" + b"a" * (size - 1) + b">")
    assert scrubbed == b"<" + MARKER + b"|" + b"a" * (size - 1) + b">"


def test_every_line_of_the_largest_value_is_masked():
    lines = base64.encodebytes(random.Random(7).randbytes(48_000)).splitlines()
    assert scrubber_of(b"\n".join(lines)).scrub(b",".join(reversed(lines))) == b",".join([MARKER] * len(lines))


def test_only_the_values_are_replaced_in_a_long_input_full_of_escapes():
    rng = random.Random(9)
    noise = [b"%20", b"\\n", b"&amp;", b"%2541", b"\x1b[0m", b"  ", b"word", b"\\u00e9"]
    gaps = [b"<" + b"".join(rng.choices(noise, k=rng.randint(0, 900))) + b">" for _ in range(30)]
    for name in ("raw", "percent for every byte", "hex entities", "hex with spaces"):
        assert scrubber_of(TOKEN).scrub(encodings_of(TOKEN)[name].join(gaps)) == MARKER.join(gaps), name


def test_text_without_a_value_is_unchanged():
    text = "naïve 100% \\u12 \\ud800 \\U00110000 &#99999999; &nosuch; \x1b[31m %zz 🔑"
    assert scrubber_of(TOKEN).scrub_text(f"{text} {TOKEN.decode()} é") == f"{text} [REDACTED:s] é"
    assert Scrubber([]).scrub(b"text", cut=True) == b"text"


def test_the_finder_covers_what_a_search_at_every_position_covers():
    rng = random.Random(8)
    for _ in range(8):
        text = b"".join(bytes(rng.choices(b"abc", k=rng.randint(1, 5))) * rng.randint(1, 12) for _ in range(1000))
        starts = [*range(8180, 8196), *rng.sample(range(len(text) - 40), 60)]
        needles = {text[start : start + rng.randint(5, 40)] for start in starts} | {text[-15:], text[:15]}
        found = {(needle, at) for needle, start, end in Finder(needles).find(text) for at in range(start, end)}
        assert found == {
            (needle, at)
            for needle in needles
            for match in re.finditer(b"(?=(%b))" % needle, text)
            for at in range(*match.span(1))
        }
