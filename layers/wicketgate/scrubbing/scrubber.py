"""Looks for each value's needles in each view of an input, and replaces what they were read from."""

import re
from collections.abc import Iterable, Iterator

from wicketgate.scrubbing.edges import Edges
from wicketgate.scrubbing.finder import Finder
from wicketgate.scrubbing.needles import MIN_DERIVED, needles_of
from wicketgate.scrubbing.views import FILLER, Squeezed, View, squeeze, views_of

# Room for a colour code around every character, or for two layers that each escape every character.
_MAX_BYTES_PER_BYTE = 32
# The dropped tail is a multiple of this, so that it does not give away a value's exact length.
_TAIL_STEP = 1024
_LAST_DIGIT = re.compile(rb"[A-Za-z0-9+/_-]?={0,6}")

Span = tuple[int, int, str]
# For each needle: the secret's ID, and whether to mask the characters before and after it.
Owners = dict[bytes, tuple[str, bool, bool]]


class Scrubber:
    """Replaces secret values with `[REDACTED:<id>]`.

    Only whole values and whole parts match, in any letter case.
    Reacting to a prefix would confirm guesses a character at a time.
    """

    def __init__(self, values: Iterable[tuple[str, bytes]], *, with_parts: bool = True) -> None:
        squeezed: Owners = {}
        exact: Owners = {}
        self._edges = Edges()
        longest = 0
        for secret_id, value in values:
            longest = max(longest, len(value))
            for needle, before, after in needles_of(value, with_parts=with_parts):
                self._edges.add(needle, secret_id)
                core = squeeze(needle)
                if len(core) >= MIN_DERIVED:
                    squeezed.setdefault(core, (secret_id, before, after))
                if len(core) < MIN_DERIVED or needle[0] in FILLER or needle[-1] in FILLER:
                    exact.setdefault(needle.lower(), (secret_id, before, after))
        self._squeezed, self._exact = _Search(squeezed), _Search(exact)
        self._middles = Finder(self._edges.by_middle)
        self._tail = -(-longest * _MAX_BYTES_PER_BYTE // _TAIL_STEP) * _TAIL_STEP

    def scrub(self, data: bytes, *, cut: bool = False) -> bytes:
        """With `cut`, the input ended at a read cap, and a tail long enough to hold any unfinished value is dropped."""
        if not self._tail:
            return data
        limit = max(0, len(data) - self._tail) if cut else len(data)
        output = bytearray()
        position = 0
        marked: set[str] = set()
        for start, end, secret_id in sorted(self._spans(data)):
            if start >= limit:
                break
            if start > position:
                output += data[position:start]
                marked.clear()
            if secret_id not in marked:
                output += f"[REDACTED:{secret_id}]".encode()
                marked.add(secret_id)
            position = max(position, end)
        return bytes(output + data[position:limit])

    def finds_any(self, data: bytes) -> bool:
        return bool(self._spans(data))

    def scrub_text(self, text: str) -> str:
        return self.scrub(text.encode(errors="backslashreplace")).decode(errors="replace")

    def _spans(self, data: bytes) -> set[Span]:
        spans: set[Span] = set()
        middles: set[tuple[bytes, int, int]] = set()
        for view in views_of(data):
            squeezed = Squeezed(view)
            spans.update(self._exact.spans(view), self._squeezed.spans(squeezed))
            # In the input as it came, nothing has merged.
            if view.text is not data:
                middles.update((middle, *squeezed.locate(*at)) for middle, *at in self._middles.find(squeezed.text))
        for middle, start, end in middles:
            spans.update(self._edges.around(middle, start, end, data))
        return spans


class _Search:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        self._finder = Finder(owners)

    def spans(self, view: View) -> Iterator[Span]:
        for needle, start, end in self._finder.find(view.text.lower()):
            secret_id, before, after = self._owners[needle]
            if before and start:
                start -= 1
            if after and (rest := _LAST_DIGIT.match(view.text, end)):
                end = rest.end()
            yield *view.locate(start, end), secret_id
