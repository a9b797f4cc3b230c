"""Finds many byte strings at once, in time linear in the text."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from struct import Struct
from typing import Literal

_BLOCK = 8192
# Up to this many needles, searching for each is quicker than reading the text word by word.
_FEW = 12


class _WordIndex:
    """Says which needles may start in a block of text.

    Wherever a needle lies, one of its first few words is an aligned word of the text, and those are quick to read.
    """

    def __init__(self, code: Literal["I", "Q"], needles: Collection[bytes]) -> None:
        self._code = code
        word = Struct(code)
        self._width = word.size
        self._needles: defaultdict[int, list[bytes]] = defaultdict(list)
        for offset in range(word.size):
            for needle in needles:
                self._needles[word.unpack_from(needle, offset)[0]].append(needle)
        self._words = frozenset(self._needles)

    def candidates(self, text: bytes) -> Iterator[tuple[bytes, int, int]]:
        """Each needle with a range in which it may start, in the order of the text."""
        aligned = memoryview(text)[: len(text) - len(text) % self._width]
        for at in range(0, len(aligned), _BLOCK):
            words = self._words.intersection(aligned[at : at + _BLOCK].cast(self._code))
            for needle in set().union(*map(self._needles.__getitem__, words)):
                yield needle, at - self._width, at + _BLOCK


class Finder:
    def __init__(self, needles: Collection[bytes]) -> None:
        self._unindexed = [needle for needle in needles if len(needle) < 7]
        self._indexes: list[_WordIndex] = []
        self._add("I", [needle for needle in needles if 7 <= len(needle) < 15])
        self._add("Q", [needle for needle in needles if len(needle) >= 15])

    def _add(self, code: Literal["I", "Q"], needles: list[bytes]) -> None:
        if len(needles) > _FEW:
            self._indexes.append(_WordIndex(code, needles))
        else:
            self._unindexed += needles

    def _candidates(self, text: bytes) -> Iterator[tuple[bytes, int, int]]:
        for needle in self._unindexed:
            yield needle, 0, len(text)
        for index in self._indexes:
            yield from index.candidates(text)

    def find(self, text: bytes) -> Iterator[tuple[bytes, int, int]]:
        """Needles with ranges that together cover every occurrence, overlapping ones included."""
        resume_at: dict[bytes, int] = {}
        for needle, first, last in self._candidates(text):
            size = len(needle)
            position, previous = max(first, resume_at.get(needle, 0)), None
            while (start := text.find(needle, position, last + size)) >= 0:
                end = start + size
                if previous is not None and start - previous <= size:
                    end = _end_of_repeats(text, end, needle[previous - start :])
                yield needle, start, end
                previous = end - size
                position = resume_at[needle] = previous + 1


def _end_of_repeats(text: bytes, end: int, period: bytes) -> int:
    """Skips a run in which a needle keeps overlapping itself, where comparing it at each step would be quadratic."""
    for stride in (period * (1 + 256 // len(period)), period):
        while text.startswith(stride, end):
            end += len(stride)
    return end
