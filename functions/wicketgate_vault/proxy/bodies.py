"""A reply's bytes as scrubbed text."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass
from email.message import Message

from wicketgate.outbound import Response
from wicketgate.scrubbing import Scrubber

_TEXTUAL_TYPE = re.compile(r"^text/|json|xml|yaml|javascript|x-www-form-urlencoded")
# Python also has codecs that are no charsets, such as rot-13 and unicode-escape.
_CHARSET = re.compile(r"utf-(8|16|32)|ascii|iso8859|iso2022|cp\d|euc|gb|big5|koi8|shift_jis|mac-|tis-")
_MASK = re.compile(r"\[REDACTED:(\w+)\]")
_ASCII_SAMPLE = "[REDACTED:sec_0]"


@dataclass(frozen=True)
class Body:
    text: str
    notice: str | None = None
    found: frozenset[str] = frozenset()
    """The IDs of the secrets that the scrubber found in it."""


def read_body(response: Response, scrubber: Scrubber) -> Body:
    content_type = Message()
    content_type["content-type"] = response.headers.get("content-type", "application/octet-stream")
    charset = _declared_charset(content_type)
    # Bytes first: read in a charset that it was not written in, a value would be disguised and not destroyed.
    clean = scrubber.scrub(response.body, cut=response.cut)
    if not _extends_ascii(charset) and not response.body.startswith(clean):
        return Body("", "The body is not shown, because it holds the credential in a charset that cannot be masked.")
    text = clean.decode(charset, errors="replace")
    if charset != "utf-8":
        text = scrubber.scrub_text(text)
    has_undecodable_bytes = text.count("\ufffd") > clean.count("\ufffd".encode())
    if "\0" in text or (has_undecodable_bytes and not _TEXTUAL_TYPE.search(content_type.get_content_type())):
        return Body("", "The body is binary, and is not shown. Its type is in the headers.")
    # An agent can have a mask of its own echoed, so only those count that were not there before.
    masks_before = Counter(_MASK.findall(response.body.decode(charset, errors="replace")))
    found = frozenset(Counter(_MASK.findall(text)) - masks_before)
    if has_undecodable_bytes and not response.cut:
        return Body(text, f"The body is not valid {charset}. \ufffd stands for the bytes that do not fit.", found)
    return Body(text, None, found)


def _declared_charset(content_type: Message) -> str:
    try:
        charset = codecs.lookup(content_type.get_content_charset("utf-8")).name
    except (LookupError, ValueError):
        return "utf-8"
    return charset if _CHARSET.match(charset) else "utf-8"


def _extends_ascii(charset: str) -> bool:
    return _ASCII_SAMPLE.encode().decode(charset, errors="replace") == _ASCII_SAMPLE
