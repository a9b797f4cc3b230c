"""The byte strings whose presence in a view gives a value away."""

import html
import json
from base64 import b32encode, b64encode
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from wicketgate.scrubbing.parts import parts_of, trimmed
from wicketgate.scrubbing.views import views_of

# Anything derived from a value that is shorter than this would turn up in unrelated text.
MIN_DERIVED = 6
# Each part has some twenty encodings. A private key has about fifty parts, but a value can have thousands.
MAX_ENCODED_PARTS = 128
_URL_SAFE = bytes.maketrans(b"+/", b"-_")

# The bytes, then whether the characters before and after them hold bits of the value too.
Needle = tuple[bytes, bool, bool]


def needles_of(value: bytes, *, with_parts: bool = True) -> Iterator[Needle]:
    wholes = trimmed(value)
    for whole in wholes:
        yield whole, False, False
    parts = parts_of(value) - wholes if with_parts else set()
    if len(parts) > MAX_ENCODED_PARTS:
        yield from ((view.text, False, False) for part in parts for view in views_of(part))
        parts = set()
    for needle in _derived(wholes, parts):
        if len(needle[0]) >= MIN_DERIVED:
            yield needle


def _derived(wholes: set[bytes], parts: set[bytes]) -> Iterator[Needle]:
    for piece in wholes | parts:
        for spelling in (*_spellings(piece), piece.hex().encode()):
            yield spelling, False, False
        yield from _base64(piece)
        yield from _base32(piece, alignments=5 if piece in wholes else 1)
    for whole in wholes:
        yield b64encode(whole), False, False
        yield quote_plus(b64encode(whole)).encode(), False, False
        for written in _commonly_written(whole) - {whole}:
            yield written, False, False
            if len(whole) >= MIN_DERIVED:
                yield from _base64(written)


def _spellings(piece: bytes) -> set[bytes]:
    """What a view may hold once the escapes around the piece are undone."""
    spellings = {piece, piece.replace(b" ", b"+")}
    if not piece.isascii():
        # HTTP libraries read and write headers as Latin-1.
        header, text = piece.decode("latin-1"), piece.decode(errors="surrogateescape")
        # Views put only ASCII letters in lower case.
        for recase in (str, str.lower, str.upper, str.title):
            spellings |= {recase(reading).encode(errors="surrogateescape") for reading in (header, text)}
        spellings |= {text.encode(codec, "surrogatepass") for codec in ("utf-16-le", "utf-16-be")}
        # Python's ascii() writes one byte for a character below 256.
        narrow = {ord(c): c.encode(errors="surrogateescape").decode("latin-1") for c in set(text) if c > "\xff"}
        spellings.add(text.translate(narrow).encode("latin-1"))
    # A view also undoes whatever looks like an escape in the piece itself.
    return {view.text for spelling in spellings for view in views_of(spelling)}


def _commonly_written(value: bytes) -> set[bytes]:
    """The output of the usual encoders, which is thus found whatever surrounds it and also inside base64."""
    text = value.decode(errors="surrogateescape")
    escaped = (
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(value)[2:-1],
        html.escape(text),
        quote(value),
        quote(value, safe=""),
        quote_plus(value),
        text.replace("'", "'\\''"),
    )
    wide = text.encode("utf-16-le", "surrogatepass")
    return {wide, *(spelling.encode(errors="surrogateescape") for spelling in escaped)}


def _base64(piece: bytes) -> Iterator[Needle]:
    for shift in range(3):
        core, before, after = _core(b64encode(bytes(shift) + piece), 6, shift, len(piece))
        yield core, before, after
        if (url_safe := core.translate(_URL_SAFE)) != core:
            yield url_safe, before, after


def _base32(piece: bytes, alignments: int) -> Iterator[Needle]:
    for shift in range(alignments):
        yield _core(b32encode(bytes(shift) + piece), 5, shift, len(piece))


def _core(encoded: bytes, bits: int, shift: int, size: int) -> Needle:
    """The characters that depend on nothing but the `size` bytes which follow `shift` others."""
    end, spare_bits = divmod(8 * (shift + size), bits)
    return encoded[-(-8 * shift // bits) : end], shift > 0, spare_bits > 0
