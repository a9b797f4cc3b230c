"""Finds a value whose start or end has merged with the text beside it into an escape.

Undoing escapes takes the "1" from a value that follows "%4", and the "%4" from one that comes before "1". So views are
searched for the middle of the value, which counts only where the input has both edges beside it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from wicketgate.scrubbing.needles import MIN_DERIVED
from wicketgate.scrubbing.views import squeeze, views_of

_HEAD = re.compile(rb"[A-Za-z0-9]{1,6};?|")
_TAIL = re.compile(rb"(?:%[0-9a-fA-F]?|\\[xuU]?[0-9a-fA-F]{0,7}|&#?\w{0,8})*\Z")
_LONGEST_TAIL = 12
# How much of the input an edge may take up, with its escapes and any filler.
_REACH = 40
# A middle is a second copy of its needle.
_LONGEST_NEEDLE = 4096


class Edges:
    def __init__(self) -> None:
        self.by_middle: defaultdict[bytes, dict[tuple[bytes, bytes], str]] = defaultdict(dict)
        """For each squeezed middle, the squeezed heads and tails that go with it, and their secrets' IDs."""

    def add(self, needle: bytes, secret_id: str) -> None:
        # Letters and digits are found as they are, and so is UTF-16.
        if len(needle) > _LONGEST_NEEDLE or needle.isalnum() or b"\0" in needle:
            return
        core = squeeze(needle)
        tail = squeeze(_TAIL.findall(needle[-_LONGEST_TAIL:])[0])
        end = len(core) - len(tail)
        head = _HEAD.findall(needle[: min(7, max(0, end - MIN_DERIVED))])[0].lower()
        if (head or tail) and end >= MIN_DERIVED:
            self.by_middle[core[len(head) : end]][head, tail] = secret_id

    def around(self, middle: bytes, start: int, end: int, data: bytes) -> Iterator[tuple[int, int, str]]:
        """The range and the secret of each value that the input has around the middle at `data[start:end]`."""
        for (head, tail), secret_id in self.by_middle[middle].items():
            firsts = head[:1] + head[:1].upper() + b"%\\&"
            starts = (at for at in reversed(range(max(0, start - _REACH), start)) if data[at] in firsts)
            before = _first_to_spell(head, (data[at:start] for at in starts))
            after = _first_to_spell(tail, (data[end : end + size] for size in range(1, _REACH)))
            if before is not None and after is not None:
                yield start - len(before), end + len(after), secret_id


def _first_to_spell(edge: bytes, texts: Iterable[bytes]) -> bytes | None:
    if not edge:
        return b""
    return next((text for text in texts if any(squeeze(view.text) == edge for view in views_of(text))), None)
