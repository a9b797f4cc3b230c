"""Takes a server's credential out of what it says, also where it has cut the credential short."""

import re
from collections.abc import Iterable

from wicketgate.scrubbing import Scrubber

_LABEL = "CREDENTIAL"
# Pieces do not overlap, so an agent that has guesses echoed cannot extend one a character at a time.
_PIECE_BYTES = 12
_PIECES_AT_EACH_END = 8
_WITHHELD = b"[Wicketgate withheld this text, which quotes part of the server's credential.]"


class Masker:
    def __init__(self, sensitive: Iterable[str], sent: str) -> None:
        """`sent` is the token that the server gets, if any."""
        self._whole = Scrubber((_LABEL, text.encode()) for text in dict.fromkeys(sensitive))
        token = sent.encode()
        starts = range(0, len(token) - _PIECE_BYTES + 1, _PIECE_BYTES)
        self._pieces = [token[start : start + _PIECE_BYTES] for start in starts]
        ends = {*self._pieces[:_PIECES_AT_EACH_END], *self._pieces[-_PIECES_AT_EACH_END:]}
        self._encoded_pieces = Scrubber(((_LABEL, piece) for piece in ends), with_parts=False)
        alphabet = re.escape(bytes(set(token) - set(b'"\\')))
        # With what would carry a copy on, such as the % of an escape, and a backslash that JSON may have before it.
        self._word = re.compile(rb"\\?[\w%%%s]{%d,}" % (alphabet, _PIECE_BYTES))

    def masked(self, data: bytes) -> bytes:
        data = self._whole.scrub(data)
        found, rest = [piece for piece in self._pieces if piece in data], data
        for piece in found:
            rest = rest.replace(piece, b"|")
        # Where a piece is encoded, nothing says how far the copy around it goes.
        if self._pieces and self._encoded_pieces.finds_any(rest):
            return _WITHHELD
        if not found:
            return data
        mask = f"[REDACTED:{_LABEL}]".encode()
        data = self._word.sub(lambda word: mask if any(piece in word[0] for piece in found) else word[0], data)
        # A piece with a quote or a backslash in it is no word.
        return _WITHHELD if any(piece in data for piece in found) else data

    def masked_text(self, text: str) -> str:
        return self.masked(text.encode(errors="replace")).decode(errors="replace")

    def is_whole_in(self, text: str) -> bool:
        return self._whole.finds_any(text.encode(errors="replace"))
