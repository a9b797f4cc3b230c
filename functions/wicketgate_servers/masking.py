"""Takes a server's credential out of what it says, also where it has cut the credential short."""

import re
from collections.abc import Iterable

from wicketgate.scrubbing import Scrubber

_LABEL = "CREDENTIAL"
# Pieces do not overlap, so an agent that has guesses echoed cannot extend one a character at a time.
_PIECE_BYTES = 12


class Masker:
    def __init__(self, sensitive: Iterable[str], sent: str) -> None:
        """`sent` is the token that the server gets, if any."""
        self._scrubber = Scrubber((_LABEL, text.encode()) for text in dict.fromkeys(sensitive))
        token = sent.encode()
        starts = range(0, len(token) - _PIECE_BYTES + 1, _PIECE_BYTES)
        self._pieces = [token[start : start + _PIECE_BYTES] for start in starts]
        alphabet = re.escape(bytes(set(token) - set(b'"\\')))
        self._word = re.compile(rb"(?<!\\)[\w%s]{%d,}" % (alphabet, _PIECE_BYTES))

    def masked(self, data: bytes) -> bytes:
        data = self._scrubber.scrub(data)
        if not (found := [piece for piece in self._pieces if piece in data]):
            return data
        mask = f"[REDACTED:{_LABEL}]".encode()
        return self._word.sub(lambda word: mask if any(piece in word[0] for piece in found) else word[0], data)

    def masked_text(self, text: str) -> str:
        return self.masked(text.encode(errors="replace")).decode(errors="replace")

    def is_in(self, text: str) -> bool:
        data = text.encode(errors="replace")
        return self.masked(data) != data
