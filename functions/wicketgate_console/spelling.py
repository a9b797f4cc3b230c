"""Finds the words of a value that may not be what they look like."""

import re
import unicodedata

_LONGEST_NAME = 80
# Chinese and Japanese put no spaces between words, and Korean none before an ending.
_GAP = re.compile("\\s+|[\u3000-\u9fff\uac00-\ud7af\uff01\uff08\uff09\uff0c\uff1a\uff1f]{2,}")
_ADDRESS = re.compile(r"\w[./@:_]+\w")
_ORDINARY = "\u00df\u00e6\u00f8\u0142\u0153\u00a1\u00bf\u00ab\u00bb\u2013\u2014\u2018\u2019\u201c\u201d\u201e\u2026"


def spellings(text: str) -> list[str]:
    """Escaped. A short value may be a name, so all that is not ASCII counts there; in a long one, what stands out."""
    if text.isascii():
        return []
    if len(text) <= _LONGEST_NAME:
        escaped = (_escaped(word) for word in dict.fromkeys(text.split()) if _foreign(word))
        # A family may have spelt the name out already.
        return [spelling for spelling in escaped if f"(spelt {spelling})" not in text]
    return [_escaped(word) for word in dict.fromkeys(_GAP.split(text)) if _stands_out(word)]


def _escaped(word: str) -> str:
    return word.encode("unicode_escape").decode()


def _foreign(word: str) -> list[str]:
    """What cannot be printed is marked where it stands."""
    return [each for each in set(word) if not each.isascii() and each.isprintable()]


def _stands_out(word: str) -> bool:
    foreign = _foreign(word)
    if foreign and _ADDRESS.search(word):
        return True
    # Full-width and mathematical letters count as Latin ones here.
    has_latin = re.search("[A-Za-z]", unicodedata.normalize("NFKC", word))
    return bool(has_latin) and not all(map(_belongs_in_latin_text, foreign))


def _belongs_in_latin_text(character: str) -> bool:
    parts = unicodedata.normalize("NFD", character)
    return character.lower() in _ORDINARY or (len(parts) > 1 and parts[0].isascii())
