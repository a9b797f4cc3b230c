"""The pieces of a value that are secret in their own right."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

# A mask confirms a guess at a whole part, so a short part could be guessed apart from the rest of its value.
MIN_PART = 8
# For a piece that nothing marks as a credential, which may be one word of a passphrase.
_MIN_PIECE = 16
_MAX_NESTING = 3

_PEM_HEADER = re.compile(rb"-----(BEGIN|END) [A-Z0-9 ]+-----|Proc-Type: \S+")
_URL_PASSWORD = re.compile(rb"://[^/:@\s]*:([^/\s]+|[^@\s]{1,256})@")
_JSON_LINE = re.compile(rb'"(\w+)": *"([^"]*)",?')
_SCHEME = re.compile(rb"(?i)basic|bearer|bot|oauth|ssws|[\w-]*(key|token)")
_PARAMETER = re.compile(rb'(?<![^\s,;&?])([^\s,;&?=]+)=(?:"([^"]+)"|([^\s,;&=][^\s,;&]*))')
_BASE64 = re.compile(rb"(?:[\w+/-]{4})*+(?:[\w+/-]{2,3}={0,2})?")
_PAIR = re.compile(rb"([^:\0-\x1f]*):(?!//)([^\0-\x1f]*)")
_NAME = re.compile(rb"[a-z]{1,12}([._-][a-z]{1,12})+|[A-Z]{1,12}(_[A-Z]{1,12})+|[\w.+-]+@[\w-]+\.[\w.-]+(/token)?")
_PUBLIC_FIELD = re.compile(
    rb"(?i)type|(quota_)?project(_?id)?|client_email|universe_domain|(auth|token)_uri|\w+_x509_cert_url"
    rb"|region|realm|host(name)?|server|engine|database|dbname|sslmode"
)
# Any other path may be a webhook's secret.
_PLAIN_URL = re.compile(rb"https?://[\w.-]+(:\d+)?(/api|/v\d+)*/?")


def trimmed(value: bytes) -> set[bytes]:
    """The value, and what is left of it without a final line break, surrounding whitespace or quotes."""
    bare = value.strip()
    return {value, value.rstrip(b"\r\n"), bare, bare.strip(b"'\""), bare.strip(b"'\" \t\r\n")} - {b""}


def parts_of(value: bytes, nesting: int = _MAX_NESTING) -> set[bytes]:
    """Each line, each string in JSON, each password in a URL, and what a server makes of a header."""
    value = value.removeprefix(b"\xef\xbb\xbf").strip()
    lines = [line.strip() for line in value.splitlines()]
    parts = {line for line in lines if not ((field := _JSON_LINE.fullmatch(line)) and _is_public(field[1], field[2]))}
    for password in _URL_PASSWORD.findall(value):
        parts |= {password, unquote_to_bytes(password)}
    fields = list(_json_fields(value)) if nesting else []
    for name, string in fields:
        if not _is_public(name, string):
            parts |= {string, *parts_of(string, nesting - 1)}
    if len(lines) == 1 and not fields:
        parts.update(_header_parts(value.strip(b"'\"")))
    return {part for part in parts if len(part) >= MIN_PART and not _PEM_HEADER.fullmatch(part)}


def _header_parts(value: bytes) -> Iterator[bytes]:
    scheme, _, rest = value.partition(b" ")
    if rest and _SCHEME.fullmatch(scheme):
        yield (value := rest.strip())
    elif len(rest) >= _MIN_PIECE:
        yield rest
    for name, quoted, bare in _PARAMETER.findall(value):
        if not _is_public(name, quoted or bare):
            yield from (quoted or bare, unquote_to_bytes(quoted or bare))
    if b"://" not in value:
        pieces = re.split(rb"[\s,;:]", _PARAMETER.sub(rb"\1", value))
        yield from (piece for piece in pieces if not _is_name(piece))
    yield from _pair_parts(value)
    if _BASE64.fullmatch(value):
        # Its user name may be an agent's text, which could make a fragment long enough, so it is split no further.
        yield from _pair_parts(urlsafe_b64decode(value + b"=="))


def _pair_parts(text: bytes) -> Iterator[bytes]:
    if pair := _PAIR.fullmatch(text):
        name, password = pair.groups()
        yield from (text, password.strip())
        # Many APIs take the key as the user name, with a blank or fixed password.
        if len(password) < MIN_PART or not _is_name(name):
            yield name


def _is_name(text: bytes) -> bool:
    return len(text) < _MIN_PIECE or bool(_NAME.fullmatch(text))


def _is_public(field: bytes, text: bytes) -> bool:
    if field.lower() in (b"user", b"username"):
        return _is_name(text)
    if field.lower() in (b"url", b"base_url", b"api_url", b"endpoint"):
        return bool(_PLAIN_URL.fullmatch(text))
    return bool(_PUBLIC_FIELD.fullmatch(field))


def _json_fields(value: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each string, after the name of the field that holds it."""
    if not value.startswith((b"{", b"[", b'"')):
        return
    try:
        pending = [("", json.loads(value, strict=False, object_pairs_hook=tuple))]
    except (ValueError, RecursionError):
        return
    while pending:
        name, item = pending.pop()
        if isinstance(item, tuple):
            pending += item
        elif isinstance(item, list):
            pending += (("", each) for each in item)
        elif isinstance(item, str):
            yield name.encode(errors="replace"), item.encode(errors="replace")
