"""Readings of an input with its escapes undone, each able to say where its bytes came from."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from html.entities import html5
from itertools import accumulate, compress

# What line wrapping, separated hex, shell quoting and UTF-16 put between the characters of a value.
FILLER = b" \t\r\n\0:\\'\""
MAX_LAYERS = 4

_COLOUR = rb"\x1b\[[0-9;:]{0,48}[mK]|\x1b\(B"
_BREAK = re.compile(rb"(\\[nr])")
_WRAPPED = re.compile(rb"\\[nr](?<=[\w+/-]{32}..)")
_ESCAPE = re.compile(
    rb"""(
      %%[0-9a-fA-F]{2}
    | \\(?: [\\"'/abefnrtvE] | x[0-9a-fA-F]{2} | [0-3][0-7]{2} | U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}
          | u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2} | u[0-9a-fA-F]{4} )
    | &(?: \#[0-9]{1,8} | \#[xX][0-9a-fA-F]{1,8} | [A-Za-z][A-Za-z0-9]{1,31} );
    | %b
    )"""
    % _COLOUR,
    re.VERBOSE,
)
_CONTROLS = dict(zip(b"abefnrtvE", b"\a\b\x1b\f\n\r\t\v\x1b", strict=True))
_LOWER_CASE = bytes(range(256)).lower()
_IS_KEPT = bytes(byte not in FILLER for byte in range(256))
# Positions are traced back one block of bytes or pieces at a time, and only where something was found.
_BLOCK = 1024


class View:
    """The input as it came."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """The range of the input that `text[start:end]` was read from."""
        return start, end


class Rewritten(View):
    """Another view with one layer of escapes undone.

    `pieces` is the source's text, alternating between plain text and an escape.
    """

    def __init__(self, source: View, pieces: list[bytes]) -> None:
        self._source = source
        self._source_pieces = pieces
        escapes = pieces[1::2]
        meanings = {escape: _meaning(escape) for escape in set(escapes)}
        self._pieces = pieces = pieces.copy()
        pieces[1::2] = map(meanings.__getitem__, escapes)
        blocks = _joined_in_blocks(pieces)
        super().__init__(b"".join(blocks))
        self._block_starts = _starts(blocks)
        self._piece_starts: dict[int, tuple[array[int], array[int]]] = {}

    @cached_property
    def _source_block_starts(self) -> "array[int]":
        return _starts(_joined_in_blocks(self._source_pieces))

    def _origin(self, position: int) -> tuple[int, int]:
        block = bisect_right(self._block_starts, position) - 1
        if block not in self._piece_starts:
            within = slice(block * _BLOCK, (block + 1) * _BLOCK)
            self._piece_starts[block] = (
                _starts(self._source_pieces[within], self._source_block_starts[block]),
                _starts(self._pieces[within], self._block_starts[block]),
            )
        before, after = self._piece_starts[block]
        piece = bisect_right(after, position) - 1
        if piece % 2:
            return before[piece], before[piece + 1]
        start = before[piece] + position - after[piece]
        return start, start + 1

    def locate(self, start: int, end: int) -> tuple[int, int]:
        return self._source.locate(self._origin(start)[0], self._origin(end - 1)[1])


class Squeezed(View):
    """Another view in lower case, without its filler."""

    def __init__(self, source: View) -> None:
        blocks = [squeeze(source.text[at : at + _BLOCK]) for at in range(0, len(source.text), _BLOCK)]
        super().__init__(b"".join(blocks))
        self._source = source
        self._block_starts = _starts(blocks)
        self._kept_in_block: dict[int, array[int]] = {}

    def _origin(self, position: int) -> int:
        block = bisect_right(self._block_starts, position) - 1
        if block not in self._kept_in_block:
            start, end = block * _BLOCK, (block + 1) * _BLOCK
            is_kept = self._source.text[start:end].translate(_IS_KEPT)
            self._kept_in_block[block] = array("I", compress(range(start, end), is_kept))
        return self._kept_in_block[block][position - self._block_starts[block]]

    def locate(self, start: int, end: int) -> tuple[int, int]:
        return self._source.locate(self._origin(start), self._origin(end - 1) + 1)


def _joined_in_blocks(pieces: list[bytes]) -> list[bytes]:
    return [b"".join(pieces[at : at + _BLOCK]) for at in range(0, len(pieces), _BLOCK)]


def _starts(pieces: list[bytes], first: int = 0) -> "array[int]":
    return array("I", accumulate(map(len, pieces), initial=first))


def squeeze(text: bytes) -> bytes:
    return text.translate(_LOWER_CASE, FILLER)


def views_of(data: bytes) -> Iterator[View]:
    """The input, then the input with each further layer of escapes undone."""
    view = View(data)
    yield view
    if _WRAPPED.search(data):
        yield Rewritten(view, _BREAK.split(data))
    for _ in range(MAX_LAYERS):
        if all(_meaning(found[0]) == found[0] for found in _ESCAPE.finditer(view.text)):
            return
        view = Rewritten(view, _ESCAPE.split(view.text))
        yield view


def _meaning(escape: bytes) -> bytes:
    if escape.startswith(b"%"):
        return bytes([int(escape[1:], 16)])
    if escape.startswith(b"\\"):
        return _backslash_meaning(escape)
    if escape.startswith(b"&#"):
        # html.unescape would drop or remap control characters.
        return _character(int(escape[3:-1], 16) if escape[2] in b"xX" else int(escape[2:-1]))
    if escape.startswith(b"&"):
        return html5.get(escape[1:].decode(), escape.decode()).encode()
    return b""


def _backslash_meaning(escape: bytes) -> bytes:
    kind = escape[1]
    if len(escape) == 2:
        return bytes([_CONTROLS.get(kind, kind)])
    if kind in b"0123":
        return bytes([int(escape[1:], 8)])
    if kind in b"x":
        return bytes([int(escape[2:], 16)])
    if len(escape) == 12:
        return bytes.fromhex(escape.replace(b"\\u", b"").decode()).decode("utf-16-be").encode()
    return _character(int(escape[2:], 16))


def _character(code: int) -> bytes:
    if 0xDC80 <= code <= 0xDCFF:  # How Python writes a byte that is not UTF-8.
        return bytes([code & 0xFF])
    return chr(min(code, 0x10FFFF)).encode(errors="replace")
